//! Searching one subject, with the automaton where that is quicker and else with the backtracker.

use std::ops::Range;

use super::automaton::{Automaton, Undecided};
use super::backtrack::Backtracker;
use crate::jq::limits;

/// In a subject up to this long, the backtracker alone finds groups sooner.
const SHORT: usize = 256;
const STEPS_PER_SEARCH: usize = 4;

pub(super) struct Automata {
    pub(super) exact: Option<Automaton>,
    /// That of the pattern without its word boundaries, if it has any. It finds where a match may
    /// start in a text that is not ASCII.
    pub(super) relaxed: Option<Automaton>,
    /// Otherwise the exact one only tells where the backtracker will find a match.
    pub(super) finds_ends: bool,
}

pub(super) struct Finder<'a> {
    subject: &'a str,
    exact: Option<&'a mut Automaton>,
    relaxed: Option<&'a mut Automaton>,
    finds_ends: bool,
    backtracker: Backtracker<'a>,
    /// How many more bytes the automata may read that the next search will read again. Without a
    /// bound, `<[^>]*>|<` on a row of `<` would take quadratic time.
    spare_bytes: usize,
}

impl<'a> Finder<'a> {
    #[inline]
    pub(super) fn new(
        subject: &'a str,
        automata: &'a mut Automata,
        backtracker: Backtracker<'a>,
    ) -> Self {
        let Automata { exact, relaxed, finds_ends } = automata;
        exact.iter_mut().chain(relaxed.iter_mut()).for_each(Automaton::begin_subject);
        let spare_bytes = SHORT + subject.len().saturating_mul(4);
        Self {
            subject,
            exact: exact.as_mut(),
            relaxed: relaxed.as_mut(),
            finds_ends: *finds_ends,
            backtracker,
            spare_bytes,
        }
    }

    pub(super) fn is_match(&mut self) -> bool {
        limits::spend(STEPS_PER_SEARCH);
        match self.exact.as_mut().map(|exact| exact.end(self.subject.as_bytes(), 0, true)) {
            Some(Ok(scan)) => scan.end.is_some(),
            _ => self.find_by_backtracker(0).is_some(),
        }
    }

    /// The first match from `from` on. If it is found `with_groups`, [`Self::group`] has those.
    pub(super) fn find(&mut self, from: usize, with_groups: bool) -> Option<Range<usize>> {
        limits::spend(STEPS_PER_SEARCH);
        let backtracks = with_groups || !self.finds_ends;
        if backtracks && self.subject.len() <= SHORT {
            return self.backtracker.search(from, false);
        }
        match span(self.exact.as_deref_mut(), self.subject, from, &mut self.spare_bytes) {
            Ok(Some(Range { start, end })) if backtracks => {
                let found = self.backtracker.search(start, true)?;
                self.spare_bytes = self.spare_bytes.saturating_sub(end.saturating_sub(found.end));
                Some(found)
            }
            Ok(found) => found,
            Err(Undecided) => {
                self.exact = None;
                self.find_by_backtracker(from)
            }
        }
    }

    #[inline]
    pub(super) fn group(&self, group: usize) -> Option<Range<usize>> {
        self.backtracker.group(group)
    }

    fn find_by_backtracker(&mut self, mut from: usize) -> Option<Range<usize>> {
        while let Ok(candidate) =
            span(self.relaxed.as_deref_mut(), self.subject, from, &mut self.spare_bytes)
        {
            let Range { start, end } = candidate?;
            let found = self.backtracker.search(start, true);
            let next = found.as_ref().map_or(start, |found| found.end);
            self.spare_bytes = self.spare_bytes.saturating_sub(end.saturating_sub(next));
            if found.is_some() || start == self.subject.len() {
                return found;
            }
            limits::spend(STEPS_PER_SEARCH);
            from = self.subject.ceil_char_boundary(start + 1);
        }
        self.relaxed = None;
        self.backtracker.search(from, false)
    }
}

/// The first match of an automaton, while there are `spare_bytes`.
#[inline]
fn span(
    automaton: Option<&mut Automaton>,
    subject: &str,
    from: usize,
    spare_bytes: &mut usize,
) -> Result<Option<Range<usize>>, Undecided> {
    let automaton = automaton.filter(|_| *spare_bytes > 0).ok_or(Undecided)?;
    let scan = automaton.end(subject.as_bytes(), from, false)?;
    let Some(end) = scan.end else { return Ok(None) };
    *spare_bytes = spare_bytes.saturating_sub(scan.read_to - end);
    Ok(Some(automaton.start(subject.as_bytes(), from, end)?..end))
}
