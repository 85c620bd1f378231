//! Record batches in message format v2: a builder that appends in wire form, and a reader that
//! borrows. Neither allocates per record.
//!
//! ```
//! use kajaq_protocol::batch::{self, BatchBuilder, Batches, Stamp, WireHeaders};
//! use kajaq_protocol::compression::Decompressor;
//!
//! let mut builder = BatchBuilder::new(Vec::new());
//! builder.append(1_700_000_000_000, None, Some(b"hello"), WireHeaders::EMPTY);
//! let mut bytes = builder.finish();
//! batch::stamp(&mut bytes, Stamp::NONE);
//!
//! let (mut decompressor, mut scratch) = (Decompressor::default(), Vec::new());
//! for batch in Batches::new(&bytes) {
//!     let batch = batch?;
//!     batch.check_crc()?;
//!     let payload = batch.payload(&mut decompressor, &mut scratch, 1 << 20)?;
//!     for record in batch.records(payload) {
//!         assert_eq!(record?.value, Some(&b"hello"[..]));
//!     }
//! }
//! # Ok::<(), batch::BatchError>(())
//! ```

mod builder;
mod error;
mod headers;
mod legacy;
mod reader;
mod records;

pub use builder::{
    BatchBuilder, Stamp, compress, marker, place, record_size_bound, set_log_append_time, stamp,
};
pub use error::BatchError;
pub use headers::{WireHeaders, WireHeadersIter};
pub use legacy::{Upgraded, upgrade};
pub use reader::{Batch, Batches, ControlType};
pub use records::{RecordRef, Records};

/// The size of a batch without its records.
pub const HEADER_LENGTH: usize = 61;

/// Where each field of a batch's header starts.
mod at {
    pub(super) const BASE_OFFSET: usize = 0;
    /// Counts the bytes from `LEADER_EPOCH` on.
    pub(super) const LENGTH: usize = 8;
    pub(super) const LEADER_EPOCH: usize = 12;
    pub(super) const MAGIC: usize = 16;
    /// Covers the bytes from `ATTRIBUTES` on.
    pub(super) const CRC: usize = 17;
    pub(super) const ATTRIBUTES: usize = 21;
    /// The low byte of the attributes, which holds every flag.
    pub(super) const FLAGS: usize = 22;
    pub(super) const LAST_OFFSET_DELTA: usize = 23;
    pub(super) const BASE_TIMESTAMP: usize = 27;
    pub(super) const MAX_TIMESTAMP: usize = 35;
    pub(super) const PRODUCER_ID: usize = 43;
    pub(super) const PRODUCER_EPOCH: usize = 51;
    pub(super) const BASE_SEQUENCE: usize = 53;
    pub(super) const COUNT: usize = 57;
}

mod flag {
    pub(super) const CODEC: u8 = 0b111;
    pub(super) const LOG_APPEND_TIME: u8 = 1 << 3;
    pub(super) const TRANSACTIONAL: u8 = 1 << 4;
    pub(super) const CONTROL: u8 = 1 << 5;
}

const MAGIC: u8 = 2;

fn checksum(batch: &[u8]) -> u32 {
    crc_fast::crc32_iscsi(&batch[at::ATTRIBUTES..])
}
