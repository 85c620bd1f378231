//! The values that a benchmark writes, all made before the clock starts.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::cli::Failure;
use crate::cli::demo::social::Posts;

/// Several batches' worth, so that no codec meets the same value twice in one.
const GENERATED_BYTES: usize = 4 << 20;
const MAX_FILE_BYTES: u64 = 1 << 30;

#[derive(clap::Args, Debug)]
pub(super) struct Source {
    /// Write the lines of this file in a loop [default: JSON posts of about 460 bytes]
    #[arg(long, value_name = "FILE")]
    payload_file: Option<PathBuf>,

    /// Write values of this many random capital letters
    #[arg(long, value_name = "BYTES", conflicts_with = "payload_file")]
    #[arg(value_parser = clap::value_parser!(u32).range(..=64 << 20))]
    record_size: Option<u32>,
}

/// At least one value.
#[derive(Default)]
pub(super) struct Payloads {
    bytes: Vec<u8>,
    values: Vec<Range<usize>>,
}

impl Source {
    pub(super) fn load(&self) -> Result<Payloads, Failure> {
        if let Some(path) = &self.payload_file {
            let named = |why| Failure::usage(format_args!("{}: {why}", path.display()));
            return Payloads::read(path).map_err(named);
        }
        let Some(size) = self.record_size else {
            return Ok(Payloads::generate(Posts::new(1).map(String::into_bytes)));
        };
        let mut random = fastrand::Rng::with_seed(1);
        let letters = || (0..size).map(|_| random.u8(b'A'..=b'Z')).collect();
        Ok(Payloads::generate(std::iter::repeat_with(letters)))
    }
}

impl Payloads {
    fn generate(values: impl Iterator<Item = Vec<u8>>) -> Self {
        let mut payloads = Self::default();
        for value in values.take(GENERATED_BYTES / 16) {
            let start = payloads.bytes.len();
            payloads.bytes.extend(value);
            payloads.values.push(start..payloads.bytes.len());
            if payloads.bytes.len() >= GENERATED_BYTES {
                break;
            }
        }
        payloads
    }

    fn read(path: &Path) -> Result<Self, String> {
        let mut bytes = Vec::new();
        let file = File::open(path).map_err(|error| error.to_string())?;
        file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
        if bytes.len() as u64 > MAX_FILE_BYTES {
            return Err("a payload file may have 1 GiB at most".to_owned());
        }
        let (mut values, mut start) = (Vec::new(), 0);
        for end in memchr::memchr_iter(b'\n', &bytes).chain([bytes.len()]) {
            let line = &bytes[start..end];
            let length = line.strip_suffix(b"\r").unwrap_or(line).len();
            values.extend((length > 0).then_some(start..start + length));
            start = end + 1;
        }
        if values.is_empty() {
            return Err("the file has no line to send".to_owned());
        }
        Ok(Self { bytes, values })
    }

    /// The values of the records with these numbers.
    pub(super) fn of(&self, records: Range<u64>) -> impl Iterator<Item = &[u8]> + Send {
        let first = (records.start % self.values.len() as u64) as usize;
        let values = self.values[first..].iter().chain(self.values.iter().cycle());
        values.take((records.end - records.start) as usize).map(|value| &self.bytes[value.clone()])
    }
}
