//! The offsets that exactly-once delivery keeps in the database.
//!
//! A transaction reads how far each of its partitions is written, leaves out the rows before that,
//! and moves the offset only if it is still the one that was read. So whichever processes write a
//! partition, even at once, each record is written by one of them, and in order.
//!
//! Kafka's offsets follow, and only say where reading resumes. A record that the table refused is
//! kept with the offset until Kafka's has passed it, since its dead letter may not be written yet.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::connection::{Connection, Trouble};
use crate::pipeline::sink::{InputPartition, Position};

const VERSION: i16 = 1;

const COLUMNS: &str = "
    consumer_group text, target text, topic text, partition integer,
    version smallint NOT NULL, topic_id text, next_offset bigint NOT NULL,
    refused_offsets bigint[] NOT NULL, refusals text[] NOT NULL,
    PRIMARY KEY (consumer_group, target, topic, partition)";

pub(super) struct OffsetsTable {
    /// Quoted.
    name: String,
    /// The table whose rows the offsets stand for.
    target: String,
}

/// By partition, in the order in which their rows are locked.
pub(super) type Offsets = BTreeMap<Arc<InputPartition>, Progress>;

#[derive(Clone)]
pub(super) struct Progress {
    /// What the database held.
    stored: Option<i64>,
    /// All before this is written or refused.
    pub(super) next: i64,
    /// By offset, why.
    pub(super) refusals: BTreeMap<i64, String>,
}

impl OffsetsTable {
    /// Creates the table if it is not there.
    pub(super) async fn open(
        connection: &Connection,
        name: &str,
        target: &str,
    ) -> Result<Self, Trouble> {
        let sql = "SELECT string_agg(quote_ident(part), '.'), to_regclass($1) IS NULL
                   FROM unnest(parse_ident($1)) AS part";
        let row = connection.client.query_one(sql, &[&name]).await?;
        let name: String = row.try_get(0)?;
        if row.try_get(1)? {
            // Without the lock, one of two processes that start together would fail.
            let create = format!(
                "SELECT pg_advisory_xact_lock(hashtext('kajaq offsets'));
                 CREATE TABLE IF NOT EXISTS {name} ({COLUMNS})"
            );
            connection.client.batch_execute(&create).await?;
        }
        Ok(Self { name, target: target.to_owned() })
    }

    /// A partition that has no offset yet starts at its first position.
    pub(super) async fn read(
        &self,
        connection: &mut Connection,
        positions: &[&Position],
    ) -> Result<Offsets, Trouble> {
        let sql = format!(
            "SELECT consumer_group, topic, partition, version, topic_id, next_offset,
                 refused_offsets, refusals
             FROM {} WHERE target = $1 AND consumer_group = ANY ($2) AND partition = ANY ($3)",
            self.name
        );
        let (groups, numbers): (Vec<&str>, Vec<i32>) = positions
            .iter()
            .map(|it| (&*it.partition.group, it.partition.name.partition()))
            .unzip();
        let statement = connection.prepare(&sql).await?;
        let rows = connection.client.query(&statement, &[&self.target, &groups, &numbers]).await?;
        let mut by_name: HashMap<(&str, &str, i32), _> = HashMap::new();
        for row in &rows {
            by_name.insert((row.try_get(0)?, row.try_get(1)?, row.try_get(2)?), row);
        }
        let mut offsets = Offsets::new();
        for Position { partition, offsets: range, committed } in positions {
            if offsets.contains_key(partition) {
                continue;
            }
            let InputPartition { group, name, topic_id } = &**partition;
            let mut progress =
                Progress { stored: None, next: range.start, refusals: BTreeMap::new() };
            if let Some(row) = by_name.get(&(&**group, name.topic(), name.partition())) {
                if row.try_get::<_, i16>(3)? != VERSION {
                    return Err(Trouble::Fatal(format!("{} is from a later release", self.name)));
                }
                let (stored_id, next): (Option<&str>, i64) = (row.try_get(4)?, row.try_get(5)?);
                progress.stored = Some(next);
                // A topic that was created again has other records at the same offsets.
                if stored_id.zip(topic_id.as_deref()).is_none_or(|(then, now)| then == now) {
                    let refused: (Vec<i64>, Vec<String>) = (row.try_get(6)?, row.try_get(7)?);
                    let refusals = refused.0.into_iter().zip(refused.1);
                    progress.refusals =
                        refusals.filter(|(at, _)| Some(*at) >= *committed).collect();
                    progress.next = next;
                }
            }
            offsets.insert(partition.clone(), progress);
        }
        Ok(offsets)
    }

    /// Returns false if another process has moved one of the offsets since they were read.
    pub(super) async fn write(
        &self,
        connection: &mut Connection,
        offsets: &Offsets,
    ) -> Result<bool, Trouble> {
        let sql = format!(
            "INSERT INTO {} AS stored (consumer_group, target, topic, partition, version, topic_id,
                 next_offset, refused_offsets, refusals)
             VALUES ($1, $2, $3, $4, {VERSION}, $5, $6, $7, $8)
             ON CONFLICT (consumer_group, target, topic, partition) DO UPDATE
             SET topic_id = coalesce($5, stored.topic_id), next_offset = $6, refused_offsets = $7,
                 refusals = $8
             WHERE stored.next_offset = $9",
            self.name
        );
        let (statement, client) = (&connection.prepare(&sql).await?, &connection.client);
        let write = async |partition: &InputPartition, progress: &Progress| {
            let InputPartition { group, name, topic_id } = partition;
            let Progress { stored, next, refusals } = progress;
            let (refused, refusals): (Vec<i64>, Vec<&String>) = refusals.iter().unzip();
            let (group, topic, number) = (&**group, name.topic(), name.partition());
            let target = &self.target;
            client
                .execute(
                    statement,
                    &[&group, target, &topic, &number, topic_id, next, &refused, &refusals, stored],
                )
                .await
        };
        let writes = Vec::from_iter(offsets.iter().map(|(name, progress)| write(name, progress)));
        Ok(!futures_util::future::try_join_all(writes).await?.contains(&0))
    }

    /// For a partition that would be read from `start`, although it is only written up to `next`.
    pub(super) fn gap(&self, partition: &InputPartition, next: i64, start: i64) -> Trouble {
        let (InputPartition { group, name, .. }, Self { name: offsets, target }) =
            (partition, self);
        Trouble::Fatal(format!(
            "{target} has {name} up to offset {next}, but the group {group} is at offset {start}\n  \
             hint: if the database was restored, move the group back with `kajaq groups reset`; to \
             leave those records out, delete the partition's row from {offsets}"
        ))
    }
}
