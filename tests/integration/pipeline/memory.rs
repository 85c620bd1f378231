//! A backlog and a dead output. Peak memory is read from Linux's `/proc`.
#![cfg(target_os = "linux")]

use std::time::{Duration, Instant};

use kajaq_testcontainers::social::{FILTER, Posts};
use kajaq_testcontainers::{Action, Fault, Record, api, wait_until};

use super::harness::{Job, Kajaq};

pub fn peak_megabytes(kajaq: &Kajaq) -> usize {
    let status = std::fs::read_to_string(format!("/proc/{}/status", kajaq.process.id())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim().trim_end_matches(" kB").parse::<usize>().unwrap() * 1024 / 1_000_000
}

/// Runs `job` until it has stopped taking anything in, and checks its memory.
fn levels_off(job: Job<'_>, then_finish: bool) {
    let proxy = job.kafka.proxy();
    let job = job.set("output/kafka/addresses", proxy.bootstrap());
    let dead = proxy.inject(Fault::request(api::PRODUCE).always(), Action::Swallow);
    let kajaq = job.start();
    dead.await_hit();
    let mut last = (Default::default(), Instant::now());
    wait_until("memory to level off", || {
        let figures = (
            kajaq.metric("kajaq_input_records_total"),
            kajaq.metric("kajaq_buffer_used_bytes"),
            peak_megabytes(&kajaq),
        );
        if figures != last.0 {
            last = (figures, Instant::now());
        }
        last.1.elapsed() > Duration::from_secs(2)
    });
    let (read, buffered, peak) = last.0;
    println!("{read} records read, {buffered} bytes buffered, {peak} MB at the peak");
    assert!(peak < 128 && buffered <= 34e6 && kajaq.metric("kajaq_lag") > read);
    assert!(job.committed().iter().all(|offset| offset.unwrap_or(0) == 0));
    if then_finish {
        drop(dead);
        proxy.cut_all();
        job.await_no_lag();
        let admin = job.kafka.admin();
        assert_eq!(
            admin.end_offsets(&job.to).iter().sum::<i64>(),
            admin.end_offsets(&job.from).iter().sum::<i64>()
        );
        println!("{} MB at the peak once all is delivered", peak_megabytes(&kajaq));
        assert!(peak_megabytes(&kajaq) < 128);
    }
}

#[test]
fn a_backlog_larger_than_the_budget_is_left_in_kafka() {
    let job = Job::new(4);
    job.kafka.kcat().produce(
        &job.from,
        (0..15_000).map(|n| Record::new("x".repeat(10_000)).key(n.to_string())),
    );
    levels_off(job, false);
}

#[test]
fn input_and_results_that_expand_a_thousandfold_do_not_fill_memory() {
    let job = Job::new(2).query("range(100) as $_ | .");
    let text = format!("{:?}", "x".repeat(10_000));
    job.kafka
        .kcat()
        .set("compression.codec", "zstd")
        .produce(&job.from, (0..20_000).map(|_| Record::new(&*text)));
    levels_off(job, false);
}

#[test]
#[ignore = "long: run by .ci/full"]
fn long_a_gigabyte_of_backlog_and_a_dead_output_stay_under_128_megabytes() {
    let job = Job::new(8).query(FILTER);
    let mut bytes = 0;
    let posts = Posts::new(1).take_while(|post| {
        bytes += post.len();
        bytes < 1 << 30
    });
    job.kafka
        .kcat()
        .produce(&job.from, posts.zip(0..).map(|(post, n)| Record::new(post).key(n.to_string())));
    levels_off(job, true);
}
