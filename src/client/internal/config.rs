//! Reading and adjusting a configuration, for code that builds on the client.

use std::time::Duration;

use crate::client::config::{Assignor, GroupProtocol};
use crate::client::{Acks, Config, Error, OffsetReset};

/// The settings that decide what a client guarantees.
pub(crate) struct Guarantees {
    pub(crate) acks: Acks,
    pub(crate) is_idempotent: bool,
    pub(crate) is_read_committed: bool,
    pub(crate) is_auto_commit: bool,
    pub(crate) offset_reset: OffsetReset,
    /// Zero is no limit.
    pub(crate) delivery_timeout: Duration,
    pub(crate) session_timeout: Duration,
    pub(crate) transaction_timeout: Duration,
    /// The largest record that a producer takes.
    pub(crate) max_record_bytes: usize,
    /// Whether partitions with the same number go to the same member of a group.
    pub(crate) is_copartitioned: bool,
}

impl Config {
    /// Checks that the settings do not contradict each other.
    pub(crate) fn validate(&self) -> Result<(), Error> {
        self.resolve().map(drop)
    }

    pub(crate) fn guarantees(&self) -> Guarantees {
        let settings = &self.settings;
        Guarantees {
            acks: settings.acks,
            is_idempotent: settings.idempotent(),
            is_read_committed: settings.read_committed,
            is_auto_commit: settings.auto_commit,
            offset_reset: settings.offset_reset,
            delivery_timeout: settings.delivery_timeout,
            session_timeout: settings.session_timeout,
            transaction_timeout: settings.transaction_timeout,
            max_record_bytes: settings.max_record_bytes,
            is_copartitioned: settings.group_protocol == GroupProtocol::Classic
                && settings.assignors == [Assignor::Range],
        }
    }

    pub(crate) fn configured_group_id(&self) -> Option<&str> {
        self.settings.group_id.as_deref()
    }

    pub(crate) fn configured_instance_id(&self) -> Option<&str> {
        self.settings.instance_id.as_deref()
    }

    pub(crate) fn configured_transactional_id(&self) -> Option<&str> {
        self.settings.transactional_id.as_deref()
    }

    /// `queued.max.messages.kbytes`, in bytes.
    pub(crate) fn queued_bytes(&self) -> usize {
        self.settings.queued_bytes
    }

    /// Whether the two have a bootstrap server in common.
    pub(crate) fn is_same_cluster(&self, other: &Self) -> bool {
        self.settings.bootstrap.iter().any(|address| other.settings.bootstrap.contains(address))
    }

    /// Sets a property unless the user has. A bad name or value fails the connection.
    pub(crate) fn with_default(self, name: &str, value: impl ToString) -> Self {
        if self.is_set(name) { self } else { self.with_override(name, value) }
    }

    /// Sets a property whatever the user has set. A bad name or value fails the connection.
    pub(crate) fn with_override(self, name: &str, value: impl ToString) -> Self {
        self.checked_later(name, &value.to_string())
    }

    pub(crate) fn without_group(mut self) -> Self {
        (self.settings.group_id, self.settings.instance_id) = (None, None);
        self
    }

    pub(crate) fn without_transactions(mut self) -> Self {
        self.settings.transactional_id = None;
        self
    }

    /// Makes a producer retry through an outage of any length.
    pub(crate) fn with_unlimited_retries(mut self) -> Self {
        (self.settings.delivery_timeout, self.settings.max_retries) = (Duration::ZERO, usize::MAX);
        self
    }

    /// Lets a transaction commit although the broker rejected a record of it for its size or
    /// content. The caller must handle each such record.
    pub(crate) fn with_rejections_handled(mut self) -> Self {
        self.settings.extras.tolerate_refusals = true;
        self
    }
}
