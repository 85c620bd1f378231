//! The steps, judged by the general scanner.

use fastrand::Rng;

use super::follow::Scan;
use super::*;
use crate::jq::json::tape::{Document, Shape};

/// Writes texts of one made-up schema, whose fields are optional and now and then misplaced.
struct Writer {
    random: Rng,
    /// What follows each comma and colon.
    space: &'static str,
    /// One in this many keys is out of its place, which may repeat it.
    disorder: u32,
    text: String,
}

impl Writer {
    fn value(&mut self, mut schema: Rng, depth: u32) {
        const SCALARS: [&str; 12] = [
            "null",
            "true",
            "false",
            "0",
            "-1.5e3",
            "12345678901",
            "[]",
            "{ }",
            r#""""#,
            r#""é\n""#,
            r#""\u00e9""#,
            r#""a string that is longer than two vectors are, by far""#,
        ];
        const KEYS: [&str; 6] =
            ["a", "ab", "", "first name", "é", "a key that is longer than the head of a step"];
        let (kind, within) = (schema.u32(..6), schema.fork());
        let kind = if self.random.u32(..30) == 0 { self.random.u32(..6) } else { kind };
        match if depth == 0 { kind % 3 } else { kind } {
            0 | 1 if depth < 3 => {
                self.text.push('{');
                let start = self.text.len();
                for key in KEYS {
                    let within = schema.fork();
                    if self.random.u32(..5) > 0 {
                        let is_misplaced = self.random.u32(..self.disorder) == 0;
                        let key = if is_misplaced { KEYS[self.random.usize(..6)] } else { key };
                        self.separate(start);
                        self.text.extend(["\"", key, "\":", self.space]);
                        self.value(within, depth + 1);
                    }
                }
                self.text.push('}');
            }
            2 if depth < 3 => {
                self.text.push('[');
                let start = self.text.len();
                for _ in 0..self.random.u32(..4) {
                    self.separate(start);
                    self.value(within.clone(), depth + 1);
                }
                self.text.push(']');
            }
            _ => self.text.push_str(SCALARS[(schema.usize(..12) + self.random.usize(..2)) % 12]),
        }
    }

    fn separate(&mut self, start: usize) {
        self.text
            .extend((self.text.len() > start).then_some([",", self.space]).into_iter().flatten());
    }
}

/// The tape or the place of the error, and the text as jq would print it.
fn scan(json: &[u8], depth: usize, layout: &mut Layout) -> Result<(String, String), usize> {
    let mut document = Document::default();
    document.scan(json, depth, layout).map_err(|error| error.offset)?;
    let (steps, text, tape) = (&layout.steps[..], &document.text, &mut layout.tape[..]);
    let scan = Scan { steps, text, tape, document: &mut Document::default(), max_depth: 512 };
    let own = comparable(&document.nodes[..document.null() as usize]);
    if let Some(length) = scan.follow_portably() {
        assert_eq!(comparable(&layout.tape[..length]), own);
    }
    let mut printed = String::new();
    document.write(0, 0, &mut printed);
    Ok((own, printed))
}

/// Only the steps note the depth of a key.
fn comparable(nodes: &[Node]) -> String {
    let count = |node: &Node| if node.shape == Shape::String { 0 } else { node.count };
    format!("{:?}", Vec::from_iter(nodes.iter().map(|node| Node { count: count(node), ..*node })))
}

#[test]
fn steps_give_the_tapes_and_errors_of_the_general_scanner() {
    const BYTES: &[u8] = b"{}[],:\"\\ \n01-.en\0";
    let (mut texts, mut hits) = (0, 0);
    for seed in 0..24 {
        let (space, disorder) = (["", " "][seed % 2], [u32::MAX, 300, 10][seed % 3]);
        let random = Rng::with_seed(seed as u64);
        let mut writer = Writer { random, space, disorder, text: String::new() };
        let mut layout = Layout::default();
        for round in 0..400 {
            writer.value(Rng::with_seed(seed as u64 + 100), 0);
            let mut json = std::mem::take(&mut writer.text).into_bytes();
            let random = &mut writer.random;
            let (at, byte) = (random.usize(..json.len()), BYTES[random.usize(..BYTES.len())]);
            match random.u8(..24) {
                0 => json[at] = byte,
                1 => json.insert(at, byte),
                2 => _ = json.remove(at),
                3 => json.truncate(at),
                4 => json.push(byte),
                _ => {}
            }
            let (depth, misses) =
                (if round % 16 == 0 { random.usize(..5) } else { 512 }, layout.misses);
            let expected = scan(&json, depth, &mut Layout::default());
            assert_eq!(scan(&json, depth, &mut layout), expected, "{}", json.escape_ascii());
            texts += 1;
            hits += u32::from(layout.texts > TEXTS_BEFORE_LEARNING && layout.misses == misses);
        }
    }
    assert!(hits > texts / 4, "{hits} of {texts}");
}

#[test]
fn an_object_whose_keys_vary_does_not_keep_the_rest_from_being_learned() {
    let mut layout = Layout::default();
    for number in 0..2000 {
        let json = format!(r#"{{"id":{number},"by_user":{{"u{number}":{{"n":1}}}},"ok":true}}"#);
        assert_eq!(scan(json.as_bytes(), 512, &mut layout).unwrap().1, json);
    }
    assert!(layout.misses < 40, "{}", layout.misses);
}

#[test]
fn a_key_that_comes_twice_is_merged_after_both_orders_were_seen() {
    let mut layout = Layout::default();
    for json in [r#"{"a":1,"b":2}"#, r#"{"b":2,"a":1}"#].repeat(10) {
        scan(json.as_bytes(), 512, &mut layout).unwrap();
        let (_, printed) = scan(br#"{"a":1,"b":2,"a":3}"#, 512, &mut layout).unwrap();
        assert_eq!(printed, r#"{"a":3,"b":2}"#);
    }
}
