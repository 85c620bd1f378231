//! The end of a stage: sending rows and time to the next one.

use super::clock::Time;
use super::frames::{FrameWriter, Report};
use crate::client::TopicPartition;
use crate::client::internal::murmur2;
use crate::pipeline::operator::{Combiner, Fault, Row, Source};
use crate::pipeline::records::{Record, Records};

/// A frame is ended before it passes this, unless it has only one row.
const FRAME_BYTES: usize = 64 << 10;

pub(super) struct Sender {
    combiner: Option<Box<dyn Combiner>>,
    outbox: Outbox,
    /// `None` if no later operator uses time.
    time: Option<Time>,
    has_lag: bool,
    /// What every partition was last told.
    broadcast: Option<(Time, bool)>,
    /// The rows that it has been given.
    pub(super) rows: u64,
}

struct Outbox {
    /// By partition.
    frames: Vec<FrameWriter>,
    finished: Records,
    frame_bytes: usize,
}

impl Sender {
    pub(super) fn new(
        partitions: usize,
        limit: usize,
        combiner: Option<Box<dyn Combiner>>,
    ) -> Self {
        let frames = std::iter::repeat_with(FrameWriter::default).take(partitions).collect();
        let outbox =
            Outbox { frames, finished: Records::default(), frame_bytes: limit.min(FRAME_BYTES) };
        Self { combiner, outbox, time: None, has_lag: true, broadcast: None, rows: 0 }
    }

    /// `own` is the partition that the task reads.
    #[inline]
    pub(super) fn send(&mut self, row: &Row<'_>, own: &TopicPartition) -> Result<(), Fault> {
        self.rows += 1;
        let Some(combiner) = &mut self.combiner else {
            self.outbox.add(row);
            return Ok(());
        };
        if !combiner.add(row)? {
            self.outbox.add(row);
        } else if combiner.is_full() {
            self.drain(own);
        }
        Ok(())
    }

    pub(super) fn set_time(&mut self, time: Time, has_lag: bool) {
        // A time that is held back for a while must not take back what was promised before.
        let at = self
            .active_time()
            .filter(|_| time.idle.is_none())
            .map_or(time.at, |before| before.max(time.at));
        (self.time, self.has_lag) = (Some(Time { at, ..time }), has_lag);
    }

    /// Its time, unless it is idle or has none.
    pub(super) fn active_time(&self) -> Option<i64> {
        self.time.filter(|time| time.idle.is_none()).map(|time| time.at)
    }

    /// The bytes of the frames that are ready.
    pub(super) fn size(&self) -> usize {
        self.outbox.finished.size()
    }

    /// Whether a checkpoint would send anything.
    pub(super) fn is_dirty(&self, heartbeat_period: i64) -> bool {
        self.holds_rows() || self.has_news(heartbeat_period)
    }

    /// Gives all frames. At a checkpoint that includes what the combiner holds, and any new time.
    pub(super) fn flush(
        &mut self,
        own: &TopicPartition,
        now: i64,
        checkpoint: Option<i64>,
    ) -> Records {
        if checkpoint.is_some() {
            self.drain(own);
        }
        let is_broadcast =
            checkpoint.is_some_and(|heartbeat_period| self.has_news(heartbeat_period));
        // Time must not overtake a row. It rides along where it can, so that windows close early.
        let time =
            self.time.filter(|time| is_broadcast || time.idle.is_none() && !self.holds_rows());
        let (topic, has_lag) = (own.topic(), self.has_lag);
        let report =
            time.map(|time| Report { topic, partition: own.partition(), time, has_lag, sent: now });
        for partition in 0..self.outbox.frames.len() {
            let frame = &mut self.outbox.frames[partition];
            if let Some(report) = report.filter(|_| is_broadcast || !frame.bytes().is_empty()) {
                frame.time(&report);
                self.broadcast = is_broadcast.then_some((report.time, has_lag));
            }
            self.outbox.finish(partition);
        }
        std::mem::take(&mut self.outbox.finished)
    }

    fn holds_rows(&self) -> bool {
        self.combiner.as_ref().is_some_and(|combiner| !combiner.is_empty())
    }

    fn has_news(&self, heartbeat_period: i64) -> bool {
        match (self.time, self.broadcast) {
            (None, _) => false,
            (
                Some(Time { at, idle: Some(now) }),
                Some((Time { at: before, idle: Some(then) }, _)),
            ) => at != before || now >= then + heartbeat_period,
            (Some(time), before) => before != Some((time, self.has_lag)),
        }
    }

    fn drain(&mut self, own: &TopicPartition) {
        let source = Source { topic: own.topic(), partition: own.partition(), offset: -1 };
        if let Some(combiner) = &mut self.combiner {
            combiner.drain(source, &mut |row| self.outbox.add(row));
        }
    }
}

impl Outbox {
    #[inline]
    fn add(&mut self, row: &Row<'_>) {
        let partition = (murmur2(row.key) & 0x7fff_ffff) % self.frames.len() as u32;
        let partition = partition as usize;
        if self.frames[partition].bytes().len() + row.key.len() + row.body.len() > self.frame_bytes
        {
            self.finish(partition);
        }
        self.frames[partition].row(row);
    }

    fn finish(&mut self, partition: usize) {
        let frame = &mut self.frames[partition];
        if !frame.bytes().is_empty() {
            let record = Record::plain(&[], Some(frame.bytes()), 0);
            self.finished.push(&Record { key: None, partition: Some(partition as i32), ..record });
            frame.clear();
        }
    }
}
