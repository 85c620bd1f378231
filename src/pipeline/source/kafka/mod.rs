//! The `kafka` input: one member of a consumer group.

mod config;
mod events;
mod preview;
mod records;
mod start;
mod topics;
mod until_end;
mod watch;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;

pub(super) use self::config::read;
pub(super) use self::events::{EventHandler, forward, forward_run};
pub(crate) use self::preview::Preview;
pub(crate) use self::records::KafkaRecords;
use self::start::StartOffsets;
pub(crate) use self::topics::{Found, Topics};
use self::until_end::UntilEnd;
use super::{Context, Report, Reporter, Source, SourceConfig, Stateful};
use crate::client::internal::{AssignmentId, Event, RawConsumer, Task};
use crate::client::{self, Commit, Config, GroupMetadata, OffsetReset, TopicPartition};
use crate::pipeline::coordinator::{Offset, SourceInfo};
use crate::pipeline::error::{BoxFuture, Error};
use crate::pipeline::retry::retry;

#[derive(Clone)]
pub(crate) struct KafkaConfig {
    pub(crate) client: Config,
    pub(crate) topics: Topics,
    pub(crate) commit_period: Option<Duration>,
}

impl KafkaConfig {
    /// The same for another member. Two static members with one id would fence each other.
    pub(super) fn numbered(&self, index: usize) -> Self {
        let client = match self.client.configured_instance_id() {
            Some(id) => {
                self.client.clone().with_override("group.instance.id", format!("{id}-{index}"))
            }
            None => self.client.clone(),
        };
        Self { client, ..self.clone() }
    }
}

impl SourceConfig for KafkaConfig {
    fn info(&self) -> SourceInfo {
        SourceInfo {
            group: self.client.configured_group_id().map(Arc::from),
            ..SourceInfo::default()
        }
    }

    fn connect(&self, context: Context) -> BoxFuture<'_, Result<Box<dyn Source>, Error>> {
        Box::pin(async { Ok(Box::new(Member::connect(self, context).await?) as _) })
    }

    fn kafka(&self) -> Option<&KafkaConfig> {
        Some(self)
    }

    fn copy(&self, index: usize) -> Option<Arc<dyn SourceConfig>> {
        Some(Arc::new(self.numbered(index)))
    }
}

type CommitMetadata = Arc<dyn Fn(&Offset) -> String + Send + Sync>;

pub(super) struct Member {
    pub(super) consumer: RawConsumer,
    topics: Topics,
    commit_metadata: CommitMetadata,
    committed: Arc<Notify>,
    is_stopped: bool,
    /// Until the source starts.
    session: Option<Session>,
    _task: Option<Task>,
}

/// What runs in the background for as long as the source does.
struct Session {
    reporter: Reporter,
    handler: Box<dyn EventHandler>,
    start_offsets: StartOffsets,
    /// Set under `--until-end`. A repartition topic has no end yet at the start.
    until_end: Option<Option<UntilEnd>>,
    stateful: Option<Stateful>,
    is_read_committed: bool,
}

impl Member {
    /// Connects, however long that takes. Cancel-safe.
    pub(super) async fn connect(config: &KafkaConfig, context: Context) -> Result<Self, Error> {
        let (guarantees, topics) = (config.client.guarantees(), config.topics.clone());
        let is_read_committed = guarantees.is_read_committed;
        let starts_at_end = guarantees.offset_reset == OffsetReset::Latest;
        let client = match starts_at_end {
            true => config.client.clone().offset_reset(OffsetReset::Earliest),
            false => config.client.clone(),
        };
        let connect = || RawConsumer::connect(&client, context.budget.clone());
        let consumer = retry("connect to the input", connect).await?;
        let start_offsets = match starts_at_end {
            true => StartOffsets::at_end(&consumer, &topics, is_read_committed).await?,
            false => StartOffsets::default(),
        };
        let stateful = context.stateful;
        let until_end = match (context.until_end, &stateful) {
            (false, _) => None,
            (true, Some(Stateful { upstream_ended: Some(_), .. })) => Some(None),
            (true, stateful) => {
                Some(Some(UntilEnd::find(&consumer, &topics, stateful.as_ref()).await?))
            }
        };
        let (handler, reporter) = (Box::new(context.reporter.clone()), context.reporter);
        let session = Some(Session {
            reporter,
            handler,
            start_offsets,
            until_end,
            stateful,
            is_read_committed,
        });
        let committed = Arc::default();
        Ok(Self {
            consumer,
            topics,
            commit_metadata: Arc::new(|_| String::new()),
            committed,
            is_stopped: false,
            session,
            _task: None,
        })
    }

    /// Puts `handler` between the consumer and the pipeline, and `metadata` in each commit.
    pub(super) fn intercept(&mut self, handler: Box<dyn EventHandler>, metadata: CommitMetadata) {
        self.commit_metadata = metadata;
        if let Some(session) = &mut self.session {
            session.handler = handler;
        }
    }

    fn commit_of(&self, offset: Offset) -> Commit {
        let metadata = (self.commit_metadata)(&offset);
        Commit::new(offset.partition, offset.offset).with_metadata(metadata)
    }
}

impl Source for Member {
    fn start(&mut self) -> Result<(), Error> {
        self.topics.subscribe(&self.consumer)?;
        let (consumer, topics) = (self.consumer.clone(), self.topics.clone());
        let run = |session: Session| session.run(consumer, topics, self.committed.clone());
        self._task = self.session.take().map(run).map(Task::spawn);
        Ok(())
    }

    fn stop(&mut self) {
        self.is_stopped = true;
        self.consumer.pause(&self.consumer.assignment());
    }

    fn partitions(&self) -> BoxFuture<'static, Result<Found, client::Error>> {
        let (consumer, topics) = (self.consumer.clone(), self.topics.clone());
        Box::pin(async move { topics.find(&consumer).await })
    }

    fn set_paused(&self, partition: &TopicPartition, is_paused: bool) {
        match is_paused || self.is_stopped {
            true => self.consumer.pause(std::slice::from_ref(partition)),
            false => self.consumer.resume(std::slice::from_ref(partition)),
        }
    }

    fn is_current(&self, partition: &TopicPartition, id: AssignmentId) -> bool {
        self.consumer.is_current(partition, id)
    }

    fn topic_id(&self, topic: &str) -> Option<String> {
        self.consumer.topic_id(topic).map(|id| id.to_string())
    }

    fn fetched_ends(&self) -> Vec<(TopicPartition, i64)> {
        self.consumer.end_offsets()
    }

    fn commit(&self, offsets: Vec<Offset>) -> BoxFuture<'static, Result<(), Error>> {
        let commits = offsets.into_iter().map(|each| (each.id, self.commit_of(each))).collect();
        let consumer = self.consumer.clone();
        // What is left out belongs to an assignment that is over, as the pipeline is about to learn.
        Box::pin(async move { Ok(consumer.commit_current(commits).await.map(drop)?) })
    }

    fn group_offsets(&self, offsets: Vec<Offset>) -> Option<(Vec<Commit>, GroupMetadata)> {
        let assignments: Vec<_> = offsets.iter().map(|it| (it.partition.clone(), it.id)).collect();
        let group = self.consumer.group_metadata_for(assignments)?;
        Some((offsets.into_iter().map(|each| self.commit_of(each)).collect(), group))
    }

    fn committed(&self) {
        self.committed.notify_one();
    }

    fn rewind(&self) {
        self.consumer.rewind();
    }

    fn close(self: Box<Self>) -> BoxFuture<'static, ()> {
        let consumer = self.consumer.clone();
        // The group notices in time by itself, so a failure only costs that wait.
        Box::pin(async move { _ = consumer.close().await })
    }
}

impl Session {
    async fn run(self, consumer: RawConsumer, topics: Topics, committed: Arc<Notify>) {
        let Self {
            reporter,
            mut handler,
            mut start_offsets,
            until_end,
            stateful,
            is_read_committed,
        } = self;
        let reach_end = async {
            if let Some(until_end) = until_end {
                if let Some(mut ended) = stateful.as_ref().and_then(|it| it.upstream_ended.clone())
                {
                    // The sender lasts as long as the pipeline.
                    let _ = ended.wait_for(|has_ended| *has_ended).await;
                }
                let until_end = match until_end {
                    Some(found) => found,
                    None => UntilEnd::find(&consumer, &topics, stateful.as_ref()).await?,
                };
                until_end.wait(&consumer, &committed, &reporter).await?;
            }
            std::future::pending::<Result<Infallible, Error>>().await
        };
        let read = async {
            loop {
                let event = consumer.next_event().await?;
                if let (Event::Started { partition, .. }, Some(_)) = (&event, &stateful) {
                    consumer.pause(std::slice::from_ref(partition));
                }
                if !start_offsets.redirect(&consumer, &event) {
                    handler.handle(event).await?;
                }
            }
        };
        let probe_period = stateful.as_ref().map_or(watch::PERIOD, |it| it.probe_period);
        let Err::<Infallible, Error>(error) = tokio::select! {
            biased;
            failed = reach_end => failed,
            failed = read => failed,
            never = watch::end_offsets(&consumer, is_read_committed, probe_period, &reporter) => Ok(never),
            never = watch::topics(&consumer, &topics, &reporter) => Ok(never),
        };
        reporter.report(Report::Failed(error));
    }
}
