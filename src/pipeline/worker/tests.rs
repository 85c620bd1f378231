use std::collections::VecDeque;

use kajaq_protocol::batch::{self, BatchBuilder, Stamp, WireHeaders};
use kajaq_protocol::compression::{Codec, Compressor};
use kajaq_testcontainers::social::{FILTER, Posts};
use serde_json::{Value, json};

use super::*;
use crate::client::internal::Run;
use crate::pipeline::Pipeline;
use crate::pipeline::schedule::LaneId;

fn worker(processors: Value) -> Worker {
    let config = json!({
        "input": {"stdin": {}},
        "pipeline": {"threads": 2, "processors": processors},
        "output": {"stdout": {}},
    });
    Worker::new(Pipeline::from_yaml(&config.to_string()).unwrap().definition)
}

fn batch(base_offset: i64, codec: Codec, values: impl Iterator<Item = String>) -> Vec<u8> {
    let mut wire = Vec::new();
    let headers = WireHeaders::encode([(&b"trace"[..], Some(&b"abc"[..]))], &mut wire);
    let mut builder = BatchBuilder::new(Vec::new());
    values.for_each(|value| builder.append(0, Some(b"key"), Some(value.as_bytes()), headers));
    let mut bytes = Vec::new();
    batch::compress(&builder.finish(), codec, &mut Compressor::default(), &mut bytes).unwrap();
    batch::stamp(&mut bytes, Stamp::NONE);
    batch::place(&mut bytes, base_offset, 0);
    bytes
}

async fn piece(batches: Vec<u8>) -> Piece {
    let run = Run::of(batches).await;
    let ticket = Ticket { lane: LaneId(0), span: 0..run.next_offset() };
    Piece { ticket, input: 0, source: Source::Kafka(run), admitted: Instant::now(), unpacked: None }
}

/// Processes `piece` and all that it is divided into, in order, and checks that no offset is left out.
fn process_all(worker: &mut Worker, piece: Piece) -> Vec<Processed> {
    let (mut waiting, mut all) = (VecDeque::from([piece]), Vec::<Processed>::new());
    while let Some(piece) = waiting.pop_front() {
        let (processed, rest) = worker.process(&piece, Records::default());
        assert_eq!(processed.ticket.span.start, all.last().map_or(0, |last| last.ticket.span.end));
        rest.into_iter().rev().for_each(|piece| waiting.push_front(piece));
        all.push(processed);
    }
    all
}

fn offsets(all: &[Processed]) -> Vec<i64> {
    all.iter().flat_map(|processed| processed.results.iter().map(|result| result.offset)).collect()
}

#[tokio::test]
async fn a_warm_worker_allocates_nothing() {
    let parts = json!({"jq": {
        "query": "{text: .content.text, key: $key, trace: header(\"trace\")}",
        "key": "$offset",
        "topic": "\"posts\"",
        "headers": "$headers",
        "timestamp": "$input.content.created_at",
        "tombstone": ".text == null",
    }});
    for processors in
        [json!([]), json!([{"jq": {"query": FILTER}}]), json!([{"jq": {"query": FILTER}}, parts])]
    {
        for codec in [Codec::None, Codec::Lz4] {
            let mut worker = worker(processors.clone());
            let piece = piece(batch(0, codec, Posts::new(1).take(100))).await;
            let mut buffer = Records::default();
            // A piece that overruns its time slice is divided, which does allocate; the machine's
            // load decides that, so the quietest of several runs counts.
            let counts = (0..10).map(|_| {
                buffer.clear();
                let run = || buffer = worker.process(&piece, std::mem::take(&mut buffer)).0.results;
                let allocations = allocation_counter::measure(run).count_total;
                (allocations, buffer.len())
            });
            assert_eq!(counts.min(), Some((0, 100)), "{processors} with {codec:?}");
        }
    }
}

#[tokio::test]
async fn split_pieces_cover_every_offset_even_across_gaps() {
    let numbers = |count| (0..count).map(|n: i32| n.to_string());
    let batches =
        [batch(3, Codec::Lz4, numbers(40)), batch(100, Codec::None, numbers(20))].concat();
    let all = process_all(&mut worker(json!([{"split": {"size": 7}}])), piece(batches).await);
    assert_eq!(offsets(&all), (3..43).chain(100..120).collect::<Vec<_>>());
    assert!(all.iter().all(|processed| processed.results.len() <= 7));
    assert_eq!(all.last().unwrap().ticket.span.end, 120);
}

#[tokio::test]
async fn input_that_expands_is_taken_a_little_at_a_time() {
    let bytes = batch(0, Codec::Lz4, (0..100).map(|_| "x".repeat(100_000)));
    let all = process_all(&mut worker(json!([])), piece(bytes).await);
    assert_eq!(offsets(&all), (0..100).collect::<Vec<_>>());
    assert!(all.iter().all(|processed| processed.results.size() < MAX_RESULTS + 101_000));
}

#[tokio::test]
async fn a_damaged_batch_halts_after_the_sound_ones() {
    for processors in [json!([]), json!([{"split": {"size": 2}}])] {
        let mut bytes =
            [0, 5].map(|base| batch(base, Codec::None, (0..5).map(|n| n.to_string()))).concat();
        *bytes.last_mut().unwrap() ^= 1;
        let all = process_all(&mut worker(processors), piece(bytes).await);
        let last = all.last().unwrap();
        assert_eq!((offsets(&all), last.ticket.span.end), (vec![0, 1, 2, 3, 4], 5));
        assert!(last.halt.as_ref().unwrap().to_string().contains("orders[0]"));
    }
}
