//! What the system says about changes in a directory tree.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use notify::event::{AccessKind, AccessMode, ModifyKind, RenameMode};
use notify::{Event, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use crate::client::internal::lock;

const MAX_PENDING_EVENTS: usize = 16_384;

/// Elsewhere a write is not followed by any event that says it was the last.
const REPORTS_CLOSE: bool = cfg!(any(target_os = "linux", target_os = "android"));

/// The latest event of a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FileEvent {
    /// Something happened that does not tell whether it is complete.
    Touched,
    /// It was created: by a writer that will close it, or as a link, which no close follows.
    Created,
    /// It was written to, and a close will follow.
    Written,
    /// It was closed after writing, or renamed into place.
    Complete,
}

#[derive(Debug, Default)]
pub(super) struct PendingEvents {
    pub events: HashMap<PathBuf, FileEvent>,
    /// Events were dropped, by the system or by us.
    pub has_gaps: bool,
    /// The system cannot watch all of the tree, as when it is out of watches.
    pub failure: Option<String>,
}

impl PendingEvents {
    fn add(&mut self, event: Event) {
        self.has_gaps |= event.need_rescan();
        let hint = match event.kind {
            EventKind::Access(AccessKind::Close(AccessMode::Write))
            | EventKind::Modify(ModifyKind::Name(RenameMode::To)) => FileEvent::Complete,
            EventKind::Access(_) | EventKind::Modify(ModifyKind::Name(RenameMode::Both)) => return,
            EventKind::Create(_) if REPORTS_CLOSE => FileEvent::Created,
            EventKind::Modify(ModifyKind::Data(_)) if REPORTS_CLOSE => FileEvent::Written,
            _ => FileEvent::Touched,
        };
        for path in event.paths {
            if self.events.len() >= MAX_PENDING_EVENTS {
                self.has_gaps = true;
            } else if hint == FileEvent::Touched {
                self.events.entry(path).or_insert(hint);
            } else {
                self.events.insert(path, hint);
            }
        }
    }
}

/// A subscription to the events of a tree.
pub(super) struct EventSubscription {
    pending: Arc<Mutex<PendingEvents>>,
    _watcher: RecommendedWatcher,
}

impl EventSubscription {
    pub fn subscribe(root: &Path) -> notify::Result<Self> {
        let pending = Arc::new(Mutex::new(PendingEvents::default()));
        let shared = Arc::clone(&pending);
        let handler = move |event: notify::Result<Event>| match event {
            Ok(event) => lock(&shared).add(event),
            Err(error) => lock(&shared).failure = Some(error.to_string()),
        };
        let kinds = EventKindMask::CORE | EventKindMask::ACCESS_CLOSE;
        let config = notify::Config::default().with_follow_symlinks(false).with_event_kinds(kinds);
        let mut watcher = RecommendedWatcher::new(handler, config)?;
        watcher.watch(root, RecursiveMode::Recursive)?;
        Ok(Self { pending, _watcher: watcher })
    }

    pub fn take(&self) -> PendingEvents {
        std::mem::take(&mut lock(&self.pending))
    }
}

/// The files below `root` that are open for writing, as far as Linux shows us others' processes.
#[cfg(target_os = "linux")]
pub(super) fn open_for_writing(root: &Path) -> HashSet<PathBuf> {
    use std::os::unix::fs::MetadataExt;

    let list = |directory: PathBuf| std::fs::read_dir(directory).into_iter().flatten().flatten();
    let descriptors = list("/proc".into()).flat_map(|process| list(process.path().join("fd")));
    let written = descriptors.filter_map(|descriptor| {
        let target = descriptor.path().read_link().ok().filter(|it| it.starts_with(root))?;
        // The link's own mode tells how the file was opened.
        (descriptor.metadata().ok()?.mode() & 0o200 != 0).then_some(target)
    });
    written.collect()
}

#[cfg(not(target_os = "linux"))]
pub(super) fn open_for_writing(_: &Path) -> HashSet<PathBuf> {
    HashSet::new()
}
