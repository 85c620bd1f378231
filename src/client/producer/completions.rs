//! The callers that wait for a batch's records.

use std::sync::Arc;

use tokio::sync::oneshot;

use super::delivery::{DeliveryError, DeliveryTracker, Receipt};
use super::failure_log::SenderId;

pub(super) type Reply = oneshot::Sender<Result<Receipt, DeliveryError>>;

/// Who sent a record.
pub(super) enum Origin<'a> {
    /// `send`. The channel is taken when the record is appended.
    Single(SenderId, &'a mut Option<Reply>),
    /// `send_many`, with the record's index in the call.
    Many(SenderId, &'a Arc<DeliveryTracker>, usize),
}

/// The senders of a batch's records, in order.
#[derive(Default)]
pub(super) struct Completions {
    calls: Vec<CallRecords>,
    /// For each record, its index in its call.
    indices: Vec<usize>,
    /// What the records count for in the producer's buffer.
    pub(super) bytes: usize,
}

/// Consecutive records from one call.
enum CallRecords {
    Single(SenderId, Option<Reply>),
    Many { sender: SenderId, tracker: Arc<DeliveryTracker>, count: usize },
}

impl CallRecords {
    fn count(&self) -> usize {
        match self {
            Self::Single(..) => 1,
            Self::Many { count, .. } => *count,
        }
    }
}

impl Completions {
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
            Origin::Single(sender, reply) => {
                self.calls.push(CallRecords::Single(sender, reply.take()));
                self.indices.push(0);
            }
            Origin::Many(sender, caller, index) => {
                match self.calls.last_mut() {
                    Some(CallRecords::Many { tracker, count, .. })
                        if Arc::ptr_eq(tracker, caller) =>
                    {
                        *count += 1
                    }
                    _ => {
                        caller.expect(index);
                        self.calls.push(CallRecords::Many {
                            sender,
                            tracker: Arc::clone(caller),
                            count: 1,
                        });
                    }
                }
                self.indices.push(index);
            }
        }
    }

    /// Keeps the first `at` records, and returns the completions of the rest.
    pub(super) fn split_off(&mut self, at: usize) -> Self {
        let bytes = self.bytes / 2;
        self.bytes -= bytes;
        let indices = self.indices.split_off(at);
        let mut calls = Vec::new();
        let mut missing = indices.len();
        while missing > 0 {
            let call = match self.calls.last_mut() {
                Some(CallRecords::Many { sender, tracker, count }) if *count > missing => {
                    *count -= missing;
                    tracker.expect(indices[0]);
                    CallRecords::Many {
                        sender: *sender,
                        tracker: Arc::clone(tracker),
                        count: missing,
                    }
                }
                _ => self.calls.pop().expect("the stretches cover every record"),
            };
            missing -= call.count();
            calls.push(call);
        }
        calls.reverse();
        Self { calls, indices, bytes }
    }

    /// Tells each sender. `outcome` has the receipt of the first record, and `log` gives each
    /// call its own copy of an error.
    pub(super) fn settle(
        self,
        outcome: &Result<Receipt, DeliveryError>,
        mut log: impl FnMut(SenderId, &DeliveryError) -> DeliveryError,
    ) {
        let mut position = 0;
        for call in self.calls {
            let count = call.count();
            match call {
                CallRecords::Many { sender, tracker, .. } => {
                    let failure = outcome.as_ref().err().map(|error| log(sender, error));
                    tracker.settle(&self.indices[position..][..count], failure.as_ref());
                }
                CallRecords::Single(sender, Some(reply)) => {
                    let own = |first: &Receipt| Receipt {
                        offset: first.offset.map(|offset| offset.saturating_add(position as i64)),
                        ..*first
                    };
                    // The sender may not care to know.
                    let _ =
                        reply.send(outcome.as_ref().map(own).map_err(|error| log(sender, error)));
                }
                CallRecords::Single(_, None) => {}
            }
            position += count;
        }
    }
}
