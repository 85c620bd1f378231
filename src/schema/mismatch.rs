//! Data that does not fit its schema.

use std::fmt;

use crate::jq::View;

/// The most that one key or value may take as JSON. The size of its bytes does not bound that.
pub(crate) const MAX_JSON: usize = 128 << 20;

/// What is wrong, and the field where it is.
#[derive(Debug)]
pub(crate) struct SchemaMismatch(Box<(String, Vec<String>)>);

impl SchemaMismatch {
    #[cold]
    pub(crate) fn new(problem: impl fmt::Display) -> Self {
        Self(Box::new((problem.to_string(), Vec::new())))
    }

    #[cold]
    pub(crate) fn expected(wanted: impl fmt::Display, found: View<'_>) -> Self {
        Self::new(format_args!("expected {wanted}, found {}", found.brief()))
    }

    #[cold]
    pub(crate) fn truncated() -> Self {
        Self::new("the data ends too soon")
    }

    #[cold]
    pub(crate) fn too_large() -> Self {
        Self::new("it takes more than 128 MiB as JSON")
    }

    #[cold]
    pub(crate) fn too_deep(limit: usize) -> Self {
        Self::new(format_args!("it is nested deeper than {limit} levels"))
    }

    /// Notes the step, such as `.name` or `[2]`, that leads from the enclosing value to this one.
    #[cold]
    pub(crate) fn within(mut self, step: fmt::Arguments<'_>) -> Self {
        self.0.1.push(step.to_string());
        self
    }

    pub(crate) fn depth(&self) -> usize {
        self.0.1.len()
    }
}

impl fmt::Display for SchemaMismatch {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (problem, steps) = &*self.0;
        if !steps.is_empty() {
            let path: String = steps.iter().rev().take(16).map(String::as_str).collect();
            write!(formatter, "field {path}: ")?;
        }
        formatter.write_str(problem)
    }
}
