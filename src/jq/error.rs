//! Why a filter does not compile, and why a record fails.

use std::fmt;

use super::advice;
use super::json::{Problem, SyntaxError};
use super::limits::{Exceeded, Limits};
use super::span::Span;
use super::syntax::Diagnostic;

/// Characters of a filter that are shown on each side of an error.
const CONTEXT: usize = 60;
/// Bytes of a run-time message or of a part of a filter that are kept.
const LONGEST: usize = 1024;

/// A filter that does not compile. Its `Display` shows the filter's line with a caret.
#[derive(Clone, Debug)]
pub struct CompileError {
    message: String,
    hint: Option<String>,
    line: usize,
    column: usize,
    excerpt: String,
}

impl CompileError {
    pub(super) fn new(source: &str, diagnostic: Diagnostic) -> Self {
        let (before, after) =
            source.split_at(source.floor_char_boundary(diagnostic.span.start as usize));
        let line = before.matches('\n').count() + 1;
        let before = before.rsplit('\n').next().unwrap_or_default();
        let column = before.chars().count() + 1;
        let shown = |characters: &mut dyn Iterator<Item = char>| -> String {
            characters
                .map(|character| if character.is_control() { ' ' } else { character })
                .collect()
        };
        let before = shown(&mut before.chars().skip(column.saturating_sub(CONTEXT + 1)));
        let after = shown(&mut after.lines().next().unwrap_or_default().chars().take(CONTEXT));
        let carets = diagnostic.span.of(source).chars().take(after.chars().count()).count().max(1);
        let excerpt = format!(
            "  {before}{after}\n  {}{}",
            " ".repeat(before.chars().count()),
            "^".repeat(carets)
        );
        let guess =
            advice::hyphen(source, &diagnostic).or_else(|| advice::jmespath(source, &diagnostic));
        let hint = guess.or(diagnostic.hint);
        Self { message: diagnostic.message, hint, line, column, excerpt }
    }

    /// An error that is not in the filter's text.
    pub(super) fn without_position(message: String) -> Self {
        Self { message, hint: None, line: 1, column: 1, excerpt: String::new() }
    }

    /// What is wrong, on one line.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// A suggested fix.
    pub fn hint(&self) -> Option<&str> {
        self.hint.as_deref()
    }

    /// The line of the filter, counted from 1.
    pub fn line(&self) -> usize {
        self.line
    }

    /// The character on that line, counted from 1.
    pub fn column(&self) -> usize {
        self.column
    }
}

impl fmt::Display for CompileError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { message, hint, line, column, excerpt } = self;
        formatter.write_str(message)?;
        if !excerpt.is_empty() {
            write!(formatter, " (line {line}, column {column} of the filter)\n{excerpt}")?;
        }
        hint.iter().try_for_each(|hint| write!(formatter, "\n  hint: {hint}"))
    }
}

impl std::error::Error for CompileError {}

/// What made a record fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RunErrorKind {
    /// The input, or a variable, is not JSON.
    Input,
    /// The filter raised an error that it did not catch.
    Filter,
    /// One of the [`Limits`] was exceeded.
    Limit,
    /// The engine panicked. That is a bug in kajaq, so the record must not be skipped as bad data.
    Internal,
}

/// A record on which a filter failed. Its `Display` is the message alone.
#[derive(Clone, Debug)]
pub struct RunError(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: RunErrorKind,
    message: String,
    at: Option<String>,
    hint: Option<String>,
    offset: Option<usize>,
}

/// `text` on one line of bounded length, since it may hold a record's data.
fn sanitize(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(LONGEST)];
    let mut line = String::new();
    for character in kept.chars() {
        if character.is_control() {
            line.extend(character.escape_default())
        } else {
            line.push(character)
        }
    }
    line + if kept.len() < text.len() { "..." } else { "" }
}

impl RunError {
    fn new(kind: RunErrorKind, message: String) -> Self {
        Self(Box::new(Details { kind, message, at: None, hint: None, offset: None }))
    }

    /// `json` is the input, or else the value of `variable`.
    #[cold]
    pub(super) fn input(
        error: SyntaxError,
        json: &[u8],
        variable: Option<&str>,
        limits: &Limits,
    ) -> Self {
        let subject = variable.map(|name| format!("${name} is ")).unwrap_or_default();
        let mut failure = match error.problem {
            Problem::TooDeep => Self::limit(Exceeded::Depth, limits),
            _ => Self::new(
                RunErrorKind::Input,
                format!("{subject}not JSON: {}", error.describe(json)),
            ),
        };
        failure.0.offset = Some(error.offset);
        failure
    }

    #[cold]
    pub(super) fn limit(exceeded: Exceeded, limits: &Limits) -> Self {
        let kind = match exceeded {
            Exceeded::Panic => RunErrorKind::Internal,
            _ => RunErrorKind::Limit,
        };
        Self::new(kind, exceeded.describe(limits))
    }

    #[cold]
    pub(super) fn filter(message: &str, at: Option<Span>, source: &str) -> Self {
        let mut failure = Self::new(RunErrorKind::Filter, sanitize(message));
        let at = at.map(|span| {
            sanitize(&span.of(source).split_whitespace().collect::<Vec<_>>().join(" "))
        });
        failure.0.hint = at.as_ref().and_then(|at| advice::run_time(message, at));
        failure.0.at = at;
        failure
    }

    /// What made the record fail.
    pub fn kind(&self) -> RunErrorKind {
        self.0.kind
    }

    /// What happened, on one line.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The part of the filter that raised the error.
    pub fn at(&self) -> Option<&str> {
        self.0.at.as_deref()
    }

    /// A suggested fix.
    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    /// Where bad JSON goes wrong, in bytes from its start.
    pub fn offset(&self) -> Option<usize> {
        self.0.offset
    }
}

impl fmt::Display for RunError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.message())
    }
}

impl std::error::Error for RunError {}
