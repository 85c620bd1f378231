//! The `broker` input, which only lists other inputs.

use super::Input;
use crate::pipeline::config::{Field, Section};
use crate::pipeline::delivery::Delivery;

const MAX_INPUTS: usize = 256;

pub(super) fn read(block: &Field<'_>, delivery: Delivery) -> Option<Vec<Input>> {
    block.map(|section| inputs(section, delivery))
}

fn inputs(section: &mut Section<'_>, delivery: Delivery) -> Option<Vec<Input>> {
    let copies = match (section.optional("copies"), section.optional("count")) {
        (Some(_), Some(count)) => count.reject("means the same as `copies`", "keep one of the two"),
        (Some(field), None) | (None, Some(field)) => {
            field.integer(1..=MAX_INPUTS as i64).map(|copies| (copies as usize, field))
        }
        (None, None) => Some((1, section.field.clone())),
    };
    let inputs = section.required("inputs", "[{kafka: …}]")?;
    let read: Vec<_> = inputs.items().iter().map(|input| super::read(input, delivery)).collect();
    let originals = read.into_iter().collect::<Option<Vec<_>>>()?.concat();
    let (copies, field) = copies?;
    if originals.is_empty() {
        return inputs.reject("is empty", "add an input");
    }
    if originals.len() * copies > MAX_INPUTS {
        return field.reject(format!("makes more than {MAX_INPUTS} inputs"), "one is enough");
    }
    if copies == 1 {
        return Some(originals);
    }
    field.note("more consumers only cost speed: one keeps every core busy");
    let copy =
        |index, input: &Input| Some(Input { source: input.source.copy(index)?, ..input.clone() });
    let all = (0..copies).flat_map(|index| originals.iter().map(move |input| copy(index, input)));
    all.collect::<Option<_>>().or_else(|| {
        let problem = "only Kafka inputs can share their work between copies";
        field.reject(problem, "remove it, or each line would be read several times")
    })
}
