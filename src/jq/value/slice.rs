//! Parts of arrays, which share the elements where that saves a long copy.

use std::ops::Range;

use super::{Array, LongElements, Shared, Value};

/// A shorter part is quicker to copy.
const MIN_SHARED: usize = 32;

/// At least half of `whole`, so it keeps at most as much again alive.
#[derive(Default)]
pub(crate) struct Slice {
    whole: Option<Array>,
    range: Range<usize>,
}

impl Slice {
    #[inline]
    pub(super) fn elements(&self) -> &[Value] {
        self.whole.as_ref().map_or(&[], |whole| &whole[self.range.clone()])
    }
}

impl Value {
    /// The elements of an array in `range`, which lies within it.
    pub(super) fn part(&self, range: Range<usize>) -> Self {
        let (whole, start) = match self {
            Self::Array(whole) => (Some(whole), 0),
            Self::Slice(slice) => (slice.whole.as_ref(), slice.range.start),
            Self::LongArray(at, document) => {
                return LongElements::from(document, *at, range.start).take(range.len()).collect();
            }
            _ => (None, 0),
        };
        match whole.filter(|whole| range.len() >= MIN_SHARED.max(whole.len() / 2)) {
            Some(whole) => Self::Slice(Shared::build(|slice| {
                let range = start + range.start..start + range.end;
                *slice = Slice { whole: Some(whole.clone()), range };
            })),
            None => range.filter_map(|position| self.element(position)).collect(),
        }
    }
}
