//! The main job: posts that kcat wrote come out as jq would make them.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::process::Command;

use kajaq_testcontainers::social::{FILTER, Posts};
use kajaq_testcontainers::{Record, Scratch, jq, wait_until};

use super::harness::{Job, Kajaq, header};

const PARTITIONS: i32 = 8;

/// jq's result for each post, as a hash.
fn expected(count: usize) -> Vec<u64> {
    let files = Scratch::new("social");
    let posts: String = Posts::new(1).take(count).map(|post| post + "\n").collect();
    let mut command = Command::new(jq());
    let status = command
        .args(["-c", FILTER])
        .arg(files.write("in", posts))
        .stdout(files.create("out"))
        .status();
    assert!(status.unwrap().success());
    files.read("out").lines().map(digest).collect()
}

/// The same for the same value, however its strings are escaped.
fn digest(json: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    serde_json::from_str::<serde_json::Value>(json).unwrap().to_string().hash(&mut hasher);
    hasher.finish()
}

/// Each post's key is its number, and a header says which quarter of them it is in.
fn feed(job: &Job<'_>, count: usize, codec: &str) {
    let record = |(n, post): (usize, String)| {
        Record::new(post).key(n.to_string()).header("quarter", (n * 4 / count).to_string())
    };
    job.kafka
        .kcat()
        .set("compression.codec", codec)
        .produce(&job.from, Posts::new(1).take(count).enumerate().map(record));
}

/// Checks content, completeness and first-delivery order. Returns how many were repeated.
fn check(job: &Job<'_>, expected: &[u64]) -> usize {
    let (mut seen, mut repeats) = (HashSet::new(), 0);
    let mut latest = [None; PARTITIONS as usize];
    job.kafka.kcat().for_each(&job.to, |record| {
        let n: usize = record.key_text().parse().unwrap();
        assert_eq!(digest(record.text()), expected[n], "post {n}: {}", record.text());
        assert_eq!(
            (record.headers.len(), header(&record, "quarter")),
            (1, Some(&*(n * 4 / expected.len()).to_string()))
        );
        if !seen.insert(n) {
            repeats += 1;
            return;
        }
        // Both topics are partitioned by key, and numbers rise within each input partition.
        assert!(latest[record.partition as usize].replace(n) < Some(n), "post {n} is out of order");
    });
    assert_eq!(seen.len(), expected.len());
    repeats
}

fn with_each_codec(count: usize) {
    let expected = expected(count);
    for codec in ["none", "gzip", "snappy", "lz4", "zstd"] {
        let job = Job::new(PARTITIONS);
        feed(&job, count, codec);
        let codec = format!("compression.codec={codec}");
        let kajaq = Kajaq::spawn(job.pipe(FILTER).args(["--until-end", "-X", &codec]));
        job.await_no_lag();
        kajaq.ends(0);
        assert_eq!(check(&job, &expected), 0);
        let admin = job.kafka.admin();
        assert_eq!(admin.end_offsets(&job.from), admin.end_offsets(&job.to));
        [job.from, job.to].iter().for_each(|topic| admin.delete_topic(topic));
    }
}

/// Two processes share the posts, and one of them is killed and started again, `kills` times.
fn with_kills(count: usize, kills: usize) {
    let job = Job::new(PARTITIONS);
    feed(&job, count, "lz4");
    let start = || {
        // Small requests, one at a time, make the work last.
        let slow = [
            "session.timeout.ms=1500",
            "heartbeat.interval.ms=150",
            "batch.num.messages=50",
            "max.in.flight=1",
        ];
        Kajaq::spawn(job.pipe(FILTER).args(slow.iter().flat_map(|property| ["-X", property])))
    };
    let mut processes = [start(), start()];
    let mut random = fastrand::Rng::with_seed(3);
    let written = || job.kafka.admin().end_offsets(&job.to).iter().sum::<i64>();
    let is_done = || job.committed().iter().flatten().sum::<i64>() == count as i64;
    let mut midway = 0;
    for _ in 0..kills {
        let goal = written() + random.i64(1..(count / (kills + 1)) as i64);
        wait_until("more output", || written() >= goal || is_done());
        let victim = &mut processes[random.usize(..2)];
        victim.process.signal("KILL");
        midway += usize::from(!is_done());
        *victim = start();
    }
    assert!(midway > 0, "the work was done before the first kill");
    job.await_no_lag();
    let repeats = check(&job, &expected(count));
    println!("{count} posts and {midway} kills before the end: none lost, {repeats} repeated");
}

#[test]
fn posts_come_out_as_jq_makes_them_with_each_codec() {
    with_each_codec(4_000);
}

#[test]
#[ignore = "long: run by .ci/full"]
fn long_a_million_posts_come_out_as_jq_makes_them_with_each_codec() {
    with_each_codec(1_000_000);
}

#[test]
fn killing_either_of_two_processes_loses_no_post() {
    with_kills(20_000, 3);
}

#[test]
#[ignore = "long: run by .ci/full"]
fn long_killing_either_of_two_processes_loses_no_post() {
    with_kills(1_000_000, 12);
}

#[test]
fn the_example_is_the_social_filter() {
    let job = Job::new(PARTITIONS);
    feed(&job, 400, "none");
    Kajaq::spawn(job.example("social").arg("--until-end")).ends(0);
    assert_eq!(check(&job, &expected(400)), 0);
}
