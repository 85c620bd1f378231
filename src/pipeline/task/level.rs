//! One operator within a task: either its state, or the way to it.

use super::clock::Clock;
use super::metadata::{Metadata, OperatorMetadata, check_signature};
use super::sender::Sender;
use super::shared::{Shared, store_error};
use super::sources::Sources;
use crate::client::TopicPartition;
use crate::pipeline::error::{Error, ErrorKind};
use crate::pipeline::operator::{Fault, Operator, prefix};
use crate::pipeline::records::Records;
use crate::pipeline::topology::TimeOrigin;
use crate::state::{Malformed, NEVER, Position, Put, Reader, Store};

pub(super) struct Level {
    pub(super) node: usize,
    /// Set if the time of its rows is measured here.
    pub(super) clock: Option<Clock>,
    /// Whether it has ever taken a row. From then on, its settings may not change.
    pub(super) has_rows: bool,
    pub(super) role: Role,
}

pub(super) enum Role {
    Own(Box<Instance>),
    Send(Box<Sender>),
}

pub(super) struct Instance {
    pub(super) operator: Box<dyn Operator>,
    pub(super) store: Store,
    pub(super) header: Header,
    /// The rows that one call gives the next level.
    pub(super) rows: Records,
}

/// The entry of a store that describes it. It is committed and rolled back with all the others.
pub(super) struct Header {
    pub(super) lineage: u64,
    signature: Vec<u8>,
    pub(super) keys: i64,
    /// Every window that closes by this time is closed.
    pub(super) time: i64,
    /// Empty unless its rows are repartitioned.
    pub(super) sources: Sources,
    /// Whether the store has yet to get it.
    pub(super) has_changed: bool,
}

impl Level {
    pub(super) fn open(
        shared: &Shared,
        node: usize,
        partition: &TopicPartition,
    ) -> Result<Self, Error> {
        let config = &shared.topology.nodes[node];
        let name = format!("{}-{}", config.name(), partition.partition());
        let store =
            Store::open(&shared.budget, shared.directory.as_ref(), &name).map_err(store_error)?;
        let operator = config.config.clone().instantiate();
        let instance =
            Instance { operator, store, header: Header::new(), rows: Records::default() };
        Ok(Self { node, clock: None, has_rows: false, role: Role::Own(Box::new(instance)) })
    }

    pub(super) fn sending(shared: &Shared, node: usize, stage: usize) -> Self {
        let topology = &shared.topology;
        // A record that turns out to be late must still be one record.
        let combiner = topology.nodes[node].config.clone().combiner();
        let combiner = combiner.filter(|_| !topology.settings.refuses_late);
        let sender =
            Sender::new(shared.partitions_of(stage + 1).len(), topology.limit.get(), combiner);
        Self { node, clock: None, has_rows: false, role: Role::Send(Box::new(sender)) }
    }

    pub(super) fn resume(
        &mut self,
        shared: &Shared,
        stage: usize,
        committed: &Metadata,
        now: i64,
    ) -> Result<(), Error> {
        let (topology, index) = (&shared.topology, self.node);
        let node = &topology.nodes[index];
        committed.check(node)?;
        let stored = committed.of(node.name());
        match &mut self.role {
            Role::Send(_) => {
                *self = Self::sending(shared, index, stage);
                self.has_rows = stored.is_some_and(|it| !it.signature.is_empty());
            }
            Role::Own(instance) => {
                instance.operator = node.config.clone().instantiate();
                let header = Header::load(&mut instance.store).map_err(|fault| match fault {
                    Fault::Store(error) => store_error(error),
                    _ => shared.unreadable(index, &TopicPartition::new(node.name(), 0)),
                })?;
                let expected = stored.and_then(|it| it.position).map(|position| position.lineage);
                if expected.is_some() && expected != header.as_ref().map(|it| it.lineage) {
                    return Err(lost_state(node.name()));
                }
                match (&header, instance.store.position()) {
                    // All that was read had been aborted.
                    (None, Some(_)) => instance.store.clear().map_err(store_error)?,
                    (Some(Header { lineage, .. }), Some((position, as_of)))
                        if position.lineage != *lineage =>
                    {
                        instance.store.advance(
                            Position { lineage: *lineage, ..position },
                            as_of,
                            1,
                        );
                    }
                    _ => {}
                }
                instance.header = header.unwrap_or_else(Header::new);
                check_signature(node, &instance.header.signature)?;
                self.has_rows = !instance.header.signature.is_empty();
            }
        }
        let is_receiver = stage > 0 && index == topology.stages[stage].start;
        let expected = match (node.time, &topology.cluster) {
            (TimeOrigin::Input, None) => match topology.local_partitions() {
                [] => topology.inputs,
                partitions => partitions.len(),
            },
            (TimeOrigin::Input, Some(_)) => 1,
            _ => 0,
        };
        self.clock = (node.needs_time && node.time != TimeOrigin::Inherited && !is_receiver)
            .then(|| Clock::new(stored.map_or(&[], |it| &it.times), expected, now));
        Ok(())
    }

    pub(super) fn describe(&self, shared: &Shared) -> OperatorMetadata {
        let node = &shared.topology.nodes[self.node];
        let position = match &self.role {
            Role::Own(instance) => {
                let (store, lineage) = (&instance.store, instance.header.lineage);
                let offset = store.position().map(|(position, _)| position.offset);
                offset.or(store.is_dirty().then_some(0)).map(|offset| Position { lineage, offset })
            }
            Role::Send(_) => None,
        };
        OperatorMetadata {
            name: node.name().to_owned(),
            signature: if self.has_rows { node.signature.to_bytes() } else { Vec::new() },
            position,
            times: self.clock.as_ref().map_or_else(Vec::new, Clock::stored),
        }
    }
}

pub(crate) fn lost_state(name: &str) -> Error {
    let message = format_args!(
        "the changelog of {name} no longer holds the state that the group has committed: \
         it was deleted, recreated or truncated\n  \
         hint: give it a new `name`, to go on from here with empty state; \
         or take a new consumer_group, to process the input again"
    );
    Error::new(ErrorKind::State, message)
}

impl Header {
    fn new() -> Self {
        Self {
            lineage: getrandom::u64().unwrap_or_else(|_| fastrand::u64(..)),
            signature: Vec::new(),
            keys: 0,
            time: i64::MIN,
            sources: Sources::default(),
            has_changed: false,
        }
    }

    fn load(store: &mut Store) -> Result<Option<Self>, Fault> {
        let slot = store.find(&[prefix::HEADER])?;
        let read = |mut reader: Reader<'_>| {
            Ok::<_, Malformed>(Self {
                lineage: reader.unsigned()?,
                signature: reader.bytes()?.to_vec(),
                keys: reader.signed()?,
                time: reader.signed()?,
                sources: Sources::read(&mut reader)?,
                has_changed: false,
            })
        };
        Ok(store.value(slot).map(Reader).map(read).transpose()?)
    }

    /// Puts it in the store if either has changed. `signature` is set once there has been a row.
    pub(super) fn store(
        &mut self,
        store: &mut Store,
        signature: Option<Vec<u8>>,
    ) -> Result<(), Fault> {
        if !std::mem::take(&mut self.has_changed) && !store.is_dirty() {
            return Ok(());
        }
        self.signature = signature.unwrap_or_default();
        self.keys += store.take_growth();
        let mut bytes = Vec::new();
        bytes.put_unsigned(self.lineage);
        bytes.put_bytes(&self.signature);
        bytes.put_signed(self.keys);
        bytes.put_signed(self.time);
        self.sources.write(&mut bytes);
        let slot = store.find(&[prefix::HEADER])?;
        store.put(slot, &[prefix::HEADER], &bytes, NEVER);
        // The header is not one of the keys.
        store.take_growth();
        Ok(())
    }
}
