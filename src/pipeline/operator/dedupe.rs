//! The `dedupe` processor.
//!
//! A key's state lists the records that were passed: each one's timestamp, and how much later it
//! is forgotten. That is judged by the time of the source partition that asks, so the answer does
//! not depend on when the state was last swept.

use std::sync::Arc;

use super::extract::{CarryRecord, Common, millis};
use super::{
    Context, Description, Fault, Operator, OperatorConfig, Processors, RecordLimit, Results, Row,
    TimeUse, carried,
};
use crate::pipeline::config::Field;
use crate::pipeline::processor::{Datum, Filter};
use crate::state::{Put, Reader};

/// A duplicate may come out of order by `within`, or by this if that is more.
const MIN_DISORDER: i64 = 60_000;
/// The most of a key's state that is kept only for slower partitions. Each record reads all of it.
const MAX_BYTES_FOR_SLOWER: usize = 2048;

struct Dedupe {
    description: Description,
    by: Filter,
    within: i64,
}

pub(super) fn read(block: &Field<'_>) -> Option<Arc<dyn OperatorConfig>> {
    block.map(|section| {
        let common = Common::read(section, "dedupe", Results::Unchanged);
        let within = section.required("within", "10m").and_then(|field| millis(&field, 0));
        let (description, by) = common.keyed?;
        let description = Description { time: TimeUse::Expiry, ..description };
        Some(Arc::new(Dedupe { description, by, within: within? }) as _)
    })
}

impl OperatorConfig for Dedupe {
    fn description(&self) -> &Description {
        &self.description
    }

    fn chain(self: Arc<Self>, mut before: Processors, limit: &RecordLimit) -> Processors {
        before.push(Arc::new(CarryRecord { by: self.by.clone(), limit: limit.clone() }));
        before
    }

    fn instantiate(self: Arc<Self>) -> Box<dyn Operator> {
        Box::new(Instance { within: self.within, state: Vec::new() })
    }
}

struct Instance {
    within: i64,
    state: Vec<u8>,
}

impl Operator for Instance {
    fn process(&mut self, row: &Row<'_>, context: &mut Context<'_>) -> Result<(), Fault> {
        let message = carried::read(row)?;
        // To drop a tombstone would be to lose a delete.
        if matches!(message.value, Datum::Absent) {
            return Ok(context.output.pass(row, &message)?);
        }
        let slot = context.store.find(row.key)?;
        let mut passed = Reader(context.store.value(slot).unwrap_or_default());
        let mut deadline = i64::MIN;
        self.state.clear();
        let mut keep = |timestamp: i64, forgotten: i64| {
            self.state.put_signed(timestamp);
            self.state.put_signed(forgotten - timestamp);
            deadline = deadline.max(forgotten);
        };
        let mut room = MAX_BYTES_FOR_SLOWER.min(context.limit / 2);
        while !passed.is_empty() {
            let (before, timestamp) = (passed.0.len(), passed.signed()?);
            let forgotten = timestamp.saturating_add(passed.signed()?);
            if row.time >= forgotten {
                // A partition that is further behind may yet bring its duplicate.
                let size = before - passed.0.len();
                if context.time < forgotten && size <= room {
                    room -= size;
                    keep(timestamp, forgotten);
                }
                continue;
            }
            if timestamp.abs_diff(row.timestamp) <= self.within as u64 {
                return Ok(());
            }
            keep(timestamp, forgotten);
        }
        let memory = self.within + self.within.max(MIN_DISORDER);
        keep(row.timestamp, row.time.max(row.timestamp).saturating_add(memory + 1));
        context.check_size(row.key, self.state.len())?;
        // A record that the next processors fail on was not passed, so its retry must be.
        context.output.pass(row, &message)?;
        context.store.put(slot, row.key, &self.state, sweep_time(deadline));
        Ok(())
    }
}

/// Rounds up a deadline that only frees state, so that many entries share it.
pub(super) fn sweep_time(deadline: i64) -> i64 {
    deadline | 1023
}
