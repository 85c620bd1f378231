//! Lost answers, broker defaults, access rights, and a cluster that loses a node.

use kajaq::client::{
    Admin, Commit, Config, ConfigChange, ErrorKind, NewTopic, OffsetAt, Resource, TopicPartition,
};
use kajaq_testcontainers::{Action, Fault, Kafka, Record, api, unique, wait_until};

use super::{assert_refused, connect};
use crate::security::secure_kafka;

const DELETE_TOPICS: i16 = 20;

#[tokio::test(flavor = "multi_thread")]
async fn a_change_whose_answer_is_lost_is_reported_truthfully() {
    let kafka = Kafka::shared();
    let (proxy, name) = (kafka.proxy(), unique("lost"));
    let admin = connect(&proxy.bootstrap()).await;
    let losses = [api::CREATE_TOPICS, DELETE_TOPICS]
        .map(|key| proxy.inject(Fault::response(key), Action::Cut));

    let created = admin.create_topic(&NewTopic::new(&name)).await;
    assert_refused(created, ErrorKind::TopicExists, "earlier attempt");
    admin.delete_topic(&name).await.unwrap();
    assert!(losses.iter().all(|loss| loss.hits() == 1));
    assert!(!kafka.admin().topics().contains(&name));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_silent_cluster_ends_a_call_at_its_time_limit() {
    let proxy = Kafka::shared().proxy();
    let config = Config::new(&proxy.bootstrap()).set("default.api.timeout.ms", "300").unwrap();
    let admin = Admin::connect(&config).await.unwrap();
    let _silence = proxy.inject(Fault::everything(), Action::Hold);
    let error = admin.list_groups().await.unwrap_err();
    assert_eq!((error.kind(), error.is_retriable()), (ErrorKind::Timeout, true), "{error}");
}

#[tokio::test(flavor = "multi_thread")]
async fn reading_never_creates_a_topic() {
    let (kafka, name) = (secure_kafka(), unique("absent"));
    let config = Config::new(&kafka.bootstrap()).set("allow.auto.create.topics", "true").unwrap();
    let admin = Admin::connect(&config).await.unwrap();
    let (partition, missing) = (TopicPartition::new(&*name, 0), ErrorKind::UnknownTopic);
    assert_refused(admin.describe_topic(&name).await, missing, &name);
    assert_refused(admin.describe_configs(Resource::Topic(&name)).await, missing, &name);
    assert_refused(admin.delete_records(&[(partition.clone(), 0)]).await, missing, &name);
    assert_refused(admin.list_offsets(&[partition], OffsetAt::End).await, missing, &name);

    // A topic that is created on request afterwards shows that the broker would have obliged.
    let later = unique("later");
    kafka.java().produce(&later, &[Record::new("x")]);
    let topics = kafka.admin().topics();
    assert!(topics.contains(&later) && !topics.contains(&name));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_denied_change_fails_for_good() {
    let kafka = secure_kafka();
    let topic = kafka.topic("guarded", 1);
    kafka.admin().deny("ANONYMOUS", "ALTER_CONFIGS", "TOPIC", &topic);
    let admin = connect(&kafka.bootstrap()).await;
    let changes = [ConfigChange::set("retention.ms", "1")];
    assert_refused(
        admin.alter_configs(Resource::Topic(&topic), &changes).await,
        ErrorKind::Authorization,
        &topic,
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn broker_defaults_are_set_for_one_broker_or_for_all() {
    let kafka = secure_kafka();
    let (admin, topic) = (connect(&kafka.bootstrap()).await, kafka.topic("inherits", 1));
    let inherited = || kafka.admin().topic_configs(&topic)["flush.ms"].clone().unwrap();
    for (resource, value) in [(Resource::AllBrokers, "700000"), (Resource::Broker(0), "800000")] {
        let name = "log.flush.interval.ms";
        admin.alter_configs(resource, &[ConfigChange::set(name, value)]).await.unwrap();
        wait_until("the topic to inherit it", || inherited() == value);
        let entries = admin.describe_configs(resource).await.unwrap();
        let entry = entries.iter().find(|entry| entry.name == name).unwrap();
        assert_eq!((entry.value.as_deref(), entry.overridden), (Some(value), true));
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "long: run by .ci/full"]
async fn long_calls_find_their_brokers_when_a_coordinator_dies() {
    let kafka = Kafka::builder().brokers(3).racks().start();
    let admin = connect(&kafka.bootstrap()).await;
    admin.create_topic(&NewTopic::new("spread").partitions(6)).await.unwrap();
    let brokers = admin.describe_cluster().await.unwrap().brokers;
    assert!(brokers.iter().all(|broker| broker.rack == Some(format!("rack-{}", broker.id))));
    let records = (0..6).flat_map(|index| vec![Record::new("x").partition(index); index as usize]);
    kafka.java().produce("spread", &Vec::from_iter(records));
    let partitions: Vec<_> = (0..6).map(|index| TopicPartition::new("spread", index)).collect();
    let commit = [Commit::new(partitions[5].clone(), 2)];
    let groups = ["a", "b", "c"];
    for group in groups {
        admin.set_group_offsets(group, &commit).await.unwrap();
    }

    kafka.node(kafka.admin().group("a").unwrap().coordinator).kill();
    assert_eq!(admin.group_offsets("a").await.unwrap(), commit);
    assert_eq!(admin.list_offsets(&partitions, OffsetAt::End).await.unwrap(), [0, 1, 2, 3, 4, 5]);
    assert!(admin.list_groups().await.unwrap().iter().map(|group| &group.id).eq(groups));
    let cuts: Vec<_> = partitions.into_iter().zip(0..).collect();
    assert_eq!(admin.delete_records(&cuts).await.unwrap(), [0, 1, 2, 3, 4, 5]);
    admin.delete_topic("spread").await.unwrap();
}
