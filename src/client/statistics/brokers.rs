//! The state and latency of each broker, as one client sees them.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::client::Error;
use crate::client::config::Address;
use crate::client::sync::lock;

/// How many of the latest round trips the percentiles cover.
const LATENCY_SAMPLES: usize = 256;

/// Beyond this many addresses, those with no connection are forgotten.
const MAX_ADDRESSES: usize = 4096;

/// Whether a client has a connection to a broker.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum BrokerState {
    /// It has none, and no attempt has failed since the last. Connections are opened on demand.
    #[default]
    Disconnected,
    /// It has at least one.
    Connected,
    /// It has none, and the latest attempt failed.
    Unreachable,
}

/// What one client has seen of one broker at its present address.
///
/// Latency is the time from writing a request to reading its response. It leaves out the requests
/// that a broker may hold on purpose, such as long polls and joins.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct BrokerStatistics {
    /// The broker's id.
    pub id: i32,
    /// Its advertised `HOST:PORT`.
    pub address: String,
    /// Whether it is connected.
    pub state: BrokerState,
    /// The connections that are open now.
    pub open_connections: u64,
    /// Attempts to connect that failed.
    pub failed_connections: u64,
    /// Why the latest attempt to connect failed, until one succeeds.
    pub error: Option<String>,
    /// Responses of any kind.
    pub responses: u64,
    /// The median latency of the latest 256 requests, in microseconds. Zero before the first.
    pub latency_p50_us: u64,
    /// Their 99th percentile.
    pub latency_p99_us: u64,
    /// Their maximum.
    pub latency_max_us: u64,
}

/// A client's monitors, by address.
#[derive(Default)]
pub(crate) struct BrokerMonitors(Mutex<HashMap<Address, BrokerMonitor>>);

impl BrokerMonitors {
    pub(crate) fn get(&self, address: &Address) -> BrokerMonitor {
        let mut monitors = lock(&self.0);
        if monitors.len() > MAX_ADDRESSES {
            monitors.retain(|_, monitor| Arc::strong_count(&monitor.0) > 1);
        }
        let new = || {
            let totals = BrokerStatistics { address: address.to_string(), ..Default::default() };
            BrokerMonitor(Arc::new(Mutex::new(Observed { totals, latencies: VecDeque::new() })))
        };
        monitors.entry(address.clone()).or_insert_with(new).clone()
    }
}

/// What the connections to one address report to.
#[derive(Clone)]
pub(crate) struct BrokerMonitor(Arc<Mutex<Observed>>);

struct Observed {
    totals: BrokerStatistics,
    latencies: VecDeque<Duration>,
}

impl BrokerMonitor {
    pub(crate) fn note_opened(&self) {
        let totals = &mut lock(&self.0).totals;
        totals.open_connections += 1;
        totals.error = None;
    }

    pub(crate) fn note_closed(&self) {
        lock(&self.0).totals.open_connections -= 1;
    }

    pub(crate) fn note_failure(&self, error: &Error) {
        let totals = &mut lock(&self.0).totals;
        totals.failed_connections += 1;
        totals.error = Some(error.to_string());
    }

    pub(crate) fn note_response(&self, latency: Option<Duration>) {
        let mut observed = lock(&self.0);
        observed.totals.responses += 1;
        observed.latencies.extend(latency);
        if observed.latencies.len() > LATENCY_SAMPLES {
            observed.latencies.pop_front();
        }
    }

    pub(crate) fn snapshot(&self, id: i32) -> BrokerStatistics {
        let observed = lock(&self.0);
        let (totals, mut sorted) = (observed.totals.clone(), Vec::from(observed.latencies.clone()));
        drop(observed);
        sorted.sort_unstable();
        let percentile = |percent: usize| {
            let rank = (sorted.len() * percent).div_ceil(100).saturating_sub(1);
            sorted.get(rank).map_or(0, |latency| latency.as_micros() as u64)
        };
        let state = match (totals.open_connections, &totals.error) {
            (1.., _) => BrokerState::Connected,
            (0, Some(_)) => BrokerState::Unreachable,
            (0, None) => BrokerState::Disconnected,
        };
        BrokerStatistics {
            id,
            state,
            latency_p50_us: percentile(50),
            latency_p99_us: percentile(99),
            latency_max_us: percentile(100),
            ..totals
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn percentiles_cover_only_the_latest_requests() {
        let monitor = BrokerMonitors::default().get(&Address::parse("broker").unwrap());
        assert_eq!(monitor.snapshot(1).latency_max_us, 0);
        for micros in (1..=1000).rev() {
            monitor.note_response(Some(Duration::from_micros(micros)));
            monitor.note_response(None);
        }
        let seen = monitor.snapshot(1);
        assert_eq!(
            (seen.latency_p50_us, seen.latency_p99_us, seen.latency_max_us),
            (128, 254, 256)
        );
        assert_eq!(seen.responses, 2000);
    }
}
