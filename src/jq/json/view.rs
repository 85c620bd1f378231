//! Reading JSON outside a filter, with the filters' own scanner and no allocation.

use std::borrow::Cow;

use super::{Bounded, Document, Layout, Shape, unescape};
use crate::jq::{Limits, write_string};

/// The reusable buffers for one text at a time.
#[derive(Default)]
pub(crate) struct Tape(Document, Layout);

impl Tape {
    /// Scans `json`, or says what is wrong with it.
    pub(crate) fn read(&mut self, json: &[u8]) -> Result<View<'_>, String> {
        self.0.clear();
        self.0.keeps_all_nodes = true;
        match self.0.scan(json, Limits::default().depth, &mut self.1) {
            Ok(()) => Ok(View { document: &self.0, at: 0 }),
            Err(error) => Err(format!("{} at byte {}", error.describe(json), error.offset)),
        }
    }
}

/// One value on a [`Tape`].
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    document: &'a Document,
    at: u32,
}

pub(crate) enum Content<'a> {
    Null,
    Bool(bool),
    /// The literal, as it was written.
    Number(&'a str),
    String(Cow<'a, str>),
    Array,
    Object,
}

impl<'a> View<'a> {
    /// `document` has no long arrays.
    pub(in crate::jq) fn new(document: &'a Document, at: u32) -> Self {
        Self { document, at }
    }

    pub(crate) fn content(self) -> Content<'a> {
        let span = || self.document.span(self.at);
        match self.shape() {
            Shape::Null => Content::Null,
            Shape::False => Content::Bool(false),
            Shape::True => Content::Bool(true),
            Shape::Number => Content::Number(span()),
            Shape::String | Shape::DecodedKey => Content::String(span().into()),
            Shape::Escaped => {
                let mut text = String::new();
                unescape(span(), &mut text);
                Content::String(text.into())
            }
            Shape::Array | Shape::LongArray => Content::Array,
            Shape::Object => Content::Object,
        }
    }

    pub(crate) fn is_null(self) -> bool {
        self.shape() == Shape::Null
    }

    pub(crate) fn is_object(self) -> bool {
        self.shape() == Shape::Object
    }

    pub(crate) fn text(self) -> Option<Cow<'a, str>> {
        if let Content::String(text) = self.content() { Some(text) } else { None }
    }

    /// The number of elements or fields.
    pub(crate) fn len(self) -> usize {
        self.document.count(self.at)
    }

    /// An array's elements, or an object's values. Nothing for a scalar.
    pub(crate) fn elements(self) -> impl Iterator<Item = Self> {
        self.document.children(self.at).map(move |at| Self { at, ..self })
    }

    /// Nothing unless this is an object.
    pub(crate) fn fields(self) -> impl Iterator<Item = (&'a str, Self)> {
        let values = self.elements().take_while(move |_| self.is_object());
        values.map(move |value| (self.document.span(value.at - 1), value))
    }

    pub(crate) fn get(self, name: &str) -> Option<Self> {
        let at = self.is_object().then(|| self.document.field(self.at, name))??;
        Some(Self { at, ..self })
    }

    /// Appends it as compact JSON.
    pub(crate) fn write(self, json: &mut Vec<u8>) {
        self.document.write(self.at, 0, &mut Bounded { bytes: json, most: usize::MAX });
    }

    /// As [`write`](Self::write), but `child` appends each item, or each field given its name.
    pub(crate) fn rewrite<E>(
        self,
        json: &mut Vec<u8>,
        mut child: impl FnMut(Option<&'a str>, Self, &mut Vec<u8>) -> Result<(), E>,
    ) -> Result<(), E> {
        let [open, close] = match self.shape() {
            Shape::Object => *b"{}",
            Shape::Array => *b"[]",
            _ => {
                self.write(json);
                return Ok(());
            }
        };
        json.push(open);
        for (index, value) in self.elements().enumerate() {
            json.extend((index > 0).then_some(b','));
            let name = self.is_object().then(|| self.document.span(value.at - 1));
            if let Some(name) = name {
                write_string(name, json);
                json.push(b':');
            }
            child(name, value, json)?;
        }
        json.push(close);
        Ok(())
    }

    /// The start of its JSON, for a message.
    pub(crate) fn brief(self) -> String {
        let mut json = Vec::new();
        self.write(&mut json);
        let ending = if json.len() > 40 { "..." } else { "" };
        format!("{}{ending}", String::from_utf8_lossy(&json[..json.len().min(40)]))
    }

    /// Where it begins in the text that was scanned.
    pub(crate) fn offset(self) -> usize {
        let quote = usize::from(matches!(self.shape(), Shape::String | Shape::Escaped));
        self.document.node(self.at).start as usize - quote
    }

    fn shape(self) -> Shape {
        self.document.shape(self.at)
    }
}

/// A number literal, exactly: its digits, with no zero at either end, times a power of ten.
pub(crate) struct Digits<'a> {
    pub(crate) is_negative: bool,
    /// Those that stood before the point, and those after it.
    parts: [&'a str; 2],
    pub(crate) exponent: i64,
}

impl<'a> Digits<'a> {
    /// `literal` must be a JSON number.
    pub(crate) fn new(literal: &'a str) -> Self {
        let magnitude = literal.trim_start_matches('-');
        let (mantissa, exponent) = magnitude.split_once(['e', 'E']).unwrap_or((magnitude, "0"));
        let extreme = if exponent.starts_with('-') { i32::MIN } else { i32::MAX };
        let exponent = i64::from(exponent.parse().unwrap_or(extreme));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let (whole, fraction) = (whole.trim_start_matches('0'), fraction.trim_end_matches('0'));
        let kept = if fraction.is_empty() { whole.trim_end_matches('0') } else { whole };
        let exponent = exponent + (whole.len() - kept.len()) as i64 - fraction.len() as i64;
        let parts =
            [kept, if kept.is_empty() { fraction.trim_start_matches('0') } else { fraction }];
        let is_zero = parts == ["", ""];
        Self {
            is_negative: literal.starts_with('-') && !is_zero,
            parts,
            exponent: if is_zero { 0 } else { exponent },
        }
    }

    /// How many digits there are. Zero has none.
    pub(crate) fn count(&self) -> usize {
        self.parts[0].len() + self.parts[1].len()
    }

    /// The digits, in ASCII.
    pub(crate) fn iter(&self) -> impl Iterator<Item = u8> + use<'a> {
        self.parts[0].bytes().chain(self.parts[1].bytes())
    }

    /// The value, if it is whole and fits.
    pub(crate) fn integer(&self) -> Option<i64> {
        self.wide_integer()?.try_into().ok()
    }

    /// The value, if it is whole and has no more digits than a `u64`.
    pub(crate) fn wide_integer(&self) -> Option<i128> {
        let zeros = u32::try_from(self.exponent)
            .ok()
            .filter(|zeros| self.count() + *zeros as usize <= 20)?;
        let digits = self.iter().fold(0, |all, digit| all * 10 + i128::from(digit - b'0'));
        Some(digits * 10_i128.pow(zeros) * if self.is_negative { -1 } else { 1 })
    }
}
