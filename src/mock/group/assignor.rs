//! The broker's assignors for consumer groups (KIP-848).

use std::collections::BTreeMap;

use super::Partitions;
use crate::mock::topics::PartitionId;

pub(super) const NAMES: [&str; 2] = ["uniform", "range"];

/// Gives each member its partitions, out of those that it subscribes to. `previous` is what the
/// same members were given last time.
pub(super) fn assign(
    name: &str,
    subscribed: &[&Partitions],
    previous: &[&Partitions],
) -> Vec<Partitions> {
    let mut subscribers = BTreeMap::<PartitionId, Vec<usize>>::new();
    for (member, partitions) in subscribed.iter().enumerate() {
        partitions.iter().for_each(|it| subscribers.entry(*it).or_default().push(member));
    }
    let mut targets = vec![Partitions::new(); subscribed.len()];
    match name {
        "range" => range(&subscribers, &mut targets),
        _ => uniform(&subscribers, previous, &mut targets),
    }
    targets
}

/// Cuts each topic into consecutive ranges, so that topics of one size are split alike.
fn range(subscribers: &BTreeMap<PartitionId, Vec<usize>>, targets: &mut [Partitions]) {
    let all = Vec::from_iter(subscribers);
    for topic in all.chunk_by(|a, b| a.0.0 == b.0.0) {
        for (index, (partition, members)) in topic.iter().enumerate() {
            targets[members[index * members.len() / topic.len()]].insert(**partition);
        }
    }
}

/// Evens out the counts, and moves a partition only if that helps.
fn uniform(
    subscribers: &BTreeMap<PartitionId, Vec<usize>>,
    previous: &[&Partitions],
    targets: &mut [Partitions],
) {
    for (partition, members) in subscribers {
        if let Some(&owner) = members.iter().find(|member| previous[**member].contains(partition)) {
            targets[owner].insert(*partition);
        }
    }
    let mut has_moved = true;
    while std::mem::take(&mut has_moved) {
        // Those without an owner go first, or others would move to members that are about to fill up.
        let owner = |targets: &[Partitions], partition, members: &[usize]| {
            members.iter().copied().find(|member| targets[*member].contains(partition))
        };
        let mut order = Vec::from_iter(subscribers);
        order.sort_by_cached_key(|(partition, members)| {
            owner(targets, *partition, members).is_some()
        });
        for (partition, members) in order {
            let load = |member: usize| targets[member].len();
            let Some(least) = members.iter().copied().min_by_key(|it| load(*it)) else { continue };
            match owner(targets, partition, members) {
                Some(owner) if load(owner) <= load(least) + 1 => continue,
                Some(owner) => drop(targets[owner].remove(partition)),
                None => {}
            }
            targets[least].insert(*partition);
            has_moved = true;
        }
    }
}
