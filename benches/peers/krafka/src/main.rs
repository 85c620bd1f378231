//! The benchmark's jobs, as fast as krafka allows.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use bytes::{Bytes, BytesMut};
use krafka::auth::{AuthConfig, TlsConfig};
use krafka::consumer::{AutoOffsetReset, Consumer, IsolationLevel};
use krafka::producer::{Acks, DeliveryHandle, Producer};
use krafka::{Compression, ConsumerRecord, Kafka, Record};
use peer_common::{
    BATCH_BYTES, COMMIT_INTERVAL, Outcome, PATIENCE, Tally, Task, events, finish, social,
};

/// More records than the producer's buffer holds, so that the buffer is what makes a sender wait.
const MAX_UNCHECKED: usize = 100_000;
/// Results are cut from blocks of this size, which spares an allocation for each.
const BLOCK_BYTES: usize = 64 << 10;

fn main() -> Outcome {
    let task = Task::from_arguments()?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    match &*task.job {
        "pipeline" => runtime.block_on(pipeline(&task, social::reshape)),
        "events" => runtime.block_on(pipeline(&task, events::reshape)),
        "produce" => runtime.block_on(produce(&task)),
        "consume" => runtime.block_on(consume(&task)),
        job => Err(format!("no job {job:?}").into()),
    }
}

async fn pipeline(task: &Task, reshape: impl Fn(&[u8], &mut Vec<u8>) -> Outcome) -> Outcome {
    let (mut writer, consumer) = (Writer::connect(task).await?, subscribe(task).await?);
    let (mut output, mut block) = (Vec::new(), BytesMut::new());
    let (mut count, mut last_commit) = (0, Instant::now());
    while count < task.records {
        for input in receive(&consumer).await? {
            reshape(input.value.as_deref().unwrap_or_default(), &mut output)?;
            if block.capacity() < output.len() {
                block.reserve(BLOCK_BYTES);
            }
            block.extend_from_slice(&output);
            let mut record = Record::new(&task.output, block.split()).timestamp(input.timestamp);
            (record.key, record.headers) = (input.key, input.headers);
            writer.send(record).await?;
            count += 1;
        }
        if count >= task.records || last_commit.elapsed() > COMMIT_INTERVAL {
            writer.flush().await?;
            consumer.commit().await?;
            last_commit = Instant::now();
        }
    }
    finish()
}

async fn produce(task: &Task) -> Outcome {
    let mut writer = Writer::connect(task).await?;
    for value in task.values()?.into_iter().cycle().take(task.records) {
        writer.send(Record::new(&task.output, Bytes::from_static(value))).await?;
    }
    writer.flush().await?;
    finish()
}

async fn consume(task: &Task) -> Outcome {
    let (consumer, mut tally) = (subscribe(task).await?, Tally::default());
    while tally.records < task.records {
        receive(&consumer).await?.iter().for_each(|record| tally.add(record.value.as_deref()));
    }
    consumer.commit().await?;
    tally.print();
    finish()
}

async fn connect(task: &Task) -> Outcome<Kafka> {
    let mut builder = Kafka::builder(&task.brokers);
    for property in &task.properties {
        let path = property.strip_prefix("ssl.ca.location=");
        let path = path.ok_or("krafka takes no property but ssl.ca.location")?;
        builder = builder.security(AuthConfig::ssl(TlsConfig::new().with_ca_cert(path)));
    }
    Ok(builder.connect().await?)
}

/// On connections of its own: on shared ones, produce requests would wait behind fetches.
async fn subscribe(task: &Task) -> Outcome<Consumer> {
    let kafka = connect(task).await?;
    let builder = kafka
        .consumer(&task.group)
        .auto_offset_reset(AutoOffsetReset::Earliest)
        .enable_auto_commit(false)
        .isolation_level(IsolationLevel::ReadCommitted)
        .max_poll_records(10_000)
        // What a fetch brings beyond this is fetched again.
        .max_buffered_records(100_000)
        .metrics_push(false);
    let consumer = builder.build().await?;
    consumer.subscribe([&task.input]).await?;
    Ok(consumer)
}

async fn receive(consumer: &Consumer) -> Outcome<Vec<ConsumerRecord>> {
    let start = Instant::now();
    while start.elapsed() < PATIENCE {
        let records = consumer.poll(Duration::from_secs(1)).await?;
        if !records.is_empty() {
            return Ok(records);
        }
    }
    Err("no record came".into())
}

/// A producer with its deliveries, which alone tell of a failure.
struct Writer {
    producer: Producer,
    unchecked: VecDeque<DeliveryHandle>,
}

impl Writer {
    async fn connect(task: &Task) -> Outcome<Self> {
        let compression = match &*task.codec {
            "none" => Compression::None,
            "lz4" => Compression::Lz4,
            "snappy" => Compression::Snappy,
            codec => return Err(format!("no codec {codec:?}").into()),
        };
        let kafka = connect(task).await?;
        let builder = kafka
            .producer()
            .acks(Acks::All)
            .idempotent(true)
            .compression(compression)
            .linger(Duration::from_millis(5))
            .batch_size(BATCH_BYTES)
            .metrics_push(false);
        Ok(Self { producer: builder.build().await?, unchecked: VecDeque::new() })
    }

    async fn send(&mut self, record: Record) -> Outcome {
        self.unchecked.push_back(self.producer.enqueue(record).await?);
        self.check_all_but(MAX_UNCHECKED).await
    }

    async fn flush(&mut self) -> Outcome {
        self.producer.flush().await?;
        self.check_all_but(0).await
    }

    async fn check_all_but(&mut self, newest: usize) -> Outcome {
        while self.unchecked.len() > newest
            && let Some(delivery) = self.unchecked.pop_front()
        {
            let _acknowledged = delivery.await?;
        }
        Ok(())
    }
}
