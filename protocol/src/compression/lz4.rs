//! The LZ4 frame format, on lz4_flex's block functions.
//!
//! lz4_flex's own frame reader allocates and zeroes buffers of the frame's block size, up to
//! 4 MiB, for every batch. This one decodes straight into the caller's buffer.

use lz4_flex::block::{self, CompressTable, DecompressError};
use twox_hash::XxHash32;

use super::{Codec, CompressionError, Output, room};

const MAGIC: u32 = 0x184d_2204;
/// The low four bits are free.
const SKIPPABLE_MAGIC: u32 = 0x184d_2a50;

const VERSION_MASK: u8 = 0b1100_0000;
const VERSION_1: u8 = 0b0100_0000;
const INDEPENDENT_BLOCKS: u8 = 0b10_0000;
const BLOCK_CHECKSUMS: u8 = 0b1_0000;
const CONTENT_SIZE: u8 = 0b1000;
const CONTENT_CHECKSUM: u8 = 0b100;
const DICTIONARY: u8 = 0b1;

/// Marks a block's length when the block is not compressed.
const STORED: u32 = 1 << 31;
/// Brokers reject linked blocks. The second byte selects blocks of 64 KiB.
const DESCRIPTOR: [u8; 2] = [VERSION_1 | INDEPENDENT_BLOCKS, 4 << 4];
const BLOCK_SIZE: usize = 64 * 1024;

pub(super) struct Encoder {
    table: CompressTable,
    buffer: Vec<u8>,
}

impl Default for Encoder {
    fn default() -> Self {
        Self { table: CompressTable::large(), buffer: Vec::new() }
    }
}

impl Encoder {
    pub(super) fn compress(
        &mut self,
        input: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<(), CompressionError> {
        out.extend_from_slice(&MAGIC.to_le_bytes());
        out.extend_from_slice(&DESCRIPTOR);
        out.push(descriptor_checksum(&DESCRIPTOR));
        let room = room(&mut self.buffer, block::get_maximum_output_size(BLOCK_SIZE));
        for plain in input.chunks(BLOCK_SIZE) {
            let length =
                block::compress_into_with_table(plain, room, &mut self.table).map_err(invalid)?;
            let (block, flag) =
                if length < plain.len() { (&room[..length], 0) } else { (plain, STORED) };
            out.extend_from_slice(&(block.len() as u32 | flag).to_le_bytes());
            out.extend_from_slice(block);
        }
        out.extend_from_slice(&[0; 4]);
        Ok(())
    }
}

pub(super) fn decompress(
    mut input: &[u8],
    output: &mut Output<'_>,
) -> Result<(), CompressionError> {
    loop {
        match take_word(&mut input)? {
            MAGIC => decompress_frame(&mut input, output)?,
            magic if magic & !0xf == SKIPPABLE_MAGIC => {
                let length = take_word(&mut input)?;
                take(&mut input, length as usize)?;
            }
            _ => return Err(invalid("not an LZ4 frame")),
        }
        if input.is_empty() {
            return Ok(());
        }
    }
}

fn decompress_frame(input: &mut &[u8], output: &mut Output<'_>) -> Result<(), CompressionError> {
    let flags = input.first().copied().unwrap_or_default();
    let has = |flag: u8| flags & flag != 0;
    let descriptor = take(input, if has(CONTENT_SIZE) { 10 } else { 2 })?;
    let size_code = descriptor[1] >> 4;
    if flags & VERSION_MASK != VERSION_1 || has(DICTIONARY) || !(4..=7).contains(&size_code) {
        return Err(invalid("unsupported frame options"));
    }
    if take(input, 1)? != [descriptor_checksum(descriptor)] {
        return Err(invalid("wrong header checksum"));
    }
    let block_size = 1 << (8 + 2 * size_code);

    let start = output.filled;
    loop {
        let header = take_word(input)?;
        if header == 0 {
            break;
        }
        let block = take(input, (header & !STORED) as usize)?;
        if has(BLOCK_CHECKSUMS) {
            check(input, block)?;
        }
        if header & STORED != 0 {
            output.append(block)?;
            continue;
        }
        output.fill(block.len().saturating_mul(6).min(block_size), |done, room| {
            let result = if has(INDEPENDENT_BLOCKS) {
                block::decompress_into(block, room)
            } else {
                block::decompress_into_with_dict(block, room, &done[start..])
            };
            match result {
                Ok(length) => Ok(Some(length)),
                Err(DecompressError::OutputTooSmall { .. }) => Ok(None),
                Err(error) => Err(invalid(error)),
            }
        })?;
    }

    let content = &output.buffer[start..output.filled];
    if has(CONTENT_SIZE) && descriptor[2..] != (content.len() as u64).to_le_bytes() {
        return Err(invalid("the content's size is not the announced one"));
    }
    if has(CONTENT_CHECKSUM) {
        check(input, content)?;
    }
    Ok(())
}

/// Message format v0 had the header's checksum cover the magic number too (KIP-57).
pub(crate) fn repair_header(frame: &mut [u8]) {
    let has_size = frame.get(4).is_some_and(|flags| flags & CONTENT_SIZE != 0);
    let end = if has_size { 14 } else { 6 };
    if frame.len() > end {
        frame[end] = descriptor_checksum(&frame[4..end]);
    }
}

fn descriptor_checksum(descriptor: &[u8]) -> u8 {
    (XxHash32::oneshot(0, descriptor) >> 8) as u8
}

fn check(input: &mut &[u8], covered: &[u8]) -> Result<(), CompressionError> {
    if take_word(input)? != XxHash32::oneshot(0, covered) {
        return Err(invalid("wrong checksum"));
    }
    Ok(())
}

fn take<'a>(input: &mut &'a [u8], length: usize) -> Result<&'a [u8], CompressionError> {
    input.split_off(..length).ok_or_else(|| invalid("the frame is cut short"))
}

fn take_word(input: &mut &[u8]) -> Result<u32, CompressionError> {
    take(input, 4).map(|word| u32::from_le_bytes([word[0], word[1], word[2], word[3]]))
}

fn invalid(reason: impl std::fmt::Display) -> CompressionError {
    CompressionError::invalid(Codec::Lz4, reason)
}
