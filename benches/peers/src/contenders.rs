//! Who competes, and how each is built and started. A peer's entry for a job is one more row.

use std::path::{Path, PathBuf};
use std::process::Command;

use kajaq_testcontainers::{jq, social};

use crate::job::{Job, Task};
use crate::measure::{self, Usage};
use crate::resident::Resident;

const HERE: &str = env!("CARGO_MANIFEST_DIR");

#[derive(Clone, Copy, PartialEq)]
pub enum Client {
    Kajaq,
    RustRdkafka,
    Krafka,
    Rskafka,
    FranzGo,
    Java,
    Kcat,
}

/// The first row of a job is the one that the others are compared with.
pub const ENTRIES: &[(Job, Client, &str)] = &[
    (Job::Pipeline, Client::Kajaq, "kajaq"),
    (Job::Pipeline, Client::RustRdkafka, "rust-rdkafka, serde structs"),
    (Job::Pipeline, Client::Krafka, "krafka, serde structs"),
    (Job::Pipeline, Client::Java, "Kafka Streams, Jackson"),
    (Job::Pipeline, Client::FranzGo, "franz-go, go-jmespath"),
    (Job::Pipeline, Client::Kcat, "kcat, jq, kcat"),
    (Job::Produce, Client::Kajaq, "kajaq"),
    (Job::Produce, Client::RustRdkafka, "rust-rdkafka"),
    (Job::Produce, Client::Krafka, "krafka"),
    (Job::Produce, Client::Rskafka, "rskafka"),
    (Job::Produce, Client::FranzGo, "franz-go"),
    (Job::Produce, Client::Java, "Java"),
    (Job::Consume, Client::Kajaq, "kajaq"),
    (Job::Consume, Client::RustRdkafka, "rust-rdkafka"),
    (Job::Consume, Client::Krafka, "krafka"),
    (Job::Consume, Client::Rskafka, "rskafka"),
    (Job::Consume, Client::FranzGo, "franz-go"),
    (Job::Consume, Client::Java, "Java"),
    (Job::Latency, Client::Kajaq, "kajaq"),
    (Job::Latency, Client::RustRdkafka, "rust-rdkafka"),
];

/// One program doing one job.
pub struct Contender {
    pub name: String,
    pub job: Job,
    pub client: Client,
    pub program: PathBuf,
}

impl Client {
    /// Gives the path of the program or, for Java, of its directory.
    pub fn build(self) -> PathBuf {
        match self {
            Self::Kajaq => cargo("../..", "kajaq"),
            Self::RustRdkafka => cargo(".", "peer-rust-rdkafka"),
            Self::Krafka => cargo(".", "peer-krafka"),
            Self::Rskafka => cargo(".", "peer-rskafka"),
            Self::FranzGo => {
                let program = target(".").join("peer-franz-go");
                let mut go = Command::new("go");
                complete(go.args(["-C", &format!("{HERE}/franz-go"), "build", "-o"]).arg(&program));
                program
            }
            Self::Java => {
                let directory = target(".").join("java");
                complete(Command::new(format!("{HERE}/java/build")).arg(&directory));
                directory
            }
            Self::Kcat => Path::new(HERE).join("kcat/pipeline"),
        }
    }
}

impl Contender {
    /// Does the task once. `jvm` keeps the Java process from one run to the next.
    pub fn perform(&self, task: &Task, properties: &[String], jvm: &mut Option<Resident>) -> Usage {
        let arguments = || task.arguments().into_iter().chain(properties.iter().cloned());
        let mut command = Command::new(&self.program);
        match self.client {
            Client::Kajaq => {
                command.args(kajaq_arguments(task));
                command.args(properties.iter().flat_map(|property| ["-X", property]))
            }
            Client::Java => {
                let jvm = jvm.get_or_insert_with(|| Resident::start(&mut self.java()));
                return jvm.ask(&Vec::from_iter(arguments()).join("\t"));
            }
            Client::Kcat => command.args(arguments()).env("JQ", jq()).env("FILTER", social::FILTER),
            _ => command.args(arguments()),
        };
        measure::run(&command)
    }

    fn java(&self) -> Command {
        let class_path = format!("{0}/classes:{0}/libs/*", self.program.display());
        let mut java = Command::new("java");
        java.args([
            "-Xmx1g",
            "-XX:+UseParallelGC",
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
        ]);
        java.args(["-cp", &class_path, "Peer"]);
        java
    }
}

/// kajaq runs on its defaults, apart from what the task names.
pub fn kajaq_arguments(task: &Task) -> Vec<String> {
    let Task { job, brokers, input, output, group, codec, records } = task;
    let (records, codec) = (&records.to_string(), &format!("compression.codec={codec}"));
    let sent = ["-t", output, "--payload-file", input, "--records", records, "--json"];
    let own: &[&[&str]] = match job {
        Job::Pipeline => &[
            &["pipe", "--from", input, "--to", output],
            &["--group", group, "--until-end", social::FILTER],
        ],
        Job::Produce => &[&["bench", "produce"], &sent],
        Job::Consume => &[&["bench", "consume", "-t", input, "--group", group, "--json"]],
        Job::Latency => &[&["bench", "latency", "--rate", "10000", "-X", "linger.ms=0"], &sent],
    };
    own.concat().into_iter().chain(["-b", brokers, "-X", codec]).map(str::to_owned).collect()
}

/// Builds the binary of `package` in the workspace at `directory`, relative to this one.
fn cargo(directory: &str, package: &str) -> PathBuf {
    let mut build = Command::new(env!("CARGO"));
    build.args(["build", "--release", "--locked", "--package", package, "--bin", package]);
    build.arg("--manifest-path").arg(Path::new(HERE).join(directory).join("Cargo.toml"));
    complete(build.arg("--target-dir").arg(target(directory)));
    target(directory).join("release").join(package)
}

fn target(directory: &str) -> PathBuf {
    let beside = Path::new(HERE).join(directory).join("target");
    let chosen = std::env::var_os("CARGO_TARGET_DIR").map_or(beside, PathBuf::from);
    std::path::absolute(chosen).expect("the current directory exists")
}

fn complete(command: &mut Command) {
    assert!(command.status().is_ok_and(|status| status.success()), "{command:?} failed");
}
