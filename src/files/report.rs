//! What a run tells its caller.

use std::fmt;
use std::sync::{Arc, Mutex};

use super::name::shown;
use crate::client::internal::lock;
use crate::plural::quantity;

/// Something that happened to one file. Control characters in `name` are escaped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event<'a> {
    /// More of a file has been read or written.
    #[non_exhaustive]
    Progress {
        /// The file's relative name.
        name: &'a str,
        /// The bytes so far.
        done: u64,
        /// The file's size, which the plain format does not tell a receiver.
        size: Option<u64>,
    },
    /// Kafka has acknowledged all of a file, or a receiver has put it in its place.
    #[non_exhaustive]
    Done {
        /// The file's relative name.
        name: &'a str,
        /// The file's size.
        size: u64,
    },
    /// A file was given up. The run goes on with the others.
    #[non_exhaustive]
    Failed {
        /// The file's relative name.
        name: &'a str,
        /// Why, and for a receiver, where in the topic.
        reason: &'a str,
    },
}

/// What a run has done.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// The files that are done.
    pub files: u64,
    /// The sum of their sizes.
    pub bytes: u64,
    /// How often a file was given up.
    pub failed: u64,
    /// A line about each file that a receiver had begun and not finished when it stopped.
    pub unfinished: Vec<String>,
}

impl Summary {
    /// Whether nothing failed and nothing is unfinished.
    pub fn is_complete(&self) -> bool {
        self.failed == 0 && self.unfinished.is_empty()
    }
}

type Listener = dyn Fn(Event<'_>) + Send + Sync;

/// Counts and logs events, and passes them to the caller. Clones share the counts.
#[derive(Clone, Default)]
pub(super) struct Reporter {
    listener: Option<Arc<Listener>>,
    summary: Arc<Mutex<Summary>>,
}

impl Reporter {
    pub fn new(listener: impl Fn(Event<'_>) + Send + Sync + 'static) -> Self {
        Self { listener: Some(Arc::new(listener)), summary: Arc::default() }
    }

    /// The same listener, with counts of its own.
    pub fn for_run(&self) -> Self {
        Self { listener: self.listener.clone(), summary: Arc::default() }
    }

    pub fn progress(&self, name: &[u8], done: u64, size: Option<u64>) {
        self.emit(Event::Progress { name: &shown(name), done, size });
    }

    pub fn done(&self, verb: &str, name: &[u8], size: u64) {
        let mut summary = lock(&self.summary);
        summary.files += 1;
        summary.bytes += size;
        drop(summary);
        let name = &shown(name);
        tracing::info!("{verb} {name} ({})", quantity(size, "byte"));
        self.emit(Event::Done { name, size });
    }

    pub fn failed(&self, name: &[u8], reason: impl fmt::Display) {
        lock(&self.summary).failed += 1;
        let (name, reason) = (&shown(name), &reason.to_string());
        tracing::error!("{name}: {reason}");
        self.emit(Event::Failed { name, reason });
    }

    pub fn summary(&self) -> Summary {
        lock(&self.summary).clone()
    }

    fn emit(&self, event: Event<'_>) {
        if let Some(listener) = &self.listener {
            listener(event);
        }
    }
}

impl fmt::Debug for Reporter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Reporter").finish_non_exhaustive()
    }
}
