//! The producer's state machines under thousands of seeded fault schedules.

mod broker;
mod world;

use std::collections::HashSet;

use self::broker::POISON;
use self::world::{DelayedRequest, World};
use super::sequence::ProducerIdAndEpoch;
use super::transaction::{Protocol, Transaction};
use crate::client::{Compression, Config};

const SEEDS: u64 = 1500;

/// What the senders were told, over all seeds, to show that the schedules reach each case.
#[derive(Debug, Default)]
struct Reported {
    written: usize,
    not_written: usize,
    perhaps_written: usize,
}

fn load(world: &mut World, records: usize) {
    let mut sent = 0;
    while sent < records && world.state.check_open().is_ok() {
        if world.random.u8(..3) == 0 {
            world.send();
            sent += 1;
        }
        world.step();
    }
}

/// Checks the logs against what each sender was told, and returns the records that failed.
fn check(world: &mut World, seed: u64, reported: &mut Reported) -> HashSet<u32> {
    world.settle();
    while !world.delayed_requests.is_empty() {
        world.deliver_delayed_request();
    }
    let logs = &world.broker.logs;
    let mut failed = HashSet::new();
    for (number, reply) in (1..).zip(&mut world.replies) {
        let outcome = reply.try_recv().unwrap();
        failed.extend(outcome.is_err().then_some(number));
        match outcome {
            Ok(receipt) => {
                let stored = logs[&(receipt.partition as usize)][receipt.offset.unwrap() as usize];
                assert_eq!(stored, number, "seed {seed}: acknowledged, but not at its offset");
                reported.written += 1;
            }
            Err(error) if error.may_be_written() => reported.perhaps_written += 1,
            Err(error) => {
                let stored = logs.values().any(|log| log.contains(&number));
                assert!(!stored, "seed {seed}: {number} is in the log, but {error}");
                reported.not_written += 1;
            }
        }
    }
    for log in logs.values() {
        assert_eq!(log.iter().collect::<HashSet<_>>().len(), log.len(), "seed {seed}: {log:?}");
        // A new epoch fences the late copy of a record that failed. A new id cannot.
        let ordered = |number: &&u32| !(world.epochs_run_out && failed.contains(number));
        assert!(log.iter().filter(ordered).is_sorted(), "seed {seed}: reordered in {log:?}");
    }
    failed
}

fn run_idempotent(seed: u64, timeout: &str, reported: &mut Reported) -> HashSet<u32> {
    let codec = if seed.is_multiple_of(50) { Compression::Snappy } else { Compression::None };
    let config = Config::new("model").compression(codec).set("message.timeout.ms", timeout);
    let mut world = World::new(seed, config.unwrap());
    world.broker.strict = seed.is_multiple_of(3);
    world.epochs_run_out = seed.is_multiple_of(5);
    load(&mut world, 50);
    if seed.is_multiple_of(2) {
        world.idle();
        if world.broker.strict && timeout == "0" {
            // Once such a broker has forgotten the producer, a batch in doubt cannot be resent.
            world.fault_rate = 0;
        }
    }
    load(&mut world, 30);
    check(&mut world, seed, reported)
}

#[test]
fn with_no_timeout_every_good_record_is_written_once_and_in_order() {
    for seed in 0..SEEDS {
        let failed = run_idempotent(seed, "0", &mut Reported::default());
        assert_eq!(failed, HashSet::from([POISON, 2 * POISON]), "seed {seed}");
    }
}

#[test]
fn with_timeouts_nothing_is_repeated_reordered_or_misreported() {
    let mut reported = Reported::default();
    for seed in 0..SEEDS {
        run_idempotent(seed, "400", &mut reported);
    }
    assert!(
        reported.written.min(reported.not_written).min(reported.perhaps_written) > 1000,
        "{reported:?}"
    );
}

fn transaction(world: &mut World) -> &mut Transaction {
    world.state.transaction.as_mut().unwrap()
}

fn adopt_epoch(world: &mut World) {
    world.state.id_and_epoch =
        Some(ProducerIdAndEpoch { id: 1, epoch: world.broker.coordinator.epoch });
}

/// Runs one transaction as `transactional.rs` does, and says whether it committed.
fn run_transaction(world: &mut World, protocol: Protocol) -> bool {
    if transaction(world).needs_epoch_bump().unwrap() {
        world.broker.coordinator.epoch += 1;
        adopt_epoch(world);
        transaction(world).initialised(protocol);
    }
    transaction(world).begin();
    let records = world.random.usize(..15);
    load(world, records);
    let mut commit = world.random.u8(..4) > 0 && transaction(world).start_commit().is_ok();
    let mut started = false;
    if commit {
        world.state.close_batches();
        world.settle();
        let decision = transaction(world).decide_commit();
        (commit, started) = (decision.is_ok(), decision.unwrap_or(false));
    }
    if !commit {
        transaction(world).start_abort().unwrap();
        world.settle();
        started = transaction(world).decide_abort().unwrap();
    }
    if started {
        let epoch = world.state.id_and_epoch.unwrap().epoch;
        if world.is_faulty() {
            world.delayed_requests.push_back(DelayedRequest::End { epoch, commit });
            transaction(world).note_unanswered_request();
        }
        world.broker.coordinator.end(epoch, commit);
        adopt_epoch(world);
    }
    transaction(world).finish(Ok(started && protocol == Protocol::V2)).unwrap();
    commit
}

#[test]
fn exactly_the_records_of_committed_transactions_become_visible() {
    let mut visible = 0;
    for seed in 0..SEEDS {
        let timeout = if seed.is_multiple_of(3) { "400" } else { "0" };
        let config = Config::new("model").transactional_id("t").set("message.timeout.ms", timeout);
        let mut config = config.unwrap();
        let tolerant = seed.is_multiple_of(5);
        config.settings.extras.tolerate_refusals = tolerant;
        let protocol = if seed.is_multiple_of(2) { Protocol::V1 } else { Protocol::V2 };
        let mut world = World::new(seed, config);
        world.broker.coordinator.v2 = protocol == Protocol::V2;
        adopt_epoch(&mut world);
        transaction(&mut world).initialised(protocol);

        let mut expected = HashSet::new();
        for _ in 0..8 {
            let first = world.replies.len() as u32 + 1;
            if run_transaction(&mut world, protocol) {
                let numbers = first..=world.replies.len() as u32;
                expected.extend(numbers.filter(|number| !(tolerant && number % POISON == 0)));
            }
        }
        check(&mut world, seed, &mut Reported::default());
        assert_eq!(world.broker.coordinator.committed, expected, "seed {seed}");
        visible += expected.len();
    }
    assert!(visible > 20_000, "{visible}");
}
