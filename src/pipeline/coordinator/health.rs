//! Lag and readiness, judged by what is committed.
//!
//! This is kept by partition rather than by assignment, so that a rewind hides no stall.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Coordinator, EndOffsets, Results, Settings, SourceEvent, Unit};
use crate::client::TopicPartition;

pub(crate) struct Report {
    /// Group, partition and lag.
    pub(crate) lags: Vec<(Arc<str>, TopicPartition, i64)>,
    pub(crate) progress: Option<(u64, u64)>,
    /// Why the pipeline is not ready, if it is not.
    pub(crate) trouble: Option<String>,
}

pub(super) struct Health {
    sources: Vec<SourceHealth>,
    /// Why the partitions were last rewound, if nothing has been committed since.
    rewind_cause: Option<String>,
    stall_timeout: Duration,
    commit_period: Duration,
}

#[derive(Default)]
struct SourceHealth {
    group: Option<Arc<str>>,
    is_member: bool,
    rebalancing_since: Option<Instant>,
    unanswered_since: Option<Instant>,
    problem: Option<String>,
    partitions: BTreeMap<TopicPartition, PartitionHealth>,
}

struct PartitionHealth {
    has_started: bool,
    ends: EndOffsets,
    delivered: Position,
    committed: Position,
}

/// An offset, and when it last moved or had no need to.
#[derive(Clone, Copy)]
struct Position {
    offset: i64,
    since: Instant,
}

impl Position {
    fn update(&mut self, now: Instant, offset: i64, end: i64) {
        if offset != self.offset || offset >= end {
            *self = Self { offset, since: now };
        }
    }
}

impl PartitionHealth {
    fn new(now: Instant) -> Self {
        let position = Position { offset: 0, since: now };
        let ends = EndOffsets::default();
        Self { has_started: false, ends, delivered: position, committed: position }
    }

    fn raise_ends(&mut self, readable: i64) {
        self.ends.readable = self.ends.readable.max(readable);
        self.ends.high_watermark = self.ends.high_watermark.max(readable);
    }
}

impl Health {
    pub(super) fn new(settings: &Settings) -> Self {
        let sources = settings.sources.iter().map(|source| SourceHealth {
            group: source.group.clone(),
            is_member: source.group.is_none(),
            ..SourceHealth::default()
        });
        let Settings { stall_timeout, commit_period, .. } = *settings;
        Self { sources: sources.collect(), rewind_cause: None, stall_timeout, commit_period }
    }

    pub(super) fn observe(&mut self, now: Instant, source: usize, event: &SourceEvent) {
        let source = &mut self.sources[source];
        let (partitions, new) = (&mut source.partitions, || PartitionHealth::new(now));
        match event {
            SourceEvent::Assigned(names) => {
                (source.is_member, source.rebalancing_since) = (true, None);
                partitions.extend(names.iter().map(|name| (name.clone(), new())));
            }
            SourceEvent::Started { partition, offset, .. } => {
                let partition = partitions.entry(partition.clone()).or_insert_with(new);
                if !std::mem::replace(&mut partition.has_started, true) {
                    partition.committed.since = now;
                }
                partition.committed.update(now, *offset, i64::MAX);
                partition.delivered.update(now, *offset, i64::MAX);
            }
            SourceEvent::Revoked(_, names) | SourceEvent::Lost(names) => {
                source.is_member &= !matches!(event, SourceEvent::Lost(_));
                names.iter().for_each(|name| _ = partitions.remove(name));
                if partitions.is_empty() {
                    source.rebalancing_since.get_or_insert(now);
                }
            }
            SourceEvent::FetchedEnds(ends) => {
                for (name, end) in ends {
                    partitions.get_mut(name).into_iter().for_each(|it| it.raise_ends(*end));
                }
            }
            SourceEvent::EndOffsetsRequested => _ = source.unanswered_since.get_or_insert(now),
            SourceEvent::EndOffsets(ends) => {
                source.unanswered_since = None;
                for (name, ends) in ends {
                    partitions.get_mut(name).into_iter().for_each(|it| it.ends = *ends);
                }
            }
            SourceEvent::Problem(problem) => source.problem.clone_from(problem),
            SourceEvent::Targets(_) | SourceEvent::Ended => {}
        }
    }

    pub(super) fn readable_end(&self, source: usize, partition: &TopicPartition) -> i64 {
        self.sources[source].partitions.get(partition).map_or(0, |it| it.ends.readable)
    }

    pub(super) fn note_rewind(&mut self, cause: String) {
        self.rewind_cause = Some(cause);
    }

    pub(super) fn clear_rewind_cause(&mut self) {
        self.rewind_cause = None;
    }

    fn with_rewind_cause(&self, trouble: String) -> String {
        match &self.rewind_cause {
            Some(cause) => format!("{trouble}; the last attempt to commit ended with: {cause}"),
            None => trouble,
        }
    }

    fn source_trouble(&self, now: Instant, source: &SourceHealth) -> Option<String> {
        let is_overdue = |since: Instant| now > since + self.stall_timeout;
        if source.problem.is_some() {
            return source.problem.clone();
        }
        if !source.is_member {
            return Some("joining the group".to_owned());
        }
        let stalls = source.partitions.iter().filter_map(|(name, partition)| {
            self.stall(now, partition, source.group.as_ref().map(|_| name))
        });
        if let Some((_, stall)) = stalls.min() {
            return Some(self.with_rewind_cause(stall));
        }
        if source.unanswered_since.is_some_and(is_overdue) {
            return Some("the input's cluster does not answer".to_owned());
        }
        source.rebalancing_since.is_some_and(is_overdue).then(|| "rejoining the group".to_owned())
    }

    /// Since when the partition has been stalled, and how. A file has no `name`.
    fn stall(
        &self,
        now: Instant,
        partition: &PartitionHealth,
        name: Option<&TopicPartition>,
    ) -> Option<(Instant, String)> {
        let PartitionHealth { has_started, ends, delivered, committed } = partition;
        let is_undelivered = now > delivered.since + self.stall_timeout;
        let is_uncommitted = now > committed.since + self.stall_timeout + self.commit_period;
        let offset = delivered.offset;
        let stall = match name {
            None if is_undelivered => format!("the input is stalled at line {offset}"),
            Some(name) if is_undelivered && !has_started => {
                format!("{name} cannot start: its leader or its committed offset is not available")
            }
            Some(name) if is_uncommitted && committed.offset < offset => {
                format!("{name} is delivered, but cannot commit past offset {}", committed.offset)
            }
            Some(name) if is_undelivered && offset >= ends.readable => {
                format!("{name} waits at offset {offset} behind an open transaction")
            }
            Some(name) if is_undelivered || is_uncommitted => {
                format!("{name} is stalled at offset {offset}")
            }
            _ => return None,
        };
        Some((committed.since, stall))
    }
}

impl<U: Unit, R: Results> Coordinator<U, R> {
    /// Whether the partition had more to read than was delivered, as of the last report.
    pub(crate) fn has_lag(&self, source: usize, partition: &TopicPartition) -> bool {
        let partition = self.health.sources[source].partitions.get(partition);
        partition.is_some_and(|it| it.delivered.offset < it.ends.readable)
    }

    /// Must be called about as often as there is a tick, since it notes what has moved.
    pub(crate) fn report(&mut self, now: Instant) -> Report {
        for (_, each) in self.schedule.partitions() {
            let source = &mut self.health.sources[each.state.source];
            let Some(partition) = source.partitions.get_mut(&each.state.name) else { continue };
            partition.raise_ends(each.progress.admitted());
            partition.delivered.update(now, each.progress.finished(), i64::MAX);
            if let Some(committed) = each.progress.committed() {
                partition.committed.update(now, committed, i64::MAX);
            }
        }
        let mut lags = Vec::new();
        for source in &mut self.health.sources {
            for (name, partition) in source.partitions.iter_mut().filter(|(_, it)| it.has_started) {
                let PartitionHealth { ends, delivered, committed, .. } = partition;
                delivered.update(now, delivered.offset, ends.high_watermark);
                committed.update(now, committed.offset, ends.high_watermark);
                let lag = (ends.high_watermark - committed.offset).max(0);
                lags.extend(source.group.clone().map(|group| (group, name.clone(), lag)));
            }
        }
        let health = &self.health;
        let trouble = if self.shutdown.has_begun() {
            Some("stopping".to_owned())
        } else if !self.sink.is_open {
            Some(health.with_rewind_cause("connecting to the output again".to_owned()))
        } else if let Some(partition) = self.partitions().find(|it| it.state.task.is_restoring) {
            Some(format!("restoring the state of {}", partition.state.name))
        } else {
            health.sources.iter().find_map(|source| health.source_trouble(now, source))
        };
        Report { lags, progress: self.progress(), trouble }
    }
}
