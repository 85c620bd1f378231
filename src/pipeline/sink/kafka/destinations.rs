//! Finding the topics and partitions that processors have chosen, before the records are written.
//!
//! A missing one is waited for, in case it has just been created. Within a transaction, those
//! waits would add up to its timeout, and so would those of every retry.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::OnceCell;
use tokio::task::JoinSet;

use super::{fatal, rejection};
use crate::client::internal::lock;
use crate::client::{self, Config, Producer};
use crate::pipeline::error::{BoxFuture, Error, ErrorKind};
use crate::pipeline::records::Records;
use crate::pipeline::retry::retry;
use crate::pipeline::sink::Rejections;

const MAX_CONCURRENT_LOOKUPS: usize = 256;

const TOO_FEW_PARTITIONS: &str = "add partitions with `kajaq topics alter TOPIC --partitions N`, \
                                  or remove `partition` so that the key picks one";

pub(super) struct Destinations {
    client: Config,
    /// It sends no records, and is connected when it is first needed.
    producer: OnceCell<Producer>,
    partition_counts: Mutex<foldhash::HashMap<String, usize>>,
}

#[derive(PartialEq, Eq, Hash)]
struct Destination {
    topic: String,
    partition: Option<i32>,
    /// Whether a processor chose the topic.
    has_topic: bool,
}

impl Destinations {
    pub(super) fn new(client: &Config) -> Self {
        let client = client.clone().without_transactions();
        Self { client, producer: OnceCell::new(), partition_counts: Mutex::default() }
    }

    pub(super) fn forget(&self) {
        lock(&self.partition_counts).clear();
    }

    /// Rejects the records that have nowhere to go. `None` if every destination is known.
    pub(super) fn check(
        self: &Arc<Self>,
        records: &Records,
        default_topic: &str,
    ) -> Option<BoxFuture<'static, Result<Rejections, Error>>> {
        if !records.is_routed() {
            return None;
        }
        let (counts, mut unknown) = (lock(&self.partition_counts), HashMap::<_, Vec<_>>::new());
        for (index, record) in records.iter().enumerate() {
            let (topic, partition) = (record.topic.unwrap_or(default_topic), record.partition);
            if counts.get(topic).is_none_or(|count| partition.unwrap_or(0) as usize >= *count) {
                let (topic, has_topic) = (topic.to_owned(), record.topic.is_some());
                unknown.entry(Destination { topic, partition, has_topic }).or_default().push(index);
            }
        }
        (!unknown.is_empty()).then(|| Box::pin(self.clone().find_all(unknown)) as _)
    }

    async fn find_all(
        self: Arc<Self>,
        unknown: HashMap<Destination, Vec<usize>>,
    ) -> Result<Rejections, Error> {
        let (mut unknown, mut lookups, mut rejections) =
            (unknown.into_iter(), JoinSet::new(), Vec::new());
        loop {
            for (destination, indexes) in
                unknown.by_ref().take(MAX_CONCURRENT_LOOKUPS - lookups.len())
            {
                lookups.spawn(self.clone().find(destination, indexes));
            }
            let Some(found) = lookups.join_next().await else { break };
            rejections.extend(found.map_err(|error| Error::new(ErrorKind::Internal, error))??);
        }
        rejections.sort_by_key(|(index, _)| *index);
        Ok(rejections)
    }

    async fn find(
        self: Arc<Self>,
        destination: Destination,
        indexes: Vec<usize>,
    ) -> Result<Rejections, Error> {
        let Destination { topic, partition, has_topic } = destination;
        let connect = || retry("connect to the output", || Producer::connect(&self.client));
        match self
            .producer
            .get_or_try_init(connect)
            .await?
            .find_destination(&topic, partition)
            .await
        {
            Ok(count) => {
                lock(&self.partition_counts).insert(topic, count);
                Ok(Vec::new())
            }
            Err(error) => match rejection(&error, has_topic).map(|why| {
                match partition.is_some() && error.kind() == client::ErrorKind::InvalidRecord {
                    true => why.hint(TOO_FEW_PARTITIONS),
                    false => {
                        why.hint("create the topic with `kajaq topics create`, or fix its name")
                    }
                }
            }) {
                Some(why) => Ok(indexes.into_iter().map(|index| (index, why.clone())).collect()),
                None => Err(fatal(error)),
            },
        }
    }
}
