//! The blocking half of a receiver: it feeds the ledger and carries out its actions.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use kajaq_protocol::batch::RecordRef;

use super::Receiver;
use super::checkpoint::Checkpoint;
use super::ledger::{Action, ChunkRecord, Ledger, TransferOutcome};
use super::staging::{PublishError, Staging};
use super::transfer::{RecordOffset, Transfer};
use crate::client::Headers;
use crate::client::internal::{BatchReader, Run};
use crate::files::chunk::{Chunk, ChunkError};
use crate::files::report::Reporter;
use crate::files::{Error, name};
use crate::plural::quantity;

const MAX_OPEN_TRANSFERS: usize = 10_000;

/// After an error the ledger is ahead of the disk, so no later checkpoint may be committed.
pub(super) struct Assembler {
    ledger: Ledger,
    staging: Staging,
    reader: BatchReader,
    topic: String,
    out: PathBuf,
    reporter: Reporter,
}

impl Assembler {
    pub fn open(receiver: Receiver) -> Result<Self, Error> {
        let Receiver { topic, out, expiry, reporter, .. } = receiver;
        let staging = Staging::open(&out).map_err(|cause| Error::io("write to", &out, cause))?;
        let (ledger, reader) = (Ledger::new(expiry), BatchReader::default());
        Ok(Self { ledger, staging, reader, topic, out, reporter })
    }

    /// Tells the ledger of something other than a record.
    pub fn update<T>(&mut self, change: impl FnOnce(&mut Ledger) -> T) -> Result<T, Error> {
        let result = change(&mut self.ledger);
        self.act(&[], &[]).map(|()| result)
    }

    /// Takes the records of `run` that come before `end`. At `deadline` it gives the rest back, so
    /// that thousands of small files, each with its sync, do not hold up commits.
    pub fn take(
        &mut self,
        mut run: Run,
        end: i64,
        deadline: Instant,
    ) -> Result<Option<Run>, Error> {
        let (partition, now) = (run.partition().partition(), now());
        let (mut reader, mut reached) = (std::mem::take(&mut self.reader), run.next_offset());
        'run: for batch in run.batches() {
            for record in reader.records(batch)? {
                let record = record?;
                if record.offset >= end {
                    break 'run;
                }
                self.take_record(partition, &record, now)?;
                if Instant::now() >= deadline {
                    reached = record.offset + 1;
                    break 'run;
                }
            }
        }
        self.reader = reader;
        self.ledger.advance(partition, reached.min(end));
        Ok(run.split_before(reached).map(|_| run))
    }

    /// Makes all that has been published durable, and returns what may then be committed.
    pub fn checkpoints(&mut self) -> Result<BTreeMap<i32, Checkpoint>, Error> {
        self.staging.sync().map_err(|cause| Error::io("sync", &self.out, cause))?;
        Ok(self.ledger.checkpoints())
    }

    pub fn unfinished(&self) -> Vec<String> {
        let line = |transfer: &Transfer| {
            let (name, location) = (name::shown(&transfer.name), self.describe(transfer.began));
            format!("{name}: {} ({location})", describe_progress(transfer))
        };
        let mut lines: Vec<_> = self.ledger.open().map(line).collect();
        lines.sort();
        lines
    }

    fn take_record(&mut self, partition: i32, record: &RecordRef, now: i64) -> Result<(), Error> {
        let location = RecordOffset { partition, offset: record.offset };
        let (name, chunk) =
            match (record.key, Chunk::parse(Headers::from_wire(record.headers), record.value)) {
                (_, Err(ChunkError::NewerVersion(version))) => {
                    return Err(Error::running(format_args!(
                        "{}: the chunk is of version {version}, which needs a newer kajaq",
                        self.describe(location)
                    )));
                }
                (Some(name), Ok(chunk)) => (name, chunk),
                (Some(name), Err(ChunkError::Malformed(why))) => {
                    return self.skip(location, name, &why);
                }
                (None, _) => return self.skip(location, b"(no name)", "the record has no key"),
            };
        self.ledger.accept(ChunkRecord { location, timestamp: record.timestamp, name, chunk }, now);
        if self.ledger.open().len() > MAX_OPEN_TRANSFERS {
            return Err(Error::running(format_args!(
                "{}: more than {MAX_OPEN_TRANSFERS} files are unfinished at once; \
                 does this topic hold other things than files?",
                self.describe(location)
            )));
        }
        self.act(name, record.value.unwrap_or_default())
    }

    fn skip(&self, location: RecordOffset, name: &[u8], why: &str) -> Result<(), Error> {
        if !self.ledger.is_replay(location) {
            self.reporter.failed(name, format_args!("{why} ({})", self.describe(location)));
        }
        Ok(())
    }

    /// Carries out what the ledger asks for, after a record with this `name` and `value`.
    fn act(&mut self, name: &[u8], value: &[u8]) -> Result<(), Error> {
        while let Some(action) = self.ledger.next_action() {
            match action {
                // A bad name is reported once, when its transfer ends.
                Action::Write { .. } if name::check(name).is_err() => {}
                Action::Write { slot, position, skip, progress } => {
                    let written = self.staging.write(slot, position, &value[skip..], progress);
                    written.map_err(|cause| self.disk_error(name, cause))?;
                    self.reporter.progress(name, progress.received, progress.size);
                }
                Action::End(transfer, ending) => {
                    let ended = self.end(&transfer, ending);
                    ended.map_err(|cause| self.disk_error(&transfer.name, cause))?;
                }
            }
        }
        Ok(())
    }

    fn end(&mut self, transfer: &Transfer, ending: TransferOutcome) -> io::Result<()> {
        let reason = match ending {
            TransferOutcome::Complete => match self.publish(transfer) {
                Ok(()) => return Ok(()),
                Err(PublishError::Disk(cause)) => return Err(cause),
                Err(PublishError::Rejected(reason)) => reason,
            },
            TransferOutcome::Abandoned => {
                format!("its sender abandoned it after {}", describe_progress(transfer))
            }
            TransferOutcome::Inconsistent => {
                "its chunks disagree about its name, size or hash".into()
            }
            TransferOutcome::Cancelled | TransferOutcome::Released => {
                return self.staging.discard(transfer.slot);
            }
        };
        let location = self.describe(transfer.began);
        self.reporter.failed(&transfer.name, format_args!("not written: {reason} ({location})"));
        self.staging.discard(transfer.slot)
    }

    fn publish(&mut self, transfer: &Transfer) -> Result<(), PublishError> {
        let name = name::check(&transfer.name).map_err(|why| PublishError::Rejected(why.into()))?;
        let size = transfer.progress().prefix;
        self.staging.publish(transfer.slot, name, size, transfer.digest)?;
        self.reporter.done("received", &transfer.name, size);
        Ok(())
    }

    fn describe(&self, location: RecordOffset) -> String {
        format!("{}[{}] offset {}", self.topic, location.partition, location.offset)
    }

    fn disk_error(&self, name: &[u8], cause: io::Error) -> Error {
        Error::running(format_args!(
            "cannot write {} in {}: {cause}; it is not committed, so the next run receives it again",
            name::shown(name),
            self.out.display(),
        ))
    }
}

fn describe_progress(transfer: &Transfer) -> String {
    let progress = transfer.progress();
    match progress.size {
        Some(size) => format!("{} of {}", progress.received, quantity(size, "byte")),
        None => format!("{} and no end", quantity(progress.received, "byte")),
    }
}

/// Milliseconds since 1970.
pub(super) fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as i64
}
