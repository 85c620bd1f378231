//! What can be told from the tree that fancy-regex parses a pattern into.

use fancy_regex::{Assertion, Expr, LookAround};
use foldhash::HashMap;
use regex_automata::util::look::{Look, LookSet};
use regex_syntax::hir::Hir;

use super::syntax_failure;
use crate::jq::limits;
use crate::jq::value::Outcome;

/// The body of each group of a pattern. The first is the whole.
pub(super) struct Groups<'a> {
    bodies: Vec<&'a Expr>,
    numbers: HashMap<*const Expr, usize>,
}

impl<'a> Groups<'a> {
    pub(super) fn of(root: &'a Expr) -> Self {
        let mut groups = Self { bodies: vec![root], numbers: HashMap::default() };
        groups.collect(root);
        groups
    }

    fn collect(&mut self, part: &'a Expr) {
        if let Expr::Group(body) = part {
            self.numbers.insert(&raw const **body, self.bodies.len());
            self.bodies.push(body);
        }
        part.children_iter().for_each(|child| self.collect(child));
    }

    pub(super) fn root(&self) -> &'a Expr {
        self.bodies[0]
    }

    pub(super) fn count(&self) -> usize {
        self.bodies.len()
    }

    pub(super) fn body(&self, group: usize) -> Option<&'a Expr> {
        self.bodies.get(group).copied()
    }

    pub(super) fn number_of(&self, body: &Expr) -> usize {
        self.numbers[&std::ptr::from_ref(body)]
    }

    /// Bounds on how many characters `part` takes: the least and the most.
    pub(super) fn lengths(&self, part: &Expr) -> [usize; 2] {
        self.measure(part, true)
    }

    /// References may go in a circle, so it `follows` at most one in a row.
    fn measure(&self, part: &Expr, follows: bool) -> [usize; 2] {
        limits::enter();
        let children = part.children_iter().map(|child| self.measure(child, follows));
        let join = |least: fn(usize, usize) -> usize, most: fn(usize, usize) -> usize| {
            move |one: [usize; 2], other: [usize; 2]| {
                [least(one[0], other[0]), most(one[1], other[1])]
            }
        };
        match part {
            Expr::Any { .. }
            | Expr::Literal { .. }
            | Expr::LiteralBytes { .. }
            | Expr::Delegate { .. } => [1, 1],
            Expr::Empty
            | Expr::Assertion(_)
            | Expr::LookAround(..)
            | Expr::KeepOut
            | Expr::ContinueFromPreviousMatchEnd => [0, 0],
            Expr::Concat(_) | Expr::Group(_) | Expr::AtomicGroup(_) => {
                children.fold([0, 0], join(usize::saturating_add, usize::saturating_add))
            }
            Expr::Alt(_) => children.fold([usize::MAX, 0], join(usize::min, usize::max)),
            Expr::Repeat { lo, hi, .. } => {
                children.fold([*lo, *hi], join(usize::saturating_mul, usize::saturating_mul))
            }
            Expr::Backref { group, .. } | Expr::SubroutineCall(group)
                if follows && let Some(body) = self.body(*group) =>
            {
                self.measure(body, false)
            }
            _ => [0, usize::MAX],
        }
    }

    /// A plain part without groups that matches whatever `part` matches, and perhaps more.
    pub(super) fn outline(&self, part: &Expr, is_lazy: bool) -> Expr {
        limits::enter();
        let outline = |part: &Expr| self.outline(part, is_lazy);
        match part {
            Expr::Concat(parts) => Expr::Concat(parts.iter().map(outline).collect()),
            Expr::Alt(parts) => Expr::Alt(parts.iter().map(outline).collect()),
            Expr::Group(body) => outline(body),
            Expr::AtomicGroup(body) => outline(body),
            &Expr::Repeat { ref child, lo, hi, greedy } => {
                Expr::Repeat { child: Box::new(outline(child)), lo, hi, greedy: greedy && !is_lazy }
            }
            Expr::Backref { group, casei: false }
                if let Some(body) = self.body(*group)
                    && is_plain(body)
                    && !body.has_descendant_or_self(|it| matches!(it, Expr::Assertion(_))) =>
            {
                outline(body)
            }
            _ if is_plain(part) => part.clone(),
            _ => {
                let ([lo, hi], any) =
                    (self.lengths(part), Expr::Any { newline: true, crlf: false });
                Expr::Repeat { child: Box::new(any), lo, hi, greedy: false }
            }
        }
    }
}

/// Whether an automaton can match `part`.
pub(super) fn is_plain(part: &Expr) -> bool {
    limits::spend(1);
    match part {
        Expr::Empty | Expr::Any { .. } | Expr::Literal { .. } | Expr::Delegate { .. } => true,
        Expr::Assertion(assertion) => look(*assertion).is_some(),
        Expr::Concat(_) | Expr::Alt(_) | Expr::Group(_) | Expr::Repeat { .. } => {
            part.children_iter().all(is_plain)
        }
        _ => false,
    }
}

pub(super) fn has_groups(part: &Expr) -> bool {
    part.has_descendant_or_self(|part| matches!(part, Expr::Group(_)))
}

/// Whether `part` could match other texts if it were matched from its end.
pub(super) fn is_one_way(part: &Expr) -> bool {
    (has_groups(part) && looks_at_history(part))
        || part.has_descendant_or_self(|part| {
            matches!(part, Expr::AtomicGroup(_) | Expr::Conditional { .. })
        })
}

/// Whether the way by which a search came to a place can decide how it goes on.
pub(super) fn looks_at_history(root: &Expr) -> bool {
    root.has_descendant_or_self(|part| {
        matches!(
            part,
            Expr::Backref { .. }
                | Expr::BackrefExistsCondition { .. }
                | Expr::ContinueFromPreviousMatchEnd
        )
    })
}

pub(super) fn look(assertion: Assertion) -> Option<Look> {
    Some(match assertion {
        Assertion::StartText => Look::Start,
        Assertion::EndText => Look::End,
        Assertion::StartLine { crlf: false } => Look::StartLF,
        Assertion::StartLine { crlf: true } => Look::StartCRLF,
        Assertion::EndLine { crlf: false } => Look::EndLF,
        Assertion::EndLine { crlf: true } => Look::EndCRLF,
        Assertion::WordBoundary => Look::WordUnicode,
        Assertion::NotWordBoundary => Look::WordUnicodeNegate,
        Assertion::LeftWordBoundary => Look::WordStartUnicode,
        Assertion::RightWordBoundary => Look::WordEndUnicode,
        Assertion::LeftWordHalfBoundary => Look::WordStartHalfUnicode,
        Assertion::RightWordHalfBoundary => Look::WordEndHalfUnicode,
        _ => return None,
    })
}

/// A plain pattern whose matches start at the places where a search for `root` succeeds. None
/// unless `root` is plain but for a `\K` or a look-ahead at its end.
pub(super) fn with_same_starts(root: &Expr) -> Option<Expr> {
    let Expr::Concat(parts) = root else { return None };
    let mut parts: Vec<_> = parts.iter().filter(|&part| *part != Expr::KeepOut).cloned().collect();
    if let Some(last) = parts.last_mut()
        && let Expr::LookAround(body, LookAround::LookAhead) = last
    {
        *last = std::mem::replace(body, Expr::Empty);
    }
    Some(Expr::Concat(parts)).filter(is_plain)
}

/// None if it has none.
pub(super) fn without_word_boundaries(root: &Expr) -> Option<Expr> {
    fn is_boundary(part: &Expr) -> bool {
        let is_about_words = |look| LookSet::singleton(look).contains_word();
        matches!(part, Expr::Assertion(assertion) if look(*assertion).is_some_and(is_about_words))
    }
    fn erase(part: &mut Expr) {
        if is_boundary(part) {
            // Unlike `Expr::Empty`, this has a source that can be repeated.
            *part = Expr::Concat(Vec::new());
        }
        part.children_iter_mut().for_each(erase);
    }
    let mut relaxed = root.has_descendant_or_self(is_boundary).then(|| root.clone())?;
    erase(&mut relaxed);
    Some(relaxed)
}

/// A [plain](is_plain) part in the syntax of [`parse_plain`].
pub(super) fn source(part: &Expr) -> String {
    let mut source = String::new();
    part.to_str(&mut source, 0);
    source
}

/// The [`source`] of a part that is one character.
pub(super) fn character_source(part: &Expr) -> Option<String> {
    match part {
        Expr::Any { .. } | Expr::Literal { .. } | Expr::Delegate { .. } => Some(source(part)),
        Expr::Alt(parts) => {
            Some(parts.iter().map(character_source).collect::<Option<Vec<_>>>()?.join("|"))
        }
        Expr::LiteralBytes { bytes } => Some(bytes.iter().copied().map(char::from).collect()),
        _ => None,
    }
}

pub(super) fn parse_plain(source: &str) -> Outcome<Hir> {
    regex_syntax::parse(source).map_err(|error| syntax_failure(&error))
}

/// What `\R` stands for.
pub(super) fn line_break() -> Expr {
    let literal = |text: &str| Expr::Literal { val: text.into(), casei: false };
    let pair = Expr::Concat(vec![literal("\r"), literal("\n")]);
    let single = Expr::Delegate { inner: r"[\n-\r\x85\u2028\u2029]".into(), casei: false };
    Expr::AtomicGroup(Box::new(Expr::Alt(vec![pair, single])))
}

/// What `(?~body)` stands for.
pub(super) fn up_to(body: &Expr) -> Expr {
    let is_absent = Expr::LookAround(Box::new(body.clone()), LookAround::LookAheadNeg);
    let turn = Expr::Concat(vec![is_absent, Expr::Any { newline: true, crlf: false }]);
    Expr::Repeat { child: Box::new(turn), lo: 0, hi: usize::MAX, greedy: true }
}
