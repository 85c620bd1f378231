//! Programs that compute what stateful processing should give: Kafka Streams and SQLite.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::process::Command;

use serde_json::{Value, json};

use crate::process::run;
use crate::servers::converse;
use crate::tools::{KAFKA_VERSION, LIGHT_JVM, java_with};
use crate::{Scratch, cache};

/// Runs each case through Kafka Streams' `TopologyTestDriver`, all in one JVM.
/// `clients/StreamsWindows.java` describes a case and its answer.
pub fn streams_windows(cases: &[Value]) -> Vec<Value> {
    let state = Scratch::new("streams");
    let mut command = java_with(&streams_class_path());
    command.arg("-Dorg.slf4j.simpleLogger.log.org.apache.kafka=error");
    command.arg("StreamsWindows").arg(state.path());
    serde_json::from_str(&converse(&mut command, &json!(cases).to_string()))
        .expect("it prints JSON")
}

/// Runs the statements of `script` in Python's SQLite, on a table `input (document)` with each of
/// `rows` as JSON text. Gives the table `output (document)` that the script leaves.
pub fn sqlite(script: &str, rows: &[Value]) -> Vec<Value> {
    let mut command = Command::new("python3");
    command.args(["-c", include_str!("../clients/sql.py"), script]);
    serde_json::from_str(&converse(&mut command, &json!(rows).to_string())).expect("it prints JSON")
}

fn streams_class_path() -> String {
    let jars = cache::entry(&format!("kafka-streams-{KAFKA_VERSION}"), |directory| {
        fs::write(directory.join("pom.xml"), include_str!("../pom.xml"))?;
        run(Command::new("mvn")
            .args(["--batch-mode", "--quiet", "dependency:copy-dependencies", "-Pstreams"])
            .args(["-DoutputDirectory=libs", &format!("-Dkafka.version={KAFKA_VERSION}")])
            .current_dir(directory));
        Ok(())
    });
    let libraries = format!("{}/libs/*", jars.display());
    let source = include_str!("../clients/StreamsWindows.java");
    let mut hasher = DefaultHasher::new();
    (source, KAFKA_VERSION).hash(&mut hasher);
    let classes = cache::entry(&format!("streams-windows-{:016x}", hasher.finish()), |directory| {
        fs::write(directory.join("StreamsWindows.java"), source)?;
        run(Command::new("javac")
            .args(LIGHT_JVM.map(|flag| format!("-J{flag}")))
            .args(["-proc:none", "-cp", &libraries, "StreamsWindows.java"])
            .current_dir(directory));
        Ok(())
    });
    format!("{}:{libraries}", classes.display())
}
