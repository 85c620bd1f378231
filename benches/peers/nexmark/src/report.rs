//! The results as Markdown and as SVG.

use crate::contenders::{Contender, Store};
use crate::measure::Usage;
use crate::query::Query;
use crate::svg::{COLUMN, LINE, bar, document, text};

const FAILED: &str = "failed";

pub struct Outcome {
    /// Thousands of events per CPU-second.
    rate: f64,
    megabytes: f64,
    store: Store,
}

impl Outcome {
    /// The rate is that of all runs together, and the memory their highest.
    pub fn new(events: u32, store: Store, runs: &[Usage]) -> Self {
        let cpu_seconds = runs.iter().map(|run| run.cpu_seconds).sum::<f64>() / runs.len() as f64;
        let megabytes = runs.iter().map(|run| run.megabytes).fold(0.0, f64::max);
        Self { rate: f64::from(events) / 1e3 / cpu_seconds, megabytes, store }
    }
}

pub struct Row {
    pub query: Query,
    /// In the order of [`Contender::ALL`]. One that failed has none.
    pub outcomes: [Option<Outcome>; 3],
}

impl Row {
    /// kajaq's rate over the higher of the peers', and its memory over the lower of theirs.
    fn ratios(&self) -> Option<[f64; 2]> {
        let [Some(kajaq), Some(flink), Some(streams)] = &self.outcomes else { return None };
        Some([
            kajaq.rate / flink.rate.max(streams.rate),
            kajaq.megabytes / flink.megabytes.min(streams.megabytes),
        ])
    }

    fn cells(&self, cell: impl Fn(&Outcome) -> String) -> String {
        self.outcomes.each_ref().map(|own| own.as_ref().map_or(FAILED.into(), &cell)).join(" | ")
    }
}

pub fn table(rows: &[Row], events: u32, rounds: u32) -> String {
    let mut table = format!(
        "Rates are thousands of events per CPU-second, over {rounds} × {events} events. The lead is over the\n\
         faster peer, and the share of memory is of the smaller. † marks RocksDB.\n\n\
         | Query | kajaq | Flink | Streams | kajaq's lead | kajaq, MB | Flink, MB | Streams, MB | kajaq's share |\n\
         |---|--:|--:|--:|--:|--:|--:|--:|--:|\n"
    );
    let shown = |[lead, share]: [f64; 2]| [format!("{lead:.1}×"), format!("{:.0}%", share * 100.0)];
    for row in rows {
        let mark = |own: &Outcome| if own.store == Store::RocksDb { "†" } else { "" };
        let rates = row.cells(|own| format!("{:.0}{}", own.rate, mark(own)));
        let memory = row.cells(|own| format!("{:.0}", own.megabytes));
        let (query, [lead, share]) = (row.query, row.ratios().map(shown).unwrap_or_default());
        table +=
            &format!("| {query}, {} | {rates} | {lead} | {memory} | {share} |\n", query.title());
    }
    let ratios = Vec::from_iter(rows.iter().filter_map(Row::ratios));
    if !ratios.is_empty() {
        let product = |column: usize| ratios.iter().map(|own| own[column]).product::<f64>();
        let [lead, share] =
            shown([0, 1].map(|column| product(column).powf(1.0 / ratios.len() as f64)));
        table +=
            &format!("| Geometric mean of {} | | | | {lead} | | | | {share} |\n", ratios.len());
    }
    table
}

/// Each query has scales of its own.
pub fn chart(rows: &[Row]) -> String {
    type Figure = fn(&Outcome) -> f64;
    const NAMES: usize = 180;
    const MEMORY: usize = NAMES + COLUMN + 40;
    let columns: [(usize, Figure); 2] = [(NAMES, |own| own.rate), (MEMORY, |own| own.megabytes)];
    let mut body = text(NAMES, LINE, true, "Thousand events per CPU-second")
        + &text(MEMORY, LINE, true, "Peak MB: less is better");
    let mut y = LINE;
    for row in rows {
        y += LINE + LINE / 2;
        body += &text(10, y, true, &format!("{}, {}", row.query, row.query.title()));
        for (who, outcome) in Contender::ALL.into_iter().zip(&row.outcomes) {
            y += LINE;
            body += &text(10, y, false, who.name());
            for (x, figure) in columns {
                let highest = row.outcomes.iter().flatten().map(figure).fold(0.0, f64::max);
                body += &match outcome.as_ref().map(figure) {
                    Some(own) => {
                        bar(x, y, own / highest, who == Contender::Kajaq, &format!("{own:.0}"))
                    }
                    None => text(x, y, false, FAILED),
                };
            }
        }
    }
    document(MEMORY + COLUMN, y + LINE, &body)
}
