//! Transactions: Java's and librdkafka's on the embedded broker, and single requests on both it and
//! Kafka.

use kajaq_protocol::ErrorCode;
use kajaq_protocol::batch::Stamp;
use kajaq_protocol::messages::add_offsets_to_txn::AddOffsetsToTxnRequest;
use kajaq_protocol::messages::add_partitions_to_txn::{
    AddPartitionsToTxnRequest, AddPartitionsToTxnTopic,
};
use kajaq_protocol::messages::api_versions::ApiVersionsRequest;
use kajaq_protocol::messages::end_txn::EndTxnRequest;
use kajaq_protocol::messages::fetch::{FetchPartition, FetchRequest, FetchTopic};
use kajaq_protocol::messages::init_producer_id::InitProducerIdRequest;
use kajaq_protocol::messages::join_group::{JoinGroupRequest, JoinGroupRequestProtocol};
use kajaq_protocol::messages::offset_fetch::{OffsetFetchRequest, OffsetFetchRequestTopic};
use kajaq_protocol::messages::txn_offset_commit::{
    TxnOffsetCommitRequest, TxnOffsetCommitRequestPartition, TxnOffsetCommitRequestTopic,
};
use kajaq_testcontainers::{Record, unique, wait_for, wait_until};

use super::start;
use super::wire::{Wire, batch, on_both};

#[test]
fn java_and_librdkafka_commit_abort_and_fence_each_other() {
    let (_broker, kafka) = start(1);
    let (admin, clients) = (kafka.admin(), [kafka.java(), kafka.librdkafka()]);
    for (writer, other) in [(&clients[0], &clients[1]), (&clients[1], &clients[0])] {
        let (topic, group, id) = (kafka.topic("output", 1), unique("group"), unique("writer"));
        let transactor = writer.transactor(&id);
        for (value, offset) in [("committed", 1), ("aborted", 2), ("open", 3)] {
            transactor.send(&topic, &[Record::new(value)]);
            transactor.send_offset(&group, "orders", offset);
            match value {
                "committed" => transactor.commit(),
                "aborted" => transactor.abort(),
                _ => {}
            }
        }
        other.produce(&topic, &[Record::new("plain")]);
        let read = |isolation: &str| {
            let records = other.clone().set("isolation.level", isolation).consume(&topic);
            records.iter().map(|it| format!("{} {}", it.offset, it.text())).collect::<Vec<_>>()
        };
        assert_eq!((admin.stable_offsets(&topic), admin.end_offsets(&topic)), (vec![4], vec![6]));
        assert_eq!(read("read_committed"), ["0 committed"]);
        assert_eq!(read("read_uncommitted"), ["0 committed", "2 aborted", "4 open", "5 plain"]);

        let _newer = other.transactor(&id);
        assert!(transactor.try_commit().is_err());
        assert_eq!(read("read_committed"), ["0 committed", "5 plain"]);
        assert_eq!(admin.committed(&group, "orders"), [Some(1)]);
    }
}

/// A transactional producer whose every request is written out.
struct Script {
    /// To the partition's leader, and to the two coordinators.
    wire: Wire,
    groups: Wire,
    transactions: Wire,
    id: String,
    producer_id: i64,
    /// Whether the broker has version 2 of the protocol (KIP-890).
    has_v2: bool,
}

/// Repeats a request while the coordinator is starting or is writing markers.
fn settled<T>(mut request: impl FnMut() -> (ErrorCode, T)) -> Result<T, ErrorCode> {
    let transient = [
        ErrorCode::CONCURRENT_TRANSACTIONS,
        ErrorCode::COORDINATOR_LOAD_IN_PROGRESS,
        ErrorCode::COORDINATOR_NOT_AVAILABLE,
        ErrorCode::NOT_COORDINATOR,
        ErrorCode::NOT_ENOUGH_REPLICAS,
    ];
    let (code, value) =
        wait_for("a verdict", || Some(request()).filter(|it| !transient.contains(&it.0)));
    if code.is_ok() { Ok(value) } else { Err(code) }
}

impl Script {
    fn new(mut wire: Wire) -> Self {
        let id = unique("script");
        let (groups, transactions) = (wire.coordinator(0, &id), wire.coordinator(1, &id));
        let features = wire.call_in(
            &ApiVersionsRequest {
                client_software_name: "parity".into(),
                client_software_version: "1".into(),
                ..Default::default()
            },
            3,
        );
        Self {
            wire,
            groups,
            transactions,
            id,
            producer_id: -1,
            has_v2: features.feature_level("transaction.version") >= 2,
        }
    }

    fn init(&mut self, transaction_timeout_ms: i32, epoch: Option<i16>) -> Result<i16, ErrorCode> {
        let request = InitProducerIdRequest {
            transactional_id: Some(self.id.clone()),
            transaction_timeout_ms,
            producer_id: epoch.map_or(-1, |_| self.producer_id),
            producer_epoch: epoch.unwrap_or(-1),
        };
        let response = settled(|| {
            let response = self.transactions.call_in(&request, 4);
            (response.error_code, response)
        })?;
        self.producer_id = response.producer_id;
        Ok(response.producer_epoch)
    }

    fn add(&mut self, epoch: i16, partitions: &[i32]) -> Result<(), ErrorCode> {
        let (name, partitions) = (self.wire.topic.clone(), partitions.to_vec());
        let request = AddPartitionsToTxnRequest {
            v3_and_below_transactional_id: self.id.clone(),
            v3_and_below_producer_id: self.producer_id,
            v3_and_below_producer_epoch: epoch,
            v3_and_below_topics: vec![AddPartitionsToTxnTopic { name, partitions }],
        };
        settled(|| {
            let results = self.transactions.call(&request).results_by_topic_v3_and_below.remove(0);
            let first = results.results_by_partition.iter().find(|it| it.partition_index == 0);
            (first.unwrap().partition_error_code, ())
        })
    }

    fn write(
        &mut self,
        version: i16,
        producer_epoch: i16,
        base_sequence: i32,
    ) -> Result<i64, ErrorCode> {
        let producer_id = self.producer_id;
        let stamp = Stamp { producer_id, producer_epoch, base_sequence, transactional: true };
        // After a record from 1970, a marker would start a new segment, at which Kafka's fetches end.
        let now = std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as i64;
        let mut request = self.wire.produce_request(batch(&[now], stamp), -1);
        request.transactional_id = Some(self.id.clone());
        settled(|| {
            let mut response = self.wire.call_in(&request, version);
            let outcome = response.responses[0].partition_responses.remove(0);
            (outcome.error_code, outcome.base_offset)
        })
    }

    /// Gives the next epoch, or before version 5, -1.
    fn end(
        &mut self,
        version: i16,
        producer_epoch: i16,
        committed: bool,
    ) -> Result<i16, ErrorCode> {
        let (transactional_id, producer_id) = (self.id.clone(), self.producer_id);
        let request = EndTxnRequest { transactional_id, producer_id, producer_epoch, committed };
        settled(|| {
            let response = self.transactions.call_in(&request, version);
            (response.error_code, response.producer_epoch)
        })
    }

    /// The last stable offset and the first offsets of aborted transactions, once the log has this end.
    fn read_committed(&mut self, fetch_offset: i64, end: i64) -> (i64, Vec<i64>) {
        let partition =
            FetchPartition { fetch_offset, partition_max_bytes: 10_000, ..Default::default() };
        let (topic, partitions) = (self.wire.topic.clone(), vec![partition]);
        let topics = vec![FetchTopic { topic, partitions, ..Default::default() }];
        let request = FetchRequest { isolation_level: 1, topics, ..Default::default() };
        let mut fetch = || self.wire.call(&request).responses[0].partitions.remove(0);
        wait_until("the marker", || fetch().high_watermark == end);
        let data = fetch();
        let aborted = data.aborted_transactions.unwrap_or_default();
        (data.last_stable_offset, aborted.iter().map(|it| it.first_offset).collect())
    }

    /// Adds the group that has the transactional id's name.
    fn add_group(&mut self) {
        let request = AddOffsetsToTxnRequest {
            transactional_id: self.id.clone(),
            producer_id: self.producer_id,
            producer_epoch: 0,
            group_id: self.id.clone(),
        };
        settled(|| (self.transactions.call(&request).error_code, ())).unwrap();
    }

    fn send_offset(
        &mut self,
        member: &str,
        generation: i32,
        committed_offset: i64,
    ) -> Result<(), ErrorCode> {
        let partitions =
            vec![TxnOffsetCommitRequestPartition { committed_offset, ..Default::default() }];
        let name = self.wire.topic.clone();
        let request = TxnOffsetCommitRequest {
            transactional_id: self.id.clone(),
            group_id: self.id.clone(),
            producer_id: self.producer_id,
            generation_id_or_member_epoch: generation,
            member_id: member.into(),
            topics: vec![TxnOffsetCommitRequestTopic { name, partitions, ..Default::default() }],
            ..Default::default()
        };
        settled(|| (self.groups.call(&request).topics[0].partitions[0].error_code, ()))
    }

    fn offset(&mut self, require_stable: bool) -> Result<i64, ErrorCode> {
        let topic =
            OffsetFetchRequestTopic { name: self.wire.topic.clone(), partition_indexes: vec![0] };
        let (group_id, topics) = (self.id.clone(), Some(vec![topic]));
        let request = OffsetFetchRequest { group_id, topics, require_stable, ..Default::default() };
        settled(|| {
            let found = self.groups.call_in(&request, 7).topics[0].partitions.remove(0);
            (found.error_code, found.committed_offset)
        })
    }
}

const INVALID_STATE: ErrorCode = ErrorCode::INVALID_TXN_STATE;
const FENCED: ErrorCode = ErrorCode::PRODUCER_FENCED;

#[test]
fn the_first_protocol_is_enforced_as_kafka_enforces_it() {
    on_both(&[], |connect| {
        let mut script = Script::new(connect());
        assert_eq!(script.init(i32::MAX, None), Err(ErrorCode::INVALID_TRANSACTION_TIMEOUT));
        assert_eq!(script.add(0, &[0]), Err(ErrorCode::INVALID_PRODUCER_ID_MAPPING));
        assert_eq!(script.init(60_000, None), Ok(0));
        assert_eq!(script.end(3, 0, false), Err(INVALID_STATE), "nothing is open");
        assert_eq!(script.add(0, &[0, 1]), Err(ErrorCode::OPERATION_NOT_ATTEMPTED));
        assert_eq!(script.write(9, 0, 0), Err(INVALID_STATE), "the partition was not added");
        assert_eq!(script.write(11, 0, 0), Err(ErrorCode::TRANSACTION_ABORTABLE));

        for (sequence, offset, commit) in [(0, 0, false), (1, 2, true)] {
            script.add(0, &[0]).unwrap();
            assert_eq!(script.write(9, 0, sequence), Ok(offset));
            assert_eq!(script.read_committed(0, offset + 1).0, offset);
            assert_eq!(script.end(3, 0, commit), Ok(-1));
            assert_eq!(script.end(3, 0, commit), Ok(-1), "a repeat");
            assert_eq!(script.end(3, 0, !commit), Err(INVALID_STATE));
        }
        assert_eq!(script.read_committed(0, 4), (4, vec![0]));
        assert_eq!(script.read_committed(2, 4), (4, vec![]));

        assert_eq!(script.init(60_000, Some(0)), Ok(1));
        assert_eq!(script.init(60_000, Some(0)), Ok(1), "a repeat");
        script.add(1, &[0]).unwrap();
        assert_eq!(script.write(9, 1, 0), Ok(4));
        assert_eq!(script.init(60_000, None), Ok(3), "one bump to abort, and one to start");
        assert_eq!(script.read_committed(2, 6), (6, vec![4]));
        assert_eq!(script.write(9, 1, 1), Err(ErrorCode::INVALID_PRODUCER_EPOCH));
        assert_eq!(script.add(1, &[0]), Err(FENCED));
        assert_eq!(script.end(3, 1, true), Err(FENCED));
        assert_eq!(script.end(1, 1, true), Err(ErrorCode::INVALID_PRODUCER_EPOCH));
        assert_eq!(script.init(60_000, Some(1)), Err(FENCED));
    });
}

#[test]
fn the_second_protocol_and_timeouts_are_enforced_as_kafka_enforces_them() {
    on_both(&[], |connect| {
        let mut script = Script::new(connect());
        if !script.has_v2 {
            return assert_eq!(std::env::var("KAJAQ_TEST_KAFKA_VERSION").as_deref(), Ok("3.9.2"));
        }
        assert_eq!(script.init(60_000, None), Ok(0));
        assert_eq!(script.end(5, 0, true), Err(INVALID_STATE));
        assert_eq!(script.end(5, 0, false), Ok(1), "an abort needs no open transaction");
        assert_eq!(script.write(12, 1, 1), Err(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER));
        assert_eq!(script.write(12, 1, 0), Ok(0));
        assert_eq!(script.end(5, 1, true), Ok(2));
        assert_eq!(script.end(5, 1, true), Ok(2), "a repeat");
        assert_eq!(script.end(5, 1, false), Err(INVALID_STATE));
        assert_eq!(script.write(12, 1, 1), Err(ErrorCode::INVALID_PRODUCER_EPOCH), "a late write");
        assert_eq!(script.write(12, 2, 1), Err(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER));
        assert_eq!(script.write(12, 2, 0), Ok(2));
        assert_eq!(script.end(5, 1, true), Err(FENCED), "a late commit");
        assert_eq!(script.end(5, 2, false), Ok(3));

        assert_eq!(script.init(1000, None), Ok(4));
        assert_eq!(script.write(12, 4, 0), Ok(4));
        assert_eq!(script.read_committed(0, 6), (6, vec![2, 4]), "it times out");
        assert_eq!(script.write(12, 4, 1), Err(ErrorCode::INVALID_PRODUCER_EPOCH));
        assert_eq!(script.end(5, 4, true), Err(INVALID_STATE));
        assert_eq!(script.end(5, 4, false), Ok(5));
        assert_eq!(script.init(60_000, Some(4)), Ok(5));
    });
}

#[test]
fn offsets_are_pending_and_members_are_fenced_as_on_kafka() {
    on_both(&[], |connect| {
        let mut script = Script::new(connect());
        script.init(60_000, None).unwrap();
        assert_eq!(script.send_offset("", -1, 5), Err(INVALID_STATE), "the group was not added");
        script.add_group();
        // Kafka 3 makes the missing group first, and then misses the member.
        let no_group = if script.has_v2 {
            ErrorCode::ILLEGAL_GENERATION
        } else {
            ErrorCode::UNKNOWN_MEMBER_ID
        };
        assert_eq!(script.send_offset("any", 1, 5), Err(no_group));
        let join = JoinGroupRequest {
            group_id: script.id.clone(),
            session_timeout_ms: 60_000,
            rebalance_timeout_ms: 60_000,
            protocol_type: "parity".into(),
            protocols: vec![JoinGroupRequestProtocol { name: "any".into(), ..Default::default() }],
            ..Default::default()
        };
        let member = script.groups.call_in(&join, 3).member_id;
        assert_eq!(script.send_offset("other", 1, 5), Err(ErrorCode::UNKNOWN_MEMBER_ID));
        assert_eq!(script.send_offset(&member, 0, 5), Err(ErrorCode::ILLEGAL_GENERATION));
        assert_eq!(script.offset(true), Ok(-1));

        for (offset, before, commit) in [(5, -1, true), (6, 5, false)] {
            script.add_group();
            assert_eq!(script.send_offset(&member, 1, offset), Ok(()));
            assert_eq!(script.offset(false), Ok(before));
            assert_eq!(script.offset(true), Err(ErrorCode::UNSTABLE_OFFSET_COMMIT));
            script.end(3, 0, commit).unwrap();
            assert_eq!(wait_for("the marker", || script.offset(true).ok()), 5);
        }
    });
}
