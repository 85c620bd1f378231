//! Finding the matches of a plain pattern with lazy DFAs, paying for each byte that they read.

use regex_automata::hybrid::LazyStateID;
use regex_automata::hybrid::dfa::{self, Cache, DFA};
use regex_automata::nfa::thompson::{self, WhichCaptures};
use regex_automata::util::prefilter::Prefilter;
use regex_automata::{Anchored, Input, MatchKind};
use regex_syntax::hir::{Hir, Look};

use crate::jq::limits;

/// A pattern whose NFA would be larger has no automaton.
const MAX_NFA_BYTES: usize = 10 << 20;
/// What a DFA keeps of its states. When that is full, it starts again with none.
const CACHE_BYTES: usize = 2 << 20;
const STEPS_TO_FILL_THE_CACHE: usize = CACHE_BYTES / 2;
/// A DFA is given up for a subject if it has to pay for filling its cache more often than this, and
/// once more for each [`BYTES_PER_CLEAR`] that it reads. The backtracker is cheaper then.
const MAX_CLEARS: usize = 2;
const BYTES_PER_CLEAR: usize = 256 << 10;
const BYTES_PER_STEP: usize = 16;
/// A search pays whenever it has read this many bytes.
const STRETCH: usize = 256;

pub(super) struct Automaton {
    forward: Direction,
    backward: Direction,
    /// Skips to the next literal with which a match can start.
    prefilter: Option<Prefilter>,
}

/// A DFA cannot tell whether there is a word boundary beside a character that is not ASCII, and
/// gives up on a subject that takes it through too many states.
pub(super) struct Undecided;

/// The outcome of a search for the end of a match.
pub(super) struct Scan {
    pub(super) end: Option<usize>,
    /// How far it had to read to be sure.
    pub(super) read_to: usize,
}

struct Direction {
    dfa: DFA,
    cache: Cache,
    /// How often the cache may have been cleared before that has to be paid for.
    paid_clears: usize,
    /// In bytes read, of which each clear takes [`BYTES_PER_CLEAR`].
    credit: usize,
}

impl Automaton {
    pub(super) fn new(hir: &Hir) -> Option<Self> {
        let is_anchored = hir.properties().look_set_prefix().contains(Look::Start);
        let prefilter = (!is_anchored)
            .then(|| Prefilter::from_hir_prefix(MatchKind::LeftmostFirst, hir))
            .flatten()
            .filter(Prefilter::is_fast);
        let forward = DFA::config().specialize_start_states(prefilter.is_some());
        Some(Self {
            forward: Direction::new(hir, false, forward)?,
            backward: Direction::new(hir, true, DFA::config().match_kind(MatchKind::All))?,
            prefilter,
        })
    }

    pub(super) fn bytes(&self) -> usize {
        self.forward.dfa.get_nfa().memory_usage() + self.backward.dfa.get_nfa().memory_usage()
    }

    /// Earlier subjects may have filled the caches, so each subject may clear them once for free.
    #[inline]
    pub(super) fn begin_subject(&mut self) {
        for direction in [&mut self.forward, &mut self.backward] {
            direction.paid_clears = direction.cache.clear_count() + 1;
            direction.credit = MAX_CLEARS * BYTES_PER_CLEAR;
        }
    }

    /// Where the first match from `from` on ends; or, if `any` will do, where some match ends.
    pub(super) fn end(&mut self, text: &[u8], from: usize, any: bool) -> Result<Scan, Undecided> {
        let forward = &mut self.forward;
        let (mut at, mut paid_to, mut end) = (from, from, None);
        let mut state = forward.start_at(text, at)?;
        while !(state.is_dead() || state.is_quit() || (any && end.is_some())) {
            if let Some(prefilter) = &self.prefilter
                && state.is_start()
                && end.is_none()
            {
                let candidate = prefilter.find(text, (at..text.len()).into());
                at = candidate.map_or(text.len(), |candidate| candidate.start);
                state = forward.start_at(text, at)?;
            }
            if at == text.len() {
                end = if forward.matches_at_edge(state)? { Some(at) } else { end };
                break;
            }
            for &byte in &text[at..text.len().min(at + STRETCH)] {
                state = forward.next(state, byte)?;
                at += 1;
                if state.is_tagged() {
                    if !state.is_match() {
                        break;
                    }
                    // A DFA reports a match one byte late.
                    end = Some(at - 1);
                }
            }
            if at - paid_to >= STRETCH {
                forward.pay(at - std::mem::replace(&mut paid_to, at))?;
            }
        }
        forward.pay(at - paid_to)?;
        if state.is_quit() { Err(Undecided) } else { Ok(Scan { end, read_to: at }) }
    }

    /// Where the match starts that [`Self::end`] has found.
    pub(super) fn start(
        &mut self,
        text: &[u8],
        from: usize,
        end: usize,
    ) -> Result<usize, Undecided> {
        let backward = &mut self.backward;
        let input = Input::new(text).range(from..end).anchored(Anchored::Yes);
        let state = backward.dfa.start_state_reverse(&mut backward.cache, &input);
        let (mut state, mut start) = (state.map_err(|_| Undecided)?, end);
        let mut at = end;
        // The byte before `from` is read too, since a match is reported one byte late.
        for stretch in text[from.saturating_sub(1)..end].rchunks(STRETCH) {
            let before = at;
            for &byte in stretch.iter().rev() {
                state = backward.next(state, byte)?;
                if state.is_match() {
                    start = at;
                } else if state.is_tagged() {
                    backward.pay(before - at)?;
                    return if state.is_dead() { Ok(start) } else { Err(Undecided) };
                }
                at -= 1;
            }
            backward.pay(stretch.len())?;
        }
        Ok(if from == 0 && backward.matches_at_edge(state)? { 0 } else { start })
    }
}

impl Direction {
    fn new(hir: &Hir, reverse: bool, config: dfa::Config) -> Option<Self> {
        let nfa_config = thompson::Config::new()
            .which_captures(WhichCaptures::None)
            .nfa_size_limit(Some(MAX_NFA_BYTES))
            .reverse(reverse);
        let nfa = thompson::Compiler::new().configure(nfa_config).build_from_hir(hir).ok();
        limits::spend(nfa.as_ref().map_or(MAX_NFA_BYTES, thompson::NFA::memory_usage) / 16);
        let config = config
            .unicode_word_boundary(true)
            .cache_capacity(CACHE_BYTES)
            .skip_cache_capacity_check(true);
        let dfa = DFA::builder().configure(config).build_from_nfa(nfa?).ok()?;
        Some(Self { cache: dfa.create_cache(), dfa, paid_clears: 0, credit: 0 })
    }

    #[inline(always)]
    fn start_at(&mut self, text: &[u8], at: usize) -> Result<LazyStateID, Undecided> {
        let input = Input::new(text).range(at..);
        self.dfa.start_state_forward(&mut self.cache, &input).map_err(|_| Undecided)
    }

    #[inline(always)]
    fn next(&mut self, state: LazyStateID, byte: u8) -> Result<LazyStateID, Undecided> {
        self.dfa.next_state(&mut self.cache, state, byte).map_err(|_| Undecided)
    }

    fn matches_at_edge(&mut self, state: LazyStateID) -> Result<bool, Undecided> {
        Ok(self.dfa.next_eoi_state(&mut self.cache, state).map_err(|_| Undecided)?.is_match())
    }

    #[inline]
    fn pay(&mut self, bytes: usize) -> Result<(), Undecided> {
        let clears = self.cache.clear_count().saturating_sub(self.paid_clears);
        self.paid_clears += clears;
        limits::spend(bytes / BYTES_PER_STEP + clears * STEPS_TO_FILL_THE_CACHE);
        self.credit =
            (self.credit + bytes).checked_sub(clears * BYTES_PER_CLEAR).ok_or(Undecided)?;
        Ok(())
    }
}
