//! Files of `name=value` lines.

use std::path::Path;

use crate::client::{Error, ErrorKind};
use crate::text::{self, InvalidText};

const MAX_FILE_BYTES: u64 = 1 << 20;

/// One property of a file.
#[derive(Debug, PartialEq)]
pub(crate) struct Line {
    pub(crate) number: usize,
    pub(crate) name: String,
    pub(crate) value: String,
}

pub(crate) fn read(path: &Path) -> Result<Vec<Line>, Error> {
    use std::io::Read;

    let failed = |cause: &dyn std::fmt::Display| {
        Error::new(ErrorKind::Config, format_args!("{}: {cause}", path.display()))
    };
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes))
        .map_err(|cause| failed(&cause))?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(failed(&"a properties file may have 1 MiB at most"));
    }
    let text = text::decode(&bytes).map_err(|InvalidText { encoding, line, .. }| {
        failed(&format_args!("line {line}: not valid {encoding}; save the file as UTF-8"))
    })?;
    parse(&text).map_err(|number| failed(&format_args!("line {number}: expected name=value")))
}

/// Backslashes are literal, as in Windows paths, except that one at the end of a line and after a
/// space continues the line, as Java's JAAS entries do. The error is a line number.
fn parse(text: &str) -> Result<Vec<Line>, usize> {
    let mut lines = (1..).zip(text.lines().map(str::trim));
    let mut properties = Vec::new();
    while let Some((number, line)) = lines.next() {
        if line.is_empty() || line.starts_with(['#', '!']) {
            continue;
        }
        let (name, value) = line.split_once(['=', ':']).ok_or(number)?;
        let mut value = value.trim().to_owned();
        while value.ends_with(" \\") {
            value.pop();
            value.push_str(lines.next().map_or("", |(_, next)| next));
        }
        properties.push(Line { number, name: name.trim().to_owned(), value });
    }
    Ok(properties)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pairs(bytes: Vec<u8>) -> Vec<String> {
        let lines = parse(&text::decode(&bytes).unwrap()).unwrap();
        lines.iter().map(|line| format!("{} {}={}", line.number, line.name, line.value)).collect()
    }

    #[test]
    fn files_saved_on_windows_read_the_same() {
        let text = "\u{feff}# note\r\n\r\n a = C:\\new\\ \r\nb:x=y \\\r\n  z";
        let expected = ["3 a=C:\\new\\", "4 b=x=y z"];
        assert_eq!(pairs(text.into()), expected);
        assert_eq!(pairs(text.encode_utf16().flat_map(u16::to_le_bytes).collect()), expected);
        assert_eq!(pairs(text.encode_utf16().flat_map(u16::to_be_bytes).collect()), expected);
    }

    #[test]
    fn a_line_with_no_separator_is_named() {
        assert_eq!(parse("a=1\nsecret\n"), Err(2));
    }
}
