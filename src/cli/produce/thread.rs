//! The thread that reads the input, and stopping it without losing a record that it has read.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::timeout;

use super::Arguments;
use super::chunk::Chunk;
use super::encoding::Encoding;
use super::input::{self, ReadState};

/// How often a stop checks whether the thread is blocked in a read, which cannot be cancelled.
const POLL_INTERVAL: Duration = Duration::from_millis(50);

pub(super) struct InputThread {
    thread: JoinHandle<Result<(), String>>,
    chunks: mpsc::Receiver<Chunk>,
    stop: oneshot::Receiver<()>,
    state: Arc<ReadState>,
}

impl InputThread {
    pub(super) fn spawn(
        arguments: Arguments,
        encoding: Encoding,
        stop: oneshot::Receiver<()>,
    ) -> Self {
        let ((sender, chunks), state) = (mpsc::channel(2), Arc::<ReadState>::default());
        let shared = Arc::clone(&state);
        let thread = spawn_blocking(move || input::read(&arguments, encoding, sender, &shared));
        Self { thread, chunks, stop, state }
    }

    /// The next records. After a stop, only those that are already read. Cancel-safe.
    pub(super) async fn next(&mut self) -> Option<Chunk> {
        if !self.state.is_stopped.load(SeqCst) {
            tokio::select! {
                chunk = self.chunks.recv() => return chunk,
                _ = &mut self.stop => self.state.is_stopped.store(true, SeqCst),
            }
        }
        loop {
            match timeout(POLL_INTERVAL, self.chunks.recv()).await {
                Ok(chunk) => return chunk,
                Err(_) if self.state.is_reading.load(SeqCst) && self.chunks.is_empty() => {
                    return None;
                }
                Err(_) => {}
            }
        }
    }

    /// Why the input ended early, if it did. Call it once [`Self::next`] has returned `None`.
    pub(super) async fn finish(self) -> Result<(), String> {
        if self.state.is_stopped.load(SeqCst) {
            return Err("stopped by a signal".to_owned());
        }
        self.thread.await.map_err(|error| error.to_string())?
    }
}
