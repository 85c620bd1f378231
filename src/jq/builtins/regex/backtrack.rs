//! Running a program on a subject, paying in steps for all the work.
//!
//! It remembers the choices that have failed, from one search to the next. So a plain pattern takes
//! linear time for all its matches together, and most others do too.

use std::ops::Range;

use regex_automata::util::look::LookMatcher;

use super::class::{Class, Starts, equal_but_for_case};
use super::compiled::Options;
use super::program::{Instruction, Point, Program};
use super::visited::Visited;
use crate::jq::limits;

const UNSET: usize = usize::MAX;
/// Work is counted in instructions.
const WORK_PER_STEP: usize = 3;
const MAX_UNPAID_WORK: usize = 1024;
/// Larger buffers are not kept for the next subject.
const MAX_KEPT_BYTES: usize = 1 << 20;

/// The buffers that a thread reuses.
#[derive(Default)]
pub(super) struct Scratch {
    stack: Vec<Frame>,
    slots: Vec<usize>,
    longest: Vec<usize>,
    visited: Visited,
}

/// What to do on a failure.
enum Frame {
    Resume {
        next: usize,
        at: usize,
    },
    /// Resumes one character before `at`, and so on down to `floor`.
    GiveBack {
        next: u32,
        at: usize,
        floor: usize,
    },
    Restore {
        slot: usize,
        to: usize,
    },
}

pub(super) struct Backtracker<'a> {
    program: &'a Program,
    options: Options,
    subject: &'a str,
    scratch: &'a mut Scratch,
    unpaid_work: usize,
    search_start: usize,
    match_start: usize,
    /// With the flag `l`, the end of the longest match so far.
    longest_end: Option<usize>,
    /// The end of the last match, or else the last start. Every choice tried beyond it has failed.
    last_end: usize,
}

impl<'a> Backtracker<'a> {
    #[inline]
    pub(super) fn new(
        program: &'a Program,
        options: Options,
        subject: &'a str,
        scratch: &'a mut Scratch,
    ) -> Self {
        let (unpaid_work, search_start, match_start) = (0, 0, 0);
        let (longest_end, last_end) = (None, UNSET);
        Self {
            program,
            options,
            subject,
            scratch,
            unpaid_work,
            search_start,
            match_start,
            longest_end,
            last_end,
        }
    }

    /// The first match from `from` on, or `only_there`.
    pub(super) fn search(&mut self, from: usize, only_there: bool) -> Option<Range<usize>> {
        let Scratch { stack, slots, visited, .. } = &mut *self.scratch;
        stack.clear();
        slots.clear();
        slots.resize(self.program.slots, UNSET);
        if from < self.last_end || from >= visited.reach {
            visited.reset(self.program.points, from);
        } else {
            visited.forget(from, from + 1);
        }
        (self.search_start, self.match_start, self.longest_end) = (from, from, None);
        self.unpaid_work += self.program.slots;
        let end = self.try_each_start(from, only_there || self.program.is_anchored);
        self.pay();
        self.last_end = end.unwrap_or(self.match_start);
        // `\K` has set the first slot, if anything has.
        let kept = Some(self.scratch.slots[0]).filter(|&kept| kept != UNSET);
        end.map(|end| kept.unwrap_or(self.match_start).min(end)..end)
    }

    /// A group of the last match, from 1.
    #[inline]
    pub(super) fn group(&self, group: usize) -> Option<Range<usize>> {
        let (start, end) = (self.scratch.slots[group * 2], self.scratch.slots[group * 2 + 1]);
        (end != UNSET).then_some(start..end)
    }

    fn try_each_start(&mut self, mut start: usize, only_there: bool) -> Option<usize> {
        let starts = &self.program.starts;
        loop {
            if *starts != Starts::ANY && !only_there {
                let rest = &self.subject.as_bytes()[start..];
                let skipped = rest.iter().position(|&byte| starts.admits(byte));
                self.unpaid_work += skipped.unwrap_or(rest.len()) / 4;
                start += skipped?;
            }
            self.match_start = start;
            self.scratch.visited.pass(start);
            if let Some(end) = self.run(1, start) {
                return Some(end);
            }
            if self.longest_end.is_some() {
                std::mem::swap(&mut self.scratch.slots, &mut self.scratch.longest);
                return self.longest_end;
            }
            if only_there || start == self.subject.len() {
                return None;
            }
            start = self.subject.ceil_char_boundary(start + 1);
        }
    }

    /// Runs from the instruction `next` to the end of the program or of the scope.
    fn run(&mut self, mut next: usize, mut at: usize) -> Option<usize> {
        let (program, subject, base) = (self.program, self.subject, self.scratch.stack.len());
        loop {
            self.unpaid_work += 1;
            if self.unpaid_work > MAX_UNPAID_WORK {
                self.pay();
            }
            let instruction = &program.code[next];
            next += 1;
            let stays = |holds: bool| holds.then_some(at);
            let moved_to = match *instruction {
                Instruction::Fail => None,
                Instruction::Match if self.accepts(at) => return Some(at),
                Instruction::Match => None,
                Instruction::Return => return Some(at),
                Instruction::Character(class) => program.classes[class].after(subject, at),
                Instruction::CharacterBefore(class) => program.classes[class].before(subject, at),
                Instruction::Run { class, least, most, point } => {
                    self.take_run(&program.classes[class], [least, most], point, next, at)
                }
                Instruction::Look(look) => {
                    self.unpaid_work += 1;
                    stays(LookMatcher::new().matches(look, subject.as_bytes(), at))
                }
                Instruction::SearchStart => stays(at == self.search_start),
                Instruction::Back(count) => {
                    self.unpaid_work += count.min(at);
                    (0..count)
                        .try_fold(at, |at, _| Some(subject.floor_char_boundary(at.checked_sub(1)?)))
                }
                Instruction::Jump(target) => {
                    next = target;
                    continue;
                }
                Instruction::Fork { point, .. }
                | Instruction::Alternative { point, .. }
                | Instruction::Switch { point, .. }
                    if !self.is_untried(point, at) =>
                {
                    None
                }
                Instruction::Fork { first, second, .. } => {
                    self.scratch.stack.push(Frame::Resume { next: second, at });
                    next = first;
                    continue;
                }
                Instruction::Alternative { .. } => {
                    next = self.choose(next - 1, at);
                    continue;
                }
                Instruction::Switch { ref branches, .. } => {
                    self.unpaid_work += 1;
                    let branch = subject[at..].chars().next().and_then(|character| {
                        branches.binary_search_by_key(&character, |branch| branch.0).ok()
                    });
                    next = branch.map_or(next, |branch| branches[branch].1);
                    stays(branch.is_some())
                }
                Instruction::Save(slot) => {
                    self.set(slot, at);
                    continue;
                }
                Instruction::Close { group, opened } => {
                    let opened = self.scratch.slots[opened];
                    self.set(group * 2, opened.min(at));
                    self.set(group * 2 + 1, opened.max(at));
                    continue;
                }
                Instruction::LeaveIfEmpty { began, exit } => {
                    next = if self.scratch.slots[began] == at { exit } else { next };
                    continue;
                }
                Instruction::Backreference { group, ignore_case, backward } => {
                    self.take_again(group, ignore_case, backward, at)
                }
                Instruction::IsSet(group) => stays(self.group(group).is_some()),
                Instruction::IsAt(slot) => stays(self.scratch.slots[slot] == at),
                Instruction::Scope { matched, failed, advances } => {
                    let end = self.run_scope(next, at);
                    next = if end.is_some() { matched } else { failed };
                    end.filter(|_| advances).or(Some(at))
                }
            };
            match moved_to {
                Some(moved_to) => at = moved_to,
                None => (next, at) = self.backtrack(base)?,
            }
        }
    }

    /// The instruction and the place of the last open choice above `base`.
    #[inline(always)]
    fn backtrack(&mut self, base: usize) -> Option<(usize, usize)> {
        let Scratch { stack, slots, .. } = &mut *self.scratch;
        while stack.len() > base {
            match stack.pop()? {
                Frame::Resume { next, at } => return Some((next, at)),
                Frame::GiveBack { next, at, floor } => {
                    let at = self.subject.floor_char_boundary(at - 1);
                    if at > floor {
                        stack.push(Frame::GiveBack { next, at, floor });
                    }
                    self.unpaid_work += 1;
                    return Some((next as usize, at));
                }
                Frame::Restore { slot, to } => slots[slot] = to,
            }
        }
        None
    }

    /// Whether a match that ends here is the result.
    #[inline]
    fn accepts(&mut self, end: usize) -> bool {
        if self.options.not_empty && end == self.match_start {
            return false;
        }
        if self.options.longest && Some(end) > self.longest_end {
            self.unpaid_work += self.program.slots / 8;
            self.scratch.longest.clone_from(&self.scratch.slots);
            self.longest_end = Some(end);
        }
        !self.options.longest
    }

    #[inline(always)]
    fn is_untried(&mut self, point: Option<Point>, at: usize) -> bool {
        point.is_none_or(|Point { mut number, turns: [outermost, mut turn] }| {
            while turn > outermost && self.scratch.slots[turn as usize - 1] == at {
                (turn, number) = (turn - 1, number + 1);
                self.unpaid_work += 1;
            }
            self.scratch.visited.insert(number, at)
        })
    }

    #[inline(always)]
    fn take_run(
        &mut self,
        class: &Class,
        [least, most]: [usize; 2],
        point: Option<Point>,
        next: usize,
        start: usize,
    ) -> Option<usize> {
        let subject = self.subject;
        let mut floor = start;
        for _ in 0..least {
            self.unpaid_work += 1;
            floor = class.after(subject, floor)?;
        }
        if !self.is_untried(point, floor) {
            return None;
        }
        // Without a bound, a run that comes to a place is no different from one that starts there.
        let point = point.filter(|_| most == usize::MAX);
        let (mut at, mut count) = (floor, least);
        while count < most
            && let Some(after) = class.after(subject, at)
            && self.is_untried(point, after)
        {
            (at, count) = (after, count + 1);
        }
        self.unpaid_work += (at - floor) / 2;
        if at > floor {
            self.scratch.stack.push(Frame::GiveBack { next: next as u32, at, floor });
        }
        Some(at)
    }

    /// The start of the first alternative, from the instruction `choice` on, that is worth trying.
    #[inline(always)]
    fn choose(&mut self, mut choice: usize, at: usize) -> usize {
        let byte = self.subject.as_bytes().get(at).copied().unwrap_or(u8::MAX);
        let mut skipped = 0;
        // The last alternative may begin with a choice of its own, whose point must be visited.
        while let Instruction::Alternative { starts, next, point } = &self.program.code[choice]
            && (skipped == 0 || point.is_none())
        {
            if starts.admits(byte) {
                self.scratch.stack.push(Frame::Resume { next: *next, at });
                choice += 1;
                break;
            }
            (choice, skipped) = (*next, skipped + 1);
        }
        self.unpaid_work += skipped / 2;
        choice
    }

    #[inline(always)]
    fn set(&mut self, slot: usize, at: usize) {
        let to = std::mem::replace(&mut self.scratch.slots[slot], at);
        self.scratch.stack.push(Frame::Restore { slot, to });
    }

    /// Takes the text of a group once more.
    fn take_again(
        &mut self,
        group: usize,
        ignore_case: bool,
        backward: bool,
        at: usize,
    ) -> Option<usize> {
        let (wanted, (before, after)) =
            (&self.subject[self.group(group)?], self.subject.split_at(at));
        let mut length = 0;
        let mut is_next = |wanted: char, found: Option<char>| {
            self.unpaid_work += if ignore_case && !wanted.is_ascii() { 16 } else { 1 };
            length += found.map_or(0, char::len_utf8);
            found.is_some_and(|it| it == wanted || (ignore_case && equal_but_for_case(it, wanted)))
        };
        if backward {
            let mut found = before.chars();
            wanted.chars().rev().all(|it| is_next(it, found.next_back())).then(|| at - length)
        } else {
            let mut found = after.chars();
            wanted.chars().all(|it| is_next(it, found.next())).then(|| at + length)
        }
    }

    #[inline(never)]
    fn run_scope(&mut self, body: usize, at: usize) -> Option<usize> {
        limits::enter();
        let base = self.scratch.stack.len();
        let outer_reach = std::mem::take(&mut self.scratch.visited.reach);
        let end = self.run(body, at);
        let Scratch { stack, visited, .. } = &mut *self.scratch;
        if end.is_some() {
            // Not all of the choices that it tried have failed, and a look-behind visits none.
            visited.forget(at, visited.reach);
            self.unpaid_work += stack.len() - base;
            stack
                .extract_if(base.., |frame| !matches!(frame, Frame::Restore { .. }))
                .for_each(drop);
        }
        visited.reach = visited.reach.max(outer_reach);
        end
    }

    #[inline]
    fn pay(&mut self) {
        limits::spend(std::mem::take(&mut self.unpaid_work) / WORK_PER_STEP);
        limits::admit(size_of_val(&self.scratch.stack[..]));
    }
}

impl Drop for Backtracker<'_> {
    #[inline]
    fn drop(&mut self) {
        let Scratch { stack, visited, .. } = &*self.scratch;
        if stack.capacity() * size_of::<Frame>() + visited.allocated_bytes() > MAX_KEPT_BYTES {
            *self.scratch = Scratch::default();
        }
    }
}
