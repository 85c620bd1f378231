//! Message formats v0 and v1. The integration tests compare them with Java's reading of a real log.

use crate::batch::{BatchError, Batches, upgrade};
use crate::compression::{Codec, Compressor, Decompressor};

fn message(offset: i64, version: u8, codec: Codec, value: &[u8]) -> Vec<u8> {
    let timestamp = &7_i64.to_be_bytes()[..8 * usize::from(version)];
    let body = [
        &[version, codec as u8],
        timestamp,
        &[0xff; 4],
        &(value.len() as u32).to_be_bytes(),
        value,
    ]
    .concat();
    let mut crc = flate2::Crc::new();
    crc.update(&body);
    [
        &offset.to_be_bytes()[..],
        &(body.len() as u32 + 4).to_be_bytes(),
        &crc.sum().to_be_bytes(),
        &body,
    ]
    .concat()
}

fn wrapper(offset: i64, version: u8, inner: &[i64]) -> Vec<u8> {
    let plain: Vec<_> =
        inner.iter().flat_map(|offset| message(*offset, version, Codec::None, b"x")).collect();
    let mut packed = Vec::new();
    Compressor::default().compress(Codec::Gzip, &plain, &mut packed).unwrap();
    message(offset, version, Codec::Gzip, &packed)
}

fn offsets(bytes: &[u8], from: i64) -> Result<Vec<i64>, BatchError> {
    let (upgraded, mut offsets) = (upgrade(bytes, from, 1000)?, Vec::new());
    for batch in Batches::new(&upgraded.batches) {
        let (batch, mut scratch) = (batch.unwrap(), Vec::new());
        batch.check_crc().unwrap();
        let payload = batch.payload(&mut Decompressor::default(), &mut scratch, 0).unwrap();
        offsets.extend(batch.records(payload).map(|record| record.unwrap().offset));
    }
    Ok(offsets)
}

#[test]
fn the_gaps_of_compaction_are_kept_and_a_partial_message_is_left() {
    let log = [message(3, 0, Codec::None, b""), wrapper(9, 0, &[5, 6, 9]), wrapper(20, 1, &[1, 4])]
        .concat();
    assert_eq!(offsets(&log, 0).unwrap(), [3, 5, 6, 9, 17, 20]);
    assert_eq!(offsets(&log, 6).unwrap(), [6, 9, 17, 20]);
    for length in 0..log.len() {
        assert!([0, 1, 4].contains(&offsets(&log[..length], 0).unwrap().len()));
    }
}

#[test]
fn a_bad_message_is_an_error_once_it_comes_first() {
    let mut corrupt = message(4, 1, Codec::None, b"x");
    *corrupt.last_mut().unwrap() ^= 1;
    let too_large: Vec<_> = (0..100).collect();
    for bad in [
        corrupt,
        wrapper(4, 1, &[]),
        wrapper(4, 1, &[9]),
        wrapper(9, 0, &[6, 5]),
        wrapper(200, 1, &too_large),
    ] {
        let log = [message(3, 1, Codec::None, b""), bad].concat();
        assert_eq!(offsets(&log, 3).unwrap(), [3]);
        assert!(offsets(&log, 4).is_err());
    }
}
