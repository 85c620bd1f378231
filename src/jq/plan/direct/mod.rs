//! A fast path for nodes that only pick, compare and compute on a tape, such as
//! `select(.n % 2 == 0) | {id, skus: [.items[].sku]}`.
//!
//! It goes from place to place and makes no values. It changes nothing and raises no error: whatever
//! is unusual it leaves to the general rules, by giving `None`.

mod find;
mod lower;
mod write;

use std::sync::Arc;

pub(crate) use self::write::{LastStep, Written};
use super::Slot;
use crate::jq::json::{Name, Prefix};
use crate::jq::value::{Arithmetic, Comparison, Kind};

/// A node shares its form with those of the nodes around it.
type Part = Arc<Direct>;

/// The form of a node for the fast path.
pub(super) struct Direct {
    operation: Operation,
    pub(super) gives: Gives,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Gives {
    /// A place on the tape, which also has a null and both booleans.
    Place,
    Number,
    /// The value in a slot.
    Variable,
    /// Something that can only be written, or nothing.
    Json,
}

// A tag of its own is quicker to match on than one that is packed into a vector.
#[repr(u8)]
enum Operation {
    Identity,
    Empty,
    Null,
    Boolean(bool),
    Variable(Slot),
    /// The slot has the name too.
    Field(Name, Slot),
    /// `.[n]`
    Element(usize),
    /// The first gives a place.
    Pipe([Part; 2]),
    If([Part; 3]),
    /// The first gives a place. The second is missing if it has no such form.
    Alternative(Part, Option<Part>),
    Compare(Comparison, [Part; 2]),
    /// A place against a short number that is a constant.
    CompareTo(Comparison, Part, f64),
    HasType(Kind),
    /// `max_by(key)`, or else `min_by(key)`.
    Extreme {
        key: Part,
        is_max: bool,
    },
    /// `any(source[]; body)`
    Any(Iteration),
    Arithmetic(Arithmetic, [Part; 2]),
    Floor(Part),
    Length,
    Object(Vec<(Prefix, Part)>),
    /// `[a, b]`
    List(Vec<Part>),
    /// `[source[] | body]`
    Map(Iteration),
    Concatenate(Vec<Part>),
}

/// `source[] | body`, or `source[]? | body`.
struct Iteration {
    source: Part,
    optional: bool,
    body: Part,
}
