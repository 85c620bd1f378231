//! A registry that fails, guards itself, or speaks of GUIDs.

use kajaq_testcontainers::{Record, Scratch, python, wait_until};
use serde_json::json;

use super::stand_in::{StandIn, schema};
use super::{framed, unhex};
use crate::pipeline::harness::Job;

const INT: &str = r#""int""#;

fn job(registry: &StandIn) -> Job<'static> {
    let job = Job::new(1)
        .set("schema_registry/url", &*registry.url)
        .set("input/kafka/value_format", "avro");
    let letters = job.kafka.topic("letters", 1);
    job.dead_letters(&letters)
}

#[test]
fn an_outage_costs_no_record_and_no_order() {
    let registry = StandIn::start(|_, earlier| match earlier {
        0..3 => (503, json!({"error_code": 50003})),
        3 => (0, json!(null)),
        _ => schema(INT),
    });
    let job = job(&registry).set("pipeline/threads", 3).set("input/kafka/max_batch_count", 5);
    job.feed(&(0..60).map(|number| Record::new(framed(1, &[number * 2]))).collect::<Vec<_>>());
    job.run(0).assert_logged("503 Service Unavailable");
    assert_eq!(job.values(), (0..60).map(|number| number.to_string()).collect::<Vec<_>>());
    assert_eq!(registry.paths(), vec![format!("/schemas/ids/1?subject={}-value", job.from); 5]);
}

#[test]
fn a_signal_ends_the_wait_for_a_registry_that_stays_down() {
    let registry = StandIn::start(|_, _| (500, json!({})));
    let job = job(&registry);
    job.feed(&[Record::new(framed(1, &[2]))]);
    let running = job.start();
    wait_until("a second attempt", || registry.paths().len() > 1);
    running.stop();
    assert_eq!(job.committed()[0].unwrap_or(0), 0);
}

#[test]
fn a_guid_in_a_header_names_the_schema_and_is_dropped() {
    const GUID: &str = "00112233-4455-6677-8899-aabbccddeeff";
    let registry = StandIn::start(|_, _| schema(INT));
    let (job, id) = (job(&registry), unhex(&python("guid_header", &json!({"guid": GUID}))));
    job.feed(&[
        Record::new([0]).header("__value_schema_id", id.clone()),
        Record::new([2]).header("__value_schema_id", id),
    ]);
    job.run(0);
    assert_eq!(job.values(), ["0", "1"]);
    assert!(job.results().iter().all(|record| record.headers.is_empty()));
    assert_eq!(registry.paths(), [format!("/schemas/guids/{GUID}")]);
}

#[cfg(feature = "tls")]
#[test]
fn tls_and_a_password_are_checked_and_a_refusal_stops_whatever_the_policy() {
    let certificates = kajaq_testcontainers::Certificates::generate();
    let registry = StandIn::start_tls(&certificates, |head, _| {
        // That is `me:p@ss word`.
        match head.contains("authorization: Basic bWU6cEBzcyB3b3Jk") {
            true => schema(INT),
            false => (401, json!({"error_code": 401, "message": "Unauthorized"})),
        }
    });
    let job =
        job(&registry).set("schema_registry/url", registry.url.replace("//", "//me:hunter2@"));
    job.feed(&[Record::new(framed(1, &[2]))]);
    let job = job.set("schema_registry/tls/root_cas_file", certificates.path("other-ca.pem"));
    job.run(1).assert_logged("invalid peer certificate");

    let job = job.set("schema_registry/tls/root_cas_file", certificates.path("ca.pem"));
    let refused = job.run(1);
    refused.assert_logged("check the user and password");
    assert!(!refused.log().contains("hunter2"));

    let job = job.set("schema_registry/url", registry.url.replace("//", "//me:p%40ss%20word@"));
    job.run(0);
    job.feed(&[Record::new(framed(1, &[4]))]);
    let login = json!({"url": registry.url, "user": "me", "password": "p@ss word", "tls": job.config["schema_registry"]["tls"]});
    let job = job.set("schema_registry", login);
    job.run(0);
    assert_eq!(job.values(), ["1", "2"]);
}

#[test]
fn a_passing_404_costs_no_record() {
    let not_found = || (404, json!({"error_code": 40403, "message": "Schema not found"}));
    let registry = StandIn::start(move |head, earlier| match earlier {
        0..=3 | 5 => not_found(),
        _ if head.contains("/subjects/") => schema(r#"{"type":"enum","name":"E","symbols":["A"]}"#),
        _ => (
            200,
            json!({"schema": r#""E""#, "references": [{"name": "E", "subject": "e", "version": 1}]}),
        ),
    });
    let job = job(&registry).set("errors", json!({"policy": "skip"}));
    job.feed(&vec![Record::new(framed(1, &[0])); 1000]);
    job.run(0);
    assert_eq!(job.values(), [r#""A""#; 1000]);
}

#[test]
fn ids_and_references_are_looked_up_in_the_context_of_the_topics_subject() {
    let symbol =
        |symbol: &str| schema(&format!(r#"{{"type":"enum","name":"E","symbols":["{symbol}"]}}"#));
    let registry = StandIn::start(move |head, _| {
        let references = json!([{"name": "E", "subject": "e", "version": 1}]);
        match head.split(' ').nth(1).unwrap() {
            path if path.starts_with("/schemas/ids/1?subject=linked-") => (
                200,
                json!({"schema": r#""E""#, "subject": ":.eu:linked-value", "references": references}),
            ),
            "/subjects/%3A.eu%3Ae/versions/1?deleted=true" => symbol("EU"),
            path if path.contains("?subject=") => (404, json!({"error_code": 40403})),
            _ => symbol("DEFAULT"),
        }
    });
    let job = job(&registry);
    let linked = job.kafka.topic("linked", 1);
    job.feed(&[Record::new(framed(1, &[0]))]);
    job.kafka.kcat().produce(&linked, &[Record::new(framed(1, &[0]))]);
    let topics = json!([job.from, linked]);
    let job = job.set("input/kafka/topics", topics).query("[., ($topic | startswith(\"linked\"))]");
    job.run(0);
    let mut values = job.values();
    values.sort();
    assert_eq!(values, [r#"["DEFAULT",false]"#, r#"["EU",true]"#]);
}

#[test]
fn a_schema_file_that_is_registered_needs_no_right_to_write() {
    let registry = StandIn::start(|head, _| match head.contains("/versions") {
        true => (403, json!({"error_code": 40301, "message": "User is denied operation Write"})),
        false => (200, json!({"id": 9})),
    });
    let files = Scratch::new("schemas");
    let job = (Job::new(1).set("schema_registry/url", &*registry.url))
        .set("output/kafka/value_format", "avro")
        .set("output/kafka/schema_file", files.write("int.avsc", INT).to_str());
    job.feed_values(&["1"]);
    job.run(0);
    assert_eq!(job.results()[0].value, Some(framed(9, &[2])));
}
