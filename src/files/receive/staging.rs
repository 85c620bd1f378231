//! The output directory: unfinished files in a private corner, and whole ones in their places.
//!
//! Every path is opened through a handle of that directory, which the system keeps it within.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, OpenOptions};

use super::follower::{Follower, Hasher};
use super::ledger::Standing;
use super::transfer::Slot;
use crate::files::chunk::{Digest, Hex};
use crate::files::name::PRIVATE_DIRECTORY;

const OWN_PREFIX: &str = "incoming-";
const LOCK: &str = "lock";

const MAX_OPEN_FILES: usize = 32;
const MAX_FOLLOWERS: usize = 8;
/// A smaller file is hashed and synced faster than threads start.
const FOLLOW_FROM_BYTES: u64 = 4 << 20;

pub(super) struct Staging {
    out: Dir,
    /// This receiver's directory, within `out`.
    own: PathBuf,
    /// Held for as long as this receiver lives, so that others can tell what a dead one left.
    _lock: File,
    files: BTreeMap<Slot, File>,
    followers: BTreeMap<Slot, Follower>,
    /// The directories whose entries have changed since the last sync.
    unsynced: BTreeSet<PathBuf>,
}

/// Why a file that has all its chunks is not in its place.
#[derive(Debug)]
pub(super) enum Unpublished {
    /// The fault lies with this file alone.
    Refused(String),
    Disk(io::Error),
}

impl From<io::Error> for Unpublished {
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
        // Without turns, a directory could be swept between its creation and its lock.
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
        let (files, followers, unsynced) = Default::default();
        Ok(Self { out, own, _lock: lock, files, followers, unsynced })
    }

    pub fn write(
        &mut self,
        slot: Slot,
        position: u64,
        bytes: &[u8],
        standing: Standing,
    ) -> io::Result<()> {
        let mut file = self.take_file(slot)?;
        file.seek(SeekFrom::Start(position))?;
        file.write_all(bytes)?;
        if let Some(follower) = self.followers.get_mut(&slot) {
            follower.advance(standing.prefix, standing.received);
        } else if standing.received >= FOLLOW_FROM_BYTES && self.followers.len() < MAX_FOLLOWERS {
            self.followers.insert(slot, Follower::start(self.hasher(slot)?, file.try_clone()?)?);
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
        slot: Slot,
        name: &str,
        size: u64,
        expected: Option<Digest>,
    ) -> Result<(), Unpublished> {
        let file = self.take_file(slot)?;
        let hasher = self.followers.remove(&slot).map(Follower::finish).transpose()?;
        if let Some(expected) = expected {
            let found = Hex(hasher.map_or_else(|| self.hasher(slot), Ok)?.finish(size)?);
            if found != expected {
                let reason = format!("its SHA-256 is {found}, but its sender's was {expected}");
                return Err(Unpublished::Refused(reason));
            }
        }
        file.sync_all()?;
        drop(file);
        for (slash, _) in name.match_indices('/') {
            self.make_directory(Path::new(&name[..slash]))?;
        }
        // A link that has the file's own name is replaced, not followed.
        self.out.rename(self.path(slot), &self.out, name).map_err(judge)?;
        self.unsynced.extend(Path::new(name).ancestors().skip(1).map(Path::to_owned));
        Ok(())
    }

    pub fn discard(&mut self, slot: Slot) -> io::Result<()> {
        self.files.remove(&slot);
        self.followers.remove(&slot);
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

    fn make_directory(&self, path: &Path) -> Result<(), Unpublished> {
        ignore(ErrorKind::AlreadyExists, self.out.create_dir(path)).map_err(judge)?;
        let kind = self.out.symlink_metadata(path)?.file_type();
        if kind.is_dir() {
            return Ok(());
        }
        let what = if kind.is_symlink() { "a symbolic link" } else { "a file" };
        Err(Unpublished::Refused(format!("{what} stands where it needs a directory")))
    }

    fn take_file(&mut self, slot: Slot) -> io::Result<File> {
        self.files.remove(&slot).map_or_else(|| open_file(&self.out, &self.path(slot)), Ok)
    }

    fn hasher(&self, slot: Slot) -> io::Result<Hasher> {
        Ok(Hasher::new(self.out.open(self.path(slot))?.into_std()))
    }

    fn path(&self, slot: Slot) -> PathBuf {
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

fn judge(error: io::Error) -> Unpublished {
    use ErrorKind::*;
    match error.kind() {
        IsADirectory | DirectoryNotEmpty | NotADirectory | InvalidFilename | InvalidInput => {
            Unpublished::Refused(format!("it cannot have this name here: {error}"))
        }
        _ => Unpublished::Disk(error),
    }
}
