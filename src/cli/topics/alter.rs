//! `kajaq topics alter`

use kajaq::client::{ConfigChange, Resource};

use super::setting;
use crate::cli::Failure;
use crate::cli::connect::Connect;
use crate::cli::listing::with_admin;
use crate::cli::session::notify;

#[derive(clap::Args, Debug)]
#[command(group = clap::ArgGroup::new("change").required(true).multiple(true))]
pub(super) struct Arguments {
    /// The topics
    #[arg(value_name = "TOPIC", required = true)]
    topics: Vec<String>,

    /// Increase the partition count to this number; most keys then map to another partition
    #[arg(short, long, value_name = "N", group = "change")]
    #[arg(value_parser = clap::value_parser!(i32).range(1..))]
    partitions: Option<i32>,

    /// Set a topic config, such as retention.ms; may be repeated
    #[arg(short, long = "config", value_name = "NAME=VALUE", value_parser = setting, group = "change")]
    configs: Vec<(String, String)>,

    /// Reset a topic config to the broker's default; may be repeated
    #[arg(long = "delete-config", value_name = "NAME", group = "change")]
    resets: Vec<String>,

    #[command(flatten)]
    connect: Connect,
}

pub(super) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let sets = arguments.configs.iter().map(|(name, value)| ConfigChange::set(name, value));
    let resets = arguments.resets.iter().map(|name| ConfigChange::reset(name));
    let changes = Vec::from_iter(sets.chain(resets));
    with_admin(&arguments.connect, async |admin| {
        // Partitions cannot be taken back, so nothing is changed until all of it is checked.
        let mut growth = Vec::new();
        for name in &arguments.topics {
            let present = admin.describe_topic(name).await?.partitions.len();
            match arguments.partitions {
                Some(total) if total as usize == present => {
                    notify(format_args!("topic {name} has that many partitions already"));
                }
                Some(total) => growth.push((name.as_str(), total)),
                None => {}
            }
            if !changes.is_empty() {
                admin.validate_only().alter_configs(Resource::Topic(name), &changes).await?;
            }
        }
        admin.validate_only().grow_topics(&growth).await.into_iter().try_for_each(|it| it)?;

        for name in arguments.topics.iter().filter(|_| !changes.is_empty()) {
            admin.alter_configs(Resource::Topic(name), &changes).await?;
            notify(format_args!("changed the configuration of topic {name}"));
        }
        for (name, total) in growth {
            admin.add_partitions(name, total).await?;
            notify(format_args!(
                "topic {name} now has {total} partitions, so most keys map to another one than before"
            ));
        }
        Ok(())
    })
}
