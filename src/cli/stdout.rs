//! What standard output is, and above all whether the process was started with it closed.
//!
//! Before `main`, Rust's runtime opens `/dev/null` for reading and writing in place of a closed
//! descriptor, so every write succeeds. A shell's `>/dev/null` opens it only for writing, which
//! tells the two apart. Python's `subprocess.DEVNULL` looks exactly like a closed descriptor, so
//! only a command that would lose records refuses to run.

use super::Failure;

const CLOSED: &str = "standard output is closed, or is /dev/null opened for reading and writing";

/// For a command that commits the offsets of what it prints.
pub(crate) fn require_open() -> Result<(), Failure> {
    if is_closed() {
        return Err(Failure::running(format_args!(
            "{CLOSED}, so records would be committed and lost\n  \
             hint: to discard them, open /dev/null only for writing, as >/dev/null does"
        )));
    }
    Ok(())
}

/// For a command whose records can be read again.
pub(crate) fn warn_if_closed() {
    if is_closed() {
        tracing::warn!("{CLOSED}, so the output is discarded");
    }
}

#[cfg(unix)]
fn as_file() -> std::io::Result<std::fs::File> {
    use std::os::fd::AsFd;
    std::io::stdout().as_fd().try_clone_to_owned().map(Into::into)
}

#[cfg(unix)]
pub(crate) fn is_pipe() -> bool {
    use std::os::unix::fs::FileTypeExt;
    as_file().and_then(|file| file.metadata()).is_ok_and(|it| it.file_type().is_fifo())
}

#[cfg(not(unix))]
pub(crate) fn is_pipe() -> bool {
    true
}

#[cfg(unix)]
fn is_closed() -> bool {
    use std::fs;
    use std::io::{self, Read};
    use std::os::unix::fs::{FileTypeExt, MetadataExt};

    let is_readable_null = || -> io::Result<bool> {
        let mut stdout = as_file()?;
        let (own, null) = (stdout.metadata()?, fs::metadata("/dev/null")?);
        let is_null = own.file_type().is_char_device() && own.rdev() == null.rdev();
        Ok(is_null && stdout.read(&mut [0]).is_ok())
    };
    is_readable_null().unwrap_or(false)
}

#[cfg(not(unix))]
fn is_closed() -> bool {
    false
}
