//! The numbers by which a broker keeps one partition's batches in order and free of duplicates.

use kajaq_protocol::batch::Stamp;

/// Who a producer is to the brokers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Identity {
    pub(super) id: i64,
    pub(super) epoch: i16,
}

/// How batches are numbered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Numbering {
    /// Not at all.
    Off,
    /// Brokers keep epochs per partition, so each partition moves to its next epoch on its own.
    Idempotent(Identity),
    /// The coordinator sets the epoch.
    Transactional(Identity),
}

/// The epochs of this producer id are used up.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Exhausted;

#[derive(Debug, Default)]
pub(super) struct Sequencer {
    identity: Option<Identity>,
    next: i32,
    /// What follows the last batch that the broker has confirmed.
    confirmed: i32,
}

impl Sequencer {
    /// Takes up the producer's identity, if it is the first or a transaction's new one.
    pub(super) fn follow(&mut self, numbering: Numbering) -> bool {
        match numbering {
            Numbering::Idempotent(identity) if self.identity.is_none() => self.start(identity),
            Numbering::Transactional(identity) if self.identity != Some(identity) => {
                self.start(identity);
            }
            _ => return false,
        }
        true
    }

    /// Makes the next stamp one that the broker accepts, although some batch never reached it.
    pub(super) fn close_gap(&mut self, numbering: Numbering) -> Result<(), Exhausted> {
        match (numbering, self.identity) {
            (Numbering::Idempotent(current), Some(own)) if own.id == current.id => {
                let epoch = own.epoch.checked_add(1).ok_or(Exhausted)?;
                self.start(Identity { epoch, ..own });
            }
            (Numbering::Idempotent(current), _) => self.start(current),
            _ => self.next = self.confirmed,
        }
        Ok(())
    }

    pub(super) fn stamp(&mut self, numbering: Numbering, records: usize) -> Stamp {
        let Some(identity) = self.identity else { return Stamp::NONE };
        let base_sequence = self.next;
        self.next = advance(base_sequence, records);
        Stamp {
            producer_id: identity.id,
            producer_epoch: identity.epoch,
            base_sequence,
            transactional: matches!(numbering, Numbering::Transactional(_)),
        }
    }

    pub(super) fn confirm(&mut self, stamp: Stamp, records: usize) {
        self.confirmed = advance(stamp.base_sequence, records);
    }

    fn start(&mut self, identity: Identity) {
        *self = Self { identity: Some(identity), next: 0, confirmed: 0 };
    }
}

/// Sequences wrap to zero after `i32::MAX`.
pub(super) fn advance(sequence: i32, records: usize) -> i32 {
    sequence.wrapping_add(records as i32) & i32::MAX
}

#[cfg(test)]
mod tests {
    use super::*;

    fn idempotent(id: i64, epoch: i16) -> Numbering {
        Numbering::Idempotent(Identity { id, epoch })
    }

    #[test]
    fn sequences_wrap_to_zero() {
        let numbering = idempotent(1, 0);
        let mut sequencer = Sequencer::default();
        sequencer.follow(numbering);
        let counts = [i32::MAX as usize - 1, 2, 5, 1];
        let bases = counts.map(|count| sequencer.stamp(numbering, count).base_sequence);
        assert_eq!(bases, [0, i32::MAX - 1, 0, 5]);
        assert_eq!(advance(i32::MAX - 1, 5), 3);
    }

    #[test]
    fn the_last_epoch_needs_a_new_producer_id() {
        let old = idempotent(1, i16::MAX - 1);
        let mut sequencer = Sequencer::default();
        sequencer.follow(old);
        assert_eq!(sequencer.close_gap(old), Ok(()));
        assert_eq!(sequencer.stamp(old, 3).producer_epoch, i16::MAX);
        assert_eq!(sequencer.close_gap(old), Err(Exhausted));

        let new = idempotent(2, 0);
        assert_eq!(sequencer.close_gap(new), Ok(()));
        let stamp = sequencer.stamp(new, 1);
        assert_eq!((stamp.producer_id, stamp.producer_epoch, stamp.base_sequence), (2, 0, 0));
    }
}
