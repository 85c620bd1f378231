//! What a receiver commits for one partition.

use std::collections::BTreeSet;

use crate::files::chunk::{Hex, TransferId};

const PREFIX: &str = "kajaq-files/";

/// Brokers refuse more than `offset.metadata.max.bytes`, which is 4096 by default.
const MAX_METADATA_BYTES: usize = 4096;

/// Every record before `read` is dealt with, but for those of the transfers that begin at `open`.
///
/// Listing what is open rather than what has finished keeps this small, however many files finish
/// behind one that does not.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Checkpoint {
    pub read: i64,
    pub open: BTreeSet<i64>,
    /// Transfers that have ended, those first whose chunks most likely still come after `read`.
    pub ended: Vec<TransferId>,
}

/// The metadata is that of a later release.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct NewerVersion;

impl Checkpoint {
    /// The offset to commit.
    pub fn offset(&self) -> i64 {
        self.open.first().copied().unwrap_or(self.read)
    }

    /// The metadata to commit, with as much of `ended` as fits. There is none if `open` does not fit.
    pub fn metadata(&self) -> Option<String> {
        let mut previous = 0;
        let step = |offset: &i64| (offset - std::mem::replace(&mut previous, *offset)).to_string();
        let steps: Vec<_> = self.open.iter().map(step).collect();
        let text = format!("{PREFIX}1 read={} open={} ended=", self.read, steps.join("+"));
        let room = MAX_METADATA_BYTES.checked_sub(text.len())? / "0123456789abcdef,".len();
        let ended: Vec<_> = self.ended.iter().take(room).map(Hex::to_string).collect();
        Some(text + &ended.join(","))
    }

    /// Reads a commit. Metadata that is not ours, or not about this offset, is what is left when
    /// someone moves the group, who then wants everything from there on.
    pub fn parse(offset: i64, metadata: &str) -> Result<Self, NewerVersion> {
        let fields = match metadata.strip_prefix(PREFIX) {
            Some(rest) => rest.strip_prefix("1 ").ok_or(NewerVersion)?,
            None => "",
        };
        let parsed = Self::parse_fields(fields).filter(|it| it.offset() == offset);
        Ok(parsed.unwrap_or(Self { read: offset, ..Self::default() }))
    }

    fn parse_fields(text: &str) -> Option<Self> {
        let (read, rest) = text.strip_prefix("read=")?.split_once(" open=")?;
        let (open, ended) = rest.split_once(" ended=")?;
        let (read, mut offset) = (read.parse().ok()?, 0_i64);
        let open = open.split_terminator('+').map(|step| {
            offset = offset.checked_add(step.parse().ok()?)?;
            (0..read).contains(&offset).then_some(offset)
        });
        let ended = ended.split_terminator(',').map(Hex::parse).collect::<Option<_>>()?;
        Some(Self { read, open: open.collect::<Option<_>>()?, ended })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIXTURE: &str = include_str!("../fixtures/commit-metadata-v1.txt");

    #[test]
    fn version_1_is_read_and_written_as_in_its_fixture() {
        let idle = Checkpoint { read: 1200, ..Checkpoint::default() };
        let ended = vec![Hex([1; 8]), Hex([0xab; 8])];
        let busy = Checkpoint { read: 1200, open: [1000, 1007, 1157].into(), ended };
        assert_eq!(FIXTURE.lines().count(), 2);
        for (text, (offset, checkpoint)) in FIXTURE.lines().zip([(1200, idle), (1000, busy)]) {
            assert_eq!(checkpoint.metadata().unwrap(), text);
            assert_eq!(Checkpoint::parse(offset, text), Ok(checkpoint));
        }
    }

    #[test]
    fn metadata_that_is_foreign_or_stale_hides_nothing() {
        for text in FIXTURE.lines().chain(["", "note", "kajaq-files/1 read=x"]) {
            assert_eq!(
                Checkpoint::parse(7, text),
                Ok(Checkpoint { read: 7, ..Default::default() })
            );
        }
        assert_eq!(Checkpoint::parse(7, "kajaq-files/2 anything"), Err(NewerVersion));
    }

    #[test]
    fn metadata_never_outgrows_the_brokers_limit() {
        let with = |count| Checkpoint {
            read: 1 << 40,
            open: (0..count).map(|index| (1 << 39) + index * 100).collect(),
            ended: vec![Hex([7; 8]); 300],
        };
        for count in [0, 1, 500, 1000] {
            let text = with(count).metadata().unwrap();
            assert!(text.len() <= 4096);
            assert_eq!(
                Checkpoint::parse(with(count).offset(), &text).unwrap().open,
                with(count).open
            );
        }
        assert_eq!(with(1100).metadata(), None);
    }
}
