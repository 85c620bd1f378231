//! Temporary directories and unique names.

use std::fs::{self, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::sync::LazyLock;

use crate::process::after_exit;

const PREFIX: &str = "kajaq-test";
const LOCK: &str = "owner.lock";

/// `prefix` with a random suffix, for a topic, group or transactional id.
pub fn unique(prefix: &str) -> String {
    // Tests seed the thread's generator, and fastrand's own seed is only the time and thread.
    use std::hash::{BuildHasher, RandomState};
    format!("{prefix}-{:012x}", RandomState::new().hash_one(std::process::id()) >> 16)
}

/// The directory that holds all of this process's others.
struct Root {
    path: PathBuf,
    _lock: File,
    _remover: Child,
}

static ROOT: LazyLock<Root> = LazyLock::new(|| {
    sweep();
    let path = std::env::temp_dir().join(unique(PREFIX));
    // A broker that is being killed may still create a file, so a failed removal is repeated.
    let script = r#"sleep 1; rm -rf "$1" || { sleep 5; rm -rf "$1"; }"#;
    let remover = after_exit(script, &[path.as_os_str()]);
    let create = || {
        fs::DirBuilder::new().mode(0o700).create(&path)?;
        let lock = File::create(path.join("new.lock"))?;
        lock.lock()?;
        fs::rename(path.join("new.lock"), path.join(LOCK))?;
        std::io::Result::Ok(lock)
    };
    let lock = create().unwrap_or_else(|error| panic!("cannot create {}: {error}", path.display()));
    Root { path, _lock: lock, _remover: remover }
});

/// Removes what earlier runs left when their cleanup was killed too, as by a power cut.
fn sweep() {
    for entry in fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten() {
        let ours = entry.file_name().to_string_lossy().starts_with(PREFIX);
        if ours && File::open(entry.path().join(LOCK)).is_ok_and(|lock| lock.try_lock().is_ok()) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

/// A directory that is removed when dropped, or when this process ends in any way.
#[derive(Debug)]
pub struct Scratch(PathBuf);

impl Scratch {
    /// Creates an empty directory whose name starts with `prefix`.
    pub fn new(prefix: &str) -> Self {
        let path = ROOT.path.join(unique(prefix));
        fs::create_dir(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        Self(path)
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Writes a file in it, and gives the file's path.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.0.join(name);
        fs::write(&path, contents).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        path
    }

    /// Creates an empty file in it, to take a child's output.
    pub fn create(&self, name: &str) -> File {
        File::options().append(true).open(self.write(name, "")).expect("the file was just written")
    }

    /// The text of a file in it; empty if there is none.
    pub fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.0.join(name)).unwrap_or_default()).into_owned()
    }

    /// The last lines of a log in it.
    pub fn tail(&self, name: &str) -> String {
        let text = self.read(name);
        let lines: Vec<_> = text.lines().collect();
        lines[lines.len().saturating_sub(40)..].join("\n")
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}
