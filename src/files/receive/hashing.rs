//! Hashing and syncing a large file while the rest of it arrives.

use std::fs::File;
use std::io::{self, Read};
use std::sync::mpsc;
use std::thread::{self, JoinHandle};

use sha2::{Digest, Sha256};

/// Small enough to stay in the processor's cache between reading and hashing.
const READ_BYTES: usize = 128 * 1024;
const HASH_STEP: u64 = 1 << 20;
const SYNC_STEP: u64 = 32 << 20;

/// Hashes what is really in a file, from its start on.
pub(super) struct Hasher {
    file: File,
    state: Sha256,
    position: u64,
}

impl Hasher {
    /// `file` must have a cursor of its own, at its start.
    pub fn new(file: File) -> Self {
        Self { file, state: Sha256::new(), position: 0 }
    }

    fn hash_to(&mut self, end: u64) -> io::Result<()> {
        let mut buffer = vec![0; (end - self.position).min(READ_BYTES as u64) as usize];
        while self.position < end {
            let part = &mut buffer[..(end - self.position).min(READ_BYTES as u64) as usize];
            self.file.read_exact(part)?;
            self.state.update(&*part);
            self.position += part.len() as u64;
        }
        Ok(())
    }

    pub fn finish(mut self, size: u64) -> io::Result<[u8; 32]> {
        self.hash_to(size)?;
        Ok(self.state.finalize().into())
    }
}

/// Two threads behind the writer, so that little is left to do when the last chunk comes.
pub(super) struct BackgroundHasher {
    hashing: Worker<Hasher>,
    syncing: Worker<File>,
}

impl BackgroundHasher {
    pub fn start(hasher: Hasher, file: File) -> io::Result<Self> {
        Ok(Self {
            hashing: Worker::start(hasher, HASH_STEP, Hasher::hash_to)?,
            syncing: Worker::start(file, SYNC_STEP, |file, _| file.sync_data())?,
        })
    }

    pub fn advance(&mut self, prefix: u64, received: u64) {
        self.hashing.advance(prefix);
        self.syncing.advance(received);
    }

    /// The system reports a failed write to one sync only, so a thread's error must not be lost.
    pub fn finish(self) -> io::Result<Hasher> {
        self.syncing.finish()?;
        self.hashing.finish()
    }
}

/// A thread that is told of every `step` bytes, and that ends when this is dropped.
struct Worker<S> {
    marks: mpsc::SyncSender<u64>,
    step: u64,
    last_sent: u64,
    thread: JoinHandle<io::Result<S>>,
}

impl<S: Send + 'static> Worker<S> {
    fn start(mut state: S, step: u64, work: fn(&mut S, u64) -> io::Result<()>) -> io::Result<Self> {
        let (marks, assembler) = mpsc::sync_channel(1);
        let thread = thread::Builder::new().name("kajaq-files".into()).spawn(move || {
            assembler.iter().try_for_each(|mark| work(&mut state, mark)).map(|()| state)
        })?;
        Ok(Self { marks, step, last_sent: 0, thread })
    }

    fn advance(&mut self, mark: u64) {
        if mark >= self.last_sent + self.step && self.marks.try_send(mark).is_ok() {
            self.last_sent = mark;
        }
    }

    fn finish(self) -> io::Result<S> {
        drop(self.marks);
        self.thread.join().unwrap_or_else(|_| Err(io::Error::other("a thread panicked")))
    }
}
