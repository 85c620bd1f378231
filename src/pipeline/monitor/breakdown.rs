//! The counts by output topic, by processor and by kind of error.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;

use super::Monitor;
use crate::client::internal::lock;
use crate::pipeline::error::{Cause, CauseKind};

/// Acknowledged results.
pub(crate) struct TopicCounts {
    pub(crate) topic: String,
    pub(crate) records: u64,
    pub(crate) bytes: u64,
}

#[derive(Default)]
pub(super) struct Breakdown {
    /// Records and bytes.
    topics: BTreeMap<String, (u64, u64)>,
    errors: BTreeMap<Cause, u64>,
}

type Counters<const LABELS: usize> = Family<[(&'static str, String); LABELS], Counter>;

impl Monitor {
    pub(crate) fn count_errors(&self, causes: &[Cause]) {
        let errors = &mut lock(&self.0.breakdown).errors;
        causes.iter().for_each(|cause| *errors.entry(cause.clone()).or_default() += 1);
    }

    /// Counts what the output has acknowledged, and the records that had a result rejected.
    pub(crate) fn count_results(&self, by_topic: Vec<TopicCounts>, rejected: usize) {
        let Breakdown { topics, errors } = &mut *lock(&self.0.breakdown);
        for TopicCounts { topic, records, bytes } in by_topic {
            let total = topics.entry(topic).or_default();
            *total = (total.0 + records, total.1 + bytes);
        }
        if rejected > 0 {
            let cause = Cause { place: Some("output".to_owned()), kind: CauseKind::Rejected };
            *errors.entry(cause).or_default() += rejected as u64;
        }
    }

    pub(super) fn register_breakdown(&self, registry: &mut Registry) {
        let (meters, breakdown) = (&self.0.meters, lock(&self.0.breakdown));
        let [records, bytes, processed] = [(); 3].map(|()| Counters::<1>::default());
        for (topic, counts) in &breakdown.topics {
            records.get_or_create(&[("topic", topic.clone())]).inc_by(counts.0);
            bytes.get_or_create(&[("topic", topic.clone())]).inc_by(counts.1);
        }
        for meter in meters.stateless() {
            let labels = [("processor", meter.name.clone())];
            processed.get_or_create(&labels).inc_by(meter.records.load(Relaxed));
        }
        let errors = Counters::<2>::default();
        for (Cause { place, kind }, count) in &breakdown.errors {
            let processor = meters.name_at(place.as_deref().unwrap_or("pipeline")).to_owned();
            let labels = [("processor", processor), ("kind", name(*kind).to_owned())];
            errors.get_or_create(&labels).inc_by(*count);
        }
        registry.register("topic_output_records", "Results that a topic acknowledged", records);
        registry.register("topic_output_bytes", "Their keys', values' and headers' bytes", bytes);
        registry.register("processor_records", "Records that a processor was given", processed);
        registry.register("errors", "Bad records, by where and why they failed", errors);
    }
}

fn name(kind: CauseKind) -> &'static str {
    match kind {
        CauseKind::Decode => "decode",
        CauseKind::Filter => "filter",
        CauseKind::Limit => "limit",
        CauseKind::Late => "late",
        CauseKind::Encode => "encode",
        CauseKind::Rejected => "rejected",
        CauseKind::Invalid => "invalid",
    }
}
