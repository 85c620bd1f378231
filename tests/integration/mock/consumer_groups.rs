//! The group protocol of KIP-848, request by request, on Kafka and on the embedded broker.

use std::time::Duration;

use kajaq::mock::Broker;
use kajaq_protocol::messages::consumer_group_heartbeat::{
    ConsumerGroupHeartbeatRequest, TopicPartitions,
};
use kajaq_protocol::messages::offset_commit::{
    OffsetCommitRequest, OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use kajaq_protocol::{ErrorCode, Uuid};
use kajaq_testcontainers::{Kafka, unique, wait_for, wait_until};

use super::wire::Wire;
use super::{start, start_with};

/// A member whose every request is written out.
struct Member {
    wire: Wire,
    request: ConsumerGroupHeartbeatRequest,
    topic_id: Uuid,
    /// What it was last told.
    assigned: Vec<i32>,
}

impl Member {
    fn new(kafka: &Kafka, topic: &str, group: &str, instance_id: Option<&str>) -> Self {
        let request = ConsumerGroupHeartbeatRequest {
            group_id: group.into(),
            member_id: unique("member"),
            instance_id: instance_id.map(Into::into),
            rebalance_timeout_ms: 60_000,
            subscribed_topic_names: Some(vec![topic.into()]),
            ..Default::default()
        };
        Self {
            wire: Wire::to_leader(kafka, topic).coordinator(0, group),
            request,
            topic_id: Uuid::ZERO,
            assigned: Vec::new(),
        }
    }

    fn heartbeat(&mut self, member_epoch: i32, owned: &[i32]) -> Result<i32, ErrorCode> {
        let topic = TopicPartitions { topic_id: self.topic_id, partitions: owned.to_vec() };
        let topic_partitions = Some(Vec::from_iter((!owned.is_empty()).then_some(topic)));
        let request = ConsumerGroupHeartbeatRequest {
            member_epoch,
            topic_partitions,
            ..self.request.clone()
        };
        let response = self.wire.call_in(&request, 1);
        if !response.error_code.is_ok() {
            return Err(response.error_code);
        }
        if let Some(mut assignment) = response.assignment {
            let topic = assignment.topic_partitions.pop().unwrap_or_default();
            (self.topic_id, self.assigned) = (self.topic_id.max(topic.topic_id), topic.partitions);
        }
        Ok(response.member_epoch)
    }

    /// Heartbeats until it is assigned `count` partitions, and gives its epoch.
    fn await_count(&mut self, mut epoch: i32, owned: &[i32], count: usize) -> i32 {
        wait_until("the assignment", || {
            epoch = self.heartbeat(epoch, owned).unwrap();
            self.assigned.len() == count
        });
        epoch
    }

    fn commit(&mut self, epoch: i32, partition_index: i32) -> ErrorCode {
        let partitions =
            vec![OffsetCommitRequestPartition { partition_index, ..Default::default() }];
        let topic = OffsetCommitRequestTopic {
            name: self.wire.topic.clone(),
            partitions,
            ..Default::default()
        };
        let request = OffsetCommitRequest {
            group_id: self.request.group_id.clone(),
            member_id: self.request.member_id.clone(),
            generation_id_or_member_epoch: epoch,
            topics: vec![topic],
            ..Default::default()
        };
        self.wire.call_in(&request, 9).topics[0].partitions[0].error_code
    }
}

#[test]
fn partitions_change_hands_and_members_are_fenced_as_on_kafka() {
    let (_broker, embedded) = start(1);
    for kafka in
        [&embedded].into_iter().chain(Some(Kafka::shared()).filter(|it| it.has_consumer_protocol()))
    {
        println!("on {}", kafka.bootstrap());
        let (topic, group) = (kafka.topic("reconciled", 2), unique("group"));
        kafka.admin().commit(&group, &topic, 0, 0);
        let mut one = Member::new(kafka, &topic, &group, None);
        let mut other = Member::new(kafka, &topic, &group, Some("static"));
        assert_eq!(
            one.heartbeat(1, &[]),
            Err(ErrorCode::GROUP_ID_NOT_FOUND),
            "it is still classic"
        );
        let joined = one.heartbeat(0, &[]).unwrap();
        let first = one.await_count(joined, &[], 2);
        assert_eq!(other.heartbeat(1, &[]), Err(ErrorCode::UNKNOWN_MEMBER_ID));

        let joined = other.heartbeat(0, &[]).unwrap();
        assert_eq!(one.await_count(first, &[0, 1], 1), first, "its epoch waits for the revocation");
        let (kept, moved) = (one.assigned[0], 1 - one.assigned[0]);
        let waiting = other.heartbeat(joined, &[]).unwrap();
        assert!(other.assigned.is_empty());
        assert_eq!(kafka.admin().group(&group).unwrap().state, "Reconciling");
        assert_eq!(one.commit(first, moved), ErrorCode::NONE);

        let second = one.heartbeat(first, &[kept]).unwrap();
        assert!(second > first);
        assert_eq!(one.heartbeat(first, &[kept]), Ok(second), "the response may have been lost");
        assert_eq!(one.heartbeat(first, &[0, 1]), Err(ErrorCode::FENCED_MEMBER_EPOCH));
        assert_eq!(one.heartbeat(second + 1, &[kept]), Err(ErrorCode::FENCED_MEMBER_EPOCH));
        assert_eq!(other.await_count(waiting, &[], 1), second);
        assert_eq!(kafka.admin().group(&group).unwrap().state, "Stable");
        assert_eq!(one.commit(first, kept), ErrorCode::NONE);
        assert_eq!(one.commit(first, moved), ErrorCode::STALE_MEMBER_EPOCH);
        assert_eq!(one.commit(second + 1, kept), ErrorCode::STALE_MEMBER_EPOCH);

        let mut successor = Member::new(kafka, &topic, &group, Some("static"));
        assert_eq!(successor.heartbeat(0, &[]), Err(ErrorCode::UNRELEASED_INSTANCE_ID));
        assert_eq!(other.heartbeat(-2, &[]), Ok(-2));
        assert_eq!((successor.heartbeat(0, &[]), &successor.assigned), (Ok(second), &vec![moved]));
        assert_eq!(other.heartbeat(second, &[]), Err(ErrorCode::FENCED_INSTANCE_ID));
        one.request.server_assignor = Some("unheard-of".into());
        assert_eq!(one.heartbeat(second, &[kept]), Err(ErrorCode::UNSUPPORTED_ASSIGNOR));
    }
}

#[test]
fn a_member_that_is_silent_or_does_not_revoke_loses_its_partitions() {
    let short = Duration::from_millis(300);
    for (session, rebalance_timeout_ms) in [(short, 60_000), (Duration::MAX, 300)] {
        let (_broker, kafka) = start_with(Broker::builder().group_timeouts(short, session), 2);
        let [mut slow, mut other] = [(); 2].map(|()| Member::new(&kafka, "orders", "group", None));
        slow.request.rebalance_timeout_ms = rebalance_timeout_ms;
        let epoch = slow.heartbeat(0, &[]).unwrap();
        other.heartbeat(0, &[]).unwrap();
        slow.heartbeat(epoch, &[0, 1]).unwrap();
        wait_for("both partitions", || {
            other.heartbeat(0, &[]).ok().filter(|_| other.assigned.len() == 2)
        });
        assert_eq!(slow.heartbeat(epoch, &[]), Err(ErrorCode::UNKNOWN_MEMBER_ID));
    }
}

#[test]
fn the_range_assignor_splits_topics_alike() {
    let (broker, kafka) = start(4);
    broker.create_topic("receipts", 4).unwrap();
    let members = [kafka.java(), kafka.librdkafka()].map(|client| {
        let client = client.set("group.protocol", "consumer").set("group.remote.assignor", "range");
        client.join("readers", &["orders", "receipts"])
    });
    wait_until("an even share", || members.iter().all(|member| member.assignment().len() == 4));
    let mut shares =
        members.each_ref().map(|it| Vec::from_iter(it.assignment().into_iter().map(|it| it.1)));
    shares.sort();
    assert_eq!(shares, [[0, 1, 0, 1], [2, 3, 2, 3]]);
    assert_eq!(kafka.admin().group("readers").unwrap().assignor, "range");
}
