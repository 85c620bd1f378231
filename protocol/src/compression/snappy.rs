//! Snappy. librdkafka writes one raw block and Java writes xerial's framing; every client reads both.

use super::{Codec, CompressionError, Output, room};

const XERIAL_MAGIC: &[u8] = b"\x82SNAPPY\0";
/// The magic and two version numbers.
const XERIAL_HEADER_LENGTH: usize = 16;
/// The densest element copies 64 bytes in 3.
const MAX_RATIO: usize = 22;

pub(super) struct Encoder {
    raw: snap::raw::Encoder,
    buffer: Vec<u8>,
}

impl Default for Encoder {
    fn default() -> Self {
        Self { raw: snap::raw::Encoder::new(), buffer: Vec::new() }
    }
}

impl Encoder {
    pub(super) fn compress(
        &mut self,
        input: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<(), CompressionError> {
        let room = room(&mut self.buffer, snap::raw::max_compress_len(input.len()));
        let length = self.raw.compress(input, room).map_err(invalid)?;
        out.extend_from_slice(&room[..length]);
        Ok(())
    }
}

pub(super) fn decompress(
    mut input: &[u8],
    output: &mut Output<'_>,
) -> Result<(), CompressionError> {
    if !input.starts_with(XERIAL_MAGIC) {
        return decompress_block(input, output);
    }
    let cut_short = || invalid("a xerial block is cut short");
    while !input.is_empty() {
        // Streams may be concatenated, so a header can stand before any block.
        if input.starts_with(XERIAL_MAGIC) {
            input = input.get(XERIAL_HEADER_LENGTH..).ok_or_else(cut_short)?;
            continue;
        }
        let (length, rest) = input.split_first_chunk().ok_or_else(cut_short)?;
        let length = u32::from_be_bytes(*length) as usize;
        let (block, rest) = rest.split_at_checked(length).ok_or_else(cut_short)?;
        decompress_block(block, output)?;
        input = rest;
    }
    Ok(())
}

fn decompress_block(block: &[u8], output: &mut Output<'_>) -> Result<(), CompressionError> {
    let length = snap::raw::decompress_len(block).map_err(invalid)?;
    if length / MAX_RATIO > block.len() {
        return Err(invalid("a block announces more than it can hold"));
    }
    snap::raw::Decoder::new().decompress(block, output.claim(length)?).map_err(invalid)?;
    Ok(())
}

fn invalid(reason: impl std::fmt::Display) -> CompressionError {
    CompressionError::invalid(Codec::Snappy, reason)
}
