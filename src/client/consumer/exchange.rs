//! Carries out the requests of the membership state machines.

use std::collections::BTreeSet;
use std::sync::Arc;

use kajaq_protocol::ErrorCode;
use tokio::time::sleep;

use super::shared::Shared;
use crate::client::cluster::{BrokerId, Coordinator, Lane, Metadata};
use crate::client::group::{NEEDS_KAFKA_4, Request, Response, Topics};
use crate::client::{Error, ErrorKind};

pub(super) async fn exchange(shared: Arc<Shared>, request: Request) -> Response {
    send(&shared, request).await.unwrap_or_else(Response::Failed)
}

async fn send(shared: &Shared, request: Request) -> Result<Response, Error> {
    Ok(match request {
        Request::Topics(names) => {
            shared.cluster.track(&names);
            Response::Topics(topics_in(&*shared.cluster.fresh().await?, &names))
        }
        Request::Join(request) => Response::Join(ask(shared, &request, true).await?),
        Request::Sync(request) => Response::Sync(ask(shared, &request, true).await?),
        Request::Heartbeat(request) => Response::Heartbeat(ask(shared, &request, false).await?),
        Request::ConsumerHeartbeat(request) => {
            let hint = |error: Error| {
                let hint = (error.kind() == ErrorKind::Unsupported).then_some(NEEDS_KAFKA_4);
                error.detail(hint)
            };
            Response::ConsumerHeartbeat(ask(shared, &request, false).await.map_err(hint)?)
        }
        // An abandoned join may still block the group's own connection.
        Request::Leave(request) => {
            Response::Leave(shared.ask_coordinator(Lane::Control, &request, |call| call).await?)
        }
    })
}

/// Sends a request, which the coordinator may hold back for a whole rebalance if `is_held`.
async fn ask<R: kajaq_protocol::Request>(
    shared: &Shared,
    request: &R,
    is_held: bool,
) -> Result<R::Response, Error> {
    let settings = &shared.settings;
    let broker = shared.find_coordinator().await?;
    let connection = shared.cluster.connection(broker, Lane::Group).await?;
    let extra_time = if is_held { settings.max_poll_interval } else { Default::default() };
    let pending = connection.request(request).extra_time(extra_time).send()?;
    // Waiting out the request timeout could take up the whole session.
    let reason = tokio::select! {
        response = pending.response() => return response,
        () = deposed(shared, broker) => "is no longer the coordinator",
        () = sleep(settings.session_timeout / 2), if !is_held => "does not answer heartbeats",
    };
    connection.close();
    Err(Error::new(ErrorKind::Timeout, format_args!("{broker} {reason}")))
}

/// Ends when the cluster names another coordinator, which is how a frozen one is told from one
/// that waits for slow members.
async fn deposed(shared: &Shared, broker: BrokerId) {
    loop {
        sleep(shared.settings.heartbeat_interval).await;
        let group_id = shared.group_id().unwrap_or_default();
        if shared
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
pub(super) fn trouble(response: &Response) -> Option<Error> {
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
