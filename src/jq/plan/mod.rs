//! The plan: a tree of operations with names resolved and definitions inlined.
//!
//! A node is *single* if it gives at most one result; it then runs as a plain call. The planner
//! moves every other operand of a scalar operation into a binding around it, so only a few
//! operations deal with streams, and the order of their results is decided in one place.

mod build;
mod calls;
mod direct;
mod emit;
mod explain;
mod interpolate;
mod interpreter;
mod loops;
mod patterns;
mod pick;
mod planner;
mod reads;
mod route;
mod scope;
mod single;
mod stream;
mod trace;

use std::cell::{Cell, RefCell};
use std::sync::Arc;

pub(super) use direct::{LastStep, Written};
pub(super) use explain::explain;
pub(super) use planner::Planner;

use self::direct::Direct;
use self::interpreter::Interpreted;
use super::builtins::Native;
use super::json;
use super::span::Span;
use super::value::{Arithmetic, Comparison, Value};

/// Where a constant or a variable lives. Each binding has its own, since the plan never recurses.
pub(super) type Slot = usize;
/// Names a label, a recursive function or one of its parameters.
pub(super) type Name = u32;

pub(super) struct Node {
    pub(super) operation: Operation,
    pub(super) span: Span,
    pub(super) single: bool,
    /// Its form for the [fast path](direct), once the plan is complete.
    direct: Option<Arc<Direct>>,
    /// If not empty, that of the [fast path for changes](route).
    route: Vec<route::Step>,
    height: u32,
}

/// Operands marked * are single.
// A tag of its own is quicker to match on than one that is packed into a vector.
#[repr(u8)]
pub(super) enum Operation {
    Identity,
    Empty,
    Boolean(bool),
    Slot(Slot),
    /// `.a.b.c`; if `optional`, there is one key.
    Fields {
        keys: Vec<Key>,
        optional: bool,
    },
    /// `.[key*]`
    Index {
        key: Box<Node>,
        optional: bool,
    },
    Iterate {
        optional: bool,
    },
    /// `..`
    Descend,
    /// `getpath(path*)`
    GetPath(Box<Node>),
    Pipe(Box<[Node; 2]>),
    Comma(Vec<Node>),
    Collect(Box<Node>),
    /// `{key*: value*}`. If the keys are distinct constants, `prefixes` has the JSON before each value,
    /// followed by [`json::SLACK`] spaces.
    Object {
        members: Vec<[Node; 2]>,
        prefixes: Option<Vec<String>>,
    },
    /// The parts* of a string, which are evaluated from the right.
    Concatenate(Vec<Node>),
    /// `left* + right*`
    Arithmetic(Arithmetic, Box<[Node; 2]>),
    /// `left* == right*`
    Compare(Comparison, Box<[Node; 2]>),
    /// `native(arguments*)`
    Call(&'static Native, Vec<Node>),
    /// `if condition* then . else . end`
    If(Box<[Node; 3]>),
    Alternative(Box<[Node; 2]>),
    /// `try . catch .`
    Try(Box<[Node; 2]>),
    /// `source as $slot | body`
    Bind(Slot, Box<[Node; 2]>),
    /// `reduce source as $slot (start*; update)`
    Reduce(Slot, Box<[Node; 3]>),
    /// `foreach source as $slot (start*; update; extract)`
    Foreach(Slot, Box<[Node; 4]>),
    Label(Name, Box<Node>),
    Break(Name),
    First(Box<Node>),
    /// `limit(count*; body)`, for a positive count.
    Limit(Box<[Node; 2]>),
    /// `skip(count*; body)`, for a whole count.
    Skip(Box<[Node; 2]>),
    /// `range(from*; to*; step*)`
    Range(Box<[Node; 3]>),
    /// `recurse(next)`
    Recurse(Box<Node>),
    /// `until(test; next)`
    Until(Box<[Node; 2]>),
    Path(Box<Node>),
    /// `paths = value*`
    Assign(Box<[Node; 2]>),
    /// `paths |= update`
    Modify(Box<[Node; 2]>),
    /// Something that sorts as `map([key])` does.
    SortKeys(Box<Node>),
    /// `walk(f)` of the input's children, but not of the input.
    WalkChildren(Box<Node>),
    /// `def name(parameters): body; rest`, for a function that calls itself.
    Define(Name, Vec<Parameter>, Box<[Node; 2]>),
    /// A call to such a function, or to one of its parameters.
    Invoke {
        name: Name,
        arguments: Vec<Node>,
        passes_filters: bool,
    },
    Interpreted(Box<Interpreted>),
}

pub(super) struct Key {
    pub(super) name: json::Name,
    /// The name as a value.
    pub(super) slot: Slot,
}

#[derive(Clone, Copy)]
pub(super) enum Parameter {
    Value(Slot),
    Filter(Name),
}

/// One thread's slots for one plan.
pub(super) struct Machine {
    pub(super) slots: Vec<RefCell<Value>>,
    /// For each slot that has the name of a field, where that was found last.
    pub(super) hints: Vec<Cell<u32>>,
}

impl Machine {
    /// Runs `body` with `value` in `slot`.
    #[inline]
    fn bound<T>(&self, slot: Slot, value: Value, body: impl FnOnce() -> T) -> T {
        let outer = self.slots[slot].replace(value);
        let outcome = body();
        self.slots[slot].replace(outer);
        outcome
    }

    #[inline]
    pub(super) fn read(&self, slot: Slot) -> Value {
        self.slots[slot].borrow().clone()
    }
}

/// Lists an operation's operands, by shared or by mutable reference.
macro_rules! operands {
    ($operation:expr, $iter:ident, $one:path) => {{
        use Operation::*;
        match $operation {
            Identity
            | Empty
            | Boolean(_)
            | Slot(_)
            | Fields { .. }
            | Iterate { .. }
            | Descend
            | Break(_)
            | Interpreted(_) => Vec::new(),
            Index { key: node, .. }
            | GetPath(node)
            | Collect(node)
            | Label(_, node)
            | First(node)
            | Recurse(node)
            | Path(node)
            | SortKeys(node)
            | WalkChildren(node) => vec![$one(node)],
            Pipe(nodes)
            | Arithmetic(_, nodes)
            | Compare(_, nodes)
            | Alternative(nodes)
            | Try(nodes)
            | Bind(_, nodes)
            | Limit(nodes)
            | Skip(nodes)
            | Until(nodes)
            | Assign(nodes)
            | Modify(nodes)
            | Define(_, _, nodes) => nodes.$iter().collect(),
            If(nodes) | Reduce(_, nodes) | Range(nodes) => nodes.$iter().collect(),
            Foreach(_, nodes) => nodes.$iter().collect(),
            Comma(nodes)
            | Concatenate(nodes)
            | Call(_, nodes)
            | Invoke { arguments: nodes, .. } => nodes.$iter().collect(),
            Object { members, .. } => members.$iter().flatten().collect(),
        }
    }};
}

impl Node {
    fn new(operation: Operation, span: Span) -> Self {
        use Operation::*;
        let route = route::of(&operation);
        let mut node = Self { operation, span, single: true, direct: None, route, height: 0 };
        let operands = node.operands();
        let height = 1 + operands.iter().map(|operand| operand.height).max().unwrap_or(0);
        node.single = match &node.operation {
            Pipe(_) | If(_) | Alternative(_) | Try(_) | Bind(..) | Path(_) => {
                operands.iter().all(|operand| operand.single)
            }
            Iterate { .. }
            | Descend
            | Comma(_)
            | Foreach(..)
            | Label(..)
            | Limit(_)
            | Skip(_)
            | Range(_)
            | Recurse(_)
            | Until(_)
            | Define(..)
            | Invoke { .. }
            | Interpreted(_) => false,
            _ => true,
        };
        node.height = height;
        node
    }

    pub(super) fn operands(&self) -> Vec<&Self> {
        operands!(&self.operation, iter, Box::as_ref)
    }

    fn operands_mut(&mut self) -> Vec<&mut Self> {
        operands!(&mut self.operation, iter_mut, Box::as_mut)
    }

    /// Whether `test` holds for this node or for one below it.
    pub(super) fn contains(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.operands().into_iter().any(|operand| operand.contains(test))
    }

    pub(super) fn is_identity(&self) -> bool {
        matches!(self.operation, Operation::Identity)
    }

    pub(super) fn reads_slot(&self, slot: Slot) -> bool {
        self.contains(&|node| matches!(node.operation, Operation::Slot(read) if read == slot))
    }

    /// False only if the results are sure not to depend on the input.
    pub(super) fn reads_input(&self) -> bool {
        use Operation::*;
        match &self.operation {
            Empty | Boolean(_) | Slot(_) | Break(_) => false,
            Pipe(nodes) | Try(nodes) => nodes[0].reads_input(),
            Reduce(_, nodes) => nodes[..2].iter().any(Self::reads_input),
            Foreach(_, nodes) => nodes[..2].iter().any(Self::reads_input),
            Comma(_)
            | Collect(_)
            | Object { .. }
            | Concatenate(_)
            | Arithmetic(..)
            | Compare(..)
            | If(_)
            | Alternative(_)
            | Bind(..)
            | Label(..)
            | First(_)
            | Limit(_)
            | Skip(_)
            | Range(_) => self.operands().into_iter().any(Self::reads_input),
            _ => true,
        }
    }

    /// Whether each result is the input itself, and nothing looks at the input.
    pub(super) fn only_selects(&self) -> bool {
        use Operation::*;
        match &self.operation {
            Identity | Empty => true,
            Pipe(_) | Comma(_) => self.operands().into_iter().all(Self::only_selects),
            If(nodes) => !nodes[0].reads_input() && nodes[1..].iter().all(Self::only_selects),
            Bind(_, nodes) => !nodes[0].reads_input() && nodes[1].only_selects(),
            _ => false,
        }
    }

    /// Hands the interpreter each outermost part that the plan cannot run, or else all of it.
    pub(super) fn outline(&mut self, all: bool) -> Result<(), Span> {
        let recurses = |node: &Self| {
            matches!(node.operation, Operation::Define(..)) || loops::needs_interpreter(node)
        };
        // A `break` cannot cross from one tier to the other, so its label goes with it.
        let is_broken_by_recursion = |label| {
            let breaks =
                |node: &Self| matches!(node.operation, Operation::Break(to) if to == label);
            self.contains(&|node| recurses(node) && node.contains(&breaks))
        };
        let outlined = match self.operation {
            Operation::Label(label, _) => all || is_broken_by_recursion(label),
            _ => all || recurses(self),
        };
        if !outlined {
            return self.operands_mut().into_iter().try_for_each(|operand| operand.outline(false));
        }
        let interpreted = Interpreted::compile(self).ok_or(self.span)?;
        *self = Self::new(Operation::Interpreted(Box::new(interpreted)), self.span);
        Ok(())
    }
}
