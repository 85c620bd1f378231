//! `kajaq groups`

mod describe;
mod reset;

use super::Failure;
use super::connect::Connect;
use super::lag::LagMeter;
use super::listing::{Listing, Notes, Report, with_admin, with_cluster};
use super::live::Watch;
use super::session::notify;
use super::table::Table;

const EXAMPLES: &str = "\
Examples:
  kajaq groups list --watch
  kajaq groups describe billing
  kajaq groups reset billing -t orders --to s@-2h       shows what would change
  kajaq groups reset billing -t orders --to s@-2h --execute
  kajaq groups reset billing -t orders -p 3 --shift -100 --execute
  kajaq groups delete billing";

#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand, Debug)]
enum Action {
    /// List the groups, with their lag in offsets and in time
    #[command(after_help = EXAMPLES)]
    List {
        #[command(flatten)]
        watch: Watch,
        #[command(flatten)]
        listing: Listing,
    },
    /// Show a group's members, offsets and lag
    #[command(after_help = EXAMPLES)]
    Describe {
        /// The group
        group: String,
        #[command(flatten)]
        watch: Watch,
        #[command(flatten)]
        listing: Listing,
    },
    /// Reset the offsets of an inactive group; a dry run without --execute
    #[command(after_help = EXAMPLES)]
    Reset(reset::Arguments),
    /// Delete groups that have no members, with their offsets
    #[command(after_help = EXAMPLES)]
    Delete {
        /// The groups
        #[arg(value_name = "GROUP", required = true)]
        groups: Vec<String>,
        #[command(flatten)]
        connect: Connect,
    },
}

pub(crate) fn run(arguments: &Arguments) -> Result<(), Failure> {
    match &arguments.action {
        Action::List { watch, listing } => with_cluster(&listing.connect, async |admin, config| {
            let mut meter = LagMeter::new(admin, config);
            let look = async || {
                let mut notes = Notes::default();
                let data = meter.all_groups(&mut notes).await?;
                let mut table = Table::new(["GROUP", "STATE", "PROTOCOL", "LAG", "BEHIND"]);
                for group in &data {
                    let [lag, behind] = group.lag.cells();
                    table.push([&group.name, &group.state, &group.protocol, &lag, &behind]);
                }
                Ok(Report { data, text: table.to_string(), notes })
            };
            watch.show(listing, look).await
        }),
        Action::Describe { group, watch, listing } => {
            with_cluster(&listing.connect, async |admin, config| {
                let mut meter = LagMeter::new(admin, config);
                watch.show(listing, async || describe::gather(admin, &mut meter, group).await).await
            })
        }
        Action::Reset(arguments) => reset::run(arguments),
        Action::Delete { groups, connect } => with_admin(connect, async |admin| {
            for group in groups {
                admin.delete_group(group).await?;
                notify(format_args!("deleted group {group}"));
            }
            Ok(())
        }),
    }
}
