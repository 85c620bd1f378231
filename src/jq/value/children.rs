//! Loops over the children of a container that do not move each one.
//!
//! A value is written in three parts and moved in one. A move right after the writing, as from an
//! iterator's result or into `Vec::push`, makes the CPU wait.

use super::{Array, Object, Outcome, Value};
use crate::jq::json::Document;

/// The nodes of a container's children. A vector extends itself in place from such an iterator.
#[inline(always)]
fn nodes(document: &Document, container: u32) -> impl Iterator<Item = u32> {
    let mut children = document.children(container);
    (0..document.count(container)).map(move |_| children.next().unwrap_or_default())
}

impl Value {
    /// Lends `take` each of [`Self::children`].
    #[inline(always)]
    pub(crate) fn lend_children(&self, mut take: impl FnMut(&Self) -> Outcome<()>) -> Outcome<()> {
        match self {
            Self::Array(elements) => elements.iter().try_for_each(take),
            _ => self.give_children(|child| take(&child)),
        }
    }

    /// Gives `take` each of [`Self::children`].
    #[inline(always)]
    pub(crate) fn give_children(&self, mut take: impl FnMut(Self) -> Outcome<()>) -> Outcome<()> {
        let Self::TapeArray(at, document) = self else { return self.children().try_for_each(take) };
        for at in document.children(*at) {
            take(Self::on_tape(document, at))?;
        }
        Ok(())
    }

    /// Gives `take` each of [`Self::members`].
    #[inline(always)]
    pub(crate) fn give_members(&self, mut take: impl FnMut(Self, Self)) {
        match self {
            Self::TapeObject(at, document) => document.children(*at).for_each(|at| {
                let value = Self::on_tape(document, at);
                take(Self::TapeString(at - 1, document.clone()), value);
            }),
            _ => self.members().for_each(|(key, value)| take(key, value)),
        }
    }

    #[inline]
    pub(crate) fn append_children_to(&self, elements: &mut Vec<Self>) {
        match self {
            Self::TapeArray(at, document) => {
                elements.extend(nodes(document, *at).map(|at| Self::on_tape(document, at)));
            }
            Self::Array(more) => elements.extend_from_slice(more),
            _ => elements.extend(self.children()),
        }
    }

    pub(super) fn copy_elements(&self) -> Array {
        Array::build(|elements| self.append_children_to(elements))
    }

    pub(super) fn copy_members(&self) -> Object {
        Object::build(|copy| match self {
            Self::TapeObject(at, document) => copy.fill(nodes(document, *at).map(|at| {
                let value = Self::on_tape(document, at);
                (Self::TapeString(at - 1, document.clone()), value)
            })),
            _ => copy.fill(self.members()),
        })
    }
}
