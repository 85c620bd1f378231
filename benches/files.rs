//! Moves a large file through real Kafka, beside the rates that limit it.
//!
//! `cargo bench --bench files [-- MEGABYTES [CHUNK_BYTES…]]`. It reads memory from Linux's `/proc`.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};

use kajaq_testcontainers::{Kafka, Process, Scratch, unique};
use sha2::{Digest, Sha256};

const MEGABYTE: usize = 1_000_000;
const DEFAULT_CHUNK_BYTES: usize = 256 * 1024;
const MAX_MEMORY_MEGABYTES: f64 = 50.0;
const MIN_SHARE: f64 = 0.7;

struct Bench {
    kafka: &'static Kafka,
    scratch: Scratch,
    megabytes: usize,
}

fn main() -> ExitCode {
    let words = std::env::args().skip(1).filter(|word| word != "--bench");
    let mut numbers = words.map(|word| word.parse().expect("MEGABYTES [CHUNK_BYTES…]"));
    let megabytes = numbers.next().unwrap_or(2000);
    let mut chunk_sizes: Vec<usize> = numbers.collect();
    if chunk_sizes.is_empty() {
        chunk_sizes.push(DEFAULT_CHUNK_BYTES);
    }
    let bench = Bench { kafka: Kafka::shared(), scratch: Scratch::new("files"), megabytes };
    let (disk, hash, digest) = bench.write_file();
    println!("{megabytes} MB; SHA-256 {hash:.0} MB/s; synced write {disk:.0} MB/s");

    let mut has_passed = true;
    for chunk in chunk_sizes {
        let [produce, consume] = bench.client_rates(chunk);
        let lowest = produce.min(consume).min(hash).min(disk);
        println!("chunks of {chunk}: bench produce {produce:.0} MB/s, consume {consume:.0} MB/s");
        for (what, seconds, memory) in bench.transfers(chunk, &digest) {
            let rate = megabytes as f64 / seconds;
            let passes = rate >= MIN_SHARE * lowest && memory < MAX_MEMORY_MEGABYTES;
            let (share, verdict) = (100.0 * rate / lowest, if passes { "ok" } else { "MISSED" });
            println!(
                "  {what:<12} {rate:5.0} MB/s {share:4.0}% of the lowest {memory:5.1} MB  {verdict}"
            );
            has_passed &= passes;
        }
    }
    if has_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

impl Bench {
    /// Gives the rates of writing with a sync and of hashing, each timed alone, and the hash.
    fn write_file(&self) -> (f64, f64, Vec<u8>) {
        let mut file = File::create(self.scratch.path().join("large")).unwrap();
        let (mut block, mut hasher) = (vec![0; MEGABYTE], Sha256::new());
        fastrand::Rng::with_seed(1).fill(&mut block);
        let mut time = |work: &mut dyn FnMut(Option<&[u8]>)| {
            let start = Instant::now();
            for index in 0..self.megabytes {
                block[..8].copy_from_slice(&(index as u64).to_be_bytes());
                work(Some(&block));
            }
            work(None);
            self.megabytes as f64 / start.elapsed().as_secs_f64()
        };
        let disk = time(&mut |block| match block {
            Some(block) => file.write_all(block).unwrap(),
            None => file.sync_all().unwrap(),
        });
        let hash = time(&mut |block| hasher.update(block.unwrap_or_default()));
        (disk, hash, hasher.finalize().to_vec())
    }

    fn client_rates(&self, chunk: usize) -> [f64; 2] {
        let records = self.megabytes * MEGABYTE / chunk;
        let produce = format!("bench produce --json --records {records} --record-size {chunk}");
        self.with_topic(|topic| {
            [&*produce, "bench consume --json"].map(|words| {
                let output = self.kajaq(words, topic).output().unwrap();
                assert!(output.status.success(), "{output:?}");
                let result: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
                result["bytes"].as_f64().unwrap() / 1e6 / result["seconds"].as_f64().unwrap()
            })
        })
    }

    /// The seconds and the peak megabytes of each side alone, and of both at once.
    fn transfers(&self, chunk: usize, digest: &[u8]) -> [(&'static str, f64, f64); 3] {
        let send = format!("files send large --chunk-size {chunk}");
        let receive = || format!("files receive --out out --group {}", unique("files"));
        let out = self.scratch.path().join("out/large");
        let start = |words: &str, topic: &str| Process::spawn(&mut self.kajaq(words, topic));
        let (sent, received) = self.with_topic(|topic| {
            let sent = measure(vec![start(&send, topic)], || true);
            (sent, measure(vec![start(&(receive() + " --until-end"), topic)], || true))
        });
        take(&out, digest);
        let both = self.with_topic(|topic| {
            measure(vec![start(&send, topic), start(&receive(), topic)], || out.exists())
        });
        take(&out, digest);
        [("send", sent), ("receive", received), ("both at once", both)]
            .map(|(what, (seconds, memory))| (what, seconds, memory))
    }

    fn with_topic<T>(&self, work: impl FnOnce(&str) -> T) -> T {
        let topic = unique("files");
        self.kafka.admin().create_topic(&topic, 1, None, &[("retention.bytes", "-1")]);
        let result = work(&topic);
        self.kafka.admin().delete_topic(&topic);
        result
    }

    fn kajaq(&self, words: &str, topic: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_kajaq"));
        command.args(words.split(' ')).args(["-t", topic, "-b", &self.kafka.bootstrap()]);
        command.current_dir(self.scratch.path()).env("KAJAQ_LOG", "warn");
        command
    }
}

/// The seconds until the first process has ended and `is_done`, and the largest one's peak memory.
fn measure(mut processes: Vec<Process>, is_done: impl Fn() -> bool) -> (f64, f64) {
    let (start, mut peak) = (Instant::now(), 0.0);
    loop {
        peak = processes.iter().filter_map(|it| peak_megabytes(it.id())).fold(peak, f64::max);
        let ends: Vec<_> = processes.iter_mut().map(|it| it.try_wait().unwrap()).collect();
        assert!(ends.iter().flatten().all(|status| status.success()), "{ends:?}");
        if ends[0].is_some() && is_done() {
            assert!(peak > 0.0, "/proc did not tell the memory");
            return (start.elapsed().as_secs_f64(), peak);
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}

fn peak_megabytes(process: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let kibibytes = status.split_once("VmHWM:")?.1.split_whitespace().next()?;
    Some(kibibytes.parse::<f64>().ok()? * 1024.0 / 1e6)
}

/// Checks a received file, and removes it.
fn take(path: &Path, digest: &[u8]) {
    let (mut file, mut hasher) = (File::open(path).unwrap(), Sha256::new());
    let mut block = vec![0; MEGABYTE];
    while let count @ 1.. = file.read(&mut block).unwrap() {
        hasher.update(&block[..count]);
    }
    assert_eq!(hasher.finalize().to_vec(), digest, "the file arrived changed");
    fs::remove_file(path).unwrap();
}
