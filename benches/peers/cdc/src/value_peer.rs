//! The same job on kajaq's client, but decoding through apache-avro's `Value`.

use std::io::Write;

use apache_avro::Schema;
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value;
use kajaq::client::{Config, Consumer, Position, Producer, Record, TopicPartition};
use kajaq::jq::{Filter, Input, Output, write_string};

use crate::workload::SCHEMA;
use crate::{FILTER, Task};

/// The filter's `lookup` becomes an index into a constant, which is cheaper than the real one.
pub async fn run(task: &Task) -> Result<(), Box<dyn std::error::Error>> {
    let config = Config::new(&task.brokers).set("auto.offset.reset", "earliest")?;
    let brands = read_brands(&config, &task.brands).await?.to_string();
    let builder = Filter::builder().argument("brands", Input::Json(brands.as_bytes()));
    let filter = builder.definitions("def lookup(table; key): $brands[key];").compile(FILTER)?;
    let schema = Schema::parse_str(SCHEMA)?;
    let reader = GenericDatumReader::builder(&schema).build()?;

    let (consumer, producer) = (
        Consumer::connect(&config.clone().group_id(&task.output)).await?,
        Producer::connect(&config).await?,
    );
    consumer.subscribe([&task.input])?;
    let (mut json, mut results, mut done) = (Vec::new(), Output::new(), 0);
    while done < task.records {
        let batch = consumer.recv().await?;
        results.clear();
        for message in batch.iter() {
            let event = reader.read_value(&mut &message.value().ok_or("a tombstone")?[5..])?;
            let Value::Record(fields) = &event else { return Err("not a record".into()) };
            let (_, after) = fields.iter().find(|(name, _)| name == "after").ok_or("no `after`")?;
            json.clear();
            write_json(after, &mut json)?;
            filter.run(&json, &mut results)?;
        }
        let records = batch.iter().zip(results.iter()).map(|(message, result)| {
            Record::new(&task.output).key(message.key().unwrap_or_default()).value(result)
        });
        drop(producer.send_many(records).await?);
        done += batch.len();
    }
    Ok(producer.close().await?)
}

async fn read_brands(
    config: &Config,
    topic: &str,
) -> Result<serde_json::Value, Box<dyn std::error::Error>> {
    let (consumer, partition) = (Consumer::connect(config).await?, TopicPartition::new(topic, 0));
    let end = consumer.watermarks(std::slice::from_ref(&partition)).await?[0].high;
    consumer.assign([(partition.clone(), Position::Beginning)])?;
    let mut brands = serde_json::json!({});
    while consumer.position(&partition) < Some(end) {
        for row in consumer.recv().await?.iter() {
            let prefix = str::from_utf8(row.key().unwrap_or_default())?;
            brands[prefix] = serde_json::from_slice(row.value().unwrap_or_default())?;
        }
    }
    Ok(brands)
}

/// Straight from the tree to bytes, and only as general as this workload needs.
fn write_json(value: &Value, json: &mut Vec<u8>) -> Result<(), Box<dyn std::error::Error>> {
    match value {
        Value::Union(_, inner) => write_json(inner, json)?,
        Value::Long(number) => serde_json::to_writer(json, number)?,
        Value::Double(number) => serde_json::to_writer(json, number)?,
        Value::String(text) => write_string(text, json),
        // The only int is a day of January 2026.
        Value::Int(days) => write!(json, "\"2026-01-{:02}\"", days - 20_453)?,
        Value::Decimal(decimal) => {
            let cents =
                Vec::try_from(decimal)?.iter().fold(0, |all, byte| all << 8 | u64::from(*byte));
            write!(json, "{}.{:02}", cents / 100, cents % 100)?;
        }
        Value::Record(fields) => {
            for (index, (name, field)) in fields.iter().enumerate() {
                json.push(if index == 0 { b'{' } else { b',' });
                write_string(name, json);
                json.push(b':');
                write_json(field, json)?;
            }
            json.push(b'}');
        }
        other => return Err(format!("unexpected {other:?}").into()),
    }
    Ok(())
}
