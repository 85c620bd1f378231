//! The MongoDB output: one document per key.
//!
//! One piece is written at a time, and of each key only its last record. That keeps the order per
//! key, and makes every command safe to send again.

mod codes;
mod document;

use std::collections::HashMap;
use std::time::Duration;

use mongodb::bson::{Bson, Document, doc};
use mongodb::error::ErrorKind as Kind;
use mongodb::options::{Acknowledgment, ClientOptions, ConnectionString};
use mongodb::{Client, Database};

use self::document::Write;
use super::blocking;
use super::settle::Refusals;
use crate::client::internal::Backoff;
use crate::client::internal::Secret;
use crate::jq::Tape;
use crate::pipeline::error::{BadData, Error, ErrorKind};
use crate::pipeline::format::Format;
use crate::pipeline::records::Records;

/// Well within the server's 16 MiB and 100,000 writes for a command.
const MAX_COMMAND_BYTES: usize = 8 << 20;

#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) url: Secret,
    pub(crate) database: String,
    pub(crate) collection: String,
    pub(crate) key_format: Format,
}

/// What is wrong with a connection string, in words that do not repeat it.
pub(crate) fn check_url(url: &str) -> Result<(), (&'static str, &'static str)> {
    if url.starts_with("mongodb+srv:") {
        return Err((
            "mongodb+srv is not supported",
            "list the hosts, as in mongodb://one,two/?tls=true",
        ));
    }
    let malformed =
        ("is not a connection string", "write it as mongodb://USER:PASSWORD@HOST:27017/?OPTIONS");
    match ConnectionString::parse(url)
        .map_err(|_| malformed)?
        .write_concern
        .and_then(|concern| concern.w)
    {
        Some(Acknowledgment::Nodes(0)) => Err((
            "with w=0 nothing is acknowledged, so records can be lost",
            "remove it, or set it to majority",
        )),
        _ => Ok(()),
    }
}

pub(super) struct Collection {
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
    pub(super) async fn open(settings: &Settings) -> Result<Self, Error> {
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
    pub(super) async fn write(&self, mut records: Records) -> Result<(Records, Refusals), Error> {
        let mut refusals = Refusals::new();
        let mut candidates: Vec<usize> = (0..records.len()).collect();
        while !candidates.is_empty() {
            let key_format = self.settings.key_format;
            let round;
            (round, records) =
                blocking(move || Ok((Round::plan(&records, &candidates, key_format), records)))
                    .await?;
            let Round { writes, mut superseded, unfit } = round;
            refusals.extend(unfit);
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
            refusals.extend(refused);
        }
        refusals.sort_by_key(|(index, _)| *index);
        Ok((records, refusals))
    }

    async fn send(&self, verb: &str, list: &str, writes: Vec<Write>) -> Result<Refusals, Error> {
        let (mut refusals, mut writes) = (Refusals::new(), writes.into_iter().peekable());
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
                refusals
                    .push((*index, BadData::new(format_args!("MongoDB refused it: {message}"))));
            }
        }
        Ok(refusals)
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
    unfit: Refusals,
}

impl Round {
    fn plan(records: &Records, candidates: &[usize], key_format: Format) -> Self {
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
