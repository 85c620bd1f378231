//! The `unwrap_cdc` processor: change events become rows and tombstones.

use std::sync::Arc;

use super::{Datum, Effects, Emitter, Message, Placement, Processor, ProcessorConfig};
use crate::jq::{Tape, View};
use crate::pipeline::codec::{Decoder, Encoded, Part, Plain};
use crate::pipeline::config::Field;
use crate::pipeline::debezium::{self, Change};
use crate::pipeline::error::{BadData, ProcessError};
use crate::pipeline::records::{Record, Records};

struct Config {
    trusts_before: bool,
}

pub(super) fn read(block: &Field<'_>) -> Option<Arc<dyn ProcessorConfig>> {
    let trusts_before = block.map(|section| section.flag("trust_before", false))?;
    Some(Arc::new(Config { trusts_before }))
}

impl ProcessorConfig for Config {
    fn effects(&self) -> Effects {
        Effects { decodes_value: Some("unwrap_cdc"), ..Effects::default() }
    }

    fn instantiate(self: Arc<Self>, placement: &Placement<'_>) -> Option<Box<dyn Processor>> {
        Some(Box::new(Unwrap {
            rekeys: placement.rekeys,
            trusts_before: self.trusts_before,
            decoder: placement.input.value.codec.as_ref().map(|codec| codec.decoder()),
            buffers: Buffers::default(),
            rows: Rows::default(),
        }))
    }
}

struct Unwrap {
    /// Whether a later processor computes keys from rows.
    rekeys: bool,
    trusts_before: bool,
    /// For events that are not JSON.
    decoder: Option<Box<dyn Decoder>>,
    buffers: Buffers,
    rows: Rows,
}

#[derive(Default)]
struct Buffers {
    decoded: Vec<u8>,
    event: Tape,
    key_tape: Tape,
    key: Vec<u8>,
    before: Vec<u8>,
    after: Vec<u8>,
}

impl Processor for Unwrap {
    fn process(
        &mut self,
        message: &Message<'_>,
        next: &mut Emitter<'_>,
    ) -> Result<(), ProcessError> {
        let Self { rekeys, trusts_before, decoder, buffers, rows } = self;
        let Buffers { decoded, event, key_tape, key, before, after } = buffers;
        let mut json = match next.record.value {
            // It has no row to make a key from, and the delete event before it has done its work.
            None if *rekeys => return Ok(()),
            None => {
                return next
                    .emit(&Message { key: bare_key(message.key, key_tape, key), ..*message });
            }
            Some(bytes) => bytes,
        };
        if let Some(decoder) = decoder {
            let encoded = Encoded {
                part: Part::Value,
                topic: next.origin.topic,
                bytes: json,
                headers: next.record.headers,
            };
            if let Some([old, new]) =
                debezium::decode_rows(&mut **decoder, encoded, *rekeys, decoded)
            {
                let row = |place| Message { value: Datum::Json(&decoded[place]), ..*message };
                if old.is_empty() {
                    return next.emit(&row(new));
                }
                rows.collect_old(&row(old), next)?;
                return rows.replace(Some(&row(new)), next);
            }
            decoded.clear();
            decoder.decode(encoded, decoded)?;
            json = decoded;
        }

        let value = event.read(json).map_err(|cause| {
            BadData::new(format_args!("the change event is not JSON: {cause}"))
                .hint("check value_format")
        })?;
        let Some(change) = Change::read(value)? else { return Ok(()) };
        let key =
            if change.is_wrapped { bare_key(message.key, key_tape, key) } else { message.key };
        let new = Message { key, value: datum(change.after, after), ..*message };
        let old = if *rekeys { change.before()? } else { None };
        let Some(old) = old else { return next.emit(&new) };

        rows.collect_old(&Message { value: datum(Some(old), before), ..new }, next)?;
        if change.may_be_padded() && !*trusts_before {
            let primary_key = match key {
                Datum::Wire(json, _) | Datum::Json(json) => key_tape.read(json).ok(),
                Datum::Absent | Datum::Text(_) => None,
            };
            let primary_key = primary_key.map(|key| debezium::payload(key).unwrap_or(key));
            let is_default = |column: &str, value: View<'_>| {
                decoder.as_ref().is_some_and(|it| it.is_default("before", column, value))
            };
            let is_zero = |result: Record<'_>| matches!(result.key, Some(b"" | b"0" | b"\"\""));
            if debezium::is_padding(old, primary_key.filter(|key| key.is_object()), is_default)
                || rows.old.iter().any(is_zero)
            {
                return Err(change.padded().into());
            }
        }
        rows.replace(change.after.map(|_| &new), next)
    }
}

/// The results of a row as it was, and as it is.
#[derive(Default)]
struct Rows {
    old: Records,
    new: Records,
}

impl Rows {
    fn collect_old(
        &mut self,
        row: &Message<'_>,
        next: &mut Emitter<'_>,
    ) -> Result<(), ProcessError> {
        match next.collect(row, &mut self.old) {
            // A row that the processors fail on failed when it was new too, and never got a key.
            Err(error) if error.is_bad_data() => Ok(()),
            outcome => outcome,
        }
    }

    /// Emits a tombstone for each old result that no new one overwrites, and then the new ones.
    fn replace(
        &mut self,
        row: Option<&Message<'_>>,
        next: &mut Emitter<'_>,
    ) -> Result<(), ProcessError> {
        fn place<'a>(record: &Record<'a>) -> (Option<&'a str>, Option<i32>, Option<&'a [u8]>) {
            (record.topic, record.partition, record.key)
        }
        let Self { old, new } = self;
        new.clear();
        if let Some(row) = row {
            next.collect(row, new)?;
        }
        let is_same_single =
            old.len() == 1 && new.len() == 1 && place(&old.get(0)) == place(&new.get(0));
        if !is_same_single {
            let mut handled: foldhash::HashSet<_> = new.iter().map(|it| place(&it)).collect();
            let gone = old.iter().filter(|it| it.key.is_some() && handled.insert(place(it)));
            gone.for_each(|record| next.push(&Record { value: None, ..record }));
        }
        new.iter().for_each(|record| next.push(&record));
        Ok(())
    }
}

fn datum<'a>(row: Option<View<'_>>, json: &'a mut Vec<u8>) -> Datum<'a> {
    let Some(row) = row else { return Datum::Absent };
    json.clear();
    row.write(json);
    Datum::Json(json)
}

/// The payload of a JSON key that is `{schema, payload}`. Any other key is as it was.
fn bare_key<'a>(key: Datum<'a>, tape: &mut Tape, json: &'a mut Vec<u8>) -> Datum<'a> {
    match key {
        Datum::Wire(bytes, Plain::Json) => {
            Datum::Wire(debezium::bare_key(bytes, tape, json), Plain::Json)
        }
        _ => key,
    }
}
