//! From a group's totals to its result.

use super::fields::{self, Fields, Function, ORDER_BYTES, Storage, Total};
use crate::jq;
use crate::pipeline::error::BadData;
use crate::pipeline::operator::bag::{Bag, BagKind, Bags};
use crate::pipeline::operator::context::KeyWriter;
use crate::pipeline::operator::{Context, Fault};
use crate::pipeline::processor::Datum;
use crate::state::{Malformed, Put, Reader, Store};

/// The most bytes of one `list` or `distinct` in a result.
const MAX_COLLECTION: usize = 64 << 20;

/// Which result it is.
pub(super) struct Group<'a> {
    pub(super) by: &'a [u8],
    pub(super) window: Option<(i64, i64)>,
    /// The same for each result that replaces this one.
    pub(super) identity: &'a [u8],
}

pub(super) struct ResultWriter {
    /// `,"name":` for each field, in the order of a result, with the field's index.
    labels: Vec<(Vec<u8>, usize)>,
    /// By index.
    values: Vec<Vec<u8>>,
    json: Vec<u8>,
    key: KeyWriter,
}

impl ResultWriter {
    pub(super) fn new(fields: &Fields) -> Self {
        let mut order: Vec<_> = fields.all.iter().enumerate().collect();
        order.sort_by_key(|(_, field)| field.position);
        let label = |(index, field): (usize, &fields::Field)| {
            let mut label = vec![b','];
            jq::write_string(&field.named.name, &mut label);
            label.push(b':');
            (label, index)
        };
        Self {
            labels: order.into_iter().map(label).collect(),
            values: vec![Vec::new(); fields.all.len()],
            json: Vec::new(),
            key: KeyWriter::default(),
        }
    }

    /// Gives the result, or a tombstone if the group has no records. It appends the same totals to
    /// `kept`, with whatever it had to search for.
    pub(super) fn emit(
        &mut self,
        fields: &Fields,
        (group, totals): (Group<'_>, &[u8]),
        bags: &mut Bags,
        kept: &mut Vec<u8>,
        context: &mut Context<'_>,
    ) -> Result<(), Fault> {
        let (records, timestamp, mut reader) = fields::head(totals)?;
        kept.put_unsigned(records);
        kept.put_signed(timestamp);
        let mut failure = None;
        for (field, json) in fields.all.iter().zip(&mut self.values) {
            let (before, function) = (reader.0, field.named.function);
            json.clear();
            match Total::read(field.storage, &mut reader)? {
                Total::BestOfBag { bag, is_gone: true, .. } => {
                    let best = search(function, bag, bags, context.store)?;
                    write_best(function, &best, json)?;
                    fields::write_best_of_bag(bag, &best, false, kept);
                    continue;
                }
                Total::Best(best) | Total::BestOfBag { best, .. } => {
                    write_best(function, best, json)?
                }
                Total::Records => write_count(records, json),
                Total::Count(count) => write_count(count, json),
                Total::Sum(0, _) => json.extend_from_slice(b"null"),
                Total::Sum(count, sum) if function == Function::Avg => sum.write_mean(count, json),
                Total::Sum(_, sum) => sum.write_json(json),
                Total::Bag(bag) if function == Function::CountDistinct => {
                    write_count(bag.len, json)
                }
                Total::Bag(bag) => {
                    if !write_collection(field, bag, bags, context.store, json)? {
                        failure = Some(&field.named.name);
                    }
                }
            }
            kept.extend_from_slice(&before[..before.len() - reader.0.len()]);
        }
        self.assemble(&group);
        let value = if records == 0 { Datum::Absent } else { Datum::Json(&self.json) };
        let message = self.key.message(group.by, value, timestamp);
        match failure {
            None => context.output.result(group.identity, &message),
            Some(name) => {
                let why = BadData::new(format_args!("the field `{name}` takes more than 64 MiB"));
                context.output.fail(&message, why);
            }
        }
        Ok(())
    }

    fn assemble(&mut self, group: &Group<'_>) {
        let (json, mut number) = (&mut self.json, itoa::Buffer::new());
        json.clear();
        json.extend_from_slice(b"{\"key\":");
        json.extend_from_slice(group.by);
        if let Some((start, end)) = group.window {
            json.extend_from_slice(b",\"window\":{\"start\":");
            json.extend_from_slice(number.format(start).as_bytes());
            json.extend_from_slice(b",\"end\":");
            json.extend_from_slice(number.format(end).as_bytes());
            json.push(b'}');
        }
        for (label, index) in &self.labels {
            json.extend_from_slice(label);
            json.extend_from_slice(&self.values[*index]);
        }
        json.push(b'}');
    }
}

fn write_count(count: u64, json: &mut Vec<u8>) {
    json.extend_from_slice(itoa::Buffer::new().format(count).as_bytes());
}

fn value_of(function: Function, element: &[u8]) -> Result<&[u8], Malformed> {
    element.get(if function.is_ordered() { ORDER_BYTES } else { 0 }..).ok_or(Malformed)
}

fn write_best(function: Function, best: &[u8], json: &mut Vec<u8>) -> Result<(), Malformed> {
    json.extend_from_slice(if best.is_empty() { b"null" } else { value_of(function, best)? });
    Ok(())
}

fn search(
    function: Function,
    bag: Bag,
    bags: &mut Bags,
    store: &mut Store,
) -> Result<Vec<u8>, Fault> {
    let mut best = Vec::new();
    for index in 0..bag.len {
        let element = bags.get(store, bag, index)?;
        if function.prefers(element, &best) {
            element.clone_into(&mut best);
        }
    }
    Ok(best)
}

/// Writes null, and returns false, if it is too large.
fn write_collection(
    field: &fields::Field,
    bag: Bag,
    bags: &mut Bags,
    store: &mut Store,
    json: &mut Vec<u8>,
) -> Result<bool, Fault> {
    let function = field.named.function;
    // The results of a join or an aggregate have no offset, so two rows may add the same element.
    let has_copies = function == Function::List && field.storage == Storage::Bag(BagKind::Counted);
    let (mut all, mut size, mut element) = (Vec::new(), 0, Vec::new());
    for index in 0..bag.len {
        bags.get(store, bag, index)?.clone_into(&mut element);
        let copies = if has_copies { bags.copies(store, bag, &element)? } else { 1 };
        for _ in 0..copies {
            size += value_of(function, &element)?.len() + 1;
            if size > MAX_COLLECTION {
                json.extend_from_slice(b"null");
                return Ok(false);
            }
            all.put_bytes(&element);
        }
    }
    let mut reader = Reader(&all);
    let mut elements: Vec<_> = std::iter::from_fn(|| reader.bytes().ok()).collect();
    match function {
        Function::List => elements.sort(),
        _ => elements.sort_by(|one, other| jq::compare(one, other).then_with(|| one.cmp(other))),
    }
    json.push(b'[');
    for (index, element) in elements.into_iter().enumerate() {
        json.extend((index > 0).then_some(b','));
        json.extend_from_slice(value_of(function, element)?);
    }
    json.push(b']');
    Ok(true)
}

/// The keys whose results are held back until the next commit, in the order in which they changed.
#[derive(Default)]
pub(super) struct Changed {
    keys: Vec<u8>,
    taken: usize,
}

impl Changed {
    pub(super) fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    pub(super) fn push(&mut self, key: &[u8]) {
        self.keys.put_bytes(key);
    }

    pub(super) fn pop_into(&mut self, key: &mut Vec<u8>) -> Result<(), Malformed> {
        let mut reader = Reader(&self.keys[self.taken..]);
        reader.bytes()?.clone_into(key);
        self.taken = self.keys.len() - reader.0.len();
        if reader.is_empty() {
            *self = Self::default();
        }
        Ok(())
    }
}
