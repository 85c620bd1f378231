//! The `file` output with a `directory`: files that appear whole once they are large or old enough.
//!
//! A record is acknowledged once an open file has it, and the open files are synced before each
//! commit. So no input waits for a file to close. After a crash, any process on the directory
//! completes the files with what was synced.

mod config;
mod staging;
mod writer;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use kajaq_protocol::compression::Codec;

pub(super) use self::config::Keys;
use self::staging::Trouble;
use self::writer::{Write, Writer};
use super::{Accepted, OpenOptions, Sink, SinkConfig, answered};
use crate::client::internal::{Backoff, Task, lock};
use crate::pipeline::blocking::blocking;
use crate::pipeline::coordinator::Failure;
use crate::pipeline::error::{BoxFuture, Error};
use crate::pipeline::processor::{OutputRules, ProcessorConfig};
use crate::pipeline::records::Records;
use crate::pipeline::retry::OutageLog;

/// How often files are synced although no commit asks for it, and their age is checked.
const SYNC_PERIOD: Duration = Duration::from_secs(1);
/// How often the files of processes that have died are looked for.
const RECOVERY_PERIOD: Duration = Duration::from_secs(10);

struct RollingConfig {
    settings: Arc<Settings>,
    addressing: Option<Arc<dyn ProcessorConfig>>,
}

struct Settings {
    directory: PathBuf,
    max_size: u64,
    max_age: Duration,
    codec: Codec,
    extension: String,
    envelope: bool,
}

impl SinkConfig for RollingConfig {
    fn open<'a>(&'a self, _: &'a OpenOptions) -> BoxFuture<'a, Result<Arc<dyn Sink>, Error>> {
        let settings = self.settings.clone();
        Box::pin(async move {
            let files = Arc::new(blocking(|| Files::open(settings)).await?);
            files.persist((), |writer, ()| writer.recover()).await?;
            Ok(Arc::new(Rolling { _upkeep: Task::spawn(files.clone().keep_up()), files }) as _)
        })
    }

    fn processors(&self) -> Vec<Arc<dyn ProcessorConfig>> {
        self.addressing.iter().cloned().collect()
    }

    fn rules(&self) -> OutputRules {
        OutputRules { single_line: !self.settings.envelope, ..OutputRules::default() }
    }
}

struct Rolling {
    files: Arc<Files>,
    _upkeep: Task,
}

impl Sink for Rolling {
    fn write(&self, records: Records) -> BoxFuture<'_, Result<Accepted, Failure>> {
        Box::pin(async {
            let write = Write { records, next: 0, rejections: Vec::new() };
            let write = self.files.persist(write, Writer::write).await?;
            Ok((write.records, answered(write.rejections)))
        })
    }

    fn sync(&self) -> BoxFuture<'_, Result<(), Error>> {
        Box::pin(self.files.persist((), |writer, ()| writer.sync()))
    }

    fn close(&self) -> BoxFuture<'_, Result<(), Error>> {
        Box::pin(self.files.persist((), |writer, ()| {
            writer.publish_due(true)?;
            writer.recover()
        }))
    }
}

struct Files {
    settings: Arc<Settings>,
    writer: Mutex<Writer>,
    /// Once it is set, nothing more is written or said to be synced.
    failure: OnceLock<Error>,
    outages: OutageLog,
}

impl Files {
    fn open(settings: Arc<Settings>) -> Result<Self, Error> {
        let writer = Writer::open(settings.clone());
        let writer = Mutex::new(writer.map_err(|it| Error::io(settings.directory.display(), it))?);
        Ok(Self { settings, writer, failure: OnceLock::new(), outages: OutageLog::default() })
    }

    /// Repeats `step` on a blocking thread for as long as an outage lasts.
    async fn persist<T: Send + 'static>(
        self: &Arc<Self>,
        mut value: T,
        step: fn(&mut Writer, &mut T) -> Result<(), Trouble>,
    ) -> Result<T, Error> {
        let mut backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(2));
        loop {
            let files = self.clone();
            match blocking(move || Ok((files.attempt(&mut value, step)?, value))).await? {
                (true, done) => return Ok(done),
                (false, unfinished) => value = unfinished,
            }
            backoff.wait().await;
        }
    }

    /// Returns whether the step is done.
    fn attempt<T>(
        &self,
        value: &mut T,
        step: fn(&mut Writer, &mut T) -> Result<(), Trouble>,
    ) -> Result<bool, Error> {
        let (mut writer, directory) = (lock(&self.writer), self.settings.directory.display());
        self.failure.get().cloned().map_or(Ok(()), Err)?;
        match step(&mut writer, value) {
            Ok(()) => Ok(true),
            Err(Trouble::Outage(cause)) => {
                self.outages.note(format_args!("write to {directory}"), cause);
                Ok(false)
            }
            Err(Trouble::Fatal(cause)) => {
                Err(self.failure.get_or_init(|| Error::io(directory, cause)).clone())
            }
        }
    }

    /// A failure here also fails the next write, commit or stop.
    async fn keep_up(self: Arc<Self>) {
        let mut recovered = Instant::now();
        let error = loop {
            tokio::time::sleep(SYNC_PERIOD.min(self.settings.max_age)).await;
            let step = self.persist(recovered, |writer, recovered| {
                writer.publish_due(false)?;
                if recovered.elapsed() >= RECOVERY_PERIOD {
                    writer.recover()?;
                    *recovered = Instant::now();
                }
                writer.sync()
            });
            match step.await {
                Ok(at) => recovered = at,
                Err(error) => break error,
            }
        };
        tracing::error!("{error}");
    }
}
