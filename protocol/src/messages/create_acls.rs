//! CreateAcls: adds access control entries.

use crate::ErrorCode;
use crate::wire::{api, structs};

api! {
    CreateAcls = 30, CreateAclsRequest -> CreateAclsResponse,
    versions 1..=3, flexible 2, throttle_time_ms
}

structs! {
    /// The entries to add.
    struct CreateAclsRequest {
        creations: Vec<AclCreation>,
    }

    /// One entry with its resource pattern.
    struct AclCreation {
        resource_type: i8,
        resource_name: String,
        resource_pattern_type: i8 = 3,
        principal: String,
        host: String,
        operation: i8,
        permission_type: i8,
    }

    /// The outcomes, in the request's order.
    struct CreateAclsResponse {
        throttle_time_ms: i32,
        results: Vec<AclCreationResult>,
    }

    /// The outcome for one entry.
    struct AclCreationResult {
        error_code: ErrorCode,
        error_message: Option<String>,
    }
}
