//! Where the `debug` and `stderr` builtins write.

use std::io::Write;
use std::sync::OnceLock;

static REDIRECT: OnceLock<fn(&[u8])> = OnceLock::new();

/// For the `kajaq` binary, whose logs must not block. It is not part of the stable API.
#[doc(hidden)]
pub fn redirect_stderr(write: fn(&[u8])) {
    REDIRECT.get_or_init(|| write);
}

pub(super) fn write(text: &[u8]) {
    match REDIRECT.get() {
        Some(write) => write(text),
        // A filter does not fail because standard error is closed.
        None => drop(std::io::stderr().write_all(text)),
    }
}
