//! What an operator is given, and where its results go.

use std::fmt;

use kajaq_protocol::batch::WireHeaders;

use crate::jq::Tape;
use crate::pipeline::error::{BadData, ErrorKind, ProcessError};
use crate::pipeline::processor::{Chain, Datum, Message};
use crate::pipeline::records::{Origin, Record, Records};
use crate::state::{Malformed, Store, StoreError};

/// What an operator needs of one record.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    /// The canonical JSON of `by`.
    pub(crate) key: &'a [u8],
    /// In the operator's own format.
    pub(crate) body: &'a [u8],
    pub(crate) timestamp: i64,
    /// The time of the record's source partition, once it had brought the record.
    pub(crate) time: i64,
    pub(crate) source: Source<'a>,
}

/// The input record that something comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Source<'a> {
    pub(crate) topic: &'a str,
    pub(crate) partition: i32,
    pub(crate) offset: i64,
}

impl Source<'_> {
    /// That of an aggregate's result, which comes from many.
    pub(crate) const NONE: Source<'static> = Source { topic: "", partition: 0, offset: -1 };
}

pub(crate) enum Fault {
    Bad(BadData),
    /// The row stands for this many records, and came after its windows had closed.
    Late(u64),
    Store(StoreError),
    /// Something that was stored or repartitioned cannot be read.
    Malformed,
}

impl From<BadData> for Fault {
    fn from(bad: BadData) -> Self {
        Self::Bad(bad)
    }
}

impl From<StoreError> for Fault {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

impl From<Malformed> for Fault {
    fn from(_: Malformed) -> Self {
        Self::Malformed
    }
}

pub(crate) struct Context<'a> {
    pub(crate) store: &'a mut Store,
    pub(crate) output: Output<'a>,
    /// The most bytes that a key and its state may take.
    pub(crate) limit: usize,
    /// The operator's time, which no later row's is behind.
    pub(crate) time: i64,
}

impl Context<'_> {
    #[inline]
    pub(super) fn check_size(&self, key: &[u8], bytes: usize) -> Result<(), BadData> {
        match key.len() + bytes {
            size if size > self.limit => {
                let what = format_args!("the state of the key {}", Brief(key));
                Err(super::extract::too_large(what, size, self.limit))
            }
            _ => Ok(()),
        }
    }
}

/// The processors after an operator. If it fails, all that it has given them is taken back.
pub(crate) struct Output<'a> {
    /// `None` if the operator gives rows.
    pub(crate) chain: Option<&'a mut Chain>,
    pub(crate) records: &'a mut Records,
    /// The [`Row::time`] of what is in `records`.
    pub(crate) time: i64,
    pub(crate) failed: &'a mut Vec<FailedResult>,
}

/// A result of an aggregate that is bad data.
pub(crate) struct FailedResult {
    pub(crate) key: Vec<u8>,
    pub(crate) value: Option<Vec<u8>>,
    pub(crate) timestamp: i64,
    pub(crate) why: BadData,
}

impl Output<'_> {
    /// Gives a result of `row`.
    #[inline]
    pub(super) fn pass(&mut self, row: &Row<'_>, message: &Message<'_>) -> Result<(), BadData> {
        self.emit(row.source, row.key, message)
    }

    /// Gives a result of many records. `identity` is the same for the results that replace it.
    /// If it is bad data, that is no reason to keep the window open or to refuse a record.
    #[inline]
    pub(super) fn result(&mut self, identity: &[u8], message: &Message<'_>) {
        if let Err(why) = self.emit(Source::NONE, identity, message) {
            self.fail(message, why);
        }
    }

    #[cold]
    pub(super) fn fail(&mut self, message: &Message<'_>, why: BadData) {
        let [key, value] = [message.key, message.value].map(|it| it.bytes().map(<[u8]>::to_vec));
        let (key, timestamp) = (key.unwrap_or_default(), message.timestamp);
        self.failed.push(FailedResult { key, value, timestamp, why });
    }

    /// Gives the next operator a row.
    pub(super) fn row(&mut self, key: &[u8], body: &[u8], timestamp: i64) {
        self.records.push(&Record::plain(key, Some(body), timestamp));
    }

    #[inline]
    fn emit(
        &mut self,
        source: Source<'_>,
        key: &[u8],
        message: &Message<'_>,
    ) -> Result<(), BadData> {
        let Some(chain) = &mut self.chain else { return Ok(()) };
        let record =
            Record { offset: source.offset, ..Record::plain(key, None, message.timestamp) };
        let origin = Origin { topic: source.topic, partition: source.partition, attachment: None };
        chain.resume(message, &record, &origin, self.records).map_err(|error| match error {
            ProcessError::Failed(bad) => bad,
            ProcessError::Pending(_) => {
                BadData::new("a processor cannot wait after a stateful one")
                    .fatal(ErrorKind::Internal)
            }
        })
    }
}

/// Makes a record's key of a value of `by`. As with any filter, a string loses its quotes.
#[derive(Default)]
pub(super) struct KeyWriter {
    tape: Tape,
    text: String,
}

impl KeyWriter {
    #[inline]
    pub(super) fn datum<'a>(&'a mut self, by: &'a [u8]) -> Datum<'a> {
        match by {
            [b'"', text @ .., b'"'] if !text.contains(&b'\\') => Datum::Text(text),
            [b'"', ..] => {
                let text = self.tape.read(by).ok().and_then(|string| string.text());
                self.text = text.unwrap_or_default().into_owned();
                Datum::Text(self.text.as_bytes())
            }
            _ => Datum::Json(by),
        }
    }

    /// A result that has no headers, and is routed nowhere.
    #[inline]
    pub(super) fn message<'a>(
        &'a mut self,
        by: &'a [u8],
        value: Datum<'a>,
        timestamp: i64,
    ) -> Message<'a> {
        let (key, headers) = (self.datum(by), WireHeaders::EMPTY);
        Message { key, value, headers, timestamp, topic: None, partition: None }
    }
}

/// The start of some JSON, for a message.
pub(super) struct Brief<'a>(pub(super) &'a [u8]);

impl fmt::Display for Brief<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (start, rest) = self.0.split_at(self.0.len().min(60));
        let ending = if rest.is_empty() { "" } else { "..." };
        write!(formatter, "{}{ending}", String::from_utf8_lossy(start))
    }
}
