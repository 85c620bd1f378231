//! Measures Avro decoding, a lookup and a reshape, from one topic to another, in three ways.
//!
//! usage: kajaq-peers-cdc [RECORDS [ROUNDS]]
//!
//! It measures `KAJAQ_BIN`, or else the binary that `cargo build --release` has made.

#[path = "../../src/measure.rs"]
#[expect(dead_code, reason = "no contender here prints a report")]
mod measure;
mod value_peer;
mod workload;

use std::process::Command;

use kajaq_testcontainers::{Kafka, Registry, Scratch};
use serde_json::json;

use crate::workload::{PARTITIONS, Workload};

const HERE: &str = env!("CARGO_MANIFEST_DIR");
const CONTENDERS: [&str; 3] = ["kajaq", "apache-avro", "Kafka Streams"];
const FILTER: &str = r#"{
  number, policy: .policy_id, status, amount, lodged: .lodged_on,
  brand: lookup("brands"; .number[:3] | ascii_upcase).name,
  place: {state, latitude, longitude}
}"#;

/// What the peer in Rust is told. The output's name is also the group's.
struct Task {
    brokers: String,
    input: String,
    brands: String,
    output: String,
    records: usize,
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    measure::serve_if_asked();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    if let Ok([brokers, _registry, input, brands, output, records]) =
        <[_; 6]>::try_from(arguments.clone())
    {
        let task = Task { brokers, input, brands, output, records: records.parse()? };
        return runtime.block_on(value_peer::run(&task));
    }
    let number =
        |index: usize, default| arguments.get(index).map_or(Ok(default), |text| text.parse());
    let (records, rounds) = (number(0, 2_000_000)?, number(1, 3)?);
    if cfg!(debug_assertions) {
        return Err("add --release".into());
    }
    let class_path = build_streams();
    let is_outside = std::env::var("KAJAQ_TEST_BROKERS").is_ok_and(|brokers| !brokers.is_empty());
    let own = (!is_outside).then(|| Kafka::builder().full_speed().start());
    let kafka = own.as_ref().unwrap_or_else(|| Kafka::shared());
    let workload = runtime.block_on(Workload::write(kafka, records));

    // The last is Kafka Streams again, by its own account of the second half of each run.
    let mut rates: [Vec<f64>; 4] = Default::default();
    let mut order = [0, 1, 2];
    for round in 1..=rounds {
        for index in order {
            let (output, files) = (kafka.topic("results", PARTITIONS), Scratch::new("streams"));
            let peer = |mut command: Command| {
                command.args([kafka.bootstrap(), Registry::shared().url()]);
                command.args([&workload.input, &workload.brands, &output, &records.to_string()]);
                command
            };
            let command = match CONTENDERS[index] {
                "kajaq" => pipeline(kafka, &workload, &output, &files),
                "Kafka Streams" => peer(streams(&class_path, &files)),
                _ => peer(Command::new(std::env::current_exe()?)),
            };
            let usage = measure::run(&command);
            eprintln!("round {round}, {}: {usage}", CONTENDERS[index]);
            workload.check(kafka, &output);
            kafka.admin().delete_topic(&output);
            rates[index].push(records as f64 / usage.cpu_seconds);
            rates[3].extend(files.read("warm").parse::<f64>());
        }
        order.reverse();
    }
    report(rates);
    Ok(())
}

fn pipeline(kafka: &Kafka, workload: &Workload, output: &str, files: &Scratch) -> Command {
    let brokers = kafka.bootstrap();
    let config = json!({
        "schema_registry": {"url": Registry::shared().url()},
        "tables": {"brands": {"topic": workload.brands}},
        "input": {"kafka": {"addresses": brokers, "topics": workload.input, "consumer_group": output, "value_format": "avro"}},
        "pipeline": {"threads": 1, "processors": [{"unwrap_cdc": {}}, {"jq": {"query": FILTER}}]},
        "output": {"kafka": {"addresses": brokers, "topic": output}},
    });
    let built = format!("{HERE}/../../../target/release/kajaq");
    let mut command = Command::new(std::env::var("KAJAQ_BIN").unwrap_or(built));
    command.args(["run", "--until-end"]).arg(files.write("pipeline.yaml", config.to_string()));
    command
}

fn streams(class_path: &str, files: &Scratch) -> Command {
    let mut command = Command::new("java");
    command.args(["-Xmx1g", "-XX:+UseParallelGC", "-cp", class_path]);
    command.arg(format!("-Dscratch={}", files.path().display()));
    command.args([&format!("-Dschema={HERE}/claim.avsc"), "Claims"]);
    command
}

/// Gives the class path.
fn build_streams() -> String {
    let target = format!("{HERE}/target/streams");
    let class_path = format!("{target}:{target}/libs/*");
    let mut maven = Command::new("mvn");
    maven.args([
        "--batch-mode",
        "--quiet",
        "dependency:copy-dependencies",
        &format!("-DoutputDirectory={target}/libs"),
    ]);
    let mut javac = Command::new("javac");
    javac.args([
        "-Xlint:all,-path,-classfile",
        "-Werror",
        "-proc:none",
        "-cp",
        &class_path,
        "-d",
        &target,
        "Claims.java",
    ]);
    for mut command in [maven, javac] {
        let status = command.current_dir(format!("{HERE}/streams")).status();
        assert!(status.is_ok_and(|status| status.success()), "{command:?} failed");
    }
    class_path
}

fn report(mut rates: [Vec<f64>; 4]) {
    rates.iter_mut().for_each(|rates| rates.sort_by(f64::total_cmp));
    let median = |rates: &[f64]| rates[rates.len() / 2];
    let names = [
        "kajaq",
        "The same, through apache-avro's `Value`",
        "Kafka Streams",
        "Kafka Streams, warmed up",
    ];
    println!("| | Records per CPU-second | Range | kajaq's lead |\n|---|--:|--:|--:|");
    for (name, own) in names.iter().zip(&rates) {
        let lead = median(&rates[0]) / median(own);
        println!(
            "| {name} | {:.0} | {:.0} to {:.0} | {lead:.1}× |",
            median(own),
            own[0],
            own[own.len() - 1]
        );
    }
}
