//! Starting a consumer's tasks, and stopping them gracefully.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};

use super::budget::Budget;
use super::core::ConsumerCore;
use super::locator;
use super::member::{Command, Member, RebalanceListener};
use super::policy::{ClosePolicy, Policies};
use super::queue::Queue;
use crate::client::cluster::Cluster;
use crate::client::config::Settings;
use crate::client::sync::Task;
use crate::client::{Error, ErrorKind};

/// How long a member waits for its leave-group request, once it has nothing to commit.
const LEAVE_GROUP_TIMEOUT: Duration = Duration::from_secs(2);

/// Closes the consumer when the application's last handle is dropped.
pub(super) struct CloseOnDrop(Arc<ConsumerCore>);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        self.0.closing.notify_one();
    }
}

/// Connects a consumer and starts its tasks. `listener` is called only if it has a group.
pub(super) async fn start(
    settings: Arc<Settings>,
    policies: Policies,
    budget: Budget,
    listener: impl FnOnce(&Arc<ConsumerCore>) -> RebalanceListener,
) -> Result<(Arc<ConsumerCore>, Arc<CloseOnDrop>), Error> {
    let cluster = Cluster::connect(settings).await?;
    let (commands, command_receiver) = mpsc::unbounded_channel();
    let core = Arc::new(ConsumerCore::new(cluster, budget, policies, commands));

    let locator = Task::spawn(locator::run(core.clone()));
    let member = core.settings.group_id.as_ref().map(|group_id| {
        Task::spawn(Member::new(core.clone(), group_id, listener(&core)).run(command_receiver))
    });
    tokio::spawn(supervise(core.clone(), locator, member));
    Ok((core.clone(), Arc::new(CloseOnDrop(core))))
}

impl ConsumerCore {
    pub async fn commit_before_revoking(&self) {
        if self.policies.auto_commit.is_some()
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
struct MarkClosed(Arc<ConsumerCore>, Result<(), Error>);

impl Drop for MarkClosed {
    fn drop(&mut self) {
        let Self(core, outcome) = self;
        stop_delivery(core);
        core.update(|table| table.remove_all());
        core.cluster.close();
        core.closed.send_replace(Some(outcome.clone()));
    }
}

async fn supervise(core: Arc<ConsumerCore>, locator: Task, _member: Option<Task>) {
    let mut finish = MarkClosed(core.clone(), Err(Error::closed()));
    tokio::select! {
        () = core.closing.notified() => {}
        () = commit_periodically(&core) => {}
    }
    drop(locator);
    stop_delivery(&core);

    let (limit, mut outcome) = (core.settings.request_timeout, Ok(()));
    if core.policies.close == ClosePolicy::Revoke {
        let graceful_leave = async {
            if core.policies.auto_commit.is_some() {
                let late = format!("the last commit was not confirmed within {limit:?}");
                outcome = Err(Error::new(ErrorKind::Timeout, late));
                outcome = core.commit_marks().await;
            }
            core.leave(Command::Leave).await;
        };
        let _ = timeout(limit, graceful_leave).await;
    }
    let _ = timeout(LEAVE_GROUP_TIMEOUT.min(limit), core.leave(Command::Abandon)).await;
    finish.1 = outcome;
}

fn stop_delivery(core: &ConsumerCore) {
    core.update(|table| {
        table.closed = true;
        table.change_all(|partition, context| partition.set_paused(true, context));
        table.queue = Queue::default();
    });
    core.available.notify_waiters();
    core.activity.changed.notify_waiters();
}

/// Never returns.
async fn commit_periodically(core: &ConsumerCore) {
    let Some(interval) = core.policies.auto_commit else { return std::future::pending().await };
    loop {
        sleep(interval).await;
        match core.commit_marks().await {
            Ok(()) => {}
            Err(error) if error.is_retriable() => {
                tracing::warn!("the periodic commit failed: {error}")
            }
            Err(error) => core.update(|table| table.queue.report(None, error)),
        }
    }
}
