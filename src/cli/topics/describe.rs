//! `kajaq topics describe`

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use kajaq::client::{
    Admin, Error, ErrorKind, OffsetAt, PartitionDescription, Resource, TopicDescription,
    TopicPartition,
};
use serde::Serialize;
use tokio::time::{Instant, sleep_until};

use super::transactions::{self, OpenTransaction};
use crate::cli::listing::{Listing, Notes, Report, or_dash, with_admin};
use crate::cli::offsets::{self, Offsets};
use crate::cli::session::notify;
use crate::cli::table::{Table, counted, printable};
use crate::cli::{Failure, units};

#[derive(clap::Args, Debug)]
pub(super) struct Arguments {
    /// The topic
    topic: String,

    /// How long to sample the end offsets to measure throughput; 0 skips this
    #[arg(long, value_name = "DURATION", default_value = "1s", value_parser = units::interval)]
    sample: Duration,

    #[command(flatten)]
    listing: Listing,
}

#[derive(Serialize)]
struct Description {
    name: String,
    partitions: Vec<Partition>,
    /// The settings that differ from the broker's.
    configs: BTreeMap<String, Option<String>>,
    open_transactions: Option<Vec<OpenTransaction>>,
}

#[derive(Serialize)]
struct Partition {
    partition: i32,
    leader: Option<i32>,
    replicas: Vec<i32>,
    in_sync: Vec<i32>,
    start: Option<i64>,
    end: Option<i64>,
    stable: Option<i64>,
    /// Of the leader's log.
    bytes: Option<u64>,
    records_per_second: Option<f64>,
}

pub(super) fn run(Arguments { topic, sample, listing }: &Arguments) -> Result<(), Failure> {
    with_admin(&listing.connect, async |admin| {
        let mut notes = Notes::default();
        let data = gather(admin, topic, *sample, &mut notes).await?;
        listing.report(&Report { text: data.text(), data, notes }).map(drop)
    })
}

async fn gather(
    admin: &Admin,
    name: &str,
    sample: Duration,
    notes: &mut Notes,
) -> Result<Description, Error> {
    let topics = [admin.describe_topic(name).await?];
    let starts = offsets::of(admin, &topics, OffsetAt::Beginning).await?;
    let (earlier, since) = (offsets::of(admin, &topics, OffsetAt::End).await?, Instant::now());
    let (sizes, configs) = (sizes(admin, &topics[0], notes).await, own_configs(admin, name).await?);
    sleep_until(since + sample).await;
    let ends = offsets::of(admin, &topics, OffsetAt::End).await?;
    let seconds = since.elapsed().as_secs_f64();
    // Read after the ends, so that only an open transaction leaves one below its end.
    let mut stable = offsets::of(admin, &topics, OffsetAt::Stable).await?;
    stable.iter_mut().for_each(|(name, offset)| *offset = ends[name].min(*offset));
    let held = Vec::from_iter(stable.keys().filter(|name| stable[*name] < ends[*name]));
    let open = transactions::open_in(admin, &held, notes).await;

    let [topic] = topics;
    let row = |PartitionDescription { partition, leader, replicas, in_sync, .. }| {
        let at = |offsets: &Offsets| offsets.get(&partition).copied();
        let growth = at(&ends).zip(at(&earlier)).filter(|_| !sample.is_zero());
        Partition {
            partition: partition.partition(),
            leader,
            replicas,
            in_sync,
            start: at(&starts),
            end: at(&ends),
            stable: at(&stable),
            bytes: sizes.get(&partition).copied(),
            records_per_second: growth.map(|(end, before)| (end - before).max(0) as f64 / seconds),
        }
    };
    Ok(Description {
        name: topic.name,
        partitions: topic.partitions.into_iter().map(row).collect(),
        configs,
        open_transactions: notes.optional("open transactions are", open),
    })
}

async fn sizes(
    admin: &Admin,
    topic: &TopicDescription,
    notes: &mut Notes,
) -> BTreeMap<TopicPartition, u64> {
    let mut sizes = BTreeMap::new();
    for broker in BTreeSet::from_iter(topic.partitions.iter().filter_map(|each| each.leader)) {
        let led = topic.partitions.iter().filter(|each| each.leader == Some(broker));
        let led = BTreeSet::from_iter(led.map(|each| &each.partition));
        let directories = notes.optional("sizes are", admin.describe_log_dirs(broker).await);
        let replicas = directories.into_iter().flatten().flat_map(|directory| directory.replicas);
        let own = replicas.filter(|replica| !replica.is_future && led.contains(&replica.partition));
        sizes.extend(own.map(|replica| (replica.partition, replica.bytes)));
    }
    sizes
}

async fn own_configs(
    admin: &Admin,
    topic: &str,
) -> Result<BTreeMap<String, Option<String>>, Error> {
    let entries = match admin.describe_configs(Resource::Topic(topic)).await {
        // DescribeConfigs has its own ACL, and not every broker supports it.
        Err(error) if matches!(error.kind(), ErrorKind::Authorization | ErrorKind::Unsupported) => {
            notify(format_args!("note: the configuration is left out: {error}"));
            Vec::new()
        }
        outcome => outcome?,
    };
    let own = entries.into_iter().filter(|entry| entry.overridden);
    Ok(own.map(|entry| (entry.name, entry.value)).collect())
}

impl Description {
    fn text(&self) -> String {
        let mut table = Table::new([
            "PARTITION",
            "LEADER",
            "BROKERS",
            "IN-SYNC",
            "START",
            "END",
            "STABLE",
            "SIZE",
            "RECORDS/S",
        ]);
        for each in &self.partitions {
            let ids = |ids: &[i32]| format!("{ids:?}").replace(' ', "");
            let mut in_sync = format!("{}/{}", each.in_sync.len(), each.replicas.len());
            if each.in_sync.len() < each.replicas.len() {
                in_sync += &format!(" {}", ids(&each.in_sync));
            }
            table.push([
                each.partition.to_string(),
                each.leader.map_or("none".to_owned(), |id| id.to_string()),
                ids(&each.replicas),
                in_sync,
                or_dash(each.start),
                or_dash(each.end),
                or_dash(each.stable),
                or_dash(each.bytes.map(units::bytes)),
                or_dash(each.records_per_second.map(units::rate)),
            ]);
        }
        let mut text = format!("{table}\n{}\n", self.totals());
        if let Some(open) = self.open_transactions.as_ref().filter(|open| !open.is_empty()) {
            text += &format!("\n{}", transactions::text(open));
        }
        text.extend((!self.configs.is_empty()).then_some('\n'));
        for (name, value) in &self.configs {
            text += &printable(&format!("{name}={}", value.as_deref().unwrap_or("(hidden)")));
            text.push('\n');
        }
        text
    }

    /// A sum is left out unless every partition has its part.
    fn totals(&self) -> String {
        let all = || self.partitions.iter();
        let bytes = all().map(|each| each.bytes).sum::<Option<u64>>();
        let rate = all().map(|each| each.records_per_second).sum::<Option<f64>>();
        let mut parts = vec![counted(self.partitions.len(), "partition")];
        parts.extend(bytes.map(units::bytes));
        parts.extend(rate.map(|rate| format!("{} records/s", units::rate(rate))));
        parts.join(", ")
    }
}
