//! The `join` input: a member of a group on two topics, which keeps the rows of its partitions.
//!
//! Each partition number has one task, which applies the records of both topics to its state, one
//! after the other, and passes each run on with what every record was joined to. Decoding and
//! filters are left to the workers, and commits to the coordinator, as for any other input.

mod config;
mod pair;
mod processor;
mod stamp;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::Semaphore;

pub(super) use self::config::read;
use self::pair::Pair;
use super::kafka::{EventHandler, Member, forward};
use super::{Context, KafkaConfig, Reporter, Source, SourceConfig};
use crate::client::internal::{Event, RawConsumer};
use crate::client::{Admin, Commit, Config, Resource, TopicPartition};
use crate::pipeline::codec::Format;
use crate::pipeline::coordinator::SourceInfo;
use crate::pipeline::error::{BoxFuture, Error, ErrorKind};
use crate::pipeline::records::now;
use crate::pipeline::retry::retry;
use crate::schema::SchemaId;
use crate::table::{JoinKind, Memory, Side};

/// Each has its own connections and buffer.
const MAX_REBUILDS: usize = 4;
pub(crate) const KAFKA_DEFAULT_RETENTION: Duration = Duration::from_secs(24 * 3600);

/// Arrays hold the left side, then the right.
struct Join {
    kind: JoinKind,
    topics: [String; 2],
    key_format: Format,
    value_formats: [Format; 2],
    memory_limit: usize,
}

struct JoinConfig {
    kafka: KafkaConfig,
    join: Arc<Join>,
}

impl SourceConfig for JoinConfig {
    fn info(&self) -> SourceInfo {
        SourceInfo { idle_commit_period: Some(stamp::REFRESH_PERIOD), ..self.kafka.info() }
    }

    fn connect(&self, context: Context) -> BoxFuture<'_, Result<Box<dyn Source>, Error>> {
        Box::pin(async {
            let reporter = context.reporter.clone();
            let mut member = Member::connect(&self.kafka, context).await?;
            let joiner =
                Joiner::new(&self.join, &self.kafka.client, &member.consumer, &reporter).await?;
            member.intercept(Box::new(joiner), || stamp::stamp(now()));
            Ok(Box::new(member) as _)
        })
    }

    fn kafka(&self) -> Option<&KafkaConfig> {
        Some(&self.kafka)
    }

    fn copy(&self, index: usize) -> Option<Arc<dyn SourceConfig>> {
        Some(Arc::new(Self { kafka: self.kafka.numbered(index), join: self.join.clone() }))
    }
}

/// What the tasks of all partitions have in common.
struct JoinContext {
    join: Arc<Join>,
    client: Config,
    reporter: Reporter,
    memory: Memory,
    rebuilds: Semaphore,
    /// The schema of the first framed key, and its side.
    key_schema: OnceLock<(SchemaId, Side)>,
}

struct Joiner {
    context: Arc<JoinContext>,
    consumer: RawConsumer,
    tombstone_retention: [Duration; 2],
    pairs: HashMap<i32, Pair>,
}

impl Joiner {
    /// Checks the two topics, waiting for them if need be. Cancel-safe.
    async fn new(
        join: &Arc<Join>,
        client: &Config,
        consumer: &RawConsumer,
        reporter: &Reporter,
    ) -> Result<Self, Error> {
        check_partition_counts(join, consumer).await?;
        let admin = retry("connect to the input", || Admin::connect(client)).await?;
        let [left, right] = &join.topics;
        let tombstone_retention =
            [tombstone_retention(&admin, left).await, tombstone_retention(&admin, right).await];
        admin.close();
        let context = JoinContext {
            join: join.clone(),
            client: client.clone(),
            reporter: reporter.clone(),
            memory: Memory::new(join.memory_limit),
            rebuilds: Semaphore::new(MAX_REBUILDS),
            key_schema: OnceLock::new(),
        };
        Ok(Self {
            context: Arc::new(context),
            consumer: consumer.clone(),
            tombstone_retention,
            pairs: HashMap::new(),
        })
    }

    /// Forwards an event, or a run by way of its partition's task.
    async fn route(&mut self, event: Event) -> Result<(), Error> {
        match &event {
            Event::Run(run) => {
                if let Some(pair) = self.pairs.get(&run.partition().partition()) {
                    pair.add(self.side(run.partition()), run.clone());
                }
                return Ok(());
            }
            Event::Started { partition, offset, committed, .. } => {
                // Before the pipeline learns of it, since its next commit replaces the stamp.
                if let Some(commit) = committed {
                    self.check_absence(commit).await?;
                }
                let side = self.side(partition);
                let pair = self.pairs.entry(partition.partition());
                let pair = pair.or_insert_with(|| Pair::spawn(self.context.clone()));
                pair.restart(side, partition.clone(), *offset);
            }
            // Partitions may have been added since the start.
            Event::Assigned(_) => {
                check_partition_counts(&self.context.join, &self.consumer).await?
            }
            Event::Revoked(rebalance) | Event::Lost(rebalance) => {
                rebalance
                    .partitions()
                    .iter()
                    .for_each(|it| drop(self.pairs.remove(&it.partition())));
            }
        }
        forward(&self.context.reporter, event);
        Ok(())
    }

    fn side(&self, partition: &TopicPartition) -> Side {
        if partition.topic() == self.context.join.topics[0] { Side::Left } else { Side::Right }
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
        Err(join_error(format_args!(
            "{partition} was last joined {} s ago, which is longer than its delete.retention.ms of {}, \
             so deletes may have been compacted away unseen\n  \
             hint: empty the output, and start again with a new consumer_group",
            absence.as_secs(),
            retention.as_millis(),
        )))
    }
}

impl EventHandler for Joiner {
    fn handle(&mut self, event: Event) -> BoxFuture<'_, Result<(), Error>> {
        Box::pin(self.route(event))
    }
}

async fn check_partition_counts(join: &Join, consumer: &RawConsumer) -> Result<(), Error> {
    let [left, right] = &join.topics;
    let count = async || {
        Ok([consumer.partitions(left).await?.len(), consumer.partitions(right).await?.len()])
    };
    match retry("find the topics of the join", count).await? {
        [one, other] if one == other => Ok(()),
        [one, other] => Err(join_error(format_args!(
            "cannot join {left}, which has {one} partitions, with {right}, which has {other}\n  \
             hint: copy one of them, with a pipeline, to a topic with as many partitions as the other"
        ))),
    }
}

async fn tombstone_retention(admin: &Admin, topic: &str) -> Duration {
    let purpose = format!("read the configuration of {topic}");
    let entries = retry(&purpose, || admin.describe_configs(Resource::Topic(topic))).await;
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

fn join_error(message: std::fmt::Arguments<'_>) -> Error {
    Error::new(ErrorKind::Join, message)
}
