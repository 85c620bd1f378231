//! What one record may cost, and the thread's usage so far.
//!
//! Exceeding a limit unwinds to [`guarded`]. jaq's traits have no way to return such an error,
//! and no `try` in a filter can catch an unwind.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

/// What a filter may spend on one record. Start from the default and set fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// How deeply arrays and objects may nest. The default is 512.
    pub depth: usize,
    /// Bytes of values that the filter holds at one time, and also bytes of output.
    /// The default is 128 MiB.
    pub size: usize,
    /// Units of work, each about one operation on one value. The default is 20 million.
    pub steps: u64,
    /// Results for one record. The default is one million.
    pub results: usize,
    /// Bytes of the calling thread's stack. The default of 1 MiB suits Rust's 2 MiB threads;
    /// raise it only on a thread that has that much, and 512 KiB more, to spare.
    pub stack: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { depth: 512, size: 128 << 20, steps: 20_000_000, results: 1_000_000, stack: 1 << 20 }
    }
}

/// Why a run was cut short.
#[derive(Clone, Copy, Debug)]
pub(super) enum Exceeded {
    Depth,
    Size,
    Steps,
    Results,
    Stack,
    /// A panic, which is a bug in the engine or in a crate that it uses.
    Panic,
}

impl Exceeded {
    #[cold]
    pub(super) fn raise(self) -> ! {
        // Unlike `panic!`, this does not call the panic hook, so nothing is printed.
        resume_unwind(Box::new(self))
    }

    pub(super) fn describe(self, limits: &Limits) -> String {
        let Limits { depth, size, steps, results, stack } = limits;
        match self {
            Self::Depth => format!("a value is nested deeper than the depth limit of {depth}"),
            Self::Size => format!("values grew past the size limit of {size} bytes"),
            Self::Steps => format!("the filter ran past the limit of {steps} steps"),
            Self::Results => format!("the filter went past the limit of {results} results"),
            Self::Stack => format!("recursion went past the stack limit of {stack} bytes"),
            Self::Panic => "the jq engine failed; this is a bug in kajaq".into(),
        }
    }
}

struct Usage {
    steps_left: Cell<u64>,
    held: Cell<usize>,
    most_held: Cell<usize>,
    depth: Cell<usize>,
    stack_floor: Cell<usize>,
}

thread_local! {
    static USAGE: Usage = const {
        Usage {
            steps_left: Cell::new(u64::MAX),
            held: Cell::new(0),
            most_held: Cell::new(usize::MAX),
            depth: Cell::new(usize::MAX),
            stack_floor: Cell::new(0),
        }
    };
}

/// Runs `work` under `limits`. Values that exist already do not count towards the size.
#[inline]
pub(super) fn guarded<T>(limits: &Limits, work: impl FnOnce() -> T) -> Result<T, Exceeded> {
    USAGE.with(|usage| {
        usage.steps_left.set(limits.steps);
        usage.most_held.set(usage.held.get().saturating_add(limits.size));
        usage.depth.set(limits.depth);
        usage.stack_floor.set(stack_position().saturating_sub(limits.stack));
    });
    let outcome = catch_unwind(AssertUnwindSafe(work));
    USAGE.with(|usage| {
        usage.steps_left.set(u64::MAX);
        usage.most_held.set(usize::MAX);
        usage.depth.set(usize::MAX);
        usage.stack_floor.set(0);
    });
    outcome.map_err(|payload| payload.downcast().map_or(Exceeded::Panic, |exceeded| *exceeded))
}

#[inline(always)]
fn stack_position() -> usize {
    let marker = 0u8;
    std::ptr::from_ref(&marker).addr()
}

/// Counts one step of a function that may recurse.
#[inline]
pub(super) fn enter() {
    if stack_position() < USAGE.with(|usage| usage.stack_floor.get()) {
        Exceeded::Stack.raise();
    }
    spend(1);
}

/// Counts entering a container that lies inside `depth` others.
#[inline]
pub(super) fn descend(depth: usize) {
    if depth >= max_depth() {
        Exceeded::Depth.raise();
    }
    enter();
}

#[inline]
pub(super) fn max_depth() -> usize {
    USAGE.with(|usage| usage.depth.get())
}

#[inline]
pub(super) fn spend(steps: usize) {
    USAGE.with(|usage| match usage.steps_left.get().checked_sub(steps as u64) {
        Some(left) => usage.steps_left.set(left),
        None => Exceeded::Steps.raise(),
    });
}

/// Runs `attempt`. If it fails, its work is done another way, so its steps do not count.
#[cfg(feature = "pipeline")]
#[inline]
pub(super) fn refund_on_error<T, E>(attempt: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    let before = USAGE.with(|usage| usage.steps_left.get());
    attempt().inspect_err(|_| USAGE.with(|usage| usage.steps_left.set(before)))
}

/// Counts a pass over `length` bytes of text.
#[inline]
pub(super) fn spend_on_text(length: usize) {
    spend(length / 32);
}

/// Checks that `bytes` more would fit, before they are allocated.
#[inline]
pub(super) fn admit(bytes: usize) {
    USAGE.with(|usage| {
        if usage.held.get().saturating_add(bytes) > usage.most_held.get() {
            Exceeded::Size.raise();
        }
    });
}

/// Records that a value which took `before` bytes now takes `after`.
#[inline]
pub(super) fn resize(before: usize, after: usize) {
    USAGE.with(|usage| usage.held.set(usage.held.get() - before + after));
}
