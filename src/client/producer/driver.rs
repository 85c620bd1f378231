//! The task that carries out what the accumulator decides.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use super::accumulator::PartitionId;
use super::{ProducerCore, sender};
use crate::client::Error;
use crate::client::backoff::Backoff;
use crate::client::sync::lock;

pub(super) async fn run(core: Arc<ProducerCore>) {
    let mut metadata = core.cluster.watch();
    let mut senders = HashMap::new();
    // Tasks in these sets end with this one.
    let (mut sending, mut coordinator_calls) = (JoinSet::new(), JoinSet::new());
    loop {
        let (plan, wake_at, freed) = {
            let mut state = lock(&core.state);
            let before = state.buffered_records;
            let plan = state.dispatch(Instant::now());
            (plan, state.wake_at, state.buffered_records < before)
        };
        if freed {
            core.progress.notify_waiters();
        }
        for planned in plan.requests {
            let queue = senders.entry(planned.broker).or_insert_with(|| {
                let (queue, requests) = mpsc::unbounded_channel();
                sending.spawn(sender::run(Arc::clone(&core), requests));
                queue
            });
            // A sender ends only with the runtime.
            let _ = queue.send(planned);
        }
        if plan.needs_metadata {
            core.cluster.refresh();
        }
        if plan.needs_producer_id && coordinator_calls.is_empty() {
            coordinator_calls.spawn(init_producer_id(Arc::clone(&core)));
        }
        if !plan.add_to_transaction.is_empty() {
            coordinator_calls.spawn(add_to_transaction(Arc::clone(&core), plan.add_to_transaction));
        }
        tokio::select! {
            () = core.wake.notified() => {}
            () = sleep_until(wake_at.unwrap_or_else(Instant::now)), if wake_at.is_some() => {}
            Some(_) = coordinator_calls.join_next() => core.progress.notify_waiters(),
            Ok(()) = metadata.changed() => {
                let mut state = lock(&core.state);
                state.update(&metadata.borrow_and_update(), Instant::now());
            }
        }
    }
}

/// Gets an id for an idempotent producer. A refusal fails the records that wait for one.
async fn init_producer_id(core: Arc<ProducerCore>) {
    let mut backoff = Backoff::for_retries(core.cluster.settings());
    loop {
        match core.new_producer_id().await {
            Ok(id_and_epoch) => return lock(&core.state).id_and_epoch = Some(id_and_epoch),
            Err(error) if error.is_retriable() => tracing::debug!(%error, "no producer id yet"),
            Err(error) => {
                core.change(|state| state.fail_all(&error));
                core.progress.notify_waiters();
            }
        }
        backoff.wait().await;
    }
}

async fn add_to_transaction(core: Arc<ProducerCore>, partition_ids: Vec<PartitionId>) {
    let (id_and_epoch, partitions): (_, Vec<_>) = core.change(|state| {
        (state.id_and_epoch, partition_ids.iter().map(|at| state.name(*at)).collect())
    });
    let outcome = match id_and_epoch {
        Some(id_and_epoch) => core.add_partitions(id_and_epoch, &partitions).await,
        None => Err(Error::closed()),
    };
    if let Some(transaction) = &mut lock(&core.state).transaction {
        transaction.finish_adding_partitions(partition_ids, outcome);
    }
}
