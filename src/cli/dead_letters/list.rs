//! `kajaq dead-letters list`

use std::collections::BTreeMap;
use std::sync::LazyLock;

use kajaq::client::{Consumer, MessageRef, Position};
use regex_lite::Regex;
use serde::Serialize;

use super::Queue;
use super::letter::Letter;
use crate::cli::lag::by_partition;
use crate::cli::listing::{Notes, Report, or_dash};
use crate::cli::reader::BoundedReader;
use crate::cli::scan::ScanProgress;
use crate::cli::session::block_on;
use crate::cli::table::{Table, digits};
use crate::cli::{Failure, units};

/// Further kinds are counted together, which bounds the memory.
const MOST_KINDS: usize = 1000;

/// The letters from one topic whose errors differ only in the values that they quote.
#[derive(Default, Serialize)]
struct Kind {
    topic: Option<String>,
    /// That of the latest letter.
    error: String,
    count: u64,
    /// Those that no replay has reached.
    waiting: Option<u64>,
    /// The most that any has had.
    attempts: u32,
    first_timestamp: i64,
    last_timestamp: i64,
    /// Where the latest letter is.
    partition: i32,
    offset: i64,
}

pub(super) fn run(queue: &Queue) -> Result<(), Failure> {
    let config = queue.config()?;
    block_on(async {
        let (consumer, mut notes) = (Consumer::connect(&config).await?, Notes::default());
        let partitions = consumer.partitions(queue.topic()).await?;
        let replayed = notes.optional("WAITING is", consumer.committed(&partitions).await);
        let replayed = replayed.map(|found| by_partition(found.into_iter().flatten().collect()));
        let mut reader = BoundedReader::to_end(&consumer, &partitions, None).await?;
        consumer.assign(partitions.into_iter().map(|each| (each, Position::Beginning)))?;

        let (mut kinds, mut progress) = (Kinds::default(), ScanProgress::new());
        while let Some(slice) = reader.next().await? {
            let first_waiting =
                replayed.as_ref().map(|it| it.get(slice.batch.partition()).copied());
            for message in slice.iter() {
                kinds.add(message, first_waiting.map(|first| Some(message.offset()) >= first))?;
            }
            progress.advance(slice.count, &reader);
        }
        progress.hide();
        let mut data = Vec::from_iter(kinds.0.into_values());
        data.sort_by_key(|kind| std::cmp::Reverse(kind.count));
        queue.listing.report(&Report { text: table(&data).to_string(), data, notes }).map(drop)
    })
}

#[derive(Default)]
struct Kinds(BTreeMap<(Option<String>, String), Kind>);

impl Kinds {
    fn add(&mut self, message: MessageRef<'_>, is_waiting: Option<bool>) -> Result<(), Failure> {
        let letter = Letter::read(message)?;
        let mut error = letter.as_ref().map_or("(not a dead letter)", |letter| letter.error);
        let mut key = (letter.as_ref().map(|letter| letter.topic.to_owned()), shape(error));
        if self.0.len() >= MOST_KINDS && !self.0.contains_key(&key) {
            error = "(other errors)";
            key = (None, String::new());
        }
        let time = message.timestamp();
        let kind = self.0.entry(key).or_insert_with_key(|(topic, _)| Kind {
            topic: topic.clone(),
            first_timestamp: time,
            last_timestamp: time,
            ..Kind::default()
        });
        kind.count += 1;
        kind.waiting = is_waiting.map(|it| kind.waiting.unwrap_or(0) + u64::from(it));
        kind.attempts = kind.attempts.max(letter.map_or(0, |letter| letter.attempts));
        kind.first_timestamp = kind.first_timestamp.min(time);
        if time >= kind.last_timestamp {
            error.clone_into(&mut kind.error);
            kind.last_timestamp = time;
            (kind.partition, kind.offset) = (message.partition(), message.offset());
        }
        Ok(())
    }
}

/// `error` without the values in it. Its end, which says where in the pipeline it arose, stays.
fn shape(error: &str) -> String {
    static VALUE: LazyLock<Regex> = LazyLock::new(|| {
        let string = r#""(?:[^"\\]|\\.)*""#;
        let value = format!(r#"\((?:{string}|[^()"])*\)|\([^()]*\)|{string}|'.'|-?[0-9][0-9.]*"#);
        Regex::new(&value).expect("the pattern is valid")
    });
    let place = [" (at ", " (in "].iter().filter_map(|opening| error.find(opening)).min();
    let (message, place) = error.split_at(place.unwrap_or(error.len()));
    format!("{}{place}", VALUE.replace_all(message, "_"))
}

fn table(kinds: &[Kind]) -> Table {
    let mut table = Table::new(["LETTERS", "WAITING", "ATTEMPTS", "AGE", "TOPIC", "LATEST ERROR"]);
    for kind in kinds {
        table.push([
            digits(kind.count),
            or_dash(kind.waiting.map(digits)),
            kind.attempts.to_string(),
            units::span(units::age(kind.last_timestamp)),
            or_dash(kind.topic.as_ref()),
            kind.error.clone(),
        ]);
    }
    table
}
