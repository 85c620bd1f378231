//! `kajaq files`: send, watch and receive.

mod progress;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use kajaq::client::Config;
use kajaq::files::{self, AfterSending, Layout, Receiver, Sender, Settings, Summary, Watcher};
use tokio::sync::oneshot;

use super::connect::Connect;
use super::session::{block_on, notify};
use super::signals::Signals;
use super::table::digits;
use super::{Failure, logging, units};
use crate::plural::quantity;

const EXAMPLES: &str = "\
Examples:
  kajaq files send -t scans report.pdf photos/
  kajaq files watch -t scans --move-to sent/ outbox/
  kajaq files receive -t scans --group archive --out inbox/

The file of -F may also set topic, watchdir and outdir.";

#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand, Debug)]
enum Command {
    /// Send files, and the contents of directories recursively
    #[command(after_help = EXAMPLES)]
    Send(SendArguments),
    /// Send a directory's files, and then each new file once it is complete
    #[command(after_help = EXAMPLES)]
    Watch(WatchArguments),
    /// Receive files from a topic, and write each to a directory atomically
    #[command(after_help = EXAMPLES)]
    Receive(ReceiveArguments),
}

#[derive(clap::Args, Debug)]
struct SendArguments {
    /// A file keeps its own name; a directory's files are named by their paths within it
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,

    #[command(flatten)]
    sending: Sending,
}

#[derive(clap::Args, Debug)]
struct WatchArguments {
    /// The directory [default: watchdir in the file of -F]
    #[arg(value_name = "DIR")]
    directory: Option<PathBuf>,

    /// How long a file must stay unchanged when no close or rename was seen [default: 2s]
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    settle: Option<Duration>,

    /// Delete each file once Kafka has acknowledged it
    #[arg(long, conflicts_with = "move_to")]
    delete: bool,

    /// Move each file to this directory once Kafka has acknowledged it
    #[arg(long, value_name = "DIR")]
    move_to: Option<PathBuf>,

    /// Skip files whose names end with this, such as .part; may be repeated
    #[arg(long, value_name = "SUFFIX")]
    skip_suffix: Vec<String>,

    /// Poll the directory tree, for file systems with no events, such as NFS
    #[arg(long)]
    poll: bool,

    /// The file that records what has been sent [default: DIR/.kajaq/TOPIC.sent]
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,

    #[command(flatten)]
    sending: Sending,
}

#[derive(clap::Args, Debug)]
struct ReceiveArguments {
    /// The consumer group, which divides the files between receivers [default: group.id]
    #[arg(short = 'G', long, value_name = "NAME")]
    group: Option<String>,

    /// The directory to write to [default: outdir in the file of -F]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    /// Exit at the end offsets seen at startup; the status is 1 if a file failed or is unfinished
    #[arg(short = 'e', long)]
    until_end: bool,

    /// Abandon a file when no chunk of it has been written for this long [default: 1h]
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    expire: Option<Duration>,

    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args, Debug)]
struct Sending {
    /// The chunk size, which must fit the topic's max.message.bytes [default: 256KiB]
    #[arg(long, value_name = "SIZE", value_parser = units::size)]
    chunk_size: Option<usize>,

    /// Spread each file over all partitions; a group may then have only one receiver
    #[arg(long, conflicts_with = "plain")]
    spread: bool,

    /// Omit headers, for simple receivers; a crashed sender or a torn file then goes undetected
    #[arg(long)]
    plain: bool,

    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args, Debug)]
struct Common {
    /// The topic [default: topic in the file of -F]
    #[arg(short, long)]
    topic: Option<String>,

    #[command(flatten)]
    connect: Connect,
}

impl Arguments {
    /// Whether it runs until it is stopped, so that each file is worth a log line.
    pub(crate) fn is_service(&self) -> bool {
        match &self.command {
            Command::Send(_) => false,
            Command::Watch(_) => true,
            Command::Receive(arguments) => !arguments.until_end,
        }
    }
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    match &arguments.command {
        Command::Send(arguments) => send(arguments),
        Command::Watch(arguments) => watch(arguments),
        Command::Receive(arguments) => receive(arguments),
    }
}

fn send(arguments: &SendArguments) -> Result<(), Failure> {
    let (sender, _) = arguments.sending.sender()?;
    require_complete(&supervise("sent", |stop| sender.send_until(&arguments.paths, stop))?)
}

fn watch(arguments: &WatchArguments) -> Result<(), Failure> {
    let (sender, file) = arguments.sending.sender()?;
    let directory = arguments.directory.clone().or(file.and_then(|it| it.watch_directory));
    let directory = directory.ok_or_else(|| missing("a directory", "DIR", "watchdir"))?;
    let after = match &arguments.move_to {
        Some(target) => AfterSending::MoveTo(target.clone()),
        None if arguments.delete => AfterSending::Delete,
        None => AfterSending::Keep,
    };
    let watcher = Watcher::new(sender, directory).after_sending(after).poll(arguments.poll);
    let watcher = arguments.settle.into_iter().fold(watcher, Watcher::settle);
    let watcher = arguments.state.iter().fold(watcher, Watcher::state_file);
    let watcher = arguments.skip_suffix.iter().fold(watcher, Watcher::skip_suffix);
    supervise("sent", |stop| watcher.run_until(stop)).map(drop)
}

fn receive(arguments: &ReceiveArguments) -> Result<(), Failure> {
    let (config, topic, file) = arguments.common.resolve()?;
    let config = arguments.group.iter().fold(config, |config, group| config.group_id(group));
    let out = arguments.out.clone().or(file.and_then(|it| it.out_directory));
    let out = out.ok_or_else(|| missing("a directory", "--out", "outdir"))?;
    let receiver = Receiver::new(config, topic, out).until_end(arguments.until_end);
    let receiver = arguments.expire.into_iter().fold(receiver, Receiver::expire_after);
    let receiver = receiver.on_event(progress::listener());
    let summary = supervise("received", |stop| receiver.run_until(stop))?;
    if arguments.until_end { require_complete(&summary) } else { Ok(()) }
}

impl Sending {
    fn sender(&self) -> Result<(Sender, Option<Settings>), Failure> {
        let (config, topic, file) = self.common.resolve()?;
        let layout = match (self.spread, self.plain) {
            (true, _) => Layout::Spread,
            (_, true) => Layout::Plain,
            _ => Layout::Keyed,
        };
        let sender = Sender::new(config, topic).layout(layout).on_event(progress::listener());
        Ok((self.chunk_size.into_iter().fold(sender, Sender::chunk_size), file))
    }
}

impl Common {
    /// The client's configuration, the topic, and the file of `-F`.
    fn resolve(&self) -> Result<(Config, String, Option<Settings>), Failure> {
        let mut file = None;
        let config = self.connect.apply_with(Config::default(), |config, path| {
            Ok(file.insert(Settings::load(config, path)?).config.clone())
        })?;
        let topic = self.topic.clone().or_else(|| file.as_ref()?.topic.clone());
        Ok((config, topic.ok_or_else(|| missing("a topic", "-t", "topic"))?, file))
    }
}

fn missing(what: &str, flag: &str, key: &str) -> Failure {
    Failure::usage(format_args!("{what} is needed: give {flag}, or {key}=… in the file of -F"))
}

/// Runs `work`, asks it to stop at the first signal, leaves at the second, and sums it up.
fn supervise<F: Future<Output = Result<Summary, files::Error>>>(
    verb: &str,
    work: impl FnOnce(oneshot::Receiver<()>) -> F,
) -> Result<Summary, Failure> {
    let started = Instant::now();
    let outcome = block_on(async {
        let signals = Signals::listen().map_err(Failure::running)?;
        let (stopped, second_signal) = signals.first_and_second();
        tokio::select! {
            outcome = work(stopped) => Ok(outcome?),
            () = second_signal => Err(Failure::running("stopped by a second signal")),
        }
    });
    logging::clear_progress();
    outcome.inspect(|summary| summarise(verb, summary, started.elapsed().as_secs_f64()))
}

fn summarise(verb: &str, summary: &Summary, seconds: f64) {
    let Summary { files, bytes, failed, ref unfinished, .. } = *summary;
    if logging::is_json() {
        unfinished.iter().for_each(|line| tracing::error!("unfinished: {line}"));
        return tracing::info!(files, bytes, failed, seconds, "summary");
    }
    unfinished.iter().for_each(|line| notify(format_args!("unfinished: {line}")));
    let (files, bytes) = (quantity(digits(files), "file"), units::bytes(bytes));
    notify(format_args!("{verb} {files}, {bytes}, in {seconds:.1} s"));
}

fn require_complete(summary: &Summary) -> Result<(), Failure> {
    match (summary.failed, summary.unfinished.len()) {
        (0, 0) => Ok(()),
        (failed, 0) => Err(Failure::running(format_args!("{failed} failed"))),
        (failed, open) => Err(Failure::running(format_args!("{failed} failed, {open} unfinished"))),
    }
}

impl From<files::Error> for Failure {
    fn from(error: files::Error) -> Self {
        if error.is_usage() { Self::usage(error) } else { Self::running(error) }
    }
}
