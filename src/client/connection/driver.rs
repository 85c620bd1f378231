//! The task that owns a connection's stream, and pairs responses with requests.

use std::collections::VecDeque;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until, timeout};

use super::session::Session;
use crate::client::statistics::BrokerMonitor;
use crate::client::{Error, ErrorKind};

pub(super) struct Outgoing {
    pub(super) chunks: Vec<Bytes>,
    pub(super) expects_response: bool,
    pub(super) waiter: Waiter,
}

pub(super) struct Waiter {
    pub(super) api: &'static str,
    pub(super) correlation_id: i32,
    pub(super) timeout: Duration,
    /// Hands the response to the caller, and returns its throttle in milliseconds.
    pub(super) complete: Box<dyn FnOnce(Option<Bytes>) -> i32 + Send + Sync>,
}

pub(super) struct Driver {
    session: Session,
    requests: mpsc::UnboundedReceiver<Outgoing>,
    /// A request that waits for a throttle to end, or for the SASL session to be renewed.
    held: Option<Outgoing>,
    /// When the broker's throttle ends (KIP-219).
    hold_until: Option<Instant>,
    /// Requests that await a response, oldest first, and when each was sent.
    awaiting: VecDeque<(Waiter, Instant)>,
    /// Requests with no response, which are done once written.
    unwritten: Vec<Waiter>,
    /// A broker takes one request of a connection at a time, so the oldest one's time starts when
    /// the one before it is answered and its throttle is over.
    waiting_since: Instant,
    monitor: BrokerMonitor,
}

impl Drop for Driver {
    fn drop(&mut self) {
        self.monitor.note_closed();
    }
}

impl Driver {
    pub(super) fn new(
        session: Session,
        requests: mpsc::UnboundedReceiver<Outgoing>,
        monitor: BrokerMonitor,
    ) -> Self {
        monitor.note_opened();
        Self {
            monitor,
            session,
            requests,
            held: None,
            hold_until: None,
            awaiting: VecDeque::new(),
            unwritten: Vec::new(),
            waiting_since: Instant::now(),
        }
    }

    /// Runs until the connection ends, and gives the reason. Dropping `self` then wakes the waiters.
    pub(super) async fn run(&mut self) -> Error {
        loop {
            if let Err(error) = self.step().await {
                return error;
            }
        }
    }

    async fn step(&mut self) -> Result<(), Error> {
        self.release_held().await?;
        let deadline = self.deadline();
        let wake = deadline.into_iter().chain(self.hold_until).min();
        let writing = self.session.writer.is_busy();
        // Biased, so that a process which was suspended reads what has arrived before it times out.
        tokio::select! {
            biased;
            frame = self.session.reader.next() => self.deliver(frame?)?,
            written = self.session.writer.flush(), if writing => {
                written?;
                self.finish_unwritten();
            }
            request = self.requests.recv(), if self.held.is_none() => {
                self.held = Some(request.ok_or_else(Error::closed)?);
            }
            () = sleep_until(wake.unwrap_or(self.waiting_since)), if wake.is_some() => {
                if wake == deadline {
                    return Err(self.timed_out());
                }
                self.hold_until = None;
            }
        }
        Ok(())
    }

    async fn release_held(&mut self) -> Result<(), Error> {
        if self.held.is_none() || self.hold_until.is_some() {
            return Ok(());
        }
        if self.session.renew_at.is_some_and(|due| due <= Instant::now()) {
            if self.oldest().is_some() {
                return Ok(());
            }
            let limit = self.session.environment.settings.connect_timeout;
            let silent = |_| Error::new(ErrorKind::Timeout, "no answer to reauthentication");
            timeout(limit, self.session.authenticate()).await.map_err(silent)??;
            self.session.environment.counters.reauthentications.add(1);
        }
        let Some(outgoing) = self.held.take() else { return Ok(()) };
        let now = Instant::now();
        if self.oldest().is_none() {
            self.waiting_since = now;
        }
        self.session.writer.push(outgoing.chunks);
        if outgoing.expects_response {
            self.awaiting.push_back((outgoing.waiter, now));
        } else {
            self.unwritten.push(outgoing.waiter);
        }
        Ok(())
    }

    fn deliver(&mut self, frame: Bytes) -> Result<(), Error> {
        self.session.environment.counters.bytes_received.add(frame.len() + 4);
        let id = frame.first_chunk().copied().map(i32::from_be_bytes);
        let Some((waiter, sent)) =
            self.awaiting.pop_front_if(|(waiter, _)| Some(waiter.correlation_id) == id)
        else {
            let error = Error::new(ErrorKind::Protocol, "a response that matches no request");
            // A new connection starts in step again.
            return Err(error.with_retriable(true));
        };
        self.waiting_since = Instant::now();
        let may_be_held = waiter.timeout > self.session.environment.settings.request_timeout;
        self.monitor.note_response((!may_be_held).then(|| self.waiting_since - sent));
        if let Ok(millis @ 1..) = u32::try_from((waiter.complete)(Some(frame))) {
            tracing::debug!(api = waiter.api, millis, "throttled");
            self.session.environment.counters.throttled_ms.add(millis as usize);
            // The broker reads nothing until then, not even requests that are already in flight.
            // Timing those out would send them twice.
            self.waiting_since += Duration::from_millis(millis.into());
            self.hold_until = Some(self.waiting_since);
        }
        Ok(())
    }

    fn finish_unwritten(&mut self) {
        if self.awaiting.is_empty() {
            self.waiting_since = self.waiting_since.max(Instant::now());
        }
        for waiter in self.unwritten.drain(..) {
            (waiter.complete)(None);
        }
    }

    fn oldest(&self) -> Option<&Waiter> {
        self.awaiting.front().map(|(waiter, _)| waiter).or(self.unwritten.first())
    }

    fn deadline(&self) -> Option<Instant> {
        let idle = self.session.environment.settings.idle_timeout;
        let timeout = match self.oldest() {
            Some(waiter) => waiter.timeout,
            None if idle.is_zero() || self.held.is_some() => return None,
            None => idle,
        };
        self.waiting_since.checked_add(timeout)
    }

    fn timed_out(&self) -> Error {
        match self.oldest() {
            Some(Waiter { api, timeout, .. }) => Error::new(
                ErrorKind::Timeout,
                format_args!("no answer to {api} within {timeout:?} (request.timeout.ms)"),
            ),
            None => Error::new(ErrorKind::Connection, "closed for being idle"),
        }
    }
}
