//! From the syntax tree to the plan.

use super::scope::{Meaning, Scope};
use super::{Name, Node, Operation, Slot};
use crate::jq::span::Span;
use crate::jq::syntax::{Diagnostic, Expression, Form, Operator, Part, quoted};
use crate::jq::value::Comparison;
use crate::jq::{advice, builtins};

/// Limits on the plan, which inlining can make far larger than the filter's text.
const MAX_HEIGHT: u32 = 768;
const MAX_EXPRESSIONS: usize = 500_000;

pub(super) type Planned = Result<Node, Diagnostic>;

pub(crate) struct Planner<'a> {
    source: &'a str,
    /// For each slot, the JSON of its constant, if it has one.
    pub(crate) slots: Vec<Option<String>>,
    /// The place in the filter that new nodes stand for.
    pub(super) span: Span,
    /// The JSON of the table and the field of each `lookup`, where those are constants.
    pub(crate) lookups: Vec<[Option<String>; 2]>,
    /// Whether the filter negates anything but a constant.
    pub(crate) negates: bool,
    names: Name,
    depth: u32,
    expressions: usize,
}

impl<'a> Planner<'a> {
    pub(crate) fn new(source: &'a str) -> Self {
        Self {
            source,
            slots: Vec::new(),
            span: Span::default(),
            lookups: Vec::new(),
            negates: false,
            names: 0,
            depth: 0,
            expressions: 0,
        }
    }

    pub(crate) fn scope() -> Scope<'a> {
        Scope::default()
    }

    pub(crate) fn slot(&mut self, constant: Option<String>) -> Slot {
        self.slots.push(constant);
        self.slots.len() - 1
    }

    pub(super) fn name(&mut self) -> Name {
        self.names += 1;
        self.names
    }

    pub(crate) fn plan(&mut self, expression: &'a Expression, scope: &Scope<'a>) -> Planned {
        let outer = std::mem::replace(&mut self.span, scope.call_site.unwrap_or(expression.span));
        self.depth += 1;
        self.check_size(self.depth / 2)?;
        let node = self.form(&expression.form, scope)?;
        self.check_size(node.height)?;
        self.depth -= 1;
        self.span = outer;
        Ok(node)
    }

    pub(super) fn check_size(&mut self, height: u32) -> Result<(), Diagnostic> {
        self.expressions += 1;
        let excess = if height > MAX_HEIGHT {
            format!("is nested deeper than the limit of {MAX_HEIGHT}")
        } else if self.expressions / 2 > MAX_EXPRESSIONS {
            format!("has more than the limit of {MAX_EXPRESSIONS} operations")
        } else {
            return Ok(());
        };
        Err(Diagnostic::new(self.span, format!("with its functions expanded, the filter {excess}")))
    }

    pub(super) fn plan_all(
        &mut self,
        expressions: impl IntoIterator<Item = &'a Expression>,
        scope: &Scope<'a>,
    ) -> Result<Vec<Node>, Diagnostic> {
        expressions.into_iter().map(|expression| self.plan(expression, scope)).collect()
    }

    fn form(&mut self, form: &'a Form, scope: &Scope<'a>) -> Planned {
        Ok(match form {
            Form::Identity => self.node(Operation::Identity),
            Form::Literal(json) => self.constant(json.clone()),
            Form::Interpolation(format, parts) => self.interpolation(format, parts, scope)?,
            Form::Array(None) => self.constant("[]".into()),
            Form::Array(Some(elements)) => {
                let elements = self.plan(elements, scope)?;
                self.collect(elements)
            }
            Form::Object(members) => {
                let parts = members.iter().flat_map(|(key, value)| [key, value]);
                let parts = self.plan_all(parts, scope)?;
                self.object(parts)?
            }
            Form::Variable(name) => self.variable(name, scope)?,
            Form::Call(name, arguments) => self.call(name, arguments, scope)?,
            Form::Index { target, key: None, optional } => {
                let target = self.plan(target, scope)?;
                self.pipe(target, self.node(Operation::Iterate { optional: *optional }))
            }
            Form::Index { target, key: Some(key), optional } => {
                let (target, key) = (self.plan(target, scope)?, self.plan(key, scope)?);
                self.index(target, key, *optional)
            }
            Form::Comma(parts) => {
                let parts = self.plan_all(parts, scope)?;
                self.node(Operation::Comma(parts))
            }
            Form::Binary(left, operator, right) => {
                let (left, right) = (self.plan(left, scope)?, self.plan(right, scope)?);
                self.binary(left, *operator, right)
            }
            Form::If(parts) => {
                let condition = self.plan(&parts[0], scope)?;
                let (then, otherwise) =
                    (self.plan(&parts[1], scope)?, self.plan(&parts[2], scope)?);
                self.conditional(condition, then, otherwise)
            }
            Form::Try(body, handler) => {
                let body = self.plan(body, scope)?;
                let handler = match handler {
                    Some(handler) => self.plan(handler, scope)?,
                    None => self.node(Operation::Empty),
                };
                self.node(Operation::Try(Box::new([body, handler])))
            }
            Form::Bind(binding, body) => self.binding(binding, body, scope)?,
            Form::Reduce(binding, parts) => {
                self.fold(binding, &parts[0], &parts[1], None, scope)?
            }
            Form::Foreach(binding, parts) => {
                self.fold(binding, &parts[0], &parts[1], Some(&parts[2]), scope)?
            }
            Form::Label(name, body) => {
                let label = self.name();
                let body = self.plan(body, &scope.with(name, Meaning::Label(label)))?;
                self.node(Operation::Label(label, body.into()))
            }
            Form::Break(name) => {
                let label = scope.entries().find_map(|(found, meaning, _)| match meaning {
                    Meaning::Label(label) if found == name => Some(*label),
                    _ => None,
                });
                let missing =
                    || Diagnostic::new(self.span, format!("label ${name} is not defined"));
                self.node(Operation::Break(label.ok_or_else(missing)?))
            }
            Form::Define(definitions, rest) => {
                self.plan(rest, &scope.with_definitions(definitions))?
            }
        })
    }

    fn variable(&mut self, name: &str, scope: &Scope<'a>) -> Planned {
        let variables = || {
            scope.entries().filter_map(|(name, meaning, _)| match meaning {
                Meaning::Variable(slot) => Some((name, *slot)),
                _ => None,
            })
        };
        if let Some((_, slot)) = variables().find(|(found, _)| *found == name) {
            return Ok(self.node(Operation::Slot(slot)));
        }
        if name == "__loc__" {
            let before = Span { start: 0, end: self.span.start }.of(self.source);
            let line = before.matches('\n').count() + 1;
            return Ok(self.constant(format!(r#"{{"file":"<top-level>","line":{line}}}"#)));
        }
        Err(advice::unknown_variable(self.span, name, variables().map(|(name, _)| name)))
    }

    fn interpolation(&mut self, format: &'a str, parts: &'a [Part], scope: &Scope<'a>) -> Planned {
        let mut nodes = Vec::new();
        for part in parts {
            nodes.push(match part {
                Part::Text(text) if text.is_empty() => continue,
                Part::Text(text) => self.constant(quoted(text)),
                Part::Filter(filter) if format == "@text" => self.plan(filter, scope)?,
                Part::Filter(filter) => {
                    let (filter, format) =
                        (self.plan(filter, scope)?, self.call(format, &[], scope)?);
                    self.pipe(filter, format)
                }
            });
        }
        self.last_outermost(nodes, Operation::Concatenate)
    }

    fn binary(&mut self, left: Node, operator: Operator, right: Node) -> Node {
        let boolean = |planner: &Self, truth| planner.node(Operation::Boolean(truth));
        match operator {
            Operator::Pipe => self.pipe(left, right),
            Operator::Alternative => self.node(Operation::Alternative(Box::new([left, right]))),
            Operator::And | Operator::Or => {
                let right = self.conditional(right, boolean(self, true), boolean(self, false));
                if operator == Operator::And {
                    self.conditional(left, right, boolean(self, false))
                } else {
                    self.conditional(left, boolean(self, true), right)
                }
            }
            Operator::Arithmetic(arithmetic) => {
                self.on_both(left, right, |operands| Operation::Arithmetic(arithmetic, operands))
            }
            Operator::Compare(Comparison::Equal)
                if self.string_of(&right).is_some()
                    && matches!(left.operation, Operation::Call(native, _) if native.name == "type")
                    && let Some(position) = builtins::position("_has_type", 1) =>
            {
                self.node(Operation::Call(builtins::natives()[position], vec![right]))
            }
            Operator::Compare(comparison) => {
                self.on_both(left, right, |operands| Operation::Compare(comparison, operands))
            }
            Operator::Assign => self.with_single(right, |planner, value| {
                planner.node(Operation::Assign(Box::new([left, value])))
            }),
            Operator::Modify => self.node(Operation::Modify(Box::new([left, right]))),
            Operator::ModifyBy(_) | Operator::ModifyIfFalse => self.bind(right, |planner, slot| {
                let operator = match operator {
                    Operator::ModifyBy(arithmetic) => Operator::Arithmetic(arithmetic),
                    _ => Operator::Alternative,
                };
                let (old, operand) =
                    (planner.node(Operation::Identity), planner.node(Operation::Slot(slot)));
                let update = planner.binary(old, operator, operand);
                planner.binary(left, Operator::Modify, update)
            }),
        }
    }
}
