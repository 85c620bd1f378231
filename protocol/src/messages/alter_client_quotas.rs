//! AlterClientQuotas: sets and removes quotas.

pub use super::describe_client_quotas::EntityData;
use crate::ErrorCode;
use crate::wire::{api, structs};

api! {
    AlterClientQuotas = 49, AlterClientQuotasRequest -> AlterClientQuotasResponse,
    versions 0..=1, flexible 1, throttle_time_ms
}

structs! {
    /// The changes.
    struct AlterClientQuotasRequest {
        entries: Vec<EntryData>,
        validate_only: bool,
    }

    /// The changes to one entity.
    struct EntryData {
        entity: Vec<EntityData>,
        ops: Vec<OpData>,
    }

    /// A quota to set or remove.
    struct OpData {
        key: String,
        value: f64,
        remove: bool,
    }

    /// The outcomes.
    struct AlterClientQuotasResponse {
        throttle_time_ms: i32,
        entries: Vec<response::EntryData>,
    }
}

/// The response's structure that has the same name as one of the request's.
pub mod response {
    use super::{EntityData, ErrorCode, structs};

    structs! {
        /// The outcome for one entity.
        struct EntryData {
            error_code: ErrorCode,
            error_message: Option<String>,
            entity: Vec<EntityData>,
        }
    }
}
