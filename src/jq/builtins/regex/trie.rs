//! Turning a long list of alternatives into a trie, so that a search does not try each in turn.

use fancy_regex::{Expr, LookAround};

use super::class::cases_of;
use super::tree::has_groups;
use crate::jq::limits;

const MIN_ALTERNATIVES: usize = 16;
/// Alternatives share at most this many parts, which bounds the depth of the tree.
const MAX_SHARED: usize = 24;

/// Rewrites the innermost long lists, and says whether there were any. What matches first stays so.
pub(super) fn share_prefixes(part: &mut Expr) -> bool {
    limits::enter();
    // These may be matched from the end, where the order of the tries would change.
    if matches!(part, Expr::LookAround(_, LookAround::LookBehind | LookAround::LookBehindNeg)) {
        return false;
    }
    let mut has_lists = false;
    part.children_iter_mut().for_each(|child| has_lists |= share_prefixes(child));
    match part {
        Expr::Alt(alternatives) if !has_lists && alternatives.len() >= MIN_ALTERNATIVES => {
            *part = trie(&alternatives.iter().map(parts_of).collect::<Vec<_>>(), 0);
            true
        }
        _ => has_lists,
    }
}

/// For each character with which one of the `alternatives` starts, the position of that one. None
/// unless all start with literals that differ. They are sorted by character.
pub(super) fn branches(alternatives: &[Expr]) -> Option<Vec<(char, usize)>> {
    let mut branches = Vec::new();
    for (position, alternative) in alternatives.iter().enumerate() {
        let characters = first_characters(parts_of(alternative))?;
        branches.extend(characters.into_iter().map(|character| (character, position)));
    }
    branches.sort_unstable();
    branches.is_sorted_by(|one, next| one.0 < next.0).then_some(branches)
}

fn trie(words: &[&[Expr]], shared: usize) -> Expr {
    limits::enter();
    let runs = words.chunk_by(|one, next| shared < MAX_SHARED && are_alike(one, next));
    either(runs.map(|run| {
        if let [word] = run {
            return Expr::Concat(word.to_vec());
        }
        // Words that start with different characters never both match, so only the order of those
        // that start with the same one matters.
        let mut run: Vec<_> = run.iter().map(|&word| (first_characters(word), word)).collect();
        run.sort_by(|one, other| one.0.cmp(&other.0));
        either(run.chunk_by(|one, next| one.0 == next.0).map(|branch| {
            let rests: Vec<_> = branch.iter().map(|(_, word)| &word[1..]).collect();
            Expr::Concat(vec![branch[0].1[0].clone(), trie(&rests, shared + 1)])
        }))
    }))
}

/// Whether two words start either with the same part that has no choice, or with parts that
/// exclude each other. One with a group stays in its place, which gives the group its number.
fn are_alike(one: &[Expr], other: &[Expr]) -> bool {
    limits::spend((one.len() + other.len()) / 8);
    let start_alike = match (one.first(), other.first()) {
        (Some(Expr::Literal { casei: one, .. }), Some(Expr::Literal { casei: other, .. })) => {
            one == other
        }
        (Some(first @ (Expr::Assertion(_) | Expr::Any { .. } | Expr::Delegate { .. })), other) => {
            Some(first) == other
        }
        _ => false,
    };
    start_alike && !one.iter().chain(other).any(has_groups)
}

/// What the literal matches with which `word` starts, if it starts with one.
fn first_characters(word: &[Expr]) -> Option<Vec<char>> {
    limits::spend(4);
    let Expr::Literal { val, casei } = word.first()? else { return None };
    let character = val.chars().next()?;
    Some(if *casei { cases_of(character) } else { vec![character] })
}

fn parts_of(alternative: &Expr) -> &[Expr] {
    match alternative {
        Expr::Concat(parts) => parts,
        part => std::slice::from_ref(part),
    }
}

fn either(alternatives: impl Iterator<Item = Expr>) -> Expr {
    <[Expr; 1]>::try_from(alternatives.collect::<Vec<_>>()).map_or_else(Expr::Alt, |[only]| only)
}
