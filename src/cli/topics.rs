//! `kajaq topics`

use std::collections::BTreeMap;

use kajaq::client::{Admin, ErrorKind, NewTopic, OffsetAt, Resource, TopicDescription};
use serde::Serialize;

use super::Failure;
use super::connect::Connect;
use super::listing::{Listing, or_dash, with_admin};
use super::session::notify;
use super::table::{Table, printable};

const EXAMPLES: &str = "\
Examples:
  kajaq topics list
  kajaq topics create orders --partitions 8 --config cleanup.policy=compact
  kajaq topics describe orders --json
  kajaq topics delete orders";

#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand, Debug)]
enum Action {
    /// List the topics
    #[command(after_help = EXAMPLES)]
    List {
        /// Include Kafka's internal topics
        #[arg(short, long)]
        all: bool,
        #[command(flatten)]
        listing: Listing,
    },
    /// Create topics
    #[command(after_help = EXAMPLES)]
    Create(Create),
    /// Show a topic's partitions, their offsets, and its own configuration
    #[command(after_help = EXAMPLES)]
    Describe {
        /// The topic
        topic: String,
        #[command(flatten)]
        listing: Listing,
    },
    /// Delete topics with all their records
    #[command(after_help = EXAMPLES)]
    Delete {
        /// The topics, by their exact names
        #[arg(value_name = "TOPIC", required = true)]
        topics: Vec<String>,
        /// Ignore a topic that does not exist
        #[arg(long)]
        if_exists: bool,
        #[command(flatten)]
        connect: Connect,
    },
}

#[derive(clap::Args, Debug)]
struct Create {
    /// The topics
    #[arg(value_name = "TOPIC", required = true)]
    topics: Vec<String>,

    /// The number of partitions [default: the broker's]
    #[arg(short, long, value_name = "N")]
    partitions: Option<i32>,

    /// The replication factor [default: the broker's]
    #[arg(short, long, alias = "replication-factor", value_name = "N")]
    replicas: Option<i16>,

    /// A topic config, such as retention.ms; may be repeated
    #[arg(short, long = "config", value_name = "NAME=VALUE", value_parser = setting)]
    configs: Vec<(String, String)>,

    /// Ignore a topic that already exists
    #[arg(long)]
    if_not_exists: bool,

    #[command(flatten)]
    connect: Connect,
}

fn setting(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((name.trim().to_owned(), value.to_owned()))
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    match &arguments.action {
        Action::List { all, listing } => with_admin(&listing.connect, async |admin| {
            let mut topics = admin.list_topics().await?;
            topics.retain(|topic| *all || !topic.internal);
            list(&topics, listing)
        }),
        Action::Create(arguments) => {
            with_admin(&arguments.connect, async |admin| create(admin, arguments).await)
        }
        Action::Describe { topic, listing } => {
            with_admin(&listing.connect, async |admin| describe(admin, topic, listing).await)
        }
        Action::Delete { topics, if_exists, connect } => with_admin(connect, async |admin| {
            for topic in topics {
                match admin.delete_topic(topic).await {
                    Err(error) if *if_exists && error.kind() == ErrorKind::UnknownTopic => {}
                    outcome => outcome.map(|()| notify(format_args!("deleted topic {topic}")))?,
                }
            }
            Ok(())
        }),
    }
}

async fn create(admin: &Admin, arguments: &Create) -> Result<(), Failure> {
    for name in &arguments.topics {
        let mut topic = NewTopic::new(name);
        topic = arguments.partitions.into_iter().fold(topic, NewTopic::partitions);
        topic = arguments.replicas.into_iter().fold(topic, NewTopic::replicas);
        topic =
            arguments.configs.iter().fold(topic, |topic, (name, value)| topic.config(name, value));
        match admin.create_topic(&topic).await {
            Err(error) if arguments.if_not_exists && error.kind() == ErrorKind::TopicExists => {}
            outcome => outcome.map(|()| notify(format_args!("created topic {name}")))?,
        }
    }
    Ok(())
}

#[derive(Serialize)]
struct Summary<'a> {
    name: &'a str,
    partitions: usize,
    replicas: usize,
    internal: bool,
}

fn list(topics: &[TopicDescription], listing: &Listing) -> Result<(), Failure> {
    let mut table = Table::new(["TOPIC", "PARTITIONS", "REPLICAS"]);
    let mut summaries = Vec::new();
    for TopicDescription { name, partitions, internal, .. } in topics {
        let replicas = partitions.first().map_or(0, |first| first.replicas.len());
        table.push([name, &partitions.len().to_string(), &replicas.to_string()]);
        summaries.push(Summary {
            name,
            partitions: partitions.len(),
            replicas,
            internal: *internal,
        });
    }
    listing.show(&summaries, table)
}

#[derive(Serialize)]
struct Description<'a> {
    name: &'a str,
    partitions: Vec<Partition<'a>>,
    /// The settings that differ from the broker's.
    configs: BTreeMap<String, Option<String>>,
}

#[derive(Serialize)]
struct Partition<'a> {
    partition: i32,
    leader: Option<i32>,
    replicas: &'a [i32],
    in_sync: &'a [i32],
    start: Option<i64>,
    end: Option<i64>,
}

async fn describe(admin: &Admin, name: &str, listing: &Listing) -> Result<(), Failure> {
    let topic = admin.describe_topic(name).await?;
    // A partition with no leader has no offsets to give, and is just what one comes here to see.
    let led = topic.partitions.iter().filter(|each| each.leader.is_some());
    let led: Vec<_> = led.map(|each| each.partition.clone()).collect();
    let starts = admin.list_offsets(&led, OffsetAt::Beginning).await?;
    let mut bounds = starts.into_iter().zip(admin.list_offsets(&led, OffsetAt::End).await?);
    let mut table = Table::new(["PARTITION", "LEADER", "REPLICAS", "IN-SYNC", "START", "END"]);
    let mut partitions = Vec::new();
    for each in &topic.partitions {
        let (partition, leader) = (each.partition.partition(), each.leader);
        let (start, end) = leader.and_then(|_| bounds.next()).unzip();
        let (replicas, in_sync) = (&each.replicas, &each.in_sync);
        let ids = |ids: &[i32]| ids.iter().map(i32::to_string).collect::<Vec<_>>().join(",");
        let (first, last) = (or_dash(start), or_dash(end));
        table.push([
            partition.to_string(),
            or_dash(leader),
            ids(replicas),
            ids(in_sync),
            first,
            last,
        ]);
        partitions.push(Partition { partition, leader, replicas, in_sync, start, end });
    }
    let configs = own_configs(admin, name).await?;
    let mut text = table.to_string();
    text.extend((!configs.is_empty()).then_some('\n'));
    for (name, value) in &configs {
        text += &(printable(&format!("{name}={}", value.as_deref().unwrap_or("(hidden)"))) + "\n");
    }
    listing.show(&Description { name, partitions, configs }, text)
}

async fn own_configs(
    admin: &Admin,
    topic: &str,
) -> Result<BTreeMap<String, Option<String>>, Failure> {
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
