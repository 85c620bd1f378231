//! Running nodes that give at most one result. None is `Stop::Empty`.

use std::mem::take;

use super::direct::{Direct, Gives};
use super::trace::Traced;
use super::{Key, Machine, Node, Operation, Slot};
use crate::jq::builtins::{MAX_ARITY, Native};
use crate::jq::json::Document;
use crate::jq::limits;
use crate::jq::value::{
    Array, Kind, Object, Outcome, Shared, Stop, Text, Value, can_index, get_path, index, modify,
    set_path,
};

impl Machine {
    /// The result of a single node. The most common kinds need no call.
    #[inline(always)]
    pub(super) fn value(&self, node: &Node, input: &Value) -> Outcome {
        match &node.operation {
            Operation::Slot(slot) => Ok(self.read(*slot)),
            _ => self.found(node, input).map_or_else(|| self.compute(node, input), Ok),
        }
    }

    /// The result of a node by the fast path, if that applies.
    #[inline(always)]
    fn found(&self, node: &Node, input: &Value) -> Option<Value> {
        let direct = node.direct.as_deref().filter(|direct| direct.gives != Gives::Json)?;
        let (document, at) = input.place()?;
        self.find_value(direct, document, at)
    }

    fn find_value(&self, direct: &Direct, document: &Shared<Document>, at: u32) -> Option<Value> {
        limits::spend(1);
        match direct.gives {
            Gives::Number => self.number(direct, document, at).map(Value::from),
            _ => Some(Value::on_tape(document, self.find(direct, document, at)?)),
        }
    }

    fn compute(&self, node: &Node, input: &Value) -> Outcome {
        limits::enter();
        let here = |stop: Stop| stop.at(node.span);
        match &node.operation {
            Operation::Identity => Ok(input.clone()),
            Operation::Empty => Err(Stop::Empty),
            Operation::Break(label) => Err(Stop::Break(*label)),
            Operation::Boolean(truth) => Ok(Value::Bool(*truth)),
            Operation::Slot(slot) => Ok(self.read(*slot)),
            Operation::Fields { keys, optional } => self.fields(keys, *optional, node, input),
            Operation::Index { key, optional } => {
                step(input, &self.value(key, input)?, *optional).map_err(here)
            }
            Operation::GetPath(path) => get_path(input, &self.value(path, input)?).map_err(here),
            Operation::Pipe(nodes) => self.consume(&nodes[1], self.value(&nodes[0], input)?),
            Operation::Collect(elements) => self.collect(elements, input.clone()),
            Operation::Object { members, prefixes } => {
                self.object(members, prefixes.is_some(), input).map_err(here)
            }
            Operation::Concatenate(parts) if parts.len() <= super::interpolate::MAX_PARTS => {
                self.interpolate(parts, input)
            }
            Operation::Concatenate(parts) => self.concatenate(parts, input),
            Operation::Arithmetic(arithmetic, nodes) => {
                let right = self.value(&nodes[1], input)?;
                arithmetic.apply(self.value(&nodes[0], input)?, &right).map_err(here)
            }
            Operation::Compare(..) => self.test(node, input).map(Value::Bool),
            Operation::Call(native, arguments) if node.route.is_empty() => {
                self.call(native, arguments, input.clone()).map_err(here)
            }
            Operation::If(nodes) => self.value(self.branch(nodes, input)?, input),
            Operation::Alternative(nodes) => match self.value(&nodes[0], input) {
                Ok(Value::Null | Value::Bool(false)) | Err(Stop::Empty) => {
                    self.value(&nodes[1], input)
                }
                outcome => outcome,
            },
            Operation::Try(nodes) => match self.value(&nodes[0], input) {
                Err(Stop::Error(raised)) => self.consume(&nodes[1], raised.value),
                outcome => outcome,
            },
            Operation::Bind(slot, nodes) => {
                self.bound(*slot, self.value(&nodes[0], input)?, || self.value(&nodes[1], input))
            }
            Operation::Reduce(slot, nodes) => self.reduce(*slot, nodes, input),
            Operation::First(body) => self.first(body, input.clone()),
            Operation::Path(body) => {
                self.first(body, Traced::root(input))?.into_path().map_err(here)
            }
            Operation::Call(..) | Operation::Assign(_) | Operation::Modify(_) => {
                self.consume(node, input.clone())
            }
            Operation::SortKeys(key) => self.sort_keys(key, input).map_err(here),
            Operation::WalkChildren(body) => self.walk_children(body, input.clone(), 0),
            _ => self.first(node, input.clone()),
        }
    }

    /// Like [`Self::value`], but an input with no other owner is changed in place.
    pub(super) fn consume(&self, node: &Node, input: Value) -> Outcome {
        let here = |stop: Stop| stop.at(node.span);
        limits::enter();
        if let Some(found) = self.found(node, &input) {
            return Ok(found);
        }
        match &node.operation {
            Operation::Identity => Ok(input),
            Operation::Pipe(nodes) => self.consume(&nodes[1], self.consume(&nodes[0], input)?),
            Operation::If(nodes) => self.consume(self.branch(nodes, &input)?, input),
            Operation::Bind(slot, nodes) => {
                self.bound(*slot, self.value(&nodes[0], &input)?, || self.consume(&nodes[1], input))
            }
            Operation::Arithmetic(arithmetic, nodes) => {
                let right = self.value(&nodes[1], &input)?;
                arithmetic.apply(self.consume(&nodes[0], input)?, &right).map_err(here)
            }
            Operation::Collect(elements) => self.collect(elements, input),
            Operation::Call(..) if self.can_follow(&node.route, &input, false) => {
                self.follow_route(&node.route, input, &|_| Err(Stop::Empty))
            }
            Operation::Call(native, arguments) => self.call(native, arguments, input).map_err(here),
            Operation::Assign(nodes) if self.can_follow(&node.route, &input, true) => {
                let value = self.value(&nodes[1], &input).map_err(here)?;
                self.follow_route(&node.route, input, &|_| Ok(value.clone()))
            }
            Operation::Assign(nodes) => self.assign(nodes, input).map_err(here),
            Operation::Modify(nodes) if self.can_follow(&node.route, &input, true) => self
                .follow_route(&node.route, input, &|old| self.first(&nodes[1], old))
                .map_err(here),
            Operation::Modify(nodes) => {
                let paths = self.paths(&nodes[0], &input)?;
                modify(input, &paths, |old| self.first(&nodes[1], old)).map_err(here)
            }
            _ => self.compute(node, &input),
        }
    }

    /// Whether the result of a single node is true.
    #[inline(always)]
    fn test(&self, node: &Node, input: &Value) -> Outcome<bool> {
        if let Some(direct) = node.direct.as_deref().filter(|direct| direct.gives == Gives::Place)
            && let Some((document, at)) = input.place()
            && let Some(truth) = self.holds(direct, document, at)
        {
            return Ok(truth);
        }
        self.test_values(node, input)
    }

    fn test_values(&self, node: &Node, input: &Value) -> Outcome<bool> {
        limits::enter();
        match &node.operation {
            Operation::Boolean(truth) => Ok(*truth),
            Operation::If(nodes) => self.test(self.branch(nodes, input)?, input),
            Operation::Compare(comparison, nodes) => {
                let right = self.value(&nodes[1], input)?;
                Ok(comparison.holds(&self.value(&nodes[0], input)?, &right))
            }
            _ => Ok(self.value(node, input)?.is_true()),
        }
    }

    /// The branch that an `if` takes.
    #[inline(always)]
    pub(super) fn branch<'a>(&self, nodes: &'a [Node; 3], input: &Value) -> Outcome<&'a Node> {
        Ok(if self.test(&nodes[0], input)? { &nodes[1] } else { &nodes[2] })
    }

    fn fields(&self, keys: &[Key], optional: bool, node: &Node, input: &Value) -> Outcome {
        if let ([key], Value::Object(members)) = (keys, input) {
            return members.get(&key.name).map_or(Ok(Value::Null), |value| Ok(value.clone()));
        }
        keys.iter().try_fold(input.clone(), |value, key| match value.kind() {
            Kind::Object | Kind::Null => Ok(value.field(&key.name).unwrap_or_default()),
            _ => step(&value, &self.read(key.slot), optional).map_err(|stop| stop.at(node.span)),
        })
    }

    fn collect(&self, elements: &Node, input: Value) -> Outcome {
        let mut array = Array::new();
        self.push_all(elements, input, &mut array)?;
        Ok(Value::Array(array))
    }

    fn push_all(&self, node: &Node, input: Value, array: &mut Array) -> Outcome<()> {
        self.each(node, input, &mut |element| {
            array.push(element);
            Ok(())
        })
    }

    fn object(&self, members: &[[Node; 2]], distinct: bool, input: &Value) -> Outcome {
        let (object, outcome) = Object::filled(|object| {
            members.iter().try_for_each(|[key, value]| {
                let (key, value) = (self.value(key, input)?, self.value(value, input)?);
                match key.kind() {
                    Kind::String if distinct => object.push(key, value),
                    Kind::String => *object.entry(key) = value,
                    _ => return Err(Stop::bad_key(&key)),
                }
                Ok(())
            })
        });
        outcome.map(|()| Value::Object(object))
    }

    fn concatenate(&self, parts: &[Node], input: &Value) -> Outcome {
        let mut values = Array::new();
        for part in parts.iter().rev() {
            values.push(self.value(part, input)?);
        }
        Ok(Value::String(Text::build(|text| {
            values.iter().rev().for_each(|part| part.append_to(text))
        })))
    }

    #[inline]
    fn call(&self, native: &Native, arguments: &[Node], input: Value) -> Outcome {
        if arguments.is_empty() {
            return (native.run)(input, &[]);
        }
        if let [only] = arguments {
            let value = self.value(only, &input)?;
            return (native.run)(input, &[value]);
        }
        let mut values: [Value; MAX_ARITY] = Default::default();
        for (value, argument) in values.iter_mut().zip(arguments).rev() {
            *value = self.value(argument, &input)?;
        }
        (native.run)(input, &values)
    }

    fn reduce(&self, slot: Slot, [source, start, update]: &[Node; 3], input: &Value) -> Outcome {
        let mut state = self.value(start, input)?;
        self.each(source, input.clone(), &mut |item| {
            self.bound(slot, item, || {
                self.each(update, take(&mut state), &mut |next| {
                    state = next;
                    Ok(())
                })
            })
        })?;
        Ok(state)
    }

    fn assign(&self, [paths, value]: &[Node; 2], mut input: Value) -> Outcome {
        let value = self.value(value, &input)?;
        for path in self.paths(paths, &input)?.iter() {
            set_path(&mut input, path, value.clone())?;
        }
        Ok(input)
    }

    /// Each element's key; or, if any has none or several, each element's array of keys.
    fn sort_keys(&self, key: &Node, input: &Value) -> Outcome {
        let mut keys = Array::new();
        if key.single && input.kind() == Kind::Array {
            let outcome = keys.edit(|keys| {
                input
                    .iterate()?
                    .try_for_each(|element| self.value(key, &element).map(|key| keys.push(key)))
            });
            if !matches!(outcome, Err(Stop::Empty)) {
                return outcome.map(|()| Value::Array(keys));
            }
        }
        input.iterate()?.map(|element| self.collect(key, element)).collect()
    }

    fn walk_children(&self, body: &Node, input: Value, depth: usize) -> Outcome {
        if !input.is_container() {
            return Ok(input);
        }
        limits::descend(depth);
        if input.kind() == Kind::Array {
            let mut array = Array::new();
            for element in input.children() {
                self.push_all(body, self.walk_children(body, element, depth + 1)?, &mut array)?;
            }
            return Ok(Value::Array(array));
        }
        let mut object = Object::new();
        for (key, value) in input.members() {
            match self.first(body, self.walk_children(body, value, depth + 1)?) {
                Ok(value) => object.edit(|members| members.push(key, value)),
                Err(Stop::Empty) => {}
                Err(stop) => return Err(stop),
            }
        }
        Ok(Value::Object(object))
    }
}

/// `target[key]`, or `target[key]?`.
pub(super) fn step(target: &Value, key: &Value, optional: bool) -> Outcome {
    if optional && !can_index(target, key) {
        return Err(Stop::Empty);
    }
    index(target, key).map_err(|stop| if optional { Stop::Empty } else { stop })
}
