//! Running nodes that give any number of results, each of which is handed to a closure.

use super::interpreter::Interpreted;
use super::single::step;
use super::trace::{Item, Traced};
use super::{Key, Machine, Node, Operation, Slot};
use crate::jq::limits;
use crate::jq::value::{Arithmetic, Outcome, Stop, Value, compare, get_path};

/// Takes a result. It never returns `Stop::Empty`.
pub(super) type Take<'a, T> = &'a mut dyn FnMut(T) -> Outcome<()>;

#[inline]
pub(super) fn none_if_empty(stop: Stop) -> Outcome<()> {
    if matches!(stop, Stop::Empty) { Ok(()) } else { Err(stop) }
}

impl Machine {
    #[inline]
    pub(super) fn each<T: Item>(&self, node: &Node, input: T, take: Take<'_, T>) -> Outcome<()> {
        if node.single && !T::TRACED {
            return input.map(|input| self.consume(node, input)).map_or_else(none_if_empty, take);
        }
        self.generate(node, input, take).or_else(none_if_empty)
    }

    /// Returns `Stop::Empty` if a single operand has no result.
    fn generate<T: Item>(&self, node: &Node, input: T, take: Take<'_, T>) -> Outcome<()> {
        limits::enter();
        let here = |stop: Stop| stop.at(node.span);
        match &node.operation {
            Operation::Identity => take(input),
            Operation::Fields { keys, optional } => {
                take(self.follow(keys, *optional, input).map_err(here)?)
            }
            Operation::Index { key, optional } => {
                let key = self.value(key, input.value())?;
                take(child(input, key, *optional).map_err(here)?)
            }
            Operation::GetPath(path) => {
                let path = self.value(path, input.value())?;
                take(descendant(input, &path).map_err(here)?)
            }
            Operation::Iterate { optional } => iterate(node, *optional, input, take),
            Operation::Descend => descend(input, 0, take),
            Operation::Pipe(nodes) => self.pipe(nodes, input, take),
            Operation::Comma(parts) => {
                parts.iter().try_for_each(|part| self.each(part, input.clone(), take))
            }
            Operation::If(nodes) => self.each(self.branch(nodes, input.value())?, input, take),
            Operation::Alternative(nodes) => self.alternative(nodes, input, take),
            Operation::Try(nodes) => self.attempt(nodes, input, take),
            Operation::Bind(slot, nodes) => self.bind(*slot, nodes, input, take),
            Operation::Foreach(slot, nodes) => self.foreach(*slot, nodes, input, take),
            Operation::Label(label, body) => match self.each(body, input, take) {
                Err(Stop::Break(to)) if to == *label => Ok(()),
                outcome => outcome,
            },
            Operation::First(body) => take(self.first(body, input)?),
            Operation::Limit(nodes) => self.limit(nodes, input, take),
            Operation::Skip(nodes) => self.skip(nodes, input, take),
            Operation::Range(nodes) => self.range(node, nodes, &input, take),
            Operation::Recurse(next) => self.recurse(next, input, take),
            Operation::Until(nodes) => take(self.until(nodes, input)?),
            Operation::Path(body) => self.each(body, Traced::root(input.value()), &mut |item| {
                take(input.with(item.into_path().map_err(here)?))
            }),
            Operation::Interpreted(part) => self.interpret(node, part, &input, take),
            Operation::Define(..) | Operation::Invoke { .. } => {
                unreachable!("recursion was handed to the interpreter")
            }
            _ => take(input.map(|input| self.consume(node, input))?),
        }
    }

    /// The first result of any node.
    #[inline]
    pub(super) fn first<T: Item>(&self, node: &Node, input: T) -> Outcome<T> {
        if node.single && !T::TRACED {
            return input.map(|input| self.consume(node, input));
        }
        let mut first = None;
        let outcome = self.each(node, input, &mut |item| {
            first = Some(item);
            Err(Stop::ENOUGH)
        });
        first.ok_or_else(|| outcome.err().unwrap_or(Stop::Empty))
    }

    #[inline]
    fn pipe<T: Item>(&self, [left, right]: &[Node; 2], input: T, take: Take<'_, T>) -> Outcome<()> {
        // `.[] | right` and `source[] | right` are plain loops.
        let (source, last) = match &left.operation {
            Operation::Pipe(nodes) if nodes[0].single && !T::TRACED => (Some(&nodes[0]), &nodes[1]),
            _ => (None, left),
        };
        let Operation::Iterate { optional } = last.operation else {
            if left.single && !T::TRACED {
                return self.each(right, self.first(left, input)?, take);
            }
            return self.each(left, input, &mut |item| self.each(right, item, take));
        };
        let container = match source {
            Some(source) => self.first(source, input)?,
            None => input,
        };
        iterate(last, optional, container, |item| self.each(right, item, take))
    }

    fn follow<T: Item>(&self, keys: &[Key], optional: bool, input: T) -> Outcome<T> {
        keys.iter().try_fold(input, |item, key| child(item, self.read(key.slot), optional))
    }

    fn alternative<T: Item>(&self, nodes: &[Node; 2], input: T, take: Take<'_, T>) -> Outcome<()> {
        let mut found = false;
        self.each(&nodes[0], input.clone(), &mut |item| {
            found |= item.value().is_true();
            if item.value().is_true() { take(item) } else { Ok(()) }
        })?;
        if found { Ok(()) } else { self.each(&nodes[1], input, take) }
    }

    /// `try` catches what its body raises, but not what is raised by those who take its results.
    fn attempt<T: Item>(&self, nodes: &[Node; 2], input: T, take: Take<'_, T>) -> Outcome<()> {
        let (place, mut downstream) = (input.with(Value::Null), false);
        let outcome =
            self.each(&nodes[0], input, &mut |item| take(item).inspect_err(|_| downstream = true));
        match outcome {
            Err(Stop::Error(raised)) if !downstream => {
                self.each(&nodes[1], place.with(raised.value), take)
            }
            outcome => outcome,
        }
    }

    fn bind<T: Item>(
        &self,
        slot: Slot,
        [source, body]: &[Node; 2],
        input: T,
        take: Take<'_, T>,
    ) -> Outcome<()> {
        if source.single {
            let value = self.value(source, input.value())?;
            return self.bound(slot, value, || self.each(body, input, take));
        }
        self.each(source, input.value().clone(), &mut |value| {
            self.bound(slot, value, || self.each(body, input.clone(), take))
        })
    }

    fn foreach<T: Item>(
        &self,
        slot: Slot,
        [source, start, update, extract]: &[Node; 4],
        input: T,
        take: Take<'_, T>,
    ) -> Outcome<()> {
        let mut state = self.value(start, input.value())?;
        self.each(source, input, &mut |item| {
            let before = item.with(std::mem::take(&mut state));
            self.bound(slot, item.into_value(), || {
                self.each(update, before, &mut |after| {
                    state = after.value().clone();
                    self.each(extract, after, take)
                })
            })
        })
    }

    fn limit<T: Item>(
        &self,
        [count, body]: &[Node; 2],
        input: T,
        take: Take<'_, T>,
    ) -> Outcome<()> {
        let mut left = self.value(count, input.value())?.as_float().unwrap_or_default();
        let mut reached = false;
        let outcome = self.each(body, input, &mut |item| {
            take(item)?;
            left -= 1.0;
            reached = left <= 0.0;
            if reached { Err(Stop::ENOUGH) } else { Ok(()) }
        });
        if reached { Ok(()) } else { outcome }
    }

    fn skip<T: Item>(&self, [count, body]: &[Node; 2], input: T, take: Take<'_, T>) -> Outcome<()> {
        let mut left = self.value(count, input.value())?.as_float().unwrap_or_default();
        self.each(body, input, &mut |item| {
            left -= 1.0;
            if left < 0.0 { take(item) } else { Ok(()) }
        })
    }

    fn range<T: Item>(
        &self,
        node: &Node,
        [from, to, by]: &[Node; 3],
        input: &T,
        take: Take<'_, T>,
    ) -> Outcome<()> {
        let mut current = self.value(from, input.value())?;
        let (to, by) = (self.value(to, input.value())?, self.value(by, input.value())?);
        let direction = compare(&Value::Integer(0), &by);
        while direction.is_ne() && compare(&current, &to) == direction {
            limits::spend(1);
            take(input.with(current.clone()))?;
            current = Arithmetic::Add.apply(current, &by).map_err(|stop| stop.at(node.span))?;
        }
        Ok(())
    }

    fn interpret<T: Item>(
        &self,
        node: &Node,
        part: &Interpreted,
        input: &T,
        take: Take<'_, T>,
    ) -> Outcome<()> {
        let here = |stop: Stop| stop.at(node.span);
        part.run(self, input.value().clone(), T::TRACED, &mut |outcome| {
            let result = outcome.map_err(here)?;
            take(if T::TRACED {
                descendant(input.clone(), &result).map_err(here)?
            } else {
                input.with(result)
            })
        })
    }
}

fn child<T: Item>(parent: T, key: Value, optional: bool) -> Outcome<T> {
    parent.check(Some(&key))?;
    let value = step(parent.value(), &key, optional)?;
    Ok(parent.descend([key], value))
}

fn descendant<T: Item>(ancestor: T, path: &Value) -> Outcome<T> {
    let value = get_path(ancestor.value(), path)?;
    Ok(match ancestor.check(None) {
        Ok(()) => ancestor.descend(path.children(), value),
        Err(_) => ancestor.with(value),
    })
}

#[inline]
fn iterate<T: Item>(
    node: &Node,
    optional: bool,
    input: T,
    take: impl FnMut(T) -> Outcome<()>,
) -> Outcome<()> {
    input.check(None).map_err(|stop| stop.at(node.span))?;
    if !input.value().is_container() && !optional {
        return Err(Stop::cannot_iterate(input.value()).at(node.span));
    }
    input.for_each_child(take)
}

fn descend<T: Item>(input: T, depth: usize, take: Take<'_, T>) -> Outcome<()> {
    if !input.value().is_container() {
        return take(input);
    }
    limits::descend(depth);
    take(input.clone())?;
    input.check(None)?;
    input.for_each_child(|child| descend(child, depth + 1, take))
}
