//! The `foreach` processor. A key's state is the time at which it was last touched, and its JSON.

use std::sync::Arc;

use super::context::KeyWriter;
use super::dedupe::sweep_time;
use super::extract::{CarryRecord, Common, millis};
use super::{
    Context, Description, Fault, Grouping, Operator, OperatorConfig, Processors, RecordLimit,
    Results, Row, TimeUse, carried,
};
use crate::jq;
use crate::pipeline::config::Field;
use crate::pipeline::processor::{Bindings, Datum, Filter, Message, Reads};
use crate::pipeline::record_view::{INPUT, VARIABLES};
use crate::pipeline::records::Origin;
use crate::state::{NEVER, Put, Reader};

/// The position of `$state`, which follows the record's variables.
const STATE: usize = VARIABLES.len();

struct Foreach {
    description: Description,
    by: Filter,
    init: Option<Filter>,
    update: Filter,
    extract: Filter,
    reads: Reads,
    ttl: Option<i64>,
}

pub(super) fn read(block: &Field<'_>) -> Option<Arc<dyn OperatorConfig>> {
    block.map(|section| {
        let Common { builder, keyed } = Common::read(section, "foreach", Results::PerRecord);
        let init = section.optional("init").map(|field| Filter::read(&field, &builder));
        let builder = builder.variable("state");
        let update = section.required("update", "'$state + 1'");
        let update = update.and_then(|field| Filter::read(&field, &builder));
        let builder = builder.raw_output(true);
        let extract = match section.optional("extract") {
            Some(field) => Filter::read(&field, &builder),
            None => builder.compile("$state").ok().map(|it| Filter::new(it, block.path.clone())),
        };
        let ttl = section.optional("ttl").map(|field| millis(&field, 1));

        let (init, ttl) = (
            init.map_or(Some(None), |it| it.map(Some))?,
            ttl.map_or(Some(None), |it| it.map(Some))?,
        );
        let ((description, by), update, extract) = (keyed?, update?, extract?);
        let time = if ttl.is_some() { TimeUse::Expiry } else { TimeUse::None };
        let (description, reads) = (
            Description { time, ..description },
            Reads::of([&update, &extract].into_iter().chain(&init)),
        );
        Some(Arc::new(Foreach { description, by, init, update, extract, reads, ttl }) as _)
    })
}

impl OperatorConfig for Foreach {
    fn description(&self) -> &Description {
        &self.description
    }

    fn chain(self: Arc<Self>, mut before: Processors, limit: &RecordLimit) -> Processors {
        before.push(Arc::new(CarryRecord { by: self.by.clone(), limit: limit.clone() }));
        before
    }

    fn instantiate(self: Arc<Self>) -> Box<dyn Operator> {
        Box::new(Instance { config: self, scratch: Scratch::default() })
    }
}

struct Instance {
    config: Arc<Foreach>,
    scratch: Scratch,
}

#[derive(Default)]
struct Scratch {
    bindings: Bindings,
    initial: jq::Output,
    states: jq::Output,
    results: jq::Output,
    key: KeyWriter,
    state: Vec<u8>,
}

impl Operator for Instance {
    fn process(&mut self, row: &Row<'_>, context: &mut Context<'_>) -> Result<(), Fault> {
        if row.key == b"null" {
            return Ok(());
        }
        let Foreach { init, update, extract, reads, ttl, .. } = &*self.config;
        let Scratch { bindings, initial, states, results, key, state } = &mut self.scratch;
        let (message, source) = (carried::read(row)?, row.source);
        let origin = Origin { topic: source.topic, partition: source.partition, attachment: None };
        let mut variables = [jq::Input::Null; STATE + 1];
        variables[..STATE].copy_from_slice(&bindings.bind(
            &message,
            &origin,
            source.offset,
            *reads,
            update,
        )?);
        let input = variables[INPUT];

        let slot = context.store.find(row.key)?;
        let mut touched = row.time.max(row.timestamp);
        let mut stored = None;
        if let Some(mut reader) = context.store.value(slot).map(Reader) {
            let before = reader.signed()?;
            stored = Some(reader.0)
                .filter(|_| ttl.is_none_or(|ttl| row.time < before.saturating_add(ttl)));
            touched = touched.max(before);
        }
        let old = match (stored, init) {
            (None, Some(init)) => init.run_for_one(input, &variables, initial)?.bytes(),
            _ => stored,
        };
        variables[STATE] = old.map_or(jq::Input::Null, jq::Input::Json);
        update.run(input, &variables, states)?;
        let Some(new) = states.iter().last() else { return Ok(()) };
        state.clear();
        state.put_signed(touched);
        state.extend_from_slice(new);
        context.check_size(row.key, state.len()).map_err(|bad| update.blame(bad))?;

        let key = if self.config.description.grouping == Grouping::Key {
            message.key
        } else {
            key.datum(row.key)
        };
        for each in states.iter() {
            variables[STATE] = jq::Input::Json(each);
            extract.run(input, &variables, results)?;
            for index in 0..results.len() {
                let value = Datum::from_result(results, index);
                context.output.pass(row, &Message { key, value, ..message })?;
            }
        }
        match (new, ttl) {
            (b"null", _) => context.store.delete(slot),
            (_, None) => context.store.put(slot, row.key, state, NEVER),
            (_, Some(ttl)) => {
                context.store.put(slot, row.key, state, sweep_time(touched.saturating_add(*ttl)));
            }
        }
        Ok(())
    }
}
