//! Finding the files to send, and their names.

use std::collections::HashMap;
use std::fs::{self, DirEntry, FileType};
use std::io;
use std::path::{Path, PathBuf};

use super::session::Outgoing;
use crate::files::Error;
use crate::files::name::{self, PRIVATE_DIRECTORY};
use crate::files::report::Reporter;

/// Calls `visit` with everything below `root` but directories, and with each directory that cannot
/// be read. It follows no link, and leaves out what `is_skipped`.
pub(in crate::files) fn walk(
    root: &Path,
    is_skipped: impl Fn(&Path) -> bool,
    mut visit: impl FnMut(PathBuf, io::Result<FileType>),
) {
    let mut directories = vec![root.to_owned()];
    while let Some(directory) = directories.pop() {
        let mut take = |entry: io::Result<DirEntry>| {
            let entry = entry?;
            let path = entry.path();
            match entry.file_type() {
                _ if entry.file_name() == PRIVATE_DIRECTORY || is_skipped(&path) => {}
                Ok(kind) if kind.is_dir() => directories.push(path),
                kind => visit(path, kind),
            }
            Ok(())
        };
        if let Err(cause) = fs::read_dir(&directory).and_then(|mut all| all.try_for_each(&mut take))
        {
            visit(directory, Err(cause));
        }
    }
}

/// The files that `paths` stand for: a file under its own name, and a directory's files under
/// their names within it.
pub(super) fn list(paths: &[PathBuf], reporter: &Reporter) -> Result<Vec<Outgoing>, Error> {
    let mut files = Vec::new();
    for root in paths {
        let refuse =
            |why: &dyn std::fmt::Display| Error::usage(format!("{}: {why}", root.display()));
        let kind = fs::metadata(root).map_err(|cause| refuse(&cause))?.file_type();
        let mut found = Vec::new();
        match root.file_name() {
            _ if kind.is_dir() => walk(root, |_| false, |path, kind| found.push((path, kind))),
            Some(name) if kind.is_file() => files.push(outgoing(root.clone(), name.as_ref())),
            _ => return Err(refuse(&"not a regular file or a directory")),
        }
        found.sort_by(|one, other| one.0.cmp(&other.0));
        for (path, kind) in found {
            let relative = path.strip_prefix(root).unwrap_or(&path).to_owned();
            match kind {
                Ok(kind) if kind.is_file() => files.push(outgoing(path, &relative)),
                Ok(_) => tracing::warn!("{path:?} is left out: it is not a regular file"),
                Err(cause) => reporter.failed(path.as_os_str().as_encoded_bytes(), cause),
            }
        }
    }
    let mut paths_by_name = HashMap::new();
    for Outgoing { name, path, .. } in &files {
        if let Some(other) = paths_by_name.insert(name, path).filter(|other| *other != path) {
            return Err(Error::usage(format_args!(
                "{} and {} would both be named {}; send a directory that holds them both",
                other.display(),
                path.display(),
                name::shown(name),
            )));
        }
    }
    Ok(files)
}

fn outgoing(path: PathBuf, relative: &Path) -> Outgoing {
    Outgoing { path, name: name::of_path(relative), expected: None }
}
