//! The task that drives the membership state machine.

use std::collections::BTreeSet;
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use regex_lite::Regex;
use tokio::sync::{mpsc, oneshot};

use super::event::{Event, Rebalance};
use super::exchange::{exchange, topics_in, trouble};
use super::outage::Outage;
use super::shared::{Shared, sleep_until};
use super::table::Source;
use crate::client::group::{self, Action, Change, Membership, Response};
use crate::client::sync::Task;

/// The watchdog looks this often within `max.poll.interval.ms`.
const LOOKS_PER_INTERVAL: u32 = 16;

#[derive(Debug)]
pub(super) enum Subscription {
    Topics(BTreeSet<String>),
    Pattern(Regex),
}

#[derive(Debug)]
pub(super) enum Command {
    Subscribe(Subscription),
    /// Gives up the partitions and leaves. The sender is dropped when that is over.
    Leave(oneshot::Sender<()>),
    /// The same, with the partitions lost at once.
    Abandon(oneshot::Sender<()>),
    /// The application has finished with a change.
    Applied(Change),
}

/// How the application is told of rebalances.
pub(super) enum RebalanceListener {
    /// By a task that calls its hooks.
    Hooks { events: mpsc::UnboundedSender<Event>, _task: Task },
    /// By events in the queue, in order with the records.
    Queue,
}

type Exchange = Pin<Box<dyn Future<Output = Response> + Send>>;

pub(super) struct Member {
    shared: Arc<Shared>,
    machine: Box<dyn Membership>,
    subscription: Option<Subscription>,
    listener: RebalanceListener,
    in_flight: Option<Exchange>,
    waiting_to_leave: Vec<oneshot::Sender<()>>,
    /// When to ask again for a topic that is missing.
    refresh_at: Option<Instant>,
    /// When the application was last seen asking for records, and when to look again.
    seen: Instant,
    look_at: Instant,
    /// Whether the member has left because the application stopped asking.
    stalled: bool,
    outage: Outage,
    missing: Outage,
}

fn now() -> Instant {
    tokio::time::Instant::now().into_std()
}

impl Member {
    pub fn new(shared: Arc<Shared>, group_id: &str, listener: RebalanceListener) -> Self {
        Self {
            machine: group::membership(&shared.settings, group_id),
            shared,
            subscription: None,
            listener,
            in_flight: None,
            waiting_to_leave: Vec::new(),
            refresh_at: None,
            seen: now(),
            look_at: now(),
            stalled: false,
            outage: Outage::default(),
            missing: Outage::default(),
        }
    }

    pub async fn run(mut self, mut commands: mpsc::UnboundedReceiver<Command>) {
        let mut metadata = self.shared.cluster.watch();
        let activity = self.shared.activity.clone();
        loop {
            let asked = activity.changed.notified();
            self.watch_application();
            if self.refresh_at.take_if(|at| *at <= now()).is_some() {
                self.shared.cluster.refresh();
            }
            self.act();
            let is_timed =
                self.shared.policies.max_poll_interval.is_some() && !self.machine.has_left();
            let look_at = is_timed.then_some(self.look_at);
            let deadline =
                [self.machine.deadline(), self.refresh_at, look_at].into_iter().flatten().min();
            tokio::select! {
                Some(command) = commands.recv() => self.obey(command),
                Some(response) = async { Some(self.in_flight.as_mut()?.await) } => self.handle_response(response),
                _ = metadata.changed() => self.follow_metadata(),
                () = sleep_until(deadline) => {}
                () = asked, if self.stalled => {}
            }
        }
    }

    fn obey(&mut self, command: Command) {
        match command {
            Command::Subscribe(subscription) => {
                let is_pattern = matches!(subscription, Subscription::Pattern(_));
                self.shared.table().source = Source::Group;
                (self.subscription, self.seen, self.stalled) = (Some(subscription), now(), false);
                // Joining before every topic is known would cost the group a second rebalance.
                if is_pattern { self.shared.cluster.track_all() } else { self.follow_metadata() }
            }
            Command::Leave(done) => {
                self.machine.leave();
                self.subscription = None;
                self.waiting_to_leave.push(done);
            }
            Command::Abandon(done) => {
                self.machine.abandon();
                self.subscription = None;
                self.waiting_to_leave.push(done);
            }
            Command::Applied(change) => {
                self.shared.update(|table| table.finish(&change));
                self.machine.handle_applied();
            }
        }
    }

    /// Leaves the group when the application stops asking for records, and rejoins when it resumes.
    fn watch_application(&mut self) {
        let Some(limit) = self.shared.policies.max_poll_interval else { return };
        let now = now();
        self.look_at = now + (limit / LOOKS_PER_INTERVAL).max(Duration::from_millis(1));
        if self.shared.activity.take_asked() {
            self.seen = now;
            if std::mem::take(&mut self.stalled) {
                self.follow_metadata();
            }
        } else if now > self.seen + limit && !self.stalled && !self.machine.has_left() {
            tracing::warn!(
                "leaving the group: no record was asked for within max.poll.interval.ms ({limit:?})"
            );
            self.stalled = true;
            self.machine.abandon();
        }
    }

    fn handle_response(&mut self, response: Response) {
        self.in_flight = None;
        match trouble(&response) {
            Some(error) => {
                self.shared.check_coordinator(&error);
                self.outage.note("group membership", &error);
            }
            None => self.outage.end("group membership"),
        }
        // The metadata may have changed while the rebalance was under way.
        let is_rebalanced = matches!(response, Response::Sync(_));
        self.machine.handle_response(now(), response);
        if is_rebalanced {
            self.act();
            self.follow_metadata();
        }
        if self.machine.lacks_metadata() {
            self.shared.cluster.refresh();
        }
    }

    /// Tells the machine which topics the subscription means now, and what they look like.
    fn follow_metadata(&mut self) {
        let Some(subscription) = self.subscription.as_ref().filter(|_| !self.stalled) else {
            return;
        };
        let metadata = self.shared.cluster.metadata();
        let topics: BTreeSet<String> = match subscription {
            Subscription::Topics(names) => names.clone(),
            Subscription::Pattern(pattern) => {
                let matching = metadata
                    .topics
                    .values()
                    .filter(|topic| !topic.internal && pattern.is_match(&topic.name));
                matching.map(|topic| topic.name.to_string()).collect()
            }
        };
        let unknown = topics.iter().filter_map(|name| metadata.topic(name).err());
        match unknown.min_by_key(|error| error.is_retriable()) {
            Some(error) if error.is_retriable() => self.missing.note("subscribing", &error),
            Some(error) => self.shared.update(|table| table.queue.report(None, error)),
            None => self.missing.end("subscribing"),
        }
        self.machine.subscribe(topics);

        let watched = self.machine.watched();
        let known = topics_in(&metadata, &watched);
        self.refresh_at =
            (known.len() < watched.len()).then(|| now() + self.shared.settings.retry_backoff_max);
        self.machine.handle_topics(&known);
    }

    /// Carries out all that the machine asks for.
    fn act(&mut self) {
        let shared = self.shared.clone();
        shared.update(|table| {
            while let Some(action) = self.machine.poll(table.now) {
                match action {
                    Action::Send(request) => {
                        self.in_flight = Some(Box::pin(exchange(shared.clone(), request)))
                    }
                    Action::Change(change) => {
                        table.begin(&change);
                        let event = announce(&shared, change, table.closed);
                        // Dropping the event applies it, so one that nobody takes loses nothing.
                        match &self.listener {
                            RebalanceListener::Hooks { events, .. } => drop(events.send(event)),
                            RebalanceListener::Queue if table.closed => drop(event),
                            RebalanceListener::Queue => table.queue.push(event),
                        }
                    }
                    Action::Fail(error) => {
                        self.subscription = None;
                        table.queue.report(None, error.clone());
                        table.failure = Some(error);
                    }
                }
            }
            table.member = self.machine.metadata();
            let is_unsubscribed = self.subscription.is_none() && !self.waiting_to_leave.is_empty();
            if is_unsubscribed && self.machine.has_left() && table.source == Source::Group {
                (table.source, table.failure) = (Source::Nowhere, None);
            }
        });
        if self.machine.has_left() || self.subscription.is_some() {
            self.waiting_to_leave.clear();
        }
    }
}

fn announce(shared: &Shared, change: Change, is_closing: bool) -> Event {
    let group = shared.group_id().unwrap_or_default();
    let rebalance = Rebalance::new(change.clone(), shared.commands.clone());
    let count = rebalance.partitions().len();
    tracing::debug!(group, ?change);
    match change {
        Change::Assign(_) => {
            tracing::info!(group, count, "partitions assigned");
            shared.cluster.counters().rebalances.add(1);
            Event::Assigned(rebalance)
        }
        Change::Revoke(_) => {
            tracing::info!(group, count, "partitions revoked");
            Event::Revoked(rebalance)
        }
        Change::Lose(_) if is_closing => Event::Lost(rebalance),
        Change::Lose(_) => {
            tracing::warn!(group, count, "partitions lost");
            Event::Lost(rebalance)
        }
    }
}
