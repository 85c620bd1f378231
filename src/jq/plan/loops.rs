//! Running `recurse(f)` and `until`, which jq defines by recursion, on a constant stack.

use super::stream::Take;
use super::trace::Item;
use super::{Machine, Node, Operation};
use crate::jq::limits;
use crate::jq::value::Outcome;

/// Whether `node` is a loop that only the interpreter can run.
pub(super) fn needs_interpreter(node: &Node) -> bool {
    match &node.operation {
        Operation::Until(nodes) => !nodes.iter().all(|node| node.single),
        Operation::Recurse(next) => !next.single && !can_run_ahead(next),
        _ => false,
    }
}

/// Whether nothing shows if all results of `node` are computed before the first is used: it has
/// only as many as its input has parts, and does nothing else.
fn can_run_ahead(node: &Node) -> bool {
    use Operation::*;
    !node.contains(&|node| match &node.operation {
        Call(native, _) => matches!(native.name, "debug" | "stderr"),
        Iterate { .. } | Pipe(_) | Comma(_) | If(_) | Alternative(_) | Try(_) | Bind(..) => false,
        _ => !node.single,
    })
}

impl Machine {
    pub(super) fn until<T: Item>(&self, [test, next]: &[Node; 2], mut item: T) -> Outcome<T> {
        while !self.value(test, item.value())?.is_true() {
            limits::spend(1);
            item = self.first(next, item)?;
        }
        Ok(item)
    }

    pub(super) fn recurse<T: Item>(
        &self,
        next: &Node,
        mut item: T,
        take: Take<'_, T>,
    ) -> Outcome<()> {
        // The last is due first. An error waits behind the results that came before it.
        let mut pending: Vec<Outcome<T>> = Vec::new();
        loop {
            limits::spend(1);
            take(item.clone())?;
            if next.single {
                item = self.first(next, item)?;
                continue;
            }
            let earlier = pending.len();
            let outcome = self.each(next, item, &mut |child| {
                limits::admit(size_of_val(&pending[..]));
                pending.push(Ok(child));
                Ok(())
            });
            pending.extend(outcome.err().map(Err));
            pending[earlier..].reverse();
            let Some(due) = pending.pop() else { return Ok(()) };
            item = due?;
        }
    }
}
