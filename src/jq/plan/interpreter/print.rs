//! A plan as jaq source, in forms whose meaning in jaq is the plan's meaning in jq.
//!
//! Every name is a number and every constant a variable, so no text of the user's gets in.

use std::collections::BTreeSet;

use crate::jq::builtins::{self, MAX_ARITY};
use crate::jq::plan::{Node, Operation, Parameter, Slot};

const EMPTY: &str = "({}[] as $none | .)";

/// The source of `node` or of `path(node)`, and the slots that it reads without binding them.
pub(super) fn print(node: &Node, as_paths: bool) -> (String, Vec<Slot>) {
    let uses_paths = node.contains(&|node| {
        matches!(node.operation, Operation::Path(_) | Operation::Assign(_) | Operation::Modify(_))
    });
    let mut printer =
        Printer { read: BTreeSet::new(), bound: BTreeSet::new(), traces: as_paths || uses_paths };
    let source = printer.node(node);
    let free = printer.read.difference(&printer.bound).copied().collect();
    (if as_paths { format!("path({source})") } else { source }, free)
}

struct Printer {
    read: BTreeSet<Slot>,
    bound: BTreeSet<Slot>,
    /// Whether jaq may be recording paths.
    traces: bool,
}

impl Printer {
    fn read(&mut self, slot: Slot) -> String {
        self.read.insert(slot);
        format!("$v{slot}")
    }

    fn bind(&mut self, slot: Slot) -> String {
        self.bound.insert(slot);
        format!("$v{slot}")
    }

    /// jaq keeps paths and filter arguments in linked lists, which it drops by recursion. A call
    /// that lengthens one is kept out of tail position, so that the stack limit bounds the list.
    fn call(&self, call: &str, passes_filters: bool) -> String {
        if passes_filters || self.traces { format!("({call} | .)") } else { call.into() }
    }

    fn node(&mut self, node: &Node) -> String {
        let operands: Vec<_> =
            node.operands().into_iter().map(|operand| self.node(operand)).collect();
        let operand = |position: usize| operands.get(position).map_or("", String::as_str);
        let [first, second, third, fourth] = [0, 1, 2, 3].map(operand);
        let allowing = |optional: bool, step: String| {
            if optional { format!("try {step} catch {EMPTY}") } else { step }
        };
        let source = match &node.operation {
            Operation::Identity => return ".".into(),
            Operation::Slot(slot) => return self.read(*slot),
            Operation::Empty => return EMPTY.into(),
            Operation::Boolean(truth) => format!("0 == {}", u8::from(!truth)),
            Operation::Fields { keys, optional } => {
                let steps: String =
                    keys.iter().map(|key| format!("[{}]", self.read(key.slot))).collect();
                allowing(*optional, format!(".{steps}"))
            }
            Operation::Index { optional, .. } => {
                format!("{first} as $key | {}", allowing(*optional, ".[$key]".into()))
            }
            Operation::Iterate { optional } => allowing(*optional, ".[]".into()),
            Operation::Descend => {
                format!("def down: ., (try .[] catch {EMPTY} | {}); down", self.call("down", false))
            }
            Operation::GetPath(_) => {
                let check = native_call("_check_path", &["$path".into()]);
                format!("{first} as $path | {check} as $_ | reduce $path[] as $key (.; .[$key])")
            }
            Operation::Pipe(_) => format!("{first} | {second}"),
            Operation::Comma(_) => balanced(&operands, |left, right| format!("({left}, {right})")),
            Operation::Collect(_) => format!("[{first}]"),
            Operation::Object { .. } => {
                let member =
                    |pair: &[String]| format!("({} as $key | {{($key): {}}})", pair[0], pair[1]);
                balanced(&operands.chunks(2).map(member).collect::<Vec<_>>(), sum)
            }
            Operation::Concatenate(_) => {
                let parts: Vec<_> =
                    operands.iter().rev().map(|part| format!("({part} | [.])")).collect();
                format!("{} | reduce .[] as $part (\"\"; \"\\($part)\" + .)", balanced(&parts, sum))
            }
            Operation::Arithmetic(arithmetic, _) => {
                format!("{second} as $right | {first} {} $right", arithmetic.symbol())
            }
            Operation::Compare(comparison, _) => {
                format!("{second} as $right | {first} {} $right", comparison.symbol())
            }
            Operation::Call(native, _) => native_call(native.name, &operands),
            Operation::If(_) => format!("if {first} then {second} else {third} end"),
            Operation::Alternative(_) => {
                format!("({first} | if . then . else {EMPTY} end) // {second}")
            }
            Operation::Try(_) => format!("try {first} catch {second}"),
            Operation::Bind(slot, _) => format!("{first} as {} | {second}", self.bind(*slot)),
            Operation::Reduce(slot, _) => {
                let item = self.bind(*slot);
                format!("reduce {first} as {item} ({second}; [{third}][-1])")
            }
            Operation::Foreach(slot, _) => {
                let item = self.bind(*slot);
                format!(
                    "foreach {first} as {item} ({second} | [.]; [.[-1] | {third}]; .[] | {fourth})"
                )
            }
            Operation::Label(label, _) => format!("label $l{label} | {first}"),
            Operation::Break(label) => format!("break $l{label}"),
            Operation::First(_) => format!("first({first})"),
            Operation::Limit(_) => format!("limit({first}; {second})"),
            Operation::Skip(_) => format!("skip({first}; {second})"),
            Operation::Range(_) => format!(
                "if {third} == 0 then {EMPTY} else range({first}; {second}; {third}) | . end"
            ),
            Operation::Recurse(_) => {
                format!("def visit: ., ({first} | {}); visit", self.call("visit", false))
            }
            Operation::Until(_) => format!(
                "def turn: if {first} then . else ({second} | {}) end; turn",
                self.call("turn", false)
            ),
            Operation::Path(_) => format!("path({first})"),
            Operation::Assign(_) => format!("assign({second}; [path({first})])"),
            Operation::Modify(_) => format!("modify([path({first})]; {second})"),
            Operation::SortKeys(_) => format!("[.[] | [{first}]]"),
            Operation::WalkChildren(_) => format!(
                "def after: {first}; def walk: if . >= {{}} then modify([path(.[])]; walk | after) \
                 elif . >= [] then [.[] | walk | after] else . end; walk"
            ),
            Operation::Define(name, parameters, _) => {
                let parameters: Vec<_> = (parameters.iter())
                    .map(|parameter| match parameter {
                        Parameter::Value(slot) => self.bind(*slot),
                        Parameter::Filter(name) => format!("f{name}"),
                    })
                    .collect();
                format!("def f{name}{}: {first}; {second}", arguments(&parameters))
            }
            Operation::Invoke { name, passes_filters, .. } => {
                self.call(&format!("f{name}{}", arguments(&operands)), *passes_filters)
            }
            Operation::Interpreted(_) => unreachable!("only the outermost part is handed over"),
        };
        format!("({source})")
    }
}

fn arguments(arguments: &[String]) -> String {
    if arguments.is_empty() { String::new() } else { format!("({})", arguments.join("; ")) }
}

/// A native builtin's arguments are evaluated from the last.
fn native_call(name: &str, arguments: &[String]) -> String {
    let number = builtins::position(name, arguments.len()).expect("the builtin exists");
    let bindings: String = arguments
        .iter()
        .enumerate()
        .rev()
        .map(|(at, source)| format!("{source} as $a{at} | "))
        .collect();
    let passed: String = (0..MAX_ARITY)
        .map(|at| if at < arguments.len() { format!("; $a{at}") } else { "; 0".into() })
        .collect();
    format!("({bindings}call({number}{passed}))")
}

/// In a plain `left + right`, jaq drops an error of `left` if `right` is empty.
fn sum(left: &str, right: &str) -> String {
    format!("({left} as $left | $left + {right})")
}

/// Joins with an associative operation in a shallow tree, since jaq recurses over it.
fn balanced(operands: &[String], join: fn(&str, &str) -> String) -> String {
    match operands {
        [only] => only.clone(),
        _ => {
            let (left, right) = operands.split_at(operands.len() / 2);
            join(&balanced(left, join), &balanced(right, join))
        }
    }
}
