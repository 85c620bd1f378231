//! A compiled filter, and running it on a record.

use std::cell::RefCell;
use std::fmt;
use std::sync::{Arc, Weak};

use super::json::{Bounded, Document, Layout, Sink, Wanted};
use super::limits::{self, Exceeded};
use super::plan::{LastStep, Machine, Node, Slot, Written, explain};
use super::value::{self, Outcome, Stop, Value};
use super::{Limits, Output, RunError};

/// A value for a filter: its input, an argument or a variable.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Input<'a> {
    /// `null`
    Null,
    /// `true` or `false`
    Bool(bool),
    /// A number.
    Integer(i64),
    /// A string with this text.
    String(&'a str),
    /// One JSON text.
    Json(&'a [u8]),
}

impl Input<'_> {
    #[inline(always)]
    pub(super) fn load(self, variable: Option<&str>, limits: &Limits) -> Result<Value, RunError> {
        Ok(match self {
            Self::Null => Value::Null,
            Self::Bool(truth) => Value::Bool(truth),
            Self::Integer(integer) => Value::Integer(integer),
            Self::String(text) => text.into(),
            Self::Json(json) => Value::parse(json, limits.depth)
                .map_err(|error| RunError::input(error, json, variable, limits))?,
        })
    }
}

/// A compiled jq filter. Clones share it, and any number of threads can run it at once.
#[derive(Clone)]
pub struct Filter(pub(super) Arc<Program>);

pub(super) struct Program {
    pub(super) source: String,
    pub(super) root: Node,
    /// For each slot, the JSON of its constant, if it has one.
    pub(super) constants: Vec<Option<String>>,
    pub(super) negates: bool,
    #[cfg(feature = "pipeline")]
    pub(super) lookups: Vec<[Option<String>; 2]>,
    /// Those that the filter reads.
    pub(super) variables: Vec<Variable>,
    pub(super) reads_input: bool,
    pub(super) only_selects: bool,
    pub(super) limits: Limits,
    pub(super) raw_output: bool,
}

pub(super) struct Variable {
    pub(super) name: String,
    /// Its place among the values that a run is given.
    pub(super) index: usize,
    pub(super) slot: Slot,
}

/// What a thread knows of a filter's earlier inputs.
pub(super) struct Layouts {
    /// For tapes that have only what the filter reads.
    pub(super) own: Layout,
    /// For tapes that other filters may read too.
    #[cfg(feature = "pipeline")]
    pub(super) shared: Layout,
}

thread_local! {
    /// Values belong to one thread, so each thread has its own slots for each filter that it runs.
    static MACHINES: RefCell<Vec<(Weak<Program>, Machine, Layouts)>> = const { RefCell::new(Vec::new()) };
}

impl Filter {
    /// Runs on one JSON text and appends the results. If it fails, `output` is left as it was.
    pub fn run(&self, json: &[u8], output: &mut Output) -> Result<(), RunError> {
        self.run_on(Input::Json(json), &[], output)
    }

    /// Like [`Self::run`], with values for the [variables](super::Builder::variable); missing ones are null.
    /// Whatever the filter does not read, be it `input` or a variable, is not parsed.
    pub fn run_with(
        &self,
        input: Input<'_>,
        variables: &[Input<'_>],
        output: &mut Output,
    ) -> Result<(), RunError> {
        self.run_on(if self.0.reads_input { input } else { Input::Null }, variables, output)
    }

    /// False if the results cannot depend on the input.
    pub fn reads_input(&self) -> bool {
        self.0.reads_input
    }

    /// True if it passes its input on or drops it without looking at it, as `select($n > 1)` does.
    /// A run on [`Input::Null`] then tells how often any input would be passed on.
    pub fn only_selects(&self) -> bool {
        self.0.only_selects
    }

    /// False if the results cannot depend on the variable with this number.
    pub fn reads_variable(&self, index: usize) -> bool {
        self.0.variables.iter().any(|variable| variable.index == index)
    }

    /// The JSON of the table and the field of each `lookup`, where those are constants.
    #[cfg(feature = "pipeline")]
    pub(crate) fn lookups(&self) -> &[[Option<String>; 2]] {
        &self.0.lookups
    }

    /// Says, for people, which parts of the filter run on which tier.
    pub fn explain(&self) -> String {
        explain(&self.0.root, &self.0.source)
    }

    fn run_on(
        &self,
        input: Input<'_>,
        variables: &[Input<'_>],
        output: &mut Output,
    ) -> Result<(), RunError> {
        let program = &*self.0;
        self.with_machine(|machine, layouts| {
            let input = match input {
                Input::Json(json) => Value::parse_by(&mut layouts.own, json, program.limits.depth)
                    .map_err(|error| RunError::input(error, json, None, &program.limits))?,
                _ => input.load(None, &program.limits)?,
            };
            program.guarded(machine, variables, output, |output| {
                let direct = input.place().and_then(|(document, at)| {
                    let step = machine.last_step(&program.root, document, at)?;
                    program.write_step(machine, step, document, output)
                });
                direct.map_or_else(|| program.run_generally(machine, input, output), Ok)
            })
        })
    }

    /// Gives `run` this thread's slots for the filter, and its layouts.
    #[inline(always)]
    pub(super) fn with_machine<T>(&self, run: impl FnOnce(&Machine, &mut Layouts) -> T) -> T {
        let program = &*self.0;
        MACHINES.with_borrow_mut(|machines| {
            let known =
                machines.iter().position(|(owner, ..)| std::ptr::eq(owner.as_ptr(), program));
            let position = known.unwrap_or_else(|| {
                std::hint::cold_path();
                machines.retain(|(owner, ..)| owner.strong_count() > 0);
                machines.push((Arc::downgrade(&self.0), program.machine(), program.layouts()));
                machines.len() - 1
            });
            let (_, machine, layouts) = &mut machines[position];
            run(machine, layouts)
        })
    }
}

impl Program {
    #[inline(never)]
    fn machine(&self) -> Machine {
        let load = |json: &String| match json.parse() {
            // A computed zero is negated to -0, and a literal one is not.
            Ok(integer) if integer != 0 || json == "0" && !self.negates => Value::Integer(integer),
            _ => Value::parse(json.as_bytes(), usize::MAX).unwrap_or_default(),
        };
        let values = self.constants.iter().map(|json| json.as_ref().map(load).unwrap_or_default());
        let hints = vec![Default::default(); self.constants.len()];
        Machine { slots: values.map(RefCell::new).collect(), hints }
    }

    #[inline(never)]
    fn layouts(&self) -> Layouts {
        Layouts {
            own: Layout::of_parts(self.root.reads(&Wanted::All)),
            #[cfg(feature = "pipeline")]
            shared: Layout::default(),
        }
    }

    #[inline]
    fn set_variables(&self, machine: &Machine, values: &[Input<'_>]) -> Result<(), RunError> {
        for Variable { name, index, slot } in &self.variables {
            if let Some(value) = values.get(*index) {
                machine.slots[*slot].replace(value.load(Some(name), &self.limits)?);
            }
        }
        Ok(())
    }

    /// Drops what an unwind left in the slots.
    fn clear_bindings(&self, machine: &Machine) {
        let slots = machine.slots.iter().zip(&self.constants);
        slots.filter(|(_, constant)| constant.is_none()).for_each(|(slot, _)| drop(slot.take()));
    }

    /// Calls `run` under the limits, with the variables set. If it fails, `output` is left as it was.
    #[inline(always)]
    pub(super) fn guarded<T>(
        &self,
        machine: &Machine,
        variables: &[Input<'_>],
        output: &mut Output,
        run: impl FnOnce(&mut Output) -> Outcome<T>,
    ) -> Result<T, RunError> {
        let results = output.len();
        let outcome = self.set_variables(machine, variables).and_then(|()| {
            let run = || run(output).map_err(|stop| self.failure(stop));
            limits::guarded(&self.limits, run).unwrap_or_else(|exceeded| {
                self.clear_bindings(machine);
                Err(RunError::limit(exceeded, &self.limits))
            })
        });
        self.variables.iter().for_each(|it| drop(machine.slots[it.slot].take()));
        outcome.inspect_err(|_| output.truncate(results))
    }

    /// Ends a run by the fast path, if that applies.
    #[inline(always)]
    pub(super) fn write_step(
        &self,
        machine: &Machine,
        step: LastStep<'_>,
        document: &Document,
        Output { bytes, ends }: &mut Output,
    ) -> Option<()> {
        let start = bytes.len();
        let mut sink = Bounded { most: start.saturating_add(self.limits.size), bytes };
        match machine.write_step(step, document, (0, self.raw_output), &mut sink) {
            Some(written @ (Written::Json | Written::Text)) if self.limits.results > 0 => {
                sink.has_room();
                ends.push((bytes.len(), written == Written::Text));
                Some(())
            }
            other => {
                bytes.truncate(start);
                (other == Some(Written::Nothing)).then_some(())
            }
        }
    }

    /// For an input on which the fast path has given up.
    pub(super) fn run_generally(
        &self,
        machine: &Machine,
        input: Value,
        Output { bytes, ends }: &mut Output,
    ) -> Outcome<()> {
        let most_results = ends.len().saturating_add(self.limits.results);
        let mut sink = Bounded { most: bytes.len().saturating_add(self.limits.size), bytes };
        machine.each_last_step(&self.root, input, &mut |node, input| {
            let start = sink.bytes.len();
            let written = match (self.raw_output, self.root.single) {
                (true, true) => machine.construct_raw(node, input, &mut sink),
                (true, false) => machine.write_raw(node, input, &mut sink),
                (false, true) => machine.construct(node, &input, 0, &mut sink).map(|()| false),
                (false, false) => machine.write(node, &input, 0, &mut sink).map(|()| false),
            };
            let is_raw = written.inspect_err(|_| sink.bytes.truncate(start))?;
            sink.has_room();
            if ends.len() >= most_results {
                Exceeded::Results.raise();
            }
            ends.push((sink.bytes.len(), is_raw));
            Ok(())
        })
    }

    #[cold]
    fn failure(&self, stop: Stop) -> RunError {
        let Stop::Error(raised) = stop else { Exceeded::Panic.raise() };
        let mut message = String::new();
        match raised.value.as_str() {
            Some(text) => message.push_str(text),
            None => {
                value::write(&raised.value, 0, &mut message);
                message.push_str(" (not a string)");
            }
        }
        RunError::filter(&message, raised.at, &self.source)
    }
}

impl fmt::Debug for Filter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Filter").field(&self.0.source).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::jq::RunErrorKind;

    #[test]
    fn a_panic_is_an_internal_error_that_no_filter_can_catch() {
        for interpret_only in [false, true] {
            let builder = Filter::builder().interpret_only(interpret_only);
            let filter = builder.compile("., (select(. == 1) | try _panic catch 0)").unwrap();
            let mut output = Output::new();
            assert_eq!(filter.run(b"1", &mut output).unwrap_err().kind(), RunErrorKind::Internal);
            filter.run(b"2", &mut output).unwrap();
            assert_eq!(Vec::from_iter(output.iter()), [b"2"]);
        }
    }
}
