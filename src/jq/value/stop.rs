//! The ways in which an expression can give no value.

use std::fmt::{Display, Write};

use super::Value;
use super::brief;
use crate::jq::limits;
use crate::jq::span::Span;

/// What raising an error costs in steps, as it formats a message.
const ERROR_STEPS: usize = 8;

pub(crate) type Outcome<T = Value> = Result<T, Stop>;

pub(crate) enum Stop {
    /// An expression with at most one result had none.
    Empty,
    /// A `break`, or a consumer that has had enough.
    Break(u32),
    Error(Box<Raised>),
}

/// An error that `try` can catch.
pub(crate) struct Raised {
    pub(crate) value: Value,
    pub(crate) at: Option<Span>,
}

impl Stop {
    /// Ends a generator early. No label has this number.
    pub(crate) const ENOUGH: Self = Self::Break(u32::MAX);

    #[cold]
    pub(crate) fn raise(value: Value) -> Self {
        limits::spend(ERROR_STEPS);
        Self::Error(Box::new(Raised { value, at: None }))
    }

    #[cold]
    pub(crate) fn message(message: impl Display) -> Self {
        // Writing to a string cannot fail.
        Self::raise(Value::text(|text| write!(text, "{message}").unwrap_or_default()))
    }

    /// An error such as `number (1) has no keys`.
    #[cold]
    pub(crate) fn about(value: &Value, problem: impl Display) -> Self {
        Self::message(format_args!("{} {problem}", value.describe()))
    }

    #[cold]
    pub(crate) fn about_both(left: &Value, right: &Value, problem: &str) -> Self {
        Self::about(left, format_args!("and {} {problem}", right.describe()))
    }

    #[cold]
    pub(crate) fn cannot_iterate(value: &Value) -> Self {
        Self::message(format_args!("Cannot iterate over {}", value.describe()))
    }

    #[cold]
    pub(crate) fn bad_key(key: &Value) -> Self {
        Self::message(format_args!("Cannot use {} as object key", key.describe()))
    }

    /// Notes where in the filter an error arose, unless that is known already.
    #[inline]
    pub(crate) fn at(mut self, span: Span) -> Self {
        if let Self::Error(raised) = &mut self {
            raised.at.get_or_insert(span);
        }
        self
    }
}

impl Value {
    /// The type and the start of the value, for a message.
    pub(crate) fn describe(&self) -> String {
        format!("{} ({})", self.kind().name(), brief(self))
    }
}
