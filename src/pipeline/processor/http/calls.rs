//! The calls that one record makes, kept from one pass through its chain to the next.
//!
//! A worker never waits. So a record that lacks an answer gives no result, and passes through its
//! chain again once the answer is there. A processor knows a call by its number within the pass,
//! and goes on with the message that the request was made of. That keeps the two consistent even
//! if an earlier filter gives something else each time, as `now` does.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::Semaphore;

use super::Exchange;
use crate::pipeline::codec::Plain;
use crate::pipeline::error::BoxFuture;
use crate::pipeline::processor::{Datum, Message};
use crate::pipeline::records::{Record, Records};

pub(crate) struct QueuedRequest {
    /// It must hold a permit of this while it is made.
    pub(crate) in_flight: Arc<Semaphore>,
    pub(crate) make: BoxFuture<'static, ()>,
}

#[derive(Default)]
pub(crate) struct Calls {
    /// By the address of the processor, and the number.
    made: BTreeMap<(usize, usize), Arc<Call>>,
    /// By processor, how many messages it has had in this pass, and whether one lacked its answer.
    passes: BTreeMap<usize, (usize, bool)>,
    requests: Vec<QueuedRequest>,
    /// How many requests are worth making at a time.
    window: usize,
}

pub(super) struct Call {
    pub(super) message: OwnedMessage,
    pub(super) exchange: Arc<Exchange>,
}

impl Calls {
    /// Whether any processor has had a message.
    #[inline]
    pub(crate) fn is_used(&self) -> bool {
        !self.passes.is_empty()
    }

    /// Whether this pass has lacked an answer, which voids its outcome.
    #[inline]
    pub(crate) fn is_waiting(&self) -> bool {
        !self.requests.is_empty()
    }

    pub(crate) fn window(&self) -> usize {
        self.window
    }

    /// Prepares for another pass. The requests that are dropped are given again by that one.
    pub(crate) fn end_pass(&mut self) -> Vec<QueuedRequest> {
        self.passes.clear();
        std::mem::take(&mut self.requests)
    }

    /// The number of the next message of `processor`, and its call from an earlier pass.
    pub(super) fn next(&mut self, processor: usize) -> (usize, Option<Arc<Call>>) {
        let (count, _) = self.passes.entry(processor).or_default();
        let number = std::mem::replace(count, *count + 1);
        (number, self.made.get(&(processor, number)).cloned())
    }

    /// After a message that lacks its answer, a processor holds back the later ones too. Otherwise
    /// the next processor would number them differently in each pass.
    pub(super) fn holds_back(&self, processor: usize) -> bool {
        self.passes.get(&processor).is_some_and(|(_, has_lacked)| *has_lacked)
    }

    pub(super) fn is_full(&self) -> bool {
        self.is_waiting() && self.requests.len() >= self.window
    }

    pub(super) fn keep(&mut self, processor: usize, number: usize, call: Call) {
        self.made.insert((processor, number), Arc::new(call));
    }

    pub(super) fn wait_for(&mut self, processor: usize, request: QueuedRequest, window: usize) {
        self.passes.entry(processor).or_default().1 = true;
        self.requests.push(request);
        self.window = self.window.max(window);
    }
}

pub(super) struct OwnedMessage {
    record: Records,
    /// Of the key and the value.
    kinds: [DatumKind; 2],
}

#[derive(Clone, Copy)]
enum DatumKind {
    Wire(Plain),
    Text,
    Json,
}

impl OwnedMessage {
    pub(super) fn new(message: &Message<'_>) -> Self {
        let Message { key, value, headers, timestamp, topic, partition } = *message;
        let kinds = [key, value].map(|datum| match datum {
            Datum::Wire(_, format) => DatumKind::Wire(format),
            Datum::Text(_) => DatumKind::Text,
            Datum::Json(_) | Datum::Absent => DatumKind::Json,
        });
        let (key, value, mut record) = (key.bytes(), value.bytes(), Records::default());
        record.push(&Record { offset: 0, timestamp, key, value, headers, topic, partition });
        Self { record, kinds }
    }

    pub(super) fn get(&self) -> Message<'_> {
        let Record { timestamp, key, value, headers, topic, partition, .. } = self.record.get(0);
        let datum = |bytes, kind| match (bytes, kind) {
            (None, _) => Datum::Absent,
            (Some(bytes), DatumKind::Wire(format)) => Datum::Wire(bytes, format),
            (Some(bytes), DatumKind::Text) => Datum::Text(bytes),
            (Some(bytes), DatumKind::Json) => Datum::Json(bytes),
        };
        let (key, value) = (datum(key, self.kinds[0]), datum(value, self.kinds[1]));
        Message { key, value, headers, timestamp, topic, partition }
    }
}
