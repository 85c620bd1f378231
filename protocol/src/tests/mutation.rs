//! Every decoder on damaged bytes: none may panic or allocate beyond its cap.

use bytes::Bytes;
use fastrand::Rng;
use lz4_flex::frame::{BlockMode, FrameInfo};

use super::compression::{compress, lz4_frame, xerial};
use super::sample::Sample;
use super::{body, codecs, text};
use crate::batch::{Batches, WireHeaders};
use crate::compression::{Codec, Decompressor};
use crate::messages::consumer_protocol::{
    ConsumerProtocolAssignment, ConsumerProtocolSubscription,
};
use crate::messages::fetch::FetchRequest;
use crate::{DecodeError, Reader, Request, frame};

const LIMIT: usize = 64 * 1024;

fn mutate(intact: &[u8], random: &mut Rng) -> Bytes {
    const EXTREMES: [&[u8]; 6] =
        [&[0], &[0x7f], &[0xff; 4], b"\x7f\xff\xff\xff", b"\xff\xff\xff\xff\x07", &[0x80; 11]];
    let mut bytes = intact.to_vec();
    for _ in 0..random.usize(1..4) {
        let at = random.usize(..=bytes.len());
        let end = |length: usize| (at + length).min(bytes.len());
        let (end, replacement) = match random.u8(..8) {
            0 => (bytes.len(), Vec::new()),
            1 => (end(random.usize(1..9)), Vec::new()),
            2 => (at, vec![random.u8(..)]),
            3 | 4 => (end(1), vec![random.u8(..)]),
            _ => random.choice(EXTREMES).map(|bytes| (end(bytes.len()), bytes.to_vec())).unwrap(),
        };
        bytes.splice(at..end, replacement);
    }
    bytes.into()
}

/// Decodes damaged copies of `intact`, and counts those that were refused.
fn damage(
    intact: &[u8],
    rounds: usize,
    cap: impl Fn(usize) -> usize,
    mut accepts: impl FnMut(Bytes) -> bool,
) -> usize {
    assert!(accepts(Bytes::copy_from_slice(intact)));
    let random = &mut Rng::with_seed(crc32c::crc32c(intact).into());
    let mut refused = 0;
    for _ in 0..rounds {
        let bytes = mutate(intact, random);
        let shared = bytes.clone();
        let peak = allocation_counter::measure(|| refused += usize::from(!accepts(shared)));
        assert!(peak.bytes_max as usize <= cap(bytes.len()), "{peak:?} for {bytes:x}");
    }
    refused
}

fn damage_messages<R: Request<Response: Sample> + Sample>() -> usize {
    let random = &mut Rng::with_seed(6);
    let mut refused = 0;
    for version in R::VERSIONS.flat_map(|version| [version; 4]) {
        let request = frame::encode_request(&R::sample(random), version, 1, "me").unwrap();
        refused += damage(&body(request), 60, Reader::allocation_cap, |bytes| {
            let header = frame::decode_request_header(bytes);
            header.and_then(|(_, rest)| frame::decode_request::<R>(rest, version)).is_ok()
        });
        let response = frame::encode_response::<R>(&Sample::sample(random), version, 1).unwrap();
        refused += damage(&body(response), 60, Reader::allocation_cap, |bytes| {
            frame::decode_response::<R>(bytes, version).is_ok()
        });
    }
    refused
}

#[test]
fn messages() {
    macro_rules! each {
        ($($module:ident::$request:ident)*) => {
            $(assert!(damage_messages::<crate::messages::$module::$request>() > 100);)*
        };
    }
    crate::every_api!(each);
}

#[test]
fn member_metadata() {
    let random = &mut Rng::with_seed(7);
    for version in (0..4).cycle().take(16) {
        let subscription = ConsumerProtocolSubscription::sample(random).to_bytes(version).unwrap();
        let accepts = |bytes| ConsumerProtocolSubscription::from_bytes(bytes).is_ok();
        assert!(damage(&subscription, 200, Reader::allocation_cap, accepts) > 0);
        let assignment = ConsumerProtocolAssignment::sample(random).to_bytes(version).unwrap();
        let accepts = |bytes| ConsumerProtocolAssignment::from_bytes(bytes).is_ok();
        assert!(damage(&assignment, 200, Reader::allocation_cap, accepts) > 0);
    }
}

#[test]
fn a_count_that_fits_the_bytes_but_not_the_cap_is_refused() {
    // 10,000 topics in 10,000 bytes, where each would take 64 bytes of memory.
    let response = [&[0; 8][..], &10_000i32.to_be_bytes(), &[0; 10_000]].concat();
    let error = frame::decode_response::<FetchRequest>(response.into(), 4).unwrap_err();
    assert!(matches!(error, DecodeError::Invalid { field: "FetchResponse.responses", .. }));
}

#[test]
fn decompressors() {
    let plain = text(3000);
    let mut streams: Vec<_> = codecs().skip(1).map(|c| (c, compress(c, &plain))).collect();
    streams.push((Codec::Snappy, xerial(&plain, 1000)));
    streams.push((Codec::Lz4, lz4_frame(&plain, FrameInfo::new().block_mode(BlockMode::Linked))));
    #[cfg(feature = "zstd")]
    streams.push((Codec::Zstd, super::compression::zstd_stream(&plain)));
    for (codec, stream) in streams {
        let mut decompressor = Decompressor::default();
        let mut decompress = |bytes: &[u8]| {
            let mut out = Vec::new();
            decompressor.decompress(codec, bytes, &mut out, LIMIT).map(|()| out)
        };
        let cap = |_| Decompressor::allocation_cap(LIMIT);
        assert!(damage(&stream, 2000, cap, |bytes| decompress(&bytes).is_ok()) > 500, "{codec}");
        assert!(decompress(&stream) == Ok(plain.clone()), "{codec} is harmed by earlier failures");
    }
}

#[test]
fn batches() {
    for codec in codecs() {
        let fetch = super::batch::numbered(8, codec).repeat(2);
        let cap = |_| Decompressor::allocation_cap(LIMIT);
        // The CRC is ignored, or it would shield the record parser.
        let refused = damage(&fetch, 3000, cap, |bytes| {
            let (mut decompressor, mut scratch) = (Decompressor::default(), Vec::new());
            Batches::new(&bytes).all(|batch| {
                let Ok(batch) = batch else { return false };
                let _ = (batch.check_crc(), batch.control_type());
                let Ok(payload) = batch.payload(&mut decompressor, &mut scratch, LIMIT) else {
                    return false;
                };
                batch.records(payload).all(|record| {
                    let Ok(record) = record else { return false };
                    assert!((batch.base_offset()..batch.next_offset()).contains(&record.offset));
                    assert_eq!(record.headers.iter().count(), record.headers.count());
                    true
                })
            })
        });
        assert!(refused > 500, "{codec}");
    }
}

#[test]
fn unchecked_headers() {
    let accepts = |bytes: Bytes| WireHeaders::from_parts(usize::MAX, &bytes).iter().count() == 2;
    assert!(damage(b"\x02k\x021\x02k\x01", 1000, |_| 0, accepts) > 100);
}
