//! Where in the input each write is from, for a sink that stores offsets.

use std::collections::HashMap;
use std::sync::Arc;

use super::Runtime;
use crate::client::TopicPartition;
use crate::client::internal::AssignmentId;
use crate::pipeline::records::OffsetRange;
use crate::pipeline::sink::{InputPartition, Position};

/// By source and partition, its latest assignment that has had records.
pub(super) type InputPartitions =
    HashMap<(usize, TopicPartition), (AssignmentId, Arc<InputPartition>)>;

impl Runtime {
    /// Notes which topic an assignment reads, while its first records show that this is known.
    pub(super) fn note_input_partition(&mut self, id: AssignmentId) {
        let Some((source, name, _)) = self.coordinator.assignment(id) else { return };
        let key = (source, name.clone());
        if self.input_partitions.get(&key).is_none_or(|(known, _)| *known != id) {
            let group = self.definition.inputs[source].source.info().group.unwrap_or_default();
            let topic_id = self.sources[source].topic_id(name.topic());
            let partition = InputPartition { group, name: name.clone(), topic_id };
            self.input_partitions.insert(key, (id, Arc::new(partition)));
        }
    }

    pub(super) fn position(&mut self, range: &OffsetRange) -> Option<Position> {
        let (source, name, committed) = self.coordinator.assignment(range.id)?;
        let (_, partition) = self.input_partitions.get(&(source, name.clone()))?;
        Some(Position { partition: partition.clone(), offsets: range.offsets.clone(), committed })
    }
}
