//! DescribeClientQuotas: reads the quotas of users, client ids and addresses.

use crate::ErrorCode;
use crate::wire::{api, structs};

api! {
    DescribeClientQuotas = 48, DescribeClientQuotasRequest -> DescribeClientQuotasResponse,
    versions 0..=1, flexible 1, throttle_time_ms
}

structs! {
    /// A filter; with `strict`, entities may have no other parts.
    struct DescribeClientQuotasRequest {
        components: Vec<ComponentData>,
        strict: bool,
    }

    /// Matches a name (`match_type` 0), the default (1) or any (2).
    struct ComponentData {
        entity_type: String,
        match_type: i8,
        match_: Option<String>,
    }

    /// The entities that match.
    struct DescribeClientQuotasResponse {
        throttle_time_ms: i32,
        error_code: ErrorCode,
        error_message: Option<String>,
        entries: Option<Vec<EntryData>>,
    }

    /// One entity and its quotas.
    struct EntryData {
        entity: Vec<EntityData>,
        values: Vec<ValueData>,
    }

    /// One part of an entity; `entity_name: None` is the default.
    struct EntityData {
        entity_type: String,
        entity_name: Option<String>,
    }

    /// One quota.
    struct ValueData {
        key: String,
        value: f64,
    }
}
