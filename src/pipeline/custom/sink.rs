//! A sink of the user's, as an output.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;

use super::{Failure, FailureKind, Record};
use crate::client::internal::Backoff;
use crate::pipeline::coordinator;
use crate::pipeline::error::{BadData, BoxFuture, Error, ErrorKind};
use crate::pipeline::records::Records;
use crate::pipeline::retry::OutageLog;
use crate::pipeline::sink::{
    self as output, Accepted, OpenOptions, Rejections, SinkConfig, answered,
};

/// An output, with at-least-once delivery.
///
/// Its futures run on the pipeline's tokio runtime, so they must not block. A panic stops the pipeline.
pub trait Sink: Send + Sync + 'static {
    /// Writes some records of one partition, in order, and returns `Ok` once they are durable: their
    /// offsets may then be committed. There is one call at a time, and `records` is never empty.
    ///
    /// After an [outage](Failure::outage), the same records come again. After
    /// [bad data](Failure::bad_data) they come again in halves, until the records at fault are
    /// alone. The future is dropped if the partition is lost or a stop times out.
    fn write(&self, records: &[Record<'_>]) -> impl Future<Output = Result<(), Failure>> + Send;

    /// Is called as the run ends. An outage is waited out until `shutdown_timeout`.
    fn close(&self) -> impl Future<Output = Result<(), Failure>> + Send {
        async { Ok(()) }
    }
}

pub(super) struct Adapter<S>(Arc<Named<S>>);

struct Named<S> {
    name: &'static str,
    sink: S,
    outages: OutageLog,
}

impl<S: Sink> Adapter<S> {
    pub(super) fn new(name: &'static str, sink: S) -> Self {
        Self(Arc::new(Named { name, sink, outages: OutageLog::default() }))
    }
}

impl<S: Sink> SinkConfig for Adapter<S> {
    fn open<'a>(
        &'a self,
        _: &'a OpenOptions,
    ) -> BoxFuture<'a, Result<Arc<dyn output::Sink>, Error>> {
        Box::pin(async { Ok(self.0.clone() as _) })
    }

    fn overwrites(&self) -> bool {
        true
    }
}

impl<S: Sink> Named<S> {
    /// Writes `records`, or with none closes, for as long as an outage lasts. The inner error
    /// is bad data.
    async fn persist(&self, records: Option<&[Record<'_>]>) -> Result<Result<(), String>, Error> {
        let mut backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(5));
        loop {
            let attempt = AssertUnwindSafe(async {
                match records {
                    Some(records) => self.sink.write(records).await,
                    None => self.sink.close().await,
                }
            });
            let outcome = attempt.catch_unwind().await;
            let Err(Failure { kind, message }) =
                outcome.unwrap_or_else(|_| Err(Failure::fatal("it panicked")))
            else {
                return Ok(Ok(()));
            };
            match kind {
                FailureKind::BadData => return Ok(Err(message)),
                FailureKind::Fatal => return Err(self.fatal(&message)),
                FailureKind::Outage => {
                    self.outages.note(format_args!("write to {}", self.name), message)
                }
            }
            backoff.wait().await;
        }
    }

    fn fatal(&self, message: &str) -> Error {
        Error::new(ErrorKind::Service, format_args!("{}: {message}", self.name))
    }

    async fn write_all(&self, records: &[Record<'_>]) -> Result<Rejections, Error> {
        let (mut rejections, mut parts) = (Rejections::new(), vec![(0, records)]);
        while let Some((first, part)) = parts.pop() {
            let Err(message) = self.persist(Some(part)).await? else { continue };
            match part.split_at(part.len() / 2) {
                ([], _) => {
                    let why = format_args!("{} refused it: {message}", self.name);
                    rejections.push((first, BadData::new(why)));
                }
                (front, back) => parts.extend([(first + front.len(), back), (first, front)]),
            }
        }
        Ok(rejections)
    }
}

impl<S: Sink> output::Sink for Named<S> {
    fn write(&self, records: Records) -> BoxFuture<'_, Result<Accepted, coordinator::Failure>> {
        Box::pin(async move {
            let all = Vec::from_iter(records.iter().map(|record| {
                let (key, value) = (record.key, record.value);
                Record { key, value, headers: record.headers, timestamp: record.timestamp }
            }));
            let rejections = self.write_all(&all).await?;
            Ok((records, answered(rejections)))
        })
    }

    fn close(&self) -> BoxFuture<'_, Result<(), Error>> {
        Box::pin(async { self.persist(None).await?.map_err(|message| self.fatal(&message)) })
    }
}
