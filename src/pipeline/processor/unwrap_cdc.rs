//! The `unwrap_cdc` processor: change events become rows and tombstones.

use std::sync::Arc;

use super::{
    Datum, Effects, Emitter, Message, PlaceholderCheck, Placement, Processor, ProcessorConfig,
};
use crate::jq::{Scanned, Tape};
use crate::pipeline::codec::{Decoder, Encoded, Part, Plain};
use crate::pipeline::config::Field;
use crate::pipeline::debezium::{
    self, Change, Placeholder, RowSettings, RowWriter, may_hold_placeholder,
};
use crate::pipeline::error::{BadData, ProcessError};
use crate::pipeline::records::{Record, Records};

struct Config {
    trusts_before: bool,
    keeps_placeholders: bool,
    rows: RowSettings,
}

pub(super) fn read(block: &Field<'_>) -> Option<Arc<dyn ProcessorConfig>> {
    let config = block.map(|section| {
        let trusts_before = section.flag("trust_before", false);
        let keeps_placeholders = section.flag("keep_placeholders", false);
        let rows = RowSettings::read(section)?;
        Some(Config {
            trusts_before: trusts_before?,
            keeps_placeholders: keeps_placeholders?,
            rows,
        })
    });
    Some(Arc::new(config?))
}

impl ProcessorConfig for Config {
    fn effects(&self) -> Effects {
        Effects { decodes_value: Some("unwrap_cdc"), ..Effects::default() }
    }

    fn instantiate(self: Arc<Self>, placement: &Placement<'_>) -> Option<Box<dyn Processor>> {
        let format = &placement.input.value;
        Some(Box::new(Unwrap {
            rekeys: placement.rekeys,
            trusts_before: self.trusts_before,
            decoder: format.has_codec().then(|| format.decoder_for(placement.is_followed)),
            writer: self.rows.writer(format),
            check: (!self.keeps_placeholders).then(|| PlaceholderCheck::new(placement)),
            buffers: Buffers::default(),
        }))
    }
}

struct Unwrap {
    /// Whether a later processor computes keys from rows.
    rekeys: bool,
    trusts_before: bool,
    /// For events that are not JSON.
    decoder: Option<Box<dyn Decoder>>,
    writer: RowWriter,
    check: Option<PlaceholderCheck>,
    buffers: Buffers,
}

#[derive(Default)]
struct Buffers {
    decoded: Vec<u8>,
    event: Tape,
    key: Vec<u8>,
    row: Vec<u8>,
    /// The results of the row as it was, and as it is.
    old: Records,
    new: Records,
}

impl Processor for Unwrap {
    fn process(
        &mut self,
        message: &Message<'_>,
        next: &mut Emitter<'_>,
    ) -> Result<(), ProcessError> {
        let Self { rekeys, trusts_before, decoder, writer, check, buffers } = self;
        let Buffers { decoded, event, key, row, old, new } = buffers;
        let mut json = match next.record.value {
            // It has no row to make a key from, and the delete event before it has done its work.
            None if *rekeys => return Ok(()),
            None => {
                return next
                    .emit(&Message { key: bare_key(message.key, writer, key)?, ..*message });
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
            if let Some([before, after]) =
                debezium::decode_rows(&mut **decoder, encoded, *rekeys, decoded)
            {
                let row = |place| Message { value: Datum::Json(&decoded[place]), ..*message };
                if before.is_empty() {
                    let outline = decoder.outline();
                    let scanned =
                        outline.and_then(|it| Scanned::outlined(decoded, after.start, it));
                    let json = scanned.as_ref().map_or(&decoded[after], Scanned::json);
                    return next.emit(&Message { value: Datum::Json(json), ..*message });
                }
                collect_old(&row(before), old, next)?;
                next.collect(&row(after), new)?;
                replace(old, new, next);
                return Ok(());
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
            if change.is_wrapped() { bare_key(message.key, writer, key)? } else { message.key };
        let (after, before) = (change.after()?, if *rekeys { change.before()? } else { None });

        old.clear();
        if let Some(before) = before {
            if !*trusts_before {
                change.check_whole(before, decoder.as_deref())?;
            }
            writer.write(before, row)?;
            collect_old(&Message { key, value: Datum::Json(row), ..*message }, old, next)?;
            if old.iter().filter_map(|result| result.key).any(may_hold_placeholder) {
                let problem = "the old key is made from a value that Debezium did not send";
                return Err(change.distrust(problem, "").into());
            }
        }

        new.clear();
        let Some(after) = after else {
            if before.is_none() {
                return next.emit(&Message { key, value: Datum::Absent, ..*message });
            }
            replace(old, new, next);
            return Ok(());
        };
        writer.write(after, row)?;
        let message = Message { key, value: Datum::Json(row), ..*message };
        match check.as_mut().and_then(|check| Some((check, Placeholder::find(row)?))) {
            Some((check, placeholder)) => {
                let setting = change.unchanged_values_setting();
                replace(old, check.collect(&message, &placeholder, Some(&setting), next)?, next);
            }
            None if old.is_empty() => next.emit(&message)?,
            None => {
                next.collect(&message, new)?;
                replace(old, new, next);
            }
        }
        Ok(())
    }
}

fn collect_old(
    row: &Message<'_>,
    results: &mut Records,
    next: &mut Emitter<'_>,
) -> Result<(), ProcessError> {
    next.collect(row, results).map_err(|error| match error {
        ProcessError::Failed(bad) => {
            bad.because("that is for the row in `before`, whose old key is now unknown").into()
        }
        pending => pending,
    })
}

/// Emits a tombstone for each old result that no new one overwrites, and then the new ones.
fn replace(old: &Records, new: &Records, next: &mut Emitter<'_>) {
    fn place<'a>(record: &Record<'a>) -> (Option<&'a str>, Option<i32>, Option<&'a [u8]>) {
        (record.topic, record.partition, record.key)
    }
    let is_same_single =
        old.len() == 1 && new.len() == 1 && place(&old.get(0)) == place(&new.get(0));
    if !is_same_single {
        let mut handled: foldhash::HashSet<_> = new.iter().map(|it| place(&it)).collect();
        let gone = old.iter().filter(|it| it.key.is_some() && handled.insert(place(it)));
        gone.for_each(|record| next.push(&Record { value: None, ..record }));
    }
    new.iter().for_each(|record| next.push(&record));
}

/// The payload of a JSON key that is `{schema, payload}`. Any other key is as it was.
fn bare_key<'a>(
    key: Datum<'a>,
    writer: &mut RowWriter,
    json: &'a mut Vec<u8>,
) -> Result<Datum<'a>, BadData> {
    match key {
        Datum::Wire(bytes, Plain::Json) => Ok(Datum::Wire(writer.key(bytes, json)?, Plain::Json)),
        _ => Ok(key),
    }
}
