//! Prints a topic as a member of a group, and leaves the group in good order on Ctrl-C.
//!
//! ```sh
//! cargo run --example consume -- localhost:9092 orders
//! ```

use kajaq::client::{Config, Consumer, Error, OffsetReset};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let mut arguments = std::env::args().skip(1);
    let brokers = arguments.next().unwrap_or_else(|| "localhost:9092".to_owned());
    let topic = arguments.next().unwrap_or_else(|| "orders".to_owned());

    let config = Config::new(&brokers).group_id("printer").offset_reset(OffsetReset::Earliest);
    let consumer = Consumer::connect(&config).await?;
    consumer.subscribe([topic])?;
    let mut interrupted = std::pin::pin!(tokio::signal::ctrl_c());
    loop {
        let batch = tokio::select! {
            batch = consumer.recv() => batch?,
            _ = &mut interrupted => return consumer.close().await,
        };
        for message in &batch {
            let value = message.value().unwrap_or_default();
            println!("{} {}: {}", batch.partition(), message.offset(), value.escape_ascii());
        }
        batch.mark_done();
    }
}
