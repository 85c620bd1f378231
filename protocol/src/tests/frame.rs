use bytes::Bytes;

use super::body;
use crate::messages::api_versions::{ApiVersion, ApiVersionsRequest, ApiVersionsResponse};
use crate::messages::consumer_protocol::{
    ConsumerProtocolAssignment, ConsumerProtocolSubscription,
};
use crate::messages::fetch::FetchRequest;
use crate::messages::heartbeat::HeartbeatRequest;
use crate::messages::metadata::MetadataRequest;
use crate::messages::produce::{PartitionProduceData, ProduceRequest, TopicProduceData};
use crate::{DecodeError, EncodeError, ErrorCode, frame};

#[test]
fn a_peer_that_is_not_kafka_is_named() {
    let check = |prefix: &[u8; 4]| frame::check_length(*prefix, usize::MAX);
    assert_eq!(check(b"HTTP"), Err(DecodeError::LooksLikeHttp));
    assert_eq!(check(b"GET "), Err(DecodeError::LooksLikeHttp));
    assert_eq!(check(b"\x15\x03\x03\x00"), Err(DecodeError::LooksLikeTls));
    assert_eq!(check(b"\x16\x03\x01\x02"), Err(DecodeError::LooksLikeTls));
    assert!(matches!(check(&[0xff; 4]), Err(DecodeError::FrameLength { length: -1, .. })));
}

#[test]
fn a_frame_may_be_as_long_as_the_limit_and_no_longer() {
    assert_eq!(frame::check_length([0, 0, 1, 0], 256), Ok(256));
    let refusal = DecodeError::FrameLength { length: 257, max: 256 };
    assert_eq!(frame::check_length([0, 0, 1, 1], 256), Err(refusal));
}

#[test]
fn a_count_beyond_the_bytes_left_is_refused_by_name() {
    let response = Bytes::from_static(b"\0\0\0\x01\x7f\xff\xff\xff");
    let error = frame::decode_response::<MetadataRequest>(response, 1).unwrap_err();
    assert_eq!(error.to_string(), "the message ends inside MetadataResponse.brokers");
}

#[test]
fn a_refusal_of_api_versions_is_read_as_version_0() {
    let refusal = Bytes::from_static(b"\0\0\0\x01\0\x23\0\0\0\x01\0\x12\0\0\0\x04");
    let response = frame::decode_response::<ApiVersionsRequest>(refusal, 5).unwrap();
    assert_eq!(response.error_code, ErrorCode::UNSUPPORTED_VERSION);
    assert_eq!(response.negotiate::<ApiVersionsRequest>(i16::MAX), Some(4));
}

#[test]
fn negotiation_takes_the_highest_shared_version() {
    let negotiate = |min_version, max_version, cap| {
        let api_keys = vec![ApiVersion { api_key: 1, min_version, max_version }];
        let response = ApiVersionsResponse { api_keys, ..Default::default() };
        assert_eq!(response.negotiate::<ProduceRequest>(cap), None);
        response.negotiate::<FetchRequest>(cap)
    };
    assert_eq!(negotiate(0, 99, i16::MAX), Some(18));
    assert_eq!(negotiate(0, 11, i16::MAX), Some(11));
    assert_eq!(negotiate(0, 99, 12), Some(12));
    assert_eq!(negotiate(0, 3, i16::MAX), None);
    assert_eq!(negotiate(13, 99, 12), None);
}

#[test]
fn unknown_tagged_fields_are_skipped() {
    let response = b"\0\0\0\x01\x01\x09\x02hi\0\0\0\x05\0\x1b\x02\x07\x01x\x08\0";
    let response = frame::decode_response::<HeartbeatRequest>(response[..].into(), 4).unwrap();
    assert_eq!(response.throttle_time_ms, 5);
    assert_eq!(response.error_code, ErrorCode::REBALANCE_IN_PROGRESS);
}

#[test]
fn large_batches_are_shared_in_both_directions() {
    let records = Bytes::from(vec![7; 100_000]);
    let partition_data = vec![PartitionProduceData { index: 0, records: Some(records.clone()) }];
    let topic_data = vec![TopicProduceData { partition_data, ..Default::default() }];
    let request = ProduceRequest { topic_data, ..Default::default() };
    let chunks = frame::encode_request(&request, 13, 1, "").unwrap();
    assert_eq!(chunks[1].as_ptr_range(), records.as_ptr_range());

    let (_, rest) = frame::decode_request_header(body(chunks)).unwrap();
    let decoded = frame::decode_request::<ProduceRequest>(rest.clone(), 13).unwrap();
    assert_eq!(decoded, request);
    let records = decoded.topic_data[0].partition_data[0].records.as_ref().unwrap();
    assert!(rest.as_ptr_range().contains(&records.as_ptr()));
}

#[test]
fn a_string_that_does_not_fit_is_refused_by_name() {
    let encode = |length, version| {
        let request = HeartbeatRequest { group_id: "g".repeat(length), ..Default::default() };
        frame::encode_request(&request, version, 1, "").err()
    };
    for version in [0, 4] {
        assert_eq!(encode(32_767, version), None);
        let field = "HeartbeatRequest.group_id";
        let error = EncodeError::TooLong { field, length: 32_768, max: 32_767 };
        assert_eq!(encode(32_768, version), Some(error));
    }
    let error = EncodeError::UnsupportedVersion { api: "Heartbeat", version: 5 };
    assert_eq!(encode(1, 5), Some(error));
}

#[test]
fn member_metadata_from_a_newer_version_is_read() {
    let subscription = ConsumerProtocolSubscription {
        topics: vec!["orders".into()],
        rack_id: Some("east".into()),
        ..Default::default()
    };
    let newer = [&[0, 9], &subscription.to_bytes(3).unwrap()[2..], b"more fields"].concat();
    assert_eq!(ConsumerProtocolSubscription::from_bytes(newer.into()), Ok(subscription));
    assert_eq!(ConsumerProtocolAssignment::from_bytes(Bytes::new()), Ok(Default::default()));
}
