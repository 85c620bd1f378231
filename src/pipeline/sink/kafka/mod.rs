//! The `kafka` output.

mod config;
mod destinations;
mod internal;

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use tokio::sync::Mutex;

pub(super) use self::config::read;
use self::destinations::Destinations;
pub(crate) use self::internal::InternalAck;
use super::{Accepted, Ack, OpenOptions, Rejections, Sink, SinkConfig};
use crate::client::{self, Commit, Config, Deliveries, GroupMetadata, Headers, Producer};
use crate::pipeline::coordinator::Failure;
use crate::pipeline::error::{BadData, BoxFuture, Error, ErrorKind};
use crate::pipeline::processor::OutputRules;
use crate::pipeline::records::Records;
use crate::pipeline::retry::retry;

pub(crate) struct KafkaSinkConfig {
    pub(crate) client: Config,
    /// For the records that no processor has routed.
    pub(crate) topic: Option<String>,
    destinations: Arc<Destinations>,
}

impl KafkaSinkConfig {
    pub(crate) fn new(client: Config, topic: Option<String>) -> Self {
        Self { destinations: Arc::new(Destinations::new(&client)), client, topic }
    }

    pub(crate) async fn connect(&self, options: &OpenOptions) -> Result<KafkaSink, Error> {
        let client = match &options.transactional_id {
            Some(id) => self.client.clone().transactional_id(id),
            None => self.client.clone().without_transactions(),
        };
        let producer = retry("connect to the output", || Producer::connect(&client)).await?;
        if options.transactional_id.is_some() {
            retry("deliver exactly once", || producer.check_exactly_once_support()).await?;
            retry("start transactions", || producer.init_transactions()).await?;
        }
        for (role, topic) in [("output", &self.topic), ("dead-letter", &options.dead_letter_topic)]
        {
            let Some(topic) = topic else { continue };
            let found = producer.find_destination(topic, None).await;
            found.map_err(|error| {
                fatal(error.context(format!("cannot write to the {role} topic")))
            })?;
        }
        // A topic that was deleted may be why the sink is opened again.
        self.destinations.forget();
        let is_transactional = options.transactional_id.is_some();
        let topic = self.topic.clone().unwrap_or_default();
        Ok(KafkaSink { producer, topic, is_transactional, has_begun: Mutex::new(false) })
    }
}

impl SinkConfig for KafkaSinkConfig {
    fn open<'a>(&'a self, options: &'a OpenOptions) -> BoxFuture<'a, Result<Arc<dyn Sink>, Error>> {
        Box::pin(async { Ok(Arc::new(self.connect(options).await?) as _) })
    }

    fn prepare(&self, results: &Records) -> Option<BoxFuture<'static, Result<Rejections, Error>>> {
        self.destinations.check(results, self.topic.as_deref().unwrap_or_default())
    }

    fn rules(&self) -> OutputRules {
        OutputRules { needs_topic: self.topic.is_none(), ..OutputRules::default() }
    }

    fn kafka(&self) -> Option<&KafkaSinkConfig> {
        Some(self)
    }
}

pub(crate) struct KafkaSink {
    producer: Producer,
    topic: String,
    is_transactional: bool,
    /// Whether a transaction is open. Results and dead letters may be written at the same time.
    has_begun: Mutex<bool>,
}

impl KafkaSink {
    async fn begin(&self) -> Result<(), client::Error> {
        let mut has_begun = self.has_begun.lock().await;
        if self.is_transactional && !*has_begun {
            self.producer.begin_transaction().await?;
            *has_begun = true;
        }
        Ok(())
    }

    async fn send(&self, records: &Records) -> Result<Deliveries, client::Error> {
        self.begin().await?;
        self.producer.send_many(addressed(records, &self.topic)).await
    }

    async fn commit(&self, offsets: &[(Vec<Commit>, GroupMetadata)]) -> Result<(), client::Error> {
        self.begin().await?;
        for (commits, group) in offsets {
            self.producer.send_offsets(commits, group).await?;
        }
        retry("commit the transaction", || self.producer.commit_transaction()).await?;
        *self.has_begun.lock().await = false;
        Ok(())
    }
}

impl Sink for KafkaSink {
    fn write(&self, records: Records) -> BoxFuture<'_, Result<Accepted, Failure>> {
        Box::pin(async move {
            let is_transactional = self.is_transactional;
            let deliveries =
                self.send(&records).await.map_err(|it| classify(it, is_transactional))?;
            let has_topic = match records.is_routed() {
                true => records.iter().map(|record| record.topic.is_some()).collect(),
                false => Vec::new(),
            };
            Ok((records, Box::new(KafkaAck { deliveries, has_topic, is_transactional }) as _))
        })
    }

    fn flush(&self) -> BoxFuture<'_, ()> {
        // Each failure also reaches the write that it belongs to.
        Box::pin(async { _ = self.producer.flush().await })
    }

    fn commit_transaction(
        &self,
        offsets: Vec<(Vec<Commit>, GroupMetadata)>,
    ) -> BoxFuture<'_, Result<(), Failure>> {
        Box::pin(async move { self.commit(&offsets).await.map_err(|error| classify(error, true)) })
    }

    fn abort_transaction(&self) -> BoxFuture<'_, ()> {
        // The broker does the same in time, so a failure only costs that wait.
        Box::pin(async { _ = self.producer.abort_transaction().await })
    }
}

fn addressed<'a>(
    records: &'a Records,
    topic: &'a str,
) -> impl Iterator<Item = client::Record<'a>> + Send {
    records.iter().map(move |record| client::Record {
        topic: record.topic.unwrap_or(topic),
        partition: record.partition,
        timestamp: Some(record.timestamp),
        key: record.key,
        value: record.value,
        headers: Headers::from_wire(record.headers),
    })
}

struct KafkaAck {
    deliveries: Deliveries,
    /// Whether each record names its own topic. It is empty if none does.
    has_topic: Vec<bool>,
    is_transactional: bool,
}

impl Future for KafkaAck {
    type Output = Result<Rejections, Failure>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Err(failures) = std::task::ready!(Pin::new(&mut self.deliveries).poll(context)) else {
            return Poll::Ready(Ok(Vec::new()));
        };
        let judged = failures.iter().map(|(index, failure)| {
            let cause = failure.cause();
            match rejection(cause, self.has_topic.get(index) == Some(&true)) {
                Some(why) => Ok((index, why)),
                None => Err(classify(cause.clone(), self.is_transactional)),
            }
        });
        Poll::Ready(judged.collect())
    }
}

impl Ack for KafkaAck {
    fn acknowledged(&self) -> usize {
        self.deliveries.acknowledged()
    }
}

/// Blames the record, if it is at fault. For a missing topic, it is only if it named the topic.
fn rejection(cause: &client::Error, has_topic: bool) -> Option<BadData> {
    let why = || BadData::new(format_args!("the output refused it: {cause}"));
    cause.is_refusal(has_topic).then(why)
}

/// Decides whether a new producer may do better than the one that failed with `error`.
fn classify(error: client::Error, is_transactional: bool) -> Failure {
    use client::ErrorKind::{AbortRequired, Broker, Fenced, UnknownTopic};
    let is_abortable = match error.kind() {
        UnknownTopic => false,
        AbortRequired | Fenced | Broker if is_transactional => !error.is_fatal_for_transactions(),
        _ => error.is_retriable(),
    };
    if is_abortable { Failure::Abortable(error.into()) } else { Failure::Fatal(fatal(error)) }
}

fn fatal(error: client::Error) -> Error {
    if error.kind() != client::ErrorKind::UnknownTopic {
        return error.into();
    }
    let hint = "the output and dead-letter topics must exist: see kajaq topics create";
    Error::new(ErrorKind::Kafka, format_args!("{error}\n  hint: {hint}")).caused_by(error)
}
