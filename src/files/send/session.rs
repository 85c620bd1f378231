//! Turning files into records.

use std::collections::VecDeque;
use std::io;
use std::path::PathBuf;

use super::source::{Block, FileVersion, ReadError, Source};
use super::{Layout, Sender};
use crate::client::{self, Deliveries, ErrorKind, Producer, Record};
use crate::files::chunk::{ChunkHeaders, EncodedHeaders, Hex};
use crate::files::report::Reporter;
use crate::files::tasks::{Stop, blocking};
use crate::files::{Error, name};

/// About how much is read at a time. One block is read while the one before it is queued.
const BLOCK_BYTES: usize = 1 << 20;
const MAX_BLOCK_CHUNKS: usize = 1024;
/// How many blocks of a file are queued before the first one's delivery is checked.
const MAX_UNCHECKED_BLOCKS: usize = 32;

/// Small files are acknowledged together, up to this many or this much.
pub(in crate::files) const ROUND_FILES: usize = 256;
const ROUND_BYTES: u64 = 4 << 20;

#[derive(Clone, Debug)]
pub(in crate::files) struct Outgoing {
    pub path: PathBuf,
    pub name: Vec<u8>,
    /// The version to send. Any other counts as a change.
    pub expected: Option<FileVersion>,
}

/// Why a file was not sent.
#[derive(Debug)]
pub(in crate::files) enum SendError {
    Changed,
    Unreadable(io::Error),
    Stopped,
    /// Kafka was away for longer than `message.timeout.ms`.
    Outage(Error),
    Fatal(Error),
}

impl From<ReadError> for SendError {
    fn from(error: ReadError) -> Self {
        match error {
            ReadError::Changed => Self::Changed,
            ReadError::Failed(cause) => Self::Unreadable(cause),
        }
    }
}

impl From<Error> for SendError {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

impl From<client::Error> for SendError {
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
struct InFlightFile<'a> {
    name: &'a [u8],
    version: FileVersion,
    label: ChunkHeaders,
    /// The partition of the latest chunk, when they are spread.
    partition: Option<i32>,
    deliveries: VecDeque<Deliveries>,
}

impl InFlightFile<'_> {
    /// Waits until no more than `left` blocks are unacknowledged.
    async fn settle(&mut self, left: usize) -> Result<(), SendError> {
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
    /// Sends one or more of the first `files`, and returns for each the version that was acknowledged.
    pub async fn round(&self, files: &[Outgoing]) -> Vec<Result<FileVersion, SendError>> {
        let (mut in_flight_files, mut bytes) = (Vec::new(), 0);
        for file in files.iter().take(ROUND_FILES) {
            // A large file would delay reporting the small ones before it.
            if bytes + file.expected.map_or(0, |it| it.size) > ROUND_BYTES
                && !in_flight_files.is_empty()
            {
                break;
            }
            let in_flight = self.queue(file).await;
            let goes_on =
                matches!(in_flight, Ok(_) | Err(SendError::Changed | SendError::Unreadable(_)));
            bytes += in_flight.as_ref().map_or(0, |in_flight| in_flight.version.size);
            in_flight_files.push(in_flight);
            if !goes_on {
                break;
            }
        }
        let mut outcomes = Vec::new();
        for in_flight in in_flight_files {
            outcomes.push(async { self.await_delivery(in_flight?).await }.await);
        }
        outcomes
    }

    async fn await_delivery(
        &self,
        mut in_flight: InFlightFile<'_>,
    ) -> Result<FileVersion, SendError> {
        match in_flight.settle(0).await {
            Ok(()) => Ok(in_flight.version),
            Err(unsent) => Err(self.withdraw(in_flight, unsent).await),
        }
    }

    async fn queue<'f>(&self, file: &'f Outgoing) -> Result<InFlightFile<'f>, SendError> {
        if self.stop.is_raised() {
            return Err(SendError::Stopped);
        }
        name::check(&file.name).map_err(|why| SendError::Unreadable(io::Error::other(why)))?;
        let (path, expected) = (file.path.clone(), file.expected);
        let (is_hashed, limit) = (!self.is_plain(), self.block_bytes());
        let (source, first) = blocking(move || {
            let mut source = Source::open(&path, expected, is_hashed)?;
            source.read(Vec::new(), limit).map(|first| (source, first))
        })
        .await??;
        let label = ChunkHeaders {
            id: Hex(getrandom::u64().map_err(Error::running)?.to_be_bytes()),
            source: Some(source.origin),
            size: source.version.size,
            position: 0,
            digest: None,
            is_cancelled: false,
        };
        let (version, deliveries) = (source.version, VecDeque::new());
        let mut in_flight =
            InFlightFile { name: &file.name, version, label, partition: None, deliveries };
        match self.stream(&mut in_flight, source, first).await {
            Ok(()) => Ok(in_flight),
            Err(unsent) => Err(self.withdraw(in_flight, unsent).await),
        }
    }

    async fn stream(
        &self,
        in_flight: &mut InFlightFile<'_>,
        mut source: Source,
        mut block: Block,
    ) -> Result<(), SendError> {
        let (mut spare, limit) = (Vec::new(), self.block_bytes());
        while !block.is_last {
            // A plain file cannot be cancelled, so it is sent to its end.
            if self.stop.is_raised() && !self.is_plain() {
                return Err(SendError::Stopped);
            }
            let next = blocking(move || source.read(spare, limit).map(|next| (source, next)));
            self.queue_block(in_flight, &block).await?;
            spare = block.bytes;
            (source, block) = next.await??;
        }
        self.queue_block(in_flight, &block).await?;
        if self.is_plain() {
            self.end_plain(in_flight).await?;
        }
        Ok(())
    }

    async fn queue_block(
        &self,
        in_flight: &mut InFlightFile<'_>,
        block: &Block,
    ) -> Result<(), SendError> {
        let size = self.sender.chunk_size;
        let mut chunks: Vec<&[u8]> = block.bytes.chunks(size).collect();
        if chunks.is_empty() && !self.is_plain() {
            chunks.push(&[]);
        }
        let label = |index: usize| ChunkHeaders {
            position: block.position + (index * size) as u64,
            digest: block.digest.filter(|_| index + 1 == chunks.len()),
            ..in_flight.label
        };
        let verified = 0..if self.is_plain() { 0 } else { chunks.len() };
        let texts: Vec<_> = verified.map(|index| label(index).to_text()).collect();
        let headers: Vec<_> = texts.iter().map(EncodedHeaders::headers).collect();

        let mut records = Vec::with_capacity(chunks.len());
        let is_spread =
            self.sender.layout == Layout::Spread && in_flight.version.size > size as u64;
        for (index, chunk) in chunks.iter().enumerate() {
            let headers = headers.get(index).map_or(&[][..], Vec::as_slice);
            let record = self.record(in_flight).value(*chunk).headers(headers);
            match &mut in_flight.partition {
                Some(partition) => {
                    *partition = (*partition + 1) % self.partitions as i32;
                    records.push(record.partition(*partition));
                }
                // The first chunk orders the transfers of a name, so it is in the key's partition
                // before any other is anywhere.
                None if is_spread => {
                    let receipt = self.producer.send(record).await?.await;
                    in_flight.partition = Some(receipt.map_err(client::Error::from)?.partition);
                }
                None => records.push(record),
            }
        }
        in_flight.deliveries.push_back(self.producer.send_many(records).await?);
        let done = block.position + block.bytes.len() as u64;
        self.reporter.progress(in_flight.name, done, Some(in_flight.version.size));
        in_flight.settle(MAX_UNCHECKED_BLOCKS).await
    }

    /// The end waits for the chunks, since after one that failed it would publish a file with a hole.
    async fn end_plain(&self, in_flight: &mut InFlightFile<'_>) -> Result<(), SendError> {
        in_flight.settle(0).await?;
        in_flight.deliveries.push_back(self.producer.send_many([self.record(in_flight)]).await?);
        Ok(())
    }

    /// Tells receivers not to wait for the rest of a file, and returns the reason to report.
    async fn withdraw(&self, mut in_flight: InFlightFile<'_>, reason: SendError) -> SendError {
        let withdrawn = async {
            match (&reason, self.is_plain()) {
                (SendError::Outage(_), false) | (SendError::Fatal(_), true) => return Ok(()),
                // Sending it again would add to the chunks that are there.
                (SendError::Outage(error), true) => return Err(SendError::Fatal(error.clone())),
                (_, true) => {
                    let name = name::shown(in_flight.name);
                    tracing::warn!(
                        "{name}: receivers get a torn copy, which --plain cannot withdraw"
                    );
                    self.end_plain(&mut in_flight).await?;
                }
                (_, false) => {
                    let text = ChunkHeaders { is_cancelled: true, ..in_flight.label }.to_text();
                    let headers = text.headers();
                    let record = self.record(&in_flight).value("").headers(&headers[..]);
                    in_flight.deliveries = [self.producer.send_many([record]).await?].into();
                }
            }
            in_flight.settle(0).await
        };
        match withdrawn.await {
            Err(SendError::Outage(error) | SendError::Fatal(error)) if self.is_plain() => {
                error.into()
            }
            // What could not be withdrawn has no hash, so receivers never publish it.
            _ => reason,
        }
    }

    fn record<'r>(&'r self, in_flight: &InFlightFile<'r>) -> Record<'r> {
        Record::new(&self.sender.topic).key(in_flight.name)
    }

    fn is_plain(&self) -> bool {
        self.sender.layout == Layout::Plain
    }

    fn block_bytes(&self) -> usize {
        let size = self.sender.chunk_size;
        (BLOCK_BYTES / size).clamp(1, MAX_BLOCK_CHUNKS) * size
    }
}
