//! A kajaq process, and the topics and configuration of one test.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Command, Stdio};

use kajaq_testcontainers::{Kafka, Process, Proxy, Record, Scratch, unique, wait_for, wait_until};
use serde_json::{Value, json};

pub const MODES: [&str; 2] = ["at_least_once", "exactly_once"];

/// The binary, with nothing of this process's own settings.
pub fn command() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_kajaq"));
    for name in ["KAJAQ_BROKERS", "KAJAQ_LOG", "KAJAQ_LOG_FORMAT"] {
        command.env_remove(name);
    }
    command.stdin(Stdio::null());
    command
}

pub fn project_file(path: &str) -> String {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path).display().to_string()
}

/// Runs `test` once per delivery mode, side by side.
pub fn in_both_modes(test: impl Fn(&str) + Sync) {
    side_by_side(&MODES, test);
}

/// Runs `test` once per case, each on a thread that is named after it.
pub fn side_by_side(cases: &[&str], test: impl Fn(&str) + Sync) {
    let parent = std::thread::current();
    std::thread::scope(|scope| {
        for case in cases {
            let test = &test;
            std::thread::Builder::new()
                .name(format!("{}/{case}", parent.name().unwrap_or_default()))
                .spawn_scoped(scope, move || test(case))
                .unwrap();
        }
    });
}

/// A running kajaq. If the test fails, its log is shown.
pub struct Kajaq {
    pub process: Process,
    files: Scratch,
}

impl Kajaq {
    pub fn spawn(command: &mut Command) -> Self {
        Self::spawn_in(Scratch::new("kajaq"), command)
    }

    /// `kajaq run` on `config`, which is JSON or other YAML.
    pub fn run(config: impl ToString, flags: &[&str]) -> Self {
        let files = Scratch::new("kajaq");
        let path = files.write("pipeline.yaml", config.to_string());
        Self::spawn_in(files, command().arg("run").arg(path).args(flags))
    }

    /// `kajaq run` on `config`, with the standard input or output that `redirect` sets.
    pub fn run_redirected(
        config: impl ToString,
        redirect: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Self {
        let (files, mut command) = (Scratch::new("kajaq"), command());
        command.arg("run").arg(files.write("pipeline.yaml", config.to_string()));
        command.stdout(files.create("out")).stderr(files.create("log"));
        Self { process: Process::spawn(redirect(&mut command)), files }
    }

    fn spawn_in(files: Scratch, command: &mut Command) -> Self {
        let process =
            Process::spawn(command.stdout(files.create("out")).stderr(files.create("log")));
        Self { process, files }
    }

    pub fn log(&self) -> String {
        self.files.read("log")
    }

    pub fn output(&self) -> String {
        self.files.read("out")
    }

    /// Waits for the process to end with `status`.
    #[track_caller]
    pub fn ends(mut self, status: i32) -> Self {
        let ended = wait_for("kajaq to end", || self.process.try_wait().unwrap());
        assert_eq!(ended.code(), Some(status));
        self
    }

    /// A process may only end if it was told to.
    pub fn assert_alive(&mut self) {
        let status = self.process.try_wait().unwrap();
        assert!(status.is_none(), "a process ended by itself:\n{}", self.log());
    }

    /// Sends SIGTERM, and waits for a clean end.
    #[track_caller]
    pub fn stop(mut self) -> Self {
        self.process.signal("TERM");
        self.ends(0)
    }

    #[track_caller]
    pub fn assert_logged(&self, text: &str) {
        assert!(self.log().contains(text), "the log lacks {text:?}");
    }

    #[track_caller]
    pub fn await_log(&self, text: &str) {
        wait_until(text, || self.log().contains(text));
    }

    /// Asks the process's own HTTP server, and gives the status and the body.
    pub fn get(&self, path: &str) -> (u16, String) {
        self.ask(&format!("GET {path} HTTP/1.1\r\nHost: test\r\n\r\n"))
    }

    pub fn ask(&self, request: &str) -> (u16, String) {
        let address = wait_for("the HTTP server", || {
            Some(self.log().split_once("/ping on http://")?.1.split_once(['\n', '"'])?.0.to_owned())
        });
        let mut stream = TcpStream::connect(address).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        (response[9..12].parse().unwrap(), response.split_once("\r\n\r\n").unwrap().1.to_owned())
    }

    /// The sum of the samples called `name`.
    pub fn metric(&self, name: &str) -> f64 {
        let (_, text) = self.get("/metrics");
        let samples = text.lines().filter(|line| line.split([' ', '{']).next() == Some(name));
        samples.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
    }
}

impl Drop for Kajaq {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("kajaq {} said:\n{}", self.process.id(), self.files.tail("log"));
        }
    }
}

/// Two fresh topics, a fresh group, and a configuration that copies one topic to the other.
pub struct Job<'a> {
    pub kafka: &'a Kafka,
    pub from: String,
    pub to: String,
    pub group: String,
    pub config: Value,
}

impl Job<'static> {
    pub fn new(partitions: i32) -> Self {
        Self::on(Kafka::shared(), partitions)
    }
}

impl<'a> Job<'a> {
    pub fn on(kafka: &'a Kafka, partitions: i32) -> Self {
        Self::between(kafka, kafka.topic("in", partitions), kafka.topic("out", partitions))
    }

    pub fn between(kafka: &'a Kafka, from: String, to: String) -> Self {
        let (addresses, group) = (kafka.bootstrap(), unique("group"));
        let quick = json!({"heartbeat.interval.ms": 200});
        let config = json!({
            "input": {"kafka": {"addresses": addresses, "topics": [from], "consumer_group": group, "properties": quick}},
            "output": {"kafka": {"addresses": addresses, "topic": to}},
            "http": {"address": "127.0.0.1:0"},
        });
        Self { kafka, from, to, group, config }
    }

    /// Sets the key at a path such as `output/kafka/topic`.
    pub fn set(mut self, path: &str, value: impl Into<Value>) -> Self {
        *path.split('/').fold(&mut self.config, |block, key| &mut block[key]) = value.into();
        self
    }

    pub fn jq(self, processor: Value) -> Self {
        self.set("pipeline/processors", json!([{"jq": processor}]))
    }

    pub fn query(self, query: &str) -> Self {
        self.jq(json!({"query": query}))
    }

    pub fn dead_letters(self, topic: &str) -> Self {
        self.set("errors", json!({"policy": "dead_letter", "topic": topic}))
    }

    /// Reaches the cluster through other addresses.
    pub fn through(self, addresses: &str) -> Self {
        self.set("input/kafka/addresses", addresses).set("output/kafka/addresses", addresses)
    }

    /// Reaches the cluster through a proxy of its own.
    pub fn proxied(self) -> (Self, Proxy) {
        let proxy = self.kafka.proxy();
        (self.through(&proxy.bootstrap()), proxy)
    }

    /// Reads the topics whose names match `pattern`.
    pub fn matching(self, pattern: &str) -> Self {
        self.set("input/kafka/topics", pattern).set("input/kafka/regexp_topics", true)
    }

    /// Notices new topics and partitions at once.
    pub fn with_fresh_metadata(self) -> Self {
        self.set("input/kafka/properties/topic.metadata.refresh.interval.ms", 200)
    }

    pub fn start(&self) -> Kajaq {
        Kajaq::run(&self.config, &[])
    }

    /// Runs with `--until-end`, to an end with `status`.
    #[track_caller]
    pub fn run(&self, status: i32) -> Kajaq {
        Kajaq::run(&self.config, &["--until-end"]).ends(status)
    }

    /// `kajaq pipe` for the same topics and group.
    pub fn pipe(&self, filter: &str) -> Command {
        let mut command = command();
        command.args([
            "pipe",
            "-b",
            &self.kafka.bootstrap(),
            "--from",
            &self.from,
            "--to",
            &self.to,
        ]);
        command.args(["--group", &self.group, filter]);
        command
    }

    /// `kajaq run` on one of the examples, for the same topics and group.
    pub fn example(&self, name: &str) -> Command {
        let mut command = command();
        command.arg("run").arg(project_file(&format!("examples/{name}.yaml")));
        command.env("KAJAQ_BROKERS", self.kafka.bootstrap()).env("GROUP", &self.group);
        command
            .env("INPUT_TOPIC", &self.from)
            .env("OUTPUT_TOPIC", &self.to)
            .env("HTTP_ADDRESS", "127.0.0.1:0");
        command
    }

    pub fn feed(&self, records: &[Record]) {
        self.kafka.java().set("max.request.size", 10_000_000).produce(&self.from, records);
    }

    pub fn feed_values(&self, values: &[&str]) {
        self.feed(&values.iter().map(|value| Record::new(*value)).collect::<Vec<_>>());
    }

    /// Feeds the numbers of `range`, each under its own key.
    pub fn feed_numbers(&self, range: std::ops::Range<u32>) {
        self.feed(
            &range.map(|n| Record::new(n.to_string()).key(n.to_string())).collect::<Vec<_>>(),
        );
    }

    /// What is committed in the output topic, by partition and then offset.
    pub fn results(&self) -> Vec<Record> {
        // An open transaction, such as a killed process's, hides all that follows it.
        let admin = self.kafka.admin();
        wait_until("transactions to end", || {
            admin.stable_offsets(&self.to) == admin.end_offsets(&self.to)
        });
        self.kafka.kcat().consume(&self.to)
    }

    pub fn values(&self) -> Vec<String> {
        self.results().iter().map(|record| record.text().to_owned()).collect()
    }

    /// The results as numbers, sorted.
    pub fn numbers(&self) -> Vec<u32> {
        let mut numbers: Vec<u32> =
            self.values().iter().map(|value| value.parse().unwrap()).collect();
        numbers.sort_unstable();
        numbers
    }

    pub fn committed(&self) -> Vec<Option<i64>> {
        self.kafka.admin().committed(&self.group, &self.from)
    }

    /// Waits until the group has an offset for every partition, as after its first commit.
    #[track_caller]
    pub fn await_first_commit(&self) {
        wait_until("the first commit", || self.committed().iter().all(Option::is_some));
    }

    /// Not even an aborted record is in the output topic, and the group has no offset.
    #[track_caller]
    pub fn assert_untouched(&self) {
        let written: i64 = self.kafka.admin().end_offsets(&self.to).iter().sum();
        assert_eq!(written, 0, "records were written");
        assert_eq!(self.committed().iter().flatten().next(), None, "an offset was committed");
    }

    /// The deadline is for each advance, since a large backlog takes as long as the machine needs.
    #[track_caller]
    pub fn await_no_lag(&self) {
        let ends = self.kafka.admin().end_offsets(&self.from);
        let offsets = || Vec::from_iter(self.committed().iter().map(|each| each.unwrap_or(0)));
        let mut reached = offsets();
        while reached != ends {
            let what = format!("the group to get from {reached:?} to {ends:?}");
            reached = wait_for(&what, || Some(offsets()).filter(|now| *now > reached));
        }
    }

    /// Waits until the group has `count` members, each with a partition.
    #[track_caller]
    pub fn await_members(&self, count: usize) {
        wait_until("the group to settle", || {
            self.kafka.admin().group(&self.group).is_some_and(|group| {
                group.members.len() == count
                    && group.members.iter().all(|member| !member.assignment.is_empty())
            })
        });
    }
}

/// The last header of this name, as text.
pub fn header<'r>(record: &'r Record, name: &str) -> Option<&'r str> {
    let (_, value) = record.headers.iter().rfind(|(own, _)| own == name)?;
    str::from_utf8(value.as_ref()?).ok()
}
