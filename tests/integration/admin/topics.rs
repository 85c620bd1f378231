//! Topics and configurations.

use kajaq::client::{ConfigChange, ErrorKind, NewTopic, Resource};
use kajaq_testcontainers::{Kafka, api, unique, wait_until};

use super::{assert_refused, connect, kinds, shared};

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

#[tokio::test(flavor = "multi_thread")]
async fn several_topics_take_one_request_and_each_has_its_own_result() {
    use ErrorKind::{Broker, TopicExists, UnknownTopic, Usage};
    let (kafka, proxy) = (Kafka::shared(), Kafka::shared().proxy());
    let admin = connect(&proxy.bootstrap()).await;
    let (taken, [one, other, twice]) =
        (kafka.topic("many", 2), ["one", "other", "twice"].map(unique));
    let names = [&*one, &taken, "no spaces", &twice, &other, &twice];
    let created = admin.create_topics(&names.map(|name| NewTopic::new(name).partitions(1))).await;
    assert_eq!(
        kinds(&created),
        [None, Some(TopicExists), Some(Usage), Some(Usage), None, Some(Usage)]
    );
    assert_eq!(proxy.count(api::CREATE_TOPICS), 1);

    let grown = admin.grow_topics(&[(&one, 3), (&taken, 1), (&twice, 2), (&other, 4)]).await;
    assert_eq!(kinds(&grown), [None, Some(Broker), Some(UnknownTopic), None]);
    let described = admin.describe_topics(&[&other, &twice, &one]).await;
    assert_eq!(kinds(&described), [None, Some(UnknownTopic), None]);
    for (topic, count) in described.into_iter().flatten().zip([4, 3]) {
        assert_eq!(topic.partitions.len(), count);
        wait_until("Java to agree", || kafka.admin().partitions(&topic.name).len() == count);
    }

    assert_eq!(
        kinds(&admin.delete_topics(&[&one, &twice, &other]).await),
        [None, Some(UnknownTopic), None]
    );
    wait_until("them to go", || {
        !kafka.admin().topics().iter().any(|it| [&one, &other].contains(&it))
    });
    assert!(admin.delete_topics(&[]).await.is_empty());
}

#[tokio::test(flavor = "multi_thread")]
async fn validating_finds_errors_and_changes_nothing() {
    let (kafka, admin) = shared().await;
    let (name, absent, dry_run) =
        (kafka.topic("validated", 1), unique("absent"), admin.validate_only());
    let created = dry_run.create_topics(&[NewTopic::new(&absent), NewTopic::new(&name)]).await;
    assert_eq!(kinds(&created), [None, Some(ErrorKind::TopicExists)]);
    let grown = dry_run.grow_topics(&[(&name, 2), (&absent, 2)]).await;
    assert_eq!(kinds(&grown), [None, Some(ErrorKind::UnknownTopic)]);
    let (topic, set) = (Resource::Topic(&name), |value| [ConfigChange::set("flush.ms", value)]);
    dry_run.alter_configs(topic, &set("1234")).await.unwrap();
    assert_refused(dry_run.alter_configs(topic, &set("soon")).await, ErrorKind::Broker, "flush.ms");

    // Once a later change shows, an earlier one would.
    kafka.admin().set_topic_config(&name, "segment.ms", "7200000");
    assert_ne!(kafka.admin().topic_configs(&name)["flush.ms"].as_deref(), Some("1234"));
    assert_eq!(kafka.admin().partitions(&name).len(), 1);
    assert!(!kafka.admin().topics().contains(&absent));
}
