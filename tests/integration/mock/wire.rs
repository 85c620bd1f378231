//! A connection that sends requests as they are written, to Kafka or to the embedded broker.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;

use kajaq_protocol::batch::{self, BatchBuilder, Batches, Stamp, WireHeaders};
use kajaq_protocol::messages::fetch::{FetchPartition, FetchRequest, FetchTopic};
use kajaq_protocol::messages::find_coordinator::FindCoordinatorRequest;
use kajaq_protocol::messages::metadata::{MetadataRequest, MetadataRequestTopic};
use kajaq_protocol::messages::produce::{PartitionProduceData, ProduceRequest, TopicProduceData};
use kajaq_protocol::{ErrorCode, Request, frame};
use kajaq_testcontainers::{DEADLINE, Kafka, wait_for};

/// A connection to the leader of a topic's only partition.
pub(super) struct Wire {
    pub(super) socket: TcpStream,
    pub(super) topic: String,
}

impl Wire {
    pub(super) fn connect(address: &str, topic: &str) -> Self {
        let socket = TcpStream::connect(address).unwrap();
        socket.set_read_timeout(Some(DEADLINE)).unwrap();
        Self { socket, topic: topic.to_owned() }
    }

    pub(super) fn to_leader(kafka: &Kafka, topic: &str) -> Self {
        let mut any = Self::connect(kafka.bootstrap().split(',').next().unwrap(), topic);
        let topics = vec![MetadataRequestTopic { name: Some(topic.into()), ..Default::default() }];
        let metadata = any.call(&MetadataRequest { topics: Some(topics), ..Default::default() });
        let leader = metadata.topics[0].partitions[0].leader_id;
        let leader = metadata.brokers.iter().find(|broker| broker.node_id == leader).unwrap();
        Self::connect(&format!("{}:{}", leader.host, leader.port), topic)
    }

    /// A connection to the coordinator of a group (`key_type` 0) or a transactional id (1).
    pub(super) fn coordinator(&mut self, key_type: i8, key: &str) -> Self {
        let request = FindCoordinatorRequest { key: key.into(), key_type, ..Default::default() };
        let found = wait_for("a coordinator", || {
            Some(self.call(&request)).filter(|it| it.error_code.is_ok())
        });
        Self::connect(&format!("{}:{}", found.host, found.port), &self.topic)
    }

    /// Uses the first flexible version, which every broker has and which still names topics.
    pub(super) fn send<R: Request>(&mut self, request: &R) {
        self.send_in(request, R::FIRST_FLEXIBLE);
    }

    pub(super) fn send_in<R: Request>(&mut self, request: &R, version: i16) {
        let chunks = frame::encode_request(request, version, 1, "parity").unwrap();
        self.socket.write_all(&chunks.concat()).unwrap();
    }

    pub(super) fn receive<R: Request>(&mut self) -> R::Response {
        self.receive_in::<R>(R::FIRST_FLEXIBLE)
    }

    pub(super) fn receive_in<R: Request>(&mut self, version: i16) -> R::Response {
        let mut prefix = [0; 4];
        self.socket.read_exact(&mut prefix).unwrap();
        let mut body = vec![0; frame::check_length(prefix, 1 << 20).unwrap()];
        self.socket.read_exact(&mut body).unwrap();
        frame::decode_response::<R>(body.into(), version).unwrap()
    }

    pub(super) fn call<R: Request>(&mut self, request: &R) -> R::Response {
        self.send(request);
        self.receive::<R>()
    }

    pub(super) fn call_in<R: Request>(&mut self, request: &R, version: i16) -> R::Response {
        self.send_in(request, version);
        self.receive_in::<R>(version)
    }

    pub(super) fn produce_request(&self, batch: Vec<u8>, acks: i16) -> ProduceRequest {
        let partition_data = vec![PartitionProduceData { index: 0, records: Some(batch.into()) }];
        let name = self.topic.clone();
        let topic_data = vec![TopicProduceData { name, partition_data, ..Default::default() }];
        ProduceRequest { acks, timeout_ms: 30_000, topic_data, ..Default::default() }
    }

    pub(super) fn produce(&mut self, batch: Vec<u8>) -> Result<i64, ErrorCode> {
        let response = self.call(&self.produce_request(batch, -1));
        let outcome = &response.responses[0].partition_responses[0];
        if outcome.error_code.is_ok() { Ok(outcome.base_offset) } else { Err(outcome.error_code) }
    }

    pub(super) fn start_fetch(
        &mut self,
        fetch_offset: i64,
        partition_max_bytes: i32,
        max_wait_ms: i32,
    ) {
        let partition = FetchPartition { fetch_offset, partition_max_bytes, ..Default::default() };
        let (topic, partitions) = (self.topic.clone(), vec![partition]);
        let topics = vec![FetchTopic { topic, partitions, ..Default::default() }];
        self.send(&FetchRequest { max_wait_ms, min_bytes: 1, topics, ..Default::default() });
    }

    /// The base offsets of the whole batches in a fetch's response.
    pub(super) fn fetched(&mut self) -> Result<Vec<i64>, ErrorCode> {
        let data = self.receive::<FetchRequest>().responses.remove(0).partitions.remove(0);
        let records = data.records.unwrap_or_default();
        let offsets = Batches::new(&records).map(|batch| batch.unwrap().base_offset());
        if data.error_code.is_ok() { Ok(offsets.collect()) } else { Err(data.error_code) }
    }

    pub(super) fn is_closed(&mut self) -> bool {
        match self.socket.read(&mut [0]) {
            Ok(length) => length == 0,
            Err(error) => error.kind() == ErrorKind::ConnectionReset,
        }
    }
}

pub(super) fn batch(timestamps: &[i64], stamp: Stamp) -> Vec<u8> {
    let mut builder = BatchBuilder::new(Vec::new());
    for timestamp in timestamps {
        builder.append(*timestamp, None, Some(b"value"), WireHeaders::EMPTY);
    }
    let mut bytes = builder.finish();
    batch::stamp(&mut bytes, stamp);
    bytes
}

pub(super) fn on_both(configs: &[(&str, &str)], check: impl Fn(&mut dyn FnMut() -> Wire)) {
    let (_broker, embedded) = super::start(1);
    // The records' times are from 1970.
    let configs = [configs, &[("retention.ms", "-1")]].concat();
    for kafka in [Kafka::shared(), &embedded] {
        println!("on {}", kafka.bootstrap());
        let topic = kafka.topic_with("parity", 1, &configs);
        check(&mut || Wire::to_leader(kafka, &topic));
    }
}
