//! Reading partitions from their start, outside any group, to build state from them.

use std::collections::{HashMap, HashSet};
use std::ops::{ControlFlow, Range};

use super::{Fetched, KafkaRecords};
use crate::client::internal::{BatchReader, Budget, Event, RawConsumer, Run};
use crate::client::{Config, Position, TopicPartition};
use crate::pipeline::error::{Error, Wait};
use crate::pipeline::records::Record;
use crate::pipeline::retry::retry;

/// Apart from the pipeline's own budget, which may be full of records that wait for this state.
const BUDGET: usize = 4 << 20;

pub(crate) struct Replay {
    pub(crate) consumer: RawConsumer,
    /// The partitions that have not reached their end offset yet.
    ends: HashMap<TopicPartition, i64>,
    started: HashSet<TopicPartition>,
}

pub(crate) enum Replayed {
    Run(Run),
    /// The partition is read again from its start, because its topic was recreated or truncated.
    Restarted(TopicPartition),
    Nothing,
}

impl Replay {
    /// Connects, however long that takes.
    pub(crate) async fn connect(client: &Config) -> Result<Self, Error> {
        let client = client.clone().without_group();
        let connect = || RawConsumer::connect(&client, Budget::new(BUDGET));
        Ok(Self {
            consumer: retry("connect to read state", connect).await?,
            ends: HashMap::new(),
            started: HashSet::new(),
        })
    }

    pub(crate) fn start(&mut self, ends: HashMap<TopicPartition, i64>) -> Result<(), Error> {
        self.consumer
            .assign(ends.keys().map(|partition| (partition.clone(), Position::Beginning)))?;
        self.ends = ends;
        self.started.clear();
        Ok(())
    }

    /// Reads only these offsets of one partition.
    pub(crate) fn start_at(
        &mut self,
        partition: TopicPartition,
        offsets: Range<i64>,
    ) -> Result<(), Error> {
        self.consumer.assign([(partition.clone(), Position::Offset(offsets.start))])?;
        self.ends = [(partition, offsets.end)].into();
        self.started.clear();
        Ok(())
    }

    /// Replaces the end offset of a restarted partition. `None` if it has no records.
    pub(crate) fn set_end(&mut self, partition: TopicPartition, end: Option<i64>) {
        match end {
            Some(end) => self.ends.insert(partition, end),
            None => self.ends.remove(&partition),
        };
    }

    /// Whether every record before the end offsets has been handed out.
    pub(crate) fn is_caught_up(&self) -> bool {
        self.ends.is_empty()
    }

    /// Waits for progress, which may bring records. Cancel-safe.
    pub(crate) async fn advance(&mut self) -> Result<Replayed, Error> {
        let (partition, position, replayed) = match self.consumer.next_event().await? {
            Event::Started { partition, .. } if !self.started.insert(partition.clone()) => {
                return Ok(Replayed::Restarted(partition));
            }
            Event::Started { partition, offset, .. } => (partition, offset, Replayed::Nothing),
            Event::Run(run) => (run.partition().clone(), run.next_offset(), Replayed::Run(run)),
            _ => return Ok(Replayed::Nothing),
        };
        if self.ends.get(&partition).is_some_and(|end| position >= *end) {
            self.ends.remove(&partition);
        }
        Ok(replayed)
    }
}

/// Why a run was not applied to its end.
pub(crate) enum Interruption {
    /// The record at this offset has to wait, as for a schema.
    Pending(i64, Box<Wait>),
    Failed(Error),
}

impl From<Error> for Interruption {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// Shows `visit` each record of `run` within `offsets`, until it fails.
pub(crate) fn for_each_record<E: From<Error>>(
    run: &Run,
    offsets: Range<i64>,
    mut visit: impl FnMut(&Record<'_>) -> Result<(), E>,
) -> Result<(), E> {
    let (records, mut outcome) = (KafkaRecords { run: run.clone(), attachment: None }, Ok(()));
    records.visit(&mut BatchReader::default(), offsets, &mut |record| {
        outcome = visit(record);
        if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    outcome
}
