//! jq 1.8's grammar. jaq's parser groups some operators differently, lacks `?//` and keeps no
//! positions for messages, so both tiers start from this tree instead.

mod lexer;
mod parser;
mod terms;

pub(super) use parser::{parse_definitions, parse_filter};

use super::span::Span;
use super::value::{Arithmetic, Comparison};

/// A compile error, with a span that is not yet a line and column.
#[derive(Debug)]
pub(crate) struct Diagnostic {
    pub(crate) span: Span,
    pub(crate) message: String,
    pub(crate) hint: Option<String>,
}

impl Diagnostic {
    pub(crate) fn new(span: Span, message: impl Into<String>) -> Self {
        Self { span, message: message.into(), hint: None }
    }

    pub(crate) fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Expression {
    pub(crate) form: Form,
    pub(crate) span: Span,
}

#[derive(Clone, Debug)]
pub(crate) enum Form {
    Identity,
    /// A number, string or null, as JSON.
    Literal(String),
    /// The parts of a string, with the name of its format.
    Interpolation(String, Vec<Part>),
    Array(Option<Box<Expression>>),
    Object(Vec<(Expression, Expression)>),
    Variable(String),
    Call(String, Vec<Expression>),
    /// `target[key]`, `target.key` or a slice, or with no key `target[]`.
    Index {
        target: Box<Expression>,
        key: Option<Box<Expression>>,
        optional: bool,
    },
    Comma(Vec<Expression>),
    Binary(Box<Expression>, Operator, Box<Expression>),
    If(Box<[Expression; 3]>),
    Try(Box<Expression>, Option<Box<Expression>>),
    /// `source as patterns | body`
    Bind(Box<Binding>, Box<Expression>),
    /// The start and the update.
    Reduce(Box<Binding>, Box<[Expression; 2]>),
    /// The start, the update and the extraction.
    Foreach(Box<Binding>, Box<[Expression; 3]>),
    Label(String, Box<Expression>),
    Break(String),
    Define(Vec<Definition>, Box<Expression>),
}

#[derive(Clone, Debug)]
pub(crate) enum Part {
    Text(String),
    Filter(Expression),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Pipe,
    Alternative,
    And,
    Or,
    Arithmetic(Arithmetic),
    Compare(Comparison),
    Assign,
    Modify,
    ModifyBy(Arithmetic),
    ModifyIfFalse,
}

#[derive(Clone, Debug)]
pub(crate) struct Binding {
    pub(crate) source: Expression,
    /// The alternatives of `?//`; at least one.
    pub(crate) patterns: Vec<Pattern>,
}

#[derive(Clone, Debug)]
pub(crate) enum Pattern {
    Variable(String),
    /// The keys of an object or the indices of an array, each with its own pattern, in the order
    /// in which jq takes them: an array's from the last.
    Parts(Vec<(Expression, Pattern)>),
}

#[derive(Clone, Debug)]
pub(crate) struct Definition {
    pub(crate) name: String,
    /// A parameter that takes a value starts with `$`.
    pub(crate) parameters: Vec<String>,
    pub(crate) body: Expression,
    pub(crate) recursive: bool,
}

/// `text` as a JSON string.
pub(crate) fn quoted(text: &str) -> String {
    let mut json = String::new();
    super::json::write_quoted(text, &mut json);
    json
}
