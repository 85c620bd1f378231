//! The results as SVG: a panel of bars for each job, and a column for each codec.

use crate::contenders::Client;
use crate::job::Job;
use crate::report::Row;
use crate::svg::{COLUMN, LINE, bar, document, text};

const NAMES: usize = 215;

pub fn svg(rows: &[Row]) -> String {
    let rate = |row: &Row| row.rate(|usage| usage.cpu_seconds)[1];
    let mut body = text(10, LINE, true, "Thousand records per CPU-second: more is better");
    let (mut top, mut width) = (LINE, 0);
    let jobs = rows.chunk_by(|a, b| a.contender.job == b.contender.job);
    for job in jobs.filter(|job| job[0].contender.job != Job::Latency) {
        top += 2 * LINE;
        body += &text(10, top, true, job[0].contender.job.title());
        let highest = job.iter().map(rate).fold(0.0, f64::max);
        let columns: Vec<_> = job.chunk_by(|a, b| a.codec == b.codec).collect();
        for (line, row) in (1..).zip(columns[0]) {
            body += &text(10, top + line * LINE, false, &row.contender.name);
        }
        for (x, column) in (NAMES..).step_by(COLUMN).zip(&columns) {
            body += &text(x, top, true, column[0].codec);
            for (y, row) in (top + LINE..).step_by(LINE).zip(*column) {
                let (share, label) = (rate(row) / highest, format!("{:.0}", rate(row)));
                body += &bar(x, y, share, row.contender.client == Client::Kajaq, &label);
            }
            width = x + COLUMN;
        }
        top += columns[0].len() * LINE;
    }
    document(width, top + LINE, &body)
}
