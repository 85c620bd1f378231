//! Decoding Protobuf, filtering it and writing JSON, on one core: our transcoder beside
//! prost-reflect's `DynamicMessage`. Both feed the same compiled filter.
//!
//! `cargo bench --bench protobuf`

use std::hint::black_box;
use std::time::{Duration, Instant};

use kajaq::jq::{Filter, Output};
use kajaq::pipeline::transcoder::{Format, Registry, Settings};
use prost_reflect::prost::Message;
use prost_reflect::{DynamicMessage, MessageDescriptor, SerializeOptions};
use serde_json::json;

/// A build without optimization only checks that the two agree.
const RECORDS: usize = if cfg!(debug_assertions) { 100 } else { 20_000 };
const PASSES: usize = 15;
const FILTER: &str = r#"select(.status == "PAID")
    | {id, customer: .customer.name, placed_at, skus: [.lines[].sku], channel: .labels.channel}"#;
const SCHEMA: &str = r#"syntax = "proto3";
import "google/protobuf/timestamp.proto";
message Order {
  enum Status { NEW = 0; PAID = 1; SHIPPED = 2; }
  message Customer { string name = 1; string email = 2; bool is_member = 3; }
  message Line { string sku = 1; int32 quantity = 2; double price = 3; }
  int64 id = 1;
  Status status = 2;
  Customer customer = 3;
  google.protobuf.Timestamp placed_at = 4;
  repeated Line lines = 5;
  map<string, string> labels = 6;
  repeated int32 coupons = 7;
  string note = 8;
}"#;

fn main() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("order.proto");
    std::fs::write(&path, SCHEMA).unwrap();
    let mut compiler = protox::Compiler::new([directory.path()]).unwrap();
    let order =
        compiler.open_file(&path).unwrap().descriptor_pool().get_message_by_name("Order").unwrap();
    let records = orders(&order);

    let settings = Settings { format: "protobuf", proto_file: Some(&path), ..Settings::default() };
    let mut decoder = Format::new(&settings, &Registry::default()).unwrap().decoder();
    let mut ours =
        |record: &[u8], json: &mut Vec<u8>| decoder.decode("", record, None, json).unwrap();
    let options = SerializeOptions::new().use_proto_field_name(true);
    let mut theirs = |record: &[u8], json: &mut Vec<u8>| {
        json.clear();
        let message = DynamicMessage::decode(order.clone(), record).unwrap();
        message.serialize_with_options(&mut serde_json::Serializer::new(json), &options).unwrap();
    };

    let filter = Filter::compile(FILTER).unwrap();
    let (mut quickest, mut outputs) = ([Duration::MAX; 2], [Output::new(), Output::new()]);
    for _ in 0..PASSES {
        quickest[0] = quickest[0].min(pass(&records, &mut ours, &filter, &mut outputs[0]));
        quickest[1] = quickest[1].min(pass(&records, &mut theirs, &filter, &mut outputs[1]));
    }
    assert!(!outputs[0].is_empty() && outputs[0].as_bytes() == outputs[1].as_bytes());

    let size = records.iter().map(Vec::len).sum::<usize>() / RECORDS;
    let [ours, theirs] = quickest.map(|time| time.as_secs_f64() * 1e9 / RECORDS as f64);
    println!("{RECORDS} orders of {size} bytes, the quickest of {PASSES} passes");
    println!("kajaq           {ours:6.0} ns per record");
    println!("DynamicMessage  {theirs:6.0} ns per record, {:.1} times as long", theirs / ours);
}

fn pass(
    records: &[Vec<u8>],
    decode: &mut impl FnMut(&[u8], &mut Vec<u8>),
    filter: &Filter,
    output: &mut Output,
) -> Duration {
    output.clear();
    let (mut json, start) = (Vec::new(), Instant::now());
    for record in records {
        decode(black_box(record), &mut json);
        filter.run(&json, output).unwrap();
    }
    start.elapsed()
}

fn orders(order: &MessageDescriptor) -> Vec<Vec<u8>> {
    let mut random = fastrand::Rng::with_seed(1);
    let one = |id: usize| {
        let count = random.usize(1..6);
        let line = |_| {
            let price = f64::from(random.u16(1..)) / 100.0;
            json!({"sku": format!("SKU-{}", random.u32(..)), "quantity": random.u8(1..9), "price": price})
        };
        let lines: Vec<_> = (0..count).map(line).collect();
        let name: String = (0..random.usize(6..20)).map(|_| random.alphabetic()).collect();
        let json = json!({
            "id": 7_000_000_000 + id as u64,
            "status": random.choice(["NEW", "PAID", "PAID", "SHIPPED"]),
            "customer": {"name": name, "email": format!("{name}@example.com"), "is_member": random.bool()},
            "placed_at": format!("2026-03-{:02}T12:00:{:02}.250Z", random.u8(1..29), random.u8(..60)),
            "lines": lines,
            "labels": {"channel": random.choice(["web", "app"]), "region": "eu-west"},
            "coupons": [random.u16(..), random.u16(..)],
            "note": "Leave it with the neighbour if nobody is at home",
        });
        DynamicMessage::deserialize(order.clone(), json).unwrap().encode_to_vec()
    };
    (0..RECORDS).map(one).collect()
}
