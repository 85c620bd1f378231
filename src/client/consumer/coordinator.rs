//! Carries out the requests of the membership state machines.

use std::collections::BTreeSet;
use std::sync::Arc;

use kajaq_protocol::ErrorCode;
use tokio::time::sleep;

use super::core::ConsumerCore;
use crate::client::cluster::{BrokerId, ConnectionKind, Coordinator, Metadata};
use crate::client::group::{NEEDS_KAFKA_4, Request, Response, Topics};
use crate::client::{Error, ErrorKind};

pub(super) async fn send_request(core: Arc<ConsumerCore>, request: Request) -> Response {
    send(&core, request).await.unwrap_or_else(Response::Failed)
}

async fn send(core: &ConsumerCore, request: Request) -> Result<Response, Error> {
    Ok(match request {
        Request::Topics(names) => {
            core.cluster.track(&names);
            Response::Topics(topics_in(&*core.cluster.fetch_metadata().await?, &names))
        }
        Request::Join(request) => {
            Response::Join(call_watching_coordinator(core, &request, true).await?)
        }
        Request::Sync(request) => {
            Response::Sync(call_watching_coordinator(core, &request, true).await?)
        }
        Request::Heartbeat(request) => {
            Response::Heartbeat(call_watching_coordinator(core, &request, false).await?)
        }
        Request::ConsumerHeartbeat(request) => {
            let hint = |error: Error| {
                let hint = (error.kind() == ErrorKind::Unsupported).then_some(NEEDS_KAFKA_4);
                error.detail(hint)
            };
            Response::ConsumerHeartbeat(
                call_watching_coordinator(core, &request, false).await.map_err(hint)?,
            )
        }
        // An abandoned join may still block the group's own connection.
        Request::Leave(request) => Response::Leave(
            core.call_coordinator(ConnectionKind::Control, &request, |call| call).await?,
        ),
    })
}

/// Sends a request, which the coordinator may hold back for a whole rebalance if `is_held`.
async fn call_watching_coordinator<R: kajaq_protocol::Request>(
    core: &ConsumerCore,
    request: &R,
    is_held: bool,
) -> Result<R::Response, Error> {
    let settings = &core.settings;
    let broker = core.find_coordinator().await?;
    let connection = core.cluster.connection(broker, ConnectionKind::Group).await?;
    let extra_time = if is_held { settings.max_poll_interval } else { Default::default() };
    let pending = connection.request(request).extra_time(extra_time).send()?;
    // Waiting out the request timeout could take up the whole session.
    let reason = tokio::select! {
        response = pending.response() => return response,
        () = coordinator_moved(core, broker) => "is no longer the coordinator",
        () = sleep(settings.session_timeout / 2), if !is_held => "does not answer heartbeats",
    };
    connection.close();
    Err(Error::new(ErrorKind::Timeout, format_args!("{broker} {reason}")))
}

/// Ends when the cluster names another coordinator, which is how a frozen one is told from one
/// that waits for slow members.
async fn coordinator_moved(core: &ConsumerCore, broker: BrokerId) {
    loop {
        sleep(core.settings.heartbeat_interval).await;
        let group_id = core.group_id().unwrap_or_default();
        if core
            .cluster
            .coordinator(Coordinator::Group, group_id)
            .await
            .is_ok_and(|named| named != broker)
        {
            return;
        }
    }
}

/// The failure in a response, if it is one that is not a normal part of a rebalance.
pub(super) fn error_in(response: &Response) -> Option<Error> {
    let code = match response {
        Response::Failed(error) => return Some(error.clone()),
        Response::Topics(_) => ErrorCode::NONE,
        Response::Join(response) => response.error_code,
        Response::Sync(response) => response.error_code,
        Response::Heartbeat(response) => response.error_code,
        Response::Leave(response) => response.error_code,
        Response::ConsumerHeartbeat(response) => response.error_code,
    };
    let is_normal = matches!(
        code,
        ErrorCode::NONE | ErrorCode::MEMBER_ID_REQUIRED | ErrorCode::REBALANCE_IN_PROGRESS
    );
    (!is_normal).then(|| Error::broker(code, "the coordinator refused"))
}

pub(super) fn topics_in(metadata: &Metadata, names: &BTreeSet<String>) -> Topics {
    let known = names.iter().filter_map(|name| metadata.topics.get(name.as_str()));
    known.map(|topic| (topic.name.to_string(), (topic.id, topic.partitions.len() as i32))).collect()
}
