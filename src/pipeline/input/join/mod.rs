//! The `join` input. It stands between the group's consumer and the driver.
//!
//! Each partition number has one task, which applies the records of both topics to its state, one
//! after the other, and passes each run on with what every record was joined to. Decoding and
//! filters are left to the workers, and commits to the driver, as for any other input.

mod pair;
mod stamp;

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::Semaphore;

use self::pair::Pair;
pub(crate) use self::stamp::{REFRESH_PERIOD, stamp};
use crate::avro::SchemaId;
use crate::client::internal::Event;
use crate::client::{
    Admin, Commit, Config, Resource, TopicPartition, internal::RawConsumer as Consumer,
};
use crate::pipeline::error::{Error, ErrorKind};
use crate::pipeline::format::Format;
use crate::pipeline::input::news::{News, Reporter};
use crate::pipeline::outage::outlast;
use crate::pipeline::records::now;
use crate::table::{JoinKind, Memory, Side};

/// Each has its own connections and buffer.
const MAX_REBUILDS: usize = 4;
const KAFKA_DEFAULT_RETENTION: Duration = Duration::from_secs(24 * 3600);

/// Arrays hold the left side, then the right.
#[derive(Clone)]
pub(crate) struct Join {
    pub(crate) kind: JoinKind,
    pub(crate) topics: [String; 2],
    pub(crate) key_format: Format,
    pub(crate) value_formats: [Format; 2],
    pub(crate) memory_limit: usize,
}

/// What the tasks of all partitions have in common.
struct Shared {
    join: Join,
    client: Config,
    reporter: Reporter,
    memory: Memory,
    rebuilds: Semaphore,
    /// The schema of the first Avro key, and its side.
    key_schema: OnceLock<(SchemaId, Side)>,
}

pub(super) struct Joiner {
    shared: Arc<Shared>,
    consumer: Consumer,
    tombstone_retention: [Duration; 2],
    pairs: HashMap<i32, Pair>,
}

impl Joiner {
    /// Checks the two topics, waiting for them if need be. Cancel-safe.
    pub(super) async fn new(
        join: &Join,
        client: &Config,
        consumer: &Consumer,
        reporter: &Reporter,
    ) -> Result<Self, Error> {
        check_partition_counts(join, consumer).await?;
        let admin = outlast("connect to the input", || Admin::connect(client)).await?;
        let [left, right] = &join.topics;
        let tombstone_retention =
            [tombstone_retention(&admin, left).await, tombstone_retention(&admin, right).await];
        admin.close();
        let shared = Shared {
            join: join.clone(),
            client: client.clone(),
            reporter: reporter.clone(),
            memory: Memory::new(join.memory_limit),
            rebuilds: Semaphore::new(MAX_REBUILDS),
            key_schema: OnceLock::new(),
        };
        Ok(Self {
            shared: Arc::new(shared),
            consumer: consumer.clone(),
            tombstone_retention,
            pairs: HashMap::new(),
        })
    }

    /// Hands the consumer's events to the driver, runs by way of their partition's task.
    pub(super) async fn forward(mut self) -> Result<Infallible, Error> {
        loop {
            let event = self.consumer.next_event().await?;
            match &event {
                Event::Run(run) => {
                    if let Some(pair) = self.pairs.get(&run.partition().partition()) {
                        pair.add(self.side(run.partition()), run.clone());
                    }
                    continue;
                }
                // Before the driver hears of it, since its next commit replaces the stamp.
                Event::Started { committed: Some(commit), .. } => {
                    self.check_absence(commit).await?
                }
                Event::Started { .. } => {}
                Event::Assigned(_) => self.check_assignment().await?,
                Event::Revoked(rebalance) | Event::Lost(rebalance) => {
                    rebalance
                        .partitions()
                        .iter()
                        .for_each(|gone| drop(self.pairs.remove(&gone.partition())));
                }
            }
            if let Event::Started { partition, offset, .. } = &event {
                let side = self.side(partition);
                let pair = self
                    .pairs
                    .entry(partition.partition())
                    .or_insert_with(|| Pair::spawn(self.shared.clone()));
                pair.restart(side, partition.clone(), *offset);
            }
            self.shared.reporter.report(News::Kafka(event));
        }
    }

    fn side(&self, partition: &TopicPartition) -> Side {
        if partition.topic() == self.shared.join.topics[0] { Side::Left } else { Side::Right }
    }

    /// Partitions may have been added since the start.
    async fn check_assignment(&self) -> Result<(), Error> {
        check_partition_counts(&self.shared.join, &self.consumer).await
    }

    /// Refuses to go on from a commit so old that compaction may have removed deletes after it.
    async fn check_absence(&self, commit: &Commit) -> Result<(), Error> {
        let partition = commit.partition();
        let retention = self.tombstone_retention[self.side(partition) as usize];
        let Some(absence) = stamp::age(commit.metadata(), now()).filter(|age| *age > retention)
        else {
            return Ok(());
        };
        let watermarks = self.consumer.watermarks(std::slice::from_ref(partition)).await?;
        if watermarks.iter().all(|marks| marks.high <= commit.offset()) {
            return Ok(());
        }
        Err(refusal(format_args!(
            "{partition} was last joined {} s ago, which is longer than its delete.retention.ms of {}, \
             so deletes may have been compacted away unseen\n  \
             hint: empty the output, and start again with a new consumer_group",
            absence.as_secs(),
            retention.as_millis(),
        )))
    }
}

async fn check_partition_counts(join: &Join, consumer: &Consumer) -> Result<(), Error> {
    let [left, right] = &join.topics;
    let count = async || {
        Ok([consumer.partitions(left).await?.len(), consumer.partitions(right).await?.len()])
    };
    match outlast("find the topics of the join", count).await? {
        [one, other] if one == other => Ok(()),
        [one, other] => Err(refusal(format_args!(
            "cannot join {left}, which has {one} partitions, with {right}, which has {other}\n  \
             hint: copy one of them, with a pipeline, to a topic with as many partitions as the other"
        ))),
    }
}

async fn tombstone_retention(admin: &Admin, topic: &str) -> Duration {
    let purpose = format!("read the configuration of {topic}");
    let entries = outlast(&purpose, || admin.describe_configs(Resource::Topic(topic))).await;
    let entries = entries
        .inspect_err(|error| tracing::warn!("{error}; assuming Kafka's defaults"))
        .unwrap_or_default();
    let value = |name: &str| entries.iter().find(|entry| entry.name == name)?.value.as_deref();
    if value("cleanup.policy").is_some_and(|policy| policy != "compact") {
        tracing::warn!(
            "{topic} does not have cleanup.policy=compact, so the join forgets rows that retention removes"
        );
    }
    let millis = value("delete.retention.ms").and_then(|millis| millis.parse().ok());
    millis.map_or(KAFKA_DEFAULT_RETENTION, Duration::from_millis)
}

fn refusal(message: std::fmt::Arguments<'_>) -> Error {
    Error::new(ErrorKind::Join, message)
}
