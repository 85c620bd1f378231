//! Compares settings of `kajaq pipe` by records per second of wall-clock time, on real Kafka.
//!
//! ```text
//! cargo bench --bench pipeline -- threads         two threads against one, one partition
//! cargo bench --bench pipeline -- exactly-once    exactly-once against at-least-once
//! ```
//!
//! With no argument it runs both. It starts a broker, unless `KAJAQ_TEST_BROKERS` names one.

use std::process::Command;
use std::time::Instant;

use kajaq_testcontainers::social::{FILTER, Posts};
use kajaq_testcontainers::{Kafka, Record, unique};

const ROUNDS: usize = 5;

/// Counts a post's words, and finds its most frequent letters.
const HEAVY: &str = r#".content.text | ascii_downcase | {
  words: ([splits(" +")] | length),
  letters: (explode | group_by(.) | sort_by(-length) | .[:3] | map(.[0]) | implode)
}"#;

struct Comparison {
    name: &'static str,
    records: usize,
    partitions: i32,
    filter: &'static str,
    /// The flags of the baseline, and of what is compared with it.
    flags: [&'static [&'static str]; 2],
}

const COMPARISONS: [Comparison; 2] = [
    Comparison {
        name: "threads",
        records: 100_000,
        partitions: 1,
        filter: HEAVY,
        flags: [&["--threads", "1"], &["--threads", "2"]],
    },
    Comparison {
        name: "exactly-once",
        records: 3_000_000,
        partitions: 8,
        filter: FILTER,
        flags: [&[], &["--exactly-once"]],
    },
];

fn main() {
    let chosen: Vec<String> =
        std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let is_chosen = |comparison: &&Comparison| {
        chosen.is_empty() || chosen.iter().any(|name| name == comparison.name)
    };
    let comparisons: Vec<_> = COMPARISONS.iter().filter(is_chosen).collect();
    if comparisons.is_empty() {
        return eprintln!("no comparison is called {chosen:?}; try threads or exactly-once");
    }
    let own = std::env::var_os("KAJAQ_TEST_BROKERS")
        .is_none()
        .then(|| Kafka::builder().full_speed().start());
    let kafka = own.as_ref().unwrap_or_else(|| Kafka::shared());
    comparisons.into_iter().for_each(|comparison| compare(kafka, comparison));
}

fn compare(kafka: &Kafka, comparison: &Comparison) {
    let from = kafka.topic("in", comparison.partitions);
    let posts = Posts::new(1).zip(0..comparison.records);
    kafka.kcat().produce(&from, posts.map(|(post, n)| Record::new(post).key(n.to_string())));
    let mut rates = [Vec::new(), Vec::new()];
    // The first round only warms the broker up, and the order alternates.
    for round in 0..=ROUNDS {
        for side in [round % 2, 1 - round % 2] {
            let rate = measure(kafka, comparison, &from, comparison.flags[side]);
            rates[side].extend((round > 0).then_some(rate));
        }
    }
    kafka.admin().delete_topic(&from);
    println!("{}: {} records, median of {ROUNDS} runs", comparison.name, comparison.records);
    for (flags, rates) in comparison.flags.iter().zip(&mut rates) {
        rates.sort_by(f64::total_cmp);
        let label = if flags.is_empty() { "default".to_owned() } else { flags.join(" ") };
        println!(
            "  {label:16} {:9.0} records/s ({:.0} to {:.0})",
            rates[ROUNDS / 2],
            rates[0],
            rates[ROUNDS - 1]
        );
    }
    println!("  ratio            {:9.2}", rates[1][ROUNDS / 2] / rates[0][ROUNDS / 2]);
}

/// Times one whole process, from its start to its exit.
fn measure(kafka: &Kafka, comparison: &Comparison, from: &str, flags: &[&str]) -> f64 {
    let to = kafka.topic("out", comparison.partitions);
    let mut command = Command::new(env!("CARGO_BIN_EXE_kajaq"));
    command.args([
        "pipe",
        "-b",
        &kafka.bootstrap(),
        "--from",
        from,
        "--to",
        &to,
        "--group",
        &unique("bench"),
    ]);
    command.args(["--until-end", "--log-level", "warn", comparison.filter]).args(flags);
    let started = Instant::now();
    assert!(command.status().expect("kajaq starts").success());
    let seconds = started.elapsed().as_secs_f64();
    // Transaction markers take offsets too, but never a hundredth of them.
    let written = kafka.admin().end_offsets(&to).iter().sum::<i64>() as usize;
    assert!(
        (comparison.records..comparison.records * 101 / 100).contains(&written),
        "{written} records were written"
    );
    kafka.admin().delete_topic(&to);
    comparison.records as f64 / seconds
}
