//! DeleteAcls: removes access control entries.

use crate::ErrorCode;
use crate::wire::{api, structs};

api! {
    DeleteAcls = 31, DeleteAclsRequest -> DeleteAclsResponse,
    versions 1..=3, flexible 2, throttle_time_ms
}

structs! {
    /// Removes whatever matches any filter.
    struct DeleteAclsRequest {
        filters: Vec<DeleteAclsFilter>,
    }

    /// A filter, in which `None` and the code 1 match anything.
    struct DeleteAclsFilter {
        resource_type_filter: i8,
        resource_name_filter: Option<String>,
        pattern_type_filter: i8 = 3,
        principal_filter: Option<String>,
        host_filter: Option<String>,
        operation: i8,
        permission_type: i8,
    }

    /// The outcomes, in the request's order.
    struct DeleteAclsResponse {
        throttle_time_ms: i32,
        filter_results: Vec<DeleteAclsFilterResult>,
    }

    /// What one filter matched.
    struct DeleteAclsFilterResult {
        error_code: ErrorCode,
        error_message: Option<String>,
        matching_acls: Vec<DeleteAclsMatchingAcl>,
    }

    /// An entry, and whether it was removed.
    struct DeleteAclsMatchingAcl {
        error_code: ErrorCode,
        error_message: Option<String>,
        resource_type: i8,
        resource_name: String,
        pattern_type: i8 = 3,
        principal: String,
        host: String,
        operation: i8,
        permission_type: i8,
    }
}
