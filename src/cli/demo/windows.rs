//! The demo's windowed aggregate, and what it should give, worked out in plain Rust.

use std::collections::{BTreeMap, HashMap};

use kajaq::client::MessageRef;
use serde::Deserialize;

pub(super) const NAME: &str = "per-language";

pub(super) const PROCESSORS: &str = "\
- jq: {timestamp: '.content.created_at * 1000'}
- aggregate:
    name: per-language
    by: .language
    window: {size: 10m}
    fields:
      posts: count
      entities: {sum: '.entities | length'}";

// In milliseconds.
const SIZE: u64 = 600_000;
const GRACE: u64 = 5000;

#[derive(Deserialize)]
struct Reshaped {
    content: Content,
    entities: Vec<serde::de::IgnoredAny>,
    language: String,
}

#[derive(Deserialize)]
struct Content {
    created_at: u64,
}

#[derive(Deserialize)]
struct Totals {
    key: String,
    window: Window,
    posts: usize,
    entities: usize,
}

#[derive(Deserialize)]
struct Window {
    start: u64,
}

#[derive(Default)]
pub(super) struct Windows {
    /// By start and language, the posts and entities of the windows that have yet to be seen.
    awaited: BTreeMap<(u64, String), (usize, usize)>,
    /// The event time of each partition.
    times: HashMap<i32, u64>,
}

impl Windows {
    /// Counts a reshaped post.
    pub(super) fn expect(&mut self, post: MessageRef<'_>) -> serde_json::Result<()> {
        let reshaped: Reshaped = serde_json::from_slice(post.value().unwrap_or_default())?;
        let time = reshaped.content.created_at * 1000;
        let totals = self.awaited.entry((time / SIZE * SIZE, reshaped.language)).or_default();
        *totals = (totals.0 + 1, totals.1 + reshaped.entities.len());
        self.times.insert(post.partition(), time);
        Ok(())
    }

    pub(super) fn check(&mut self, result: &str) -> Result<(), String> {
        let totals: Totals = serde_json::from_str(result).map_err(|why| why.to_string())?;
        match self.awaited.remove(&(totals.window.start, totals.key)) {
            Some(right) if right == (totals.posts, totals.entities) => Ok(()),
            _ => Err(format!("{result} is wrong, or repeated")),
        }
    }

    /// Only the windows that some of the `partitions` have not passed may be missing.
    pub(super) fn finish(&self, partitions: i32) -> Result<(), String> {
        let time = (0..partitions).map(|it| self.times.get(&it).copied().unwrap_or(0)).min();
        match self.awaited.first_key_value() {
            Some(((start, language), _)) if Some(start + SIZE + GRACE) <= time => {
                Err(format!("the window of {language} from {start} is missing"))
            }
            _ => Ok(()),
        }
    }
}
