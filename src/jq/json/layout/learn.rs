//! Making steps of a text that the general scanner has read.
//!
//! Each place in a text, such as `.items[].price`, has its own steps to go on with, so a step needs
//! no check of which containers are open. The keys of an object have one order, which every step
//! goes along, so no sequence of steps repeats a key.

use super::{Layout, Leaf, MAX_DEPTH, PIECE, Step, Wanted};
use crate::jq::json::scan::leaf;
use crate::jq::json::tape::{Document, Node, Shape};

const MAX_STEPS: usize = 2048;
const MAX_PLACES: usize = 2048;
const MAX_GAP: usize = 1024;
/// The most steps that are tried in one place.
const MAX_ALTERNATIVES: usize = 32;
/// Keys that are not always there can be learned in a wrong order, so some changes are allowed.
const MAX_REORDERINGS: u32 = 16;
/// An object with this many more keys than twice those of any one text is taken for a map.
const SPARE_KEYS: usize = 16;

const NO_STEP: u32 = u32::MAX;
/// No UTF-8 has this byte.
const NO_TEXT: &[u8] = &[0xff];

#[derive(Default)]
pub(super) struct Place {
    /// The first step after a leaf in this place.
    first: Option<u32>,
    /// The places within an object that is here, in order, and that within an array.
    keys: Vec<(Box<str>, usize)>,
    element: Option<usize>,
    most_keys: usize,
    reorderings: u32,
    /// Whether objects in this place are left to the general scanner.
    is_map: bool,
}

impl Step {
    /// One that adds no nodes.
    fn new(piece: &[u8], leaf_kind: Leaf, next: u32) -> Self {
        let (mut bytes, none) = ([0; PIECE + 1], leaf(Shape::Null, 0, 0, true));
        bytes[..piece.len()].copy_from_slice(piece);
        Self {
            bytes,
            key: none,
            value: none,
            mask: (1 << piece.len()) - 1,
            next,
            otherwise: NO_STEP,
            length: piece.len() as u8,
            leaf: leaf_kind,
            has_key: false,
            is_unwanted: false,
            is_flat: true,
            spaced_to: None,
            depth: 0,
            closers: Box::default(),
            openers: Box::default(),
        }
    }

    /// Holds the position of a first step, and fits nothing.
    fn vacant() -> Self {
        Self::new(NO_TEXT, Leaf::Gap, NO_STEP)
    }

    fn piece(&self) -> &[u8] {
        &self.bytes[..self.length.into()]
    }
}

impl Layout {
    /// Counts a text that the steps did not lead through, and adds what they lacked, if it can.
    #[inline(never)]
    pub(in crate::jq::json) fn learn(&mut self, scanned: Option<&Document>) {
        self.misses += 1;
        // The nodes of other texts do not lie in the order of their bytes.
        let is_plain = |it: &&Document| !it.has_merged_keys && it.decoded_keys.is_empty();
        let Some(document) = scanned.filter(is_plain) else { return };
        self.tape.resize(self.tape.len().max(2 * document.nodes.len()), document.nodes[0]);
        if self.places.is_empty() {
            self.places.push(Place::default());
            self.forget_steps();
        }
        let (closers, nodes, wanted) = (Vec::new(), Vec::new(), self.wanted.clone());
        let mut learner = Learner { layout: self, document, first: 0, start: 0, closers, nodes };
        if learner.value(0, 0, 0, Some(wanted.as_deref().unwrap_or(&Wanted::All))).is_some() {
            let end = document.source().len();
            learner.end_gap(
                end as u32,
                (Leaf::End, Some(leaf(Shape::Null, end, end, true))),
                NO_STEP,
                0,
            );
        }
    }

    fn forget_steps(&mut self) {
        self.steps = vec![Step::vacant()];
        self.places.iter_mut().for_each(|place| place.first = None);
    }

    fn add_place(&mut self) -> Option<usize> {
        (self.places.len() < MAX_PLACES).then(|| {
            self.places.push(Place::default());
            self.places.len() - 1
        })
    }

    fn add_vacant(&mut self) -> u32 {
        self.steps.push(Step::vacant());
        self.steps.len() as u32 - 1
    }

    /// The step among `first` and its alternatives that has `piece` and `leaf`. If there is none,
    /// `new` is asked for it.
    fn find_or_add(
        &mut self,
        first: u32,
        (piece, leaf): (&[u8], Leaf),
        new: impl FnOnce(&mut Self) -> Step,
    ) -> Option<&Step> {
        let mut index = first as usize;
        for _ in 0..MAX_ALTERNATIVES {
            if self.steps[index].piece() == NO_TEXT {
                self.steps[index] = new(self);
                return Some(&self.steps[index]);
            } else if (self.steps[index].piece(), self.steps[index].leaf) == (piece, leaf) {
                return Some(&self.steps[index]);
            } else if self.steps[index].otherwise == NO_STEP {
                self.steps[index].otherwise = self.add_vacant();
            }
            index = self.steps[index].otherwise as usize;
        }
        None
    }

    /// The place of a key that has to come at `position` or later, which then moves past it.
    fn key(&mut self, object: usize, name: &str, position: &mut usize) -> Option<usize> {
        let place = &mut self.places[object];
        let mut likeliest_first = (*position..place.keys.len()).chain(0..*position);
        match likeliest_first.find(|index| *place.keys[*index].0 == *name) {
            Some(found) if found >= *position => {
                *position = found + 1;
                return Some(place.keys[found].1);
            }
            Some(found) => {
                place.keys[found..*position].rotate_left(1);
                place.reorderings += 1;
                place.is_map = place.reorderings > MAX_REORDERINGS;
            }
            None if name.len() > MAX_GAP => place.is_map = true,
            None if place.keys.len() > 2 * place.most_keys + SPARE_KEYS => place.is_map = true,
            None => {
                let new = self.add_place()?;
                self.places[object].keys.insert(*position, (name.into(), new));
                *position += 1;
                return Some(new);
            }
        }
        self.forget_steps();
        None
    }
}

/// Its methods give `None` where the rest of the text cannot be learned. A value of which nothing is
/// wanted gets steps like any other, but no nodes.
struct Learner<'a> {
    layout: &'a mut Layout,
    document: &'a Document,
    /// The first step after the latest leaf.
    first: u32,
    /// Where the gap starts, and its closers and nodes so far.
    start: u32,
    closers: Vec<u32>,
    nodes: Vec<Node>,
}

impl Learner<'_> {
    fn value(&mut self, at: u32, place: usize, depth: u32, wanted: Option<&Wanted>) -> Option<()> {
        let node = *self.document.node(at);
        let (leaf, gap_end, end) = match node.shape {
            Shape::String | Shape::Escaped => (Leaf::String, node.start, node.end + 1),
            Shape::Number => (Leaf::Number, node.start, node.end),
            Shape::Object if self.layout.places[place].is_map => {
                (Leaf::Object, node.start, node.end)
            }
            _ if node.size > 1 => return self.container(at, place, depth + 1, wanted),
            _ => (Leaf::Fixed, node.end, node.end),
        };
        let is_empty = leaf == Leaf::Fixed && matches!(node.shape, Shape::Array | Shape::Object);
        self.layout.depth = self.layout.depth.max(depth as usize + usize::from(is_empty));
        let next = self.layout.places[place].first.unwrap_or_else(|| self.layout.add_vacant());
        self.layout.places[place].first = Some(next);
        let model = match leaf {
            Leaf::String => Node { shape: Shape::String, canonical: true, ..node },
            _ => node,
        };
        self.end_gap(gap_end, (leaf, wanted.map(|_| model)), next, depth)?;
        (self.first, self.start) = (next, end);
        Some(())
    }

    fn container(
        &mut self,
        at: u32,
        place: usize,
        depth: u32,
        wanted: Option<&Wanted>,
    ) -> Option<()> {
        let (document, node) = (self.document, *self.document.node(at));
        if depth > MAX_DEPTH {
            return None;
        }
        self.nodes.extend(wanted.map(|_| Node { size: 0, ..node }));
        let mut position = 0;
        for child in document.children(at) {
            let name = (node.shape == Shape::Object).then(|| document.span(child - 1));
            let (own, part) =
                (&mut self.layout.places[place], wanted.and_then(|it| it.child(name)));
            let within = match (name, own.element) {
                (Some(name), _) => {
                    own.most_keys = own.most_keys.max(node.count.into());
                    let key = Node { count: depth as u16, ..*document.node(child - 1) };
                    self.nodes.extend(part.map(|_| key));
                    self.layout.key(place, name, &mut position)?
                }
                (_, Some(element)) => element,
                (_, None) => {
                    let element = self.layout.add_place()?;
                    *self.layout.places[place].element.insert(element)
                }
            };
            self.value(child, within, depth, part)?;
        }
        self.closers.extend(wanted.map(|_| node.end));
        Some(())
    }

    /// Adds the steps for the gap up to `end`, unless they are known.
    fn end_gap(
        &mut self,
        end: u32,
        (leaf, value): (Leaf, Option<Node>),
        next: u32,
        depth: u32,
    ) -> Option<()> {
        let text = self.document.source();
        let gap = &text[self.start as usize..end as usize];
        if gap.len() > MAX_GAP || self.layout.steps.len() >= MAX_STEPS {
            return None;
        }
        let (mut first, mut piece) = (self.first, gap);
        while let Some((front, rest @ [_, ..])) = piece.split_at_checked(PIECE) {
            let new = |layout: &mut Layout| Step::new(front, Leaf::Gap, layout.add_vacant());
            (first, piece) = (self.layout.find_or_add(first, (front, Leaf::Gap), new)?.next, rest);
        }
        let (closers, nodes) = (&self.closers, &self.nodes);
        self.layout.find_or_add(first, (piece, leaf), |_| {
            let offset = |place: u32| place.wrapping_sub(end - piece.len() as u32);
            let moved =
                |node: &Node| Node { start: offset(node.start), end: offset(node.end), ..*node };
            let is_in_key = |at| {
                nodes
                    .iter()
                    .any(|node| node.shape == Shape::String && (node.start..node.end).contains(&at))
            };
            let is_space = |at: &u32| text[*at as usize].is_ascii_whitespace() && !is_in_key(*at);
            let spaces = || (end - gap.len() as u32..end).filter(is_space);
            let closer =
                |end: &u32| (offset(*end), spaces().next().is_none_or(|first| first >= *end));
            let spaced_to = spaces().next_back().map(|last| offset(last + 1));
            let key = nodes.last().filter(|node| node.shape == Shape::String);
            let openers = &nodes[..nodes.len() - usize::from(key.is_some())];
            let plain = Step::new(piece, leaf, next);
            Step {
                key: key.or(value.as_ref()).map_or(plain.key, moved),
                value: value.as_ref().map_or(plain.value, moved),
                has_key: key.is_some(),
                is_unwanted: value.is_none(),
                is_flat: spaced_to.is_none() && closers.is_empty() && openers.is_empty(),
                spaced_to,
                depth,
                closers: closers.iter().map(closer).collect(),
                openers: openers.iter().map(moved).collect(),
                ..plain
            }
        })?;
        self.closers.clear();
        self.nodes.clear();
        Some(())
    }
}
