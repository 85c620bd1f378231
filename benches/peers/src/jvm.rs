//! A Java peer that lives on between runs, and measures each with `java/shared/Meter.java`.

use std::process::Command;

use kajaq_testcontainers::Scratch;
use serde_json::Value;

use crate::measure::Usage;
use crate::resident::Resident;

/// This file is compiled into the crates one level below it.
const PEERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// Compiles `sources` into `target/DIRECTORY`, and gives the class path.
pub fn build(directory: &str, sources: &str) -> String {
    let target = format!("{PEERS}/target/{directory}");
    let mut build = Command::new(format!("{PEERS}/java/build"));
    build.args([&target, &format!("{PEERS}/{sources}")]).stdout(std::io::stderr());
    assert!(build.status().is_ok_and(|status| status.success()), "{build:?} failed");
    format!("{target}/classes:{target}/libs/*")
}

pub struct Jvm {
    process: Resident,
    _temporary: Scratch,
}

impl Jvm {
    pub fn start(class_path: &str, flags: &[&str], class: &str) -> Self {
        let (mut java, temporary) = (Command::new("java"), Scratch::new("jvm"));
        java.args(flags).args(["-XX:-UsePerfData", "-XX:-UseDynamicNumberOfCompilerThreads"]);
        // RocksDB's library is unpacked there, and a killed JVM does not remove it.
        java.arg(format!("-Djava.io.tmpdir={}", temporary.path().display()));
        java.arg("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn");
        java.args(["-cp", class_path, class]);
        Self { process: Resident::start(&mut java), _temporary: temporary }
    }

    /// The CPU time leaves out the JIT compiler's threads.
    pub fn run(&mut self, run: &Value) -> Usage {
        let usage = self.process.ask(&run.to_string());
        Usage { cpu_seconds: usage.reported("cpu_seconds"), ..usage }
    }
}
