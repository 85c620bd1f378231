//! Reading partitions from their start, outside any group, to build state from them.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;

use super::Source;
use crate::client::internal::{BatchReader as Reader, Budget, Event, Run};
use crate::client::{Config, Position, TopicPartition, internal::RawConsumer as Consumer};
use crate::pipeline::error::{Error, ErrorKind};
use crate::pipeline::outage::outlast;
use crate::pipeline::records::Record;

/// Apart from the pipeline's own budget, which may be full of records that wait for this state.
const BUDGET: usize = 4 << 20;

pub(super) struct Replay {
    pub(super) consumer: Consumer,
    /// The partitions that have not got to their goal yet.
    goals: HashMap<TopicPartition, i64>,
    started: HashSet<TopicPartition>,
    restarted: Option<TopicPartition>,
}

impl Replay {
    /// Connects, however long that takes.
    pub(super) async fn connect(client: &Config) -> Result<Self, Error> {
        let mut client = client.clone();
        (client.settings.group_id, client.settings.instance_id) = (None, None);
        let connect = || Consumer::connect(&client, Budget::new(BUDGET));
        Ok(Self {
            consumer: outlast("connect to read a table", connect).await?,
            goals: HashMap::new(),
            started: HashSet::new(),
            restarted: None,
        })
    }

    pub(super) fn start(&mut self, goals: HashMap<TopicPartition, i64>) -> Result<(), Error> {
        self.consumer
            .assign(goals.keys().map(|partition| (partition.clone(), Position::Beginning)))?;
        self.goals = goals;
        self.started.clear();
        Ok(())
    }

    /// The partition that the last [`advance`](Self::advance) began to read again from its start,
    /// because its topic was recreated or its log truncated.
    pub(super) fn take_restarted(&mut self) -> Option<TopicPartition> {
        self.restarted.take()
    }

    /// Replaces the goal of a restarted partition. `None` if it has no records.
    pub(super) fn set_goal(&mut self, partition: TopicPartition, goal: Option<i64>) {
        match goal {
            Some(goal) => self.goals.insert(partition, goal),
            None => self.goals.remove(&partition),
        };
    }

    /// Whether every record before the goals has been handed out.
    pub(super) fn is_through(&self) -> bool {
        self.goals.is_empty()
    }

    /// Waits for progress, which may bring records. Cancel-safe.
    pub(super) async fn advance(&mut self) -> Result<Option<Run>, Error> {
        let (partition, position, run) = match self.consumer.next_event().await? {
            Event::Started { partition, offset, .. } => {
                if !self.started.insert(partition.clone()) {
                    self.restarted = Some(partition);
                    return Ok(None);
                }
                (partition, offset, None)
            }
            Event::Run(run) => (run.partition().clone(), run.next_offset(), Some(run)),
            _ => return Ok(None),
        };
        if self.goals.get(&partition).is_some_and(|goal| position >= *goal) {
            self.goals.remove(&partition);
        }
        Ok(run)
    }
}

/// Shows `visit` each record of `run` before `end`, until it fails.
pub(super) fn for_each(
    run: &Run,
    end: i64,
    mut visit: impl FnMut(&Record<'_>) -> Result<(), Error>,
) -> Result<(), Error> {
    let mut outcome = Ok(());
    Source::Kafka(run.clone()).visit(
        &mut Reader::default(),
        run.start_offset()..end,
        |record| {
            outcome = visit(record);
            if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        },
    )?;
    outcome
}

/// Runs `work` on `state` off the I/O threads, and gives both back.
pub(super) async fn blocking<State: Send + 'static, T: Send + 'static>(
    mut state: State,
    work: impl FnOnce(&mut State) -> Result<T, Error> + Send + 'static,
) -> Result<(State, T), Error> {
    let done = tokio::task::spawn_blocking(move || work(&mut state).map(|value| (state, value)));
    done.await.map_err(|error| Error::new(ErrorKind::Internal, error))?
}
