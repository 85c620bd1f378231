//! DescribeUserScramCredentials: lists SCRAM users.

use crate::ErrorCode;
use crate::wire::{api, structs};

api! {
    DescribeUserScramCredentials = 50, DescribeUserScramCredentialsRequest -> DescribeUserScramCredentialsResponse,
    versions 0..=0, flexible 0, throttle_time_ms
}

structs! {
    /// Names the users; `None` means all.
    struct DescribeUserScramCredentialsRequest {
        users: Option<Vec<UserName>>,
    }

    /// One user.
    struct UserName {
        name: String,
    }

    /// The users.
    struct DescribeUserScramCredentialsResponse {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<String>,
        results: Vec<DescribeUserScramCredentialsResult>,
    }

    /// The credentials of one user.
    struct DescribeUserScramCredentialsResult {
        user: String,
        error_code: ErrorCode,
        error_message: Option<String>,
        credential_infos: Vec<CredentialInfo>,
    }

    /// A mechanism: 1 for SHA-256, 2 for SHA-512.
    struct CredentialInfo {
        mechanism: i8,
        iterations: i32,
    }
}
