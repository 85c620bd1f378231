//! The open transactions at which `read_committed` consumers of a topic stop.

use kajaq::client::{Admin, Error, TopicPartition};
use serde::Serialize;

use crate::cli::listing::{Notes, or_dash};
use crate::cli::table::Table;
use crate::cli::units;

#[derive(Serialize)]
pub(super) struct OpenTransaction {
    partition: i32,
    first_offset: i64,
    producer_id: i64,
    /// None if no coordinator that may be asked knows the producer.
    transactional_id: Option<String>,
    open_ms: Option<i64>,
    timeout_ms: Option<i64>,
}

pub(super) async fn open_in(
    admin: &Admin,
    partitions: &[&TopicPartition],
    notes: &mut Notes,
) -> Result<Vec<OpenTransaction>, Error> {
    let mut open = Vec::new();
    for partition in partitions {
        open.extend(admin.describe_producers(partition).await?.iter().filter_map(|producer| {
            Some(OpenTransaction {
                partition: partition.partition(),
                first_offset: producer.transaction_start?,
                producer_id: producer.id,
                transactional_id: None,
                open_ms: None,
                timeout_ms: None,
            })
        }));
    }
    open.sort_by_key(|each| (each.partition, each.first_offset));
    if !open.is_empty() {
        notes.optional("transactional ids are", name_owners(admin, &mut open).await);
    }
    Ok(open)
}

async fn name_owners(admin: &Admin, open: &mut [OpenTransaction]) -> Result<(), Error> {
    for listed in admin.list_transactions().await? {
        if !open.iter().any(|each| each.producer_id == listed.producer_id) {
            continue;
        }
        let found = admin.describe_transaction(&listed.id).await?;
        for each in open.iter_mut().filter(|each| each.producer_id == listed.producer_id) {
            each.transactional_id = Some(found.id.clone());
            each.open_ms = found.start_time.map(units::age);
            each.timeout_ms = Some(found.timeout.as_millis() as i64);
        }
    }
    Ok(())
}

pub(super) fn text(open: &[OpenTransaction]) -> String {
    let mut table =
        Table::new(["PARTITION", "OFFSET", "PRODUCER", "OPEN FOR", "TIMEOUT", "TRANSACTIONAL ID"]);
    for each in open {
        table.push([
            each.partition.to_string(),
            each.first_offset.to_string(),
            each.producer_id.to_string(),
            or_dash(each.open_ms.map(units::span)),
            or_dash(each.timeout_ms.map(units::span)),
            or_dash(each.transactional_id.as_ref()),
        ]);
    }
    format!("read_committed consumers stop at these open transactions:\n{table}")
}
