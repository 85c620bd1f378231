//! gzip (RFC 1952).

use std::io::Read;

use flate2::bufread::MultiGzDecoder;
use flate2::{Compress, Compression, Crc, FlushCompress, Status};

use super::{Codec, CompressionError, Output, room};

/// Deflate, with no flags, no time and an unknown system.
const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
const STEP: usize = 32 * 1024;

/// flate2's own gzip writer cannot be reused, so this wraps raw deflate.
pub(super) struct Encoder {
    deflate: Compress,
    buffer: Vec<u8>,
}

impl Encoder {
    pub(super) fn new(level: Option<i32>) -> Self {
        let level = level.map(|level| Compression::new(level.clamp(0, 9).cast_unsigned()));
        Self { deflate: Compress::new(level.unwrap_or_default(), false), buffer: Vec::new() }
    }

    pub(super) fn compress(
        &mut self,
        input: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<(), CompressionError> {
        out.extend_from_slice(&HEADER);
        self.deflate.reset();
        let room = room(&mut self.buffer, STEP);
        loop {
            let rest = &input[self.deflate.total_in() as usize..];
            let before = self.deflate.total_out();
            let status = self.deflate.compress(rest, room, FlushCompress::Finish);
            out.extend_from_slice(&room[..(self.deflate.total_out() - before) as usize]);
            if status.map_err(invalid)? == Status::StreamEnd {
                break;
            }
        }
        let mut crc = Crc::new();
        crc.update(input);
        out.extend_from_slice(&crc.sum().to_le_bytes());
        out.extend_from_slice(&(input.len() as u32).to_le_bytes());
        Ok(())
    }
}

pub(super) fn decompress(input: &[u8], output: &mut Output<'_>) -> Result<(), CompressionError> {
    let mut decoder = MultiGzDecoder::new(input);
    loop {
        let (_, room) = output.split(input.len().clamp(1024, STEP) * 4);
        if room.is_empty() {
            let ended = decoder.read(&mut [0]).map_err(invalid)? == 0;
            return if ended { Ok(()) } else { Err(output.too_large()) };
        }
        match decoder.read(room).map_err(invalid)? {
            0 => return Ok(()),
            length => output.filled += length,
        }
    }
}

fn invalid(reason: impl std::fmt::Display) -> CompressionError {
    CompressionError::invalid(Codec::Gzip, reason)
}
