//! The `unwrap_cdc` processor: change events become rows and tombstones.

use super::Passing;
use super::adapter::Process;
use super::datum::Datum;
use crate::avro::Schema;
use crate::jq::{Tape, View};
use crate::pipeline::debezium::{self, Change};
use crate::pipeline::error::BadData;
use crate::pipeline::format::Format;
use crate::pipeline::records::{Record, Records};

#[derive(Clone, Copy)]
pub(crate) struct Unwrap {
    /// Whether a later processor computes keys from rows.
    pub(crate) rekeys: bool,
    pub(crate) trusts_before: bool,
}

#[derive(Default)]
pub(super) struct Scratch {
    event: Tape,
    key_tape: Tape,
    key: Vec<u8>,
    row: Vec<u8>,
    old: Records,
    new: Records,
}

impl Unwrap {
    /// `schema` is that of the event, if it was Avro.
    pub(super) fn apply(
        self,
        record: &Passing<'_>,
        schema: Option<&Schema>,
        process: &mut Process<'_>,
        scratch: &mut Scratch,
        results: &mut Records,
    ) -> Result<(), BadData> {
        let Scratch { event, key_tape, key, row, old, new } = scratch;
        let value = match record.value {
            // It has no row to make a key from, and the delete event before it has done its work.
            Datum::Absent if self.rekeys => return Ok(()),
            Datum::Absent => {
                return process(
                    &Passing { key: bare_key(record.key, key_tape, key), ..*record },
                    results,
                );
            }
            Datum::Wire(bytes, _) | Datum::Text(bytes) | Datum::Json(bytes) => event.read(bytes),
        };
        let value = value.map_err(|cause| {
            BadData::new(format_args!("the change event is not JSON: {cause}"))
                .hint("check value_format")
        })?;
        let Some(change) = Change::read(value)? else { return Ok(()) };
        let key = if change.is_wrapped { bare_key(record.key, key_tape, key) } else { record.key };
        let mut process_row = |value: Option<View<'_>>, results: &mut Records| {
            row.clear();
            let value = value.map_or(Datum::Absent, |value| {
                value.write(row);
                Datum::Json(row)
            });
            process(&Passing { key, value, ..*record }, results)
        };
        let before = if self.rekeys { change.before()? } else { None };
        let Some(before) = before else { return process_row(change.after, results) };

        old.clear();
        new.clear();
        // A row that the processors fail on failed when it was new too, and never got a key.
        let _ = process_row(Some(before), old);
        if change.may_be_padded() && !self.trusts_before {
            let primary_key = match key {
                Datum::Wire(json, _) | Datum::Json(json) => key_tape.read(json).ok(),
                Datum::Absent | Datum::Text(_) => None,
            };
            let primary_key = primary_key.map(|key| debezium::payload(key).unwrap_or(key));
            let is_default = |column: &str, value: View<'_>| {
                schema.is_some_and(|schema| schema.is_default("before", column, value))
            };
            let is_zero = |result: Record<'_>| matches!(result.key, Some(b"" | b"0" | b"\"\""));
            if debezium::is_padding(before, primary_key.filter(|key| key.is_object()), is_default)
                || old.iter().any(is_zero)
            {
                return Err(change.padded());
            }
        }
        if change.after.is_some() {
            process_row(change.after, new)?;
        }
        replace(old, new, results);
        Ok(())
    }
}

/// As [`Unwrap::apply`], for a `record` that holds the new row, with the old one if that matters.
#[inline]
pub(super) fn apply_rows(
    record: &Passing<'_>,
    before: Option<&[u8]>,
    process: &mut Process<'_>,
    Scratch { old, new, .. }: &mut Scratch,
    results: &mut Records,
) -> Result<(), BadData> {
    let Some(before) = before else { return process(record, results) };
    old.clear();
    new.clear();
    let _ = process(&Passing { value: Datum::Json(before), ..*record }, old);
    process(record, new)?;
    replace(old, new, results);
    Ok(())
}

/// Appends a tombstone for each old result that no new one overwrites, and then the new ones.
fn replace(old: &Records, new: &Records, results: &mut Records) {
    fn place<'a>(record: &Record<'a>) -> (Option<&'a str>, Option<i32>, Option<&'a [u8]>) {
        (record.topic, record.partition, record.key)
    }
    let is_same_single =
        old.len() == 1 && new.len() == 1 && place(&old.get(0)) == place(&new.get(0));
    if !is_same_single {
        let mut handled: foldhash::HashSet<_> = new.iter().map(|record| place(&record)).collect();
        let gone =
            old.iter().filter(|record| record.key.is_some() && handled.insert(place(record)));
        gone.for_each(|record| results.push(&Record { value: None, ..record }));
    }
    new.iter().for_each(|record| results.push(&record));
}

/// The payload of a JSON key that is `{schema, payload}`. Any other key is as it was.
fn bare_key<'a>(key: Datum<'a>, tape: &mut Tape, json: &'a mut Vec<u8>) -> Datum<'a> {
    let Datum::Wire(bytes, Format::Json) = key else { return key };
    let Some(payload) = tape.read(bytes).ok().and_then(debezium::payload) else { return key };
    json.clear();
    payload.write(json);
    Datum::Wire(json, Format::Json)
}
