//! Reading files and standard input as records, in each of the layouts.

use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use kajaq::client::Header;
use kajaq::jq::{self, Filter, Output};
use memchr::memmem::Finder;
use tokio::sync::mpsc;

use super::Arguments;
use super::chunk::{Chunk, Parts, header};
use super::encoding::Encoding;
use super::split::{MAX_RECORD, Splitter, too_long};
use crate::cli::{Failure, dump};

const STANDARD_INPUT: &str = "-";

/// A mistyped last name should not leave the first files half imported.
pub(super) fn check(files: &[PathBuf]) -> Result<(), Failure> {
    files.iter().filter(|path| *path != Path::new(STANDARD_INPUT)).try_for_each(|path| {
        let why = match fs::metadata(path) {
            Ok(found) if found.is_dir() => "it is a directory".to_owned(),
            Ok(_) => return Ok(()),
            Err(error) => error.to_string(),
        };
        Err(Failure::usage(format_args!("cannot read {}: {why}", path.display())))
    })
}

/// What the reading thread shares with the task that stops it.
#[derive(Default)]
pub(super) struct ReadState {
    /// No further read may start.
    pub(super) is_stopped: AtomicBool,
    /// The thread waits for input, and has sent on every complete record.
    pub(super) is_reading: AtomicBool,
}

impl ReadState {
    fn while_reading<T>(&self, read: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        if self.is_stopped.load(SeqCst) {
            return Err(io::Error::other("stopped"));
        }
        self.is_reading.store(true, SeqCst);
        let outcome = read();
        self.is_reading.store(false, SeqCst);
        outcome
    }
}

/// Reads every input, blocking. The records before an error are still sent.
pub(super) fn read(
    arguments: &Arguments,
    encoding: Encoding,
    chunks: mpsc::Sender<Chunk>,
    state: &ReadState,
) -> Result<(), String> {
    let headers = arguments.headers.iter().map(|text| match text.split_once('=') {
        Some((name, value)) => Header::new(name, value),
        None => Header::null(text),
    });
    let writer = ChunkWriter {
        arguments,
        headers: headers.collect(),
        encoding: RefCell::new(encoding),
        chunks,
        chunk: RefCell::new(Chunk::new("")),
        remaining: Cell::new(arguments.count.unwrap_or(u64::MAX)),
    };
    let standard_input = [PathBuf::from(STANDARD_INPUT)];
    let files = if arguments.files.is_empty() { &standard_input[..] } else { &arguments.files };
    files.iter().take_while(|_| writer.wants_more()).try_for_each(|path| {
        let (name, source): (_, Box<dyn Read>) = if path == Path::new(STANDARD_INPUT) {
            ("<stdin>".to_owned(), Box::new(io::stdin().lock()))
        } else {
            let name = path.display().to_string();
            // Opening a FIFO waits for a writer.
            let file = state
                .while_reading(|| File::open(path))
                .map_err(|error| format!("cannot read {name}: {error}"))?;
            (name, Box::new(file))
        };
        writer.chunk.replace(Chunk::new(&name));
        let source = FlushingReader { source, writer: &writer, state };
        let outcome = match arguments {
            Arguments { json: true, .. } => read_json(source, &writer),
            Arguments { whole: true, .. } => read_whole(source, &writer),
            _ => read_delimited(source, &writer),
        };
        writer.flush();
        outcome.map_err(|InputError(line, why)| format!("{name}:{line}: {why}"))
    })
}

/// A line number, and the error on that line.
struct InputError(u64, String);

fn on_line<E: Display>(line: u64) -> impl Fn(E) -> InputError {
    move |why| InputError(line, why.to_string())
}

fn read_whole(source: impl Read, writer: &ChunkWriter<'_>) -> Result<(), InputError> {
    let mut value = Vec::new();
    if source.take(MAX_RECORD as u64 + 1).read_to_end(&mut value).map_err(on_line(1))? > MAX_RECORD
    {
        return Err(on_line(1)(too_long()));
    }
    writer.push_text(1, None, &value)
}

fn read_json(source: impl Read, writer: &ChunkWriter<'_>) -> Result<(), InputError> {
    let compact = Filter::compile(".").map_err(on_line(1))?;
    let (mut reader, mut output, mut line) = (jq::Reader::new(source), Output::new(), 1);
    while writer.wants_more()
        && let Some((start, json)) = reader.next_value().map_err(on_line(line))?
    {
        line = start;
        output.clear();
        compact.run(json, &mut output).map_err(on_line(line))?;
        writer.push_text(line, None, output.as_bytes())?;
    }
    Ok(())
}

fn read_delimited(source: impl Read, writer: &ChunkWriter<'_>) -> Result<(), InputError> {
    let Arguments { delimiter, key_delimiter, dump, .. } = writer.arguments;
    let mut splitter = Splitter::new(source, delimiter.as_ref().map_or(b"\n", |given| &given.0));
    let key_end = key_delimiter.as_ref().map(|given| Finder::new(&given.0));
    let (mut line, mut is_first) = (1, true);
    while writer.wants_more()
        && let Some(piece) = splitter.next().map_err(on_line(line))?
    {
        let piece = if delimiter.is_some() { piece } else { trim_line(piece) };
        if !piece.is_empty() {
            if delimiter.is_none() && std::mem::take(&mut is_first) {
                check_opening(piece, *dump).map_err(on_line(line))?;
            }
            match key_end.as_ref().and_then(|end| Some((end.find(piece)?, end.needle().len()))) {
                Some((at, width)) => {
                    writer.push_text(line, Some(&piece[..at]), &piece[at + width..])?
                }
                None if *dump => writer.push_dumped(line, piece).map_err(on_line(line))?,
                None => writer.push_text(line, None, piece)?,
            }
        }
        line += 1;
    }
    Ok(())
}

/// A line without what editors add. Joined files have byte order marks in the middle too.
fn trim_line(line: &[u8]) -> &[u8] {
    let mut line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
    while let Some(shorter) = line.strip_suffix(b"\r") {
        line = shorter;
    }
    if line.iter().all(u8::is_ascii_whitespace) { &[] } else { line }
}

/// Records cannot be taken back, so input that is plainly not lines of text is refused.
fn check_opening(line: &[u8], is_dump: bool) -> Result<(), String> {
    let (what, remedy) = match line.trim_ascii() {
        [0xff, 0xfe, ..]
        | [0xfe, 0xff, ..]
        | [1..=0x7f, 0, 1..=0x7f, 0, ..]
        | [0, 1..=0x7f, 0, 1..=0x7f, ..] => {
            ("UTF-16 text", "convert it with `iconv -f UTF-16 -t UTF-8`")
        }
        [0x1f, 0x8b, 0x08, ..] => ("compressed with gzip", "pipe it through `gzip -dc`"),
        _ if is_dump => return Ok(()),
        b"{" | b"[" => ("JSON laid out over several lines", "--json sends each value as a record"),
        text if text.starts_with(dump::OPENING.as_bytes()) => ("a dump", "--dump restores it"),
        text if text.contains(&b'\r') => ("lines that end in CR alone", r"-D '\r' splits at those"),
        _ => return Ok(()),
    };
    let otherwise = if is_dump { "" } else { r", or give -D '\n' to send its lines as they are" };
    Err(format!("the input looks like {what}\n  hint: {remedy}{otherwise}"))
}

/// Where records go, with the flags applied.
struct ChunkWriter<'a> {
    arguments: &'a Arguments,
    headers: Vec<Header<'a>>,
    encoding: RefCell<Encoding>,
    chunks: mpsc::Sender<Chunk>,
    chunk: RefCell<Chunk>,
    /// How many more records are wanted.
    remaining: Cell<u64>,
}

impl ChunkWriter<'_> {
    fn wants_more(&self) -> bool {
        self.remaining.get() > 0
    }

    fn push_text(&self, line: u64, key: Option<&[u8]>, value: &[u8]) -> Result<(), InputError> {
        let is_kept = |bytes: &&[u8]| !(self.arguments.null && bytes.is_empty());
        let key = key.or(self.arguments.key.as_deref().map(str::as_bytes)).filter(is_kept);
        let parts = Parts { key, value: Some(value).filter(is_kept), ..Parts::default() };
        self.push(line, self.encoding.borrow_mut().encode(parts).map_err(on_line(line))?);
        Ok(())
    }

    fn push_dumped(&self, line: u64, text: &[u8]) -> Result<(), String> {
        fn bytes(field: &Option<dump::Bytes>) -> Option<&[u8]> {
            field.as_ref().map(|bytes| &bytes.0[..])
        }
        let dump::Line { key, value, partition, timestamp, headers, .. } = dump::read(text)?;
        let headers: Vec<_> =
            headers.iter().map(|each| header(&each.key.0, bytes(&each.value))).collect();
        let (key, value) = (bytes(&key), bytes(&value));
        self.push(line, Parts { key, value, partition, timestamp, headers: &headers });
        Ok(())
    }

    fn push(&self, line: u64, parts: Parts<'_>) {
        let partition = self.arguments.partition.or(parts.partition).filter(|number| *number != -1);
        self.chunk.borrow_mut().push(line, &Parts { partition, ..parts }, &self.headers);
        self.remaining.set(self.remaining.get().saturating_sub(1));
    }

    fn flush(&self) {
        let chunk = self.chunk.borrow_mut().take();
        if chunk.is_some_and(|chunk| self.chunks.blocking_send(chunk).is_err()) {
            self.remaining.set(0);
        }
    }
}

/// Hands over what there is before each read, so that a slow writer's records are not held back.
struct FlushingReader<'a> {
    source: Box<dyn Read>,
    writer: &'a ChunkWriter<'a>,
    state: &'a ReadState,
}

impl Read for FlushingReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.writer.flush();
        loop {
            match self.state.while_reading(|| self.source.read(buffer)) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                outcome => return outcome,
            }
        }
    }
}
