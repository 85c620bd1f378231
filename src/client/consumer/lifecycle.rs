//! Starting a consumer's tasks, and stopping them gracefully.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};

use super::budget::Budget;
use super::core::ConsumerCore;
use super::member::{Command, Member, RebalanceListener};
use super::partition::{AssignmentState, Partition};
use super::policy::{ClosePolicy, Policies};
use super::queue::Queue;
use super::table::Source;
use super::{lag, locator};
use crate::client::blocking::{Blocking, must_wait_on_drop};
use crate::client::cluster::Cluster;
use crate::client::config::Settings;
use crate::client::sync::Task;
use crate::client::{Error, ErrorKind};

/// How long a member waits for its leave-group request, once it has nothing to commit.
const LEAVE_GROUP_TIMEOUT: Duration = Duration::from_secs(2);

/// How long the shutdown of a runtime waits for the last commit of a consumer that is still open.
const SHUTDOWN_COMMIT_TIMEOUT: Duration = Duration::from_secs(2);

/// Closes the consumer when the application's last handle is dropped.
pub(super) struct CloseOnDrop(Arc<ConsumerCore>);

impl Drop for CloseOnDrop {
    fn drop(&mut self) {
        self.0.closing.notify_one();
        if must_wait_on_drop(self.0.cluster.runtime()) {
            let _ = self.0.wait_until_closed().wait();
        }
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

    let mut readers = vec![Task::spawn(locator::run(core.clone()))];
    readers.extend(policies.lag_refresh.map(|every| Task::spawn(lag::run(core.clone(), every))));
    let member = core.settings.group_id.as_ref().map(|group_id| {
        Task::spawn(Member::new(core.clone(), group_id, listener(&core)).run(command_receiver))
    });
    tokio::spawn(supervise(MarkClosed(core.clone(), None), readers, member));
    Ok((core.clone(), Arc::new(CloseOnDrop(core))))
}

impl ConsumerCore {
    pub async fn commit_before_revoking(&self) {
        if self.policies.auto_commit.is_some()
            && let Err(error) = self.commit_marks().await
        {
            tracing::warn!("some records will be read again by their next owner: {error}");
            let mut table = self.table();
            if table.closed {
                table.close_error.get_or_insert(error);
            }
        }
    }

    /// Whether the last commit has to wait for the `revoked` hook.
    fn commits_after_hook(&self) -> bool {
        self.policies.has_hooks && self.table().source == Source::Group
    }

    /// Sends a command to leave the group, and waits until that is done.
    pub async fn leave(&self, how: fn(oneshot::Sender<()>) -> Command) {
        let (done, left) = oneshot::channel();
        self.command(how(done));
        let _ = left.await;
    }
}

/// Marks the consumer as closed however the supervisor ends, as when its runtime shuts down.
/// It has an outcome once closing is over.
struct MarkClosed(Arc<ConsumerCore>, Option<Result<(), Error>>);

impl Drop for MarkClosed {
    fn drop(&mut self) {
        let Self(core, outcome) = self;
        if outcome.is_none() {
            core.cluster.close_because(Error::runtime_gone());
            stop_delivery(core);
            if core.policies.close == ClosePolicy::Revoke {
                close_without_runtime(core);
            }
        }
        core.update(|table| table.remove_all());
        core.cluster.close();
        core.closed.send_replace(outcome.take().or_else(|| Some(Err(Error::runtime_gone()))));
    }
}

/// Makes the last commit from the background thread, over connections of its own, and warns of
/// what is left undone.
fn close_without_runtime(core: &ConsumerCore) {
    let (is_member, has_marks) = {
        let table = core.table();
        (table.member.is_some(), table.partitions.values().any(|it| it.uncommitted().is_some()))
    };
    let commit = async {
        let cluster = Cluster::connect(core.settings.clone()).await?;
        let spare =
            ConsumerCore::new(cluster, core.budget.clone(), core.policies, core.commands.clone());
        stop_delivery(&spare);
        std::mem::swap(&mut *spare.table(), &mut *core.table());
        spare.commit_marks().await
    };
    let uncommitted = if !has_marks || core.policies.auto_commit.is_none() {
        None
    } else if core.commits_after_hook() {
        Some("its `revoked` hook cannot run".to_owned())
    } else {
        let outcome = commit.wait_timeout(SHUTDOWN_COMMIT_TIMEOUT);
        outcome.unwrap_or(Err(unconfirmed(SHUTDOWN_COMMIT_TIMEOUT))).err().map(|it| it.to_string())
    };
    let group = core.group_id().unwrap_or_default();
    let what = "the runtime shut down before a consumer was closed";
    if let Some(cause) = uncommitted {
        tracing::warn!(group, "{what}, and its marks are not committed: {cause}");
    } else if is_member {
        tracing::warn!(group, "{what}, so its group waits for its session to time out");
    }
}

fn unconfirmed(limit: Duration) -> Error {
    Error::new(
        ErrorKind::Timeout,
        format_args!("the last commit was not confirmed within {limit:?}"),
    )
}

async fn supervise(mut finish: MarkClosed, readers: Vec<Task>, _member: Option<Task>) {
    let core = finish.0.clone();
    tokio::select! {
        () = core.closing.notified() => {}
        () = commit_periodically(&core) => {}
    }
    drop(readers);
    let is_dropped = !core.table().closed;
    stop_delivery(&core);

    let limit = core.settings.request_timeout;
    let outcome = match core.policies.close {
        ClosePolicy::Revoke => revoke_and_leave(&core, limit).await,
        ClosePolicy::Abandon => Ok(()),
    };
    // A runtime that is shutting down may have ended the cluster's tasks before this one.
    if core.cluster.check_open().is_err() {
        return;
    }
    // A hook that is still running must find nothing to commit.
    core.update(|table| table.remove_all());
    let limit = LEAVE_GROUP_TIMEOUT.min(limit);
    let check_marks = async {
        outcome?;
        if core.policies.auto_commit.is_some() {
            core.check_lost_marks(limit).await
        } else {
            Ok(())
        }
    };
    let (_, outcome) = tokio::join!(timeout(limit, core.leave(Command::Abandon)), check_marks);
    if is_dropped && let Err(error) = &outcome {
        tracing::warn!("a consumer that was dropped did not close cleanly: {error}");
    }
    finish.1 = Some(outcome);
}

/// Hands the partitions over as in a rebalance, for `limit` at most.
async fn revoke_and_leave(core: &ConsumerCore, limit: Duration) -> Result<(), Error> {
    let (commits_after_hook, mut outcome) = (core.commits_after_hook(), Ok(()));
    let graceful_leave = async {
        let _ = timeout(limit / 2, core.activity.end_of_dispatching()).await;
        core.activity.set_dispatching(false);
        if core.policies.auto_commit.is_some() && !commits_after_hook {
            outcome = Err(unconfirmed(limit));
            outcome = core.commit_marks().await;
        }
        if core.cluster.check_open().is_ok() {
            core.leave(Command::Leave).await;
        }
    };
    let _ = timeout(limit, graceful_leave).await;
    let table = core.table();
    table.close_error.clone().map_or(outcome, Err)?;
    if commits_after_hook && !table.partitions.is_empty() {
        return Err(unconfirmed(limit).detail(Some("it follows the `revoked` hook")));
    }
    Ok(())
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
    let has_hooks = core.policies.has_hooks;
    let awaits_no_hook = |each: &Partition| !has_hooks || each.state != AssignmentState::Revoking;
    loop {
        sleep(interval).await;
        match core.commit_marks_of(awaits_no_hook).await {
            Ok(()) => {}
            Err(error) if error.is_retriable() => {
                tracing::warn!("the periodic commit failed: {error}")
            }
            Err(error) => core.update(|table| table.queue.report(None, error)),
        }
    }
}
