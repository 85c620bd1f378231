//! The social workload: posts with detected languages and sentiments, about 460 bytes each.
//!
//! The demo, the tests and the benchmarks share this file, so it uses only the standard library.

use std::fmt::Write;

/// The social filter: keeps a post's content, its confident sentiments and its likeliest language.
pub const FILTER: &str = "{
  content,
  entities: [.sentiment[]? | select(.confidence > 0.3)
             | {name: .entity, sentiment: .level}],
  language: (.language // [] | max_by(.confidence) | .code)
}";

const WORDS: &str = "the a was is and but so we they it again today never always really just \
    late early ferry train coffee rain market garden concert queue bridge morning evening weekend \
    made took found missed loved waited walked opened closed fun slow quiet crowded brilliant \
    awful new old with without before after near under Priya Tomas Amara Jonas neighbour ticket \
    station harbour library bakery #commute #weather @citydesk 10 42 2nd finally, honestly, why? wow!";
const ESCAPED: [&str; 6] = [r#"\"so\""#, r"\n", r"\t", r"C:\\temp", r#"5'9\""#, r"\n\n"];
const NON_ASCII: [&str; 8] = ["café", "naïve", "Größe", "mañana", "привет", "東京", "🙂", "🚢🌧"];
const LANGUAGES: [&str; 10] = ["en", "nl", "de", "fr", "es", "pt", "ja", "ru", "sv", "it"];
const ENTITIES: [&str; 10] = [
    "ferry",
    "priya",
    "city council",
    "harbour",
    "bakery",
    "weather",
    "night train",
    "tomas",
    "library",
    "market",
];
const LEVELS: [&str; 3] = ["negative", "neutral", "positive"];

/// An endless stream of compact JSON documents, the same for the same seed.
///
/// The text has 40 to 280 characters; a fifth of the texts hold escapes and a quarter non-ASCII.
/// A document has 1 to 4 languages and 0 to 5 sentiments.
#[derive(Clone, Debug)]
pub struct Posts {
    state: u64,
    created_at: u64,
    words: Vec<&'static str>,
}

impl Posts {
    /// Starts the stream that `seed` picks.
    pub fn new(seed: u64) -> Self {
        Self { state: seed, created_at: 1_524_599_100, words: WORDS.split(' ').collect() }
    }

    fn write_text(&mut self, out: &mut String) {
        let mut room = self.between(40, 280);
        // The unusual words come within the first 40 characters, so that no text is cut before them.
        let escape_at = (self.between(1, 5) == 1).then(|| self.between(0, 1));
        let non_ascii_at = (self.between(1, 4) == 1).then_some(2);
        for index in 0.. {
            let (word, characters) = if escape_at == Some(index) {
                let word = self.pick(&ESCAPED);
                (word, word.len() - word.replace(r"\\", r"\").matches('\\').count())
            } else if non_ascii_at == Some(index) {
                let word = self.pick(&NON_ASCII);
                (word, word.chars().count())
            } else {
                let choice = self.between(0, self.words.len() - 1);
                let word = self.words[choice];
                let characters = word.len().min(room - 1);
                (&word[..characters], characters)
            };
            room -= characters + 1;
            out.push_str(word);
            out.push(if room == 0 { '.' } else { ' ' });
            if room == 0 {
                break;
            }
        }
    }

    /// A number from 0.01 to 0.99.
    fn confidence(&mut self) -> f64 {
        self.between(1, 99) as f64 / 100.0
    }

    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.between(0, choices.len() - 1)]
    }

    /// A number in `low..=high`, by SplitMix64.
    fn between(&mut self, low: usize, high: usize) -> usize {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mut mixed = self.state;
        mixed = (mixed ^ (mixed >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        low + ((mixed ^ (mixed >> 31)) % (high - low + 1) as u64) as usize
    }
}

impl Iterator for Posts {
    type Item = String;

    fn next(&mut self) -> Option<String> {
        let mut out = String::with_capacity(512);
        out.push_str(r#"{"content":{"text":""#);
        self.write_text(&mut out);
        self.created_at += self.between(0, 3) as u64;
        let _ = write!(out, r#"","created_at":{}}},"language":["#, self.created_at);
        for index in 0..self.between(1, 4) {
            let comma = if index == 0 { "" } else { "," };
            let (confidence, code) = (self.confidence(), self.pick(&LANGUAGES));
            let _ = write!(out, r#"{comma}{{"confidence":{confidence},"code":"{code}"}}"#);
        }
        out.push_str(r#"],"sentiment":["#);
        for index in 0..self.between(0, 5) {
            let comma = if index == 0 { "" } else { "," };
            let (entity, level) = (self.pick(&ENTITIES), self.pick(&LEVELS));
            let confidence = self.confidence();
            let _ = write!(
                out,
                r#"{comma}{{"entity":"{entity}","level":"{level}","confidence":{confidence}}}"#
            );
        }
        out.push_str("]}");
        Some(out)
    }
}
