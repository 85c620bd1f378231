//! Log compaction.

use std::collections::{HashMap, VecDeque};

use kajaq_protocol::batch::{self, Batch, BatchBuilder, RecordRef, Stamp};

use super::{BatchDecoder, Log, StoredBatch};

impl Log {
    /// Keeps only the latest committed record of each key, up to the last stable offset.
    /// Tombstones and markers stay.
    pub(in crate::mock) fn compact(&mut self, decoder: &mut BatchDecoder) {
        let stable = self.stable();
        let is_cleanable = |batch: &Batch<'_>| !batch.is_control() && batch.next_offset() <= stable;
        let mut latest = HashMap::new();
        for batch in self.batches(self.start).filter(|it| is_cleanable(it) && !self.is_aborted(it))
        {
            let records = decoder.records(&batch).into_iter().flatten().flatten();
            latest.extend(records.filter_map(|record| Some((record.key?.to_vec(), record.offset))));
        }
        let is_latest = |record: &RecordRef<'_>| {
            record.key.and_then(|key| latest.get(key)) == Some(&record.offset)
        };
        let mut kept = VecDeque::new();
        for stored in std::mem::take(&mut self.batches) {
            if let Some(batch) = stored.batch().filter(is_cleanable) {
                let records = decoder.records(&batch).into_iter().flatten().flatten();
                let survivors = Vec::from_iter(records.filter(is_latest));
                if survivors.len() < batch.count() {
                    let runs = survivors.chunk_by(|a, b| a.offset + 1 == b.offset);
                    kept.extend(runs.map(|run| rewrite(&batch, run)));
                    continue;
                }
            }
            kept.push_back(stored);
        }
        self.size = kept.iter().map(|stored| stored.bytes.len()).sum();
        self.batches = kept;
    }
}

/// Makes a batch of consecutive records out of `original`.
fn rewrite(original: &Batch<'_>, run: &[RecordRef<'_>]) -> StoredBatch {
    let mut builder = BatchBuilder::new(Vec::new());
    run.iter().for_each(|it| builder.append(it.timestamp, it.key, it.value, it.headers));
    let (mut bytes, base_offset) = (builder.finish(), run[0].offset);
    let skipped = (base_offset - original.base_offset()) as i32;
    let stamp = Stamp {
        producer_id: original.producer_id(),
        producer_epoch: original.producer_epoch(),
        base_sequence: original.base_sequence().wrapping_add(skipped) & i32::MAX,
        transactional: original.is_transactional(),
    };
    batch::stamp(&mut bytes, if stamp.producer_id < 0 { Stamp::NONE } else { stamp });
    batch::place(&mut bytes, base_offset, original.leader_epoch());
    if original.is_log_append_time() {
        batch::set_log_append_time(&mut bytes, original.max_timestamp());
    }
    let max_timestamp = run.iter().map(|record| record.timestamp).max().unwrap_or(-1);
    StoredBatch { next_offset: base_offset + run.len() as i64, max_timestamp, bytes: bytes.into() }
}
