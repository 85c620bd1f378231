//! The figures of stateful processors.

use std::sync::atomic::AtomicU64;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;

use super::Monitor;
use crate::client::internal::lock;

/// One partition of one operator.
#[derive(Clone, Copy)]
pub(crate) struct StateFigures {
    pub(crate) keys: i64,
    pub(crate) memory: usize,
    pub(crate) disk: u64,
    /// In milliseconds, once it has one.
    pub(crate) time: Option<i64>,
}

pub(crate) struct OperatorFigures {
    pub(crate) node: usize,
    pub(crate) partition: i32,
    pub(crate) state: StateFigures,
}

#[derive(Default)]
pub(super) struct OperatorCounters {
    name: String,
    late: Counter,
    restored: Counter,
    unrestored: Gauge,
}

/// A restore that is under way. What is left of it is no longer counted once this is dropped.
pub(crate) struct RestoreProgress {
    left: i64,
    restored: Counter,
    unrestored: Gauge,
}

impl RestoreProgress {
    pub(crate) fn advance(&mut self, offsets: i64) {
        self.left -= offsets;
        self.restored.inc_by(offsets as u64);
        self.unrestored.dec_by(offsets);
    }
}

impl Drop for RestoreProgress {
    fn drop(&mut self) {
        self.unrestored.dec_by(self.left);
    }
}

impl Monitor {
    /// Names the nodes, unless that has been done.
    pub(crate) fn add_operators<'a>(&self, names: impl Iterator<Item = &'a str>) {
        let mut operators = lock(&self.0.operators);
        let new = names.skip(operators.len()).map(str::to_owned);
        operators.extend(new.map(|name| OperatorCounters { name, ..OperatorCounters::default() }));
    }

    pub(crate) fn count_late(&self, node: usize, records: u64) {
        lock(&self.0.operators)[node].late.inc_by(records);
    }

    pub(super) fn late_records(&self) -> u64 {
        lock(&self.0.operators).iter().map(|operator| operator.late.get()).sum()
    }

    pub(crate) fn begin_restore(&self, node: usize, offsets: i64) -> RestoreProgress {
        let OperatorCounters { restored, unrestored, .. } = &lock(&self.0.operators)[node];
        unrestored.inc_by(offsets);
        RestoreProgress {
            left: offsets,
            restored: restored.clone(),
            unrestored: unrestored.clone(),
        }
    }

    pub(super) fn register_state(&self, registry: &mut Registry) {
        let (operators, snapshot) = (lock(&self.0.operators), lock(&self.0.snapshot));
        if operators.is_empty() {
            return;
        }
        let [late, restored] = [(); 2].map(|()| Family::<[(&str, String); 1], Counter>::default());
        let unrestored = Family::<[(&str, String); 1], Gauge>::default();
        for operator in operators.iter() {
            let labels = [("processor", operator.name.clone())];
            late.get_or_create(&labels).inc_by(operator.late.get());
            restored.get_or_create(&labels).inc_by(operator.restored.get());
            unrestored.get_or_create(&labels).set(operator.unrestored.get());
        }
        registry.register("late_records", "Records that came after their windows had closed", late);
        registry.register(
            "restored_offsets",
            "Offsets of changelogs that have been restored",
            restored,
        );
        registry.register(
            "restore_remaining_offsets",
            "Offsets that restores have yet to read",
            unrestored,
        );

        let [keys, memory, disk] =
            [(); 3].map(|()| Family::<[(&str, String); 2], Gauge>::default());
        let times = Family::<[(&str, String); 2], Gauge<f64, AtomicU64>>::default();
        for OperatorFigures { node, partition, state } in &snapshot.operators {
            let labels = [
                ("processor", operators[*node].name.clone()),
                ("partition", partition.to_string()),
            ];
            keys.get_or_create(&labels).set(state.keys);
            memory.get_or_create(&labels).set(state.memory as i64);
            disk.get_or_create(&labels).set(state.disk as i64);
            if let Some(time) = state.time {
                times.get_or_create(&labels).set(time as f64 / 1000.0);
            }
        }
        registry.register("state_keys", "Entries in a partition of a processor's state", keys);
        registry.register("state_memory_bytes", "What they take of state.memory", memory);
        registry.register("state_disk_bytes", "What they take in state.directory", disk);
        registry.register(
            "event_time_seconds",
            "The event time that a processor has reached",
            times,
        );
    }
}
