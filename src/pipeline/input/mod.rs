//! Where records come from.

pub(crate) mod join;
pub(crate) mod kafka;
pub(crate) mod lines;
pub(crate) mod news;
mod replay;
pub(crate) mod table;

use std::ops::ControlFlow;
use std::sync::Arc;

use self::lines::Lines;
use super::error::Error;
use super::location::Joined;
use super::location::Location;
use super::progress::Span;
use super::records::Record;
use crate::client::internal::{BatchReader as Reader, Run};

/// Records as they were read. While a clone lives, they count against the memory limit.
#[derive(Clone)]
pub(crate) enum Source {
    Kafka(Run),
    Joined(Run, Arc<Joined>),
    Lines(Arc<Lines>),
}

impl Source {
    /// Shows `visit` each record within `span`, until it breaks.
    #[inline]
    pub(crate) fn visit(
        &self,
        reader: &mut Reader,
        span: Span,
        mut visit: impl FnMut(&Record<'_>) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        let mut run = match self {
            Self::Kafka(run) | Self::Joined(run, _) => run.clone(),
            Self::Lines(lines) => {
                let _ = lines.records(span).try_for_each(|record| visit(&record));
                return Ok(());
            }
        };
        run.split_before(span.start);
        let run = run.split_before(span.end).unwrap_or(run);
        for batch in run.batches() {
            for read in reader.records(batch)? {
                let read = read?;
                let record = Record {
                    offset: read.offset,
                    timestamp: read.timestamp,
                    key: read.key,
                    value: read.value,
                    headers: read.headers,
                    topic: None,
                    partition: None,
                };
                if visit(&record).is_break() {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    pub(crate) fn locate(&self, offset: i64) -> Location<'_> {
        match self {
            Self::Kafka(run) | Self::Joined(run, _) => {
                let partition = run.partition();
                let joined =
                    if let Self::Joined(_, joined) = self { Some(&**joined) } else { None };
                Location {
                    topic: partition.topic(),
                    partition: partition.partition(),
                    offset,
                    joined,
                }
            }
            Self::Lines(lines) => {
                Location { topic: lines.name(), partition: 0, offset, joined: None }
            }
        }
    }

    /// Names a record for people.
    pub(crate) fn describe(&self, offset: i64) -> String {
        match self {
            Self::Kafka(run) | Self::Joined(run, _) => {
                format!("{} offset {offset}", run.partition())
            }
            Self::Lines(lines) => format!("{} line {offset}", lines.name()),
        }
    }
}
