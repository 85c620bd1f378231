//! Scanning a text by the layout of earlier ones.
//!
//! Between two values lies a *gap* of keys and punctuation, such as `},{"price":`. The records of a
//! topic have few different gaps, so each is scanned once and kept as a step: its bytes, what it adds
//! to the tape, and the steps that may follow it. One comparison then does for the whole gap. A text
//! that leaves the known steps goes to the general scanner, which also explains any error.

mod follow;
mod learn;
#[cfg(test)]
mod tests;
mod vectors;
mod wanted;

use std::sync::Arc;

use self::learn::Place;
pub(crate) use self::wanted::Wanted;
use super::tape::Node;

/// Learning pays only for a scanner that is used more often than this.
const TEXTS_BEFORE_LEARNING: u32 = 8;
/// After this many texts all is learned anew, since a topic's layout may have changed.
const TEXTS_BEFORE_FORGETTING: u32 = 1 << 20;
/// A miss costs up to three scans. Once these are spent, one more is allowed for some texts.
const FREE_MISSES: u32 = 512;
const TEXTS_PER_MISS: u32 = 64;
const MAX_LENGTH: usize = 128 << 10;
/// The deepest nesting that is learned. A key's depth is its label.
pub(super) const MAX_DEPTH: u32 = 32;

/// What one reader has learned of its texts.
#[derive(Default)]
pub(crate) struct Layout {
    /// A text starts with the first.
    steps: Vec<Step>,
    places: Vec<Place>,
    /// The deepest nesting of any step.
    depth: usize,
    /// Room for twice the nodes of any text that was learned from.
    tape: Vec<Node>,
    /// `None` for all of a text.
    wanted: Option<Arc<Wanted>>,
    texts: u32,
    misses: u32,
}

/// What comes after a gap.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Leaf {
    /// The gap has its opening quote.
    String,
    Number,
    /// The gap ends with the value, which is a word or an empty container.
    Fixed,
    /// More of a gap that is too long for one step. The last piece adds all the nodes.
    Gap,
    /// An object whose keys vary, for the general scanner.
    Object,
    End,
}

/// The most bytes of a gap in one step.
const PIECE: usize = 31;

/// Places in the text count from the start of the step's bytes, and wrap if they lie before it.
#[repr(C, align(64))]
struct Step {
    bytes: [u8; PIECE + 1],
    /// The key of the leaf, if `has_key`, and the leaf as far as it is known.
    key: Node,
    value: Node,
    /// A bit for each of `bytes` that counts.
    mask: u32,
    /// The first of the steps that may follow.
    next: u32,
    /// The step to try if this one does not fit.
    otherwise: u32,
    length: u8,
    leaf: Leaf,
    has_key: bool,
    /// Whether the leaf stays off the tape.
    is_unwanted: bool,
    /// Whether the fields below say that there is nothing to do.
    is_flat: bool,
    /// Just past the gap's last white space, which jq would not print.
    spaced_to: Option<u32>,
    /// How many containers are open at the leaf.
    depth: u32,
    /// Just past each closing bracket, and whether the gap has no white space before it.
    closers: Box<[(u32, bool)]>,
    /// The containers that stay open, with a size of zero, and their keys.
    openers: Box<[Node]>,
}

impl Layout {
    /// For a reader that looks at no more than `wanted`.
    pub(crate) fn of_parts(wanted: Wanted) -> Self {
        Self { wanted: (wanted != Wanted::All).then(|| Arc::new(wanted)), ..Self::default() }
    }

    /// Whether its tapes have all of their texts.
    #[cfg(feature = "pipeline")]
    #[inline]
    pub(crate) fn is_whole(&self) -> bool {
        self.wanted.is_none()
    }

    /// Counts `text`, and says whether it is worth trying the steps on.
    #[inline]
    pub(super) fn admits(&mut self, text: &str) -> bool {
        if text.len() > MAX_LENGTH || !matches!(text.as_bytes(), [b'{' | b'[', ..]) {
            return false;
        }
        self.texts += 1;
        if self.texts > TEXTS_BEFORE_FORGETTING {
            std::hint::cold_path();
            *self = Self { wanted: self.wanted.take(), ..Self::default() };
        }
        self.texts > TEXTS_BEFORE_LEARNING
            && self.misses <= FREE_MISSES + self.texts / TEXTS_PER_MISS
    }
}
