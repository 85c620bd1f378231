//! Calls: inlining definitions, and finding builtins.

use super::pick::Selection;
use super::planner::{Planned, Planner};
use super::scope::{Meaning, Scope};
use super::{Name, Node, Operation, Parameter};
use crate::jq::syntax::{Definition, Diagnostic, Expression, quoted};
use crate::jq::value::Number;
use crate::jq::{advice, builtins};

/// The builtins that are operations of the plan. Names that start with `_` serve the prelude.
const OPERATIONS: [(&str, usize); 16] = [
    ("..", 0),
    ("empty", 0),
    ("true", 0),
    ("false", 0),
    ("null", 0),
    ("builtins", 0),
    ("path", 1),
    ("getpath", 1),
    ("first", 1),
    ("_limit", 2),
    ("_skip", 2),
    ("_range", 3),
    ("_recurse", 1),
    ("_until", 2),
    ("_sort_keys", 1),
    ("_walk_children", 1),
];

/// The name and arity of every builtin that a filter can call.
fn public_builtins() -> impl Iterator<Item = (&'static str, usize)> {
    let natives = builtins::natives().iter().map(|native| (native.name, native.arity));
    let prelude = builtins::prelude().iter().map(|it| (it.name.as_str(), it.parameters.len()));
    OPERATIONS.into_iter().chain(natives).chain(prelude).filter(|(name, _)| !name.starts_with('_'))
}

/// Gives the quicker negation to the results of `keys`, which are only put in order.
fn negate_as_keys(keys: &mut Node) {
    match &mut keys.operation {
        Operation::SortKeys(key) | Operation::Collect(key) => negate_as_keys(key),
        Operation::Pipe(nodes) => negate_as_keys(&mut nodes[1]),
        Operation::Comma(parts) => parts.iter_mut().for_each(negate_as_keys),
        Operation::Call(native, _)
            if native.name == "-"
                && let Some(position) = builtins::position("_negate_key", 0) =>
        {
            *native = builtins::natives()[position];
        }
        _ => {}
    }
}

impl<'a> Planner<'a> {
    pub(super) fn call(
        &mut self,
        name: &str,
        arguments: &'a [Expression],
        scope: &Scope<'a>,
    ) -> Planned {
        let arity = arguments.len();
        let mut entries = scope.entries();
        match entries.find(|(found, meaning, _)| *found == name && meaning.arity() == Some(arity)) {
            Some((_, Meaning::Function(definition), home)) => {
                let home = home.called_from(home.call_site.and(Some(self.span)));
                self.expand(definition, home, arguments, scope)
            }
            Some((_, Meaning::Argument(argument, caller), _)) => self.plan(argument, caller),
            Some((_, Meaning::Constant(slot), _)) => Ok(self.node(Operation::Slot(*slot))),
            Some((_, Meaning::Recursive(name, parameters), _)) => {
                self.invoke(*name, parameters, arguments, scope)
            }
            _ => self.builtin(name, arguments, scope),
        }
    }

    fn builtin(&mut self, name: &str, arguments: &'a [Expression], scope: &Scope<'a>) -> Planned {
        let arity = arguments.len();
        let is_private = name.starts_with('_') && !(cfg!(test) && name == "_panic");
        if !is_private || scope.call_site.is_some() {
            if let Some(node) = self.shortcut(name, arguments, scope)? {
                return Ok(node);
            }
            let is_called = |it: &&Definition| it.name == name && it.parameters.len() == arity;
            if let Some(definition) = builtins::prelude().iter().find(is_called) {
                let home = Scope::default().called_from(Some(self.span));
                return self.expand(definition, home, arguments, scope);
            }
            if OPERATIONS.contains(&(name, arity)) {
                let operands = self.plan_all(arguments, scope)?;
                return Ok(self.operation(name, operands));
            }
            if let Some(position) = builtins::position(name, arity) {
                let native = builtins::natives()[position];
                let mut operands = self.plan_all(arguments, scope)?;
                if name == "_sort_by" {
                    negate_as_keys(&mut operands[0]);
                }
                if name == builtins::enrich::LOOKUP {
                    self.lookups.push(
                        [0, 1].map(|index| self.json_of(&operands[index]).map(str::to_owned)),
                    );
                }
                return self.last_outermost(operands, |operands| Operation::Call(native, operands));
            }
        }
        let defined =
            scope.entries().filter_map(|(name, meaning, _)| Some((name, meaning.arity()?)));
        let known: Vec<_> =
            public_builtins().collect::<Vec<_>>().into_iter().chain(defined).collect();
        Err(advice::unknown_function(self.span, name, arity, &known))
    }

    /// A quicker form of a builtin, for arguments that are constants.
    fn shortcut(
        &mut self,
        name: &str,
        arguments: &'a [Expression],
        scope: &Scope<'a>,
    ) -> Result<Option<Node>, Diagnostic> {
        Ok(match (name, arguments) {
            ("-", [operand]) => {
                let operand = self.plan(operand, scope)?;
                let is_positive = |json: &&str| {
                    json.starts_with(|first: char| first.is_ascii_digit())
                        && Number::parse(json.as_bytes()).to_float() > 0.0
                };
                Some(match self.json_of(&operand) {
                    Some("0") => operand,
                    json => match json.filter(is_positive) {
                        Some(json) => self.constant(format!("-{json}")),
                        None => {
                            self.negates = true;
                            let negate = self.builtin("-", &[], scope)?;
                            self.pipe(operand, negate)
                        }
                    },
                })
            }
            ("pick", [places]) => Selection::of(places).map(|it| self.pick(&it)).transpose()?,
            ("_if_constant", [probe, then, otherwise]) => {
                let probe = self.plan(probe, scope)?;
                let chosen = if self.string_of(&probe).is_some() { then } else { otherwise };
                Some(self.plan(chosen, scope)?)
            }
            _ => None,
        })
    }

    /// One of [`OPERATIONS`].
    fn operation(&mut self, name: &str, operands: Vec<Node>) -> Node {
        let mut operands = operands.into_iter();
        let mut next = || operands.next().expect("the arity was checked");
        let operation = match name {
            ".." => Operation::Descend,
            "empty" => Operation::Empty,
            "true" | "false" => Operation::Boolean(name == "true"),
            "null" => return self.constant("null".into()),
            "builtins" => {
                let is_word = |name: &str| name.starts_with(char::is_alphabetic);
                let names: Vec<_> = public_builtins()
                    .filter(|(name, _)| {
                        is_word(name) && !matches!(*name, "true" | "false" | "null")
                    })
                    .map(|(name, arity)| quoted(&format!("{name}/{arity}")))
                    .collect();
                return self.constant(format!("[{}]", names.join(",")));
            }
            "getpath" => {
                return self.with_single(next(), |planner, path| {
                    planner.node(Operation::GetPath(path.into()))
                });
            }
            "path" => Operation::Path(next().into()),
            "first" => Operation::First(next().into()),
            "_limit" => Operation::Limit(Box::new([next(), next()])),
            "_skip" => Operation::Skip(Box::new([next(), next()])),
            "_range" => Operation::Range(Box::new([next(), next(), next()])),
            "_recurse" => Operation::Recurse(next().into()),
            "_until" => Operation::Until(Box::new([next(), next()])),
            "_sort_keys" => Operation::SortKeys(next().into()),
            _ => Operation::WalkChildren(next().into()),
        };
        self.node(operation)
    }

    /// A call from `caller` to a definition that was made in `home`.
    fn expand(
        &mut self,
        definition: &'a Definition,
        mut home: Scope<'a>,
        arguments: &'a [Expression],
        caller: &Scope<'a>,
    ) -> Planned {
        if definition.recursive {
            return self.define(definition, &home, arguments, caller);
        }
        self.check_size(arguments.len() as u32)?;
        let mut bindings = Vec::new();
        for (parameter, argument) in definition.parameters.iter().zip(arguments) {
            if let Some(variable) = parameter.strip_prefix('$') {
                let source = self.plan(argument, caller)?;
                let placed = self.place(source);
                home = home.with_variable(variable, placed.0);
                bindings.push(placed);
            }
            let meaning = Meaning::Argument(argument, caller.clone());
            home = home.with(parameter.trim_start_matches('$'), meaning);
        }
        let body = self.plan(&definition.body, &home)?;
        Ok(bindings.into_iter().rfold(body, |body, placed| self.around(placed, body)))
    }

    /// A call to a recursive function from outside it, which gets its own copy of the function.
    fn define(
        &mut self,
        definition: &'a Definition,
        home: &Scope<'a>,
        arguments: &'a [Expression],
        caller: &Scope<'a>,
    ) -> Planned {
        self.check_size(arguments.len() as u32)?;
        let name = self.name();
        let parameters: Vec<_> = (definition.parameters.iter())
            .map(|parameter| match parameter.starts_with('$') {
                true => Parameter::Value(self.slot(None)),
                false => Parameter::Filter(self.name()),
            })
            .collect();
        let mut inside = home.with(&definition.name, Meaning::Recursive(name, parameters.clone()));
        for (written, parameter) in definition.parameters.iter().zip(&parameters) {
            let written = written.trim_start_matches('$');
            inside = match *parameter {
                Parameter::Value(slot) => {
                    inside.with_variable(written, slot).with(written, Meaning::Constant(slot))
                }
                Parameter::Filter(name) => {
                    inside.with(written, Meaning::Recursive(name, Vec::new()))
                }
            };
        }
        let body = self.plan(&definition.body, &inside)?;
        let call = self.invoke(name, &parameters, arguments, caller)?;
        Ok(self.node(Operation::Define(name, parameters, Box::new([body, call]))))
    }

    fn invoke(
        &mut self,
        name: Name,
        parameters: &[Parameter],
        arguments: &'a [Expression],
        caller: &Scope<'a>,
    ) -> Planned {
        let arguments = self.plan_all(arguments, caller)?;
        let passes_filters = parameters.iter().any(|it| matches!(it, Parameter::Filter(_)));
        Ok(self.node(Operation::Invoke { name, arguments, passes_filters }))
    }
}
