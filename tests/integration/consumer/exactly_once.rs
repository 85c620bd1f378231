//! Committing a consumer's offsets in transactions, by hand and in a session.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use kajaq::client::{
    Batch, Commit, Config, Consumer, ErrorKind, Producer, Record, Transaction, TransactionalSession,
};
use kajaq_testcontainers::{Action, Fault, Kafka, api, unique, wait_until};

use super::members::{await_balance, subscribe};
use super::{config, fill, idle_until, in_time, next_batch, numbered, protocols};

fn settings(bootstrap: &str, group: &str, properties: &[(&str, &str)]) -> Config {
    config(bootstrap, properties).group_id(group).transactional_id(&unique("id")).auto_commit(false)
}

/// Commits the end of `batch` in a transaction, or aborts and gives the error's message.
async fn transact(producer: &Producer, consumer: &Consumer, batch: &Batch) -> Result<(), String> {
    producer.begin_transaction().await.unwrap();
    let done = [Commit::new(batch.partition().clone(), batch.next_offset())];
    let Err(error) = producer.send_offsets(&done, &consumer.group_metadata().unwrap()).await else {
        return producer.commit_transaction().await.map_err(|error| error.to_string());
    };
    assert_eq!(error.kind(), ErrorKind::AbortRequired, "{error}");
    assert_eq!(producer.commit_transaction().await.unwrap_err().kind(), ErrorKind::AbortRequired);
    producer.abort_transaction().await.unwrap();
    Err(error.to_string())
}

#[tokio::test(flavor = "multi_thread")]
async fn offsets_are_refused_once_their_partition_was_given_up_even_if_it_returns() {
    let kafka = Kafka::shared();
    for protocol in protocols(kafka) {
        let (topic, group) = (kafka.topic("given-up", 2), unique("given-up"));
        fill(kafka, &topic, 2, 0..1);
        let ours = settings(&kafka.bootstrap(), &group, &[("group.protocol", protocol)]);
        let producer = Producer::connect(&ours).await.unwrap();
        producer.init_transactions().await.unwrap();
        let (consumer, journal) = subscribe(&ours, &[&topic]).await;
        let mut batches = [next_batch(&consumer).await, next_batch(&consumer).await];
        let (visitor, other) = subscribe(&ours, &[&topic]).await;
        idle_until(&consumer, || visitor.assignment().len() == 1).await;
        await_balance(&[&journal, &other], 2);
        batches.sort_by_key(|batch| visitor.assignment().contains(batch.partition()));
        let [kept, moved] = &batches;

        // This transaction might hold the results of both batches.
        assert!(transact(&producer, &consumer, kept).await.unwrap_err().contains("was given up"));
        assert!(
            transact(&producer, &consumer, moved).await.unwrap_err().contains("is not assigned")
        );
        visitor.close().await.unwrap();
        await_balance(&[&journal], 2);
        assert!(transact(&producer, &consumer, moved).await.unwrap_err().contains("was given up"));
        assert_eq!(kafka.admin().committed(&group, &topic), [None; 2]);

        transact(&producer, &consumer, &next_batch(&consumer).await).await.unwrap();
        transact(&producer, &consumer, kept).await.unwrap();
        wait_until("the offsets", || kafka.admin().committed(&group, &topic) == [Some(1); 2]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn offsets_are_refused_once_their_consumer_has_unsubscribed_or_closed() {
    let kafka = Kafka::shared();
    let topic = kafka.topic("left", 1);
    fill(kafka, &topic, 1, 0..1);
    for closes in [false, true] {
        let ours = settings(&kafka.bootstrap(), &unique("left"), &[]);
        let producer = Producer::connect(&ours).await.unwrap();
        producer.init_transactions().await.unwrap();
        let consumer = Consumer::connect(&ours).await.unwrap();
        consumer.subscribe([&topic]).unwrap();
        let batch = next_batch(&consumer).await;
        match closes {
            true => in_time(consumer.close()).await.unwrap(),
            false => in_time(consumer.unsubscribe()).await,
        }
        let error = transact(&producer, &consumer, &batch).await.unwrap_err();
        assert!(error.contains("is not assigned"), "{error}");
    }
}

async fn session(config: &Config, topic: &str) -> TransactionalSession {
    let session = TransactionalSession::connect(config).await.unwrap();
    session.subscribe([topic]).unwrap();
    session
}

/// Begins a transaction that copies its input to `to`, and gives the input's offsets.
async fn copy<'a>(session: &'a mut TransactionalSession, to: &str) -> (Transaction<'a>, Vec<i64>) {
    let transaction = in_time(session.begin()).await.unwrap();
    for message in transaction.messages() {
        transaction.send(Record::new(to).optional_value(message.value())).await.unwrap();
    }
    let offsets = transaction.messages().map(|message| message.offset()).collect();
    (transaction, offsets)
}

/// Checks that Java finds each number below `count` in `topic` once.
#[track_caller]
fn assert_exactly_once(kafka: &Kafka, topic: &str, count: i64) {
    wait_until("the markers", || {
        kafka.admin().stable_offsets(topic) == kafka.admin().end_offsets(topic)
    });
    let results = kafka.java().consume(topic);
    let mut numbers: Vec<i64> =
        results.iter().map(|record| record.text().parse().unwrap()).collect();
    numbers.sort_unstable();
    assert!(numbers == Vec::from_iter(0..count), "{} results for {count} records", numbers.len());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_session_reads_again_what_it_did_not_commit_and_finishes_a_cancelled_commit() {
    let kafka = Kafka::shared();
    let (from, to, group, proxy) =
        (kafka.topic("from", 1), kafka.topic("to", 1), unique("session"), kafka.proxy());
    fill(kafka, &from, 1, 0..4);
    let ours = settings(&proxy.bootstrap(), &group, &[("max.poll.records", "1")]);
    let mut session = session(&ours, &from).await;
    drop(copy(&mut session, &to).await);
    copy(&mut session, &to).await.0.abort().await.unwrap();

    let (transaction, offsets) = copy(&mut session, &to).await;
    transaction.send(Record::new(&to).value(&vec![0; 2 << 20])).await.unwrap();
    let error = in_time(transaction.commit()).await.unwrap_err();
    assert!(error.to_string().contains("max.message.bytes"), "{error}");
    assert_eq!(offsets, [0]);

    // Cancelled before the commit is decided, and after.
    for held in [api::TXN_OFFSET_COMMIT, api::END_TXN] {
        let (transaction, offsets) = copy(&mut session, &to).await;
        assert_eq!(offsets, [0]);
        let held = proxy.inject(Fault::request(held), Action::Hold);
        let hit = async {
            while held.hits() == 0 {
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
        };
        tokio::select! {
            outcome = transaction.commit() => panic!("{outcome:?}"),
            () = in_time(hit) => {}
        }
    }
    for offset in 1..3 {
        let (transaction, offsets) = copy(&mut session, &to).await;
        assert_eq!((offsets, transaction.commit().await.unwrap()), (vec![offset], true));
    }
    drop(copy(&mut session, &to).await);
    session.close().await.unwrap();
    assert_exactly_once(kafka, &to, 3);
    wait_until("the offset", || kafka.admin().committed(&group, &from) == [Some(3)]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_session_that_starts_at_the_end_leaves_its_aborted_input_to_its_successor() {
    let kafka = Kafka::shared();
    let (from, to, group) = (kafka.topic("from", 1), kafka.topic("to", 1), unique("latest"));
    let ours = settings(&kafka.bootstrap(), &group, &[("auto.offset.reset", "latest")]);
    let mut first = session(&ours, &from).await;
    // Nothing shows when it has found the end, so records are written until it gets one.
    let start = in_time(async {
        loop {
            fill(kafka, &from, 1, 0..1);
            let begun = tokio::time::timeout(Duration::from_millis(200), first.begin()).await;
            if let Ok(transaction) = begun {
                let transaction = transaction.unwrap();
                let offset = transaction.messages().next().unwrap().offset();
                break offset;
            }
        }
    })
    .await;
    first.close().await.unwrap();
    assert_eq!(kafka.admin().committed(&group, &from), [Some(start)]);

    let mut second = session(&ours, &from).await;
    let (_, offsets) = copy(&mut second, &to).await;
    assert_eq!(offsets[0], start);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_session_that_loses_its_partition_aborts_whether_it_or_the_broker_notices() {
    let kafka = Kafka::shared();
    for is_noticed in [true, false] {
        let (from, to, group, proxy) =
            (kafka.topic("from", 1), kafka.topic("to", 1), unique("evicted"), kafka.proxy());
        fill(kafka, &from, 1, 0..1);
        let limit = if is_noticed { "1000" } else { "2500" };
        let ours = settings(&proxy.bootstrap(), &group, &[("max.poll.interval.ms", limit)]);
        let mut session = session(&ours, &from).await;
        let (transaction, _) = copy(&mut session, &to).await;
        let has_left = || kafka.admin().group(&group).unwrap().members.is_empty();
        let held = (!is_noticed)
            .then(|| proxy.inject(Fault::request(api::TXN_OFFSET_COMMIT), Action::Hold));
        if is_noticed {
            wait_until("the member to leave", has_left);
        }
        // The held request blocks the connection that LeaveGroup needs, so a rival ends the generation.
        let evict = async {
            if let Some(held) = held {
                let (rival, _) =
                    subscribe(&config(&kafka.bootstrap(), &[]).group_id(&group), &[&from]).await;
                drop(next_batch(&rival).await);
                rival.close().await.unwrap();
                assert_eq!(held.hits(), 1);
            }
        };
        assert!(!in_time(async { tokio::join!(transaction.commit(), evict) }).await.0.unwrap());
        while !copy(&mut session, &to).await.0.commit().await.unwrap() {}
        assert_exactly_once(kafka, &to, 1);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn sessions_that_come_and_go_give_one_result_for_each_record() {
    const COUNT: i64 = 6000;
    let kafka = Kafka::shared();
    let eager = [("partition.assignment.strategy", "range")];
    for properties in
        protocols(kafka).iter().map(|protocol| [("group.protocol", *protocol)]).chain([eager])
    {
        let (from, to, group) = (kafka.topic("from", 4), kafka.topic("to", 2), unique("sessions"));
        let quarter =
            |index: i64| numbered(index as i32, index * COUNT / 4..(index + 1) * COUNT / 4);
        kafka.kcat().produce(&from, (0..4).flat_map(quarter));
        let (committed, pace) =
            (Arc::new(AtomicUsize::new(0)), Arc::new(tokio::sync::Semaphore::new(0)));
        let start = async || {
            let ours =
                settings(&kafka.bootstrap(), &group, &properties).set("max.poll.records", "100");
            let mut session = session(&ours.unwrap(), &from).await;
            let (stop, mut stopped) = tokio::sync::watch::channel(());
            let (to, committed, pace, own) =
                (to.clone(), committed.clone(), pace.clone(), Arc::new(AtomicUsize::new(0)));
            let commits = own.clone();
            let task = tokio::spawn(async move {
                loop {
                    let (transaction, offsets) = tokio::select! {
                        biased;
                        _ = stopped.changed() => break,
                        copied = copy(&mut session, &to) => copied,
                    };
                    // Until the pace is lifted, a rebalance nearly always finds a transaction open.
                    let _ = tokio::time::timeout(Duration::from_millis(150), pace.acquire()).await;
                    if transaction.commit().await.unwrap() {
                        committed.fetch_add(offsets.len(), SeqCst);
                        own.fetch_add(1, SeqCst);
                    }
                }
                session.close().await.unwrap();
            });
            wait_until("a new member's first commit", || commits.load(SeqCst) > 0);
            async move || {
                drop(stop);
                in_time(task).await.unwrap();
            }
        };
        let (stop_first, stop_second) = (start().await, start().await);
        stop_first().await;
        pace.close();
        wait_until("every record", || committed.load(SeqCst) >= COUNT as usize);
        stop_second().await;
        assert_exactly_once(kafka, &to, COUNT);
    }
}
