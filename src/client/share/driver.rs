//! The tasks of a share consumer: one that supervises, and one for each broker's session.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use kajaq_protocol::ErrorCode;
use kajaq_protocol::messages::share_acknowledge::ShareAcknowledgeRequest;
use kajaq_protocol::messages::share_fetch::{PartitionData, ShareFetchRequest};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{timeout, timeout_at};

use super::core::ShareCore;
use super::member::Member;
use super::records;
use super::session::{Lock, PartitionId, Session, Step};
use crate::client::cluster::{BrokerId, ConnectionKind};
use crate::client::connection::Connection;
use crate::client::sync::OnDrop;
use crate::client::{Error, TopicPartition};

/// How long a member that has nothing more to acknowledge waits to leave its group.
const LEAVE_GROUP_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) fn spawn(core: Arc<ShareCore>) {
    let stopping = Arc::clone(&core);
    let stop = OnDrop(move || {
        // Unless it was closed in good order first.
        stopping.cluster.close_because(Error::runtime_gone());
        stopping.start_closing();
        // This fails every acknowledgement that is not confirmed.
        stopping.state().sessions.clear();
        stopping.is_stopped.send_replace(true);
    });
    tokio::spawn(async move {
        let _stop = stop;
        supervise(&core).await;
        core.cluster.close();
    });
}

async fn supervise(core: &Arc<ShareCore>) {
    let (mut member, mut sessions) = (Member::new(core), JoinSet::new());
    let (assignment, assigned) = watch::channel(BTreeSet::new());
    tokio::select! {
        () = core.closing() => {}
        () = member.run(&assignment) => {}
        () = route(core, assigned, &mut sessions) => {}
    }
    let finish = async {
        while sessions.join_next().await.is_some() {}
        let _ = timeout(LEAVE_GROUP_TIMEOUT, member.leave()).await;
    };
    let _ = timeout(core.cluster.settings().request_timeout, finish).await;
    sessions.shutdown().await;
}

/// Keeps each session's partitions to those assigned ones that its broker leads.
async fn route(
    core: &Arc<ShareCore>,
    mut assigned: watch::Receiver<BTreeSet<PartitionId>>,
    tasks: &mut JoinSet<()>,
) {
    let mut metadata = core.cluster.watch();
    loop {
        let (view, mut led) = (core.cluster.metadata(), BTreeMap::<_, BTreeMap<_, _>>::new());
        let names = BTreeMap::from_iter(view.topics.values().map(|topic| (topic.id, &topic.name)));
        for &(topic_id, number) in &*assigned.borrow_and_update() {
            let partition =
                names.get(&topic_id).map(|name| TopicPartition::new(Arc::clone(name), number));
            match partition.and_then(|it| Some((view.partition(&it)?.leader?, it))) {
                Some((leader, partition)) => {
                    drop(led.entry(leader).or_default().insert((topic_id, number), partition))
                }
                None => core.cluster.refresh(),
            }
        }
        {
            let sessions = &mut core.state().sessions;
            for &broker in led.keys() {
                sessions.entry(broker).or_insert_with(|| {
                    tasks.spawn(
                        SessionDriver { core: Arc::clone(core), broker, connection: None }.run(),
                    );
                    Session::default()
                });
            }
            sessions.iter_mut().for_each(|(broker, session)| {
                session.wanted = led.remove(broker).unwrap_or_default()
            });
        }
        core.work.notify_waiters();
        // Both senders outlive this loop.
        tokio::select! {
            _ = assigned.changed() => {}
            _ = metadata.changed() => {}
        }
    }
}

struct SessionDriver {
    core: Arc<ShareCore>,
    broker: BrokerId,
    /// A session lasts only as long as the connection that opened it.
    connection: Option<Connection>,
}

impl SessionDriver {
    async fn run(mut self) {
        let core = Arc::clone(&self.core);
        loop {
            let changed = core.work.notified();
            let outcome = match self.next_step() {
                Step::Acknowledge(request) => self.acknowledge(request).await,
                Step::Fetch(request) => self.fetch(request).await,
                Step::Wait(Some(until)) => {
                    let _ = timeout_at(until.into(), changed).await;
                    continue;
                }
                Step::Wait(None) => {
                    changed.await;
                    continue;
                }
                Step::Stop => return,
            };
            if let Err(error) = outcome {
                self.fail(error);
            }
        }
    }

    fn next_step(&self) -> Step {
        let mut state = self.core.state();
        let is_awaited = state.receivers > 0 && state.ready.is_empty();
        let (wait, is_closing) =
            (is_awaited.then(|| self.core.cluster.settings().fetch_wait), state.is_closing);
        state
            .sessions
            .get_mut(&self.broker)
            .map_or(Step::Stop, |it| it.next(wait, is_closing, Instant::now()))
    }

    fn with_session<T>(&self, act: impl FnOnce(&mut Session) -> T) -> Option<T> {
        self.core.state().sessions.get_mut(&self.broker).map(act)
    }

    /// After any error the broker's epoch is unknown, so the session starts again. Closing the
    /// connection has the broker release what the old one held.
    fn fail(&mut self, error: Error) {
        if let Some(connection) = self.connection.take() {
            connection.close();
        }
        self.with_session(|session| session.reset(&error));
        self.back_off();
        self.core.cluster.refresh();
        self.core.report(error);
    }

    fn back_off(&self) {
        let until = Instant::now() + self.core.cluster.settings().fetch_error_backoff;
        self.with_session(|session| session.backoff_until = Some(until));
    }

    fn check(&self, code: ErrorCode, message: Option<&String>) -> Result<(), Error> {
        let what =
            format_args!("the session of share group {:?} with {}", self.core.group, self.broker);
        Error::check(code, what).map_err(|error| error.detail(message))
    }

    async fn acknowledge(&self, mut request: ShareAcknowledgeRequest) -> Result<(), Error> {
        (request.group_id, request.member_id) =
            (Some(self.core.group.clone()), Some(self.core.member_id.clone()));
        let response = self.connection.as_ref().ok_or_else(Error::closed)?.call(&request).await?;
        self.check(response.error_code, response.error_message.as_ref())?;
        self.with_session(|session| session.acknowledged(&response, Instant::now()));
        Ok(())
    }

    async fn fetch(&mut self, request: ShareFetchRequest) -> Result<(), Error> {
        let core = Arc::clone(&self.core);
        let settings = core.cluster.settings();
        if request.share_session_epoch == 0 {
            self.connection =
                Some(core.cluster.connection(self.broker, ConnectionKind::Fetch).await?);
        }
        let number = |value: usize| i32::try_from(value).unwrap_or(i32::MAX);
        let request = ShareFetchRequest {
            group_id: Some(core.group.clone()),
            member_id: Some(core.member_id.clone()),
            min_bytes: number(settings.fetch_min_bytes),
            max_bytes: number(settings.fetch_max_bytes.min(settings.queued_bytes)),
            max_records: number(settings.max_poll_records),
            batch_size: number(settings.max_poll_records),
            share_acquire_mode: settings.share_record_limit.into(),
            ..request
        };
        let call = self.connection.as_ref().ok_or_else(Error::closed)?.request(&request);
        let sent = Instant::now();
        let response = call.extra_time(settings.fetch_wait).send()?.response().await?;
        self.check(response.error_code, response.error_message.as_ref())?;
        let locks = self
            .with_session(|session| session.fetched(sent, response.acquisition_lock_timeout_ms));
        let locks = locks.unwrap_or_default();

        let (mut has_records, mut has_failed) = (false, false);
        for topic in &response.responses {
            for data in &topic.partitions {
                let Some((name, lock)) = locks.get(&(topic.topic_id, data.partition_index)) else {
                    continue;
                };
                match self.receive(name, data, *lock) {
                    Ok(()) => has_records |= !data.acquired_records.is_empty(),
                    Err(error) => {
                        has_failed = true;
                        core.report(error);
                    }
                }
            }
        }
        // A broker answers at once for a partition that fails.
        if has_failed && !has_records {
            self.back_off();
        }
        Ok(())
    }

    fn receive(
        &self,
        partition: &TopicPartition,
        data: &PartitionData,
        lock: Lock,
    ) -> Result<(), Error> {
        if let Err(error) =
            Error::check(data.error_code, format_args!("acquiring records of {partition}"))
        {
            let has_moved = [
                ErrorCode::NOT_LEADER_OR_FOLLOWER,
                ErrorCode::FENCED_LEADER_EPOCH,
                ErrorCode::FENCED_STATE_EPOCH,
            ];
            let has_moved = has_moved.contains(&data.error_code);
            if has_moved {
                self.with_session(|session| session.lose_partition(lock.partition));
            }
            self.core.cluster.refresh();
            let is_retriable = has_moved || error.is_retriable();
            return Err(error.with_retriable(is_retriable).detail(data.error_message.as_ref()));
        }
        let decoded =
            records::decode(self.broker, partition, data, lock, self.core.cluster.settings());
        let state = &mut *self.core.state();
        if let Some(session) = state.sessions.get_mut(&self.broker).filter(|_| !state.is_closing) {
            decoded
                .rest
                .into_iter()
                .for_each(|(offsets, kind)| session.acknowledge_unseen(&lock, offsets, kind));
            decoded.records.iter().for_each(|record| session.hold(&record.lock));
            state.ready.extend(decoded.records);
            self.core.arrived.notify_waiters();
        }
        decoded.error.map_or(Ok(()), Err)
    }
}
