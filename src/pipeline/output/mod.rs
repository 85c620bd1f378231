//! Where results and dead letters go.

mod lines;
#[cfg(feature = "mongodb")]
pub(crate) mod mongodb;
mod settle;

use std::sync::{Arc, Mutex};

pub(crate) use settle::{Problem, Settled, Unsettled};

use self::lines::LineWriter;
use super::definition::{Definition, Output, Policy};
use super::error::{Error, ErrorKind};
use super::outage::outlast;
use super::records::Records;
use super::worker::Processed;
use crate::client::internal::lock;
use crate::client::{self, Config, Deliveries, Headers, Producer};

/// The open output. Cheap to clone.
#[derive(Clone)]
pub(crate) struct Sink {
    definition: Arc<Definition>,
    /// Takes the dead letters, and the results if the output is Kafka.
    producer: Option<Producer>,
    lines: Option<Arc<Mutex<LineWriter>>>,
    #[cfg(feature = "mongodb")]
    collection: Option<Arc<mongodb::Collection>>,
}

impl Sink {
    /// Connects, however long that takes. With a `transactional_id`, this ends any transaction of
    /// that id and begins a new one.
    pub(crate) async fn open(
        definition: Arc<Definition>,
        transactional_id: Option<String>,
    ) -> Result<Self, Error> {
        let client = match (&definition.output, &definition.policy) {
            (Output::Kafka { client, .. }, _) => Some(client),
            (_, Policy::DeadLetter { client, .. }) => client.as_ref(),
            (_, Policy::Stop | Policy::Skip) => None,
        };
        let mut lines = None;
        if let Output::Lines { path, envelope } = &definition.output {
            lines = Some(Arc::new(Mutex::new(LineWriter::open(path.as_deref(), *envelope)?)));
        }
        let mut producer = None;
        if let Some(client) = client {
            let mut client = Config::clone(client);
            client.settings.transactional_id = transactional_id;
            producer = Some(outlast("connect to the output", || connect(&client)).await?);
        }
        Ok(Self {
            #[cfg(feature = "mongodb")]
            collection: match &definition.output {
                Output::MongoDb(settings) => {
                    Some(Arc::new(mongodb::Collection::open(settings).await?))
                }
                _ => None,
            },
            definition,
            producer,
            lines,
        })
    }

    /// Whether a record replaces the one before it, so that a late write does harm.
    pub(crate) fn overwrites(&self) -> bool {
        !matches!(self.definition.output, Output::Kafka { .. } | Output::Lines { .. })
    }

    pub(crate) fn producer(&self) -> Option<&Producer> {
        self.producer.as_ref()
    }

    /// Hands over one piece's results, waiting for room. Returns their buffer, and what is needed to
    /// wait for the outcome. If this is cancelled, a prefix of the results may still be delivered.
    pub(crate) async fn write(
        self,
        mut processed: Box<Processed>,
    ) -> Result<(Records, Unsettled), Problem> {
        let mut results = std::mem::take(&mut processed.results);
        let mut deliveries = None;
        #[cfg_attr(not(feature = "mongodb"), expect(unused_mut))]
        let mut refusals = Vec::new();
        match (&self.definition.output, self.lines.clone()) {
            _ if results.is_empty() => {}
            (Output::Kafka { topic, .. }, _) => {
                deliveries = self.send(&results, topic.as_deref().unwrap_or_default()).await?;
            }
            (Output::Lines { .. }, Some(lines)) => {
                results = blocking(move || lock(&lines).write(&results).map(|()| results)).await?;
            }
            (Output::Lines { .. }, None) => {}
            #[cfg(feature = "mongodb")]
            (Output::MongoDb(_), _) => {
                if let Some(collection) = &self.collection {
                    (results, refusals) = collection.write(results).await?;
                }
            }
        }
        let letters = self.send_letters(&processed.letters).await?;
        let mut unsettled = Unsettled::new(self, processed, &results, deliveries, letters);
        unsettled.refusals = refusals;
        Ok((results, unsettled))
    }

    /// Makes a file's content as durable as the commit that is about to follow.
    pub(crate) async fn sync(&self) -> Result<(), Error> {
        match self.lines.clone() {
            Some(lines) => blocking(move || lock(&lines).sync()).await,
            None => Ok(()),
        }
    }

    async fn send_letters(&self, letters: &Records) -> Result<Option<Deliveries>, client::Error> {
        match &self.definition.policy {
            Policy::DeadLetter { topic, .. } if !letters.is_empty() => {
                self.send(letters, topic).await
            }
            _ => Ok(None),
        }
    }

    /// Sends each record to its own topic, or else to `topic`.
    async fn send(
        &self,
        records: &Records,
        topic: &str,
    ) -> Result<Option<Deliveries>, client::Error> {
        let Some(producer) = &self.producer else { return Ok(None) };
        producer.send_many(addressed(records, topic)).await.map(Some)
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

async fn connect(client: &Config) -> Result<Producer, client::Error> {
    let producer = Producer::connect(client).await?;
    if client.settings.transactional_id.is_some() {
        producer.init_transactions().await?;
        producer.begin_transaction().await?;
    }
    Ok(producer)
}

/// Runs `work` off the I/O threads.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| Error::new(ErrorKind::Internal, error))?
}
