//! Zstandard (RFC 8878).

use std::panic::{AssertUnwindSafe, catch_unwind};

use structured_zstd::decoding::errors::{
    DecodeBlockContentError, DecodeBufferError, DecompressBlockError, ExecuteSequencesError,
    FrameDecoderError,
};
use structured_zstd::decoding::{ContentChecksum, FrameDecoder};
use structured_zstd::encoding::{CompressionLevel, FrameCompressor};

use super::{Codec, CompressionError, Output};

pub(super) struct Encoder {
    frames: FrameCompressor,
    buffer: Vec<u8>,
}

impl Encoder {
    pub(super) fn new(level: Option<i32>) -> Self {
        let level = CompressionLevel::from_level(level.unwrap_or(0).clamp(-131_072, 22));
        let mut frames = FrameCompressor::new(level);
        // The batch's CRC already covers these bytes.
        frames.set_content_checksum(false);
        Self { frames, buffer: Vec::new() }
    }

    pub(super) fn compress(&mut self, input: &[u8], out: &mut Vec<u8>) {
        self.buffer.clear();
        self.frames.compress_independent_frame_into(input, &mut self.buffer);
        out.extend_from_slice(&self.buffer);
    }
}

pub(super) struct Decoder {
    frames: FrameDecoder,
}

impl Default for Decoder {
    fn default() -> Self {
        let mut frames = FrameDecoder::new();
        frames.set_content_checksum(ContentChecksum::Verify);
        Self { frames }
    }
}

impl Decoder {
    pub(super) fn decompress(
        &mut self,
        input: &[u8],
        output: &mut Output<'_>,
    ) -> Result<(), CompressionError> {
        // A frame that does not state its size can run out of room under many names. So that no
        // valid frame depends on our knowing them all, any error in a block earns more room.
        let mut corruption = None;
        let result = output.fill(input.len().saturating_mul(8), |_, room| {
            corruption = None;
            // The crate is young, and these bytes are a stranger's.
            match catch_unwind(AssertUnwindSafe(|| self.frames.decode_all(input, room))) {
                Ok(Ok(length)) => Ok(Some(length)),
                Ok(Err(FrameDecoderError::TargetTooSmall)) => Ok(None),
                Ok(Err(FrameDecoderError::FailedToReadBlockBody(error))) => {
                    corruption = (!is_overflow(&error)).then_some(error);
                    Ok(None)
                }
                Ok(Err(error)) => Err(invalid(error)),
                Err(_) => {
                    *self = Self::default();
                    Err(invalid("the decoder panicked"))
                }
            }
        });
        corruption.map_or(result, |error| Err(invalid(error)))
    }
}

fn is_overflow(error: &DecodeBlockContentError) -> bool {
    use DecodeBlockContentError as Content;
    matches!(
        error,
        Content::BackendOverflow { .. }
            | Content::DecompressBlockError(
                DecompressBlockError::LiteralsOutputOverflow { .. }
                    | DecompressBlockError::ExecuteSequencesError(
                        ExecuteSequencesError::OutputBufferOverflow { .. }
                            | ExecuteSequencesError::DecodebufferError(
                                DecodeBufferError::OutputBufferOverflow { .. }
                            )
                    )
            )
    )
}

fn invalid(reason: impl std::fmt::Display) -> CompressionError {
    CompressionError::invalid(Codec::Zstd, reason)
}
