//! The requests that the broker answers.

mod classic;
mod configs;
mod context;
mod fetch;
mod groups;
mod log_dirs;
mod metadata;
mod offsets;
mod partitions;
mod produce;
mod share;
mod topics;
mod transactions;
mod versions;

use std::io;
use std::time::Duration;

use bytes::Bytes;
use kajaq_protocol::messages::api_versions::{ApiVersionsRequest, ApiVersionsResponse};
use kajaq_protocol::messages::produce::ProduceRequest;
use kajaq_protocol::{ErrorCode, Request, frame};

pub(super) use self::context::Origin;
use self::context::RequestContext;
use super::fault::Effect;
use super::key::Api;
use super::state::BrokerCore;

/// Answers one request, and says for how long its connection is then throttled. An error closes the
/// connection, which is all that Kafka does too.
pub(super) async fn handle_request(
    core: &BrokerCore,
    origin: Origin,
    body: Bytes,
) -> io::Result<(Vec<Bytes>, Option<Duration>)> {
    let (header, rest) = frame::decode_request_header(body).map_err(invalid)?;
    let (key, version) = (header.key, header.version);
    let api = Api::ALL.iter().find(|api| api.key() == key);
    let api = *api.ok_or_else(|| invalid(format_args!("API {key} is not implemented")))?;
    *core.lock().requests.entry(api).or_default() += 1;
    let mut context = RequestContext::new(core, origin, api, header);
    // Faults that are not about a topic strike now. Each handler asks again for its own parts.
    let _ = context.check();
    let response = if versions::offered(core, api).contains(&version) {
        dispatch(&context, api, rest).await
    } else if api == Api::ApiVersions {
        context.header.version = 0;
        let offered = versions::api_versions(&context, ApiVersionsRequest::default());
        let error_code = ErrorCode::UNSUPPORTED_VERSION;
        context.respond::<ApiVersionsRequest>(&ApiVersionsResponse { error_code, ..offered })
    } else {
        Err(invalid(format_args!("{api:?} is not offered in version {version}")))
    };
    let effects = context.effects();
    for effect in &effects {
        if let Effect::Delay(duration) = effect {
            tokio::time::sleep(*duration).await;
        }
    }
    if effects.iter().any(|effect| matches!(effect, Effect::Disconnect | Effect::LoseResponse)) {
        return Err(io::ErrorKind::ConnectionAborted.into());
    }
    Ok((response?, context.throttle()))
}

pub(super) fn invalid(cause: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause.to_string())
}

macro_rules! handlers {
    ($($api:ident => $file:ident::$handler:ident $(.$await:tt)?,)*) => {
        async fn dispatch(context: &RequestContext<'_>, api: Api, rest: Bytes) -> io::Result<Vec<Bytes>> {
            match api {
                Api::Produce => {
                    let request = context.decode(rest)?;
                    let Some(mut response) = produce::produce(context, request)? else {
                        return Ok(Vec::new());
                    };
                    response.throttle_time_ms = context.throttle_ms();
                    context.respond::<ProduceRequest>(&response)
                }
                $(Api::$api => {
                    let request = context.decode(rest)?;
                    let respond = responder(&request);
                    let mut response = $file::$handler(context, request)$(.$await)?;
                    response.throttle_time_ms = context.throttle_ms();
                    respond(context, &response)
                })*
            }
        }
    };
}

/// The encoder of the response to a request, whose type only its handler names.
fn responder<R: Request>(_: &R) -> fn(&RequestContext<'_>, &R::Response) -> io::Result<Vec<Bytes>> {
    |context, response| context.respond::<R>(response)
}

handlers! {
    ApiVersions => versions::api_versions,
    Metadata => metadata::metadata,
    FindCoordinator => metadata::find_coordinator,
    Fetch => fetch::fetch.await,
    ListOffsets => fetch::list_offsets,
    OffsetForLeaderEpoch => fetch::offset_for_leader_epoch,
    InitProducerId => transactions::init_producer_id,
    AddPartitionsToTxn => transactions::add_partitions,
    AddOffsetsToTxn => transactions::add_offsets,
    TxnOffsetCommit => offsets::commit_in_transaction,
    EndTxn => transactions::end,
    ListTransactions => transactions::list,
    DescribeTransactions => transactions::describe,
    DescribeProducers => partitions::describe_producers,
    JoinGroup => classic::join.await,
    SyncGroup => classic::sync.await,
    Heartbeat => classic::heartbeat,
    LeaveGroup => classic::leave,
    ConsumerGroupHeartbeat => groups::consumer_heartbeat,
    ShareGroupHeartbeat => groups::share_heartbeat,
    ShareFetch => share::fetch.await,
    ShareAcknowledge => share::acknowledge,
    ListGroups => groups::list,
    DescribeGroups => classic::describe,
    ConsumerGroupDescribe => groups::describe,
    DeleteGroups => groups::delete,
    OffsetCommit => offsets::commit,
    OffsetFetch => offsets::fetch,
    OffsetDelete => offsets::delete,
    CreateTopics => topics::create_topics,
    DeleteTopics => topics::delete_topics,
    CreatePartitions => topics::create_partitions,
    DeleteRecords => partitions::delete_records,
    DescribeConfigs => configs::describe,
    IncrementalAlterConfigs => configs::alter,
    AlterPartitionReassignments => partitions::reassign,
    ListPartitionReassignments => partitions::list_reassignments,
    ElectLeaders => partitions::elect_leaders,
    DescribeLogDirs => log_dirs::describe,
}
