//! `kajaq groups describe`

use std::collections::BTreeMap;
use std::fmt;

use kajaq::client::{Admin, Error, ErrorKind, OffsetAt, TopicPartition};
use serde::Serialize;

use crate::cli::listing::or_dash;
use crate::cli::table::{Table, printable};

#[derive(Serialize)]
pub(super) struct Description {
    name: String,
    state: String,
    protocol: String,
    assignor: String,
    /// The sum over the partitions whose lag is known.
    lag: i64,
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
    lag: Option<i64>,
    member: Option<String>,
}

/// Covers each partition that the group has an offset for, or that a member owns.
pub(super) async fn gather(admin: &Admin, group: &str) -> Result<Description, Error> {
    let found = admin.describe_group(group).await?;
    let mut rows = BTreeMap::<TopicPartition, Partition>::new();
    for commit in admin.group_offsets(group).await? {
        rows.entry(commit.partition().clone()).or_default().committed = Some(commit.offset());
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
    let ends = ends(admin, &rows.keys().cloned().collect::<Vec<_>>()).await?;
    let complete = |(name, row): (TopicPartition, Partition)| {
        let end = ends.get(&name).copied();
        let lag = end.zip(row.committed).map(|(end, committed)| (end - committed).max(0));
        Partition { topic: name.topic().to_owned(), partition: name.partition(), end, lag, ..row }
    };
    let partitions: Vec<_> = rows.into_iter().map(complete).collect();
    Ok(Description {
        name: found.id,
        state: found.state,
        protocol: found.protocol,
        assignor: found.assignor,
        lag: partitions.iter().filter_map(|row| row.lag).sum(),
        members,
        partitions,
    })
}

/// Leaves out the partitions that have no leader, and those of topics that are gone.
async fn ends(
    admin: &Admin,
    sorted: &[TopicPartition],
) -> Result<BTreeMap<TopicPartition, i64>, Error> {
    let mut led = Vec::new();
    for of_topic in sorted.chunk_by(|a, b| a.topic() == b.topic()) {
        match admin.describe_topic(of_topic[0].topic()).await {
            Err(error) if error.kind() == ErrorKind::UnknownTopic => {}
            topic => led.extend(
                topic?
                    .partitions
                    .into_iter()
                    .filter_map(|each| each.leader.map(|_| each.partition)),
            ),
        }
    }
    let ends = admin.list_offsets(&led, OffsetAt::End).await?;
    Ok(led.into_iter().zip(ends).collect())
}

impl fmt::Display for Description {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, state, protocol, assignor, lag, .. } = self;
        let assignor = if assignor.is_empty() { String::new() } else { format!(" ({assignor})") };
        let title = format!("group {name}: {state}, {protocol} protocol{assignor}, lag {lag}");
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
        let mut table = Table::new(["TOPIC", "PARTITION", "COMMITTED", "END", "LAG", "MEMBER"]);
        for Partition { topic, partition, committed, end, lag, member } in &self.partitions {
            let [committed, end, lag] = [*committed, *end, *lag].map(or_dash);
            table.push([
                topic,
                &partition.to_string(),
                &committed,
                &end,
                &lag,
                &or_dash(member.as_ref()),
            ]);
        }
        write!(formatter, "\n{table}")
    }
}
