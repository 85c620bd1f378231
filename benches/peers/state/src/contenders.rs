//! How kajaq and Kafka Streams are run.

use std::fmt;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use kajaq_testcontainers::{Kafka, Process, Scratch, unique};
use serde_json::{Value, json};

use crate::PARTITIONS;
use crate::event::Event;
use crate::jvm::{self, Jvm};
use crate::measure::{self, Usage};
use crate::workload::{EVERY, GAP, GRACE, SIZE, WITHIN};

/// A job on an input, under a group that keeps its offsets and state.
pub struct Application {
    pub job: &'static str,
    pub input: String,
    pub group: String,
}

impl Application {
    pub fn new(job: &'static str, input: &str) -> Self {
        Self { job, input: input.to_owned(), group: unique(job) }
    }

    /// Deletes the internal topics.
    pub fn delete(self, kafka: &Kafka) {
        let own = kafka.admin().topics().into_iter().filter(|name| name.starts_with(&self.group));
        own.for_each(|topic| kafka.admin().delete_topic(&topic));
    }
}

pub struct Kajaq<'a> {
    pub kafka: &'a Kafka,
    pub binary: PathBuf,
}

impl Kajaq<'_> {
    /// Appends `events` to a topic, with their own times as timestamps. This is not measured.
    pub fn load(&self, topic: &str, key: &str, events: impl Iterator<Item = Event>) {
        let partition = r#"if .user == "closer" then .cents else null end"#;
        let config = json!({
            "input": {"stdin": {}},
            "pipeline": {"processors": [{"jq": {"key": key, "timestamp": ".at", "partition": partition}}]},
            "output": {"kafka": {"addresses": self.kafka.bootstrap(), "topic": topic}},
        });
        let files = Scratch::new("load");
        let mut command = self.command(&config, &files);
        let mut loader = Process::spawn(command.stdin(Stdio::piped()).stderr(files.create("log")));
        let input = loader.stdin.take().expect("the input is piped");
        let mut input = BufWriter::with_capacity(1 << 16, input);
        let written = events.into_iter().try_for_each(|event| event.write_line(&mut input));
        let written = written.and_then(|()| input.flush());
        drop(input);
        let status = written.and_then(|()| loader.wait());
        assert!(status.is_ok_and(|status| status.success()), "{}", files.tail("log"));
    }

    /// Runs to the end of the input. With a `directory`, it has 256 MB for state.
    pub fn run(&self, application: &Application, output: &str, directory: Option<&Path>) -> Usage {
        let (addresses, files) = (self.kafka.bootstrap(), Scratch::new("kajaq"));
        let Application { job, input, group } = application;
        let config = json!({
            "delivery": "exactly_once",
            "state": directory.map(|directory| json!({"directory": directory, "memory": "256MB"})),
            "input": {"kafka": {"addresses": addresses, "topics": input, "consumer_group": group}},
            "pipeline": {"threads": 1, "processors": processors(job)},
            "output": {"kafka": {"addresses": addresses, "topic": output}},
        });
        measure::run(self.command(&config, &files).arg("--until-end"))
    }

    fn command(&self, config: &Value, files: &Scratch) -> Command {
        let mut command = Command::new(&self.binary);
        command.arg("run").arg(files.write("pipeline.yaml", config.to_string()));
        command
    }
}

fn processors(job: &str) -> Value {
    let [size, every, gap, grace, within] =
        [SIZE, EVERY, GAP, GRACE, WITHIN].map(|millis| format!("{millis}ms"));
    let (count, with_sum) =
        (json!({"count": "count"}), json!({"count": "count", "cents": {"sum": ".cents"}}));
    let by_user = |window: Value, fields: &Value| json!([{"aggregate": {"name": "state", "by": ".user", "window": window, "fields": fields}}]);
    match job {
        "dedupe" => json!([{"dedupe": {"name": "state", "within": within}}]),
        "tumbling" => by_user(json!({"size": size, "grace": grace}), &with_sum),
        "hopping" => by_user(json!({"size": size, "every": every, "grace": grace}), &count),
        "sessions" => by_user(json!({"gap": gap, "grace": grace}), &count),
        "totals" => json!([
            {"aggregate": {"name": "state", "fields": with_sum}},
            {"jq": {"query": "select(.count > 1)"}},
        ]),
        _ => unreachable!("there is no job {job}"),
    }
}

/// The choices that a user of Streams has to make.
#[derive(Clone, Copy)]
pub struct Setup {
    pub store: &'static str,
    /// Whether final results come from `suppress`, rather than from `onWindowClose`.
    pub suppress: bool,
}

impl Setup {
    pub const IN_MEMORY: Self = Self { store: "in-memory", suppress: false };
    pub const ROCKSDB: Self = Self { store: "RocksDB", suppress: false };
}

impl fmt::Display for Setup {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}{}", self.store, if self.suppress { ", `suppress`" } else { "" })
    }
}

/// One JVM for all runs.
pub struct Streams<'a> {
    kafka: &'a Kafka,
    jvm: Jvm,
}

impl<'a> Streams<'a> {
    pub fn start(kafka: &'a Kafka) -> Self {
        let classes = jvm::build("java", "state/streams");
        let heap = ["-Xms4g", "-Xmx4g", "-XX:+UseParallelGC", "-XX:+AlwaysPreTouch"];
        Self { kafka, jvm: Jvm::start(&classes, &heap, "StatePeer") }
    }

    /// Runs in an empty state directory until `count` results have come, or for `totals`, records.
    pub fn run(
        &mut self,
        application: &Application,
        output: &str,
        setup: Setup,
        count: usize,
    ) -> Usage {
        let directory = Scratch::new("streams");
        let run = json!({
            "job": application.job, "store": setup.store, "suppress": setup.suppress,
            "brokers": self.kafka.bootstrap(), "group": application.group, "input": application.input,
            "output": output, "directory": directory.path(), "partitions": PARTITIONS, "count": count,
            "size": SIZE, "every": EVERY, "gap": GAP, "grace": GRACE, "within": WITHIN,
        });
        self.jvm.run(&run)
    }
}
