//! Membership of a share group. An assignment says only where to fetch: locks do not depend on it.

use std::collections::BTreeSet;
use std::time::Duration;

use kajaq_protocol::ErrorCode;
use kajaq_protocol::messages::share_group_heartbeat::{
    ShareGroupHeartbeatRequest, ShareGroupHeartbeatResponse,
};
use tokio::sync::watch;
use tokio::time::timeout;

use super::core::ShareCore;
use super::session::PartitionId;
use crate::client::Error;
use crate::client::backoff::Backoff;
use crate::client::cluster::{BrokerId, ConnectionKind, Coordinator};

const JOIN: i32 = 0;
const LEAVE: i32 = -1;
/// The errors after which a member joins again.
const FENCED: [ErrorCode; 3] =
    [ErrorCode::UNKNOWN_MEMBER_ID, ErrorCode::FENCED_MEMBER_EPOCH, ErrorCode::GROUP_ID_NOT_FOUND];

pub(super) struct Member<'a> {
    core: &'a ShareCore,
    epoch: i32,
    coordinator: Option<BrokerId>,
}

impl<'a> Member<'a> {
    pub(super) fn new(core: &'a ShareCore) -> Self {
        Self { core, epoch: JOIN, coordinator: None }
    }

    /// Heartbeats for ever, once there is a subscription.
    pub(super) async fn run(&mut self, assignment: &watch::Sender<BTreeSet<PartitionId>>) {
        let mut subscription = self.core.subscription.subscribe();
        let mut after_error = Backoff::for_retries(self.core.cluster.settings());
        // The broker prepares a new group's partitions in the background, so it is asked again soon.
        let mut after_change = Backoff::new(Duration::from_millis(50), Duration::from_secs(3600));
        let _ = subscription.wait_for(|topics| !topics.is_empty()).await;
        loop {
            // With the subscription in every request, the assignment is in every response.
            let topics = subscription.borrow_and_update().clone();
            let pause = match self.heartbeat(self.epoch, Some(topics)).await {
                Ok(response) => {
                    self.epoch = response.member_epoch;
                    if let Some(assigned) = response.assignment {
                        let topics = assigned.topic_partitions.iter();
                        let partitions = topics.flat_map(|it| {
                            it.partitions.iter().map(|number| (it.topic_id, *number))
                        });
                        assignment.send_replace(partitions.collect());
                    }
                    after_error.reset();
                    Duration::from_millis(response.heartbeat_interval_ms.max(1) as u64)
                        .min(after_change.next())
                }
                Err(error) if self.epoch != JOIN && FENCED.iter().any(|code| error.is(*code)) => {
                    tracing::info!("joining again: {error}");
                    self.epoch = JOIN;
                    assignment.send_replace(BTreeSet::new());
                    after_change.reset();
                    after_error.next()
                }
                Err(error) => {
                    self.coordinator = None;
                    self.core.report(error);
                    after_error.next()
                }
            };
            if timeout(pause, subscription.changed()).await.is_ok() {
                after_change.reset();
            }
        }
    }

    pub(super) async fn leave(&mut self) {
        // A join whose response has not come may have taken effect.
        if (self.epoch != JOIN || self.coordinator.is_some())
            && let Err(error) = self.heartbeat(LEAVE, None).await
        {
            tracing::debug!(%error, "the group waits for this member's session to time out");
        }
    }

    async fn heartbeat(
        &mut self,
        member_epoch: i32,
        subscribed_topic_names: Option<Vec<String>>,
    ) -> Result<ShareGroupHeartbeatResponse, Error> {
        let ShareCore { cluster, group, member_id, .. } = self.core;
        let coordinator = match self.coordinator {
            Some(known) => known,
            None => *self.coordinator.insert(cluster.coordinator(Coordinator::Group, group).await?),
        };
        let request = ShareGroupHeartbeatRequest {
            group_id: group.clone(),
            member_id: member_id.clone(),
            member_epoch,
            rack_id: cluster.settings().rack.clone(),
            subscribed_topic_names,
        };
        let response =
            cluster.connection(coordinator, ConnectionKind::Group).await?.call(&request).await?;
        let checked = Error::check(response.error_code, format_args!("share group {group:?}"));
        checked.map_err(|error| error.detail(response.error_message.as_ref()))?;
        Ok(response)
    }
}
