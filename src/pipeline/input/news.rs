//! What inputs tell the driver.

use std::collections::HashMap;
use std::sync::Arc;

use super::lines::Lines;
use crate::client::TopicPartition;
use crate::client::internal::{Event, Run};
use crate::pipeline::error::Error;
use crate::pipeline::location::Joined;

pub(crate) enum News {
    Kafka(Event),
    Joined(Run, Arc<Joined>),
    Lines(Lines),
    AskingForEnds,
    Ends(HashMap<TopicPartition, i64>),
    Targets(Vec<Target>),
    /// The input has nothing more that the pipeline must wait for.
    Ended,
    Failed(Error),
}

/// An offset that the group has to commit before the pipeline ends.
#[derive(Clone)]
pub(crate) struct Target {
    pub(crate) partition: TopicPartition,
    /// Where the group was at the start, and is now.
    pub(crate) start: i64,
    pub(crate) committed: i64,
    pub(crate) end: i64,
}

/// One input's line to the driver.
#[derive(Clone)]
pub(crate) struct Reporter(pub(crate) Arc<dyn Fn(News) + Send + Sync>);

impl Reporter {
    pub(crate) fn report(&self, news: News) {
        self.0(news);
    }
}
