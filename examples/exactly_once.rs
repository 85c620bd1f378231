//! Copies a topic in upper case, so that each record shows once whatever crashes.
//!
//! `cargo run --example exactly_once -- HOST:PORT FROM TO`

use kajaq::client::{Batch, Commit, Config, Consumer, Error, ErrorKind, OffsetReset};
use kajaq::client::{GroupMetadata, Position, Producer, Record};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [brokers, from, to] = &arguments[..] else { return Err("usage: HOST:PORT FROM TO".into()) };
    let name = format!("upper-{from}");
    let config = Config::new(brokers).group_id(&name).offset_reset(OffsetReset::Earliest);
    let consumer = Consumer::connect(&config.clone().auto_commit(false)).await?;
    // Each running copy of this program needs an id of its own.
    let producer = Producer::connect(&config.transactional_id(&name)).await?;
    producer.init_transactions().await?;
    consumer.subscribe([from])?;
    loop {
        let batch = consumer.recv().await?;
        // Taken with the batch, so that the broker refuses it if the partition moves meanwhile.
        // With none, this member is out of the group and has lost the partition already.
        let Some(group) = consumer.group_metadata() else { continue };
        match copy(&producer, &batch, &group, to).await {
            Err(error) if error.kind() == ErrorKind::AbortRequired => {
                eprintln!("starting over: {error}");
                producer.abort_transaction().await?;
                // This fails only if the partition has gone to another member, which will redo it.
                let _ = consumer.seek(batch.partition(), Position::Committed);
            }
            outcome => outcome?,
        }
    }
}

async fn copy(
    producer: &Producer,
    batch: &Batch,
    group: &GroupMetadata,
    to: &str,
) -> Result<(), Error> {
    producer.begin_transaction().await?;
    for message in batch {
        let upper = message.value().map(<[u8]>::to_ascii_uppercase);
        producer.send(Record::new(to).key_and_value(message.key(), upper.as_deref())).await?;
    }
    let done = Commit::new(batch.partition().clone(), batch.next_offset());
    producer.send_offsets(&[done], group).await?;
    producer.commit_transaction().await
}
