//! Builtins on regular expressions.
//!
//! fancy-regex parses a pattern. It is matched by lazy DFAs if it is plain, and by a backtracker
//! otherwise and for its groups. Both pay in steps for what they do, so the step limit ends any search.

mod automaton;
mod backtrack;
mod class;
mod compiled;
mod finder;
mod oniguruma;
mod program;
mod tree;
mod trie;
mod visited;

use std::fmt::Display;
use std::ops::Range;

use self::compiled::{Options, with_finder};
use self::finder::Finder;
use super::{Native, define};
use crate::jq::limits;
use crate::jq::value::{Arithmetic, Array, Object, Outcome, Stop, Value};

pub(super) static NATIVES: &[Native] = &[
    define("test", 2, |input, given| search(&input, given, |it| it.finder.is_match().into())),
    define("_matches", 2, |input, given| search(&input, given, |it| it.matches())),
    define("_captures", 2, |input, given| {
        search(&input, given, |it| it.collect(|it, _| it.named_groups()))
    }),
    define("_scan", 2, |input, given| search(&input, given, |it| it.scan())),
    define("_gaps", 2, |input, given| {
        let mut gaps = Array::new();
        search(&input, given, |it| it.for_each_gap(|gap, _| gaps.push(gap.into())))?;
        Ok(Value::Array(gaps))
    }),
    define("_replace", 3, |input, given| {
        search(&input, given, |it| it.replace(given[2].as_str().unwrap_or_default()))
    }),
    define("_interleave", 2, |input, given| interleave(input, &given[0], &given[1])),
];

struct Search<'a, 'f> {
    subject: &'a str,
    finder: &'a mut Finder<'f>,
    /// The name of each group but the first, or null.
    names: &'a [Value],
    global: bool,
    longest: bool,
}

/// `given` holds the pattern and the flags.
fn search<'a, T>(
    input: &'a Value,
    given: &'a [Value],
    work: impl FnOnce(&mut Search<'_, '_>) -> T,
) -> Outcome<T> {
    let string =
        |value: &'a Value, problem| value.as_str().ok_or_else(|| Stop::about(value, problem));
    let subject = string(input, "cannot be matched, as it is not a string")?;
    let pattern = string(&given[0], "is not a string")?;
    let flags = if given[1].is_null() { "" } else { string(&given[1], "is not a string")? };
    let (options, global) = read_flags(flags)?;
    let final_newline = subject.ends_with('\n') && pattern.contains(['$', 'Z']);
    limits::spend((pattern.len() + flags.len()) / 16);
    with_finder(pattern, Options { final_newline, ..options }, subject, |finder, names| {
        work(&mut Search { subject, finder, names, global, longest: options.longest })
    })
}

/// The options, and whether the search is global.
fn read_flags(flags: &str) -> Outcome<(Options, bool)> {
    let (mut options, mut global) = (Options::default(), false);
    for flag in flags.bytes() {
        match flag {
            b'g' => global = true,
            b'i' => options.ignore_case = true,
            b'x' => options.extended = true,
            b'm' | b'p' => options.dot_matches_newline = true,
            b'n' => options.not_empty = true,
            b'l' => options.longest = true,
            b's' => {}
            _ => return Err(Stop::message(format_args!("{flags} is not a valid modifier string"))),
        }
    }
    Ok((options, global))
}

impl Search<'_, '_> {
    /// The next match from `from` on: the first, or with the flag `l` the longest.
    fn next(&mut self, mut from: usize, with_groups: bool) -> Option<Range<usize>> {
        let mut best = from..from;
        while self.longest
            && from < self.subject.len()
            && let Some(found) = self.finder.find(from, false)
        {
            from = self.subject.ceil_char_boundary(found.start + 1);
            best = std::cmp::max_by_key(found, best, Range::len);
        }
        self.finder.find(best.start, with_groups && !self.names.is_empty())
    }

    fn for_each_match(&mut self, with_groups: bool, mut take: impl FnMut(&Self, Range<usize>)) {
        let mut from = 0;
        while let Some(found) = self.next(from, with_groups) {
            take(self, found.clone());
            if !self.global || (found.is_empty() && found.end == self.subject.len()) {
                break;
            }
            from = self
                .subject
                .ceil_char_boundary(found.end.max(from) + usize::from(found.is_empty()));
        }
    }

    /// Gives `take` the text before each match, and then the text after the last.
    fn for_each_gap(&mut self, mut take: impl FnMut(&str, bool)) {
        let mut taken = 0;
        self.for_each_match(false, |search, found| {
            take(&search.subject[taken..found.start.max(taken)], false);
            taken = found.end;
        });
        take(&self.subject[taken..], true);
    }

    fn replace(&mut self, replacement: &str) -> Value {
        Value::text(|text| {
            self.for_each_gap(|gap, is_last| {
                text.push_str(gap);
                text.push_str(if is_last { "" } else { replacement });
                limits::admit(text.len());
            });
        })
    }

    /// An array of what `describe` makes of each match.
    fn collect(&mut self, mut describe: impl FnMut(&Self, Range<usize>) -> Value) -> Value {
        let mut all = Array::new();
        self.for_each_match(true, |search, found| all.push(describe(search, found)));
        Value::Array(all)
    }

    fn text_of(&self, group: usize) -> Value {
        self.finder.group(group).map_or(Value::Null, |found| self.subject[found].into())
    }

    fn named_groups(&self) -> Value {
        Value::Object(Object::build(|object| {
            for (group, name) in (1..).zip(self.names).filter(|(_, name)| !name.is_null()) {
                *object.entry(name.clone()) = self.text_of(group);
            }
        }))
    }

    fn scan(&mut self) -> Value {
        self.collect(|search, found| match search.names.len() {
            0 => search.subject[found].into(),
            count => (1..=count).map(|group| search.text_of(group)).collect(),
        })
    }

    fn matches(&mut self) -> Value {
        // Offsets count characters, and each is found from the one before.
        let (subject, mut byte, mut characters) = (self.subject, 0_usize, 0);
        let mut place = |found: Option<Range<usize>>| {
            let Some(found) = found else {
                return [
                    ("offset", Value::Integer(-1)),
                    ("length", Value::Integer(0)),
                    ("string", Value::Null),
                ];
            };
            limits::spend(byte.abs_diff(found.start) / 256);
            let between = subject[byte.min(found.start)..byte.max(found.start)].chars().count();
            characters =
                if found.start < byte { characters - between } else { characters + between };
            byte = found.start;
            let text = &subject[found];
            [
                ("offset", characters.into()),
                ("length", text.chars().count().into()),
                ("string", text.into()),
            ]
        };
        self.collect(|search, found| {
            let [offset, length, string] = place(Some(found));
            let captures = (1..).zip(search.names).map(|(group, name)| {
                let (found, name) = (search.finder.group(group), ("name", name.clone()));
                let is_empty = found.as_ref().is_none_or(Range::is_empty);
                let [offset, length, string] = place(found);
                match is_empty {
                    true => Value::object([offset, string, length, name]),
                    false => Value::object([offset, length, string, name]),
                }
            });
            Value::object([offset, length, string, ("captures", captures.collect())])
        })
    }
}

fn failure(cause: impl Display) -> Stop {
    Stop::message(format_args!("Regex failure: {cause}"))
}

/// An error of regex-syntax, whose lines before the last quote the translation.
fn syntax_failure(error: &dyn std::error::Error) -> Stop {
    let cause = error.to_string();
    failure(cause.lines().last().unwrap_or_default().trim_start_matches("error: "))
}

fn unsupported() -> Stop {
    failure("the pattern has a construct that is not supported")
}

/// The results of `sub`: the n-th has each match's n-th replacement between the `gaps`.
fn interleave(input: Value, gaps: &Value, replacements: &Value) -> Outcome {
    let add = |left, right: &Value| Arithmetic::Add.apply(left, right);
    let mut results = Array::new();
    let mut gaps = gaps.iterate()?;
    for (choices, gap) in replacements.children().zip(&mut gaps) {
        for (position, choice) in choices.iterate()?.enumerate() {
            let piece = add(gap.clone(), &choice)?;
            results.edit(|results| {
                results.resize(results.len().max(position + 1), Value::Null);
                add(std::mem::take(&mut results[position]), &piece)
                    .map(|sum| results[position] = sum)
            })?;
        }
    }
    if results.is_empty() {
        return Ok(Value::from_iter([input]));
    }
    let tail = gaps.next().unwrap_or_default();
    results.iter().map(|result| add(result.clone(), &tail)).collect()
}
