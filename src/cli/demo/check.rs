//! What the social filter should give, worked out without the jq engine.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use kajaq::client::MessageRef;
use serde::{Deserialize, Serialize};

#[derive(Deserialize)]
struct Post<'a> {
    content: Content,
    #[serde(borrow)]
    language: Vec<Language<'a>>,
    sentiment: Vec<Sentiment<'a>>,
}

#[derive(Deserialize, Serialize)]
struct Content {
    text: String,
    created_at: u64,
}

#[derive(Deserialize)]
struct Language<'a> {
    confidence: f64,
    code: &'a str,
}

#[derive(Deserialize, Serialize)]
struct Sentiment<'a> {
    #[serde(rename(serialize = "name"))]
    entity: &'a str,
    #[serde(rename(serialize = "sentiment"))]
    level: &'a str,
    #[serde(skip_serializing)]
    confidence: f64,
}

#[derive(Serialize)]
struct Reshaped<'a> {
    content: Content,
    entities: Vec<Sentiment<'a>>,
    language: Option<&'a str>,
}

/// The results that have yet to be seen.
#[derive(Default)]
pub(super) struct Verifier {
    hasher: RandomState,
    /// The hash of each post's result, by the post's number.
    awaited: Vec<Option<u64>>,
    /// The number of the latest post in each partition.
    latest: HashMap<i32, usize>,
}

impl Verifier {
    /// Notes the result of the next post.
    pub(super) fn expect(&mut self, post: &str) -> serde_json::Result<()> {
        let Post { content, language, sentiment: mut entities } = serde_json::from_str(post)?;
        entities.retain(|each| each.confidence > 0.3);
        let likeliest = language.iter().max_by(|a, b| a.confidence.total_cmp(&b.confidence));
        let reshaped = Reshaped { content, entities, language: likeliest.map(|each| each.code) };
        self.awaited.push(Some(self.hasher.hash_one(&serde_json::to_vec(&reshaped)?[..])));
        Ok(())
    }

    /// Checks a result, and gives its post's number.
    pub(super) fn check(&mut self, result: MessageRef<'_>) -> Result<usize, String> {
        let number = result.key().and_then(|key| str::from_utf8(key).ok()?.parse().ok());
        let number: usize = number.ok_or("a record has lost its key")?;
        let awaited = self.awaited.get_mut(number).and_then(Option::take);
        let value = result.value().unwrap_or_default();
        if awaited.ok_or_else(|| format!("post {number} is repeated"))?
            != self.hasher.hash_one(value)
        {
            return Err(format!("post {number} became {}", String::from_utf8_lossy(value)));
        }
        if self.latest.insert(result.partition(), number) > Some(number) {
            return Err(format!("post {number} is out of order"));
        }
        Ok(number)
    }

    pub(super) fn finish(&self) -> Result<(), String> {
        let missing = self.awaited.iter().position(Option::is_some);
        missing.map_or(Ok(()), |number| Err(format!("post {number} is missing")))
    }
}
