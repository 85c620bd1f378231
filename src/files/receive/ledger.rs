//! The receiver's bookkeeping: records and the time go in, actions and checkpoints come out.
//!
//! It does no I/O. A checkpoint may be committed once every action before it is durable.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use super::checkpoint::Checkpoint;
use super::transfer::{Place, Slot, Transfer};
use crate::files::chunk::{Chunk, TransferId};

/// How many ended transfers of either sort each partition remembers, and how many of those it commits.
const REMEMBERED: usize = 1024;
const COMMITTED: usize = 64;

/// A transfer is not abandoned while chunks arrive this often, whatever the sender's clock says.
const LIVELY_MILLIS: i64 = 60_000;

/// One record.
#[derive(Clone, Copy, Debug)]
pub(super) struct Arrival<'a> {
    pub place: Place,
    pub timestamp: i64,
    pub name: &'a [u8],
    pub chunk: Chunk,
}

#[derive(Debug)]
pub(super) enum Action {
    /// Write the record's value, but for its first `skip` bytes, at `position`.
    Write { slot: Slot, position: u64, skip: usize, standing: Standing },
    /// Stop keeping the transfer, and publish it if it is [`Ending::Whole`].
    End(Transfer, Ending),
}

/// How far a transfer is.
#[derive(Clone, Copy, Debug)]
pub(super) struct Standing {
    /// The bytes before the first gap. They are never written again.
    pub prefix: u64,
    pub received: u64,
    pub size: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ending {
    Whole,
    /// Its sender withdrew it, or has since sent the file again.
    Withdrawn,
    /// Its partitions are no longer ours. Their next owner reads it from its start.
    Released,
    Abandoned,
    /// Its chunks disagree about the name, size or hash.
    Contradictory,
}

#[derive(Debug)]
pub(super) struct Ledger {
    lanes: BTreeMap<i32, Lane>,
    open: BTreeMap<Identity, Transfer>,
    slots: u64,
    expiry_millis: i64,
    actions: VecDeque<Action>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Identity {
    Labelled(TransferId),
    Plain { partition: i32, name: Vec<u8> },
}

/// One partition.
#[derive(Debug)]
struct Lane {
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
            lanes: BTreeMap::new(),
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
        let lane = Lane { position, replay_end: from.read, to_reopen: from.open, whole, others };
        self.lanes.insert(partition, lane);
    }

    /// Forgets `partition`. A transfer that also lies in others stays open, and holds those back.
    pub fn release(&mut self, partition: i32) {
        self.lanes.remove(&partition);
        self.open.values_mut().for_each(|transfer| _ = transfer.firsts.remove(&partition));
        self.end_all(Ending::Released, |transfer| transfer.firsts.is_empty());
    }

    /// Whether the record at `place` has been read before.
    pub fn is_replay(&self, place: Place) -> bool {
        self.lanes.get(&place.partition).is_some_and(|lane| place.offset < lane.replay_end)
    }

    /// Takes the next record of a partition, at `now` milliseconds since 1970.
    pub fn accept(&mut self, arrival: Arrival<'_>, now: i64) {
        let Arrival { place, name, chunk, .. } = arrival;
        let Some(lane) = self.lanes.get(&place.partition) else { return };
        let is_replay = place.offset < lane.replay_end;
        let may_begin = !is_replay || lane.to_reopen.contains(&place.offset);
        let written_at = if arrival.timestamp < 0 { now } else { arrival.timestamp.min(now) };
        let identity = match chunk {
            Chunk::Labelled { label, .. } => Identity::Labelled(label.id),
            _ => Identity::Plain { partition: place.partition, name: name.to_vec() },
        };

        // Only a long silence tells a plain sender's new attempt from the rest of its last one.
        if let Identity::Plain { .. } = identity
            && !is_replay
            && self.open.get(&identity).is_some_and(|it| self.is_stale(it, written_at))
        {
            self.end(&identity, Ending::Abandoned);
        }
        if !self.open.contains_key(&identity) && (!may_begin || self.has_ended(&identity)) {
            return;
        }

        let transfer = self.open.entry(identity.clone()).or_insert_with(|| {
            self.slots += 1;
            Transfer::new(Slot(self.slots), &arrival)
        });
        transfer.firsts.entry(place.partition).or_insert(place.offset);
        transfer.written_at = transfer.written_at.max(written_at);
        if !is_replay {
            transfer.arrived_at = Some(now);
        }
        let (write, ending) = transfer.add(&arrival);
        self.actions.extend(write);
        if ending == Some(Ending::Whole) {
            self.withdraw_forerunners(&identity);
        }
        if let Some(ending) = ending {
            self.end(&identity, ending);
        }
    }

    /// Every record of `partition` before `position` has been given to [`accept`](Self::accept).
    pub fn advance(&mut self, partition: i32, position: i64) {
        if let Some(lane) = self.lanes.get_mut(&partition) {
            lane.position = lane.position.max(position);
            lane.to_reopen = lane.to_reopen.split_off(&lane.position);
        }
    }

    /// Whether [`expire`](Self::expire) would end anything.
    pub fn has_overdue(&self, time: i64) -> bool {
        self.open.values().any(self.overdue(time))
    }

    /// Gives up the transfers that had long been silent at `time`. All that was written before
    /// then must have been read, or a backlog or an outage would count as silence.
    pub fn expire(&mut self, time: i64) {
        self.end_all(Ending::Abandoned, self.overdue(time));
    }

    pub fn next_action(&mut self) -> Option<Action> {
        self.actions.pop_front()
    }

    pub fn open(&self) -> impl ExactSizeIterator<Item = &Transfer> {
        self.open.values()
    }

    /// One for each partition. They are to be committed together, since a transfer may span them.
    pub fn checkpoints(&self) -> BTreeMap<i32, Checkpoint> {
        let checkpoint = |partition, lane: &Lane| {
            let firsts = self.open.values().filter_map(|it| it.firsts.get(partition));
            let ended = [&lane.others, &lane.whole].map(|ids| ids.iter().take(COMMITTED));
            Checkpoint {
                read: lane.position.max(lane.replay_end),
                open: firsts.chain(&lane.to_reopen).copied().collect(),
                ended: ended.into_iter().flatten().copied().collect(),
            }
        };
        self.lanes.iter().map(|(number, lane)| (*number, checkpoint(number, lane))).collect()
    }

    fn is_stale(&self, transfer: &Transfer, time: i64) -> bool {
        time - transfer.written_at >= self.expiry_millis
    }

    fn overdue(&self, time: i64) -> impl Fn(&Transfer) -> bool + use<> {
        let (expiry, quiet) = (self.expiry_millis, self.expiry_millis.min(LIVELY_MILLIS));
        move |it| {
            time - it.written_at >= expiry && it.arrived_at.is_none_or(|at| time - at >= quiet)
        }
    }

    fn has_ended(&self, identity: &Identity) -> bool {
        let Identity::Labelled(id) = identity else { return false };
        self.lanes.values().any(|lane| lane.whole.contains(id) || lane.others.contains(id))
    }

    /// What a killed sender left need not wait for its expiry, and an older version that is spread
    /// over slower partitions must not replace a newer one.
    fn withdraw_forerunners(&mut self, whole: &Identity) {
        let whole = &self.open[whole];
        let forerunners = self.open.iter().filter(|(_, other)| other.is_forerunner_of(whole));
        for identity in forerunners.map(|(identity, _)| identity.clone()).collect::<Vec<_>>() {
            self.end(&identity, Ending::Withdrawn);
        }
    }

    fn end_all(&mut self, ending: Ending, applies: impl Fn(&Transfer) -> bool) {
        let chosen = self.open.iter().filter(|(_, transfer)| applies(transfer));
        for identity in chosen.map(|(identity, _)| identity.clone()).collect::<Vec<_>>() {
            self.end(&identity, ending);
        }
    }

    fn end(&mut self, identity: &Identity, ending: Ending) {
        let Some(transfer) = self.open.remove(identity) else { return };
        for partition in transfer.firsts.keys() {
            if let (Identity::Labelled(id), Some(lane)) = (identity, self.lanes.get_mut(partition))
            {
                let ids = if ending == Ending::Whole { &mut lane.whole } else { &mut lane.others };
                ids.truncate(REMEMBERED - 1);
                ids.push_front(*id);
            }
        }
        self.actions.push_back(Action::End(transfer, ending));
    }
}
