//! What a record costs kajaq's pipeline as records and partitions grow, and what idling costs.

use std::process::Command;
use std::time::Duration;

use kajaq_testcontainers::{Kafka, wait_until};

use crate::contenders::{Contender, kajaq_arguments};
use crate::job::Job;
use crate::posts::Posts;
use crate::report::spread;
use crate::resident::Resident;
use crate::workload::Workload;
use crate::{Options, PARTITIONS};

const IDLE: Duration = Duration::from_secs(20);

/// Gives a Markdown table.
pub fn measure(kafka: &Kafka, posts: &Posts, kajaq: &Contender, options: &Options) -> String {
    let mut table = "| Records | Partitions | CPU per record, ns | Peak MB | Idle, % of a core |\n\
                     |--:|--:|--:|--:|--:|\n"
        .to_owned();
    let few = options.records as usize;
    for (records, partitions) in [(few, PARTITIONS), (10 * few, PARTITIONS), (few, 1000)] {
        let workload = Workload::write(kafka, posts, "none", records, partitions);
        let perform = |task: &_| kajaq.perform(task, &options.properties, &mut None);
        let run = |_| workload.run(Job::Pipeline, kajaq.client, perform);
        let runs: Vec<_> = (0..options.rounds).map(run).collect();
        let [low, median, high] = spread(&runs, |usage| usage.cpu_seconds * 1e9 / records as f64);
        table += &format!(
            "| {records} | {partitions} | {median:.0} ({low:.0} to {high:.0}) | {:.0} | {:.2} |\n",
            spread(&runs, |usage| usage.megabytes)[2],
            100.0 * idle_share(kafka, &workload, kajaq),
        );
    }
    table
}

/// The share of a core that a pipeline takes once it has caught up.
fn idle_share(kafka: &Kafka, workload: &Workload, kajaq: &Contender) -> f64 {
    let (task, admin) = (workload.task(Job::Pipeline), kafka.admin());
    let endless = kajaq_arguments(&task).into_iter().filter(|word| word != "--until-end");
    let mut process = Resident::start(Command::new(&kajaq.program).args(endless));
    wait_until("the pipeline has caught up", || {
        std::thread::sleep(Duration::from_secs(1));
        admin.committed(&task.group, &task.input).into_iter().flatten().sum::<i64>()
            == task.records as i64
    });
    let usage = process.measure(|_| {
        std::thread::sleep(IDLE);
        String::new()
    });
    admin.delete_topic(&task.output);
    usage.cpu_seconds / usage.seconds
}
