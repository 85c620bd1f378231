//! The second tier: jaq, running on our values and our builtins.
//!
//! It runs recursive functions, which it does without using the stack for tail calls.

mod print;
mod value;

use std::rc::Rc;

use jaq_core::box_iter::box_once;
use jaq_core::data::HasLut;
use jaq_core::load::{Arena, File, Loader};
use jaq_core::native::{self, Fun};
use jaq_core::{Bind, Compiler, Ctx, Cv, DataT, Exn, Lut, RunPtr, ValX, ValXs, Vars};

use super::{Machine, Node, Slot};
use crate::jq::builtins::{self, MAX_ARITY};
use crate::jq::limits;
use crate::jq::value::{Outcome, Stop, Value, modify, set_path};

/// About what jaq holds for each context that is alive, such as a branch not yet taken.
const BYTES_PER_CONTEXT: usize = 512;

/// A part of a filter that jaq runs.
pub(crate) struct Interpreted {
    values: jaq_core::Filter<Tier>,
    /// The same, wrapped in `path`.
    paths: jaq_core::Filter<Tier>,
    /// The slots that it reads, which jaq sees as global variables.
    slots: Vec<Slot>,
}

struct Tier;

impl DataT for Tier {
    type V<'a> = Value;
    type Data<'a> = Metered<'a>;
}

/// jaq copies this into every context, and asks it for the program before every term.
#[derive(Clone)]
#[expect(clippy::redundant_allocation, reason = "the `Rc` counts the contexts")]
struct Metered<'a>(Rc<&'a Lut<Tier>>);

impl<'a> HasLut<'a, Tier> for Metered<'a> {
    fn lut(&self) -> &'a Lut<Tier> {
        limits::enter();
        limits::admit(Rc::strong_count(&self.0) * BYTES_PER_CONTEXT);
        *self.0
    }
}

impl Interpreted {
    pub(super) fn compile(node: &Node) -> Option<Self> {
        let (values, slots) = print::print(node, false);
        let (paths, _) = print::print(node, true);
        let names: Vec<_> = slots.iter().map(|slot| format!("$v{slot}")).collect();
        let compile = |code: &str| {
            let arena = Arena::default();
            let modules = Loader::new([]).load(&arena, File { code, path: () }).ok()?;
            let compiler =
                Compiler::default().with_funs(jaq_core::funs().chain(native_functions()));
            compiler.with_global_vars(names.iter().map(String::as_str)).compile(modules).ok()
        };
        Some(Self { values: compile(&values)?, paths: compile(&paths)?, slots })
    }

    /// Hands `take` each result, or each result's path, until it fails.
    pub(super) fn run(
        &self,
        machine: &Machine,
        input: Value,
        as_paths: bool,
        take: &mut dyn FnMut(Outcome) -> Outcome<()>,
    ) -> Outcome<()> {
        let filter = if as_paths { &self.paths } else { &self.values };
        let variables = Vars::new(self.slots.iter().map(|&slot| machine.read(slot)));
        let context = Ctx::<Tier>::new(Metered(Rc::new(&filter.lut)), variables);
        filter.id.run((context, input)).try_for_each(|result| {
            take(result.map_err(|exception| match exception.get_err() {
                Ok(error) => Stop::raise(error.into_val()),
                Err(_) => unreachable!("labels and calls end inside the part that has them"),
            }))
        })
    }
}

/// What the printed filter calls to reach our builtins and our rules for updates.
fn native_functions() -> impl Iterator<Item = Fun<Tier>> {
    let native_functions: [(_, Box<[Bind]>, RunPtr<Tier>); 3] = [
        ("call", native::v(1 + MAX_ARITY), call),
        ("assign", native::v(2), assign),
        ("modify", [Bind::Var(()), Bind::Fun(())].into(), update),
    ];
    native_functions.into_iter().map(native::run::<Tier>)
}

fn results<'a>(outcome: Outcome) -> ValXs<'a, Value> {
    match outcome {
        Err(Stop::Empty) => Box::new(std::iter::empty()),
        outcome => box_once(value::result(outcome).map_err(Exn::from)),
    }
}

/// `call($number; $first; $second; $third)` runs the native builtin of that number.
fn call((mut context, input): Cv<'_, Tier>) -> ValXs<'_, Value> {
    let mut arguments: [Value; MAX_ARITY] = Default::default();
    arguments.iter_mut().rev().for_each(|argument| *argument = context.pop_var());
    let number = context.pop_var().as_float().unwrap_or_default() as usize;
    results((builtins::natives()[number].run)(input, &arguments))
}

/// `assign($value; $paths)`
fn assign((mut context, mut input): Cv<'_, Tier>) -> ValXs<'_, Value> {
    let (paths, value) = (context.pop_var(), context.pop_var());
    let outcome = paths.children().try_for_each(|path| set_path(&mut input, &path, value.clone()));
    results(outcome.map(|()| input))
}

/// `modify($paths; update)`
fn update<'a>((mut context, input): Cv<'a, Tier>) -> ValXs<'a, Value> {
    let (update, scope) = context.pop_fun();
    let paths = context.pop_var().into_array();
    let mut failure: Option<ValX<'a, Value>> = None;
    let outcome = modify(input, &paths, |old| match update.run((scope.clone(), old)).next() {
        Some(Ok(new)) => Ok(new),
        None => Err(Stop::Empty),
        raised => {
            failure = raised;
            Err(Stop::ENOUGH)
        }
    });
    failure.map_or_else(|| results(outcome), box_once)
}
