//! Message formats v0 and v1, which brokers still serve from old logs. They are converted to v2,
//! so that the readers of v2 need no second path.

use std::borrow::Cow;

use super::{BatchBuilder, BatchError, Stamp, WireHeaders, at, flag, place, stamp};
use crate::compression::{self, Codec, Decompressor};

/// The result of [`upgrade`].
#[derive(Debug, Default)]
pub struct Upgraded {
    /// Uncompressed v2 batches.
    pub batches: Vec<u8>,
    /// How many bytes of the input they stand for.
    pub consumed: usize,
}

/// Converts the v0 and v1 messages at the start of `bytes`, leaving out those before `from`.
///
/// It stops at a v2 batch, at a partial message, or once the output is a few times the input.
/// One message may decompress to `limit` bytes. A bad message is an error once it comes first.
/// Records of v0 get the timestamp -1.
pub fn upgrade(bytes: &[u8], from: i64, limit: usize) -> Result<Upgraded, BatchError> {
    let enough = bytes.len().saturating_mul(4).max(1 << 20);
    let (mut output, mut scratch, mut rest) = (Output::new(from), Vec::new(), bytes);
    while output.len() < enough {
        let mut after = rest;
        let converted = Message::take(&mut after).and_then(|message| {
            message.map(|message| message.convert(&mut scratch, limit, &mut output)).transpose()
        });
        match converted {
            Ok(Some(())) => rest = after,
            Err(error) if output.len() == 0 => return Err(error),
            _ => break,
        }
    }
    output.close();
    Ok(Upgraded { batches: output.batches, consumed: bytes.len() - rest.len() })
}

#[derive(Clone, Copy)]
struct Message<'a> {
    offset: i64,
    version: u8,
    flags: u8,
    timestamp: i64,
    key: Option<&'a [u8]>,
    value: Option<&'a [u8]>,
}

impl<'a> Message<'a> {
    /// Takes one message, unless the bytes end within it or are in another format.
    fn take(bytes: &mut &'a [u8]) -> Result<Option<Self>, BatchError> {
        let Some(&version @ (0 | 1)) = bytes.get(at::MAGIC) else { return Ok(None) };
        let header =
            number(bytes).map(i64::from_be_bytes).zip(number(bytes).map(u32::from_be_bytes));
        let Some((offset, length)) = header else { return Ok(None) };
        let malformed =
            BatchError::Malformed { offset, reason: "its fields do not fill its length" };
        let Some(mut body) = bytes.split_off(..length as usize) else {
            return if length.cast_signed() < 0 { Err(malformed) } else { Ok(None) };
        };
        let (expected, mut crc) = (number(&mut body).ok_or(malformed.clone())?, flate2::Crc::new());
        crc.update(body);
        if crc.sum().to_be_bytes() != expected {
            return Err(BatchError::Checksum { offset });
        }
        let mut fields = || {
            let [_, flags] = number(&mut body)?;
            let timestamp = if version == 0 { -1 } else { i64::from_be_bytes(number(&mut body)?) };
            let (key, value) = (nullable(&mut body)?, nullable(&mut body)?);
            body.is_empty().then_some(Self { offset, version, flags, timestamp, key, value })
        };
        fields().map(Some).ok_or(malformed)
    }

    /// A compressed message wraps others, and has the offset of the last.
    fn convert(
        self,
        scratch: &mut Vec<u8>,
        limit: usize,
        output: &mut Output,
    ) -> Result<(), BatchError> {
        let offset = self.offset;
        let malformed = |reason| BatchError::Malformed { offset, reason };
        if !(0..i64::MAX).contains(&offset) {
            return Err(malformed("its offsets are out of range"));
        }
        let codec = *Codec::ALL[..4]
            .get(usize::from(self.flags & flag::CODEC))
            .ok_or(malformed("its codec is unknown"))?;
        if codec == Codec::None {
            output.push(self);
            return Ok(());
        }
        let mut packed = Cow::Borrowed(self.value.unwrap_or_default());
        if codec == Codec::Lz4 && self.version == 0 {
            compression::repair_lz4_header(packed.to_mut());
        }
        Decompressor::default()
            .decompress(codec, &packed, scratch, limit)
            .map_err(|cause| BatchError::Compression { offset, cause })?;

        let (mut inner, mut rest) = (Vec::<Message<'_>>::new(), &scratch[..]);
        while !rest.is_empty() {
            let is_plain =
                |message: &Message<'_>| message.flags & flag::CODEC == 0 && message.offset >= 0;
            let message = Message::take(&mut rest)?.filter(is_plain);
            let message =
                message.filter(|next| inner.last().is_none_or(|last| last.offset < next.offset));
            inner.push(message.ok_or(malformed("a message in it is cut short or inconsistent"))?);
        }
        let last = inner.last().map(|last| last.offset).filter(|last| *last <= offset);
        let last = last.ok_or(malformed("its offsets are out of range"))?;
        // Inner offsets are absolute in v0, and relative in v1.
        let base = if self.version == 0 { 0 } else { offset - last };
        for message in inner {
            let is_log_append_time = self.version == 1 && self.flags & flag::LOG_APPEND_TIME != 0;
            let timestamp = if is_log_append_time { self.timestamp } else { message.timestamp };
            output.push(Message { offset: base + message.offset, timestamp, ..message });
        }
        Ok(())
    }
}

struct Output {
    batches: Vec<u8>,
    open: BatchBuilder,
    next_offset: i64,
}

impl Output {
    /// About the size of a batch that a producer writes.
    const BATCH_BYTES: usize = 64 << 10;

    fn new(from: i64) -> Self {
        Self { batches: Vec::new(), open: BatchBuilder::new(Vec::new()), next_offset: from }
    }

    fn len(&self) -> usize {
        self.batches.len() + if self.open.is_empty() { 0 } else { self.open.len() }
    }

    fn push(&mut self, message: Message<'_>) {
        if message.offset < self.next_offset {
            return;
        }
        // A builder numbers its records without gaps, and compaction leaves some.
        if message.offset > self.next_offset || self.open.len() > Self::BATCH_BYTES {
            self.close();
        }
        self.open.append(message.timestamp, message.key, message.value, WireHeaders::EMPTY);
        self.next_offset = message.offset + 1;
    }

    fn close(&mut self) {
        if self.open.is_empty() {
            return;
        }
        let base_offset = self.next_offset - self.open.count() as i64;
        let mut batch = std::mem::replace(&mut self.open, BatchBuilder::new(Vec::new())).finish();
        place(&mut batch, base_offset, -1);
        stamp(&mut batch, Stamp::NONE);
        self.batches.append(&mut batch);
    }
}

fn number<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

fn nullable<'a>(bytes: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    match usize::try_from(i32::from_be_bytes(number(bytes)?)) {
        Ok(length) => bytes.split_off(..length).map(Some),
        Err(_) => Some(None),
    }
}
