//! A whole record as the body of a row, for operators that pass it on or run filters on it.

use kajaq_protocol::batch::WireHeaders;

use super::Row;
use crate::pipeline::codec::Plain;
use crate::pipeline::processor::{Datum, Message};
use crate::state::{Malformed, Put, Reader};

#[inline]
pub(super) fn write(message: &Message<'_>, body: &mut Vec<u8>) {
    for datum in [message.key, message.value] {
        body.push(match datum {
            Datum::Absent => 0,
            Datum::Wire(_, Plain::Json) => 1,
            Datum::Wire(_, Plain::String) => 2,
            Datum::Wire(_, Plain::Base64) => 3,
            Datum::Text(_) => 4,
            Datum::Json(_) => 5,
        });
        body.put_bytes(datum.bytes().unwrap_or_default());
    }
    body.put_unsigned(message.headers.count() as u64);
    body.put_bytes(message.headers.as_bytes());
    body.put_bytes(message.topic.unwrap_or_default().as_bytes());
    body.put_signed(message.partition.map_or(-1, i64::from));
}

#[inline]
pub(crate) fn read<'a>(row: &Row<'a>) -> Result<Message<'a>, Malformed> {
    parse(row.body, row.timestamp)
}

#[inline]
pub(super) fn parse(body: &[u8], timestamp: i64) -> Result<Message<'_>, Malformed> {
    let mut reader = Reader(body);
    let mut datum = || {
        Ok(match (reader.byte()?, reader.bytes()?) {
            (0, _) => Datum::Absent,
            (1, bytes) => Datum::Wire(bytes, Plain::Json),
            (2, bytes) => Datum::Wire(bytes, Plain::String),
            (3, bytes) => Datum::Wire(bytes, Plain::Base64),
            (4, bytes) => Datum::Text(bytes),
            (5, bytes) => Datum::Json(bytes),
            _ => return Err(Malformed),
        })
    };
    let (key, value) = (datum()?, datum()?);
    let headers = WireHeaders::from_parts(reader.unsigned()? as usize, reader.bytes()?);
    let topic = Some(reader.text()?).filter(|topic| !topic.is_empty());
    let partition = i32::try_from(reader.signed()?).ok().filter(|partition| *partition >= 0);
    Ok(Message { key, value, headers, timestamp, topic, partition })
}
