//! Files and standard input: a record per line, whose number is its offset.

use std::io::{ErrorKind as IoErrorKind, Read};
use std::path::PathBuf;
use std::sync::Arc;

use kajaq_protocol::batch::WireHeaders;
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::pipeline::error::{Error, ErrorKind};
use crate::pipeline::input::news::{News, Reporter};
use crate::pipeline::progress::Span;
use crate::pipeline::records::{Record, now};

const CHUNK: usize = 256 << 10;
const MAX_LINE: usize = 64 << 20;

/// Whole lines, read together.
pub(crate) struct Lines {
    name: Arc<str>,
    text: Vec<u8>,
    span: Span,
    timestamp: i64,
    _share: OwnedSemaphorePermit,
}

impl Lines {
    pub(super) fn name(&self) -> &str {
        &self.name
    }

    pub(crate) fn span(&self) -> Span {
        self.span.clone()
    }

    /// The lines within `span` that are not empty, without their endings.
    pub(super) fn records(&self, span: Span) -> impl Iterator<Item = Record<'_>> {
        let mut rest = self.text.as_slice();
        let lines = (self.span.start..span.end).map(move |offset| {
            let end = memchr::memchr(b'\n', rest).unwrap_or(rest.len());
            let line = &rest[..end];
            rest = rest.get(end + 1..).unwrap_or_default();
            let line =
                if offset == 1 { line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(line) } else { line };
            (offset, line.strip_suffix(b"\r").unwrap_or(line))
        });
        lines.filter(move |(offset, line)| *offset >= span.start && !line.is_empty()).map(
            |(offset, line)| Record {
                offset,
                timestamp: self.timestamp,
                key: None,
                value: Some(line),
                headers: WireHeaders::EMPTY,
                topic: None,
                partition: None,
            },
        )
    }
}

/// One input's share of the memory limit, counted in chunks.
#[derive(Clone)]
pub(crate) struct Allowance {
    free: Arc<Semaphore>,
    chunks: u32,
}

impl Allowance {
    pub(crate) fn new(bytes: usize) -> Self {
        let chunks = (bytes / CHUNK).clamp(1, 1 << 20);
        Self { free: Arc::new(Semaphore::new(chunks)), chunks: chunks as u32 }
    }

    pub(crate) fn used(&self) -> usize {
        (self.chunks as usize - self.free.available_permits()) * CHUNK
    }

    /// Makes the reader stop before its next read.
    pub(crate) fn close(&self) {
        self.free.close();
    }

    fn take(&self, runtime: &Handle, chunks: usize) -> Option<OwnedSemaphorePermit> {
        let chunks = chunks.clamp(1, self.chunks as usize) as u32;
        runtime.block_on(self.free.clone().acquire_many_owned(chunks)).ok()
    }
}

/// Reads `paths` in turn, or standard input if there are none. A read cannot be interrupted, so
/// it has a thread of its own, which nothing waits for.
pub(crate) fn start(
    paths: Vec<PathBuf>,
    allowance: Allowance,
    reporter: Reporter,
) -> Result<(), Error> {
    for path in &paths {
        std::fs::metadata(path).map_err(|error| Error::io(path.display(), error))?;
    }
    let reader = LineReader { allowance, reporter, runtime: Handle::current() };
    let thread = std::thread::Builder::new().name("kajaq-reader".into()).spawn(move || {
        let outcome = match paths.as_slice() {
            [] => reader.read("stdin".into(), std::io::stdin()),
            paths => paths.iter().try_for_each(|path| {
                let file =
                    std::fs::File::open(path).map_err(|error| Error::io(path.display(), error))?;
                reader.read(path.display().to_string().into(), file)
            }),
        };
        reader.reporter.report(outcome.map_or_else(News::Failed, |()| News::Ended));
    });
    thread.map(drop).map_err(|error| Error::io("cannot start a thread", error))
}

struct LineReader {
    allowance: Allowance,
    reporter: Reporter,
    runtime: Handle,
}

impl LineReader {
    fn read(&self, name: Arc<str>, mut source: impl Read) -> Result<(), Error> {
        let mut buffer = vec![0; CHUNK];
        let mut text = Vec::new();
        let mut line = 1;
        let mut is_over = false;
        while !is_over && !self.allowance.free.is_closed() {
            let read = match source.read(&mut buffer) {
                Ok(length) => &buffer[..length],
                Err(error) if error.kind() == IoErrorKind::Interrupted => continue,
                Err(error) => return Err(Error::io(name, error)),
            };
            is_over = read.is_empty();
            let whole = memchr::memrchr(b'\n', read).map(|last| last + 1);
            let (front, tail) = read.split_at(whole.unwrap_or(read.len()));
            text.extend_from_slice(front);
            if text.len() > MAX_LINE {
                // The lines before it are delivered first.
                self.allowance.take(&self.runtime, usize::MAX);
                return Err(Error::new(
                    ErrorKind::Io,
                    format_args!("{name} line {line}: longer than 64 MiB"),
                ));
            }
            if text.is_empty() || whole.is_none() && !is_over {
                continue;
            }
            let text = std::mem::replace(&mut text, tail.to_vec());
            let count = memchr::memchr_iter(b'\n', &text).count() + usize::from(is_over);
            let span = line..line + count as i64;
            line = span.end;
            let Some(_share) = self.allowance.take(&self.runtime, text.len() / CHUNK) else {
                break;
            };
            let lines = Lines { name: name.clone(), text, span, timestamp: now(), _share };
            self.reporter.report(News::Lines(lines));
        }
        // The next file begins when this one is delivered, which keeps the two in order.
        self.allowance.take(&self.runtime, usize::MAX);
        Ok(())
    }
}
