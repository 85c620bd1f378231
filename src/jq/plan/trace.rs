//! What flows through a stream: a plain value, or a value with the path that led to it.

use super::{Machine, Node};
use crate::jq::limits;
use crate::jq::value::{Array, Outcome, Stop, Value, brief};

pub(super) trait Item: Clone {
    const TRACED: bool;

    fn value(&self) -> &Value;

    fn into_value(self) -> Value;

    /// What `compute` makes of the value, at the same path.
    fn map(self, compute: impl FnOnce(Value) -> Outcome) -> Outcome<Self>;

    fn with(&self, value: Value) -> Self;

    /// Fails unless the value is still the one that its path leads to. `key` is the next step.
    fn check(&self, key: Option<&Value>) -> Outcome<()>;

    /// Goes down `keys`, to `value`.
    fn descend(self, keys: impl IntoIterator<Item = Value>, value: Value) -> Self;

    fn for_each_child(self, take: impl FnMut(Self) -> Outcome<()>) -> Outcome<()>;
}

impl Item for Value {
    const TRACED: bool = false;

    fn value(&self) -> &Value {
        self
    }

    fn into_value(self) -> Value {
        self
    }

    #[inline]
    fn map(self, compute: impl FnOnce(Value) -> Outcome) -> Outcome<Self> {
        compute(self)
    }

    fn with(&self, value: Value) -> Self {
        value
    }

    fn check(&self, _: Option<&Value>) -> Outcome<()> {
        Ok(())
    }

    fn descend(self, _: impl IntoIterator<Item = Value>, value: Value) -> Self {
        value
    }

    /// An array with no other owner gives its elements away, so they can be changed in place.
    #[inline]
    fn for_each_child(self, mut take: impl FnMut(Self) -> Outcome<()>) -> Outcome<()> {
        let give = |child| {
            limits::spend(1);
            take(child)
        };
        match self {
            Self::Array(mut array) if array.is_unique() => {
                array.edit(|elements| elements.iter_mut().map(std::mem::take).try_for_each(give))
            }
            _ => self.give_children(give),
        }
    }
}

#[derive(Clone)]
pub(super) struct Traced {
    value: Value,
    path: Array,
    /// What `path` leads to.
    found: Value,
}

impl Traced {
    pub(super) fn root(value: &Value) -> Self {
        Self { value: value.clone(), path: Array::new(), found: value.clone() }
    }

    pub(super) fn into_path(self) -> Outcome {
        if !self.value.is(&self.found) {
            let result = brief(&self.value);
            return Err(Stop::message(format_args!(
                "Invalid path expression with result {result}"
            )));
        }
        Ok(Value::Array(self.path))
    }
}

impl Item for Traced {
    const TRACED: bool = true;

    fn value(&self) -> &Value {
        &self.value
    }

    fn into_value(self) -> Value {
        self.value
    }

    fn map(self, compute: impl FnOnce(Value) -> Outcome) -> Outcome<Self> {
        Ok(Self { value: compute(self.value)?, ..self })
    }

    fn with(&self, value: Value) -> Self {
        Self { value, path: self.path.clone(), found: self.found.clone() }
    }

    fn check(&self, key: Option<&Value>) -> Outcome<()> {
        if self.value.is(&self.found) {
            return Ok(());
        }
        let attempt = match key {
            Some(key) => format!("access element {} of", brief(key)),
            None => "iterate through".into(),
        };
        let value = brief(&self.value);
        Err(Stop::message(format_args!(
            "Invalid path expression near attempt to {attempt} {value}"
        )))
    }

    fn descend(mut self, keys: impl IntoIterator<Item = Value>, value: Value) -> Self {
        self.path.edit(|path| path.extend(keys));
        Self { found: value.clone(), value, path: self.path }
    }

    #[inline]
    fn for_each_child(mut self, mut take: impl FnMut(Self) -> Outcome<()>) -> Outcome<()> {
        self.value.members().try_for_each(|(key, value)| {
            limits::spend(1);
            // The path is copied only if whoever took the last child has kept it.
            self.path.push(key);
            take(Self { found: value.clone(), value, path: self.path.clone() })?;
            self.path.edit(Vec::pop);
            Ok(())
        })
    }
}

impl Machine {
    /// `[path(node)]`
    pub(super) fn paths(&self, node: &Node, input: &Value) -> Outcome<Array> {
        let mut paths = Array::new();
        self.each(node, Traced::root(input), &mut |item| {
            paths.push(item.into_path().map_err(|stop| stop.at(node.span))?);
            Ok(())
        })?;
        Ok(paths)
    }
}
