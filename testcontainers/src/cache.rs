//! Downloads that are kept between runs, and shared by runs that overlap.

use std::env::var_os;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

/// The cache's directory, created if need be.
pub(crate) fn root() -> PathBuf {
    let root = var_os("KAJAQ_TEST_CACHE").map(PathBuf::from).unwrap_or_else(|| {
        let home = || std::env::home_dir().unwrap_or_else(std::env::temp_dir).join(".cache");
        var_os("XDG_CACHE_HOME").map_or_else(home, PathBuf::from).join("kajaq-test")
    });
    fs::create_dir_all(&root).and_then(|()| root.canonicalize()).unwrap_or_else(|error| {
        panic!("cannot create {}: {error}; set KAJAQ_TEST_CACHE to another place", root.display())
    })
}

/// The directory of the entry `name`, which `fill` fills unless an earlier call completed it.
pub(crate) fn entry(name: &str, fill: impl FnOnce(&Path) -> io::Result<()>) -> PathBuf {
    let directory = root().join(name);
    let complete = directory.join(".complete");
    let prepare = || {
        let lock = File::create(root().join(format!("{name}.lock")))?;
        lock.lock()?;
        if complete.exists() {
            return Ok(());
        }
        // Filled in place, because a Python environment cannot be moved.
        if directory.exists() {
            fs::remove_dir_all(&directory)?;
        }
        fs::create_dir(&directory)?;
        eprintln!("setting up {}, once", directory.display());
        fill(&directory)?;
        fs::write(&complete, "")
    };
    prepare().unwrap_or_else(|error| panic!("cannot set up {}: {error}", directory.display()));
    directory
}
