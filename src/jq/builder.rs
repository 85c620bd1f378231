//! Compiling a filter.

use std::sync::Arc;
use std::thread;

use super::filter::{Program, Variable};
use super::plan::Planner;
use super::syntax::{Diagnostic, parse_definitions, parse_filter};
use super::{CompileError, Filter, Input, Limits, RunError, limits, value};

/// Compiling recurses over the filter, in our code and in jaq's, so it has its own thread.
/// The stack is only reserved, and is enough for the deepest filter in a debug build.
const COMPILER_STACK: usize = 64 << 20;

impl Filter {
    /// Compiles a filter with the default settings.
    pub fn compile(text: &str) -> Result<Self, CompileError> {
        Self::builder().compile(text)
    }

    /// Settings for compiling: arguments, variables, limits and more.
    pub fn builder() -> Builder {
        Builder::default()
    }
}

/// The settings with which filters are compiled.
#[derive(Clone, Debug, Default)]
pub struct Builder {
    /// Each argument's name, and its JSON or what is wrong with it.
    arguments: Vec<(String, Result<String, String>)>,
    variables: Vec<String>,
    definitions: String,
    limits: Limits,
    raw_output: bool,
    interpret_only: bool,
}

impl Builder {
    /// Binds `$name` to a constant. If `value` is not JSON, compiling fails.
    #[must_use]
    pub fn argument(mut self, name: &str, value: Input<'_>) -> Self {
        let limits = Limits { size: usize::MAX, steps: u64::MAX, ..self.limits };
        let json = limits::guarded(&limits, || {
            let (value, mut json) = (value.load(Some(name), &limits)?, String::new());
            value::write(&value, 0, &mut json);
            Ok(json)
        });
        let json = json.unwrap_or_else(|exceeded| Err(RunError::limit(exceeded, &limits)));
        self.arguments.push((name.into(), json.map_err(|error| error.to_string())));
        self
    }

    /// Declares `$name`, whose value is given to [`Filter::run_with`]. Variables are numbered
    /// from 0 in the order in which they are declared.
    #[must_use]
    pub fn variable(mut self, name: &str) -> Self {
        self.variables.push(name.into());
        self
    }

    /// Adds functions, written as `def name: body;`. They can read the arguments and variables.
    #[must_use]
    pub fn definitions(mut self, text: &str) -> Self {
        self.definitions.extend([text, "\n"]);
        self
    }

    /// Sets what one record may cost.
    #[must_use]
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    /// Whether a result that is a string is written as its text, without quotes or escapes.
    #[must_use]
    pub fn raw_output(self, raw_output: bool) -> Self {
        Self { raw_output, ..self }
    }

    /// Whether all of a filter runs on the interpreter. That is far slower, and serves to check
    /// one tier against the other.
    #[must_use]
    pub fn interpret_only(self, interpret_only: bool) -> Self {
        Self { interpret_only, ..self }
    }

    /// Compiles a filter.
    pub fn compile(&self, text: &str) -> Result<Filter, CompileError> {
        let failed =
            |why: &str| CompileError::without_position(format!("cannot compile the filter: {why}"));
        let program = thread::scope(|scope| {
            let compiler =
                thread::Builder::new().name("jq compiler".into()).stack_size(COMPILER_STACK);
            let compiling = compiler.spawn_scoped(scope, || self.program(text));
            let compiling = compiling.map_err(|error| failed(&error.to_string()))?;
            compiling.join().unwrap_or_else(|_| Err(failed("this is a bug in kajaq")))
        })?;
        Ok(Filter(Arc::new(program)))
    }

    fn program(&self, text: &str) -> Result<Program, CompileError> {
        let in_filter = |diagnostic| CompileError::new(text, diagnostic);
        let library = parse_definitions(&self.definitions)
            .map_err(|diagnostic| CompileError::new(&self.definitions, diagnostic))?;
        let filter = parse_filter(text).map_err(in_filter)?;

        let (mut planner, mut scope) = (Planner::new(text), Planner::scope());
        let slots: Vec<_> = self.variables.iter().map(|_| planner.slot(None)).collect();
        for (name, &slot) in self.variables.iter().zip(&slots) {
            scope = scope.with_variable(name, slot);
        }
        for (name, json) in &self.arguments {
            let json = json.clone().map_err(CompileError::without_position)?;
            scope = scope.with_variable(name, planner.slot(Some(json)));
        }
        let mut root = planner.plan(&filter, &scope.with_library(&library)).map_err(in_filter)?;

        let variables = (self.variables.iter().zip(slots).enumerate())
            .map(|(index, (name, slot))| Variable { name: name.clone(), index, slot })
            .filter(|variable| root.reads_slot(variable.slot))
            .collect();
        let (reads_input, only_selects) = (root.reads_input(), root.only_selects());
        root.outline(self.interpret_only)
            .map_err(|span| in_filter(Diagnostic::new(span, "the interpreter cannot run this")))?;
        root.lower(&planner.slots);
        Ok(Program {
            source: text.into(),
            root,
            constants: planner.slots,
            negates: planner.negates,
            #[cfg(feature = "pipeline")]
            lookups: planner.lookups,
            variables,
            reads_input,
            only_selects,
            limits: self.limits,
            raw_output: self.raw_output,
        })
    }
}
