use bytes::{Bytes, BytesMut};
use fastrand::Rng;
use kafka_protocol::records::{
    Compression, RecordBatchDecoder, RecordBatchEncoder, RecordEncodeOptions,
};

use super::{codecs, text};
use crate::batch::{
    self, Batch, BatchBuilder, BatchError, Batches, ControlType, RecordRef, Stamp, WireHeaders,
};
use crate::compression::{Codec, Compressor, Decompressor};

/// A batch at offset 100 of `count` records, the n-th with time `1000 + n`.
pub(super) fn numbered(count: i64, codec: Codec) -> Vec<u8> {
    let mut builder = BatchBuilder::new(Vec::new());
    let mut buffer = Vec::new();
    let headers = WireHeaders::encode([(&b"trace"[..], Some(&b"on"[..]))], &mut buffer);
    for number in 0..count {
        builder.append(1000 + number, Some(&number.to_be_bytes()), Some(b"value"), headers);
    }
    let mut bytes = Vec::new();
    batch::compress(&builder.finish(), codec, &mut Compressor::default(), &mut bytes).unwrap();
    batch::stamp(&mut bytes, Stamp::NONE);
    batch::place(&mut bytes, 100, 4);
    bytes
}

fn first(bytes: &[u8]) -> Batch<'_> {
    Batches::new(bytes).next().unwrap().unwrap()
}

fn records(bytes: &[u8]) -> Result<Vec<RecordRef<'_>>, BatchError> {
    first(bytes).records(&bytes[batch::HEADER_LENGTH..]).collect()
}

#[test]
fn batches_agree_with_kafka_protocol_in_both_directions() {
    let random = &mut Rng::with_seed(5);
    let text = text(20_000);
    for round in 0..100 {
        let part = |random: &mut Rng| {
            let length = *random.choice(&[0, 1, 63, 64, 300, 8191, 8192, 20_000]).unwrap();
            (random.u8(..5) > 0).then(|| &text[..length])
        };
        let mut builder = BatchBuilder::new(b"left over".to_vec());
        let mut written = Vec::new();
        for _ in 0..random.usize(1..80) {
            let timestamp = (1 << 40) + (random.i64(-1 << 30..1 << 30) >> random.u8(..31));
            let names = &[&b""[..], b"a", b"b"][..random.usize(..4)];
            let headers: Vec<_> = names.iter().map(|name| (*name, part(random))).collect();
            let (key, value, mut buffer) = (part(random), part(random), Vec::new());
            let wire = WireHeaders::encode(headers.iter().copied(), &mut buffer);
            let bound = builder.len() + batch::record_size_bound(key, value, wire);
            builder.append(timestamp, key, value, wire);
            assert!(builder.len() <= bound);
            written.push((timestamp, key, value, headers));
        }
        let mut bytes = builder.finish();
        let transactional = round % 2 == 0;
        let stamp = Stamp { producer_id: 9, producer_epoch: 2, base_sequence: 40, transactional };
        batch::stamp(&mut bytes, Stamp { transactional: true, ..Stamp::NONE });
        batch::stamp(&mut bytes, stamp);
        batch::place(&mut bytes, 100, 4);
        let latest = written.iter().map(|record| record.0).max().unwrap();
        assert_eq!(first(&bytes).max_timestamp(), latest);

        let theirs = RecordBatchDecoder::decode(&mut Bytes::from(bytes)).unwrap().records;
        let seen = theirs.iter().zip(0..).map(|(record, index)| {
            assert_eq!((record.offset, record.sequence), (100 + i64::from(index), 40 + index));
            assert_eq!((record.producer_id, record.producer_epoch), (9, 2));
            assert_eq!((record.transactional, record.partition_leader_epoch), (transactional, 4));
            let headers = record.headers.iter().map(|(k, v)| (k.as_bytes(), v.as_deref()));
            (record.timestamp, record.key.as_deref(), record.value.as_deref(), headers.collect())
        });
        assert!(seen.eq(written.iter().cloned()));

        let mut back = BytesMut::new();
        let options = RecordEncodeOptions { version: 2, compression: Compression::None };
        RecordBatchEncoder::encode(&mut back, &theirs, &options).unwrap();
        let batch = first(&back);
        batch.check_crc().unwrap();
        assert_eq!((batch.producer_id(), batch.producer_epoch()), (9, 2));
        assert_eq!((batch.base_sequence(), batch.leader_epoch()), (40, 4));
        assert_eq!((batch.count(), batch.is_transactional()), (written.len(), transactional));
        assert_eq!(batch.next_offset(), 100 + written.len() as i64);
        let read = records(&back).unwrap().into_iter().zip(100..).map(|(record, offset)| {
            assert_eq!(record.offset, offset);
            (record.timestamp, record.key, record.value, record.headers.iter().collect())
        });
        assert!(read.eq(written.iter().cloned()));
    }
}

#[test]
fn duplicate_null_and_empty_headers_keep_their_order() {
    let headers = [(&b"k"[..], Some(&b"1"[..])), (b"k", None), (b"k", Some(b""))];
    let mut buffer = Vec::new();
    let mut builder = BatchBuilder::new(Vec::new());
    builder.append(0, None, Some(b""), WireHeaders::encode(headers, &mut buffer));
    let bytes = builder.finish();
    let expected = b"\x20\0\0\0\x01\0\x06\x02k\x021\x02k\x01\x02k\0";
    assert_eq!(bytes[batch::HEADER_LENGTH..], *expected);
    assert!(records(&bytes).unwrap()[0].headers.iter().eq(headers));
}

#[test]
fn a_partial_batch_ends_a_fetch_quietly() {
    let one = numbered(3, Codec::None);
    let two = one.repeat(2);
    for length in 0..=two.len() {
        let mut batches = Batches::new(&two[..length]);
        assert_eq!(batches.by_ref().map(Result::unwrap).count(), length / one.len());
        assert_eq!(batches.remainder().len(), length % one.len());
    }
}

#[test]
fn old_message_formats_are_named() {
    for version in [0, 1] {
        // Shorter than a v2 header, so it must not pass for a partial batch.
        let message = [&7i64.to_be_bytes()[..], &14i32.to_be_bytes(), &[0; 4], &[version], &[0; 9]];
        let error = Batches::new(&message.concat()).next().unwrap().unwrap_err();
        assert_eq!(error, BatchError::Format { offset: 7, version });
        assert!(error.to_string().contains(&format!("message format v{version}")));
    }
}

#[test]
fn log_append_time_replaces_every_timestamp() {
    let mut bytes = numbered(3, Codec::None);
    let times = |bytes: &[u8]| -> Vec<_> {
        records(bytes).unwrap().iter().map(|record| record.timestamp).collect()
    };
    assert_eq!(times(&bytes), [1000, 1001, 1002]);
    bytes[22] |= 8;
    bytes[35..43].copy_from_slice(&5000i64.to_be_bytes());
    assert_eq!(times(&bytes), [5000; 3]);
}

#[test]
fn a_compacted_batch_keeps_its_next_offset() {
    for count in [0, 2] {
        let mut bytes = numbered(count, Codec::None);
        bytes[23..27].copy_from_slice(&9i32.to_be_bytes());
        assert_eq!(records(&bytes).unwrap().len(), count as usize);
        assert_eq!(first(&bytes).next_offset(), 110);
    }
}

#[test]
fn a_count_that_disagrees_with_the_records_is_an_error() {
    for count in [2, 4] {
        let mut bytes = numbered(3, Codec::None);
        bytes[60] = count;
        assert!(matches!(records(&bytes), Err(BatchError::Malformed { offset: 100, .. })));
    }
}

#[test]
fn the_crc_covers_every_byte_after_it() {
    let intact = numbered(2, Codec::None);
    for at in 27..intact.len() {
        let mut bytes = intact.clone();
        bytes[at] ^= 1;
        assert_eq!(first(&bytes).check_crc(), Err(BatchError::Checksum { offset: 100 }));
    }
}

#[test]
fn transaction_markers_are_told_apart() {
    for (kind, expected) in [(0, ControlType::Abort), (1, ControlType::Commit)] {
        let mut builder = BatchBuilder::new(Vec::new());
        builder.append(0, Some(&[0, 0, 0, kind]), Some(&[0; 6]), WireHeaders::EMPTY);
        let mut bytes = builder.finish();
        assert_eq!(first(&bytes).control_type(), Ok(None));
        bytes[22] |= 0x30;
        assert_eq!(first(&bytes).control_type(), Ok(Some(expected)));
    }
}

#[test]
fn the_steady_state_allocates_nothing_per_record() {
    let (mut compressor, mut decompressor) = (Compressor::default(), Decompressor::default());
    let (mut plain, mut compressed, mut scratch) = (Vec::new(), Vec::new(), Vec::new());
    let text = text(100_000);
    for codec in codecs() {
        let mut round_trip = || {
            let mut builder = BatchBuilder::new(std::mem::take(&mut plain));
            for value in text.chunks(100) {
                builder.append(0, None, Some(value), WireHeaders::EMPTY);
            }
            plain = builder.finish();
            batch::compress(&plain, codec, &mut compressor, &mut compressed).unwrap();
            batch::stamp(&mut compressed, Stamp::NONE);
            let batch = first(&compressed);
            assert_eq!((batch.codec(), batch.check_crc()), (codec, Ok(())));
            let payload = batch.payload(&mut decompressor, &mut scratch, 1 << 20).unwrap();
            let values = batch.records(payload).map(|record| record.unwrap().value.unwrap());
            assert!(values.eq(text.chunks(100)));
        };
        round_trip();
        round_trip();
        let allocations = allocation_counter::measure(round_trip).count_total;
        // These two set up a stream for each batch.
        let allowed = if matches!(codec, Codec::Gzip | Codec::Zstd) { 20 } else { 0 };
        assert!(allocations <= allowed, "{codec}: {allocations} allocations for 1000 records");
    }
}
