//! What a member keeps asking its cluster, so that lag and readiness stay true.
//!
//! Errors are passed over here, since any that matters also fails a fetch.

use std::convert::Infallible;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::Topics;
use crate::client::internal::RawConsumer;
use crate::pipeline::coordinator::{EndOffsets, SourceEvent};
use crate::pipeline::source::Reporter;

pub(super) const PERIOD: Duration = Duration::from_secs(5);

/// Fetches stop under backpressure, and show nothing of an open transaction. The lag must.
pub(super) async fn end_offsets(
    consumer: &RawConsumer,
    is_read_committed: bool,
    period: Duration,
    reporter: &Reporter,
) -> Infallible {
    loop {
        sleep(period).await;
        let partitions = consumer.assignment();
        reporter.event(SourceEvent::EndOffsetsRequested);
        if let Ok(Ok(watermarks)) = timeout(2 * PERIOD, consumer.watermarks(&partitions)).await {
            let ends = watermarks.iter().map(|marks| EndOffsets {
                readable: if is_read_committed { marks.stable } else { marks.high },
                high_watermark: marks.high,
            });
            reporter.event(SourceEvent::EndOffsets(partitions.into_iter().zip(ends).collect()));
        }
    }
}

/// Reports a topic that does not exist, or a pattern that matches none, for as long as that lasts.
pub(super) async fn topics(
    consumer: &RawConsumer,
    topics: &Topics,
    reporter: &Reporter,
) -> Infallible {
    let mut problem = None;
    loop {
        let assigned = consumer.assignment();
        let is_assigned =
            |name: &String| assigned.iter().any(|partition| partition.topic() == name);
        let now = match topics {
            Topics::Names(names) => {
                let doubtful = names.iter().filter(|name| !is_assigned(name)).cloned().collect();
                Topics::Names(doubtful).find(consumer).await.map(|found| found.problem)
            }
            Topics::Pattern { .. } if assigned.is_empty() => {
                topics.find(consumer).await.map(|found| found.problem)
            }
            Topics::Pattern { .. } => Ok(None),
        };
        if let Some(now) = now.ok().filter(|now| *now != problem) {
            now.iter().for_each(|problem| tracing::warn!("{problem}; waiting for it"));
            reporter.event(SourceEvent::Problem(now.clone()));
            problem = now;
        }
        sleep(if problem.is_some() { PERIOD / 5 } else { PERIOD }).await;
    }
}
