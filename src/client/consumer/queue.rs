//! What waits for the application, in order.

use std::collections::VecDeque;
use std::sync::Arc;

use super::decode::Decoded;
use super::event::Event;
use super::run::Run;
use crate::client::{Error, TopicPartition};

#[derive(Debug)]
pub(super) enum Item {
    Event(Event),
    /// An error of one partition, or else of the consumer.
    Error(Option<TopicPartition>, Error),
}

#[derive(Debug, Default)]
pub(super) struct Queue {
    items: VecDeque<Item>,
    records: usize,
    /// The first records of the run at the front, if they are decoded already: those of this from
    /// this index on.
    pub decoded: Option<(Arc<Decoded>, usize)>,
}

impl Queue {
    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// No fewer than the records that are waiting.
    pub fn records(&self) -> usize {
        self.records
    }

    pub fn push(&mut self, event: Event) {
        if let Event::Run(run) = &event {
            self.records += run.record_count();
        }
        self.items.push_back(Item::Event(event));
    }

    /// Queues an error, unless one of its kind about the same thing is waiting already.
    pub fn report(&mut self, partition: Option<&TopicPartition>, error: Error) {
        let repeats = |item: &Item| matches!(item, Item::Error(subject, waiting) if subject.as_ref() == partition && waiting.kind() == error.kind());
        if !self.items.iter().any(repeats) {
            self.items.push_back(Item::Error(partition.cloned(), error));
        }
    }

    pub fn front_run(&self) -> Option<&Run> {
        match self.items.front()? {
            Item::Event(Event::Run(run)) => Some(run),
            _ => None,
        }
    }

    pub fn pop(&mut self) -> Option<Item> {
        self.records -= self.front_run().map_or(0, Run::record_count);
        self.decoded = None;
        self.items.pop_front()
    }

    /// Removes the records before `offset` from the run at the front.
    pub fn advance(&mut self, offset: i64) {
        if let Some(Item::Event(Event::Run(mut run))) = self.pop()
            && run.split_before(offset).is_some()
        {
            self.records += run.record_count();
            self.items.push_front(Item::Event(Event::Run(run)));
        }
    }

    /// Drops the runs of a partition, and its errors, which fetching it again will repeat.
    pub fn discard(&mut self, partition: &TopicPartition) {
        if self.front_run().is_some_and(|run| run.partition() == partition) {
            self.decoded = None;
        }
        self.items.retain(|item| match item {
            Item::Event(Event::Run(run)) if run.partition() == partition => {
                self.records -= run.record_count();
                false
            }
            Item::Error(Some(subject), _) => subject != partition,
            _ => true,
        });
    }

    /// Drops all that belongs to a partition's current assignment.
    pub fn forget(&mut self, name: &TopicPartition) {
        self.discard(name);
        self.items.retain(|item| !matches!(item, Item::Event(Event::Started { partition, .. }) if partition == name));
    }
}
