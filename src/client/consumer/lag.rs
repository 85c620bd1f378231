//! The task that keeps the lag current where no fetch does: of paused partitions, and of all while
//! the queue is full.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use super::core::ConsumerCore;
use crate::client::offsets::{LATEST, list_from_leaders};

pub(super) async fn run(core: Arc<ConsumerCore>, interval: Duration) {
    let fetches = || core.cluster.counters().fetch_requests.get();
    loop {
        let before = fetches();
        sleep(interval).await;
        let (names, assignments): (Vec<_>, Vec<_>) = {
            let table = core.table();
            let is_full = fetches() == before && !table.queue.is_empty();
            let idle = table.partitions.iter().filter(|(_, partition)| {
                (partition.paused || is_full) && partition.leader.is_some()
            });
            idle.map(|(name, partition)| (name.clone(), partition.assignment)).unzip()
        };
        let stable = core.settings.read_committed;
        let ends = list_from_leaders(&core.cluster, &names, LATEST, stable).await;
        let ends = ends.inspect_err(|error| tracing::debug!("cannot update the lag: {error}"));
        let mut table = core.table();
        for ((name, assignment), end) in
            names.iter().zip(assignments).zip(ends.into_iter().flatten())
        {
            if let Some(cursor) = table.cursor(name, assignment) {
                // A fetch may have brought a later end meanwhile.
                cursor.end = cursor.end.max(Some(end));
            }
        }
    }
}
