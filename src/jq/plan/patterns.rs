//! `as`, `reduce` and `foreach`, with destructuring turned into plain bindings.

use super::planner::{Planned, Planner};
use super::scope::Scope;
use super::{Node, Operation, Slot};
use crate::jq::syntax::{Binding, Diagnostic, Expression, Pattern};

/// Which value a variable takes that a pattern names twice.
#[derive(Clone, Copy)]
enum Repeated {
    First,
    Last,
}

impl<'a> Planner<'a> {
    pub(super) fn binding(
        &mut self,
        binding: &'a Binding,
        body: &'a Expression,
        scope: &Scope<'a>,
    ) -> Planned {
        let source = self.plan(&binding.source, scope)?;
        let placed = self.place(source);
        let body = self.destructure(placed.0, &binding.patterns, body, scope)?;
        Ok(self.around(placed, body))
    }

    /// `foreach` if there is an `extract`, or else `reduce`.
    pub(super) fn fold(
        &mut self,
        binding: &'a Binding,
        start: &'a Expression,
        update: &'a Expression,
        extract: Option<&'a Expression>,
        scope: &Scope<'a>,
    ) -> Planned {
        let (source, start) = (self.plan(&binding.source, scope)?, self.plan(start, scope)?);
        let slot = self.slot(None);
        let update = self.destructure(slot, &binding.patterns, update, scope)?;
        let extract =
            extract.map(|extract| self.destructure(slot, &binding.patterns, extract, scope));
        let extract = extract.transpose()?;
        Ok(self.with_single(start, |planner, start| {
            planner.node(match extract {
                Some(extract) => {
                    Operation::Foreach(slot, Box::new([source, start, update, extract]))
                }
                None => Operation::Reduce(slot, Box::new([source, start, update])),
            })
        }))
    }

    /// `body` under the first of `patterns` for which nothing fails. The variables of the other
    /// patterns are null.
    fn destructure(
        &mut self,
        whole: Slot,
        patterns: &'a [Pattern],
        body: &'a Expression,
        scope: &Scope<'a>,
    ) -> Planned {
        let [earlier @ .., last] = patterns else { return self.plan(body, scope) };
        if earlier.is_empty() {
            return self.under(whole, last, Repeated::First, body, scope);
        }
        let null = self.slot(Some("null".into()));
        let mut names = Vec::new();
        patterns.iter().for_each(|pattern| list_variables(pattern, &mut names));
        let scope = names.iter().fold(scope.clone(), |scope, name| scope.with_variable(name, null));
        let input = self.slot(None);
        let mut node = self.under(whole, last, Repeated::Last, body, &scope)?;
        for pattern in earlier.iter().rev() {
            let retry = self.pipe(self.node(Operation::Slot(input)), node);
            let attempt = self.under(whole, pattern, Repeated::Last, body, &scope)?;
            node = self.node(Operation::Try(Box::new([attempt, retry])));
        }
        Ok(self.around((input, Some(self.node(Operation::Identity))), node))
    }

    fn under(
        &mut self,
        whole: Slot,
        pattern: &'a Pattern,
        repeated: Repeated,
        body: &'a Expression,
        scope: &Scope<'a>,
    ) -> Planned {
        let (mut variables, mut bindings) = (Vec::new(), Vec::new());
        self.bind_pattern(whole, pattern, scope, &mut variables, &mut bindings)?;
        if matches!(repeated, Repeated::First) {
            variables.reverse();
        }
        let scope = (variables.into_iter())
            .fold(scope.clone(), |scope, (name, slot)| scope.with_variable(name, slot));
        let body = self.plan(body, &scope)?;
        Ok(bindings.into_iter().rfold(body, |body, placed| self.around(placed, body)))
    }

    /// A computed key sees only `scope`, and none of the pattern's own variables.
    fn bind_pattern(
        &mut self,
        whole: Slot,
        pattern: &'a Pattern,
        scope: &Scope<'a>,
        variables: &mut Vec<(&'a str, Slot)>,
        bindings: &mut Vec<(Slot, Option<Node>)>,
    ) -> Result<(), Diagnostic> {
        match pattern {
            Pattern::Variable(name) => variables.push((name, whole)),
            Pattern::Parts(parts) => {
                for (key, pattern) in parts {
                    let key = self.plan(key, scope)?;
                    let part = self.index(self.node(Operation::Identity), key, false);
                    let part = self.pipe(self.node(Operation::Slot(whole)), part);
                    let slot = self.slot(None);
                    bindings.push((slot, Some(part)));
                    self.bind_pattern(slot, pattern, scope, variables, bindings)?;
                }
            }
        }
        Ok(())
    }
}

fn list_variables<'a>(pattern: &'a Pattern, names: &mut Vec<&'a str>) {
    match pattern {
        Pattern::Variable(name) => names.push(name),
        Pattern::Parts(parts) => parts.iter().for_each(|(_, part)| list_variables(part, names)),
    }
}
