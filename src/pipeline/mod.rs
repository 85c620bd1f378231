//! Pipelines: read records, reshape them with jq, write them, and lose none.
//!
//! `docs/reference/pipelines.md` describes the configuration, and `docs/reference/guarantees.md` what is promised.
//!
//! ```no_run
//! use kajaq::pipeline::Pipeline;
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let pipeline = Pipeline::from_file("social.yaml")?.until_end(true);
//! let status = pipeline.run().await?;
//! println!("{} records in, {} out", status.records_in, status.records_out);
//! # Ok(())
//! # }
//! ```

mod blocking;
mod builder;
mod codec;
mod config;
mod coordinator;
pub mod custom;
mod dead_letter;
mod debezium;
mod definition;
mod delivery;
mod error;
mod http;
mod load;
mod meter;
mod monitor;
mod operator;
mod pipe;
mod processor;
#[doc(hidden)]
pub mod record_view;
mod records;
mod retry;
mod runtime;
mod sink;
mod source;
#[doc(hidden)]
pub mod supervisor;
mod tables;
mod task;
mod topology;
#[doc(hidden)]
pub mod transcoder;
#[doc(hidden)]
pub mod trial;
mod worker;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

pub use config::{ConfigError, Diagnostic};
pub use error::{Error, ErrorKind};
pub use load::schema;
pub use monitor::{Monitor, Status};
pub use pipe::Pipe;

use self::config::Purpose;
use self::custom::Components;
use self::definition::Definition;
use self::load::Loaded;
use self::monitor::Board;
use self::worker::Threads;

/// A checked and compiled pipeline, ready to run. Making one contacts no broker.
pub struct Pipeline {
    definition: Arc<Definition>,
    notes: Vec<Diagnostic>,
    monitor: Monitor,
    until_end: bool,
}

impl Pipeline {
    /// Reads a configuration file, with blocking I/O. `${NAME}` comes from the environment.
    pub fn from_file(path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        let Loaded { definition, notes, .. } =
            load::load(path.as_ref(), &environment, Purpose::Run)?;
        Ok(Self::new(definition, notes))
    }

    /// Checks a configuration file as `kajaq lint` does, and gives the remarks on it. The files of
    /// its secrets need not be there.
    pub fn lint(path: impl AsRef<Path>) -> Result<Vec<Diagnostic>, ConfigError> {
        load::load(path.as_ref(), &environment, Purpose::Lint).map(|loaded| loaded.notes)
    }

    /// Reads a configuration. `${NAME}` comes from the environment.
    pub fn from_yaml(yaml: &str) -> Result<Self, ConfigError> {
        Self::from_yaml_with(yaml, environment)
    }

    /// Reads a configuration, and asks `variable` for each `${NAME}`.
    pub fn from_yaml_with(
        yaml: &str,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, ConfigError> {
        let (definition, notes) = load::parse(yaml.as_bytes(), &variable)?;
        Ok(Self::new(definition, notes))
    }

    /// As [`from_file`](Self::from_file), with processors and outputs of your own.
    pub fn from_file_with_components(
        path: impl AsRef<Path>,
        components: &Components,
    ) -> Result<Self, ConfigError> {
        let (path, custom) = (path.as_ref(), components.0.clone());
        let Loaded { definition, notes, .. } =
            load::load_with(path, &environment, Purpose::Run, custom)?;
        Ok(Self::new(definition, notes))
    }

    /// As [`from_yaml`](Self::from_yaml), with processors and outputs of your own.
    pub fn from_yaml_with_components(
        yaml: &str,
        components: &Components,
    ) -> Result<Self, ConfigError> {
        let (definition, notes) =
            load::parse_with(yaml.as_bytes(), &environment, components.0.clone())?;
        Ok(Self::new(definition, notes))
    }

    fn new(definition: Definition, notes: Vec<Diagnostic>) -> Self {
        let monitor = Monitor::new(definition.meters.clone(), definition.lookup_tables());
        Self { definition: Arc::new(definition), notes, monitor, until_end: false }
    }

    /// Makes the run end once the group has caught up with the end offsets seen at the start.
    pub fn until_end(self, until_end: bool) -> Self {
        Self { until_end, ..self }
    }

    /// Remarks on settings that work, but cost speed, have no effect, or
    /// [probably do not do what was meant](Diagnostic::is_warning). A run logs them.
    pub fn notes(&self) -> &[Diagnostic] {
        &self.notes
    }

    /// Whether the results go to standard output.
    pub fn writes_to_stdout(&self) -> bool {
        self.definition.sink.is_stdout()
    }

    /// A handle for watching the run.
    pub fn monitor(&self) -> Monitor {
        self.monitor.clone()
    }

    /// Runs until the inputs end or something fails. Needs a tokio runtime with I/O and time.
    ///
    /// Cancelling this is like a crash: nothing is lost, but at-least-once delivery may repeat
    /// records. [`run_until`](Self::run_until) stops cleanly.
    pub async fn run(self) -> Result<Status, Error> {
        self.run_until(std::future::pending::<()>()).await
    }

    /// As [`run`](Self::run), but once `stop` completes, this finishes what is on its way to the
    /// output, commits it, leaves the group and returns. Cancelling it is like a crash.
    pub async fn run_until(self, stop: impl Future) -> Result<Status, Error> {
        let _server = match self.definition.http_address {
            Some(address) => Some(http::serve(address, Board::of_one(self.monitor())).await?),
            None => None,
        };
        self.run_on(None, stop).await
    }

    async fn run_on(self, threads: Option<Threads>, stop: impl Future) -> Result<Status, Error> {
        for note in &self.notes {
            match note.is_warning() {
                true => tracing::warn!("{note}"),
                false => tracing::info!("{note}"),
            }
        }
        let stop = async { drop(stop.await) };
        let lacks_cluster = self.definition.lacks_cluster();
        runtime::run(self.definition, self.monitor.clone(), self.until_end, threads, stop)
            .await
            .map_err(|error| if lacks_cluster { error.without_dead_letters() } else { error })?;
        Ok(self.monitor.status())
    }
}

impl fmt::Debug for Pipeline {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Pipeline")
            .field("until_end", &self.until_end)
            .finish_non_exhaustive()
    }
}

fn environment(name: &str) -> Option<String> {
    std::env::var(name).ok()
}
