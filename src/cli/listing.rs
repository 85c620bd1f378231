//! What `topics` and `groups` share: an admin client, and a result as a table or as JSON.

use std::fmt::Display;

use kajaq::client::Admin;
use serde::Serialize;

use super::Failure;
use super::connect::Connect;
use super::session::{block_on, defaults, print};

#[derive(clap::Args, Debug)]
pub(crate) struct Listing {
    /// Print JSON in place of tables
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    pub(crate) connect: Connect,
}

impl Listing {
    pub(crate) fn show(&self, data: &impl Serialize, text: impl Display) -> Result<(), Failure> {
        if self.json {
            return print(serde_json::to_string(data).map_err(Failure::running)? + "\n");
        }
        print(text)
    }
}

pub(crate) fn with_admin(
    connect: &Connect,
    work: impl AsyncFnOnce(&Admin) -> Result<(), Failure>,
) -> Result<(), Failure> {
    let config = connect.apply(defaults()?)?;
    block_on(async { work(&Admin::connect(&config).await?).await })
}

pub(crate) fn or_dash(cell: Option<impl Display>) -> String {
    cell.map_or("-".to_owned(), |cell| cell.to_string())
}
