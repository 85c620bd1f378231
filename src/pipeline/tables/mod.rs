//! Lookup tables: the `tables` block, and the tasks that keep each table current.

mod follower;

use std::sync::Arc;

use tokio::task::JoinSet;

use self::follower::Follower;
pub(crate) use self::follower::Loader;
use super::codec::{Formats, Plain};
use super::config::{self, Client, Field, Role, Section, Site, Value};
use super::debezium::RowSettings;
use super::delivery::Delivery;
use super::error::Error;
use crate::client::Config;
use crate::table::Table;

#[derive(Clone)]
pub(crate) struct TableConfig {
    pub(crate) site: Site,
    pub(crate) table: Arc<Table>,
    pub(crate) topic: String,
    pub(crate) formats: Formats,
    /// Set if a test puts the rows in, and no topic is read.
    pub(crate) is_filled_by_test: bool,
    /// Set if the values are Debezium's events rather than rows.
    unwraps: Option<RowSettings>,
    /// `None` is the cluster of the first Kafka input.
    pub(crate) client: Option<Config>,
}

pub(crate) fn read(field: &Field<'_>) -> Option<Vec<TableConfig>> {
    let section = field.section()?;
    let each: Vec<_> =
        section.all().map(|(name, it)| it.map(|section| table(name, section))).collect();
    each.into_iter().collect()
}

fn table<'a>(name: &str, section: &mut Section<'a>) -> Option<TableConfig> {
    let topic = section.required("topic", "NAME").and_then(|field| config::topic(&field));
    let cluster = |section: &mut Section<'a>| {
        Client::begin(section, Role::Input, Delivery::AtLeastOnce).finish(section)
    };
    let client = section.optional("kafka").map_or(Some(None), |field| field.map(cluster).map(Some));
    let formats = Formats::read(section, true);
    let unwraps =
        section.optional("unwrap_cdc").map_or(Some(None), |field| match field.node.value {
            Value::Map(_) => field.map(RowSettings::read).map(Some),
            _ => Some(field.boolean()?.then(|| RowSettings::new(false))),
        });
    let indexes = section.optional("indexes").map(|field| field.items()).unwrap_or_default();
    let indexes: Vec<_> = indexes.iter().map(Field::name).collect();
    let (limit, formats) = (config::memory_limit(section)?, formats?);
    let indexes = indexes.into_iter().collect::<Option<_>>()?;
    let table = Arc::new(Table::new(name, formats.key.plain == Plain::String, indexes, limit));
    let site = section.field.site();
    let (topic, unwraps, client) = (topic?, unwraps?, client?);
    Some(TableConfig { site, table, topic, formats, is_filled_by_test: false, unwraps, client })
}

/// Loads every table, however long that takes, and gives the tasks that go on following them. A
/// task ends only with an error. Cancel-safe.
pub(crate) async fn load(
    tables: &[(TableConfig, Config)],
    skips_bad_rows: bool,
) -> Result<JoinSet<Error>, Error> {
    let mut followers = JoinSet::new();
    for (table, client) in tables.iter().filter(|(table, _)| !table.is_filled_by_test) {
        followers.spawn(Follower::load(table.clone(), client, skips_bad_rows).await?.follow());
    }
    Ok(followers)
}
