//! Files that are still being written. They are in a hidden directory, each as two files.
//!
//! `ID.data` grows, and is renamed into place when it is complete. Its writer holds a lock on
//! `ID.state`, which has three lines: the version of this format, how many bytes of the data are
//! synced, and the final path. Whoever can take that lock completes the file at that length.

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::Path;

use cap_std::fs::{Dir, OpenOptions};

const STAGING: &str = ".kajaq";
const VERSION: &str = "kajaq rolling file 1\n";
const MAX_STATE_BYTES: u64 = 4096;

pub(super) enum Trouble {
    /// Such as a full disk. The same call may succeed later.
    Outage(io::Error),
    Fatal(io::Error),
}

impl From<io::Error> for Trouble {
    fn from(error: io::Error) -> Self {
        use ErrorKind::*;
        match error.kind() {
            StorageFull | QuotaExceeded | FileTooLarge | ResourceBusy | TimedOut | OutOfMemory => {
                Self::Outage(error)
            }
            _ => Self::Fatal(error),
        }
    }
}

/// No path leads out of it, not even through a symbolic link.
pub(super) struct Directory {
    root: Dir,
    staging: Dir,
}

pub(super) struct StagedFile {
    id: String,
    path: String,
    data: File,
    state: File,
    length: u64,
    synced: u64,
}

impl Directory {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        std::fs::create_dir_all(path.join(STAGING))?;
        let root = Dir::open_ambient_dir(path, cap_std::ambient_authority())?;
        sync_directory(&root, Path::new(""))?;
        Ok(Self { staging: root.open_dir(STAGING)?, root })
    }

    /// Creates the directories that lead to `path`.
    pub(super) fn make_way(&self, path: &str) -> io::Result<()> {
        let Some((parent, _)) = path.rsplit_once('/') else { return Ok(()) };
        self.root.create_dir_all(parent).and_then(|()| self.root.open_dir(parent).map(drop))
    }

    pub(super) fn create(&self, id: String, path: String) -> io::Result<StagedFile> {
        let create = |extension| {
            let name = format!("{id}.{extension}");
            let file =
                self.staging.open_with(name, OpenOptions::new().write(true).create_new(true));
            file.map(cap_std::fs::File::into_std)
        };
        let files = create("state").and_then(|mut state| {
            state.lock()?;
            state.write_all(format!("{VERSION}{:020}\n{path}\n", 0).as_bytes())?;
            Ok((create("data")?, state))
        });
        let (data, state) = files.inspect_err(|_| self.remove(&id))?;
        Ok(StagedFile { id, path, data, state, length: 0, synced: 0 })
    }

    /// Makes all that is appended survive a power cut.
    pub(super) fn sync(&self, file: &mut StagedFile) -> Result<(), Trouble> {
        if file.synced == file.length {
            return Ok(());
        }
        // After a sync has failed, another may succeed although the data is gone.
        file.data.sync_data().map_err(Trouble::Fatal)?;
        file.state.seek(SeekFrom::Start(VERSION.len() as u64))?;
        file.state.write_all(format!("{:020}", file.length).as_bytes())?;
        file.state.sync_data().map_err(Trouble::Fatal)?;
        if file.synced == 0 {
            sync_directory(&self.staging, Path::new("")).map_err(Trouble::Fatal)?;
        }
        file.synced = file.length;
        Ok(())
    }

    /// Gives the file its final path.
    pub(super) fn publish(&self, file: &mut StagedFile) -> Result<(), Trouble> {
        if file.length > 0 {
            self.sync(file)?;
            file.data.set_len(file.length)?;
            file.data.sync_all().map_err(Trouble::Fatal)?;
            self.make_way(&file.path)?;
            self.staging.rename(format!("{}.data", file.id), &self.root, &file.path)?;
            let mut parents = Path::new(&file.path).ancestors().skip(1);
            parents.try_for_each(|it| sync_directory(&self.root, it)).map_err(Trouble::Fatal)?;
        }
        self.remove(&file.id);
        Ok(())
    }

    /// What cannot be removed now is removed by a later recovery.
    fn remove(&self, id: &str) {
        for extension in ["data", "state"] {
            let _ = self.staging.remove_file(format!("{id}.{extension}"));
        }
    }

    /// Publishes the files whose writers have died.
    pub(super) fn recover(&self) -> Result<(), Trouble> {
        for entry in self.staging.entries()? {
            let name = entry?.file_name();
            let Some(id) = name.to_str().and_then(|name| name.strip_suffix(".state")) else {
                continue;
            };
            if let Some(mut file) = self.adopt(id)? {
                self.publish(&mut file)?;
                if file.length > 0 {
                    tracing::info!("completed {}, which its writer had left open", file.path);
                }
            }
        }
        Ok(())
    }

    fn adopt(&self, id: &str) -> io::Result<Option<StagedFile>> {
        let open = |extension| {
            let name = format!("{id}.{extension}");
            match self.staging.open_with(name, OpenOptions::new().read(true).write(true)) {
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
                file => file.map(|file| Some(file.into_std())),
            }
        };
        let Some(state) = open("state")? else { return Ok(None) };
        match state.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            locked => locked?,
        }
        let mut text = String::new();
        (&state).take(MAX_STATE_BYTES).read_to_string(&mut text)?;
        // Its writer is about to lock it, or never synced it.
        if text.trim_matches('\0').is_empty() {
            return Ok(None);
        }
        let Some(data) = open("data")? else {
            self.remove(id);
            return Ok(None);
        };
        let lines =
            text.strip_prefix(VERSION).and_then(|it| it.strip_suffix('\n')?.split_once('\n'));
        match lines.and_then(|(length, path)| Some((length.parse().ok()?, path.to_owned()))) {
            Some((length, path)) if length <= data.metadata()?.len() => Ok(Some(StagedFile {
                id: id.to_owned(),
                path,
                data,
                state,
                length,
                synced: length,
            })),
            _ => Err(io::Error::other(format!(
                "{STAGING}/{id} is damaged, or from a later release: move its two files away"
            ))),
        }
    }
}

impl StagedFile {
    /// After a failure, the file is as it was.
    pub(super) fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.data.seek(SeekFrom::Start(self.length))?;
        self.data.write_all(bytes)?;
        self.length += bytes.len() as u64;
        Ok(())
    }
}

/// Only Unix can open a directory as a file.
fn sync_directory(base: &Dir, path: &Path) -> io::Result<()> {
    match base.open(Path::new(".").join(path)) {
        // Whoever takes the files may have removed it.
        Err(error) if error.kind() == ErrorKind::NotFound || !cfg!(unix) => Ok(()),
        directory => directory?.sync_all(),
    }
}
