//! How each client is built and started.

use std::path::{Path, PathBuf};
use std::process::Command;

use kajaq_testcontainers::{Kafka, jq, social};

use crate::job::{Job, Task};
use crate::measure::{self, Usage};
use crate::resident::Resident;
use crate::{events, service};

const HERE: &str = env!("CARGO_MANIFEST_DIR");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Client {
    Kajaq,
    RustRdkafka,
    Krafka,
    Rskafka,
    FranzGo,
    Java,
    Kcat,
    Bento,
}

/// One program doing one job.
pub struct Contender {
    pub name: String,
    pub job: Job,
    pub client: Client,
    pub program: PathBuf,
    pub properties: &'static [&'static str],
}

impl Client {
    /// Gives the path of the program or, for Java, of its directory.
    pub fn build(self) -> PathBuf {
        match self {
            Self::Kajaq => cargo("../..", "kajaq"),
            Self::RustRdkafka => cargo(".", "peer-rust-rdkafka"),
            Self::Krafka => cargo(".", "peer-krafka"),
            Self::Rskafka => cargo(".", "peer-rskafka"),
            Self::FranzGo => go("franz-go"),
            Self::Bento => go("bento"),
            Self::Java => {
                let directory = target(".").join("java");
                complete(Command::new(format!("{HERE}/java/build")).arg(&directory));
                directory
            }
            Self::Kcat => Path::new(HERE).join("kcat/pipeline"),
        }
    }

    pub fn is_slow(self) -> bool {
        matches!(self, Self::Kcat | Self::Bento)
    }

    /// Whether a result has the timestamp of its input.
    pub fn keeps_timestamps(self) -> bool {
        !matches!(self, Self::Kcat | Self::Bento)
    }
}

impl Contender {
    /// Does the task once. `jvm` keeps the Java process from one run to the next.
    pub fn perform(
        &self,
        kafka: &Kafka,
        task: &Task,
        asked: &[String],
        jvm: &mut Option<Resident>,
    ) -> Usage {
        let properties = self.all_properties(task, asked);
        let arguments = || task.arguments().into_iter().chain(properties.iter().cloned());
        let mut command = Command::new(&self.program);
        if self.client == Client::Bento || task.job == Job::Stages {
            assert!(properties.is_empty(), "{} takes no properties", self.name);
            command.envs(task.variables());
        }
        match self.client {
            Client::Kajaq => command.args(kajaq_arguments(task, &properties)),
            Client::Bento => {
                command.args(["-c", &format!("{HERE}/bento/pipeline.yaml")]).env("GOGC", "400");
                return service::catch_up(&mut command, kafka, task).1;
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

    /// kajaq's pipeline as a service, which does not exit once it has caught up.
    pub fn endless(&self, task: &Task, asked: &[String]) -> Command {
        let arguments = kajaq_arguments(task, &self.all_properties(task, asked));
        let mut command = Command::new(&self.program);
        command.args(arguments.iter().filter(|word| *word != "--until-end"));
        command
    }

    fn all_properties(&self, task: &Task, asked: &[String]) -> Vec<String> {
        let own = self.properties.iter().map(|property| property.to_string());
        let tls = task.ca_file.iter().map(|path| format!("ssl.ca.location={path}"));
        own.chain(tls).chain(asked.iter().cloned()).collect()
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
fn kajaq_arguments(task: &Task, properties: &[String]) -> Vec<String> {
    let Task { job, brokers, ca_file, input, output, group, codec, records } = task;
    let (records, codec) = (&records.to_string(), &format!("compression.codec={codec}"));
    let sent = ["-t", output, "--payload-file", input, "--records", records, "--json"];
    let pipe = ["pipe", "--from", input, "--to", output, "--group", group, "--until-end"];
    let own: &[&[&str]] = match job {
        Job::Pipeline => &[&pipe, &[social::FILTER]],
        Job::Events => &[&pipe, &[events::FILTER]],
        Job::Stages => {
            return vec!["run".into(), "--until-end".into(), format!("{HERE}/src/stages.yaml")];
        }
        Job::Produce => &[&["bench", "produce"], &sent],
        Job::Consume => &[&["bench", "consume", "-t", input, "--group", group, "--json"]],
        Job::Latency => &[&["bench", "latency", "--rate", "10000", "-X", "linger.ms=0"], &sent],
    };
    let protocol = ca_file.as_ref().map(|_| "security.protocol=ssl");
    let properties =
        [&**codec].into_iter().chain(protocol).chain(properties.iter().map(|it| &**it));
    let flags = ["-b", brokers].into_iter().chain(properties.flat_map(|it| ["-X", it]));
    own.concat().into_iter().chain(flags).map(str::to_owned).collect()
}

/// Builds the Go module in `directory`.
fn go(directory: &str) -> PathBuf {
    let (mut go, program) = (Command::new("go"), target(".").join(format!("peer-{directory}")));
    complete(go.args(["-C", &format!("{HERE}/{directory}"), "build", "-o"]).arg(&program));
    program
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
