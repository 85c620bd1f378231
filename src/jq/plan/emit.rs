//! Running nodes whose results are only written, so that constructors build no values.

use super::stream::none_if_empty;
use super::{Machine, Node, Operation, Written};
use crate::jq::json::{Bounded, Document, SLACK, Shape, Sink};
use crate::jq::limits;
use crate::jq::span::Span;
use crate::jq::value::{self, Outcome, Shared, Stop, Value};

/// Takes a single node and its input, which stand for at most one result.
type Emit<'a> = &'a mut dyn FnMut(&Node, Value) -> Outcome<()>;

static IDENTITY: Node = Node {
    operation: Operation::Identity,
    span: Span { start: 0, end: 0 },
    single: true,
    direct: None,
    route: Vec::new(),
    height: 1,
};

impl Machine {
    /// Runs any node up to its last step, and leaves that step to `emit`.
    #[inline]
    pub(crate) fn each_last_step(&self, node: &Node, input: Value, emit: Emit<'_>) -> Outcome<()> {
        if node.single {
            return emit(node, input).or_else(none_if_empty);
        }
        limits::enter();
        match &node.operation {
            Operation::Pipe(nodes) => {
                self.each(&nodes[0], input, &mut |item| self.each_last_step(&nodes[1], item, emit))
            }
            Operation::Comma(parts) => {
                parts.iter().try_for_each(|part| self.each_last_step(part, input.clone(), emit))
            }
            Operation::Bind(slot, nodes) => self.each(&nodes[0], input.clone(), &mut |value| {
                self.bound(*slot, value, || self.each_last_step(&nodes[1], input.clone(), emit))
            }),
            _ => self.each(node, input, &mut |item| emit(&IDENTITY, item)),
        }
    }

    /// Writes the result of a single node by the fast path, if that applies.
    #[inline]
    fn try_direct(
        &self,
        node: &Node,
        input: &Value,
        (depth, is_raw): (usize, bool),
        sink: &mut Bounded<'_>,
    ) -> Option<Written> {
        let ((document, at), start) = (input.place()?, sink.bytes.len());
        let step = self.last_step(node, document, at)?;
        let written = self.write_step(step, document, (depth, is_raw), sink);
        if matches!(written, None | Some(Written::Nothing)) {
            sink.bytes.truncate(start);
        }
        written
    }

    /// Writes the result of a single node as JSON, or a string as its text. Says which it was.
    pub(crate) fn write_raw(
        &self,
        node: &Node,
        input: Value,
        sink: &mut Bounded<'_>,
    ) -> Outcome<bool> {
        match self.try_direct(node, &input, (0, true), sink) {
            Some(Written::Nothing) => Err(Stop::Empty),
            Some(written) => Ok(written == Written::Text),
            None => self.construct_raw(node, input, sink),
        }
    }

    /// The same by the general rules.
    pub(crate) fn construct_raw(
        &self,
        node: &Node,
        input: Value,
        sink: &mut Bounded<'_>,
    ) -> Outcome<bool> {
        limits::enter();
        match &node.operation {
            Operation::Object { .. } | Operation::Collect(_) => {
                self.construct(node, &input, 0, sink).map(|()| false)
            }
            Operation::Pipe(nodes) => {
                self.write_raw(&nodes[1], self.consume(&nodes[0], input)?, sink)
            }
            Operation::If(nodes) => self.write_raw(self.branch(nodes, &input)?, input, sink),
            Operation::Bind(slot, nodes) => {
                let value = self.value(&nodes[0], &input)?;
                self.bound(*slot, value, || self.write_raw(&nodes[1], input, sink))
            }
            _ => {
                let result = self.consume(node, input)?;
                match result.as_str() {
                    Some(text) => sink.put(text),
                    None => value::write(&result, 0, sink),
                }
                Ok(result.as_str().is_some())
            }
        }
    }

    /// Writes the result of a single node, which lies inside `depth` containers. If it fails,
    /// part of it may have been written.
    #[inline(always)]
    pub(crate) fn write(
        &self,
        node: &Node,
        input: &Value,
        depth: usize,
        sink: &mut Bounded<'_>,
    ) -> Outcome<()> {
        match self.try_direct(node, input, (depth, false), sink) {
            Some(Written::Nothing) => Err(Stop::Empty),
            Some(_) => Ok(()),
            None => self.construct(node, input, depth, sink),
        }
    }

    /// The same by the general rules.
    pub(crate) fn construct(
        &self,
        node: &Node,
        input: &Value,
        depth: usize,
        sink: &mut Bounded<'_>,
    ) -> Outcome<()> {
        limits::enter();
        match &node.operation {
            Operation::Identity => value::write(input, depth, sink),
            Operation::Empty => return Err(Stop::Empty),
            Operation::Pipe(nodes) if writes_in_place(&nodes[1]) => {
                self.write(&nodes[1], &self.value(&nodes[0], input)?, depth, sink)?;
            }
            Operation::If(nodes) => self.write(self.branch(nodes, input)?, input, depth, sink)?,
            Operation::Bind(slot, nodes) => {
                let value = self.value(&nodes[0], input)?;
                self.bound(*slot, value, || self.write(&nodes[1], input, depth, sink))?;
            }
            Operation::Object { members, prefixes: Some(prefixes) } => {
                limits::descend(depth);
                for ([_, value], prefix) in members.iter().zip(prefixes) {
                    sink.put_part(prefix, 0..prefix.len() - SLACK);
                    self.write(value, input, depth + 1, sink)?;
                    sink.has_room();
                }
                sink.put("}");
            }
            Operation::Collect(elements) => self.write_array(elements, input, depth, sink)?,
            _ => value::write(&self.value(node, input)?, depth, sink),
        }
        Ok(())
    }

    fn write_array(
        &self,
        elements: &Node,
        input: &Value,
        depth: usize,
        sink: &mut Bounded<'_>,
    ) -> Outcome<()> {
        limits::descend(depth);
        sink.put("[");
        let start = sink.bytes.len();
        if let Some((document, container, body)) = self.mapping(elements, input) {
            limits::spend(document.count(container));
            for at in document.children(container) {
                let item = Value::on_tape(document, at);
                self.write_element(body, &item, start, depth, sink).or_else(none_if_empty)?;
            }
        } else {
            self.each_last_step(elements, input.clone(), &mut |node, item| {
                self.write_element(node, &item, start, depth, sink)
            })?;
        }
        sink.put("]");
        Ok(())
    }

    /// The array's elements began at `start`.
    #[inline(always)]
    fn write_element(
        &self,
        node: &Node,
        input: &Value,
        start: usize,
        depth: usize,
        sink: &mut Bounded<'_>,
    ) -> Outcome<()> {
        let node = match &node.operation {
            Operation::If(nodes) => self.branch(nodes, input)?,
            _ => node,
        };
        if matches!(node.operation, Operation::Empty) {
            return Ok(());
        }
        let before = sink.bytes.len();
        sink.put(",");
        sink.bytes.truncate(before + usize::from(before > start));
        sink.has_room();
        self.write(node, input, depth + 1, sink).inspect_err(|_| sink.bytes.truncate(before))
    }

    /// For `container[] | body` on a tape, with a single body, which a plain loop can run.
    #[inline(always)]
    fn mapping<'a>(
        &self,
        elements: &'a Node,
        input: &'a Value,
    ) -> Option<(&'a Shared<Document>, u32, &'a Node)> {
        let Operation::Pipe(nodes) = &elements.operation else { return None };
        let (document, at) = input.place().filter(|_| nodes[1].single)?;
        let iterates = |node: &Node| matches!(node.operation, Operation::Iterate { .. });
        let at = match &nodes[0].operation {
            Operation::Pipe(source) if iterates(&source[1]) => {
                self.find(source[0].direct.as_ref()?, document, at)?
            }
            _ => iterates(&nodes[0]).then_some(at)?,
        };
        let is_container = matches!(document.shape(at), Shape::Array | Shape::Object);
        is_container.then_some((document, at, &nodes[1]))
    }
}

/// False for the nodes that do better to own their input.
#[inline]
fn writes_in_place(node: &Node) -> bool {
    use Operation::{Arithmetic, Assign, Call, Modify, Pipe};
    let first = if let Pipe(nodes) = &node.operation { &nodes[0] } else { node };
    let constructs = matches!(&node.operation, Pipe(nodes)
        if matches!(nodes[1].operation, Operation::Collect(_) | Operation::Object { .. }));
    constructs || !matches!(first.operation, Assign(_) | Modify(_) | Arithmetic(..) | Call(..))
}
