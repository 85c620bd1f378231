//! The figures of a run, as a table or as JSON.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use cpu_time::ProcessTime;
use hdrhistogram::Histogram;
use kajaq::client::Statistics;
use serde_json::{Value, json};

use crate::cli::table::{Table, digits};

/// Microseconds, to three digits, up to an hour.
pub(super) struct Latencies(Histogram<u64>);

impl Latencies {
    pub(super) fn new() -> Self {
        Self(Histogram::new_with_max(3_600_000_000, 3).expect("the bounds are valid"))
    }

    pub(super) fn add(&mut self, latency: Duration, records: u64) {
        self.0.saturating_record_n(latency.as_micros() as u64, records);
    }

    pub(super) fn count(&self) -> u64 {
        self.0.len()
    }
}

/// Wall time, and the CPU time of every thread of the process, in user and kernel mode.
pub(super) struct Stopwatch(Instant, ProcessTime);

impl Stopwatch {
    pub(super) fn start() -> Self {
        Self(Instant::now(), ProcessTime::now())
    }

    /// `bytes` are those of the records' values.
    pub(super) fn stop(self, records: u64, bytes: u64) -> Measurement {
        let (seconds, cpu) = (self.0.elapsed().as_secs_f64(), self.1.elapsed().as_secs_f64());
        let (records, bytes) = (records as f64, bytes as f64);
        let figures = vec![
            Figure("records", "records", 0, records),
            Figure("bytes", "bytes of values", 0, bytes),
            Figure("seconds", "seconds", 3, seconds),
            Figure("records_per_second", "records/s", 0, records / seconds),
            Figure("megabytes_per_second", "MB/s", 1, bytes / 1e6 / seconds),
            Figure("cpu_seconds", "CPU seconds", 3, cpu),
            Figure("cpu_ns_per_record", "CPU per record, ns", 0, cpu * 1e9 / records),
            Figure("records_per_cpu_second", "records per CPU-second", 0, records / cpu),
        ];
        Measurement { records, figures }
    }
}

/// A name for scripts, one for people, the decimals that people see, and a value.
struct Figure(&'static str, &'static str, usize, f64);

pub(super) struct Measurement {
    records: f64,
    figures: Vec<Figure>,
}

impl Measurement {
    pub(super) fn produced(self, before: &Statistics, after: &Statistics) -> Self {
        let sent = (after.bytes_sent - before.bytes_sent) as f64;
        let batches = (after.batches_produced - before.batches_produced) as f64;
        let retries = (after.produce_retries - before.produce_retries) as f64;
        let mut this = self.traffic(after.produce_requests - before.produce_requests, sent);
        this.figures.extend([
            Figure("batches", "batches", 0, batches),
            Figure("records_per_batch", "records per batch", 1, this.records / batches),
            Figure("wire_bytes_per_batch", "wire bytes per batch", 0, sent / batches),
            Figure("retries", "batches sent again", 0, retries),
        ]);
        this
    }

    pub(super) fn fetched(self, before: &Statistics, after: &Statistics) -> Self {
        let received = (after.bytes_received - before.bytes_received) as f64;
        self.traffic(after.fetch_requests - before.fetch_requests, received)
    }

    fn traffic(mut self, requests: u64, wire_bytes: f64) -> Self {
        let requests = requests as f64;
        self.figures.extend([
            Figure("wire_bytes_per_record", "wire bytes per record", 1, wire_bytes / self.records),
            Figure("requests", "requests", 0, requests),
            Figure("records_per_request", "records per request", 1, self.records / requests),
        ]);
        self
    }

    pub(super) fn with(mut self, Latencies(histogram): Latencies) -> Self {
        let at = |quantile| histogram.value_at_quantile(quantile) as f64 / 1000.0;
        self.figures.extend([
            Figure("latency_mean_ms", "latency mean, ms", 2, histogram.mean() / 1000.0),
            Figure("latency_p50_ms", "latency p50, ms", 2, at(0.5)),
            Figure("latency_p95_ms", "latency p95, ms", 2, at(0.95)),
            Figure("latency_p99_ms", "latency p99, ms", 2, at(0.99)),
            Figure("latency_p999_ms", "latency p99.9, ms", 2, at(0.999)),
            Figure("latency_max_ms", "latency max, ms", 2, at(1.0)),
        ]);
        self
    }

    /// One line.
    pub(super) fn json(&self, benchmark: &str, settings: &[(&str, &str)]) -> String {
        let settings: BTreeMap<_, _> = settings.iter().copied().collect();
        let mut object = json!({"benchmark": benchmark, "settings": settings});
        for &Figure(name, _, decimals, value) in &self.figures {
            let is_whole = decimals == 0 && value.is_finite();
            object[name] = if is_whole { Value::from(value.round() as u64) } else { value.into() };
        }
        format!("{object}\n")
    }
}

/// A row for each figure and a column for each of `runs`, which are all of one benchmark.
pub(super) fn table(title: &str, runs: &[(String, Measurement)]) -> Table {
    let mut table = Table::new([title].into_iter().chain(runs.iter().map(|(label, _)| &**label)));
    for (index, Figure(_, label, ..)) in runs[0].1.figures.iter().enumerate() {
        let cells = runs.iter().map(|(_, run)| match run.figures[index] {
            Figure(.., value) if !value.is_finite() => "-".to_owned(),
            Figure(_, _, 0, value) => digits(value.round() as u64),
            Figure(_, _, decimals, value) => format!("{value:.decimals$}"),
        });
        table.push([label.to_string()].into_iter().chain(cells));
    }
    table
}
