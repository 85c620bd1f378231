//! One write, from handing it over to its outcome, with the error policy applied to rejections.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::time::timeout;

use super::result_topics::ResultTopics;
use super::sinks::Sinks;
use crate::client::internal::BatchReader;
use crate::pipeline::blocking::blocking;
use crate::pipeline::coordinator::Failure;
use crate::pipeline::dead_letter;
use crate::pipeline::definition::{Definition, Policy};
use crate::pipeline::error::{Error, ErrorKind};
use crate::pipeline::monitor::TopicCounts;
use crate::pipeline::records::{OffsetRange, Records, Summary};
use crate::pipeline::sink::{Ack, InternalAck, Position, Sink};
use crate::pipeline::task::InternalRecords;
use crate::pipeline::worker::{Counts, Processed};

/// How often a write that takes long says how far it has got.
const ADVANCE_PERIOD: Duration = Duration::from_secs(1);

/// A write that the sinks have accepted, or failed to.
pub(super) struct Written {
    definition: Arc<Definition>,
    sinks: Sinks,
    processed: Box<Processed>,
    summaries: Vec<Summary>,
    topics: ResultTopics,
    /// For the results and for the dead letters, where there are any.
    acks: Result<[Option<Box<dyn Ack>>; 2], Failure>,
    /// For the internal topics, each with its node if it is a changelog.
    internal_acks: Vec<(Option<usize>, InternalAck)>,
}

pub(super) struct Acknowledged {
    /// The front of the write that is done: all of it, unless there is a failure.
    pub(super) finished: OffsetRange,
    pub(super) failure: Option<Failure>,
    pub(super) admitted: Instant,
    pub(super) records: usize,
    pub(super) bytes: usize,
    /// The same two by topic, if the output is Kafka.
    pub(super) by_topic: Vec<TopicCounts>,
    pub(super) dead_letters: usize,
    /// How many records had a result rejected.
    pub(super) rejected: usize,
    /// The worker's, with those records added.
    pub(super) counts: Counts,
    /// By node, the offset after what was written to its changelog.
    pub(super) changelog_ends: Vec<(usize, i64)>,
}

impl Written {
    /// Hands over the results and the dead letters, waiting for room, and gives back the buffer of
    /// the results. If this is cancelled, some of them may still be delivered.
    pub(super) async fn write(
        definition: Arc<Definition>,
        sinks: Sinks,
        mut processed: Box<Processed>,
        position: Option<Position>,
    ) -> (Records, Self) {
        let mut results = std::mem::take(&mut processed.results);
        let summaries = results.summaries();
        let topics = ResultTopics::of(&results, &*definition.sink);
        let mut internal_acks = Vec::new();
        let acks = async {
            for InternalRecords { node, is_changelog, records } in
                std::mem::take(&mut processed.internal)
            {
                let topology = definition.topology.as_deref();
                let topic = topology.and_then(|it| it.internal_topic(node, is_changelog));
                let missing = || Error::new(ErrorKind::Internal, "there are no internal topics");
                let (sink, topic) = sinks.state.as_ref().zip(topic).ok_or_else(missing)?;
                internal_acks.push((
                    is_changelog.then_some(node),
                    sink.write_internal(&topic, &records).await?,
                ));
            }
            let ack = match position {
                Some(position) => {
                    let ack;
                    (results, ack) =
                        sinks.results.write_at(std::mem::take(&mut results), position).await?;
                    Some(ack)
                }
                None => write(&*sinks.results, &mut results).await?,
            };
            Ok([ack, write(&*sinks.dead_letters, &mut processed.dead_letters).await?])
        };
        let acks = acks.await;
        (results, Self { definition, sinks, processed, summaries, topics, acks, internal_acks })
    }

    /// Waits until each record is acknowledged, or dealt with as the policy says. While that takes
    /// long, `advance` is told of the front of the write that is done.
    pub(super) async fn acknowledged(mut self, advance: impl Fn(OffsetRange)) -> Acknowledged {
        let range = self.processed.range.clone();
        let mut outcome = Acknowledged {
            finished: range.up_to(range.offsets.start),
            failure: None,
            admitted: self.processed.admitted,
            records: 0,
            bytes: 0,
            by_topic: Vec::new(),
            dead_letters: 0,
            rejected: 0,
            counts: std::mem::take(&mut self.processed.counts),
            changelog_ends: Vec::new(),
        };
        match self.follow(&mut outcome, advance).await {
            Ok(()) => outcome.finished = range,
            Err(failure) => outcome.failure = Some(failure),
        }
        outcome
    }

    async fn follow(
        self,
        outcome: &mut Acknowledged,
        advance: impl Fn(OffsetRange),
    ) -> Result<(), Failure> {
        let Self { definition, sinks, mut processed, summaries, topics, acks, internal_acks } =
            self;
        let [results, dead_letters] = acks?;
        for (changelog, ack) in internal_acks {
            let end = ack.await?;
            outcome.changelog_ends.extend(changelog.map(|node| (node, end)));
        }
        if let Some(mut ack) = results {
            let rejections = loop {
                match timeout(ADVANCE_PERIOD, &mut ack).await {
                    Ok(rejections) => break rejections?,
                    // The results of a task are not in order of offset.
                    Err(_) if definition.topology.is_some() => {}
                    Err(_) => {
                        let waiting =
                            summaries.get(ack.acknowledged()).map(|summary| summary.offset);
                        let first_letter = processed.dead_letters.iter().next().map(|it| it.offset);
                        let first_rejected = processed.rejected.keys().next().copied();
                        let end =
                            [waiting, first_letter, first_rejected].into_iter().flatten().min();
                        end.filter(|_| waiting.is_some())
                            .into_iter()
                            .for_each(|end| advance(processed.range.up_to(end)));
                    }
                }
            };
            outcome.records = summaries.len() - rejections.len();
            outcome.bytes = summaries.iter().map(|summary| summary.size as usize).sum();
            outcome.by_topic = topics.count(&summaries, &rejections);
            for (index, why) in rejections {
                outcome.bytes -= summaries[index].size as usize;
                processed.rejected.entry(summaries[index].offset).or_insert(why);
            }
        }

        let Processed { fetched, rejected, .. } = &*processed;
        if let (Policy::Stop, Some((&offset, why))) =
            (&definition.policy, rejected.first_key_value())
        {
            (outcome.rejected, outcome.finished.offsets.end) = (1, offset);
            return Err(Failure::Rejected(fetched.stop_at(offset, why)));
        }
        outcome.rejected = rejected.len();
        rejected.iter().for_each(|(offset, why)| outcome.counts.fail(&**fetched, *offset, why));
        let Policy::DeadLetter { topic } = &definition.policy else { return Ok(()) };
        let sink = &*sinks.dead_letters;
        outcome.dead_letters =
            follow_dead_letters(sink, &processed, &processed.dead_letters, dead_letters).await?;
        if !rejected.is_empty() {
            let mut letters = dead_letters_of_rejected(&mut processed, topic.clone()).await?;
            let ack = write(sink, &mut letters).await?;
            outcome.dead_letters += follow_dead_letters(sink, &processed, &letters, ack).await?;
        }
        Ok(())
    }
}

async fn write(sink: &dyn Sink, records: &mut Records) -> Result<Option<Box<dyn Ack>>, Failure> {
    if records.is_empty() {
        return Ok(None);
    }
    let (buffer, ack) = sink.write(std::mem::take(records)).await?;
    *records = buffer;
    Ok(Some(ack))
}

/// Reads the input again, for the originals of the rejected records.
async fn dead_letters_of_rejected(
    processed: &mut Processed,
    topic: String,
) -> Result<Records, Error> {
    let (fetched, offsets) = (processed.fetched.clone(), processed.range.offsets.clone());
    let rejected = std::mem::take(&mut processed.rejected);
    blocking(move || {
        let mut letters = Records::default();
        fetched.dead_letters(
            &mut BatchReader::default(),
            offsets,
            &rejected,
            &topic,
            &mut letters,
        )?;
        Ok(letters)
    })
    .await
}

/// Waits for `letters`, and writes a reference in place of each one that is rejected.
async fn follow_dead_letters(
    sink: &dyn Sink,
    Processed { fetched, .. }: &Processed,
    letters: &Records,
    ack: Option<Box<dyn Ack>>,
) -> Result<usize, Failure> {
    let Some(ack) = ack else { return Ok(0) };
    let mut references = Records::default();
    for (index, _) in ack.await? {
        dead_letter::write_reference(&letters.get(index), fetched.origin(), &mut references);
    }
    if let Some(ack) = write(sink, &mut references).await?
        && let Some((index, why)) = ack.await?.first()
    {
        let record = fetched.describe(references.get(*index).offset);
        let message = format_args!("{record}: cannot write its dead letter: {why}");
        return Err(Error::new(ErrorKind::Kafka, message).into());
    }
    Ok(letters.len())
}
