use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use fastrand::Rng;

use super::*;

type Model = BTreeMap<Vec<u8>, (Vec<u8>, i64)>;
type Changelog = Vec<(Vec<u8>, Option<Vec<u8>>)>;

const KEYS: u32 = 300;

fn key(number: u32) -> Vec<u8> {
    format!("a key with a long prefix {number}").into_bytes()
}

fn position(changelog: &Changelog) -> Position {
    Position { lineage: 7, offset: changelog.len() as i64 }
}

fn open(root: Option<&Path>, memory: usize) -> Result<Store, StoreError> {
    let directory = root.map(|root| Directory::open(root, Some("group"), 1 << 20)).transpose()?;
    Store::open(&MemoryBudget::new(memory), directory.as_ref(), "counts-0")
}

fn put(store: &mut Store, key: &[u8], value: &[u8], deadline: i64) {
    let slot = store.find(key).unwrap();
    store.put(slot, key, value, deadline);
}

fn commit(store: &mut Store, changelog: &mut Changelog) {
    while let Some((key, value)) = store.next_change(&mut Vec::new()) {
        changelog.push((key.to_vec(), value.map(<[u8]>::to_vec)));
    }
    store.commit(position(changelog), 0);
}

fn catch_up(store: &mut Store, changelog: &Changelog) {
    let missing = &changelog[store.position().map_or(0, |(at, _)| at.offset as usize)..];
    missing.iter().for_each(|(key, value)| store.restore(key, value.as_deref()).unwrap());
    store.advance(position(changelog), 0, missing.len());
}

fn contents(store: &mut Store) -> Result<Model, StoreError> {
    let mut found = Model::new();
    for key in (0..KEYS).map(key) {
        let slot = store.find(&key)?;
        found.extend(store.value(slot).map(|value| (key, (value.to_vec(), store.deadline(slot)))));
    }
    Ok(found)
}

/// Expires what is due, and checks that it comes in order and that none is missed.
fn expire(store: &mut Store, model: &mut Model, time: i64) {
    let mut key = Vec::new();
    loop {
        let earliest = model.values().map(|(_, deadline)| *deadline).min().unwrap_or(NEVER);
        assert!(store.first_deadline().unwrap() <= earliest);
        let Some(slot) = store.next_due(time, &mut key).unwrap() else {
            return assert!(earliest > time);
        };
        assert_eq!(model.remove(&key).map(|(_, deadline)| deadline), Some(earliest));
        assert!(earliest <= time);
        store.delete(slot);
    }
}

#[test]
fn a_store_equals_a_map_through_commits_rollbacks_evictions_and_restarts() {
    for seed in 0..12 {
        let (mut random, scratch) = (Rng::with_seed(seed), tempfile::tempdir().unwrap());
        let (root, memory) = match seed % 3 {
            0 => (None, 1 << 30),
            1 => (Some(scratch.path()), 1 << 30),
            _ => (Some(scratch.path()), 20_000),
        };
        let mut store = open(root, memory).unwrap();
        let (mut model, mut committed, mut changelog) = Default::default();
        let (model, committed): (&mut Model, &mut Model) = (&mut model, &mut committed);
        for time in 0..4000 {
            let key = key(random.u32(..KEYS));
            match random.u32(..400) {
                0 => {
                    drop(store);
                    store = open(root, memory).unwrap();
                    catch_up(&mut store, &changelog);
                    model.clone_from(committed);
                }
                1..3 => {
                    store.roll_back();
                    model.clone_from(committed);
                }
                kind @ 3..9 => {
                    commit(&mut store, &mut changelog);
                    committed.clone_from(model);
                    if kind == 3 {
                        store.save().unwrap();
                    }
                    store.maintain(0).unwrap();
                }
                9..12 => assert_eq!(contents(&mut store).unwrap(), *model, "seed {seed}"),
                12..20 => store.maintain(0).unwrap(),
                20..30 => expire(&mut store, model, time),
                30..100 => {
                    let slot = store.find(&key).unwrap();
                    store.delete(slot);
                    model.remove(&key);
                }
                _ => {
                    let value = vec![random.u8(..); random.usize(..300)];
                    let deadline =
                        if random.u8(..4) == 0 { NEVER } else { time + random.i64(..900).max(0) };
                    put(&mut store, &key, &value, deadline);
                    model.insert(key, (value, deadline));
                }
            }
        }
        assert_eq!(contents(&mut store).unwrap(), *model, "seed {seed}");
        assert_eq!(store.usage().disk > 0, root.is_some(), "seed {seed}");
    }
}

#[test]
fn a_key_is_logged_once_a_commit_and_not_at_all_if_it_came_and_went() {
    let (mut store, mut changelog) = (open(None, 1 << 20).unwrap(), Changelog::new());
    (0..100).for_each(|length| put(&mut store, b"grows", &vec![0; length], NEVER));
    put(&mut store, b"brief", b"", 5);
    let slot = store.find(b"brief").unwrap();
    store.delete(slot);
    commit(&mut store, &mut changelog);
    assert_eq!((changelog.len(), store.take_growth()), (1, 1));
}

#[test]
fn without_a_directory_the_limit_is_an_error() {
    let mut store = open(None, 10_000).unwrap();
    (0..KEYS).for_each(|number| put(&mut store, &key(number), b"value", NEVER));
    assert!(store.usage().memory > 15_000 && store.wants_commit());
    commit(&mut store, &mut Changelog::new());
    assert!(matches!(store.maintain(0), Err(StoreError::OutOfMemory(10_000))));
}

#[test]
fn two_processes_share_a_root_without_sharing_a_database() {
    let scratch = tempfile::tempdir().unwrap();
    let both = [0, 1].map(|_| Directory::open(scratch.path(), Some("group"), 0).unwrap());
    assert_eq!(both.each_ref().map(|it| it.path().file_name().unwrap()), ["group-0", "group-1"]);
}

fn files(directory: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    let mut all: Vec<_> =
        paths.flat_map(|it| if it.is_dir() { files(&it) } else { vec![it] }).collect();
    all.sort();
    all
}

#[test]
fn damage_to_any_file_is_never_read_as_state() {
    let (mut random, mut rebuilt) = (Rng::with_seed(1), 0);
    for round in 0..45 {
        let (scratch, mut changelog) = (tempfile::tempdir().unwrap(), Changelog::new());
        let mut store = open(Some(scratch.path()), 1 << 30).unwrap();
        for version in 0..2 {
            let keys = (0..KEYS).step_by(version + 1);
            keys.for_each(|number| put(&mut store, &key(number), &[version as u8; 40], 5));
            commit(&mut store, &mut changelog);
            store.save().unwrap();
        }
        let expected = contents(&mut store).unwrap();
        drop(store);

        let all = files(scratch.path());
        let victim = &all[round / 3 % all.len()];
        let mut bytes = std::fs::read(victim).unwrap();
        let at = random.usize(..bytes.len().clamp(1, 1 << 16));
        match round % 3 {
            0 => std::fs::remove_file(victim).unwrap(),
            1 => std::fs::write(victim, &bytes[..at]).unwrap(),
            _ => {
                bytes.iter_mut().skip(at).take(8).for_each(|byte| *byte ^= 0x5a);
                std::fs::write(victim, bytes).unwrap();
            }
        }
        let mut read = || {
            let mut store = open(Some(scratch.path()), 1 << 30)?;
            rebuilt += usize::from(store.position().is_none());
            catch_up(&mut store, &changelog);
            contents(&mut store)
        };
        let found = match read() {
            Err(StoreError::Damaged(..)) => read(),
            outcome => outcome,
        };
        assert!(found.unwrap() == expected, "round {round}: {}", victim.display());
    }
    assert!(rebuilt > 10, "the damage was noticed only {rebuilt} times");
}

#[test]
fn a_directory_of_version_1_opens() {
    // The entries `a`, with no deadline, and `b`, which is due at 5; the position; and b's timer.
    const KEYSPACE: [(&[u8], &[u8]); 4] = [
        (b"ea", b"\x01\x00one"),
        (b"eb", b"\x01\x01\x0atwo"),
        (b"p", b"\x07\x04\x12t"),
        (b"t\x80\0\0\0\0\0\0\x05b", b""),
    ];
    let root = tempfile::tempdir().unwrap();
    let own = root.path().join("group-0");
    {
        let database = fjall::Database::builder(own.join("data")).open().unwrap();
        let keyspace = database.keyspace("counts-0", Default::default).unwrap();
        KEYSPACE.iter().for_each(|(key, value)| keyspace.insert(*key, *value).unwrap());
    }
    std::fs::write(own.join("format"), "kajaq state 1\n").unwrap();
    let mut store = open(Some(root.path()), 1 << 20).unwrap();
    assert_eq!(store.position(), Some((Position { lineage: 7, offset: 2 }, 9)));
    let (mut key, lasting) = (Vec::new(), store.find(b"a").unwrap());
    assert_eq!((store.value(lasting), store.deadline(lasting)), (Some(&b"one"[..]), NEVER));
    assert!(store.next_due(4, &mut key).unwrap().is_none());
    let due = store.next_due(5, &mut key).unwrap().unwrap();
    assert_eq!((&key[..], store.value(due)), (&b"b"[..], Some(&b"two"[..])));
}
