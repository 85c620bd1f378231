//! Tokens, read one at a time. The parser reads the inside of a string itself.

use super::Span;

/// Longer symbols come before their prefixes.
const SYMBOLS: [&str; 14] =
    ["//=", "//", "|=", "+=", "-=", "*=", "/=", "%=", "==", "!=", "<=", ">=", "..", "::"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    /// A name or a keyword.
    Word,
    /// `.name`
    Field,
    /// `$name`
    Variable,
    /// `@name`
    Format,
    Number,
    /// Punctuation, an opening quote, or a character that jq has no use for.
    Symbol,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub(super) class: Class,
    pub(super) text: &'a str,
    pub(super) span: Span,
}

/// The first token at or after `offset`.
pub(super) fn token_at(source: &str, offset: usize) -> Token<'_> {
    let rest = skip_blanks(&source[offset..]);
    let starts_name = |byte: &u8| byte.is_ascii_alphabetic() || *byte == b'_';
    let name = |from: usize| {
        from + rest
            .bytes()
            .skip(from)
            .take_while(|byte| starts_name(byte) || byte.is_ascii_digit())
            .count()
    };
    let (class, length) = match rest.as_bytes() {
        [] => (Class::End, 0),
        [first, ..] if starts_name(first) => (Class::Word, name(0)),
        [b'.', second, ..] if starts_name(second) => (Class::Field, name(1)),
        [b'$', second, ..] if starts_name(second) => (Class::Variable, name(1)),
        [b'@', second, ..] if starts_name(second) => (Class::Format, name(1)),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (Class::Number, number(rest.as_bytes())),
        _ => match SYMBOLS.iter().find(|symbol| rest.starts_with(**symbol)) {
            Some(symbol) => (Class::Symbol, symbol.len()),
            None => (Class::Symbol, rest.ceil_char_boundary(1)),
        },
    };
    let start = (source.len() - rest.len()) as u32;
    Token { class, text: &rest[..length], span: Span { start, end: start + length as u32 } }
}

fn number(bytes: &[u8]) -> usize {
    let digits =
        |from: usize| from + bytes[from..].iter().take_while(|byte| byte.is_ascii_digit()).count();
    let mut end = digits(0);
    if bytes.get(end) == Some(&b'.') {
        end = digits(end + 1);
    }
    match bytes[end..] {
        [b'e' | b'E', b'0'..=b'9', ..] => digits(end + 1),
        [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => digits(end + 2),
        _ => end,
    }
}

fn skip_blanks(mut text: &str) -> &str {
    loop {
        text = text.trim_start_matches([' ', '\t', '\r', '\n', '\u{feff}']);
        if !text.starts_with('#') {
            return text;
        }
        // An odd number of backslashes at the end of its line continues a comment.
        loop {
            let (line, rest) = text.split_once('\n').unwrap_or((text, ""));
            text = rest;
            let backslashes =
                line.trim_end_matches('\r').bytes().rev().take_while(|&byte| byte == b'\\');
            if backslashes.count() % 2 == 0 {
                break;
            }
        }
    }
}
