//! Zstandard (RFC 8878).

use structured_zstd::decoding::FrameDecoder;
use structured_zstd::decoding::errors::FrameDecoderError;
use structured_zstd::encoding::{CompressionLevel, FrameCompressor};

use super::{Codec, CompressionError, Output};

pub(super) struct Encoder {
    frames: FrameCompressor,
    buffer: Vec<u8>,
}

impl Default for Encoder {
    fn default() -> Self {
        let mut frames = FrameCompressor::new(CompressionLevel::Default);
        // The batch's CRC already covers these bytes.
        frames.set_content_checksum(false);
        Self { frames, buffer: Vec::new() }
    }
}

impl Encoder {
    pub(super) fn compress(&mut self, input: &[u8], out: &mut Vec<u8>) {
        self.buffer.clear();
        self.frames.compress_independent_frame_into(input, &mut self.buffer);
        out.extend_from_slice(&self.buffer);
    }
}

#[derive(Default)]
pub(super) struct Decoder {
    frames: FrameDecoder,
}

impl Decoder {
    pub(super) fn decompress(
        &mut self,
        input: &[u8],
        output: &mut Output<'_>,
    ) -> Result<(), CompressionError> {
        output.fill(input.len().saturating_mul(8), |_, room| {
            match self.frames.decode_all(input, room) {
                Ok(length) => Ok(Some(length)),
                Err(FrameDecoderError::TargetTooSmall) => Ok(None),
                Err(error) => Err(CompressionError::invalid(Codec::Zstd, error)),
            }
        })
    }
}
