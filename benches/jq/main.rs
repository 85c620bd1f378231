//! The jq engine beside other ways to do the same work, bytes in to bytes out, on one core.
//!
//! `cargo bench --bench jq` runs every part; `-- social`, `-- filters` or `-- scaling` runs one.
//! `everyday.py`, beside this file, measures the `kajaq jq` command.

mod documents;
mod filters;
mod social;

use std::hint::black_box;
use std::time::{Duration, Instant};

use kajaq::jq::{Filter, Output};

fn main() {
    let chosen: Vec<_> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let parts: [(&str, fn()); 3] =
        [("social", social::run), ("filters", filters::beside_jq), ("scaling", filters::scaling)];
    for (name, run) in parts {
        if chosen.is_empty() || chosen.iter().any(|chosen| chosen == name) {
            run();
        }
    }
}

/// Nanoseconds per record. Each short stretch of records counts with its quickest time in any of
/// `passes`, so that other processes disturb slow and fast contenders equally little.
fn time(records: &[String], passes: usize, mut work: impl FnMut(&[u8])) -> f64 {
    let stretches = records.chunks(records.len().div_ceil(40));
    let mut quickest = vec![Duration::MAX; stretches.len()];
    for _ in 0..passes {
        for (stretch, quickest) in stretches.clone().zip(&mut quickest) {
            let start = Instant::now();
            stretch.iter().for_each(|record| work(black_box(record.as_bytes())));
            *quickest = start.elapsed().min(*quickest);
        }
    }
    quickest.iter().sum::<Duration>().as_secs_f64() * 1e9 / records.len() as f64
}

fn time_filter(filter: &Filter, records: &[String], passes: usize) -> f64 {
    let mut output = Output::new();
    time(records, passes, |record| {
        output.clear();
        filter.run(record, &mut output).unwrap();
        black_box(&output);
    })
}
