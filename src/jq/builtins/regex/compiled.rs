//! Compiling regular expressions within a bounded size. Each thread keeps those it has compiled.

use std::cell::RefCell;
use std::error::Error as _;

use fancy_regex::{CompileError, Error, Expr, RegexBuilder};
use foldhash::HashMap;

use super::automaton::Automaton;
use super::backtrack::{Backtracker, Scratch};
use super::finder::{Automata, Finder};
use super::oniguruma::{self, Mode};
use super::program::Program;
use super::tree::{self, Groups};
use super::{failure, syntax_failure, trie};
use crate::jq::limits;
use crate::jq::value::{Outcome, Value};

/// What a pattern counts for in the cache at least, since its automaton grows with use.
const USUAL_BYTES: usize = 512 << 10;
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

struct Compiled {
    options: Options,
    automata: Automata,
    program: Program,
    /// The name of each group but the first, or null.
    names: Vec<Value>,
}

#[derive(Default)]
struct Cache {
    patterns: HashMap<Box<str>, Vec<Compiled>>,
    bytes: usize,
    scratch: Scratch,
}

thread_local! {
    static CACHE: RefCell<Cache> = RefCell::default();
}

/// Gives `search` a finder of `pattern` in `subject`, and the names of its groups.
#[inline]
pub(super) fn with_finder<T>(
    pattern: &str,
    options: Options,
    subject: &str,
    search: impl FnOnce(&mut Finder<'_>, &[Value]) -> T,
) -> Outcome<T> {
    CACHE.with_borrow_mut(|cache| {
        loop {
            let known = cache.patterns.get_mut(pattern).map_or(&mut [][..], Vec::as_mut_slice);
            if let Some(compiled) = known.iter_mut().find(|compiled| compiled.options == options) {
                let Compiled { automata, program, names, .. } = compiled;
                let backtracker = Backtracker::new(program, options, subject, &mut cache.scratch);
                return Ok(search(&mut Finder::new(subject, automata, backtracker), names));
            }
            cache.add(pattern, options)?;
        }
    })
}

impl Cache {
    #[cold]
    fn add(&mut self, pattern: &str, options: Options) -> Outcome<()> {
        let compiled = compile(pattern, options)?;
        let Automata { exact, relaxed, .. } = &compiled.automata;
        let automata: usize = exact.iter().chain(relaxed).map(Automaton::bytes).sum();
        let bytes = USUAL_BYTES.max(compiled.program.bytes + automata);
        if self.bytes + bytes > CACHE_BYTES {
            *self = Self::default();
        }
        self.bytes += bytes;
        self.patterns.entry(pattern.into()).or_default().push(compiled);
        Ok(())
    }
}

fn compile(pattern: &str, options: Options) -> Outcome<Compiled> {
    if pattern.len() > MAX_PATTERN_LENGTH {
        return Err(failure("the pattern is longer than 64 KiB"));
    }
    limits::spend(8192 + 16 * pattern.len());
    let Options { extended, final_newline, .. } = options;
    let translation = oniguruma::translate(pattern, Mode { extended, final_newline });
    validate(&translation, options)?;
    let flags =
        [(options.ignore_case, "(?i)"), (options.dot_matches_newline, "(?s)"), (extended, "(?x)")];
    let flags: String =
        flags.into_iter().filter_map(|(is_set, flag)| is_set.then_some(flag)).collect();
    let mut parsed = Expr::parse_tree(&(flags + &translation)).map_err(failure)?;
    trie::share_prefixes(&mut parsed.expr);

    let program = Program::compile(&Groups::of(&parsed.expr))?;
    let is_plain = tree::is_plain(&parsed.expr);
    let plain = if is_plain { Some(parsed.expr) } else { tree::with_same_starts(&parsed.expr) };
    let plain = plain.filter(|_| !options.not_empty && !options.longest);
    let automaton = |root: &Expr| Automaton::new(&tree::parse_plain(&tree::source(root)).ok()?);
    let exact = plain.as_ref().and_then(automaton);
    let relaxed = exact.as_ref().and_then(|_| automaton(&tree::without_word_boundaries(&plain?)?));
    let automata = Automata { exact, relaxed, finds_ends: is_plain && !program.has_empty_turns };
    let mut names = vec![Value::Null; program.groups - 1];
    for (name, groups) in &parsed.named_groups {
        groups.iter().for_each(|group| names[group - 1] = name.as_str().into());
    }
    Ok(Compiled { options, automata, program, names })
}

/// Has fancy-regex check a pattern. Limits of zero stop it before it builds a matcher of its own,
/// whose work could not be counted.
fn validate(translation: &str, options: Options) -> Outcome<()> {
    let built = RegexBuilder::new(translation)
        .case_insensitive(options.ignore_case)
        .ignore_whitespace(options.extended)
        .dot_matches_new_line(options.dot_matches_newline)
        .find_not_empty(options.not_empty)
        .leftmost_longest(options.longest)
        .delegate_size_limit(0)
        .max_prog_size(0)
        .build();
    match built {
        Ok(_) => Ok(()),
        Err(Error::CompileError(error)) => match *error {
            CompileError::PatternTooComplex => Ok(()),
            CompileError::InnerError(error) if error.size_limit().is_some() => Ok(()),
            CompileError::InnerError(error) => {
                Err(syntax_failure(error.source().unwrap_or(&error)))
            }
            error => Err(failure(error)),
        },
        // Its position is one in the translation.
        Err(Error::ParseError(_, error)) => Err(failure(error)),
        Err(error) => Err(failure(error)),
    }
}
