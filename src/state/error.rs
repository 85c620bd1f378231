//! Why a store cannot go on.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

#[derive(Debug)]
pub(crate) enum StoreError {
    /// There is no directory, and the state has outgrown this many bytes.
    OutOfMemory(usize),
    /// The directory cannot be used as it is, such as when the disk is full.
    Unusable(PathBuf, String),
    /// What the directory holds is wrong. It is emptied when it is next opened.
    Damaged(PathBuf, String),
}

impl StoreError {
    /// Tells the faults of the machine, which starting afresh would only meet again, from damage.
    pub(super) fn classify(path: &Path, error: &(dyn Error + 'static)) -> Self {
        let mut causes = std::iter::successors(Some(error), |&error| error.source());
        match causes.find_map(|cause| cause.downcast_ref::<io::Error>()) {
            Some(cause) if is_environmental(cause.kind()) => {
                Self::Unusable(path.to_owned(), cause.to_string())
            }
            _ => Self::Damaged(path.to_owned(), error.to_string()),
        }
    }
}

fn is_environmental(kind: ErrorKind) -> bool {
    use ErrorKind::*;
    matches!(
        kind,
        StorageFull | QuotaExceeded | FileTooLarge | PermissionDenied | ReadOnlyFilesystem
    )
}
