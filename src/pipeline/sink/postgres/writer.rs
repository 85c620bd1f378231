//! The task that has the connection. All writes that are waiting become one transaction.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::SinkExt;
use tokio::sync::{OwnedSemaphorePermit, mpsc};

use super::Settings;
use super::connection::{Connection, Trouble, backoff};
use super::offsets::{Offsets, OffsetsTable};
use super::plan::{Step, plan};
use super::rows::{Row, Rows};
use crate::pipeline::error::{BadData, Error};
use crate::pipeline::sink::reply::Reply;
use crate::pipeline::sink::{InputPartition, Position, Rejections};

/// A commit is durable whatever the server's default, a row is refused by its own statement, and
/// a process that freezes does not keep its locks.
const BEGIN: &str = "
    BEGIN ISOLATION LEVEL READ COMMITTED;
    SELECT set_config('synchronous_commit', 'on', true)
        WHERE current_setting('synchronous_commit') = 'off';
    SET LOCAL idle_in_transaction_session_timeout = '20s';
    SET CONSTRAINTS ALL IMMEDIATE;
    SAVEPOINT part";

const COPY_CHUNK_BYTES: usize = 64 << 10;

pub(super) struct Write {
    pub(super) rows: Rows,
    /// Set under exactly-once.
    pub(super) position: Option<Position>,
    pub(super) reply: Reply,
    pub(super) room: Option<OwnedSemaphorePermit>,
}

pub(super) struct Writer {
    settings: Arc<Settings>,
    connection: Option<Connection>,
    offsets_table: Option<OffsetsTable>,
    /// Set under exactly-once if bad data stops the pipeline. A later row would move the offset
    /// past it for good, so each partition ends at its first bad record.
    ends: Option<HashMap<Arc<InputPartition>, (i64, BadData)>>,
}

/// What one attempt sends, and what it has found to be refused.
struct Attempt<'a> {
    rows: Vec<Row<'a>>,
    /// For each of `rows`, its write and its index there.
    origins: Vec<(usize, usize)>,
    /// By write.
    rejections: Vec<Rejections>,
}

impl Writer {
    pub(super) fn new(
        settings: Arc<Settings>,
        connection: Connection,
        offsets_table: Option<OffsetsTable>,
        stops_at_bad_data: bool,
    ) -> Self {
        let ends = (offsets_table.is_some() && stops_at_bad_data).then(HashMap::new);
        Self { settings, connection: Some(connection), offsets_table, ends }
    }

    pub(super) async fn run(mut self, mut queue: mpsc::UnboundedReceiver<Write>) {
        let (mut writes, mut failure) = (Vec::<Write>::new(), None);
        while queue.recv_many(&mut writes, usize::MAX).await > 0 {
            writes.iter_mut().for_each(|write| write.room = None);
            let outcome = match failure.take() {
                Some(error) => Err(error),
                None => self.persist(&writes).await,
            };
            match outcome {
                Ok(rejections) => {
                    writes.drain(..).zip(rejections).for_each(|(it, own)| it.reply.send(Ok(own)));
                }
                Err(error) => {
                    writes.drain(..).for_each(|write| write.reply.send(Err(error.clone())));
                    failure = Some(error);
                }
            }
        }
    }

    async fn persist(&mut self, writes: &[Write]) -> Result<Vec<Rejections>, Error> {
        let mut backoff = backoff();
        loop {
            match self.attempt(writes).await {
                Ok(Some(rejections)) => return Ok(rejections),
                Ok(None) => {}
                Err(trouble) => self.settings.server.wait_out(trouble, &mut backoff).await?,
            }
        }
    }

    /// `None` asks for another attempt at once. After an error, the connection is gone.
    async fn attempt(&mut self, writes: &[Write]) -> Result<Option<Vec<Rejections>>, Trouble> {
        let mut connection = match self.connection.take().filter(|it| !it.client.is_closed()) {
            Some(connection) => connection,
            None => self.settings.server.connect().await?,
        };
        connection.client.batch_execute(BEGIN).await?;
        let outcome = self.write(&mut connection, writes).await?;
        let end = if outcome.is_some() { "COMMIT" } else { "ROLLBACK" };
        connection.client.batch_execute(end).await?;
        self.connection = Some(connection);
        Ok(outcome)
    }

    async fn write(
        &mut self,
        connection: &mut Connection,
        writes: &[Write],
    ) -> Result<Option<Vec<Rejections>>, Trouble> {
        let positions = Vec::from_iter(writes.iter().filter_map(|write| write.position.as_ref()));
        let mut offsets = match &self.offsets_table {
            Some(table) => table.read(connection, &positions).await?,
            None => Offsets::new(),
        };
        let Attempt { rows, origins, mut rejections } = self.choose(writes, &mut offsets)?;
        for (at, cause) in send_all(connection, &rows, self.ends.is_some()).await? {
            let (write, index) = origins[at];
            let why = BadData::new(format_args!("PostgreSQL refused it: {cause}"));
            if let (Some(ends), Some(position)) = (&mut self.ends, &writes[write].position) {
                ends.insert(position.partition.clone(), (writes[write].rows.offset(index), why));
                return Ok(None);
            }
            rejections[write].push((index, why));
        }
        let Some(table) = &self.offsets_table else { return Ok(Some(rejections)) };
        for (Write { rows, position, .. }, rejections) in writes.iter().zip(&rejections) {
            let progress = position.as_ref().and_then(|it| offsets.get_mut(&it.partition));
            let Some(progress) = progress.filter(|_| self.ends.is_none()) else { continue };
            for (index, why) in rejections {
                let why = || format!("{why:.1000}", why = why.to_string().replace('\0', " "));
                progress.refusals.entry(rows.offset(*index)).or_insert_with(why);
            }
        }
        Ok(table.write(connection, &offsets).await?.then_some(rejections))
    }

    /// Finds the rows to send, and moves `offsets` past them.
    fn choose<'a>(
        &mut self,
        writes: &'a [Write],
        offsets: &mut Offsets,
    ) -> Result<Attempt<'a>, Trouble> {
        let (mut rows, mut origins, mut rejections) = (Vec::new(), Vec::new(), Vec::new());
        for (number, write) in writes.iter().enumerate() {
            let progress = write.position.as_ref().and_then(|it| offsets.get_mut(&it.partition));
            let next = progress.as_ref().map_or(i64::MIN, |progress| progress.next);
            let end = self.end_of(write, next);
            let mut own = Rejections::new();
            for (index, (offset, row)) in write.rows.iter().enumerate() {
                match (row, &end) {
                    _ if offset < next => {
                        let why = progress.as_ref().and_then(|it| it.refusals.get(&offset));
                        own.extend(why.map(|why| (index, BadData::new(why))));
                    }
                    (_, Some((end, why))) if offset >= *end => own.push((index, why.clone())),
                    (Err(why), _) => own.push((index, why.clone())),
                    (Ok(row), _) => {
                        rows.push(row);
                        origins.push((number, index));
                    }
                }
            }
            rejections.push(own);
            let (Some(table), Some(progress), Some(Position { partition, offsets, .. })) =
                (&self.offsets_table, progress, &write.position)
            else {
                continue;
            };
            let end = end.map_or(i64::MAX, |(offset, _)| offset);
            if next < offsets.start.min(end) {
                return Err(table.gap(partition, next, offsets.start));
            }
            if offsets.start < next && next <= offsets.end {
                tracing::info!("{} was in the table up to offset {next}", partition.name);
            }
            progress.next = next.max(offsets.end.min(end));
        }
        Ok(Attempt { rows, origins, rejections })
    }

    /// The bad record at which the partition of `write` ends, if there is one from `next` on.
    fn end_of(&mut self, write: &Write, next: i64) -> Option<(i64, BadData)> {
        let (ends, partition) = (self.ends.as_mut()?, &write.position.as_ref()?.partition);
        let mut new = write.rows.iter().filter(|(offset, _)| *offset >= next);
        let unfit = new.find_map(|(offset, row)| Some((offset, row.err()?.clone())));
        let known = ends.remove(partition).filter(|(offset, _)| *offset >= next);
        let end = known.into_iter().chain(unfit).min_by_key(|(offset, _)| *offset)?;
        ends.insert(partition.clone(), end.clone());
        Some(end)
    }
}

/// Gives each row that the server refuses, or only the first, and why. Rows that are refused
/// together are halved until those at fault are alone.
async fn send_all(
    connection: &mut Connection,
    rows: &[Row<'_>],
    only_first: bool,
) -> Result<Vec<(usize, String)>, Trouble> {
    let (mut refused, mut parts) = (Vec::new(), Vec::new());
    parts.push(0..rows.len());
    while let Some(part) = parts.pop().filter(|_| !only_first || refused.is_empty()) {
        match send(connection, &rows[part.clone()]).await {
            Ok(()) if parts.is_empty() => {}
            Ok(()) => connection.client.batch_execute("RELEASE part; SAVEPOINT part").await?,
            Err(Trouble::Refusal(cause)) => {
                connection.client.batch_execute("ROLLBACK TO part").await?;
                let middle = part.start.midpoint(part.end);
                match part.len() {
                    1 => refused.push((part.start, cause)),
                    _ => parts.extend([middle..part.end, part.start..middle]),
                }
            }
            Err(trouble) => return Err(trouble),
        }
    }
    Ok(refused)
}

async fn send(connection: &mut Connection, rows: &[Row<'_>]) -> Result<(), Trouble> {
    for Step { statement, rows } in plan(rows) {
        let statement = connection.prepare(statement).await?;
        // Only `COPY` has no parameter.
        if !statement.params().is_empty() {
            let array = [b"[", &rows.join(&b',')[..], b"]"].concat();
            connection.client.execute(&statement, &[&String::from_utf8_lossy(&array)]).await?;
            continue;
        }
        let mut copy = pin!(connection.client.copy_in(&statement).await?);
        let mut chunk = Vec::new();
        for (index, line) in rows.iter().enumerate() {
            chunk.extend_from_slice(line);
            if chunk.len() >= COPY_CHUNK_BYTES || index + 1 == rows.len() {
                copy.send(Bytes::copy_from_slice(&chunk)).await?;
                chunk.clear();
            }
        }
        copy.finish().await?;
    }
    Ok(())
}
