//! What the driver does with news from an input: records, and partitions that come and go.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{About, Driver, is_committed};
use crate::client::internal::{Event, Rebalance, Run};
use crate::client::{TopicPartition, internal::RawConsumer as Consumer};
use crate::pipeline::input::Source;
use crate::pipeline::input::kafka::Member;
use crate::pipeline::input::lines::{Allowance, Lines};
use crate::pipeline::input::news::News;
use crate::pipeline::progress::{Progress, Span};
use crate::pipeline::schedule::{LaneId, Ticket};
use crate::pipeline::worker::Piece;

/// A fetch is divided into pieces of whole batches of about this size.
const PIECE: usize = 256 << 10;
/// How long a rebalance waits for the output, and then again for the commit.
const REVOKE_TIMEOUT: Duration = Duration::from_secs(5);

/// One running input.
pub(super) struct Feed {
    pub(super) tap: Tap,
    /// Whether it has ever been given its share of partitions.
    pub(super) has_joined: bool,
    /// Since when the cluster has owed an answer.
    pub(super) unanswered: Option<Instant>,
    pub(super) is_committing: bool,
    has_ended: bool,
}

pub(super) enum Tap {
    Kafka { member: Member, group: Arc<str> },
    Lines { allowance: Allowance, lane: Option<LaneId> },
}

impl Feed {
    pub(super) fn new(tap: Tap) -> Self {
        let has_joined = matches!(tap, Tap::Lines { .. });
        Self { tap, has_joined, unanswered: None, is_committing: false, has_ended: false }
    }

    pub(super) fn consumer(&self) -> Option<&Consumer> {
        match &self.tap {
            Tap::Kafka { member, .. } => Some(&member.consumer),
            Tap::Lines { .. } => None,
        }
    }

    pub(super) fn group(&self) -> Option<&Arc<str>> {
        match &self.tap {
            Tap::Kafka { group, .. } => Some(group),
            Tap::Lines { .. } => None,
        }
    }

    pub(super) fn stop(&self) {
        match &self.tap {
            Tap::Kafka { member, .. } => member.consumer.pause(&member.consumer.assignment()),
            Tap::Lines { allowance, .. } => allowance.close(),
        }
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        if let Tap::Lines { allowance, .. } = &self.tap {
            allowance.close();
        }
    }
}

/// Partitions that the group is waiting for us to give up.
pub(super) struct Revocation {
    lanes: BTreeSet<LaneId>,
    deadline: Instant,
    /// The rebalance goes on when this is dropped.
    _hold: Rebalance,
}

impl Driver {
    pub(super) fn hear(&mut self, input: usize, news: News) {
        match news {
            News::Kafka(Event::Run(run)) => self.admit_run(input, run, Source::Kafka),
            News::Joined(run, joined) => {
                self.admit_run(input, run, |run| Source::Joined(run, joined.clone()))
            }
            News::Kafka(Event::Started { partition, assignment: epoch, offset, committed }) => {
                let progress = Progress::new(offset, committed.map(|commit| commit.offset()));
                self.start_partition(input, partition, LaneId(epoch.0), progress);
            }
            News::Kafka(Event::Assigned(rebalance)) => {
                self.feeds[input].has_joined = true;
                self.monitor.counters().rebalances.inc();
                log_change("assigned", &rebalance);
            }
            News::Kafka(Event::Revoked(rebalance)) => {
                log_change("giving up", &rebalance);
                let lanes = self.lanes_of(input, &rebalance);
                self.schedule.freeze(|id, _| lanes.contains(&id));
                let deadline = Instant::now() + REVOKE_TIMEOUT;
                self.revocations.push(Revocation { lanes, deadline, _hold: rebalance });
                self.flush();
                self.review();
            }
            News::Kafka(Event::Lost(rebalance)) => {
                log_change("lost", &rebalance);
                let lanes = self.lanes_of(input, &rebalance);
                self.cancel(|id, _| lanes.contains(&id), "the group took partitions away");
            }
            News::Lines(lines) => self.admit_lines(input, lines),
            News::AskingForEnds => {
                self.feeds[input].unanswered.get_or_insert_with(Instant::now);
            }
            News::Ends(ends) => {
                self.feeds[input].unanswered = None;
                for lane in self.schedule.lanes_mut().filter(|lane| lane.about.input == input) {
                    let end =
                        lane.about.partition.as_ref().and_then(|partition| ends.get(partition));
                    lane.about.end = end.copied().unwrap_or(lane.about.end);
                }
            }
            News::Targets(news) => {
                if let (Some(targets), Some(group)) = (&mut self.targets, self.feeds[input].group())
                {
                    targets.extend(
                        news.into_iter()
                            .map(|target| ((group.clone(), target.partition.clone()), target)),
                    );
                }
            }
            News::Ended => {
                self.feeds[input].has_ended = true;
                if self.feeds.iter().all(|feed| feed.has_ended) {
                    self.stop(None);
                    self.review();
                }
            }
            News::Failed(error) => self.stop(Some(error)),
        }
    }

    fn lanes_of(&self, input: usize, rebalance: &Rebalance) -> BTreeSet<LaneId> {
        let partitions: HashSet<_> = rebalance.partitions().iter().collect();
        let is_chosen = |about: &About| {
            about.input == input
                && about.partition.as_ref().is_some_and(|own| partitions.contains(own))
        };
        self.schedule.lanes().filter(|(_, lane)| is_chosen(&lane.about)).map(|(id, _)| id).collect()
    }

    fn start_partition(
        &mut self,
        input: usize,
        partition: TopicPartition,
        lane: LaneId,
        progress: Progress<Box<super::Processed>>,
    ) {
        let partition = Some(partition);
        let was_open = self.sink.is_some();
        self.cancel(
            |_, about| about.input == input && about.partition == partition,
            "a partition started over",
        );
        // A rewind has just ended this epoch too.
        let is_stale = was_open && self.sink.is_none();
        if self.stopping.is_none() && !is_stale {
            self.open_lane(lane, input, partition, progress);
        }
    }

    fn open_lane(
        &mut self,
        lane: LaneId,
        input: usize,
        partition: Option<TopicPartition>,
        progress: Progress<Box<super::Processed>>,
    ) {
        let (end, moved) = (progress.finished(), (progress.finished(), Instant::now()));
        self.schedule.open(
            lane,
            About { input, partition, end, moved, in_transaction: false },
            progress,
        );
    }

    fn admit_run(&mut self, input: usize, mut run: Run, source: impl Fn(Run) -> Source) {
        let id = LaneId(run.assignment().0);
        let Some(lane) = self.schedule.lane(id) else { return };
        lane.about.end = lane.about.end.max(run.next_offset());
        let limit = self.halt.as_ref().map_or(i64::MAX, |halt| halt.limit(input, run.partition()));
        let mut admit = |run: Run| {
            let span = run.start_offset()..run.next_offset().min(limit);
            self.admit(id, span, input, source(run));
        };
        while let Some(front) = run.split_front(PIECE) {
            admit(front);
        }
        admit(run);
    }

    fn admit_lines(&mut self, input: usize, lines: Lines) {
        let span = lines.span();
        let has_failed = self.stopping.as_ref().is_some_and(|stopping| stopping.error.is_some());
        let stride = self.feeds.len() as u64;
        let (Tap::Lines { lane, .. }, false) = (&mut self.feeds[input].tap, has_failed) else {
            return;
        };
        let is_new_file = span.start == 1;
        // Consumers number their epochs upwards from zero, so files count down from the top.
        let id = match *lane {
            None => LaneId(u64::MAX - input as u64),
            Some(last) if is_new_file => LaneId(last.0 - stride),
            Some(current) => current,
        };
        *lane = Some(id);
        if is_new_file {
            self.open_lane(id, input, None, Progress::new(span.start, None));
        }
        self.admit(id, span, input, Source::Lines(Arc::new(lines)));
    }

    fn admit(&mut self, lane: LaneId, span: Span, input: usize, source: Source) {
        if !span.is_empty() {
            let ticket = Ticket { lane, span };
            self.schedule.admit(Piece {
                ticket,
                input,
                source,
                admitted: Instant::now(),
                unpacked: None,
            });
        }
    }

    /// Lets go of the revoked partitions that are through. Returns whether any waits for a commit.
    pub(super) fn review_revocations(&mut self, now: Instant) -> bool {
        let mut wants_commit = false;
        for revocation in std::mem::take(&mut self.revocations) {
            let lanes = || self.schedule.lanes().filter(|(id, _)| revocation.lanes.contains(id));
            let is_drained = lanes().all(|(_, lane)| lane.is_drained());
            let is_through = is_drained || now >= revocation.deadline;
            let is_committed = lanes().all(|(_, lane)| is_committed(lane));
            if !(is_through && is_committed) && now < revocation.deadline + REVOKE_TIMEOUT {
                wants_commit |= is_through;
                self.revocations.push(revocation);
                continue;
            }
            if !(is_drained && is_committed) {
                tracing::warn!(
                    "a rebalance could not wait any longer; the next owner reads some records again"
                );
            }
            self.cancel(
                |id, _| revocation.lanes.contains(&id),
                "a rebalance could not wait for it",
            );
        }
        wants_commit
    }
}

fn log_change(what: &str, rebalance: &Rebalance) {
    match rebalance.partitions() {
        [] => {}
        few @ ([_] | [_, _]) => tracing::info!("{what} {few:?}"),
        many => {
            tracing::info!("{what} {} partitions", many.len());
            tracing::debug!("{what} {many:?}");
        }
    }
}
