//! Turning files into records.

use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;

use super::source::{Block, Source, Stamp, Unread};
use super::{Layout, Sender};
use crate::client::{self, Deliveries, ErrorKind, Producer, Record};
use crate::files::chunk::{Hex, Label, LabelText};
use crate::files::report::Reporter;
use crate::files::tasks::{Stop, blocking};
use crate::files::{Error, name};

/// About how much is read at a time. One block is read while the one before it is queued.
const BLOCK_BYTES: usize = 1 << 20;
const MAX_BLOCK_CHUNKS: usize = 1024;
/// How many blocks of a file are queued before the first one's fate is looked at.
const MAX_UNCHECKED_BLOCKS: usize = 32;

/// Small files are acknowledged together, up to this many or this much.
pub(in crate::files) const ROUND_FILES: usize = 256;
const ROUND_BYTES: u64 = 4 << 20;

#[derive(Clone, Debug)]
pub(in crate::files) struct Outgoing {
    pub path: PathBuf,
    pub name: Vec<u8>,
    /// The version to send. Any other counts as a change.
    pub expected: Option<Stamp>,
}

/// Why a file was not sent.
#[derive(Debug)]
pub(in crate::files) enum Unsent {
    Changed,
    Unreadable(io::Error),
    Stopped,
    /// Kafka was away for longer than `message.timeout.ms`.
    Outage(Error),
    Fatal(Error),
}

impl From<Unread> for Unsent {
    fn from(unread: Unread) -> Self {
        match unread {
            Unread::Changed => Self::Changed,
            Unread::Failed(cause) => Self::Unreadable(cause),
        }
    }
}

impl From<Error> for Unsent {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

impl From<client::Error> for Unsent {
    fn from(error: client::Error) -> Self {
        match error.kind() {
            ErrorKind::InvalidRecord => Self::Fatal(Error::running(format_args!(
                "{error}; a chunk and its name must fit the topic's max.message.bytes: \
                 try a lower --chunk-size"
            ))),
            _ if error.is_retriable() => Self::Outage(error.into()),
            _ => Self::Fatal(error.into()),
        }
    }
}

/// A sender that is connected.
pub(in crate::files) struct Session<'a> {
    pub(super) sender: &'a Sender,
    pub(super) producer: Producer,
    pub(super) partitions: usize,
    pub(super) stop: &'a Stop,
    pub reporter: Reporter,
}

/// A file of which some records are queued.
struct Flight<'a> {
    name: &'a [u8],
    stamp: Stamp,
    label: Label,
    /// The partition of the latest chunk, when they are spread.
    partition: Option<i32>,
    deliveries: VecDeque<Deliveries>,
}

impl Flight<'_> {
    /// Waits until no more than `left` blocks are unacknowledged.
    async fn settle(&mut self, left: usize) -> Result<(), Unsent> {
        while self.deliveries.len() > left
            && let Some(deliveries) = self.deliveries.pop_front()
        {
            if let Err(failures) = deliveries.await
                && let Some((_, error)) = failures.iter().next()
            {
                return Err(error.cause().clone().context(name::shown(self.name)).into());
            }
        }
        Ok(())
    }
}

impl Session<'_> {
    /// Sends one or more of the first `files`, and gives for each the version that was acknowledged.
    pub async fn round(&self, files: &[Outgoing]) -> Vec<Result<Stamp, Unsent>> {
        let (mut flights, mut bytes) = (Vec::new(), 0);
        for file in files.iter().take(ROUND_FILES) {
            // A large file would put off the news of the small ones before it.
            if bytes + file.expected.map_or(0, |it| it.size) > ROUND_BYTES && !flights.is_empty() {
                break;
            }
            let flight = self.queue(file).await;
            let goes_on = matches!(flight, Ok(_) | Err(Unsent::Changed | Unsent::Unreadable(_)));
            bytes += flight.as_ref().map_or(0, |flight| flight.stamp.size);
            flights.push(flight);
            if !goes_on {
                break;
            }
        }
        let mut outcomes = Vec::new();
        for flight in flights {
            outcomes.push(async { self.land(flight?).await }.await);
        }
        outcomes
    }

    async fn land(&self, mut flight: Flight<'_>) -> Result<Stamp, Unsent> {
        match flight.settle(0).await {
            Ok(()) => Ok(flight.stamp),
            Err(unsent) => Err(self.withdraw(flight, unsent).await),
        }
    }

    async fn queue<'f>(&self, file: &'f Outgoing) -> Result<Flight<'f>, Unsent> {
        if self.stop.is_raised() {
            return Err(Unsent::Stopped);
        }
        name::check(&file.name).map_err(|why| Unsent::Unreadable(io::Error::other(why)))?;
        let (path, expected) = (file.path.clone(), file.expected);
        let (is_hashed, limit) = (!self.is_plain(), self.block_bytes());
        let (source, first) = blocking(move || {
            let mut source = Source::open(&path, expected, is_hashed)?;
            source.read(Vec::new(), limit).map(|first| (source, first))
        })
        .await??;
        let label = Label {
            id: Hex(getrandom::u64().map_err(Error::running)?.to_be_bytes()),
            source: Some(source.origin),
            size: source.stamp.size,
            position: 0,
            digest: None,
            is_cancelled: false,
        };
        let (stamp, deliveries) = (source.stamp, VecDeque::new());
        let mut flight = Flight { name: &file.name, stamp, label, partition: None, deliveries };
        match self.stream(&mut flight, source, first).await {
            Ok(()) => Ok(flight),
            Err(unsent) => Err(self.withdraw(flight, unsent).await),
        }
    }

    async fn stream(
        &self,
        flight: &mut Flight<'_>,
        mut source: Source,
        mut block: Block,
    ) -> Result<(), Unsent> {
        let (mut spare, limit) = (Vec::new(), self.block_bytes());
        while !block.is_last {
            // A plain file cannot be withdrawn, so it is sent to its end.
            if self.stop.is_raised() && !self.is_plain() {
                return Err(Unsent::Stopped);
            }
            let next = blocking(move || source.read(spare, limit).map(|next| (source, next)));
            self.queue_block(flight, &block).await?;
            spare = block.bytes;
            (source, block) = next.await??;
        }
        self.queue_block(flight, &block).await?;
        if self.is_plain() {
            self.end_plain(flight).await?;
        }
        Ok(())
    }

    async fn queue_block(&self, flight: &mut Flight<'_>, block: &Block) -> Result<(), Unsent> {
        let size = self.sender.chunk_size;
        let mut chunks: Vec<&[u8]> = block.bytes.chunks(size).collect();
        if chunks.is_empty() && !self.is_plain() {
            chunks.push(&[]);
        }
        let label = |index: usize| Label {
            position: block.position + (index * size) as u64,
            digest: block.digest.filter(|_| index + 1 == chunks.len()),
            ..flight.label
        };
        let labelled = 0..if self.is_plain() { 0 } else { chunks.len() };
        let texts: Vec<_> = labelled.map(|index| label(index).to_text()).collect();
        let headers: Vec<_> = texts.iter().map(LabelText::headers).collect();

        let mut records = Vec::with_capacity(chunks.len());
        let is_spread = self.sender.layout == Layout::Spread && flight.stamp.size > size as u64;
        for (index, chunk) in chunks.iter().enumerate() {
            let headers = headers.get(index).map_or(&[][..], Vec::as_slice);
            let record = self.record(flight).value(*chunk).headers(headers);
            match &mut flight.partition {
                Some(partition) => {
                    *partition = (*partition + 1) % self.partitions as i32;
                    records.push(record.partition(*partition));
                }
                // The first chunk orders the transfers of a name, so it is in the key's partition
                // before any other is anywhere.
                None if is_spread => {
                    let receipt = self.producer.send(record).await?.await;
                    flight.partition = Some(receipt.map_err(client::Error::from)?.partition);
                }
                None => records.push(record),
            }
        }
        flight.deliveries.push_back(self.producer.send_many(records).await?);
        let done = block.position + block.bytes.len() as u64;
        self.reporter.progress(flight.name, done, Some(flight.stamp.size));
        flight.settle(MAX_UNCHECKED_BLOCKS).await
    }

    /// The end waits for the chunks, since after one that failed it would publish a file with a hole.
    async fn end_plain(&self, flight: &mut Flight<'_>) -> Result<(), Unsent> {
        flight.settle(0).await?;
        flight.deliveries.push_back(self.producer.send_many([self.record(flight)]).await?);
        Ok(())
    }

    /// Tells receivers not to wait for the rest of a file, and gives the reason to report.
    async fn withdraw(&self, mut flight: Flight<'_>, reason: Unsent) -> Unsent {
        let withdrawn = async {
            match (&reason, self.is_plain()) {
                (Unsent::Outage(_), false) | (Unsent::Fatal(_), true) => return Ok(()),
                // Sending it again would add to the chunks that are there.
                (Unsent::Outage(error), true) => return Err(Unsent::Fatal(error.clone())),
                (_, true) => {
                    let name = name::shown(flight.name);
                    tracing::warn!(
                        "{name}: receivers get a torn copy, which --plain cannot withdraw"
                    );
                    self.end_plain(&mut flight).await?;
                }
                (_, false) => {
                    let text = Label { is_cancelled: true, ..flight.label }.to_text();
                    let headers = text.headers();
                    let record = self.record(&flight).value("").headers(&headers[..]);
                    flight.deliveries = [self.producer.send_many([record]).await?].into();
                }
            }
            flight.settle(0).await
        };
        match withdrawn.await {
            Err(Unsent::Outage(error) | Unsent::Fatal(error)) if self.is_plain() => error.into(),
            // What could not be withdrawn has no hash, so receivers never publish it.
            _ => reason,
        }
    }

    fn record<'r>(&'r self, flight: &Flight<'r>) -> Record<'r> {
        Record::new(&self.sender.topic).key(flight.name)
    }

    fn is_plain(&self) -> bool {
        self.sender.layout == Layout::Plain
    }

    fn block_bytes(&self) -> usize {
        let size = self.sender.chunk_size;
        (BLOCK_BYTES / size).clamp(1, MAX_BLOCK_CHUNKS) * size
    }
}
