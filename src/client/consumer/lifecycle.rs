//! Starting a consumer's tasks, and ending them in good order.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};

use super::budget::Budget;
use super::locator;
use super::member::{Command, Member, RebalanceListener};
use super::policy::{ClosePolicy, Policies};
use super::queue::Queue;
use super::shared::Shared;
use crate::client::cluster::Cluster;
use crate::client::config::Settings;
use crate::client::sync::Task;
use crate::client::{Error, ErrorKind};

/// How long a member tries to say that it leaves, once it has nothing to commit.
const FAREWELL: Duration = Duration::from_secs(2);

/// Closes the consumer when the application's last handle is dropped.
pub(super) struct CloseOnDrop(Arc<Shared>);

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
    listener: impl FnOnce(&Arc<Shared>) -> RebalanceListener,
) -> Result<(Arc<Shared>, Arc<CloseOnDrop>), Error> {
    let cluster = Cluster::connect(settings).await?;
    let (commands, command_receiver) = mpsc::unbounded_channel();
    let shared = Arc::new(Shared::new(cluster, budget, policies, commands));

    let locator = Task::spawn(locator::run(shared.clone()));
    let member = shared.settings.group_id.as_ref().map(|group_id| {
        Task::spawn(Member::new(shared.clone(), group_id, listener(&shared)).run(command_receiver))
    });
    tokio::spawn(supervise(shared.clone(), locator, member));
    Ok((shared.clone(), Arc::new(CloseOnDrop(shared))))
}

impl Shared {
    pub async fn commit_before_letting_go(&self) {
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

async fn supervise(shared: Arc<Shared>, locator: Task, _member: Option<Task>) {
    let mut finish = Finish(shared.clone(), Err(Error::closed()));
    tokio::select! {
        () = shared.closing.notified() => {}
        () = commit_periodically(&shared) => {}
    }
    drop(locator);
    stop_delivery(&shared);

    let (limit, mut outcome) = (shared.settings.request_timeout, Ok(()));
    if shared.policies.close == ClosePolicy::Revoke {
        let in_good_order = async {
            if shared.policies.auto_commit.is_some() {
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

/// Never returns.
async fn commit_periodically(shared: &Shared) {
    let Some(interval) = shared.policies.auto_commit else { return std::future::pending().await };
    loop {
        sleep(interval).await;
        match shared.commit_marks().await {
            Ok(()) => {}
            Err(error) if error.is_retriable() => {
                tracing::warn!("the periodic commit failed: {error}")
            }
            Err(error) => shared.update(|table| table.queue.report(None, error)),
        }
    }
}
