//! From a record to its contribution.

use std::sync::Arc;

use super::Aggregate;
use super::decimal::{Decimal, MAX_PLACES};
use super::fields::{Field, Function, Storage};
use crate::pipeline::error::{BadData, ProcessError};
use crate::pipeline::operator::RecordLimit;
use crate::pipeline::operator::context::Brief;
use crate::pipeline::operator::extract::{Scratch, push_row, too_large};
use crate::pipeline::processor::{
    Bindings, Datum, Emitter, Message, Placement, Processor, ProcessorConfig, Reads,
};
use crate::pipeline::record_view::INPUT;
use crate::state::Put;

/// More than the numbers of one field can take.
const FIELD_OVERHEAD: usize = 32;

pub(super) struct Contribute {
    pub(super) aggregate: Arc<Aggregate>,
    pub(super) limit: RecordLimit,
}

impl ProcessorConfig for Contribute {
    fn instantiate(self: Arc<Self>, _: &Placement<'_>) -> Option<Box<dyn Processor>> {
        let Aggregate { by, fields, .. } = &*self.aggregate;
        let filters = fields.all.iter().filter_map(|field| field.named.filter.as_ref());
        let holds_one =
            |field: &&Field| matches!(field.storage, Storage::Best | Storage::BestOfBag);
        Some(Box::new(Contributor {
            reads: Reads::of(filters.chain([by])),
            holders: fields.all.iter().filter(holds_one).count().max(1),
            config: self,
            bindings: Bindings::default(),
            key: Scratch::default(),
            values: Values::default(),
            body: Vec::new(),
        }))
    }
}

struct Contributor {
    config: Arc<Contribute>,
    reads: Reads,
    /// How many fields keep a value in the group's own entry.
    holders: usize,
    bindings: Bindings,
    key: Scratch,
    values: Values,
    body: Vec<u8>,
}

impl Processor for Contributor {
    fn process(
        &mut self,
        message: &Message<'_>,
        next: &mut Emitter<'_>,
    ) -> Result<(), ProcessError> {
        if matches!(message.value, Datum::Absent) {
            return Ok(());
        }
        let Self { config, reads, holders, bindings, key, values, body } = self;
        let Aggregate { by, fields, .. } = &*config.aggregate;
        let variables = bindings.bind(message, next.origin, next.record.offset, *reads, by)?;
        let key = key.key(by, &variables)?;
        let limit = config.limit.get();
        // With each value within its share, no later merge can outgrow the limit.
        let room = limit.saturating_sub(key.len() + FIELD_OVERHEAD * (fields.all.len() + 1));
        let order = Order {
            timestamp: message.timestamp,
            partition: next.origin.partition,
            offset: next.record.offset,
            result: next.count(),
        };
        body.clear();
        body.put_unsigned(1);
        body.put_signed(message.timestamp);
        for field in &fields.all {
            let Some(filter) = &field.named.filter else { continue };
            filter.run(variables[INPUT], &variables, &mut values.scratch.results)?;
            values.write(field, order, (room, *holders), body).map_err(|bad| filter.blame(bad))?;
        }
        push_row(key, body, message.timestamp, limit, next)
    }
}

/// What `first`, `last` and `list` go by.
#[derive(Clone, Copy)]
struct Order {
    timestamp: i64,
    partition: i32,
    offset: i64,
    /// How many results the processors before have already made of the same record.
    result: usize,
}

impl Order {
    fn write(self, value: usize, bytes: &mut Vec<u8>) {
        bytes.put_ordered(self.timestamp);
        bytes.extend_from_slice(&self.partition.to_be_bytes());
        bytes.put_ordered(self.offset);
        for number in [self.result, value] {
            bytes.extend_from_slice(&u16::try_from(number).unwrap_or(u16::MAX).to_be_bytes());
        }
    }
}

#[derive(Default)]
struct Values {
    scratch: Scratch,
    element: Vec<u8>,
    best: Vec<u8>,
}

impl Values {
    /// Appends the field's part of a contribution, from the results of its filter.
    #[inline]
    fn write(
        &mut self,
        field: &Field,
        order: Order,
        (room, holders): (usize, usize),
        body: &mut Vec<u8>,
    ) -> Result<(), BadData> {
        let Self { scratch: Scratch { results, canonical }, element, best } = self;
        let values = || results.iter().filter(|json| *json != b"null");
        let function = field.named.function;
        if field.storage != Storage::Best {
            body.put_unsigned(values().count() as u64);
        }
        match field.storage {
            Storage::Records | Storage::Count => return Ok(()),
            Storage::Sum => {
                let mut numbers = values().map(number);
                let first = numbers.next().unwrap_or(Ok(Decimal::ZERO))?;
                numbers.try_fold(first, |sum, more| more.map(|more| sum.plus(more)))?.write(body);
                return Ok(());
            }
            Storage::Best | Storage::Bag(_) | Storage::BestOfBag => best.clear(),
        }
        for (index, value) in values().enumerate() {
            element.clear();
            if function.is_ordered() {
                order.write(index, element);
            }
            element.extend_from_slice(match function {
                Function::Distinct | Function::CountDistinct => canonical.of(value)?,
                _ => value,
            });
            let most = if let Storage::Bag(_) = field.storage { room } else { room / holders };
            if element.len() > most {
                return Err(too_large("the value", element.len(), most));
            }
            match field.storage {
                Storage::Best if function.prefers(element, best) => std::mem::swap(element, best),
                Storage::Best => {}
                _ => body.put_bytes(element),
            }
        }
        if field.storage == Storage::Best {
            body.put_bytes(best);
        }
        Ok(())
    }
}

#[inline]
fn number(json: &[u8]) -> Result<Decimal, BadData> {
    if !matches!(json, [b'-' | b'0'..=b'9', ..]) {
        return Err(BadData::new(format_args!(
            "cannot add {}, which is not a number",
            Brief(json)
        ))
        .hint("convert it with tonumber"));
    }
    Decimal::parse(json).ok_or_else(|| {
        let limit = format_args!("has digits more than {MAX_PLACES} places from the point");
        BadData::new(format_args!("cannot add {}, which {limit}", Brief(json)))
    })
}
