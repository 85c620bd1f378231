//! Prints the last hour of a topic, with no group, and stops at its present end.
//!
//! ```sh
//! cargo run --example replay -- localhost:9092 orders
//! ```

use std::time::{Duration, SystemTime};

use kajaq::client::{Config, Consumer, Position};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let brokers = arguments.next().unwrap_or_else(|| "localhost:9092".to_owned());
    let topic = arguments.next().unwrap_or_else(|| "orders".to_owned());
    let since =
        (SystemTime::UNIX_EPOCH.elapsed()? - Duration::from_secs(3600)).as_millis().try_into()?;

    let consumer = Consumer::connect(&Config::new(&brokers)).await?;
    let partitions = consumer.partitions(&topic).await?;
    let ends = consumer.watermarks(&partitions).await?;
    consumer
        .assign(partitions.iter().map(|partition| (partition.clone(), Position::Time(since))))?;

    // A log may end in a transaction's marker, which moves the position but is no record.
    while partitions
        .iter()
        .zip(&ends)
        .any(|(partition, end)| consumer.position(partition) < Some(end.stable))
    {
        let Ok(batch) = tokio::time::timeout(Duration::from_millis(100), consumer.recv()).await
        else {
            continue;
        };
        for message in &batch? {
            let value = message.value().unwrap_or_default();
            println!("{}: {}", message.timestamp(), value.escape_ascii());
        }
    }
    Ok(consumer.close().await?)
}
