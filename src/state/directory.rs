//! One process's part of the state directory.
//!
//! Processes with the same configuration may share a machine, so each takes the first numbered
//! subdirectory that no other has locked.

use std::fs::{self, File, TryLockError};
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fjall::config::{HashRatioPolicy, PartitioningPolicy, PinningPolicy};
use fjall::{Database, Keyspace, KeyspaceCreateOptions};

use super::error::StoreError;

/// The content of the file `format`. Without it, whatever else is there is deleted.
const FORMAT: &str = "kajaq state 1\n";

pub(crate) struct Directory {
    database: Database,
    path: PathBuf,
    _lock: Lock,
}

/// It is dropped after the database, whose threads have then ended.
struct Lock {
    path: PathBuf,
    _file: File,
}

impl Directory {
    /// Opens a subdirectory of `root` for `group`. State that has no group ends with the process.
    pub(crate) fn open(
        root: &Path,
        group: Option<&str>,
        cache_bytes: usize,
    ) -> Result<Arc<Self>, StoreError> {
        let unusable = |error: io::Error| StoreError::Unusable(root.to_owned(), error.to_string());
        let lock = Lock::take(root, group.unwrap_or("local")).map_err(unusable)?;
        let path = lock.path.clone();
        let open = || {
            // With more threads, one of them only passes work on to the others, in a busy loop.
            let builder = Database::builder(path.join("data")).worker_threads(1);
            guard(&path, || builder.cache_size(cache_bytes as u64).open())
        };
        let is_known = fs::read(path.join("format")).is_ok_and(|it| it == FORMAT.as_bytes());
        let kept = match (is_known && group.is_some()).then(open) {
            Some(Err(StoreError::Damaged(_, cause))) => {
                tracing::warn!("{} is damaged, and will be rebuilt: {cause}", path.display());
                None
            }
            kept => kept.transpose()?,
        };
        let database = match kept {
            Some(database) => database,
            None => {
                remove(&path.join("data")).map_err(unusable)?;
                let database = open()?;
                if group.is_some() {
                    fs::write(path.join("format"), FORMAT).map_err(unusable)?;
                }
                database
            }
        };
        Ok(Arc::new(Self { database, path, _lock: lock }))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn keyspace(&self, name: &str) -> Result<Keyspace, StoreError> {
        // A filter or an index that has to be read again costs more than the lookup that it saves.
        let options = || {
            KeyspaceCreateOptions::default()
                .filter_block_pinning_policy(PinningPolicy::all(true))
                .index_block_pinning_policy(PinningPolicy::all(true))
                .filter_block_partitioning_policy(PartitioningPolicy::all(false))
                .index_block_partitioning_policy(PartitioningPolicy::all(false))
                .data_block_hash_ratio_policy(HashRatioPolicy::all(1.33))
        };
        self.attempt(|| self.database.keyspace(name, options))
    }

    pub(super) fn delete(&self, keyspace: Keyspace) -> Result<(), StoreError> {
        self.attempt(|| self.database.delete_keyspace(keyspace))
    }

    /// Runs a call of the database, and gives the directory up if it shows damage.
    pub(super) fn attempt<T>(
        &self,
        call: impl FnOnce() -> Result<T, fjall::Error>,
    ) -> Result<T, StoreError> {
        guard(&self.path, call).map_err(|error| match error {
            StoreError::Damaged(_, cause) => self.damaged(cause),
            other => other,
        })
    }

    pub(super) fn damaged(&self, cause: impl Into<String>) -> StoreError {
        // If this fails, the same damage is found again.
        let _ = fs::remove_file(self.path.join("format"));
        StoreError::Damaged(self.path.clone(), cause.into())
    }
}

/// The database takes some kinds of damage for bugs of its own, and panics.
fn guard<T>(path: &Path, call: impl FnOnce() -> Result<T, fjall::Error>) -> Result<T, StoreError> {
    match catch_unwind(AssertUnwindSafe(call)) {
        Ok(outcome) => outcome.map_err(|error| StoreError::classify(path, &error)),
        Err(_) => Err(StoreError::Damaged(path.to_owned(), "a file cannot be decoded".into())),
    }
}

impl Lock {
    fn take(root: &Path, prefix: &str) -> io::Result<Self> {
        let mut number = 0;
        loop {
            let path = root.join(format!("{prefix}-{number}"));
            fs::create_dir_all(&path)?;
            let file = File::create(path.join("lock"))?;
            match file.try_lock() {
                Ok(()) => return Ok(Self { path, _file: file }),
                Err(TryLockError::WouldBlock) => number += 1,
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        if !self.path.join("format").exists() {
            // The next process to take this subdirectory tries again.
            let _ = remove(&self.path.join("data"));
        }
    }
}

fn remove(directory: &Path) -> io::Result<()> {
    match fs::remove_dir_all(directory) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        outcome => outcome,
    }
}
