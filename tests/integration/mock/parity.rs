//! Requests that well-behaved clients do not send on demand. Where Kafka has an answer, the same
//! assertions run on it and on the embedded broker.

use std::io::Write;

use kajaq::mock::Broker;
use kajaq_protocol::batch::{self, Stamp};
use kajaq_protocol::messages::api_versions::ApiVersionsRequest;
use kajaq_protocol::messages::init_producer_id::InitProducerIdRequest;
use kajaq_protocol::messages::list_offsets::{
    ListOffsetsPartition, ListOffsetsRequest, ListOffsetsTopic,
};
use kajaq_protocol::messages::sasl_authenticate::SaslAuthenticateRequest;
use kajaq_protocol::{ErrorCode, Request, frame};
use kajaq_testcontainers::{Kafka, wait_for};

use super::wire::{Wire, batch, on_both};

#[test]
fn sequence_numbers_are_checked_as_kafka_checks_them() {
    on_both(&[], |connect| {
        let mut wire = connect();
        let producer_id = wait_for("a producer id", || {
            let response = wire.call(&InitProducerIdRequest::default());
            response.error_code.is_ok().then_some(response.producer_id)
        });
        let mut send = |producer_epoch, base_sequence| {
            let stamp = Stamp { producer_id, producer_epoch, base_sequence, transactional: false };
            wire.produce(batch(&[1, 2], stamp))
        };
        let out_of_order = Err(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER);
        for sequence in (0..12).step_by(2) {
            assert_eq!(send(0, sequence), Ok(sequence.into()));
        }
        assert_eq!(send(0, 2), Ok(2), "a duplicate of one of the last five batches");
        assert_eq!(send(0, 0), out_of_order, "an older duplicate");
        assert_eq!(send(0, 13), out_of_order, "a gap");
        assert_eq!(send(1, 12), out_of_order, "a new epoch starts at zero");
        assert_eq!(send(1, 0), Ok(12));
        assert_eq!(send(0, 12), Err(ErrorCode::INVALID_PRODUCER_EPOCH));
    });
}

#[test]
fn bad_batches_are_refused_as_kafka_refuses_them() {
    on_both(&[("max.message.bytes", "200")], |connect| {
        let mut wire = connect();
        let good = || batch(&[1, 2], Stamp::NONE);
        let changed = |at: usize, restamp: bool| {
            let mut bytes = good();
            bytes[at] += 1;
            if restamp {
                batch::stamp(&mut bytes, Stamp::NONE);
            }
            bytes
        };
        assert_eq!(wire.produce(changed(70, false)), Err(ErrorCode::CORRUPT_MESSAGE));
        assert_eq!(wire.produce(changed(26, true)), Err(ErrorCode::INVALID_RECORD));
        assert_eq!(wire.produce(good().repeat(2)), Err(ErrorCode::INVALID_RECORD));
        assert_eq!(wire.produce(Vec::new()), Err(ErrorCode::INVALID_RECORD));
        assert_eq!(wire.produce(batch(&[1; 20], Stamp::NONE)), Err(ErrorCode::MESSAGE_TOO_LARGE));

        wire.send(&wire.produce_request(good(), 0));
        assert_eq!(wire.produce(good()), Ok(2), "acks=0 is written, and not answered");
        wire.send(&wire.produce_request(batch(&[1; 20], Stamp::NONE), 0));
        assert!(wire.is_closed());
    });
}

#[test]
fn fetches_wait_and_are_cut_as_kafkas_are() {
    on_both(&[], |connect| {
        let (mut writer, mut reader) = (connect(), connect());
        reader.start_fetch(0, 1000, 10);
        assert_eq!(reader.fetched(), Ok(vec![]));
        // Longer than the socket's timeout, so only the write can end it.
        reader.start_fetch(0, 1000, i32::MAX);
        writer.call(&ApiVersionsRequest::default());
        let three = || batch(&[1, 2, 3], Stamp::NONE);
        writer.produce(three()).unwrap();
        assert_eq!(reader.fetched(), Ok(vec![0]));

        writer.produce(three()).unwrap();
        writer.produce(three()).unwrap();
        let mut fetch = |offset, limit: usize| {
            reader.start_fetch(offset, limit as i32, i32::MAX);
            reader.fetched()
        };
        assert_eq!(fetch(4, 1000), Ok(vec![3, 6]));
        assert_eq!(fetch(0, 2 * three().len() + 20), Ok(vec![0, 3]));
        assert_eq!(fetch(0, 1), Ok(vec![0]), "the first batch comes whatever its size");
        assert_eq!(fetch(10, 1000), Err(ErrorCode::OFFSET_OUT_OF_RANGE));
    });
}

#[test]
fn offsets_are_found_by_time_as_kafka_finds_them() {
    on_both(&[], |connect| {
        let mut wire = connect();
        for times in [[100, 300, 200], [150, 500, 400]] {
            wire.produce(batch(&times, Stamp::NONE)).unwrap();
        }
        let found = [-2, -1, 0, 150, 301, 501].map(|timestamp| {
            let partitions = vec![ListOffsetsPartition { timestamp, ..Default::default() }];
            let topics = vec![ListOffsetsTopic { name: wire.topic.clone(), partitions }];
            let response =
                wire.call(&ListOffsetsRequest { replica_id: -1, topics, ..Default::default() });
            let found = &response.topics[0].partitions[0];
            (found.offset, found.timestamp)
        });
        assert_eq!(found, [(0, -1), (6, -1), (0, 100), (1, 300), (4, 500), (-1, -1)]);
    });
}

#[test]
fn a_full_broker_refuses_writes_and_keeps_what_it_has() {
    let one = || batch(&[1], Stamp::NONE);
    let broker = Broker::builder().memory_limit(2 * one().len()).start().unwrap();
    broker.create_topic("orders", 1).unwrap();
    let mut wire = Wire::connect(&broker.bootstrap(), "orders");
    let outcomes = [(); 3].map(|()| wire.produce(one()));
    assert_eq!(outcomes, [Ok(0), Ok(1), Err(ErrorCode::POLICY_VIOLATION)]);
    Kafka::external(&broker.bootstrap()).admin().delete_records("orders", 0, 1);
    assert_eq!(wire.produce(one()), Ok(2));
    wire.start_fetch(1, 1000, 0);
    assert_eq!(wire.fetched(), Ok(vec![1, 2]));
}

#[test]
fn what_it_cannot_read_closes_that_connection_only() {
    let broker = Broker::start().unwrap();
    let connect = || Wire::connect(&broker.bootstrap(), "");
    let mut bystander = connect();
    let unknown = frame::encode_request(&SaslAuthenticateRequest::default(), 0, 1, "").unwrap();
    let truncated = b"\0\0\0\x0e\0\x03\0\x01\0\0\0\x01\0\0\x7f\xff\xff\xff";
    for bytes in [b"GET / HTTP/1.1\r\n\r\n", &[0x7f; 4][..], truncated, &unknown.concat()] {
        let mut wire = connect();
        wire.socket.write_all(bytes).unwrap();
        assert!(wire.is_closed(), "{bytes:?}");
    }
    let versions = bystander.call(&ApiVersionsRequest::default());
    assert_eq!(versions.negotiate::<SaslAuthenticateRequest>(i16::MAX), None);
    drop(broker);
    assert!(bystander.is_closed());
}

#[test]
fn every_advertised_version_is_answered() {
    let broker = Broker::start().unwrap();
    let mut wire = Wire::connect(&broker.bootstrap(), "");
    let advertised = wire.call(&ApiVersionsRequest::default());
    let mut answered = 0;
    macro_rules! ask {
        ($($module:ident::$request:ident)*) => {$({
            use kajaq_protocol::messages::$module::$request as R;
            let highest = advertised.negotiate::<R>(i16::MAX).filter(|_| R::NAME != "Produce");
            answered += usize::from(highest.is_some());
            for version in *R::VERSIONS.start()..=highest.unwrap_or(-1) {
                wire.send_in(&R::default(), version);
                wire.receive_in::<R>(version);
            }
        })*};
    }
    kajaq_protocol::every_api!(ask);
    assert_eq!(answered + 1, advertised.api_keys.len());
}
