//! A pattern as instructions for the [backtracker](super::backtrack).

use fancy_regex::{Absent, BacktrackingControlVerb, Expr, LookAround};
use foldhash::HashMap;
use regex_automata::util::look::Look;

use super::class::{Class, Starts};
use super::tree::{self, Groups, is_plain};
use super::{failure, trie, unsupported};
use crate::jq::limits;
use crate::jq::value::Outcome;

const MAX_BYTES: usize = 32 << 20;
/// A group that calls itself is copied this often, and fails beyond that.
const MAX_CALL_DEPTH: usize = 19;
/// Every program has [`Instruction::Fail`] here, and starts after it.
const FAIL: usize = 0;
/// Fewer alternatives are tried sooner one by one than by a [`Instruction::Switch`].
const MIN_BRANCHES: usize = 4;

pub(super) struct Program {
    pub(super) code: Vec<Instruction>,
    pub(super) classes: Vec<Class>,
    /// How many there are, with the whole match. Each has two slots, which come first.
    pub(super) groups: usize,
    pub(super) slots: usize,
    pub(super) points: usize,
    pub(super) starts: Starts,
    pub(super) is_anchored: bool,
    /// Whether a turn of some loop may take nothing. That ends the loop, but not in an automaton,
    /// which may therefore end a match elsewhere.
    pub(super) has_empty_turns: bool,
    pub(super) bytes: usize,
}

/// A choice whose outcome depends only on the place in the subject, and which therefore need not
/// be tried there twice.
#[derive(Clone, Copy)]
pub(super) struct Point {
    pub(super) number: u32,
    /// The slots from the outermost enclosing turn that may take nothing to the innermost. The
    /// outcome depends on how many have taken nothing so far, so each count has a number of its own.
    pub(super) turns: [u32; 2],
}

pub(super) enum Instruction {
    Fail,
    /// Ends the program.
    Match,
    /// Ends the body of a scope.
    Return,
    Character(usize),
    CharacterBefore(usize),
    /// Takes as many members of a class as it may, and gives them back one by one.
    Run {
        class: usize,
        least: usize,
        most: usize,
        point: Option<Point>,
    },
    Look(Look),
    SearchStart,
    /// Goes back a number of characters.
    Back(usize),
    Jump(usize),
    Fork {
        first: usize,
        second: usize,
        point: Option<Point>,
    },
    /// Tries what follows if the next byte can start it, and otherwise `next`.
    Alternative {
        starts: Starts,
        next: usize,
        point: Option<Point>,
    },
    /// Goes on at the address for the next character. The branches are sorted by character.
    Switch {
        branches: Box<[(char, usize)]>,
        point: Option<Point>,
    },
    /// Notes the place in a slot.
    Save(usize),
    /// Sets a group, from the place in the slot `opened` to here.
    Close {
        group: usize,
        opened: usize,
    },
    /// Leaves a loop if its turn, which began at the place in a slot, took nothing.
    LeaveIfEmpty {
        began: usize,
        exit: usize,
    },
    Backreference {
        group: usize,
        ignore_case: bool,
        backward: bool,
    },
    IsSet(usize),
    /// Holds at the place in a slot.
    IsAt(usize),
    /// Runs the body that follows to its first match, and never backtracks into it.
    Scope {
        matched: usize,
        failed: usize,
        advances: bool,
    },
}

/// Where in the pattern a part lies.
#[derive(Clone, Copy, Default)]
struct Place {
    /// Only plain parts follow, to the end of the pattern or of the scope.
    is_last: bool,
    /// Its choices get points.
    remembers: bool,
    /// Only one way leads here, from a point, so a list of alternatives needs none of its own.
    follows_point: bool,
    /// As in [`Point`].
    turns: [u32; 2],
    in_look_behind: bool,
    backward: bool,
    /// The first slot that no enclosing part uses.
    free_slot: usize,
}

struct Compiler<'a> {
    program: Program,
    groups: &'a Groups<'a>,
    known_classes: HashMap<String, usize>,
    calls: Vec<usize>,
}

impl Program {
    pub(super) fn compile(groups: &Groups<'_>) -> Outcome<Self> {
        let (root, slots) = (groups.root(), groups.count() * 2);
        let program = Self {
            code: vec![Instruction::Fail],
            classes: Vec::new(),
            groups: groups.count(),
            slots,
            points: 0,
            starts: Starts::ANY,
            is_anchored: false,
            has_empty_turns: false,
            bytes: 0,
        };
        let mut compiler =
            Compiler { program, groups, known_classes: HashMap::default(), calls: Vec::new() };
        let remembers = !tree::looks_at_history(root);
        compiler
            .part(root, Place { is_last: true, remembers, free_slot: slots, ..Place::default() })?;
        compiler.add(Instruction::Match)?;
        let starts = compiler.guard(root)?;
        let first =
            compiler.program.code[1..].iter().find(|it| !matches!(it, Instruction::Save(_)));
        let is_anchored = matches!(first, Some(Instruction::Look(Look::Start)));
        Ok(Self { starts, is_anchored, ..compiler.program })
    }
}

impl Compiler<'_> {
    fn part(&mut self, part: &Expr, mut place: Place) -> Outcome<()> {
        limits::enter();
        place.remembers =
            place.remembers || (place.is_last && !place.in_look_behind && is_plain(part));
        place.follows_point &= matches!(part, Expr::Concat(_) | Expr::Alt(_));
        let Place { backward, .. } = place;
        let instruction = match part {
            Expr::Empty | Expr::DefineGroup { .. } => return Ok(()),
            Expr::Concat(parts) => return self.sequence(parts, place),
            Expr::Alt(parts) if self.class(part)?.is_none() => {
                return self.alternatives(parts, place);
            }
            Expr::Group(body) => return self.group(self.groups.number_of(body), body, place),
            Expr::SubroutineCall(group) => return self.call(*group, place),
            Expr::Repeat { child, lo, hi, greedy } => {
                return self.repeat(child, [*lo, *hi], *greedy, place);
            }
            Expr::LookAround(body, kind) => return self.look_around(body, *kind, place),
            Expr::AtomicGroup(body) => {
                return self.scope(true, place, |this, place| this.part(body, place)).map(drop);
            }
            Expr::Conditional { condition, true_branch, false_branch } => {
                return self.conditional([condition, true_branch, false_branch], place);
            }
            Expr::GeneralNewline { .. } => return self.part(&tree::line_break(), place),
            Expr::Absent(Absent::Repeater(body)) => return self.part(&tree::up_to(body), place),
            Expr::Assertion(assertion) => {
                Instruction::Look(tree::look(*assertion).ok_or_else(unsupported)?)
            }
            Expr::Backref { group, casei } => {
                Instruction::Backreference { group: *group, ignore_case: *casei, backward }
            }
            Expr::BackrefExistsCondition { group, relative_recursion_level: None } => {
                Instruction::IsSet(*group)
            }
            Expr::KeepOut => Instruction::Save(0),
            Expr::ContinueFromPreviousMatchEnd => Instruction::SearchStart,
            Expr::BacktrackingControlVerb(BacktrackingControlVerb::Fail) => Instruction::Fail,
            _ => match self.class(part)?.ok_or_else(unsupported)? {
                class if backward => Instruction::CharacterBefore(class),
                class => Instruction::Character(class),
            },
        };
        self.add(instruction).map(drop)
    }

    fn sequence(&mut self, parts: &[Expr], mut place: Place) -> Outcome<()> {
        if place.backward {
            return parts.iter().rev().try_for_each(|part| self.part(part, place));
        }
        let last = parts.iter().rposition(|part| !is_plain(part)).unwrap_or(0);
        parts.iter().enumerate().try_for_each(|(position, part)| {
            self.part(part, Place { is_last: place.is_last && position >= last, ..place })?;
            place.follows_point &= matches!(part, Expr::Literal { .. } | Expr::Assertion(_));
            Ok(())
        })
    }

    fn alternatives(&mut self, parts: &[Expr], place: Place) -> Outcome<()> {
        let Some((last, others)) = parts.split_last() else { return Ok(()) };
        let mut point = if place.follows_point { None } else { self.point(place) };
        let place = Place { follows_point: place.remembers, ..place };
        if !place.backward
            && parts.len() >= MIN_BRANCHES
            && let Some(branches) = trie::branches(parts)
        {
            return self.switch(parts, branches, point, place);
        }
        let mut exits = Vec::new();
        for part in others {
            let choice = self.reserve()?;
            self.part(part, place)?;
            exits.push(self.reserve()?);
            let starts = if place.backward { Starts::ANY } else { self.guard(part)? };
            self.program.code[choice] =
                Instruction::Alternative { starts, next: self.here(), point: point.take() };
        }
        self.part(last, place)?;
        exits.into_iter().for_each(|exit| self.program.code[exit] = Instruction::Jump(self.here()));
        Ok(())
    }

    /// `branches` gives the position of the part for each character.
    fn switch(
        &mut self,
        parts: &[Expr],
        branches: Vec<(char, usize)>,
        point: Option<Point>,
        place: Place,
    ) -> Outcome<()> {
        self.grow(size_of_val(&branches[..]))?;
        let (switch, mut starts, mut exits) = (self.reserve()?, Vec::new(), Vec::new());
        for part in parts {
            starts.push(self.here());
            self.part(part, place)?;
            exits.push(self.reserve()?);
        }
        let branches = branches.into_iter().map(|(first, part)| (first, starts[part])).collect();
        self.program.code[switch] = Instruction::Switch { branches, point };
        exits.into_iter().for_each(|exit| self.program.code[exit] = Instruction::Jump(self.here()));
        Ok(())
    }

    fn group(&mut self, group: usize, body: &Expr, mut place: Place) -> Outcome<()> {
        let opened = self.save(&mut place)?;
        self.part(body, place)?;
        self.add(Instruction::Close { group, opened }).map(drop)
    }

    fn call(&mut self, group: usize, place: Place) -> Outcome<()> {
        if self.calls.iter().filter(|&&called| called == group).count() >= MAX_CALL_DEPTH {
            return self.add(Instruction::Fail).map(drop);
        }
        let body = self.groups.body(group).ok_or_else(|| failure("a call to an unknown group"))?;
        self.calls.push(group);
        if group == 0 { self.part(body, place) } else { self.group(group, body, place) }?;
        self.calls.pop();
        Ok(())
    }

    fn repeat(
        &mut self,
        body: &Expr,
        [least, most]: [usize; 2],
        greedy: bool,
        place: Place,
    ) -> Outcome<()> {
        if !place.backward
            && (greedy || least >= most)
            && let Some(class) = self.class(body)?
        {
            let point = if least < most { self.point(place) } else { None };
            return self.add(Instruction::Run { class, least, most, point }).map(drop);
        }
        let place = Place { is_last: false, ..place };
        let fork = |into, past, point| match greedy {
            true => Instruction::Fork { first: into, second: past, point },
            false => Instruction::Fork { first: past, second: into, point },
        };
        let is_endless = most == usize::MAX;
        // A group keeps only its last turn, so the others can be a run, which takes no memory.
        if let Expr::Group(character) = body
            && (is_endless && greedy && !place.backward)
            && self.class(character)?.is_some()
        {
            let choice = (least == 0).then(|| self.reserve()).transpose()?;
            self.repeat(character, [least.saturating_sub(1), most], true, place)?;
            self.part(body, place)?;
            if let Some(choice) = choice {
                self.program.code[choice] = fork(choice + 1, self.here(), self.point(place));
            }
            return Ok(());
        }
        // The last turn that an endless loop must take is the loop's own first.
        let copies = if is_endless { least.saturating_sub(1) } else { least };
        (0..copies).try_for_each(|_| self.part(body, place))?;
        let mut optional = Vec::new();
        if is_endless {
            optional.extend((least == 0).then(|| self.reserve()).transpose()?);
            let start = self.here();
            self.turn(body, place)?;
            let point = self.point(place);
            self.add(fork(start, self.here() + 1, point))?;
        } else {
            for _ in least..most {
                optional.push(self.reserve()?);
                self.part(body, place)?;
            }
        }
        for choice in optional {
            self.program.code[choice] = fork(choice + 1, self.here(), self.point(place));
        }
        Ok(())
    }

    /// The body of an endless loop, which one more instruction closes.
    fn turn(&mut self, body: &Expr, mut place: Place) -> Outcome<()> {
        if self.groups.lengths(body)[0] > 0 {
            return self.part(body, place);
        }
        let began = self.save(&mut place)?;
        let outermost = if place.turns == [0, 0] { began as u32 } else { place.turns[0] };
        self.program.has_empty_turns = true;
        self.part(body, Place { turns: [outermost, began as u32 + 1], ..place })?;
        self.add(Instruction::LeaveIfEmpty { began, exit: self.here() + 2 }).map(drop)
    }

    fn look_around(&mut self, body: &Expr, kind: LookAround, place: Place) -> Outcome<()> {
        let place = Place { backward: false, ..place };
        let scope = self.scope(false, place, |this, place| match kind {
            LookAround::LookAhead | LookAround::LookAheadNeg => this.part(body, place),
            LookAround::LookBehind | LookAround::LookBehindNeg => this.behind(body, place),
        })?;
        if matches!(kind, LookAround::LookAheadNeg | LookAround::LookBehindNeg) {
            self.program.code[scope] =
                Instruction::Scope { matched: FAIL, failed: self.here(), advances: false };
        }
        Ok(())
    }

    /// The body of a look-behind. One of varying length is matched from its end.
    fn behind(&mut self, body: &Expr, place: Place) -> Outcome<()> {
        let mut place = Place { in_look_behind: true, remembers: false, ..place };
        let [least, most] = self.groups.lengths(body);
        if least == most {
            self.add(Instruction::Back(least))?;
            return self.part(body, place);
        }
        let is_one_way = tree::is_one_way(body);
        if !(is_one_way || (is_plain(body) && tree::has_groups(body))) {
            return self.part(body, Place { backward: true, ..place });
        }
        // Its outline finds where it may start, and from there it is matched from left to right.
        let end = self.save(&mut place)?;
        self.part(&self.groups.outline(body, is_one_way), Place { backward: true, ..place })?;
        self.part(body, place)?;
        self.add(Instruction::IsAt(end)).map(drop)
    }

    fn conditional(&mut self, [test, then, otherwise]: [&Expr; 3], place: Place) -> Outcome<()> {
        let scope = self.scope(true, place, |this, place| this.part(test, place))?;
        let matched = self.here();
        self.part(then, place)?;
        let exit = self.reserve()?;
        self.program.code[scope] =
            Instruction::Scope { matched, failed: self.here(), advances: true };
        self.part(otherwise, place)?;
        self.program.code[exit] = Instruction::Jump(self.here());
        Ok(())
    }

    /// Adds a scope that has to match, and gives its address.
    fn scope(
        &mut self,
        advances: bool,
        place: Place,
        body: impl FnOnce(&mut Self, Place) -> Outcome<()>,
    ) -> Outcome<usize> {
        let scope = self.reserve()?;
        body(self, Place { is_last: true, turns: [0, 0], ..place })?;
        let matched = self.add(Instruction::Return)? + 1;
        self.program.code[scope] = Instruction::Scope { matched, failed: FAIL, advances };
        Ok(scope)
    }

    /// The bytes before which `part` is worth trying.
    fn guard(&mut self, part: &Expr) -> Outcome<Starts> {
        if self.groups.lengths(part)[0] == 0 { Ok(Starts::ANY) } else { self.starts(part) }
    }

    /// The bytes with which `part` can start, if it takes any.
    fn starts(&mut self, part: &Expr) -> Outcome<Starts> {
        limits::enter();
        let mut starts = Starts::NONE;
        match part {
            Expr::Empty | Expr::Assertion(_) | Expr::LookAround(..) => {}
            Expr::Concat(_)
            | Expr::Alt(_)
            | Expr::Group(_)
            | Expr::AtomicGroup(_)
            | Expr::Repeat { .. } => {
                for child in part.children_iter() {
                    starts = starts.or(self.starts(child)?);
                    if matches!(part, Expr::Concat(_)) && self.groups.lengths(child)[0] > 0 {
                        break;
                    }
                }
            }
            _ => {
                starts =
                    self.class(part)?.map_or(Starts::ANY, |it| self.program.classes[it].starts())
            }
        }
        Ok(starts)
    }

    /// The number of the class, if `part` is one character.
    fn class(&mut self, part: &Expr) -> Outcome<Option<usize>> {
        let Some(source) = tree::character_source(part) else { return Ok(None) };
        if let Some(&known) = self.known_classes.get(&source) {
            return Ok(Some(known));
        }
        let class = Class::of(tree::parse_plain(&source)?).ok_or_else(unsupported)?;
        self.grow(class.bytes())?;
        self.known_classes.insert(source, self.program.classes.len());
        self.program.classes.push(class);
        Ok(Some(self.program.classes.len() - 1))
    }

    fn point(&mut self, place: Place) -> Option<Point> {
        let point = Point { number: self.program.points as u32, turns: place.turns };
        if place.remembers {
            self.program.points += 1 + (place.turns[1] - place.turns[0]) as usize;
        }
        place.remembers.then_some(point)
    }

    /// Notes the place in the subject in a free slot, and gives that.
    fn save(&mut self, place: &mut Place) -> Outcome<usize> {
        let slot = place.free_slot;
        place.free_slot += 1;
        self.program.slots = self.program.slots.max(place.free_slot);
        self.add(Instruction::Save(slot)).map(|_| slot)
    }

    fn here(&self) -> usize {
        self.program.code.len()
    }

    /// Leaves room for an instruction that refers to a later one.
    fn reserve(&mut self) -> Outcome<usize> {
        self.add(Instruction::Fail)
    }

    fn add(&mut self, instruction: Instruction) -> Outcome<usize> {
        self.grow(size_of::<Instruction>())?;
        self.program.code.push(instruction);
        Ok(self.here() - 1)
    }

    fn grow(&mut self, bytes: usize) -> Outcome<()> {
        limits::spend(bytes / 8);
        self.program.bytes += bytes;
        if self.program.bytes > MAX_BYTES {
            return Err(failure("the pattern takes more than 32 MiB once compiled"));
        }
        Ok(())
    }
}
