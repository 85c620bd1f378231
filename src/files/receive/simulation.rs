//! The ledger against seeded logs, with crashes, rebalances and commits at random moments.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use fastrand::Rng;

use super::checkpoint::Checkpoint;
use super::ledger::{Action, ChunkRecord, Ledger, TransferOutcome};
use super::transfer::{RecordOffset, StagingId};
use crate::files::chunk::{Chunk, ChunkHeaders, Hex};

const PARTITIONS: usize = 3;
const HOUR: i64 = 3_600_000;

#[derive(Clone, Debug)]
struct Entry {
    name: String,
    chunk: Chunk,
    value: Vec<u8>,
    timestamp: i64,
}

/// A topic, its group's commits, and a receiver whose disk is a map.
struct World {
    logs: [Vec<Entry>; PARTITIONS],
    commits: [(i64, String); PARTITIONS],
    positions: [usize; PARTITIONS],
    ledger: Ledger,
    staged: BTreeMap<StagingId, Vec<u8>>,
    published: Vec<(String, Vec<u8>)>,
    /// How many of `published` came before the latest commit.
    committed: usize,
    /// Which of `published` no crash has since undone the record of.
    counted: Vec<usize>,
    abandoned: Vec<String>,
}

impl World {
    fn new(logs: [Vec<Entry>; PARTITIONS]) -> Self {
        let mut world = Self {
            logs,
            commits: Default::default(),
            positions: Default::default(),
            ledger: Ledger::new(Duration::ZERO),
            staged: BTreeMap::new(),
            published: Vec::new(),
            committed: 0,
            counted: Vec::new(),
            abandoned: Vec::new(),
        };
        world.crash();
        world
    }

    /// The next receiver has another disk, and knows only the commits.
    fn crash(&mut self) {
        self.ledger = Ledger::new(Duration::from_secs(3600));
        self.staged.clear();
        self.counted.retain(|index| *index < self.committed);
        (0..PARTITIONS).for_each(|partition| self.restart(partition));
    }

    fn restart(&mut self, partition: usize) {
        let (offset, metadata) = &self.commits[partition];
        self.positions[partition] = *offset as usize;
        self.ledger.start(partition as i32, Checkpoint::parse(*offset, metadata).unwrap());
        self.act(&[]);
    }

    fn commit(&mut self) {
        for (partition, checkpoint) in self.ledger.checkpoints() {
            self.commits[partition as usize] =
                (checkpoint.offset(), checkpoint.metadata().unwrap());
        }
        self.committed = self.published.len();
    }

    fn read(&mut self, partition: usize) {
        let offset = self.positions[partition];
        let Some(entry) = self.logs[partition].get(offset).cloned() else { return };
        let location = RecordOffset { partition: partition as i32, offset: offset as i64 };
        let (name, Entry { chunk, timestamp, .. }) = (entry.name.as_bytes(), entry.clone());
        self.ledger.accept(ChunkRecord { location, timestamp, name, chunk }, timestamp);
        self.ledger.advance(location.partition, location.offset + 1);
        self.positions[partition] += 1;
        self.act(&entry.value);
    }

    fn read_all(&mut self) {
        for partition in 0..PARTITIONS {
            (0..self.logs[partition].len()).for_each(|_| self.read(partition));
        }
    }

    fn expire(&mut self, time: i64) {
        self.ledger.expire(time);
        self.act(&[]);
    }

    fn act(&mut self, value: &[u8]) {
        while let Some(action) = self.ledger.next_action() {
            match action {
                Action::Write { slot, position, skip, .. } => {
                    let (file, bytes) = (self.staged.entry(slot).or_default(), &value[skip..]);
                    let end = position as usize + bytes.len();
                    file.resize(file.len().max(end), 0);
                    file[position as usize..end].copy_from_slice(bytes);
                }
                Action::End(transfer, ending) => {
                    let bytes = self.staged.remove(&transfer.slot).unwrap_or_default();
                    let name = String::from_utf8(transfer.name).unwrap();
                    assert_ne!(ending, TransferOutcome::Inconsistent);
                    if ending == TransferOutcome::Complete {
                        self.counted.push(self.published.len());
                        self.published.push((name, bytes));
                    } else if ending == TransferOutcome::Abandoned {
                        self.abandoned.push(name);
                    }
                }
            }
        }
    }
}

fn verified(id: u8, name: &str, content: &[u8], step: usize) -> Vec<Entry> {
    let entry = |position: usize| {
        let value = content[position..content.len().min(position + step)].to_vec();
        let digest = (position + step >= content.len()).then_some(Hex([id; 32]));
        let (id, size, position) = (Hex([id; 8]), content.len() as u64, position as u64);
        let label = ChunkHeaders { id, source: None, size, position, digest, is_cancelled: false };
        let chunk = Chunk::Verified { label, length: value.len() as u64 };
        Entry { name: name.into(), chunk, value, timestamp: 0 }
    };
    (0..content.len().max(1)).step_by(step).map(entry).collect()
}

fn plain(name: &str, content: &[u8], step: usize) -> Vec<Entry> {
    let entry =
        |chunk, value: &[u8]| Entry { name: name.into(), chunk, value: value.into(), timestamp: 0 };
    let values = content.chunks(step).chain([&[][..]]);
    let chunks = values.map(|value| entry(Chunk::Plain { length: value.len() as u64 }, value));
    chunks.chain([entry(Chunk::PlainEnd, &[])]).collect()
}

/// A name and its content.
type File = (String, Vec<u8>);

/// Logs of interleaved senders of every kind, the files that must come of them, and the names of
/// those that never end.
fn scenario(random: &mut Rng) -> (World, Vec<File>, Vec<String>) {
    let (mut senders, mut files, mut unfinished) = (Vec::new(), Vec::new(), Vec::new());
    for id in 0..random.u8(1..12) {
        let content: Vec<u8> = (0..random.usize(..12)).map(|_| random.u8(1..)).collect();
        let (kind, step) = (random.usize(..6), random.usize(1..5));
        let name = if kind == 0 { format!("plain{id}") } else { format!("{}", random.u8(..3)) };
        let mut entries = verified(id, &name, &content, step);
        match kind {
            0 => {
                entries = [plain(&name, b"old", step), plain(&name, &content, step)].concat();
                files.push((name.clone(), b"old".into()));
            }
            1 if entries.len() > 1 => {
                entries.remove(random.usize(..entries.len()));
                unfinished.push(name.clone());
            }
            2 | 3 => {
                entries.extend(verified(id, &name, &content, random.usize(1..5)));
                random.shuffle(&mut entries);
            }
            _ => {}
        }
        if kind != 1 || content.len() <= step {
            files.push((name, content));
        }
        let partition = (kind == 0 || random.bool()).then(|| random.usize(..PARTITIONS));
        senders.push((partition, VecDeque::from(entries)));
    }
    let mut logs: [Vec<Entry>; PARTITIONS] = Default::default();
    while !senders.is_empty() {
        let chosen = random.usize(..senders.len());
        let (partition, entries) = &mut senders[chosen];
        logs[partition.unwrap_or(random.usize(..PARTITIONS))].extend(entries.pop_front());
        senders.retain(|(_, entries)| !entries.is_empty());
    }
    files.sort();
    unfinished.sort();
    (World::new(logs), files, unfinished)
}

#[test]
fn crashes_and_rebalances_lose_nothing_and_repeat_only_what_was_not_committed() {
    for seed in 0..3000 {
        let random = &mut Rng::with_seed(seed);
        let (mut world, files, unfinished) = scenario(random);
        for _ in 0..random.usize(..300) {
            match random.usize(..20) {
                0 => world.crash(),
                1 => {
                    world.commit();
                    world.restart(random.usize(..PARTITIONS));
                }
                2..5 => world.commit(),
                _ => world.read(random.usize(..PARTITIONS)),
            }
        }
        world.read_all();
        let known: BTreeSet<_> = files.iter().collect();
        assert!(world.published.iter().all(|file| known.contains(file)), "seed {seed}: torn");
        let mut counted: Vec<_> =
            world.counted.iter().map(|at| world.published[*at].clone()).collect();
        counted.sort();
        assert_eq!(counted, files, "seed {seed}");

        world.expire(HOUR);
        world.abandoned.sort();
        assert_eq!(world.abandoned, unfinished, "seed {seed}");
        world.commit();
        let ends = world.logs.each_ref().map(|log| log.len() as i64);
        assert_eq!(world.commits.each_ref().map(|commit| commit.0), ends, "seed {seed}");
        assert!(world.staged.is_empty(), "seed {seed}");
    }
}

#[test]
fn a_transfer_expires_by_its_timestamps_even_across_restarts() {
    let mut world = World::new([verified(1, "a", b"abc", 1)[..2].to_vec(), vec![], vec![]]);
    world.read_all();
    world.commit();
    world.crash();
    world.read_all();
    assert!(!world.ledger.has_overdue(HOUR - 1) && world.ledger.has_overdue(HOUR));
    world.expire(HOUR);
    assert_eq!(world.abandoned, ["a"]);
}

#[test]
fn a_plain_file_sent_again_after_a_long_silence_is_not_added_to_the_first_attempt() {
    let again = plain("a", b"abc", 1).into_iter().map(|it| Entry { timestamp: HOUR, ..it });
    let log = plain("a", b"abc", 1).into_iter().take(2).chain(again).collect();
    let mut world = World::new([log, vec![], vec![]]);
    world.read_all();
    assert_eq!(world.published, [("a".into(), b"abc".into())]);
    assert_eq!(world.abandoned, ["a"]);
}

#[test]
fn an_older_version_on_a_slow_partition_does_not_replace_a_newer_one() {
    let mut entries = [verified(1, "a", b"old", 2), verified(2, "a", b"n", 2)].concat();
    for entry in &mut entries {
        if let Chunk::Verified { label, .. } = &mut entry.chunk {
            label.source = Some(Hex([9; 8]));
        }
    }
    let late = entries.remove(1);
    entries.extend((3..200).flat_map(|id| verified(id, "small", b"s", 1)));
    let mut world = World::new([entries, vec![late], vec![]]);
    (0..200).for_each(|_| world.read(0));
    world.commit();
    world.crash();
    world.read_all();
    world.published.retain(|(name, _)| name == "a");
    assert_eq!(world.published, [("a".into(), b"n".into())]);
    assert_eq!(world.ledger.open().len(), 0);
}
