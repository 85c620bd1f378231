//! Consumer groups: membership under both protocols as state machines, and the assignors.

mod assignor;
mod classic;
mod embedded;
mod membership;
mod reconciler;
#[cfg(test)]
mod simulation;
mod sticky;

pub(crate) use membership::{
    Action, Change, Membership, NEEDS_KAFKA_4, Partitions, Request, Response, Topics, millis,
};

use super::config::{GroupProtocol, Settings};

/// A member of `group_id` that has not joined yet.
pub(crate) fn membership(settings: &Settings, group_id: &str) -> Box<dyn Membership> {
    let config = membership::MemberConfig {
        group_id: group_id.to_owned(),
        instance_id: settings.instance_id.clone(),
        rack: settings.rack.clone(),
        assignors: settings.assignors.clone(),
        remote_assignor: settings.remote_assignor.clone(),
        session_timeout: settings.session_timeout,
        rebalance_timeout: settings.max_poll_interval,
        // Three heartbeats fit in a session, even if only the session was shortened.
        heartbeat_interval: settings.heartbeat_interval.min(settings.session_timeout / 3),
        retry_backoff: settings.retry_backoff,
        retry_backoff_max: settings.retry_backoff_max,
    };
    match settings.group_protocol {
        GroupProtocol::Classic => Box::new(classic::Classic::new(config)),
        GroupProtocol::Consumer => {
            Box::new(reconciler::Reconciler::new(config, random_member_id()))
        }
    }
}

fn random_member_id() -> String {
    let mut id = [0; 16];
    if getrandom::fill(&mut id).is_err() {
        fastrand::fill(&mut id);
    }
    kajaq_protocol::Uuid(id).to_string()
}
