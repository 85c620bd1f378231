//! Decoding the text files that people write.

use std::io;
use std::path::Path;

use encoding_rs::{Encoding, UTF_8, UTF_16LE};

/// Bytes that are not valid in their encoding.
#[derive(Debug, PartialEq)]
pub(crate) struct InvalidText {
    pub(crate) encoding: &'static str,
    pub(crate) line: usize,
    pub(crate) column: usize,
}

/// Decodes UTF-8, or UTF-16 as Windows tools write it, and makes every line end in `\n`.
pub(crate) fn decode(bytes: &[u8]) -> Result<String, InvalidText> {
    // A byte order mark overrides this.
    let assumed: &Encoding = if matches!(bytes, [1..=0x7f, 0, ..]) { UTF_16LE } else { UTF_8 };
    let (text, encoding, is_malformed) = assumed.decode(bytes);
    let text = text.trim_start_matches('\u{feff}').trim_end_matches('\u{1a}');
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    if !is_malformed {
        return Ok(text);
    }
    let before = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
    Err(InvalidText {
        encoding: encoding.name(),
        line: before.matches('\n').count() + 1,
        column: before.chars().rev().take_while(|&letter| letter != '\n').count() + 1,
    })
}

/// Reads a file and [`decode`]s it, with blocking I/O.
pub(crate) fn read(path: &Path) -> io::Result<String> {
    decode(&std::fs::read(path)?).map_err(|InvalidText { encoding, line, column }| {
        let problem = format!("the text is not valid {encoding} at line {line}, column {column}");
        io::Error::new(io::ErrorKind::InvalidData, format!("{problem}; save it as UTF-8"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_that_windows_saves_text_reads_the_same() {
        let (bare, marked) = ("a\r\né\rb", "\u{feff}a\r\né\rb\u{1a}");
        for bytes in [
            bare.into(),
            marked.into(),
            bare.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect::<Vec<_>>(),
        ] {
            assert_eq!(decode(&bytes).unwrap(), "a\né\nb");
        }
    }

    #[test]
    fn an_invalid_byte_is_located() {
        let expected = InvalidText { encoding: "UTF-8", line: 2, column: 3 };
        assert_eq!(decode(b"a\r\nbc\xe9d"), Err(expected));
    }

    #[test]
    fn a_file_in_another_encoding_is_rejected_with_the_place_and_the_fix() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("latin");
        std::fs::write(&path, b"a\ncaf\xe9").unwrap();
        let expected = "the text is not valid UTF-8 at line 2, column 4; save it as UTF-8";
        assert_eq!(read(&path).unwrap_err().to_string(), expected);
    }
}
