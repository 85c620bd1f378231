//! DescribeAcls: reads access control entries.

use crate::ErrorCode;
use crate::wire::{api, structs};

api! {
    DescribeAcls = 29, DescribeAclsRequest -> DescribeAclsResponse,
    versions 1..=3, flexible 2, throttle_time_ms
}

structs! {
    /// A filter, in which `None` and the code 1 match anything.
    struct DescribeAclsRequest {
        resource_type_filter: i8,
        resource_name_filter: Option<String>,
        pattern_type_filter: i8 = 3,
        principal_filter: Option<String>,
        host_filter: Option<String>,
        operation: i8,
        permission_type: i8,
    }

    /// The entries that match.
    struct DescribeAclsResponse {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<String>,
        resources: Vec<DescribeAclsResource>,
    }

    /// The entries of one resource pattern.
    struct DescribeAclsResource {
        resource_type: i8,
        resource_name: String,
        pattern_type: i8 = 3,
        acls: Vec<AclDescription>,
    }

    /// Who may, or may not, do what.
    struct AclDescription {
        principal: String,
        host: String,
        operation: i8,
        permission_type: i8,
    }
}
