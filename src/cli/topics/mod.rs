//! `kajaq topics`

mod alter;
mod describe;
mod transactions;

use kajaq::client::{Admin, ErrorKind, NewTopic, TopicDescription};
use serde::Serialize;

use super::Failure;
use super::connect::Connect;
use super::listing::{Listing, with_admin};
use super::session::notify;
use super::table::Table;

const EXAMPLES: &str = "\
Examples:
  kajaq topics list
  kajaq topics create orders --partitions 8 --config cleanup.policy=compact
  kajaq topics describe orders --json
  kajaq topics alter orders --partitions 16 --config retention.ms=86400000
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
    /// Show a topic's partitions, offsets, sizes, rates, open transactions and config overrides
    #[command(after_help = EXAMPLES)]
    Describe(describe::Arguments),
    /// Change topics' configuration, or add partitions
    #[command(after_help = EXAMPLES)]
    Alter(alter::Arguments),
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
        Action::Describe(arguments) => describe::run(arguments),
        Action::Alter(arguments) => alter::run(arguments),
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
