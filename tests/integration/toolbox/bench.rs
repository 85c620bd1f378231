use std::time::{Duration, Instant};

use kajaq_testcontainers::{Action, Fault, Kafka, Scratch, api};
use serde_json::{Value, json};

use super::{kajaq, numbered, values};

#[test]
fn what_it_reports_is_what_the_topic_holds() {
    let (topic, files) = (Kafka::shared().topic("bench", 1), Scratch::new("payloads"));
    let payloads = files.write("payloads", "a\r\nbb\n\nccc");
    let line = format!(
        "bench produce -t {topic} --records 1500 --json --payload-file {}",
        payloads.display()
    );
    let produced = kajaq(&line).json();
    assert_eq!(values(&topic), ["a", "bb", "ccc"].repeat(500));
    let consumed = kajaq(&format!("bench consume -t {topic} --json")).json();
    for figures in [&produced, &consumed] {
        assert_eq!((&figures["records"], &figures["bytes"]), (&json!(1500), &json!(3000)));
        assert!(
            figures["cpu_ns_per_record"].as_u64() > Some(0)
                && figures["requests"].as_u64() > Some(0)
        );
    }
    let table = kajaq(&format!("bench consume -t {topic} --records 1001")).text();
    assert!(table.lines().any(|line| line.split_whitespace().eq(["records", "1,001"])), "{table}");
    kajaq(&format!("bench consume -t {topic} --records 1501")).fails(1, &["ended after 1500"]);
}

#[test]
fn looking_up_the_end_offsets_is_not_timed_without_a_group() {
    let (topic, proxy, delay) = (numbered(3), Kafka::shared().proxy(), Duration::from_secs(1));
    let _slow = proxy.inject(Fault::request(api::LIST_OFFSETS), Action::Delay(delay));
    let started = Instant::now();
    let figures =
        kajaq(&format!("bench consume -t {topic} -b {} --json", proxy.bootstrap())).json();
    let untimed = started.elapsed().as_secs_f64() - figures["seconds"].as_f64().unwrap();
    assert!(untimed >= delay.as_secs_f64(), "{untimed} s are not in {figures}");
}

#[test]
fn a_sweep_applies_each_combination() {
    let topic = Kafka::shared().topic("sweep", 1);
    let line = format!(
        "bench produce -t {topic} --records 200 --record-size 10 --json -X linger.ms=20000"
    );
    kajaq(&format!("{line} --sweep acks=1,most")).fails(2, &["--sweep", "most"]);
    let lines =
        kajaq(&format!("{line} --sweep batch.num.messages=10,100 --sweep acks=1,all")).text();
    let runs = lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let seen: Vec<_> = runs.map(|run| json!([run["settings"]["acks"], run["batches"]])).collect();
    assert_eq!(json!(seen), json!([["1", 20], ["all", 20], ["1", 2], ["all", 2]]));
    assert_eq!(Kafka::shared().admin().end_offsets(&topic), [800]);
}

#[test]
fn a_stall_counts_against_every_record_that_was_due() {
    for benchmark in ["produce", "latency"] {
        let (topic, proxy) = (Kafka::shared().topic("stalled", 1), Kafka::shared().proxy());
        let _stall =
            proxy.inject(Fault::request(api::PRODUCE), Action::Delay(Duration::from_secs(1)));
        // With room for one record, only the first is in the producer while the broker is silent.
        let flags = "--records 20 --rate 100 --warmup 0 --json -X queue.buffering.max.messages=1";
        let figures =
            kajaq(&format!("bench {benchmark} -t {topic} -b {} {flags}", proxy.bootstrap())).json();
        assert_eq!(figures["records"], 20);
        assert!(figures["latency_p50_ms"].as_f64() > Some(800.0), "{figures}");
    }
}
