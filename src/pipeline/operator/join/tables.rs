//! Matching the rows of two tables that have the same value of `by`.
//!
//! Each row is an entry, and each value of `by` has a bag of the rows' keys for either side. Results
//! are held back until the commit, so a row whose matches change often gives one.

use std::collections::BTreeSet;

use super::Join;
use super::change::{Change, Kind, MAX_MATCHES, row_key, write_pair};
use crate::pipeline::error::BadData;
use crate::pipeline::operator::bag::{Bag, BagKind, Bags};
use crate::pipeline::operator::extract::too_large;
use crate::pipeline::operator::{Context, Fault, Operator, Row};
use crate::state::{Malformed, NEVER, Reader, Slot, Store};
use crate::table::{JoinKind, Side};

pub(super) struct Tables {
    kind: JoinKind,
    is_array: bool,
    /// Whether results go to an `order` operator, not to the processors.
    is_ordered_later: bool,
    bags: Bags,
    /// The values of `by` whose right rows have changed, and the left rows that have.
    changed_groups: BTreeSet<Vec<u8>>,
    changed_rows: BTreeSet<Vec<u8>>,
    /// The left rows that are getting `matches`, and how many of them have.
    current: Option<(Bag, u64)>,
    matches: Matches,
    key: Vec<u8>,
    stored: Vec<u8>,
    json: Vec<u8>,
    body: Vec<u8>,
}

/// The right rows of one value of `by`.
#[derive(Default)]
struct Matches {
    /// What a result has as `right`.
    json: Vec<u8>,
    /// The greatest of their timestamps, if there is a row.
    timestamp: Option<i64>,
    is_too_large: bool,
}

fn find_group(store: &mut Store, by: &[u8]) -> Result<(Slot, [Bag; 2]), Fault> {
    let slot = store.find(by)?;
    let Some(mut reader) = store.value(slot).map(Reader) else {
        return Ok((slot, Default::default()));
    };
    Ok((slot, [Bag::read(&mut reader)?, Bag::read(&mut reader)?]))
}

impl Tables {
    pub(super) fn new(join: &Join) -> Self {
        let (bags, changed_groups, changed_rows, matches, key, stored, json, body) =
            Default::default();
        Self {
            kind: join.kind,
            is_array: join.side(Side::Right).by_text.is_some(),
            is_ordered_later: join.needs_order(),
            bags,
            changed_groups,
            changed_rows,
            current: None,
            matches,
            key,
            stored,
            json,
            body,
        }
    }

    /// Sets or removes a row. A removed one is left in `stored`. Gives the bags of its group, unless
    /// nothing has changed.
    fn apply(
        &mut self,
        by: &[u8],
        change: &Change<'_>,
        store: &mut Store,
    ) -> Result<Option<[Bag; 2]>, Fault> {
        let key = row_key(change.side, change.id, &mut self.key);
        let (slot, (group_slot, mut group)) = (store.find(key)?, find_group(store, by)?);
        let bag = &mut group[change.side as usize];
        match (store.value(slot), change.kind) {
            (old, Kind::Put) => {
                let is_new = old.is_none();
                Change { id: &[], ..*change }.write_stored(by, &mut self.stored);
                store.put(slot, key, &self.stored, NEVER);
                if !is_new {
                    return Ok(Some(group));
                }
                self.bags.add(store, bag, BagKind::Counted, change.id)?;
            }
            (Some(old), Kind::Leave | Kind::Delete) => {
                old.clone_into(&mut self.stored);
                store.delete(slot);
                self.bags.remove(store, bag, change.id)?;
            }
            (None, Kind::Leave | Kind::Delete) => return Ok(None),
        }
        self.body.clear();
        group.iter().for_each(|bag| bag.write(&mut self.body));
        match group.iter().all(|bag| bag.len == 0) {
            true => store.delete(group_slot),
            false => store.put(group_slot, by, &self.body, NEVER),
        }
        Ok(Some(group))
    }

    fn find_matches(&mut self, rights: Bag, store: &mut Store) -> Result<(), Fault> {
        let ids = (0..rights.len).map(|index| Ok(self.bags.get(store, rights, index)?.to_vec()));
        let mut ids = ids.collect::<Result<Vec<_>, Fault>>()?;
        ids.sort_unstable();
        let Matches { json, timestamp, is_too_large } = &mut self.matches;
        (*timestamp, *is_too_large) = (None, false);
        json.clear();
        json.extend(self.is_array.then_some(b'['));
        // Without `by`, rows only share a value if their keys are spelled differently, or were set.
        let skipped = if self.is_array { 0 } else { ids.len().saturating_sub(1) };
        for id in &ids[skipped..] {
            let slot = store.find(row_key(Side::Right, id, &mut self.key))?;
            let (_, row) = Change::read_stored(store.value(slot).ok_or(Malformed)?)?;
            *is_too_large = json.len() + row.value.len() > MAX_MATCHES;
            if *is_too_large {
                break;
            }
            json.extend(timestamp.is_some().then_some(b','));
            json.extend_from_slice(row.value);
            *timestamp = Some(row.timestamp).max(*timestamp);
        }
        match self.is_array {
            true => json.push(b']'),
            false if ids.is_empty() => json.extend_from_slice(b"null"),
            false => {}
        }
        Ok(())
    }

    /// Copies a left row to `stored`, and says whether it is there.
    fn load_left(&mut self, id: &[u8], store: &mut Store) -> Result<bool, Fault> {
        let slot = store.find(row_key(Side::Left, id, &mut self.key))?;
        Ok(store.value(slot).map(|row| row.clone_into(&mut self.stored)).is_some())
    }

    /// Gives the result of the left row in `stored` with `matches`.
    fn emit_result(&mut self, id: &[u8], context: &mut Context<'_>) -> Result<(), Fault> {
        let Self { stored, json, body, matches, .. } = self;
        let (_, left) = Change::read_stored(stored)?;
        if matches.is_too_large {
            let why = BadData::new("the rows that it matches take more than 64 MiB");
            context.output.fail(&left.message()?, why);
            return Ok(());
        }
        json.clear();
        if matches.timestamp.is_some() || self.kind == JoinKind::Left {
            write_pair(left.value, &matches.json, json);
        }
        let timestamp = left.timestamp.max(matches.timestamp.unwrap_or(i64::MIN));
        emit(&Change { id, timestamp, value: json, ..left }, self.is_ordered_later, body, context)
    }
}

fn emit(
    result: &Change<'_>,
    is_ordered_later: bool,
    body: &mut Vec<u8>,
    context: &mut Context<'_>,
) -> Result<(), Fault> {
    if !is_ordered_later {
        context.output.result(result.id, &result.message()?);
        return Ok(());
    }
    body.clear();
    result.write(body);
    match result.id.len() + body.len() {
        size if size > context.limit => {
            context.output.fail(&result.message()?, too_large("the result", size, context.limit))
        }
        _ => context.output.row(result.id, body, result.timestamp),
    }
    Ok(())
}

impl Operator for Tables {
    fn process(&mut self, row: &Row<'_>, context: &mut Context<'_>) -> Result<(), Fault> {
        let change = Change::read(row.body)?;
        let Some([lefts, rights]) = self.apply(row.key, &change, context.store)? else {
            return Ok(());
        };
        match (change.side, change.kind) {
            (Side::Right, _) if lefts.len == 0 || self.changed_groups.contains(row.key) => {}
            (Side::Right, _) => _ = self.changed_groups.insert(row.key.to_vec()),
            // It has no result, and whatever took an earlier one away has said so.
            (Side::Left, Kind::Put)
                if self.kind == JoinKind::Inner
                    && !self.is_array
                    && rights.len == 0
                    && change.version.moves == 0 => {}
            (Side::Left, Kind::Put) => _ = self.changed_rows.insert(change.id.to_vec()),
            (Side::Left, Kind::Leave | Kind::Delete) => {
                let (_, old) = Change::read_stored(&self.stored)?;
                let end = Change { record: old.record, ..change };
                emit(&end, self.is_ordered_later, &mut self.body, context)?;
            }
        }
        Ok(())
    }

    fn has_updates(&self) -> bool {
        self.current.is_some() || !self.changed_groups.is_empty() || !self.changed_rows.is_empty()
    }

    fn emit_update(&mut self, context: &mut Context<'_>) -> Result<(), Fault> {
        if let Some((lefts, index)) = self.current.take() {
            self.current = Some((lefts, index + 1)).filter(|_| index + 1 < lefts.len);
            let id = self.bags.get(context.store, lefts, index)?.to_vec();
            self.changed_rows.remove(&id);
            if !self.load_left(&id, context.store)? {
                return Err(Fault::Malformed);
            }
            return self.emit_result(&id, context);
        }
        if let Some(by) = self.changed_groups.pop_first() {
            let (_, [lefts, rights]) = find_group(context.store, &by)?;
            self.current = Some((lefts, 0)).filter(|_| lefts.len > 0);
            return self.find_matches(rights, context.store);
        }
        let Some(id) = self.changed_rows.pop_first() else { return Ok(()) };
        if self.load_left(&id, context.store)? {
            let (_, [_, rights]) = find_group(context.store, Change::read_stored(&self.stored)?.0)?;
            self.find_matches(rights, context.store)?;
            self.emit_result(&id, context)?;
        }
        Ok(())
    }
}
