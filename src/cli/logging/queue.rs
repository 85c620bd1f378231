//! The bounded queue in front of standard error.
//!
//! When it is full the oldest lines are dropped, so a command's summary and error always fit.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

const CAPACITY: usize = 4 << 20;
/// What is kept for a slow reader at exit.
const TAIL: usize = 8 << 10;
/// Linux's `PIPE_BUF`: a write up to this size is not interleaved with another process's.
const WRITE_SIZE: usize = 4096;

pub(super) enum Message {
    Text(Vec<u8>),
    Progress(Progress),
    ClearProgress,
}

/// The content of the progress line.
pub(crate) struct Progress {
    /// How much is done, and of how much. Without it there is no bar.
    pub(crate) fraction: Option<(u64, u64)>,
    pub(crate) text: String,
}

pub(super) struct Queue {
    state: Mutex<State>,
    pushed: Condvar,
    written: Condvar,
}

struct State {
    messages: VecDeque<Message>,
    bytes: usize,
    /// Since the start of the process.
    dropped_lines: u64,
    /// Whether the writer has taken a message, and not yet come back for the next.
    is_writing: bool,
}

impl Queue {
    pub(super) const fn new() -> Self {
        let state =
            State { messages: VecDeque::new(), bytes: 0, dropped_lines: 0, is_writing: false };
        Self { state: Mutex::new(state), pushed: Condvar::new(), written: Condvar::new() }
    }

    pub(super) fn push(&self, message: Message) {
        let mut state = self.lock();
        if let (Message::Progress(_), Some(Message::Progress(_))) =
            (&message, state.messages.back())
        {
            state.bytes -= state.messages.pop_back().as_ref().map_or(0, Message::size);
        }
        state.bytes += message.size();
        state.messages.push_back(message);
        state.shrink(CAPACITY, 1);
        self.pushed.notify_one();
    }

    /// Waits for the next message, with adjacent lines joined. Also returns the count of all
    /// dropped lines. Calling this says that the previous message is written.
    pub(super) fn pop(&self) -> (Message, u64) {
        let mut state = self.lock();
        let mut message = loop {
            let message = state.pop();
            state.is_writing = message.is_some();
            if let Some(message) = message {
                break message;
            }
            self.written.notify_all();
            state = self.pushed.wait(state).unwrap_or_else(PoisonError::into_inner);
        };
        while let (Message::Text(text), Some(Message::Text(next))) =
            (&mut message, state.messages.front())
            && text.len() + next.len() <= WRITE_SIZE
        {
            text.extend_from_slice(next);
            state.pop();
        }
        (message, state.dropped_lines)
    }

    /// Returns false if something is still unwritten after `timeout`.
    pub(super) fn wait_until_written(&self, timeout: Duration) -> bool {
        let is_busy = |state: &mut State| state.is_writing || !state.messages.is_empty();
        let outcome = self.written.wait_timeout_while(self.lock(), timeout, is_busy);
        !outcome.unwrap_or_else(PoisonError::into_inner).1.timed_out()
    }

    /// Drops all but the last lines, which hold the summary and the error.
    pub(super) fn drop_backlog(&self) {
        self.lock().shrink(TAIL, 3);
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn pop(&mut self) -> Option<Message> {
        self.messages.pop_front().inspect(|message| self.bytes -= message.size())
    }

    fn shrink(&mut self, bytes: usize, fewest_messages: usize) {
        while self.bytes > bytes && self.messages.len() > fewest_messages {
            self.dropped_lines += u64::from(matches!(self.pop(), Some(Message::Text(_))));
        }
    }
}

impl Message {
    fn size(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Text(text) => text.len(),
                Self::Progress(progress) => progress.text.len(),
                Self::ClearProgress => 0,
            }
    }
}
