//! The MongoDB output: one document per key.
//!
//! One write is sent at a time, and of each key only its last record. That keeps the order per
//! key, and makes every command safe to send again.

mod codes;
mod config;
mod document;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use mongodb::bson::{Bson, Document, doc};
use mongodb::error::ErrorKind as Kind;
use mongodb::options::{Acknowledgment, ClientOptions};
use mongodb::{Client, Database};

pub(super) use self::config::read;
use self::document::Write;
use super::{Accepted, OpenOptions, Rejections, Sink, SinkConfig, answered};
use crate::client::internal::{Backoff, Secret};
use crate::jq::Tape;
use crate::pipeline::blocking::blocking;
use crate::pipeline::codec::Plain;
use crate::pipeline::coordinator;
use crate::pipeline::error::{BadData, BoxFuture, Error, ErrorKind};
use crate::pipeline::records::Records;

/// Well within the server's 16 MiB and 100,000 writes for a command.
const MAX_COMMAND_BYTES: usize = 8 << 20;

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
    async fn store(&self, mut records: Records) -> Result<(Records, Rejections), Error> {
        let mut rejections = Rejections::new();
        let mut candidates: Vec<usize> = (0..records.len()).collect();
        while !candidates.is_empty() {
            let key_format = self.settings.key_format;
            let round;
            (round, records) =
                blocking(move || Ok((Round::plan(&records, &candidates, key_format), records)))
                    .await?;
            let Round { writes, mut superseded, unfit } = round;
            rejections.extend(unfit);
            // Deletes first, so that they free what a unique index holds.
            let (deletes, updates): (Vec<_>, _) =
                writes.into_iter().partition(|write| write.is_delete);
            let mut refused = self.send("delete", "deletes", deletes).await?;
            refused.extend(self.send("update", "updates", updates).await?);
            // Where the last record of a key was refused, the one before it must stand.
            candidates = refused
                .iter()
                .filter_map(|(index, _)| superseded.remove(index))
                .flatten()
                .collect();
            candidates.sort_unstable();
            rejections.extend(refused);
        }
        rejections.sort_by_key(|(index, _)| *index);
        Ok((records, rejections))
    }

    async fn send(&self, verb: &str, list: &str, writes: Vec<Write>) -> Result<Rejections, Error> {
        let (mut rejections, mut writes) = (Rejections::new(), writes.into_iter().peekable());
        while writes.peek().is_some() {
            let (mut size, mut indexes, mut statements) = (0, Vec::new(), Vec::new());
            while let Some(write) =
                writes.next_if(|write| size == 0 || size + write.size <= MAX_COMMAND_BYTES)
            {
                size += write.size;
                indexes.push(write.index);
                statements.push(Bson::from(write.statement));
            }
            let mut command = doc! {verb: &self.settings.collection, "ordered": false};
            command.insert("writeConcern", self.write_concern.clone());
            command.insert(list, statements);
            for (place, message) in self.persist(command).await? {
                let index = indexes
                    .get(place)
                    .ok_or_else(|| fatal("it refused a write that was not sent"))?;
                rejections
                    .push((*index, BadData::new(format_args!("MongoDB refused it: {message}"))));
            }
        }
        Ok(rejections)
    }

    /// Sends `command` until it is acknowledged. Gives the place of each refused write, and why.
    async fn persist(&self, command: Document) -> Result<Vec<(usize, String)>, Error> {
        let mut backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(2));
        loop {
            let reply = self.database.run_command(command.clone()).await;
            match reply.map_err(classify).and_then(|reply| refused_writes(&reply)) {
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

/// The last record of each key that can be made a write.
#[derive(Default)]
struct Round {
    writes: Vec<Write>,
    /// By the index of a write, the earlier records of its key.
    superseded: HashMap<usize, Vec<usize>>,
    unfit: Rejections,
}

impl Round {
    fn plan(records: &Records, candidates: &[usize], key_format: Plain) -> Self {
        let (mut round, mut tape, mut last_of_key) =
            (Self::default(), Tape::default(), HashMap::new());
        for &index in candidates.iter().rev() {
            let record = records.get(index);
            let planned = document::id(&record, key_format, &mut tape).and_then(|id| {
                let write = document::write(index, &record, &id, &mut tape)?;
                Ok((doc! {"": id}.to_vec().map_err(|error| error.to_string())?, write))
            });
            match planned {
                Err(problem) => {
                    round.unfit.push((index, BadData::new(format_args!("for MongoDB, {problem}"))))
                }
                Ok((key, write)) => match *last_of_key.entry(key).or_insert(index) {
                    last if last == index => round.writes.push(write),
                    last => round.superseded.entry(last).or_default().push(index),
                },
            }
        }
        round.writes.reverse();
        round
    }
}

fn classify(error: mongodb::error::Error) -> Failure {
    match &*error.kind {
        Kind::Command(command) => by_code(command.code, command.message.clone()),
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

fn refused_writes(reply: &Document) -> Result<Vec<(usize, String)>, Failure> {
    let describe = |error: &Document| {
        let message = error.get_str("errmsg").unwrap_or_default().chars().take(500).collect();
        (error.get_i32("code").unwrap_or_default(), message)
    };
    if let Ok((code, message)) = reply.get_document("writeConcernError").map(describe) {
        return Err(by_code(code, message));
    }
    let errors = reply.get_array("writeErrors").into_iter().flatten().filter_map(Bson::as_document);
    let refusal = |error: &Document| match (describe(error), error.get_i32("index")) {
        ((code, message), Ok(place)) if codes::is_refusal(code) => Ok((place as usize, message)),
        ((code, message), _) => Err(by_code(code, message)),
    };
    errors.map(refusal).collect()
}

fn fatal(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Service, format_args!("MongoDB: {cause}"))
}
