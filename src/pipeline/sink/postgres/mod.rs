//! The `postgres` output: appends by `COPY`, or upserts and deletes by a primary key.
//!
//! A write is made into rows at once, while the server is busy with the ones before it.

mod config;
mod connection;
mod offsets;
mod plan;
mod rows;
mod table;
#[cfg(feature = "tls")]
mod tls;
mod value;
mod writer;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::sync::{Semaphore, mpsc};

pub(super) use self::config::read;
use self::connection::{Connection, Server, Trouble};
use self::offsets::OffsetsTable;
use self::rows::Rows;
use self::table::Table;
use self::writer::{Write, Writer};
use super::reply::Reply;
use super::{Accepted, OpenOptions, Position, Sink, SinkConfig};
use crate::client::internal::{Task, lock};
use crate::pipeline::blocking::blocking;
use crate::pipeline::coordinator::Failure;
use crate::pipeline::error::{BoxFuture, Error};
use crate::pipeline::records::Records;

/// The most that waits for the next transaction.
const MAX_QUEUED_BYTES: usize = 4 << 20;
/// How often a field that is known to have no column makes the catalog be read again.
const DESCRIBE_PERIOD: Duration = Duration::from_millis(250);
/// How often it is read again otherwise, while there are writes.
const REFRESH_PERIOD: Duration = Duration::from_secs(1);

struct PostgresConfig(Arc<Settings>);

struct Settings {
    server: Server,
    table: String,
    primary_key: Vec<String>,
    column: Option<String>,
    ignores_unknown_fields: bool,
    has_json_keys: bool,
    /// Set under exactly-once.
    offsets_table: Option<String>,
}

impl Settings {
    async fn open(&self) -> Result<(Connection, Table, Option<OffsetsTable>), Trouble> {
        let connection = self.server.connect().await?;
        let table = Table::describe(&connection, self).await?;
        let offsets = match &self.offsets_table {
            Some(name) => Some(OffsetsTable::open(&connection, name, &table.name).await?),
            None => None,
        };
        Ok((connection, table, offsets))
    }
}

impl SinkConfig for PostgresConfig {
    fn open<'a>(&'a self, options: &'a OpenOptions) -> BoxFuture<'a, Result<Arc<dyn Sink>, Error>> {
        Box::pin(async {
            let (settings, (queue, writes)) = (self.0.clone(), mpsc::unbounded_channel());
            let (connection, table, offsets) = settings.server.retry(|| settings.open()).await?;
            let writer =
                Writer::new(settings.clone(), connection, offsets, options.stops_at_bad_data);
            Ok(Arc::new(Postgres {
                settings,
                description: Mutex::new(Description {
                    table: Arc::new(table),
                    read_at: Instant::now(),
                    attempted_at: Instant::now(),
                    unknown_fields: Arc::default(),
                }),
                catalog: Mutex::default(),
                queue,
                room: Arc::new(Semaphore::new(MAX_QUEUED_BYTES)),
                _writer: Task::spawn(writer.run(writes)),
            }) as _)
        })
    }

    fn overwrites(&self) -> bool {
        !self.0.primary_key.is_empty()
    }

    fn stores_offsets(&self) -> bool {
        self.0.offsets_table.is_some()
    }
}

struct Postgres {
    settings: Arc<Settings>,
    description: Mutex<Description>,
    /// For describing the table again, while the writer's connection is busy.
    catalog: Mutex<Option<Connection>>,
    queue: mpsc::UnboundedSender<Write>,
    room: Arc<Semaphore>,
    _writer: Task,
}

/// What the catalog last said about the table.
#[derive(Clone)]
struct Description {
    table: Arc<Table>,
    read_at: Instant,
    /// Later than `read_at` during an outage.
    attempted_at: Instant,
    /// The fields for which a column was last looked for, and not found.
    unknown_fields: Arc<BTreeSet<String>>,
}

impl Postgres {
    async fn accept(
        &self,
        records: Records,
        position: Option<Position>,
    ) -> Result<Accepted, Failure> {
        // Statements name the types of the columns, so an old description would round or refuse
        // what a widened column holds. After a failure, the writer meets any trouble that matters.
        let attempted_at = lock(&self.description).attempted_at;
        if attempted_at.elapsed() >= REFRESH_PERIOD && self.describe().await.is_err() {
            lock(&self.description).attempted_at = Instant::now();
        }
        let Description { table, read_at, unknown_fields, .. } = lock(&self.description).clone();
        let (mut rows, mut records) = self.convert(records, table).await?;
        // The column may have been added since, so only a current description rejects a record.
        let is_current =
            rows.unknown_fields.is_subset(&unknown_fields) && read_at.elapsed() < DESCRIBE_PERIOD;
        if !rows.unknown_fields.is_empty() && !is_current {
            let table = self.settings.server.retry(|| self.describe()).await?;
            (rows, records) = self.convert(records, table).await?;
            let unknown_fields = std::mem::take(&mut rows.unknown_fields);
            lock(&self.description).unknown_fields = Arc::new(unknown_fields);
        }
        let room = self.room.clone().acquire_many_owned(rows.size().min(MAX_QUEUED_BYTES) as u32);
        let (room, (reply, ack)) = (room.await.ok(), Reply::new());
        // If the writer is gone, the write is dropped unanswered, and so fails.
        let _ = self.queue.send(Write { rows, position, reply, room });
        Ok((records, ack))
    }

    /// Reads the table's description again, and keeps it. After an error, the connection is gone.
    async fn describe(&self) -> Result<Arc<Table>, Trouble> {
        let kept = lock(&self.catalog).take();
        let connection = match kept.filter(|it| !it.client.is_closed()) {
            Some(connection) => connection,
            None => self.settings.server.connect().await?,
        };
        let table = Arc::new(Table::describe(&connection, &self.settings).await?);
        *lock(&self.catalog) = Some(connection);
        let (mut known, now) = (lock(&self.description), Instant::now());
        (known.table, known.read_at, known.attempted_at) = (table.clone(), now, now);
        Ok(table)
    }

    async fn convert(&self, records: Records, table: Arc<Table>) -> Result<(Rows, Records), Error> {
        let settings = self.settings.clone();
        blocking(move || Ok((Rows::of(&records, &table, &settings), records))).await
    }
}

impl Sink for Postgres {
    fn write(&self, records: Records) -> BoxFuture<'_, Result<Accepted, Failure>> {
        Box::pin(self.accept(records, None))
    }

    fn write_at(&self, records: Records, at: Position) -> BoxFuture<'_, Result<Accepted, Failure>> {
        Box::pin(self.accept(records, Some(at)))
    }
}
