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

type Opened = (Connection, Table, Option<OffsetsTable>);

impl Settings {
    /// Connects, however long that takes. Cancel-safe.
    async fn open(&self) -> Result<Opened, Error> {
        let mut backoff = connection::backoff();
        loop {
            match self.try_open().await {
                Ok(opened) => return Ok(opened),
                Err(trouble) => self.server.wait_out(trouble, &mut backoff).await?,
            }
        }
    }

    async fn try_open(&self) -> Result<Opened, Trouble> {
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
            let (connection, table, offsets) = settings.open().await?;
            let writer =
                Writer::new(settings.clone(), connection, offsets, options.stops_at_bad_data);
            Ok(Arc::new(Postgres {
                settings,
                table: Mutex::new((Arc::new(table), Instant::now(), Arc::default())),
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
    /// With when it was described, and the fields that it then had no column for.
    table: Mutex<(Arc<Table>, Instant, Arc<BTreeSet<String>>)>,
    /// For describing it again, while the writer's connection is busy.
    catalog: Mutex<Option<Connection>>,
    queue: mpsc::UnboundedSender<Write>,
    room: Arc<Semaphore>,
    _writer: Task,
}

impl Postgres {
    async fn accept(
        &self,
        records: Records,
        position: Option<Position>,
    ) -> Result<Accepted, Failure> {
        self.refresh().await;
        let (table, described, missing) = lock(&self.table).clone();
        let (mut rows, mut records) = self.convert(records, table).await?;
        // The column may have been added since.
        let is_known = rows.unknown_fields.is_subset(&missing);
        if !rows.unknown_fields.is_empty() && (!is_known || described.elapsed() >= DESCRIBE_PERIOD)
        {
            let table = Arc::new(self.settings.open().await?.1);
            (rows, records) = self.convert(records, table.clone()).await?;
            let missing = Arc::new(std::mem::take(&mut rows.unknown_fields));
            *lock(&self.table) = (table, Instant::now(), missing);
        }
        let room = self.room.clone().acquire_many_owned(rows.size().min(MAX_QUEUED_BYTES) as u32);
        let (room, (reply, ack)) = (room.await.ok(), Reply::new());
        // If the writer is gone, the write is dropped unanswered, and so fails.
        let _ = self.queue.send(Write { rows, position, reply, room });
        Ok((records, ack))
    }

    /// Statements name the types of the columns, so an old description would round or refuse what a
    /// widened column holds. After a failure it stays, and the writer meets any trouble that matters.
    async fn refresh(&self) {
        let described = lock(&self.table).1;
        if described.elapsed() < REFRESH_PERIOD {
            return;
        }
        let outcome = self.describe().await;
        let mut known = lock(&self.table);
        known.1 = Instant::now();
        if let Ok(table) = outcome {
            known.0 = Arc::new(table);
        }
    }

    async fn describe(&self) -> Result<Table, Trouble> {
        let kept = lock(&self.catalog).take();
        let connection = match kept.filter(|it| !it.client.is_closed()) {
            Some(connection) => connection,
            None => self.settings.server.connect().await?,
        };
        let table = Table::describe(&connection, &self.settings).await?;
        *lock(&self.catalog) = Some(connection);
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
