//! Finding the acquired records in the batches of a ShareFetch response.

use std::ops::RangeInclusive;

use bytes::Bytes;
use kajaq_protocol::batch::{BatchError, Batches};
use kajaq_protocol::compression::{Codec, Decompressor};
use kajaq_protocol::messages::share_fetch::{AcquiredRecords, PartitionData};

use super::session::{AcknowledgeType, Lock};
use crate::client::cluster::BrokerId;
use crate::client::config::Settings;
use crate::client::{Error, ErrorKind, TopicPartition};

pub(super) struct Acquired {
    pub(super) broker: BrokerId,
    pub(super) partition: TopicPartition,
    pub(super) lock: Lock,
    pub(super) delivery_count: u16,
    pub(super) timestamp: i64,
    pub(super) key: Option<Bytes>,
    pub(super) value: Option<Bytes>,
    pub(super) headers: Bytes,
    pub(super) header_count: usize,
}

/// What one partition's part of a response holds.
#[derive(Default)]
pub(super) struct Decoded {
    pub(super) records: Vec<Acquired>,
    /// The acquired offsets that the application will not see, and what to tell the broker of them.
    pub(super) rest: Vec<(RangeInclusive<i64>, AcknowledgeType)>,
    pub(super) error: Option<Error>,
}

/// Every record gets `lock`, with its own offset.
pub(super) fn decode(
    broker: BrokerId,
    partition: &TopicPartition,
    data: &PartitionData,
    lock: Lock,
    settings: &Settings,
) -> Decoded {
    let mut ranges = Vec::from_iter(&data.acquired_records);
    ranges.sort_by_key(|range| range.first_offset);
    let range_of = |offset: i64| {
        let range = ranges.get(ranges.partition_point(|range| range.last_offset < offset))?;
        (range.first_offset <= offset).then_some(range)
    };
    let (mut decoded, mut decompressor) = (Decoded::default(), Decompressor::default());
    // Offsets from here on may have records that were not read.
    let mut read_up_to = 0;
    let mut read = || -> Result<(), BatchError> {
        for batch in Batches::new(&data.records) {
            let batch = batch?;
            if settings.check_crcs {
                batch.check_crc()?;
            }
            if !batch.is_control() {
                let mut scratch = Vec::new();
                let payload =
                    batch.payload(&mut decompressor, &mut scratch, settings.max_response_bytes)?;
                let payload = match batch.codec() {
                    Codec::None => data.records.slice_ref(payload),
                    _ => Bytes::from(scratch),
                };
                for record in batch.records(&payload) {
                    let record = record?;
                    let Some(range) =
                        range_of(record.offset).filter(|_| record.offset >= read_up_to)
                    else {
                        continue;
                    };
                    decoded.records.push(Acquired {
                        broker,
                        partition: partition.clone(),
                        lock: Lock { offset: record.offset, ..lock },
                        delivery_count: range.delivery_count.try_into().unwrap_or(0),
                        timestamp: record.timestamp,
                        key: record.key.map(|key| payload.slice_ref(key)),
                        value: record.value.map(|value| payload.slice_ref(value)),
                        headers: payload.slice_ref(record.headers.as_bytes()),
                        header_count: record.headers.count(),
                    });
                    read_up_to = record.offset + 1;
                }
            }
            read_up_to = read_up_to.max(batch.next_offset());
        }
        Ok(())
    };
    let error = read().err();
    decoded.error = error.map(|error| Error::new(ErrorKind::Protocol, error).context(partition));
    let offsets = decoded.records.iter().map(|record| record.lock.offset);
    decoded.rest = rest(&ranges, offsets, read_up_to);
    decoded
}

/// The parts of `ranges` that are not in `offsets`. Those that were read hold no record, such as
/// transaction markers. The others must not be called gaps, which would drop them for good.
fn rest(
    ranges: &[&AcquiredRecords],
    offsets: impl Iterator<Item = i64>,
    read_up_to: i64,
) -> Vec<(RangeInclusive<i64>, AcknowledgeType)> {
    let (mut offsets, mut rest, mut next) = (offsets.peekable(), Vec::new(), 0);
    for range in ranges {
        next = range.first_offset.max(next);
        while let Some(offset) = offsets.next_if(|offset| *offset <= range.last_offset) {
            rest.push((next..=offset - 1, AcknowledgeType::Gap));
            next = offset + 1;
        }
        rest.push((next..=range.last_offset.min(read_up_to - 1), AcknowledgeType::Gap));
        rest.push((next.max(read_up_to)..=range.last_offset, AcknowledgeType::Release));
        next = next.max(range.last_offset.saturating_add(1));
    }
    rest.retain(|(offsets, _)| !offsets.is_empty());
    rest
}

#[cfg(test)]
mod tests {
    use super::AcknowledgeType::{Gap, Release};
    use super::*;

    #[test]
    fn only_offsets_that_were_read_are_called_gaps() {
        let range = |first_offset, last_offset| AcquiredRecords {
            first_offset,
            last_offset,
            delivery_count: 1,
        };
        let ranges = [&range(2, 6), &range(9, 12), &range(20, i64::MAX)];
        let expected = [
            (2..=2, Gap),
            (5..=6, Gap),
            (10..=10, Gap),
            (11..=12, Release),
            (20..=i64::MAX, Release),
        ];
        assert_eq!(rest(&ranges, [3, 4, 9].into_iter(), 11), expected);
    }
}
