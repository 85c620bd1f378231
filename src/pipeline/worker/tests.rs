use std::collections::VecDeque;

use kajaq_protocol::batch::{self, BatchBuilder, Stamp, WireHeaders};
use kajaq_protocol::compression::{Codec, Compressor};
use kajaq_testcontainers::social::{FILTER, Posts};
use serde_json::{Value, json};

use super::*;
use crate::client::internal::{AssignmentId, Run};
use crate::pipeline::Pipeline;
use crate::pipeline::records::OffsetRange;
use crate::pipeline::source::KafkaRecords;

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

async fn unit(batches: Vec<u8>) -> WorkUnit {
    let run = Run::of(batches).await;
    let range = OffsetRange { id: AssignmentId(0), offsets: 0..run.next_offset() };
    WorkUnit::new(range, 0, Arc::new(KafkaRecords { run, attachment: None }), Instant::now())
}

/// Processes `unit` and all that it is divided into, in order, and checks that no offset is left out.
fn process_all(worker: &mut Worker, unit: WorkUnit) -> Vec<Processed> {
    let (mut waiting, mut all) = (VecDeque::from([unit]), Vec::<Processed>::new());
    while let Some(unit) = waiting.pop_front() {
        let (processed, Rest::Units(rest)) = worker.process(&unit, usize::MAX, Records::default())
        else {
            panic!("these processors wait for nothing")
        };
        assert_eq!(
            processed.range.offsets.start,
            all.last().map_or(0, |last| last.range.offsets.end)
        );
        rest.into_iter().rev().for_each(|unit| waiting.push_front(unit));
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
            let unit = unit(batch(0, codec, Posts::new(1).take(100))).await;
            let mut buffer = Records::default();
            // A unit that overruns its time slice is divided, which does allocate; the machine's
            // load decides that, so the quietest of several runs counts.
            let counts = (0..10).map(|_| {
                buffer.clear();
                let run = || {
                    buffer =
                        worker.process(&unit, usize::MAX, std::mem::take(&mut buffer)).0.results
                };
                let allocations = allocation_counter::measure(run).count_total;
                (allocations, buffer.len())
            });
            assert_eq!(counts.min(), Some((0, 100)), "{processors} with {codec:?}");
        }
    }
}

#[tokio::test]
async fn split_units_cover_every_offset_even_across_gaps() {
    let numbers = |count| (0..count).map(|n: i32| n.to_string());
    let batches =
        [batch(3, Codec::Lz4, numbers(40)), batch(100, Codec::None, numbers(20))].concat();
    let all = process_all(&mut worker(json!([{"split": {"size": 7}}])), unit(batches).await);
    assert_eq!(offsets(&all), (3..43).chain(100..120).collect::<Vec<_>>());
    assert!(all.iter().all(|processed| processed.results.len() <= 7));
    assert_eq!(all.last().unwrap().range.offsets.end, 120);
}

#[tokio::test]
async fn input_that_expands_is_taken_a_little_at_a_time() {
    let bytes = batch(0, Codec::Lz4, (0..100).map(|_| "x".repeat(100_000)));
    let all = process_all(&mut worker(json!([])), unit(bytes).await);
    assert_eq!(offsets(&all), (0..100).collect::<Vec<_>>());
    assert!(all.iter().all(|processed| processed.results.size() < MAX_RESULTS + 101_000));
}

#[tokio::test]
async fn a_damaged_batch_stops_after_the_sound_ones() {
    for processors in [json!([]), json!([{"split": {"size": 2}}])] {
        let mut bytes =
            [0, 5].map(|base| batch(base, Codec::None, (0..5).map(|n| n.to_string()))).concat();
        *bytes.last_mut().unwrap() ^= 1;
        let all = process_all(&mut worker(processors), unit(bytes).await);
        let last = all.last().unwrap();
        assert_eq!((offsets(&all), last.range.offsets.end), (vec![0, 1, 2, 3, 4], 5));
        assert!(last.failure.as_ref().unwrap().to_string().contains("orders[0]"));
    }
}

#[tokio::test]
async fn a_panic_in_a_filter_stops_the_pipeline_whatever_the_policy() {
    let config = json!({
        "input": {"stdin": {}},
        "pipeline": {"processors": [{"jq": {"query": "if . == 2 then _panic end"}}]},
        "output": {"stdout": {}},
        "errors": {"policy": "skip"},
    });
    let mut worker = Worker::new(Pipeline::from_yaml(&config.to_string()).unwrap().definition);
    let all =
        process_all(&mut worker, unit(batch(0, Codec::None, (0..5).map(|n| n.to_string()))).await);
    let last = all.last().unwrap();
    assert_eq!((offsets(&all), last.range.offsets.end), (vec![0, 1], 2));
    assert_eq!(last.failure.as_ref().unwrap().kind(), crate::pipeline::ErrorKind::Internal);
}
