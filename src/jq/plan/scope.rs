//! What names mean at one place in a filter.

use std::rc::Rc;

use super::{Name, Parameter, Slot};
use crate::jq::span::Span;
use crate::jq::syntax::{Definition, Expression};

#[derive(Clone, Default)]
pub(crate) struct Scope<'a> {
    innermost: Option<Rc<Link<'a>>>,
    /// Inside a definition that is not part of the filter's text, the call that led there.
    pub(super) call_site: Option<Span>,
}

struct Link<'a> {
    name: &'a str,
    meaning: Meaning<'a>,
    outer: Scope<'a>,
}

#[derive(Clone)]
pub(super) enum Meaning<'a> {
    Variable(Slot),
    Label(Name),
    /// A definition, which is inlined where it is called.
    Function(&'a Definition),
    /// The argument for a parameter of an inlined function, with the caller's scope.
    Argument(&'a Expression, Scope<'a>),
    /// A recursive function, seen from inside itself, or one of its parameters.
    Recursive(Name, Vec<Parameter>),
    /// A recursive function's `$name` parameter, called as `name`.
    Constant(Slot),
}

impl Meaning<'_> {
    /// None for what is not called.
    pub(super) fn arity(&self) -> Option<usize> {
        match self {
            Self::Variable(_) | Self::Label(_) => None,
            Self::Function(definition) => Some(definition.parameters.len()),
            Self::Argument(..) | Self::Constant(_) => Some(0),
            Self::Recursive(_, parameters) => Some(parameters.len()),
        }
    }
}

impl<'a> Scope<'a> {
    pub(super) fn with(&self, name: &'a str, meaning: Meaning<'a>) -> Self {
        let link = Link { name, meaning, outer: self.clone() };
        Self { innermost: Some(Rc::new(link)), call_site: self.call_site }
    }

    pub(crate) fn with_variable(&self, name: &'a str, slot: Slot) -> Self {
        self.with(name, Meaning::Variable(slot))
    }

    pub(super) fn with_definitions(&self, definitions: &'a [Definition]) -> Self {
        definitions.iter().fold(self.clone(), |scope, definition| {
            scope.with(&definition.name, Meaning::Function(definition))
        })
    }

    /// Adds definitions from another text. Errors in them are shown at their calls.
    pub(crate) fn with_library(&self, definitions: &'a [Definition]) -> Self {
        let inside = self.called_from(Some(Span::default()));
        inside.with_definitions(definitions).called_from(self.call_site)
    }

    pub(super) fn called_from(&self, call_site: Option<Span>) -> Self {
        Self { innermost: self.innermost.clone(), call_site }
    }

    /// Every name from the innermost out, each with the scope in which it was added.
    pub(super) fn entries(&self) -> impl Iterator<Item = (&'a str, &Meaning<'a>, &Self)> {
        std::iter::successors(self.innermost.as_deref(), |link| link.outer.innermost.as_deref())
            .map(|link| (link.name, &link.meaning, &link.outer))
    }
}
