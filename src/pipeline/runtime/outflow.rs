//! Handing results to the output, and what follows from its answers.

use std::fmt::Display;
use std::time::Instant;

use tokio::task::JoinSet;

use super::intake::Feed;
use super::{Driver, Message};
use crate::client;
use crate::pipeline::error::{Error, ErrorKind};
use crate::pipeline::output::{Problem, Settled, Sink, Unsettled};
use crate::pipeline::records::Records;
use crate::pipeline::schedule::Ticket;

/// The producer's buffer bounds the bytes that are unacknowledged, and this the bookkeeping.
const MAX_UNSETTLED: usize = 4096;

/// The outcome of a write, and the empty front of its ticket.
pub(super) type Writing = (Ticket, Result<(Records, Unsettled), Problem>);

impl Driver {
    /// Begins to write the next results, if the output can take them.
    pub(super) fn write_next(&mut self) {
        let is_busy = self.writing.is_some() || self.unsettled.len() >= MAX_UNSETTLED;
        if is_busy || self.commits.blocks_writes() {
            return;
        }
        let Some(sink) = self.sink.as_ref() else { return };
        let Some(mut processed) = self.schedule.next_results() else { return };
        let sink = sink.clone();
        let Ticket { lane, span } = processed.ticket.clone();
        if self.is_exactly_once()
            && let Some(lane) = self.schedule.lane(lane)
        {
            lane.about.in_transaction |=
                !(processed.results.is_empty() && processed.letters.is_empty());
        }
        let counters = self.monitor.counters();
        counters.records_in.inc_by(processed.tally.records as u64);
        counters.bytes_in.inc_by(processed.tally.bytes as u64);
        counters.filtered.inc_by(processed.tally.filtered as u64);
        counters.failed.inc_by(processed.tally.failed as u64);
        self.failure_log.note(&processed.tally, Instant::now());
        if let Some(error) = processed.halt.take() {
            self.halt_at(lane, span.end, error);
        }
        self.writing_lane = Some(lane);
        let nothing = Ticket { lane, span: span.start..span.start };
        self.writing = Some(Box::pin(async move { (nothing, sink.write(processed).await) }));
    }

    pub(super) fn written(&mut self, (nothing, outcome): Writing) {
        match outcome {
            Ok((buffer, unsettled)) => {
                self.pool.recycle(buffer);
                let sender = self.sender.clone();
                self.unsettled.spawn(
                    unsettled.settle(move |front| drop(sender.send(Message::Advanced(front)))),
                );
                if self.is_draining() || self.commits.blocks_writes() {
                    self.flush();
                }
            }
            Err(problem) => {
                self.schedule.settled(nothing);
                self.fail(problem);
            }
        }
    }

    pub(super) fn settled(&mut self, settled: Settled) {
        let counters = self.monitor.counters();
        counters.records_out.inc_by(settled.records as u64);
        counters.bytes_out.inc_by(settled.bytes as u64);
        counters.dead_letters.inc_by(settled.letters as u64);
        counters.failed.inc_by(settled.refused.failed as u64);
        counters.latency.observe(settled.admitted.elapsed().as_secs_f64());
        self.failure_log.note(&settled.refused, Instant::now());
        let Ticket { lane, span } = settled.finished.clone();
        self.schedule.settled(settled.finished);
        match settled.problem {
            // The records before it are aborted with it, so they are processed once more.
            Some(Problem::Refused(error)) => match self.halt_at(lane, span.end, error.clone()) {
                true => self.rewind("the output refused a record"),
                false => self.fail(Problem::Refused(error)),
            },
            Some(problem) => self.fail(problem),
            None => {}
        }
        if self.is_draining() && self.unsettled.is_empty() {
            self.review();
        }
    }

    /// Sends at once what the producer would otherwise hold for its linger time.
    pub(super) fn flush(&mut self) {
        if let Some(producer) = self.sink.as_ref().and_then(Sink::producer).cloned() {
            // Each failure also reaches the piece that it belongs to.
            self.commits.flushing =
                Some(client::internal::Task::spawn(async move { drop(producer.flush().await) }));
        }
    }

    /// Whether a new producer may do better than the one that failed with `error`.
    pub(super) fn can_rewind_after(&self, error: &client::Error) -> bool {
        use client::ErrorKind::{AbortRequired, Broker, Fenced, UnknownTopic};
        let passes = match error.kind() {
            UnknownTopic => false,
            AbortRequired | Fenced | Broker if self.is_exactly_once() => true,
            _ => error.is_retriable(),
        };
        passes && self.feeds.iter().all(|feed| feed.consumer().is_some())
    }

    /// Discards all that is in flight, and starts every partition again from its committed offset.
    ///
    /// The producer is replaced too. The new one's transactional id is the same, which fences the
    /// old one and settles its transaction, even where the outcome of a commit is unknown.
    pub(super) fn rewind(&mut self, why: impl Display) {
        let what =
            if self.is_exactly_once() { "the transaction is aborted" } else { "the output failed" };
        if self.stopping.is_some() {
            let message = format_args!("{what}: {why}; what is not committed will be read again");
            return self.give_up(Error::new(ErrorKind::Unfinished, message));
        }
        tracing::warn!("{what}, and reading resumes at the committed offsets: {why}");
        self.monitor.counters().rewinds.inc();
        (self.sink, self.writing, self.unsettled) = (None, None, JoinSet::new());
        self.schedule.cancel(|_, _| true);
        let pause = self.commits.reset();
        self.feeds.iter_mut().for_each(|feed| feed.is_committing = false);
        self.feeds
            .iter()
            .filter_map(Feed::consumer)
            .for_each(client::internal::RawConsumer::rewind);
        let open = Sink::open(self.definition.clone(), self.transactional_id.clone());
        self.reopening = Some(Box::pin(async move {
            tokio::time::sleep(pause).await;
            open.await
        }));
    }
}
