//! Joining, staying in and leaving a group, under both protocols.

use std::time::Duration;

use kajaq::client::{Consumer, ErrorKind, Position, RebalanceHooks, TopicPartition};
use kajaq_testcontainers::{Action, Change, Fault, Kafka, api, unique, wait_until};

use super::members::{
    Observed, assert_never_two_owners, await_balance, await_records, join, subscribe,
};
use super::{
    at, config, connect, fill, in_time, next_batch, next_error, numbered, offsets, protocols, read,
};

#[tokio::test(flavor = "multi_thread")]
async fn partitions_that_stay_flow_and_commits_work_while_a_revocation_takes_longer_than_a_session()
{
    let kafka = Kafka::shared();
    for protocol in protocols(kafka) {
        let (topic, group, proxy) = (kafka.topic("slow", 2), unique("slow"), kafka.proxy());
        let ours =
            [("group.id", &*group), ("group.protocol", protocol), ("session.timeout.ms", "3000")];
        let (first, journal) = join(&config(&proxy.bootstrap(), &ours), &[&topic]).await;
        await_balance(&[&journal], 2);
        let gate = journal.gate.write().await;
        let (second, other) = join(&config(&kafka.bootstrap(), &ours[..2]), &[&topic]).await;
        wait_until("a revocation", || !journal.revoking.lock().unwrap().is_empty());
        let staying = 1 - journal.revoking.lock().unwrap()[0];

        let (heartbeat, per_session) = if *protocol == "classic" {
            (api::HEARTBEAT, 35)
        } else {
            (api::CONSUMER_GROUP_HEARTBEAT, 7)
        };
        let heartbeats = proxy.count(heartbeat) + per_session;
        fill(kafka, &topic, 2, 0..10);
        await_records(&[&journal], 10);
        first.commit().await.unwrap();
        wait_until("a session's worth of heartbeats", || proxy.count(heartbeat) >= heartbeats);
        assert!(journal.read().iter().all(|record| record.partition == staying));
        assert_eq!(kafka.admin().committed(&group, &topic)[staying as usize], Some(10));
        assert!(other.owned().is_empty());

        drop(gate);
        await_records(&[&journal, &other], 20);
        assert!(journal.all(Change::Lost).is_empty());
        assert_never_two_owners(&[&journal, &other]);
        tokio::try_join!(first.close(), second.close()).unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cooperative_member_reads_on_while_its_join_is_unanswered() {
    let kafka = Kafka::shared();
    let (topic, group, proxy) = (kafka.topic("joining", 2), unique("joining"), kafka.proxy());
    let (first, journal) =
        join(&config(&proxy.bootstrap(), &[("group.id", &group)]), &[&topic]).await;
    await_balance(&[&journal], 2);
    let held = proxy.inject(Fault::request(api::JOIN_GROUP), Action::Hold);
    let (second, other) =
        join(&config(&kafka.bootstrap(), &[("group.id", &group)]), &[&topic]).await;
    held.await_hit();
    fill(kafka, &topic, 2, 0..10);
    await_records(&[&journal], 20);
    drop(held);
    await_balance(&[&journal, &other], 2);
    tokio::try_join!(first.close(), second.close()).unwrap();
    assert_eq!(other.read(), []);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_static_member_gets_its_partitions_back_and_java_is_not_disturbed() {
    let kafka = Kafka::shared();
    for protocol in protocols(kafka) {
        let (topic, group) = (kafka.topic("static", 4), unique("static"));
        let properties = [
            ("group.id", &*group),
            ("group.protocol", protocol),
            ("group.instance.id", "one"),
            ("partition.assignment.strategy", "range"),
        ];
        let ours = config(&kafka.bootstrap(), &properties);
        let (before, journal) = join(&ours, &[&topic]).await;
        await_balance(&[&journal], 4);
        let java = kafka.java().set("group.protocol", protocol).join(&group, &[&topic]);
        await_balance(&[&journal, &java], 4);
        let (owned, undisturbed) = (journal.owned(), java.owned());
        let revoked = java.all(Change::Revoked);

        before.close().await.unwrap();
        let (after, journal) = join(&ours, &[&topic]).await;
        wait_until("the same partitions", || journal.owned() == owned);
        assert_eq!((java.all(Change::Assigned), java.all(Change::Revoked)), (undisturbed, revoked));
        after.close().await.unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_second_static_member_with_the_same_id_fences_the_first() {
    let kafka = Kafka::shared();
    let (topic, group) = (kafka.topic("fenced", 1), unique("fenced"));
    let ours = config(&kafka.bootstrap(), &[("group.id", &group), ("group.instance.id", "one")]);
    let (first, journal) = subscribe(&ours, &[&topic]).await;
    await_balance(&[&journal], 1);
    let (_second, other) = subscribe(&ours, &[&topic]).await;
    assert_eq!(next_error(&first).await.kind(), ErrorKind::Fenced);
    wait_until("the loss to be told", || journal.all(Change::Lost).len() == 1);
    await_balance(&[&other], 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_application_that_stops_asking_leaves_and_rejoins_when_it_asks_again() {
    let kafka = Kafka::shared();
    for protocol in protocols(kafka) {
        let (topic, group) = (kafka.topic("stalled", 1), unique("stalled"));
        fill(kafka, &topic, 1, 0..10);
        let properties =
            [("group.id", &*group), ("group.protocol", protocol), ("max.poll.interval.ms", "1000")];
        let (consumer, journal) =
            subscribe(&config(&kafka.bootstrap(), &properties), &[&topic]).await;
        let batch = next_batch(&consumer).await;
        wait_until("the member to leave", || {
            kafka.admin().group(&group).unwrap().members.is_empty()
        });
        wait_until("the loss to be told", || journal.all(Change::Lost).len() == 1);

        batch.mark_done();
        let error = consumer.commit().await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::NotAssigned, "{error}");
        assert!(error.to_string().contains(&format!("of {topic}[0]")), "{error}");
        consumer.commit().await.unwrap();
        assert_eq!(kafka.admin().committed(&group, &topic), [None]);
        assert_eq!(offsets(&read(&consumer, 10).await), Vec::from_iter(0..10));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_member_that_is_cut_off_gives_up_its_partitions_and_returns() {
    let kafka = Kafka::shared();
    for protocol in protocols(kafka) {
        let (topic, group, proxy) = (kafka.topic("cut", 2), unique("cut"), kafka.proxy());
        let properties =
            [("group.id", &*group), ("group.protocol", protocol), ("session.timeout.ms", "2000")];
        let (consumer, journal) = join(&config(&proxy.bootstrap(), &properties), &[&topic]).await;
        await_balance(&[&journal], 2);
        let outage = proxy.inject(Fault::everything(), Action::Cut);
        wait_until("the loss to be told", || journal.all(Change::Lost).len() == 2);
        assert_eq!(consumer.assignment(), []);
        drop(outage);
        fill(kafka, &topic, 2, 0..5);
        await_records(&[&journal], 10);
        consumer.close().await.unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn lost_responses_of_every_kind_do_not_cost_a_member_its_place() {
    let kafka = Kafka::shared();
    for protocol in protocols(kafka) {
        let (topic, group, proxy) = (kafka.topic("lossy", 4), unique("lossy"), kafka.proxy());
        let properties = [("group.id", &*group), ("group.protocol", protocol)];
        let (first, journal) = join(&config(&proxy.bootstrap(), &properties), &[&topic]).await;
        await_balance(&[&journal], 4);

        // The coordinator moves the member's epoch on when it hears the revocation confirmed.
        let gate = journal.gate.write().await;
        let (second, other) = join(&config(&kafka.bootstrap(), &properties), &[&topic]).await;
        wait_until("a revocation", || !journal.revoking.lock().unwrap().is_empty());
        let kinds: &[i16] = match *protocol {
            "classic" => &[api::JOIN_GROUP, api::SYNC_GROUP, api::HEARTBEAT],
            _ => &[api::CONSUMER_GROUP_HEARTBEAT],
        };
        let losses: Vec<_> = kinds
            .iter()
            .map(|&kind| proxy.inject(Fault::response(kind).times(2), Action::Cut))
            .collect();
        drop(gate);
        wait_until("the responses to be lost", || losses.iter().all(|loss| loss.hits() == 2));

        await_balance(&[&journal, &other], 4);
        fill(kafka, &topic, 4, 0..5);
        await_records(&[&journal, &other], 20);
        tokio::try_join!(first.close(), second.close()).unwrap();
        assert_eq!(kafka.admin().committed(&group, &topic), [Some(5); 4]);
        assert!(journal.all(Change::Lost).is_empty(), "{:?}", journal.changes());
        assert_never_two_owners(&[&journal, &other]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_pattern_matches_whole_names_and_finds_new_topics_and_partitions() {
    let kafka = Kafka::shared();
    for protocol in protocols(kafka) {
        let (prefix, group) = (unique("pattern"), unique("pattern"));
        for name in ["a1", "a1-not"] {
            kafka.admin().create_topic(&format!("{prefix}.{name}"), 1, None, &[]);
            fill(kafka, &format!("{prefix}.{name}"), 1, 0..1);
        }
        let consumer = connect(&[("group.id", &group), ("group.protocol", protocol)]).await;
        consumer.subscribe_pattern(&format!(r"{prefix}\.a\d")).unwrap();
        let (old, new) = (format!("{prefix}.a1"), format!("{prefix}.a2"));
        assert_eq!(read(&consumer, 1).await[0].topic, old);

        kafka.admin().create_topic(&new, 1, None, &[]);
        kafka.admin().add_partitions(&old, 2);
        kafka.java().produce(&new, &numbered(0, 0..1));
        kafka.librdkafka().produce(&old, &numbered(1, 0..1));
        assert_eq!(read(&consumer, 2).await.len(), 2);
        assert_eq!(consumer.assignment(), [at(&old, 0), at(&old, 1), at(&new, 0)]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_consumer_can_change_its_subscription_and_then_assign() {
    let kafka = Kafka::shared();
    for protocol in protocols(kafka) {
        let (first, later, group) = (kafka.topic("first", 1), unique("later"), unique("change"));
        fill(kafka, &first, 1, 0..3);
        let properties = [
            ("group.id", &*group),
            ("group.protocol", protocol),
            ("metadata.max.age.ms", "3600000"),
        ];
        let consumer = connect(&properties).await;
        consumer.subscribe([&first]).unwrap();
        read(&consumer, 3).await;
        consumer.subscribe([&later]).unwrap();
        wait_until("the first topic to go", || consumer.assignment().is_empty());
        assert_eq!(kafka.admin().committed(&group, &first), [Some(3)]);

        kafka.admin().create_topic(&later, 1, None, &[]);
        fill(kafka, &later, 1, 0..2);
        let held = next_batch(&consumer).await;
        assert_eq!(held.partition().topic(), later);
        let beginning = || [(at(&first, 0), Position::Beginning)];
        assert_eq!(consumer.assign(beginning()).unwrap_err().kind(), ErrorKind::Usage);
        in_time(consumer.unsubscribe()).await;
        assert_eq!(kafka.admin().group(&group).unwrap().members.len(), 0);
        consumer.assign(beginning()).unwrap();
        assert_eq!(offsets(&read(&consumer, 3).await), [0, 1, 2]);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hook_can_seek_before_anything_is_fetched() {
    struct FromSeven;
    impl RebalanceHooks for FromSeven {
        async fn assigned(&self, consumer: &Consumer, partitions: &[TopicPartition]) {
            let marks = consumer.watermarks(partitions).await.unwrap();
            consumer.seek(&partitions[0], Position::Offset(marks[0].high - 3)).unwrap();
        }
    }
    let kafka = Kafka::shared();
    let (topic, group) = (kafka.topic("hook", 1), unique("hook"));
    fill(kafka, &topic, 1, 0..10);
    let consumer =
        Consumer::connect_with(&config(&kafka.bootstrap(), &[("group.id", &group)]), FromSeven)
            .await
            .unwrap();
    consumer.subscribe([&topic]).unwrap();
    assert_eq!(offsets(&read(&consumer, 3).await), [7, 8, 9]);
}

#[tokio::test(flavor = "multi_thread")]
async fn closing_ends_in_time_when_the_cluster_is_silent() {
    let kafka = Kafka::shared();
    let (topic, group, proxy) = (kafka.topic("silent", 1), unique("silent"), kafka.proxy());
    fill(kafka, &topic, 1, 0..3);
    let ours =
        config(&proxy.bootstrap(), &[("group.id", &group), ("default.api.timeout.ms", "3600000")]);
    let (consumer, _) = subscribe(&ours.request_timeout(Duration::from_secs(1)), &[&topic]).await;
    read(&consumer, 3).await;
    let _silence = proxy.inject(Fault::everything(), Action::Swallow);
    let (closed, received) =
        in_time(async { tokio::join!(consumer.close(), consumer.recv()) }).await;
    assert_eq!(
        (closed.unwrap_err().kind(), received.unwrap_err().kind()),
        (ErrorKind::Timeout, ErrorKind::Closed)
    );
    assert!(consumer.stream().next().await.is_none());
}

#[tokio::test(flavor = "multi_thread")]
async fn denied_access_is_an_error_and_not_a_wait() {
    let kafka = crate::security::secure_kafka();
    let (open, unreadable, hidden) =
        (kafka.topic("open", 1), kafka.topic("unreadable", 1), kafka.topic("hidden", 1));
    let closed_group = unique("closed");
    kafka.admin().deny("ANONYMOUS", "READ", "TOPIC", &unreadable);
    kafka.admin().deny("ANONYMOUS", "ALL", "TOPIC", &hidden);
    kafka.admin().deny("ANONYMOUS", "READ", "GROUP", &closed_group);
    for protocol in protocols(kafka) {
        for (topic, group) in [
            (&unreadable, unique("open")),
            (&hidden, unique("open")),
            (&open, closed_group.clone()),
        ] {
            let ours =
                config(&kafka.bootstrap(), &[("group.id", &group), ("group.protocol", protocol)]);
            let error = next_error(&subscribe(&ours, &[topic]).await.0).await;
            assert_eq!(
                (error.kind(), error.is_retriable()),
                (ErrorKind::Authorization, false),
                "{error}"
            );
            assert!(
                error.to_string().contains(topic) || error.to_string().contains(&group),
                "{error}"
            );
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn mistakes_in_a_call_are_named_at_once() {
    let consumer = connect(&[]).await;
    let partition = at("topic", 0);
    let cases = [
        (consumer.subscribe(["topic"]), "needs group.id"),
        (consumer.subscribe(["no spaces"]), "is not valid"),
        (consumer.subscribe([""; 0]), "at least one topic"),
        (consumer.subscribe_pattern("a)|(b"), "not a valid pattern"),
        (
            consumer.assign([(partition.clone(), Position::Offset(-1))]),
            "topic[0]: offset -1 is negative",
        ),
        (consumer.seek(&partition, Position::End), "topic[0] is not assigned"),
        (consumer.commit().await, "needs group.id"),
        (consumer.watermarks(&[at(&unique("absent"), 0)]).await.map(drop), "does not exist"),
    ];
    for (outcome, expected) in cases {
        let error = outcome.unwrap_err();
        assert!(error.to_string().contains(expected), "{error}");
    }
}
