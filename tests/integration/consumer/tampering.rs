//! Answers that a healthy broker does not give, made by changing real ones in a proxy.

use kajaq::client::{ErrorKind, Position};
use kajaq_protocol::messages::fetch::{FetchRequest, PartitionData};
use kajaq_protocol::messages::metadata::MetadataRequest;
use kajaq_protocol::{ErrorCode, Uuid, frame};
use kajaq_testcontainers::{Action, Fault, Injection, Kafka, Proxy, api, unique};

use super::{assigned, at, fill, next_error, offsets, read};
use crate::edits::edit_response;

pub fn edit_partitions(change: impl Fn(&mut PartitionData) + Send + Sync + 'static) -> Action {
    edit_response::<FetchRequest>(move |response| {
        response.responses.iter_mut().flat_map(|topic| &mut topic.partitions).for_each(&change);
    })
}

/// Makes the broker look like one whose cache of sessions is full.
pub fn refuse_sessions(proxy: &Proxy) -> Injection {
    let sessionless = Action::edit(|request, body| {
        let (header, rest) = frame::decode_request_header(body.clone().into()).unwrap();
        let fetch = FetchRequest {
            session_epoch: -1,
            ..frame::decode_request(rest, request.version).unwrap()
        };
        let chunks = frame::encode_request(
            &fetch,
            request.version,
            header.correlation_id,
            &header.client_id,
        );
        *body = chunks.unwrap().concat().split_off(4);
    });
    proxy.inject(Fault::request(api::FETCH).always(), sessionless)
}

/// Changes the batch at offset 1 of three, and gives the error that reading it is.
async fn error_for_a_changed_batch(change: fn(&mut [u8])) -> kajaq::client::Error {
    let kafka = Kafka::shared();
    let (topic, proxy) = (kafka.topic("changed", 1), kafka.proxy());
    (0..3).for_each(|number| fill(kafka, &topic, 1, number..number + 1));
    let _edit = proxy.inject(
        Fault::response(api::FETCH).always(),
        edit_partitions(move |data| {
            let mut bytes = data.records.take().unwrap_or_default().to_vec();
            // A header, and one record of one byte.
            let size = 61 + 8;
            bytes
                .chunks_mut(size)
                .filter(|batch| batch[..8] == 1_i64.to_be_bytes())
                .for_each(change);
            data.records = Some(bytes.into());
        }),
    );
    let consumer = assigned(&proxy.bootstrap(), &topic, 1, &[]).await;
    assert_eq!(offsets(&read(&consumer, 1).await), [0]);
    let error = next_error(&consumer).await;
    assert!(error.to_string().contains(&format!("{topic}[0]: the batch at offset 1")), "{error}");
    assert_eq!(next_error(&consumer).await.to_string(), error.to_string(), "it is never skipped");
    consumer.seek(&at(&topic, 0), Position::Offset(2)).unwrap();
    assert_eq!(offsets(&read(&consumer, 1).await), [2]);
    error
}

#[tokio::test(flavor = "multi_thread")]
async fn a_corrupt_batch_is_an_error_until_the_application_seeks_past_it() {
    let error = error_for_a_changed_batch(|batch| batch[67] ^= 1).await;
    assert!(error.kind() == ErrorKind::Protocol && error.to_string().contains("CRC"), "{error}");
}

#[tokio::test(flavor = "multi_thread")]
async fn an_unknown_message_format_is_named_and_not_skipped() {
    let error = error_for_a_changed_batch(|batch| batch[16] = 3).await;
    assert!(
        error.kind() == ErrorKind::Unsupported && error.to_string().contains("format v3"),
        "{error}"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_broker_that_gives_no_topic_ids_is_asked_by_name() {
    let kafka = Kafka::shared();
    let (topic, group, proxy) = (kafka.topic("no-ids", 1), unique("no-ids"), kafka.proxy());
    fill(kafka, &topic, 1, 0..3);
    let no_ids = edit_response::<MetadataRequest>(|response| {
        response.topics.iter_mut().for_each(|topic| topic.topic_id = Uuid::ZERO);
    });
    let _edit = proxy.inject(Fault::response(api::METADATA).always(), no_ids);
    let consumer = assigned(&proxy.bootstrap(), &topic, 1, &[("group.id", &group)]).await;
    assert_eq!(offsets(&read(&consumer, 3).await), [0, 1, 2]);
    consumer.close().await.unwrap();
    assert_eq!(kafka.admin().committed(&group, &topic), [Some(3)]);
    assert!(
        proxy.requests().iter().all(|request| request.api != api::FETCH || request.version == 12)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn lost_responses_and_evicted_sessions_neither_skip_nor_repeat_a_record() {
    let kafka = Kafka::shared();
    let (topic, proxy) = (kafka.topic("evicted", 2), kafka.proxy());
    let records = [super::numbered(0, 0..30), super::numbered(1, 0..30)].concat();
    kafka.java().set("batch.size", 1).produce(&topic, &records);
    let refuse = |code| {
        edit_response::<FetchRequest>(move |response| {
            (response.error_code, response.responses) = (code, Vec::new())
        })
    };
    let actions = [
        Action::Cut,
        refuse(ErrorCode::FETCH_SESSION_ID_NOT_FOUND),
        refuse(ErrorCode::INVALID_FETCH_SESSION_EPOCH),
        edit_partitions(|data| {
            (data.error_code, data.records) = (ErrorCode::NOT_LEADER_OR_FOLLOWER, None)
        }),
    ];
    let faults: Vec<_> = (1..)
        .zip(actions)
        .map(|(n, action)| proxy.inject(Fault::response(api::FETCH).skip(4 * n), action))
        .collect();
    let consumer =
        assigned(&proxy.bootstrap(), &topic, 2, &[("fetch.message.max.bytes", "80")]).await;
    assert_eq!(read(&consumer, 60).await, kafka.java().consume(&topic));
    assert!(faults.iter().all(|fault| fault.hits() == 1));
}
