//! Sets of characters.

use regex_syntax::hir::{self, ClassUnicode, ClassUnicodeRange, Hir, HirKind};

pub(super) struct Class {
    ascii: [bool; 128],
    ranges: ClassUnicode,
}

/// The bytes with which a match can start. The last bit stands for every byte from 127 on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Starts([u64; 2]);

impl Class {
    /// None unless `hir` matches one character.
    pub(super) fn of(hir: Hir) -> Option<Self> {
        let ranges = members(hir)?;
        Some(Self { ascii: std::array::from_fn(|code| has(&ranges, (code as u8).into())), ranges })
    }

    pub(super) fn bytes(&self) -> usize {
        size_of::<Self>() + size_of_val(self.ranges.ranges())
    }

    pub(super) fn starts(&self) -> Starts {
        let goes_beyond = self.ranges.ranges().last().is_some_and(|last| last.end() >= '\x7f');
        let mut starts = Starts::NONE;
        for code in (0..127).filter(|&code| self.ascii[code]).chain(goes_beyond.then_some(127)) {
            starts.0[code / 64] |= 1 << (code % 64);
        }
        starts
    }

    /// The end of the character at `at`, if that is a member.
    #[inline(always)]
    pub(super) fn after(&self, text: &str, at: usize) -> Option<usize> {
        match self.ascii.get(usize::from(*text.as_bytes().get(at)?)) {
            Some(is_member) => is_member.then_some(at + 1),
            None => self.after_any(text, at),
        }
    }

    #[inline(never)]
    fn after_any(&self, text: &str, at: usize) -> Option<usize> {
        let character = text[at..].chars().next()?;
        has(&self.ranges, character).then(|| at + character.len_utf8())
    }

    /// The start of the character that ends at `at`, if that is a member.
    pub(super) fn before(&self, text: &str, at: usize) -> Option<usize> {
        let character = text[..at].chars().next_back()?;
        has(&self.ranges, character).then(|| at - character.len_utf8())
    }
}

impl Starts {
    pub(super) const NONE: Self = Self([0; 2]);
    pub(super) const ANY: Self = Self([u64::MAX; 2]);

    pub(super) fn or(self, other: Self) -> Self {
        Self([self.0[0] | other.0[0], self.0[1] | other.0[1]])
    }

    #[inline(always)]
    pub(super) fn admits(&self, byte: u8) -> bool {
        let code = usize::from(byte.min(127));
        self.0[code / 64] >> (code % 64) & 1 == 1
    }
}

pub(super) fn equal_but_for_case(one: char, other: char) -> bool {
    if one == other || (one.is_ascii() && other.is_ascii()) {
        return one.eq_ignore_ascii_case(&other);
    }
    has(&in_any_case(one), other)
}

/// The characters that equal this one but for case, in order.
pub(super) fn cases_of(character: char) -> Vec<char> {
    in_any_case(character).iter().flat_map(|range| range.start()..=range.end()).collect()
}

fn in_any_case(character: char) -> ClassUnicode {
    let mut cases = only(character);
    cases.case_fold_simple();
    cases
}

fn members(hir: Hir) -> Option<ClassUnicode> {
    Some(match hir.into_kind() {
        HirKind::Class(hir::Class::Unicode(ranges)) => ranges,
        HirKind::Class(hir::Class::Bytes(ranges)) => ranges.to_unicode_class()?,
        HirKind::Literal(bytes) => only(str::from_utf8(&bytes.0).ok()?.parse().ok()?),
        HirKind::Alternation(parts) => {
            let parts = parts.into_iter().map(members).collect::<Option<Vec<_>>>()?;
            ClassUnicode::new(parts.iter().flat_map(ClassUnicode::iter).copied())
        }
        _ => return None,
    })
}

fn only(character: char) -> ClassUnicode {
    ClassUnicode::new([ClassUnicodeRange::new(character, character)])
}

fn has(class: &ClassUnicode, character: char) -> bool {
    let ranges = class.ranges();
    let position = ranges.partition_point(|range| range.end() < character);
    ranges.get(position).is_some_and(|range| range.start() <= character)
}
