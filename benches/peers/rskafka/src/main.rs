//! The benchmark's jobs, as fast as rskafka allows. It has no groups and no idempotence.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

use futures_util::future::try_join_all;
use futures_util::{StreamExt, stream};
use peer_common::{BATCH_BYTES, Outcome, Tally, Task, finish};
use rskafka::chrono::DateTime;
use rskafka::client::ClientBuilder;
use rskafka::client::partition::{Compression, PartitionClient, UnknownTopicHandling};
use rskafka::record::Record;

const MAX_IN_FLIGHT: usize = 5;
/// What a record takes in a batch beside its value, at most.
const RECORD_OVERHEAD: usize = 12;
/// What the other clients ask of one partition in one fetch.
const FETCH_BYTES: i32 = 1 << 20;

fn main() -> Outcome {
    let task = Task::from_arguments()?;
    if !task.properties.is_empty() {
        return Err("rskafka takes no properties".into());
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    match &*task.job {
        "produce" => runtime.block_on(produce(&task)),
        "consume" => runtime.block_on(consume(&task)),
        job => Err(format!("no job {job:?}").into()),
    }
}

/// Makes full batches itself, which spares the future for each record that `BatchProducer` needs.
async fn produce(task: &Task) -> Outcome {
    let compression = match &*task.codec {
        "none" => Compression::NoCompression,
        "lz4" => Compression::Lz4,
        "snappy" => Compression::Snappy,
        codec => return Err(format!("no codec {codec:?}").into()),
    };
    let partitions = partitions(task, &task.output).await?;
    let mut values = task.values()?.into_iter().cycle().take(task.records);
    let batches = std::iter::repeat_with(|| batch(&mut values)).take_while(|all| !all.is_empty());
    let mut deliveries = stream::iter(batches.zip(partitions.iter().cycle()))
        .map(|(records, partition)| partition.produce(records, compression))
        .buffer_unordered(MAX_IN_FLIGHT);
    while let Some(delivery) = deliveries.next().await {
        delivery?;
    }
    finish()
}

fn batch(values: &mut impl Iterator<Item = &'static [u8]>) -> Vec<Record> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    let timestamp = DateTime::UNIX_EPOCH + now;
    let (mut records, mut bytes) = (Vec::with_capacity(4096), 0);
    while bytes < BATCH_BYTES
        && let Some(value) = values.next()
    {
        bytes += value.len() + RECORD_OVERHEAD;
        let value = Some(value.to_vec());
        records.push(Record { key: None, value, headers: BTreeMap::new(), timestamp });
    }
    records
}

async fn consume(task: &Task) -> Outcome {
    let tally = RefCell::new(Tally::default());
    let partitions = partitions(task, &task.input).await?;
    try_join_all(partitions.iter().map(|partition| read_to_end(partition, &tally))).await?;
    tally.borrow().print();
    finish()
}

async fn read_to_end(partition: &PartitionClient, tally: &RefCell<Tally>) -> Outcome {
    let mut offset = 0;
    loop {
        let (records, end) = partition.fetch_records(offset, 1..FETCH_BYTES, 100).await?;
        let mut tally = tally.borrow_mut();
        for fetched in records {
            tally.add(fetched.record.value.as_deref());
            offset = fetched.offset + 1;
        }
        if offset >= end {
            return Ok(());
        }
    }
}

async fn partitions(task: &Task, topic: &str) -> Outcome<Vec<PartitionClient>> {
    let brokers = task.brokers.split(',').map(str::to_owned).collect();
    let client = ClientBuilder::new(brokers).build().await?;
    let found = client.list_topics().await?.into_iter().find(|each| each.name == topic);
    let numbers = found.ok_or("the topic does not exist")?.partitions.into_iter();
    let connect = |number| client.partition_client(topic, number, UnknownTopicHandling::Error);
    Ok(try_join_all(numbers.map(connect)).await?)
}
