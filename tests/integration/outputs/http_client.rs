use std::time::Duration;

use kajaq_testcontainers::{Certificates, Record, WebServer, wait_until};
use serde_json::{Value, json};

use super::*;

fn posting(server: &WebServer, partitions: i32) -> Job<'static> {
    job(partitions).set("output", json!({"http_client": {"url": server.url()}}))
}

fn accepted(server: &WebServer) -> Vec<u64> {
    let requests = server.requests();
    requests.iter().filter(|it| it.status == 200).map(|it| number(&it.body)).collect()
}

#[test]
fn the_example_sends_each_record_to_its_own_path() {
    let (server, job) = (WebServer::start(Duration::ZERO), job(1));
    job.feed_values(&[r#"{"customer":"a/b?c","id":7}"#]);
    let mut example = job.example("webhook");
    example.arg("--until-end").env("WEBHOOK_URL", server.url() + "/v1").env("WEBHOOK_TOKEN", "t0");
    Kajaq::spawn(&mut example).ends(0);
    let [request] = &server.requests()[..] else { panic!("{:?}", server.requests()) };
    assert_eq!((&*request.verb, &*request.target), ("PUT", "/v1/customers/a%2Fb%3Fc/orders/7"));
    assert_eq!(request.body, r#"{"customer":"a/b?c","id":7}"#);
    assert_eq!(request.headers["authorization"], "Bearer t0");
    assert_eq!(request.headers["content-type"], "application/json");
}

#[test]
fn a_tombstone_is_an_empty_body_that_states_its_length() {
    let server = WebServer::start(Duration::ZERO);
    let job = posting(&server, 1);
    job.feed(&[Record::tombstone().key("k")]);
    job.run(0);
    let [request] = &server.requests()[..] else { panic!("{:?}", server.requests()) };
    assert_eq!((&*request.verb, &*request.body), ("POST", ""));
    assert_eq!(request.headers["content-length"], "0");
}

#[test]
fn an_outage_and_a_kill_lose_nothing_and_keep_each_key_in_order() {
    let mut server = WebServer::start(Duration::from_millis(5));
    let job = posting(&server, 3).set("output/http_client/max_in_flight", 8);
    feed_events(&job, 0..200);
    server.kill();
    let kajaq = job.start();
    kajaq.await_log("and will try again");
    server.fail(r#"{"n":100}"#, 503, None);
    server.resume();
    let stuck = || server.requests().iter().filter(|it| it.status == 503).count();
    kill_when(kajaq, "some commit", || stuck() > 2 && committed(&job) > 0);
    assert!(committed(&job) <= accepted(&server).len() as u64 && committed(&job) < 200);
    server.recover();
    job.run(0);
    assert_all_in_order(accepted(&server), 200);
    let most = server.requests().iter().map(|request| request.active).max().unwrap();
    assert!((2..=8).contains(&most), "{most} were in flight");
}

#[test]
fn a_refused_record_leaves_its_batch_alone() {
    let server = WebServer::start(Duration::ZERO);
    let job = posting(&server, 1).set("output/http_client/batch", json!({"count": 4}));
    let dead = job.to.clone();
    let job = job.set("output/http_client/max_in_flight", 1).dead_letters(&dead);
    job.feed_values(&["0", "1", r#""refuse""#, "3", "4,4", "5", "6"]);
    job.run(0);
    let requests = server.requests();
    let batches = requests.iter().filter(|it| it.status == 200);
    let batches: Vec<Vec<u64>> =
        batches.map(|it| serde_json::from_str(&it.body).unwrap()).collect();
    assert_eq!(batches.concat(), [0, 1, 3, 5, 6]);
    assert!(batches.len() < 5, "{batches:?}");
    let letters = dead_letters(&job, &dead);
    let [(2, refused), (4, malformed)] = &letters[..] else { panic!("{letters:?}") };
    assert!(refused.contains("answered 422") && malformed.contains("not JSON"), "{letters:?}");
}

#[test]
fn denied_access_stops_the_pipeline_whatever_the_policy() {
    let server = WebServer::start(Duration::ZERO);
    let job = posting(&server, 1).set("errors/policy", "skip");
    let url = server.url().replace("//", "//user:hunter2@") + "/hunter2";
    let job = job.set("output/http_client/url", url);
    server.fail("", 403, None);
    feed_events(&job, 0..3);
    let log = job.run(1).log();
    assert!(log.contains("answered 403 Forbidden") && !log.contains("hunter2"), "{log}");
    assert_eq!(committed(&job), 0);
    assert_eq!(server.requests()[0].headers["authorization"], "Basic dXNlcjpodW50ZXIy");
}

#[test]
fn the_output_and_the_processor_check_certificates_and_show_their_own() {
    let (mut server, certificates) = (WebServer::start(Duration::ZERO), Certificates::generate());
    certificates.write("input.jsonl", "7");
    let own = json!({
        "cert_file": certificates.path("client.pem"),
        "key_file": certificates.path("client.key"),
    });
    for (name, authority, is_trusted) in [
        ("broker", "other-ca.pem", false),
        ("misnamed", "ca.pem", false),
        ("broker", "ca.pem", true),
    ] {
        let tls = json!({"root_cas_file": certificates.path(authority), "client_certs": [own]});
        let service = json!({"url": server.require_tls(&certificates, name), "tls": tls});
        for processors in [json!([]), json!([{"http": service}])] {
            let config = json!({
                "input": {"file": {"path": certificates.path("input.jsonl")}},
                "pipeline": {"processors": processors},
                "output": {"http_client": service},
                "errors": {"policy": "skip"},
            });
            let log = Kajaq::run(config, &[]).ends(i32::from(!is_trusted)).log();
            assert_eq!(log.contains("TLS: invalid peer certificate"), !is_trusted, "{log}");
        }
    }
    let verbs = Vec::from_iter(server.requests().into_iter().map(|request| request.verb));
    assert_eq!(verbs, ["POST", "GET", "POST"]);
}

#[test]
fn retry_after_and_the_rate_limit_are_obeyed_and_a_stop_need_not_wait_for_the_backlog() {
    let server = WebServer::start(Duration::ZERO);
    let limit = json!({"count": 5, "interval": "1s"});
    let job = posting(&server, 1).set("output/http_client/rate_limit", limit);
    let job = job.set("output/http_client/max_in_flight", 1);
    server.fail("", 429, Some("2"));
    feed_events(&job, 0..1000);
    let kajaq = job.start();
    wait_until("a request", || !server.requests().is_empty());
    server.recover();
    wait_until("some deliveries", || accepted(&server).len() >= 5);
    kajaq.stop();
    let times = Vec::from_iter(server.requests().iter().map(|request| request.time));
    assert!(times[1] - times[0] >= 2.0, "{times:?}");
    assert!(times[5] - times[0] >= 2.8, "{times:?}");
    assert_eq!(accepted(&server), Vec::from_iter(0..committed(&job)));
}

#[test]
fn it_takes_lines_from_a_stateful_processor() {
    let server = WebServer::start(Duration::ZERO);
    let batch = json!({"format": "lines", "period": "1h", "count": 1000});
    let job = posting(&server, 1).set("output/http_client/batch", batch);
    let job = job.set("pipeline/processors", Value::from([dedupe()]));
    feed_events(&job, 0..100);
    job.feed(&[Record::new(r#"{"n":3}"#).key("3")]);
    job.run(0);
    let requests = server.requests();
    let delivered = Vec::from_iter(requests.iter().flat_map(|it| it.body.lines()).map(number));
    assert_eq!(delivered.len(), 100);
    assert_all_in_order(delivered, 100);
    assert_eq!(requests[0].headers["content-type"], "application/x-ndjson");
}
