//! Topics and configurations.

use kajaq::client::{ConfigChange, ErrorKind, NewTopic, Resource};
use kajaq_testcontainers::{unique, wait_until};

use super::{assert_refused, shared};

#[tokio::test(flavor = "multi_thread")]
async fn a_topic_is_created_grown_listed_and_deleted() {
    let (kafka, admin) = shared().await;
    let name = unique("admin");
    let topic = NewTopic::new(&name).partitions(2).replicas(1);
    let topic = topic.config("retention.ms", "1").config("retention.ms", "86400000");
    admin.create_topic(&topic).await.unwrap();
    assert_eq!(admin.describe_topic(&name).await.unwrap().partitions.len(), 2);
    assert_eq!(kafka.admin().topic_configs(&name)["retention.ms"].as_deref(), Some("86400000"));
    assert_refused(admin.create_topic(&topic).await, ErrorKind::TopicExists, &name);

    admin.add_partitions(&name, 5).await.unwrap();
    let described = admin.describe_topic(&name).await.unwrap();
    let ours =
        described.partitions.iter().map(|p| (p.leader, p.replicas.clone(), p.in_sync.clone()));
    let theirs =
        kafka.admin().partitions(&name).into_iter().map(|p| (p.leader, p.replicas, p.in_sync));
    assert_eq!(Vec::from_iter(ours), Vec::from_iter(theirs));
    assert!(described.partitions.iter().map(|each| each.partition.partition()).eq(0..5));
    assert!(admin.list_topics().await.unwrap().contains(&described));
    assert_refused(admin.add_partitions(&name, 3).await, ErrorKind::Broker, "5 partition");

    admin.delete_topic(&name).await.unwrap();
    assert_refused(admin.describe_topic(&name).await, ErrorKind::UnknownTopic, &name);
    assert!(!kafka.admin().topics().contains(&name));
    assert_refused(admin.delete_topic(&name).await, ErrorKind::UnknownTopic, &name);
    assert_refused(admin.add_partitions(&name, 9).await, ErrorKind::UnknownTopic, &name);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_topic_that_cannot_be_is_refused_with_the_reason() {
    let (kafka, admin) = shared().await;
    let name = unique("admin");
    let topic = || NewTopic::new(&name);
    for (wanted, kind, words) in [
        (NewTopic::new("no spaces"), ErrorKind::Usage, "1 to 249 letters, digits"),
        (topic().partitions(-1), ErrorKind::Usage, "at least 1"),
        (topic().replicas(0), ErrorKind::Usage, "at least 1"),
        (topic().replicas(99), ErrorKind::Broker, "99"),
        (topic().config("retension.ms", "1"), ErrorKind::Broker, "retension.ms"),
    ] {
        assert_refused(admin.create_topic(&wanted).await, kind, words);
    }
    assert!(!kafka.admin().topics().contains(&name));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_topics_configuration_changes_value_by_value() {
    let (kafka, admin) = shared().await;
    let name = kafka.topic_with("admin", 1, &[("segment.ms", "7200000"), ("flush.ms", "9000")]);
    let topic = Resource::Topic(&name);
    let value = |key: &str| kafka.admin().topic_configs(&name)[key].clone().unwrap();

    let changes = [
        ConfigChange::set("max.message.bytes", "2048"),
        ConfigChange::reset("flush.ms"),
        ConfigChange::append("cleanup.policy", "compact"),
    ];
    admin.alter_configs(topic, &changes).await.unwrap();
    wait_until("the change", || value("max.message.bytes") == "2048");
    assert_eq!(value("cleanup.policy"), "delete,compact");

    let entries = admin.describe_configs(topic).await.unwrap();
    let overridden = entries.iter().filter(|entry| entry.overridden).map(|entry| &entry.name);
    assert_eq!(Vec::from_iter(overridden), ["cleanup.policy", "max.message.bytes", "segment.ms"]);
    let ours = entries.into_iter().map(|entry| (entry.name, entry.value));
    assert_eq!(Vec::from_iter(ours), Vec::from_iter(kafka.admin().topic_configs(&name)));

    let partly_bad =
        [ConfigChange::set("max.message.bytes", "4096"), ConfigChange::set("flush.ms", "soon")];
    assert_refused(admin.alter_configs(topic, &partly_bad).await, ErrorKind::Broker, "flush.ms");
    admin
        .alter_configs(topic, &[ConfigChange::subtract("cleanup.policy", "delete")])
        .await
        .unwrap();
    wait_until("the change", || value("cleanup.policy") == "compact");
    assert_eq!(value("max.message.bytes"), "2048");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_brokers_configuration_is_read_from_that_broker() {
    let (_, admin) = shared().await;
    for broker in admin.describe_cluster().await.unwrap().brokers {
        let entries = admin.describe_configs(Resource::Broker(broker.id)).await.unwrap();
        let entry = |name: &str| entries.iter().find(|entry| entry.name == name).unwrap();
        assert_eq!(entry("node.id").value, Some(broker.id.to_string()));
        assert!(entry("node.id").read_only && entry("ssl.key.password").sensitive);
    }
    let absent = admin.describe_configs(Resource::Broker(9999)).await;
    assert_refused(absent, ErrorKind::Usage, "broker 9999");
    assert!(!format!("{:?}", ConfigChange::set("ssl.key.password", "hunter2")).contains("hunter2"));
}
