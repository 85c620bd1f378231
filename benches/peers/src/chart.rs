//! The results as SVG: a panel of bars for each job, and a column for each codec.

use crate::contenders::Client;
use crate::job::Job;
use crate::report::Row;

const NAMES: usize = 215;
const COLUMN: usize = 220;
const LONGEST_BAR: f64 = 165.0;
const LINE: usize = 20;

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
                let length = (rate(row) / highest * LONGEST_BAR).ceil() as usize;
                let fill =
                    if row.contender.client == Client::Kajaq { "#0969da" } else { "#afb8c1" };
                body += &format!(
                    "<rect x='{x}' y='{}' width='{length}' height='14' fill='{fill}'/>\n",
                    y - 11
                );
                body += &text(x + length + 4, y, false, &format!("{:.0}", rate(row)));
            }
            width = x + COLUMN;
        }
        top += columns[0].len() * LINE;
    }
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{}' \
         font-family='sans-serif' font-size='12'>\n\
         <rect width='100%' height='100%' fill='white'/>\n{body}</svg>\n",
        top + LINE
    )
}

fn text(x: usize, y: usize, is_bold: bool, words: &str) -> String {
    let weight = if is_bold { " font-weight='bold'" } else { "" };
    let words = words.replace('&', "&amp;").replace('<', "&lt;");
    format!("<text x='{x}' y='{y}'{weight}>{words}</text>\n")
}
