//! The records of a repartition topic. Each is a frame of many rows, so that a row costs the
//! producer, the broker and the consumer nothing but its bytes.

use super::clock::Time;
use crate::pipeline::operator::{Row, Source};
use crate::state::{Malformed, Put, Reader};

const VERSION: u8 = 1;

// What an item begins with.
const SOURCE: u8 = 0;
const ROW: u8 = 1;
const TIME: u8 = 2;

/// What a partition of the stage before says of itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Report<'a> {
    pub(super) topic: &'a str,
    pub(super) partition: i32,
    pub(super) time: Time,
    pub(super) has_lag: bool,
    /// By the sender's clock.
    pub(super) sent: i64,
}

pub(super) enum Item<'a> {
    Row(Row<'a>),
    Time(Report<'a>),
}

#[derive(Default)]
pub(super) struct FrameWriter {
    bytes: Vec<u8>,
    /// Those of the last row, which the next is written relative to.
    topic: String,
    partition: i32,
    offset: i64,
    timestamp: i64,
}

impl FrameWriter {
    /// Empty if it has no item.
    pub(super) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub(super) fn clear(&mut self) {
        self.bytes.clear();
    }

    #[inline]
    pub(super) fn row(&mut self, row: &Row<'_>) {
        self.begin();
        let (bytes, Source { topic, partition, offset }) = (&mut self.bytes, row.source);
        if self.partition != partition || self.topic != topic {
            topic.clone_into(&mut self.topic);
            self.partition = partition;
            bytes.push(SOURCE);
            bytes.put_bytes(topic.as_bytes());
            bytes.put_signed(partition.into());
        }
        bytes.push(ROW);
        bytes.put_signed(offset.wrapping_sub(std::mem::replace(&mut self.offset, offset)));
        bytes.put_signed(
            row.timestamp.wrapping_sub(std::mem::replace(&mut self.timestamp, row.timestamp)),
        );
        bytes.put_signed(row.time.wrapping_sub(row.timestamp));
        bytes.put_bytes(row.key);
        bytes.put_bytes(row.body);
    }

    pub(super) fn time(&mut self, report: &Report<'_>) {
        self.begin();
        let bytes = &mut self.bytes;
        bytes.push(TIME);
        bytes.put_bytes(report.topic.as_bytes());
        bytes.put_signed(report.partition.into());
        report.time.write(bytes);
        bytes.push(report.has_lag.into());
        bytes.put_signed(report.sent);
    }

    #[inline]
    fn begin(&mut self) {
        if self.bytes.is_empty() {
            self.bytes.push(VERSION);
            self.topic.clear();
            (self.partition, self.offset, self.timestamp) = (0, 0, 0);
        }
    }
}

pub(super) struct FrameReader<'a> {
    reader: Reader<'a>,
    source: Source<'a>,
    timestamp: i64,
}

impl<'a> FrameReader<'a> {
    pub(super) fn new(frame: Option<&'a [u8]>) -> Result<Self, Malformed> {
        let Some([VERSION, items @ ..]) = frame else { return Err(Malformed) };
        Ok(Self {
            reader: Reader(items),
            source: Source { offset: 0, ..Source::NONE },
            timestamp: 0,
        })
    }

    #[inline]
    pub(super) fn next(&mut self) -> Result<Option<Item<'a>>, Malformed> {
        let Self { reader, source, timestamp } = self;
        while !reader.is_empty() {
            match reader.byte()? {
                SOURCE => {
                    (source.topic, source.partition) = (reader.text()?, reader.signed()? as i32)
                }
                ROW => {
                    source.offset = source.offset.wrapping_add(reader.signed()?);
                    *timestamp = timestamp.wrapping_add(reader.signed()?);
                    let time = timestamp.wrapping_add(reader.signed()?);
                    let (key, body) = (reader.bytes()?, reader.bytes()?);
                    if key.len() > crate::state::MAX_KEY - 16 {
                        return Err(Malformed);
                    }
                    return Ok(Some(Item::Row(Row {
                        key,
                        body,
                        timestamp: *timestamp,
                        time,
                        source: *source,
                    })));
                }
                TIME => {
                    let (topic, partition) = (reader.text()?, reader.signed()? as i32);
                    let (time, has_lag, sent) =
                        (Time::read(reader)?, reader.byte()? != 0, reader.signed()?);
                    return Ok(Some(Item::Time(Report { topic, partition, time, has_lag, sent })));
                }
                _ => return Err(Malformed),
            }
        }
        Ok(None)
    }
}
