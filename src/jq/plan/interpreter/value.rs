//! Our values, as jaq wants them.

use std::cmp::Ordering;
use std::fmt;
use std::ops;

use jaq_core::box_iter::{BoxIter, box_once};
use jaq_core::path::Opt;
use jaq_core::val::Range;
use jaq_core::{Error, ValR, ValT, ValX};

use crate::jq::value::{
    self, Arithmetic, Object, Outcome, Stop, Value, compare, equal, index, negate,
};

pub(super) fn result(outcome: Outcome) -> ValR<Value> {
    outcome.map_err(|stop| match stop {
        Stop::Error(raised) => Error::new(raised.value),
        Stop::Empty | Stop::Break(_) => unreachable!("operations on values only raise errors"),
    })
}

/// The children of a container, as an iterator that owns them and counts towards the size limit.
fn owned(container: Value) -> BoxIter<'static, ValR<Value>> {
    match container.iterate() {
        Ok(_) => {
            let children = container.into_array();
            Box::new((0..children.len()).map(move |position| Ok(children[position].clone())))
        }
        Err(stop) => box_once(result(Err(stop))),
    }
}

/// The printed filter makes its updates through `assign` and `modify`.
fn no_updates<'a>() -> ValX<'a, Value> {
    unreachable!("jaq's own updates are never printed")
}

impl ValT for Value {
    fn from_num(number: &str) -> ValR<Self> {
        Self::parse(number.as_bytes(), 0).map_err(|_| Error::str("not a number"))
    }

    fn from_map<I: IntoIterator<Item = (Self, Self)>>(members: I) -> ValR<Self> {
        let mut object = Object::new();
        for (key, value) in members {
            if key.as_str().is_none() {
                return result(Err(Stop::bad_key(&key)));
            }
            object.insert(key, value);
        }
        Ok(Self::Object(object))
    }

    fn key_values(self) -> BoxIter<'static, ValR<(Self, Self), Self>> {
        let keys = self.members().map(|(key, _)| key).collect::<Self>().into_array();
        Box::new(
            owned(self)
                .enumerate()
                .map(move |(at, value)| value.map(|value| (keys[at].clone(), value))),
        )
    }

    fn values(self) -> Box<dyn Iterator<Item = ValR<Self>>> {
        owned(self)
    }

    fn index(self, key: &Self) -> ValR<Self> {
        result(index(&self, key))
    }

    fn range(self, range: Range<&Self>) -> ValR<Self> {
        self.index(&(range.start.cloned()..range.end.cloned()).into())
    }

    fn map_values<'a, I: Iterator<Item = ValX<'a, Self>>>(
        self,
        _: Opt,
        _: impl Fn(Self) -> I,
    ) -> ValX<'a, Self> {
        no_updates()
    }

    fn map_index<'a, I: Iterator<Item = ValX<'a, Self>>>(
        self,
        _: &Self,
        _: Opt,
        _: impl Fn(Self) -> I,
    ) -> ValX<'a, Self> {
        no_updates()
    }

    fn map_range<'a, I: Iterator<Item = ValX<'a, Self>>>(
        self,
        _: Range<&Self>,
        _: Opt,
        _: impl Fn(Self) -> I,
    ) -> ValX<'a, Self> {
        no_updates()
    }

    fn as_bool(&self) -> bool {
        self.is_true()
    }

    fn into_string(self) -> Self {
        Self::text(|text| self.append_to(text))
    }
}

impl fmt::Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&value::brief(self))
    }
}

impl From<isize> for Value {
    fn from(integer: isize) -> Self {
        Self::Integer(integer as i64)
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<Range<Self>> for Value {
    fn from(range: Range<Self>) -> Self {
        Self::object([
            ("start", range.start.unwrap_or_default()),
            ("end", range.end.unwrap_or_default()),
        ])
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        equal(self, other)
    }
}

impl PartialOrd for Value {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(compare(self, other))
    }
}

macro_rules! operators {
    ($($name:ident::$method:ident => $arithmetic:ident),*) => {$(
        impl ops::$name for Value {
            type Output = ValR<Self>;

            fn $method(self, right: Self) -> ValR<Self> {
                result(Arithmetic::$arithmetic.apply(self, &right))
            }
        }
    )*};
}

operators!(Add::add => Add, Sub::sub => Subtract, Mul::mul => Multiply, Div::div => Divide, Rem::rem => Remainder);

impl ops::Neg for Value {
    type Output = ValR<Self>;

    fn neg(self) -> ValR<Self> {
        result(negate(&self))
    }
}
