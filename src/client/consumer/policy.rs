//! The behaviours in which [`Consumer`](super::Consumer) and `RawConsumer` differ.

use std::time::Duration;

use crate::client::config::Settings;

const MIN_LAG_REFRESH: Duration = Duration::from_millis(100);

/// How one consumer behaves. It is fixed on connecting.
#[derive(Clone, Copy, Debug)]
pub(super) struct Policies {
    pub delivery: DeliveryPolicy,
    pub reset: ResetPolicy,
    pub retry: RetryPolicy,
    pub close: ClosePolicy,
    /// How often marked offsets are committed, if they are committed automatically at all.
    pub auto_commit: Option<Duration>,
    /// How long the application may go without polling before the member leaves its group.
    pub max_poll_interval: Option<Duration>,
    /// How often the ends of partitions that are not being fetched are looked up, if at all.
    pub lag_refresh: Option<Duration>,
    /// Whether the application has hooks, which may finish the work that its marks stand for.
    pub has_hooks: bool,
}

/// What the queue holds for the application.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum DeliveryPolicy {
    /// Only runs, which are decoded into batches.
    Records,
    /// Also the start of each assignment, ahead of its runs.
    RecordsAndStarts,
}

/// What a partition does when it has no valid offset to go on from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum ResetPolicy {
    /// What `auto.offset.reset` says. After a log truncation it reads on from the new end.
    AutoOffsetReset,
    /// It never passes a record that may be unprocessed. An offset out of range is an error, a log
    /// truncation rewinds to the committed offset, and with no commit a rewind returns to where
    /// the partition first started. `auto.offset.reset` chooses only that first start.
    NeverSkip,
}

/// How long a call retries a retriable error.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum RetryPolicy {
    /// For `default.api.timeout.ms`.
    ApiTimeout,
    Unlimited,
}

/// What happens to a member's partitions when the consumer closes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum ClosePolicy {
    /// They are revoked as in a rebalance, with a last automatic commit.
    Revoke,
    /// The member leaves at once, since nothing reads its events any more.
    Abandon,
}

impl Policies {
    /// Those of a raw consumer, whose caller tracks its own progress.
    pub const RAW: Self = Self {
        delivery: DeliveryPolicy::RecordsAndStarts,
        reset: ResetPolicy::NeverSkip,
        retry: RetryPolicy::Unlimited,
        close: ClosePolicy::Abandon,
        auto_commit: None,
        max_poll_interval: None,
        lag_refresh: None,
        has_hooks: false,
    };

    /// Those that Kafka's consumer properties describe.
    pub fn from_settings(settings: &Settings, has_hooks: bool) -> Self {
        let is_auto_commit = settings.auto_commit && settings.group_id.is_some();
        Self {
            delivery: DeliveryPolicy::Records,
            reset: ResetPolicy::AutoOffsetReset,
            retry: RetryPolicy::ApiTimeout,
            close: ClosePolicy::Revoke,
            auto_commit: is_auto_commit.then_some(settings.auto_commit_interval),
            max_poll_interval: Some(settings.max_poll_interval),
            lag_refresh: Some(settings.fetch_wait.max(MIN_LAG_REFRESH)),
            has_hooks,
        }
    }
}
