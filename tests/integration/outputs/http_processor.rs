use std::time::Duration;

use kajaq_testcontainers::{Record, WebServer};
use serde_json::{Value, json};

use super::*;

/// Adds the target of the request for `.n` as `asked`.
fn lookup(server: &WebServer) -> Value {
    json!({"url": server.url(), "path": "[.n]", "result": ".asked = $response.target"})
}

#[test]
fn the_example_asks_once_for_each_customer() {
    let (server, job) = (WebServer::start(Duration::from_millis(20)), job(1));
    server.fail("/gone", 404, None);
    let order = |n: usize| json!({"customer": (["a", "b", "gone"][n % 3])}).to_string();
    let orders = (0..90).map(|n| Record::new(order(n))).chain([Record::tombstone().key("k")]);
    job.feed(&Vec::from_iter(orders));
    let mut example = job.example("enrich");
    Kajaq::spawn(example.arg("--until-end").env("CUSTOMERS_URL", server.url())).ends(0);
    let results = job.results();
    assert_eq!((results.len(), &results[90].value, server.requests().len()), (91, &None, 3));
    for (n, result) in results[..90].iter().enumerate() {
        let result: Value = serde_json::from_str(result.text()).unwrap();
        let expected = [json!("/customers/a"), json!("/customers/b"), Value::Null];
        assert_eq!(result["details"]["target"], expected[n % 3]);
    }
}

#[test]
fn an_outage_and_a_kill_leave_each_result_once_and_in_order() {
    let mut server = WebServer::start(Duration::from_millis(10));
    let job = job(1).set("delivery", "exactly_once");
    let job = job.set("output/kafka/properties/transaction.timeout.ms", 5000);
    let mut http = lookup(&server);
    http["max_in_flight"] = 16.into();
    let job = job.set("pipeline/processors", json!([{"http": http}]));
    feed_events(&job, 0..400);
    server.kill();
    let kajaq = job.start();
    kajaq.await_log("and will try again");
    server.fail("/300", 500, None);
    server.resume();
    let is_stuck = || server.requests().iter().any(|request| request.status == 500);
    kill_when(kajaq, "a commit", || is_stuck() && committed(&job) > 0);
    assert!(committed(&job) <= 300);
    server.recover();
    job.run(0);
    let expected = (0..400).map(|n| format!(r#"{{"n":{n},"asked":"/{n}"}}"#));
    assert_eq!(job.values(), Vec::from_iter(expected));
    let most = server.requests().iter().map(|request| request.active).max().unwrap();
    assert!((2..=16).contains(&most), "{most} were in flight");
}

#[test]
fn each_result_of_a_filter_is_asked_for_once_and_keeps_what_its_request_was_made_of() {
    let server = WebServer::start(Duration::from_millis(5));
    let cached =
        json!({"url": server.url(), "path": "[.part]", "cache": {"ttl": "1h"}, "result": "."});
    let echo =
        json!({"url": server.url(), "body": ".", "result": "[., ($response.body | fromjson)]"});
    let processors = json!([
        {"jq": {"query": "{n, part: (range(3) + .n), time: now}"}},
        {"http": cached},
        {"http": echo},
    ]);
    let job = job(1).set("pipeline/processors", processors);
    feed_events(&job, 0..50);
    job.run(0);
    let pairs = job.values().into_iter().map(|it| serde_json::from_str::<[Value; 2]>(&it).unwrap());
    let parts = pairs.map(|[record, echoed]| {
        assert_eq!(record, echoed);
        record["part"].as_u64().unwrap()
    });
    assert_eq!(Vec::from_iter(parts), Vec::from_iter((0..50).flat_map(|n| n..n + 3)));
    assert_eq!(server.requests().len(), 52 + 150);
}

#[test]
fn a_refusal_is_bad_data_and_denied_access_is_fatal() {
    let (server, job) = (WebServer::start(Duration::ZERO), job(1));
    let dead = job.kafka.topic("dead", 1);
    let job =
        job.set("pipeline/processors", json!([{"http": lookup(&server)}])).dead_letters(&dead);
    server.fail("secret", 401, None);
    job.feed_values(&[r#"{"n":0}"#, r#"{"n":"refuse"}"#, r#"{"n":2}"#, r#"{"n":"secret"}"#]);
    job.run(1).assert_logged("offset 3: http://127.0.0.1:");
    assert_eq!(job.values(), [r#"{"n":0,"asked":"/0"}"#, r#"{"n":2,"asked":"/2"}"#]);
    let letters = dead_letters(&job, &dead);
    assert!(matches!(&letters[..], [(1, why)] if why.contains("answered 422")), "{letters:?}");
    assert_eq!(committed(&job), 3);
}

#[test]
fn it_may_come_before_a_stateful_processor_but_not_after_one() {
    let server = WebServer::start(Duration::ZERO);
    let http = json!({"http": lookup(&server)});
    let job = job(2).set("pipeline/processors", json!([dedupe(), http]));
    assert!(refusal(&job.config).contains("an http processor cannot follow a stateful one"));
    let job = job.set("pipeline/processors", json!([http, dedupe()]));
    feed_events(&job, 0..40);
    feed_events(&job, 0..40);
    job.run(0);
    assert_eq!(job.values().iter().filter(|value| value.contains("asked")).count(), 40);
}
