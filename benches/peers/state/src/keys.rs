//! A count and a sum for each of very many keys: its cost, its restore and its restart.
//!
//! The job gives a result only for a key that it has seen before, so each result shows that a
//! key's state was found.

use std::collections::{BTreeMap, HashMap};
use std::process::Stdio;
use std::time::Instant;

use kajaq_testcontainers::{DEADLINE, Kafka, Process, Scratch};

use crate::PARTITIONS;
use crate::contenders::{Application, Kajaq, Setup, Streams};
use crate::event::Event;
use crate::kcat;
use crate::measure::Usage;
use crate::report::Rates;
use crate::results::{self, Aggregate};

/// How many keys are asked for after a restore or a restart.
const PROBES: usize = 1000;

/// A topic that is keyed by user, and each user's count and sum.
struct Totals<'a> {
    kafka: &'a Kafka,
    topic: String,
    totals: Vec<(u32, u32)>,
    /// The user of each record.
    users: Vec<u32>,
    /// How many records each group has read.
    positions: HashMap<String, usize>,
    random: fastrand::Rng,
}

impl<'a> Totals<'a> {
    /// Every key once and a tenth as many records again, for any keys, all in random order.
    fn write(kajaq: &Kajaq<'a>, keys: u32) -> Self {
        let mut random = fastrand::Rng::with_seed(2);
        let mut users: Vec<_> =
            (0..keys).chain((0..keys / 10).map(|_| random.u32(..keys))).collect();
        random.shuffle(&mut users);
        let mut this = Self {
            kafka: kajaq.kafka,
            topic: kajaq.kafka.topic("events", PARTITIONS),
            totals: vec![(0, 0); keys as usize],
            users: Vec::new(),
            positions: HashMap::new(),
            random,
        };
        this.append(kajaq, users);
        this
    }

    /// Appends records for random keys, all of which have state.
    fn probe(&mut self, kajaq: &Kajaq<'_>) {
        let users = (0..PROBES).map(|_| self.random.u32(..self.totals.len() as u32)).collect();
        self.append(kajaq, users);
    }

    fn append(&mut self, kajaq: &Kajaq<'_>, users: Vec<u32>) {
        let events = users.iter().zip(self.users.len()..).map(|(&user, index)| {
            let event = Event::new(index, user, &mut self.random);
            let total = &mut self.totals[user as usize];
            *total = (total.0 + 1, total.1 + event.cents);
            event
        });
        kajaq.load(&self.topic, ".user", events);
        self.users.extend(users);
    }

    /// Lets a contender read on to the end, given an output and the number of records, and checks
    /// the last result of each key.
    fn run(
        &mut self,
        who: &str,
        application: &Application,
        run: impl FnOnce(&str, usize) -> Usage,
    ) -> Usage {
        let position = self.positions.insert(application.group.clone(), self.users.len());
        let unread = &self.users[position.unwrap_or(0)..];
        let output = self.kafka.topic("results", PARTITIONS);
        let usage = run(&output, unread.len());
        eprintln!("{} keys, {} records, {who}: {usage}", self.totals.len(), unread.len());

        let total = |&user: &u32| {
            let (count, cents) = self.totals[user as usize];
            let (count, cents) = (u64::from(count), Some(u64::from(cents)));
            (count > 1).then_some(Aggregate { user, window: None, count, cents })
        };
        let mut expected: Vec<_> = unread.iter().filter_map(total).collect();
        expected.sort_unstable();
        expected.dedup();
        let mut last = BTreeMap::new();
        for result in results::aggregates(self.kafka, &output) {
            last.insert(result.user, result);
        }
        results::assert_same(last.into_values().collect(), &expected);
        self.kafka.admin().delete_topic(&output);
        usage
    }
}

/// Each run starts with no local state, restores all of it and answers the probes.
pub fn compare_restores(kajaq: &Kajaq<'_>, streams: &mut Streams<'_>, keys: u32, rounds: u32) {
    let mut input = Totals::write(kajaq, keys);
    let [ours, theirs] = [(); 2].map(|()| Application::new("totals", &input.topic));
    input.run("kajaq", &ours, |output, _| kajaq.run(&ours, output, None));
    input.run("Streams", &theirs, |output, count| {
        streams.run(&theirs, output, Setup::IN_MEMORY, count)
    });

    let names = [
        "kajaq, in memory",
        "kajaq, to disk",
        "Kafka Streams, in-memory",
        "Kafka Streams, RocksDB",
    ];
    let mut rates: [Rates; 4] = Default::default();
    // Round 0 warms Streams up.
    for round in 0..=rounds {
        for index in if round == 0 { 2..4 } else { 0..4 } {
            input.probe(kajaq);
            let usage = if index < 2 {
                let directory = (index == 1).then(|| Scratch::new("state"));
                let directory = directory.as_ref().map(Scratch::path);
                input.run(names[index], &ours, |output, _| kajaq.run(&ours, output, directory))
            } else {
                let setup = [Setup::IN_MEMORY, Setup::ROCKSDB][index - 2];
                input.run(names[index], &theirs, |output, count| {
                    streams.run(&theirs, output, setup, count)
                })
            };
            if round > 0 {
                rates[index].add(keys as usize, usage.cpu_seconds);
            }
        }
    }
    [ours, theirs].into_iter().for_each(|application| application.delete(kajaq.kafka));
    kajaq.kafka.admin().delete_topic(&input.topic);

    let best = rates[2].median().max(rates[3].median());
    println!("| Restoring {keys} keys | Thousands per CPU-second | Against Streams' best |");
    println!("|---|--:|--:|");
    for (name, rates) in names.iter().zip(&rates) {
        println!("| {name} | {rates} | {:.1}× |", rates.median() / best);
    }
    println!();
}

/// Builds each state with 256 MB and a directory, and then restarts with that directory.
pub fn compare_sizes(kajaq: &Kajaq<'_>, sizes: [u32; 2]) {
    let figures = sizes.map(|keys| {
        let (mut input, directory) = (Totals::write(kajaq, keys), Scratch::new("state"));
        let application = Application::new("totals", &input.topic);
        let run = |output: &str| kajaq.run(&application, output, Some(directory.path()));
        let usage = input.run("kajaq", &application, |output, _| run(output));
        let nanoseconds = usage.cpu_seconds * 1e9 / input.users.len() as f64;

        input.probe(kajaq);
        let mut restart = f64::NAN;
        input.run("kajaq, restarted", &application, |output, _| {
            std::thread::scope(|scope| {
                let first = scope.spawn(|| seconds_to_first_result(kajaq.kafka, output));
                let usage = run(output);
                restart = first.join().expect("a result came");
                usage
            })
        });
        application.delete(kajaq.kafka);
        kajaq.kafka.admin().delete_topic(&input.topic);
        (keys, usage.megabytes, nanoseconds, restart)
    });
    println!(
        "| Keys | Peak memory, MB | CPU per record, ns | Against the first | Restart to first result, s |"
    );
    println!("|--:|--:|--:|--:|--:|");
    for (keys, megabytes, nanoseconds, restart) in figures {
        let growth = nanoseconds / figures[0].2;
        println!("| {keys} | {megabytes:.0} | {nanoseconds:.0} | {growth:.1}× | {restart:.1} |");
    }
    println!();
}

/// From now until kcat has read a committed record.
fn seconds_to_first_result(kafka: &Kafka, topic: &str) -> f64 {
    let started = Instant::now();
    let mut kcat =
        Process::spawn(kcat::command(kafka, topic).args(["-c", "1"]).stdout(Stdio::null()));
    loop {
        if let Some(status) = kcat.try_wait().expect("the child can be waited for") {
            assert!(status.success(), "kcat failed");
            return started.elapsed().as_secs_f64();
        }
        assert!(started.elapsed() < DEADLINE, "no result came");
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
}
