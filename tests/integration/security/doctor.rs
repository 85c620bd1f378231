//! `kajaq doctor`.

use std::process::Command;

use kajaq_protocol::messages::metadata::MetadataRequest;
use kajaq_testcontainers::{Fault, Kafka, Listener, PASSWORD, Scratch, USER, api};

use super::secure_kafka;
use crate::edits::edit_response;

/// The exit status and all the output, at the most detailed log level, with no other environment.
pub(super) fn doctor(file: &str, environment: &[(&str, &str)]) -> (i32, String) {
    let directory = Scratch::new("doctor");
    let mut command = Command::new(env!("CARGO_BIN_EXE_kajaq"));
    command
        .args(["doctor", "--log-level", "trace", "-F"])
        .arg(directory.write("client.properties", file));
    let output = command.env_clear().envs(environment.iter().copied()).output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
    )
}

#[track_caller]
pub(super) fn assert_says((status, output): &(i32, String), expected: i32, words: &[&str]) {
    assert!(
        *status == expected && words.iter().all(|word| output.contains(word)),
        "{words:?}, but {status}:\n{output}"
    );
}

#[test]
fn each_step_is_reported_and_the_first_failure_says_what_to_change() {
    let ca = secure_kafka().certificates().path("ca.pem");
    let file = |listener: Listener, rest: &str| {
        let (brokers, protocol) = (secure_kafka().bootstrap_for(listener), listener.protocol());
        format!(
            "bootstrap.servers={brokers}\nsecurity.protocol={protocol}\nssl.ca.location={ca}\n{rest}"
        )
    };
    let login = |password| {
        format!("sasl.mechanism=PLAIN\nsasl.username={USER}\nsasl.password={password}\ndebug=all")
    };
    let good = [
        "ok    DNS",
        "ok    TCP",
        "\"CN=broker\" (issued by \"CN=ca\"), for localhost, 127.0.0.1, valid until",
        "with PLAIN",
        "advertises",
        "debug has no effect",
    ];
    for (file, status, words) in [
        (file(Listener::SaslTls, &login(PASSWORD)), 0, &good[..]),
        (
            file(Listener::SaslTls, &login("hunter2")),
            1,
            &["ok    TLS", "FAIL  SASL", "Authentication failed"],
        ),
        (file(Listener::SaslTls, "security.protocol=SSL"), 1, &["FAIL  Metadata", "expects SASL"]),
        (file(Listener::Misnamed, ""), 1, &["FAIL  TLS", "is valid for elsewhere.invalid"]),
        (file(Listener::Misnamed, "ssl.endpoint.identification.algorithm=none"), 0, &["warn  TLS"]),
        (file(Listener::Tls, "ssl.ca.location=probe"), 1, &["FAIL  TLS", "set ssl.ca.location"]),
        (file(Listener::Tls, "security.protocol=PLAINTEXT"), 1, &["FAIL  Kafka", "speaks TLS"]),
        (file(Listener::MutualTls, ""), 1, &["FAIL", "wants a client certificate"]),
        (file(Listener::Tls, "broker.address.family=v6"), 1, &["FAIL  DNS"]),
        (
            file(Listener::Tls, "enable.ssl.certificate.verification=false"),
            2,
            &["line 4", "always checked"],
        ),
    ] {
        let outcome = doctor(&file, &[]);
        assert_says(&outcome, status, words);
        assert!(!outcome.1.contains(PASSWORD) && !outcome.1.contains("hunter2"), "{}", outcome.1);
    }
}

#[test]
fn an_advertised_address_that_does_not_work_is_named() {
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let proxy = Kafka::shared().proxy();
    let edit = edit_response::<MetadataRequest>(move |response| {
        response.brokers[0].port = closed.port().into();
    });
    let _moved = proxy.inject(Fault::response(api::METADATA), edit);
    let outcome = doctor(&format!("bootstrap.servers={}", proxy.bootstrap()), &[]);
    assert_says(
        &outcome,
        1,
        &[
            &format!("{closed} (advertised by broker"),
            "FAIL  TCP",
            "advertised.listeners",
            "1 of 2 addresses failed",
        ],
    );
}
