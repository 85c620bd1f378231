//! What a process that lives on costs over a stretch of time, as Linux accounts for it.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdout, Command, Stdio};
use std::time::Instant;

use kajaq_testcontainers::{Process, Scratch};

use crate::measure::Usage;

/// `USER_HZ`, which is part of Linux's interface.
const TICKS_PER_SECOND: f64 = 100.0;

pub struct Resident {
    pub process: Process,
    answers: BufReader<ChildStdout>,
    directory: Scratch,
}

impl Resident {
    pub fn start(command: &mut Command) -> Self {
        let directory = Scratch::new("resident");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(directory.create("log"));
        let mut process = Process::spawn(command);
        let answers = BufReader::new(process.stdout.take().expect("the output is piped"));
        Self { process, answers, directory }
    }

    /// Sends a line, and measures until a line comes back.
    pub fn ask(&mut self, line: &str) -> Usage {
        self.measure(|this| {
            let mut answer = String::new();
            let input = this.process.stdin.as_mut().expect("the input is piped");
            let asked =
                writeln!(input, "{line}").and_then(|()| this.answers.read_line(&mut answer));
            assert!(asked.is_ok_and(|read| read > 0), "{line}:\n{}", this.directory.tail("log"));
            answer
        })
    }

    /// Measures while `meanwhile` runs, which gives what the process reported.
    pub fn measure(&mut self, meanwhile: impl FnOnce(&mut Self) -> String) -> Usage {
        let (before, start) = (self.cpu_seconds(), Instant::now());
        let report = meanwhile(self);
        let (seconds, cpu_seconds) = (start.elapsed().as_secs_f64(), self.cpu_seconds() - before);
        let status = self.read("status");
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
        let peak = peak.unwrap_or_else(|| panic!("it ended:\n{}", self.directory.tail("log")));
        let megabytes = peak.trim().parse::<f64>().expect("it is a number") * 1024.0 / 1e6;
        Usage { cpu_seconds, seconds, megabytes, report }
    }

    fn cpu_seconds(&self) -> f64 {
        let stat = self.read("stat");
        let (_, after_name) = stat.rsplit_once(") ").expect("the name is in brackets");
        let user_and_system = after_name.split(' ').skip(11).take(2).flat_map(str::parse::<f64>);
        user_and_system.sum::<f64>() / TICKS_PER_SECOND
    }

    /// One of its files in `/proc`.
    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(format!("/proc/{}/{name}", self.process.id()))
            .expect("/proc has it")
    }
}
