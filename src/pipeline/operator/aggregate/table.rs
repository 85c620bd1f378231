//! Aggregating a table: what each row has added, so that it can be taken back.
//!
//! A row's entry is the time at which it came, and its contributions: for each, `by`, a timestamp
//! and the contribution itself. A row that is replaced gives each group one list of changes, so
//! no total is ever seen half way.

use std::sync::Arc;

use super::Aggregate;
use super::extractor::Contribute;
use super::fields::Merge;
use super::window::Window;
use crate::pipeline::error::{BadData, ProcessError};
use crate::pipeline::operator::extract::{MAX_BY, push_row};
use crate::pipeline::operator::{
    Context, Description, Fault, Grouping, Operator, OperatorConfig, Processors, RecordLimit,
    Results, Row, TimeUse, prefix,
};
use crate::pipeline::processor::{Emitter, Message, Placement, Processor, ProcessorConfig};
use crate::pipeline::records::Records;
use crate::state::{Malformed, Put, Reader};

/// What is added to a group, or taken back from it.
#[derive(Clone, Copy)]
pub(super) struct Change<'a> {
    pub(super) how: Merge,
    pub(super) timestamp: i64,
    pub(super) contribution: &'a [u8],
}

impl<'a> Change<'a> {
    pub(super) fn read(reader: &mut Reader<'a>) -> Result<Self, Malformed> {
        let how = if reader.byte()? == 0 { Merge::Retract } else { Merge::Add };
        Ok(Self { how, timestamp: reader.signed()?, contribution: reader.bytes()? })
    }

    fn write(self, bytes: &mut Vec<u8>) {
        bytes.push((self.how == Merge::Add).into());
        bytes.put_signed(self.timestamp);
        bytes.put_bytes(self.contribution);
    }
}

pub(super) struct TableRows {
    description: Description,
    groups: Arc<Aggregate>,
}

impl TableRows {
    pub(super) fn new(groups: Arc<Aggregate>) -> Self {
        let description = Description {
            name: format!("{}-rows", groups.description.name),
            grouping: Grouping::RowKey,
            time: if groups.window == Window::None { TimeUse::None } else { TimeUse::Expiry },
            results: Results::Rows,
            ..groups.description.clone()
        };
        Self { description, groups }
    }
}

impl OperatorConfig for TableRows {
    fn description(&self) -> &Description {
        &self.description
    }

    fn chain(self: Arc<Self>, before: Processors, limit: &RecordLimit) -> Processors {
        let contribute = Contribute { aggregate: self.groups.clone(), limit: limit.clone() };
        [vec![Arc::new(Gather(limit.clone())) as _], before, vec![Arc::new(contribute) as _]]
            .concat()
    }

    fn instantiate(self: Arc<Self>) -> Box<dyn Operator> {
        let (key, value) = Default::default();
        Box::new(Rows { window: self.groups.window, key, value })
    }
}

/// Makes one row of all that the later processors make of a record, even if that is nothing.
struct Gather(RecordLimit);

impl ProcessorConfig for Gather {
    fn instantiate(self: Arc<Self>, _: &Placement<'_>) -> Option<Box<dyn Processor>> {
        let (results, body) = Default::default();
        Some(Box::new(Gatherer { limit: self.0.clone(), results, body }))
    }
}

struct Gatherer {
    limit: RecordLimit,
    results: Records,
    body: Vec<u8>,
}

impl Processor for Gatherer {
    fn process(
        &mut self,
        message: &Message<'_>,
        next: &mut Emitter<'_>,
    ) -> Result<(), ProcessError> {
        let Self { limit, results, body } = self;
        next.collect(message, results)?;
        body.clear();
        // A delete moves no time.
        let mut timestamp = i64::MIN;
        for result in results.iter() {
            let (Some(by), Some(contribution)) = (result.key, result.value) else { continue };
            body.put_bytes(by);
            body.put_signed(result.timestamp);
            body.put_bytes(contribution);
            timestamp = timestamp.max(result.timestamp);
        }
        match next.record.key {
            // The old contributions and the new ones may travel together.
            Some(key) if key.len() <= MAX_BY + 64 => {
                push_row(key, body, timestamp, limit.get() / 2, next)
            }
            None if body.is_empty() => Ok(()),
            None => Err(BadData::new("a row of a table has no key").into()),
            Some(_) => {
                Err(BadData::new(format_args!("the key takes more than {MAX_BY} bytes")).into())
            }
        }
    }
}

struct Rows {
    window: Window,
    key: Vec<u8>,
    value: Vec<u8>,
}

fn read_changes<'a>(
    mut reader: Reader<'a>,
    how: Merge,
    changes: &mut Vec<(&'a [u8], Change<'a>)>,
) -> Result<(), Malformed> {
    while !reader.is_empty() {
        let (by, timestamp) = (reader.bytes()?, reader.signed()?);
        changes.push((by, Change { how, timestamp, contribution: reader.bytes()? }));
    }
    Ok(())
}

impl Operator for Rows {
    fn process(&mut self, row: &Row<'_>, context: &mut Context<'_>) -> Result<(), Fault> {
        let Self { window, key, value } = self;
        if !row.body.is_empty() && window.is_late(row.timestamp, row.time) {
            return Err(Fault::Late(1));
        }
        key.clear();
        key.push(prefix::TABLE_ROW);
        key.extend_from_slice(row.key);
        let slot = context.store.find(key)?;
        let mut changes = Vec::new();
        if let Some(mut old) = context.store.value(slot).map(Reader) {
            // Nothing may be taken back from a window that it came too late for.
            context.output.time = row.time.max(old.signed()?);
            read_changes(old, Merge::Retract, &mut changes)?;
        }
        read_changes(Reader(row.body), Merge::Add, &mut changes)?;
        changes.sort_by_key(|(by, _)| *by);
        for group in changes.chunk_by(|(one, _), (other, _)| one == other) {
            value.clear();
            group.iter().for_each(|(_, change)| change.write(value));
            context.output.row(group[0].0, value, row.timestamp);
        }
        if row.body.is_empty() {
            context.store.delete(slot);
            return Ok(());
        }
        value.clear();
        value.put_signed(context.output.time);
        value.extend_from_slice(row.body);
        let (_, last_start, _) = window.open_starts(row.timestamp, row.time);
        context.store.put(slot, key, value, window.closes(last_start));
        Ok(())
    }
}
