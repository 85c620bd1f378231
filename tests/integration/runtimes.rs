//! Handles that outlive their runtime, are used outside it, or never had one.

use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use kajaq::client::{Admin, Blocking, Config, Consumer, ErrorKind, OffsetReset, Producer, Record};
use kajaq_testcontainers::{DEADLINE, Kafka, unique, wait_for};
use tokio::runtime::{Builder, Runtime};

/// Drives a future as an executor other than tokio does.
pub fn without_tokio<T>(future: impl Future<Output = T>) -> T {
    let mut future = pin!(future);
    wait_for("the future", || match future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => Some(output),
        Poll::Pending => None,
    })
}

fn one_thread() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

/// A member's configuration, its group, and a topic with one record.
fn setup() -> (Config, String, String) {
    let kafka = Kafka::shared();
    let (group, topic) = (unique("runtimes"), kafka.topic("runtimes", 1));
    kafka.java().produce(&topic, &[kajaq_testcontainers::Record::new("java")]);
    let mut config =
        Config::new(&kafka.bootstrap()).group_id(&group).offset_reset(OffsetReset::Earliest);
    config.extend([
        ("auto.commit.interval.ms", "3600000"),
        ("topic.metadata.propagation.max.ms", "200"),
        ("allow.auto.create.topics", "false"),
    ]);
    (config, group, topic)
}

async fn connect(config: &Config) -> (Producer, Consumer, Admin) {
    tokio::try_join!(Producer::connect(config), Consumer::connect(config), Admin::connect(config))
        .unwrap()
}

#[test]
fn every_call_fails_once_the_runtime_is_gone() {
    let (config, _, topic) = setup();
    let first = one_thread();
    let (producer, consumer, admin) = first.block_on(connect(&config));
    consumer.subscribe([&topic]).unwrap();
    let delivery = first.block_on(producer.send(Record::new(&topic))).unwrap();
    drop(first);

    let errors = async || {
        [
            producer.send(Record::new(&topic)).await.unwrap_err(),
            producer.try_send(Record::new(&topic)).unwrap_err(),
            consumer.recv().await.unwrap_err(),
            consumer.partitions(&topic).await.unwrap_err(),
            consumer.close().await.unwrap_err(),
            admin.list_topics().await.unwrap_err(),
        ]
    };
    let elsewhere = one_thread().block_on(async { tokio::time::timeout(DEADLINE, errors()).await });
    let queued =
        [without_tokio(producer.close()).unwrap_err(), without_tokio(delivery).unwrap_err()];
    for error in
        elsewhere.unwrap().into_iter().chain(without_tokio(errors())).chain(queued.map(Into::into))
    {
        assert_eq!(error.kind(), ErrorKind::Closed, "{error}");
        assert!(error.to_string().contains("runtime"), "{error}");
    }
}

#[test]
fn handles_work_outside_tokio_and_on_runtimes_that_come_and_go() {
    let (config, group, topic) = setup();
    let error = without_tokio(Producer::connect(&config)).unwrap_err();
    assert!(error.to_string().contains("needs a tokio runtime"), "{error}");
    let home = Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let (producer, consumer, admin) = home.block_on(connect(&config));
    let transactional = home.block_on(Producer::connect(&config.transactional_id(&group))).unwrap();
    without_tokio(async {
        let error = producer.send(Record::new(&unique("missing"))).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::UnknownTopic);
        producer.close().await.unwrap();
        transactional.init_transactions().await.unwrap();
        consumer.subscribe([&topic]).unwrap();
        consumer.recv().await.unwrap().mark_done();
        consumer.commit().await.unwrap();
        consumer.unsubscribe().await;
    });
    assert_eq!(Kafka::shared().admin().committed(&group, &topic), [Some(1)]);
    for _ in 0..2 {
        assert_eq!(one_thread().block_on(admin.group_offsets(&group)).unwrap().len(), 1);
    }
}

#[cfg(feature = "cli")]
#[test]
fn a_consumer_that_ends_with_main_commits_unless_it_has_hooks_and_warns() {
    struct Hooks;
    impl kajaq::client::RebalanceHooks for Hooks {}

    let log = tempfile::NamedTempFile::new().unwrap();
    let writer = std::sync::Mutex::new(log.reopen().unwrap());
    tracing_subscriber::fmt().with_max_level(tracing::Level::WARN).with_writer(writer).init();
    for (has_hooks, committed, warning) in
        [(false, Some(1), "its group waits"), (true, None, "not committed")]
    {
        let (config, group, topic) = setup();
        one_thread().block_on(async {
            let consumer = match has_hooks {
                true => Consumer::connect_with(&config, Hooks).await.unwrap(),
                false => Consumer::connect(&config).await.unwrap(),
            };
            consumer.subscribe([&topic]).unwrap();
            consumer.recv().await.unwrap().mark_done();
        });
        assert_eq!(Kafka::shared().admin().committed(&group, &topic), [committed]);
        let log = std::fs::read_to_string(log.path()).unwrap();
        assert!(log.lines().any(|line| line.contains(&group) && line.contains(warning)), "{log}");
    }

    // With worker threads, closing in the background races with the shutdown.
    let (config, _, topic) = setup();
    for _ in 0..10 {
        let group = unique("racing");
        Runtime::new().unwrap().block_on(async {
            let consumer = Consumer::connect(&config.clone().group_id(&group)).await.unwrap();
            consumer.subscribe([&topic]).unwrap();
            consumer.recv().await.unwrap().mark_done();
        });
        assert_eq!(Kafka::shared().admin().committed(&group, &topic), [Some(1)]);
    }
}

#[test]
fn a_blocking_program_needs_no_runtime_and_commits_on_drop() {
    let (kafka, (config, group, topic)) = (Kafka::shared(), setup());
    let (producer, consumer, admin) = connect(&config).wait();
    let delivery = producer.send(Record::new(&topic).value("blocking")).wait().unwrap();
    assert_eq!(delivery.wait().unwrap().offset, Some(1));
    assert_eq!(kafka.librdkafka().consume(&topic)[1].text(), "blocking");
    assert_eq!(admin.describe_topic(&topic).wait().unwrap().partitions.len(), 1);

    consumer.subscribe([&topic]).unwrap();
    let mut read = 0;
    while read < 2 {
        let batch = consumer.recv().wait_timeout(DEADLINE).unwrap().unwrap();
        read += batch.len();
        batch.mark_done();
    }
    assert!(consumer.recv().wait_timeout(Duration::from_millis(20)).is_none());
    drop(consumer);
    assert_eq!(kafka.admin().committed(&group, &topic), [Some(2)]);
    assert_eq!(kafka.admin().group(&group).unwrap().members.len(), 0);
}
