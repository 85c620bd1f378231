//! What further stages add to kajaq's pipeline, and how much of the plain one runs on one thread.

use std::fs;

use crate::contenders::Contender;
use crate::documents::Documents;
use crate::job::Job;
use crate::report::{Row, ranged, spread};
use crate::rounds::{Inputs, alternate};
use crate::site::Site;
use crate::workload::Workload;
use crate::{Options, service};

/// Gives a Markdown table.
pub fn measure(
    site: &Site,
    posts: &Documents,
    contenders: &[Contender],
    options: &Options,
) -> String {
    let inputs = Inputs::new(site, posts, &options.codecs[0], options.records);
    let rows = alternate(&inputs, contenders, options);
    let cost = |row: &Row| {
        spread(row.runs.iter().map(|usage| usage.cpu_seconds * 1e9 / f64::from(row.records)))
    };
    let mut table = "| Pipeline | CPU per record, ns | Over the plain one | Peak MB \
                     | Busiest thread but the workers, % of CPU time |\n|---|--:|--:|--:|--:|\n"
        .to_owned();
    for row in &rows {
        let kajaq = row.contender;
        let (ratio, serial) = if kajaq.job == Job::Pipeline {
            let percent = |_| 100.0 * serial_share(site, inputs.of(kajaq), kajaq, options);
            (String::new(), ranged(spread((0..options.rounds).map(percent)), 1))
        } else {
            let plain = rows.iter().find(|other| other.contender.program == kajaq.program);
            let plain = plain.filter(|plain| plain.contender.job == Job::Pipeline);
            let ratio = plain.map(|plain| format!("{:.2}×", cost(row)[1] / cost(plain)[1]));
            (ratio.unwrap_or_default(), String::new())
        };
        let (cost, megabytes) = (ranged(cost(row), 0), row.megabytes());
        table += &format!("| {} | {cost} | {ratio} | {megabytes:.0} | {serial} |\n", kajaq.name);
    }
    table
}

/// Runs the plain pipeline without `--until-end`, so that its threads are still there to be read.
fn serial_share(site: &Site, workload: &Workload, kajaq: &Contender, options: &Options) -> f64 {
    let mut threads = Vec::new();
    workload.run(Job::Pipeline, kajaq.client, |task| {
        let mut command = kajaq.endless(task, &options.properties);
        let (service, usage) = service::catch_up(&mut command, site.kafka, task);
        threads = thread_times(service.process.id());
        usage
    });
    eprintln!("{}, milliseconds of CPU by thread: {threads:.0?}", kajaq.name);
    let total: f64 = threads.iter().map(|(_, time)| time).sum();
    let (workers, others): (Vec<_>, Vec<_>) =
        threads.into_iter().partition(|(name, _)| name.starts_with("kajaq-worker"));
    assert!(!workers.is_empty(), "no thread is named as a worker: {others:?}");
    others.into_iter().map(|(_, time)| time).fold(0.0, f64::max) / total
}

/// The name of each live thread, and its milliseconds on a CPU.
fn thread_times(process: u32) -> Vec<(String, f64)> {
    let time = |thread: fs::DirEntry| {
        let read = |name| fs::read_to_string(thread.path().join(name)).expect("/proc has it");
        let nanoseconds = read("schedstat").split(' ').flat_map(str::parse::<f64>).next();
        (read("comm").trim().to_owned(), nanoseconds.expect("it starts with a number") / 1e6)
    };
    let threads = fs::read_dir(format!("/proc/{process}/task")).expect("the process is alive");
    threads.flatten().map(time).collect()
}
