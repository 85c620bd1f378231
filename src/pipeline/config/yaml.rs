//! YAML text to a tree whose nodes know their place.
//!
//! Scalars stay text: the key that they belong to decides what they mean, so `"4"` and `4` are the
//! same number and the group `007` keeps its zeros.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::LazyLock;

use granit_parser::{Event, Parser, ScalarStyle, Span};
use regex_lite::Regex;

use super::diagnostic::{Diagnostic, Place};
use super::variables::closing_brace;
use crate::text::{self, InvalidText};

/// The largest configuration, in bytes.
pub(crate) const MAX_SIZE: usize = 4 << 20;
const MAX_DEPTH: usize = 64;
/// The most bytes of keys and values once aliases are followed.
const MAX_WEIGHT: usize = 4 * MAX_SIZE;

/// What ends a plain value inside `[ ]` or `{ }`, and the private-use characters that stand for it.
const PUNCTUATION: [char; 5] = ['{', '}', '[', ']', ','];
const MASKS: [char; 5] = ['\u{e000}', '\u{e001}', '\u{e002}', '\u{e003}', '\u{e004}'];

#[derive(Debug)]
pub(crate) struct Node {
    pub(crate) place: Place,
    pub(crate) value: Value,
    weight: usize,
    depth: usize,
}

impl Node {
    /// Stands for a block that is left out.
    pub(crate) const EMPTY: &Self =
        &Self { place: Place::START, value: Value::Null, weight: 0, depth: 0 };
}

#[derive(Debug)]
pub(crate) enum Value {
    Null,
    Scalar { text: String, quoted: bool },
    List(Vec<Rc<Node>>),
    Map(Vec<Entry>),
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) key: String,
    pub(crate) place: Place,
    pub(crate) node: Rc<Node>,
}

/// Decodes UTF-8, or UTF-16 as Windows tools write it, and makes every line end in `\n`.
pub(crate) fn decode(bytes: &[u8]) -> Result<String, Diagnostic> {
    if bytes.len() > MAX_SIZE {
        return Err(Diagnostic::new(None, "a configuration may be at most 4 MiB"));
    }
    text::decode(bytes).map_err(|InvalidText { encoding, line, column }| {
        Diagnostic::new(Place { line, column }, format!("the text is not valid {encoding}"))
            .with_hint("save the file as UTF-8")
    })
}

/// Parses the one document in `text`.
///
/// Benthos expands variables before it parses, so its files have `[ ${BROKERS} ]`, which is not
/// YAML. Such text is parsed with the punctuation of its variables masked.
pub(crate) fn parse(text: &str) -> Result<Rc<Node>, Diagnostic> {
    build(text, false).or_else(|error| match text.contains("${") && !text.contains(MASKS) {
        true => build(&mask_variables(text), true),
        false => Err(error),
    })
}

fn mask_variables(text: &str) -> String {
    let mut masked = String::new();
    for mut rest in text.split_inclusive('\n') {
        while let Some(start) = rest.find("${")
            && let Some(end) = closing_brace(&rest[start + 2..])
        {
            let (variable, after) = rest[start..].split_at(end + 3);
            masked.extend([&rest[..start], &translate(variable, PUNCTUATION, MASKS)]);
            rest = after;
        }
        masked.push_str(rest);
    }
    masked
}

fn translate(text: &str, from: [char; 5], to: [char; 5]) -> String {
    let replace = |letter| from.iter().position(|it| *it == letter).map_or(letter, |at| to[at]);
    text.chars().map(replace).collect()
}

fn build(text: &str, is_masked: bool) -> Result<Rc<Node>, Diagnostic> {
    let mut builder = Builder { is_masked, ..Builder::default() };
    for event in Parser::new_from_str(text) {
        let (event, span) = event.map_err(|error| {
            let place = Place { line: error.marker().line(), column: error.marker().col() + 1 };
            Diagnostic::new(place, format!("not valid YAML: {}", error.info()))
                .with_hint(syntax_hint(text, place))
        })?;
        builder.handle(event, span)?;
    }
    builder.root.ok_or_else(|| {
        Diagnostic::new(Place::START, "the configuration is empty")
            .with_hint("it needs at least `input` and `output`")
    })
}

fn syntax_hint(text: &str, place: Place) -> String {
    // The parser may notice a no-break space only some lines later.
    if let Some(index) = text.lines().take(place.line).position(has_misplaced_no_break_space) {
        return format!("replace the no-break space on line {} with a plain space", index + 1);
    }
    let line = text.lines().nth(place.line.saturating_sub(1)).unwrap_or_default();
    let hint = if line.chars().take_while(|c| c.is_whitespace()).any(|c| c != ' ') {
        "indent with plain spaces, not tabs or no-break spaces"
    } else {
        "check the indentation, and put a filter in single quotes or on the lines below `query: |`"
    };
    hint.to_owned()
}

/// Whether a no-break space is in the indentation, or follows a dash or a key, as in text copied
/// from a web page. YAML reads it as a letter.
fn has_misplaced_no_break_space(line: &str) -> bool {
    static START: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new("^[ -]*(?:[A-Za-z0-9_.<-]+: *)?\u{a0}").expect("the pattern is valid")
    });
    line.contains('\u{a0}') && START.is_match(line)
}

#[derive(Default)]
struct Builder {
    is_masked: bool,
    open: Vec<Open>,
    anchors: HashMap<usize, Rc<Node>>,
    root: Option<Rc<Node>>,
}

struct Open {
    place: Place,
    anchor: usize,
    children: Vec<Rc<Node>>,
}

impl Builder {
    fn handle(&mut self, event: Event<'_>, span: Span) -> Result<(), Diagnostic> {
        let place = Place { line: span.start.line(), column: span.start.col() + 1 };
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let quoted = !matches!(style, ScalarStyle::Plain { .. })
                    || tag.is_some_and(|tag| tag.suffix() == "str");
                if !quoted && has_misplaced_no_break_space(&value) {
                    return Err(Diagnostic::new(place, "a no-break space is not a space in YAML")
                        .with_hint("replace it with a plain space, or put the text in quotes"));
                }
                let weight = value.len() + 1;
                let value = match &*value {
                    "" | "~" | "null" | "Null" | "NULL" if !quoted => Value::Null,
                    text if self.is_masked => {
                        Value::Scalar { text: translate(text, MASKS, PUNCTUATION), quoted }
                    }
                    text => Value::Scalar { text: text.to_owned(), quoted },
                };
                self.add(Rc::new(Node { place, value, weight, depth: 0 }), anchor_id)
            }
            Event::Alias { anchor_id, .. } => match self.anchors.get(&anchor_id) {
                Some(node) => self.add(node.clone(), 0),
                None => Err(Diagnostic::new(place, "an alias cannot be inside its own anchor")),
            },
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                self.open.push(Open { place, anchor: anchor_id, children: Vec::new() });
                Ok(())
            }
            Event::SequenceEnd { .. } => self.close(|children| Ok(Value::List(children))),
            Event::MappingEnd { .. } => self.close(|children| entries(&children).map(Value::Map)),
            _ => Ok(()),
        }
    }

    fn close(
        &mut self,
        build: impl FnOnce(Vec<Rc<Node>>) -> Result<Value, Diagnostic>,
    ) -> Result<(), Diagnostic> {
        let Some(Open { place, anchor, children }) = self.open.pop() else { return Ok(()) };
        let weight = children.iter().fold(1, |sum: usize, child| sum.saturating_add(child.weight));
        let depth = children.iter().map(|child| child.depth).max().unwrap_or(0) + 1;
        if depth > MAX_DEPTH {
            return Err(Diagnostic::new(
                place,
                format!("nested more than {MAX_DEPTH} levels deep"),
            ));
        }
        if weight > MAX_WEIGHT {
            return Err(Diagnostic::new(place, "aliases expand to more than 16 MiB"));
        }
        self.add(Rc::new(Node { place, value: build(children)?, weight, depth }), anchor)
    }

    fn add(&mut self, node: Rc<Node>, anchor: usize) -> Result<(), Diagnostic> {
        if anchor != 0 {
            self.anchors.insert(anchor, node.clone());
        }
        match self.open.last_mut() {
            Some(open) => open.children.push(node),
            None if matches!(node.value, Value::Null) => {}
            None if self.root.is_none() => self.root = Some(node),
            None => {
                return Err(Diagnostic::new(node.place, "a second YAML document begins here")
                    .with_hint("give each pipeline a file of its own"));
            }
        }
        Ok(())
    }
}

/// Pairs keys with values, and follows `<<` merges.
fn entries(children: &[Rc<Node>]) -> Result<Vec<Entry>, Diagnostic> {
    let mut entries = Vec::new();
    let mut merged = Vec::new();
    let mut lines = HashMap::new();
    for [key, node] in children.as_chunks::<2>().0 {
        let Value::Scalar { text, quoted } = &key.value else {
            return Err(Diagnostic::new(key.place, "a key must be text")
                .with_hint("if this is a filter, put it in single quotes"));
        };
        if text == "<<" && !quoted {
            merged.extend_from_slice(match &node.value {
                Value::List(nodes) => nodes,
                _ => std::slice::from_ref(node),
            });
        } else if let Some(line) = lines.insert(text, key.place.line) {
            return Err(Diagnostic::new(key.place, format!("`{text}` is given twice"))
                .with_hint(format!("remove this one or the one on line {line}")));
        } else {
            entries.push(Entry { key: text.clone(), place: key.place, node: node.clone() });
        }
    }
    for node in &merged {
        let Value::Map(inherited) = &node.value else {
            return Err(Diagnostic::new(node.place, "only a map can be merged with `<<`"));
        };
        let fresh = inherited.iter().filter(|entry| lines.insert(&entry.key, 0).is_none());
        entries.extend(fresh.cloned());
    }
    Ok(entries)
}
