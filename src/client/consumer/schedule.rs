//! Which record a concurrent handler gets next, and which records are marked. No I/O.

use std::collections::hash_map::Entry as Slot;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::hash::{BuildHasher, RandomState};

use super::run::AssignmentId;
use super::{Batch, Message};

/// A record's assignment, and its place in the order of arrival.
type RecordId = (AssignmentId, u64);

/// A record whose turn has come.
#[derive(Clone, Copy, Debug)]
pub(super) struct Job {
    id: RecordId,
    /// The hash of its partition and key, if it has to keep its order. Two keys with one hash only
    /// wait for each other.
    key: Option<u64>,
}

struct Entry {
    /// What is marked, and holds up a revocation.
    message: Message,
    state: State,
}

enum State {
    /// With the copy for the handler, which cannot mark.
    Waiting(Message),
    Running,
    Done,
}

#[derive(Default)]
pub(super) struct Schedule {
    is_ordered_by_key: bool,
    /// Of each assignment, the first record that is not done and all after it.
    entries: BTreeMap<RecordId, Entry>,
    arrivals: u64,
    /// This and `keys` may name records that have been removed.
    ready: VecDeque<Job>,
    /// For each key with a record that is ready or running, the records behind that one.
    keys: HashMap<u64, VecDeque<RecordId>>,
    hasher: RandomState,
}

impl Schedule {
    pub fn new(is_ordered_by_key: bool) -> Self {
        Self { is_ordered_by_key, ..Self::default() }
    }

    /// The records that are taken and not yet marked.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn push(&mut self, batch: Batch) {
        for (copy, message) in batch.detached_records().zip(batch) {
            self.arrivals += 1;
            let id = (message.contents.assignment, self.arrivals);
            let key = message.key().filter(|_| self.is_ordered_by_key);
            let key = key.map(|key| self.hasher.hash_one((message.topic_partition(), key)));
            self.entries.insert(id, Entry { message, state: State::Waiting(copy) });
            match key.map(|key| self.keys.entry(key)) {
                Some(Slot::Occupied(mut behind)) => behind.get_mut().push_back(id),
                free => {
                    free.map(Slot::or_default);
                    self.ready.push_back(Job { id, key });
                }
            }
        }
    }

    /// The next record that may run.
    pub fn start(&mut self) -> Option<(Job, Message)> {
        loop {
            let job = self.ready.pop_front()?;
            let state = self.entries.get_mut(&job.id).map(|entry| &mut entry.state);
            match state.map(|state| std::mem::replace(state, State::Running)) {
                Some(State::Waiting(message)) => return Some((job, message)),
                _ => self.release_key(job),
            }
        }
    }

    /// Notes that a record is done, and marks the finished prefix of its partition.
    pub fn finish(&mut self, job: Job) {
        self.release_key(job);
        let Some(entry) = self.entries.get_mut(&job.id) else { return };
        entry.state = State::Done;
        let (assignment, _) = job.id;
        while let Some((&id, entry)) =
            self.entries.range((assignment, 0)..=(assignment, u64::MAX)).next()
            && matches!(entry.state, State::Done)
        {
            entry.message.mark_done();
            self.entries.remove(&id);
        }
    }

    fn release_key(&mut self, job: Job) {
        let Some(key) = job.key else { return };
        match self.keys.get_mut(&key).and_then(VecDeque::pop_front) {
            // First, since a busy key is what holds the prefix back.
            Some(id) => self.ready.push_front(Job { id, ..job }),
            None => drop(self.keys.remove(&key)),
        }
    }

    /// Removes the records of assignments that have ended. Of a partition that is paused or being
    /// revoked it removes those after the last that has started, so that the rest ends without a
    /// gap. Returns the first record that was removed of each.
    pub fn remove_unwanted(&mut self, is_current: impl Fn(&Message) -> bool) -> Vec<Message> {
        let (mut unwanted, mut has_started) = (Vec::new(), None);
        for (id, Entry { message, state }) in self.entries.iter().rev() {
            if message.contents.progress.is_fetchable() {
                continue;
            }
            if !matches!(state, State::Waiting(_)) {
                has_started = Some(id.0);
            }
            if has_started != Some(id.0) || !is_current(message) {
                unwanted.push(*id);
            }
        }
        let removed = unwanted.iter().rev().filter_map(|id| self.entries.remove(id));
        firsts(removed)
    }

    /// Removes every record, and returns the first unfinished one of each assignment.
    pub fn remove_all(&mut self) -> Vec<Message> {
        firsts(std::mem::take(&mut self.entries).into_values())
    }
}

fn firsts(entries: impl Iterator<Item = Entry>) -> Vec<Message> {
    let mut messages: Vec<_> = entries.map(|entry| entry.message).collect();
    messages.dedup_by_key(|message| message.contents.assignment);
    messages
}
