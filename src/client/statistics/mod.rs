//! Counters, and the snapshot that users read.

mod brokers;

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub(crate) use self::brokers::{BrokerMonitor, BrokerMonitors};
pub use self::brokers::{BrokerState, BrokerStatistics};

#[derive(Debug, Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    pub(crate) fn add(&self, amount: usize) {
        self.0.fetch_add(amount as u64, Relaxed);
    }

    pub(crate) fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

macro_rules! counters {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// What one client has done since it connected, and its state now.
        ///
        /// With the feature `serde`, it can be serialized.
        #[derive(Clone, Debug, Default, PartialEq, Eq)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize))]
        #[non_exhaustive]
        pub struct Statistics {
            $($(#[$doc])* pub $name: u64,)*
            /// A producer's records that are not yet acknowledged, or a consumer's that are fetched
            /// and not yet returned.
            pub queued_records: u64,
            /// What those count for against `queue.buffering.max.kbytes` or
            /// `queued.max.messages.kbytes`, in bytes.
            pub queued_bytes: u64,
            /// The brokers of the cluster, in order of id.
            pub brokers: Vec<BrokerStatistics>,
        }

        #[derive(Debug, Default)]
        pub(crate) struct Counters {
            $(pub(crate) $name: Counter,)*
        }

        impl Counters {
            pub(crate) fn snapshot(&self) -> Statistics {
                Statistics { $($name: self.$name.get(),)* ..Statistics::default() }
            }
        }
    };
}

counters! {
    /// Connections that were opened.
    connections,
    /// Times that a connection renewed its SASL session.
    reauthentications,
    /// Requests of any kind.
    requests,
    /// Bytes of requests, before TLS.
    bytes_sent,
    /// Bytes of responses, after TLS.
    bytes_received,
    /// Milliseconds that brokers asked this client to hold back for.
    throttled_ms,
    /// Produce requests.
    produce_requests,
    /// Record batches that were acknowledged.
    batches_produced,
    /// Records that were acknowledged.
    records_produced,
    /// Records whose delivery failed for good.
    records_failed,
    /// Times that a batch was sent again.
    produce_retries,
    /// Fetch requests.
    fetch_requests,
    /// Bytes of record batches that were fetched, as they lie in the log.
    bytes_fetched,
    /// Times that the group gave this member an assignment.
    rebalances,
}
