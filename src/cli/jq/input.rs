//! Reading files and standard input as values, as lines or whole.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use kajaq::jq::{Builder, Input, Output, Reader, RunError, RunErrorKind};

use super::Ended;

/// What one JSON text may have. It also bounds a line, and all that is slurped.
const MAX_LENGTH: usize = 1 << 30;

/// What a filter runs on, and where it starts.
#[derive(Clone, Copy)]
pub(super) struct Value<'a> {
    pub(super) name: &'a str,
    pub(super) line: Option<u64>,
    pub(super) input: Input<'a>,
}

impl Value<'_> {
    pub(super) fn bytes(&self) -> &[u8] {
        match self.input {
            Input::Json(json) => json,
            Input::String(text) => text.as_bytes(),
            _ => &[],
        }
    }

    pub(super) fn failure(&self, error: &RunError) -> Ended {
        let (name, json) = (self.name, self.bytes());
        // A value that is cut short is wrong where it stops, not after the white space that follows.
        let before = match error.offset() {
            Some(offset) if offset >= json.len() => json.trim_ascii_end(),
            offset => &json[..offset.unwrap_or(0)],
        };
        let mut message = match (self.line, memchr::memchr_iter(b'\n', before).count() as u64) {
            (None, _) => format!("{name}: {error}"),
            (Some(line), 0) => format!("{name}:{line}: {error}"),
            (Some(line), more) => format!(
                "{name}:{}: {error}\n  in the value that starts on line {line}",
                line + more
            ),
        };
        message.extend(error.at().map(|at| format!("\n  at {at}")));
        message.extend(error.hint().map(|hint| format!("\n  hint: {hint}")));
        match error.kind() {
            RunErrorKind::Input => Ended::NotJson(message),
            _ => Ended::Failed(message),
        }
    }
}

pub(super) struct Sources<'a> {
    /// With none, or for `-`, standard input is read.
    pub(super) files: &'a [PathBuf],
    /// Flushes the output, so that results are not held back while input is slow.
    pub(super) before_reading: &'a dyn Fn() -> io::Result<()>,
}

impl Sources<'_> {
    pub(super) fn for_each_value(
        &self,
        mut visit: impl FnMut(Value<'_>) -> Result<(), Ended>,
    ) -> Result<(), Ended> {
        self.for_each(|source, stream| {
            let mut reader = Reader::new(stream);
            let mut visit = |line, json: &[u8]| {
                visit(Value { name: &source.name, line: Some(line), input: Input::Json(json) })
            };
            loop {
                let mut outcome = Ok(());
                // A line that is not one JSON text has had no effect, and is read value by value.
                let is_taken = reader.offer_line(|line, json| {
                    outcome = visit(line, json);
                    !matches!(outcome, Err(Ended::NotJson(_)))
                });
                if !is_taken.map_err(|it| source.failure(it))? {
                    match reader.next_value().map_err(|it| source.failure(it))? {
                        Some((line, json)) => outcome = visit(line, json),
                        None => return Ok(()),
                    }
                }
                outcome?;
            }
        })
    }

    /// As in jq, a line keeps any CR, and bytes that are not UTF-8 become U+FFFD.
    pub(super) fn for_each_line(
        &self,
        mut visit: impl FnMut(Value<'_>) -> Result<(), Ended>,
    ) -> Result<(), Ended> {
        self.for_each(|source, stream| {
            let (mut reader, mut bytes) = (BufReader::with_capacity(128 << 10, stream), Vec::new());
            for line in 1.. {
                bytes.clear();
                let read = (&mut reader).take(MAX_LENGTH as u64 + 1).read_until(b'\n', &mut bytes);
                if read.map_err(|error| source.failure(error))? == 0 {
                    break;
                }
                check_length(&source.name, &bytes)?;
                let text = String::from_utf8_lossy(bytes.strip_suffix(b"\n").unwrap_or(&bytes));
                visit(Value { name: &source.name, line: Some(line), input: Input::String(&text) })?;
            }
            Ok(())
        })
    }

    /// All the text.
    pub(super) fn text(&self) -> Result<String, Ended> {
        let mut bytes = Vec::new();
        self.for_each(|source, stream| {
            let read = stream.take((MAX_LENGTH + 1 - bytes.len()) as u64).read_to_end(&mut bytes);
            read.map_err(|error| source.failure(error))?;
            check_length(&source.name, &bytes)
        })?;
        let repair =
            |error: std::string::FromUtf8Error| String::from_utf8_lossy(error.as_bytes()).into();
        Ok(String::from_utf8(bytes).unwrap_or_else(repair))
    }

    /// All the values, each checked, as the JSON of one array.
    pub(super) fn array(&self, helpers: &Builder) -> Result<Vec<u8>, Ended> {
        let check = helpers.compile(".").map_err(|error| Ended::Failed(error.to_string()))?;
        let (mut array, mut compact) = (b"[".to_vec(), Output::new());
        self.for_each_value(|value| {
            compact.clear();
            check.run(value.bytes(), &mut compact).map_err(|error| value.failure(&error))?;
            array.extend((array.len() > 1).then_some(b','));
            array.extend(compact.as_bytes());
            check_length(value.name, &array)
        })?;
        array.push(b']');
        Ok(array)
    }

    fn for_each(
        &self,
        mut read: impl FnMut(&Source, Flushing<'_>) -> Result<(), Ended>,
    ) -> Result<(), Ended> {
        let standard_input = [PathBuf::from("-")];
        let files = if self.files.is_empty() { &standard_input[..] } else { self.files };
        files.iter().try_for_each(|path| {
            let is_file = path != Path::new("-");
            let name = if is_file { path.display().to_string() } else { "<stdin>".to_owned() };
            let source = &Source { name, write_error: Cell::new(None) };
            let stream: Box<dyn Read> = match is_file {
                true => Box::new(File::open(path).map_err(|error| source.failure(error))?),
                false => Box::new(io::stdin().lock()),
            };
            read(source, Flushing { stream, source, flush: self.before_reading })
        })
    }
}

fn check_length(name: &str, held: &[u8]) -> Result<(), Ended> {
    if held.len() > MAX_LENGTH {
        return Err(Ended::Failed(format!("{name}: a filter's input cannot be longer than 1 GiB")));
    }
    Ok(())
}

struct Source {
    name: String,
    /// Why the flush before a read has failed.
    write_error: Cell<Option<io::Error>>,
}

impl Source {
    fn failure(&self, error: io::Error) -> Ended {
        match self.write_error.take() {
            Some(error) => error.into(),
            None => Ended::Failed(format!("cannot read {}: {error}", self.name)),
        }
    }
}

struct Flushing<'a> {
    stream: Box<dyn Read>,
    source: &'a Source,
    flush: &'a dyn Fn() -> io::Result<()>,
}

impl Read for Flushing<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Err(error) = (self.flush)() {
            self.source.write_error.set(Some(error));
            return Err(io::ErrorKind::Other.into());
        }
        self.stream.read(buffer)
    }
}
