//! What the Rust peers share: their task, their report, and the filters by hand.

pub mod events;
pub mod social;

use std::error::Error;
use std::time::Duration;

/// How long a peer waits for the broker before it fails.
pub const PATIENCE: Duration = Duration::from_secs(60);
/// How often a pipeline waits for its acknowledgements and commits.
pub const COMMIT_INTERVAL: Duration = Duration::from_secs(5);
/// The most bytes in a batch.
pub const BATCH_BYTES: usize = 1_000_000;

pub type Outcome<T = ()> = Result<T, Box<dyn Error>>;

/// The arguments, which are the same for every peer in every language.
pub struct Task {
    pub job: String,
    pub brokers: String,
    /// The topic to read or, for a job that starts with writing, a file with a value on each line.
    pub input: String,
    pub output: String,
    pub group: String,
    pub codec: String,
    pub records: usize,
    pub properties: Vec<String>,
}

impl Task {
    pub fn from_arguments() -> Outcome<Self> {
        let mut arguments = std::env::args().skip(1);
        let usage = "usage: JOB BROKERS INPUT OUTPUT GROUP CODEC RECORDS [PROPERTY=VALUE...]";
        let mut next = || arguments.next().ok_or(usage);
        Ok(Self {
            job: next()?,
            brokers: next()?,
            input: next()?,
            output: next()?,
            group: next()?,
            codec: next()?,
            records: next()?.parse()?,
            properties: arguments.collect(),
        })
    }

    /// The lines of the input file, which last as long as the process so that none is copied.
    pub fn values(&self) -> Outcome<Vec<&'static [u8]>> {
        Ok(std::fs::read_to_string(&self.input)?.leak().lines().map(str::as_bytes).collect())
    }
}

/// What a consumer has seen.
#[derive(Default)]
pub struct Tally {
    pub records: usize,
    pub bytes: usize,
}

impl Tally {
    pub fn add(&mut self, value: Option<&[u8]>) {
        self.records += 1;
        self.bytes += std::hint::black_box(value).map_or(0, <[u8]>::len);
    }

    /// Prints the fields that `kajaq bench consume --json` has for the same.
    pub fn print(&self) {
        println!(r#"{{"records":{},"bytes":{}}}"#, self.records, self.bytes);
    }
}

/// Ends the process at once. Dropping the clients would only add their polling intervals to the time.
pub fn finish() -> ! {
    std::process::exit(0)
}
