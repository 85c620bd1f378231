use std::io::{Read, Write};

use lz4_flex::frame::{BlockMode, BlockSize, FrameDecoder, FrameEncoder, FrameInfo};

use super::{codecs, text};
use crate::compression::{Codec, CompressionError, Compressor, Decompressor};

pub(super) fn compress(codec: Codec, plain: &[u8]) -> Vec<u8> {
    let mut out = Vec::new();
    Compressor::default().compress(codec, plain, &mut out).unwrap();
    out
}

fn decompress(codec: Codec, input: &[u8]) -> Result<Vec<u8>, CompressionError> {
    let mut out = Vec::new();
    Decompressor::default().decompress(codec, input, &mut out, 8 << 20).map(|()| out)
}

/// Snappy as Java frames it.
pub(super) fn xerial(plain: &[u8], block_size: usize) -> Vec<u8> {
    let mut out = b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01".to_vec();
    for block in plain.chunks(block_size).map(|block| compress(Codec::Snappy, block)) {
        out.extend((block.len() as u32).to_be_bytes().into_iter().chain(block));
    }
    out
}

pub(super) fn lz4_frame(plain: &[u8], options: FrameInfo) -> Vec<u8> {
    let mut encoder = FrameEncoder::with_frame_info(options, Vec::new());
    encoder.write_all(plain).unwrap();
    encoder.finish().unwrap()
}

/// zstd without the content's size, as Java's streaming encoder writes it.
#[cfg(feature = "zstd")]
pub(super) fn zstd_stream(plain: &[u8]) -> Vec<u8> {
    use structured_zstd::encoding::{CompressionLevel, FrameCompressor};
    let mut frames: FrameCompressor = FrameCompressor::new(CompressionLevel::Default);
    frames.set_content_size_flag(false);
    frames.compress_independent_frame(plain)
}

#[test]
fn reused_state_and_buffers_leave_no_trace() {
    let (mut compressor, mut decompressor) = (Compressor::default(), Decompressor::default());
    let mut noise = vec![0; 70_000];
    fastrand::Rng::with_seed(4).fill(&mut noise);
    let inputs = [text(200_000), vec![], text(1), noise, vec![0; 1 << 20], text(65_536), text(9)];
    let mut out = Vec::new();
    for codec in codecs() {
        for plain in &inputs {
            let mut compressed = b"kept".to_vec();
            compressor.compress(codec, plain, &mut compressed).unwrap();
            let compressed = compressed.strip_prefix(b"kept").unwrap();
            decompressor.decompress(codec, compressed, &mut out, 2 << 20).unwrap();
            assert!(out == *plain, "{codec}, {} bytes", plain.len());
        }
    }
}

#[test]
fn output_may_reach_the_limit_and_not_pass_it() {
    for plain in [text(150_000), vec![0; 150_000]] {
        let mut inputs: Vec<_> = codecs().map(|codec| (codec, compress(codec, &plain))).collect();
        inputs.push((Codec::Snappy, xerial(&plain, 32_768)));
        #[cfg(feature = "zstd")]
        inputs.push((Codec::Zstd, zstd_stream(&plain)));
        for (codec, input) in inputs {
            for limit in [0, 1, 1000, 65_536, 131_072, 149_999, 150_000] {
                let mut out = Vec::new();
                let result = Decompressor::default().decompress(codec, &input, &mut out, limit);
                assert!(out.capacity() <= limit, "{codec}");
                if limit < plain.len() {
                    assert_eq!(result, Err(CompressionError::TooLarge { limit }), "{codec}");
                } else {
                    assert!(result.is_ok() && out == plain, "{codec}: {result:?}");
                }
            }
        }
    }
}

#[cfg(feature = "zstd")]
#[test]
fn zstd_of_unstated_size_is_read_however_well_it_compresses() {
    for period in [1, 7, 100, 5000] {
        let plain = text(period).repeat(600_000 / period);
        assert!(decompress(Codec::Zstd, &zstd_stream(&plain)) == Ok(plain), "period {period}");
    }
}

#[test]
fn a_stream_that_is_cut_short_is_an_error() {
    for codec in codecs().skip(1) {
        let whole = compress(codec, &text(600));
        for length in 1..whole.len() {
            assert!(decompress(codec, &whole[..length]).is_err(), "{codec}, {length} bytes");
        }
    }
}

#[test]
fn concatenated_streams_are_read_whole() {
    let plain = text(100_000);
    let framed = codecs().filter(|codec| *codec != Codec::Snappy);
    let streams = framed.map(|codec| (codec, compress(codec, &plain)));
    for (codec, stream) in streams.chain([(Codec::Snappy, xerial(&plain, 32_768))]) {
        assert!(decompress(codec, &stream.repeat(2)) == Ok(plain.repeat(2)), "{codec}");
    }
}

#[test]
fn lz4_is_written_in_independent_blocks() {
    let plain = text(200_000);
    let frame = compress(Codec::Lz4, &plain);
    assert_eq!(frame[..7], [0x04, 0x22, 0x4d, 0x18, 0x60, 0x40, 0x82]);
    let mut read = Vec::new();
    FrameDecoder::new(&frame[..]).read_to_end(&mut read).unwrap();
    assert!(read == plain);
}

#[test]
fn lz4_is_read_with_every_frame_option() {
    let plain = text(200_000);
    for bits in 0..32 {
        let has = |bit: u8| bits >> bit & 1 == 1;
        let options = FrameInfo::new()
            .block_mode(if has(0) { BlockMode::Linked } else { BlockMode::Independent })
            .block_size(if has(1) { BlockSize::Max4MB } else { BlockSize::Max64KB })
            .content_size(has(2).then_some(plain.len() as u64))
            .block_checksums(has(3))
            .content_checksum(has(4));
        let mut frame = lz4_frame(&plain, options);
        assert!(decompress(Codec::Lz4, &frame).as_ref() == Ok(&plain), "options {bits:05b}");
        frame[25] ^= 1; // Among the first literals, which only a checksum protects.
        assert_eq!(decompress(Codec::Lz4, &frame).is_err(), has(3) || has(4), "{bits:05b}");
    }
}

#[cfg(not(feature = "zstd"))]
#[test]
fn a_missing_codec_is_named() {
    let error = decompress(Codec::Zstd, b"").unwrap_err();
    assert_eq!(error.to_string(), "this build lacks the `zstd` feature");
}
