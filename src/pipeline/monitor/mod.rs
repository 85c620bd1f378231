//! What a pipeline tells about itself, to programs and to Prometheus.

mod board;
mod breakdown;
mod state;

use std::sync::{Arc, Mutex};

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use tokio::sync::watch;

pub(crate) use self::board::Board;
use self::breakdown::Breakdown;
pub(crate) use self::breakdown::TopicCounts;
use self::state::OperatorCounters;
pub(crate) use self::state::{OperatorFigures, StateFigures};
use super::meter::Meters;
use crate::client::TopicPartition;
use crate::client::internal::lock;
use crate::table::Tables;

/// A view of a pipeline, before, during and after its run. Cheap to clone.
#[derive(Clone)]
pub struct Monitor(Arc<Metrics>);

struct Metrics {
    counters: Counters,
    snapshot: Mutex<Snapshot>,
    /// By node.
    operators: Mutex<Vec<OperatorCounters>>,
    meters: Meters,
    breakdown: Mutex<Breakdown>,
    has_started: watch::Sender<bool>,
    tables: Tables,
}

/// A pipeline's figures at one moment. The counts include records that were processed again after
/// a rebalance or an aborted transaction.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// Records read and processed.
    pub records_in: u64,
    /// The bytes of their keys, values and headers.
    pub bytes_in: u64,
    /// Results that the output has acknowledged.
    pub records_out: u64,
    /// The bytes of their keys, values and headers.
    pub bytes_out: u64,
    /// Records that had no result.
    pub filtered: u64,
    /// Records that were bad data, whatever the policy did with them.
    pub failed: u64,
    /// Dead letters written.
    pub dead_letters: u64,
    /// Records that came after their windows had closed.
    pub late: u64,
    /// Offsets of this process's partitions that are not committed yet.
    pub lag: u64,
    /// With [`until_end`](super::Pipeline::until_end): the offsets done, and all that there are to do.
    pub progress: Option<(u64, u64)>,
    /// Why the pipeline is not ready, if it is not.
    pub trouble: Option<String>,
}

#[derive(Clone)]
pub(crate) struct Counters {
    pub(crate) records_in: Counter,
    pub(crate) bytes_in: Counter,
    pub(crate) records_out: Counter,
    pub(crate) bytes_out: Counter,
    pub(crate) filtered: Counter,
    pub(crate) failed: Counter,
    pub(crate) dead_letters: Counter,
    pub(crate) rebalances: Counter,
    pub(crate) commits: Counter,
    pub(crate) rewinds: Counter,
    pub(crate) latency: Histogram,
}

/// The figures that go up and down.
#[derive(Default)]
pub(crate) struct Snapshot {
    /// Group, partition and lag.
    pub(crate) lags: Vec<(Arc<str>, TopicPartition, i64)>,
    pub(crate) buffer_used: usize,
    pub(crate) buffer_limit: usize,
    pub(crate) progress: Option<(u64, u64)>,
    pub(crate) trouble: Option<String>,
    pub(crate) operators: Vec<OperatorFigures>,
}

impl Monitor {
    pub(crate) fn new(meters: Meters, tables: Tables) -> Self {
        let counters = Counters {
            records_in: Counter::default(),
            bytes_in: Counter::default(),
            records_out: Counter::default(),
            bytes_out: Counter::default(),
            filtered: Counter::default(),
            failed: Counter::default(),
            dead_letters: Counter::default(),
            rebalances: Counter::default(),
            commits: Counter::default(),
            rewinds: Counter::default(),
            latency: Histogram::new(exponential_buckets(0.001, 2.0, 17)),
        };
        let snapshot = Snapshot { trouble: Some("connecting".to_owned()), ..Snapshot::default() };
        Self(Arc::new(Metrics {
            counters,
            snapshot: Mutex::new(snapshot),
            operators: Mutex::default(),
            meters,
            breakdown: Mutex::default(),
            has_started: watch::Sender::new(false),
            tables,
        }))
    }

    pub(crate) fn counters(&self) -> &Counters {
        &self.0.counters
    }

    pub(crate) fn publish(&self, snapshot: Snapshot) {
        *lock(&self.0.snapshot) = snapshot;
    }

    pub(crate) fn note_start(&self) {
        self.0.has_started.send_replace(true);
    }

    /// Waits until every component has been opened. Cancel-safe.
    pub(crate) async fn started(&self) {
        // This holds the sender.
        let _ = self.0.has_started.subscribe().wait_for(|has_started| *has_started).await;
    }

    /// The current figures.
    pub fn status(&self) -> Status {
        let late = self.late_records();
        let (counters, snapshot) = (self.counters(), lock(&self.0.snapshot));
        Status {
            records_in: counters.records_in.get(),
            bytes_in: counters.bytes_in.get(),
            records_out: counters.records_out.get(),
            bytes_out: counters.bytes_out.get(),
            filtered: counters.filtered.get(),
            failed: counters.failed.get(),
            dead_letters: counters.dead_letters.get(),
            late,
            lag: snapshot.lags.iter().map(|(_, _, lag)| *lag as u64).sum(),
            progress: snapshot.progress,
            trouble: snapshot.trouble.clone(),
        }
    }

    /// What `/metrics` serves: the figures in the OpenMetrics text format.
    pub fn metrics(&self) -> String {
        self.labelled_metrics(None)
    }

    fn labelled_metrics(&self, pipeline: Option<&str>) -> String {
        let label = pipeline.map(|name| ("pipeline".into(), name.to_owned().into()));
        let mut registry = Registry::with_prefix_and_labels("kajaq", label.into_iter());
        let all = self.counters().clone();
        for (name, help, counter) in [
            ("input_records", "Records read and processed", all.records_in),
            ("input_bytes", "Bytes of keys, values and headers read", all.bytes_in),
            ("output_records", "Results that the output acknowledged", all.records_out),
            ("output_bytes", "Bytes of keys, values and headers acknowledged", all.bytes_out),
            ("filtered_records", "Records that had no result", all.filtered),
            ("failed_records", "Records that were bad data", all.failed),
            ("dead_letters", "Dead letters written", all.dead_letters),
            ("rebalances", "Rebalances that this process took part in", all.rebalances),
            ("commits", "Commits of offsets or transactions", all.commits),
            (
                "rewinds",
                "Returns to the committed offsets after an aborted transaction",
                all.rewinds,
            ),
        ] {
            registry.register(name, help, counter);
        }
        let help = "Time from the arrival of a run of records to its acknowledgement by the output";
        registry.register("latency_seconds", help, all.latency);
        self.register_gauges(&mut registry);
        self.register_breakdown(&mut registry);
        self.register_tables(&mut registry);
        self.register_state(&mut registry);
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = prometheus_client::encoding::text::encode(&mut text, &registry);
        text
    }

    fn register_tables(&self, registry: &mut Registry) {
        let misses = Family::<[(&str, String); 1], Counter>::default();
        for table in &self.0.tables.0 {
            misses.get_or_create(&[("table", table.name.clone())]).inc_by(table.misses());
        }
        registry.register("lookup_misses", "Lookups that found no row", misses);
    }

    fn register_gauges(&self, registry: &mut Registry) {
        let snapshot = lock(&self.0.snapshot);
        for (name, help, value) in [
            ("buffer_used_bytes", "Input that is held in memory", snapshot.buffer_used),
            ("buffer_limit_bytes", "The limit on that", snapshot.buffer_limit),
            ("ready", "1 while /ready succeeds", snapshot.trouble.is_none().into()),
        ] {
            let gauge: Gauge = Gauge::default();
            gauge.set(value as i64);
            registry.register(name, help, gauge);
        }
        let lags = Family::<[(&str, String); 3], Gauge>::default();
        for (group, partition, lag) in &snapshot.lags {
            let labels = [
                ("group", group.to_string()),
                ("topic", partition.topic().to_owned()),
                ("partition", partition.partition().to_string()),
            ];
            lags.get_or_create(&labels).set(*lag);
        }
        registry.register("lag", "Offsets of a partition that are not committed yet", lags);
    }
}

impl std::fmt::Debug for Monitor {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.status().fmt(formatter)
    }
}
