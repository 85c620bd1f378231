//! Requests that well-behaved clients do not send on demand. Where Kafka has an answer, the same
//! assertions run on it and on the embedded broker.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;

use kajaq::mock::Broker;
use kajaq_protocol::batch::{self, BatchBuilder, Batches, Stamp, WireHeaders};
use kajaq_protocol::messages::api_versions::ApiVersionsRequest;
use kajaq_protocol::messages::end_txn::EndTxnRequest;
use kajaq_protocol::messages::fetch::{FetchPartition, FetchRequest, FetchTopic};
use kajaq_protocol::messages::init_producer_id::InitProducerIdRequest;
use kajaq_protocol::messages::list_offsets::{
    ListOffsetsPartition, ListOffsetsRequest, ListOffsetsTopic,
};
use kajaq_protocol::messages::metadata::{MetadataRequest, MetadataRequestTopic};
use kajaq_protocol::messages::produce::{PartitionProduceData, ProduceRequest, TopicProduceData};
use kajaq_protocol::{ErrorCode, Request, frame};
use kajaq_testcontainers::{DEADLINE, Kafka, wait_for};

/// A connection to the leader of a topic's only partition.
struct Wire {
    socket: TcpStream,
    topic: String,
}

impl Wire {
    fn connect(address: &str, topic: &str) -> Self {
        let socket = TcpStream::connect(address).unwrap();
        socket.set_read_timeout(Some(DEADLINE)).unwrap();
        Self { socket, topic: topic.to_owned() }
    }

    fn to_leader(kafka: &Kafka, topic: &str) -> Self {
        let mut any = Self::connect(kafka.bootstrap().split(',').next().unwrap(), topic);
        let topics = vec![MetadataRequestTopic { name: Some(topic.into()), ..Default::default() }];
        let metadata = any.call(&MetadataRequest { topics: Some(topics), ..Default::default() });
        let leader = metadata.topics[0].partitions[0].leader_id;
        let leader = metadata.brokers.iter().find(|broker| broker.node_id == leader).unwrap();
        Self::connect(&format!("{}:{}", leader.host, leader.port), topic)
    }

    /// Uses the first flexible version, which every broker has and which still names topics.
    fn send<R: Request>(&mut self, request: &R) {
        self.send_in(request, R::FIRST_FLEXIBLE);
    }

    fn send_in<R: Request>(&mut self, request: &R, version: i16) {
        let chunks = frame::encode_request(request, version, 1, "parity").unwrap();
        self.socket.write_all(&chunks.concat()).unwrap();
    }

    fn receive<R: Request>(&mut self) -> R::Response {
        self.receive_in::<R>(R::FIRST_FLEXIBLE)
    }

    fn receive_in<R: Request>(&mut self, version: i16) -> R::Response {
        let mut prefix = [0; 4];
        self.socket.read_exact(&mut prefix).unwrap();
        let mut body = vec![0; frame::check_length(prefix, 1 << 20).unwrap()];
        self.socket.read_exact(&mut body).unwrap();
        frame::decode_response::<R>(body.into(), version).unwrap()
    }

    fn call<R: Request>(&mut self, request: &R) -> R::Response {
        self.send(request);
        self.receive::<R>()
    }

    fn produce_request(&self, batch: Vec<u8>, acks: i16) -> ProduceRequest {
        let partition_data = vec![PartitionProduceData { index: 0, records: Some(batch.into()) }];
        let name = self.topic.clone();
        let topic_data = vec![TopicProduceData { name, partition_data, ..Default::default() }];
        ProduceRequest { acks, timeout_ms: 30_000, topic_data, ..Default::default() }
    }

    fn produce(&mut self, batch: Vec<u8>) -> Result<i64, ErrorCode> {
        let response = self.call(&self.produce_request(batch, -1));
        let outcome = &response.responses[0].partition_responses[0];
        if outcome.error_code.is_ok() { Ok(outcome.base_offset) } else { Err(outcome.error_code) }
    }

    fn start_fetch(&mut self, fetch_offset: i64, partition_max_bytes: i32, max_wait_ms: i32) {
        let partition = FetchPartition { fetch_offset, partition_max_bytes, ..Default::default() };
        let (topic, partitions) = (self.topic.clone(), vec![partition]);
        let topics = vec![FetchTopic { topic, partitions, ..Default::default() }];
        self.send(&FetchRequest { max_wait_ms, min_bytes: 1, topics, ..Default::default() });
    }

    /// The base offsets of the whole batches in a fetch's response.
    fn fetched(&mut self) -> Result<Vec<i64>, ErrorCode> {
        let data = self.receive::<FetchRequest>().responses.remove(0).partitions.remove(0);
        let records = data.records.unwrap_or_default();
        let offsets = Batches::new(&records).map(|batch| batch.unwrap().base_offset());
        if data.error_code.is_ok() { Ok(offsets.collect()) } else { Err(data.error_code) }
    }

    fn is_closed(&mut self) -> bool {
        match self.socket.read(&mut [0]) {
            Ok(length) => length == 0,
            Err(error) => error.kind() == ErrorKind::ConnectionReset,
        }
    }
}

fn batch(timestamps: &[i64], stamp: Stamp) -> Vec<u8> {
    let mut builder = BatchBuilder::new(Vec::new());
    for timestamp in timestamps {
        builder.append(*timestamp, None, Some(b"value"), WireHeaders::EMPTY);
    }
    let mut bytes = builder.finish();
    batch::stamp(&mut bytes, stamp);
    bytes
}

fn on_both(configs: &[(&str, &str)], check: impl Fn(&mut dyn FnMut() -> Wire)) {
    let (_broker, embedded) = super::start(1);
    // The records' times are from 1970.
    let configs = [configs, &[("retention.ms", "-1")]].concat();
    for kafka in [Kafka::shared(), &embedded] {
        println!("on {}", kafka.bootstrap());
        let topic = kafka.topic_with("parity", 1, &configs);
        check(&mut || Wire::to_leader(kafka, &topic));
    }
}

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
    let end_transaction = frame::encode_request(&EndTxnRequest::default(), 0, 1, "").unwrap();
    let truncated = b"\0\0\0\x0e\0\x03\0\x01\0\0\0\x01\0\0\x7f\xff\xff\xff";
    for bytes in [b"GET / HTTP/1.1\r\n\r\n", &[0x7f; 4][..], truncated, &end_transaction.concat()] {
        let mut wire = connect();
        wire.socket.write_all(bytes).unwrap();
        assert!(wire.is_closed(), "{bytes:?}");
    }
    let versions = bystander.call(&ApiVersionsRequest::default());
    assert_eq!(versions.negotiate::<EndTxnRequest>(i16::MAX), None);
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
