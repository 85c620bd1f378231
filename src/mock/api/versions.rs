//! ApiVersions.

use std::ops::RangeInclusive;

use kajaq_protocol::messages::api_versions::{
    ApiVersion, ApiVersionsRequest, ApiVersionsResponse, FinalizedFeatureKey, SupportedFeatureKey,
};

use super::RequestContext;
use crate::mock::error::code;
use crate::mock::key::Api;
use crate::mock::state::BrokerCore;

/// A name, a level, and the versions that it needs.
type Feature = (&'static str, i16, &'static [(Api, i16)]);

const FEATURES: [Feature; 3] = [
    ("group.version", 1, &[(Api::ConsumerGroupHeartbeat, 0)]),
    ("share.version", 1, &[(Api::ShareGroupHeartbeat, 1)]),
    ("transaction.version", 2, &[(Api::Produce, 12), (Api::TxnOffsetCommit, 5), (Api::EndTxn, 5)]),
];

pub(super) fn offered(core: &BrokerCore, api: Api) -> RangeInclusive<i16> {
    let (lowest, highest) = api.versions().into_inner();
    lowest..=core.settings.max_versions.get(&api).map_or(highest, |cap| highest.min(*cap))
}

pub(super) fn api_versions(
    context: &RequestContext<'_>,
    _: ApiVersionsRequest,
) -> ApiVersionsResponse {
    let mut response = ApiVersionsResponse {
        error_code: code(context.check()),
        finalized_features_epoch: 0,
        ..Default::default()
    };
    for &api in Api::ALL {
        let (lowest, max_version) = offered(context.core, api).into_inner();
        // Like Kafka 4, claim the Produce versions that nobody sends: without them, older
        // librdkafka silently turns compression off.
        let min_version = if api == Api::Produce { 0 } else { lowest };
        if lowest <= max_version {
            response.api_keys.push(ApiVersion { api_key: api.key(), min_version, max_version });
        }
    }
    for (name, level, needs) in FEATURES {
        if needs.iter().all(|(api, version)| offered(context.core, *api).contains(version)) {
            let supported =
                SupportedFeatureKey { name: name.into(), min_version: 1, max_version: level };
            response.supported_features.push(supported);
            let (name, min_version_level, max_version_level) = (name.into(), level, level);
            response.finalized_features.push(FinalizedFeatureKey {
                name,
                min_version_level,
                max_version_level,
            });
        }
    }
    response
}
