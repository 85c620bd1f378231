//! Reading partitions up to chosen offsets.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use kajaq::client::{Batch, Consumer, Error, MessageRef, TopicPartition};
use tokio::time::timeout;

/// A partition may end in transaction markers or a gap, which no batch reports. So positions are
/// looked at whenever nothing has come for this long.
pub(crate) const IDLE_INTERVAL: Duration = Duration::from_millis(20);

/// A consumer's batches, cut off at the end of each partition if there are ends.
pub(crate) struct BoundedReader<'a> {
    consumer: &'a Consumer,
    ends: Option<BTreeMap<TopicPartition, i64>>,
    unfinished: BTreeSet<TopicPartition>,
}

/// The first `count` records of a batch.
pub(crate) struct Slice {
    pub(crate) batch: Batch,
    pub(crate) count: usize,
}

impl Slice {
    pub(crate) fn iter(&self) -> impl Iterator<Item = MessageRef<'_>> {
        self.batch.iter().take(self.count)
    }
}

impl<'a> BoundedReader<'a> {
    pub(crate) fn unbounded(consumer: &'a Consumer) -> Self {
        Self { consumer, ends: None, unfinished: BTreeSet::new() }
    }

    /// Stops at the current end offsets of `partitions`, or sooner at the first record from the time `before` on.
    pub(crate) async fn to_end(
        consumer: &'a Consumer,
        partitions: &[TopicPartition],
        before: Option<i64>,
    ) -> Result<Self, Error> {
        let watermarks = consumer.watermarks(partitions).await?;
        let mut ends: Vec<_> = watermarks.iter().map(|marks| marks.high).collect();
        if let Some(millis) = before {
            let found = consumer.offsets_for_time(partitions, millis).await?;
            ends.iter_mut().zip(found).for_each(|(end, found)| *end = found.unwrap_or(*end));
        }
        let ends = Some(partitions.iter().cloned().zip(ends).collect());
        Ok(Self { consumer, ends, unfinished: partitions.iter().cloned().collect() })
    }

    /// How many offsets are yet to be read, of the partitions whose positions are known.
    pub(crate) fn left(&self) -> u64 {
        let Some(ends) = &self.ends else {
            return self.consumer.lag().iter().map(|(_, lag)| *lag as u64).sum();
        };
        let left = |name| u64::try_from(ends.get(name)? - self.consumer.position(name)?).ok();
        self.unfinished.iter().filter_map(left).sum()
    }

    /// The next records, or `None` once every assigned partition is at its end. Cancel-safe.
    pub(crate) async fn next(&mut self) -> Result<Option<Slice>, Error> {
        let Some(ends) = &self.ends else {
            let batch = self.consumer.recv().await?;
            return Ok(Some(Slice { count: batch.len(), batch }));
        };
        while !self.unfinished.is_empty() {
            if let Ok(batch) = timeout(IDLE_INTERVAL, self.consumer.recv()).await {
                let batch = batch?;
                let end = ends.get(batch.partition()).copied().unwrap_or(0);
                if batch.next_offset() < end {
                    return Ok(Some(Slice { count: batch.len(), batch }));
                }
                self.consumer.pause(std::slice::from_ref(batch.partition()));
                self.unfinished.remove(batch.partition());
                let count = batch.iter().take_while(|message| message.offset() < end).count();
                return Ok(Some(Slice { batch, count }));
            }
            // No lag before the end means that an open transaction hides the rest.
            for (partition, _) in self.consumer.lag().iter().filter(|(_, lag)| *lag == 0) {
                self.unfinished.remove(partition);
            }
            self.unfinished.retain(|each| self.consumer.position(each) < ends.get(each).copied());
            let assigned = self.consumer.assignment();
            if !assigned.is_empty() && !assigned.iter().any(|each| self.unfinished.contains(each)) {
                break;
            }
        }
        Ok(None)
    }
}
