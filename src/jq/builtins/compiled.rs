//! Compiling regular expressions within a bounded size. Each thread keeps those it has compiled.

use std::cell::{OnceCell, RefCell};
use std::error::Error as _;
use std::rc::Rc;

use fancy_regex::{CompileError, Error, Regex, RegexBuilder};
use foldhash::HashMap;

use super::oniguruma::{self, Mode};
use crate::jq::limits;
use crate::jq::value::{Outcome, Stop, Value};

/// How often one search may backtrack. Most never need more than the first, cheap allowance.
pub(super) const BACKTRACKING: [usize; 2] = [2_000, 1_000_000];
/// The size of a usual automaton, and of the largest.
const AUTOMATON_BYTES: [usize; 2] = [512 << 10, 10 << 20];
/// A pattern that backtracks is a program with an automaton for each plain stretch. They share this.
const PROGRAM_BYTES: usize = 32 << 20;
const MAX_INSTRUCTIONS: usize = 100_000;
/// A thread's cache is emptied when its patterns could take more than this.
const CACHE_BYTES: usize = 128 << 20;
const MAX_PATTERN_LENGTH: usize = 64 << 10;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Options {
    pub(super) ignore_case: bool,
    pub(super) extended: bool,
    pub(super) dot_matches_newline: bool,
    pub(super) not_empty: bool,
    pub(super) longest: bool,
    pub(super) final_newline: bool,
}

pub(super) struct Compiled {
    pub(super) options: Options,
    pub(super) quick: Regex,
    /// The same, with the full backtracking limit.
    full_backtracking: OnceCell<Regex>,
    /// The name of each group but the first, or null.
    pub(super) names: Vec<Value>,
}

#[derive(Default)]
struct Cache {
    patterns: HashMap<Box<str>, Vec<Rc<Compiled>>>,
    bytes: usize,
}

thread_local! {
    static CACHE: RefCell<Cache> = RefCell::default();
}

impl Compiled {
    pub(super) fn get(pattern: &str, options: Options) -> Outcome<Rc<Self>> {
        CACHE.with_borrow_mut(|cache| cache.get(pattern, options))
    }

    pub(super) fn full_backtracking(&self, pattern: &str) -> Outcome<&Regex> {
        if let Some(full_backtracking) = self.full_backtracking.get() {
            return Ok(full_backtracking);
        }
        let (regex, _) = compile(pattern, self.options, BACKTRACKING[1])?;
        Ok(self.full_backtracking.get_or_init(|| regex))
    }
}

impl Cache {
    fn get(&mut self, pattern: &str, options: Options) -> Outcome<Rc<Compiled>> {
        let mut known = self.patterns.get(pattern).into_iter().flatten();
        if let Some(compiled) = known.find(|compiled| compiled.options == options) {
            return Ok(Rc::clone(compiled));
        }
        if pattern.len() > MAX_PATTERN_LENGTH {
            return Err(failure("the pattern is longer than 64 KiB"));
        }
        let (quick, bytes) = compile(pattern, options, BACKTRACKING[0])?;
        if self.bytes + bytes > CACHE_BYTES {
            *self = Self::default();
        }
        self.bytes += bytes;
        let names = quick
            .capture_names()
            .skip(1)
            .map(|name| name.map_or(Value::Null, Value::from))
            .collect();
        let compiled =
            Rc::new(Compiled { options, quick, full_backtracking: OnceCell::new(), names });
        self.patterns.entry(pattern.into()).or_default().push(Rc::clone(&compiled));
        Ok(compiled)
    }
}

/// The fastest form of `pattern` that fits, and about the most bytes that it takes.
fn compile(pattern: &str, options: Options, backtracking: usize) -> Outcome<(Regex, usize)> {
    let Options { extended, final_newline, .. } = options;
    let [usual, largest] = AUTOMATON_BYTES;
    let mut is_plain = true;
    for (counts, is_program, most) in [
        (false, false, usual),
        (false, false, largest),
        (false, true, usual / 8),
        (false, true, usual),
        (false, true, largest),
        (true, true, usual),
    ] {
        // A plain pattern has no program unless it counts, and no other can do without one.
        if !counts && is_program == is_plain {
            continue;
        }
        let translation = oniguruma::translate(pattern, Mode { extended, final_newline, counts });
        let automata = if is_program { translation.large_parts.max(1) } else { 1 };
        let each = most.min(PROGRAM_BYTES / automata);
        limits::spend(each * automata / 32);
        let built = RegexBuilder::new(&translation.text)
            .case_insensitive(options.ignore_case)
            .ignore_whitespace(extended)
            .dot_matches_new_line(options.dot_matches_newline)
            .find_not_empty(options.not_empty)
            .leftmost_longest(options.longest)
            .backtrack_limit(backtracking)
            .delegate_size_limit(each)
            .max_prog_size(if is_program { MAX_INSTRUCTIONS } else { 0 })
            .build();
        match built {
            Ok(regex) => return Ok((regex, each * automata)),
            Err(Error::CompileError(error)) => match *error {
                CompileError::PatternTooComplex => is_plain = false,
                CompileError::InnerError(error) if error.size_limit().is_some() => {}
                CompileError::InnerError(error) => {
                    // The lines before the last quote the translation.
                    let cause = error.source().unwrap_or(&error).to_string();
                    let cause = cause.lines().last().unwrap_or_default();
                    return Err(failure(cause.trim_start_matches("error: ")));
                }
                error => return Err(failure(error)),
            },
            // Its position is one in the translation.
            Err(Error::ParseError(_, error)) => return Err(failure(error)),
            Err(error) => return Err(failure(error)),
        }
    }
    Err(failure("the pattern takes more than 32 MiB once compiled"))
}

fn failure(cause: impl std::fmt::Display) -> Stop {
    Stop::message(format_args!("Regex failure: {cause}"))
}
