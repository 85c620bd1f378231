//! How the leader of a classic group divides partitions among the members.

use std::collections::{BTreeMap, BTreeSet};

use super::{Partitions, sticky};
use crate::client::TopicPartition;
use crate::client::config::Assignor;

/// The number of partitions of each topic that exists.
pub(crate) type PartitionCounts = BTreeMap<String, i32>;

/// What the leader knows of one member.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Member {
    pub id: String,
    pub instance_id: Option<String>,
    pub topics: BTreeSet<String>,
    /// The partitions that the member says it is still reading.
    pub owned: Partitions,
    /// The generation that gave it those.
    pub generation: i32,
}

/// The name by which every Kafka client knows this strategy.
pub(super) fn name(assignor: Assignor) -> &'static str {
    match assignor {
        Assignor::CooperativeSticky => "cooperative-sticky",
        Assignor::Range => "range",
        Assignor::RoundRobin => "roundrobin",
    }
}

/// Returns each member's partitions, in the order of `members`.
pub(super) fn assign(
    assignor: Assignor,
    members: &[Member],
    counts: &PartitionCounts,
) -> Vec<Partitions> {
    match assignor {
        Assignor::CooperativeSticky => sticky::assign_cooperatively(members, counts),
        Assignor::Range => range(members, counts),
        Assignor::RoundRobin => round_robin(members, counts),
    }
}

/// Static members come first, by instance id, so that a restart, which changes
/// the member id, moves nothing. Java uses the same order.
fn order(members: &[Member]) -> Vec<usize> {
    let mut order: Vec<usize> = (0..members.len()).collect();
    order.sort_by_key(|&index| {
        let member = &members[index];
        (member.instance_id.is_none(), &member.instance_id, &member.id)
    });
    order
}

fn range(members: &[Member], counts: &PartitionCounts) -> Vec<Partitions> {
    let order = order(members);
    let mut shares = vec![Partitions::new(); members.len()];
    for (topic, &count) in counts {
        let readers: Vec<usize> =
            order.iter().copied().filter(|&index| members[index].topics.contains(topic)).collect();
        let mut partitions = partitions_of(topic, count);
        let count = count.max(0) as usize;
        for (rank, &reader) in readers.iter().enumerate() {
            let length = count / readers.len() + usize::from(rank < count % readers.len());
            shares[reader].extend(partitions.by_ref().take(length));
        }
    }
    shares
}

fn round_robin(members: &[Member], counts: &PartitionCounts) -> Vec<Partitions> {
    let mut turns = order(members).into_iter().cycle();
    let mut shares = vec![Partitions::new(); members.len()];
    for (topic, &count) in counts {
        for partition in partitions_of(topic, count) {
            let mut one_round = turns.by_ref().take(members.len());
            if let Some(reader) = one_round.find(|&index| members[index].topics.contains(topic)) {
                shares[reader].insert(partition);
            }
        }
    }
    shares
}

pub(super) fn partitions_of(
    topic: &str,
    count: i32,
) -> impl Iterator<Item = TopicPartition> + use<> {
    let topic: std::sync::Arc<str> = topic.into();
    (0..count).map(move |index| TopicPartition::new(topic.clone(), index))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn member(id: &str, topics: &[&str]) -> Member {
        Member {
            id: id.into(),
            topics: topics.iter().map(|topic| topic.to_string()).collect(),
            ..Member::default()
        }
    }

    fn shares(assignor: Assignor, members: &[Member], counts: &[(&str, i32)]) -> Vec<String> {
        let counts = counts.iter().map(|(topic, count)| (topic.to_string(), *count)).collect();
        let describe = |share: &Partitions| {
            share
                .iter()
                .map(|p| format!("{}{}", p.topic(), p.partition()))
                .collect::<Vec<_>>()
                .join(" ")
        };
        assign(assignor, members, &counts).iter().map(describe).collect()
    }

    #[test]
    fn range_gives_the_same_partitions_of_equal_topics_to_one_member() {
        let members = [member("m2", &["a", "b"]), member("m1", &["a", "b"])];
        assert_eq!(
            shares(Assignor::Range, &members, &[("a", 3), ("b", 3)]),
            ["a2 b2", "a0 a1 b0 b1"]
        );
    }

    #[test]
    fn round_robin_passes_over_members_that_do_not_subscribe() {
        let members =
            [member("m0", &["a"]), member("m1", &["a", "b"]), member("m2", &["a", "b", "c"])];
        let counts = [("a", 1), ("b", 2), ("c", 3), ("unread", 2)];
        assert_eq!(shares(Assignor::RoundRobin, &members, &counts), ["a0", "b0", "b1 c0 c1 c2"]);
    }

    #[test]
    fn static_members_are_ordered_by_instance_id() {
        let fixed = |id, instance: &str| Member {
            instance_id: Some(instance.into()),
            ..member(id, &["a"])
        };
        let members = [member("m0", &["a"]), fixed("m1", "second"), fixed("m2", "first")];
        for assignor in [Assignor::Range, Assignor::RoundRobin] {
            assert_eq!(shares(assignor, &members, &[("a", 3)]), ["a2", "a1", "a0"]);
        }
    }
}
