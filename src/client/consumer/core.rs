//! What a consumer's handles and tasks have in common.

use std::sync::{Arc, Mutex, MutexGuard};

use kajaq_protocol::{ErrorCode, Request};
use tokio::sync::{Notify, mpsc, watch};
use tokio::time::Instant;

use super::budget::Budget;
use super::commit::non_member;
use super::decode::Decoder;
use super::member::Command;
use super::outage::Outage;
use super::policy::{Policies, RetryPolicy};
use super::progress::Activity;
use super::table::{Source, Table};
use crate::client::backoff::Backoff;
use crate::client::cluster::{BrokerId, Cluster, ConnectionKind, Coordinator};
use crate::client::config::Settings;
use crate::client::connection::Call;
use crate::client::sync::lock;
use crate::client::{Error, ErrorKind, GroupMetadata};

pub(super) struct ConsumerCore {
    pub cluster: Cluster,
    pub settings: Arc<Settings>,
    pub budget: Budget,
    pub policies: Policies,
    table: Mutex<Table>,
    revision: watch::Sender<u64>,
    /// Fires when the table has something for the application.
    pub available: Notify,
    /// Fires when the queue falls below `queued.min.messages`.
    drained: Notify,
    pub decoder: Mutex<Decoder>,
    pub activity: Arc<Activity>,
    pub commands: mpsc::UnboundedSender<Command>,
    pub committing: tokio::sync::Mutex<()>,
    pub coordinator: Mutex<Option<BrokerId>>,
    /// Fires when the consumer is to close.
    pub closing: Notify,
    /// How closing went, once it is over.
    pub closed: watch::Sender<Option<Result<(), Error>>>,
}

impl ConsumerCore {
    pub fn new(
        cluster: Cluster,
        budget: Budget,
        policies: Policies,
        commands: mpsc::UnboundedSender<Command>,
    ) -> Self {
        let settings = cluster.settings().clone();
        Self {
            table: Mutex::new(Table::new(settings.clone(), policies, Instant::now().into_std())),
            cluster,
            settings,
            budget,
            policies,
            revision: watch::Sender::default(),
            available: Notify::new(),
            drained: Notify::new(),
            decoder: Mutex::default(),
            activity: Arc::default(),
            commands,
            committing: tokio::sync::Mutex::default(),
            coordinator: Mutex::default(),
            closing: Notify::new(),
            closed: watch::Sender::default(),
        }
    }

    /// The table, for reading or for a change that no task waits on.
    pub fn table(&self) -> MutexGuard<'_, Table> {
        lock(&self.table)
    }

    /// Changes the table, and wakes whoever waits for such a change.
    pub fn update<T>(&self, change: impl FnOnce(&mut Table) -> T) -> T {
        let is_full = |table: &Table| table.queue.records() >= self.settings.queued_records;
        let mut table = self.table();
        let (revision, was_empty, was_full) =
            (table.revision, table.queue.is_empty(), is_full(&table));
        table.now = Instant::now().into_std();
        let outcome = change(&mut table);
        if table.revision != revision {
            self.revision.send_replace(table.revision);
        }
        let (is_drained, became_available) =
            (was_full && !is_full(&table), was_empty && !table.queue.is_empty());
        drop(table);
        if is_drained {
            self.drained.notify_waiters();
        }
        if became_available {
            self.available.notify_waiters();
        }
        outcome
    }

    pub fn revisions(&self) -> watch::Receiver<u64> {
        self.revision.subscribe()
    }

    pub async fn room_in_queue(&self) {
        loop {
            let drained = self.drained.notified();
            if self.table().queue.records() < self.settings.queued_records {
                return;
            }
            drained.await;
        }
    }

    pub fn command(&self, command: Command) {
        // With no group, or once closed, there is nobody to tell.
        let _ = self.commands.send(command);
    }

    pub fn group_id(&self) -> Result<&str, Error> {
        self.settings
            .group_id
            .as_deref()
            .ok_or_else(|| Error::new(ErrorKind::Config, "this needs group.id to be set"))
    }

    /// What a transaction's offsets must carry; none while a subscriber is no member.
    pub fn group_metadata(&self, table: &Table) -> Option<GroupMetadata> {
        match table.source {
            Source::Group => table.member.clone(),
            Source::Assigned | Source::None => self.settings.group_id.as_deref().map(non_member),
        }
    }

    /// Repeats `attempt` while it fails with a retriable error, for as long as the retry policy allows.
    pub async fn retry<T, F: Future<Output = Result<T, Error>>>(
        &self,
        what: &str,
        mut attempt: impl FnMut() -> F,
    ) -> Result<T, Error> {
        if self.policies.retry == RetryPolicy::ApiTimeout {
            return self.cluster.retry(attempt).await;
        }
        let (mut backoff, mut outage) = (Backoff::for_retries(&self.settings), Outage::default());
        loop {
            match attempt().await {
                Err(error) if error.is_retriable() => outage.note(what, &error),
                outcome => return outcome.inspect(|_| outage.end(what)),
            }
            backoff.wait().await;
        }
    }

    pub async fn find_coordinator(&self) -> Result<BrokerId, Error> {
        if let Some(known) = *lock(&self.coordinator) {
            return Ok(known);
        }
        let found = self.cluster.coordinator(Coordinator::Group, self.group_id()?).await?;
        *lock(&self.coordinator) = Some(found);
        Ok(found)
    }

    /// One attempt at a request to the group's coordinator.
    pub async fn call_coordinator<R: Request>(
        &self,
        kind: ConnectionKind,
        request: &R,
        adjust: impl FnOnce(Call<'_, R>) -> Call<'_, R>,
    ) -> Result<R::Response, Error> {
        let attempt = async {
            let connection = self.cluster.connection(self.find_coordinator().await?, kind).await?;
            let pending = adjust(connection.request(request)).send()?;
            pending.response().await
        };
        attempt.await.inspect_err(|error| self.check_coordinator(error))
    }

    /// Has the coordinator looked up again, if `error` suggests that it has moved.
    pub fn check_coordinator(&self, error: &Error) {
        let is_unreachable = matches!(error.kind(), ErrorKind::Connection | ErrorKind::Timeout);
        if is_unreachable
            || error.is(ErrorCode::NOT_COORDINATOR)
            || error.is(ErrorCode::COORDINATOR_NOT_AVAILABLE)
        {
            *lock(&self.coordinator) = None;
        }
    }
}

/// Sleeps until `deadline`, or for ever if there is none.
pub(super) async fn sleep_until(deadline: Option<std::time::Instant>) {
    match deadline {
        Some(deadline) => tokio::time::sleep_until(deadline.into()).await,
        None => std::future::pending().await,
    }
}
