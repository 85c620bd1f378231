//! One strict, iterative pass that validates JSON and writes its tape.

use super::escape::{plain_run, unescape};
use super::guess::{GUESSES, Guess, Guesses};
use super::layout::Layout;
use super::long::{CHUNK_NODES, HUGE_TEXT};
use super::tape::{Document, Node, Open, Shape};

/// Offsets are 32 bits wide, and a tape can be eight times the size of its text.
const MAX_LENGTH: usize = 1 << 30;
/// A zero ends every token, so the scanner needs no checks for the end of the text. The words are
/// the text of the nodes that end every tape. All of it is as much as the scanner reads at once.
pub(super) const PADDING: &str =
    "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0nullfalsetrue                                ";
const ZEROS: usize = 19;

#[derive(Clone, Copy, Debug)]
pub(crate) struct SyntaxError {
    pub(crate) offset: usize,
    pub(crate) problem: Problem,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Problem {
    Expected(&'static str),
    ControlCharacter,
    NotUtf8,
    TooDeep,
    TooLong,
}

impl SyntaxError {
    /// Says what is wrong with `json`, the text that was scanned.
    pub(crate) fn describe(&self, json: &[u8]) -> String {
        let rest = json.get(self.offset..).unwrap_or_default();
        let found = rest.utf8_chunks().next().and_then(|chunk| chunk.valid().chars().next());
        match (self.problem, found) {
            (Problem::Expected(what), Some(found)) => format!("expected {what}, found {found:?}"),
            (Problem::Expected(what), None) => format!("expected {what}, but the text ends"),
            (Problem::ControlCharacter, Some(found)) => {
                format!("a string holds the control character {found:?}, which needs an escape")
            }
            (Problem::ControlCharacter, None) => "the text ends inside a string".into(),
            (Problem::NotUtf8, _) => "the text is not UTF-8".into(),
            (Problem::TooDeep, _) => "the text is nested too deeply".into(),
            (Problem::TooLong, _) => "the text is longer than 1 GiB".into(),
        }
    }
}

#[cold]
fn fail<T>(offset: usize, problem: Problem) -> Result<T, SyntaxError> {
    Err(SyntaxError { offset, problem })
}

#[inline(always)]
pub(super) fn leaf(shape: Shape, start: usize, end: usize, canonical: bool) -> Node {
    Node { start: start as u32, end: end as u32, size: 1, count: 0, shape, canonical }
}

/// Adds the nodes that end every tape. `text` has its padding.
#[inline(always)]
pub(super) fn end_tape(text: &str, nodes: &mut Vec<Node>) {
    let words = text.len() - PADDING.len() + ZEROS;
    nodes.extend_from_slice(&[
        leaf(Shape::Null, words, words + 4, true),
        leaf(Shape::False, words + 4, words + 9, true),
        leaf(Shape::True, words + 9, words + 13, true),
    ]);
}

impl Document {
    /// The text that was scanned.
    #[inline]
    pub(in crate::jq) fn source(&self) -> &[u8] {
        &self.text.as_bytes()[..self.text.len().saturating_sub(PADDING.len())]
    }
}

impl Open {
    /// For an array, whether chunks of it are off the tape.
    pub(super) fn is_long(&self) -> bool {
        self.seen != 0
    }

    #[inline(always)]
    fn note(&mut self, key: &Guess) {
        self.repeated |= self.seen & key.bit;
        self.seen |= key.bit;
        self.context = key.context;
    }
}

impl Document {
    /// Fills an empty document from `json`, which may start with a byte order mark.
    #[inline]
    pub(crate) fn scan(
        &mut self,
        json: &[u8],
        max_depth: usize,
        layout: &mut Layout,
    ) -> Result<(), SyntaxError> {
        if json.len() > MAX_LENGTH {
            return fail(MAX_LENGTH, Problem::TooLong);
        }
        let Ok(text) = simdutf8::basic::from_utf8(json) else {
            let valid = json.utf8_chunks().next().map_or(0, |chunk| chunk.valid().len());
            return fail(valid, Problem::NotUtf8);
        };
        self.text.reserve(text.len() + PADDING.len());
        self.text.push_str(text);
        self.cuts_arrays = text.len() >= HUGE_TEXT && !self.keeps_all_nodes;
        let is_admitted = layout.admits(text);
        self.scan_own_text(max_depth, is_admitted.then_some(layout))
    }

    /// The same for a document that has its text, and nothing else.
    #[inline]
    pub(super) fn scan_own_text(
        &mut self,
        max_depth: usize,
        mut layout: Option<&mut Layout>,
    ) -> Result<(), SyntaxError> {
        self.text.push_str(PADDING);
        let (text, mut nodes) = (std::mem::take(&mut self.text), std::mem::take(&mut self.nodes));
        let known = layout.as_mut().and_then(|it| it.follow(self, &text, max_depth));
        let known = known.map(|tape| nodes.extend_from_slice(tape));
        let outcome = known.map_or_else(|| self.scan_text(&text, &mut nodes, max_depth), Ok);
        end_tape(&text, &mut nodes);
        (self.text, self.nodes, self.nesting) = (text, nodes, self.nesting.min(max_depth));
        if let (Some(layout), None) = (layout, known) {
            layout.learn(outcome.is_ok().then_some(self));
        }
        outcome
    }

    fn scan_text(
        &mut self,
        text: &str,
        nodes: &mut Vec<Node>,
        max_depth: usize,
    ) -> Result<(), SyntaxError> {
        self.decoded_keys.clear();
        self.has_merged_keys = false;
        let at = text.len() - text.strip_prefix('\u{feff}').unwrap_or(text).len();
        let cursor = Cursor { bytes: text.as_bytes(), at, irregular: 0 };
        let mut cursor = self.scan_value(text, cursor, nodes, max_depth)?;
        cursor.token();
        let has_ended = cursor.at + PADDING.len() == text.len();
        if has_ended { Ok(()) } else { cursor.expected("the end of the text") }
    }

    /// Adds one value to the tape, and moves the cursor just past it.
    #[inline(never)]
    pub(super) fn scan_value<'a>(
        &mut self,
        text: &str,
        cursor: Cursor<'a>,
        nodes: &mut Vec<Node>,
        max_depth: usize,
    ) -> Result<Cursor<'a>, SyntaxError> {
        self.open.clear();
        GUESSES.with_borrow_mut(|guesses| self.scan_tokens(text, cursor, nodes, guesses, max_depth))
    }

    #[inline(always)]
    fn scan_tokens<'a>(
        &mut self,
        text: &str,
        mut cursor: Cursor<'a>,
        nodes: &mut Vec<Node>,
        guesses: &mut Guesses,
        max_depth: usize,
    ) -> Result<Cursor<'a>, SyntaxError> {
        let mut open = Open::default();
        loop {
            if open.closer as u8 == b'}' {
                let guess = &mut guesses[open.context as usize % 256];
                if guess.fits(&cursor.bytes[cursor.at..]) {
                    let end = cursor.at + 1 + guess.length as usize;
                    nodes.push(leaf(Shape::String, cursor.at + 1, end, true));
                    open.note(guess);
                    cursor.at = end + 2;
                } else {
                    self.scan_key(text, &mut cursor, &mut open, nodes, guess)?;
                }
            }
            open.count += 1;
            let first = cursor.token();
            let start = cursor.at;
            if first == b'"' {
                match cursor.plain_string() {
                    Ok(end) => nodes.push(leaf(Shape::String, start + 1, end, true)),
                    Err(stop) => nodes.push(cursor.escaped_string(stop)?),
                }
            } else if first | 0x20 == b'{' {
                if self.open.len() >= max_depth {
                    return fail(start, Problem::TooDeep);
                }
                self.open.push(open);
                self.nesting = self.nesting.max(self.open.len());
                // In ASCII, each closing bracket is two past its opening one.
                let (closer, context) = ((first + 2).into(), open.context ^ 0x55);
                open = Open { node: nodes.len() as u32, closer, context, ..Open::default() };
                let shape = if first == b'{' { Shape::Object } else { Shape::Array };
                nodes.push(leaf(shape, start, start, true));
                cursor.at += 1;
                if cursor.token() != first + 2 {
                    continue;
                }
            } else {
                nodes.push(cursor.scalar(first)?);
            }
            loop {
                if open.closer == 0 {
                    return Ok(cursor);
                }
                let next = cursor.token();
                if self.cuts_arrays && open.closer as u8 == b']' {
                    std::hint::cold_path();
                    let is_due = nodes.len() - open.node as usize > CHUNK_NODES || next != b',';
                    if is_due && self.chunks.cut(open, nodes, cursor.at) {
                        (open.seen, nodes[open.node as usize].shape) = (1, Shape::LongArray);
                    }
                }
                if next == b',' {
                    cursor.at += 1;
                    break;
                }
                if next != open.closer as u8 {
                    let in_object = open.closer as u8 == b'}';
                    return cursor.expected(if in_object { "',' or '}'" } else { "',' or ']'" });
                }
                if open.repeated != 0
                    && let Some(count) = self.merge_duplicates(text, nodes, open.node, open.count)
                {
                    (open.count, cursor.irregular) = (count, cursor.at);
                }
                cursor.at += 1;
                let size = nodes.len() as u32 - open.node;
                let node = &mut nodes[open.node as usize];
                node.end = cursor.at as u32;
                node.size = size;
                node.count = open.count.min(u16::MAX.into()) as u16;
                node.canonical = cursor.irregular <= node.start as usize;
                open = self.open.pop().unwrap_or_default();
            }
        }
    }

    /// Reads a key and the colon after it.
    #[inline(always)]
    fn scan_key(
        &mut self,
        text: &str,
        cursor: &mut Cursor<'_>,
        open: &mut Open,
        nodes: &mut Vec<Node>,
        guess: &mut Guess,
    ) -> Result<(), SyntaxError> {
        if cursor.token() != b'"' {
            return cursor.expected("a key in double quotes");
        }
        let start = cursor.at + 1;
        match cursor.plain_string() {
            Ok(end) => {
                nodes.push(leaf(Shape::String, start, end, true));
                *guess = Guess::learn(&cursor.bytes[start - 1..], end - start, open.context);
                open.note(guess);
            }
            Err(stop) => {
                let end = cursor.escaped_string(stop)?.end as usize;
                nodes.push(self.decode_key(&text[start..end]));
                (cursor.irregular, open.repeated) = (cursor.at, u64::MAX);
            }
        }
        if cursor.token() != b':' {
            return cursor.expected("':'");
        }
        cursor.at += 1;
        Ok(())
    }

    #[cold]
    fn decode_key(&mut self, escaped: &str) -> Node {
        let start = self.decoded_keys.len();
        unescape(escaped, &mut self.decoded_keys);
        leaf(Shape::DecodedKey, start, self.decoded_keys.len(), false)
    }

    /// Gives a repeated key of the object that ends the tape its first place and last value,
    /// as jq does. If there was one, gives the number of keys that are left.
    #[inline(never)]
    fn merge_duplicates(
        &mut self,
        text: &str,
        nodes: &mut Vec<Node>,
        object: u32,
        count: u32,
    ) -> Option<u32> {
        let first = object as usize + 1;
        let after = |key: usize| key + 1 + nodes[key + 1].size as usize;
        let keys = std::iter::successors(Some(first), |&key| {
            Some(after(key)).filter(|&next| next < nodes.len())
        });
        let name = |key: usize| nodes[key].span(text, &self.decoded_keys);
        let index = &mut self.spare_index;
        index.reset(count as usize);
        let mut replaced = foldhash::HashMap::default();
        for key in keys.clone() {
            if let Some(earlier) = index.find_or_add(name(key), key, |key| Some(name(key))) {
                replaced.insert(earlier, Some(key));
                replaced.insert(key, None);
            }
        }
        if replaced.is_empty() {
            return None;
        }
        self.has_merged_keys = true;
        let (mut kept, mut count) = (Vec::new(), 0);
        for key in keys.filter_map(|key| replaced.get(&key).copied().unwrap_or(Some(key))) {
            kept.extend_from_slice(&nodes[key..after(key)]);
            count += 1;
        }
        nodes.truncate(first);
        nodes.extend(kept);
        Some(count)
    }
}

pub(super) struct Cursor<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) at: usize,
    /// Just past the latest thing that jq would print differently.
    pub(super) irregular: usize,
}

impl Cursor<'_> {
    #[inline(always)]
    fn expected<T>(&self, what: &'static str) -> Result<T, SyntaxError> {
        fail(self.at, Problem::Expected(what))
    }

    /// Skips white space and gives the byte after it.
    #[inline(always)]
    fn token(&mut self) -> u8 {
        loop {
            let byte = self.bytes[self.at];
            if byte > b' ' {
                return byte;
            }
            std::hint::cold_path();
            if !matches!(byte, b' ' | b'\n' | b'\r' | b'\t') {
                return byte;
            }
            self.at += 1;
            self.irregular = self.at;
        }
    }

    /// Passes a string that has no escapes, and gives its end; or else says where it stops being plain.
    #[inline(always)]
    fn plain_string(&mut self) -> Result<usize, usize> {
        let end = plain_run(self.bytes, self.at + 1);
        if self.bytes[end] != b'"' {
            std::hint::cold_path();
            return Err(end);
        }
        self.at = end + 1;
        Ok(end)
    }

    #[inline(always)]
    fn escaped_string(&mut self, stop: usize) -> Result<Node, SyntaxError> {
        let start = self.at + 1;
        let (end, canonical) = escaped_string(self.bytes, stop)?;
        self.at = end + 1;
        if !canonical {
            self.irregular = self.at;
        }
        Ok(leaf(Shape::Escaped, start, end, canonical))
    }

    #[inline(always)]
    fn scalar(&mut self, first: u8) -> Result<Node, SyntaxError> {
        let start = self.at;
        let shape = match first {
            b'0'..=b'9' | b'-' => self.number(first)?,
            b't' => self.word(b"true", Shape::True)?,
            b'f' => self.word(b"false", Shape::False)?,
            b'n' => self.word(b"null", Shape::Null)?,
            _ => return self.expected("a value"),
        };
        Ok(leaf(shape, start, self.at, true))
    }

    #[inline(always)]
    fn word(&mut self, word: &[u8], shape: Shape) -> Result<Shape, SyntaxError> {
        if !self.bytes[self.at..].starts_with(word) {
            return self.expected("a value");
        }
        self.at += word.len();
        Ok(shape)
    }

    #[inline(always)]
    pub(super) fn number(&mut self, first: u8) -> Result<Shape, SyntaxError> {
        self.at += usize::from(first == b'-');
        if self.bytes[self.at] == b'0' {
            self.at += 1;
        } else {
            self.digits()?;
        }
        if self.bytes[self.at] == b'.' {
            self.at += 1;
            self.digits()?;
        }
        if self.bytes[self.at] | 0x20 == b'e' {
            self.at += 1;
            self.at += usize::from(matches!(self.bytes[self.at], b'+' | b'-'));
            self.digits()?;
        }
        Ok(Shape::Number)
    }

    /// Skips one or more digits, eight at a time.
    #[inline(always)]
    fn digits(&mut self) -> Result<(), SyntaxError> {
        const EACH: u64 = 0x0101_0101_0101_0101;
        let start = self.at;
        while let Some(chunk) = self.bytes[self.at..].first_chunk() {
            let offsets = u64::from_le_bytes(*chunk) ^ (EACH * 0x30);
            // A carry can only disturb the bytes after the first that is not a digit.
            let others = (offsets.wrapping_add(EACH * 0x76) | offsets) & (EACH * 0x80);
            if others != 0 {
                self.at += others.trailing_zeros() as usize / 8;
                break;
            }
            self.at += 8;
        }
        if self.at == start { self.expected("a digit") } else { Ok(()) }
    }
}

/// Finds the closing quote from `at`, where a plain run has stopped, and says whether jq would
/// print the same escapes.
#[inline(never)]
pub(super) fn escaped_string(bytes: &[u8], mut at: usize) -> Result<(usize, bool), SyntaxError> {
    let mut canonical = true;
    loop {
        let (length, same) = match (bytes[at], bytes[at + 1]) {
            (b'"', _) => return Ok((at, canonical)),
            (b'\\', b'"' | b'\\' | b'n' | b't' | b'r' | b'b' | b'f') => (2, true),
            (b'\\', b'/') => (2, false),
            (b'\\', b'u') => match (2..6).find(|step| !bytes[at + step].is_ascii_hexdigit()) {
                Some(step) => return fail(at + step, Problem::Expected("a hexadecimal digit")),
                None => (6, false),
            },
            (b'\\', _) => return fail(at + 1, Problem::Expected("an escape such as \\n or \\\\")),
            (0x7f, _) => (1, false),
            _ => return fail(at, Problem::ControlCharacter),
        };
        canonical &= same;
        at = plain_run(bytes, at + length);
    }
}
