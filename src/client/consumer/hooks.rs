//! The application's part in a rebalance.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use super::Consumer;
use super::core::ConsumerCore;
use super::event::Event;
use super::member::{Command, RebalanceListener};
use super::table::Table;
use crate::client::error::BoxError;
use crate::client::sync::Task;
use crate::client::{Error, TopicPartition};

/// A poll this soon after a revocation began may be gathering records for a handler, together with
/// some that are revoked, as `ready_chunks` does.
const GATHERING: Duration = Duration::from_millis(50);

/// What the application does when partitions come and go. Each method does nothing by default.
///
/// They run one at a time, on a task of their own, while heartbeats and the other partitions go
/// on. The rebalance waits for each, so the group drops a member whose hook takes longer than
/// `max.poll.interval.ms`.
///
/// To be able to fail, implement [`try_assigned`](Self::try_assigned) or
/// [`try_revoked`](Self::try_revoked) in place of the plain method. After an error or a panic in
/// any hook, the consumer commits no more marks, loses its partitions and leaves the group. `recv`
/// and `close` then fail as [`ErrorKind::Application`](crate::client::ErrorKind::Application),
/// until the next `subscribe`.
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

    /// As [`assigned`](Self::assigned), which is what it calls by default.
    fn try_assigned(
        &self,
        consumer: &Consumer,
        partitions: &[TopicPartition],
    ) -> impl Future<Output = Result<(), Box<dyn std::error::Error + Send + Sync>>> + Send {
        infallible(self.assigned(consumer, partitions))
    }

    /// As [`revoked`](Self::revoked), which is what it calls by default.
    fn try_revoked(
        &self,
        consumer: &Consumer,
        partitions: &[TopicPartition],
    ) -> impl Future<Output = Result<(), Box<dyn std::error::Error + Send + Sync>>> + Send {
        infallible(self.revoked(consumer, partitions))
    }
}

async fn infallible(hook: impl Future<Output = ()>) -> Result<(), BoxError> {
    hook.await;
    Ok(())
}

macro_rules! forward {
    ($($method:ident -> $output:ty),*) => {$(
        fn $method(
            &self,
            consumer: &Consumer,
            partitions: &[TopicPartition],
        ) -> impl Future<Output = $output> + Send {
            H::$method(self, consumer, partitions)
        }
    )*};
}

impl<H: RebalanceHooks> RebalanceHooks for Arc<H> {
    forward!(assigned -> (), revoked -> (), lost -> ());
    forward!(try_assigned -> Result<(), BoxError>, try_revoked -> Result<(), BoxError>);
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
        let (name, partitions) = match &*event {
            Event::Assigned(rebalance) => ("assigned", rebalance.partitions()),
            Event::Revoked(rebalance) => ("revoked", rebalance.partitions()),
            Event::Lost(rebalance) => ("lost", rebalance.partitions()),
            Event::Started { .. } | Event::Run(_) => continue,
        };
        let is_revocation = matches!(*event, Event::Revoked(_));
        if is_revocation && !wait_for_held_batches(&core, partitions).await {
            continue;
        }
        // A task of its own keeps a panic in the hook from ending this one.
        let mut call = JoinSet::new();
        call.spawn(call_hook(
            hooks.clone(),
            Consumer { core: core.clone(), _close_on_drop: None },
            event.clone(),
        ));
        let outcome = match call.join_next().await {
            Some(Ok(outcome)) => outcome,
            Some(Err(panic)) if panic.is_panic() => Err(panic.into()),
            // The runtime is shutting down.
            _ => return,
        };
        match outcome {
            Ok(()) if is_revocation => core.commit_before_revoking().await,
            Ok(()) => {}
            Err(cause) => {
                let what = format!("the `{name}` hook for {partitions:?}");
                leave_after(&core, Error::application(what, cause));
            }
        }
    }
}

async fn call_hook(
    hooks: Arc<impl RebalanceHooks>,
    consumer: Consumer,
    event: Arc<Event>,
) -> Result<(), BoxError> {
    match &*event {
        Event::Assigned(rebalance) => hooks.try_assigned(&consumer, rebalance.partitions()).await,
        Event::Revoked(rebalance) => hooks.try_revoked(&consumer, rebalance.partitions()).await,
        Event::Lost(rebalance) => infallible(hooks.lost(&consumer, rebalance.partitions())).await,
        Event::Started { .. } | Event::Run(_) => Ok(()),
    }
}

/// Drops every partition at once, so that nothing more is read or committed, and leaves the group.
fn leave_after(core: &ConsumerCore, error: Error) {
    tracing::error!("leaving the group: {error}");
    core.update(|table| {
        table.remove_all();
        let first = table.close_error.get_or_insert(error).clone();
        table.queue.report(None, first.clone());
        table.failure = Some(first);
        core.command(Command::Fail);
    });
}

/// Waits until the application is not in the middle of a batch of `partitions`, so that its marks
/// are in the last commit. Returns false if they are lost meanwhile.
async fn wait_for_held_batches(core: &ConsumerCore, partitions: &[TopicPartition]) -> bool {
    let activity = &core.activity;
    let (gathered_at, mut polls) = (Instant::now() + GATHERING, None);
    let mut revisions = core.revisions();
    let is_held = |table: &Table, name| {
        let cursor = table.partitions.get(name).and_then(|partition| partition.cursor.as_ref());
        cursor.is_some_and(|cursor| cursor.progress.is_held())
    };
    loop {
        let changed = activity.changed.notified();
        {
            let table = core.table();
            if !partitions.iter().any(|name| table.partitions.contains_key(name)) {
                return false;
            }
            let has_polled = polls.is_some_and(|polls| polls != activity.polls());
            // Concurrent handlers go on with their records while more are asked for.
            let has_moved_on = !activity.is_dispatching()
                && (table.closed || activity.is_unsubscribing() || has_polled);
            if has_moved_on || !partitions.iter().any(|name| is_held(&table, name)) {
                return true;
            }
        }
        tokio::select! {
            () = changed => {}
            _ = revisions.changed() => {}
            () = sleep_until(gathered_at), if polls.is_none() => {
                polls = Some(activity.polls());
                core.available.notify_waiters();
            }
        }
    }
}
