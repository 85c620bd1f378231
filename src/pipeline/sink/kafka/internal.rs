//! Writing to a pipeline's changelog and repartition topics.

use super::{KafkaSink, classify};
use crate::client::{self, Record};
use crate::pipeline::coordinator::Failure;
use crate::pipeline::error::{BoxFuture, Error, ErrorKind};
use crate::pipeline::records::Records;

/// Ends once all is acknowledged, with the offset after the last record.
pub(crate) type InternalAck = BoxFuture<'static, Result<i64, Failure>>;

impl KafkaSink {
    /// Accepts records that name their partitions, waiting for room. They get the time of writing,
    /// since event time would confuse retention. None may be rejected.
    pub(crate) async fn write_internal(
        &self,
        topic: &str,
        records: &Records,
    ) -> Result<InternalAck, Failure> {
        let addressed = |index: usize| {
            let record = records.get(index);
            Record {
                partition: record.partition,
                key: record.key,
                value: record.value,
                ..Record::new(topic)
            }
        };
        let Some(last) = records.len().checked_sub(1) else { return Ok(Box::pin(async { Ok(0) })) };
        let sent = async {
            self.begin().await?;
            let front = self.producer.send_many((0..last).map(addressed)).await?;
            Ok((front, self.producer.send(addressed(last)).await?))
        };
        let (front, last) = sent.await.map_err(|error| failure(&error))?;
        Ok(Box::pin(async move {
            if let Err(failures) = front.await
                && let Some((_, first)) = failures.iter().next()
            {
                return Err(failure(first.cause()));
            }
            let receipt = last.await.map_err(|error| failure(error.cause()))?;
            let unknown = || {
                Error::new(ErrorKind::Kafka, "the broker gave no offset for a record of the state")
            };
            // A broker may acknowledge a duplicate without one. A new transaction does better.
            receipt.offset.map(|offset| offset + 1).ok_or_else(|| Failure::Abortable(unknown()))
        }))
    }
}

fn failure(cause: &client::Error) -> Failure {
    match cause.kind() {
        client::ErrorKind::InvalidRecord | client::ErrorKind::UnknownTopic => {
            let message = format_args!("cannot write to an internal topic: {cause}");
            Failure::Fatal(Error::new(ErrorKind::State, message).caused_by(cause.clone()))
        }
        _ => classify(cause.clone(), true),
    }
}
