//! The results as Markdown.

use crate::contenders::Contender;
use crate::job::Job;
use crate::measure::Usage;

/// The runs of one contender with one codec.
pub struct Row<'a> {
    pub contender: &'a Contender,
    pub codec: &'a str,
    pub records: u32,
    pub runs: Vec<Usage>,
}

impl Row<'_> {
    /// Thousands of records for each of these seconds.
    pub fn rate(&self, seconds: fn(&Usage) -> f64) -> [f64; 3] {
        spread(self.runs.iter().map(|usage| f64::from(self.records) / 1000.0 / seconds(usage)))
    }

    /// The highest peak memory of any run.
    pub fn megabytes(&self) -> f64 {
        spread(self.runs.iter().map(|usage| usage.megabytes))[2]
    }
}

/// The lowest, median and highest value of a figure.
pub fn spread(values: impl Iterator<Item = f64>) -> [f64; 3] {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    let last = values.len() - 1;
    [values[0], f64::midpoint(values[last / 2], values[last.div_ceil(2)]), values[last]]
}

/// One table for each job, whose rows are next to each other.
pub fn tables(rows: &[Row]) -> String {
    let table = |rows: &[Row]| {
        let job = rows[0].contender.job;
        let body = if job == Job::Latency { latencies(rows) } else { rates(rows) };
        format!("\n### {}\n\n{body}", job.title())
    };
    rows.chunk_by(|a, b| a.contender.job == b.contender.job).map(table).collect()
}

/// Rates are medians with their range, and memory is the highest seen.
pub fn rates(rows: &[Row]) -> String {
    let mut text = "| Codec | Client | Thousand records per CPU-second | kajaq's lead \
                    | Thousand records per second | Peak MB |\n|---|---|--:|--:|--:|--:|\n"
        .to_owned();
    let most = rows.iter().map(|row| row.records).max();
    for same_codec in rows.chunk_by(|a, b| a.codec == b.codec) {
        let [_, first, _] = same_codec[0].rate(|usage| usage.cpu_seconds);
        for (index, row) in same_codec.iter().enumerate() {
            let per_cpu = row.rate(|usage| usage.cpu_seconds);
            let is_fewer = Some(row.records) < most;
            let fewer =
                if is_fewer { format!(" ({} records)", row.records) } else { String::new() };
            text += &format!(
                "| {} | {}{fewer} | {} | {} | {} | {:.0} |\n",
                row.codec,
                row.contender.name,
                ranged(per_cpu, 0),
                lead(index, first, per_cpu[1]),
                ranged(row.rate(|usage| usage.seconds), 0),
                row.megabytes(),
            );
        }
    }
    text
}

/// All jobs in one table, compared by the clock.
pub fn throughputs(rows: &[Row]) -> String {
    let mut text = "| Job | Client | Thousand records per second | kajaq's lead \
                    | Thousand records per CPU-second | Peak MB |\n|---|---|--:|--:|--:|--:|\n"
        .to_owned();
    for same_job in rows.chunk_by(|a, b| a.contender.job == b.contender.job) {
        let [_, first, _] = same_job[0].rate(|usage| usage.seconds);
        for (index, row) in same_job.iter().enumerate() {
            let per_second = row.rate(|usage| usage.seconds);
            text += &format!(
                "| {} | {} | {} | {} | {} | {:.0} |\n",
                row.contender.job.title(),
                row.contender.name,
                ranged(per_second, 0),
                lead(index, first, per_second[1]),
                ranged(row.rate(|usage| usage.cpu_seconds), 0),
                row.megabytes(),
            );
        }
    }
    text
}

fn lead(index: usize, first: f64, own: f64) -> String {
    if index == 0 { String::new() } else { format!("{:.2}×", first / own) }
}

fn latencies(rows: &[Row]) -> String {
    let line = |row: &Row| {
        let cells = ["latency_p50_ms", "latency_p99_ms", "latency_p999_ms"]
            .map(|name| ranged(spread(row.runs.iter().map(|usage| usage.reported(name))), 2));
        format!("| {} | {} |\n", row.contender.name, cells.join(" | "))
    };
    "| Client | Median, ms | 99th percentile, ms | 99.9th, ms |\n|---|--:|--:|--:|\n".to_owned()
        + &String::from_iter(rows.iter().map(line))
}

pub fn ranged([low, median, high]: [f64; 3], decimals: usize) -> String {
    format!("{median:.decimals$} ({low:.decimals$} to {high:.decimals$})")
}
