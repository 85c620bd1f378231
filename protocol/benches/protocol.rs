//! Batches, Produce and Fetch beside the kafka-protocol crate, and each codec, on social posts.
//!
//! Each figure is the fastest of many rounds, which is the one least disturbed by other work.

use std::hint::black_box;
use std::time::{Duration, Instant};

use bytes::{Bytes, BytesMut};
use kafka_protocol::messages as theirs;
use kafka_protocol::protocol::{Decodable, Encodable};
use kafka_protocol::records::{
    Compression, RecordBatchDecoder, RecordBatchEncoder, RecordEncodeOptions,
};
use kajaq_protocol::batch::{self, BatchBuilder, Batches, Stamp, WireHeaders};
use kajaq_protocol::compression::{Codec, Compressor, Decompressor};
use kajaq_protocol::messages::fetch::{FetchResponse, FetchableTopicResponse, PartitionData};
use kajaq_protocol::messages::produce::{PartitionProduceData, ProduceRequest, TopicProduceData};
use kajaq_protocol::{Message, Reader, Writer};
use kajaq_testcontainers::social::Posts;

/// About 1 MB, the default size of a batch.
const RECORDS: usize = 2000;
const PARTITIONS: i32 = 8;

fn main() {
    let posts: Vec<_> = Posts::new(1).take(RECORDS).collect();
    let batch = Bytes::from(build(&posts, Vec::new()));
    println!("{RECORDS} records of {} bytes on average\n", batch.len() / RECORDS);
    println!("{:44}{:>10}{:>16}", "", "kajaq", "kafka-protocol");
    batches(&posts, &batch);
    messages(&batch);
    println!(
        "\n{:8}{:>8}{:>22}{:>24}",
        "", "ratio", "compress, ns/record", "decompress, ns/record"
    );
    codecs(&batch);
}

fn batches(posts: &[String], batch: &Bytes) {
    let decoded = RecordBatchDecoder::decode(&mut batch.clone()).unwrap().records;
    let options = RecordEncodeOptions { version: 2, compression: Compression::None };
    let (mut buffer, mut their_buffer) = (Vec::new(), BytesMut::new());
    compare(
        "build a batch with its CRC, ns/record",
        RECORDS,
        || buffer = black_box(build(posts, std::mem::take(&mut buffer))),
        || {
            their_buffer.clear();
            RecordBatchEncoder::encode(&mut their_buffer, &decoded, &options).unwrap();
        },
    );
    assert_eq!(buffer, their_buffer, "both build the same bytes");
    compare(
        "read a batch with its CRC, ns/record",
        RECORDS,
        || {
            let ours = Batches::new(black_box(batch)).next().unwrap().unwrap();
            ours.check_crc().unwrap();
            for record in ours.records(&batch[batch::HEADER_LENGTH..]) {
                black_box(record.unwrap());
            }
        },
        || RecordBatchDecoder::decode(&mut batch.clone()).unwrap(),
    );
}

fn build(posts: &[String], buffer: Vec<u8>) -> Vec<u8> {
    let mut builder = BatchBuilder::new(buffer);
    for (post, number) in posts.iter().zip(0i64..) {
        let (time, key) = (1_700_000_000_000 + number / 100, number.to_be_bytes());
        builder.append(time, Some(&key), Some(post.as_bytes()), WireHeaders::EMPTY);
    }
    let mut bytes = builder.finish();
    let stamp = Stamp { producer_id: 1, producer_epoch: 0, base_sequence: 0, transactional: false };
    batch::stamp(&mut bytes, stamp);
    bytes
}

fn messages(batch: &Bytes) {
    let partition = |index| PartitionProduceData { index, records: Some(batch.clone()) };
    let partition_data = (0..PARTITIONS).map(partition).collect();
    let topic_data = vec![TopicProduceData { partition_data, ..Default::default() }];
    let request = ProduceRequest { topic_data, ..Default::default() };
    let wire = encode(&request, 13).concat();
    let their_request = theirs::ProduceRequest::decode(&mut Bytes::from(wire), 13).unwrap();
    let mut their_buffer = BytesMut::new();
    compare(
        "encode a Produce of 8 batches, ns",
        1,
        || encode(&request, 13),
        || {
            their_buffer.clear();
            their_request.encode(&mut their_buffer, 13).unwrap();
        },
    );

    let partition = PartitionData { records: Some(batch.clone()), ..Default::default() };
    let partitions = vec![partition; PARTITIONS as usize];
    let responses = vec![FetchableTopicResponse { partitions, ..Default::default() }];
    let wire = Bytes::from(encode(&FetchResponse { responses, ..Default::default() }, 17).concat());
    compare(
        "decode a Fetch of 8 batches, ns",
        1,
        || FetchResponse::decode(&mut Reader::new(wire.clone(), true), 17).unwrap(),
        || theirs::FetchResponse::decode(&mut wire.clone(), 17).unwrap(),
    );
}

fn encode(message: &impl Message, version: i16) -> Vec<Bytes> {
    let mut writer = Writer::new(true);
    message.encode(&mut writer, version);
    writer.finish().unwrap()
}

fn codecs(plain: &[u8]) {
    let (mut compressor, mut decompressor) = (Compressor::default(), Decompressor::default());
    let (mut bytes, mut scratch) = (Vec::new(), Vec::new());
    for codec in Codec::ALL.into_iter().skip(1).filter(|codec| codec.is_available()) {
        let compress =
            time(RECORDS, || batch::compress(plain, codec, &mut compressor, &mut bytes).unwrap());
        let batch = Batches::new(&bytes).next().unwrap().unwrap();
        let decompress = time(RECORDS, || {
            batch.payload(&mut decompressor, &mut scratch, usize::MAX).unwrap().len()
        });
        assert!(scratch == plain[batch::HEADER_LENGTH..]);
        let ratio = plain.len() as f64 / bytes.len() as f64;
        println!("{:8}{ratio:8.2}{compress:22.0}{decompress:24.0}", codec.name());
    }
}

fn compare<A, B>(what: &str, items: usize, ours: impl FnMut() -> A, theirs: impl FnMut() -> B) {
    println!("{what:44}{:10.0}{:16.0}", time(items, ours), time(items, theirs));
}

/// Nanoseconds per item.
fn time<T>(items: usize, mut work: impl FnMut() -> T) -> f64 {
    let (start, mut best) = (Instant::now(), Duration::MAX);
    while start.elapsed() < Duration::from_millis(500) {
        let round = Instant::now();
        black_box(work());
        best = best.min(round.elapsed());
    }
    best.as_nanos() as f64 / items as f64
}
