//! What the two group protocols share: the interface of their state machines, and the
//! bookkeeping of which partitions a member holds.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use kajaq_protocol::messages::consumer_group_heartbeat::{
    ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse,
};
use kajaq_protocol::messages::heartbeat::{HeartbeatRequest, HeartbeatResponse};
use kajaq_protocol::messages::join_group::{JoinGroupRequest, JoinGroupResponse};
use kajaq_protocol::messages::leave_group::{LeaveGroupRequest, LeaveGroupResponse};
use kajaq_protocol::messages::sync_group::{SyncGroupRequest, SyncGroupResponse};
use kajaq_protocol::{ErrorCode, Uuid};

use crate::client::config::Assignor;
use crate::client::{Error, GroupMetadata, TopicPartition};

pub(crate) const NEEDS_KAFKA_4: &str =
    "group.protocol=consumer needs Kafka 4.0 or later; set group.protocol=classic";

pub(crate) type Partitions = BTreeSet<TopicPartition>;

/// The id and partition count of each topic that exists, among those that were asked about.
pub(crate) type Topics = BTreeMap<String, (Uuid, i32)>;

/// The settings of one member.
#[derive(Clone, Debug)]
pub(crate) struct MemberConfig {
    pub group_id: String,
    pub instance_id: Option<String>,
    pub rack: Option<String>,
    pub assignors: Vec<Assignor>,
    pub remote_assignor: Option<String>,
    pub session_timeout: Duration,
    pub rebalance_timeout: Duration,
    pub heartbeat_interval: Duration,
    pub retry_backoff: Duration,
    pub retry_backoff_max: Duration,
}

impl MemberConfig {
    pub(super) fn backoff(&self, failures: u32) -> Duration {
        // Several attempts must fit in a session.
        let longest = self.retry_backoff_max.min(self.session_timeout / 4);
        self.retry_backoff.saturating_mul(1 << failures.min(16)).min(longest)
    }

    pub(super) fn metadata(&self, generation: i32, member_id: &str) -> GroupMetadata {
        GroupMetadata {
            group_id: self.group_id.clone(),
            generation,
            member_id: member_id.to_owned(),
            instance_id: self.instance_id.clone(),
            consumer: Default::default(),
        }
    }

    pub(super) fn rejection(&self, code: ErrorCode, detail: Option<&str>) -> Error {
        let hint = match code {
            ErrorCode::FENCED_INSTANCE_ID => "another consumer has the same group.instance.id",
            ErrorCode::INCONSISTENT_GROUP_PROTOCOL => {
                "its members have no partition.assignment.strategy in common with this one"
            }
            ErrorCode::INVALID_SESSION_TIMEOUT => {
                "session.timeout.ms is outside the broker's group.min.session.timeout.ms and group.max.session.timeout.ms"
            }
            ErrorCode::UNSUPPORTED_VERSION => NEEDS_KAFKA_4,
            _ => detail.unwrap_or_default(),
        };
        Error::broker(code, format_args!("cannot be a member of group {}", self.group_id))
            .detail(Some(hint).filter(|hint| !hint.is_empty()))
    }
}

pub(crate) fn millis(duration: Duration) -> i32 {
    duration.as_millis().try_into().unwrap_or(i32::MAX)
}

/// A member's side of a group protocol, with no I/O and no clock.
///
/// After any input, call [`poll`](Self::poll) until it gives nothing, and again at the
/// [`deadline`](Self::deadline).
pub(crate) trait Membership: Send {
    /// Joins the group, or changes the topics.
    fn subscribe(&mut self, topics: BTreeSet<String>);

    /// Revokes every partition, then leaves.
    fn leave(&mut self);

    /// Leaves without waiting for anything: the partitions are lost.
    fn abandon(&mut self);

    /// Takes the outcome of the latest [`Action::Send`].
    fn handle_response(&mut self, now: Instant, response: Response);

    /// Takes fresh metadata about the [`watched`](Self::watched) topics.
    fn handle_topics(&mut self, topics: &Topics);

    /// Notes that the application has finished with one [`Action::Change`].
    fn handle_applied(&mut self);

    fn poll(&mut self, now: Instant) -> Option<Action>;

    fn deadline(&self) -> Option<Instant>;

    /// The topics whose changes matter to this member.
    fn watched(&self) -> BTreeSet<String>;

    /// Whether the member was given a topic that its metadata does not show yet.
    fn lacks_metadata(&self) -> bool {
        false
    }

    /// What a commit must carry, while this is a member.
    fn metadata(&self) -> Option<GroupMetadata>;

    /// Whether this is no member, and not about to become one.
    fn has_left(&self) -> bool;
}

#[derive(Debug)]
pub(crate) enum Action {
    /// Sends a request, in place of any that is still unanswered.
    Send(Request),
    Change(Change),
    /// The group refuses this member for good.
    Fail(Error),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Change {
    /// A rebalance has ended, and added these partitions, if any.
    Assign(Partitions),
    /// These go to another member once the change is applied. Until then they can be committed.
    Revoke(Partitions),
    /// These may have another owner already.
    Lose(Partitions),
}

#[derive(Clone, Debug)]
pub(crate) enum Request {
    Join(JoinGroupRequest),
    /// Reads fresh metadata.
    Topics(BTreeSet<String>),
    Sync(SyncGroupRequest),
    Heartbeat(HeartbeatRequest),
    Leave(LeaveGroupRequest),
    ConsumerHeartbeat(ConsumerGroupHeartbeatRequest),
}

#[derive(Debug)]
pub(crate) enum Response {
    Join(JoinGroupResponse),
    Topics(Topics),
    Sync(SyncGroupResponse),
    Heartbeat(HeartbeatResponse),
    Leave(LeaveGroupResponse),
    ConsumerHeartbeat(ConsumerGroupHeartbeatResponse),
    /// No response came; the request may or may not have taken effect.
    Failed(Error),
}

/// The partitions of a member, and the changes to them that the application has yet to apply.
#[derive(Debug, Default)]
pub(super) struct Ownership {
    owned: Partitions,
    /// Revoked, but the application may still be working on them.
    revoking: Partitions,
    pending_actions: VecDeque<Action>,
    unapplied: usize,
}

impl Ownership {
    pub fn owned(&self) -> &Partitions {
        &self.owned
    }

    pub fn holds(&self, partition: &TopicPartition) -> bool {
        self.owned.contains(partition) || self.revoking.contains(partition)
    }

    pub fn is_revoking(&self, partition: &TopicPartition) -> bool {
        self.revoking.contains(partition)
    }

    pub fn is_empty(&self) -> bool {
        self.owned.is_empty() && self.revoking.is_empty()
    }

    pub fn is_settled(&self) -> bool {
        self.unapplied == 0
    }

    pub fn assign(&mut self, partitions: Partitions) {
        let added = partitions
            .into_iter()
            .filter(|partition| self.owned.insert(partition.clone()))
            .collect();
        self.push_change(Change::Assign(added));
    }

    /// Revokes the partitions that are not to be kept, and says whether there were any.
    pub fn revoke_unless(&mut self, keep: impl Fn(&TopicPartition) -> bool) -> bool {
        let revoked: Partitions = self.owned.extract_if(.., |partition| !keep(partition)).collect();
        if revoked.is_empty() {
            return false;
        }
        self.revoking.extend(revoked.iter().cloned());
        self.push_change(Change::Revoke(revoked));
        true
    }

    pub fn lose_all(&mut self) {
        let mut lost = std::mem::take(&mut self.owned);
        lost.append(&mut self.revoking);
        if !lost.is_empty() {
            self.push_change(Change::Lose(lost));
        }
    }

    pub fn fail(&mut self, error: Error) {
        self.lose_all();
        self.pending_actions.push_back(Action::Fail(error));
    }

    pub fn handle_applied(&mut self) {
        self.unapplied = self.unapplied.saturating_sub(1);
        if self.is_settled() {
            self.revoking.clear();
        }
    }

    pub fn poll(&mut self) -> Option<Action> {
        self.pending_actions.pop_front()
    }

    fn push_change(&mut self, change: Change) {
        self.unapplied += 1;
        self.pending_actions.push_back(Action::Change(change));
    }
}
