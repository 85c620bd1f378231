//! Aggregating before repartitioning.

use std::sync::Arc;

use super::Aggregate;
use super::fields::Merge;
use crate::pipeline::operator::{Combiner, Fault, Row, Source};
use crate::state::{Entries, Entry, Put, Reader};

/// Small enough to stay in a core's cache.
const MAX_BYTES: usize = 512 << 10;
/// The two starts that follow `by` in a key, and the time that goes before a contribution.
const STARTS: usize = 16;
const TIME: usize = 8;
/// After a round that merged next to nothing, this many times as many rows go past it.
const BYPASS_ROUNDS: usize = 30;

/// An entry's deadline holds the timestamp of its first row. With that row's time, it gives the
/// same windows as every row of the entry.
pub(super) struct PreAggregator {
    config: Arc<Aggregate>,
    entries: Entries,
    /// Since the last drain.
    rows: usize,
    merged: usize,
    bypassed: usize,
    key: Vec<u8>,
    value: Vec<u8>,
}

impl PreAggregator {
    pub(super) fn new(config: Arc<Aggregate>) -> Self {
        let (entries, key, value) = Default::default();
        Self { config, entries, rows: 0, merged: 0, bypassed: 0, key, value }
    }
}

impl Combiner for PreAggregator {
    fn add(&mut self, row: &Row<'_>) -> Result<bool, Fault> {
        if self.bypassed > 0 {
            self.bypassed -= 1;
            return Ok(false);
        }
        let Self { config, entries, key, value, .. } = self;
        let (first, last, _) = config.window.open_starts(row.timestamp, row.time);
        row.key.clone_into(key);
        key.put_ordered(first);
        key.put_ordered(last);
        let hash = entries.hash(key);
        value.clear();
        self.rows += 1;
        let Some(place) = entries.find(hash, key) else {
            value.put_ordered(row.time);
            value.extend_from_slice(row.body);
            entries.insert(hash, Entry { key, value, deadline: row.timestamp, flags: 0 });
            return Ok(true);
        };
        let Entry { value: old, deadline, .. } = entries.get(place);
        value.extend_from_slice(&old[..TIME]);
        config.fields.merge([&old[TIME..], row.body], Merge::Add, None, value)?;
        entries.replace(place, hash, Entry { key, value, deadline, flags: 0 });
        self.merged += 1;
        Ok(true)
    }

    fn is_empty(&self) -> bool {
        self.rows == 0
    }

    fn is_full(&self) -> bool {
        self.entries.used() > MAX_BYTES
    }

    fn drain(&mut self, source: Source<'_>, send: &mut dyn FnMut(&Row<'_>)) {
        for (_, Entry { key, value, deadline: timestamp, .. }) in self.entries.iter() {
            let (key, body) = (&key[..key.len() - STARTS], &value[TIME..]);
            let time = Reader(value).ordered().unwrap_or(i64::MIN);
            send(&Row { key, body, timestamp, time, source });
        }
        if self.is_full() && self.merged < self.rows / 4 {
            self.bypassed = self.rows * BYPASS_ROUNDS;
        }
        self.entries.clear();
        (self.rows, self.merged) = (0, 0);
    }
}
