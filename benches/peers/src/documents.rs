//! The social posts that every job works on, and what jq makes of them.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::PathBuf;
use std::process::Command;

use kajaq_testcontainers::{Scratch, jq, social};

/// Topics repeat these. They are 46 MB, so no codec or cache meets one twice.
const DISTINCT: usize = 100_000;
/// Producers repeat these, which are several batches' worth.
const IN_FILE: usize = 10_000;

pub struct Posts {
    texts: Vec<String>,
    results: Vec<String>,
    directory: Scratch,
}

impl Posts {
    pub fn generate() -> Self {
        let texts: Vec<_> = social::Posts::new(1).take(DISTINCT).collect();
        let directory = Scratch::new("posts");
        directory.write("values", texts[..IN_FILE].join("\n") + "\n");
        let mut command = Command::new(jq());
        command.args(["-c", social::FILTER]).arg(directory.write("all", texts.join("\n")));
        let printed = String::from_utf8(command.output().expect("jq starts").stdout);
        let results: Vec<_> = printed.expect("it is text").lines().map(str::to_owned).collect();
        assert_eq!(results.len(), DISTINCT, "jq gives one result for each post");
        Self { texts, results, directory }
    }

    /// The value of the record with this number, in a topic.
    pub fn text(&self, number: usize) -> &str {
        &self.texts[number % DISTINCT]
    }

    /// Whether `value` is jq's result for this record. Go sorts keys, so their order is free.
    pub fn is_result(&self, number: usize, value: &[u8]) -> bool {
        let parse = |json| serde_json::from_slice::<serde_json::Value>(json).ok();
        let expected = self.results[number % DISTINCT].as_bytes();
        value == expected || parse(value) == parse(expected)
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

pub fn digest(value: &[u8]) -> u128 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value).into()
}
