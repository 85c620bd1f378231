//! `kajaq groups reset`

use std::collections::{BTreeMap, BTreeSet};

use kajaq::client::{
    Admin, Commit, Error, ErrorKind, GroupDescription, OffsetAt, Position, TopicPartition,
};
use serde::Serialize;

use crate::cli::listing::{Listing, or_dash, with_admin};
use crate::cli::session::{chosen, notify};
use crate::cli::table::Table;
use crate::cli::{Failure, notation};

#[derive(clap::Args, Debug)]
#[command(group = clap::ArgGroup::new("target").required(true))]
pub(super) struct Arguments {
    /// The group
    group: String,

    /// The topic; may be repeated [default: all topics that the group has offsets for]
    #[arg(short, long = "topic", value_name = "TOPIC")]
    topics: Vec<String>,

    /// Only this partition; may be repeated
    #[arg(short, long = "partition", value_name = "N", requires = "topics")]
    partitions: Vec<i32>,

    /// beginning, end, an offset N, -N for N before the end, or s@TIME
    #[arg(long, value_name = "PLACE", group = "target", allow_hyphen_values = true)]
    #[arg(value_parser = target)]
    to: Option<Position>,

    /// Move each committed offset forward by N, or back by -N
    #[arg(long, value_name = "N", group = "target", allow_negative_numbers = true)]
    shift: Option<i64>,

    /// Commit the new offsets
    #[arg(long)]
    execute: bool,

    #[command(flatten)]
    listing: Listing,
}

#[derive(Serialize)]
struct Reset<'a> {
    group: &'a str,
    executed: bool,
    partitions: Vec<Move>,
}

#[derive(Serialize)]
struct Move {
    topic: String,
    partition: i32,
    from: Option<i64>,
    to: i64,
    /// What the group has left to read afterwards.
    lag: i64,
}

fn target(text: &str) -> Result<Position, String> {
    match notation::position(text) {
        Ok(Position::Committed) => {
            Err("`stored` is the current offset, so there is nothing to reset".into())
        }
        outcome => outcome,
    }
}

pub(super) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let Arguments { group, execute, listing, .. } = arguments;
    with_admin(&listing.connect, async |admin| {
        let found = match admin.describe_group(group).await {
            // A share group has no committed offsets, and would look like a new group.
            Err(error) if error.kind() == ErrorKind::Unsupported => return Err(error.into()),
            found => found,
        };
        let moves = plan(admin, arguments).await?;
        let mut table = Table::new(["TOPIC", "PARTITION", "FROM", "TO", "LAG"]);
        let mut commits = Vec::new();
        for Move { topic, partition, from, to, lag } in &moves {
            table.push([
                topic,
                &partition.to_string(),
                &or_dash(*from),
                &to.to_string(),
                &lag.to_string(),
            ]);
            commits.push(Commit::new(TopicPartition::new(topic.as_str(), *partition), *to));
        }
        if *execute {
            admin.set_group_offsets(group, &commits).await?;
        }
        listing.show(&Reset { group, executed: *execute, partitions: moves }, table)?;
        notify(if *execute { "the offsets are committed" } else { advice(found)? });
        Ok(())
    })
}

fn advice(group: Result<GroupDescription, Error>) -> Result<&'static str, Failure> {
    Ok(match group {
        Err(error) if error.kind() == ErrorKind::UnknownGroup => {
            "nothing has changed; the group does not exist, and --execute would create it"
        }
        Err(error) => return Err(error.into()),
        Ok(found) if found.members.is_empty() => {
            "nothing has changed; add --execute to commit this"
        }
        Ok(_) => "nothing has changed; stop the group's members, then add --execute to commit this",
    })
}

/// Every new offset lies within its partition's log.
async fn plan(admin: &Admin, arguments: &Arguments) -> Result<Vec<Move>, Failure> {
    let commits = admin.group_offsets(&arguments.group).await?;
    let committed: BTreeMap<_, _> =
        commits.iter().map(|each| (each.partition(), each.offset())).collect();
    let partitions = scope(admin, arguments, &commits).await?;
    let starts = admin.list_offsets(&partitions, OffsetAt::Beginning).await?;
    let at_time = match arguments.to {
        Some(Position::Time(millis)) => {
            admin.list_offsets(&partitions, OffsetAt::Time(millis)).await?
        }
        _ => Vec::new(),
    };
    let ends = admin.list_offsets(&partitions, OffsetAt::End).await?;
    let moves = partitions.iter().enumerate().map(|(index, name)| {
        let (from, start, end) = (committed.get(name).copied(), starts[index], ends[index]);
        let wanted = match arguments.to {
            Some(Position::Beginning) => start,
            Some(Position::End) => end,
            Some(Position::Offset(offset)) => offset,
            Some(Position::BeforeEnd(count)) => end.saturating_sub_unsigned(count),
            Some(Position::Time(_)) => at_time[index],
            _ => from.map(|from| from.saturating_add(arguments.shift.unwrap_or(0))).ok_or_else(
                || Failure::running(format_args!("{name} has no committed offset to move from")),
            )?,
        };
        let to = wanted.max(start).min(end);
        Ok(Move {
            topic: name.topic().to_owned(),
            partition: name.partition(),
            from,
            to,
            lag: end - to,
        })
    });
    moves.collect()
}

async fn scope(
    admin: &Admin,
    arguments: &Arguments,
    commits: &[Commit],
) -> Result<Vec<TopicPartition>, Failure> {
    let mut topics: BTreeSet<_> = arguments.topics.iter().map(String::as_str).collect();
    if topics.is_empty() {
        topics.extend(commits.iter().map(|commit| commit.partition().topic()));
    }
    if topics.is_empty() {
        let group = &arguments.group;
        return Err(Failure::running(format_args!(
            "group {group:?} has no offsets\n  hint: name a topic with -t"
        )));
    }
    let mut partitions = Vec::new();
    for topic in topics {
        let all =
            admin.describe_topic(topic).await?.partitions.into_iter().map(|each| each.partition);
        partitions.extend(chosen(all.collect(), &arguments.partitions)?);
    }
    Ok(partitions)
}
