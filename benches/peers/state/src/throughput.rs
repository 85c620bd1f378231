//! Dedupe and the windows, in records per CPU-second.

use kajaq_testcontainers::Kafka;

use crate::contenders::{Application, Kajaq, Setup, Streams};
use crate::measure::Usage;
use crate::report::Rates;
use crate::workload::{Expected, Workload};
use crate::{Job, PARTITIONS};

/// A job on one workload.
struct Trial<'a> {
    kafka: &'a Kafka,
    name: &'static str,
    workload: &'a Workload,
    expected: Expected,
}

impl Trial<'_> {
    /// Runs a contender in a new group, and checks its results.
    fn run(&self, who: &str, rates: &mut Rates, run: impl FnOnce(&Application, &str) -> Usage) {
        let application = Application::new(self.name, &self.workload.topic);
        let output = self.kafka.topic("results", PARTITIONS);
        let (usage, records) = (run(&application, &output), self.workload.events.len());
        eprintln!("{}, {records} records, {who}: {usage}", self.name);
        self.expected.check(self.kafka, &output);
        self.kafka.admin().delete_topic(&output);
        application.delete(self.kafka);
        rates.add(records, usage.cpu_seconds);
    }

    fn run_streams(&self, streams: &mut Streams<'_>, setup: Setup, rates: &mut Rates) {
        self.run(&format!("Streams, {setup}"), rates, |application, output| {
            streams.run(application, output, setup, self.expected.count())
        });
    }
}

fn describe(job: Job) -> (&'static str, &'static str) {
    match job {
        Job::Dedupe => ("dedupe", "Dedupe"),
        Job::Tumbling => ("tumbling", "Tumbling count and sum"),
        Job::Hopping => ("hopping", "Hopping count"),
        Job::Sessions => ("sessions", "Sessions"),
        Job::Restore | Job::Keys => unreachable!("it is measured in another way"),
    }
}

fn setups(job: Job) -> [Setup; 2] {
    match job {
        // To find one key's sessions, the in-memory store goes through the end times of all keys'
        // sessions, which is far too slow. Only with `suppress` do sessions have a cache.
        Job::Sessions => [Setup::ROCKSDB, Setup { suppress: true, ..Setup::ROCKSDB }],
        // With either store, `suppress` is slower than `onWindowClose`.
        _ => [Setup::IN_MEMORY, Setup::ROCKSDB],
    }
}

pub fn compare(
    kajaq: &Kajaq<'_>,
    streams: &mut Streams<'_>,
    jobs: &[Job],
    records: u32,
    rounds: u32,
) {
    let kafka = kajaq.kafka;
    let workloads = [records / 10, records].map(|records| Workload::write(kajaq, records));
    let (mut rows, mut leads) = (String::new(), Vec::new());
    for &job in jobs {
        let (name, title) = describe(job);
        let [warm_up, trial] = workloads.each_ref().map(|workload| Trial {
            kafka,
            name,
            workload,
            expected: workload.expect(job),
        });
        let mut theirs = setups(job).map(|setup| (setup, Rates::default()));
        for (setup, _) in &theirs {
            warm_up.run_streams(streams, *setup, &mut Rates::default());
        }
        let mut ours = Rates::default();
        for round in 0..rounds {
            trial.run("kajaq", &mut ours, |application, output| {
                kajaq.run(application, output, None)
            });
            // After the first round, only Streams' better setup goes on.
            for (setup, rates) in theirs.iter_mut().take(if round == 0 { 2 } else { 1 }) {
                trial.run_streams(streams, *setup, rates);
            }
            if round == 0 {
                theirs.sort_by(|one, other| other.1.median().total_cmp(&one.1.median()));
            }
        }
        let (setup, best) = &theirs[0];
        let lead = ours.median() / best.median();
        rows += &format!("| {title} | {ours} | {best} | {setup} | {lead:.1}× |\n");
        leads.push(lead);
    }
    workloads.iter().for_each(|workload| kafka.admin().delete_topic(&workload.topic));
    let mean = leads.iter().product::<f64>().powf(1.0 / leads.len() as f64);
    println!("Thousands of records per CPU-second, over {records} records:\n");
    println!("| Job | kajaq | Kafka Streams | Its best setup | kajaq's lead |");
    println!("|---|--:|--:|---|--:|\n{rows}| Geometric mean | | | | {mean:.1}× |\n");
}
