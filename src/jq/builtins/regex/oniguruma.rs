//! Oniguruma's patterns, in the dialect that jq asks for, as fancy-regex reads them.

use crate::jq::limits;

/// What each POSIX class holds in Unicode, where fancy-regex would keep to ASCII.
const POSIX_CLASSES: [(&str, &str); 11] = [
    ("alpha", r"\p{Alphabetic}"),
    ("alnum", r"\p{Alphabetic}\d"),
    ("digit", r"\d"),
    ("upper", r"\p{Uppercase}"),
    ("lower", r"\p{Lowercase}"),
    ("space", r"\s"),
    ("blank", r"\p{Zs}\t"),
    ("cntrl", r"\p{Cc}"),
    ("punct", r"\p{P}\p{S}"),
    ("word", r"\w"),
    ("print", r"[^\p{Cc}\p{Cn}]"),
];

#[derive(Clone, Copy, Default)]
pub(super) struct Mode {
    pub(super) extended: bool,
    /// `$` and `\Z` match before a final newline too. That takes a look-ahead, which is slow, so
    /// it is spelled out only for subjects that end in one.
    pub(super) final_newline: bool,
}

pub(super) fn translate(pattern: &str, mode: Mode) -> String {
    let mut translator = Translator { rest: pattern, mode, ..Translator::default() };
    while let Some(character) = translator.next() {
        translator.part(character);
    }
    translator.done
}

#[derive(Default)]
struct Translator<'a> {
    rest: &'a str,
    mode: Mode,
    done: String,
    /// Where in the translation the part starts that a quantifier would repeat.
    atom: usize,
    is_repeated: bool,
    open_groups: Vec<usize>,
    groups: usize,
    by_line: bool,
}

impl<'a> Translator<'a> {
    fn next(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.take(character.len_utf8());
        Some(character)
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).inspect(|rest| self.rest = rest).is_some()
    }

    fn put(&mut self, text: &str) {
        self.done.push_str(text);
    }

    fn copy(&mut self, length: usize) {
        let text = self.take(length);
        self.put(text);
    }

    fn copy_through(&mut self, closers: &[char]) {
        self.copy(self.rest.find(closers).map_or(0, |at| at + 1));
    }

    fn literal(&mut self, character: impl Into<u32>) {
        self.put(&format!(r"\x{{{:x}}}", character.into()));
    }

    fn end(&mut self) {
        self.put(if self.mode.final_newline { r"(?=\n?\z)" } else { r"\z" });
    }

    /// Translates what begins with `character`, outside a class.
    fn part(&mut self, character: char) {
        let mut atom = self.done.len();
        match character {
            '*' | '+' | '?' => return self.repeat(character, 0),
            '{' => match interval_length(self.rest) {
                Some(length) => return self.repeat('{', length),
                None => self.literal('{'),
            },
            '#' if self.mode.extended => {
                self.rest = self.rest.split_once('\n').map_or("", |(_, after)| after);
                return;
            }
            _ if self.mode.extended && character.is_whitespace() => {
                return self.done.push(character);
            }
            '\\' => _ = self.escape(false),
            '[' => self.class(),
            '$' if !self.by_line => self.end(),
            '(' => {
                self.open_groups.push(atom);
                self.groups += 1;
                self.put("(");
                if self.eat("?") {
                    let mut flags = self.rest.chars().take_while(char::is_ascii_lowercase);
                    self.by_line |= flags.any(|flag| flag == 'm');
                    self.put("?");
                }
            }
            ')' => {
                atom = self.open_groups.pop().unwrap_or(atom);
                self.put(")");
            }
            _ => self.done.push(character),
        }
        (self.atom, self.is_repeated) = (atom, false);
    }

    /// A quantifier of `first` and `length` more bytes. One that follows another repeats both.
    fn repeat(&mut self, first: char, length: usize) {
        if self.is_repeated {
            limits::spend_on_text(self.done.len() - self.atom);
            self.done.insert_str(self.atom, "(?:");
            self.put(")");
        }
        self.done.push(first);
        self.copy(length);
        self.copy(usize::from(self.rest.starts_with(['?', '+'])));
        self.is_repeated = true;
    }

    /// Translates what follows a `[`.
    fn class(&mut self) {
        self.put("[");
        for (opening, spelled) in [("^", "^"), ("]", r"\]")] {
            if self.eat(opening) {
                self.put(spelled);
            }
        }
        let mut follows_set = false;
        while let Some(character) = self.next() {
            let is_no_range = std::mem::take(&mut follows_set) || self.done.ends_with('-');
            match character {
                ']' => return self.put("]"),
                '\\' => follows_set = self.escape(true),
                '[' => follows_set = self.posix_class(),
                // These would be set operations, or be skipped in extended mode.
                '&' | '~' | ' ' | '#' => self.literal(character),
                '-' if is_no_range => self.literal('-'),
                _ => self.done.push(character),
            }
        }
    }

    /// Translates what follows a backslash, and says whether it is a set of characters.
    fn escape(&mut self, in_class: bool) -> bool {
        if let Some(code) = self.octal(in_class) {
            self.literal(code);
            return false;
        }
        let Some(letter) = self.next() else {
            self.put("\\");
            return false;
        };
        let has_braces = self.rest.starts_with('{');
        let is_set = "dDsSwW".contains(letter) || "pP".contains(letter) && has_braces;
        match letter {
            'Q' => {
                let (quoted, rest) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
                quoted.chars().for_each(|character| self.literal(character));
                self.rest = rest;
            }
            'Z' if !in_class => self.end(),
            'c' if self.rest.starts_with(|it: char| it.is_ascii_alphabetic()) => {
                let code = self.take(1).as_bytes()[0] & 0x1f;
                self.literal(code);
            }
            'p' if self.eat("{XDigit}") => self.put("[0-9A-Fa-f]"),
            _ if is_set || "aAbBefgGkKnNOrRtxXyYz123456789".contains(letter) => {
                self.done.extend(['\\', letter]);
                match letter {
                    'p' | 'P' | 'x' if has_braces => self.copy_through(&['}']),
                    'x' => self.copy(self.leading(2, u8::is_ascii_hexdigit)),
                    'g' | 'k' if self.rest.starts_with('<') => self.copy_through(&['>']),
                    '1'..='9' => self.copy(self.leading(2, u8::is_ascii_digit)),
                    _ => {}
                }
            }
            _ => self.literal(letter),
        }
        is_set
    }

    /// Takes the octal code of a character, unless the digits can be the number of a group.
    fn octal(&mut self, in_class: bool) -> Option<u32> {
        let digits = &self.rest[..self.leading(3, |digit| matches!(digit, b'0'..=b'7'))];
        let is_group =
            !digits.starts_with('0') && digits.parse::<usize>().ok()? <= self.groups.max(9);
        let code = u32::from_str_radix(digits, 8).ok().filter(|_| in_class || !is_group)?;
        self.take(digits.len());
        Some(code)
    }

    /// How many of the next bytes, up to `most`, are of one kind.
    fn leading(&self, most: usize, is_of_kind: impl Fn(&u8) -> bool) -> usize {
        self.rest.bytes().take(most).take_while(is_of_kind).count()
    }

    /// Translates what follows a `[` inside a class, and says whether it is a POSIX class.
    fn posix_class(&mut self) -> bool {
        let Some((name, rest)) = self.rest.strip_prefix(':').and_then(|it| it.split_once(":]"))
        else {
            self.put(r"\[");
            return false;
        };
        let negation = if name.starts_with('^') { "^" } else { "" };
        match POSIX_CLASSES.iter().find(|(known, _)| *known == &name[negation.len()..]) {
            Some((_, members)) => self.done.extend(["[", negation, members, "]"]),
            None => self.done.extend(["[:", name, ":]"]),
        }
        self.rest = rest;
        true
    }
}

/// The length of the `n}`, `n,}` or `n,m}` with which `text` begins.
fn interval_length(text: &str) -> Option<usize> {
    fn after_digits(text: &str) -> &str {
        text.trim_start_matches(|each: char| each.is_ascii_digit())
    }
    let rest = Some(after_digits(text)).filter(|rest| rest.len() < text.len())?;
    let rest = rest.strip_prefix(',').map_or(rest, after_digits).strip_prefix('}')?;
    Some(text.len() - rest.len())
}
