//! A processor and an output of your own, in a pipeline.
//!
//! `printf '{"text":"a rose is a rose"}\n' | cargo run --example custom` writes a line for each word
//! to `words.log`. With the path of a configuration, it runs that one.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use kajaq::pipeline::Pipeline;
use kajaq::pipeline::custom::{Components, Emitter, Failure, Processor, Record, Sink};
use serde::Deserialize;

const CONFIGURATION: &str = "
input: {stdin: {}}
pipeline:
  processors:
    - jq: {query: .text}
    - words: {min_length: 2}
    - jq: {query: '{word: ., length: length}'}
output:
  journal: {path: words.log}
";

/// Makes a record of each word of a string, with the word as its key.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Words {
    #[serde(default)]
    min_length: usize,
}

impl Processor for Words {
    fn process(&self, record: Record<'_>, results: &mut Emitter<'_>) -> Result<(), Failure> {
        let Some(json) = record.value() else { return Ok(()) };
        let text: String = serde_json::from_slice(json).map_err(Failure::bad_data)?;
        for word in text.split_whitespace().filter(|word| word.len() >= self.min_length) {
            let json = serde_json::to_vec(word).map_err(Failure::fatal)?;
            results.emit(record.with_key(Some(word.as_bytes())).with_value(Some(&json)));
        }
        Ok(())
    }
}

/// Appends the timestamp, key and value of each record to a file.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Journal {
    path: PathBuf,
}

impl Sink for Journal {
    async fn write(&self, records: &[Record<'_>]) -> Result<(), Failure> {
        let mut lines = String::new();
        for record in records {
            let [key, value] = [record.key(), record.value()].map(Option::unwrap_or_default);
            let (key, value) =
                (key.escape_ascii(), str::from_utf8(value).map_err(Failure::bad_data)?);
            lines += &format!("{} {key} {value}\n", record.timestamp());
        }
        let path = self.path.clone();
        let appending = tokio::task::spawn_blocking(move || {
            let mut file = File::options().create(true).append(true).open(path)?;
            file.write_all(lines.as_bytes())?;
            file.sync_data()
        });
        appending.await.map_err(Failure::fatal)?.map_err(Failure::outage)
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let components = Components::new()
        .processor("words", |words: Words| Ok(words))
        .sink("journal", |journal: Journal| Ok(journal));
    let pipeline = match std::env::args().nth(1) {
        Some(path) => Pipeline::from_file_with_components(path, &components)?,
        None => Pipeline::from_yaml_with_components(CONFIGURATION, &components)?,
    };
    let status = pipeline.run_until(tokio::signal::ctrl_c()).await?;
    println!("{} records in, {} out", status.records_in, status.records_out);
    Ok(())
}
