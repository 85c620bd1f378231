//! The latest row of each key on both sides of one partition, and what a change to one gives.

use std::sync::Arc;

use super::map::CountedMap;
use super::memory::{Full, Memory, allocated, allocated_in_arc};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum JoinKind {
    Inner,
    Left,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Left,
    Right,
}

impl Side {
    pub(crate) const BOTH: [Self; 2] = [Self::Left, Self::Right];

    pub(crate) fn other(self) -> Self {
        Self::BOTH[1 - self as usize]
    }
}

/// What the output must be told after a change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Nothing,
    Delete,
    Pair { left: Arc<[u8]>, right: Option<Arc<[u8]>> },
}

/// Keys compare as bytes, and rows are kept as they came.
pub(crate) struct JoinState {
    kind: JoinKind,
    sides: [Rows; 2],
}

struct Rows {
    by_key: CountedMap<Box<[u8]>, Arc<[u8]>>,
    memory: Memory,
}

impl JoinState {
    pub(crate) fn new(kind: JoinKind, memory: &Memory) -> Self {
        Self {
            kind,
            sides: Side::BOTH.map(|_| Rows { by_key: CountedMap::new(), memory: memory.share() }),
        }
    }

    pub(crate) fn clear(&mut self, side: Side) {
        let rows = &mut self.sides[side as usize];
        *rows = Rows { by_key: CountedMap::new(), memory: rows.memory.share() };
    }

    pub(crate) fn get(&self, side: Side, key: &[u8]) -> Option<Arc<[u8]>> {
        self.sides[side as usize].by_key.get(key).cloned()
    }

    /// Sets or deletes a row.
    pub(crate) fn apply(
        &mut self,
        side: Side,
        key: &[u8],
        row: Option<Arc<[u8]>>,
    ) -> Result<Outcome, Full> {
        let Rows { by_key, memory } = &mut self.sides[side as usize];
        let size = |row: &Arc<[u8]>| allocated(key.len()) + allocated_in_arc(row.len());
        if row.is_some() {
            by_key.reserve_one(memory)?;
        }
        let old = by_key.get_mut(key);
        memory.resize(old.as_deref().map_or(0, size), row.as_ref().map_or(0, size))?;
        match (old, row.clone()) {
            (Some(old), Some(new)) => *old = new,
            (None, Some(new)) => drop(by_key.insert(key.into(), new)),
            (_, None) => drop(by_key.remove(key)),
        }
        let is_delete = row.is_none();
        let other = self.sides[side.other() as usize].by_key.get(key).cloned();
        let (left, right) = if side == Side::Left { (row, other) } else { (other, row) };
        Ok(match left {
            Some(left) if right.is_some() || self.kind == JoinKind::Left => {
                Outcome::Pair { left, right }
            }
            // Even if this state never held the pair: before a crash, the sides may have met in
            // another order, and the output may have it.
            _ if is_delete => Outcome::Delete,
            _ => Outcome::Nothing,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    type Change = (u8, Option<Arc<[u8]>>);

    /// Both logs are read in any interleaving, with crashes that go back to any earlier commits.
    #[test]
    fn the_output_converges_whatever_the_order_and_the_crashes() {
        for seed in 0..2000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let kind = if random.bool() { JoinKind::Inner } else { JoinKind::Left };
            let logs: [Vec<Change>; 2] = Side::BOTH.map(|_| {
                (0..12)
                    .map(|step| (random.u8(..3), random.bool().then(|| Arc::from([step]))))
                    .collect()
            });
            let (mut committed, mut output) = ([0, 0], BTreeMap::new());
            for crashes_left in (0..4).rev() {
                let mut state = JoinState::new(kind, &Memory::new(2000));
                for side in Side::BOTH {
                    for (key, row) in &logs[side as usize][..committed[side as usize]] {
                        state.apply(side, &[*key], row.clone()).unwrap();
                    }
                }
                let mut next = committed;
                while next != [12, 12] && (crashes_left == 0 || random.u8(..10) > 0) {
                    let index = random.usize(..2);
                    let Some((key, row)) = logs[index].get(next[index]) else { continue };
                    next[index] += 1;
                    match state.apply(Side::BOTH[index], &[*key], row.clone()).unwrap() {
                        Outcome::Nothing => {}
                        Outcome::Delete => drop(output.remove(key)),
                        Outcome::Pair { left, right } => drop(output.insert(*key, (left, right))),
                    }
                }
                committed = [0, 1].map(|index| random.usize(committed[index]..=next[index]));
            }
            let latest = |index: usize, key: u8| {
                logs[index].iter().rfind(|change| change.0 == key)?.1.clone()
            };
            let joined = (0..3).filter_map(|key| Some((key, (latest(0, key)?, latest(1, key)))));
            let joined = joined.filter(|(_, (_, right))| right.is_some() || kind == JoinKind::Left);
            assert_eq!(output, joined.collect(), "seed {seed}");
        }
    }

    #[test]
    fn partitions_share_the_limit_and_give_their_part_back() {
        let memory = Memory::new(3000);
        let [mut one, mut other] = [(); 2].map(|()| JoinState::new(JoinKind::Inner, &memory));
        let row = || Some(Arc::from([0; 1500]));
        assert_eq!(one.apply(Side::Left, b"a", row()), Ok(Outcome::Nothing));
        assert_eq!(other.apply(Side::Left, b"b", row()), Err(Full(3000)));
        drop(one);
        assert_eq!(other.apply(Side::Left, b"b", row()), Ok(Outcome::Nothing));
    }
}
