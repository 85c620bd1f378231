//! The `aggregate` processor.
//!
//! What a record adds to a group has the same form as the group's totals, so records can be merged
//! before they are repartitioned, and in any order. `fields` defines that form.

mod combiner;
mod config;
mod decimal;
mod extractor;
mod fields;
mod fixed;
mod results;
mod sessions;
mod table;
mod window;

use std::sync::Arc;

use self::combiner::PreAggregator;
pub(super) use self::config::read;
use self::extractor::Contribute;
use self::fields::Fields;
use self::fixed::FixedWindows;
use self::sessions::Sessions;
use self::table::TableRows;
use self::window::Window;
use super::{Combiner, Description, Operator, OperatorConfig, Processors, RecordLimit, Row};
use crate::pipeline::config::Diagnostic;
use crate::pipeline::processor::Filter;

#[derive(Clone)]
struct Aggregate {
    description: Description,
    by: Filter,
    fields: Fields,
    window: Window,
    emits_updates: bool,
}

impl OperatorConfig for Aggregate {
    fn description(&self) -> &Description {
        &self.description
    }

    fn chain(self: Arc<Self>, mut before: Processors, limit: &RecordLimit) -> Processors {
        before.push(Arc::new(Contribute { aggregate: self, limit: limit.clone() }));
        before
    }

    fn instantiate(self: Arc<Self>) -> Box<dyn Operator> {
        match self.window {
            Window::Session { gap, .. } => Box::new(Sessions::new(self, gap)),
            Window::None | Window::Fixed { .. } => Box::new(FixedWindows::new(self)),
        }
    }

    fn over_table(&self) -> Option<Result<[Arc<dyn OperatorConfig>; 2], Diagnostic>> {
        if let Window::Session { .. } = self.window {
            let error = self.description.site.describe("sessions cannot take back a table's rows");
            return Some(Err(
                error.with_hint("use a window with a `size`, or read events, not a table")
            ));
        }
        let mut groups = Self { fields: self.fields.with_retraction(), ..self.clone() };
        let signature = std::mem::take(&mut groups.description.signature);
        groups.description.signature = signature.with(config::READS_TABLE, "true");
        let groups = Arc::new(groups);
        Some(Ok([Arc::new(TableRows::new(groups.clone())), groups]))
    }

    fn is_late(&self, row: &Row<'_>) -> bool {
        !self.fields.retracts() && self.window.is_late(row.timestamp, row.time)
    }

    fn combiner(self: Arc<Self>) -> Option<Box<dyn Combiner>> {
        let combines = self.fields.can_combine() && !matches!(self.window, Window::Session { .. });
        combines.then(|| Box::new(PreAggregator::new(self)) as _)
    }

    fn result_time(&self, time: i64) -> i64 {
        self.window.result_time(time)
    }
}
