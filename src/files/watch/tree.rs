//! The blocking half of a watcher: which files of the directory are ready, and what follows a send.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::candidate::Candidate;
use super::events::{self, EventSubscription, FileEvent};
use super::journal::Journal;
use super::{AfterSending, Watcher};
use crate::files::Error;
use crate::files::name::{self, PRIVATE_DIRECTORY};
use crate::files::report::Reporter;
use crate::files::send::session::{Outgoing, ROUND_FILES, SendError};
use crate::files::send::source::FileVersion;
use crate::files::send::walk::walk;

/// How often the whole tree is looked at although events come, in case one was never raised.
const RESCAN: Duration = Duration::from_secs(300);
const FASTEST_POLL: Duration = Duration::from_millis(100);

pub(super) struct Tree {
    /// With its paths made canonical, as those of events are.
    options: Watcher,
    state: PathBuf,
    journal: Journal,
    events: Option<EventSubscription>,
    scanned: Option<Instant>,
    candidates: BTreeMap<PathBuf, Candidate>,
    /// What has been reported as failed, and when. It is tried again when it changes, or much later.
    failed: HashMap<PathBuf, (Option<FileVersion>, Instant)>,
    reporter: Reporter,
}

impl Tree {
    pub fn open(mut options: Watcher, reporter: Reporter) -> Result<Self, Error> {
        let root = &options.directory;
        options.directory = fs::read_dir(root)
            .and_then(|_| root.canonicalize())
            .map_err(|cause| Error::usage(Error::io("watch", root, cause)))?;
        if let AfterSending::MoveTo(target) = &mut options.after {
            *target = make_directory(target)?;
            if options.directory.starts_with(target) {
                return Err(Error::usage(
                    "files cannot be moved to, or above, the watched directory",
                ));
            }
        }
        let topic = &options.sender.topic;
        let default = || options.directory.join(PRIVATE_DIRECTORY).join(format!("{topic}.sent"));
        let state = options.state.clone().unwrap_or_else(default);
        let opened = Journal::open(&state, topic).and_then(|it| Ok((it, state.canonicalize()?)));
        let (journal, state) = opened.map_err(|cause| {
            let error = Error::io("keep its state in", &state, cause);
            Error::running(format_args!("{error}; --state names another file"))
        })?;
        let (events, scanned, candidates, failed) = Default::default();
        let mut tree =
            Self { options, state, journal, events, scanned, candidates, failed, reporter };
        if !tree.options.is_polling {
            tree.subscribe();
        }
        tracing::info!("watching {}", tree.options.directory.display());
        Ok(tree)
    }

    /// Some of the files that are complete and have not been sent.
    pub fn ready(&mut self) -> Result<Vec<Outgoing>, Error> {
        let now = Instant::now();
        self.read_events(now);
        let polling = (self.options.settle / 2).max(FASTEST_POLL);
        let interval = if self.events.is_some() { RESCAN } else { polling };
        if self.scanned.is_none_or(|scanned| scanned.elapsed() >= interval) {
            self.scan_all(now)?;
        }
        let settle = self.options.settle;
        let due = self.candidates.iter().filter(|(_, candidate)| candidate.is_due(settle, now));
        let due: Vec<_> = due.take(ROUND_FILES).map(|(path, _)| path.clone()).collect();
        if due.is_empty() {
            return Ok(Vec::new());
        }
        let busy = events::open_for_writing(&self.options.directory);
        let mut ready = Vec::new();
        for path in due {
            self.observe(&path, FileEvent::Touched, now);
            let name = self.name_of(&path);
            match self.candidates.get_mut(&path) {
                Some(candidate) if busy.contains(&path) => candidate.reset(now),
                Some(candidate) if candidate.is_due(settle, now) => {
                    ready.push(Outgoing { expected: Some(candidate.version), path, name });
                }
                _ => {}
            }
        }
        Ok(ready)
    }

    /// Records the results of sending files that were ready.
    pub fn handle_results(
        &mut self,
        round: Vec<(Outgoing, Result<FileVersion, SendError>)>,
    ) -> Result<(), Error> {
        let (now, mut sent, mut fatal) = (Instant::now(), Vec::new(), None);
        for (file, outcome) in round {
            match outcome {
                Ok(version) => {
                    self.journal.note(&file.name, version);
                    sent.push((file, version));
                }
                Err(SendError::Unreadable(cause)) if cause.kind() != ErrorKind::NotFound => {
                    self.candidates.remove(&file.path);
                    self.fail(file.path, file.expected, cause, now);
                }
                Err(SendError::Outage(error)) => tracing::warn!("{error}; it will be sent again"),
                Err(SendError::Fatal(error)) => fatal = Some(error),
                Err(_) => self.observe(&file.path, FileEvent::Touched, now),
            }
        }
        self.journal.save().map_err(|cause| Error::io("write", &self.state, cause))?;
        for (file, version) in sent {
            self.observe(&file.path, FileEvent::Touched, now);
            self.reporter.done("sent", &file.name, version.size);
        }
        fatal.map_or(Ok(()), Err)
    }

    fn subscribe(&mut self) {
        // The old watches go first, since there may not be enough for both.
        self.events = None;
        let events = EventSubscription::subscribe(&self.options.directory);
        self.events = events.inspect_err(|cause| warn_of_polling(cause)).ok();
    }

    fn read_events(&mut self, now: Instant) {
        let Some(pending) = self.events.as_ref().map(EventSubscription::take) else { return };
        for (path, hint) in &pending.events {
            if !self.is_skipped(path) {
                self.observe(path, *hint, now);
            }
        }
        if let Some(failure) = &pending.failure {
            warn_of_polling(failure);
            self.events = None;
        } else if pending.has_gaps {
            tracing::warn!("the queue of file events overflowed; looking at every file again");
            // Directories that were created in the gap have no watch.
            self.subscribe();
        } else {
            return;
        }
        self.scanned = None;
        self.candidates.values_mut().for_each(|candidate| candidate.reset(now));
    }

    fn scan_all(&mut self, now: Instant) -> Result<(), Error> {
        let root = self.options.directory.clone();
        fs::read_dir(&root).map_err(|cause| Error::io("watch", &root, cause))?;
        self.failed.retain(|_, (_, since)| now.duration_since(*since) < RESCAN);
        if let Some(names) = self.scan(&root, now) {
            self.journal.retain(|name| names.contains(name));
        }
        self.scanned = Some(Instant::now());
        Ok(())
    }

    /// Looks at every file below `directory`, and returns their names if it could list them all.
    fn scan(&mut self, directory: &Path, now: Instant) -> Option<HashSet<Vec<u8>>> {
        let (mut found, mut names, mut is_whole) = (Vec::new(), HashSet::new(), true);
        walk(directory, |path| self.is_skipped(path), |path, kind| found.push((path, kind)));
        for (path, kind) in found {
            match kind {
                Ok(_) => {
                    self.observe(&path, FileEvent::Touched, now);
                    names.insert(self.name_of(&path));
                }
                Err(cause) if cause.kind() == ErrorKind::NotFound => {}
                Err(cause) => {
                    is_whole = false;
                    self.fail(path, None, cause, now);
                }
            }
        }
        is_whole.then_some(names)
    }

    /// Looks at `path`, and makes it a candidate, or disposes of it, or forgets it.
    fn observe(&mut self, path: &Path, hint: FileEvent, now: Instant) {
        let (name, earlier) = (self.name_of(path), self.candidates.remove(path));
        let version = match fs::symlink_metadata(path) {
            Ok(metadata) if metadata.is_file() => FileVersion::of(&metadata),
            // Its files may have come before its watch did.
            Ok(metadata) if metadata.is_dir() => return drop(self.scan(path, now)),
            Ok(_) => return,
            Err(cause)
                if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return self.journal.forget(&name);
            }
            Err(cause) => return self.fail(path.to_owned(), None, cause, now),
        };
        if self.failed.get(path).is_some_and(|(failed, _)| *failed == Some(version)) {
            return;
        }
        if !self.journal.has(&name, version) {
            let mut candidate = earlier.unwrap_or(Candidate::new(version, hint, now));
            candidate.observe(version, hint, now);
            self.candidates.insert(path.to_owned(), candidate);
        } else if let Err(cause) = self.dispose(path) {
            let cause = io::Error::other(format!("it was sent, but cannot be taken away: {cause}"));
            self.fail(path.to_owned(), Some(version), cause, now);
        }
    }

    fn dispose(&self, path: &Path) -> io::Result<()> {
        match &self.options.after {
            AfterSending::Keep => Ok(()),
            AfterSending::Delete => fs::remove_file(path),
            AfterSending::MoveTo(target) => move_file(path, &target.join(self.relative(path))),
        }
    }

    fn fail(
        &mut self,
        path: PathBuf,
        version: Option<FileVersion>,
        cause: io::Error,
        now: Instant,
    ) {
        if self.failed.get(&path).is_none_or(|(reported, _)| *reported != version) {
            self.reporter.failed(&self.name_of(&path), cause);
            self.failed.insert(path, (version, now));
        }
    }

    fn is_skipped(&self, path: &Path) -> bool {
        let is_state = |extension| path == self.state.with_added_extension(extension);
        let text = path.as_os_str().as_encoded_bytes();
        self.relative(path).iter().any(|part| part == PRIVATE_DIRECTORY)
            || ["", "lock", "new"].into_iter().any(is_state)
            || matches!(&self.options.after, AfterSending::MoveTo(it) if path.starts_with(it))
            || self.options.skipped.iter().any(|it| text.ends_with(it.as_bytes()) && !path.is_dir())
    }

    fn relative<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.options.directory).unwrap_or(path)
    }

    fn name_of(&self, path: &Path) -> Vec<u8> {
        name::of_path(self.relative(path))
    }
}

fn warn_of_polling(cause: impl std::fmt::Display) {
    tracing::warn!("cannot get file events ({cause}); polling instead");
}

fn make_directory(path: &Path) -> Result<PathBuf, Error> {
    let made = fs::create_dir_all(path).and_then(|()| path.canonicalize());
    made.map_err(|cause| Error::io("create", path, cause))
}

fn move_file(from: &Path, to: &Path) -> io::Result<()> {
    to.parent().map_or(Ok(()), fs::create_dir_all)?;
    match fs::rename(from, to) {
        Err(cause) if cause.kind() == ErrorKind::CrossesDevices => {
            let before = FileVersion::of(&fs::metadata(from)?);
            let temporary = to.with_file_name(format!(".kajaq-moving-{}", std::process::id()));
            fs::copy(from, &temporary)?;
            File::open(&temporary)?.sync_all()?;
            fs::rename(temporary, to)?;
            // A version that came during the copy has yet to be sent.
            if FileVersion::of(&fs::metadata(from)?) == before {
                fs::remove_file(from)
            } else {
                Ok(())
            }
        }
        outcome => outcome,
    }
}
