//! The receiver's bookkeeping: records and the time go in, actions and checkpoints come out.
//!
//! It does no I/O. A checkpoint may be committed once every action before it is durable.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use super::checkpoint::Checkpoint;
use super::transfer::{RecordOffset, StagingId, Transfer};
use crate::files::chunk::{Chunk, TransferId};

/// How many ended transfers of either sort each partition remembers, and how many of those it commits.
const ENDED_KEPT: usize = 1024;
const ENDED_COMMITTED: usize = 64;

/// A transfer is not abandoned while chunks arrive this often, whatever the sender's clock says.
const RECENT_CHUNK_MILLIS: i64 = 60_000;

/// One record.
#[derive(Clone, Copy, Debug)]
pub(super) struct ChunkRecord<'a> {
    pub location: RecordOffset,
    pub timestamp: i64,
    pub name: &'a [u8],
    pub chunk: Chunk,
}

#[derive(Debug)]
pub(super) enum Action {
    /// Write the record's value, but for its first `skip` bytes, at `position`.
    Write { slot: StagingId, position: u64, skip: usize, progress: TransferProgress },
    /// Stop keeping the transfer, and publish it if it is [`TransferOutcome::Complete`].
    End(Transfer, TransferOutcome),
}

/// How far a transfer is.
#[derive(Clone, Copy, Debug)]
pub(super) struct TransferProgress {
    /// The bytes before the first gap. They are never written again.
    pub prefix: u64,
    pub received: u64,
    pub size: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TransferOutcome {
    Complete,
    /// Its sender cancelled it, or has since sent the file again.
    Cancelled,
    /// Its partitions are no longer ours. Their next owner reads it from its start.
    Released,
    Abandoned,
    /// Its chunks disagree about the name, size or hash.
    Inconsistent,
}

#[derive(Debug)]
pub(super) struct Ledger {
    partitions: BTreeMap<i32, PartitionState>,
    open: BTreeMap<TransferKey, Transfer>,
    slots: u64,
    expiry_millis: i64,
    actions: VecDeque<Action>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum TransferKey {
    Verified(TransferId),
    Plain { partition: i32, name: Vec<u8> },
}

/// One partition.
#[derive(Debug)]
struct PartitionState {
    position: i64,
    /// Records before this offset have been read before, by us or by another receiver.
    replay_end: i64,
    /// Where the transfers begin that were open then, and that the replay has not reached.
    to_reopen: BTreeSet<i64>,
    /// Transfers that were published, newest first. Only a duplicate can bring more of them.
    whole: VecDeque<TransferId>,
    /// Those that ended otherwise or before this receiver. Slower partitions may well hold more of
    /// them, so a stream of small files must not push them out.
    others: VecDeque<TransferId>,
}

impl Ledger {
    pub fn new(expiry: Duration) -> Self {
        Self {
            partitions: BTreeMap::new(),
            open: BTreeMap::new(),
            slots: 0,
            expiry_millis: expiry.as_millis().try_into().unwrap_or(i64::MAX),
            actions: VecDeque::new(),
        }
    }

    /// Reading of `partition` begins, or begins again, at a checkpoint.
    pub fn start(&mut self, partition: i32, from: Checkpoint) {
        self.release(partition);
        let (position, whole, others) = (from.offset(), VecDeque::new(), from.ended.into());
        let state =
            PartitionState { position, replay_end: from.read, to_reopen: from.open, whole, others };
        self.partitions.insert(partition, state);
    }

    /// Forgets `partition`. A transfer that also lies in others stays open, and holds those back.
    pub fn release(&mut self, partition: i32) {
        self.partitions.remove(&partition);
        self.open.values_mut().for_each(|transfer| _ = transfer.firsts.remove(&partition));
        self.end_all(TransferOutcome::Released, |transfer| transfer.firsts.is_empty());
    }

    /// Whether the record at `location` has been read before.
    pub fn is_replay(&self, location: RecordOffset) -> bool {
        self.partitions
            .get(&location.partition)
            .is_some_and(|state| location.offset < state.replay_end)
    }

    /// Takes the next record of a partition, at `now` milliseconds since 1970.
    pub fn accept(&mut self, record: ChunkRecord<'_>, now: i64) {
        let ChunkRecord { location, name, chunk, .. } = record;
        let Some(state) = self.partitions.get(&location.partition) else { return };
        let is_replay = location.offset < state.replay_end;
        let may_begin = !is_replay || state.to_reopen.contains(&location.offset);
        let written_at = if record.timestamp < 0 { now } else { record.timestamp.min(now) };
        let key = match chunk {
            Chunk::Verified { label, .. } => TransferKey::Verified(label.id),
            _ => TransferKey::Plain { partition: location.partition, name: name.to_vec() },
        };

        // Only a long silence tells a plain sender's new attempt from the rest of its last one.
        if let TransferKey::Plain { .. } = key
            && !is_replay
            && self.open.get(&key).is_some_and(|it| self.is_stale(it, written_at))
        {
            self.end(&key, TransferOutcome::Abandoned);
        }
        if !self.open.contains_key(&key) && (!may_begin || self.has_ended(&key)) {
            return;
        }

        let transfer = self.open.entry(key.clone()).or_insert_with(|| {
            self.slots += 1;
            Transfer::new(StagingId(self.slots), &record)
        });
        transfer.firsts.entry(location.partition).or_insert(location.offset);
        transfer.written_at = transfer.written_at.max(written_at);
        if !is_replay {
            transfer.arrived_at = Some(now);
        }
        let (write, ending) = transfer.add(&record);
        self.actions.extend(write);
        if ending == Some(TransferOutcome::Complete) {
            self.cancel_earlier_attempts(&key);
        }
        if let Some(ending) = ending {
            self.end(&key, ending);
        }
    }

    /// Every record of `partition` before `position` has been given to [`accept`](Self::accept).
    pub fn advance(&mut self, partition: i32, position: i64) {
        if let Some(state) = self.partitions.get_mut(&partition) {
            state.position = state.position.max(position);
            state.to_reopen = state.to_reopen.split_off(&state.position);
        }
    }

    /// Whether [`expire`](Self::expire) would end anything.
    pub fn has_overdue(&self, time: i64) -> bool {
        self.open.values().any(self.overdue(time))
    }

    /// Gives up the transfers that had long been silent at `time`. All that was written before
    /// then must have been read, or a backlog or an outage would count as silence.
    pub fn expire(&mut self, time: i64) {
        self.end_all(TransferOutcome::Abandoned, self.overdue(time));
    }

    pub fn next_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    pub fn open(&self) -> impl ExactSizeIterator<Item = &Transfer> {
        self.open.values()
    }

    /// One for each partition. They are to be committed together, since a transfer may span them.
    pub fn checkpoints(&self) -> BTreeMap<i32, Checkpoint> {
        let checkpoint = |partition, state: &PartitionState| {
            let firsts = self.open.values().filter_map(|it| it.firsts.get(partition));
            let ended = [&state.others, &state.whole].map(|ids| ids.iter().take(ENDED_COMMITTED));
            Checkpoint {
                read: state.position.max(state.replay_end),
                open: firsts.chain(&state.to_reopen).copied().collect(),
                ended: ended.into_iter().flatten().copied().collect(),
            }
        };
        self.partitions.iter().map(|(number, state)| (*number, checkpoint(number, state))).collect()
    }

    fn is_stale(&self, transfer: &Transfer, time: i64) -> bool {
        time - transfer.written_at >= self.expiry_millis
    }

    fn overdue(&self, time: i64) -> impl Fn(&Transfer) -> bool + use<> {
        let (expiry, quiet) = (self.expiry_millis, self.expiry_millis.min(RECENT_CHUNK_MILLIS));
        move |it| {
            time - it.written_at >= expiry && it.arrived_at.is_none_or(|at| time - at >= quiet)
        }
    }

    fn has_ended(&self, key: &TransferKey) -> bool {
        let TransferKey::Verified(id) = key else { return false };
        self.partitions.values().any(|state| state.whole.contains(id) || state.others.contains(id))
    }

    /// What a killed sender left need not wait for its expiry, and an older version that is spread
    /// over slower partitions must not replace a newer one.
    fn cancel_earlier_attempts(&mut self, whole: &TransferKey) {
        let whole = &self.open[whole];
        let earlier = self.open.iter().filter(|(_, other)| other.is_earlier_attempt_of(whole));
        for key in earlier.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            self.end(&key, TransferOutcome::Cancelled);
        }
    }

    fn end_all(&mut self, ending: TransferOutcome, applies: impl Fn(&Transfer) -> bool) {
        let chosen = self.open.iter().filter(|(_, transfer)| applies(transfer));
        for key in chosen.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            self.end(&key, ending);
        }
    }

    fn end(&mut self, key: &TransferKey, ending: TransferOutcome) {
        let Some(transfer) = self.open.remove(key) else { return };
        for partition in transfer.firsts.keys() {
            if let (TransferKey::Verified(id), Some(state)) =
                (key, self.partitions.get_mut(partition))
            {
                let ids = if ending == TransferOutcome::Complete {
                    &mut state.whole
                } else {
                    &mut state.others
                };
                ids.truncate(ENDED_KEPT - 1);
                ids.push_front(*id);
            }
        }
        self.actions.push_back(Action::End(transfer, ending));
    }
}
