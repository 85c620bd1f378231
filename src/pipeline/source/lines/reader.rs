//! The thread that reads lines.
//!
//! What is taken from a pipe cannot be read again. So after a stop it reads on, byte by byte, to
//! the end of the line, and reports all that it has read.

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use tokio::runtime::Handle;
use tokio::sync::watch;

use super::records::LineRecords;
use crate::client::TopicPartition;
use crate::client::internal::{AssignmentId, Budget, Permit, lock};
use crate::pipeline::coordinator::SourceEvent;
use crate::pipeline::error::{Error, ErrorKind};
use crate::pipeline::records::{OffsetRange, now};
use crate::pipeline::source::{Report, Reporter};

const CHUNK: usize = 256 << 10;
/// Bounds the number of reads that are held, however short each is.
const MIN_RESERVATION: usize = 64 << 10;
const MAX_LINE: usize = 64 << 20;

/// Consumers number their assignments upwards from zero, so files count down from the top.
static NEXT_ID: AtomicU64 = AtomicU64::new(u64::MAX);

pub(super) struct LineReader {
    reporter: Reporter,
    runtime: Handle,
    /// This input's share of the memory limit.
    budget: Budget,
    is_stopped: watch::Sender<bool>,
    bytes_read: AtomicU64,
    /// `None` until a file is open.
    unreported: Mutex<Option<Unreported>>,
}

/// What has been read of the current file, and not reported yet.
struct Unreported {
    id: AssignmentId,
    name: TopicPartition,
    line: i64,
    text: Vec<u8>,
}

impl LineReader {
    pub(super) fn new(memory_limit: usize, reporter: Reporter) -> Self {
        Self {
            reporter,
            runtime: Handle::current(),
            budget: Budget::new(memory_limit),
            is_stopped: watch::Sender::new(false),
            bytes_read: AtomicU64::new(0),
            unreported: Mutex::default(),
        }
    }

    pub(super) fn buffered(&self) -> usize {
        self.budget.used()
    }

    pub(super) fn bytes_read(&self) -> u64 {
        self.bytes_read.load(Ordering::Relaxed)
    }

    /// Makes the thread end at the end of its line.
    pub(super) fn stop(&self) {
        self.is_stopped.send_replace(true);
    }

    /// Reports the rest, as at the end of a file, and then the end of the source. What a blocked
    /// read still brings is reported too, and delivered unless the pipeline has exited.
    pub(super) fn end(&self) {
        self.report(true, None);
        self.reporter.event(SourceEvent::Ended);
    }

    /// Reads `paths` in turn, or standard input if there are none.
    pub(super) fn run(&self, paths: &[PathBuf]) {
        let outcome = match paths {
            [] => self.read("stdin", unbuffered_stdin()),
            paths => paths
                .iter()
                .take_while(|_| !self.is_stopped())
                .try_for_each(|path| self.read(&path.display().to_string(), File::open(path))),
        };
        match outcome {
            Ok(()) => self.end(),
            Err(error) => {
                // The lines before the failure are delivered first.
                self.await_delivery();
                self.reporter.report(Report::Failed(error));
            }
        }
    }

    fn read(&self, name: &str, file: io::Result<File>) -> Result<(), Error> {
        let mut file = file.map_err(|error| Error::io(name, error))?;
        let id = AssignmentId(NEXT_ID.fetch_sub(1, Ordering::Relaxed));
        let partition = TopicPartition::new(name, 0);
        *lock(&self.unreported) =
            Some(Unreported { id, name: partition.clone(), line: 1, text: Vec::new() });
        let (committed, metadata) = (None, String::new());
        self.reporter.event(SourceEvent::Started { id, partition, offset: 1, committed, metadata });
        let (mut buffer, mut is_within_line) = (vec![0; CHUNK], false);
        while is_within_line || !self.is_stopped() {
            let wanted = if self.is_stopped() { 1 } else { CHUNK };
            let read = match file.read(&mut buffer[..wanted]) {
                Ok(0) => break,
                Ok(length) => &buffer[..length],
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) => return Err(Error::io(name, error)),
            };
            is_within_line = !read.ends_with(b"\n");
            let held = self.append(name, read)?;
            if memchr::memchr(b'\n', read).is_some() {
                self.report(false, self.reserve(held));
            }
        }
        self.report(true, self.reserve(0));
        // The next file begins when this one is delivered, which keeps the two in order.
        self.await_delivery();
        Ok(())
    }

    /// Returns how many bytes are unreported now.
    fn append(&self, name: &str, read: &[u8]) -> Result<usize, Error> {
        self.bytes_read.fetch_add(read.len() as u64, Ordering::Relaxed);
        let mut unreported = lock(&self.unreported);
        let Some(Unreported { line, text, .. }) = &mut *unreported else { return Ok(0) };
        if text.len() + memchr::memchr(b'\n', read).unwrap_or(read.len()) > MAX_LINE {
            text.clear();
            let message = format_args!("{name} line {line}: longer than 64 MiB");
            return Err(Error::new(ErrorKind::Io, message));
        }
        text.extend_from_slice(read);
        Ok(text.len())
    }

    /// Reports the whole lines that have been read, and at the end of a file the last part too.
    fn report(&self, is_end: bool, memory: Option<Permit>) {
        // The lock is held until the report is made, so that `Ended` cannot overtake it.
        let mut unreported = lock(&self.unreported);
        if let Some(Unreported { id, name, line, text }) = &mut *unreported {
            let whole = memchr::memrchr(b'\n', text).map_or(0, |last| last + 1);
            let tail = text.split_off(if is_end { text.len() } else { whole });
            let text = std::mem::replace(text, tail);
            let count = memchr::memchr_iter(b'\n', &text).count() + usize::from(text.len() > whole);
            let offsets = *line..*line + count as i64;
            let first_line = std::mem::replace(line, offsets.end);
            let records = LineRecords {
                name: name.clone(),
                text,
                first_line,
                timestamp: now(),
                _memory: memory,
            };
            self.reporter
                .report(Report::Records(OffsetRange { id: *id, offsets }, Arc::new(records)));
        }
    }

    /// Waits for this much of the memory limit, unless there is a stop.
    fn reserve(&self, bytes: usize) -> Option<Permit> {
        let mut is_stopped = self.is_stopped.subscribe();
        self.runtime.block_on(async {
            tokio::select! {
                permit = self.budget.admit(bytes.max(MIN_RESERVATION)) => Some(permit),
                _ = is_stopped.wait_for(|is_stopped| *is_stopped) => None,
            }
        })
    }

    /// Waits until all that was reported is delivered or dropped.
    fn await_delivery(&self) {
        self.runtime.block_on(self.budget.admit(self.budget.limit()));
    }

    fn is_stopped(&self) -> bool {
        *self.is_stopped.borrow()
    }
}

/// `io::Stdin` reads ahead into a buffer of its own, which a stop would lose.
fn unbuffered_stdin() -> io::Result<File> {
    #[cfg(unix)]
    let owned = std::os::fd::AsFd::as_fd(&io::stdin()).try_clone_to_owned();
    #[cfg(windows)]
    let owned = std::os::windows::io::AsHandle::as_handle(&io::stdin()).try_clone_to_owned();
    owned.map(File::from)
}
