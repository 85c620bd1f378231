//! Dropping the results of a left row that come from a match which it has since left.
//!
//! Each stay of a row with one value of `by` ends with a `Leave` or a `Delete`, after which that
//! partition sends nothing more of it. A row's entry is kept until all of its stays have ended, so it
//! needs no time limit and yet does not outlive a deleted row.

use super::change::{Change, Kind, Version, row_key};
use crate::pipeline::operator::{Context, Fault, Operator, Row};
use crate::pipeline::processor::{Datum, Message};
use crate::state::{Malformed, NEVER, Put, Reader};
use crate::table::Side;

pub(super) struct Order {
    /// Whether a row's results can change their key.
    sets_key: bool,
    key: Vec<u8>,
    value: Vec<u8>,
    entry: Entry,
}

#[derive(Default)]
struct Entry {
    newest: Version,
    /// The record of the last result, if results can change their key.
    record: Vec<u8>,
    unfinished: Vec<Generation>,
}

struct Generation {
    id: u64,
    ended_stays: u64,
    /// 0 until the delete has come.
    all_stays: u64,
}

impl Entry {
    fn load(&mut self, stored: Option<&[u8]>) -> Result<(), Malformed> {
        self.newest = Version::default();
        self.record.clear();
        self.unfinished.clear();
        let Some(mut reader) = stored.map(Reader) else { return Ok(()) };
        self.newest = Version::read(&mut reader)?;
        self.record.extend_from_slice(reader.bytes()?);
        while !reader.is_empty() {
            let (id, ended_stays, all_stays) =
                (reader.unsigned()?, reader.unsigned()?, reader.unsigned()?);
            self.unfinished.push(Generation { id, ended_stays, all_stays });
        }
        Ok(())
    }

    fn write(&self, bytes: &mut Vec<u8>) {
        bytes.clear();
        self.newest.write(bytes);
        bytes.put_bytes(&self.record);
        for Generation { id, ended_stays, all_stays } in &self.unfinished {
            [id, ended_stays, all_stays].into_iter().for_each(|it| bytes.put_unsigned(*it));
        }
    }

    fn count(&mut self, change: &Change<'_>) {
        let (all, Version { generation: id, moves }) = (&mut self.unfinished, change.version);
        let index = all.iter().position(|it| it.id == id).unwrap_or_else(|| {
            all.push(Generation { id, ended_stays: 0, all_stays: 0 });
            all.len() - 1
        });
        let generation = &mut all[index];
        generation.ended_stays += u64::from(change.kind != Kind::Put);
        if change.kind == Kind::Delete {
            generation.all_stays = moves + 1;
        }
        if generation.all_stays > 0 && generation.ended_stays == generation.all_stays {
            all.remove(index);
        }
    }
}

impl Order {
    pub(super) fn new(sets_key: bool) -> Self {
        let (key, value, entry) = Default::default();
        Self { sets_key, key, value, entry }
    }
}

impl Operator for Order {
    fn process(&mut self, row: &Row<'_>, context: &mut Context<'_>) -> Result<(), Fault> {
        let Self { sets_key, key, value, entry } = self;
        let change = Change::read(row.body)?;
        let key = row_key(Side::Left, change.id, key);
        let slot = context.store.find(key)?;
        entry.load(context.store.value(slot))?;
        entry.count(&change);
        if change.kind != Kind::Leave && change.version >= entry.newest {
            let message = change.message()?;
            if !entry.record.is_empty() {
                let last = Change { record: &entry.record, ..change }.message()?;
                if last.key.bytes() != message.key.bytes() {
                    context.output.result(change.id, &Message { value: Datum::Absent, ..last });
                }
            }
            context.output.result(change.id, &message);
            entry.newest = change.version;
            if *sets_key {
                change.record.clone_into(&mut entry.record);
            }
        }
        entry.write(value);
        if entry.unfinished.is_empty() {
            context.store.delete(slot);
        } else if context.store.value(slot) != Some(value) {
            context.store.put(slot, key, value, NEVER);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::VecDeque;

    use kajaq_protocol::batch::WireHeaders;

    use super::*;
    use crate::pipeline::codec::Formats;
    use crate::pipeline::operator::{Output, Source, carried};
    use crate::pipeline::processor::ChainConfig;
    use crate::pipeline::records::Records;
    use crate::state::{MemoryBudget, Store};

    type Stay = VecDeque<(Kind, Version, u32)>;

    /// What each stay of one row sends, and the row's last value. Values count upwards.
    fn stays(random: &mut fastrand::Rng) -> (Vec<Stay>, Option<u32>) {
        let (mut all, mut value, generations) = (Vec::new(), 0, random.u64(1..4));
        for generation in 1..=generations {
            let last = random.u64(..4);
            for moves in 0..=last {
                let version = Version { generation, moves };
                let puts =
                    (value + 1..=value + random.u32(1..3)).map(|it| (Kind::Put, version, it));
                let mut sent: VecDeque<_> = puts.collect();
                value += sent.len() as u32;
                sent.push_back((
                    if moves == last { Kind::Delete } else { Kind::Leave },
                    version,
                    0,
                ));
                all.push(sent);
            }
        }
        let is_alive = random.bool();
        if is_alive {
            all.last_mut().unwrap().pop_back();
        }
        (all, is_alive.then_some(value))
    }

    #[test]
    fn in_any_order_the_newest_result_is_the_last_and_a_deleted_row_leaves_no_state() {
        let (key, value, headers) = (Datum::Text(b"k"), Datum::Absent, WireHeaders::EMPTY);
        let mut record = Vec::new();
        let message = Message { key, value, headers, timestamp: 0, topic: None, partition: None };
        carried::write(&message, &mut record);
        let (processors, encoders, rules, meters) = Default::default();
        let (input, output) = (Formats::DEFAULT, Formats::DEFAULT);
        let chain = ChainConfig {
            processors,
            input,
            output,
            encoders,
            rules,
            meters,
            is_first: false,
            is_last: true,
        };
        for seed in 0..3000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut queues, last) = stays(&mut random);
            let has_one_generation = queues.last().unwrap()[0].1.generation == 1;
            let mut store = Store::open(&MemoryBudget::new(1 << 20), None, "order").unwrap();
            let (mut order, mut chain) = (Order::new(false), chain.instantiate());
            let (mut results, mut failed) = (Records::default(), Vec::new());
            while !queues.is_empty() {
                let index = random.usize(..queues.len());
                let (kind, version, value) = queues[index].pop_front().unwrap();
                queues.retain(|queue| !queue.is_empty());
                let value = if kind == Kind::Put { value.to_string() } else { String::new() };
                let (value, mut body) = (value.as_bytes(), Vec::new());
                Change {
                    kind,
                    id: b"k",
                    version,
                    record: &record,
                    value,
                    ..Change::empty(Side::Left, 0)
                }
                .write(&mut body);
                let row =
                    Row { key: b"k", body: &body, timestamp: 0, time: 0, source: Source::NONE };
                let output = Output {
                    chain: Some(&mut chain),
                    records: &mut results,
                    time: 0,
                    failed: &mut failed,
                };
                let mut context = Context { store: &mut store, output, limit: 1000, time: 0 };
                assert!(order.process(&row, &mut context).is_ok());
            }
            let number = |json| str::from_utf8(json).unwrap().parse::<u32>().unwrap();
            let values: Vec<_> = results.iter().map(|it| it.value.map(number)).collect();
            assert_eq!(values.last(), Some(&last), "seed {seed}");
            assert_eq!(store.take_growth(), i64::from(last.is_some()), "seed {seed}");
            if has_one_generation {
                assert!(values.iter().map(|it| it.unwrap_or(u32::MAX)).is_sorted(), "seed {seed}");
            }
        }
    }
}
