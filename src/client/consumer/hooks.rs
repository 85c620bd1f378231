//! The application's part in a rebalance.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::Consumer;
use super::core::ConsumerCore;
use super::event::Event;
use super::member::RebalanceListener;
use super::table::Table;
use crate::client::TopicPartition;
use crate::client::sync::Task;

/// What the application does when partitions come and go. Each method does nothing by default.
///
/// They run one at a time, on a task of their own, while heartbeats and the other partitions go
/// on. The rebalance waits for each, so the group drops a member whose hook takes longer than
/// `max.poll.interval.ms`.
pub trait RebalanceHooks: Send + Sync + 'static {
    /// A rebalance has ended, and added `partitions`, which may be none. They are not fetched
    /// until this returns, so it can [`seek`](Consumer::seek).
    fn assigned(
        &self,
        consumer: &Consumer,
        partitions: &[TopicPartition],
    ) -> impl Future<Output = ()> + Send {
        let _ = (consumer, partitions);
        async {}
    }

    /// `partitions` give no more records, and go to another member when this returns. It can
    /// finish work on them and [`commit`](Consumer::commit).
    ///
    /// It is called once the application has dropped their batches or asked for more records.
    fn revoked(
        &self,
        consumer: &Consumer,
        partitions: &[TopicPartition],
    ) -> impl Future<Output = ()> + Send {
        let _ = (consumer, partitions);
        async {}
    }

    /// `partitions` may have another owner already, and can no longer be committed.
    fn lost(
        &self,
        consumer: &Consumer,
        partitions: &[TopicPartition],
    ) -> impl Future<Output = ()> + Send {
        let _ = (consumer, partitions);
        async {}
    }
}

pub(super) struct NoHooks;

impl RebalanceHooks for NoHooks {}

/// Starts the task that calls `hooks`, which ends when the listener is dropped.
pub(super) fn spawn(core: &Arc<ConsumerCore>, hooks: impl RebalanceHooks) -> RebalanceListener {
    let (events, receiver) = mpsc::unbounded_channel();
    RebalanceListener::Hooks { events, _task: Task::spawn(run(core.clone(), hooks, receiver)) }
}

async fn run(
    core: Arc<ConsumerCore>,
    hooks: impl RebalanceHooks,
    mut events: mpsc::UnboundedReceiver<Event>,
) {
    let hooks = Arc::new(hooks);
    while let Some(event) = events.recv().await {
        let event = Arc::new(event);
        if let Event::Revoked(rebalance) = &*event
            && !wait_for_held_batches(&core, rebalance.partitions()).await
        {
            continue;
        }
        // A task of its own keeps a panic in the hook from ending this one.
        let mut call = JoinSet::new();
        call.spawn(call_hook(
            hooks.clone(),
            Consumer { core: core.clone(), _close_on_drop: None },
            event.clone(),
        ));
        if let Some(Err(error)) = call.join_next().await {
            tracing::error!("a rebalance hook failed: {error}");
        }
        if matches!(*event, Event::Revoked(_)) {
            core.commit_before_revoking().await;
        }
    }
}

async fn call_hook(hooks: Arc<impl RebalanceHooks>, consumer: Consumer, event: Arc<Event>) {
    match &*event {
        Event::Assigned(rebalance) => hooks.assigned(&consumer, rebalance.partitions()).await,
        Event::Revoked(rebalance) => hooks.revoked(&consumer, rebalance.partitions()).await,
        Event::Lost(rebalance) => hooks.lost(&consumer, rebalance.partitions()).await,
        Event::Started { .. } | Event::Run(_) => {}
    }
}

/// Waits until the application is not in the middle of a batch of `partitions`, so that its marks
/// are in the last commit. Returns false if they are lost meanwhile.
async fn wait_for_held_batches(core: &ConsumerCore, partitions: &[TopicPartition]) -> bool {
    let activity = &core.activity;
    let calls = activity.calls();
    let mut revisions = core.revisions();
    let is_held = |table: &Table, name| {
        let cursor = table.partitions.get(name).and_then(|partition| partition.cursor.as_ref());
        cursor.is_some_and(|cursor| cursor.progress.held.load(SeqCst) > 0)
    };
    loop {
        let changed = activity.changed.notified();
        {
            let table = core.table();
            if !partitions.iter().any(|name| table.partitions.contains_key(name)) {
                return false;
            }
            let has_moved_on = table.closed || activity.is_waiting() || activity.calls() != calls;
            if has_moved_on || !partitions.iter().any(|name| is_held(&table, name)) {
                return true;
            }
        }
        tokio::select! {
            () = changed => {}
            _ = revisions.changed() => {}
        }
    }
}
