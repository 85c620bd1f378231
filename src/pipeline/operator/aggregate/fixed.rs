//! Tumbling and hopping windows, and groups with no window.
//!
//! Each group and window is one entry: whether it has changed since its last result, and its totals.

use std::sync::Arc;

use super::Aggregate;
use super::fields::{self, Merge};
use super::results::{Changed, Group, ResultWriter};
use super::table::Change;
use super::window::{Window, each_start};
use crate::pipeline::operator::bag::Bags;
use crate::pipeline::operator::{Context, Fault, Operator, Row, prefix};
use crate::state::{Malformed, Put, Reader, Slot};

pub(super) struct FixedWindows {
    config: Arc<Aggregate>,
    changed: Changed,
    writer: ResultWriter,
    bags: Bags,
    key: Vec<u8>,
    old: Vec<u8>,
    new: Vec<u8>,
}

impl FixedWindows {
    pub(super) fn new(config: Arc<Aggregate>) -> Self {
        let (changed, bags, key, old, new) = Default::default();
        Self { writer: ResultWriter::new(&config.fields), config, changed, bags, key, old, new }
    }

    #[inline]
    fn apply(
        &mut self,
        row: &Row<'_>,
        change: Change<'_>,
        context: &mut Context<'_>,
    ) -> Result<(), Fault> {
        let Self { config, changed, bags, key, old, new, .. } = self;
        let Aggregate { fields, window, emits_updates, .. } = &**config;
        for start in each_start(window.open_starts(change.timestamp, row.time)) {
            let key = match window {
                Window::None => row.key,
                _ => {
                    key.clear();
                    key.push(prefix::WINDOW);
                    key.put_ordered(start);
                    key.extend_from_slice(row.key);
                    &key[..]
                }
            };
            let slot = context.store.find(key)?;
            let stored = context.store.value(slot).and_then(<[u8]>::split_first);
            let (was_changed, totals) = stored.unwrap_or((&0, &fields.empty));
            if *emits_updates && *was_changed == 0 {
                changed.push(key);
            }
            totals.clone_into(old);
            new.clear();
            new.push(1);
            let bags = Some((&mut *bags, &mut *context.store));
            match fields.merge([old, change.contribution], change.how, bags, new)? {
                0 if !emits_updates => context.store.delete(slot),
                _ => context.store.put(slot, key, new, window.closes(start)),
            }
        }
        Ok(())
    }

    /// Gives the entry's result if it has changed, and leaves the entry without that mark in `new`.
    fn emit(&mut self, slot: Slot, key: &[u8], context: &mut Context<'_>) -> Result<(), Fault> {
        let Self { config, writer, bags, old, new, .. } = self;
        context.store.value(slot).ok_or(Malformed)?.clone_into(old);
        let (was_changed, totals) = old.split_first().ok_or(Malformed)?;
        new.clear();
        new.push(0);
        if *was_changed == 0 {
            new.extend_from_slice(totals);
            return Ok(());
        }
        let group = match config.window {
            Window::Fixed { size, .. } => {
                let mut reader = Reader(key.get(1..).ok_or(Malformed)?);
                let start = reader.ordered()?;
                context.output.time = start;
                Group {
                    by: reader.0,
                    window: Some((start, start.saturating_add(size))),
                    identity: key,
                }
            }
            _ => Group { by: key, window: None, identity: key },
        };
        writer.emit(&config.fields, (group, totals), bags, new, context)
    }
}

impl Operator for FixedWindows {
    fn process(&mut self, row: &Row<'_>, context: &mut Context<'_>) -> Result<(), Fault> {
        if self.config.fields.retracts() {
            let (mut changes, mut late) = (Reader(row.body), 0);
            while !changes.is_empty() {
                let change = Change::read(&mut changes)?;
                let is_late = self.config.window.is_late(change.timestamp, row.time);
                late += u64::from(is_late && change.how == Merge::Add);
                self.apply(row, change, context)?;
            }
            return if late > 0 { Err(Fault::Late(late)) } else { Ok(()) };
        }
        if self.config.window.is_late(row.timestamp, row.time) {
            return Err(Fault::Late(fields::head(row.body)?.0));
        }
        let change = Change { how: Merge::Add, timestamp: row.timestamp, contribution: row.body };
        self.apply(row, change, context)
    }

    fn expire(&mut self, slot: Slot, key: &[u8], context: &mut Context<'_>) -> Result<(), Fault> {
        self.emit(slot, key, context)?;
        self.config.fields.release(&self.new[1..], &mut self.bags, context.store)?;
        context.store.delete(slot);
        Ok(())
    }

    fn has_updates(&self) -> bool {
        !self.changed.is_empty()
    }

    fn emit_update(&mut self, context: &mut Context<'_>) -> Result<(), Fault> {
        let mut key = std::mem::take(&mut self.key);
        self.changed.pop_into(&mut key)?;
        let slot = context.store.find(&key)?;
        // A window that has closed since gave its result then.
        if context.store.value(slot).is_some() {
            self.emit(slot, &key, context)?;
            match fields::head(&self.new[1..])? {
                (0, ..) => context.store.delete(slot),
                _ => context.store.put(slot, &key, &self.new, context.store.deadline(slot)),
            }
        }
        self.key = key;
        Ok(())
    }
}
