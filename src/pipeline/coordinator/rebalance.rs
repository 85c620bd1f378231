//! Partitions that come and go.

use std::collections::{BTreeSet, HashSet};
use std::time::{Duration, Instant};

use super::progress::Progress;
use super::{Command, Coordinator, PartitionState, Results, RevocationId, Unit};
use crate::client::TopicPartition;
use crate::client::internal::AssignmentId;

/// How long a rebalance waits for the sink, and then again for the commit.
const REVOKE_TIMEOUT: Duration = Duration::from_secs(5);

/// Partitions that the group is waiting for us to give up.
pub(super) struct Revocation {
    id: RevocationId,
    assignments: BTreeSet<AssignmentId>,
    deadline: Instant,
}

impl<U: Unit, R: Results> Coordinator<U, R> {
    pub(super) fn handle_started(
        &mut self,
        now: Instant,
        source: usize,
        id: AssignmentId,
        name: TopicPartition,
        offset: i64,
        commit: Option<(i64, String)>,
    ) {
        let earlier = self.schedule.partitions().find(|(_, each)| each.state.is(source, &name));
        let was_open = self.sink.is_open;
        if let Some((earlier, _)) = earlier {
            self.cancel(now, &[earlier].into(), "a partition started over");
        }
        // `offset` may be out of date, and the rewind ends this assignment too.
        if was_open && !self.sink.is_open || self.commits.is_rewind_pending() {
            return;
        }
        let is_replayable = self.settings.sources[source].group.is_some();
        let mut state = PartitionState {
            source,
            name,
            is_replayable,
            in_transaction: false,
            task: Default::default(),
        };
        if self.shutdown.read_limit(&state) < offset {
            return;
        }
        let (committed, commit) = commit.unzip();
        if self.settings.is_stateful {
            state.task.is_restoring = true;
            self.commands.push_back(Command::Restore {
                id,
                source,
                partition: state.name.clone(),
                commit,
            });
        }
        self.schedule.open(id, state, Progress::new(offset, committed));
    }

    pub(super) fn handle_revoked(
        &mut self,
        now: Instant,
        source: usize,
        id: RevocationId,
        names: Vec<TopicPartition>,
    ) {
        let assignments = self.assignments_of(source, &names);
        self.shutdown.forget(source, &names);
        match self.settings.drops_waiting_results() {
            true => self.schedule.abandon(|each, _| assignments.contains(&each)),
            false => self.schedule.freeze(|each, _| assignments.contains(&each)),
        }
        self.revocations.push(Revocation { id, assignments, deadline: now + REVOKE_TIMEOUT });
        self.commands.push_back(Command::Flush);
        self.review(now);
    }

    pub(super) fn handle_lost(&mut self, now: Instant, source: usize, names: Vec<TopicPartition>) {
        self.shutdown.forget(source, &names);
        self.cancel(now, &self.assignments_of(source, &names), "the group took partitions away");
    }

    fn assignments_of(&self, source: usize, names: &[TopicPartition]) -> BTreeSet<AssignmentId> {
        let names: HashSet<_> = names.iter().collect();
        let is_named =
            |state: &PartitionState| state.source == source && names.contains(&state.name);
        self.schedule.partitions().filter(|(_, it)| is_named(&it.state)).map(|(id, _)| id).collect()
    }

    /// Releases the revoked partitions that are done. Returns whether any waits for a commit.
    pub(super) fn review_revocations(&mut self, now: Instant) -> bool {
        let mut wants_commit = false;
        for revocation in std::mem::take(&mut self.revocations) {
            let revoked = || {
                let all = self.schedule.partitions();
                all.filter(|(id, _)| revocation.assignments.contains(id)).map(|(_, each)| each)
            };
            let is_drained = revoked().all(|partition| partition.is_drained());
            let is_committed = revoked().all(|partition| partition.is_committed());
            let can_commit = is_drained || now >= revocation.deadline;
            if !(can_commit && is_committed) && now < revocation.deadline + REVOKE_TIMEOUT {
                wants_commit |= can_commit;
                self.revocations.push(revocation);
                continue;
            }
            if !(is_drained && is_committed) {
                tracing::warn!(
                    "a rebalance could not wait any longer; the next owner reads some records again"
                );
            }
            self.commands.push_back(Command::Release(revocation.id));
            self.cancel(now, &revocation.assignments, "a rebalance could not wait for it");
        }
        wants_commit
    }

    /// Forgets partitions that are no longer ours.
    ///
    /// An open transaction that holds their results cannot commit. One whose commit was sent may,
    /// and the next owner waits for its verdict. But if that owner is this member again, in the
    /// same generation, it may have read the offsets before they were sent. So both need a rewind.
    fn cancel(&mut self, now: Instant, assignments: &BTreeSet<AssignmentId>, cause: &str) {
        let in_transaction = self
            .schedule
            .partitions()
            .any(|(id, partition)| partition.state.in_transaction && assignments.contains(&id));
        // A write that waits out an outage would later land after what the next owner has written,
        // and be the last word on its key. Only a rewind takes back one that the sink has accepted.
        let may_land_late = self.settings.is_replayable()
            && (self.sink.is_open && !self.sink.is_idle())
            && self.schedule.partitions().any(|(id, it)| assignments.contains(&id) && it.is_busy());
        if in_transaction || may_land_late {
            self.rewind(now, cause);
        }
        self.schedule.cancel(|id, _| assignments.contains(&id));
        if self.settings.sink_overwrites
            && self.sink.writing.take_if(|id| assignments.contains(id)).is_some()
        {
            self.commands.push_back(Command::CancelWrite);
        }
    }
}
