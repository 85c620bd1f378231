//! The output directory: unfinished files in a private subdirectory, and complete ones under their names.
//!
//! Every path is opened through a handle of that directory, which the system keeps it within.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, OpenOptions};

use super::hashing::{BackgroundHasher, Hasher};
use super::ledger::TransferProgress;
use super::transfer::StagingId;
use crate::files::chunk::{Digest, Hex};
use crate::files::name::PRIVATE_DIRECTORY;

const OWN_PREFIX: &str = "incoming-";
const LOCK: &str = "lock";

const MAX_OPEN_FILES: usize = 32;
const MAX_BACKGROUND_HASHERS: usize = 8;
/// A smaller file is hashed and synced faster than threads start.
const BACKGROUND_FROM_BYTES: u64 = 4 << 20;

pub(super) struct Staging {
    out: Dir,
    /// This receiver's directory, within `out`.
    own: PathBuf,
    /// Held for as long as this receiver lives, so that others can tell what a dead one left.
    _lock: File,
    files: BTreeMap<StagingId, File>,
    hashers: BTreeMap<StagingId, BackgroundHasher>,
    /// The directories whose entries have changed since the last sync.
    unsynced: BTreeSet<PathBuf>,
}

/// Why a file that has all its chunks is not in its place.
#[derive(Debug)]
pub(super) enum PublishError {
    /// The fault lies with this file alone.
    Rejected(String),
    Disk(io::Error),
}

impl From<io::Error> for PublishError {
    fn from(error: io::Error) -> Self {
        Self::Disk(error)
    }
}

impl Staging {
    /// Creates `path` if need be, and removes what receivers that were killed have left in it.
    pub fn open(path: &Path) -> io::Result<Self> {
        std::fs::create_dir_all(path)?;
        let out = Dir::open_ambient_dir(path, cap_std::ambient_authority())?;
        let private = Path::new(PRIVATE_DIRECTORY);
        out.create_dir_all(private)?;
        // Without this lock, a directory could be swept between its creation and its lock.
        let turn = open_file(&out, &private.join(LOCK))?;
        turn.lock()?;
        for entry in out.read_dir(private)? {
            let name = entry?.file_name();
            let other = private.join(&name);
            if name.as_encoded_bytes().starts_with(OWN_PREFIX.as_bytes())
                && open_file(&out, &other.join(LOCK)).is_ok_and(|lock| lock.try_lock().is_ok())
                && let Err(cause) = out.remove_dir_all(&other)
            {
                tracing::warn!("cannot remove {}: {cause}", path.join(other).display());
            }
        }
        let random = getrandom::u64().map_err(io::Error::other)?;
        let own = private.join(format!("{OWN_PREFIX}{random:016x}"));
        out.create_dir(&own)?;
        let lock = open_file(&out, &own.join(LOCK))?;
        lock.lock()?;
        let (files, hashers, unsynced) = Default::default();
        Ok(Self { out, own, _lock: lock, files, hashers, unsynced })
    }

    pub fn write(
        &mut self,
        slot: StagingId,
        position: u64,
        bytes: &[u8],
        progress: TransferProgress,
    ) -> io::Result<()> {
        let mut file = self.take_file(slot)?;
        file.seek(SeekFrom::Start(position))?;
        file.write_all(bytes)?;
        if let Some(hashing) = self.hashers.get_mut(&slot) {
            hashing.advance(progress.prefix, progress.received);
        } else if progress.received >= BACKGROUND_FROM_BYTES
            && self.hashers.len() < MAX_BACKGROUND_HASHERS
        {
            self.hashers
                .insert(slot, BackgroundHasher::start(self.hasher(slot)?, file.try_clone()?)?);
        }
        if self.files.len() >= MAX_OPEN_FILES {
            self.files.pop_first();
        }
        self.files.insert(slot, file);
        Ok(())
    }

    /// Verifies and syncs the staged file, and renames it to `name`, which has passed its check.
    pub fn publish(
        &mut self,
        slot: StagingId,
        name: &str,
        size: u64,
        expected: Option<Digest>,
    ) -> Result<(), PublishError> {
        let file = self.take_file(slot)?;
        let hasher = self.hashers.remove(&slot).map(BackgroundHasher::finish).transpose()?;
        if let Some(expected) = expected {
            let found = Hex(hasher.map_or_else(|| self.hasher(slot), Ok)?.finish(size)?);
            if found != expected {
                let reason = format!("its SHA-256 is {found}, but its sender's was {expected}");
                return Err(PublishError::Rejected(reason));
            }
        }
        file.sync_all()?;
        drop(file);
        for (slash, _) in name.match_indices('/') {
            self.make_directory(Path::new(&name[..slash]))?;
        }
        // A link that has the file's own name is replaced, not followed.
        self.out.rename(self.path(slot), &self.out, name).map_err(classify)?;
        self.unsynced.extend(Path::new(name).ancestors().skip(1).map(Path::to_owned));
        Ok(())
    }

    pub fn discard(&mut self, slot: StagingId) -> io::Result<()> {
        self.files.remove(&slot);
        self.hashers.remove(&slot);
        ignore(ErrorKind::NotFound, self.out.remove_file(self.path(slot)))
    }

    /// Makes every rename so far survive a power cut.
    pub fn sync(&mut self) -> io::Result<()> {
        while let Some(directory) = self.unsynced.pop_last() {
            // Windows cannot sync a directory. Whoever takes the files may have removed it.
            if cfg!(unix) {
                let handle = self.out.open(Path::new(".").join(directory));
                ignore(ErrorKind::NotFound, handle.and_then(|handle| handle.sync_all()))?;
            }
        }
        Ok(())
    }

    fn make_directory(&self, path: &Path) -> Result<(), PublishError> {
        ignore(ErrorKind::AlreadyExists, self.out.create_dir(path)).map_err(classify)?;
        let kind = self.out.symlink_metadata(path)?.file_type();
        if kind.is_dir() {
            return Ok(());
        }
        let what = if kind.is_symlink() { "a symbolic link" } else { "a file" };
        Err(PublishError::Rejected(format!("{what} stands where it needs a directory")))
    }

    fn take_file(&mut self, slot: StagingId) -> io::Result<File> {
        self.files.remove(&slot).map_or_else(|| open_file(&self.out, &self.path(slot)), Ok)
    }

    fn hasher(&self, slot: StagingId) -> io::Result<Hasher> {
        Ok(Hasher::new(self.out.open(self.path(slot))?.into_std()))
    }

    fn path(&self, slot: StagingId) -> PathBuf {
        self.own.join(slot.0.to_string())
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // The next receiver to start removes whatever stays.
        let _ = self.out.remove_dir_all(&self.own);
    }
}

fn open_file(directory: &Dir, path: &Path) -> io::Result<File> {
    Ok(directory.open_with(path, OpenOptions::new().write(true).create(true))?.into_std())
}

fn ignore(harmless: ErrorKind, outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| if error.kind() == harmless { Ok(()) } else { Err(error) })
}

fn classify(error: io::Error) -> PublishError {
    use ErrorKind::*;
    match error.kind() {
        IsADirectory | DirectoryNotEmpty | NotADirectory | InvalidFilename | InvalidInput => {
            PublishError::Rejected(format!("it cannot have this name here: {error}"))
        }
        _ => PublishError::Disk(error),
    }
}
