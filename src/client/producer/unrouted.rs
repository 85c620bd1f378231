//! Records from `try_send` that wait for their topic's first metadata. No I/O.
//!
//! They enter their batches in the step that makes the topic known, so no later record can pass them.

use kajaq_protocol::batch::record_size_bound;

use super::accumulator::{Accumulator, Now};
use super::completions::{Origin, Reply};
use super::failure_log::SenderId;
use super::{OwnedRecord, Record};
use crate::client::Error;

pub(super) struct Unrouted {
    record: OwnedRecord,
    size: usize,
    sender: SenderId,
    reply: Option<Reply>,
    sent: Now,
}

impl Accumulator {
    /// Keeps a copy of `record`, and says whether it is the first to wait for its topic.
    pub(super) fn hold(
        &mut self,
        record: Record<'_>,
        sender: SenderId,
        reply: Option<Reply>,
        sent: Now,
    ) -> bool {
        let headers = record.headers.to_wire(&mut self.header_scratch);
        let size = record_size_bound(record.key, record.value, headers);
        self.buffered_records += 1;
        self.buffered_bytes += size;
        let waiting = self.unrouted.entry(record.topic.to_owned()).or_default();
        waiting.push(Unrouted { record: record.into(), size, sender, reply, sent });
        waiting.len() == 1
    }

    /// Appends the records that wait for `topic`, which is known now.
    pub(super) fn route(&mut self, topic: &str) {
        for mut held in self.release(topic) {
            let (record, origin) =
                (held.record.as_record(), Origin::Single(held.sender, &mut held.reply));
            if let Err(error) = self.append_admitted(&record, origin, held.sent) {
                let cause = self.explain(error, &record);
                self.fail_held(held, cause);
            }
        }
    }

    pub(super) fn fail_unrouted(&mut self, topic: &str, cause: &Error) {
        for held in self.release(topic) {
            self.fail_held(held, cause.clone());
        }
    }

    fn release(&mut self, topic: &str) -> Vec<Unrouted> {
        let waiting = self.unrouted.remove(topic).unwrap_or_default();
        self.buffered_records -= waiting.len();
        self.buffered_bytes -= waiting.iter().map(|held| held.size).sum::<usize>();
        waiting
    }

    fn fail_held(&mut self, held: Unrouted, cause: Error) {
        let error = self.fail_record(held.sender, cause);
        if let Some(reply) = held.reply {
            // The sender may not care to know.
            let _ = reply.send(Err(error));
        }
    }
}
