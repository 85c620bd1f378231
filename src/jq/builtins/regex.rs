//! Builtins on regular expressions.

use std::ops::Range;
use std::rc::Rc;

use fancy_regex::{Captures, Regex};

use super::compiled::{BACKTRACKING, Compiled, Options};
use super::{Native, define};
use crate::jq::limits::{self, Exceeded};
use crate::jq::value::{Arithmetic, Array, Object, Outcome, Stop, Text, Value};

pub(super) static NATIVES: &[Native] = &[
    define("test", 2, |input, given| {
        let search = Search::new(&input, given)?;
        search.attempt(|regex| regex.is_match(search.subject)).map(Value::Bool)
    }),
    define("_matches", 2, |input, given| Search::new(&input, given)?.matches()),
    define("_captures", 2, |input, given| Search::new(&input, given)?.captures()),
    define("_scan", 2, |input, given| Search::new(&input, given)?.scan()),
    define("_gaps", 2, |input, given| {
        let mut gaps = Array::new();
        Search::new(&input, given)?.for_each_gap(|gap, _| gaps.push(gap.into()))?;
        Ok(Value::Array(gaps))
    }),
    define("_replace", 3, |input, given| {
        let (mut text, replacement) = (Text::new(), given[2].as_str().unwrap_or_default());
        Search::new(&input, given)?.for_each_gap(|gap, is_last| {
            text.push_str(gap);
            text.push_str(if is_last { "" } else { replacement });
        })?;
        Ok(Value::String(text))
    }),
    define("_interleave", 2, |input, given| interleave(input, &given[0], &given[1])),
];

struct Search<'a> {
    subject: &'a str,
    pattern: &'a str,
    compiled: Rc<Compiled>,
    global: bool,
}

impl<'a> Search<'a> {
    /// `given` holds the pattern and the flags.
    fn new(input: &'a Value, given: &'a [Value]) -> Outcome<Self> {
        let string =
            |value: &'a Value, problem| value.as_str().ok_or_else(|| Stop::about(value, problem));
        let subject = string(input, "cannot be matched, as it is not a string")?;
        let pattern = string(&given[0], "is not a string")?;
        let flags = if given[1].is_null() { "" } else { string(&given[1], "is not a string")? };
        let final_newline = subject.ends_with('\n') && pattern.contains(['$', 'Z']);
        let (mut options, mut global) = (Options { final_newline, ..Options::default() }, false);
        for flag in flags.chars() {
            match flag {
                'g' => global = true,
                'i' => options.ignore_case = true,
                'x' => options.extended = true,
                'm' | 'p' => options.dot_matches_newline = true,
                'n' => options.not_empty = true,
                'l' => options.longest = true,
                's' => {}
                _ => {
                    return Err(Stop::message(format_args!(
                        "{flags} is not a valid modifier string"
                    )));
                }
            }
        }
        limits::spend((subject.len() + pattern.len() + flags.len()) / 16);
        let compiled = Compiled::get(pattern, options)?;
        Ok(Self { subject, pattern, compiled, global })
    }

    /// Runs one search. Only one that backtracks much pays for it, and then in steps.
    fn attempt<T>(&self, search: impl Fn(&Regex) -> fancy_regex::Result<T>) -> Outcome<T> {
        limits::spend(4);
        if let Ok(found) = search(&self.compiled.quick) {
            return Ok(found);
        }
        limits::spend(BACKTRACKING[1] / 50);
        let full_backtracking = self.compiled.full_backtracking(self.pattern)?;
        Ok(search(full_backtracking).unwrap_or_else(|_| Exceeded::Backtracking.raise()))
    }

    /// With the flag `l`, where the longest of the remaining matches starts.
    fn best_start(&self, mut from: usize) -> Outcome<usize> {
        let mut best = from..from;
        while self.compiled.options.longest
            && from < self.subject.len()
            && let Some(found) = self.attempt(|regex| regex.find_from_pos(self.subject, from))?
        {
            limits::spend_on_text(found.range().len());
            from = self.subject.ceil_char_boundary(found.start() + 1);
            best = std::cmp::max_by_key(found.range(), best, Range::len);
        }
        Ok(best.start)
    }

    /// Calls `next` with each place to search from, for as long as it gives a match.
    fn repeat(&self, mut next: impl FnMut(usize) -> Outcome<Option<Range<usize>>>) -> Outcome<()> {
        let mut from = 0;
        while let Some(found) = next(self.best_start(from)?)? {
            if !self.global || (found.is_empty() && found.end == self.subject.len()) {
                break;
            }
            from = self
                .subject
                .ceil_char_boundary(found.end.max(from) + usize::from(found.is_empty()));
        }
        Ok(())
    }

    /// Gives `take` the text before each match, and then the text after the last.
    fn for_each_gap(&self, mut take: impl FnMut(&str, bool)) -> Outcome<()> {
        let mut taken = 0;
        self.repeat(|from| {
            let found = self.attempt(|regex| regex.find_from_pos(self.subject, from))?;
            Ok(found.map(|found| found.range()).inspect(|found| {
                take(&self.subject[taken..found.start.max(taken)], false);
                taken = found.end;
            }))
        })?;
        take(&self.subject[taken..], true);
        Ok(())
    }

    /// An array of what `describe` makes of each match.
    fn collect(&self, mut describe: impl FnMut(&Captures<'a, str>) -> Value) -> Outcome {
        let mut all = Array::new();
        self.repeat(|from| {
            let groups = self.attempt(|regex| regex.captures_from_pos(self.subject, from))?;
            Ok(groups.and_then(|groups| {
                all.push(describe(&groups));
                groups.get(0).map(|whole| whole.range())
            }))
        })?;
        Ok(Value::Array(all))
    }

    fn captures(&self) -> Outcome {
        self.collect(|groups| {
            let mut object = Object::new();
            for (group, name) in (1..).zip(&self.compiled.names).filter(|(_, name)| !name.is_null())
            {
                object.insert(name.clone(), text_of(groups, group));
            }
            Value::Object(object)
        })
    }

    fn scan(&self) -> Outcome {
        self.collect(|groups| match groups.len() {
            1 => text_of(groups, 0),
            count => (1..count).map(|group| text_of(groups, group)).collect(),
        })
    }

    fn matches(&self) -> Outcome {
        // Offsets count characters, and each is found from the one before.
        let (mut byte, mut characters) = (0, 0);
        let mut place = |groups: &Captures<'_, str>, group| {
            let Some(found) = groups.get(group) else {
                return [
                    ("offset", Value::Integer(-1)),
                    ("length", Value::Integer(0)),
                    ("string", Value::Null),
                ];
            };
            let between =
                self.subject[byte.min(found.start())..byte.max(found.start())].chars().count();
            characters =
                if found.start() < byte { characters - between } else { characters + between };
            byte = found.start();
            let text = found.as_str();
            [
                ("offset", characters.into()),
                ("length", text.chars().count().into()),
                ("string", text.into()),
            ]
        };
        self.collect(|groups| {
            let [offset, length, string] = place(groups, 0);
            let is_empty = |group| groups.get(group).is_none_or(|found| found.range().is_empty());
            let captures = (1..).zip(&self.compiled.names).map(|(group, name)| {
                let ([offset, length, string], name) =
                    (place(groups, group), ("name", name.clone()));
                match is_empty(group) {
                    true => Value::object([offset, string, length, name]),
                    false => Value::object([offset, length, string, name]),
                }
            });
            Value::object([offset, length, string, ("captures", captures.collect())])
        })
    }
}

fn text_of(groups: &Captures<'_, str>, group: usize) -> Value {
    groups.get(group).map_or(Value::Null, |found| found.as_str().into())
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
