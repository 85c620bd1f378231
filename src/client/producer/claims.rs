//! Whose records a batch holds.

use std::sync::Arc;

use tokio::sync::oneshot;

use super::delivery::{DeliveryError, Receipt, Tally};

/// Who sent a record.
pub(super) enum Origin<'a> {
    /// `send`. The channel is taken when the record is appended.
    Single(&'a mut Option<oneshot::Sender<Result<Receipt, DeliveryError>>>),
    /// `send_many`, with the record's place in the call.
    Many(&'a Arc<Tally>, usize),
}

/// The senders of a batch's records, in order.
#[derive(Default)]
pub(super) struct Claims {
    stretches: Vec<Stretch>,
    /// For each record, its place in its call.
    indices: Vec<usize>,
    /// What the records count for in the producer's buffer.
    pub(super) bytes: usize,
}

/// Neighbouring records from one call.
enum Stretch {
    Single(Option<oneshot::Sender<Result<Receipt, DeliveryError>>>),
    Many { tally: Arc<Tally>, count: usize },
}

impl Stretch {
    fn count(&self) -> usize {
        match self {
            Self::Single(_) => 1,
            Self::Many { count, .. } => *count,
        }
    }
}

impl Claims {
    pub(super) fn with_capacity(records: usize) -> Self {
        Self { indices: Vec::with_capacity(records), ..Self::default() }
    }

    pub(super) fn count(&self) -> usize {
        self.indices.len()
    }

    #[inline]
    pub(super) fn add(&mut self, origin: Origin<'_>, bytes: usize) {
        self.bytes += bytes;
        match origin {
            Origin::Single(reply) => {
                self.stretches.push(Stretch::Single(reply.take()));
                self.indices.push(0);
            }
            Origin::Many(caller, index) => {
                match self.stretches.last_mut() {
                    Some(Stretch::Many { tally, count }) if Arc::ptr_eq(tally, caller) => {
                        *count += 1
                    }
                    _ => {
                        caller.expect(index);
                        self.stretches.push(Stretch::Many { tally: Arc::clone(caller), count: 1 });
                    }
                }
                self.indices.push(index);
            }
        }
    }

    /// Keeps the first `at` records, and gives the claims to the rest.
    pub(super) fn split_off(&mut self, at: usize) -> Self {
        let bytes = self.bytes / 2;
        self.bytes -= bytes;
        let indices = self.indices.split_off(at);
        let mut stretches = Vec::new();
        let mut missing = indices.len();
        while missing > 0 {
            let stretch = match self.stretches.last_mut() {
                Some(Stretch::Many { tally, count }) if *count > missing => {
                    *count -= missing;
                    tally.expect(indices[0]);
                    Stretch::Many { tally: Arc::clone(tally), count: missing }
                }
                _ => self.stretches.pop().expect("the stretches cover every record"),
            };
            missing -= stretch.count();
            stretches.push(stretch);
        }
        stretches.reverse();
        Self { stretches, indices, bytes }
    }

    /// Tells each sender. `outcome` has the receipt of the first record.
    pub(super) fn settle(self, outcome: &Result<Receipt, DeliveryError>) {
        let mut position = 0;
        for stretch in self.stretches {
            let count = stretch.count();
            match stretch {
                Stretch::Many { tally, .. } => {
                    tally.settle(&self.indices[position..][..count], outcome.as_ref().err());
                }
                Stretch::Single(Some(reply)) => {
                    let own = |first: Receipt| Receipt {
                        offset: first.offset.map(|offset| offset.saturating_add(position as i64)),
                        ..first
                    };
                    // The sender may not care to know.
                    let _ = reply.send(outcome.clone().map(own));
                }
                Stretch::Single(None) => {}
            }
            position += count;
        }
    }
}
