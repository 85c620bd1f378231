//! Constructors of nodes, which fold constants and move streams out of scalar operations.

use std::collections::HashSet;

use super::planner::{Planned, Planner};
use super::{Key, Node, Operation, Slot};
use crate::jq::json::{Name, SLACK, unescape};
use crate::jq::syntax::Diagnostic;

impl Planner<'_> {
    pub(super) fn node(&self, operation: Operation) -> Node {
        Node::new(operation, self.span)
    }

    pub(super) fn constant(&mut self, json: String) -> Node {
        let slot = self.slot(Some(json));
        self.node(Operation::Slot(slot))
    }

    /// The JSON of a node that is a constant.
    pub(super) fn json_of(&self, node: &Node) -> Option<&str> {
        match node.operation {
            Operation::Slot(slot) => self.slots[slot].as_deref(),
            Operation::Boolean(truth) => Some(if truth { "true" } else { "false" }),
            _ => None,
        }
    }

    /// The JSON of a node that is a constant string.
    pub(super) fn string_of(&self, node: &Node) -> Option<&str> {
        self.json_of(node).filter(|json| json.starts_with('"'))
    }

    pub(super) fn pipe(&self, mut left: Node, right: Node) -> Node {
        match (&mut left.operation, right) {
            (Operation::Identity, right) => right,
            (_, right) if right.is_identity() => left,
            (
                Operation::Fields { keys, optional: false },
                Node { operation: Operation::Fields { keys: more, optional: false }, .. },
            ) => {
                keys.extend(more);
                Node { span: self.span, ..left }
            }
            // `select(test) | right` needs no value in between.
            (Operation::If(nodes), right)
                if nodes[1].is_identity() && matches!(nodes[2].operation, Operation::Empty) =>
            {
                nodes[1] = right;
                self.node(left.operation)
            }
            (_, right) => self.node(Operation::Pipe(Box::new([left, right]))),
        }
    }

    /// Where `source` is already in a slot, that slot and no node; or else a new slot.
    pub(super) fn place(&mut self, source: Node) -> (Slot, Option<Node>) {
        match source.operation {
            Operation::Slot(slot) => (slot, None),
            _ => (self.slot(None), Some(source)),
        }
    }

    /// Binds what [`Self::place`] gave around `body`.
    pub(super) fn around(&self, (slot, source): (Slot, Option<Node>), body: Node) -> Node {
        match source {
            Some(source) => self.node(Operation::Bind(slot, Box::new([source, body]))),
            None => body,
        }
    }

    /// `source as $slot | body`
    pub(super) fn bind(
        &mut self,
        source: Node,
        body: impl FnOnce(&mut Self, Slot) -> Node,
    ) -> Node {
        let placed = self.place(source);
        let body = body(self, placed.0);
        self.around(placed, body)
    }

    /// Gives `body` a single node that stands for each result of `operand` in turn.
    pub(super) fn with_single(
        &mut self,
        operand: Node,
        body: impl FnOnce(&mut Self, Node) -> Node,
    ) -> Node {
        if operand.single {
            return body(self, operand);
        }
        self.bind(operand, |planner, slot| body(planner, planner.node(Operation::Slot(slot))))
    }

    /// An operation on every combination of its operands' results, the last varying slowest.
    pub(super) fn last_outermost(
        &mut self,
        mut operands: Vec<Node>,
        operation: impl FnOnce(Vec<Node>) -> Operation,
    ) -> Planned {
        let mut bindings = Vec::new();
        if !operands.iter().all(|operand| operand.single) {
            operands.iter_mut().for_each(|operand| self.move_to_slot(operand, &mut bindings));
            self.check_size(bindings.len() as u32)?;
        }
        let inner = self.node(operation(operands));
        Ok(bindings.into_iter().fold(inner, |body, placed| self.around(placed, body)))
    }

    /// Replaces `operand` by a slot, and adds what is to be bound for it.
    fn move_to_slot(&mut self, operand: &mut Node, bindings: &mut Vec<(Slot, Option<Node>)>) {
        let placed = self.place(std::mem::replace(operand, self.node(Operation::Empty)));
        *operand = self.node(Operation::Slot(placed.0));
        bindings.extend(placed.1.is_some().then_some(placed));
    }

    /// A binary operation, whose right operand varies slowest.
    pub(super) fn on_both(
        &mut self,
        left: Node,
        right: Node,
        operation: impl FnOnce(Box<[Node; 2]>) -> Operation,
    ) -> Node {
        if left.single && right.single {
            return self.node(operation(Box::new([left, right])));
        }
        self.bind(right, |planner, right| {
            planner.with_single(left, |planner, left| {
                planner.node(operation(Box::new([left, planner.node(Operation::Slot(right))])))
            })
        })
    }

    pub(super) fn conditional(&mut self, condition: Node, then: Node, otherwise: Node) -> Node {
        self.with_single(condition, |planner, condition| {
            planner.node(Operation::If(Box::new([condition, then, otherwise])))
        })
    }

    /// `target[key]`, where `key` sees the same input as `target`.
    pub(super) fn index(&mut self, target: Node, key: Node, optional: bool) -> Node {
        if let (Operation::Slot(slot), Some(json)) = (&key.operation, self.string_of(&key)) {
            let mut name = String::new();
            unescape(&json[1..json.len() - 1], &mut name);
            let keys = vec![Key { name: Name::new(name), slot: *slot }];
            return self.pipe(target, self.node(Operation::Fields { keys, optional }));
        }
        if target.is_identity() && key.single {
            return self.node(Operation::Index { key: key.into(), optional });
        }
        self.bind(key, |planner, slot| {
            let key = planner.node(Operation::Slot(slot)).into();
            planner.pipe(target, planner.node(Operation::Index { key, optional }))
        })
    }

    pub(super) fn collect(&mut self, elements: Node) -> Node {
        let constants: Option<Vec<_>> = match &elements.operation {
            Operation::Comma(parts) => parts.iter().map(|part| self.json_of(part)).collect(),
            _ => self.json_of(&elements).map(|json| vec![json]),
        };
        match constants.and_then(|constants| folded("[", &constants, "]")) {
            Some(json) => self.constant(json),
            None => self.node(Operation::Collect(elements.into())),
        }
    }

    /// `parts` holds each key and then its value. The first varies slowest.
    pub(super) fn object(&mut self, parts: Vec<Node>) -> Planned {
        let keys: Option<Vec<_>> = parts.iter().step_by(2).map(|key| self.string_of(key)).collect();
        let keys = keys.filter(|keys| keys.iter().collect::<HashSet<_>>().len() == keys.len());
        let values = parts.iter().skip(1).step_by(2).map(|value| self.json_of(value));
        let constants: Option<Vec<_>> = keys.as_ref().and_then(|keys| {
            keys.iter().zip(values).map(|(key, value)| Some(format!("{key}:{}", value?))).collect()
        });
        if let Some(json) = constants.and_then(|constants| folded("{", &constants, "}")) {
            return Ok(self.constant(json));
        }
        let prefixes = keys.map(|keys| {
            let openers = std::iter::once("{").chain(std::iter::repeat(","));
            openers.zip(keys).map(|(opener, key)| format!("{opener}{key}:{:SLACK$}", "")).collect()
        });
        let mut parts = parts.into_iter();
        let mut members: Vec<_> =
            std::iter::from_fn(|| Some([parts.next()?, parts.next()?])).collect();
        let bindings = self.move_streams_out(&mut members)?;
        let inner = self.node(Operation::Object { members, prefixes });
        Ok(bindings.into_iter().rfold(inner, |body, placed| self.around(placed, body)))
    }

    /// If any key or value is a stream, replaces them all by slots and gives what is to be bound.
    fn move_streams_out(
        &mut self,
        members: &mut [[Node; 2]],
    ) -> Result<Vec<(Slot, Option<Node>)>, Diagnostic> {
        let mut bindings = Vec::new();
        if members.iter().flatten().all(|part| part.single) {
            return Ok(bindings);
        }
        let last = members.len() - 1;
        for (position, member) in members.iter_mut().enumerate() {
            member.iter_mut().for_each(|part| self.move_to_slot(part, &mut bindings));
            // A key that is not a string is an error even if a later member turns out empty.
            if let Operation::Slot(key) = member[0].operation
                && position < last
                && self.string_of(&member[0]).is_none()
            {
                let alone = [Operation::Slot(key), Operation::Boolean(true)];
                let members = vec![alone.map(|operation| self.node(operation))];
                let check = self.node(Operation::Object { members, prefixes: None });
                bindings.push(self.place(check));
            }
        }
        self.check_size(bindings.len() as u32)?;
        Ok(bindings)
    }
}

/// The JSON of a container of constants, unless it is so long that copying it further, as
/// `[$a, $a] as $b | [$b, $b]` does, could grow exponentially.
fn folded(open: &str, items: &[impl std::borrow::Borrow<str>], close: &str) -> Option<String> {
    const LONGEST_ITEM: usize = 1024;
    let is_short = items.iter().all(|item| item.borrow().len() <= LONGEST_ITEM);
    is_short.then(|| format!("{open}{}{close}", items.join(",")))
}
