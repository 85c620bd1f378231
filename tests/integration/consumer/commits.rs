//! What is committed, and when.

use kajaq::client::{Commit, ErrorKind, Position};
use kajaq_testcontainers::{Action, Change, Fault, Kafka, api, unique, wait_until};

use super::members::{Observed, await_balance, await_records, join, subscribe};
use super::{
    assigned, at, config, connect, fill, idle_until, in_time, next_batch, offsets, protocols, read,
};

#[tokio::test(flavor = "multi_thread")]
async fn only_what_is_marked_is_committed_and_java_resumes_there() {
    let kafka = Kafka::shared();
    let (topic, group) = (kafka.topic("marks", 1), unique("marks"));
    fill(kafka, &topic, 1, 0..10);
    let consumer = connect(&[("group.id", &group), ("auto.commit.interval.ms", "50")]).await;
    consumer.subscribe([&topic]).unwrap();
    let mut messages = Vec::new();
    while messages.len() < 10 {
        messages.extend(next_batch(&consumer).await);
    }
    let (earlier, later) = (messages.swap_remove(1), messages.swap_remove(3));
    tokio::spawn(async move { [later, earlier].map(|message| message.mark_done()) }).await.unwrap();
    wait_until("the periodic commit", || kafka.admin().committed(&group, &topic) == [Some(4)]);
    consumer.close().await.unwrap();

    let java = kafka.java().join(&group, &[&topic]);
    await_records(&[&java], 6);
    assert_eq!(offsets(&java.records()), Vec::from_iter(4..10));
}

#[tokio::test(flavor = "multi_thread")]
async fn dropping_the_consumer_commits_and_leaves() {
    let kafka = Kafka::shared();
    let (topic, group) = (kafka.topic("dropped", 1), unique("dropped"));
    fill(kafka, &topic, 1, 0..10);
    let properties = [
        ("group.id", &*group),
        ("auto.commit.interval.ms", "3600000"),
        ("session.timeout.ms", "1800000"),
    ];
    let (consumer, _) = subscribe(&config(&kafka.bootstrap(), &properties), &[&topic]).await;
    read(&consumer, 10).await;
    drop(consumer);
    wait_until("the member to leave", || kafka.admin().group(&group).unwrap().members.is_empty());
    assert_eq!(kafka.admin().committed(&group, &topic), [Some(10)]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_start_at_the_end_is_committed_so_that_a_successor_skips_nothing() {
    let kafka = Kafka::shared();
    let (topic, group) = (kafka.topic("latest", 1), unique("latest"));
    fill(kafka, &topic, 1, 0..5);
    let consumer = assigned(
        &kafka.bootstrap(),
        &topic,
        1,
        &[("group.id", &group), ("auto.offset.reset", "latest")],
    )
    .await;
    idle_until(&consumer, || consumer.position(&at(&topic, 0)).is_some()).await;
    fill(kafka, &topic, 1, 5..8);
    assert_eq!(next_batch(&consumer).await.iter().next().unwrap().offset(), 5);
    consumer.close().await.unwrap();
    assert_eq!(kafka.admin().committed(&group, &topic), [Some(5)]);
}

#[tokio::test(flavor = "multi_thread")]
async fn explicit_commits_keep_their_metadata_and_need_the_right_to_the_partition() {
    let kafka = Kafka::shared();
    for protocol in protocols(kafka) {
        let (topic, elsewhere, group) =
            (kafka.topic("explicit", 2), kafka.topic("elsewhere", 1), unique("explicit"));
        let properties = [("group.id", &*group), ("group.protocol", protocol)];
        let outsider = connect(&properties).await;
        let commit = Commit::new(at(&topic, 1), 0).with_metadata("näive");
        outsider.commit_offsets(std::slice::from_ref(&commit)).await.unwrap();
        assert_eq!(kafka.admin().committed(&group, &topic), [None, Some(0)]);
        assert_eq!(
            outsider.committed(&[at(&topic, 1), at(&topic, 0)]).await.unwrap(),
            [Some(commit.clone()), None]
        );
        let error = outsider.commit_offsets(&[Commit::new(at(&topic, 9), 0)]).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::UnknownTopic, "{error}");

        let (member, journal) =
            subscribe(&config(&kafka.bootstrap(), &properties), &[&topic]).await;
        await_balance(&[&journal], 2);
        let error = outsider.commit_offsets(std::slice::from_ref(&commit)).await.unwrap_err();
        assert!(error.to_string().contains("the group has members"), "{error}");
        let error = member.commit_offsets(&[Commit::new(at(&elsewhere, 0), 0)]).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NotAssigned);
        let error =
            member.commit_offsets(&[commit.with_metadata("x".repeat(10_000))]).await.unwrap_err();
        assert!(error.to_string().contains("OFFSET_METADATA_TOO_LARGE"), "{error}");
        member.commit_offsets(&[Commit::new(at(&topic, 0), 0)]).await.unwrap();
        assert_eq!(kafka.admin().committed(&group, &topic), [Some(0), Some(0)]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_partition_is_committed_on_revocation_and_returns_at_the_groups_offset() {
    let kafka = Kafka::shared();
    for protocol in protocols(kafka) {
        let (topic, group) = (kafka.topic("return", 2), unique("return"));
        fill(kafka, &topic, 2, 0..10);
        let properties = [
            ("group.id", &*group),
            ("group.protocol", protocol),
            ("auto.commit.interval.ms", "3600000"),
        ];
        let ours = config(&kafka.bootstrap(), &properties);
        let (consumer, journal) = subscribe(&ours, &[&topic]).await;
        let mut messages = Vec::new();
        while messages.len() < 20 {
            messages.extend(next_batch(&consumer).await);
        }

        // The revocation waits for the records in hand, so these late marks still count.
        let (visitor, other) = join(&ours, &[&topic]).await;
        wait_until("the visitor to join", || {
            kafka.admin().group(&group).unwrap().members.len() == 2
        });
        messages
            .iter()
            .filter(|message| message.offset() == 4)
            .for_each(|message| message.mark_done());
        idle_until(&consumer, || other.read().len() >= 5).await;
        assert_eq!(offsets(&other.read()), Vec::from_iter(5..10));
        let moved = other.read()[0].partition;
        kafka.java().produce(&topic, &super::numbered(moved, 10..20));
        await_records(&[&other], 15);
        visitor.close().await.unwrap();
        await_balance(&[&journal], 2);

        messages.iter().for_each(|message| message.mark_done());
        consumer.commit().await.unwrap();
        let committed = kafka.admin().committed(&group, &topic);
        assert_eq!(
            (committed[moved as usize], committed[1 - moved as usize]),
            (Some(20), Some(10))
        );
        kafka.java().produce(&topic, &super::numbered(moved, 20..21));
        assert_eq!(offsets(&read(&consumer, 1).await), [20]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_commit_that_a_rebalance_overtakes_keeps_the_assignment_and_rewinds_nobody() {
    let kafka = Kafka::shared();
    let (topic, group, proxy) = (kafka.topic("overtaken", 2), unique("overtaken"), kafka.proxy());
    fill(kafka, &topic, 2, 0..10);
    let manual = [("group.id", &*group), ("enable.auto.commit", "false")];
    let (consumer, journal) = join(&config(&proxy.bootstrap(), &manual), &[&topic]).await;
    await_records(&[&journal], 20);
    let held = proxy.inject(Fault::request(api::OFFSET_COMMIT), Action::Hold);
    let committing = tokio::spawn({
        let consumer = consumer.clone();
        async move { consumer.commit().await }
    });
    held.await_hit();

    let (visitor, other) = join(&config(&kafka.bootstrap(), &manual), &[&topic]).await;
    await_balance(&[&journal, &other], 2);
    let moved = other.owned().first().unwrap().1;
    kafka.java().produce(&topic, &super::numbered(moved, 10..20));
    await_records(&[&other], 20);
    visitor.commit().await.unwrap();

    drop(held);
    in_time(committing).await.unwrap().unwrap();
    assert!(proxy.count(api::OFFSET_COMMIT) >= 2, "the first attempt was of an old generation");
    let committed = kafka.admin().committed(&group, &topic);
    assert_eq!((committed[moved as usize], committed[1 - moved as usize]), (Some(20), Some(10)));
    assert_eq!(
        (consumer.assignment(), journal.all(Change::Lost)),
        (vec![at(&topic, 1 - moved)], [].into())
    );
    tokio::try_join!(consumer.close(), visitor.close()).unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_mark_from_before_a_seek_is_void() {
    let kafka = Kafka::shared();
    let (topic, group) = (kafka.topic("void", 1), unique("void"));
    fill(kafka, &topic, 1, 0..10);
    let consumer = assigned(&kafka.bootstrap(), &topic, 1, &[("group.id", &group)]).await;
    let batch = next_batch(&consumer).await;
    consumer.seek(&at(&topic, 0), Position::Beginning).unwrap();
    batch.mark_done();
    consumer.close().await.unwrap();
    assert_eq!(kafka.admin().committed(&group, &topic), [None]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_recreated_topic_is_read_from_its_start_and_never_gets_the_old_offsets() {
    let kafka = Kafka::shared();
    for protocol in protocols(kafka) {
        let (topic, group) = (kafka.topic("recreated", 1), unique("recreated"));
        fill(kafka, &topic, 1, 0..10);
        let properties =
            [("group.id", &*group), ("group.protocol", protocol), ("enable.auto.commit", "false")];
        let consumer = connect(&properties).await;
        consumer.subscribe([&topic]).unwrap();
        read(&consumer, 10).await;

        kafka.admin().delete_topic(&topic);
        kafka.admin().create_topic(&topic, 1, None, &[]);
        kafka.kcat().produce(&topic, super::numbered(0, 100..120));
        let batch = next_batch(&consumer).await;
        let first = batch.iter().next().unwrap();
        assert_eq!((first.offset(), first.value()), (0, Some(&b"100"[..])));
        consumer.commit().await.unwrap();
        assert_eq!(kafka.admin().committed(&group, &topic), [None]);
        first.mark_done();
        consumer.commit().await.unwrap();
        assert_eq!(kafka.admin().committed(&group, &topic), [Some(1)]);
    }
}
