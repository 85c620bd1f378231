//! Who competes. A new peer, or a peer's entry for another job, is one more row.

use std::path::{Path, PathBuf};
use std::process::Command;

use kajaq_testcontainers::social;

use crate::Options;
use crate::job::{Job, Task};

const HERE: &str = env!("CARGO_MANIFEST_DIR");

/// One program doing one job.
pub struct Contender {
    pub name: &'static str,
    pub job: Job,
    /// Builds the program, and gives its path.
    pub build: fn(&Options) -> PathBuf,
    /// The command that does the task and exits, given the program and extra client properties.
    pub command: fn(&Path, &Task, &[String]) -> Command,
}

/// The first row of a job is the one that the others are compared with.
pub const CONTENDERS: &[Contender] = &[
    Contender {
        name: "kajaq pipe",
        job: Job::Pipeline,
        build: |options| options.kajaq.clone().unwrap_or_else(|| cargo("../..", "kajaq")),
        command: |program, task, properties| {
            let mut command = Command::new(program);
            command.args(["pipe", "-b", &task.brokers, "--from", task.input, "--to", &task.output]);
            command.args(["--group", &task.group, "--until-end"]);
            command.args(["-X", &format!("compression.codec={}", task.codec)]);
            command.args(properties.iter().flat_map(|property| ["-X", property]));
            command.arg(social::FILTER);
            command
        },
    },
    Contender {
        name: "rust-rdkafka with serde structs",
        job: Job::Pipeline,
        build: |_| cargo(".", "peer-rust-rdkafka"),
        command: |program, task, properties| {
            let mut command = Command::new(program);
            command.args([&task.brokers, task.input, &task.output, &task.group, task.codec]);
            command.arg(task.records.to_string()).args(properties);
            command
        },
    },
];

/// Builds the binary of `package` in the workspace at `directory`, relative to this one.
fn cargo(directory: &str, package: &str) -> PathBuf {
    let directory = Path::new(HERE).join(directory);
    let target =
        std::env::var_os("CARGO_TARGET_DIR").map_or(directory.join("target"), PathBuf::from);
    let mut build = Command::new(env!("CARGO"));
    build.args(["build", "--release", "--locked", "--package", package, "--bin", package]);
    build.arg("--manifest-path").arg(directory.join("Cargo.toml")).arg("--target-dir").arg(&target);
    assert!(build.status().expect("cargo starts").success(), "cannot build {package}");
    target.join("release").join(package)
}
