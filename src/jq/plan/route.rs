//! A fast path for `=`, `|=` and `del` along a fixed route, such as `.a.b` or `.a[].b`.
//!
//! The places that such a route leads to do not overlap, so it changes each as it gets there, and
//! lists no paths. It takes only inputs in which the whole route exists, and leaves errors of the route,
//! and containers that would have to be made, to the general rules.

use std::mem::take;

use super::{Machine, Node, Operation, Slot};
use crate::jq::limits;
use crate::jq::value::{Kind, Object, Outcome, Stop, Value};

/// Lets the fast path do without stack checks.
const MAX_STEPS: usize = 16;

pub(super) enum Step {
    /// The slot has its name.
    Field(Slot),
    Each,
}

/// Gives the new value for a place, or `Stop::Empty` to remove it.
type Change<'a> = &'a dyn Fn(Value) -> Outcome;

/// The route along which `operation` changes its input; empty if it has none.
pub(super) fn of(operation: &Operation) -> Vec<Step> {
    let places = match operation {
        Operation::Assign(nodes) | Operation::Modify(nodes) => &nodes[0],
        Operation::Call(native, arguments)
            if native.name == "delpaths"
                && let Operation::Collect(paths) = &arguments[0].operation
                && let Operation::Path(places) = &paths.operation =>
        {
            places
        }
        _ => return Vec::new(),
    };
    let mut route = Vec::new();
    let is_fixed = places.height as usize <= MAX_STEPS && extend(&mut route, places);
    if is_fixed && route.len() <= MAX_STEPS { route } else { Vec::new() }
}

fn extend(route: &mut Vec<Step>, node: &Node) -> bool {
    match &node.operation {
        Operation::Fields { keys, optional: false } => {
            route.extend(keys.iter().map(|key| Step::Field(key.slot)));
        }
        Operation::Iterate { optional: false } => route.push(Step::Each),
        Operation::Pipe(nodes) => return nodes.iter().all(|node| extend(route, node)),
        _ => return false,
    }
    true
}

impl Machine {
    /// Whether there is a `route`, and it leads to some place in `target` and to no error. If it
    /// `adds`, its last field may be missing.
    #[inline(always)]
    pub(super) fn can_follow(&self, route: &[Step], target: &Value, adds: bool) -> bool {
        !route.is_empty() && self.is_open(route, target, adds)
    }

    fn is_open(&self, route: &[Step], target: &Value, adds: bool) -> bool {
        let goes_on = |rest, child| self.is_open(rest, &child, adds);
        match route {
            [] => true,
            [Step::Field(_)] if adds => target.kind() == Kind::Object,
            [Step::Field(slot), rest @ ..] => {
                let child = self.slots[*slot].borrow().as_str().and_then(|name| target.field(name));
                child.is_some_and(|child| goes_on(rest, child))
            }
            [Step::Each] => target.count() > 0,
            [Step::Each, rest @ ..] => {
                limits::spend(target.count());
                target.count() > 0 && target.children().all(|child| goes_on(rest, child))
            }
        }
    }

    /// Only where [`Self::can_follow`] holds.
    pub(super) fn follow_route(
        &self,
        route: &[Step],
        target: Value,
        change: Change<'_>,
    ) -> Outcome {
        let Some((step, rest)) = route.split_first() else { return change(target) };
        let renew = |old| match self.follow_route(rest, old, change) {
            Err(Stop::Empty) => Ok(None),
            outcome => outcome.map(Some),
        };
        limits::spend(if matches!(step, Step::Each) { target.count() } else { 1 });
        match step {
            Step::Field(slot) => {
                let mut object = target.into_object();
                object.edit(|members| members.update(self.read(*slot), renew))?;
                Ok(Value::Object(object))
            }
            Step::Each if target.kind() == Kind::Array => {
                let mut array = target.into_array();
                array.edit(|elements| {
                    let mut kept = 0;
                    for position in 0..elements.len() {
                        if let Some(new) = renew(take(&mut elements[position]))? {
                            elements[kept] = new;
                            kept += 1;
                        }
                    }
                    elements.truncate(kept);
                    Ok(())
                })?;
                Ok(Value::Array(array))
            }
            Step::Each => {
                let mut object = Object::new();
                for (key, old) in target.members() {
                    if let Some(new) = renew(old)? {
                        object.edit(|members| members.push(key, new));
                    }
                }
                Ok(Value::Object(object))
            }
        }
    }
}
