//! A batch's bytes: compressing and stamping them, and cutting them in two.

use std::cell::RefCell;

use bytes::Bytes;
use kajaq_protocol::batch::{self, BatchBuilder, Batches, Stamp};
use kajaq_protocol::compression::{Codec, Compressor, Decompressor};

use crate::client::pool::Pool;
use crate::client::{Compression, Error, ErrorKind};

thread_local! {
    static COMPRESSOR: RefCell<Compressor> = RefCell::default();
}

pub(super) enum Payload {
    /// As it was built.
    Plain(Vec<u8>),
    /// As it goes to the broker, and the stamp that it bears.
    Sealed(Bytes, Stamp),
}

impl Default for Payload {
    fn default() -> Self {
        Self::Plain(Vec::new())
    }
}

impl Payload {
    pub(super) fn bytes(&self) -> &[u8] {
        match self {
            Self::Plain(bytes) => bytes,
            Self::Sealed(bytes, _) => bytes,
        }
    }

    /// Makes the batch ready for the wire. Compression happens once, however often it is sent.
    pub(super) fn seal(
        &mut self,
        stamp: Stamp,
        (compression, level): (Compression, Option<i32>),
        pool: &Pool,
    ) -> Result<Bytes, Error> {
        let mut bytes = match self {
            Self::Sealed(bytes, old) if *old == stamp => return Ok(bytes.clone()),
            Self::Sealed(bytes, _) => bytes.to_vec(),
            Self::Plain(plain) if compression == Compression::None => std::mem::take(plain),
            Self::Plain(plain) => {
                // Codecs ask for room for their worst case, which is a little over the input.
                let mut packed = pool.take(plain.len() + plain.len() / 4);
                COMPRESSOR
                    .with_borrow_mut(|state| {
                        state.set_level(level);
                        batch::compress(plain, codec(compression), state, &mut packed)
                    })
                    .map_err(|cause| Error::new(ErrorKind::Usage, cause))?;
                pool.give(std::mem::take(plain));
                packed
            }
        };
        batch::stamp(&mut bytes, stamp);
        let bytes = pool.share(bytes);
        *self = Self::Sealed(bytes.clone(), stamp);
        Ok(bytes)
    }

    /// The first `at` records and the rest, as two batches. `size` is its size when plain.
    pub(super) fn halves(&self, at: usize, size: usize) -> Option<[Self; 2]> {
        let whole = Batches::new(self.bytes()).next()?.ok()?;
        let mut scratch = Vec::new();
        let records = whole.payload(&mut Decompressor::default(), &mut scratch, size).ok()?;
        let mut halves = [BatchBuilder::new(Vec::new()), BatchBuilder::new(Vec::new())];
        for (index, record) in whole.records(records).enumerate() {
            let record = record.ok()?;
            let half = &mut halves[usize::from(index >= at)];
            half.append(record.timestamp, record.key, record.value, record.headers);
        }
        Some(halves.map(|half| Self::Plain(half.finish())))
    }
}

fn codec(compression: Compression) -> Codec {
    match compression {
        Compression::None => Codec::None,
        Compression::Gzip => Codec::Gzip,
        Compression::Snappy => Codec::Snappy,
        Compression::Lz4 => Codec::Lz4,
        Compression::Zstd => Codec::Zstd,
    }
}
