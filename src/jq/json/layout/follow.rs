//! Writing a tape by following steps. This loop is most of the time that scanning takes.

use wide::i8x16;

use super::{Layout, Leaf, PIECE, Step};
use crate::jq::json::scan::{Cursor, PADDING, escaped_string, leaf};
use crate::jq::json::tape::{Document, Node, Shape};

/// Each gives a bit for every byte: one that is the same in both, or one that jq would escape.
pub(super) struct Vectors<Same, Special> {
    pub(super) same: Same,
    pub(super) special: Special,
}

pub(super) struct Scan<'a> {
    pub(super) steps: &'a [Step],
    /// With its padding.
    pub(super) text: &'a str,
    /// A text that needs more nodes is a miss.
    pub(super) tape: &'a mut [Node],
    /// For its buffers.
    pub(super) document: &'a mut Document,
    pub(super) max_depth: usize,
}

/// The innermost open container, and its children so far. Until it is closed, its node has those
/// of the container around it, in place of its size and its end.
#[derive(Clone, Copy)]
struct Open {
    node: u32,
    count: u32,
}

impl Layout {
    /// The tape of the padded `text`, if known steps lead through it.
    #[inline]
    pub(in crate::jq::json) fn follow(
        &mut self,
        document: &mut Document,
        text: &str,
        max_depth: usize,
    ) -> Option<&[Node]> {
        let Self { steps, depth, tape, .. } = self;
        let length = (*depth <= max_depth)
            .then_some(Scan { steps, text, tape, document: &mut *document, max_depth })?
            .follow()?;
        // The general scanner has counted only the nesting within the objects that it was left.
        document.nesting += *depth;
        self.tape.get(..length)
    }
}

impl Scan<'_> {
    #[inline(always)]
    pub(super) fn follow_with(
        self,
        vectors: Vectors<impl Fn(&[u8; 32], &[u8; 32]) -> u32, impl Fn(&[u8; 32]) -> u32>,
    ) -> Option<usize> {
        let Self { steps, text, tape, document, max_depth } = self;
        let (bytes, mut step) = (text.as_bytes(), steps.first()?);
        let (mut at, mut length, mut irregular) = (0_u32, 0_u32, 0);
        let mut open = Open { node: 0, count: 0 };
        loop {
            let window: &[u8; 64] = bytes.get(at as usize..at as usize + 64)?.as_array()?;
            if !(vectors.same)(window.first_chunk()?, &step.bytes) & step.mask != 0 {
                step = steps.get(step.otherwise as usize)?;
                continue;
            }
            let skipped = usize::from(step.length) & PIECE;
            let (value, start) = (window[skipped..].first_chunk()?, at + skipped as u32);
            let mut end = start;
            if step.leaf == Leaf::String {
                let mut special = (vectors.special)(value);
                while special == 0 {
                    end += 32;
                    special =
                        (vectors.special)(bytes.get(end as usize..end as usize + 32)?.as_array()?);
                }
                end += special.trailing_zeros();
                let node = step.add(at, end, tape, &mut length, &mut open, &mut irregular)?;
                if *bytes.get(end as usize)? != b'"' {
                    std::hint::cold_path();
                    let (closer, canonical) = escaped_string(bytes, end as usize).ok()?;
                    *node = leaf(Shape::Escaped, start as usize, closer, canonical);
                    end = closer as u32;
                    irregular = if canonical { irregular } else { end };
                }
                at = end + 1;
            } else if step.leaf == Leaf::Number
                && let Some(digits) = plain_number(value)
            {
                step.add(at, end + digits, tape, &mut length, &mut open, &mut irregular)?;
                at = end + digits;
            } else {
                match (step.leaf, value[0]) {
                    (Leaf::Fixed | Leaf::Gap, _) | (Leaf::Object, b'{') | (Leaf::End, 0) => {}
                    (Leaf::Number, b'-' | b'0'..=b'9') => end = number_end(bytes, start)?,
                    _ => {
                        step = steps.get(step.otherwise as usize)?;
                        continue;
                    }
                }
                if step.leaf != Leaf::Gap {
                    step.add(at, end, tape, &mut length, &mut open, &mut irregular)?;
                }
                at = end;
                if step.leaf == Leaf::End {
                    return (at as usize + PADDING.len() == bytes.len())
                        .then_some(length as usize - 1);
                } else if step.leaf == Leaf::Object {
                    let cursor = Cursor { bytes, at: at as usize, irregular: irregular as usize };
                    let rest = &mut tape[length as usize - usize::from(!step.is_unwanted)..];
                    let depth = max_depth - step.depth as usize;
                    let cursor = document.scan_over(text, cursor, rest, depth)?;
                    length += if step.is_unwanted { 0 } else { rest[0].size - 1 };
                    (at, irregular) = (cursor.at as u32, cursor.irregular as u32);
                }
            }
            step = steps.get(step.next as usize)?;
        }
    }
}

impl Step {
    /// Adds the nodes of the gap at `at`, and gives that of the leaf, which ends at `end`. If the
    /// leaf is unwanted, that is a spare node.
    #[inline(always)]
    fn add<'a>(
        &self,
        at: u32,
        end: u32,
        tape: &'a mut [Node],
        length: &mut u32,
        open: &mut Open,
        irregular: &mut u32,
    ) -> Option<&'a mut Node> {
        if self.is_flat {
            open.count += 1;
        } else {
            for (closer, is_compact) in &self.closers {
                let (size, node) = (*length - open.node, tape.get_mut(open.node as usize)?);
                node.count = open.count.min(u16::MAX.into()) as u16;
                node.canonical = is_compact & (*irregular <= node.start);
                *open = Open { node: node.size, count: node.end };
                (node.size, node.end) = (size, at.wrapping_add(*closer));
            }
            if let Some(spaced_to) = self.spaced_to {
                *irregular = at.wrapping_add(spaced_to);
            }
            open.count += 1;
            for opener in &self.openers {
                let node = tape.get_mut(*length as usize)?;
                node.set(opener, at, at.wrapping_add(opener.end));
                if opener.size == 0 {
                    (node.size, node.end) = (open.node, open.count);
                    *open = Open { node: *length, count: 1 };
                }
                *length += 1;
            }
        }
        if self.is_unwanted {
            return tape.get_mut(*length as usize);
        }
        let nodes: &mut [Node; 2] =
            tape.get_mut(*length as usize..*length as usize + 2)?.as_mut_array()?;
        nodes[0].set(&self.key, at, at.wrapping_add(self.key.end));
        *length += 1 + u32::from(self.has_key);
        let value = &mut nodes[usize::from(self.has_key)];
        value.set(&self.value, at, end);
        Some(value)
    }
}

impl Node {
    /// Copying all of it first takes one move, where copying the other fields takes four.
    #[inline(always)]
    fn set(&mut self, model: &Self, at: u32, end: u32) {
        *self = *model;
        (self.start, self.end) = (at.wrapping_add(model.start), end);
    }
}

/// The length of a number of under 16 bytes that has no sign and no exponent.
#[inline(always)]
fn plain_number(bytes: &[u8; 32]) -> Option<u32> {
    let chunk = i8x16::from(bytes.first_chunk::<16>()?.map(u8::cast_signed));
    let is_digit = (chunk + i8x16::splat(0x50)).simd_lt(i8x16::splat(i8::MIN + 10));
    let others = !is_digit.to_bitmask();
    let whole = others.trailing_zeros();
    let has_point = bytes[whole as usize % 32] == b'.';
    let end = if has_point { (others & (others - 1)).trailing_zeros() } else { whole };
    let is_odd = (whole == 0) | (end == whole + 1) | (end >= 16) | (bytes[0] == b'0') & (whole > 1);
    (!is_odd && bytes[end as usize % 32] | 0x20 != b'e').then_some(end)
}

#[inline(never)]
fn number_end(bytes: &[u8], start: u32) -> Option<u32> {
    let mut cursor = Cursor { bytes, at: start as usize, irregular: 0 };
    cursor.number(bytes[cursor.at]).ok().map(|_| cursor.at as u32)
}

impl Document {
    /// Writes the nodes of one value over the first of `tape`, with the general scanner.
    #[inline(never)]
    fn scan_over<'a>(
        &mut self,
        text: &str,
        cursor: Cursor<'a>,
        tape: &mut [Node],
        max_depth: usize,
    ) -> Option<Cursor<'a>> {
        let mut nodes = std::mem::take(&mut self.spare_nodes);
        nodes.clear();
        let cursor = self.scan_value(text, cursor, &mut nodes, max_depth).ok();
        let has_room = tape.get_mut(..nodes.len()).map(|front| front.copy_from_slice(&nodes));
        self.spare_nodes = nodes;
        has_room.and(cursor)
    }
}
