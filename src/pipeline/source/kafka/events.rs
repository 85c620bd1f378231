//! From a consumer's events to a source's reports.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::KafkaRecords;
use crate::client::TopicPartition;
use crate::client::internal::{Event, Rebalance, Run};
use crate::pipeline::coordinator::{RevocationId, SourceEvent};
use crate::pipeline::error::{BoxFuture, Error};
use crate::pipeline::records::OffsetRange;
use crate::pipeline::source::{Report, Reporter};

/// A fetch is divided into units of work of whole batches, of about this size.
const UNIT_BYTES: usize = 256 << 10;

/// Takes a consumer's events, one at a time, and must [`forward`] them.
pub(crate) trait EventHandler: Send {
    fn handle(&mut self, event: Event) -> BoxFuture<'_, Result<(), Error>>;
}

impl EventHandler for Reporter {
    fn handle(&mut self, event: Event) -> BoxFuture<'_, Result<(), Error>> {
        forward(self, event);
        Box::pin(async { Ok(()) })
    }
}

pub(crate) fn forward(reporter: &Reporter, event: Event) {
    static REVOCATIONS: AtomicU64 = AtomicU64::new(0);
    let (event, step) = match event {
        Event::Run(run) => return forward_run(reporter, run, None),
        Event::Started { partition, assignment: id, offset, committed } => {
            let metadata =
                committed.as_ref().map(|it| it.metadata().to_owned()).unwrap_or_default();
            let committed = committed.map(|commit| commit.offset());
            return reporter.event(SourceEvent::Started {
                id,
                partition,
                offset,
                committed,
                metadata,
            });
        }
        Event::Assigned(step) => (SourceEvent::Assigned(logged("assigned", &step)), step),
        Event::Revoked(step) => {
            let id = RevocationId(REVOCATIONS.fetch_add(1, Ordering::Relaxed));
            (SourceEvent::Revoked(id, logged("revoking", &step)), step)
        }
        Event::Lost(step) => (SourceEvent::Lost(logged("lost", &step)), step),
    };
    reporter.report(Report::Rebalance(event, Box::new(step)));
}

pub(crate) fn forward_run(
    reporter: &Reporter,
    mut run: Run,
    attachment: Option<Arc<dyn Any + Send + Sync>>,
) {
    let report = |run: Run| {
        let range =
            OffsetRange { id: run.assignment(), offsets: run.start_offset()..run.next_offset() };
        let records = KafkaRecords { run, attachment: attachment.clone() };
        reporter.report(Report::Records(range, Arc::new(records)));
    };
    while let Some(front) = run.split_front(UNIT_BYTES) {
        report(front);
    }
    report(run);
}

fn logged(what: &str, rebalance: &Rebalance) -> Vec<TopicPartition> {
    match rebalance.partitions() {
        [] => {}
        few @ ([_] | [_, _]) => tracing::info!("{what} {few:?}"),
        many => {
            tracing::info!("{what} {} partitions", many.len());
            tracing::debug!("{what} {many:?}");
        }
    }
    rebalance.partitions().to_vec()
}
