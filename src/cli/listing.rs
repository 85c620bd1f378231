//! What the commands that inspect a cluster share: an admin client, and a result as a table or as JSON.

use std::collections::BTreeSet;
use std::fmt::Display;

use kajaq::client::{Admin, Config, Error};
use serde::Serialize;

use super::Failure;
use super::connect::Connect;
use super::json::Style;
use super::session::{block_on, defaults, deliver, notify};
use super::table::printable;

#[derive(clap::Args, Debug)]
pub(crate) struct Listing {
    /// Print JSON instead of tables
    #[arg(long)]
    pub(crate) json: bool,

    #[command(flatten)]
    pub(crate) connect: Connect,
}

/// A result in both of its forms.
pub(crate) struct Report<T> {
    pub(crate) data: T,
    pub(crate) text: String,
    pub(crate) notes: Notes,
}

/// Why parts of a result are left out.
#[derive(Default)]
pub(crate) struct Notes(pub(crate) BTreeSet<String>);

impl Notes {
    /// For a `part` that needs rights or a broker of its own, without which the rest still helps.
    pub(crate) fn optional<T>(&mut self, part: &str, outcome: Result<T, Error>) -> Option<T> {
        outcome.map_err(|error| self.0.insert(format!("note: {part} left out: {error}"))).ok()
    }
}

impl Listing {
    pub(crate) fn show(&self, data: &impl Serialize, text: impl Display) -> Result<(), Failure> {
        self.report(&Report { data, text: text.to_string(), notes: Notes::default() }).map(drop)
    }

    /// Prints it, and tells whether anyone is still reading.
    pub(crate) fn report(&self, report: &Report<impl Serialize>) -> Result<bool, Failure> {
        report.notes.0.iter().for_each(|note| notify(printable(note)));
        if self.json {
            let json = serde_json::to_vec(&report.data).map_err(Failure::running)?;
            let mut line = Vec::new();
            Style::for_stdout().append(&json, &mut line);
            line.push(b'\n');
            return deliver(&line);
        }
        deliver(report.text.as_bytes())
    }
}

pub(crate) fn with_admin(
    connect: &Connect,
    work: impl AsyncFnOnce(&Admin) -> Result<(), Failure>,
) -> Result<(), Failure> {
    with_cluster(connect, async |admin, _| work(admin).await)
}

/// As [`with_admin`], with the configuration for further clients.
pub(crate) fn with_cluster(
    connect: &Connect,
    work: impl AsyncFnOnce(&Admin, Config) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let config = connect.apply(defaults()?)?;
    block_on(async { work(&Admin::connect(&config).await?, config).await })
}

pub(crate) fn or_dash(cell: Option<impl Display>) -> String {
    cell.map_or("-".to_owned(), |cell| cell.to_string())
}
