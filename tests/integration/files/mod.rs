//! `kajaq files` on real Kafka.

mod crashes;
mod plain;
mod receiving;
mod sending;
mod watching;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use kajaq_testcontainers::{Kafka, Process, Record, Scratch, unique, wait_for, wait_until};
use sha2::{Digest, Sha256};

type Files = BTreeMap<String, Vec<u8>>;

const KAJAQ: &str = env!("CARGO_BIN_EXE_kajaq");

/// A topic, a group, and directories to send from and receive into.
struct Site {
    kafka: &'static Kafka,
    topic: String,
    group: String,
    scratch: Scratch,
}

/// A running command.
struct Running {
    process: Process,
    log: PathBuf,
}

impl Site {
    fn new(partitions: i32) -> Self {
        let (kafka, scratch) = (Kafka::shared(), Scratch::new("files"));
        fs::create_dir(scratch.path().join("in")).unwrap();
        Self { kafka, topic: kafka.topic("files", partitions), group: unique("files"), scratch }
    }

    fn path(&self, relative: &str) -> PathBuf {
        self.scratch.path().join(relative)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.path("in").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    fn spawn(&self, command: &mut Command) -> Running {
        let log = unique("log");
        command.current_dir(self.scratch.path()).env("KAJAQ_BROKERS", self.kafka.bootstrap());
        command.stderr(self.scratch.create(&log)).stdout(self.scratch.create(&log));
        Running { process: Process::spawn(command), log: self.path(&log) }
    }

    /// Starts `kajaq files` with these words and the topic.
    fn start(&self, words: &str) -> Running {
        self.spawn(
            Command::new(KAJAQ).arg("files").args(words.split(' ')).args(["-t", &self.topic]),
        )
    }

    fn receiver(&self, words: &str) -> Running {
        let quick = "-X session.timeout.ms=6000 -X heartbeat.interval.ms=300";
        self.start(&format!("receive --group {} {quick} {words}", self.group))
    }

    /// Receives into `out` until the end, expects `status`, and gives the log.
    #[track_caller]
    fn receive(&self, status: i32) -> String {
        self.receiver("--out out --until-end").finish(status)
    }

    fn produce(&self, records: &[Record]) {
        self.kafka.java().produce(&self.topic, records);
    }

    fn committed(&self) -> Vec<Option<i64>> {
        self.kafka.admin().committed(&self.group, &self.topic)
    }

    fn files(&self, directory: &str) -> Files {
        let mut files = Files::new();
        collect(&self.path(directory), "", &mut files);
        files
    }

    /// Without printing megabytes when they differ.
    #[track_caller]
    fn assert_holds(&self, directory: &str, expected: &Files) {
        let digests = |files: &Files| -> Vec<_> {
            files.iter().map(|(name, bytes)| (name.clone(), bytes.len(), sha256(bytes))).collect()
        };
        assert_eq!(digests(&self.files(directory)), digests(expected));
    }

    #[track_caller]
    fn await_file(&self, relative: &str, contents: impl AsRef<[u8]>) {
        wait_until(relative, || {
            fs::read(self.path(relative)).is_ok_and(|it| it == contents.as_ref())
        });
    }
}

impl Running {
    fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap()).into_owned()
    }

    #[track_caller]
    fn await_log(&mut self, text: &str) {
        wait_until(text, || {
            let ended = self.process.try_wait().unwrap();
            let is_there = self.log().contains(text);
            assert!(is_there || ended.is_none(), "it ended without {text:?}:\n{}", self.log());
            is_there
        });
    }

    #[track_caller]
    fn await_all(&mut self, texts: &[&str]) {
        texts.iter().for_each(|text| self.await_log(text));
    }

    #[track_caller]
    fn finish(mut self, status: i32) -> String {
        let ended = wait_for("the command to end", || self.process.try_wait().unwrap());
        assert_eq!(ended.code(), Some(status), "{}", self.log());
        self.log()
    }

    #[track_caller]
    fn stop(mut self) -> String {
        self.process.signal("TERM");
        self.finish(0)
    }
}

fn collect(directory: &Path, prefix: &str, files: &mut Files) {
    for entry in fs::read_dir(directory).into_iter().flatten().map(Result::unwrap) {
        let name = format!("{prefix}{}", entry.file_name().to_str().unwrap());
        match entry.file_type().unwrap() {
            kind if kind.is_file() => drop(files.insert(name, fs::read(entry.path()).unwrap())),
            kind if kind.is_dir() && name != ".kajaq" => {
                collect(&entry.path(), &(name + "/"), files)
            }
            _ => {}
        }
    }
}

fn texts<const N: usize>(files: [(&str, &str); N]) -> Files {
    files.into_iter().map(|(name, text)| (name.into(), text.into())).collect()
}

fn noise(size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    fastrand::Rng::with_seed(size as u64).fill(&mut bytes);
    bytes
}

/// Files of the sizes that matter, with names in several scripts.
fn assortment() -> Files {
    let sizes = [
        ("empty", 0),
        ("одна буква.txt", 1),
        ("報告/تقرير/नमस्ते 🎉.bin", 10_240),
        ("-line\nbreak", 10_241),
        ("deep/er/large.iso", 4_305_657),
    ];
    sizes.into_iter().map(|(name, size)| (name.into(), noise(size))).collect()
}

fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The records of a file, made as the manual describes them: one for every two bytes.
fn chunks(id: u64, name: &str, text: &str) -> Vec<Record> {
    let chunk = |(index, value): (usize, &[u8])| {
        let record = Record::new(value)
            .key(name)
            .header("kajaq.file.version", "1")
            .header("kajaq.file.id", format!("{id:016x}"))
            .header("kajaq.file.size", text.len().to_string())
            .header("kajaq.file.position", (index * 2).to_string());
        let is_last = index * 2 + 2 >= text.len();
        if is_last { record.header("kajaq.file.sha256", sha256(text.as_bytes())) } else { record }
    };
    text.as_bytes().chunks(2).enumerate().map(chunk).collect()
}

fn header<'a>(record: &'a Record, name: &str) -> Option<&'a str> {
    let (_, value) = record.headers.iter().find(|(key, _)| *key == format!("kajaq.file.{name}"))?;
    str::from_utf8(value.as_ref()?).ok()
}

#[track_caller]
fn assert_says(log: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(log.contains(phrase), "no {phrase:?} in:\n{log}");
    }
}
