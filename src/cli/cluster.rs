//! `kajaq cluster`

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use futures_util::future::join_all;
use kajaq::client::{Admin, BrokerDescription, Error, LogDir, TopicDescription};
use serde::Serialize;

use super::listing::{Listing, Notes, Report, or_dash, with_admin};
use super::live::Watch;
use super::table::{Table, counted, printable};
use super::{Failure, units};

const EXAMPLES: &str = "\
Examples:
  kajaq cluster -b localhost:9092
  kajaq cluster --watch
  kajaq cluster --json | kajaq jq -e '.offline == []'";

/// How many partitions the text names of each kind.
const MOST_NAMED: usize = 10;

#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    #[command(flatten)]
    watch: Watch,

    #[command(flatten)]
    listing: Listing,
}

#[derive(Serialize)]
struct Description {
    id: Option<String>,
    brokers: Vec<Broker>,
    #[serde(flatten)]
    health: Health,
}

#[derive(Serialize)]
struct Broker {
    id: i32,
    /// Absent for a broker that has replicas and is not live.
    address: Option<String>,
    rack: Option<String>,
    leaders: usize,
    replicas: usize,
    bytes: Option<u64>,
    /// Of the log directory that has the least.
    free_bytes: Option<u64>,
}

/// What metadata tells of the partitions, those of Kafka's own topics included.
#[derive(Serialize)]
pub(super) struct Health {
    topics: usize,
    partitions: usize,
    under_replicated: Vec<String>,
    offline: Vec<String>,
}

impl Health {
    pub(super) fn of(topics: &[TopicDescription]) -> Self {
        let all = || topics.iter().flat_map(|topic| &topic.partitions);
        let lagging =
            all().filter(|it| it.leader.is_some() && it.in_sync.len() < it.replicas.len());
        let offline = all().filter(|it| it.leader.is_none());
        Self {
            topics: topics.len(),
            partitions: all().count(),
            under_replicated: lagging.map(|it| it.partition.to_string()).collect(),
            offline: offline.map(|it| it.partition.to_string()).collect(),
        }
    }
}

impl fmt::Display for Health {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (topics, all) = (counted(self.topics, "topic"), counted(self.partitions, "partition"));
        let (lagging, offline) = (self.under_replicated.len(), self.offline.len());
        write!(formatter, "{topics}, {all}, {lagging} under-replicated, {offline} offline")
    }
}

pub(crate) fn run(Arguments { watch, listing }: &Arguments) -> Result<(), Failure> {
    with_admin(&listing.connect, async |admin| {
        watch.show(listing, async || gather(admin).await).await
    })
}

async fn gather(admin: &Admin) -> Result<Report<Description>, Error> {
    let (cluster, topics) = (admin.describe_cluster().await?, admin.list_topics().await?);
    let disks = join_all(cluster.brokers.iter().map(|it| admin.describe_log_dirs(it.id))).await;
    let (mut notes, mut live) = (Notes::default(), BTreeMap::new());
    for (broker, directories) in cluster.brokers.iter().zip(disks) {
        let directories = notes.optional("sizes are", directories);
        for error in directories.iter().flatten().filter_map(|it| it.error.as_ref()) {
            notes
                .0
                .insert(format!("warning: broker {} has an offline directory: {error}", broker.id));
        }
        live.insert(broker.id, (broker, directories));
    }
    let partitions = || topics.iter().flat_map(|topic| &topic.partitions);
    let ids = BTreeSet::from_iter(partitions().flat_map(|it| &it.replicas).chain(live.keys()));
    let brokers = ids.into_iter().map(|&id| {
        let found = live.get(&id).map(|(broker, _)| *broker);
        let directories = live.get(&id).and_then(|(_, directories)| directories.as_deref());
        Broker {
            id,
            address: found.map(address),
            rack: found.and_then(|broker| broker.rack.clone()),
            leaders: partitions().filter(|it| it.leader == Some(id)).count(),
            replicas: partitions().filter(|it| it.replicas.contains(&id)).count(),
            bytes: directories.map(bytes_in),
            free_bytes: directories.into_iter().flatten().filter_map(|it| it.usable_bytes).min(),
        }
    });
    let data = Description {
        id: cluster.id.clone(),
        brokers: brokers.collect(),
        health: Health::of(&topics),
    };
    Ok(Report { text: data.to_string(), data, notes })
}

fn address(BrokerDescription { host, port, .. }: &BrokerDescription) -> String {
    if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") }
}

fn bytes_in(directories: &[LogDir]) -> u64 {
    directories.iter().flat_map(|it| &it.replicas).map(|replica| replica.bytes).sum()
}

impl fmt::Display for Description {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { id, brokers, health } = self;
        let up = brokers.iter().filter(|broker| broker.address.is_some()).count();
        let (id, all) = (printable(&or_dash(id.as_ref())), counted(brokers.len(), "broker"));
        writeln!(formatter, "cluster {id}: {up} of {all} up\n{health}\n")?;
        let mut table =
            Table::new(["BROKER", "ADDRESS", "RACK", "LEADERS", "REPLICAS", "SIZE", "FREE"]);
        for broker in brokers {
            table.push([
                broker.id.to_string(),
                broker.address.clone().unwrap_or_else(|| "DOWN".to_owned()),
                or_dash(broker.rack.as_ref()),
                broker.leaders.to_string(),
                broker.replicas.to_string(),
                or_dash(broker.bytes.map(units::bytes)),
                or_dash(broker.free_bytes.map(units::bytes)),
            ]);
        }
        write!(formatter, "{table}")?;
        for (kind, names) in
            [("offline", &health.offline), ("under-replicated", &health.under_replicated)]
        {
            let (named, others) = names.split_at(names.len().min(MOST_NAMED));
            let more = if others.is_empty() {
                String::new()
            } else {
                format!(" and {} more", others.len())
            };
            if !named.is_empty() {
                writeln!(formatter, "\n{kind}: {}{more}", printable(&named.join(" ")))?;
            }
        }
        Ok(())
    }
}
