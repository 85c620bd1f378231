//! The schema registry's properties: credentials, proxies, redirects and several URLs.

use kajaq::avro::Decoder;
use kajaq::client::Headers;
use serde_json::json;

use super::http_mock::{HttpMock, ok};
use super::load;

fn registry() -> HttpMock {
    HttpMock::start(|_| ok(json!({"schema": "\"int\""})))
}

/// Decodes two records, each of a schema of its own, on this plain thread.
fn decode(properties: &str) {
    let mut decoder = Decoder::from_config(&load(properties)).unwrap().unwrap();
    let mut json = Vec::new();
    for id in [1, 2] {
        decoder.value(&[0, 0, 0, 0, id, 2 * id], Headers::default(), &mut json).unwrap();
    }
    assert_eq!(json, b"12");
}

#[track_caller]
fn assert_sent(server: &HttpMock, words: &[&str]) {
    let last = server.requests().pop().unwrap();
    assert!(words.iter().all(|word| last.contains(word)), "{words:?} not in:\n{last}");
}

#[test]
fn each_kind_of_credentials_is_sent() {
    let (registry, issuer) =
        (registry(), HttpMock::start(|_| ok(json!({"access_token": "issued", "expires_in": 600}))));
    let own = format!(
        "bearer.auth.credentials.source=OAUTHBEARER\nbearer.auth.issuer.endpoint.url={}\nbearer.auth.client.id=a\n\
         bearer.auth.client.secret=b\nbearer.auth.scope=x y\nbearer.auth.logical.cluster=lsrc-1",
        issuer.url
    );
    let inherited = format!(
        "bearer.auth.credentials.source=SASL_OAUTHBEARER_INHERIT\nsasl.oauthbearer.token.endpoint.url={}\n\
         sasl.oauthbearer.client.id=a\nsasl.oauthbearer.client.secret=b\nsasl.oauthbearer.scope=x y",
        issuer.url
    );
    for (properties, words) in [
        ("basic.auth.user.info=a:b", &["authorization: Basic YTpi"][..]),
        (
            "basic.auth.credentials.source=SASL_INHERIT\nsasl.username=a\nsasl.password=b",
            &["Basic YTpi"],
        ),
        ("bearer.auth.token=fixed", &["authorization: Bearer fixed"]),
        (&own, &["Bearer issued", "target-sr-cluster: lsrc-1"]),
        (&inherited, &["Bearer issued"]),
    ] {
        decode(&format!("schema.registry.url={}\n{properties}", registry.url));
        assert_sent(&registry, words);
    }
    assert_eq!(issuer.requests().len(), 2);
    assert_sent(&issuer, &["Basic YTpi", "grant_type=client_credentials&scope=x+y"]);
}

#[test]
fn a_proxy_gets_the_requests() {
    let (proxy, behind) = (registry(), registry());
    let port = proxy.url.rsplit(':').next().unwrap();
    decode(&format!("schema.registry.url={}\nproxy.host=127.0.0.1\nproxy.port={port}", behind.url));
    assert_sent(&proxy, &[&format!("GET {}/schemas/ids/2", behind.url)]);
    assert!(behind.requests().is_empty());
}

#[test]
fn the_next_url_follows_a_failure_and_a_redirect_drops_the_credentials() {
    let (down, target) = (HttpMock::start(|_| ("503 X".to_owned(), String::new())), registry());
    let location = format!("307 X\r\nlocation: {}/moved", target.url);
    let moved = HttpMock::start(move |_| (location.clone(), String::new()));
    decode(&format!("schema.registry.url={},{}\nbearer.auth.token=hunter2", down.url, moved.url));
    assert_sent(&moved, &["hunter2"]);
    assert_eq!((down.requests().len(), target.requests().len()), (1, 2));
    assert!(!target.requests().concat().contains("hunter2"));
}

#[cfg(feature = "cli")]
#[test]
fn a_pipeline_and_consume_find_the_registry_in_their_properties() {
    use crate::pipeline::harness::Job;

    let registry = registry();
    let properties =
        json!({"schema.registry.url": registry.url, "bearer.auth.token": "in-properties"});
    let job = Job::new(1)
        .set("input/kafka/value_format", "avro")
        .set("input/kafka/properties", properties);
    let record = || [kajaq_testcontainers::Record::new([0, 0, 0, 0, 1, 14])];
    job.feed(&record());
    job.run(0);
    assert_sent(&registry, &["Bearer in-properties"]);

    let behind = self::registry();
    let job = job.set(
        "schema_registry",
        json!({"url": behind.url, "token": "in-block", "proxy": registry.url}),
    );
    job.feed(&record());
    job.run(0);
    assert_sent(&registry, &["Bearer in-block", &behind.url]);
    assert_eq!(job.values(), ["7", "7"]);

    let topic = job.kafka.topic("avro", 1);
    job.kafka.java().produce(&topic, &record());
    let mut consume = std::process::Command::new(env!("CARGO_BIN_EXE_kajaq"));
    consume.args([
        "consume",
        "-e",
        "--value-format",
        "avro",
        "-t",
        &topic,
        "-b",
        &job.kafka.bootstrap(),
    ]);
    let output = consume.arg(format!("-Xschema.registry.url={}", registry.url)).output().unwrap();
    assert_eq!(output.stdout, b"7\n", "{output:?}");
}
