//! The error policy, for what fails within a task.

use std::collections::BTreeMap;

use crate::pipeline::codec::Plain;
use crate::pipeline::dead_letter;
use crate::pipeline::definition::Policy;
use crate::pipeline::error::{BadData, Cause, Error, RecordId, Sample};
use crate::pipeline::operator::{FailedResult, Row, Source, carried_record};
use crate::pipeline::records::{Origin, Record, Records};
use crate::pipeline::topology::Topology;

/// How many are kept for the log.
const MAX_SAMPLES: usize = 10;

/// How many records of some kind there were, and the first of them in words.
#[derive(Default)]
pub(crate) struct Tally {
    pub(crate) count: usize,
    pub(crate) samples: Vec<Sample>,
}

impl Tally {
    pub(super) fn add(&mut self, count: usize, source: Source<'_>, text: impl FnOnce() -> String) {
        self.count += count;
        if self.samples.len() < MAX_SAMPLES {
            self.samples.push(Sample { text: text(), record: identify(source) });
        }
    }
}

/// What the policy has passed over in one step.
#[derive(Default)]
pub(crate) struct Failures {
    pub(crate) tally: Tally,
    pub(crate) causes: Vec<Cause>,
    pub(crate) dead_letters: Records,
    /// By offset, the records of the step's own input, whose dead letters have yet to be made.
    pub(crate) originals: BTreeMap<i64, BadData>,
}

fn identify(Source { topic, partition, offset }: Source<'_>) -> Option<RecordId> {
    RecordId::new(topic, partition, offset)
}

/// Names a record for people.
pub(crate) fn describe(topology: &Topology, source: Source<'_>, key: &[u8]) -> String {
    let Source { topic, partition, offset } = source;
    let is_kafka = topology.cluster.is_some() || !topology.local_partitions().is_empty();
    match (topic, offset, is_kafka) {
        ("", ..) => format!("the result with the key {:.60}", String::from_utf8_lossy(key)),
        (_, ..0, _) => format!("a record of {topic}[{partition}]"),
        (_, _, true) => format!("{topic}[{partition}] offset {offset}"),
        (_, _, false) => format!("{topic} line {offset}"),
    }
}

impl Failures {
    /// `is_original` says that the row comes straight from the step's input.
    #[cold]
    pub(super) fn row(
        &mut self,
        (topology, policy): (&Topology, &Policy),
        node: usize,
        (row, is_original): (&Row<'_>, bool),
        why: BadData,
    ) -> Result<(), Error> {
        let why = why.within(topology.nodes[node].name());
        let Some(topic) = self.note((topology, policy), (row.source, row.key), &why)? else {
            return Ok(());
        };
        let Source { topic: read_from, partition, offset } = row.source;
        if is_original {
            self.originals.entry(offset).or_insert(why);
            return Ok(());
        }
        let origin = Origin { topic: read_from, partition, attachment: None };
        let carries_record = topology.nodes[node].description().carries_records;
        let record = Record { offset, ..Record::plain(row.key, None, row.timestamp) };
        let Some(message) = carries_record.then(|| carried_record(row).ok()).flatten() else {
            let mut letter = Records::default();
            dead_letter::write(&record, origin, &why, topic, &mut letter);
            dead_letter::write_reference(&letter.get(0), origin, &mut self.dead_letters);
            return Ok(());
        };
        let mut json = Vec::new();
        let value = message.value.write("value", Plain::Json, &mut json).unwrap_or_default();
        let record = Record { key: message.key.bytes(), value, headers: message.headers, ..record };
        dead_letter::write(&record, origin, &why, topic, &mut self.dead_letters);
        Ok(())
    }

    #[cold]
    pub(super) fn result(
        &mut self,
        (topology, policy): (&Topology, &Policy),
        FailedResult { key, value, timestamp, why }: FailedResult,
    ) -> Result<(), Error> {
        if let Some(topic) = self.note((topology, policy), (Source::NONE, &key), &why)? {
            let Source { topic: nowhere, partition, offset } = Source::NONE;
            let record = Record { offset, ..Record::plain(&key, value.as_deref(), timestamp) };
            let origin = Origin { topic: nowhere, partition, attachment: None };
            dead_letter::write(&record, origin, &why, topic, &mut self.dead_letters);
        }
        Ok(())
    }

    /// Gives the topic for its dead letter, if it is to have one.
    fn note<'p>(
        &mut self,
        (topology, policy): (&Topology, &'p Policy),
        (source, key): (Source<'_>, &[u8]),
        why: &BadData,
    ) -> Result<Option<&'p str>, Error> {
        let place = || describe(topology, source, key);
        self.causes.push(why.cause());
        if why.is_fatal() || matches!(policy, Policy::Stop) {
            self.tally.count += 1;
            return Err(why.stop(place()).at_record(identify(source)));
        }
        self.tally.add(1, source, || format!("{}: {why}", place()));
        Ok(if let Policy::DeadLetter { topic } = policy { Some(topic) } else { None })
    }
}
