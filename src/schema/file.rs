//! Reading the files that hold schemas.

use std::io::Read;
use std::path::Path;

use crate::text::{self, InvalidText};

const MAX_SIZE: usize = 32 << 20;

pub(crate) fn read(path: &Path) -> Result<Vec<u8>, String> {
    let (mut bytes, name) = (Vec::new(), path.display());
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_SIZE as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| format!("cannot read {name}: {error}"))?;
    if bytes.len() > MAX_SIZE { Err(format!("{name} is larger than 32 MiB")) } else { Ok(bytes) }
}

/// The text of `bytes`, which were read from `path`.
pub(crate) fn decode(path: &Path, bytes: &[u8]) -> Result<String, String> {
    text::decode(bytes).map_err(|InvalidText { encoding, line, column }| {
        format!("{}:{line}:{column}: the text is not {encoding}; save it as UTF-8", path.display())
    })
}

pub(crate) fn read_text(path: &Path) -> Result<String, String> {
    decode(path, &read(path)?)
}
