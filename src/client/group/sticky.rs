//! The cooperative-sticky assignor (KIP-54, KIP-429): balanced first, then as few moves as possible.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap, HashMap};

use super::Partitions;
use super::assignor::{Member, PartitionCounts, partitions_of};
use crate::client::TopicPartition;

/// Returns each member's partitions for this round. A partition that changes owner goes to nobody:
/// its owner gives it up and rejoins, and the next round hands it on.
pub(super) fn assign_cooperatively(
    members: &[Member],
    counts: &PartitionCounts,
) -> Vec<Partitions> {
    let claimed: BTreeSet<&TopicPartition> =
        members.iter().flat_map(|member| &member.owned).collect();
    let mut shares = balanced(members, counts);
    for (share, member) in shares.iter_mut().zip(members) {
        share.retain(|partition| member.owned.contains(partition) || !claimed.contains(partition));
    }
    shares
}

/// The assignment that the group is heading for.
fn balanced(members: &[Member], counts: &PartitionCounts) -> Vec<Partitions> {
    let owners = owners(members);
    let mut loads: Vec<Load> = members.iter().map(|member| Load::new(member, counts)).collect();
    let mut free = Vec::new();
    for (topic, (name, &count)) in counts.iter().enumerate() {
        let mut unowned = Vec::new();
        for partition in partitions_of(name, count) {
            match owners.get(&partition) {
                Some(&owner) if loads[owner].reads[topic] => loads[owner].take(topic, partition),
                _ => unowned.push(partition),
            }
        }
        let readers: Vec<usize> =
            (0..loads.len()).filter(|&index| loads[index].reads[topic]).collect();
        free.push((topic, readers, unowned));
    }

    // Topics with the fewest readers leave the least choice, so they go first.
    free.sort_by_key(|(_, readers, _)| readers.len());
    for (topic, readers, unowned) in free {
        let mut lightest: BinaryHeap<_> =
            readers.iter().map(|&index| Reverse((loads[index].load, index))).collect();
        for partition in unowned {
            let Some(Reverse((load, index))) = lightest.pop() else { break };
            loads[index].take(topic, partition);
            lightest.push(Reverse((load + 1, index)));
        }
    }

    balance(&mut loads);
    loads.into_iter().map(|load| load.holds.into_iter().flatten().collect()).collect()
}

/// Where several members claim a partition, the claim from the latest generation counts.
fn owners(members: &[Member]) -> HashMap<&TopicPartition, usize> {
    let mut by_age: Vec<usize> = (0..members.len()).collect();
    by_age.sort_by_key(|&index| members[index].generation);
    by_age
        .into_iter()
        .flat_map(|index| members[index].owned.iter().map(move |owned| (owned, index)))
        .collect()
}

/// Moves partitions until no member holds one that a member with two fewer could read.
/// Every move lowers the sum of the squared loads, so this ends.
fn balance(loads: &mut [Load]) {
    let mut by_load: BTreeSet<(usize, usize)> =
        loads.iter().enumerate().map(|(index, load)| (load.load, index)).collect();
    while let Some((giver, taker, topic)) = next_move(loads, &by_load) {
        let Some(partition) = loads[giver].holds[topic].pop() else { return };
        for index in [giver, taker] {
            by_load.remove(&(loads[index].load, index));
        }
        loads[giver].load -= 1;
        loads[taker].take(topic, partition);
        by_load.extend([giver, taker].map(|index| (loads[index].load, index)));
    }
}

fn next_move(loads: &[Load], by_load: &BTreeSet<(usize, usize)>) -> Option<(usize, usize, usize)> {
    by_load.iter().rev().find_map(|&(heavy, giver)| {
        let mut lighter = by_load.iter().take_while(|(light, _)| light + 1 < heavy);
        lighter.find_map(|&(_, taker)| {
            Some((giver, taker, loads[giver].best_topic_for(&loads[taker])?))
        })
    })
}

/// One member's partitions while the assignment is worked out. Topics go by their index.
struct Load<'a> {
    member: &'a Member,
    reads: Vec<bool>,
    /// Those that the member already owned come first, and so are the last to be moved.
    holds: Vec<Vec<TopicPartition>>,
    load: usize,
}

impl<'a> Load<'a> {
    fn new(member: &'a Member, counts: &PartitionCounts) -> Self {
        let reads = counts.keys().map(|topic| member.topics.contains(topic)).collect();
        Self { member, reads, holds: vec![Vec::new(); counts.len()], load: 0 }
    }

    fn take(&mut self, topic: usize, partition: TopicPartition) {
        self.holds[topic].push(partition);
        self.load += 1;
    }

    /// Prefers a move that interrupts nobody, then one that spreads a topic more evenly.
    fn best_topic_for(&self, taker: &Load) -> Option<usize> {
        let scores =
            self.holds.iter().enumerate().filter(|(topic, _)| taker.reads[*topic]).filter_map(
                |(topic, held)| {
                    let is_new = !self.member.owned.contains(held.last()?);
                    Some((is_new, held.len() as isize - taker.holds[topic].len() as isize, topic))
                },
            );
        scores.max().map(|(_, _, topic)| topic)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Members with any subscriptions, and claims that may be stale, doubled or on no real partition.
    fn random_group(random: &mut fastrand::Rng) -> (Vec<Member>, PartitionCounts) {
        let counts: PartitionCounts =
            (0..random.usize(1..6)).map(|n| (format!("t{n}"), random.i32(1..14))).collect();
        let member = |n| Member {
            id: format!("m{n}"),
            instance_id: None,
            topics: (0..6).filter(|_| random.bool()).map(|n| format!("t{n}")).collect(),
            owned: (0..random.usize(0..12))
                .map(|_| {
                    TopicPartition::new(format!("t{}", random.usize(0..6)), random.i32(-1..14))
                })
                .collect(),
            generation: random.i32(-1..3),
        };
        let members: Vec<Member> = (0..8).map(member).collect();
        (members[..random.usize(1..=8)].to_vec(), counts)
    }

    fn assert_complete_and_balanced(
        members: &[Member],
        counts: &PartitionCounts,
        shares: &[Partitions],
        seed: u64,
    ) {
        let mut given: Vec<_> = shares.iter().flatten().cloned().collect();
        given.sort();
        let read = counts
            .iter()
            .filter(|(topic, _)| members.iter().any(|member| member.topics.contains(*topic)));
        let subscription: Vec<_> =
            read.flat_map(|(topic, &count)| partitions_of(topic, count)).collect();
        assert_eq!(given, subscription, "seed {seed}");
        for (member, share) in members.iter().zip(shares) {
            for partition in share {
                assert!(member.topics.contains(partition.topic()), "seed {seed}");
                for (other, other_share) in members.iter().zip(shares) {
                    let could_take = other.topics.contains(partition.topic());
                    assert!(!could_take || share.len() <= other_share.len() + 1, "seed {seed}");
                }
            }
        }
    }

    #[test]
    fn any_subscriptions_settle_in_a_balance_without_taking_a_partition_in_use() {
        for seed in 0..2000 {
            let (mut members, counts) = random_group(&mut fastrand::Rng::with_seed(seed));
            for round in 0.. {
                assert!(round < 6, "seed {seed} does not settle");
                let shares = assign_cooperatively(&members, &counts);
                for (member, share) in members.iter().zip(&shares) {
                    let in_use =
                        |partition| members.iter().any(|other| other.owned.contains(partition));
                    assert!(!share.difference(&member.owned).any(in_use), "seed {seed}");
                }
                if members.iter().zip(&shares).all(|(member, share)| member.owned.is_subset(share))
                {
                    assert_complete_and_balanced(&members, &counts, &shares, seed);
                    break;
                }
                members.iter_mut().zip(shares).for_each(|(member, share)| member.owned = share);
            }
        }
    }

    #[test]
    fn a_newcomer_to_an_even_group_takes_its_share_and_nothing_else_moves() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let counts: PartitionCounts =
                (0..3).map(|n| (format!("t{n}"), random.i32(1..40))).collect();
            let newcomer = Member { topics: counts.keys().cloned().collect(), ..Member::default() };
            let mut members = vec![newcomer.clone(); random.usize(1..9)];
            let before = balanced(&members, &counts);
            members.iter_mut().zip(before).for_each(|(member, share)| member.owned = share);
            members.push(newcomer);

            let after = balanced(&members, &counts);
            assert_complete_and_balanced(&members, &counts, &after, seed);
            let moved: usize = members
                .iter()
                .zip(&after)
                .map(|(m, share)| m.owned.difference(share).count())
                .sum();
            assert_eq!(moved, counts.values().sum::<i32>() as usize / members.len(), "seed {seed}");
        }
    }

    #[test]
    fn the_later_generation_wins_a_doubled_claim() {
        let claim = |generation| Member {
            topics: ["t".to_string()].into(),
            owned: [TopicPartition::new("t", 0)].into(),
            generation,
            ..Member::default()
        };
        let shares = assign_cooperatively(&[claim(7), claim(3)], &[("t".to_string(), 1)].into());
        assert_eq!(shares.iter().map(Partitions::len).collect::<Vec<_>>(), [1, 0]);
    }
}
