//! Starting a consumer's tasks, and ending them in good order.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};

use super::budget::Budget;
use super::hooks::{self, RebalanceHooks};
use super::member::{Command, Member};
use super::queue::Queue;
use super::shared::Shared;
use super::{Consumer, locator};
use crate::client::cluster::Cluster;
use crate::client::sync::Task;
use crate::client::{Config, Error, ErrorKind};

/// How long a member tries to say that it leaves, once it has nothing to commit.
const FAREWELL: Duration = Duration::from_secs(2);

/// Closes the consumer when the application's last handle is dropped.
pub(super) struct Owner(Arc<Shared>);

impl Drop for Owner {
    fn drop(&mut self) {
        self.0.closing.notify_one();
    }
}

/// Connects a consumer, which is raw if it is given a budget.
pub(super) async fn start(
    config: &Config,
    budget: Option<Budget>,
    hooks: impl RebalanceHooks,
) -> Result<Consumer, Error> {
    let cluster = Cluster::connect(config.resolve()?).await?;
    let raw = budget.is_some();
    let budget = budget.unwrap_or_else(|| Budget::new(cluster.settings().queued_bytes));
    let (commands, command_receiver) = mpsc::unbounded_channel();
    let shared = Arc::new(Shared::new(cluster, budget, raw, commands));

    let locator = Task::spawn(locator::run(shared.clone()));
    let mut group = Vec::new();
    if let Some(group_id) = &shared.settings.group_id {
        let (events, event_receiver) = mpsc::unbounded_channel();
        group
            .push(Task::spawn(Member::new(shared.clone(), group_id, events).run(command_receiver)));
        group.push(Task::spawn(hooks::run(shared.clone(), hooks, event_receiver)));
    }
    tokio::spawn(supervise(shared.clone(), locator, group));
    Ok(Consumer { _owner: Some(Arc::new(Owner(shared.clone()))), shared })
}

impl Shared {
    fn commits_by_itself(&self) -> bool {
        !self.raw && self.settings.auto_commit && self.settings.group_id.is_some()
    }

    pub async fn commit_before_letting_go(&self) {
        if self.commits_by_itself()
            && let Err(error) = self.commit_marks().await
        {
            tracing::warn!("some records will be read again by their next owner: {error}");
        }
    }

    /// Sends a command to leave the group, and waits until that is done.
    pub async fn leave(&self, how: fn(oneshot::Sender<()>) -> Command) {
        let (done, left) = oneshot::channel();
        self.command(how(done));
        let _ = left.await;
    }
}

/// Marks the consumer as closed however the supervisor ends, as when its runtime shuts down.
struct Finish(Arc<Shared>, Result<(), Error>);

impl Drop for Finish {
    fn drop(&mut self) {
        let Self(shared, outcome) = self;
        stop_delivery(shared);
        shared.update(|table| table.remove_all());
        shared.cluster.close();
        shared.closed.send_replace(Some(outcome.clone()));
    }
}

async fn supervise(shared: Arc<Shared>, locator: Task, _group: Vec<Task>) {
    let mut finish = Finish(shared.clone(), Err(Error::closed()));
    tokio::select! {
        () = shared.closing.notified() => {}
        () = commit_periodically(&shared), if shared.commits_by_itself() => {}
    }
    drop(locator);
    stop_delivery(&shared);

    let (limit, mut outcome) = (shared.settings.request_timeout, Ok(()));
    if !shared.raw {
        let in_good_order = async {
            if shared.commits_by_itself() {
                let late = format!("the last commit was not confirmed within {limit:?}");
                outcome = Err(Error::new(ErrorKind::Timeout, late));
                outcome = shared.commit_marks().await;
            }
            shared.leave(Command::Leave).await;
        };
        let _ = timeout(limit, in_good_order).await;
    }
    let _ = timeout(FAREWELL.min(limit), shared.leave(Command::Abandon)).await;
    finish.1 = outcome;
}

fn stop_delivery(shared: &Shared) {
    shared.update(|table| {
        table.closed = true;
        table.change_all(|partition, context| partition.set_paused(true, context));
        table.queue = Queue::default();
    });
    shared.available.notify_waiters();
    shared.activity.changed.notify_waiters();
}

async fn commit_periodically(shared: &Shared) {
    loop {
        sleep(shared.settings.auto_commit_interval).await;
        match shared.commit_marks().await {
            Ok(()) => {}
            Err(error) if error.is_retriable() => {
                tracing::warn!("the periodic commit failed: {error}")
            }
            Err(error) => shared.update(|table| table.queue.report(None, error)),
        }
    }
}
