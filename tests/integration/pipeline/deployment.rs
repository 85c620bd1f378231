//! The Kubernetes manifest and the Grafana dashboard in `examples/`.

use kajaq_testcontainers::{Scratch, wait_until};
use serde_json::{Value, json};

use super::harness::{Job, Kajaq, command, project_file};
use super::schema::to_json;

fn example(name: &str) -> String {
    std::fs::read_to_string(project_file(&format!("examples/{name}"))).unwrap()
}

#[test]
fn the_manifest_starts_its_pipeline_and_its_probes_are_answered() {
    let manifest = example("kubernetes/kajaq.yaml");
    let (map, deployment) = manifest.split_once("\n---\n").unwrap();
    let (files, deployment) = (Scratch::new("kubernetes"), to_json(deployment));
    let directory = files.path().to_str().unwrap();
    files.write("password", "secret\n");
    for (name, text) in to_json(map)["data"].as_object().unwrap() {
        files.write(name, text.as_str().unwrap().replace("/run/secrets/kajaq", directory));
    }
    let container = &deployment["spec"]["template"]["spec"]["containers"][0];
    let arguments = container["args"].as_array().unwrap().iter().map(|it| it.as_str().unwrap());
    let arguments = arguments
        .map(|it| it.replace("/etc/kajaq", directory).replace("0.0.0.0:4195", "127.0.0.1:0"));
    // It takes connections and never answers, so the pipeline stays connecting.
    let broker = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let brokers = broker.local_addr().unwrap().to_string();
    let kajaq = Kajaq::spawn(command().args(arguments).env("KAJAQ_BROKERS", brokers));
    let probe = |name: &str| kajaq.get(container[name]["httpGet"]["path"].as_str().unwrap());
    assert_eq!(probe("livenessProbe").0, 200);
    assert_eq!(probe("readinessProbe"), (503, "large-orders: connecting\n".to_owned()));
    kajaq.stop();
}

#[test]
fn the_dashboard_asks_only_for_metrics_that_are_served() {
    let dashboard: Value = serde_json::from_str(&example("grafana-dashboard.json")).unwrap();
    let job = Job::new(1).set("errors/policy", "skip").set(
        "pipeline/processors",
        json!([{"jq": {"query": ". + 1"}}, {"dedupe": {"name": "seen", "by": ".", "within": "1h"}}]),
    );
    job.feed_values(&["1", "[]"]);
    let kajaq = job.start();
    let panels = dashboard["panels"].as_array().unwrap().iter();
    let queries = panels.flat_map(|panel| panel["targets"].as_array().unwrap());
    let words = queries.flat_map(|it| it["expr"].as_str().unwrap().split(['(', '{', ' ']));
    let names = Vec::from_iter(words.filter(|word| word.starts_with("kajaq_")));
    assert!(names.len() > 15);
    for name in names {
        let is_sample = |line: &str| line.split([' ', '{']).next() == Some(name);
        wait_until(name, || kajaq.get("/metrics").1.lines().any(is_sample));
    }
    kajaq.stop();
}
