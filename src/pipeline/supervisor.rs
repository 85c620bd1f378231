//! The pipelines of one process: their threads, their HTTP servers, and replacing them as they run.
//!
//! It is public for the binary alone, and is not part of the stable API.

use std::collections::{BTreeMap, BTreeSet};
use std::net::SocketAddr;
use std::pin::pin;
use std::time::{Duration, Instant};

use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tracing::{Instrument, Span};

use super::error::{Error, ErrorKind};
use super::monitor::{Board, Monitor, Snapshot, Status};
use super::worker::Threads;
use super::{Pipeline, http};
use crate::client::internal::Task;

/// What labels a pipeline's metrics and logs. One that runs alone has none.
pub type Name = Option<String>;

/// Pipelines by name. `None` stands for one whose file has errors, which is left as it is.
pub type Wanted = BTreeMap<Name, Option<Pipeline>>;

/// Runs pipelines side by side. One that fails leaves the others running.
#[derive(Default)]
pub struct Supervisor {
    slots: BTreeMap<Name, Slot>,
    runs: JoinSet<Run>,
    threads: Threads,
    board: Board,
    /// Replaces the addresses of the pipelines.
    address: Option<SocketAddr>,
    servers: BTreeMap<SocketAddr, Task>,
}

struct Slot {
    pipeline: Pipeline,
    state: State,
}

enum State {
    /// Dropping the sender stops it.
    Running {
        _stop: oneshot::Sender<()>,
    },
    Stopping,
    Replacing(Pipeline),
    Removing,
    Finished,
    Failed,
}

struct Run {
    name: Name,
    outcome: Result<(), Error>,
    elapsed: Duration,
    /// The pipeline that it replaced, if it never got as far as reading.
    previous: Option<Pipeline>,
}

/// One run of one pipeline, which is over.
pub struct Ended {
    /// Where what is said of it belongs.
    pub span: Span,
    /// Its last figures.
    pub status: Status,
    /// How long it ran.
    pub elapsed: Duration,
    /// Why it ended, if it failed.
    pub outcome: Result<(), Error>,
    /// Whether another run has taken its place.
    pub is_replaced: bool,
}

impl Supervisor {
    /// With an `address`, that is the only one served.
    pub fn new(address: Option<SocketAddr>) -> Self {
        Self { address, ..Self::default() }
    }

    /// Starts what is new or has failed, replaces what has changed, and stops what is gone. After
    /// an error, every pipeline is as it was. Not cancel-safe.
    pub async fn apply(&mut self, wanted: Wanted) -> Result<(), Error> {
        let each = wanted.iter().filter_map(|(name, new)| {
            new.as_ref().or_else(|| self.slots.get(name).map(|slot| &slot.pipeline))
        });
        let definitions = Vec::from_iter(each.map(|pipeline| pipeline.definition.clone()));
        let inputs = definitions.iter().flat_map(|definition| &definition.inputs);
        if inputs.filter(|it| it.source.paths().is_some_and(<[_]>::is_empty)).count() > 1 {
            return Err(Error::new(ErrorKind::Io, "only one pipeline can read standard input"));
        }
        let addresses = definitions.iter().filter_map(|definition| definition.http_address);
        self.serve(self.address.map_or_else(|| addresses.collect(), |only| [only].into())).await?;

        let gone = self.slots.keys().filter(|name| !wanted.contains_key(name));
        Vec::from_iter(gone.cloned()).iter().for_each(|name| self.remove(name));
        for (name, pipeline) in wanted {
            pipeline.into_iter().for_each(|pipeline| self.update(name.clone(), pipeline));
        }
        Ok(())
    }

    /// Asks every pipeline to stop cleanly.
    pub fn stop(&mut self) {
        for slot in self.slots.values_mut().filter(|slot| slot.is_busy()) {
            slot.state = State::Stopping;
        }
    }

    /// Waits for a run to end. `None` once there is none. Cancel-safe.
    pub async fn next(&mut self) -> Option<Ended> {
        let Run { name, outcome, elapsed, previous } = match self.runs.join_next().await? {
            Ok(run) => run,
            Err(error) => std::panic::resume_unwind(error.into_panic()),
        };
        let Slot { pipeline, state } = self.slots.remove(&name)?;
        let (span, status) = (span(&name), pipeline.monitor.status());
        let has_failed = outcome.as_ref().is_err_and(|it| it.kind() != ErrorKind::OutputClosed);
        match (state, previous) {
            (State::Replacing(new), previous) => {
                self.start(name.clone(), new, previous.or(Some(pipeline)));
            }
            (State::Running { .. }, Some(previous)) if has_failed => {
                span.in_scope(|| tracing::warn!("going back to the previous configuration"));
                self.start(name.clone(), previous, None);
            }
            (State::Removing, _) => self.board.remove(&name),
            _ => {
                let trouble = has_failed.then(|| "failed".to_owned());
                pipeline.monitor.publish(Snapshot { trouble, ..Snapshot::default() });
                let state = if has_failed { State::Failed } else { State::Finished };
                self.slots.insert(name.clone(), Slot { pipeline, state });
            }
        }
        let is_replaced = self.slots.get(&name).is_some_and(Slot::is_busy);
        Some(Ended { span, status, elapsed, outcome, is_replaced })
    }

    /// The names of the pipelines whose last run has failed.
    pub fn failed(&self) -> Vec<&str> {
        let failed = self.slots.iter().filter(|(_, slot)| matches!(slot.state, State::Failed));
        failed.map(|(name, _)| name.as_deref().unwrap_or_default()).collect()
    }

    /// Those of the current runs.
    pub fn monitors(&self) -> Vec<Monitor> {
        self.board.monitors()
    }

    async fn serve(&mut self, addresses: BTreeSet<SocketAddr>) -> Result<(), Error> {
        for address in &addresses {
            if !self.servers.contains_key(address) {
                self.servers.insert(*address, http::serve(*address, self.board.clone()).await?);
            }
        }
        self.servers.retain(|address, _| addresses.contains(address));
        Ok(())
    }

    fn remove(&mut self, name: &Name) {
        let _entered = span(name).entered();
        tracing::info!("its file is gone");
        match self.slots.get_mut(name) {
            Some(slot) if slot.is_busy() => slot.state = State::Removing,
            _ => {
                self.slots.remove(name);
                self.board.remove(name);
            }
        }
    }

    fn update(&mut self, name: Name, new: Pipeline) {
        let _entered = span(&name).entered();
        let Some(slot) = self.slots.get_mut(&name) else { return self.start(name, new, None) };
        let old = &slot.pipeline.definition;
        match slot.state {
            State::Running { .. } | State::Finished
                if old.fingerprint == new.definition.fingerprint =>
            {
                tracing::info!("the configuration is unchanged");
            }
            _ if old.inputs.iter().any(|input| input.source.paths().is_some()) => {
                tracing::warn!("not reloaded, since it would read its files from the start again");
            }
            State::Finished | State::Failed => self.start(name, new, None),
            _ => {
                tracing::info!("restarting with the new configuration");
                slot.state = State::Replacing(new);
            }
        }
    }

    fn start(&mut self, name: Name, pipeline: Pipeline, mut previous: Option<Pipeline>) {
        let Pipeline { definition, notes, until_end, .. } = pipeline;
        let monitor = Monitor::new(definition.meters.clone(), definition.lookup_tables());
        let pipeline =
            Pipeline { definition: definition.clone(), notes, monitor: monitor.clone(), until_end };
        let kept = Pipeline { definition, notes: Vec::new(), monitor: monitor.clone(), until_end };
        let (_stop, stopped) = oneshot::channel();
        self.slots.insert(name.clone(), Slot { pipeline: kept, state: State::Running { _stop } });
        self.board.insert(name.clone(), monitor.clone());
        let (threads, span) = (name.is_some().then(|| self.threads.clone()), span(&name));
        let run = async move {
            let (began, mut run) = (Instant::now(), pin!(pipeline.run_on(threads, stopped)));
            let outcome = tokio::select! {
                biased;
                () = monitor.started() => {
                    previous = None;
                    run.await
                }
                outcome = &mut run => outcome,
            };
            Run { name, outcome: outcome.map(drop), elapsed: began.elapsed(), previous }
        };
        self.runs.spawn(run.instrument(span));
    }
}

impl Slot {
    fn is_busy(&self) -> bool {
        !matches!(self.state, State::Finished | State::Failed)
    }
}

fn span(name: &Name) -> Span {
    // At this level it is part of every line that is logged at all.
    name.as_ref()
        .map_or_else(Span::none, |it| tracing::error_span!(parent: None, "pipeline", pipeline = it))
}
