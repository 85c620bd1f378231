//! The input of a test, which gives the pipeline one record at a time.

use std::ops::{ControlFlow, Range};
use std::sync::{Arc, OnceLock};

use tokio::sync::{oneshot, watch};

use crate::client::internal::{AssignmentId, BatchReader};
use crate::client::{self, TopicPartition};
use crate::pipeline::coordinator::SourceEvent;
use crate::pipeline::error::{BoxFuture, Error};
use crate::pipeline::monitor::Monitor;
use crate::pipeline::records::{OffsetRange, Origin, Record, Records};
use crate::pipeline::source::{Context, Fetched, Found, Report, Reporter, Source, SourceConfig};

/// How far a pipeline with state has got.
#[derive(Default)]
pub(super) struct Progress {
    pub(super) monitor: OnceLock<Monitor>,
    /// How many records had been processed at the last commit, which gives all that is held back.
    pub(super) committed: watch::Sender<u64>,
}

/// Stands in for one input.
#[derive(Clone)]
pub(super) struct Feed {
    partitions: Vec<TopicPartition>,
    /// That of the first of them.
    first_id: u64,
    reporter: Arc<OnceLock<Reporter>>,
    progress: Arc<Progress>,
}

impl Feed {
    pub(super) fn new(
        input: usize,
        partitions: Vec<TopicPartition>,
        progress: Arc<Progress>,
    ) -> Self {
        Self { partitions, first_id: (input as u64) << 32, reporter: Arc::default(), progress }
    }

    /// Gives the pipeline the one record of `records`. Returns whether this input reads
    /// `partition`, once the record's results are written.
    pub(super) async fn give(&self, partition: &TopicPartition, records: &Records) -> bool {
        let index = self.partitions.iter().position(|own| own == partition);
        let Some((index, reporter)) = index.zip(self.reporter.get()) else { return false };
        let (id, offset) = (AssignmentId(self.first_id + index as u64), records.get(0).offset);
        let (_held, released) = oneshot::channel();
        let given = Given { partition: partition.clone(), records: records.clone(), _held };
        let range = OffsetRange { id, offsets: offset..offset + 1 };
        reporter.report(Report::Records(range, Arc::new(given)));
        let _ = released.await;
        true
    }

    pub(super) fn end(&self) {
        self.reporter.get().into_iter().for_each(|reporter| reporter.event(SourceEvent::Ended));
    }
}

impl SourceConfig for Feed {
    fn connect(&self, context: Context) -> BoxFuture<'_, Result<Box<dyn Source>, Error>> {
        self.reporter.get_or_init(|| context.reporter);
        Box::pin(async { Ok(Box::new(self.clone()) as _) })
    }
}

impl Source for Feed {
    fn start(&mut self) -> Result<(), Error> {
        let Some(reporter) = self.reporter.get() else { return Ok(()) };
        for (partition, id) in self.partitions.iter().zip(self.first_id..) {
            let (id, partition, metadata) = (AssignmentId(id), partition.clone(), String::new());
            let started =
                SourceEvent::Started { id, partition, offset: 0, committed: None, metadata };
            reporter.event(started);
        }
        Ok(())
    }

    fn stop(&mut self) {
        self.end();
    }

    fn partitions(&self) -> BoxFuture<'static, Result<Found, client::Error>> {
        let topics = vec![self.partitions.clone()];
        Box::pin(async { Ok(Found { topics, problem: None }) })
    }

    fn committed(&self) {
        let Progress { monitor, committed } = &*self.progress;
        committed.send_replace(monitor.get().map_or(0, |it| it.counters().records_in.get()));
    }
}

struct Given {
    partition: TopicPartition,
    records: Records,
    /// The pipeline keeps its input until the results are acknowledged.
    _held: oneshot::Sender<()>,
}

impl Fetched for Given {
    fn visit(
        &self,
        _: &mut BatchReader,
        offsets: Range<i64>,
        visit: &mut dyn FnMut(&Record<'_>) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        let mut records = self.records.iter().filter(|record| offsets.contains(&record.offset));
        let _ = records.try_for_each(|record| visit(&record));
        Ok(())
    }

    fn origin(&self) -> Origin<'_> {
        let (topic, partition) = (self.partition.topic(), self.partition.partition());
        Origin { topic, partition, attachment: None }
    }

    fn describe(&self, offset: i64) -> String {
        format!("{} offset {offset}", self.partition)
    }
}
