//! AlterUserScramCredentials: sets and removes SCRAM credentials.

use bytes::Bytes;

use crate::ErrorCode;
use crate::wire::{api, structs};

api! {
    AlterUserScramCredentials = 51, AlterUserScramCredentialsRequest -> AlterUserScramCredentialsResponse,
    versions 0..=0, flexible 0, throttle_time_ms
}

structs! {
    /// The changes. It holds credentials, so never log it.
    struct AlterUserScramCredentialsRequest {
        deletions: Vec<ScramCredentialDeletion>,
        upsertions: Vec<ScramCredentialUpsertion>,
    }

    /// A credential to remove.
    struct ScramCredentialDeletion {
        name: String,
        mechanism: i8,
    }

    /// A credential to add or replace.
    struct ScramCredentialUpsertion {
        name: String,
        mechanism: i8,
        iterations: i32,
        salt: Bytes,
        salted_password: Bytes,
    }

    /// The outcomes.
    struct AlterUserScramCredentialsResponse {
        throttle_time_ms: i32,
        results: Vec<AlterUserScramCredentialsResult>,
    }

    /// The outcome for one user.
    struct AlterUserScramCredentialsResult {
        user: String,
        error_code: ErrorCode,
        error_message: Option<String>,
    }
}
