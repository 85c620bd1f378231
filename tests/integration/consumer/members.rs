//! Group members that run in the background, and checks on who owned what.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use kajaq::client::{Config, Consumer, RebalanceHooks, TopicPartition};
use kajaq_testcontainers::{Change, Member, Record, wait_until};
use tokio::sync::RwLock;

use super::copy;

pub type Owned = BTreeSet<(String, i32)>;

/// What can be asked of a member, whichever client it is.
pub trait Observed {
    fn changes(&self) -> Vec<(SystemTime, Change, Owned)>;

    fn read(&self) -> Vec<Record>;

    fn owned(&self) -> Owned {
        self.changes().into_iter().fold(Owned::new(), |owned, (_, change, partitions)| match change
        {
            Change::Assigned => &owned | &partitions,
            Change::Revoked | Change::Lost => &owned - &partitions,
        })
    }

    /// Every partition that this kind of change has happened to.
    fn all(&self, kind: Change) -> Owned {
        self.changes()
            .into_iter()
            .filter(|(_, change, _)| *change == kind)
            .flat_map(|(_, _, each)| each)
            .collect()
    }
}

impl Observed for Member {
    fn changes(&self) -> Vec<(SystemTime, Change, Owned)> {
        self.events()
            .into_iter()
            .map(|event| (event.at(), event.change, Owned::from_iter(event.partitions)))
            .collect()
    }

    fn read(&self) -> Vec<Record> {
        self.records()
    }
}

/// Hooks that note every change.
#[derive(Clone, Default)]
pub struct Journal {
    changes: Arc<Mutex<Vec<(SystemTime, Change, Owned)>>>,
    records: Arc<Mutex<Vec<Record>>>,
    /// A revocation does not end while this is locked for writing.
    pub gate: Arc<RwLock<()>>,
    /// The partitions whose revocation has begun.
    pub revoking: Arc<Mutex<Vec<i32>>>,
}

impl Journal {
    fn note(&self, change: Change, partitions: &[TopicPartition]) {
        let partitions =
            partitions.iter().map(|each| (each.topic().to_owned(), each.partition())).collect();
        self.changes.lock().unwrap().push((SystemTime::now(), change, partitions));
    }
}

impl RebalanceHooks for Journal {
    async fn assigned(&self, _: &Consumer, partitions: &[TopicPartition]) {
        self.note(Change::Assigned, partitions);
    }

    async fn revoked(&self, _: &Consumer, partitions: &[TopicPartition]) {
        self.revoking.lock().unwrap().extend(partitions.iter().map(TopicPartition::partition));
        drop(self.gate.read().await);
        self.note(Change::Revoked, partitions);
    }

    async fn lost(&self, _: &Consumer, partitions: &[TopicPartition]) {
        self.note(Change::Lost, partitions);
    }
}

impl Observed for Journal {
    fn changes(&self) -> Vec<(SystemTime, Change, Owned)> {
        self.changes.lock().unwrap().clone()
    }

    fn read(&self) -> Vec<Record> {
        self.records.lock().unwrap().clone()
    }
}

/// Subscribes a consumer whose rebalances are noted. The caller reads its records.
pub async fn subscribe(config: &Config, topics: &[&str]) -> (Consumer, Journal) {
    let journal = Journal::default();
    let consumer = Consumer::connect_with(config, journal.clone()).await.unwrap();
    consumer.subscribe(topics.iter().copied()).unwrap();
    (consumer, journal)
}

/// The same, with a task that reads and marks every record until the first error.
pub async fn join(config: &Config, topics: &[&str]) -> (Consumer, Journal) {
    let (consumer, journal) = subscribe(config, topics).await;
    let (reader, records) = (consumer.clone(), journal.records.clone());
    tokio::spawn(async move {
        let error = loop {
            match reader.recv().await {
                Ok(batch) => {
                    // Under one lock, so that a test which sees a record can commit it.
                    let mut records = records.lock().unwrap();
                    records.extend(batch.iter().map(copy));
                    batch.mark_done();
                }
                Err(error) => break error,
            }
        };
        println!("a member stopped reading: {error}");
    });
    (consumer, journal)
}

/// Waits until `members` share `count` partitions as evenly as can be.
#[track_caller]
pub fn await_balance(members: &[&dyn Observed], count: usize) {
    wait_until("the members to share the partitions evenly", || {
        let shares: Vec<Owned> = members.iter().map(|member| member.owned()).collect();
        let fair = count / members.len()..=count.div_ceil(members.len());
        shares.iter().all(|share| fair.contains(&share.len()))
            && shares.iter().flatten().count() == count
            && shares.iter().flatten().collect::<BTreeSet<_>>().len() == count
    });
}

/// Waits until `members` have between them read `count` different records.
#[track_caller]
pub fn await_records(members: &[&dyn Observed], count: usize) {
    wait_until("every record to be read", || {
        let read = members.iter().flat_map(|member| member.read());
        read.map(|record| (record.topic, record.partition, record.offset))
            .collect::<BTreeSet<_>>()
            .len()
            >= count
    });
}

/// Checks that no partition was ever given to a member while another had it.
#[track_caller]
pub fn assert_never_two_owners(members: &[&dyn Observed]) {
    let numbered = members.iter().enumerate();
    let mut changes: Vec<_> = numbered
        .flat_map(|(index, member)| member.changes().into_iter().map(move |each| (each, index)))
        .collect();
    changes.sort_by_key(|((time, _, _), _)| *time);
    let mut owners = BTreeMap::new();
    for ((_, change, partitions), member) in changes {
        for partition in partitions {
            if change == Change::Assigned {
                let other =
                    owners.insert(partition.clone(), member).filter(|other| *other != member);
                assert_eq!(other, None, "{partition:?} was given to member {member}");
            } else if owners.get(&partition) == Some(&member) {
                owners.remove(&partition);
            }
        }
    }
}
