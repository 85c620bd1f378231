//! A state directory, and what can happen to it while its process is down.

use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use kajaq_testcontainers::Scratch;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Damage {
    /// A bit is flipped in every file.
    Corrupt,
    Delete,
    /// A bit is flipped in one file.
    CorruptOne,
    /// It is replaced by what the last `Delete` or `Stale` took away.
    Stale,
    /// One file loses its end.
    Truncate,
}

pub struct Directory(Scratch);

impl Directory {
    pub fn new() -> Self {
        Self(Scratch::new("state"))
    }

    pub fn path(&self) -> PathBuf {
        self.0.path().join("state")
    }

    /// Gives whether there was anything to damage.
    pub fn damage(&self, damage: Damage, random: &mut fastrand::Rng) -> bool {
        let files = written_files(&self.path());
        let Some((path, written)) = random.choice(&files) else { return false };
        let [old, older] = ["old", "older"].map(|name| self.0.path().join(name));
        match damage {
            Damage::Corrupt => {
                files.iter().for_each(|(path, written)| flip(path, *written, random))
            }
            Damage::CorruptOne => flip(path, *written, random),
            Damage::Truncate => open(path).set_len(random.u64(..*written)).unwrap(),
            Damage::Delete | Damage::Stale => {
                let has_older = fs::rename(&old, &older).is_ok();
                fs::rename(self.path(), old).unwrap();
                match (has_older, damage) {
                    (true, Damage::Stale) => fs::rename(older, self.path()).unwrap(),
                    (true, _) => fs::remove_dir_all(older).unwrap(),
                    (false, _) => return damage == Damage::Delete,
                }
            }
        }
        true
    }
}

/// Each file that has data, with how far that reaches in its first megabyte. A store may fill a
/// file with zeros ahead of time, and damage there would test nothing.
fn written_files(directory: &Path) -> Vec<(PathBuf, u64)> {
    let mut files = Vec::new();
    for entry in fs::read_dir(directory).into_iter().flatten() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(written_files(&path));
            continue;
        }
        let mut start = Vec::new();
        open(&path).take(1 << 20).read_to_end(&mut start).unwrap();
        files.extend(start.iter().rposition(|byte| *byte != 0).map(|last| (path, last as u64 + 1)));
    }
    files.sort();
    files
}

fn open(path: &Path) -> File {
    File::options().read(true).write(true).open(path).unwrap()
}

fn flip(path: &Path, written: u64, random: &mut fastrand::Rng) {
    let (file, at, mut byte) = (open(path), random.u64(..written), [0]);
    file.read_exact_at(&mut byte, at).unwrap();
    file.write_all_at(&[byte[0] ^ (1 << random.u8(..8))], at).unwrap();
}
