//! The task that carries out what the accumulator decides.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use super::accumulator::Place;
use super::{Shared, sender};
use crate::client::Error;
use crate::client::backoff::Backoff;
use crate::client::sync::lock;

pub(super) async fn run(shared: Arc<Shared>) {
    let mut metadata = shared.cluster.watch();
    let mut senders = HashMap::new();
    // Tasks in these sets end with this one.
    let (mut sending, mut errands) = (JoinSet::new(), JoinSet::new());
    loop {
        let (plan, wake_at, freed) = {
            let mut state = lock(&shared.state);
            let before = state.buffered_records;
            let plan = state.dispatch(Instant::now());
            (plan, state.wake_at, state.buffered_records < before)
        };
        if freed {
            shared.progress.notify_waiters();
        }
        for shipment in plan.shipments {
            let queue = senders.entry(shipment.broker).or_insert_with(|| {
                let (queue, shipments) = mpsc::unbounded_channel();
                sending.spawn(sender::run(Arc::clone(&shared), shipments));
                queue
            });
            // A sender ends only with the runtime.
            let _ = queue.send(shipment);
        }
        if plan.needs_metadata {
            shared.cluster.refresh();
        }
        if plan.needs_identity && errands.is_empty() {
            errands.spawn(identify(Arc::clone(&shared)));
        }
        if !plan.enrol.is_empty() {
            errands.spawn(enrol(Arc::clone(&shared), plan.enrol));
        }
        tokio::select! {
            () = shared.wake.notified() => {}
            () = sleep_until(wake_at.unwrap_or_else(Instant::now)), if wake_at.is_some() => {}
            Some(_) = errands.join_next() => shared.progress.notify_waiters(),
            Ok(()) = metadata.changed() => {
                let mut state = lock(&shared.state);
                state.update(&metadata.borrow_and_update(), Instant::now());
            }
        }
    }
}

/// Gets an id for an idempotent producer. A refusal fails the records that wait for one.
async fn identify(shared: Arc<Shared>) {
    let mut backoff = Backoff::for_retries(shared.cluster.settings());
    loop {
        match shared.new_producer_id().await {
            Ok(identity) => return lock(&shared.state).identity = Some(identity),
            Err(error) if error.is_retriable() => tracing::debug!(%error, "no producer id yet"),
            Err(error) => {
                shared.change(|state| state.give_up_all(&error));
                shared.progress.notify_waiters();
            }
        }
        backoff.wait().await;
    }
}

async fn enrol(shared: Arc<Shared>, places: Vec<Place>) {
    let (identity, partitions): (_, Vec<_>) =
        shared.change(|state| (state.identity, places.iter().map(|at| state.name(*at)).collect()));
    let outcome = match identity {
        Some(identity) => shared.add_partitions(identity, &partitions).await,
        None => Err(Error::closed()),
    };
    if let Some(transaction) = &mut lock(&shared.state).transaction {
        transaction.finish_enrolling(places, outcome);
    }
}
