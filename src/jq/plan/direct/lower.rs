//! From the plan's nodes to their forms for the fast path.

use super::{Direct, Gives, Iteration, Operation, Part};
use crate::jq::json::Prefix;
use crate::jq::plan::{Node, Operation as Planned};
use crate::jq::value::{Kind, short_number};

/// Lets the fast path do without stack checks.
const MAX_HEIGHT: u32 = 24;
const MAX_KEYS: usize = 16;

/// For each slot, the JSON of its constant, if it has one.
type Constants<'a> = &'a [Option<String>];

impl Node {
    /// Gives this node and all below it their forms, where they have any.
    pub(crate) fn lower(&mut self, constants: Constants<'_>) {
        self.operands_mut().into_iter().for_each(|operand| operand.lower(constants));
        if self.single && self.height <= MAX_HEIGHT {
            self.direct = self.form(constants);
        }
    }

    fn form(&self, constants: Constants<'_>) -> Option<Part> {
        let constant = |node: &Self| match node.operation {
            Planned::Slot(slot) => constants[slot].as_deref(),
            _ => None,
        };
        // One that may be a number.
        let operand = |node: &Self| {
            let is_other =
                constant(node).is_some_and(|json| json.starts_with(['"', '[', '{', 'n']));
            node.direct.clone().filter(|it| it.gives != Gives::Json && !is_other)
        };
        let all =
            |nodes: &[Self]| nodes.iter().map(|node| node.direct.clone()).collect::<Option<_>>();
        Some(part(match &self.operation {
            Planned::Identity => Operation::Identity,
            Planned::Empty => Operation::Empty,
            Planned::Boolean(truth) => Operation::Boolean(*truth),
            Planned::Slot(_) if constant(self) == Some("null") => Operation::Null,
            Planned::Slot(slot) => Operation::Variable(*slot),
            Planned::Fields { keys, .. } if keys.len() <= MAX_KEYS => {
                let fields =
                    keys.iter().rev().map(|key| part(Operation::Field(key.name.clone(), key.slot)));
                return fields.reduce(|rest, field| pipe(field, rest));
            }
            Planned::Index { key, .. } => {
                Operation::Element(constant(key)?.parse::<u16>().ok()?.into())
            }
            Planned::Pipe(nodes) => return nodes[0].piped(&nodes[1]),
            Planned::If(nodes) => {
                let [then, otherwise] = [nodes[1].direct.clone()?, nodes[2].direct.clone()?];
                Operation::If([nodes[0].place()?, then, otherwise])
            }
            Planned::Alternative(nodes) => match (&nodes[0].operation, &nodes[1].operation) {
                (Planned::First(stream), Planned::Boolean(false)) => any(stream.iteration()?)?,
                _ => Operation::Alternative(nodes[0].place()?, nodes[1].direct.clone()),
            },
            Planned::Compare(comparison, nodes) => {
                let short = constant(&nodes[1]).and_then(|json| short_number(json.as_bytes()));
                match (nodes[0].place(), short) {
                    (Some(left), Some((digits, scale))) => {
                        Operation::CompareTo(*comparison, left, digits as f64 / scale)
                    }
                    (Some(left), None) => {
                        let right = nodes[1].direct.clone().filter(|it| it.gives != Gives::Json)?;
                        Operation::Compare(*comparison, [left, right])
                    }
                    _ => {
                        Operation::Compare(*comparison, [operand(&nodes[0])?, operand(&nodes[1])?])
                    }
                }
            }
            Planned::Arithmetic(arithmetic, nodes) => {
                Operation::Arithmetic(*arithmetic, [operand(&nodes[0])?, operand(&nodes[1])?])
            }
            Planned::Call(native, arguments) => match (native.name, &arguments[..]) {
                ("length", []) => Operation::Length,
                ("floor", []) => Operation::Floor(part(Operation::Identity)),
                ("_has_type", [name]) => Operation::HasType(kind(constant(name)?)?),
                ("_min_by" | "_max_by", [Self { operation: Planned::SortKeys(key), .. }]) => {
                    Operation::Extreme { key: key.place()?, is_max: native.name == "_max_by" }
                }
                _ => return None,
            },
            Planned::Object { members, prefixes: Some(prefixes) } if !members.is_empty() => {
                let members = prefixes.iter().zip(members);
                let members = members
                    .map(|(prefix, [_, value])| Some((Prefix::new(prefix), value.direct.clone()?)));
                Operation::Object(members.collect::<Option<_>>()?)
            }
            Planned::Collect(elements) => match (&elements.operation, &elements.direct) {
                (_, Some(only)) => Operation::List(vec![only.clone()]),
                (Planned::Comma(parts), _) => Operation::List(all(parts)?),
                _ => Operation::Map(elements.iteration()?),
            },
            Planned::Concatenate(parts) => {
                let parts: Vec<Part> = all(parts)?;
                parts
                    .iter()
                    .all(|it| it.gives != Gives::Json)
                    .then_some(Operation::Concatenate(parts))?
            }
            _ => return None,
        }))
    }

    fn place(&self) -> Option<Part> {
        self.direct.clone().filter(|direct| direct.gives == Gives::Place)
    }

    /// `self | right`
    fn piped(&self, right: &Self) -> Option<Part> {
        let (left, right) = (self.direct.clone()?, right.direct.clone()?);
        Some(match (&left.operation, &right.operation) {
            (Operation::Alternative(first, Some(second)), _) if is_empty(second) => {
                let select = Operation::If([part(Operation::Identity), right, second.clone()]);
                pipe(first.clone(), part(select))
            }
            (_, Operation::Floor(of)) if left.gives == Gives::Number && is_identity(of) => {
                part(Operation::Floor(left))
            }
            _ if left.gives == Gives::Place => pipe(left, right),
            _ => return None,
        })
    }

    fn iteration(&self) -> Option<Iteration> {
        match &self.operation {
            Planned::Iterate { optional } => {
                let source = part(Operation::Identity);
                Some(Iteration { body: source.clone(), source, optional: *optional })
            }
            Planned::Pipe(nodes) if nodes[0].single => {
                let inner = nodes[1].iteration()?;
                Some(Iteration { source: pipe(nodes[0].place()?, inner.source), ..inner })
            }
            Planned::Pipe(nodes) => {
                let inner = nodes[0].iteration().filter(|it| it.body.gives == Gives::Place)?;
                Some(Iteration { body: pipe(inner.body, nodes[1].direct.clone()?), ..inner })
            }
            _ => None,
        }
    }
}

/// The prelude has `first(stream | select(test) | true) // false` for it.
fn any(iteration: Iteration) -> Option<Operation> {
    let Operation::If([test, then, otherwise]) = &iteration.body.operation else { return None };
    let (is_any, body) =
        (matches!(then.operation, Operation::Boolean(true)) && is_empty(otherwise), test.clone());
    is_any.then_some(Operation::Any(Iteration { body, ..iteration }))
}

fn kind(json: &str) -> Option<Kind> {
    [Kind::Null, Kind::Boolean, Kind::Number, Kind::String, Kind::Array, Kind::Object]
        .into_iter()
        .find(|kind| json == format!("\"{}\"", kind.name()))
}

fn is_identity(direct: &Direct) -> bool {
    matches!(direct.operation, Operation::Identity)
}

fn is_empty(direct: &Direct) -> bool {
    matches!(direct.operation, Operation::Empty)
}

fn pipe(left: Part, right: Part) -> Part {
    match (is_identity(&left), is_identity(&right)) {
        (true, _) => right,
        (_, true) => left,
        _ => part(Operation::Pipe([left, right])),
    }
}

fn part(operation: Operation) -> Part {
    use Operation::*;
    let gives = match &operation {
        Identity
        | Null
        | Boolean(_)
        | Field(..)
        | Element(_)
        | Alternative(..)
        | Compare(..)
        | CompareTo(..)
        | HasType(_)
        | Extreme { .. }
        | Any(_) => Gives::Place,
        If([_, branches @ ..]) if branches.iter().all(|it| it.gives == Gives::Place) => {
            Gives::Place
        }
        Pipe([_, right]) if right.gives != Gives::Variable => right.gives,
        Arithmetic(..) | Floor(_) | Length => Gives::Number,
        Variable(_) => Gives::Variable,
        Empty | If(_) | Pipe(_) | Object(_) | List(_) | Map(_) | Concatenate(_) => Gives::Json,
    };
    Part::new(Direct { operation, gives })
}
