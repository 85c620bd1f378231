//! A filter's result as a text and its tape, for the filters after it.

use std::ops::Range;

use super::outline::Outline;
use super::tape::{Document, Node, Shape};
use super::write::{Prefix, SLACK, Sink, Target};
use crate::jq::limits::{self, Exceeded};

/// A document that is being written.
pub(crate) struct Draft<'a> {
    document: &'a mut Document,
    outline: &'a mut Outline,
    /// The size limit.
    most: usize,
}

impl<'a> Draft<'a> {
    /// `document` is empty. Values may be copied from `source`, and from scanned texts.
    #[inline]
    pub(crate) fn new(
        document: &'a mut Document,
        outline: &'a mut Outline,
        source: &Document,
        most: usize,
    ) -> Self {
        outline.derive(source);
        Self { document, outline, most }
    }

    /// Whether it has refused a part, which plain text would have taken.
    pub(crate) fn is_abandoned(&self) -> bool {
        self.outline.is_abandoned
    }

    #[inline]
    pub(crate) fn finish(self) {
        self.outline.finish(self.document);
    }

    #[inline(always)]
    fn go_on_if(&mut self, can_go_on: bool) -> Option<()> {
        if !can_go_on {
            self.outline.abandon();
        }
        can_go_on.then_some(())
    }

    /// Puts a value that jq spells differently than its tape's text does.
    #[inline(never)]
    fn respell(&mut self, source: &Document, at: u32, depth: usize) -> Option<()> {
        let (start, is_object) = (self.length(), source.shape(at) == Shape::Object);
        if !is_object && source.shape(at) != Shape::Array {
            source.write(at, depth, self);
            return self.end_value(start);
        }
        limits::descend(depth);
        let (opened, mut children) = (self.open(depth), 0);
        self.put(if is_object { "{" } else { "[" });
        for child in source.children(at) {
            self.put(if children > 0 { "," } else { "" });
            if is_object {
                let prefix = self.length() - 1;
                source.write(child - 1, depth + 1, self);
                self.put(":");
                let is_plain = source.shape(child - 1) == Shape::String;
                self.go_on_if(is_plain || !self.document.text[prefix..].contains('\\'))?;
                self.outline.key(prefix..self.document.text.len(), depth);
            }
            self.put_value(source, child, depth + 1)?;
            children += 1;
        }
        self.put(if is_object { "}" } else { "]" });
        self.close(opened, children);
        Some(())
    }
}

impl Sink for Draft<'_> {
    #[inline(always)]
    fn put(&mut self, text: &str) {
        self.document.text.push_str(text);
    }

    /// Copying a fixed length needs no call.
    #[inline(always)]
    fn put_part(&mut self, text: &str, part: Range<usize>) {
        let own = &mut self.document.text;
        match text.get(part.start..part.start + SLACK) {
            Some(chunk) if part.len() <= SLACK => {
                let end = own.len() + part.len();
                own.push_str(chunk);
                own.truncate(end);
            }
            _ => own.push_str(&text[part]),
        }
    }

    #[inline]
    fn has_room(&self) -> bool {
        if self.length() > self.most {
            Exceeded::Size.raise();
        }
        true
    }
}

impl Target for Draft<'_> {
    #[inline(always)]
    fn length(&self) -> usize {
        self.document.text.len()
    }

    #[inline(always)]
    fn take_back(&mut self, length: usize) {
        self.document.text.truncate(length);
        while self.outline.nodes.pop_if(|node| node.start as usize >= length).is_some() {}
    }

    #[inline(always)]
    fn open(&mut self, depth: usize) -> usize {
        self.outline.open(self.document.text.len(), depth)
    }

    #[inline(always)]
    fn close(&mut self, opened: usize, children: usize) {
        self.outline.close(opened, children, self.document.text.as_bytes());
    }

    #[inline(always)]
    fn put_key(&mut self, prefix: &Prefix, depth: usize) -> Option<()> {
        let start = self.length();
        self.go_on_if(!prefix.has_escapes)?;
        prefix.write(self);
        self.outline.key(start..self.document.text.len(), depth);
        Some(())
    }

    #[inline(always)]
    fn put_value(&mut self, source: &Document, at: u32, depth: usize) -> Option<()> {
        let (node, start) = (source.node(at), self.length());
        let fits = start + (node.end - node.start) as usize <= Outline::LONGEST;
        self.go_on_if(fits && !source.cuts_arrays)?;
        if !node.canonical {
            return self.respell(source, at, depth);
        }
        source.write(at, depth, self);
        let quote = u32::from(matches!(node.shape, Shape::String | Shape::Escaped));
        let shift = (start as u32 + quote).wrapping_sub(node.start);
        let moved = |node: &Node| Node {
            start: node.start.wrapping_add(shift),
            end: node.end.wrapping_add(shift),
            ..*node
        };
        if matches!(node.shape, Shape::Array | Shape::Object) {
            let nodes = &source.nodes[at as usize..][..node.size as usize];
            self.outline.nodes.extend(nodes.iter().map(moved));
            self.outline.nesting = self.outline.nesting.max(depth + source.nesting);
        } else {
            self.outline.nodes.push(moved(node));
        }
        Some(())
    }

    #[inline]
    fn end_value(&mut self, start: usize) -> Option<()> {
        self.outline.scalar(start, self.document.text.as_bytes());
        self.go_on_if(!self.outline.is_abandoned && self.length() <= Outline::LONGEST)
    }
}
