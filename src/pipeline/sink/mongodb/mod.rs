//! The MongoDB output: one document per key.
//!
//! One command is sent at a time, and each is safe to send again. Documents are written in the order
//! of their records, because a unique index makes the writes of one key depend on those of another.

mod codes;
mod config;
mod document;
mod plan;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use mongodb::bson::{Bson, Document, doc};
use mongodb::error::ErrorKind as Kind;
use mongodb::options::{Acknowledgment, ClientOptions};
use mongodb::{Client, Database};

pub(super) use self::config::read;
use self::document::Write;
use self::plan::Plan;
use super::{Accepted, OpenOptions, Rejections, Sink, SinkConfig, answered};
use crate::client::internal::{Backoff, Secret};
use crate::pipeline::blocking::blocking;
use crate::pipeline::codec::Plain;
use crate::pipeline::coordinator;
use crate::pipeline::error::{BadData, BoxFuture, Error, ErrorKind};
use crate::pipeline::records::Records;

/// Well within the server's 16 MiB and 100,000 writes for a command.
const MAX_COMMAND_BYTES: usize = 8 << 20;
/// The fewest writes to send again after one was refused.
const MIN_WINDOW: usize = 16;

#[derive(Clone)]
struct Settings {
    url: Secret,
    database: String,
    collection: String,
    key_format: Plain,
}

impl SinkConfig for Settings {
    fn open<'a>(&'a self, _: &'a OpenOptions) -> BoxFuture<'a, Result<Arc<dyn Sink>, Error>> {
        Box::pin(async { Ok(Arc::new(Collection::open(self).await?) as _) })
    }

    fn overwrites(&self) -> bool {
        true
    }
}

impl Sink for Collection {
    fn write(&self, records: Records) -> BoxFuture<'_, Result<Accepted, coordinator::Failure>> {
        Box::pin(async {
            let (records, rejections) = self.store(records).await?;
            Ok((records, answered(rejections)))
        })
    }
}

struct Collection {
    settings: Settings,
    database: Database,
    write_concern: Document,
}

/// A write that MongoDB did not take.
struct Refusal {
    code: i32,
    message: String,
}

enum Failure {
    Outage(String),
    Fatal(String),
}

impl Collection {
    /// Connects, however long that takes. Cancel-safe.
    async fn open(settings: &Settings) -> Result<Self, Error> {
        let mut options =
            ClientOptions::parse(settings.url.expose()).await.map_err(|error| fatal(error.kind))?;
        // Only so that an outage is logged soon: it is waited out whatever this says.
        options.server_selection_timeout.get_or_insert(Duration::from_secs(5));
        options.app_name.get_or_insert_with(|| "kajaq".to_owned());
        let mut concern = options.write_concern.clone().unwrap_or_default();
        concern.w.get_or_insert(Acknowledgment::Majority);
        let write_concern = mongodb::bson::serialize_to_document(&concern).map_err(fatal)?;
        let database = Client::with_options(options)
            .map_err(|error| fatal(error.kind))?
            .database(&settings.database);
        let collection = Self { settings: settings.clone(), database, write_concern };
        collection.persist(doc! {"ping": 1}).await?;
        Ok(collection)
    }

    /// Returns once every record is acknowledged or refused. If cancelled, some may be written.
    async fn store(&self, records: Records) -> Result<(Records, Rejections), Error> {
        let key_format = self.settings.key_format;
        let (Plan { deletes, updates, mut rejections }, records) =
            blocking(move || Ok((Plan::new(&records, key_format), records))).await?;
        // By key, the index of the record that its document comes from.
        let mut stored = HashMap::new();
        let mut refused = self.send(deletes, &mut stored).await?;
        let mut waiting = updates;
        while !waiting.is_empty() {
            let count = waiting.len();
            let (duplicates, others): (Vec<_>, Vec<_>) =
                (self.send(waiting, &mut stored).await?.into_iter())
                    .partition(|(_, refusal)| refusal.code == codes::DUPLICATE_KEY);
            refused.extend(others);
            // Records that are delivered again meet the documents of later ones. So a duplicate
            // counts only if no later record of its key was stored, and no other write frees it.
            let is_stuck = duplicates.len() == count;
            let is_latest = |it: &Write| stored.get(&it.key).is_none_or(|index| *index < it.index);
            let latest = duplicates.into_iter().filter(|(write, _)| is_latest(write));
            if is_stuck {
                refused.extend(latest);
                break;
            }
            waiting = latest.map(|(write, _)| write).collect();
        }
        rejections.extend(refused.into_iter().map(|(write, Refusal { message, .. })| {
            (write.index, BadData::new(format_args!("MongoDB refused it: {message}")))
        }));
        rejections.sort_by_key(|(index, _)| *index);
        Ok((records, rejections))
    }

    /// Applies `writes` in order, which are all deletes or all updates, and gives the refused ones.
    async fn send(
        &self,
        writes: Vec<Write>,
        stored: &mut HashMap<usize, usize>,
    ) -> Result<Vec<(Write, Refusal)>, Error> {
        let (mut writes, mut refused, mut window) =
            (VecDeque::from(writes), Vec::new(), usize::MAX);
        while let Some(first) = writes.front() {
            let (verb, list) =
                if first.is_delete { ("delete", "deletes") } else { ("update", "updates") };
            let mut size = 0;
            let fitting = writes.iter().take(window).take_while(|write| {
                size += write.size;
                size == write.size || size <= MAX_COMMAND_BYTES
            });
            let statements: Vec<_> = fitting.map(|it| Bson::from(it.statement.clone())).collect();
            let count = statements.len();
            let mut command = doc! {verb: &self.settings.collection, "ordered": true};
            command.insert("writeConcern", self.write_concern.clone());
            command.insert(list, statements);
            let (done, refusal) = match self.persist(command).await? {
                None => (count, None),
                Some((place, refusal)) if place < count => (place, Some(refusal)),
                Some(_) => return Err(fatal("it refused a write that was not sent")),
            };
            stored.extend(writes.drain(..done).map(|write| (write.key, write.index)));
            refused.extend(refusal.and_then(|refusal| Some((writes.pop_front()?, refusal))));
            // What follows a refused write is sent again, which must not take quadratic time.
            window = MIN_WINDOW.max(2 * done);
        }
        Ok(refused)
    }

    /// Sends `command` until it is acknowledged. Gives the place of the write that ended it, if any.
    async fn persist(&self, command: Document) -> Result<Option<(usize, Refusal)>, Error> {
        let mut backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(2));
        loop {
            let reply = self.database.run_command(command.clone()).await;
            match reply.map_err(|error| classify(&error)).and_then(|reply| refused_write(&reply)) {
                Ok(refused) => return Ok(refused),
                Err(Failure::Fatal(cause)) => return Err(fatal(cause)),
                Err(Failure::Outage(cause)) => {
                    tracing::warn!("cannot write to MongoDB, and will try again: {cause}")
                }
            }
            backoff.wait().await;
        }
    }
}

fn classify(error: &mongodb::error::Error) -> Failure {
    match &*error.kind {
        Kind::Command(command) => by_code(command.code, command.message.clone()),
        // The driver gives this kind to any error during a login, such as a shutdown.
        Kind::Authentication { message, .. } => {
            let source = std::error::Error::source(error);
            match source.and_then(|it| it.downcast_ref::<Box<mongodb::error::Error>>()) {
                Some(cause) => classify(cause),
                None => Failure::Fatal(message.clone()),
            }
        }
        Kind::Io(_)
        | Kind::ServerSelection { .. }
        | Kind::ConnectionPoolCleared { .. }
        | Kind::DnsResolve { .. } => Failure::Outage(error.kind.to_string()),
        other => Failure::Fatal(other.to_string()),
    }
}

fn by_code(code: i32, message: String) -> Failure {
    let message = format!("{message} (code {code})");
    if codes::is_outage(code) { Failure::Outage(message) } else { Failure::Fatal(message) }
}

fn refused_write(reply: &Document) -> Result<Option<(usize, Refusal)>, Failure> {
    let describe = |error: &Document| {
        let message = error.get_str("errmsg").unwrap_or_default().chars().take(500).collect();
        (error.get_i32("code").unwrap_or_default(), message)
    };
    if let Ok((code, message)) = reply.get_document("writeConcernError").map(describe) {
        return Err(by_code(code, message));
    }
    let mut errors =
        reply.get_array("writeErrors").into_iter().flatten().filter_map(Bson::as_document);
    let refusal = |error: &Document| match (describe(error), error.get_i32("index")) {
        ((code, message), Ok(place)) if codes::is_refusal(code) => {
            Ok((place as usize, Refusal { code, message }))
        }
        ((code, message), _) => Err(by_code(code, message)),
    };
    errors.next().map(refusal).transpose()
}

fn fatal(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Service, format_args!("MongoDB: {cause}"))
}
