//! Where a record comes from.

use tokio::sync::OwnedRwLockReadGuard;

use crate::table::Outcome;

/// Where a record was read.
#[derive(Clone, Copy)]
pub(crate) struct Location<'a> {
    pub(crate) topic: &'a str,
    pub(crate) partition: i32,
    pub(crate) offset: i64,
    /// What the records around it were joined to.
    pub(crate) joined: Option<&'a Joined>,
}

/// What the records of one run were joined to.
pub(crate) struct Joined {
    /// In order of offset. A record with no key has none.
    pub(super) outcomes: Vec<(i64, Outcome)>,
    /// Holds the other side back until these results are acknowledged or given up.
    pub(super) _turn: OwnedRwLockReadGuard<()>,
}

impl Joined {
    pub(crate) fn outcome(&self, offset: i64) -> Option<&Outcome> {
        let index = self.outcomes.binary_search_by_key(&offset, |(offset, _)| *offset).ok()?;
        Some(&self.outcomes[index].1)
    }
}
