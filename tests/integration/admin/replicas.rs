//! Reassignments, elections and log directories.

use kajaq::client::{Election, ErrorKind, TopicPartition};
use kajaq_testcontainers::{Kafka, Listing, Record, wait_until};

use super::{assert_refused, connect, kinds, shared};

#[tokio::test(flavor = "multi_thread")]
async fn log_directories_are_described_as_java_describes_them() {
    let (kafka, admin) = shared().await;
    let topic = kafka.topic("sized", 2);
    kafka.java().produce(&topic, &[Record::new([0; 5000]).partition(1)]);
    let broker = kafka.admin().partitions(&topic)[1].leader.unwrap();
    let directory = admin.describe_log_dirs(broker).await.unwrap().remove(0);
    assert!(
        directory.error.is_none()
            && directory.usable_bytes.unwrap() < directory.total_bytes.unwrap()
    );
    let replica = directory
        .replicas
        .iter()
        .find(|it| it.partition == TopicPartition::new(&*topic, 1))
        .unwrap();
    assert!(replica.bytes > 5000 && !replica.is_future);
    let line = format!("{broker} {} {topic}-1 {}", directory.path, replica.bytes);
    assert!(kafka.admin().list(Listing::LogDirs, &topic).contains(&line), "{line}");
    assert_refused(admin.describe_log_dirs(9999).await, ErrorKind::Usage, "broker 9999");
}

#[tokio::test(flavor = "multi_thread")]
async fn moves_and_elections_that_cannot_be_are_refused_one_by_one() {
    let (kafka, admin) = shared().await;
    let topic = kafka.topic("settled", 2);
    let [first, second, absent] = [0, 1, 2].map(|index| TopicPartition::new(&*topic, index));
    let same = kafka.admin().partitions(&topic).remove(0).replicas;
    let moves = [(first.clone(), same.clone()), (second, vec![9999]), (absent.clone(), same)];
    let expected = [None, Some(ErrorKind::Broker), Some(ErrorKind::UnknownTopic)];
    assert_eq!(kinds(&admin.reassign_partitions(&moves).await), expected);
    let both = [first, absent];
    let elected = admin.elect_leaders(Election::Preferred, &both).await;
    assert_eq!(kinds(&elected), [None, Some(ErrorKind::UnknownTopic)]);
    let cancelled = admin.cancel_reassignments(&both).await.remove(0);
    assert_refused(cancelled, ErrorKind::Broker, "NO_REASSIGNMENT_IN_PROGRESS");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "long: run by .ci/full"]
async fn long_replicas_move_and_leaders_are_elected() {
    let kafka = Kafka::builder().brokers(3).start();
    let (admin, java) = (connect(&kafka.bootstrap()).await, kafka.admin());
    java.create_topic("moved", 1, Some(2), &[("min.insync.replicas", "1")]);
    java.reassign("moved", 0, &[0, 1]);
    let partition = [TopicPartition::new("moved", 0)];
    let reassign = async |to: &[i32]| {
        admin.reassign_partitions(&[(partition[0].clone(), to.to_vec())]).await.remove(0)
    };
    let elect = async |election| admin.elect_leaders(election, &partition).await.remove(0);
    let state = || java.partitions("moved").remove(0);

    reassign(&[1, 0]).await.unwrap();
    wait_until("the new order", || state().replicas == [1, 0] && state().in_sync.len() == 2);
    assert_eq!(state().leader, Some(0));
    elect(Election::Preferred).await.unwrap();
    wait_until("the preferred leader", || state().leader == Some(1));

    // A move to a broker that is down cannot finish.
    kafka.node(2).stop();
    reassign(&[2, 1]).await.unwrap();
    let moving = admin.list_reassignments().await.unwrap().remove(0);
    assert_eq!(
        (&moving.partition, &moving.adding[..], &moving.removing[..]),
        (&partition[0], &[2][..], &[0][..])
    );
    assert_eq!(
        java.list(Listing::Reassignments, ""),
        [format!("moved-0 {:?} [2] [0]", moving.replicas)]
    );
    assert_refused(
        elect(Election::Preferred).await,
        ErrorKind::Broker,
        "PREFERRED_LEADER_NOT_AVAILABLE",
    );
    admin.cancel_reassignments(&partition).await.remove(0).unwrap();
    assert!(java.list(Listing::Reassignments, "").is_empty());
    kafka.node(2).start();

    // Broker 0 falls behind, and is then the only replica that is up.
    kafka.node(0).stop();
    wait_until("one replica in sync", || state().in_sync == [1]);
    kafka.java().produce("moved", &[Record::new("lost")]);
    kafka.node(1).kill();
    kafka.node(0).start();
    wait_until("no leader", || state().leader.is_none());
    elect(Election::Unclean).await.unwrap();
    wait_until("the unclean leader", || state().leader == Some(0));
    assert_eq!(java.end_offsets("moved"), [0]);
}
