//! `kajaq groups describe`

use std::collections::BTreeMap;
use std::fmt;

use kajaq::client::{Admin, Error, TopicPartition};
use serde::Serialize;

use crate::cli::lag::{Lag, LagMeter, by_partition};
use crate::cli::listing::{Notes, Report, or_dash};
use crate::cli::table::{Table, printable};
use crate::cli::units;

#[derive(Serialize)]
pub(super) struct Description {
    name: String,
    state: String,
    protocol: String,
    assignor: String,
    /// The sum over the partitions whose lag is known.
    lag: i64,
    /// The age of the oldest record that is not yet read.
    lag_ms: Option<i64>,
    members: Vec<Member>,
    partitions: Vec<Partition>,
}

#[derive(Serialize)]
struct Member {
    id: String,
    instance_id: Option<String>,
    client_id: String,
    host: String,
    partitions: usize,
}

#[derive(Default, Serialize)]
struct Partition {
    topic: String,
    partition: i32,
    committed: Option<i64>,
    end: Option<i64>,
    #[serde(flatten)]
    lag: Lag,
    member: Option<String>,
}

/// Covers each partition that the group has an offset for, or that a member owns.
pub(super) async fn gather(
    admin: &Admin,
    meter: &mut LagMeter<'_>,
    group: &str,
) -> Result<Report<Description>, Error> {
    let found = admin.describe_group(group).await?;
    let mut rows = BTreeMap::<TopicPartition, Partition>::new();
    let committed = [by_partition(admin.group_offsets(group).await?)];
    for (partition, offset) in &committed[0] {
        rows.entry(partition.clone()).or_default().committed = Some(*offset);
    }
    let mut members = Vec::new();
    for member in found.members {
        for partition in &member.assignment {
            rows.entry(partition.clone()).or_default().member = Some(member.id.clone());
        }
        members.push(Member {
            partitions: member.assignment.len(),
            id: member.id,
            instance_id: member.instance_id,
            client_id: member.client_id,
            host: member.host,
        });
    }
    let mut notes = Notes::default();
    meter.measure(&committed, rows.keys(), &mut notes).await?;
    let complete = |(name, row): (TopicPartition, Partition)| {
        let end = meter.end(&name);
        let lag = row.committed.map(|offset| meter.lag(&name, offset)).unwrap_or_default();
        Partition { topic: name.topic().to_owned(), partition: name.partition(), end, lag, ..row }
    };
    let partitions: Vec<_> = rows.into_iter().map(complete).collect();
    let total = Lag::total(partitions.iter().map(|row| row.lag));
    let data = Description {
        name: found.id,
        state: found.state,
        protocol: found.protocol,
        assignor: found.assignor,
        lag: total.lag.unwrap_or(0),
        lag_ms: total.lag_ms,
        members,
        partitions,
    };
    Ok(Report { text: data.to_string(), data, notes })
}

impl fmt::Display for Description {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, state, protocol, assignor, lag, .. } = self;
        let assignor = if assignor.is_empty() { String::new() } else { format!(" ({assignor})") };
        let mut title = format!("group {name}: {state}, {protocol} protocol{assignor}, lag {lag}");
        title.extend(self.lag_ms.map(|millis| format!(", {} behind", units::span(millis))));
        writeln!(formatter, "{}", printable(&title))?;
        if !self.members.is_empty() {
            let mut table = Table::new(["MEMBER", "INSTANCE", "CLIENT", "HOST", "PARTITIONS"]);
            for Member { id, instance_id, client_id, host, partitions } in &self.members {
                table.push([
                    id,
                    &or_dash(instance_id.as_ref()),
                    client_id,
                    host,
                    &partitions.to_string(),
                ]);
            }
            write!(formatter, "\n{table}")?;
        }
        let mut table =
            Table::new(["TOPIC", "PARTITION", "COMMITTED", "END", "LAG", "BEHIND", "MEMBER"]);
        for Partition { topic, partition, committed, end, lag, member } in &self.partitions {
            let [_, behind] = lag.cells();
            let [committed, end, lag] = [*committed, *end, lag.lag].map(or_dash);
            table.push([
                topic,
                &partition.to_string(),
                &committed,
                &end,
                &lag,
                &behind,
                &or_dash(member.as_ref()),
            ]);
        }
        write!(formatter, "\n{table}")
    }
}
