//! Reading a file in blocks, and noticing when it changes meanwhile.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use sha2::{Digest as _, Sha256};

use crate::files::chunk::{Digest, Hex, MAX_FILE_BYTES};

/// File times advance in ticks of the kernel's clock, so a second write within one leaves no trace.
const CLOCK_TICK: Duration = Duration::from_millis(20);

/// What tells one version of a file from another. Times are nanoseconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::files) struct FileVersion {
    pub size: u64,
    pub modified: i128,
    /// Unlike `modified`, no program can set this back.
    pub changed: i128,
    pub inode: u64,
}

impl FileVersion {
    #[cfg(unix)]
    pub fn of(metadata: &Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        let nanos = |seconds, nanos| i128::from(seconds) * 1_000_000_000 + i128::from(nanos);
        Self {
            size: metadata.len(),
            modified: nanos(metadata.mtime(), metadata.mtime_nsec()),
            changed: nanos(metadata.ctime(), metadata.ctime_nsec()),
            inode: metadata.ino(),
        }
    }

    #[cfg(not(unix))]
    pub fn of(metadata: &Metadata) -> Self {
        let modified = metadata.modified().map_or(0, nanos_since_1970);
        Self { size: metadata.len(), modified, changed: modified, inode: 0 }
    }
}

fn nanos_since_1970(time: SystemTime) -> i128 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as i128
}

/// Why a file could not be read to its end.
#[derive(Debug)]
pub(super) enum ReadError {
    Changed,
    Failed(io::Error),
}

impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        if error.kind() == ErrorKind::UnexpectedEof { Self::Changed } else { Self::Failed(error) }
    }
}

pub(super) struct Source {
    file: File,
    pub version: FileVersion,
    /// Stands for the file's directory on this machine.
    pub origin: Hex<8>,
    position: u64,
    hasher: Option<Sha256>,
}

/// A part of a file that was still unchanged after it was read.
pub(super) struct Block {
    pub position: u64,
    pub bytes: Vec<u8>,
    pub is_last: bool,
    /// The hash of the file, in its last block.
    pub digest: Option<Digest>,
}

impl Source {
    pub fn open(
        path: &Path,
        expected: Option<FileVersion>,
        is_hashed: bool,
    ) -> Result<Self, ReadError> {
        let file = File::open(path)?;
        let version = FileVersion::of(&file.metadata()?);
        if expected.is_some_and(|expected| expected != version) {
            return Err(ReadError::Changed);
        }
        if version.size > MAX_FILE_BYTES {
            return Err(io::Error::other("it is larger than 8 TiB").into());
        }
        if nanos_since_1970(SystemTime::now()).abs_diff(version.changed) < CLOCK_TICK.as_nanos() {
            std::thread::sleep(CLOCK_TICK);
        }
        let hasher = is_hashed.then(Sha256::new);
        Ok(Self { file, version, origin: origin(path)?, position: 0, hasher })
    }

    /// Reads the next `limit` bytes, or the rest, into `bytes`.
    pub fn read(&mut self, mut bytes: Vec<u8>, limit: usize) -> Result<Block, ReadError> {
        let position = self.position;
        bytes.resize((self.version.size - position).min(limit as u64) as usize, 0);
        // In parts that are still in the processor's cache when they are hashed.
        for part in bytes.chunks_mut(128 * 1024) {
            self.file.read_exact(part)?;
            self.hasher.iter_mut().for_each(|hasher| hasher.update(&*part));
        }
        self.position += bytes.len() as u64;
        let is_last = self.position == self.version.size;
        let is_longer = is_last && self.file.read(&mut [0])? > 0;
        if is_longer || FileVersion::of(&self.file.metadata()?) != self.version {
            return Err(ReadError::Changed);
        }
        let digest = self.hasher.take_if(|_| is_last).map(|hasher| Hex(hasher.finalize().into()));
        Ok(Block { position, bytes, is_last, digest })
    }
}

/// Two machines may well have the same path, but hardly with the same inode and time of creation.
fn origin(file: &Path) -> io::Result<Hex<8>> {
    let mut directory = std::path::absolute(file)?;
    directory.pop();
    let metadata = directory.metadata()?;
    let digest = Sha256::new()
        .chain_update(directory.as_os_str().as_encoded_bytes())
        .chain_update(FileVersion::of(&metadata).inode.to_be_bytes())
        .chain_update(metadata.created().map_or(0, nanos_since_1970).to_be_bytes())
        .finalize();
    Ok(Hex(std::array::from_fn(|index| digest[index])))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn any_change_between_blocks_withholds_the_hash() {
        let changes: [fn(&mut File) -> io::Result<()>; 4] = [
            |file| file.write_all(b"x"),
            |file| file.set_len(5),
            |file| file.set_len(50),
            |file| {
                let modified = file.metadata()?.modified()?;
                file.write_all(b"x")?;
                file.set_modified(modified)
            },
        ];
        for change in changes {
            let file = tempfile::NamedTempFile::new().unwrap();
            std::fs::write(&file, "abcdefgh").unwrap();
            let mut source = Source::open(file.path(), None, true).unwrap();
            let first = source.read(Vec::new(), 4).unwrap();
            assert_eq!((&first.bytes[..], first.digest), (&b"abcd"[..], None));
            change(&mut file.reopen().unwrap()).unwrap();
            assert!(matches!(source.read(first.bytes, 4), Err(ReadError::Changed)));
        }
    }
}
