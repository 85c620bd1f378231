//! A model of Kafka: an input topic, a group, transactions, and an output topic.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

pub(super) const PARTITIONS: usize = 4;

/// An input record's partition and offset. A result is the record that it was made from.
pub(super) type Record = (usize, i64);

/// A process, which is also its member id and its transactional id.
pub(super) type ProcessId = usize;

pub(super) fn has_result((_, offset): Record) -> bool {
    offset % 7 != 3
}

#[derive(Default)]
pub(super) struct Cluster {
    pub(super) ends: [i64; PARTITIONS],
    pub(super) committed: [Option<i64>; PARTITIONS],
    pub(super) owners: [Option<ProcessId>; PARTITIONS],
    /// The epoch of each member. It changes whenever the member may have lost a partition.
    pub(super) members: BTreeMap<ProcessId, u64>,
    pub(super) transactions: BTreeMap<ProcessId, Transaction>,
    /// What a `read_committed` consumer sees.
    pub(super) output: Vec<Record>,
    last_epoch: u64,
}

pub(super) struct Transaction {
    pub(super) records: Vec<Record>,
    pub(super) offsets: Vec<Record>,
    opened: Instant,
    pub(super) has_timed_out: bool,
    /// A crashed coordinator has written the markers for the records, but not for the offsets.
    pub(super) is_half_committed: bool,
}

impl Cluster {
    pub(super) fn bump_epoch(&mut self, member: ProcessId) -> u64 {
        self.last_epoch += 1;
        self.members.insert(member, self.last_epoch);
        self.last_epoch
    }

    pub(super) fn remove_member(&mut self, member: ProcessId) {
        self.members.remove(&member);
        self.owners.iter_mut().for_each(|owner| _ = owner.take_if(|owner| *owner == member));
    }

    /// The member that should own `partition`.
    pub(super) fn target(&self, partition: usize) -> Option<ProcessId> {
        self.members.keys().nth(partition % self.members.len().max(1)).copied()
    }

    /// The committed offset, unless a transaction may yet change it.
    pub(super) fn stable_offset(&self, partition: usize) -> Option<Option<i64>> {
        let mut pending = self.transactions.values().flat_map(|it| &it.offsets);
        pending.all(|(each, _)| *each != partition).then_some(self.committed[partition])
    }

    pub(super) fn transaction(&mut self, now: Instant, id: ProcessId) -> &mut Transaction {
        self.transactions.entry(id).or_insert_with(|| Transaction {
            records: Vec::new(),
            offsets: Vec::new(),
            opened: now,
            has_timed_out: false,
            is_half_committed: false,
        })
    }

    pub(super) fn half_commit(&mut self, now: Instant, id: ProcessId) {
        let transaction = self.transaction(now, id);
        transaction.is_half_committed = true;
        let records = std::mem::take(&mut transaction.records);
        self.output.extend(records);
    }

    pub(super) fn commit_transaction(&mut self, id: ProcessId) {
        if let Some(Transaction { records, offsets, .. }) = self.transactions.remove(&id) {
            self.output.extend(records);
            self.commit(&offsets);
        }
    }

    /// No commit may ever run ahead of the output.
    pub(super) fn commit(&mut self, offsets: &[Record]) {
        for &(partition, offset) in offsets {
            let before = self.committed[partition].replace(offset).unwrap_or(0);
            for record in
                (before..offset).map(|each| (partition, each)).filter(|it| has_result(*it))
            {
                assert!(self.output.iter().rev().any(|it| *it == record), "{record:?} is lost");
            }
        }
    }

    /// The timeout is taken to outlast a failover, as the manual asks.
    pub(super) fn expire_transactions(&mut self, now: Instant, timeout: Duration) {
        let open = self.transactions.values_mut().filter(|it| !it.is_half_committed);
        for transaction in open.filter(|it| now > it.opened + timeout) {
            (transaction.records, transaction.offsets) = Default::default();
            transaction.has_timed_out = true;
        }
    }

    pub(super) fn is_caught_up(&self) -> bool {
        self.committed.iter().zip(self.ends).all(|(committed, end)| committed.unwrap_or(0) == end)
    }
}
