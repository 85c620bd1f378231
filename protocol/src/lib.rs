//! Kafka's wire protocol: bytes in, bytes out, with no sockets, clock or runtime.
//!
//! - [`messages`] holds the requests and responses, and [`frame`] puts them on the wire.
//! - [`batch`] builds and reads record batches, with the codecs of [`compression`].
//!
//! No decoder trusts a length from the wire. A message of `n` bytes makes the decoder allocate at
//! most [`Reader::allocation_cap`]`(n)` bytes, and decompression stops at the caller's limit.

pub mod batch;
pub mod compression;
mod error_code;
pub mod frame;
pub mod messages;
#[cfg(test)]
mod tests;
mod wire;

pub use error_code::ErrorCode;
pub use wire::{DecodeError, EncodeError, Message, Reader, Request, Requirement, Uuid, Writer};
