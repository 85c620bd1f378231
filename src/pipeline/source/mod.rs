//! Sources: where records come from.

mod broker;
mod join;
mod kafka;
mod lines;
mod replay;
mod topic_settings;

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

pub(crate) use self::kafka::{Found, KafkaConfig, KafkaRecords, Preview, Topics};
pub(crate) use self::replay::{Interruption, Replay, Replayed, for_each_record};
pub(crate) use self::topic_settings::TopicSettings;
use super::codec::Formats;
use super::config::{Field, Site};
use super::coordinator::{Offset, SourceEvent, SourceInfo};
use super::dead_letter;
use super::delivery::Delivery;
use super::error::{BadData, BoxFuture, Error, RecordId};
use super::operator::{self, Step};
use super::records::{OffsetRange, Origin, Record, Records};
use crate::client::internal::{AssignmentId, BatchReader, Budget};
use crate::client::{self, Commit, GroupMetadata, TopicPartition};

type ReadInput = fn(&Field<'_>, Delivery) -> Option<Vec<Input>>;

/// Every kind of input, by its name in a configuration.
const INPUTS: &[(&str, ReadInput)] = &[
    ("kafka", kafka::read),
    ("kafka_balanced", kafka::read),
    ("kafka_franz", kafka::read),
    ("redpanda", kafka::read),
    ("broker", broker::read),
    ("file", lines::read_file),
    ("stdin", lines::read_stdin),
    ("join", join::read),
];

/// A source, with its formats and the processors that only its records pass.
#[derive(Clone)]
pub(crate) struct Input {
    pub(crate) site: Site,
    pub(crate) source: Arc<dyn SourceConfig>,
    pub(crate) formats: Formats,
    pub(crate) processors: Vec<Step>,
    /// Whether records with the same key replace each other.
    pub(crate) is_table: bool,
    /// If it is a join, each side's topic and formats.
    pub(crate) sides: Vec<(String, Formats)>,
}

impl Input {
    pub(crate) fn new(site: Site, source: impl SourceConfig + 'static, formats: Formats) -> Self {
        let (processors, is_table, sides) = Default::default();
        Self { site, source: Arc::new(source), formats, processors, is_table, sides }
    }
}

/// A source as it is configured.
pub(crate) trait SourceConfig: Send + Sync {
    fn info(&self) -> SourceInfo {
        SourceInfo::default()
    }

    /// Connects, however long that takes, but reads nothing yet. Cancel-safe.
    fn connect(&self, context: Context) -> BoxFuture<'_, Result<Box<dyn Source>, Error>>;

    /// The topics that it reads, if it reads Kafka.
    fn kafka(&self) -> Option<&KafkaConfig> {
        None
    }

    /// Whether what it gives for a record depends on other records.
    fn combines_records(&self) -> bool {
        false
    }

    /// The files that it reads, if it reads files. An empty list is standard input.
    fn paths(&self) -> Option<&[PathBuf]> {
        None
    }

    /// One of several copies that share the work, if it can have such.
    fn copy(&self, _index: usize) -> Option<Arc<dyn SourceConfig>> {
        None
    }
}

/// A connected source. It tells what happens through its [`Reporter`], and ends when dropped.
///
/// The methods with a body are for a source that has a group.
pub(crate) trait Source: Send {
    fn start(&mut self) -> Result<(), Error>;

    /// Stops reading. A source with no group then reports all that it has read, and `Ended`.
    fn stop(&mut self);

    /// The bytes that it holds outside the shared [`Budget`].
    fn buffered(&self) -> usize {
        0
    }

    /// Whether this assignment has not been replaced since it was reported.
    fn is_current(&self, _partition: &TopicPartition, _id: AssignmentId) -> bool {
        true
    }

    /// What tells a topic from an earlier one of the same name.
    fn topic_id(&self, _topic: &str) -> Option<String> {
        None
    }

    /// How far each partition could be read at its latest fetch.
    fn fetched_ends(&self) -> Vec<(TopicPartition, i64)> {
        Vec::new()
    }

    /// Commits those of `offsets` that are still assigned, waiting out any outage.
    fn commit(&self, _offsets: Vec<Offset>) -> BoxFuture<'static, Result<(), Error>> {
        Box::pin(async { Ok(()) })
    }

    /// What a transaction needs to commit `offsets`, if they are all still assigned.
    fn group_offsets(&self, _offsets: Vec<Offset>) -> Option<(Vec<Commit>, GroupMetadata)> {
        None
    }

    /// Every partition of its topics, whoever reads it.
    fn partitions(&self) -> BoxFuture<'static, Result<Found, client::Error>> {
        Box::pin(async { Ok(Found::default()) })
    }

    /// Pauses or resumes a partition, unless the source has been stopped.
    fn set_paused(&self, _partition: &TopicPartition, _is_paused: bool) {}

    /// Says that a commit has succeeded.
    fn committed(&self) {}

    /// Starts every partition again from its committed offset.
    fn rewind(&self) {}

    /// Leaves the group.
    fn close(self: Box<Self>) -> BoxFuture<'static, ()> {
        Box::pin(async {})
    }
}

/// Records of one partition as they were read. While they live, they count against the memory limit.
pub(crate) trait Fetched: Send + Sync {
    /// Shows `visit` each record within `offsets`, until it breaks.
    fn visit(
        &self,
        reader: &mut BatchReader,
        offsets: Range<i64>,
        visit: &mut dyn FnMut(&Record<'_>) -> ControlFlow<()>,
    ) -> Result<(), Error>;

    fn origin(&self) -> Origin<'_>;

    /// Names a record for people.
    fn describe(&self, offset: i64) -> String;

    /// Names it for programs.
    fn identify(&self, offset: i64) -> Option<RecordId> {
        let Origin { topic, partition, .. } = self.origin();
        RecordId::new(topic, partition, offset)
    }

    /// The error with which a record stops the pipeline.
    fn stop_at(&self, offset: i64, why: &BadData) -> Error {
        why.stop(self.describe(offset)).at_record(self.identify(offset))
    }

    /// Appends the dead letter of a record that [`visit`](Self::visit) has shown.
    fn dead_letter(&self, record: &Record<'_>, why: &BadData, topic: &str, letters: &mut Records) {
        dead_letter::write(record, self.origin(), why, topic, letters);
    }

    /// Reads `offsets` again, for the dead letters of those that have `failed`.
    fn dead_letters(
        &self,
        reader: &mut BatchReader,
        offsets: Range<i64>,
        failed: &BTreeMap<i64, BadData>,
        topic: &str,
        letters: &mut Records,
    ) -> Result<(), Error> {
        self.visit(reader, offsets, &mut |record| {
            if let Some(why) = failed.get(&record.offset) {
                self.dead_letter(record, why, topic, letters);
            }
            ControlFlow::Continue(())
        })
    }
}

/// What a source gets from the pipeline.
pub(crate) struct Context {
    pub(crate) reporter: Reporter,
    /// The memory that all Kafka sources share.
    pub(crate) budget: Budget,
    /// The bytes that any other source may hold.
    pub(crate) memory_limit: usize,
    pub(crate) until_end: bool,
    /// Set if the pipeline has state.
    pub(crate) stateful: Option<Stateful>,
}

/// What a source does for a pipeline with state. It also pauses each partition as it starts, to
/// be resumed once its state is restored.
#[derive(Clone)]
pub(crate) struct Stateful {
    /// How often it asks for the end offsets, which show that a partition is idle.
    pub(crate) probe_period: Duration,
    /// For a repartition topic: turns true once the stage that writes it has reached its end.
    pub(crate) upstream_ended: Option<watch::Receiver<bool>>,
    /// Whether a commit with this metadata has yet to be followed by results.
    pub(crate) is_due: fn(&str) -> bool,
}

pub(crate) enum Report {
    Event(SourceEvent),
    /// A step of a rebalance, which goes on when the second part is dropped.
    Rebalance(SourceEvent, Box<dyn Send>),
    /// The next offsets of a partition that has started.
    Records(OffsetRange, Arc<dyn Fetched>),
    Failed(Error),
}

#[derive(Clone)]
pub(crate) struct Reporter(pub(crate) Arc<dyn Fn(Report) + Send + Sync>);

impl Reporter {
    pub(crate) fn report(&self, report: Report) {
        self.0(report);
    }

    pub(crate) fn event(&self, event: SourceEvent) {
        self.0(Report::Event(event));
    }
}

/// Reads an `input` block. A `broker` gives an input for each copy of each of its inputs.
pub(crate) fn read(field: &Field<'_>, delivery: Delivery) -> Option<Vec<Input>> {
    field.map(|section| {
        section.label();
        let component = section.component(INPUTS);
        let own = section.optional("processors").map_or(Some(Vec::new()), |it| operator::read(&it));
        let (read, block) = component?;
        let (mut inputs, own) = (read(&block, delivery)?, own?);
        inputs.iter_mut().for_each(|input| input.processors.extend_from_slice(&own));
        Some(inputs)
    })
}
