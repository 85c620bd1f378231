//! `kajaq dead-letters`

mod letter;
mod list;
mod replay;

use kajaq::client::{Config, OffsetReset};

use super::Failure;
use super::listing::Listing;
use super::session::defaults;

const EXAMPLES: &str = "\
Examples:
  kajaq dead-letters list -t orders-dead
  kajaq dead-letters replay -t orders-dead --dry-run
  kajaq dead-letters replay -t orders-dead --count 10
  kajaq dead-letters replay -t orders-dead --to orders-retry";

#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand, Debug)]
enum Action {
    /// Count a topic's dead letters by error
    #[command(after_help = EXAMPLES)]
    List(Queue),
    /// Send the waiting dead letters back to their source topics, and exit
    #[command(after_help = EXAMPLES)]
    Replay(replay::Arguments),
}

/// A topic of dead letters, and the group whose offsets say which have been replayed.
#[derive(clap::Args, Debug)]
#[command(group = clap::ArgGroup::new("letters").required(true))]
struct Queue {
    /// The dead-letter topic
    #[arg(value_name = "TOPIC", group = "letters")]
    named: Option<String>,

    /// The dead-letter topic, as an alternative to the positional argument
    #[arg(short, long, group = "letters")]
    topic: Option<String>,

    /// The consumer group that stores the replay's progress [default: kajaq-replay-TOPIC]
    #[arg(short = 'G', long, value_name = "NAME")]
    group: Option<String>,

    #[command(flatten)]
    listing: Listing,
}

impl Queue {
    fn topic(&self) -> &str {
        self.named.as_deref().or(self.topic.as_deref()).unwrap_or_default()
    }

    fn config(&self) -> Result<Config, Failure> {
        let group = self.group.clone().unwrap_or_else(|| format!("kajaq-replay-{}", self.topic()));
        let config = self.listing.connect.apply(defaults()?)?.group_id(&group);
        // A letter from a file has a path for its topic, which must not become one.
        let config = config.set("allow.auto.create.topics", "false")?;
        Ok(config.auto_commit(false).offset_reset(OffsetReset::Earliest))
    }
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    match &arguments.action {
        Action::List(queue) => list::run(queue),
        Action::Replay(arguments) => replay::run(arguments),
    }
}
