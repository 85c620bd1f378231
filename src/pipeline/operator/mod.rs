//! Operators: the processors that keep state per key. They are logic only, over a store.
//!
//! An operator has two halves. Its extractor ends the chain of stateless processors before it, runs
//! on any worker, and makes a [`Row`] of each record. The operator itself gets the rows of one
//! partition in order, after they have been repartitioned if need be.

mod aggregate;
mod bag;
mod carried;
mod context;
mod dedupe;
mod extract;
mod foreach;
pub(crate) mod join;
mod signature;

use std::sync::Arc;

pub(crate) use self::carried::read as carried_record;
pub(crate) use self::context::{Context, FailedResult, Fault, Output, Row, Source};
pub(crate) use self::extract::{CheckTime, RecordLimit};
pub(crate) use self::signature::Signature;
use super::config::{Diagnostic, Field, Kind, Site};
use super::processor::{PROCESSORS, ProcessorConfig};
use super::sink::StandIn;
use crate::state::Slot;

type ReadOperator = fn(&Field<'_>) -> Option<Arc<dyn OperatorConfig>>;

/// Every kind of operator, by its name in a configuration.
const OPERATORS: &[(&str, ReadOperator)] =
    &[("dedupe", dedupe::read), ("aggregate", aggregate::read), ("foreach", foreach::read)];

/// Each one adds to the depth of a worker's stack.
const MAX_PROCESSORS: usize = 256;

/// The first bytes of the keys in a store. A value of `by` is JSON, and needs none.
pub(crate) mod prefix {
    /// The operator's time and definition.
    pub(crate) const HEADER: u8 = 0;
    pub(super) const WINDOW: u8 = 1;
    pub(super) const BAG_COUNT: u8 = 2;
    pub(super) const BAG_SLOT: u8 = 3;
    pub(super) const BAG_MEMBER: u8 = 4;
    pub(super) const TABLE_ROW: u8 = 5;
    pub(super) const EVENT: u8 = 6;
}

/// An item of `processors`.
#[derive(Clone)]
pub(crate) enum Step {
    Stateless(Arc<dyn ProcessorConfig>),
    Keyed(Arc<dyn OperatorConfig>),
}

/// An operator as it is configured, which all threads share.
pub(crate) trait OperatorConfig: Send + Sync {
    fn description(&self) -> &Description;

    /// The chain that makes its rows: the processors `before` it, with its extractor.
    fn chain(self: Arc<Self>, before: Processors, limit: &RecordLimit) -> Processors;

    /// For one partition.
    fn instantiate(self: Arc<Self>) -> Box<dyn Operator>;

    /// If it takes back what a replaced row had added: the two operators that do so in its place.
    /// The first keeps the rows, and gives the second its rows with no chain between them.
    fn over_table(&self) -> Option<Result<[Arc<dyn OperatorConfig>; 2], Diagnostic>> {
        None
    }

    /// Whether the row can be told to be late before it is repartitioned.
    fn is_late(&self, _row: &Row<'_>) -> bool {
        false
    }

    /// Something that merges rows before they are repartitioned.
    fn combiner(self: Arc<Self>) -> Option<Box<dyn Combiner>> {
        None
    }

    /// Once all that is due by `time` has expired, no result has a timestamp before this.
    fn result_time(&self, time: i64) -> i64 {
        time
    }
}

pub(crate) type Processors = Vec<Arc<dyn ProcessorConfig>>;

/// What the rest of the pipeline must know about an operator.
#[derive(Clone)]
pub(crate) struct Description {
    pub(crate) name: String,
    pub(crate) site: Site,
    pub(crate) grouping: Grouping,
    /// Set if it sees only one of the input's topics, whose partitions its state then has.
    pub(crate) topic: Option<String>,
    pub(crate) signature: Signature,
    pub(crate) time: TimeUse,
    pub(crate) results: Results,
    /// Whether its rows hold the whole record.
    pub(crate) carries_records: bool,
}

/// What rows must be partitioned by.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Grouping {
    /// The record's key.
    Key,
    /// The key that the record had when it was read, whatever processors have done to it.
    RowKey,
    Other,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TimeUse {
    None,
    /// Time only frees state.
    Expiry,
    /// Time gives results, and follows the clock if all is quiet.
    Windows,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Results {
    /// The records that came in, with their keys.
    Unchanged,
    /// One or more for a record, with `by` as their key.
    PerRecord,
    /// Rows for the next operator.
    Rows,
    /// The pairs of two streams, with the keys of the left.
    Pairs,
    /// One for each group and window, with `by` as its key.
    Final,
    /// The same, but each replaces the one before it.
    Updates,
    /// The same, but sessions that merge leave results that nothing replaces.
    SessionUpdates,
}

pub(crate) trait Operator: Send {
    /// After [`Fault::Bad`] or [`Fault::Late`], the store is as it was.
    fn process(&mut self, row: &Row<'_>, context: &mut Context<'_>) -> Result<(), Fault>;

    /// Handles an entry whose deadline has come. Until it deletes the entry or gives it a later
    /// deadline, it is called again.
    fn expire(&mut self, slot: Slot, _key: &[u8], context: &mut Context<'_>) -> Result<(), Fault> {
        context.store.delete(slot);
        Ok(())
    }

    /// Whether it holds results back for [`Self::emit_update`].
    fn has_updates(&self) -> bool {
        false
    }

    /// Gives the results of one key that has changed.
    fn emit_update(&mut self, _context: &mut Context<'_>) -> Result<(), Fault> {
        Ok(())
    }
}

/// Merges the rows of one source partition that have the same key and windows.
pub(crate) trait Combiner: Send {
    /// Returns false if it has not taken the row.
    fn add(&mut self, row: &Row<'_>) -> Result<bool, Fault>;

    fn is_empty(&self) -> bool;

    fn is_full(&self) -> bool;

    fn drain(&mut self, source: Source<'_>, send: &mut dyn FnMut(&Row<'_>));
}

/// Reads a list of `processors`.
pub(crate) fn read(field: &Field<'_>) -> Option<Vec<Step>> {
    let items = field.items();
    if items.len() > MAX_PROCESSORS {
        let problem = format!("has more than {MAX_PROCESSORS} processors");
        return field.reject(problem, "join their filters with |");
    }
    let stateless = PROCESSORS.iter().map(|(name, read)| (*name, Ok(*read)));
    let keyed = OPERATORS.iter().map(|(name, read)| (*name, Err(*read)));
    let kinds = field.reader.custom.before::<Step, _>(stateless.chain(keyed));
    let read_one = |item: &Field<'_>| {
        let (label, (read, block)) = item.map(|it| Some((it.label(), it.component(&kinds)?)))?;
        let step = match read {
            Kind::Custom(read) => read(&block)?,
            Kind::BuiltIn(Ok(read)) => Step::Stateless(read(&block)?),
            Kind::BuiltIn(Err(read)) => Step::Keyed(read(&block)?),
        };
        if let (Step::Stateless(config), Some(stand_in)) = (&step, StandIn::of(item.reader)) {
            stand_in.processors.borrow_mut().push(config.clone());
        }
        let mut meters = item.reader.meters.borrow_mut();
        match &step {
            Step::Stateless(config) => meters.add_stateless(config, &block.path, label),
            Step::Keyed(config) => meters.add_stateful(&block.path, &config.description().name),
        }
        Some(step)
    };
    // All are read before any error counts, so that one pass reports them all.
    items.iter().map(read_one).collect::<Vec<_>>().into_iter().collect()
}
