//! `kajaq run`, and what surrounds a running pipeline: signals, the progress line and the summary.

use std::collections::VecDeque;
use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use kajaq::pipeline::{ErrorKind, Monitor, Pipeline, Status};
use tokio::runtime::{Builder, Runtime};

use super::logging::Progress;
use super::signals::Signals;
use super::table::{digits, printable};
use super::{Failure, logging, stdout};

#[derive(clap::Args, Debug)]
pub(crate) struct Arguments {
    /// The pipeline's configuration, in YAML
    config: PathBuf,

    /// Exit once caught up with the end offsets seen at startup
    #[arg(short = 'e', long)]
    until_end: bool,
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let pipeline = Pipeline::from_file(&arguments.config).map_err(Failure::usage)?;
    supervise(pipeline.until_end(arguments.until_end))
}

/// Runs `pipeline` until it ends or a signal stops it.
pub(crate) fn supervise(pipeline: Pipeline) -> Result<(), Failure> {
    if pipeline.writes_to_stdout() {
        stdout::require_open()?;
    }
    kajaq::jq::redirect_stderr(logging::write);
    let runtime = runtime().map_err(Failure::running)?;
    let (monitor, started) = (pipeline.monitor(), Instant::now());
    let shares_screen = pipeline.writes_to_stdout() && io::stdout().is_terminal();
    let outcome = runtime.block_on(async {
        let signals = Signals::listen().map_err(Failure::running)?;
        let (stopped, second_signal) = signals.first_and_second();
        tokio::select! {
            outcome = pipeline.run_until(stopped) => match outcome {
                // A reader that has gone, as `head` does, is not a failure.
                Err(error) if error.kind() != ErrorKind::OutputClosed => Err(Failure::running(error)),
                _ => Ok(()),
            },
            () = second_signal => {
                Err(Failure::running("stopped by a second signal; what is not committed will be read again"))
            }
            () = show_progress(&monitor), if logging::is_interactive() && !shares_screen => Ok(()),
        }
    });
    // A write to a blocked standard output cannot be cancelled, and must not be waited for.
    runtime.shutdown_background();
    logging::clear_progress();
    summarise(&monitor.status(), started.elapsed());
    outcome
}

/// Workers do the heavy part, so one thread does the I/O of several of them.
fn runtime() -> io::Result<Runtime> {
    match std::thread::available_parallelism().map_or(1, usize::from) / 4 {
        0 | 1 => Builder::new_current_thread().enable_all().build(),
        threads => Builder::new_multi_thread().worker_threads(threads.min(8)).enable_all().build(),
    }
}

/// Keeps the progress line up to date. It never returns.
async fn show_progress(monitor: &Monitor) {
    // Records arrive in large steps, so the rate is taken over the last two seconds.
    let mut history = VecDeque::from([(Instant::now(), 0)]);
    loop {
        tokio::time::sleep(Duration::from_millis(250)).await;
        let status = monitor.status();
        let (then, before) = history[0];
        let rate = (status.records_in - before) as f64 / then.elapsed().as_secs_f64();
        history.push_back((Instant::now(), status.records_in));
        history.drain(..history.len().saturating_sub(8));
        logging::show_progress(progress(&status, rate as u64));
    }
}

fn progress(status: &Status, rate: u64) -> Progress {
    let mut line = format!(
        "{} records/s  {} read  lag {}",
        digits(rate),
        digits(status.records_in),
        digits(status.lag)
    );
    if status.failed > 0 {
        line += &format!("  {} failed", digits(status.failed));
    }
    line.extend(status.trouble.iter().map(|trouble| format!("  ({})", printable(trouble))));
    Progress { fraction: status.progress.filter(|(_, total)| *total > 0), text: line }
}

fn summarise(status: &Status, elapsed: Duration) {
    let Status {
        records_in,
        records_out,
        bytes_in,
        bytes_out,
        filtered,
        failed,
        dead_letters,
        late,
        ..
    } = *status;
    let seconds = elapsed.as_secs_f64();
    if logging::is_json() {
        tracing::info!(
            records_in,
            records_out,
            bytes_in,
            bytes_out,
            filtered,
            failed,
            dead_letters,
            late,
            seconds,
            "summary"
        );
        return;
    }
    let [read, written, filtered, failed, dead, rate] = [
        records_in,
        records_out,
        filtered,
        failed,
        dead_letters,
        (records_in as f64 / seconds) as u64,
    ]
    .map(digits);
    let late = if late > 0 { format!("{} late, ", digits(late)) } else { String::new() };
    tracing::info!(
        "{read} records in, {written} out, {filtered} filtered, {late}{failed} failed, \
         {dead} dead letters in {seconds:.1} s ({rate} records/s)"
    );
}
