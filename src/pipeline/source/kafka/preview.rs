//! Reading an input's topics for a dry run: outside its group, and with no commit.

use std::collections::HashMap;
use std::time::Duration;

use tokio::sync::oneshot;

use super::{Found, KafkaConfig, forward};
use crate::client::internal::{Budget, Event, RawConsumer, Task};
use crate::client::{self, OffsetReset, Position, TopicPartition};
use crate::pipeline::coordinator::SourceEvent;
use crate::pipeline::error::{BoxFuture, Error, ErrorKind};
use crate::pipeline::retry::retry;
use crate::pipeline::source::{Context, Report, Reporter, Source, SourceConfig};
use crate::plural::quantity;

const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);

/// It starts where the group would, unless `from_beginning` is set.
pub(crate) struct Preview {
    pub(crate) kafka: KafkaConfig,
    pub(crate) from_beginning: bool,
}

impl SourceConfig for Preview {
    fn connect(&self, context: Context) -> BoxFuture<'_, Result<Box<dyn Source>, Error>> {
        Box::pin(async move {
            let client = self.kafka.client.clone().with_override("allow.auto.create.topics", false);
            let (outsider, budget) =
                (client.clone().without_group(), Budget::new(context.memory_limit));
            let connect = || RawConsumer::connect(&outsider, budget.clone());
            let consumer = retry("connect to the input", connect).await?;
            let found = retry("find the input", || self.kafka.topics.find(&consumer)).await?;
            if let Some(problem) = found.problem {
                return Err(Error::new(ErrorKind::Kafka, problem));
            }
            let partitions = found.topics.concat();
            let commits = match self.from_beginning {
                true => vec![None; partitions.len()],
                false => committed(&client, &partitions).await?,
            };
            let watermarks =
                retry("find the input's end", || consumer.watermarks(&partitions)).await?;
            let guarantees = client.guarantees();
            let starts_at_end =
                !self.from_beginning && guarantees.offset_reset == OffsetReset::Latest;
            let each = commits.into_iter().zip(watermarks).map(|(commit, marks)| {
                let end = if guarantees.is_read_committed { marks.stable } else { marks.high };
                (commit.unwrap_or(if starts_at_end { end } else { marks.low }), end)
            });
            let ranges = Vec::from_iter(partitions.into_iter().zip(each));
            match ranges.iter().map(|(_, (start, end))| (end - start).max(0)).sum::<i64>() {
                0 if !self.from_beginning => tracing::info!(
                    "the group has no lag, so only new records are shown; --from-beginning shows all"
                ),
                lag => {
                    let offsets = quantity(lag, "offset");
                    tracing::info!("starting {offsets} before the end of the input");
                }
            }
            let (stop, stopped) = oneshot::channel();
            let (stop, session) = (Some(stop), Some((context, stopped)));
            Ok(Box::new(Reading { consumer, budget, ranges, stop, session, _task: None }) as _)
        })
    }
}

/// Asking for a group's offsets does not join it.
async fn committed(
    client: &client::Config,
    partitions: &[TopicPartition],
) -> Result<Vec<Option<i64>>, Error> {
    let group = client.configured_group_id().unwrap_or_default();
    let client = client.clone().without_group().with_override("group.id", group);
    let consumer =
        retry("connect to the input", || RawConsumer::connect(&client, Budget::new(1))).await?;
    let commits = retry("read the group's offsets", || consumer.committed(partitions)).await?;
    let _ = tokio::time::timeout(CLOSE_TIMEOUT, consumer.close()).await;
    Ok(commits.into_iter().map(|commit| Some(commit?.offset())).collect())
}

struct Reading {
    consumer: RawConsumer,
    budget: Budget,
    /// Each partition, where it starts, and where it ended at that time.
    ranges: Vec<(TopicPartition, (i64, i64))>,
    /// Dropping it stops the task.
    stop: Option<oneshot::Sender<()>>,
    /// Until the source starts.
    session: Option<(Context, oneshot::Receiver<()>)>,
    _task: Option<Task>,
}

impl Source for Reading {
    fn start(&mut self) -> Result<(), Error> {
        let Some((Context { reporter, until_end, .. }, stopped)) = self.session.take() else {
            return Ok(());
        };
        let starts =
            self.ranges.iter().map(|(name, (at, _))| (name.clone(), Position::Offset(*at)));
        self.consumer.assign(starts)?;
        let unread = self.ranges.iter().filter(|(_, (start, end))| start < end);
        let ends = until_end.then(|| unread.map(|(name, (_, end))| (name.clone(), *end)).collect());
        let consumer = self.consumer.clone();
        self._task = Some(Task::spawn(async move {
            let outcome = tokio::select! {
                biased;
                _ = stopped => Ok(()),
                outcome = read(&consumer, ends, &reporter) => outcome,
            };
            match outcome {
                Ok(()) => reporter.event(SourceEvent::Ended),
                Err(error) => reporter.report(Report::Failed(error)),
            }
        }));
        Ok(())
    }

    fn stop(&mut self) {
        self.stop = None;
    }

    fn buffered(&self) -> usize {
        self.budget.used()
    }

    fn fetched_ends(&self) -> Vec<(TopicPartition, i64)> {
        self.consumer.end_offsets()
    }

    fn partitions(&self) -> BoxFuture<'static, Result<Found, client::Error>> {
        let topics = vec![self.ranges.iter().map(|(name, _)| name.clone()).collect()];
        Box::pin(async { Ok(Found { topics, problem: None }) })
    }
}

/// Reads until every partition has reached its end, or for ever if there are none. Cancel-safe.
async fn read(
    consumer: &RawConsumer,
    mut ends: Option<HashMap<TopicPartition, i64>>,
    reporter: &Reporter,
) -> Result<(), Error> {
    while !ends.as_ref().is_some_and(HashMap::is_empty) {
        let event = consumer.next_event().await?;
        if let (Event::Run(run), Some(ends)) = (&event, &mut ends)
            && ends.get(run.partition()).is_some_and(|end| run.next_offset() >= *end)
        {
            ends.remove(run.partition());
        }
        forward(reporter, event);
    }
    Ok(())
}
