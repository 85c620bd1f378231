//! Session windows. A key's entry lists its open sessions, in order.

use std::sync::Arc;

use super::Aggregate;
use super::fields::Merge;
use super::results::{Changed, Group, ResultWriter};
use crate::pipeline::operator::bag::Bags;
use crate::pipeline::operator::{Context, Fault, Operator, Row};
use crate::state::{Malformed, Put, Reader, Slot};

/// More than a session takes beside its totals.
const SESSION_OVERHEAD: usize = 32;

#[derive(Clone, Copy)]
struct Session<'a> {
    /// Since its last result.
    has_changed: bool,
    first: i64,
    last: i64,
    totals: &'a [u8],
}

impl<'a> Session<'a> {
    #[inline]
    fn read(reader: &mut Reader<'a>) -> Result<Self, Malformed> {
        let (has_changed, first) = (reader.byte()? != 0, reader.signed()?);
        let last = first.saturating_add(reader.signed()?);
        Ok(Self { has_changed, first, last, totals: reader.bytes()? })
    }

    #[inline]
    fn write(self, bytes: &mut Vec<u8>) {
        bytes.push(self.has_changed.into());
        bytes.put_signed(self.first);
        bytes.put_signed(self.last - self.first);
        bytes.put_bytes(self.totals);
    }
}

pub(super) struct Sessions {
    config: Arc<Aggregate>,
    gap: i64,
    changed: Changed,
    writer: ResultWriter,
    bags: Bags,
    key: Vec<u8>,
    old: Vec<u8>,
    new: Vec<u8>,
    totals: [Vec<u8>; 2],
}

impl Sessions {
    pub(super) fn new(config: Arc<Aggregate>, gap: i64) -> Self {
        let (changed, bags, key, old, new, totals) = Default::default();
        let writer = ResultWriter::new(&config.fields);
        Self { config, gap, changed, writer, bags, key, old, new, totals }
    }
}

/// Stores `sessions`, to expire when the first of them closes.
#[inline]
fn put(
    config: &Aggregate,
    slot: Slot,
    [key, sessions]: [&[u8]; 2],
    context: &mut Context<'_>,
) -> Result<(), Fault> {
    if sessions.is_empty() {
        context.store.delete(slot);
        return Ok(());
    }
    let first = Session::read(&mut Reader(sessions))?;
    context.store.put(slot, key, sessions, config.window.closes(first.last));
    Ok(())
}

impl Operator for Sessions {
    fn process(&mut self, row: &Row<'_>, context: &mut Context<'_>) -> Result<(), Fault> {
        let Self { config, gap, changed, bags, old, new, totals: [totals, spare], .. } = self;
        let (fields, timestamp) = (&config.fields, row.timestamp);
        if config.window.is_late(timestamp, row.time) {
            return Err(Fault::Late(1));
        }
        let slot = context.store.find(row.key)?;
        context.store.value(slot).unwrap_or_default().clone_into(old);
        if !old.is_empty() {
            context.check_size(row.key, old.len() + row.body.len() + SESSION_OVERHEAD)?;
        }
        let (mut rest, mut was_changed) = (Reader(old), false);
        let (mut first, mut last, mut later) = (timestamp, timestamp, None);
        let mut joined: Option<&[u8]> = None;
        new.clear();
        while !rest.is_empty() {
            let before = rest.0;
            let session = Session::read(&mut rest)?;
            was_changed |= session.has_changed;
            if session.first > timestamp + *gap {
                later.get_or_insert(before);
            } else if session.last < timestamp - *gap {
                session.write(new);
            } else {
                (first, last) = (first.min(session.first), last.max(session.last));
                // Sessions are more than the gap apart, so a record bridges two at most.
                let Some(earlier) = joined.replace(session.totals) else { continue };
                spare.clear();
                let bags = Some((&mut *bags, &mut *context.store));
                fields.merge([earlier, session.totals], Merge::Unite, bags, spare)?;
                joined = Some(&[]);
            }
        }
        let base = match joined {
            None => &fields.empty[..],
            Some([]) => spare,
            Some(totals) => totals,
        };
        totals.clear();
        fields.merge([base, row.body], Merge::Add, Some((bags, context.store)), totals)?;
        Session { has_changed: true, first, last, totals }.write(new);
        new.extend_from_slice(later.unwrap_or_default());
        if config.emits_updates && !was_changed {
            changed.push(row.key);
        }
        put(config, slot, [row.key, new], context)
    }

    fn expire(&mut self, slot: Slot, key: &[u8], context: &mut Context<'_>) -> Result<(), Fault> {
        let Self { config, writer, bags, old, totals: [kept, _], .. } = self;
        context.store.value(slot).ok_or(Malformed)?.clone_into(old);
        let mut rest = Reader(old);
        let Session { has_changed, first, last, totals } = Session::read(&mut rest)?;
        if has_changed {
            let group = Group { by: key, window: Some((first, last)), identity: key };
            context.output.time = last;
            kept.clear();
            writer.emit(&config.fields, (group, totals), bags, kept, context)?;
        }
        config.fields.release(totals, bags, context.store)?;
        put(config, slot, [key, rest.0], context)
    }

    fn has_updates(&self) -> bool {
        !self.changed.is_empty()
    }

    fn emit_update(&mut self, context: &mut Context<'_>) -> Result<(), Fault> {
        let Self { config, changed, writer, bags, key, old, new, totals: [kept, _], .. } = self;
        changed.pop_into(key)?;
        let slot = context.store.find(key)?;
        context.store.value(slot).unwrap_or_default().clone_into(old);
        let mut rest = Reader(old);
        new.clear();
        while !rest.is_empty() {
            let session = Session::read(&mut rest)?;
            if session.has_changed {
                let window = Some((session.first, session.last));
                let group = Group { by: key, window, identity: key };
                kept.clear();
                writer.emit(&config.fields, (group, session.totals), bags, kept, context)?;
            }
            Session { has_changed: false, ..session }.write(new);
        }
        put(config, slot, [key, new], context)
    }
}
