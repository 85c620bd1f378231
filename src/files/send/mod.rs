//! Cutting files into chunks.

pub(super) mod session;
pub(super) mod source;
pub(super) mod walk;

use std::path::PathBuf;

use self::session::{Outgoing, SendError, Session};
use super::report::Reporter;
use super::settings::with_defaults;
use super::tasks::{Stop, blocking};
use super::{Error, Event, Summary};
use crate::client::internal::check_topic_name;
use crate::client::{Acks, Admin, Config, Producer, Resource};

const DEFAULT_CHUNK_BYTES: usize = 256 * 1024;
const MAX_CHUNK_BYTES: usize = 32 << 20;

/// How often a file is read before it is given up for changing.
const ATTEMPTS: usize = 5;

const DEFAULTS: &[(&str, &str)] = &[("queue.buffering.max.kbytes", "8192"), ("linger.ms", "1")];

/// How files are laid out in the topic.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Layout {
    /// Verified chunks, in the partition that the file's name picks.
    #[default]
    Keyed,
    /// Verified chunks, over all partitions. A group may then have only one receiver.
    Spread,
    /// No headers: chunks in order, then a null value. It cannot reveal a crashed sender or a
    /// torn file.
    Plain,
}

/// Sends files to a topic as chunks, keyed by their relative names.
#[derive(Clone, Debug)]
#[must_use]
pub struct Sender {
    config: Config,
    pub(super) topic: String,
    chunk_size: usize,
    layout: Layout,
    reporter: Reporter,
}

impl Sender {
    /// A sender to `topic`.
    pub fn new(config: Config, topic: impl Into<String>) -> Self {
        let (topic, layout, reporter) = (topic.into(), Layout::default(), Reporter::default());
        Self { config, topic, chunk_size: DEFAULT_CHUNK_BYTES, layout, reporter }
    }

    /// The bytes in one record, up to 32 MiB. The default is 256 KiB.
    pub fn chunk_size(self, chunk_size: usize) -> Self {
        Self { chunk_size, ..self }
    }

    /// How files are laid out in the topic.
    pub fn layout(self, layout: Layout) -> Self {
        Self { layout, ..self }
    }

    /// Calls `listener` with each event. It should not block.
    pub fn on_event(self, listener: impl Fn(Event<'_>) + Send + Sync + 'static) -> Self {
        Self { reporter: Reporter::new(listener), ..self }
    }

    /// Sends each file under its own name, and the files below each directory under their names
    /// within it. It returns when Kafka has acknowledged them.
    ///
    /// If cancelled, it may leave an unfinished transfer, which no receiver publishes.
    pub async fn send(
        &self,
        paths: impl IntoIterator<Item = impl Into<PathBuf>>,
    ) -> Result<Summary, Error> {
        self.send_until(paths, std::future::pending::<()>()).await
    }

    /// As [`send`](Self::send), but once `stop` is ready it cancels the transfer in progress and fails.
    pub async fn send_until(
        &self,
        paths: impl IntoIterator<Item = impl Into<PathBuf>>,
        stop: impl Future,
    ) -> Result<Summary, Error> {
        let paths: Vec<PathBuf> = paths.into_iter().map(Into::into).collect();
        let (config, reporter, flag) = (self.checked_config()?, self.reporter(), Stop::default());
        let lister = reporter.clone();
        let files = blocking(move || walk::list(&paths, &lister)).await??;
        let session = self.connect(&config, reporter, &flag).await?;
        flag.relay(stop, send_all(&session, files)).await?;
        Ok(session.reporter.summary())
    }

    pub(super) fn reporter(&self) -> Reporter {
        self.reporter.for_run()
    }

    pub(super) fn checked_config(&self) -> Result<Config, Error> {
        check_topic_name(&self.topic).map_err(Error::usage)?;
        let mut config = with_defaults(&self.config, DEFAULTS)?;
        if self.layout == Layout::Plain {
            // A plain file that is given up midway spoils the next one of its name.
            config = with_defaults(&config, &[("message.timeout.ms", "0")])?;
        }
        config.validate()?;
        let guarantees = config.guarantees();
        let is_lossy = guarantees.acks != Acks::All || !guarantees.is_idempotent;
        let errors = [
            (self.chunk_size == 0, "a chunk must have at least 1 byte"),
            (self.chunk_size > MAX_CHUNK_BYTES, "a chunk may have 32 MiB at most"),
            (is_lossy, "sending files needs acks=all and enable.idempotence=true"),
            (
                config.configured_transactional_id().is_some(),
                "files are not sent with a transactional.id",
            ),
            (!config.partitions_by_key(), "use --spread, not partitioner=random"),
        ];
        match errors.into_iter().find(|(applies, _)| *applies) {
            Some((_, error)) => Err(Error::usage(error)),
            None => Ok(config),
        }
    }

    pub(super) async fn connect<'a>(
        &'a self,
        config: &Config,
        reporter: Reporter,
        stop: &'a Stop,
    ) -> Result<Session<'a>, Error> {
        let producer = Producer::connect(config).await?;
        let partitions = producer.find_destination(&self.topic, None).await?;
        if self.is_compacted(config).await == Some(true) {
            return Err(Error::usage(format_args!(
                "topic {} is compacted, which would keep only the last chunk of each file; \
                 use one with cleanup.policy=delete",
                self.topic
            )));
        }
        Ok(Session { sender: self, producer, partitions, stop, reporter })
    }

    /// Unknown to a user who may write to the topic but not read its settings.
    async fn is_compacted(&self, config: &Config) -> Option<bool> {
        let admin = Admin::connect(config).await.ok()?;
        let entries = admin.describe_configs(Resource::Topic(&self.topic)).await.ok()?;
        let policy = entries.into_iter().find(|entry| entry.name == "cleanup.policy")?.value?;
        Some(policy.contains("compact"))
    }
}

async fn send_all(session: &Session<'_>, mut files: Vec<Outgoing>) -> Result<(), Error> {
    for _ in 0..ATTEMPTS {
        let (mut rest, mut changed) = (&files[..], Vec::new());
        while !rest.is_empty() {
            let outcomes = session.round(rest).await;
            for (file, outcome) in
                rest.split_off(..outcomes.len()).into_iter().flatten().zip(outcomes)
            {
                match outcome {
                    Ok(version) => session.reporter.done("sent", &file.name, version.size),
                    Err(SendError::Changed) => changed.push(file.clone()),
                    Err(SendError::Unreadable(cause)) => session.reporter.failed(&file.name, cause),
                    Err(SendError::Stopped) => {
                        return Err(Error::running("stopped before the end"));
                    }
                    Err(SendError::Outage(error) | SendError::Fatal(error)) => return Err(error),
                }
            }
        }
        files = changed;
    }
    for file in files {
        let reason = format_args!("it changed while it was read, {ATTEMPTS} times over");
        session.reporter.failed(&file.name, reason);
    }
    Ok(())
}
