//! The method of `kajaq bench latency`, on a topic of one partition.
//!
//! Record n is due n / RATE seconds after the start, however late the producer runs, and its latency
//! counts from then. So a stall counts against every record that should have been sent.

use std::thread;
use std::time::{Duration, Instant};

use peer_common::{Outcome, Task, finish};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::message::{Header, Headers, OwnedHeaders};
use rdkafka::producer::BaseRecord;
use rdkafka::{Message, Offset, TopicPartitionList};

use crate::clients::{Writer, consumer, producer, receive, send};

/// Records a second. One second's worth comes first, and is left out.
const RATE: usize = 10_000;
/// As long as the name of kajaq's header, which also holds 16 bytes.
const STAMP: &str = "peers-stamp";

pub fn run(task: &Task) -> Outcome {
    let (consumer, producer, values) = (consumer(task)?, producer(task, "0")?, task.values()?);
    let mut partitions = TopicPartitionList::new();
    partitions.add_partition_offset(&task.output, 0, Offset::Offset(0))?;
    consumer.assign(&partitions)?;
    let round = |records| {
        let start = Instant::now();
        thread::scope(|scope| {
            scope.spawn(|| write(&producer, &task.output, &values, start, records));
            read(&consumer, start, records)
        })
    };
    round(RATE)?;
    let mut latencies = round(task.records)?;
    latencies.sort();
    let count = latencies.len();
    let at = |share: f64| latencies[(share * count as f64).ceil() as usize - 1].as_secs_f64() * 1e3;
    let [p50, p99, p999] = [0.5, 0.99, 0.999].map(at);
    println!(
        r#"{{"records":{count},"latency_p50_ms":{p50},"latency_p99_ms":{p99},"latency_p999_ms":{p999}}}"#
    );
    finish()
}

fn write(producer: &Writer, topic: &str, values: &[&[u8]], start: Instant, records: usize) {
    for (number, value) in (0..records as u128).zip(values.iter().cycle()) {
        thread::sleep(due(start, number).saturating_duration_since(Instant::now()));
        let stamp = Header { key: STAMP, value: Some(&number.to_be_bytes()) };
        let headers = OwnedHeaders::new_with_capacity(1).insert(stamp);
        send(producer, BaseRecord::to(topic).payload(*value).headers(headers))
            .expect("the record is queued");
    }
}

fn read(consumer: &BaseConsumer, start: Instant, records: usize) -> Outcome<Vec<Duration>> {
    let mut latencies = Vec::with_capacity(records);
    while latencies.len() < records {
        let message = receive(consumer)?;
        let arrived = Instant::now();
        let stamp = message.headers().and_then(|headers| headers.try_get(0)?.value);
        let number = u128::from_be_bytes(stamp.ok_or("a record has no stamp")?.try_into()?);
        latencies.push(arrived - due(start, number));
    }
    Ok(latencies)
}

fn due(start: Instant, number: u128) -> Instant {
    start + Duration::from_secs_f64(number as f64 / RATE as f64)
}
