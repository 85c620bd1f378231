//! Which parts of a filter run on which tier.

use std::collections::BTreeSet;

use super::{Node, Operation};
use crate::jq::span::Span;

pub(crate) fn explain(root: &Node, source: &str) -> String {
    let on_one_line = |text: &str| text.split_whitespace().collect::<Vec<_>>().join(" ");
    if matches!(root.operation, Operation::Interpreted(_)) {
        return format!("interpreter  {}\n", on_one_line(source));
    }
    let mut interpreted = BTreeSet::new();
    list_interpreted(root, &mut interpreted);
    // Each part is cut out of the plan's text, leaving its number.
    let (mut planned, mut parts, mut copied) = (String::new(), Vec::new(), 0);
    for span in interpreted {
        if span.start >= copied {
            parts.push(format!(
                "interpreter  <{}> {}\n",
                parts.len() + 1,
                on_one_line(span.of(source))
            ));
            planned +=
                &format!("{}<{}>", Span { start: copied, end: span.start }.of(source), parts.len());
            copied = span.end;
        }
    }
    planned += &source[copied as usize..];
    format!("plan         {}\n{}", on_one_line(&planned), parts.concat())
}

fn list_interpreted(node: &Node, spans: &mut BTreeSet<Span>) {
    if matches!(node.operation, Operation::Interpreted(_)) {
        spans.insert(node.span);
    }
    node.operands().into_iter().for_each(|operand| list_interpreted(operand, spans));
}
