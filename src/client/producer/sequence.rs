//! The sequence numbers by which a broker keeps one partition's batches in order and free of duplicates.

use kajaq_protocol::batch::Stamp;

/// What InitProducerId returns, and every idempotent batch carries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ProducerIdAndEpoch {
    pub(super) id: i64,
    pub(super) epoch: i16,
}

/// Whether batches get sequence numbers, and who bumps their epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sequencing {
    /// Not at all.
    Off,
    /// Brokers keep epochs per partition, so each partition moves to its next epoch on its own.
    Idempotent(ProducerIdAndEpoch),
    /// The coordinator sets the epoch.
    Transactional(ProducerIdAndEpoch),
}

/// The epochs of this producer id are used up.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct EpochsExhausted;

#[derive(Debug, Default)]
pub(super) struct Sequencer {
    id_and_epoch: Option<ProducerIdAndEpoch>,
    next: i32,
    /// What follows the last batch that the broker has confirmed.
    confirmed: i32,
}

impl Sequencer {
    /// Adopts the producer's id and epoch, if it is the first or a transaction's new one.
    pub(super) fn follow(&mut self, sequencing: Sequencing) -> bool {
        match sequencing {
            Sequencing::Idempotent(id_and_epoch) if self.id_and_epoch.is_none() => {
                self.start(id_and_epoch)
            }
            Sequencing::Transactional(id_and_epoch) if self.id_and_epoch != Some(id_and_epoch) => {
                self.start(id_and_epoch);
            }
            _ => return false,
        }
        true
    }

    /// Makes the next stamp one that the broker accepts, although some batch never reached it.
    pub(super) fn close_gap(&mut self, sequencing: Sequencing) -> Result<(), EpochsExhausted> {
        match (sequencing, self.id_and_epoch) {
            (Sequencing::Idempotent(current), Some(own)) if own.id == current.id => {
                let epoch = own.epoch.checked_add(1).ok_or(EpochsExhausted)?;
                self.start(ProducerIdAndEpoch { epoch, ..own });
            }
            (Sequencing::Idempotent(current), _) => self.start(current),
            _ => self.next = self.confirmed,
        }
        Ok(())
    }

    pub(super) fn stamp(&mut self, sequencing: Sequencing, records: usize) -> Stamp {
        let Some(id_and_epoch) = self.id_and_epoch else { return Stamp::NONE };
        let base_sequence = self.next;
        self.next = advance(base_sequence, records);
        Stamp {
            producer_id: id_and_epoch.id,
            producer_epoch: id_and_epoch.epoch,
            base_sequence,
            transactional: matches!(sequencing, Sequencing::Transactional(_)),
        }
    }

    pub(super) fn confirm(&mut self, stamp: Stamp, records: usize) {
        self.confirmed = advance(stamp.base_sequence, records);
    }

    fn start(&mut self, id_and_epoch: ProducerIdAndEpoch) {
        *self = Self { id_and_epoch: Some(id_and_epoch), next: 0, confirmed: 0 };
    }
}

/// Sequences wrap to zero after `i32::MAX`.
pub(super) fn advance(sequence: i32, records: usize) -> i32 {
    sequence.wrapping_add(records as i32) & i32::MAX
}

#[cfg(test)]
mod tests {
    use super::*;

    fn idempotent(id: i64, epoch: i16) -> Sequencing {
        Sequencing::Idempotent(ProducerIdAndEpoch { id, epoch })
    }

    #[test]
    fn sequences_wrap_to_zero() {
        let sequencing = idempotent(1, 0);
        let mut sequencer = Sequencer::default();
        sequencer.follow(sequencing);
        let counts = [i32::MAX as usize - 1, 2, 5, 1];
        let bases = counts.map(|count| sequencer.stamp(sequencing, count).base_sequence);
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
        assert_eq!(sequencer.close_gap(old), Err(EpochsExhausted));

        let new = idempotent(2, 0);
        assert_eq!(sequencer.close_gap(new), Ok(()));
        let stamp = sequencer.stamp(new, 1);
        assert_eq!((stamp.producer_id, stamp.producer_epoch, stamp.base_sequence), (2, 0, 0));
    }
}
