//! Indenting and colouring JSON as jq does.

use std::io::{self, Write};

use super::colour;

const PUNCTUATION: &str = "1;39";
const KEY: &str = "1;34";
const STRING: &str = "0;32";
const NULL: &str = "0;90";
const OTHER: &str = "0;39";

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Style {
    /// One level of indentation. Without it, the text keeps its own white space.
    pub(crate) indent: Option<&'static str>,
    pub(crate) has_colour: bool,
}

impl Style {
    /// The text's own layout, in colour if standard output has colour.
    pub(crate) fn for_stdout() -> Self {
        Self { indent: None, has_colour: colour::is_wanted(&io::stdout()) }
    }

    /// As [`Self::write`], to memory, which cannot fail.
    pub(crate) fn append(self, json: &[u8], out: &mut Vec<u8>) {
        let _ = self.write(json, out);
    }

    /// Writes valid `json`, which must be compact if it is to be indented.
    pub(crate) fn write(self, json: &[u8], out: &mut impl Write) -> io::Result<()> {
        if self == Self::default() {
            return out.write_all(json);
        }
        let (mut rest, mut depth) = (json, 0_usize);
        while !rest.is_empty() {
            let token;
            (token, rest) = rest.split_at(token_length(rest));
            if matches!(token, b"]" | b"}") {
                depth = depth.saturating_sub(1);
                self.start_line(depth, out)?;
            }
            match colour_of(token, rest).filter(|_| self.has_colour) {
                Some(code) => [b"\x1b[", code.as_bytes(), b"m", token, b"\x1b[0m"]
                    .iter()
                    .try_for_each(|part| out.write_all(part))?,
                None => out.write_all(token)?,
            }
            depth += usize::from(matches!(token, b"[" | b"{"));
            match token {
                b"[" | b"{" | b"," => self.start_line(depth, out)?,
                b":" if self.indent.is_some() => out.write_all(b" ")?,
                _ => {}
            }
        }
        Ok(())
    }

    fn start_line(self, depth: usize, out: &mut impl Write) -> io::Result<()> {
        let Some(indent) = self.indent else { return Ok(()) };
        out.write_all(b"\n")?;
        (0..depth).try_for_each(|_| out.write_all(indent.as_bytes()))
    }
}

/// An empty array or object is one token.
fn token_length(json: &[u8]) -> usize {
    let is_separate = |byte: &u8| b"[]{},: \t\r\n".contains(byte);
    match json {
        [b'[', b']', ..] | [b'{', b'}', ..] => 2,
        [b'"', ..] => {
            let mut end = 1;
            while let Some(&byte) = json.get(end).filter(|byte| **byte != b'"') {
                end += if byte == b'\\' { 2 } else { 1 };
            }
            json.len().min(end + 1)
        }
        _ => json.iter().position(is_separate).map_or(json.len(), |end| end.max(1)),
    }
}

fn colour_of(token: &[u8], rest: &[u8]) -> Option<&'static str> {
    Some(match token[0] {
        b' ' | b'\t' | b'\r' | b'\n' => return None,
        b'[' | b']' | b'{' | b'}' | b',' | b':' => PUNCTUATION,
        b'"' if rest.trim_ascii_start().starts_with(b":") => KEY,
        b'"' => STRING,
        b'n' => NULL,
        _ => OTHER,
    })
}
