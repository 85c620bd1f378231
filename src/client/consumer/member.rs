//! The task that drives the membership state machine.

use std::collections::BTreeSet;
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use regex_lite::Regex;
use tokio::sync::{mpsc, oneshot};

use super::coordinator::{error_in, send_request, topics_in};
use super::core::{ConsumerCore, sleep_until};
use super::event::{Event, Rebalance};
use super::outage::Outage;
use super::table::Source;
use crate::client::group::{self, Action, Change, Membership, Response};
use crate::client::sync::Task;

/// How many times per `max.poll.interval.ms` the member checks that the application polls.
const CHECKS_PER_INTERVAL: u32 = 16;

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
    /// Loses the partitions and leaves, because a hook has failed. The subscription's error stays.
    Fail,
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

type InFlightRequest = Pin<Box<dyn Future<Output = Response> + Send>>;

pub(super) struct Member {
    core: Arc<ConsumerCore>,
    machine: Box<dyn Membership>,
    subscription: Option<Subscription>,
    listener: RebalanceListener,
    in_flight: Option<InFlightRequest>,
    waiting_to_leave: Vec<oneshot::Sender<()>>,
    /// When to ask again for a topic that is missing.
    refresh_at: Option<Instant>,
    /// When the application last polled, and when to check again.
    last_poll: Instant,
    next_poll_check: Instant,
    /// Whether the member has left because the application stopped polling.
    stalled: bool,
    outage: Outage,
    missing: Outage,
}

fn now() -> Instant {
    tokio::time::Instant::now().into_std()
}

impl Member {
    pub fn new(core: Arc<ConsumerCore>, group_id: &str, listener: RebalanceListener) -> Self {
        Self {
            machine: group::membership(&core.settings, group_id),
            core,
            subscription: None,
            listener,
            in_flight: None,
            waiting_to_leave: Vec::new(),
            refresh_at: None,
            last_poll: now(),
            next_poll_check: now(),
            stalled: false,
            outage: Outage::default(),
            missing: Outage::default(),
        }
    }

    pub async fn run(mut self, mut commands: mpsc::UnboundedReceiver<Command>) {
        let mut metadata = self.core.cluster.watch();
        let activity = self.core.activity.clone();
        loop {
            let polled = activity.changed.notified();
            self.check_poll_interval();
            if self.refresh_at.take_if(|at| *at <= now()).is_some() {
                self.core.cluster.refresh();
            }
            self.run_actions();
            let is_timed =
                self.core.policies.max_poll_interval.is_some() && !self.machine.has_left();
            let next_poll_check = is_timed.then_some(self.next_poll_check);
            let deadline = [self.machine.deadline(), self.refresh_at, next_poll_check]
                .into_iter()
                .flatten()
                .min();
            tokio::select! {
                Some(command) = commands.recv() => self.handle_command(command),
                Some(response) = async { Some(self.in_flight.as_mut()?.await) } => self.handle_response(response),
                _ = metadata.changed() => self.follow_metadata(),
                () = sleep_until(deadline) => {}
                () = polled, if self.stalled => {}
            }
        }
    }

    fn handle_command(&mut self, command: Command) {
        match command {
            Command::Subscribe(subscription) => {
                let is_pattern = matches!(subscription, Subscription::Pattern(_));
                self.core.table().source = Source::Group;
                (self.subscription, self.last_poll, self.stalled) =
                    (Some(subscription), now(), false);
                // Joining before every topic is known would cost the group a second rebalance.
                if is_pattern { self.core.cluster.track_all() } else { self.follow_metadata() }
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
            Command::Fail => {
                self.machine.abandon();
                self.subscription = None;
            }
            Command::Applied(change) => {
                self.core.update(|table| table.finish(&change));
                self.machine.handle_applied();
            }
        }
    }

    /// Leaves the group when the application stops polling and marking, and rejoins when it polls.
    fn check_poll_interval(&mut self) {
        let Some(limit) = self.core.policies.max_poll_interval else { return };
        let now = now();
        if now < self.next_poll_check && !self.stalled {
            return;
        }
        self.next_poll_check = now + (limit / CHECKS_PER_INTERVAL).max(Duration::from_millis(1));
        let has_marked = self.core.table().take_progress();
        if self.core.activity.take_polled() || has_marked {
            self.last_poll = now;
            if std::mem::take(&mut self.stalled) {
                self.follow_metadata();
            }
        } else if now > self.last_poll + limit && !self.stalled && !self.machine.has_left() {
            tracing::warn!(
                "leaving the group: no record was asked for within max.poll.interval.ms ({limit:?})"
            );
            self.stalled = true;
            self.machine.abandon();
        }
        if !self.machine.has_left() {
            // A caller that still waits for records polls again, which the next check sees.
            self.core.available.notify_waiters();
        }
    }

    fn handle_response(&mut self, response: Response) {
        self.in_flight = None;
        match error_in(&response) {
            Some(error) => {
                self.core.check_coordinator(&error);
                self.outage.note("group membership", &error);
            }
            None => self.outage.end("group membership"),
        }
        // The metadata may have changed while the rebalance was under way.
        let is_rebalanced = matches!(response, Response::Sync(_));
        self.machine.handle_response(now(), response);
        if is_rebalanced {
            self.run_actions();
            self.follow_metadata();
        }
        if self.machine.lacks_metadata() {
            self.core.cluster.refresh();
        }
    }

    /// Tells the machine which topics the subscription means now, and what they look like.
    fn follow_metadata(&mut self) {
        let Some(subscription) = self.subscription.as_ref().filter(|_| !self.stalled) else {
            return;
        };
        let metadata = self.core.cluster.metadata();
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
            Some(error) => self.core.update(|table| table.queue.report(None, error)),
            None => self.missing.end("subscribing"),
        }
        self.machine.subscribe(topics);

        let watched = self.machine.watched();
        let known = topics_in(&metadata, &watched);
        self.refresh_at =
            (known.len() < watched.len()).then(|| now() + self.core.settings.retry_backoff_max);
        self.machine.handle_topics(&known);
    }

    /// Carries out all that the machine asks for.
    fn run_actions(&mut self) {
        let core = self.core.clone();
        core.update(|table| {
            while let Some(action) = self.machine.poll(table.now) {
                match action {
                    Action::Send(request) => {
                        self.in_flight = Some(Box::pin(send_request(core.clone(), request)))
                    }
                    Action::Change(change) => {
                        table.begin(&change);
                        let event = rebalance_event(&core, change, table.closed);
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
                (table.source, table.failure) = (Source::None, None);
            }
        });
        if self.machine.has_left() || self.subscription.is_some() {
            self.waiting_to_leave.clear();
        }
    }
}

fn rebalance_event(core: &ConsumerCore, change: Change, is_closing: bool) -> Event {
    let group = core.group_id().unwrap_or_default();
    let rebalance = Rebalance::new(change.clone(), core.commands.clone());
    let count = rebalance.partitions().len();
    tracing::debug!(group, ?change);
    match change {
        Change::Assign(_) => {
            tracing::info!(group, count, "partitions assigned");
            core.cluster.counters().rebalances.add(1);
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
