//! Windows through two and three repartitionings on real Kafka, judged by SQL queries.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{scope, sleep};
use std::time::Duration;

use kajaq_testcontainers::{Kafka, wait_for, wait_until};

use super::directory::Damage;
use super::fleet::{self, Fleet};
use super::oracle::Query;
use super::orders::{Orders, PARTITIONS};
use crate::pipeline::harness::{MODES, side_by_side};

const SESSION_MILLIS: u64 = 2000;
const TRANSACTION_MILLIS: u64 = 4000;

/// Three processes get one whole partition after another, the worst interleaving there is. Then one
/// process, with all its state in memory, reads them all at once.
fn compare_one_and_three(query: Query, seed: u64, count: usize) {
    let kafka = Kafka::shared();
    let from = kafka.topic("orders", PARTITIONS);
    let three = Fleet::start(fleet::job(kafka, &from, query, "exactly_once"), query, 3);
    three.job.await_members(3);
    let mut orders = Orders::new(seed);
    let mut records = [orders.take(count), orders.closers()].concat();
    records.sort_by_key(|record| record.partition);
    for partition in records.chunk_by(|one, next| one.partition == next.partition) {
        three.job.feed(partition);
    }
    assert_eq!(three.judge().repeated, 0);

    let one = fleet::job(kafka, &from, query, "at_least_once");
    one.run(0);
    let verdict = query.expect(&kafka.kcat().consume(&from)).check(&one.results());
    assert!(verdict.keeps("exactly_once"), "{query:?}: {verdict}");
}

#[test]
fn one_and_three_processes_give_what_sql_gives_for_tumbling_windows() {
    compare_one_and_three(Query::Tumbling, 1, 4000);
}

#[test]
fn one_and_three_processes_give_what_sql_gives_after_dedupe() {
    compare_one_and_three(Query::Deduped, 2, 4000);
}

#[test]
fn one_and_three_processes_give_what_sql_gives_for_sessions() {
    compare_one_and_three(Query::Sessions, 3, 4000);
}

#[test]
#[ignore = "long: run by .ci/full"]
fn long_one_and_three_processes_give_what_sql_gives() {
    (10..).zip(Query::ALL).for_each(|(seed, query)| compare_one_and_three(query, seed, 60_000));
}

/// Brokers restart in the chaos test, which has replicas. Without them, Kafka can drop the markers of
/// any client's transaction: see `docs/reference/guarantees.md`.
#[derive(Clone, Copy, Debug)]
enum Trouble {
    /// `kill -9` of one process, and what then happens to its directory.
    Kill(Option<Damage>),
    KillAll,
    /// SIGTERM, and then a new process.
    Restart,
    /// SIGSTOP, for so many milliseconds.
    Freeze(u64),
}

fn disturb(fleet: &mut Fleet<'_>, trouble: Trouble, victim: usize, random: &mut fastrand::Rng) {
    let Fleet { job, processes, directories, .. } = fleet;
    let mut replace = |victim: usize, signal, damage: Option<Damage>| {
        let (kajaq, directory) = (&mut processes[victim], &directories[victim]);
        kajaq.process.signal(signal);
        wait_for("a process to end", || kajaq.process.try_wait().unwrap());
        assert!(!kajaq.log().contains("panicked"));
        if let Some(damage) = damage {
            assert!(directory.damage(damage, random), "there is nothing to {damage:?}");
        }
        *kajaq = fleet::start_in(job, directory);
    };
    match trouble {
        Trouble::Kill(damage) => replace(victim, "KILL", damage),
        Trouble::KillAll => (0..3).for_each(|victim| replace(victim, "KILL", None)),
        Trouble::Restart => replace(victim, "TERM", None),
        Trouble::Freeze(millis) => {
            processes[victim].process.signal("STOP");
            sleep(Duration::from_millis(millis));
            processes[victim].process.signal("CONT");
        }
    }
}

/// Waits until all three processes have partitions and a new result is committed, so that every
/// fault meets a pipeline that is at work from end to end.
fn await_results(fleet: &mut Fleet<'_>) {
    fleet.processes.iter().for_each(|kajaq| kajaq.await_log("serving"));
    fleet.job.await_members(3);
    let (java, to) = (fleet.job.kafka.java(), fleet.job.to.clone());
    let before = java.consume(&to).len();
    wait_until("results between faults", || {
        fleet.assert_alive();
        sleep(Duration::from_millis(200));
        java.consume(&to).len() > before
    });
}

/// Orders keep coming while the faults strike.
fn endure(kafka: &Kafka, query: Query, mode: &str, seed: u64, troubles: &[Trouble]) {
    let from = kafka.topic("orders", PARTITIONS);
    let job = fleet::job(kafka, &from, query, mode).set("input/kafka/commit_period", "200ms");
    let job = fleet::with_timeouts(job, SESSION_MILLIS, TRANSACTION_MILLIS);
    let (mut fleet, mut orders) = (Fleet::start(job, query, 3), Orders::new(seed));
    let (mut random, is_over) = (fastrand::Rng::with_seed(seed), AtomicBool::new(false));
    scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Ordering::Relaxed) {
                kafka.java().produce(&from, &orders.take(100));
                sleep(Duration::from_millis(200));
            }
        });
        let striking = scope.spawn(|| {
            // The same victim, so that a stale directory has an earlier one to go back to.
            let victim = random.usize(..3);
            for trouble in troubles {
                await_results(&mut fleet);
                sleep(Duration::from_millis(random.u64(..400)));
                println!("{query:?}, {mode}: {trouble:?}");
                disturb(&mut fleet, *trouble, victim, &mut random);
            }
        });
        let outcome = striking.join();
        is_over.store(true, Ordering::Relaxed);
        outcome.unwrap();
    });
    fleet.job.feed(&orders.closers());
    println!("{query:?}, {mode}: {}", fleet.judge());
}

#[test]
fn results_stay_those_of_sql_through_kills_freezes_and_damaged_directories() {
    use Trouble::*;
    side_by_side(&MODES, |mode| {
        let (query, troubles) = match mode {
            "exactly_once" => (Query::Deduped, [Kill(Some(Damage::Corrupt)), Kill(None)]),
            _ => (Query::Sessions, [Kill(Some(Damage::Delete)), Freeze(SESSION_MILLIS + 1000)]),
        };
        endure(Kafka::shared(), query, mode, 4, &troubles);
    });
}

#[test]
#[ignore = "long: run by .ci/full"]
fn long_results_stay_those_of_sql_through_every_fault() {
    use Damage::*;
    use Trouble::*;
    let kafka = Kafka::builder().start();
    let cases = Query::ALL.into_iter().flat_map(|query| MODES.map(|mode| (query, mode)));
    for (seed, (query, mode)) in (20..).zip(cases) {
        let mut troubles =
            [None, Some(Corrupt), Some(CorruptOne), Some(Truncate), Some(Stale)].map(Kill).to_vec();
        troubles.extend([500, SESSION_MILLIS + 1000, TRANSACTION_MILLIS + 2000].map(Freeze));
        troubles.extend([KillAll, Restart]);
        fastrand::Rng::with_seed(seed).shuffle(&mut troubles);
        troubles.insert(0, Kill(Some(Delete)));
        endure(&kafka, query, mode, seed, &troubles);
    }
}
