//! What cannot work is refused at the start, before anything is written or committed.

use kajaq_protocol::messages::api_versions::ApiVersionsRequest;
use kajaq_protocol::{ErrorCode, frame};
use kajaq_testcontainers::{Action, Fault, Injection, Proxy, Scratch, api, unique};
use serde_json::json;

use super::harness::{Job, Kajaq, in_both_modes};

/// Makes the brokers claim to speak `key` only up to `version`.
fn cap_version(proxy: &Proxy, key: i16, version: i16) -> Injection {
    let cap = Action::edit(move |request, bytes| {
        let correlation_id = frame::correlation_id(bytes).unwrap();
        let mut response =
            frame::decode_response::<ApiVersionsRequest>(bytes.clone().into(), request.version)
                .unwrap();
        // A refusal has another layout, and is followed by a request in an older version.
        if response.error_code != ErrorCode::UNSUPPORTED_VERSION {
            let api = response.api_keys.iter_mut().find(|api| api.api_key == key).unwrap();
            api.max_version = version;
            let chunks = frame::encode_response::<ApiVersionsRequest>(
                &response,
                request.version,
                correlation_id,
            );
            *bytes = chunks.unwrap().concat().split_off(4);
        }
    });
    proxy.inject(Fault::response(api::API_VERSIONS).always(), cap)
}

fn only_at_least_once_runs_with(key: i16, version: i16) {
    let (job, proxy) = Job::new(1).set("delivery", "exactly_once").proxied();
    let _old = cap_version(&proxy, key, version);
    job.feed_numbers(0..3);
    let log = job.run(1).log();
    // A time in the log can hold these digits too.
    assert!(log.split_once("error: ").is_some_and(|(_, error)| error.contains("2.5")), "{log}");
    job.assert_untouched();

    let job = job.set("delivery", "at_least_once");
    job.run(0);
    assert_eq!(job.numbers(), [0, 1, 2]);
}

#[test]
fn exactly_once_is_refused_where_a_commit_cannot_carry_the_generation() {
    only_at_least_once_runs_with(api::TXN_OFFSET_COMMIT, 2);
}

#[test]
fn exactly_once_is_refused_where_stable_offsets_cannot_be_required() {
    only_at_least_once_runs_with(api::OFFSET_FETCH, 6);
}

/// A job that does not wait long for a missing topic.
fn job(mode: &str) -> Job<'static> {
    Job::new(1)
        .query(".")
        .set("delivery", mode)
        .set("output/kafka/properties/topic.metadata.propagation.max.ms", 200)
}

#[track_caller]
fn assert_refused(job: &Job<'_>, kajaq: Kajaq, missing: &str) {
    let kajaq = kajaq.ends(1);
    kajaq.assert_logged(missing);
    job.assert_untouched();
    assert!(!kajaq.log().contains("dead-lettered"));
}

#[test]
fn a_missing_output_topic_is_refused_before_any_dead_letter() {
    in_both_modes(|mode| {
        let (job, missing) = (job(mode), unique("missing"));
        let dead = job.to.clone();
        let job = job.set("output/kafka/topic", &*missing).dead_letters(&dead);
        job.feed_values(&["oops", "1"]);
        assert_refused(&job, job.start(), &missing);
    });
}

#[test]
fn a_missing_dead_letter_topic_is_refused_before_any_result() {
    in_both_modes(|mode| {
        let missing = unique("missing");
        let job = job(mode).dead_letters(&missing);
        job.feed_values(&["1", "oops", "2"]);
        assert_refused(&job, job.start(), &missing);
    });
}

#[test]
fn a_missing_topic_is_refused_although_no_record_needs_it() {
    in_both_modes(|mode| {
        let missing = unique("missing");
        for job in
            [job(mode).set("output/kafka/topic", &*missing), job(mode).dead_letters(&missing)]
        {
            assert_refused(&job, Kajaq::run(&job.config, &["--until-end"]), &missing);
        }
    });
}

#[test]
fn a_missing_dead_letter_topic_is_refused_when_the_output_is_a_file() {
    let (files, missing) = (Scratch::new("files"), unique("missing"));
    let output = json!({"file": {"path": files.path().join("out")}});
    let job = job("at_least_once").set("output", output).dead_letters(&missing);
    job.feed_values(&["1", "oops", "2"]);
    let kajaq = job.start().ends(1);
    assert_eq!(files.read("out"), "");
    assert_refused(&job, kajaq, &missing);
}

#[test]
fn a_missing_dead_letter_topic_is_refused_when_the_input_is_a_file() {
    let (files, missing) = (Scratch::new("files"), unique("missing"));
    let input = json!({"file": {"path": files.write("in", "1\noops\n2\n")}});
    let job = job("at_least_once").set("input", input).dead_letters(&missing);
    assert_refused(&job, job.start(), &missing);
}

#[tokio::test(flavor = "multi_thread")]
async fn the_clients_error_is_the_source_of_the_pipelines() {
    use std::error::Error;

    let job = job("at_least_once").set("output/kafka/topic", unique("missing"));
    let pipeline = kajaq::pipeline::Pipeline::from_yaml(&job.config.to_string()).unwrap();
    let error = pipeline.run().await.unwrap_err();
    let cause = error.source().unwrap().downcast_ref::<kajaq::client::Error>().unwrap();
    assert_eq!(cause.kind(), kajaq::client::ErrorKind::UnknownTopic, "{error}");
}
