//! Sorting keys by a summary of each, so that most comparisons read no value.

use std::cell::Cell;
use std::ops::Deref;

use crate::jq::limits;
use crate::jq::value::{Kind, Value, equal, sort_order};

/// A longer buffer is not kept for the next sort.
const MAX_KEPT: usize = 4096;

thread_local! {
    static SPARE: Cell<Vec<Rank>> = const { Cell::new(Vec::new()) };
}

/// Of two keys, the one with the lesser kind and head is the lesser.
#[derive(Clone, Copy)]
pub(super) struct Rank {
    head: u64,
    kind: Kind,
    /// If so for two keys with the same kind and head, they are equal.
    is_complete: bool,
    position: u32,
}

/// The ranks of some keys, in order of key and then of position.
pub(super) struct Ranks(Vec<Rank>);

impl Rank {
    #[inline(always)]
    fn new(key: &Value, position: u32) -> Self {
        let kind = key.kind();
        let (head, is_complete) = match kind {
            Kind::Null | Kind::Boolean => (key.is_true().into(), true),
            Kind::Number => head_of_number(key),
            Kind::String => head_of_text(key.as_str().unwrap_or_default()),
            Kind::Array | Kind::Object => (0, false),
        };
        Self { head, kind, is_complete, position }
    }

    /// What `values` has at the position of its key.
    #[inline(always)]
    pub(super) fn of<'a>(&self, values: &'a [Value]) -> &'a Value {
        &values[self.position as usize]
    }

    #[inline(always)]
    fn summary(&self) -> u128 {
        (self.kind as u128) << 64 | u128::from(self.head)
    }
}

impl Ranks {
    pub(super) fn sorted(keys: &[Value]) -> Self {
        limits::admit(keys.len() * size_of::<Rank>());
        limits::spend(keys.len() * (keys.len() | 1).ilog2() as usize / 2);
        let mut ranks = Self(SPARE.take());
        ranks.0.extend(keys.iter().zip(0..).map(|(key, position)| Rank::new(key, position)));
        ranks.0.sort_unstable_by_key(|rank| rank.summary() << 32 | u128::from(rank.position));
        for tied in ranks.0.chunk_by_mut(|left, right| left.summary() == right.summary()) {
            if tied.len() > 1 && !tied.iter().all(|rank| rank.is_complete) {
                tied.sort_unstable_by(|left, right| {
                    sort_order(left.of(keys), right.of(keys))
                        .then(left.position.cmp(&right.position))
                });
            }
        }
        ranks
    }
}

impl Deref for Ranks {
    type Target = [Rank];

    fn deref(&self) -> &[Rank] {
        &self.0
    }
}

impl Drop for Ranks {
    fn drop(&mut self) {
        if self.0.capacity() <= MAX_KEPT {
            self.0.clear();
            SPARE.set(std::mem::take(&mut self.0));
        }
    }
}

/// Cuts sorted ranks into runs of equal keys.
#[inline]
pub(super) fn runs<'a>(ranks: &'a [Rank], keys: &[Value]) -> impl Iterator<Item = &'a [Rank]> {
    ranks.chunk_by(|left, right| {
        left.summary() == right.summary()
            && ((left.is_complete && right.is_complete) || equal(left.of(keys), right.of(keys)))
    })
}

/// Such literals are equal as doubles only if they are equal.
#[inline]
pub(super) fn is_short(literal: &str) -> bool {
    literal.len() <= 15 && !literal.bytes().any(|byte| matches!(byte, b'e' | b'E'))
}

#[inline]
fn head_of_number(key: &Value) -> (u64, bool) {
    // NaN is below every number, and equals none.
    let Some(number) = key.as_float().filter(|number| !number.is_nan()) else { return (0, false) };
    // Adding zero takes the sign off a zero.
    let bits = (number + 0.0).to_bits();
    let head = if number < 0.0 { !bits } else { bits | 1 << 63 };
    (head, number.abs() < 1e15 && key.as_literal().is_none_or(is_short))
}

/// The first seven bytes, and then the length up to eight.
#[inline]
fn head_of_text(text: &str) -> (u64, bool) {
    let (bytes, length) = (text.as_bytes(), text.len().min(8));
    // Two words that overlap need no branch for each length.
    let head = match (bytes.first_chunk(), bytes[..length].last_chunk()) {
        (Some(&first), Some(&last)) => {
            let [first, last] = [first, last].map(|word| u64::from(u32::from_be_bytes(word)));
            first << 32 | last << ((8 - length) * 8)
        }
        _ => bytes.iter().zip([56, 48, 40]).map(|(&byte, shift)| u64::from(byte) << shift).sum(),
    };
    (head & !0xff | length as u64, length < 8)
}
