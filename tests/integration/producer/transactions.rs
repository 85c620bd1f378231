//! Transactions, in whichever protocol the broker has, and in the first one on any broker.

use kajaq::client::{Commit, Consumer, ErrorKind, TopicPartition};
use kajaq_protocol::messages::api_versions::ApiVersionsRequest;
use kajaq_testcontainers::{Action, Fault, Injection, Proxy, api, unique, wait_until};

use super::*;
use crate::edits::edit_response;

struct Setup {
    proxy: Proxy,
    producer: Producer,
    topic: String,
    id: String,
    v2: bool,
    _hidden_features: Option<Injection>,
}

/// A producer that is shown the broker's features, and one that is not and so keeps to version 1.
async fn setups(properties: &[(&str, &str)]) -> Vec<Setup> {
    let kafka = Kafka::shared();
    let (mut setups, started) = (Vec::new(), std::time::Instant::now());
    for hide in [false, true] {
        let (proxy, topic, id) = (kafka.proxy(), kafka.topic("transactions", 1), unique("writer"));
        let hidden = hide.then(|| {
            let hide =
                edit_response::<ApiVersionsRequest>(|response| response.finalized_features.clear());
            proxy.inject(Fault::response(api::API_VERSIONS).always(), hide)
        });
        let properties = [&[("transactional.id", id.as_str())], properties].concat();
        let producer = connect(&proxy.bootstrap(), &properties).await;
        while let Err(error) = soon(producer.init_transactions()).await {
            assert!(error.is_retriable() && started.elapsed() < DEADLINE, "{error}");
        }
        let v2 = !hide && kafka.admin().feature("transaction.version") >= 2;
        setups.push(Setup { proxy, producer, topic, id, v2, _hidden_features: hidden });
    }
    setups
}

impl Setup {
    /// Begins a transaction and writes the numbers in it.
    async fn open(&self, numbers: Range<u32>) {
        self.producer.begin_transaction().await.unwrap();
        write(&self.producer, &self.topic, numbers).await;
    }

    /// What Java reads once no transaction is open.
    fn visible(&self) -> Vec<u32> {
        let (kafka, topic) = (Kafka::shared(), &self.topic);
        let admin = kafka.admin();
        wait_until("the markers", || admin.stable_offsets(topic) == admin.end_offsets(topic));
        kafka.java().consume(topic).iter().map(|record| record.text().parse().unwrap()).collect()
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn only_committed_records_are_visible() {
    for setup in setups(&[]).await {
        let Setup { producer, topic, proxy, .. } = &setup;
        setup.open(0..3).await;
        producer.commit_transaction().await.unwrap();
        setup.open(3..6).await;
        queue(producer, topic, 6..9).await;
        producer.abort_transaction().await.unwrap();
        setup.open(0..0).await;
        producer.commit_transaction().await.unwrap();
        producer.begin_transaction().await.unwrap();
        queue(producer, topic, 9..11).await;
        producer.commit_transaction().await.unwrap();
        assert_eq!(setup.visible(), [0, 1, 2, 9, 10]);

        let produced = proxy.requests().into_iter().filter(|each| each.api == api::PRODUCE);
        assert_eq!(produced.map(|each| each.version).max() > Some(11), setup.v2);
        assert_eq!(proxy.count(api::ADD_PARTITIONS_TO_TXN) == 0, setup.v2);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_newer_producer_fences_this_one() {
    for setup in setups(&[]).await {
        setup.open(0..2).await;
        let newer = Kafka::shared().java().transactor(&setup.id);
        newer.send(&setup.topic, &[kajaq_testcontainers::Record::new("7")]);
        newer.commit();
        let error = setup.producer.commit_transaction().await.unwrap_err();
        assert_eq!((error.kind(), error.is_retriable()), (ErrorKind::Fenced, false), "{error}");
        assert_eq!(setup.producer.begin_transaction().await.unwrap_err().kind(), ErrorKind::Fenced);

        // Initialising again turns the tables.
        newer.send(&setup.topic, &[kajaq_testcontainers::Record::new("8")]);
        setup.producer.init_transactions().await.unwrap();
        assert!(newer.try_commit().is_err());
        setup.open(9..10).await;
        setup.producer.commit_transaction().await.unwrap();
        assert_eq!(setup.visible(), [7, 9]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failed_record_rules_out_the_commit() {
    for setup in setups(&[]).await {
        setup.open(0..2).await;
        setup.producer.send(Record::new(&setup.topic).value(&vec![0; 2 << 20])).await.unwrap();
        let error = setup.producer.commit_transaction().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::AbortRequired, "{error}");
        setup.producer.abort_transaction().await.unwrap();
        setup.open(2..4).await;
        setup.producer.commit_transaction().await.unwrap();
        assert_eq!(setup.visible(), [2, 3]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_delayed_commit_does_not_end_the_next_transaction() {
    for setup in setups(&[]).await {
        setup.open(0..2).await;
        let delayed = setup.proxy.inject(Fault::request(api::END_TXN), Action::Hold);
        let producer = setup.producer.clone();
        let commit = tokio::spawn(async move { producer.commit_transaction().await });
        delayed.await_hit();
        setup.proxy.cut_all();
        soon(commit).await.unwrap().unwrap();

        setup.open(2..4).await;
        let open_before = setup.proxy.open_connections();
        drop(delayed);
        wait_until("the delayed request", || setup.proxy.open_connections() < open_before);
        write(&setup.producer, &setup.topic, 4..5).await;
        setup.producer.abort_transaction().await.unwrap();
        assert_eq!(setup.visible(), [0, 1]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_commit_whose_answer_is_lost_or_not_awaited_can_be_finished() {
    for setup in setups(&[]).await {
        setup.open(0..2).await;
        let _lost = setup.proxy.inject(Fault::response(api::END_TXN), Action::Cut);
        setup.producer.commit_transaction().await.unwrap();

        setup.open(2..4).await;
        let held = setup.proxy.inject(Fault::response(api::END_TXN), Action::Hold);
        let producer = setup.producer.clone();
        let commit = tokio::spawn(async move { producer.commit_transaction().await });
        held.await_hit();
        commit.abort();
        drop(held);
        assert_eq!(setup.producer.abort_transaction().await.unwrap_err().kind(), ErrorKind::Usage);
        setup.producer.commit_transaction().await.unwrap();
        setup.open(4..5).await;
        setup.producer.commit_transaction().await.unwrap();
        assert_eq!(setup.visible(), [0, 1, 2, 3, 4]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_commit_that_timed_out_is_repeated_to_its_verdict_and_never_aborted() {
    for setup in setups(&[("default.api.timeout.ms", "4000")]).await {
        let Setup { producer, proxy, .. } = &setup;
        // The coordinator hears nothing the first time, and has committed the second time.
        for (first, fault) in
            [(0, Fault::request(api::END_TXN)), (2, Fault::response(api::END_TXN))]
        {
            setup.open(first..first + 2).await;
            let inits = proxy.count(api::INIT_PRODUCER_ID);
            let outage = proxy.inject(fault.always(), Action::Cut);
            for _ in 0..2 {
                let error = producer.commit_transaction().await.unwrap_err();
                assert!(error.is_retriable(), "{error}");
                assert_eq!(
                    producer.abort_transaction().await.unwrap_err().kind(),
                    ErrorKind::Usage
                );
            }
            drop(outage);
            producer.commit_transaction().await.unwrap();
            assert_eq!(proxy.count(api::INIT_PRODUCER_ID), inits);
        }
        setup.open(4..5).await;
        producer.commit_transaction().await.unwrap();
        assert_eq!(setup.visible(), [0, 1, 2, 3, 4]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn before_kafka_2_5_a_member_can_consume_but_not_commit_in_a_transaction() {
    let kafka = Kafka::shared();
    let (proxy, input, group) = (kafka.proxy(), kafka.topic("input", 1), unique("group"));
    let as_in_2_4 = edit_response::<ApiVersionsRequest>(|response| {
        response.finalized_features.clear();
        for offered in &mut response.api_keys {
            match offered.api_key {
                api::TXN_OFFSET_COMMIT => offered.max_version = 2,
                api::OFFSET_FETCH => offered.max_version = 6,
                _ => {}
            }
        }
    });
    let _old = proxy.inject(Fault::response(api::API_VERSIONS).always(), as_in_2_4);
    write(&connect(&proxy.bootstrap(), &[]).await, &input, 0..1).await;
    let properties = [
        ("group.id", group.as_str()),
        ("group.protocol", "classic"),
        ("auto.offset.reset", "earliest"),
        ("enable.auto.commit", "false"),
    ];
    let consumer = Consumer::connect(&config(&proxy.bootstrap(), &properties)).await.unwrap();
    consumer.subscribe([&input]).unwrap();
    assert_eq!(soon(consumer.recv()).await.unwrap().next_offset(), 1);

    let producer = connect(&proxy.bootstrap(), &[("transactional.id", &unique("old"))]).await;
    producer.init_transactions().await.unwrap();
    producer.begin_transaction().await.unwrap();
    let offsets = [Commit::new(TopicPartition::new(&*input, 0), 1)];
    let member = consumer.group_metadata().unwrap();
    let error = producer.send_offsets(&offsets, &member).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported, "{error}");
    assert!(error.to_string().contains("Kafka 2.5"), "{error}");
    assert_eq!(proxy.count(api::TXN_OFFSET_COMMIT), 0);
    assert_eq!(producer.commit_transaction().await.unwrap_err().kind(), ErrorKind::AbortRequired);
    producer.abort_transaction().await.unwrap();

    consumer.commit_offsets(&offsets).await.unwrap();
    assert_eq!(kafka.admin().committed(&group, &input), [Some(1)]);
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_out_of_turn_say_what_to_call() {
    let kafka = Kafka::shared();
    let plain = connect(&kafka.bootstrap(), &[]).await;
    assert!(plain.begin_transaction().await.unwrap_err().to_string().contains("transactional.id"));
    let producer = connect(&kafka.bootstrap(), &[("transactional.id", &unique("early"))]).await;
    let advice = async || producer.send(Record::new("any")).await.unwrap_err().to_string();
    assert!(advice().await.contains("init_transactions"));
    producer.init_transactions().await.unwrap();
    assert!(advice().await.contains("begin_transaction"));
}

#[tokio::test(flavor = "multi_thread")]
async fn offsets_commit_with_the_transaction_and_only_for_a_current_member() {
    let kafka = Kafka::shared();
    let protocols =
        if kafka.has_consumer_protocol() { ["classic", "consumer"] } else { ["classic"; 2] };
    for (setup, protocol) in
        setups(&[]).await.iter().flat_map(|setup| protocols.map(|p| (setup, p)))
    {
        let (producer, input, group) = (&setup.producer, kafka.topic("input", 1), unique("group"));
        let properties = [
            ("group.id", group.as_str()),
            ("group.protocol", protocol),
            ("enable.auto.commit", "false"),
        ];
        let consumer = Consumer::connect(&config(&kafka.bootstrap(), &properties)).await.unwrap();
        consumer.subscribe([&input]).unwrap();
        wait_until("the assignment", || consumer.assignment().len() == 1);
        let member = kajaq_testcontainers::wait_for("membership", || consumer.group_metadata());
        let send = async |offset| {
            producer.begin_transaction().await.unwrap();
            producer
                .send_offsets(&[Commit::new(TopicPartition::new(&*input, 0), offset)], &member)
                .await
        };

        send(5).await.unwrap();
        producer.commit_transaction().await.unwrap();
        send(6).await.unwrap();
        producer.abort_transaction().await.unwrap();
        consumer.close().await.unwrap();
        let stale = send(7).await.unwrap_err();
        assert_eq!(stale.kind(), ErrorKind::AbortRequired, "{stale}");
        assert!(producer.commit_transaction().await.is_err());
        producer.abort_transaction().await.unwrap();
        wait_until("the offset", || kafka.admin().committed(&group, &input) == [Some(5)]);
        assert_eq!(setup.proxy.count(api::ADD_OFFSETS_TO_TXN) == 0, setup.v2);
    }
}
