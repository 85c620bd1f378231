//! Handling many records at once.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use kajaq::client::{Concurrency, Consumer, Error, ErrorKind, Message};
use kajaq_testcontainers::{Kafka, Record, unique, wait_until};
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;

use super::{assigned, connect, fill, in_time, next_error, offsets, protocols, read};

fn spawn<F: Future<Output = Result<(), String>> + Send + 'static>(
    consumer: &Consumer,
    concurrency: Concurrency,
    handler: impl FnMut(Message) -> F + Send + 'static,
) -> JoinHandle<Result<(), Error>> {
    let consumer = consumer.clone();
    tokio::spawn(async move { consumer.for_each_concurrent(concurrency, handler).await })
}

#[tokio::test(flavor = "multi_thread")]
async fn only_the_finished_prefix_is_committed_and_a_slow_record_bounds_the_rest() {
    let kafka = Kafka::shared();
    let (topic, group) = (kafka.topic("prefix", 1), unique("prefix"));
    fill(kafka, &topic, 1, 0..100);
    let consumer = assigned(&kafka.bootstrap(), &topic, 1, &[("group.id", &group)]).await;
    let (gate, finished) = (Arc::new(Semaphore::new(0)), Arc::new(AtomicUsize::new(0)));
    let shared = (gate.clone(), finished.clone());
    let running = spawn(&consumer, Concurrency::new(4).read_ahead(20), move |message| {
        let (gate, finished) = shared.clone();
        async move {
            message.mark_done();
            if message.offset() == 5 {
                drop(gate.acquire().await);
            }
            finished.fetch_add(1, SeqCst);
            Ok(())
        }
    });
    wait_until("all that may pass the slow record", || finished.load(SeqCst) >= 24);
    consumer.commit().await.unwrap();
    assert_eq!(
        (kafka.admin().committed(&group, &topic), finished.load(SeqCst)),
        (vec![Some(5)], 24)
    );
    assert_eq!(next_error(&consumer).await.kind(), ErrorKind::Usage);

    // Closing waits for the slow record, and starts no more.
    let open = async {
        tokio::time::sleep(Duration::from_millis(200)).await;
        gate.close();
    };
    in_time(async { tokio::join!(consumer.close(), open) }).await.0.unwrap();
    running.await.unwrap().unwrap();
    assert_eq!(
        (kafka.admin().committed(&group, &topic), finished.load(SeqCst)),
        (vec![Some(25)], 25)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_failure_a_panic_or_a_cancellation_leaves_the_record_to_be_read_again() {
    let kafka = Kafka::shared();
    let topic = kafka.topic("failure", 1);
    fill(kafka, &topic, 1, 0..10);
    for ending in ["error", "panic", "cancel"] {
        let group = unique("failure");
        let consumer = assigned(&kafka.bootstrap(), &topic, 1, &[("group.id", &group)]).await;
        let mut running = spawn(&consumer, Concurrency::new(10), move |message| async move {
            match (message.offset(), ending) {
                (4, "error") => Err("the card was declined".to_owned()),
                (4, "panic") => panic!("the card was declined"),
                (4, _) => std::future::pending().await,
                _ => Ok(()),
            }
        });
        if ending == "cancel" {
            while kafka.admin().committed(&group, &topic) != [Some(4)] {
                consumer.commit().await.unwrap();
            }
            running.abort();
        }
        if let Ok(outcome) = in_time(&mut running).await {
            let error = outcome.unwrap_err().to_string();
            assert!(error.contains("[0] offset 4") && error.contains("declined"), "{error}");
        }
        consumer.commit().await.unwrap();
        assert_eq!(kafka.admin().committed(&group, &topic), [Some(4)]);
        assert_eq!(offsets(&read(&consumer, 6).await), Vec::from_iter(4..10));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn keys_keep_their_order_and_no_record_repeats_through_pauses_and_rebalances() {
    const COUNT: usize = 3000;
    let kafka = Kafka::shared();
    for protocol in protocols(kafka) {
        let (topic, group) = (kafka.topic("keyed", 4), unique("keyed"));
        let record = |number: usize| Record::new(number.to_string()).key((number % 23).to_string());
        kafka.kcat().produce(&topic, (0..COUNT).map(record));
        let handled = Arc::new(Mutex::new(BTreeMap::<Vec<u8>, Vec<usize>>::new()));
        let count = || handled.lock().unwrap().values().map(Vec::len).sum::<usize>();
        // Each permit lets one record through, so that every step below falls among records.
        let permits = Arc::new(Semaphore::new(0));
        let start = async || {
            let consumer = connect(&[("group.id", &group), ("group.protocol", protocol)]).await;
            consumer.subscribe([&topic]).unwrap();
            let (running, most) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
            let shared = (handled.clone(), permits.clone(), running, most.clone());
            let task = spawn(&consumer, Concurrency::new(8).ordered_by_key(), move |message| {
                let (handled, permits, running, most) = shared.clone();
                async move {
                    most.fetch_max(running.fetch_add(1, SeqCst) + 1, SeqCst);
                    permits.acquire().await.map(|permit| permit.forget()).ok();
                    tokio::time::sleep(Duration::from_millis(fastrand::u64(..3))).await;
                    let number = str::from_utf8(message.value().unwrap()).unwrap().parse().unwrap();
                    handled
                        .lock()
                        .unwrap()
                        .entry(message.key().unwrap().into())
                        .or_default()
                        .push(number);
                    running.fetch_sub(1, SeqCst);
                    Ok(())
                }
            });
            (consumer, task, most)
        };
        let trickle_until = |what, condition: &dyn Fn() -> bool| {
            wait_until(what, || {
                permits.add_permits(25);
                condition()
            })
        };
        let (first, first_task, most) = start().await;
        trickle_until("some records", &|| count() > 100);
        first.pause(&first.assignment());
        permits.add_permits(20);
        wait_until("the pause to take effect", || first.statistics().queued_records == 0);
        first.resume(&first.assignment());
        let (second, second_task, _) = start().await;
        trickle_until("a rebalance", &|| second.assignment().len() == 2);
        permits.close();
        in_time(first.close()).await.unwrap();
        wait_until("every record", || count() >= COUNT);
        in_time(second.close()).await.unwrap();
        tokio::try_join!(first_task, second_task).map(|(a, b)| a.and(b)).unwrap().unwrap();

        for (key, numbers) in &*handled.lock().unwrap() {
            let key = str::from_utf8(key).unwrap().parse().unwrap();
            assert_eq!(*numbers, Vec::from_iter((key..COUNT).step_by(23)));
        }
        assert_eq!(most.load(SeqCst).clamp(2, 8), most.load(SeqCst));
        let ends = kafka.admin().end_offsets(&topic).into_iter().map(Some);
        assert_eq!(kafka.admin().committed(&group, &topic), Vec::from_iter(ends));
    }
}
