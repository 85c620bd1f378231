//! What a pipeline needs before its first record: the output's schemas, and its lookup tables.

use std::sync::Arc;

use tokio::task::JoinSet;

use super::error::{Error, ErrorKind};
use super::input::news::{News, Reporter};
use super::input::table::{Follower, TableSource};
use super::processor::Encoders;
use crate::avro::{Part, Registry, Schema};
use crate::table::Tables;

#[derive(Default)]
pub(crate) struct Catalog {
    pub(crate) registry: Option<Arc<Registry>>,
    pub(crate) tables: Vec<TableSource>,
    pub(crate) schemas: Vec<OutputSchema>,
    pub(crate) encoders: Arc<Encoders>,
}

pub(crate) struct OutputSchema {
    pub(crate) part: Part,
    pub(crate) subject: String,
    /// The text to register, and what it compiles to. `None` takes the subject's latest.
    pub(crate) file: Option<(String, Arc<Schema>)>,
}

/// Keeps the tables current. Dropping it also frees any thread that waits for the registry.
pub(crate) struct Open {
    registry: Option<Arc<Registry>>,
    followers: JoinSet<()>,
}

impl Catalog {
    pub(crate) fn tables(&self) -> Tables {
        Tables(self.tables.iter().map(|source| source.table.clone()).collect())
    }

    /// Returns once every table is loaded, however long that takes. A table that fails later is
    /// reported to `reporter`. Cancel-safe.
    pub(crate) async fn open(
        &self,
        skips_bad_rows: bool,
        reporter: &Reporter,
    ) -> Result<Open, Error> {
        let mut open = Open { registry: self.registry.clone(), followers: JoinSet::new() };
        for (schema, registry) in self.schemas.iter().zip(self.registry.iter().cycle()) {
            let encoder = match &schema.file {
                Some((text, compiled)) => {
                    registry.register(&schema.subject, text, compiled.clone()).await
                }
                None => registry.latest(&schema.subject).await,
            };
            let encoder = encoder.map_err(|error| Error::new(ErrorKind::Service, error))?;
            self.encoders[schema.part as usize].get_or_init(|| encoder);
        }
        for source in &self.tables {
            let follower =
                Follower::load(source.clone(), self.registry.clone(), skips_bad_rows).await?;
            let reporter = reporter.clone();
            open.followers.spawn(async move {
                let Err(error) = follower.follow().await;
                reporter.report(News::Failed(error));
            });
        }
        Ok(open)
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        self.registry.iter().for_each(|registry| registry.close());
    }
}
