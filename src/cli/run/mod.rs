//! `kajaq run`, and what surrounds running pipelines: signals, reloading and the exit status.

mod report;

use std::io::{self, IsTerminal};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Instant;

use kajaq::pipeline::supervisor::{Ended, Supervisor, Wanted};
use kajaq::pipeline::trial::DryRun;
use kajaq::pipeline::{ErrorKind, Pipeline};
use tokio::runtime::{Builder, Runtime};

use self::report::ProgressLine;
use super::signals::{Hangups, Signals};
use super::{Failure, configs, logging, stdout};

pub(crate) const EXAMPLES: &str = "\
Examples:
  kajaq run orders.yaml
  kajaq run orders.yaml --until-end
  kajaq run orders.yaml --dry-run --from-beginning | head
  kajaq run pipelines/ --http 127.0.0.1:4195

SIGHUP reloads the files. SIGINT and SIGTERM stop cleanly.";

const SECOND_SIGNAL: &str = "stopped by a second signal; what is not committed will be read again";

#[derive(clap::Args, Clone, Debug)]
pub(crate) struct Arguments {
    /// The pipelines' configurations: YAML files, or directories of them
    #[arg(required = true, value_name = "CONFIG")]
    configs: Vec<PathBuf>,

    /// Exit once caught up with the end offsets seen at startup
    #[arg(short = 'e', long)]
    until_end: bool,

    /// Serve /metrics, /ready and /ping at this address, instead of each file's http.address
    #[arg(long, value_name = "IP:PORT", conflicts_with = "dry_run")]
    http: Option<SocketAddr>,

    /// Print the results for live data, without joining a group, writing or committing
    #[arg(long, help_heading = "Dry run")]
    dry_run: bool,

    /// Read from the beginning, instead of from the group's committed offsets
    #[arg(long, requires = "dry_run", help_heading = "Dry run")]
    from_beginning: bool,

    /// Print each whole record as JSON: topic, key, headers, timestamp and value
    #[arg(long, requires = "dry_run", help_heading = "Dry run")]
    envelope: bool,

    /// Let http processors send requests other than GET and HEAD
    #[arg(long, requires = "dry_run", help_heading = "Dry run")]
    allow_http_writes: bool,
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    if arguments.dry_run {
        return run_one(arguments.load_dry_run()?.until_end(arguments.until_end));
    }
    match arguments.load().map_err(Failure::usage)? {
        (wanted, errors) if errors.is_empty() => supervise(wanted, Some(arguments)),
        (_, errors) => Err(Failure::usage(errors.join("\n"))),
    }
}

/// Runs `pipeline` until it ends or a signal stops it.
pub(crate) fn run_one(pipeline: Pipeline) -> Result<(), Failure> {
    supervise([(None, Some(pipeline))].into(), None)
}

impl Arguments {
    /// The pipelines, and what is wrong with the files of those that are `None`.
    fn load(&self) -> Result<(Wanted, Vec<String>), String> {
        let is_alone = matches!(&self.configs[..], [only] if !only.is_dir());
        let name = |path: &Path| path.file_stem().unwrap_or_default().display().to_string();
        let (mut wanted, mut errors) = (Wanted::new(), Vec::new());
        for path in configs::find(&self.configs)? {
            let pipeline = Pipeline::from_file(&path).map_err(|it| errors.push(it.to_string()));
            let pipeline = pipeline.ok().map(|pipeline| pipeline.until_end(self.until_end));
            if wanted.insert((!is_alone).then(|| name(&path)), pipeline).is_some() {
                return Err(format!(
                    "{}: another pipeline is also named {}\n  hint: rename one of the two files",
                    path.display(),
                    name(&path)
                ));
            }
        }
        Ok((wanted, errors))
    }

    fn load_dry_run(&self) -> Result<Pipeline, Failure> {
        let Self { from_beginning, envelope, allow_http_writes: allows_http_writes, .. } = *self;
        let dry_run = DryRun { from_beginning, envelope, allows_http_writes };
        match &configs::find(&self.configs).map_err(Failure::usage)?[..] {
            [path] => dry_run.load(path).map_err(Failure::usage),
            _ => Err(Failure::usage("--dry-run takes one configuration at a time")),
        }
    }

    async fn reload(&self, supervisor: &mut Supervisor) -> Result<(), String> {
        let arguments = self.clone();
        let loaded = tokio::task::spawn_blocking(move || arguments.load()).await;
        let (wanted, errors) = loaded.map_err(|error| error.to_string())??;
        for error in errors {
            tracing::error!("not reloaded, so its pipeline is as it was: {error}");
        }
        if uses_stdout(&wanted) {
            stdout::require_open().map_err(|_| "standard output is closed")?;
        }
        supervisor.apply(wanted).await.map_err(|error| error.to_string())
    }
}

fn uses_stdout(wanted: &Wanted) -> bool {
    wanted.values().flatten().any(Pipeline::writes_to_stdout)
}

/// With `arguments`, SIGHUP reloads them.
fn supervise(wanted: Wanted, arguments: Option<&Arguments>) -> Result<(), Failure> {
    if uses_stdout(&wanted) {
        stdout::require_open()?;
    }
    kajaq::jq::redirect_stderr(logging::write);
    let runtime = runtime().map_err(Failure::running)?;
    let outcome = runtime.block_on(drive(wanted, arguments));
    // A write to a blocked standard output cannot be cancelled, and must not be waited for.
    runtime.shutdown_background();
    logging::clear_progress();
    outcome
}

async fn drive(wanted: Wanted, arguments: Option<&Arguments>) -> Result<(), Failure> {
    let mut signals = Signals::listen().map_err(Failure::running)?;
    let hangups = arguments.map(|_| Hangups::take_from(&mut signals));
    let mut hangups = hangups.transpose().map_err(Failure::running)?;
    let shares_screen = uses_stdout(&wanted) && io::stdout().is_terminal();
    let is_alone = wanted.contains_key(&None);
    let mut supervisor = Supervisor::new(arguments.and_then(|arguments| arguments.http));
    supervisor.apply(wanted).await.map_err(Failure::running)?;

    let (began, mut progress, mut is_stopping) = (Instant::now(), ProgressLine::new(), false);
    let mut ticks = tokio::time::interval_at((began + report::PERIOD).into(), report::PERIOD);
    ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            ended = supervisor.next() => match ended {
                Some(ended) => conclude(ended, is_alone)?,
                None => break,
            },
            () = signals.next() => {
                if std::mem::replace(&mut is_stopping, true) {
                    for monitor in supervisor.monitors() {
                        report::summarise(&monitor.status(), began.elapsed());
                    }
                    return Err(Failure::running(SECOND_SIGNAL));
                }
                supervisor.stop();
            }
            Some(is_reload) = async { Some(hangups.as_mut()?.next().await) }, if !is_stopping => {
                match arguments.filter(|_| is_reload) {
                    Some(arguments) => if let Err(error) = arguments.reload(&mut supervisor).await {
                        tracing::error!("nothing is reloaded: {error}");
                    },
                    None => {
                        is_stopping = true;
                        supervisor.stop();
                    }
                }
            }
            _ = ticks.tick(), if logging::is_interactive() && !shares_screen => {
                progress.show(&supervisor.monitors());
            }
        }
    }
    match &supervisor.failed()[..] {
        [] => Ok(()),
        [one] => Err(Failure::running(format_args!("the pipeline {one} has failed"))),
        all => {
            Err(Failure::running(format_args!("these pipelines have failed: {}", all.join(", "))))
        }
    }
}

/// Reports the end of one run. It fails if that is the end of the process.
fn conclude(ended: Ended, is_alone: bool) -> Result<(), Failure> {
    let Ended { span, status, elapsed, outcome, is_replaced } = ended;
    let _entered = span.entered();
    logging::clear_progress();
    report::summarise(&status, elapsed);
    // A reader that has gone, as `head` does, is not a failure.
    let Some(error) = outcome.err().filter(|error| error.kind() != ErrorKind::OutputClosed) else {
        return Ok(());
    };
    let failure = Failure::running(&error).at_record(error.record());
    if is_alone && !is_replaced {
        return Err(failure);
    }
    failure.log();
    Ok(())
}

/// Workers do the heavy part. The I/O is up to a third of the work, mostly in the kernel.
fn runtime() -> io::Result<Runtime> {
    match std::thread::available_parallelism().map_or(1, usize::from).div_ceil(3) {
        1 => Builder::new_current_thread().enable_all().build(),
        threads => Builder::new_multi_thread().worker_threads(threads.min(8)).enable_all().build(),
    }
}
