//! Several coordinators in one group, under seeded faults and in simulated time.
//!
//! Every run checks that nothing is lost, that exactly-once repeats nothing, that records first
//! arrive in order, and that the group catches up once the faults have ended.

mod cluster;
pub(super) mod process;

use std::collections::HashSet;
use std::time::{Duration, Instant};

use fastrand::Rng;

use self::cluster::{Cluster, PARTITIONS, Record, has_result};
use self::process::{Process, Step};
use super::{Settings, SourceInfo};
use crate::pipeline::delivery::Delivery;
use crate::pipeline::error::ErrorKind;

const RECORD_BYTES: usize = 1000;
const RECORDS_PER_PARTITION: i64 = 300;
const TRANSACTION_TIMEOUT: Duration = Duration::from_secs(2);
const FAULTS_END: Duration = Duration::from_secs(20);
const DEADLINE: Duration = Duration::from_secs(400);
const DELIVERIES: [Delivery; 2] = [Delivery::AtLeastOnce, Delivery::ExactlyOnce];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    Join,
    Signal,
    Crash,
    /// It lasts longer than the session.
    Freeze,
    SessionEnds,
    /// The group coordinator does not answer for a while, but keeps the member in its generation.
    Unanswered,
    Outage,
    FailedWrite,
    /// The transaction coordinator crashes in the middle of a commit, and restarts at once.
    Failover,
}

#[derive(Clone, Copy)]
struct BadRecord {
    record: Record,
    /// By the sink. Otherwise a filter fails on it.
    is_rejected: bool,
}

struct Conditions {
    /// The quota of each process.
    bytes_per_second: f64,
    /// Whether a rebalance revokes every partition.
    is_eager: bool,
    outage_ends: Instant,
    fails_a_write: bool,
    next_failover: Option<Duration>,
    failover_ends: Instant,
    /// It is fixed once a process has stopped at it.
    bad_record: Option<BadRecord>,
    /// A fault in the runtime, which shows that the checks can fail.
    aborts_when_lost: bool,
}

struct World {
    delivery: Delivery,
    is_stateful: bool,
    sink_overwrites: bool,
    started: Instant,
    now: Instant,
    random: Rng,
    cluster: Cluster,
    conditions: Conditions,
    processes: Vec<Process>,
    started_processes: usize,
    /// The committed offsets when a process stopped at the bad record.
    committed_at_stop: Option<[Option<i64>; PARTITIONS]>,
    unclean_exits: usize,
}

pub(super) fn settings(delivery: Delivery) -> Settings {
    Settings {
        sources: vec![SourceInfo { group: Some("group".into()), ..SourceInfo::default() }],
        delivery,
        commit_period: Duration::from_millis(500),
        transaction_timeout: TRANSACTION_TIMEOUT,
        shutdown_timeout: Duration::from_secs(20),
        stall_timeout: Duration::from_secs(60),
        threads: 2,
        sink_overwrites: false,
        is_stateful: false,
    }
}

impl World {
    fn new(seed: u64, delivery: Delivery) -> Self {
        // For the jitter of the coordinator's backoff.
        fastrand::seed(seed);
        let now = Instant::now();
        let conditions = Conditions {
            bytes_per_second: 1e9,
            is_eager: seed.is_multiple_of(3),
            outage_ends: now,
            fails_a_write: false,
            next_failover: None,
            failover_ends: now,
            bad_record: None,
            aborts_when_lost: false,
        };
        Self {
            delivery,
            is_stateful: false,
            sink_overwrites: false,
            started: now,
            now,
            random: Rng::with_seed(seed),
            cluster: Cluster::default(),
            conditions,
            processes: Vec::new(),
            started_processes: 0,
            committed_at_stop: None,
            unclean_exits: 0,
        }
    }

    fn with_backlog(mut self) -> Self {
        self.cluster.ends = [RECORDS_PER_PARTITION; PARTITIONS];
        self
    }

    /// Runs until all input is committed.
    fn run(&mut self, faults: &[Fault]) {
        let full = [RECORDS_PER_PARTITION; PARTITIONS];
        while self.cluster.ends != full || !self.cluster.is_caught_up() {
            let age = self.now - self.started;
            assert!(age < DEADLINE, "no progress past {:?}", self.cluster.committed);
            if self.processes.is_empty() {
                self.start_process();
            }
            if age < FAULTS_END && self.random.u8(..40) == 0 {
                self.random.choice(faults).into_iter().for_each(|fault| self.inject(*fault));
            }
            let end = &mut self.cluster.ends[self.random.usize(..PARTITIONS)];
            *end = (*end + self.random.i64(0..4)).min(RECORDS_PER_PARTITION);
            self.step();
        }
    }

    fn step(&mut self) {
        let elapsed = Duration::from_millis(self.random.u64(..50));
        self.now += elapsed;
        self.cluster.expire_transactions(self.now, TRANSACTION_TIMEOUT);
        let Self { now, random, cluster, conditions, .. } = self;
        for process in &mut self.processes {
            process.step(&mut Step { now: *now, elapsed, random, cluster, conditions });
        }
        while let Some(index) = self.processes.iter().position(|it| it.outcome.is_some()) {
            let process = self.remove_process(index);
            match process.outcome {
                Some(Err(error)) if error.kind() == ErrorKind::BadData => {
                    self.committed_at_stop.get_or_insert(self.cluster.committed);
                    self.conditions.bad_record = None;
                }
                outcome => {
                    assert!(process.was_signalled, "a process exits by itself: {outcome:?}");
                    self.unclean_exits += usize::from(!matches!(outcome, Some(Ok(()))));
                }
            }
        }
    }

    fn start_process(&mut self) {
        self.started_processes += 1;
        self.processes.push(Process::new(
            self.now,
            self.started_processes,
            Settings {
                is_stateful: self.is_stateful,
                sink_overwrites: self.sink_overwrites,
                ..settings(self.delivery)
            },
        ));
    }

    fn remove_process(&mut self, index: usize) -> Process {
        let process = self.processes.remove(index);
        self.cluster.remove_member(process.id);
        // Nothing can save a transaction whose coordinator and whose process both die. That is a
        // stated limit, so it is left out here.
        if self.cluster.transactions.get(&process.id).is_some_and(|it| it.is_half_committed) {
            self.cluster.commit_transaction(process.id);
        }
        process
    }

    fn inject(&mut self, fault: Fault) {
        let index = self.random.usize(..self.processes.len());
        let duration = Duration::from_millis(self.random.u64(..12_000));
        match fault {
            Fault::Join if self.processes.len() < 3 => self.start_process(),
            Fault::Join => {}
            Fault::Signal => self.processes[index].signal(),
            Fault::Crash => drop(self.remove_process(index)),
            Fault::Freeze => {
                self.processes[index].frozen_until = self.now + duration;
                self.cluster.remove_member(self.processes[index].id);
            }
            Fault::SessionEnds => self.cluster.remove_member(self.processes[index].id),
            Fault::Unanswered => {
                self.processes[index].lose_partitions();
                self.conditions.failover_ends =
                    self.conditions.failover_ends.max(self.now + duration / 8);
            }
            Fault::Outage => self.conditions.outage_ends = self.now + duration,
            Fault::FailedWrite => self.conditions.fails_a_write = true,
            Fault::Failover => self.conditions.next_failover = Some(duration),
        }
    }

    /// Checks that every result is there, and returns how many are repeated.
    fn repeats(&self) -> usize {
        let seen: HashSet<_> = self.cluster.output.iter().collect();
        let expected = (0..RECORDS_PER_PARTITION).filter(|offset| has_result((0, *offset))).count();
        assert_eq!(seen.len(), expected * PARTITIONS);
        self.cluster.output.len() - seen.len()
    }

    fn is_in_order(&self) -> bool {
        let (mut seen, mut last) = (HashSet::new(), [-1; PARTITIONS]);
        let mut first_deliveries =
            self.cluster.output.iter().filter(|record| seen.insert(**record));
        first_deliveries
            .all(|&(partition, offset)| std::mem::replace(&mut last[partition], offset) < offset)
    }
}

/// Runs `test` for each seed and delivery, and names the two if it fails.
fn for_each_world(seeds: std::ops::Range<u64>, test: impl Fn(World) + std::panic::RefUnwindSafe) {
    for (seed, delivery) in seeds.flat_map(|seed| DELIVERIES.map(|delivery| (seed, delivery))) {
        let outcome = std::panic::catch_unwind(|| test(World::new(seed, delivery)));
        assert!(outcome.is_ok(), "seed {seed}, {delivery:?}");
    }
}

fn survive_faults(mut world: World) {
    use Fault::*;
    world.conditions.bytes_per_second = *world.random.choice(&[1e9, 1e9, 3e5, 3e4]).unwrap();
    if world.random.u8(..3) == 0 {
        let record = (world.random.usize(..PARTITIONS), world.random.i64(0..RECORDS_PER_PARTITION));
        world.conditions.bad_record =
            Some(BadRecord { record, is_rejected: !world.is_stateful && world.random.bool() });
    }
    let has_rejection = world.conditions.bad_record.is_some_and(|bad| bad.is_rejected);
    world.run(&[
        Join,
        Join,
        Signal,
        Crash,
        Freeze,
        SessionEnds,
        Unanswered,
        Outage,
        FailedWrite,
        Failover,
    ]);
    let repeats = world.repeats();
    match world.delivery {
        // Later results may be written before a rejection is known.
        Delivery::AtLeastOnce if !world.is_stateful => {
            assert!(has_rejection || world.is_in_order())
        }
        _ => assert_eq!((repeats, world.is_in_order()), (0, true)),
    }
}

#[test]
fn nothing_is_lost_or_repeated_and_the_group_catches_up_after_any_faults() {
    for_each_world(0..200, survive_faults);
}

#[test]
#[ignore = "long: run by .ci/full"]
fn long_nothing_is_lost_or_repeated_and_the_group_catches_up_after_any_faults() {
    for_each_world(200..2000, survive_faults);
}

#[test]
fn state_is_committed_with_its_offsets_under_either_delivery_after_any_faults() {
    for_each_world(0..100, |world| survive_faults(World { is_stateful: true, ..world }));
}

#[test]
fn nothing_is_lost_where_writes_are_taken_back_so_as_not_to_overwrite_the_next_owners() {
    for_each_world(0..50, |world| {
        // Such a sink has no transactions, so the second world of each seed has state instead.
        let (is_stateful, delivery) =
            (world.delivery == Delivery::ExactlyOnce, Delivery::AtLeastOnce);
        survive_faults(World { sink_overwrites: true, is_stateful, delivery, ..world });
    });
}

#[test]
fn orderly_rebalances_and_stops_repeat_nothing() {
    for_each_world(0..50, |mut world| {
        world.run(&[Fault::Join, Fault::Signal]);
        assert_eq!(world.repeats(), 0);
        // Under exactly-once, a rebalance can abort the last transaction of a stop.
        if world.delivery == Delivery::AtLeastOnce {
            assert_eq!(world.unclean_exits, 0);
        }
    });
}

#[test]
fn transactions_shrink_until_they_fit_a_quota() {
    for_each_world(0..10, |world| {
        // The producer's buffer alone takes five times the transaction timeout.
        let mut world = world.with_backlog();
        world.conditions.bytes_per_second = 10_000.0;
        world.run(&[]);
        assert_eq!(world.repeats(), 0);
    });
}

#[test]
fn a_stop_at_a_bad_record_commits_all_before_it() {
    for_each_world(0..50, |world| {
        let mut world = world.with_backlog();
        let record = (world.random.usize(..PARTITIONS), 7 * world.random.i64(0..40));
        world.conditions.bad_record = Some(BadRecord { record, is_rejected: world.random.bool() });
        world.run(&[]);
        assert_eq!(world.committed_at_stop.unwrap()[record.0].unwrap_or(0), record.1);
        assert!(world.repeats() == 0 || world.delivery == Delivery::AtLeastOnce);
    });
}

#[test]
fn the_checks_notice_an_abort_during_a_failover() {
    let repeats = [false, true].map(|aborts_when_lost| {
        let mut world = World::new(0, Delivery::ExactlyOnce);
        world.conditions.aborts_when_lost = aborts_when_lost;
        world.run(&[Fault::Failover]);
        world.repeats() > 0
    });
    assert_eq!(repeats, [false, true]);
}
