//! Three brokers, three processes per delivery mode, three with windows, three with a join, and seeded faults.
//!
//! `KAJAQ_CHAOS_FAULTS` and `KAJAQ_CHAOS_SEED` override the number of faults and the first seed.
//! A seed fixes the faults; how they meet the traffic is up to the machine.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::sync_channel;
use std::thread::sleep;
use std::time::{Duration, Instant};

use kajaq_protocol::Request;
use kajaq_protocol::frame;
use kajaq_protocol::messages::offset_commit::OffsetCommitRequest;
use kajaq_testcontainers::{Action, Fault, Kafka, api, wait_for, wait_until};
use serde_json::json;

use super::harness::{Job, Kajaq, MODES};
use super::ledger::{self, Verdict};
use crate::joins::tables::{Shape, Tables};
use crate::state::directory::Damage;
use crate::state::fleet as stateful;
use crate::state::oracle::Query;
use crate::state::orders::{self, Orders};

const PROTOCOLS: [(&str, &str); 3] = [
    ("partition.assignment.strategy", "cooperative-sticky"),
    ("partition.assignment.strategy", "range"),
    ("group.protocol", "consumer"),
];
const SESSION_MILLIS: u64 = 2000;
const BROKER_SESSION_MILLIS: u64 = 4000;
/// A transaction has to outlast a failover. That takes a broker's session, after an election of
/// some 3 s if the broker was also the active controller, and longer on a loaded machine.
const TRANSACTION_MILLIS: u64 = 5 * BROKER_SESSION_MILLIS;
/// The faults of the long run, for each group protocol.
const LONG_RUN: u64 = 70;
/// What each kill in turn does to the stateful victim's directory.
const DAMAGES: [Option<Damage>; 8] = {
    use Damage::*;
    [Some(Corrupt), Some(Delete), None, Some(CorruptOne), None, Some(Stale), Some(Truncate), None]
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Trouble {
    Kill,
    /// SIGTERM, and then a new process.
    LeaveAndJoin,
    ShortFreeze,
    FreezePastSession,
    FreezePastTransaction,
    Broker(Restart),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Restart {
    /// `kill -9` and a start at once, as a supervisor does it.
    Immediate,
    /// `kill -9`, and a start once the controller has fenced the broker.
    OnceFenced,
    Orderly,
}

/// Dealt like cards, so that the shares are fixed and even a short run meets the main kinds.
fn troubles(random: &mut fastrand::Rng, count: usize) -> Vec<Trouble> {
    use Trouble::*;
    // Each kind, with its number in the first deck and in every later one.
    let shares = [
        (Kill, 2, 15),
        (LeaveAndJoin, 1, 8),
        (ShortFreeze, 1, 7),
        (FreezePastSession, 1, 7),
        (FreezePastTransaction, 0, 2),
        (Broker(Restart::Immediate), 1, 23),
        (Broker(Restart::OnceFenced), 0, 1),
        (Broker(Restart::Orderly), 0, 1),
    ];
    let mut all = Vec::new();
    while all.len() < count {
        let cards = |(kind, first, later)| vec![kind; if all.is_empty() { first } else { later }];
        let mut deck = shares.map(cards).concat();
        random.shuffle(&mut deck);
        all.extend(deck);
    }
    all.truncate(count);
    all
}

#[test]
fn a_third_of_the_long_run_is_immediate_broker_restarts() {
    let dealt = troubles(&mut fastrand::Rng::with_seed(0), LONG_RUN as usize);
    let immediate = dealt.iter().filter(|each| **each == Trouble::Broker(Restart::Immediate));
    assert!(3 * immediate.count() >= dealt.len());
}

/// The processes of one delivery mode.
struct Fleet<'a> {
    mode: &'static str,
    job: Job<'a>,
    letters: String,
    processes: Vec<Kajaq>,
}

impl<'a> Fleet<'a> {
    fn new(kafka: &'a Kafka, from: &str, mode: &'static str) -> Self {
        let letters = kafka.topic("dead", 1);
        let job = Job::between(kafka, from.to_owned(), kafka.topic("out", 4))
            .query(ledger::FILTER)
            .dead_letters(&letters)
            .set("delivery", mode)
            .set("shutdown_timeout", "3s")
            .set("input/kafka/commit_period", "200ms")
            .set("input/kafka/properties/session.timeout.ms", SESSION_MILLIS)
            // A long linger keeps records in flight, where a fault can meet them.
            .set(
                "output/kafka/properties",
                json!({"linger.ms": 150, "transaction.timeout.ms": TRANSACTION_MILLIS}),
            );
        Self { mode, job, letters, processes: Vec::new() }
    }

    fn assert_alive(&mut self) {
        self.processes.iter_mut().for_each(Kajaq::assert_alive);
    }

    fn judge(&mut self) -> Verdict {
        let (job, admin) = (&self.job, self.job.kafka.admin());
        job.await_no_lag();
        self.processes.clear();
        for topic in [&job.to, &self.letters] {
            wait_until("open transactions to end", || {
                admin.stable_offsets(topic) == admin.end_offsets(topic)
            });
        }
        let kcat = job.kafka.kcat();
        ledger::check(
            &kcat.consume(&job.from),
            &kcat.consume(&job.to),
            &kcat.consume(&self.letters),
        )
    }
}

/// The seed picks the query and the delivery mode.
fn start_stateful<'a>(
    kafka: &'a Kafka,
    seed: u64,
    (property, protocol): (&str, &str),
) -> stateful::Fleet<'a> {
    let (query, mode) = (Query::ALL[seed as usize % 3], MODES[(seed as usize + 1) % 2]);
    let job = stateful::job(kafka, &kafka.topic("orders", orders::PARTITIONS), query, mode)
        .set("shutdown_timeout", "3s")
        .set(&format!("input/kafka/properties/{property}"), protocol);
    let job = stateful::with_timeouts(job, SESSION_MILLIS, TRANSACTION_MILLIS);
    stateful::Fleet::start(job, query, 3)
}

/// The seed picks the shape of the join, and the delivery mode.
fn join<'a>(kafka: &'a Kafka, seed: u64, (property, protocol): (&str, &str)) -> Tables<'a> {
    let shapes = [([true, true], "left"), ([true, false], "inner"), ([false, true], "left")];
    let (by, kind) = shapes[seed as usize % 3];
    let mut tables = Tables::new(kafka, Shape { by, kind }, MODES[seed as usize % 2])
        .with_timeouts(SESSION_MILLIS, TRANSACTION_MILLIS);
    tables.keys = 2000;
    let config = &mut tables.join.job.config;
    config["shutdown_timeout"] = "3s".into();
    config["input"]["join"]["commit_period"] = "500ms".into();
    config["input"]["join"]["properties"][property] = protocol.into();
    tables
}

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect("a number"))
}

/// Ends the feeding, even if the test fails.
struct Raise<'a>(&'a AtomicBool);

impl Drop for Raise<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

fn feed(kafka: &Kafka, topic: &str, is_over: &AtomicBool) {
    for round in (0..).take_while(|_| !is_over.load(Ordering::Relaxed)) {
        let records: Vec<_> = (round * 40..round * 40 + 40).map(ledger::input).collect();
        kafka.java().produce(topic, &records);
        sleep(Duration::from_millis(80));
    }
}

fn feed_orders(kafka: &Kafka, topic: &str, seed: u64, is_over: &AtomicBool) {
    let mut orders = Orders::new(seed);
    kafka.java().produce(topic, &orders.take(1000));
    while !is_over.load(Ordering::Relaxed) {
        kafka.java().produce(topic, &orders.take(60));
        sleep(Duration::from_millis(300));
    }
    kafka.java().produce(topic, &orders.closers());
}

fn change_tables(tables: &Tables<'_>, seed: u64, is_over: &AtomicBool) {
    let mut random = fastrand::Rng::with_seed(seed);
    tables.change(&mut random, 2000);
    // So few that a result which a fault has left stale is likely to stay so.
    while !is_over.load(Ordering::Relaxed) {
        tables.change(&mut random, 3);
        sleep(Duration::from_millis(500));
    }
}

/// Takes a broker down and up again, and waits until the cluster can spare another.
fn restart_broker(kafka: &Kafka, topics: &[String], id: i32, restart: Restart) {
    if restart != Restart::Orderly {
        kafka.node(id).kill();
    }
    if restart == Restart::OnceFenced {
        wait_until("the controller to fence the broker", || {
            let partitions = kafka.admin().partitions("__transaction_state");
            partitions.iter().all(|partition| !partition.in_sync.contains(&id))
        });
    }
    kafka.node(id).restart();
    topics.iter().for_each(|topic| kafka.admin().await_in_sync(topic));
}

/// Waits until each group commits. Faults that only ever met a stalled pipeline would prove nothing.
fn await_progress(kafka: &Kafka, groups: &[(String, String)], mut meanwhile: impl FnMut()) {
    let committed = |(group, topic): &(String, String)| {
        kafka.admin().committed(group, topic).iter().flatten().sum::<i64>()
    };
    for (group, before) in groups.iter().zip(groups.iter().map(committed).collect::<Vec<_>>()) {
        wait_until("progress between faults", || {
            meanwhile();
            committed(group) > before
        });
    }
}

/// A process, and how to start the one that replaces it.
type Victim<'a> = (&'a mut Kajaq, Box<dyn FnMut() -> Kajaq + 'a>);

fn disturb(mut victims: Vec<Victim<'_>>, trouble: Trouble, random: &mut fastrand::Rng) {
    let (signal, pause) = match trouble {
        Trouble::Kill => ("KILL", 0..300),
        Trouble::LeaveAndJoin => ("TERM", 0..1000),
        Trouble::ShortFreeze => ("STOP", 100..SESSION_MILLIS),
        Trouble::FreezePastSession => ("STOP", SESSION_MILLIS + 300..2 * SESSION_MILLIS),
        // The broker looks for expired transactions once a second.
        Trouble::FreezePastTransaction => {
            ("STOP", TRANSACTION_MILLIS + 1500..TRANSACTION_MILLIS + 3000)
        }
        Trouble::Broker(_) => unreachable!("it strikes no process"),
    };
    // A process handles signals before it serves HTTP.
    victims.iter().for_each(|(kajaq, _)| kajaq.await_log("serving"));
    victims.iter_mut().for_each(|(kajaq, _)| kajaq.process.signal(signal));
    sleep(Duration::from_millis(random.u64(pause)));
    victims.into_iter().for_each(|(kajaq, mut start)| match signal {
        "STOP" => kajaq.process.signal("CONT"),
        _ => {
            wait_for("a process to end", || kajaq.process.try_wait().unwrap());
            assert!(!kajaq.log().contains("panicked"));
            *kajaq = start();
        }
    });
}

/// The seed also picks the group protocol.
fn run(faults: u64, seed: u64) {
    let faults = setting("KAJAQ_CHAOS_FAULTS", faults);
    let seed = setting("KAJAQ_CHAOS_SEED", 0) + seed;
    let mut random = fastrand::Rng::with_seed(seed);
    let kafka = Kafka::builder()
        .brokers(3)
        .property("broker.session.timeout.ms", BROKER_SESSION_MILLIS)
        .property("group.consumer.session.timeout.ms", SESSION_MILLIS)
        .start();
    let (property, protocol) =
        PROTOCOLS[seed as usize % if kafka.has_consumer_protocol() { 3 } else { 2 }];
    let from = kafka.topic("in", 6);
    let mut fleets = MODES.map(|mode| {
        let mut fleet = Fleet::new(&kafka, &from, mode);
        fleet.job.config["input"]["kafka"]["properties"][property] = protocol.into();
        fleet.processes = (0..3).map(|_| fleet.job.start()).collect();
        fleet
    });
    let mut stateful = start_stateful(&kafka, seed, (property, protocol));
    let tables = join(&kafka, seed, (property, protocol));
    let mut joining: Vec<_> = (0..3).map(|_| tables.join.job.start()).collect();
    tables.join.job.await_members(3);
    fleets.iter().for_each(|fleet| fleet.job.await_members(3));
    stateful.job.await_members(3);
    let own = fleets.iter().flat_map(|fleet| [&*fleet.job.to, &fleet.letters]);
    let topics: Vec<_> = own
        .chain([&*from, "__consumer_offsets", "__transaction_state"])
        .chain([&*stateful.job.from, &stateful.job.to])
        .map(str::to_owned)
        .chain(stateful.internal_topics())
        .chain(tables.topics())
        .collect();

    let jobs = fleets.iter().map(|fleet| &fleet.job).chain([&stateful.job, &tables.join.job]);
    let groups: Vec<_> = jobs.map(|job| (job.group.clone(), job.from.clone())).collect();
    let orders = stateful.job.from.clone();
    let (mut damages, mut damaged) = (DAMAGES.into_iter().cycle(), Vec::new());

    let (started, is_over, mut tally) = (Instant::now(), AtomicBool::new(false), BTreeMap::new());
    let announce = |index: usize, trouble: Trouble, victim: usize| {
        println!("{:.1?}: fault {index}: {trouble:?} of {victim}", started.elapsed());
    };
    std::thread::scope(|scope| {
        let _raise = Raise(&is_over);
        scope.spawn(|| feed(&kafka, &from, &is_over));
        scope.spawn(|| feed_orders(&kafka, &orders, seed, &is_over));
        scope.spawn(|| change_tables(&tables, seed, &is_over));
        // Restarts take most of the time, so they follow each other on a thread of their own. The
        // short queue keeps the other faults spread among them.
        let (restarts, queue) = sync_channel(3);
        let restarting = scope.spawn(|| {
            for (index, restart, victim) in queue {
                await_progress(&kafka, &groups, || {});
                announce(index, Trouble::Broker(restart), victim);
                restart_broker(&kafka, &topics, victim as i32, restart);
            }
        });
        for (index, trouble) in troubles(&mut random, faults as usize).into_iter().enumerate() {
            let victim = random.usize(..3);
            *tally.entry(trouble).or_insert(0) += 1;
            if let Trouble::Broker(restart) = trouble {
                restarts.send((index, restart, victim)).expect("the brokers came back");
                continue;
            }
            let mut assert_alive = || {
                fleets.iter_mut().for_each(Fleet::assert_alive);
                stateful.assert_alive();
                joining.iter_mut().for_each(Kajaq::assert_alive);
            };
            if index % 3 == 0 {
                await_progress(&kafka, &groups, &mut assert_alive);
            }
            sleep(Duration::from_millis(random.u64(..600)));
            assert_alive();
            announce(index, trouble, victim);
            let damage = if trouble == Trouble::Kill { damages.next().flatten() } else { None };
            let (job, directory) = (&stateful.job, &stateful.directories[victim]);
            let start = || {
                let mut random = fastrand::Rng::with_seed(seed + index as u64);
                damaged.extend(damage.filter(|damage| directory.damage(*damage, &mut random)));
                stateful::start_in(job, directory)
            };
            let mut victims: Vec<Victim<'_>> =
                vec![(&mut stateful.processes[victim], Box::new(start))];
            victims.push((&mut joining[victim], Box::new(|| tables.join.job.start())));
            for Fleet { processes, job, .. } in &mut fleets {
                victims.push((&mut processes[victim], Box::new(|| job.start())));
            }
            disturb(victims, trouble, &mut random);
        }
        drop(restarts);
        restarting.join().unwrap();
    });
    fleets.iter_mut().for_each(Fleet::assert_alive);

    println!("seed {seed}, {protocol}, {faults} faults in {:.0?}: {tally:?}", started.elapsed());
    let verdicts = fleets.each_mut().map(|fleet| (fleet.mode, fleet.judge()));
    println!("{verdicts:?}");
    assert!(verdicts.iter().all(|(mode, verdict)| verdict.keeps(mode)));
    println!("with state, after {damaged:?}: {}", stateful.judge());
    println!("the join has the {} rows of SQL", tables.judge(joining));
    assert_eq!(damaged.is_empty(), !tally.contains_key(&Trouble::Kill));
}

#[test]
fn each_mode_keeps_its_promise_through_faults() {
    run(6, 0);
}

#[test]
#[ignore = "long: run by .ci/full"]
fn long_each_mode_keeps_its_promise_through_faults() {
    (0..3).for_each(|seed| run(LONG_RUN, seed));
}

/// Makes every commit claim `end`, as a pipeline would that committed what it had only read.
fn commit_early(bytes: &mut Vec<u8>, end: i64) {
    let (header, body) = frame::decode_request_header(bytes.clone().into()).unwrap();
    let mut request: OffsetCommitRequest = frame::decode_request(body, header.version).unwrap();
    request
        .topics
        .iter_mut()
        .flat_map(|topic| &mut topic.partitions)
        .for_each(|each| each.committed_offset = end);
    let chunks =
        frame::encode_request(&request, header.version, header.correlation_id, "early").unwrap();
    *bytes = chunks.concat().split_off(4);
}

#[test]
fn the_checker_fails_when_commits_are_made_too_early() {
    let kafka = Kafka::shared();
    // The same crash twice: only the commits differ.
    for is_early in [false, true] {
        let (proxy, mut fleet) =
            (kafka.proxy(), Fleet::new(kafka, &kafka.topic("in", 1), "at_least_once"));
        fleet.job = fleet.job.through(&proxy.bootstrap());
        fleet.job.feed(&(0..200).map(ledger::input).collect::<Vec<_>>());
        let unwritten = proxy.inject(Fault::request(api::PRODUCE).always(), Action::Swallow);
        let early = Action::edit(|_, bytes| commit_early(bytes, 200));
        let early = is_early
            .then(|| proxy.inject(Fault::request(OffsetCommitRequest::KEY).always(), early));
        let crashing = fleet.job.start();
        unwritten.await_hit();
        wait_for("a commit", || fleet.job.committed()[0]);
        drop((crashing, unwritten, early));
        fleet.job.run(0);
        let verdict = fleet.judge();
        assert_eq!(
            (verdict.keeps(fleet.mode), verdict.lost > 0),
            (!is_early, is_early),
            "{verdict:?}"
        );
    }
}
