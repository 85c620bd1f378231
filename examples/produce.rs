//! Sends one record and waits for it, then sends many at once.
//!
//! `cargo run --example produce -- HOST:PORT TOPIC`

use kajaq::client::{Compression, Config, Header, Producer, Record};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [brokers, topic] = &arguments[..] else { return Err("usage: HOST:PORT TOPIC".into()) };
    let producer = Producer::connect(&Config::new(brokers).compression(Compression::Lz4)).await?;

    let headers = [Header::new("source", "example")];
    let record = Record::new(topic).key("order-1").value("paid").headers(&headers);
    // The first await queues the record, and the second waits for the broker.
    let receipt = producer.send(record).await?.await?;
    println!("written to partition {} at offset {:?}", receipt.partition, receipt.offset);

    let values: Vec<_> = (0..10_000).map(|number| format!(r#"{{"n":{number}}}"#)).collect();
    let records = values.iter().map(|value| Record::new(topic).value(value));
    producer.send_many(records).await?.await?;
    println!("{:#?}", producer.statistics());
    Ok(producer.close().await?)
}
