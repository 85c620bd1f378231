//! `kajaq dead-letters replay`
//!
//! It ends at the end offsets seen at startup, so a record that fails again waits for the next run.

use std::collections::BTreeMap;

use kajaq::client::{
    Consumer, Error, ErrorKind, MessageRef, OwnedRecord, Position, Producer, TopicPartition,
};
use serde::Serialize;

use super::Queue;
use super::letter::{Letter, place};
use crate::cli::reader::{BoundedReader, Slice};
use crate::cli::session::block_on;
use crate::cli::signals::Signals;
use crate::cli::table::counted;
use crate::cli::{Failure, notation};

#[derive(clap::Args, Debug)]
pub(super) struct Arguments {
    /// Skip a record that has already been replayed this many times
    #[arg(long, value_name = "N", default_value_t = 3)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    max_attempts: u32,

    /// Stop after replaying this many records
    #[arg(short, long, value_name = "N")]
    count: Option<usize>,

    /// Start at this time, such as -2h, and include dead letters that were already replayed
    #[arg(long, value_name = "TIME", value_parser = notation::time)]
    since: Option<i64>,

    /// Write to this topic, and partition by key
    #[arg(long, value_name = "TOPIC")]
    to: Option<String>,

    /// Count what would be replayed, without producing or committing
    #[arg(long)]
    dry_run: bool,

    #[command(flatten)]
    queue: Queue,
}

/// What has become of the letters.
#[derive(Default, Serialize)]
struct Tally {
    dry_run: bool,
    replayed: usize,
    exhausted: usize,
    references: usize,
    not_letters: usize,
}

enum Fate {
    Replay(OwnedRecord),
    Exhausted,
    Reference,
    NotLetter,
}

/// The offsets that `--since` picks in one partition.
#[derive(Clone, Copy, Default)]
struct Window {
    start: i64,
    /// The group's offset never moves back, nor past a letter that is left waiting.
    first_to_commit: i64,
}

struct Replay<'a> {
    arguments: &'a Arguments,
    /// Absent in a dry run.
    producer: Option<Producer>,
    /// Empty without `--since`.
    windows: BTreeMap<TopicPartition, Window>,
    tally: Tally,
}

pub(super) fn run(arguments: &Arguments) -> Result<(), Failure> {
    let Arguments { queue, dry_run, since, to, .. } = arguments;
    if to.as_deref() == Some(queue.topic()) {
        return Err(Failure::usage("--to names the dead-letter topic itself"));
    }
    let config = queue.config()?;
    block_on(async {
        let consumer = Consumer::connect(&config).await?;
        let partitions = consumer.partitions(queue.topic()).await?;
        let mut reader = BoundedReader::to_end(&consumer, &partitions, None).await?;
        let windows = match since {
            Some(time) => find_windows(&consumer, &partitions, *time).await?,
            None => BTreeMap::new(),
        };
        consumer.assign(partitions.into_iter().map(|each| {
            // Only reading tells whether letters wait before the start, or just transaction markers.
            let first = windows.get(&each).map(|it| it.start.min(it.first_to_commit));
            (each, first.map_or(Position::Committed, Position::Offset))
        }))?;
        let producer = if *dry_run { None } else { Some(Producer::connect(&config).await?) };
        let tally = Tally { dry_run: *dry_run, ..Tally::default() };
        let mut replay = Replay { arguments, producer, windows, tally };

        let (stop, second_signal) = Signals::listen().map_err(Failure::running)?.first_and_second();
        let outcome = tokio::select! {
            outcome = replay.all(&consumer, &mut reader, stop) => outcome,
            () = second_signal => {
                Err(Failure::running("stopped by a second signal; some letters may be replayed again"))
            }
        };
        queue.listing.show(&replay.tally, replay.summary())?;
        outcome
    })
}

async fn find_windows(
    consumer: &Consumer,
    partitions: &[TopicPartition],
    time: i64,
) -> Result<BTreeMap<TopicPartition, Window>, Error> {
    let starts = consumer.offsets_for_time(partitions, time).await?;
    let commits = consumer.committed(partitions).await?;
    let watermarks = consumer.watermarks(partitions).await?;
    let each = starts.into_iter().zip(commits).zip(watermarks);
    let windows = each.map(|((start, commit), marks)| Window {
        start: start.unwrap_or(marks.high),
        first_to_commit: commit.map_or(0, |it| it.offset()).max(marks.low),
    });
    Ok(partitions.iter().cloned().zip(windows).collect())
}

impl Replay<'_> {
    fn room(&self) -> usize {
        self.arguments.count.unwrap_or(usize::MAX) - self.tally.replayed
    }

    async fn all(
        &mut self,
        consumer: &Consumer,
        reader: &mut BoundedReader<'_>,
        mut stop: impl Future + Unpin,
    ) -> Result<(), Failure> {
        while self.room() > 0 {
            let slice = tokio::select! {
                biased;
                _ = &mut stop => return Err(Failure::running("stopped by a signal")),
                slice = reader.next() => slice?,
            };
            let Some(slice) = slice else { break };
            let sent = self.send(&slice).await;
            let committed = if self.arguments.dry_run { Ok(()) } else { consumer.commit().await };
            let again = |error| {
                Failure::running(format_args!(
                    "{error}\n  the next run replays the last letters again"
                ))
            };
            committed.map_err(again).and(sent)?;
        }
        Ok(())
    }

    /// That of the partition of `slice`, which is the next to be sent.
    fn window(&mut self, slice: &Slice) -> Window {
        let Some(window) = self.windows.get_mut(slice.batch.partition()) else {
            return Window::default();
        };
        if slice.iter().next().is_some_and(|first| first.offset() < window.start) {
            window.first_to_commit = i64::MAX;
        }
        *window
    }

    /// Marks each letter as done once it and those before it are acknowledged or left.
    async fn send(&mut self, slice: &Slice) -> Result<(), Failure> {
        let Window { start, first_to_commit } = self.window(slice);
        let (mut queued, mut room) = (Vec::new(), self.room());
        let queueing = async {
            for message in slice.iter().filter(|it| it.offset() >= start) {
                let fate = self.fate(message)?;
                let delivery = match (&fate, &self.producer) {
                    (Fate::Replay(record), Some(producer)) => {
                        let sent = producer.send(record.as_record()).await;
                        Some(sent.map_err(|error| self.refused(message, error))?)
                    }
                    _ => None,
                };
                room -= usize::from(matches!(fate, Fate::Replay(_)));
                queued.push((message, fate, delivery));
                if room == 0 {
                    break;
                }
            }
            Ok(())
        };
        let outcome = queueing.await;
        for (message, fate, delivery) in queued {
            if let Some(delivery) = delivery {
                delivery.await.map_err(|error| self.refused(message, error.into()))?;
            }
            *match fate {
                Fate::Replay(_) => &mut self.tally.replayed,
                Fate::Exhausted => &mut self.tally.exhausted,
                Fate::Reference => &mut self.tally.references,
                Fate::NotLetter => &mut self.tally.not_letters,
            } += 1;
            if message.offset() >= first_to_commit {
                message.mark_done();
            }
        }
        outcome
    }

    fn fate(&self, message: MessageRef<'_>) -> Result<Fate, Failure> {
        Ok(match Letter::read(message)? {
            None => Fate::NotLetter,
            Some(letter) if letter.is_reference => Fate::Reference,
            Some(letter) if letter.attempts >= self.arguments.max_attempts => Fate::Exhausted,
            Some(letter) => Fate::Replay(letter.original(self.arguments.to.as_deref())),
        })
    }

    fn summary(&self) -> String {
        let Tally { dry_run, replayed, exhausted, references, not_letters } = self.tally;
        let verb = if dry_run { "would replay" } else { "replayed" };
        let mut text = format!("{verb} {}\n", counted(replayed, "letter"));
        let attempts = counted(self.arguments.max_attempts as usize, "attempt");
        for (count, noun, why) in [
            (exhausted, "letter", format!("after {attempts}")),
            (references, "reference", "whose original was too large to keep".to_owned()),
            (not_letters, "record", "without a dead letter's headers".to_owned()),
        ] {
            if count > 0 {
                text += &format!(
                    "left in {}: {} {why}\n",
                    self.arguments.queue.topic(),
                    counted(count, noun)
                );
            }
        }
        text
    }

    fn refused(&self, message: MessageRef<'_>, error: Error) -> Failure {
        let other = match error.kind() {
            ErrorKind::UnknownTopic | ErrorKind::InvalidRecord | ErrorKind::Usage => {
                "--to writes to another topic; "
            }
            _ => "",
        };
        let next = match self.arguments.since {
            Some(_) => "the same --since repeats the letters before this one",
            None => "the next run starts at this letter",
        };
        Failure::running(format_args!("{}: {error}\n  hint: {other}{next}", place(message)))
    }
}
