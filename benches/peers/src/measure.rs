//! What a process costs, from its start to its exit, as the kernel accounts for it.
//!
//! The kernel gives one total for all finished children, and a child's peak memory starts from its
//! parent's. So each contender is the only child of a fresh, small copy of this program.

use std::fmt;
use std::process::{Command, Stdio};
use std::time::Instant;

use kajaq_testcontainers::{Process, Scratch};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;

const METER: &str = "--meter";
const BYTES_PER_RSS_UNIT: f64 = if cfg!(target_os = "macos") { 1.0 } else { 1024.0 };

/// The cost of one run.
pub struct Usage {
    /// User and system time of all threads and children.
    pub cpu_seconds: f64,
    pub seconds: f64,
    /// The peak resident memory of the largest process.
    pub megabytes: f64,
    /// What it printed.
    pub report: String,
}

impl Usage {
    /// A number from the JSON object that the process printed.
    pub fn reported(&self, name: &str) -> f64 {
        let report: serde_json::Value = serde_json::from_str(&self.report).unwrap_or_default();
        report[name].as_f64().unwrap_or_else(|| panic!("no {name} in {:?}", self.report))
    }
}

impl fmt::Display for Usage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { cpu_seconds, seconds, megabytes, .. } = self;
        write!(formatter, "{cpu_seconds:.2} s of CPU in {seconds:.2} s, {megabytes:.0} MB")
    }
}

/// Runs `command` to its end, and panics with its log if it fails.
pub fn run(command: &Command) -> Usage {
    let directory = Scratch::new("run");
    let mut meter = Command::new(std::env::current_exe().expect("this program has a path"));
    meter.arg(METER).arg(command.get_program()).args(command.get_args());
    meter.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    meter.stdin(Stdio::null()).stdout(directory.create("usage")).stderr(directory.create("log"));
    let succeeded = Process::spawn(&mut meter).wait().is_ok_and(|status| status.success());
    assert!(succeeded, "{command:?} failed:\n{}", directory.tail("log"));
    let printed = directory.read("usage");
    let (report, last) = printed.rsplit_once('\n').expect("the figures are on a line of their own");
    let figures: Vec<f64> = last.split(' ').flat_map(str::parse).collect();
    let report = report.to_owned();
    Usage { cpu_seconds: figures[0], seconds: figures[1], megabytes: figures[2], report }
}

/// In a copy that [`run`] has started, measures the command and exits.
pub fn serve_if_asked() {
    let arguments: Vec<_> = std::env::args_os().skip(1).collect();
    let [flag, program, rest @ ..] = &arguments[..] else { return };
    if flag != METER {
        return;
    }
    let start = Instant::now();
    let status = Command::new(program).args(rest).status();
    let seconds = start.elapsed().as_secs_f64();
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN).expect("the kernel accounts for children");
    let cpu_seconds = (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6;
    print!("\n{cpu_seconds} {seconds} {}", usage.max_rss() as f64 * BYTES_PER_RSS_UNIT / 1e6);
    std::process::exit(status.expect("the contender starts").code().unwrap_or(1));
}
