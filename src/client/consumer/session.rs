//! An incremental fetch session with one broker (KIP-227), with no I/O.
//!
//! The broker remembers each partition's offset, so a request names only those that moved, and a
//! response only those that changed. The work per fetch thus does not grow with idle partitions.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::mem;
use std::sync::Arc;

use kajaq_protocol::Uuid;
use kajaq_protocol::messages::fetch::{
    FetchPartition, FetchRequest, FetchResponse, FetchTopic, ForgottenTopic, PartitionData,
};

use super::run::{AssignmentId, Fetched, Run};
use super::table::Table;
use crate::client::cluster::BrokerId;
use crate::client::{Error, TopicPartition};

/// The last version of Fetch that names topics.
const LAST_FETCH_WITH_NAMES: i16 = 12;

/// What to fetch of one partition. A response counts only while all of it still holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct FetchPosition {
    pub topic_id: Uuid,
    pub assignment: AssignmentId,
    pub offset: i64,
    pub leader_epoch: i32,
}

/// One partition's part of a fetch response.
#[derive(Debug)]
pub(super) struct PartitionResponse {
    pub position: FetchPosition,
    pub run: Result<Option<Run>, Error>,
    /// The offsets in the run at which the leader epoch changes.
    pub leader_epochs: Vec<(i64, i32)>,
    /// The end of what can be read.
    pub end: i64,
    /// The follower to read from instead.
    pub replica: Option<BrokerId>,
}

impl PartitionResponse {
    pub fn new(
        name: &TopicPartition,
        position: FetchPosition,
        data: &PartitionData,
        fetched: &Arc<Fetched>,
    ) -> Self {
        let mut leader_epochs: Vec<(i64, i32)> = Vec::new();
        let note_epoch = |offset, epoch| {
            if leader_epochs.last().is_none_or(|&(_, last)| last != epoch) {
                leader_epochs.push((offset, epoch));
            }
        };
        let run = Error::check(
            data.error_code,
            format_args!("cannot read {name} at offset {}", position.offset),
        )
        .and_then(|()| {
            Run::scan(name, position.assignment, position.offset, data, fetched, note_epoch)
        });
        let stable =
            Some(data.last_stable_offset).filter(|stable| fetched.read_committed && *stable >= 0);
        let replica =
            (data.preferred_read_replica >= 0).then_some(BrokerId(data.preferred_read_replica));
        Self { position, run, leader_epochs, end: stable.unwrap_or(data.high_watermark), replica }
    }

    /// Whether the broker has more to give at once.
    pub fn has_backlog(&self) -> bool {
        matches!(&self.run, Ok(Some(run)) if run.next_offset() < self.end)
    }
}

#[derive(Debug)]
struct Entry {
    position: FetchPosition,
    /// The number of the last response that brought records.
    served: u64,
}

#[derive(Debug)]
pub(super) struct Session {
    broker: BrokerId,
    /// Zero while the broker keeps no session.
    id: i32,
    /// Zero when the next request must name every partition.
    epoch: i32,
    entries: BTreeMap<TopicPartition, Entry>,
    names: HashMap<Uuid, Arc<str>>,
    has_all_ids: bool,
    /// The entries that differ from what the broker remembers.
    moved: BTreeSet<TopicPartition>,
    /// The partitions that the broker remembers, and should not.
    forgotten: BTreeMap<TopicPartition, Uuid>,
    /// The partitions of the last response, whose offsets may have advanced.
    answered: Vec<TopicPartition>,
    /// The table's revision when every entry was last compared with it.
    revision: Option<u64>,
    responses: u64,
}

impl Session {
    pub fn new(broker: BrokerId) -> Self {
        Self {
            broker,
            id: 0,
            epoch: 0,
            entries: BTreeMap::new(),
            names: HashMap::new(),
            has_all_ids: true,
            moved: BTreeSet::new(),
            forgotten: BTreeMap::new(),
            answered: Vec::new(),
            revision: None,
            responses: 0,
        }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Brings the session up to date with what the table wants of this broker.
    pub fn follow(&mut self, table: &Table) {
        let mut names = mem::take(&mut self.answered);
        let revised = self.revision.replace(table.revision) != Some(table.revision);
        if revised {
            names = self.entries.keys().chain(table.partitions.keys()).cloned().collect();
        }
        for name in names {
            let position =
                table.partitions.get(&name).and_then(|partition| partition.fetch_position());
            self.set(
                name,
                position.filter(|(broker, _)| *broker == self.broker).map(|(_, position)| position),
            );
        }
        if revised {
            let ids = self
                .entries
                .iter()
                .map(|(name, entry)| (entry.position.topic_id, name.topic.clone()));
            self.names = ids.collect();
            // Some brokers advertise the versions that need topic ids, yet give none.
            let has_all_ids = !self.names.contains_key(&Uuid::ZERO);
            if mem::replace(&mut self.has_all_ids, has_all_ids) != has_all_ids {
                self.reset();
            }
        }
    }

    fn set(&mut self, name: TopicPartition, position: Option<FetchPosition>) {
        let Some(position) = position else {
            if let Some(entry) = self.entries.remove(&name) {
                self.moved.remove(&name);
                self.forgotten.insert(name, entry.position.topic_id);
            }
            return;
        };
        let known = self.entries.get(&name);
        if known.is_some_and(|entry| entry.position == position) {
            return;
        }
        let served = known.map_or(0, |entry| entry.served);
        let old_id =
            known.map(|entry| entry.position.topic_id).or_else(|| self.forgotten.remove(&name));
        if old_id.is_some_and(|id| id != position.topic_id) {
            self.reset();
        }
        self.moved.insert(name.clone());
        self.entries.insert(name, Entry { position, served });
    }

    /// Makes the next request replace the broker's session, as after a failure.
    pub fn reset(&mut self) {
        self.epoch = 0;
    }

    /// Forgets a session that the broker does not know.
    pub fn forget(&mut self) {
        (self.id, self.epoch) = (0, 0);
    }

    pub fn max_version(&self) -> i16 {
        if self.has_all_ids { i16::MAX } else { LAST_FETCH_WITH_NAMES }
    }

    /// The session's part of the next request.
    pub fn request(&mut self, partition_max_bytes: i32) -> FetchRequest {
        let (moved, mut forgotten) = (mem::take(&mut self.moved), mem::take(&mut self.forgotten));
        let mut listed: Vec<(&TopicPartition, &Entry)> = if self.epoch == 0 {
            forgotten.clear();
            self.entries.iter().collect()
        } else {
            moved.iter().filter_map(|name| self.entries.get_key_value(name)).collect()
        };
        // The broker fills a response in order, and only the first partition with data may exceed
        // the limits, so the longest unserved go first. Within a session it rotates them itself.
        listed.sort_by_key(|(_, entry)| entry.served);
        let topics =
            listed.chunk_by(|(one, _), (other, _)| one.topic == other.topic).map(|chunk| {
                FetchTopic {
                    topic: chunk[0].0.topic().to_owned(),
                    topic_id: chunk[0].1.position.topic_id,
                    partitions: chunk
                        .iter()
                        .map(|(name, Entry { position, .. })| FetchPartition {
                            partition: name.partition(),
                            current_leader_epoch: position.leader_epoch,
                            fetch_offset: position.offset,
                            partition_max_bytes,
                            ..Default::default()
                        })
                        .collect(),
                }
            });
        let forgotten = forgotten.into_iter().map(|(name, topic_id)| ForgottenTopic {
            topic: name.topic().to_owned(),
            topic_id,
            partitions: vec![name.partition()],
        });
        FetchRequest {
            session_id: self.id,
            session_epoch: self.epoch,
            topics: topics.collect(),
            forgotten_topics_data: forgotten.collect(),
            ..Default::default()
        }
    }

    /// Takes a successful response, and pairs its partitions with what was asked of them.
    pub fn handle_response(
        &mut self,
        response: FetchResponse,
    ) -> Vec<(TopicPartition, FetchPosition, PartitionData)> {
        self.id = response.session_id;
        self.epoch = if self.id == 0 { 0 } else { self.epoch.checked_add(1).unwrap_or(1) };
        self.responses += 1;
        let mut partitions = Vec::new();
        for topic in response.responses {
            let by_id = || self.names.get(&topic.topic_id).cloned();
            let Some(topic_name) =
                (if topic.topic.is_empty() { by_id() } else { Some(topic.topic.into()) })
            else {
                continue;
            };
            for data in topic.partitions {
                let name = TopicPartition::new(topic_name.clone(), data.partition_index);
                let Some(entry) = self.entries.get_mut(&name) else { continue };
                if data.records.as_ref().is_some_and(|records| !records.is_empty()) {
                    entry.served = self.responses;
                }
                self.answered.push(name.clone());
                partitions.push((name, entry.position, data));
            }
        }
        partitions
    }
}
