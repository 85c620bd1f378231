//! What the fuzz targets share: the allocation check, and the drivers for messages and codecs.

use std::cell::RefCell;

use bytes::Bytes;
use kajaq_protocol::Reader;
use kajaq_protocol::compression::{Codec, Compressor, Decompressor};

/// The limit on decompressed size.
pub const LIMIT: usize = 256 * 1024;

/// Runs `decode`, and panics if it holds more than `cap` bytes at any time.
pub fn within<T>(cap: usize, decode: impl FnOnce() -> T) -> T {
    let mut result = None;
    let peak = allocation_counter::measure(|| result = Some(decode())).bytes_max;
    assert!(peak <= cap as u64, "allocated {peak} bytes, over the cap of {cap}");
    result.unwrap()
}

/// Runs a message decoder under its allocation cap.
pub fn message<T>(input: &[u8], decode: impl FnOnce(Bytes) -> T) -> T {
    let bytes = Bytes::copy_from_slice(input);
    within(Reader::allocation_cap(input.len()), || decode(bytes))
}

/// Feeds `input` to a codec three ways: as compressed data, as data to compress, and as changes to
/// its own compressed form, which takes the fuzzer deep into the decoder without a seed corpus.
pub fn codec(codec: Codec, input: &[u8]) {
    thread_local!(static COMPRESSOR: RefCell<Compressor> = RefCell::default());
    let mut decompressor = Decompressor::default();
    let mut decompress = |bytes: &[u8]| {
        let mut out = Vec::new();
        within(Decompressor::allocation_cap(LIMIT), || {
            decompressor.decompress(codec, bytes, &mut out, LIMIT)
        })
        .map(|()| out)
    };
    let _ = decompress(input);

    let Some((changes, plain)) = input.split_first_chunk::<6>() else { return };
    let mut intact = Vec::new();
    COMPRESSOR
        .with_borrow_mut(|compressor| compressor.compress(codec, plain, &mut intact).unwrap());
    let mut damaged = intact.clone();
    for change in changes.chunks(3) {
        let at = usize::from(u16::from_le_bytes([change[0], change[1]]));
        damaged[at % intact.len()] ^= change[2];
    }
    let _ = decompress(&damaged);
    if plain.len() <= LIMIT {
        assert_eq!(decompress(&intact).as_deref(), Ok(plain));
    }
}
