//! One member of a consumer group, and the questions that the pipeline keeps asking its cluster.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::join::{Join, Joiner};
use super::news::Target;
use crate::client::internal::Budget;
use crate::client::internal::Task;
use crate::client::{Config, internal::RawConsumer as Consumer};
use crate::pipeline::error::Error;
use crate::pipeline::input::news::{News, Reporter};
use crate::pipeline::outage::outlast;

/// Fetches stop while the output is blocked, and the lag must not stop with them.
const END_OFFSET_PERIOD: Duration = Duration::from_secs(5);
/// How soon other members' commits are noticed.
const COMMITTED_PERIOD: Duration = Duration::from_millis(500);

#[derive(Clone)]
pub(crate) struct KafkaInput {
    pub(crate) client: Config,
    pub(crate) topics: Topics,
    pub(crate) commit_period: Option<Duration>,
    pub(crate) join: Option<Join>,
}

#[derive(Clone)]
pub(crate) enum Topics {
    Names(Vec<String>),
    /// Matches whole names.
    Pattern(regex_lite::Regex),
}

impl Topics {
    pub(crate) fn contains(&self, topic: &str) -> bool {
        match self {
            Self::Names(names) => names.iter().any(|name| name == topic),
            Self::Pattern(pattern) => pattern.is_match(topic),
        }
    }
}

pub(crate) struct Member {
    pub(crate) consumer: Consumer,
    committed: Arc<Notify>,
    _task: Task,
}

/// A consumer that has not joined its group yet.
pub(crate) struct Applicant {
    consumer: Consumer,
    joiner: Option<Joiner>,
    targets: Option<Vec<Target>>,
    reporter: Reporter,
}

impl Applicant {
    /// Connects, however long that takes.
    pub(crate) async fn connect(
        input: &KafkaInput,
        budget: &Budget,
        until_end: bool,
        reporter: Reporter,
    ) -> Result<Self, Error> {
        let connect = || Consumer::connect(&input.client, budget.clone());
        let consumer = outlast("connect to the input", connect).await?;
        let joiner = match &input.join {
            Some(join) => Some(Joiner::new(join, &input.client, &consumer, &reporter).await?),
            None => None,
        };
        let targets = match until_end {
            true => Some(
                outlast("find the end of the input", || targets(&consumer, &input.topics)).await?,
            ),
            false => None,
        };
        Ok(Self { consumer, joiner, targets, reporter })
    }

    pub(crate) fn join(self, input: &KafkaInput) -> Result<Member, Error> {
        let Self { consumer, joiner, targets, reporter } = self;
        match &input.topics {
            Topics::Names(names) => consumer.subscribe(names)?,
            Topics::Pattern(pattern) => consumer.subscribe_pattern(pattern.as_str())?,
        }
        let committed = Arc::new(Notify::new());
        let task = Task::spawn({
            let (consumer, committed) = (consumer.clone(), committed.clone());
            async move {
                let Err(error) = tokio::select! {
                    biased;
                    failed = await_targets(&consumer, targets, &committed, &reporter) => failed.map_err(Error::from),
                    failed = forward(&consumer, joiner, &reporter) => failed,
                    failed = watch_ends(&consumer, &reporter) => failed.map_err(Error::from),
                };
                reporter.report(News::Failed(error));
            }
        });
        Ok(Member { consumer, committed, _task: task })
    }
}

impl Member {
    /// Says that a commit has landed, which may be the last one needed.
    pub(crate) fn note_commit(&self) {
        self.committed.notify_one();
    }
}

type Never = Result<Infallible, crate::client::Error>;

async fn forward(
    consumer: &Consumer,
    joiner: Option<Joiner>,
    reporter: &Reporter,
) -> Result<Infallible, Error> {
    if let Some(joiner) = joiner {
        return joiner.forward().await;
    }
    loop {
        reporter.report(News::Kafka(consumer.next_event().await?));
    }
}

async fn watch_ends(consumer: &Consumer, reporter: &Reporter) -> Never {
    loop {
        sleep(END_OFFSET_PERIOD).await;
        let partitions = consumer.assignment();
        reporter.report(News::AskingForEnds);
        // Whatever fails here and matters also fails a fetch.
        if let Ok(Ok(watermarks)) =
            timeout(2 * END_OFFSET_PERIOD, consumer.watermarks(&partitions)).await
        {
            let ends = partitions.into_iter().zip(watermarks.iter().map(|marks| marks.stable));
            reporter.report(News::Ends(ends.collect()));
        }
    }
}

/// The high watermark of every partition that holds anything.
async fn targets(
    consumer: &Consumer,
    topics: &Topics,
) -> Result<Vec<Target>, crate::client::Error> {
    let names = match topics {
        Topics::Names(names) => names.clone(),
        Topics::Pattern(_) => consumer.topics().await?,
    };
    let mut partitions = Vec::new();
    for name in names.iter().filter(|name| topics.contains(name)) {
        let found = consumer.partitions(name).await;
        // A topic that is not there has no end to wait for.
        partitions.extend(found.map_err(|error| {
            let is_missing = error.kind() == crate::client::ErrorKind::UnknownTopic;
            let retriable = error.is_retriable() && !is_missing;
            error.with_retriable(retriable)
        })?);
    }
    let watermarks = consumer.watermarks(&partitions).await?;
    let committed = consumer.committed(&partitions).await?;
    let all = partitions.into_iter().zip(watermarks).zip(committed);
    let targets =
        all.filter(|((_, marks), _)| marks.low < marks.high).map(|((partition, marks), commit)| {
            let start = commit.map_or(marks.low, |commit| commit.offset());
            Target { partition, start, committed: start, end: marks.high }
        });
    Ok(targets.collect())
}

/// Reports the end of the input once the group, through any of its members, has reached `targets`.
async fn await_targets(
    consumer: &Consumer,
    targets: Option<Vec<Target>>,
    committed: &Notify,
    reporter: &Reporter,
) -> Never {
    let Some(mut targets) = targets else { return std::future::pending().await };
    let partitions: Vec<_> = targets.iter().map(|target| target.partition.clone()).collect();
    loop {
        reporter.report(News::Targets(targets.clone()));
        if targets.iter().all(|target| target.committed >= target.end) {
            reporter.report(News::Ended);
            return std::future::pending().await;
        }
        let _ = timeout(COMMITTED_PERIOD, committed.notified()).await;
        for (target, commit) in targets.iter_mut().zip(consumer.committed(&partitions).await?) {
            target.committed = commit.map_or(target.committed, |commit| commit.offset());
        }
    }
}
