//! The JSON documents that jobs work on, and what jq makes of them.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::path::PathBuf;
use std::process::Command;

use kajaq_testcontainers::{Scratch, jq, social};

use crate::events;

/// Producers repeat these, which are several batches' worth.
const IN_FILE: usize = 10_000;

/// Topics repeat these. They are 40 MB or more, so no codec or cache meets one twice.
pub struct Documents {
    texts: Vec<String>,
    results: Vec<String>,
    directory: Scratch,
}

impl Documents {
    pub fn posts() -> Self {
        Self::new(social::Posts::new(1).take(100_000).collect(), social::FILTER)
    }

    pub fn events() -> Self {
        Self::new(events::generate(20_000), events::FILTER)
    }

    fn new(texts: Vec<String>, filter: &str) -> Self {
        let directory = Scratch::new("documents");
        directory.write("values", texts[..IN_FILE].join("\n") + "\n");
        let mut command = Command::new(jq());
        command.args(["-c", filter]).arg(directory.write("all", texts.join("\n")));
        let printed = String::from_utf8(command.output().expect("jq starts").stdout);
        let results: Vec<_> = printed.expect("it is text").lines().map(str::to_owned).collect();
        assert_eq!(results.len(), texts.len(), "jq gives one result for each document");
        Self { texts, results, directory }
    }

    /// The value of the record with this number, in a topic.
    pub fn text(&self, number: usize) -> &str {
        &self.texts[number % self.texts.len()]
    }

    pub fn mean_bytes(&self) -> usize {
        self.texts.iter().map(String::len).sum::<usize>() / self.texts.len()
    }

    /// Whether `value` is jq's result for this record. Bento sorts keys, so their order is free.
    pub fn is_result(&self, number: usize, value: &[u8]) -> bool {
        let parse = |json| serde_json::from_slice::<serde_json::Value>(json).ok();
        let expected = self.results[number % self.results.len()].as_bytes();
        value == expected || parse(value) == parse(expected)
    }

    /// The sum of a figure over jq's results for the first `records` of a topic.
    pub fn sum_of_results(&self, records: usize, figure: impl Fn(&str) -> u128) -> u128 {
        let figures = self.results.iter().take(records).map(|result| figure(result));
        Vec::from_iter(figures).iter().cycle().take(records).sum()
    }

    /// What producers are given to send.
    pub fn file(&self) -> PathBuf {
        self.directory.path().join("values")
    }

    /// The sum of the digests of the first `records` that a producer sends.
    pub fn sent(&self, records: usize) -> u128 {
        let digests = self.texts[..IN_FILE].iter().map(|text| digest(text.as_bytes()));
        Vec::from_iter(digests).iter().cycle().take(records).sum()
    }
}

pub fn digest(value: impl Hash) -> u128 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value).into()
}
