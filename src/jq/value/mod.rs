//! The values that both tiers compute on, and jq's rules for them.

mod arithmetic;
mod children;
mod heap;
mod long;
mod number;
mod object;
mod order;
mod path;
mod slice;
mod stop;
mod write;

pub(super) use arithmetic::{Arithmetic, negate, split};
pub(super) use heap::{Array, Object, Shared, Text};
pub(super) use number::{Number, normalize_number, short_number, short_on_tape};
pub(super) use order::{Comparison, compare, equal, sort_order};
pub(super) use path::{can_index, delete_paths, get_path, index, modify, set_path};
pub(super) use stop::{Outcome, Stop};
pub(super) use write::{brief, write};

use std::cell::RefCell;

use self::long::LongElements;
use self::slice::Slice;
use super::json::{self, Children, Document, Layout, Shape, SyntaxError};
use super::limits;

/// A JSON value. Parts of a parsed text stay on its tape until something changes them.
#[derive(Clone, Default)]
// With a tag of one byte, each move copies the next seven in overlapping pieces, which stalls the CPU.
#[repr(u32)]
pub(crate) enum Value {
    #[default]
    Null,
    Bool(bool),
    Integer(i64),
    /// An integer above `i64::MAX`.
    Unsigned(u64),
    Float(f64),
    TapeNumber(u32, Shared<Document>),
    /// A string that needs no decoding.
    TapeString(u32, Shared<Document>),
    TapeArray(u32, Shared<Document>),
    TapeObject(u32, Shared<Document>),
    /// An array of a huge text, whose elements are scanned when they are read.
    LongArray(u32, Shared<Document>),
    String(Text),
    Array(Array),
    /// An array that is most of another.
    Slice(Shared<Slice>),
    Object(Object),
}

/// jq's types, in jq's order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Null,
    Boolean,
    Number,
    String,
    Array,
    Object,
}

impl Kind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Boolean => "boolean",
            Self::Number => "number",
            Self::String => "string",
            Self::Array => "array",
            Self::Object => "object",
        }
    }
}

thread_local! {
    /// That of the texts which are not a filter's input, such as variables and looked-up rows.
    static LAYOUT: RefCell<Layout> = RefCell::default();
}

impl Value {
    #[inline]
    pub(crate) fn parse(json: &[u8], max_depth: usize) -> Result<Self, SyntaxError> {
        LAYOUT.with_borrow_mut(|layout| Self::parse_by(layout, json, max_depth))
    }

    pub(crate) fn parse_by(
        layout: &mut Layout,
        json: &[u8],
        max_depth: usize,
    ) -> Result<Self, SyntaxError> {
        let (document, outcome) = Shared::<Document>::filled(|it| it.scan(json, max_depth, layout));
        outcome.map(|()| Self::on_tape(&document, 0))
    }

    #[inline(always)]
    pub(crate) fn on_tape(document: &Shared<Document>, at: u32) -> Self {
        match document.shape(at) {
            Shape::Null => Self::Null,
            Shape::False => Self::Bool(false),
            Shape::True => Self::Bool(true),
            Shape::Number => Self::TapeNumber(at, document.clone()),
            Shape::String | Shape::DecodedKey => Self::TapeString(at, document.clone()),
            Shape::Escaped => Self::String(Self::unescaped(document.span(at))),
            Shape::Array => Self::TapeArray(at, document.clone()),
            Shape::LongArray => Self::LongArray(at, document.clone()),
            Shape::Object => Self::TapeObject(at, document.clone()),
        }
    }

    /// The tape that it lies on, and where.
    #[inline(always)]
    pub(crate) fn place(&self) -> Option<(&Shared<Document>, u32)> {
        match self {
            Self::TapeNumber(at, document)
            | Self::TapeString(at, document)
            | Self::TapeArray(at, document)
            | Self::TapeObject(at, document) => Some((document, *at)),
            _ => None,
        }
    }

    /// A `Text` comes back in a register, which lets the value of [`Self::on_tape`] stay in some.
    #[inline(never)]
    fn unescaped(escaped: &str) -> Text {
        limits::spend_on_text(escaped.len() * 2);
        Text::build(|text| json::unescape(escaped, text))
    }

    /// The string that `fill` writes.
    #[inline]
    pub(crate) fn text(fill: impl FnOnce(&mut String)) -> Self {
        let text = Text::build(fill);
        limits::spend_on_text(text.len());
        Self::String(text)
    }

    /// An object with the given members, whose names differ.
    pub(crate) fn object<const N: usize>(members: [(&str, Self); N]) -> Self {
        Self::Object(Object::build(|object| {
            for (name, value) in members {
                object.push(name.into(), value);
            }
        }))
    }

    #[inline]
    pub(crate) fn kind(&self) -> Kind {
        match self {
            Self::Null => Kind::Null,
            Self::Bool(_) => Kind::Boolean,
            Self::Integer(_) | Self::Unsigned(_) | Self::Float(_) | Self::TapeNumber(..) => {
                Kind::Number
            }
            Self::TapeString(..) | Self::String(_) => Kind::String,
            Self::TapeArray(..) | Self::LongArray(..) | Self::Array(_) | Self::Slice(_) => {
                Kind::Array
            }
            Self::TapeObject(..) | Self::Object(_) => Kind::Object,
        }
    }

    #[inline]
    pub(crate) fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    #[inline]
    pub(crate) fn is_true(&self) -> bool {
        !matches!(self, Self::Null | Self::Bool(false))
    }

    #[inline]
    pub(crate) fn is_container(&self) -> bool {
        self.kind() >= Kind::Array
    }

    #[inline]
    pub(crate) fn as_str(&self) -> Option<&str> {
        match self {
            Self::TapeString(at, document) => Some(document.span(*at)),
            Self::String(text) => Some(text),
            _ => None,
        }
    }

    /// Whether it is the string `name`. Most that are not cost one comparison of lengths.
    #[inline(always)]
    pub(crate) fn equals_text(&self, name: &str) -> bool {
        match self {
            Self::TapeString(at, document) => document.equals_text(*at, name),
            Self::String(text) => **text == name,
            _ => false,
        }
    }

    #[inline]
    pub(crate) fn as_number(&self) -> Option<Number> {
        match self {
            Self::Integer(integer) => Some(Number::Integer((*integer).into())),
            Self::Unsigned(integer) => Some(Number::Integer((*integer).into())),
            Self::Float(float) => Some(Number::Float(*float)),
            Self::TapeNumber(at, document) => Some(Number::on_tape(document, *at)),
            _ => None,
        }
    }

    #[inline]
    pub(crate) fn as_float(&self) -> Option<f64> {
        self.as_number().map(Number::to_float)
    }

    /// The spelling of a number that nothing has computed on.
    pub(crate) fn as_literal(&self) -> Option<&str> {
        match self {
            Self::TapeNumber(at, document) => Some(document.span(*at)),
            _ => None,
        }
    }

    /// How many children a container has; zero for anything else.
    #[inline]
    pub(crate) fn count(&self) -> usize {
        match self {
            Self::TapeArray(at, document) | Self::TapeObject(at, document) => document.count(*at),
            Self::LongArray(at, document) => document.long_count(*at),
            Self::Array(elements) => elements.len(),
            Self::Slice(slice) => slice.elements().len(),
            Self::Object(members) => members.len(),
            _ => 0,
        }
    }

    #[inline]
    pub(crate) fn field(&self, name: &str) -> Option<Self> {
        match self {
            Self::TapeObject(at, document) => {
                document.field(*at, name).map(|at| Self::on_tape(document, at))
            }
            Self::Object(members) => members.get(name).cloned(),
            _ => None,
        }
    }

    pub(crate) fn element(&self, position: usize) -> Option<Self> {
        match self {
            Self::TapeArray(at, document) => {
                document.element(*at, position).map(|at| Self::on_tape(document, at))
            }
            Self::LongArray(at, document) => LongElements::from(document, *at, position).next(),
            Self::Array(elements) => elements.get(position).cloned(),
            Self::Slice(slice) => slice.elements().get(position).cloned(),
            _ => None,
        }
    }

    /// An array's elements or an object's values; none for anything else.
    #[inline]
    pub(crate) fn children(&self) -> Values<'_> {
        match self {
            Self::TapeArray(at, document) | Self::TapeObject(at, document) => {
                Values::Tape(document, document.children(*at))
            }
            Self::LongArray(at, document) => {
                Values::Long(Box::new(LongElements::from(document, *at, 0)))
            }
            Self::Array(elements) => Values::Elements(elements.iter()),
            Self::Slice(slice) => Values::Elements(slice.elements().iter()),
            Self::Object(members) => Values::Members(members.iter()),
            _ => Values::Elements([].iter()),
        }
    }

    /// The children of a container, or the error of `.[]`. Pays for a pass over them.
    #[inline]
    pub(crate) fn iterate(&self) -> Outcome<Values<'_>> {
        if !self.is_container() {
            return Err(Stop::cannot_iterate(self));
        }
        limits::spend(self.count());
        Ok(self.children())
    }

    /// The children with their keys, which for an array are its indices.
    #[inline]
    pub(crate) fn members(&self) -> impl Iterator<Item = (Self, Self)> {
        let is_object = self.kind() == Kind::Object;
        let mut children = self.children();
        (0..).map_while(move |position| match &mut children {
            Values::Tape(document, nodes) if is_object => {
                let at = nodes.next()?;
                Some((Self::TapeString(at - 1, (*document).clone()), Self::on_tape(document, at)))
            }
            Values::Members(members) => members.next().cloned(),
            elements => Some((Self::Integer(position), elements.next()?)),
        })
    }

    /// An array in a form that can change. Null gives an empty one.
    pub(crate) fn into_array(self) -> Array {
        match self {
            Self::Array(array) => array,
            other => {
                limits::spend(other.count() / 4);
                other.copy_elements()
            }
        }
    }

    /// An object in a form that can change. Null gives an empty one.
    pub(crate) fn into_object(self) -> Object {
        match self {
            Self::Object(object) => object,
            other => {
                limits::spend(other.count() / 4);
                other.copy_members()
            }
        }
    }

    /// Appends what `tostring` gives.
    pub(crate) fn append_to(&self, text: &mut String) {
        let before = text.len();
        match self.as_str() {
            Some(string) => text.push_str(string),
            None => write(self, 0, text),
        }
        limits::admit(text.len());
        limits::spend_on_text(text.len() - before);
    }

    /// Whether this is the very value that `other` is, which is how jq knows that an expression
    /// is still a path.
    pub(crate) fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::TapeArray(left, one), Self::TapeArray(right, another))
            | (Self::LongArray(left, one), Self::LongArray(right, another))
            | (Self::TapeObject(left, one), Self::TapeObject(right, another))
            | (Self::TapeString(left, one), Self::TapeString(right, another))
            | (Self::TapeNumber(left, one), Self::TapeNumber(right, another)) => {
                left == right && one.is(another)
            }
            (Self::String(left), Self::String(right)) => left.is(right),
            (Self::Array(left), Self::Array(right)) => left.is(right),
            (Self::Slice(left), Self::Slice(right)) => left.is(right),
            (Self::Object(left), Self::Object(right)) => left.is(right),
            (Self::Null, Self::Null) => true,
            (Self::Bool(left), Self::Bool(right)) => left == right,
            (Self::Integer(left), Self::Integer(right)) => left == right,
            (Self::Unsigned(left), Self::Unsigned(right)) => left == right,
            (Self::Float(left), Self::Float(right)) => left.to_bits() == right.to_bits(),
            _ => false,
        }
    }
}

#[derive(Clone)]
pub(crate) enum Values<'a> {
    Tape(&'a Shared<Document>, Children<'a>),
    Long(Box<LongElements<'a>>),
    Elements(std::slice::Iter<'a, Value>),
    Members(object::LiveEntries<'a>),
}

impl Iterator for Values<'_> {
    type Item = Value;

    #[inline]
    fn next(&mut self) -> Option<Value> {
        match self {
            Self::Tape(document, nodes) => nodes.next().map(|at| Value::on_tape(document, at)),
            Self::Long(elements) => elements.next(),
            Self::Elements(elements) => elements.next().cloned(),
            Self::Members(members) => members.next().map(|(_, value)| value.clone()),
        }
    }
}

impl From<bool> for Value {
    fn from(truth: bool) -> Self {
        Self::Bool(truth)
    }
}

impl From<usize> for Value {
    fn from(count: usize) -> Self {
        Number::Integer(count as i128).into()
    }
}

impl From<f64> for Value {
    fn from(float: f64) -> Self {
        Self::Float(float)
    }
}

impl From<&str> for Value {
    fn from(string: &str) -> Self {
        Self::text(|text| text.push_str(string))
    }
}

impl FromIterator<Self> for Value {
    fn from_iter<I: IntoIterator<Item = Self>>(elements: I) -> Self {
        let mut array = Array::new();
        elements.into_iter().for_each(|element| array.push(element));
        limits::spend(array.len());
        Self::Array(array)
    }
}
