//! What a record costs kajaq's pipeline as records and partitions grow, and what idling costs.

use std::time::Duration;

use kajaq_testcontainers::Kafka;

use crate::contenders::Contender;
use crate::documents::Documents;
use crate::job::Job;
use crate::report::spread;
use crate::site::Site;
use crate::workload::Workload;
use crate::{Options, PARTITIONS, service};

const IDLE: Duration = Duration::from_secs(20);

/// Gives a Markdown table.
pub fn measure(site: &Site, posts: &Documents, kajaq: &Contender, options: &Options) -> String {
    let mut table = "| Records | Partitions | CPU per record, ns | Peak MB | Idle, % of a core |\n\
                     |--:|--:|--:|--:|--:|\n"
        .to_owned();
    let few = options.records as usize;
    for (records, partitions) in [(few, PARTITIONS), (10 * few, PARTITIONS), (few, 1000)] {
        let workload = Workload::write(site, posts, "none", records, partitions);
        let perform = |task: &_| kajaq.perform(site.kafka, task, &options.properties, &mut None);
        let run = |_| workload.run(Job::Pipeline, kajaq.client, perform);
        let runs: Vec<_> = (0..options.rounds).map(run).collect();
        let [low, median, high] =
            spread(runs.iter().map(|usage| usage.cpu_seconds * 1e9 / records as f64));
        table += &format!(
            "| {records} | {partitions} | {median:.0} ({low:.0} to {high:.0}) | {:.0} | {:.2} |\n",
            spread(runs.iter().map(|usage| usage.megabytes))[2],
            100.0 * idle_share(site.kafka, &workload, kajaq),
        );
    }
    table
}

/// The share of a core that a pipeline takes once it has caught up.
fn idle_share(kafka: &Kafka, workload: &Workload, kajaq: &Contender) -> f64 {
    let task = workload.task(Job::Pipeline);
    let (mut process, _) = service::catch_up(&mut kajaq.endless(&task, &[]), kafka, &task);
    let usage = process.measure(|_| {
        std::thread::sleep(IDLE);
        String::new()
    });
    kafka.admin().delete_topic(&task.output);
    usage.cpu_seconds / usage.seconds
}
