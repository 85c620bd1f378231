//! `kajaq groups`

mod describe;
mod reset;

use serde_json::json;

use super::Failure;
use super::connect::Connect;
use super::listing::{Listing, with_admin};
use super::session::notify;
use super::table::Table;

const EXAMPLES: &str = "\
Examples:
  kajaq groups list
  kajaq groups describe billing                              members and lag
  kajaq groups reset billing -t orders --to s@-2h            shows what would change
  kajaq groups reset billing -t orders --to s@-2h --execute
  kajaq groups reset billing -t orders -p 3 --shift 1 --execute      skips one record
  kajaq groups delete billing";

#[derive(clap::Args, Debug)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand, Debug)]
enum Action {
    /// List the groups
    #[command(after_help = EXAMPLES)]
    List(Listing),
    /// Show a group's members, offsets and lag
    #[command(after_help = EXAMPLES)]
    Describe {
        /// The group
        group: String,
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
        Action::List(listing) => with_admin(&listing.connect, async |admin| {
            let (mut table, mut objects) = (Table::new(["GROUP", "STATE", "PROTOCOL"]), Vec::new());
            for group in admin.list_groups().await? {
                table.push([&group.id, &group.state, &group.protocol]);
                objects.push(
                    json!({"name": group.id, "protocol": group.protocol, "state": group.state}),
                );
            }
            listing.show(&objects, table)
        }),
        Action::Describe { group, listing } => with_admin(&listing.connect, async |admin| {
            let description = describe::gather(admin, group).await?;
            listing.show(&description, &description)
        }),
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
