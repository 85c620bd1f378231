//! Injected faults, as clients see them.

use std::time::{Duration, Instant};

use kajaq::client::{Admin, Config, ErrorKind, NewTopic};
use kajaq::mock::{Api, Broker, Fault};
use kajaq_protocol::ErrorCode;
use kajaq_protocol::batch::Stamp;
use kajaq_protocol::messages::api_versions::ApiVersionsRequest;
use kajaq_testcontainers::{Record, wait_until};

use super::wire::{Wire, batch};
use super::{start, start_with};
use crate::admin::assert_refused;

#[test]
fn faults_strike_in_order_and_only_a_lost_response_takes_effect() {
    let (broker, _) = start(1);
    let connect = || Wire::connect(&broker.bootstrap(), "orders");
    let one = || batch(&[1], Stamp::NONE);
    let injections = [
        Fault::error("POLICY_VIOLATION").api(Api::Fetch),
        Fault::error("POLICY_VIOLATION").client("another"),
        Fault::error("POLICY_VIOLATION").partition("orders", 1),
        Fault::error("REQUEST_TIMED_OUT").api(Api::Produce).times(2),
        Fault::error("CORRUPT_MESSAGE").partition("orders", 0),
        Fault::disconnect().topic("orders"),
        Fault::lose_response().topic("orders").always(),
    ]
    .map(|fault| broker.inject(fault).unwrap());
    for code in
        [ErrorCode::REQUEST_TIMED_OUT, ErrorCode::REQUEST_TIMED_OUT, ErrorCode::CORRUPT_MESSAGE]
    {
        assert_eq!(connect().produce(one()), Err(code));
    }
    for mut wire in [connect(), connect(), connect()] {
        wire.send(&wire.produce_request(one(), -1));
        assert!(wire.is_closed());
    }
    injections[6].lift();
    assert_eq!(connect().produce(one()), Ok(2));
    assert_eq!(injections.map(|injection| injection.hits()), [0, 0, 0, 2, 1, 1, 2]);
    assert_eq!((broker.requests(Api::Produce), broker.requests(Api::Fetch)), (7, 0));

    let unknown = broker.inject(Fault::error("NOT_A_LEADER")).unwrap_err();
    assert_eq!(unknown.to_string(), "Kafka has no error code \"NOT_A_LEADER\"");
    assert!(broker.inject(Fault::disconnect().broker(1)).is_err());
}

#[test]
fn a_delay_holds_up_the_response_and_a_throttle_the_next_request() {
    let (broker, pause) = (Broker::start().unwrap(), Duration::from_millis(200));
    let mut wire = Wire::connect(&broker.bootstrap(), "");
    let mut throttle_time = || wire.call(&ApiVersionsRequest::default()).throttle_time_ms;
    for fault in [Fault::delay(pause), Fault::throttle(pause)] {
        broker.inject(fault).unwrap();
    }
    let started = Instant::now();
    assert_eq!(throttle_time(), 200);
    assert!(started.elapsed() >= pause);
    assert_eq!(throttle_time(), 0);
    assert!(started.elapsed() >= 2 * pause);
}

#[test]
fn java_and_librdkafka_ride_out_a_fault_in_every_request_that_they_need() {
    let (broker, kafka) = start(1);
    let (loading, moved) = ("COORDINATOR_LOAD_IN_PROGRESS", "NOT_LEADER_OR_FOLLOWER");
    for (name, client) in [("java", kafka.java()), ("librdkafka", kafka.librdkafka())] {
        let topic = kafka.topic(name, 1);
        let faults = [
            (Api::Metadata, Fault::error("LEADER_NOT_AVAILABLE").topic(&topic)),
            (Api::FindCoordinator, Fault::error("COORDINATOR_NOT_AVAILABLE")),
            (Api::InitProducerId, Fault::error(loading)),
            (Api::Produce, Fault::error(moved)),
            (Api::Produce, Fault::lose_response()),
            (Api::TxnOffsetCommit, Fault::error(loading)),
            (Api::EndTxn, Fault::error("CONCURRENT_TRANSACTIONS")),
            (Api::EndTxn, Fault::lose_response()),
            (Api::JoinGroup, Fault::error(loading)),
            (Api::SyncGroup, Fault::error("REBALANCE_IN_PROGRESS")),
            (Api::OffsetFetch, Fault::error(loading)),
            (Api::Fetch, Fault::error(moved)),
            (Api::Fetch, Fault::disconnect()),
        ];
        let injections =
            faults.map(|(api, fault)| broker.inject(fault.api(api).client(name)).unwrap());
        let client = client.set("client.id", name).set("retry.backoff.ms", 10);
        let writer = client.transactor(name);
        assert_eq!(
            writer.send(&topic, &[Record::new("skipped"), Record::new("read")]),
            [(0, 0), (0, 1)]
        );
        writer.send_offset(name, &topic, 1);
        writer.commit();
        let member = client.join(name, &[&topic]);
        wait_until("the record", || !member.records().is_empty());
        assert_eq!(member.records()[0].text(), "read");
        assert_eq!(kafka.admin().end_offsets(&topic), [3]);
        injections.iter().for_each(|injection| assert_eq!(injection.hits(), 1, "{injection:?}"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn errors_and_old_versions_reach_the_application() {
    let old = Broker::builder().max_version(Api::CreateTopics, 3).max_version(Api::EndTxn, 4);
    let (broker, kafka) = start_with(old.max_version(Api::ConsumerGroupHeartbeat, -1), 1);
    assert!(!kafka.has_consumer_protocol() && kafka.admin().feature("transaction.version") == 0);
    let admin = Admin::connect(&Config::new(&broker.bootstrap())).await.unwrap();
    assert_refused(
        admin.create_topic(&NewTopic::new("new")).await,
        ErrorKind::Unsupported,
        "Kafka 2.4",
    );
    broker.inject(Fault::error("TOPIC_AUTHORIZATION_FAILED").api(Api::DeleteTopics)).unwrap();
    assert_refused(admin.delete_topic("orders").await, ErrorKind::Authorization, "orders");
    assert_eq!(kafka.admin().topics(), ["orders"]);
}
