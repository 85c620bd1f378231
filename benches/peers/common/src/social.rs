//! The social filter as hand-written structs that borrow from the record.

use std::borrow::Cow;

use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;

#[derive(Deserialize)]
struct Post<'a> {
    /// Copied as it is, which is quicker than unescaping and escaping its text.
    #[serde(borrow)]
    content: &'a RawValue,
    #[serde(borrow, default)]
    language: Vec<Language<'a>>,
    #[serde(borrow, default)]
    sentiment: Vec<Sentiment<'a>>,
}

#[derive(Deserialize)]
struct Language<'a> {
    confidence: f64,
    #[serde(borrow)]
    code: Cow<'a, str>,
}

#[derive(Deserialize, Serialize)]
struct Sentiment<'a> {
    #[serde(borrow, rename(serialize = "name"))]
    entity: Cow<'a, str>,
    #[serde(borrow, rename(serialize = "sentiment"))]
    level: Cow<'a, str>,
    #[serde(skip_serializing)]
    confidence: f64,
}

#[derive(Serialize)]
struct Summary<'a> {
    content: &'a RawValue,
    #[serde(serialize_with = "confident")]
    entities: &'a [Sentiment<'a>],
    language: Option<&'a str>,
}

fn confident<S: Serializer>(all: &[Sentiment], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(all.iter().filter(|sentiment| sentiment.confidence > 0.3))
}

/// Replaces the contents of `out` with the result for one post.
pub fn reshape(json: &[u8], out: &mut Vec<u8>) -> Result<(), Box<dyn std::error::Error>> {
    // One check of the whole record spares serde_json a check of each string.
    let post: Post = serde_json::from_str(str::from_utf8(json)?)?;
    let likeliest = post.language.iter().max_by(|a, b| a.confidence.total_cmp(&b.confidence));
    let language = likeliest.map(|language| &*language.code);
    out.clear();
    Ok(serde_json::to_writer(
        out,
        &Summary { content: post.content, entities: &post.sentiment, language },
    )?)
}
