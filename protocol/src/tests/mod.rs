//! The crate's tests. They live inside it because filling in every message takes its field tables.

mod batch;
mod compression;
mod frame;
mod java;
mod kafka_protocol;
mod legacy;
mod mutation;
pub(crate) mod sample;

use bytes::Bytes;

use crate::compression::Codec;

/// A frame from an encoder, without its length.
fn body(chunks: Vec<Bytes>) -> Bytes {
    let mut body = Bytes::from(chunks.concat());
    assert_eq!(body.split_to(4)[..], (body.len() as u32).to_be_bytes());
    body
}

fn codecs() -> impl Iterator<Item = Codec> {
    Codec::ALL.into_iter().filter(|codec| codec.is_available())
}

/// Compressible text of exactly `length` bytes.
fn text(length: usize) -> Vec<u8> {
    let mut text = kajaq_testcontainers::social::Posts::new(1).flat_map(String::into_bytes);
    text.by_ref().take(length).collect()
}
