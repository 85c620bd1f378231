use std::time::Duration;

use kajaq_testcontainers::{Record, Scratch, WebServer};
use serde_json::json;

use super::*;
use crate::pipeline::harness::side_by_side;

#[test]
fn the_example_archives_every_order_and_routes_the_rest() {
    let (server, directory, job) = (WebServer::start(Duration::ZERO), Scratch::new("all"), job(1));
    job.feed_values(&[r#"{"n":0,"total":5}"#, r#"{"n":1,"total":5000}"#]);
    let mut example = job.example("switch");
    example.arg("--until-end").env("DIRECTORY", directory.path()).env("REVIEW_URL", server.url());
    Kajaq::spawn(&mut example).ends(0);
    assert_eq!(rolling::events(directory.path()), [0, 1]);
    assert_eq!(Vec::from_iter(server.requests().iter().map(|it| number(&it.body))), [1]);
    assert_eq!(job.values(), [r#"{"n":0,"total":5}"#]);
}

#[test]
fn nothing_is_committed_until_every_case_has_it_through_an_outage_and_a_kill() {
    side_by_side(&["stateless", "stateful"], |mode| {
        let (mut server, job) = (WebServer::start(Duration::ZERO), job(1));
        let cases = json!([
            {"output": job.config["output"], "continue": true},
            {"output": {"http_client": {"url": server.url(), "path": "[.n]"}}},
        ]);
        let job = job.set("output", json!({"switch": {"cases": cases}}));
        let processors = (mode == "stateful").then(|| [dedupe()].to_vec());
        let job = job.set("pipeline/processors", processors);
        let job = job.set("input/kafka/properties/transaction.timeout.ms", 30_000);
        server.kill();
        feed_events(&job, 0..100);
        let kajaq = job.start();
        kajaq.await_log("and will try again");
        kill_when(kajaq, "Kafka to have some", || !job.values().is_empty());
        assert_eq!(committed(&job), 0);
        server.resume();
        job.run(0);
        let requests = server.requests();
        assert!(requests.iter().all(|it| it.target == format!("/{}", number(&it.body))));
        assert_all_in_order(requests.iter().map(|request| number(&request.body)), 100);
        assert_all_in_order(job.values().iter().map(|value| number(value)), 100);
    });
}

#[test]
fn a_record_that_a_case_refuses_or_that_none_takes_is_bad_data() {
    let (server, job) = (WebServer::start(Duration::ZERO), job(1));
    let dead = job.kafka.topic("dead", 1);
    let inner = json!([
        {"check": "$tombstone", "output": {"http_client": {"url": server.url(), "verb": "DELETE"}}},
        {"output": {"http_client": {"url": server.url()}}},
    ]);
    let cases = json!([
        {"check": r#"$key == "web""#, "output": {"switch": {"cases": inner}}},
        {"check": r#"$key == "topic""#, "output": {"kafka": {"addresses": job.kafka.bootstrap()}}},
    ]);
    let route = json!({"topic": "$input // null | strings // null"});
    let job = job.set("output", json!({"switch": {"cases": cases}})).jq(route).dead_letters(&dead);
    let record = |key: &str, value: &str| Record::new(json!(value).to_string()).key(key);
    job.feed(&[
        record("topic", &job.to),
        record("web", "refuse"),
        record("other", "x"),
        record("web", "fine"),
        Record::tombstone().key("web"),
        record("topic", "__consumer_offsets"),
    ]);
    job.run(0);
    assert_eq!(job.values(), [json!(job.to).to_string()]);
    let mut accepted = server.requests();
    accepted.retain(|request| request.status == 200);
    accepted.sort_by_key(|request| request.verb.clone());
    let accepted = Vec::from_iter(accepted.iter().map(|it| (&*it.verb, &*it.body)));
    assert_eq!(accepted, [("DELETE", ""), ("POST", r#""fine""#)]);
    let letters = dead_letters(&job, &dead);
    let [(1, refused), (2, untaken), (5, _)] = &letters[..] else { panic!("{letters:?}") };
    assert!(refused.contains("answered 422") && untaken.contains("no case"), "{letters:?}");
}

#[test]
fn what_a_case_cannot_do_is_refused_at_load() {
    let kafka = |topic: &str| json!({"kafka": {"addresses": "127.0.0.1:9092", "topic": topic}});
    let input = json!({"addresses": "127.0.0.1:9092", "topics": "in", "consumer_group": "g"});
    let cases = json!([{"check": ".a", "output": kafka("in")}, {"output": kafka("dead")}]);
    let mut config = json!({
        "input": {"kafka": input},
        "output": {"switch": {"cases": cases}},
        "errors": {"policy": "dead_letter", "topic": "dead"},
        "delivery": "exactly_once",
    });
    let log = refusal(&config);
    for problem in ["infinite loop", "unprocessed records in the output topic", "a Kafka output"] {
        assert!(log.contains(problem), "{log}");
    }
    config["output"]["switch"]["cases"][0]["check"].take();
    assert!(refusal(&config).contains("no record can reach this case"));
}
