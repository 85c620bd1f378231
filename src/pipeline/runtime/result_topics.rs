//! Counting the results of a write by topic.

use crate::pipeline::monitor::TopicCounts;
use crate::pipeline::records::{Records, Summary};
use crate::pipeline::sink::{Rejections, SinkConfig};

/// Where the results of one write go.
#[derive(Default)]
pub(super) struct ResultTopics {
    names: Vec<String>,
    /// By result, the index of its topic. It is empty if there is only one.
    indexes: Vec<u32>,
}

impl ResultTopics {
    pub(super) fn of(results: &Records, sink: &dyn SinkConfig) -> Self {
        let Some(kafka) = sink.kafka() else { return Self::default() };
        let default = kafka.topic.as_deref().unwrap_or_default();
        if !results.is_routed() {
            return Self { names: vec![default.to_owned()], indexes: Vec::new() };
        }
        let (mut topics, mut known) = (Self::default(), foldhash::HashMap::default());
        for name in results.iter().map(|result| result.topic.unwrap_or(default)) {
            topics.indexes.push(*known.entry(name).or_insert_with(|| {
                topics.names.push(name.to_owned());
                topics.names.len() as u32 - 1
            }));
        }
        topics
    }

    /// Counts all but the `rejections`.
    pub(super) fn count(self, summaries: &[Summary], rejections: &Rejections) -> Vec<TopicCounts> {
        let new = |topic| TopicCounts { topic, records: 0, bytes: 0 };
        let mut all = Vec::from_iter(self.names.into_iter().map(new));
        let mut rejected = rejections.iter().map(|(index, _)| *index).peekable();
        for (index, summary) in summaries.iter().enumerate() {
            let topic = self.indexes.get(index).map_or(0, |topic| *topic as usize);
            if let (None, Some(counts)) = (rejected.next_if_eq(&index), all.get_mut(topic)) {
                counts.records += 1;
                counts.bytes += u64::from(summary.size);
            }
        }
        all.retain(|counts| counts.records > 0);
        all
    }
}
