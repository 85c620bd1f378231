//! Refusing to go on with a table whose deletes may have been compacted away unseen.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use super::{join_error, stamp};
use crate::client::internal::{Event, RawConsumer};
use crate::client::{Admin, Config};
use crate::pipeline::coordinator::SourceInfo;
use crate::pipeline::error::{BoxFuture, Error};
use crate::pipeline::records::now;
use crate::pipeline::retry::retry;
use crate::pipeline::source::kafka::{EventHandler, Member, forward};
use crate::pipeline::source::{
    Context, KafkaConfig, Reporter, Source, SourceConfig, TopicSettings,
};

pub(super) struct AbsenceCheck {
    consumer: RawConsumer,
    /// By topic.
    cleanups: HashMap<String, Cleanup>,
}

pub(super) struct Cleanup {
    /// `None` if it may not be read.
    pub(super) policy: Option<String>,
    tombstone_retention: Duration,
}

impl AbsenceCheck {
    /// Cancel-safe.
    pub(super) async fn new(
        client: &Config,
        consumer: &RawConsumer,
        topics: &[String],
    ) -> Result<Self, Error> {
        let admin = retry("connect to the input", || Admin::connect(client)).await?;
        let mut cleanups = HashMap::new();
        for topic in topics {
            cleanups.insert(topic.clone(), Cleanup::read(&admin, topic).await);
        }
        admin.close();
        Ok(Self { consumer: consumer.clone(), cleanups })
    }

    pub(super) fn cleanups(&self) -> impl Iterator<Item = (&String, &Cleanup)> {
        self.cleanups.iter()
    }

    /// It must see each event before the pipeline does, whose next commit replaces the stamp.
    pub(super) async fn check(&self, event: &Event) -> Result<(), Error> {
        let Event::Started { committed: Some(commit), partition, .. } = event else {
            return Ok(());
        };
        let Some(cleanup) = self.cleanups.get(partition.topic()) else { return Ok(()) };
        let retention = cleanup.tombstone_retention;
        let Some(absence) = stamp::age(commit.metadata(), now()).filter(|age| *age > retention)
        else {
            return Ok(());
        };
        let watermarks = self.consumer.watermarks(std::slice::from_ref(partition)).await?;
        if cleanup.policy.as_deref() == Some("delete")
            || watermarks.iter().all(|marks| marks.high <= commit.offset())
        {
            return Ok(());
        }
        Err(join_error(format_args!(
            "{partition} was last joined {} s ago, which is longer than its delete.retention.ms of {}, \
             so deletes may have been compacted away unseen\n  \
             hint: empty the output, and start again with a new consumer_group",
            absence.as_secs(),
            retention.as_millis(),
        )))
    }
}

impl Cleanup {
    async fn read(admin: &Admin, topic: &str) -> Self {
        let settings = TopicSettings::read(admin, topic).await;
        Self {
            policy: settings.get("cleanup.policy").map(str::to_owned),
            tombstone_retention: settings.tombstone_retention(),
        }
    }
}

/// The source of a join that keeps its tables in the state store.
pub(super) struct TablesConfig {
    pub(super) kafka: KafkaConfig,
    pub(super) topics: Vec<String>,
}

impl SourceConfig for TablesConfig {
    fn info(&self) -> SourceInfo {
        SourceInfo { idle_commit_period: Some(stamp::REFRESH_PERIOD), ..self.kafka.info() }
    }

    fn connect(&self, context: Context) -> BoxFuture<'_, Result<Box<dyn Source>, Error>> {
        Box::pin(async {
            let reporter = context.reporter.clone();
            let mut member = Member::connect(&self.kafka, context).await?;
            let check =
                AbsenceCheck::new(&self.kafka.client, &member.consumer, &self.topics).await?;
            member.intercept(Box::new((check, reporter)), Arc::new(|_| stamp::stamp(now())));
            Ok(Box::new(member) as _)
        })
    }

    fn kafka(&self) -> Option<&KafkaConfig> {
        Some(&self.kafka)
    }
}

impl EventHandler for (AbsenceCheck, Reporter) {
    fn handle(&mut self, event: Event) -> BoxFuture<'_, Result<(), Error>> {
        Box::pin(async {
            self.0.check(&event).await?;
            forward(&self.1, event);
            Ok(())
        })
    }
}
