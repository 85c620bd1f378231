//! Hooks that fail, panic or do not end.

use std::error::Error;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use kajaq::client::{Consumer, ErrorKind, RebalanceHooks, TopicPartition};
use kajaq_testcontainers::{Action, Change, Fault, Kafka, api, unique, wait_until};

use super::members::{Observed, await_balance, await_records, join};
use super::{config, fill, in_time, next_error, offsets, protocols, read};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Ending {
    Success,
    Error,
    Panic,
    Never,
}

impl Ending {
    async fn happen(self) -> Result<(), Box<dyn Error + Send + Sync>> {
        match self {
            Self::Success => Ok(()),
            Self::Error => Err(io::Error::other("the store is down").into()),
            Self::Panic => panic!("the store is down"),
            Self::Never => std::future::pending().await,
        }
    }
}

struct Revoked(Ending);

impl RebalanceHooks for Revoked {
    async fn try_revoked(
        &self,
        _: &Consumer,
        _: &[TopicPartition],
    ) -> Result<(), Box<dyn Error + Send + Sync>> {
        self.0.happen().await
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn closing_commits_only_once_the_revoked_hook_has_succeeded() {
    let kafka = Kafka::shared();
    let topic = kafka.topic("revoked", 1);
    fill(kafka, &topic, 1, 0..3);
    for (ending, kind) in [
        (Ending::Success, None),
        (Ending::Error, Some(ErrorKind::Application)),
        (Ending::Panic, Some(ErrorKind::Application)),
        (Ending::Never, Some(ErrorKind::Timeout)),
    ] {
        let group = unique("revoked");
        let limit = if ending == Ending::Never { "1000" } else { "30000" };
        let properties = [
            ("group.id", &*group),
            ("auto.commit.interval.ms", "3600000"),
            ("request.timeout.ms", limit),
        ];
        let ours = config(&kafka.bootstrap(), &properties);
        let consumer = Consumer::connect_with(&ours, Arc::new(Revoked(ending))).await.unwrap();
        consumer.subscribe([&topic]).unwrap();
        read(&consumer, 3).await;
        let error = in_time(consumer.close()).await.err();
        assert_eq!(error.as_ref().map(|error| error.kind()), kind, "{error:?}");
        assert_eq!(kafka.admin().committed(&group, &topic), [kind.is_none().then_some(3)]);
        if ending == Ending::Error {
            assert!(error.unwrap().source().unwrap().is::<io::Error>());
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn closing_during_a_join_runs_the_hook_at_once_and_commits() {
    let kafka = Kafka::shared();
    let topic = kafka.topic("closing", 2);
    fill(kafka, &topic, 2, 0..3);
    // With the request held, the generation stands. With a response held, a commit needs the next.
    for (fault, needs_the_join) in [
        (Fault::request(api::JOIN_GROUP), false),
        (Fault::response(api::JOIN_GROUP), true),
        (Fault::request(api::SYNC_GROUP), true),
    ] {
        let (group, proxy) = (unique("closing"), kafka.proxy());
        let properties = [("group.id", &*group), ("auto.commit.interval.ms", "3600000")];
        let (first, journal) = join(&config(&proxy.bootstrap(), &properties), &[&topic]).await;
        await_records(&[&journal], 6);
        let held = proxy.inject(fault, Action::Hold);
        let (second, other) = join(&config(&kafka.bootstrap(), &properties), &[&topic]).await;
        held.await_hit();
        let closing = tokio::spawn(async move { first.close().await });
        wait_until("the hook", || journal.all(Change::Revoked).len() == 2);
        let _held = (!needs_the_join).then_some(held);
        in_time(closing).await.unwrap().unwrap();
        assert_eq!(kafka.admin().committed(&group, &topic), [Some(3); 2]);
        await_balance(&[&other], 2);
        second.close().await.unwrap();
        assert_eq!((journal.all(Change::Lost).len(), other.read().len()), (0, 0));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_revoked_hook_that_fails_in_a_rebalance_leaves_every_record_to_the_others() {
    let kafka = Kafka::shared();
    for protocol in protocols(kafka) {
        let (topic, group) = (kafka.topic("failing", 2), unique("failing"));
        fill(kafka, &topic, 2, 0..3);
        let properties = [
            ("group.id", &*group),
            ("group.protocol", protocol),
            ("auto.commit.interval.ms", "3600000"),
        ];
        let ours = config(&kafka.bootstrap(), &properties);
        let consumer = Consumer::connect_with(&ours, Revoked(Ending::Panic)).await.unwrap();
        consumer.subscribe([&topic]).unwrap();
        read(&consumer, 6).await;
        let (_visitor, other) = join(&ours, &[&topic]).await;
        for _ in 0..2 {
            let error = next_error(&consumer).await.to_string();
            assert!(
                error.contains("`revoked` hook") && error.contains("the store is down"),
                "{error}"
            );
        }
        await_records(&[&other], 6);
        assert_eq!(kafka.admin().committed(&group, &topic), [None; 2]);
        assert_eq!(consumer.close().await.unwrap_err().kind(), ErrorKind::Application);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn nothing_is_read_after_the_assigned_hook_has_failed_until_the_next_subscribe() {
    struct FailsOnce(Ending, AtomicBool);
    impl RebalanceHooks for FailsOnce {
        async fn try_assigned(
            &self,
            _: &Consumer,
            _: &[TopicPartition],
        ) -> Result<(), Box<dyn Error + Send + Sync>> {
            if self.1.swap(true, SeqCst) { Ok(()) } else { self.0.happen().await }
        }
    }
    let kafka = Kafka::shared();
    let topic = kafka.topic("assigned", 1);
    fill(kafka, &topic, 1, 0..3);
    for ending in [Ending::Error, Ending::Panic] {
        let group = unique("assigned");
        let ours = config(&kafka.bootstrap(), &[("group.id", &group)]);
        let consumer =
            Consumer::connect_with(&ours, FailsOnce(ending, false.into())).await.unwrap();
        consumer.subscribe([&topic]).unwrap();
        assert_eq!(next_error(&consumer).await.kind(), ErrorKind::Application);
        wait_until("the member to leave", || {
            kafka.admin().group(&group).unwrap().members.is_empty()
        });
        assert_eq!(next_error(&consumer).await.kind(), ErrorKind::Application);

        consumer.subscribe([&topic]).unwrap();
        assert_eq!(offsets(&read(&consumer, 3).await), [0, 1, 2]);
        consumer.close().await.unwrap();
    }
}
