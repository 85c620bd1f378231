//! The results as Markdown.

use crate::contenders::Contender;
use crate::measure::Usage;

/// The runs of one contender with one codec.
pub struct Row<'a> {
    pub contender: &'static Contender,
    pub codec: &'a str,
    pub runs: Vec<Usage>,
}

impl Row<'_> {
    /// The lowest, median and highest value of a figure.
    fn spread(&self, figure: impl Fn(&Usage) -> f64) -> [f64; 3] {
        let mut values: Vec<_> = self.runs.iter().map(figure).collect();
        values.sort_by(f64::total_cmp);
        let last = values.len() - 1;
        [values[0], f64::midpoint(values[last / 2], values[last.div_ceil(2)]), values[last]]
    }
}

/// One table for each job. Rates are medians with their range, and memory is the highest seen.
pub fn tables(rows: &[Row], records: u32) -> String {
    let mut jobs = Vec::new();
    for job in rows.iter().map(|row| row.contender.job) {
        if !jobs.contains(&job) {
            jobs.push(job);
        }
    }
    let mut text = String::new();
    for job in jobs {
        let rows: Vec<_> = rows.iter().filter(|row| row.contender.job == job).collect();
        text += &format!("\n{}: {records} records, {} rounds\n\n", job.title(), rows[0].runs.len());
        text += "| Codec | Client | Thousand records per CPU-second | CPU per record, relative \
                 | Thousand records per second | Peak MB |\n|---|---|--:|--:|--:|--:|\n";
        for same_codec in rows.chunk_by(|a, b| a.codec == b.codec) {
            text.extend(same_codec.iter().map(|row| line(row, same_codec[0], records)));
        }
    }
    text
}

fn line(row: &Row, first: &Row, records: u32) -> String {
    let rate = |seconds: fn(&Usage) -> f64| {
        let [low, median, high] = row.spread(|usage| f64::from(records) / 1000.0 / seconds(usage));
        format!("{median:.0} ({low:.0} to {high:.0})")
    };
    let cpu = |row: &Row| row.spread(|usage| usage.cpu_seconds)[1];
    format!(
        "| {} | {} | {} | {:.2} | {} | {:.0} |\n",
        row.codec,
        row.contender.name,
        rate(|usage| usage.cpu_seconds),
        cpu(row) / cpu(first),
        rate(|usage| usage.seconds),
        row.spread(|usage| usage.megabytes)[2],
    )
}
