//! Groups and their offsets.

use kajaq::client::{Commit, ErrorKind, TopicPartition};
use kajaq_testcontainers::{Kafka, Record, unique, wait_until};

use super::{assert_refused, kinds, shared};

async fn a_group_is_described_and_guarded_while_it_has_members(protocol: &str) {
    let (kafka, admin) = shared().await;
    let (topic, group) = (kafka.topic("described", 4), unique("group"));
    let clients = [kafka.java().set("client.id", "java"), kafka.librdkafka().set("client.id", "c")];
    let mut members =
        clients.map(|client| client.set("group.protocol", protocol).join(&group, &[&topic]));
    wait_until("a balanced group", || {
        members.iter().all(|member| member.assignment().len() == 2)
            && kafka.admin().group(&group).is_some_and(|group| group.state == "Stable")
    });

    let ours = admin.describe_group(&group).await.unwrap();
    assert_eq!((&*ours.id, &*ours.state, &*ours.protocol), (&*group, "Stable", protocol));
    let theirs = kafka.admin().group(&group).unwrap();
    assert_eq!((&ours.assignor, ours.members.len()), (&theirs.assignor, 2));
    for (client_id, member) in ["java", "c"].into_iter().zip(&members) {
        let described = ours.members.iter().find(|each| each.client_id == client_id).unwrap();
        let owned = member.assignment().into_iter().map(|(topic, n)| TopicPartition::new(topic, n));
        assert_eq!(described.assignment, Vec::from_iter(owned));
        assert!(theirs.members.iter().any(|each| each.id == described.id));
        assert!(described.host.parse::<std::net::IpAddr>().is_ok(), "{}", described.host);
    }
    let listed = admin.list_groups().await.unwrap();
    let listed = listed.iter().find(|listing| listing.id == group).unwrap();
    assert_eq!((&*listed.state, &*listed.protocol), ("Stable", protocol));

    let rewind = [Commit::new(TopicPartition::new(&*topic, 0), 0)];
    assert_refused(admin.set_group_offsets(&group, &rewind).await, ErrorKind::GroupInUse, &group);
    assert_refused(admin.delete_group(&group).await, ErrorKind::GroupInUse, &group);

    members.iter_mut().for_each(|member| member.leave());
    wait_until("an empty group", || kafka.admin().group(&group).unwrap().state == "Empty");
    admin.set_group_offsets(&group, &rewind).await.unwrap();
    assert!(admin.describe_group(&group).await.unwrap().members.is_empty());
    admin.delete_group(&group).await.unwrap();
    assert!(kafka.admin().group(&group).is_none());
}

#[tokio::test(flavor = "multi_thread")]
async fn groups_of_each_protocol_that_the_broker_has_are_described() {
    let classic = tokio::spawn(a_group_is_described_and_guarded_while_it_has_members("classic"));
    if Kafka::shared().has_consumer_protocol() {
        a_group_is_described_and_guarded_while_it_has_members("consumer").await;
    }
    classic.await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_missing_group_is_named() {
    let ((_, admin), group) = (shared().await, unique("absent"));
    assert_refused(admin.describe_group(&group).await, ErrorKind::UnknownGroup, &group);
    assert_refused(admin.delete_group(&group).await, ErrorKind::UnknownGroup, &group);
    assert_eq!(admin.group_offsets(&group).await.unwrap(), []);
}

#[tokio::test(flavor = "multi_thread")]
async fn java_resumes_from_the_offsets_that_are_set() {
    let (kafka, admin) = shared().await;
    let (topic, group) = (kafka.topic("reset", 3), unique("group"));
    kafka.java().produce(&topic, &["a", "b", "c"].map(|text| Record::new(text).partition(2)));
    let commit = |index, offset| Commit::new(TopicPartition::new(&*topic, index), offset);

    let partly_missing = admin.set_group_offsets(&group, &[commit(0, 0), commit(3, 0)]).await;
    assert_refused(partly_missing, ErrorKind::UnknownTopic, "[3]");
    assert_refused(admin.set_group_offsets(&group, &[commit(0, -2)]).await, ErrorKind::Usage, "-2");
    assert_eq!(kafka.admin().committed(&group, &topic), [None; 3]);

    admin.set_group_offsets(&group, &[commit(2, 2).with_metadata("né")]).await.unwrap();
    kafka.admin().commit(&group, &topic, 0, 0);
    let expected = [commit(0, 0), commit(2, 2).with_metadata("né")];
    assert_eq!(admin.group_offsets(&group).await.unwrap(), expected);
    let member = kafka.java().join(&group, &[&topic]);
    wait_until("a record", || !member.records().is_empty());
    assert_eq!(member.records()[0].text(), "c");
}

#[tokio::test(flavor = "multi_thread")]
async fn offsets_are_deleted_unless_a_member_subscribes_to_their_topic() {
    let (kafka, admin) = shared().await;
    let (old, read, group) = (kafka.topic("old", 2), kafka.topic("read", 1), unique("group"));
    let partitions = [(&old, 1), (&read, 0), (&old, 2)]
        .map(|(topic, index)| TopicPartition::new(&**topic, index));
    let missing = admin.delete_group_offsets(&group, &partitions[..1]).await.remove(0);
    assert_refused(missing, ErrorKind::UnknownGroup, &group);
    for (topic, index) in [(&old, 0), (&old, 1), (&read, 0)] {
        kafka.admin().commit(&group, topic, index, 0);
    }
    let member = kafka.java().join(&group, &[&read]);
    wait_until("the member", || !member.assignment().is_empty());

    let deleted = admin.delete_group_offsets(&group, &partitions).await;
    assert_eq!(kinds(&deleted), [None, Some(ErrorKind::GroupInUse), Some(ErrorKind::UnknownTopic)]);
    assert_eq!(kafka.admin().committed(&group, &old), [Some(0), None]);
    assert_eq!(kafka.admin().committed(&group, &read), [Some(0)]);
}
