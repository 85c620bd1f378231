//! `kajaq run --dry-run`, behind a proxy that sees every request.

use std::net::TcpListener;

use kajaq_testcontainers::{Proxy, Record, Scratch, api, unique, wait_until};
use serde_json::{Value, json};

use super::harness::{Job, Kajaq};

fn dry_run(job: &Job<'_>, flags: &[&str]) -> Kajaq {
    Kajaq::run(&job.config, &[&["--dry-run"], flags].concat())
}

#[track_caller]
fn assert_only_read(proxy: &Proxy) {
    let reads = [
        api::API_VERSIONS,
        api::METADATA,
        api::FIND_COORDINATOR,
        api::OFFSET_FETCH,
        api::LIST_OFFSETS,
        api::FETCH,
    ];
    let requests = proxy.requests();
    assert!(requests.iter().any(|request| request.api == api::FETCH));
    let others = requests.iter().map(|request| request.api).filter(|key| !reads.contains(key));
    assert_eq!(Vec::from_iter(others), [0; 0]);
}

#[test]
fn it_prints_what_the_next_run_would_write_and_changes_nothing() {
    let job = Job::new(1).query(". * 10").set("delivery", "exactly_once");
    job.feed_values(&["1"]);
    job.run(0);
    job.feed(&[Record::new("2").key("k"), Record::new("[]"), Record::new("3")]);
    let job = job.dead_letters(&unique("absent")).set("input/kafka/instance_id", "one");
    let (job, proxy) = job.proxied();

    let kajaq = dry_run(&job, &["--until-end"]).ends(0);
    assert_eq!(kajaq.output(), "20\n30\n");
    kajaq.assert_logged(&format!("skipped {}[0] offset 2", job.from));
    let all = dry_run(&job, &["--until-end", "--from-beginning", "--envelope"]).ends(0).output();
    let second: Value = serde_json::from_str(all.lines().nth(1).unwrap()).unwrap();
    assert_eq!([&second["topic"], &second["key"], &second["value"]], [&*job.to, "k", "20"]);

    let live = dry_run(&job, &[]);
    wait_until("the backlog", || live.output() == "20\n30\n");
    job.feed_values(&["4"]);
    wait_until("the new record", || live.output() == "20\n30\n40\n");
    live.stop();
    assert_only_read(&proxy);
    assert_eq!((job.committed(), job.values()), (vec![Some(1)], vec!["10".to_owned()]));
}

#[test]
fn state_stays_in_memory_and_no_partition_makes_another_late() {
    let state = Scratch::new("dry");
    let window = json!({"size": "10s", "grace": "0s"});
    let aggregate = json!({"name": "a", "by": ". % 2", "window": window, "fields": {"n": "count"}});
    let job = Job::new(3).set("state/directory", state.path().to_str()).set(
        "pipeline/processors",
        json!([
            {"jq": {"timestamp": ". * 1000"}},
            {"aggregate": aggregate},
            {"jq": {"query": "[.window.start, .key, .n]"}},
        ]),
    );
    let each = |partition| (0..30).map(move |n| Record::new(n.to_string()).partition(partition));
    job.feed(&Vec::from_iter(each(0).chain(each(2))));
    let (job, proxy) = job.proxied();
    let output = dry_run(&job, &["--until-end"]).ends(0).output();
    let mut lines = Vec::from_iter(output.lines());
    lines.sort_unstable();
    let windows = [0, 10_000, 20_000].map(|start| [0, 1].map(|key| format!("[{start},{key},10]")));
    assert_eq!(lines, windows.concat());
    assert_only_read(&proxy);
    job.assert_untouched();
    assert_eq!(std::fs::read_dir(state.path()).unwrap().count(), 0);
}

#[test]
fn a_missing_topic_is_not_created_and_a_request_that_may_write_is_not_sent() {
    let (kafka, topic) = (crate::security::secure_kafka(), unique("absent"));
    let job = Job::between(kafka, topic.clone(), unique("absent"))
        .set("input/kafka/properties/allow.auto.create.topics", true);
    dry_run(&job, &[]).ends(1).assert_logged(&format!("the input topic {topic} does not exist"));
    assert!(!kafka.admin().topics().contains(&topic));

    let http = json!([{"http": {"url": "http://127.0.0.1:1/", "body": "."}}]);
    dry_run(&job.set("pipeline/processors", http), &[])
        .ends(2)
        .assert_logged("--allow-http-writes");
}

#[test]
fn a_join_reads_both_sides_whole_and_needs_no_internal_topic() {
    let (job, proxy) = Job::new(2).query("[.left.p, .right]").proxied();
    let products = job.kafka.topic("products", 3);
    job.kafka.java().produce(&products, &[Record::new("7").key("pen")]);
    job.feed(&[Record::new(r#"{"p":"pen"}"#).key("order")]);
    let (left, right) = (json!({"topic": job.from, "by": ".p"}), json!({"topic": products}));
    let join = json!({"addresses": proxy.bootstrap(), "consumer_group": job.group, "left": left, "right": right});
    let job = job.set("input", json!({"join": join}));
    assert_eq!(dry_run(&job, &["--until-end"]).ends(0).output(), "[\"pen\",7]\n");
    assert_only_read(&proxy);
}

#[test]
fn no_output_of_a_switch_is_opened() {
    let (files, server) = (Scratch::new("dry"), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = server.local_addr().unwrap();
    let cases = [
        json!({"file": {"directory": files.path()}}),
        json!({"http_client": {"url": format!("http://{address}/")}}),
        json!({"postgres": {"url": format!("postgres://me@{address}/d"), "table": "t"}}),
    ];
    let cases = cases.map(|output| json!({"continue": true, "output": output}));
    let job = Job::new(1).set("output", json!({"switch": {"cases": cases}}));
    job.feed_values(&["{}"]);
    assert_eq!(dry_run(&job, &["--until-end"]).ends(0).output(), "{}\n{}\n{}\n");
    server.set_nonblocking(true).unwrap();
    assert!(server.accept().is_err(), "it has connected to an output");
    assert_eq!(std::fs::read_dir(files.path()).unwrap().count(), 0);
}
