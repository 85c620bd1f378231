//! IncrementalAlterConfigs: changes single settings of topics and brokers.

use crate::ErrorCode;
use crate::wire::{api, structs};

api! {
    IncrementalAlterConfigs = 44, IncrementalAlterConfigsRequest -> IncrementalAlterConfigsResponse,
    versions 0..=1, flexible 1, throttle_time_ms
}

structs! {
    /// The resources to change.
    struct IncrementalAlterConfigsRequest {
        resources: Vec<AlterConfigsResource>,
        validate_only: bool,
    }

    /// The changes to a topic (type 2) or broker (4).
    struct AlterConfigsResource {
        resource_type: i8,
        resource_name: String,
        configs: Vec<AlterableConfig>,
    }

    /// One change: set (0), delete (1), append (2) or subtract (3).
    struct AlterableConfig {
        name: String,
        config_operation: i8,
        value: Option<String>,
    }

    /// Which resources changed.
    struct IncrementalAlterConfigsResponse {
        throttle_time_ms: i32,
        responses: Vec<AlterConfigsResourceResponse>,
    }

    /// The outcome for one resource.
    struct AlterConfigsResourceResponse {
        error_code: ErrorCode,
        error_message: Option<String>,
        resource_type: i8,
        resource_name: String,
    }
}
