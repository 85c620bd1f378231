//! Three brokers that fail in turn, under continuous numbered load.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

use kajaq::client::ErrorKind;
use kajaq_testcontainers::{Action, Fault, api, unique, wait_until};

use super::*;

const PROPERTIES: [(&str, &str); 4] = [
    ("request.timeout.ms", "4000"),
    ("socket.connection.setup.timeout.ms", "3000"),
    ("metadata.max.age.ms", "1000"),
    ("message.timeout.ms", "0"),
];

const STEP: u32 = 50;

/// How far a writer has come, and its signal to stop.
#[derive(Default)]
struct Progress {
    acknowledged: AtomicU32,
    stop: AtomicBool,
}

/// Queues the next numbers, each keyed by itself.
async fn queue_step(
    producer: &Producer,
    topic: &str,
    first: u32,
) -> Result<kajaq::client::Deliveries, kajaq::client::Error> {
    let values: Vec<_> = (first..first + STEP).map(|number| number.to_string()).collect();
    let deliveries =
        producer.send_many(values.iter().map(|v| Record::new(topic).key(v).value(v))).await;
    tokio::time::sleep(std::time::Duration::from_millis(10)).await;
    deliveries
}

/// Keeps several steps under way at once.
async fn write_plainly(producer: Producer, topic: String, progress: Arc<Progress>) {
    let mut pending = std::collections::VecDeque::new();
    let mut next = 0;
    while !progress.stop.load(Relaxed) || !pending.is_empty() {
        if pending.len() < 20 && !progress.stop.load(Relaxed) {
            pending.push_back(queue_step(&producer, &topic, next).await.unwrap());
            next += STEP;
        } else {
            pending.pop_front().unwrap().await.unwrap();
            progress.acknowledged.fetch_add(STEP, Relaxed);
        }
    }
}

async fn write_in_transactions(producer: Producer, topic: String, progress: Arc<Progress>) {
    producer.init_transactions().await.unwrap();
    while !progress.stop.load(Relaxed) {
        producer.begin_transaction().await.unwrap();
        queue_step(&producer, &topic, progress.acknowledged.load(Relaxed)).await.unwrap();
        match producer.commit_transaction().await {
            Ok(()) => drop(progress.acknowledged.fetch_add(STEP, Relaxed)),
            Err(error) => {
                assert_eq!(error.kind(), ErrorKind::AbortRequired, "{error}");
                producer.abort_transaction().await.unwrap();
            }
        }
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "long: run by .ci/full"]
async fn long_no_record_is_lost_repeated_or_reordered_as_brokers_fail() {
    let kafka = Kafka::builder().brokers(3).start();
    let (admin, proxy, id) = (kafka.admin(), kafka.proxy(), unique("writer"));
    let topics = [kafka.topic("plain", 3), kafka.topic("transactional", 3)];
    let progress = [(); 2].map(|()| Arc::new(Progress::default()));
    let plain = connect(&proxy.bootstrap(), &PROPERTIES).await;
    let with_id = [&PROPERTIES[..], &[("transactional.id", &id)]].concat();
    let transactional = connect(&proxy.bootstrap(), &with_id).await;
    let writers = [
        tokio::spawn(write_plainly(plain.clone(), topics[0].clone(), progress[0].clone())),
        tokio::spawn(write_in_transactions(transactional, topics[1].clone(), progress[1].clone())),
    ];
    let survive = |fault: &str| {
        for (progress, steps) in progress.iter().zip([40, 5]) {
            let goal = progress.acknowledged.load(Relaxed) + steps * STEP;
            wait_until(fault, || {
                assert!(!writers.iter().any(|writer| writer.is_finished()), "{fault}");
                progress.acknowledged.load(Relaxed) >= goal
            });
        }
    };
    let recover = || {
        let internal = "__transaction_state".to_owned();
        topics.iter().chain([&internal]).for_each(|topic| admin.await_in_sync(topic));
    };
    let leader = || admin.partitions(&topics[0])[0].leader.unwrap();

    survive("the start");
    let coordinator = || admin.transaction_coordinator(&id);
    for (fault, victim) in
        [("a leader killed", &leader as &dyn Fn() -> i32), ("the coordinator killed", &coordinator)]
    {
        let node = kafka.node(victim());
        node.kill();
        survive(fault);
        node.start();
        recover();
    }
    let frozen = kafka.node(leader());
    frozen.freeze();
    survive("a frozen broker");
    frozen.thaw();
    recover();
    for node in 0..3 {
        kafka.node(node).restart();
        survive("a rolling restart");
        recover();
    }
    for key in [api::PRODUCE, api::END_TXN, api::METADATA] {
        let lost = proxy.inject(Fault::response(key).times(4), Action::Cut);
        wait_until("lost responses", || lost.hits() == 4);
        survive("lost responses");
    }
    for topic in &topics {
        admin.add_partitions(topic, 5);
        wait_until("records in new partitions", || !admin.end_offsets(topic).contains(&0));
    }

    progress.iter().for_each(|progress| progress.stop.store(true, Relaxed));
    for ((writer, topic), progress) in writers.into_iter().zip(&topics).zip(&progress) {
        soon(writer).await.unwrap();
        wait_until("the markers", || admin.stable_offsets(topic) == admin.end_offsets(topic));
        let mut partitions = vec![Vec::<u32>::new(); 5];
        kafka.kcat().set("isolation.level", "read_committed").for_each(topic, |record| {
            partitions[record.partition as usize].push(record.text().parse().unwrap());
        });
        assert!(partitions.iter().all(|numbers| numbers.is_sorted()), "{topic} is out of order");
        let mut all = partitions.concat();
        all.sort_unstable();
        let acknowledged = progress.acknowledged.load(Relaxed);
        assert!(
            all.iter().copied().eq(0..acknowledged),
            "{topic}: {} of {acknowledged}",
            all.len()
        );
        println!("{topic}: {acknowledged} records, each once and in order");
    }
    assert!(plain.statistics().produce_retries > 0);
}
