//! DescribeConfigs: reads the settings of topics and brokers.

use crate::ErrorCode;
use crate::wire::{api, structs};

api! {
    DescribeConfigs = 32, DescribeConfigsRequest -> DescribeConfigsResponse,
    versions 1..=4, flexible 4, throttle_time_ms
}

structs! {
    /// The resources to read.
    struct DescribeConfigsRequest {
        resources: Vec<DescribeConfigsResource>,
        include_synonyms: bool,
        include_documentation: bool [3..],
    }

    /// A topic (type 2) or broker (4). `configuration_keys: None` means all.
    struct DescribeConfigsResource {
        resource_type: i8,
        resource_name: String,
        configuration_keys: Option<Vec<String>>,
    }

    /// The settings.
    struct DescribeConfigsResponse {
        throttle_time_ms: i32,
        results: Vec<DescribeConfigsResult>,
    }

    /// The settings of one resource.
    struct DescribeConfigsResult {
        error_code: ErrorCode,
        error_message: Option<String>,
        resource_type: i8,
        resource_name: String,
        configs: Vec<DescribeConfigsResourceResult>,
    }

    /// One setting, and where its value comes from.
    struct DescribeConfigsResourceResult {
        name: String,
        value: Option<String>,
        read_only: bool,
        config_source: i8 = -1,
        is_sensitive: bool,
        synonyms: Vec<DescribeConfigsSynonym>,
        config_type: i8 [3..],
        documentation: Option<String> [3..],
    }

    /// A place that gives the setting a value, in order of precedence.
    struct DescribeConfigsSynonym {
        name: String,
        value: Option<String>,
        source: i8,
    }
}
