//! The failures that `flush` and `close` have yet to report, by the clone that sent the record.

use std::collections::HashSet;

use super::DeliveryError;

/// The log is compacted when it has doubled, and is at least this long.
const MIN_COMPACTED: usize = 64;

/// Identifies one clone of a producer, from its first record on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct SenderId(pub(super) u64);

impl SenderId {
    /// A clone that has sent nothing.
    pub(super) const NONE: Self = Self(0);
}

#[derive(Default)]
pub(super) struct FailureLog {
    /// The clones that have sent a record, and still exist.
    senders: HashSet<SenderId>,
    last_sender: u64,
    /// Oldest first.
    entries: Vec<Entry>,
    compacted_len: usize,
}

struct Entry {
    sender: SenderId,
    error: DeliveryError,
    /// Whether another clone has answered for it.
    is_reported: bool,
}

impl Entry {
    fn is_unseen(&self) -> bool {
        !self.is_reported && !self.error.is_seen()
    }
}

impl FailureLog {
    pub(super) fn add_sender(&mut self) -> SenderId {
        self.last_sender += 1;
        self.senders.insert(SenderId(self.last_sender));
        SenderId(self.last_sender)
    }

    pub(super) fn remove_sender(&mut self, sender: SenderId) {
        self.senders.remove(&sender);
    }

    /// Notes that records of one call have failed, and returns the error for that call's future.
    pub(super) fn push(&mut self, sender: SenderId, error: &DeliveryError) -> DeliveryError {
        if self.entries.len() >= MIN_COMPACTED.max(2 * self.compacted_len) {
            self.compact();
        }
        let error = error.watched();
        self.entries.push(Entry { sender, error: error.clone(), is_reported: false });
        error
    }

    /// The first failure of `sender`'s own records, or the first unseen one of a dropped clone's.
    /// A clone that has sent nothing can only be asking about the others, so it answers for all.
    pub(super) fn take_for_flush(&mut self, sender: SenderId) -> Option<DeliveryError> {
        let mut first = None;
        self.entries.retain_mut(|entry| {
            let (is_own, exists) = (entry.sender == sender, self.senders.contains(&entry.sender));
            if is_own || (entry.is_unseen() && (!exists || sender == SenderId::NONE)) {
                entry.is_reported = true;
                first.get_or_insert_with(|| entry.error.clone());
            }
            exists && !is_own
        });
        first
    }

    /// The first failure that no clone has seen. Each sender's own flush still reports it.
    pub(super) fn take_for_close(&mut self) -> Option<DeliveryError> {
        self.take_for_flush(SenderId::NONE)
    }

    /// Drops the entries that can never be the first, so that a producer that nobody flushes
    /// keeps no more of them than the application keeps futures.
    fn compact(&mut self) {
        let (mut has_first, mut has_unseen) = (HashSet::new(), HashSet::new());
        self.entries.retain(|entry| {
            let sender = Some(entry.sender).filter(|sender| self.senders.contains(sender));
            let is_first = sender.is_some() && has_first.insert(sender);
            // Read before `is_unseen`, since a future is seen before it is dropped.
            let is_final = !entry.error.can_be_seen();
            let may_be_first_unseen = entry.is_unseen() && !has_unseen.contains(&sender);
            if may_be_first_unseen && is_final {
                has_unseen.insert(sender);
            }
            is_first || may_be_first_unseen
        });
        self.compacted_len = self.entries.len();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::client::{Error, ErrorKind};

    #[test]
    fn the_log_stays_short_and_keeps_the_first_failure_that_each_call_reports() {
        let failure =
            |number: usize| DeliveryError::new(Error::new(ErrorKind::Broker, number), false);
        let mut log = FailureLog::default();
        let lasting = log.add_sender();
        for number in 0..10_000 {
            let error = log.push(lasting, &failure(number));
            if number < 5000 {
                error.mark_seen();
            }
            if number >= 7000 {
                let passing = log.add_sender();
                log.push(passing, &failure(number));
                log.remove_sender(passing);
            }
            assert!(log.entries.len() <= MIN_COMPACTED);
        }
        let cause = |error: Option<DeliveryError>| error.map(|error| error.cause().to_string());
        assert_eq!(cause(log.take_for_close()).unwrap(), "5000");
        assert_eq!(cause(log.take_for_close()), None);
        assert_eq!(cause(log.take_for_flush(lasting)).unwrap(), "0");
        assert_eq!(cause(log.take_for_flush(lasting)), None);
    }
}
