//! The `join` input: a member of a group on two topics, which keeps the rows of its partitions.
//!
//! Each partition number has one task, which applies the records of both topics to its state, one
//! after the other, and passes each run on with what every record was joined to. Decoding and
//! filters are left to the workers, and commits to the coordinator, as for any other input.

mod absence;
mod config;
mod decoder;
mod pair;
mod processor;
mod stamp;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock};

use tokio::sync::Semaphore;

use self::absence::AbsenceCheck;
pub(super) use self::config::read;
use self::pair::Pair;
use super::kafka::{EventHandler, Member, forward};
use super::{Context, KafkaConfig, Reporter, Source, SourceConfig};
use crate::client::internal::{Event, RawConsumer, lock};
use crate::client::{Config, TopicPartition};
use crate::pipeline::codec::Format;
use crate::pipeline::coordinator::{Offset, SourceInfo};
use crate::pipeline::error::{BoxFuture, Error, ErrorKind};
use crate::pipeline::records::now;
use crate::pipeline::retry::retry;
use crate::plural::quantity;
use crate::schema::SchemaId;
use crate::table::{JoinKind, Memory, Side};

/// Each has its own connections and buffer.
const MAX_REBUILDS: usize = 4;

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
            let context = joiner.context.clone();
            let metadata = move |offset: &Offset| {
                context.commits.note(offset);
                stamp::stamp(now())
            };
            member.intercept(Box::new(joiner), Arc::new(metadata));
            Ok(Box::new(member) as _)
        })
    }

    fn combines_records(&self) -> bool {
        true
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
    /// For the rows that have been replaced since the last commits.
    history: Memory,
    commits: Commits,
    rebuilds: Semaphore,
    /// The schema of the first framed key, and its side.
    key_schema: OnceLock<(SchemaId, Side)>,
}

/// By partition, the offsets of the last two commits that were sent.
#[derive(Default)]
struct Commits(Mutex<HashMap<TopicPartition, [i64; 2]>>);

impl Commits {
    fn note(&self, Offset { partition, offset, .. }: &Offset) {
        let mut all = lock(&self.0);
        let offsets = all.entry(partition.clone()).or_default();
        *offsets = [offsets[1], *offset];
    }

    /// The offset that the partition is unlikely to go back before: the last commit may yet fail.
    fn settled(&self, partition: &TopicPartition) -> i64 {
        lock(&self.0).get(partition).map_or(0, |offsets| offsets[0].min(offsets[1]))
    }
}

struct Joiner {
    context: Arc<JoinContext>,
    consumer: RawConsumer,
    absence: AbsenceCheck,
    pairs: HashMap<i32, Pair>,
    /// The pairs that were given up in the rebalance that is under way.
    revoked: HashSet<i32>,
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
        let absence = AbsenceCheck::new(client, consumer, &join.topics).await?;
        for (topic, cleanup) in absence.cleanups() {
            if cleanup.policy.as_ref().is_some_and(|policy| policy != "compact") {
                tracing::warn!(
                    "{topic} does not have cleanup.policy=compact, so the join forgets rows that retention removes"
                );
            }
        }
        let context = JoinContext {
            join: join.clone(),
            client: client.clone(),
            reporter: reporter.clone(),
            memory: Memory::new(join.memory_limit),
            history: Memory::new(join.memory_limit / 8),
            commits: Commits::default(),
            rebuilds: Semaphore::new(MAX_REBUILDS),
            key_schema: OnceLock::new(),
        };
        Ok(Self {
            context: Arc::new(context),
            consumer: consumer.clone(),
            absence,
            pairs: HashMap::new(),
            revoked: HashSet::new(),
        })
    }

    /// Forwards an event, or a run by way of its partition's task.
    async fn route(&mut self, event: Event) -> Result<(), Error> {
        self.absence.check(&event).await?;
        match &event {
            Event::Run(run) => {
                if let Some(pair) = self.pairs.get(&run.partition().partition()) {
                    pair.add(self.side(run.partition()), run.clone());
                }
                return Ok(());
            }
            Event::Started { partition, offset, .. } => {
                lock(&self.context.commits.0).remove(partition);
                let side = self.side(partition);
                let pair = self.pairs.entry(partition.partition());
                let pair = pair.or_insert_with(|| Pair::spawn(self.context.clone()));
                pair.restart(side, partition.clone(), *offset);
            }
            Event::Assigned(rebalance) => {
                rebalance
                    .partitions()
                    .iter()
                    .for_each(|it| _ = self.revoked.remove(&it.partition()));
                self.revoked.drain().for_each(|number| drop(self.pairs.remove(&number)));
                // Partitions may have been added since the start.
                check_partition_counts(&self.context.join, &self.consumer).await?
            }
            // Range assignment revokes every partition, and most come back.
            Event::Revoked(rebalance) => {
                for partition in rebalance.partitions() {
                    self.revoked.insert(partition.partition());
                    let pair = self.pairs.get(&partition.partition());
                    pair.into_iter().for_each(|pair| pair.suspend(self.side(partition)));
                }
            }
            Event::Lost(rebalance) => {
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
            "cannot join {left}, which has {}, with {right}, which has {other}\n  \
             hint: copy one of them, with a pipeline, to a topic with as many partitions as the other",
            quantity(one, "partition")
        ))),
    }
}

fn join_error(message: std::fmt::Arguments<'_>) -> Error {
    Error::new(ErrorKind::Join, message)
}
