//! The requests that the broker answers. One table both dispatches them and advertises them.

mod admin;
mod fetch;
mod groups;
mod metadata;
mod offsets;
mod produce;
mod transactions;

use std::io;

use bytes::Bytes;
use kajaq_protocol::frame::{self, RequestHeader};
use kajaq_protocol::messages::api_versions::{
    ApiVersion, ApiVersionsRequest, ApiVersionsResponse, FinalizedFeatureKey, SupportedFeatureKey,
};
use kajaq_protocol::messages::produce::ProduceRequest;
use kajaq_protocol::{ErrorCode, Request, messages};

use super::state::BrokerCore;

/// A request's header, and the broker that received it.
struct RequestContext<'a> {
    core: &'a BrokerCore,
    header: RequestHeader,
}

impl RequestContext<'_> {
    fn respond<R: Request>(&self, response: &R::Response) -> io::Result<Vec<Bytes>> {
        let RequestHeader { version, correlation_id, .. } = self.header;
        frame::encode_response::<R>(response, version, correlation_id).map_err(invalid)
    }

    fn decode<R: Request>(&self, rest: Bytes) -> io::Result<R> {
        frame::decode_request(rest, self.header.version).map_err(invalid)
    }
}

/// Answers one request. An error closes the connection, which is all that Kafka does too.
pub(super) async fn handle_request(core: &BrokerCore, body: Bytes) -> io::Result<Vec<Bytes>> {
    let (header, rest) = frame::decode_request_header(body).map_err(invalid)?;
    let mut context = RequestContext { core, header };
    match context.header.key {
        ApiVersionsRequest::KEY => {
            let mut response = api_versions();
            if !ApiVersionsRequest::VERSIONS.contains(&context.header.version) {
                (response.error_code, context.header.version) = (ErrorCode::UNSUPPORTED_VERSION, 0);
            }
            context.respond::<ApiVersionsRequest>(&response)
        }
        ProduceRequest::KEY => match produce::produce(&context, context.decode(rest)?)? {
            Some(response) => context.respond::<ProduceRequest>(&response),
            None => Ok(Vec::new()),
        },
        _ => dispatch(&context, rest).await,
    }
}

pub(super) fn invalid(cause: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause.to_string())
}

fn api_versions() -> ApiVersionsResponse {
    let mut response = ApiVersionsResponse {
        api_keys: advertised(),
        finalized_features_epoch: 0,
        ..Default::default()
    };
    let (name, level) = ("transaction.version", 2);
    response.supported_features.push(SupportedFeatureKey {
        name: name.into(),
        min_version: 1,
        max_version: level,
    });
    response.finalized_features.push(FinalizedFeatureKey {
        name: name.into(),
        min_version_level: level,
        max_version_level: level,
    });
    response
}

fn versions<R: Request>() -> ApiVersion {
    ApiVersion {
        api_key: R::KEY,
        min_version: *R::VERSIONS.start(),
        max_version: *R::VERSIONS.end(),
    }
}

macro_rules! handlers {
    ($($module:ident::$request:ident => $file:ident::$handler:ident $(.$await:tt)?,)*) => {
        fn advertised() -> Vec<ApiVersion> {
            vec![
                versions::<ApiVersionsRequest>(),
                // Like Kafka 4, claim the Produce versions that nobody sends: without them,
                // older librdkafka silently turns compression off.
                ApiVersion { min_version: 0, ..versions::<ProduceRequest>() },
                $(versions::<messages::$module::$request>(),)*
            ]
        }

        async fn dispatch(context: &RequestContext<'_>, rest: Bytes) -> io::Result<Vec<Bytes>> {
            match context.header.key {
                $(messages::$module::$request::KEY => {
                    let response = $file::$handler(context, context.decode(rest)?)$(.$await)?;
                    context.respond::<messages::$module::$request>(&response)
                })*
                key => Err(invalid(format_args!("API {key} is not implemented"))),
            }
        }
    };
}

handlers! {
    metadata::MetadataRequest => metadata::metadata,
    find_coordinator::FindCoordinatorRequest => metadata::find_coordinator,
    init_producer_id::InitProducerIdRequest => transactions::init_producer_id,
    add_partitions_to_txn::AddPartitionsToTxnRequest => transactions::add_partitions,
    add_offsets_to_txn::AddOffsetsToTxnRequest => transactions::add_offsets,
    txn_offset_commit::TxnOffsetCommitRequest => offsets::commit_in_transaction,
    end_txn::EndTxnRequest => transactions::end,
    fetch::FetchRequest => fetch::fetch.await,
    list_offsets::ListOffsetsRequest => fetch::list_offsets,
    offset_for_leader_epoch::OffsetForLeaderEpochRequest => fetch::offset_for_leader_epoch,
    join_group::JoinGroupRequest => groups::join.await,
    sync_group::SyncGroupRequest => groups::sync.await,
    heartbeat::HeartbeatRequest => groups::heartbeat,
    leave_group::LeaveGroupRequest => groups::leave,
    list_groups::ListGroupsRequest => groups::list,
    describe_groups::DescribeGroupsRequest => groups::describe,
    delete_groups::DeleteGroupsRequest => groups::delete,
    offset_commit::OffsetCommitRequest => offsets::commit,
    offset_fetch::OffsetFetchRequest => offsets::fetch,
    create_topics::CreateTopicsRequest => admin::create_topics,
    delete_topics::DeleteTopicsRequest => admin::delete_topics,
    create_partitions::CreatePartitionsRequest => admin::create_partitions,
    delete_records::DeleteRecordsRequest => admin::delete_records,
    describe_configs::DescribeConfigsRequest => admin::describe_configs,
    incremental_alter_configs::IncrementalAlterConfigsRequest => admin::alter_configs,
}
