//! How kajaq, Flink and Kafka Streams are run.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

use kajaq_testcontainers::Scratch;
use serde::Serialize;
use serde_json::{Value, json};

use crate::jvm::{self, Jvm};
use crate::measure::{self, Usage};
use crate::{Options, ROOT};

/// The heap grows as a query needs, and the collection before the next run gives that back at once.
/// The serial collector has no threads of its own to pay for. Trimming gives back what the JIT
/// compiler and RocksDB have freed.
const HEAP: [&str; 6] = [
    "-XX:+UseSerialGC",
    "-Xms256m",
    "-Xmn128m",
    "-Xmx4g",
    "-XX:-ShrinkHeapInSteps",
    "-XX:TrimNativeHeapInterval=1000",
];

#[derive(Clone, Copy, PartialEq)]
pub enum Contender {
    Kajaq,
    Flink,
    Streams,
}

impl Contender {
    pub const ALL: [Self; 3] = [Self::Kajaq, Self::Flink, Self::Streams];

    pub fn name(self) -> &'static str {
        match self {
            Self::Kajaq => "kajaq",
            Self::Flink => "Flink",
            Self::Streams => "Kafka Streams",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Store {
    InMemory,
    RocksDb,
}

#[derive(Serialize)]
pub struct Run {
    pub query: String,
    pub store: Store,
    pub brokers: String,
    pub group: String,
    pub input: String,
    pub output: String,
    /// This and `averages` tell Streams when to stop.
    pub count: usize,
    pub averages: BTreeMap<String, Value>,
}

pub struct Contenders {
    kajaq: PathBuf,
    timeout: u32,
    flink: Peer,
    streams: Peer,
}

impl Contenders {
    pub fn build(options: &Options) -> Self {
        let peer = |class_path, class| Peer { class_path, class, jvm: None };
        Self {
            kajaq: options.kajaq.clone(),
            timeout: options.timeout,
            flink: peer(jvm::build("flink", "nexmark/flink"), "FlinkPeer"),
            streams: peer(jvm::build("java", "nexmark/streams"), "NexmarkPeer"),
        }
    }

    pub fn run(&mut self, who: Contender, run: &Run) -> Usage {
        let (directory, mut request) = (Scratch::new("state"), json!(run));
        request["directory"] = json!(directory.path());
        request["timeout"] = self.timeout.into();
        match who {
            Contender::Kajaq => self.run_example(run),
            Contender::Streams => self.streams.run(&request),
            Contender::Flink => {
                request["sql"] =
                    format!("{}/flink/{}.sql", env!("CARGO_MANIFEST_DIR"), run.query).into();
                self.flink.run(&request)
            }
        }
    }

    fn run_example(&self, run: &Run) -> Usage {
        let mut command = Command::new("timeout");
        command.args(["--foreground", "--signal=KILL", &self.timeout.to_string()]).arg(&self.kajaq);
        command.args([
            "run",
            &format!("{ROOT}/examples/nexmark/{}.yaml", run.query),
            "--until-end",
        ]);
        command.env("KAJAQ_BROKERS", &run.brokers).env("GROUP", &run.group);
        measure::run(command.env("INPUT_TOPIC", &run.input).env("OUTPUT_TOPIC", &run.output))
    }
}

struct Peer {
    class_path: String,
    class: &'static str,
    jvm: Option<Jvm>,
}

impl Peer {
    /// A run that fails takes the JVM with it, and the next starts another.
    fn run(&mut self, request: &Value) -> Usage {
        let start = || Jvm::start(&self.class_path, &HEAP, self.class);
        let mut jvm = self.jvm.take().unwrap_or_else(start);
        let usage = jvm.run(request);
        self.jvm = Some(jvm);
        usage
    }
}
