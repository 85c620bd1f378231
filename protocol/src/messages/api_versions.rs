//! ApiVersions: which versions of each API a broker speaks.

use crate::wire::{api, structs};
use crate::{ErrorCode, Request};

api! {
    ApiVersions = 18, ApiVersionsRequest -> ApiVersionsResponse,
    versions 0..=5, flexible 3, throttle_time_ms
}

structs! {
    /// Opens a connection, and names the client's software.
    struct ApiVersionsRequest {
        client_software_name: String [3..],
        client_software_version: String [3..],
        cluster_id: Option<String> [5..],
        node_id: i32 [5..] = -1,
    }

    /// The broker's APIs and the cluster's features.
    struct ApiVersionsResponse {
        error_code: ErrorCode,
        api_keys: Vec<ApiVersion>,
        throttle_time_ms: i32 [1..],
        0 => supported_features: Vec<SupportedFeatureKey> [3..],
        1 => finalized_features_epoch: i64 [3..] = -1,
        2 => finalized_features: Vec<FinalizedFeatureKey> [3..],
        3 => zk_migration_ready: bool [3..],
    }

    /// The versions of one API.
    struct ApiVersion {
        api_key: i16,
        min_version: i16,
        max_version: i16,
    }

    /// The levels of a feature that this broker could run.
    struct SupportedFeatureKey {
        name: String,
        min_version: i16,
        max_version: i16,
    }

    /// The level of a feature that the whole cluster runs.
    struct FinalizedFeatureKey {
        name: String,
        max_version_level: i16,
        min_version_level: i16,
    }
}

impl ApiVersionsResponse {
    /// The highest version of `R`, up to `cap`, that both this crate and the broker speak.
    pub fn negotiate<R: Request>(&self, cap: i16) -> Option<i16> {
        let theirs = self.api_keys.iter().find(|api| api.api_key == R::KEY)?;
        let highest = theirs.max_version.min(*R::VERSIONS.end()).min(cap);
        (highest >= theirs.min_version.max(*R::VERSIONS.start())).then_some(highest)
    }

    /// The cluster's level of a feature such as `transaction.version`; 0 if it names none.
    pub fn feature_level(&self, name: &str) -> i16 {
        let feature = self.finalized_features.iter().find(|feature| feature.name == name);
        feature.map_or(0, |feature| feature.max_version_level)
    }
}
