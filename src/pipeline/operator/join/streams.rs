//! Pairing the events of two streams that have the same value of `by` and are close in time.
//!
//! Each event is an entry, which expires once no match can come any more. The events of a side and a
//! value are numbered as they come, and the value's own entry says which numbers may be in use.

use std::ops::Range;

use super::Window;
use super::change::{Change, MAX_MATCHES, UNMATCHED, write_pair};
use crate::pipeline::error::BadData;
use crate::pipeline::operator::dedupe::sweep_time;
use crate::pipeline::operator::{Context, Fault, Operator, Output, Row, prefix};
use crate::state::{Malformed, NEVER, Put, Reader, Slot};
use crate::table::{JoinKind, Side};

/// The first byte of an event's entry: whether it gives a result with no match when it expires.
const DONE: u8 = 0;
const WAITING: u8 = 1;

pub(super) struct Streams {
    kind: JoinKind,
    window: Window,
    /// The numbers of the waiting events that a right one has matched.
    matched: Vec<u64>,
    key: Vec<u8>,
    value: Vec<u8>,
    json: Vec<u8>,
}

fn event_key<'k>(side: Side, number: u64, by: &[u8], key: &'k mut Vec<u8>) -> &'k [u8] {
    key.clear();
    key.extend_from_slice(&[prefix::EVENT, side as u8]);
    key.put_unsigned(number);
    key.extend_from_slice(by);
    key
}

fn read_event(entry: &[u8]) -> Result<(u8, Change<'_>), Malformed> {
    let (state, change) = entry.split_first().ok_or(Malformed)?;
    Ok((*state, Change::read(change)?))
}

#[inline]
fn emit(
    left: &Change<'_>,
    right: Option<&Change<'_>>,
    json: &mut Vec<u8>,
    output: &mut Output<'_>,
) -> Result<(), Malformed> {
    write_pair(left.value, right.map_or(b"null", |it| it.value), json);
    let timestamp = right.map_or(left.timestamp, |it| it.timestamp.max(left.timestamp));
    output.result(&[], &Change { timestamp, value: json, ..*left }.message()?);
    Ok(())
}

impl Streams {
    pub(super) fn new(kind: JoinKind, window: Window) -> Self {
        let (matched, key, value, json) = Default::default();
        Self { kind, window, matched, key, value, json }
    }

    /// Gives the pairs of `event` with the other side's `numbers`, and drops the numbers at the front
    /// that have expired. It changes no entry. Returns whether there was a pair.
    fn pair(
        &mut self,
        (by, event): (&[u8], &Change<'_>),
        numbers: &mut Range<u64>,
        context: &mut Context<'_>,
    ) -> Result<bool, Fault> {
        let (mut has_match, most) = (false, context.output.records.size() + 4 * MAX_MATCHES);
        self.matched.clear();
        for number in numbers.clone() {
            let slot =
                context.store.find(event_key(event.side.other(), number, by, &mut self.key))?;
            let Some((state, other)) = context.store.value(slot).map(read_event).transpose()?
            else {
                numbers.start += u64::from(number == numbers.start);
                continue;
            };
            if other.timestamp.abs_diff(event.timestamp) > self.window.within as u64 {
                continue;
            }
            has_match = true;
            self.matched.extend((state == WAITING).then_some(number));
            let (left, right) =
                if event.side == Side::Left { (event, &other) } else { (&other, event) };
            emit(left, Some(right), &mut self.json, &mut context.output)?;
            if context.output.records.size() > most {
                let why = BadData::new("the pairs of the record take more than 256 MiB");
                return Err(why.hint("shorten `within`, or match on more with `by`").into());
            }
        }
        Ok(has_match)
    }
}

impl Operator for Streams {
    fn process(&mut self, row: &Row<'_>, context: &mut Context<'_>) -> Result<(), Fault> {
        if self.window.is_late(row) {
            return Err(Fault::Late(1));
        }
        // Which event of a pair comes second is chance, so its time must not make the pair late.
        context.output.time = i64::MIN;
        let event = Change::read(row.body)?;
        let gives_unmatched = event.side == Side::Left && self.kind == JoinKind::Left;
        if row.key == UNMATCHED {
            if gives_unmatched {
                emit(&event, None, &mut self.json, &mut context.output)?;
            }
            return Ok(());
        }
        let group = context.store.find(row.key)?;
        let mut numbers = [0..0, 0..0];
        if let Some(mut reader) = context.store.value(group).map(Reader) {
            for range in &mut numbers {
                *range = reader.unsigned()?..reader.unsigned()?;
            }
        }
        let others = &mut numbers[event.side.other() as usize];
        let has_match = self.pair((row.key, &event), others, context)?;

        let Self { window, matched, key, value, .. } = self;
        let store = &mut *context.store;
        for number in matched {
            let slot = store.find(event_key(Side::Left, *number, row.key, key))?;
            store.value(slot).ok_or(Malformed)?.clone_into(value);
            value[0] = DONE;
            store.put(slot, key, value, store.deadline(slot));
        }
        let own = &mut numbers[event.side as usize];
        let slot = store.find(event_key(event.side, own.end, row.key, key))?;
        own.end += 1;
        value.clear();
        value.push(if gives_unmatched && !has_match { WAITING } else { DONE });
        value.extend_from_slice(row.body);
        let closes = row.timestamp.saturating_add(window.within + window.grace + 1);
        store.put(slot, key, value, if value[0] == DONE { sweep_time(closes) } else { closes });

        // It outlives its events, so that no number is given twice.
        let before = Some(store.deadline(group)).filter(|deadline| *deadline != NEVER);
        let deadline = before.unwrap_or(0).max(sweep_time(closes).saturating_add(1));
        value.clear();
        numbers.iter().flat_map(|it| [it.start, it.end]).for_each(|it| value.put_unsigned(it));
        store.put(group, row.key, value, deadline);
        Ok(())
    }

    fn expire(&mut self, slot: Slot, key: &[u8], context: &mut Context<'_>) -> Result<(), Fault> {
        if let ([prefix::EVENT, ..], Some(entry @ [WAITING, ..])) = (key, context.store.value(slot))
        {
            emit(&read_event(entry)?.1, None, &mut self.json, &mut context.output)?;
        }
        context.store.delete(slot);
        Ok(())
    }
}
