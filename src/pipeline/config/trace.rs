//! What the components ask of a configuration, from which its JSON Schema is made.

use std::ops::RangeInclusive;

/// One question about the value at some path.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Access {
    Text,
    Boolean,
    Integer(RangeInclusive<i64>),
    Size,
    Duration,
    Choice(Vec<String>),
    /// Any value will do.
    Anything,
    List,
    Map,
    /// The map may have this key.
    Key(&'static str),
    /// The map lacks this key, which it needs.
    Missing(&'static str),
    /// The map has one of these keys.
    Kinds(Vec<&'static str>),
    /// The user chooses the map's keys.
    AnyKey,
    /// The map may have keys that begin with `x-`.
    Extensions,
}
