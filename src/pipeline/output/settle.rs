//! Waiting for the outcome of a piece's results, and applying the error policy to refusals.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use tokio::time::timeout;

use super::{Sink, blocking};
use crate::client::internal::BatchReader as Reader;
use crate::client::{self, Deliveries, DeliveryError, Failures};
use crate::pipeline::dead_letter;
use crate::pipeline::definition::Policy;
use crate::pipeline::error::{BadData, Error, ErrorKind};
use crate::pipeline::records::{Records, Stub};
use crate::pipeline::schedule::Ticket;
use crate::pipeline::worker::{Processed, Tally};

/// How often a piece that is stuck says how far it has got.
const PARTIAL_PERIOD: Duration = Duration::from_secs(1);

/// A piece whose results are on their way.
pub(crate) struct Unsettled {
    sink: Sink,
    piece: Box<Processed>,
    stubs: Vec<Stub>,
    results: Option<Deliveries>,
    letters: Option<Deliveries>,
    /// Those of an output that has answered already.
    pub(super) refusals: Refusals,
}

pub(crate) struct Settled {
    /// The front of the piece that is done: all of it, unless there is a problem.
    pub(crate) finished: Ticket,
    pub(crate) admitted: Instant,
    pub(crate) records: usize,
    pub(crate) bytes: usize,
    pub(crate) letters: usize,
    /// The records that had a result refused.
    pub(crate) refused: Tally,
    pub(crate) problem: Option<Problem>,
}

pub(crate) enum Problem {
    /// A result of the record that follows the finished ones was refused, and the policy is to stop.
    Refused(Error),
    /// The producer failed, which a new one may not.
    Producer(client::Error),
    Fatal(Error),
}

impl From<client::Error> for Problem {
    fn from(error: client::Error) -> Self {
        Self::Producer(error)
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self::Fatal(error)
    }
}

/// The index of each refused record, in order, and the reason.
pub(super) type Refusals = Vec<(usize, BadData)>;

impl Unsettled {
    pub(super) fn new(
        sink: Sink,
        piece: Box<Processed>,
        written: &Records,
        results: Option<Deliveries>,
        letters: Option<Deliveries>,
    ) -> Self {
        Self { sink, piece, stubs: written.stubs(), results, letters, refusals: Vec::new() }
    }

    /// Waits until each record is acknowledged, or dealt with as the policy says. While that takes
    /// long, `advance` is told of the front of the piece that is done.
    pub(crate) async fn settle(mut self, advance: impl Fn(Ticket)) -> Settled {
        let Ticket { lane, span } = self.piece.ticket.clone();
        let mut settled = Settled {
            finished: Ticket { lane, span: span.start..span.start },
            admitted: self.piece.admitted,
            records: 0,
            bytes: 0,
            letters: 0,
            refused: Tally::default(),
            problem: None,
        };
        match self.follow(&mut settled, advance).await {
            Ok(()) => settled.finished.span = span,
            Err(problem) => settled.problem = Some(problem),
        }
        settled
    }

    async fn follow_results(
        &mut self,
        advance: impl Fn(Ticket),
    ) -> Result<Refusals, client::Error> {
        let Some(mut deliveries) = self.results.take() else {
            return Ok(std::mem::take(&mut self.refusals));
        };
        loop {
            if let Ok(outcome) = timeout(PARTIAL_PERIOD, &mut deliveries).await {
                return refusals(outcome, |index| self.stubs[index].is_routed);
            }
            let stuck = self.stubs.get(deliveries.acknowledged()).map(|stub| stub.offset);
            let first_letter = self.piece.letters.iter().next().map(|letter| letter.offset);
            if let Some(end) = stuck.into_iter().chain(first_letter).min() {
                let Ticket { lane, span } = &self.piece.ticket;
                advance(Ticket { lane: *lane, span: span.start..end });
            }
        }
    }

    async fn follow(
        &mut self,
        settled: &mut Settled,
        advance: impl Fn(Ticket),
    ) -> Result<(), Problem> {
        let refusals = self.follow_results(advance).await?;
        settled.records = self.stubs.len() - refusals.len();
        settled.bytes = self.stubs.iter().map(|stub| stub.size as usize).sum();
        let mut refused = BTreeMap::new();
        for (index, why) in refusals {
            let Stub { offset, size, .. } = self.stubs[index];
            settled.bytes -= size as usize;
            refused.entry(offset).or_insert(why);
        }
        let (source, policy) = (&self.piece.source, &self.sink.definition.policy);
        if let (Policy::Stop, Some((&offset, why))) = (policy, refused.first_key_value()) {
            settled.refused.failed = 1;
            settled.finished.span.end = offset;
            return Err(Problem::Refused(why.stop(source.describe(offset))));
        }
        refused.iter().for_each(|(offset, why)| settled.refused.fail(source, *offset, why));
        if !matches!(policy, Policy::DeadLetter { .. }) {
            return Ok(());
        }
        let deliveries = self.letters.take();
        settled.letters += self.follow_letters(&self.piece.letters, deliveries).await?;
        if !refused.is_empty() {
            let letters = self.write_letters(refused).await?;
            let deliveries = self.sink.send_letters(&letters).await?;
            settled.letters += self.follow_letters(&letters, deliveries).await?;
        }
        Ok(())
    }

    /// Reads the piece again, for the originals of the `refused` offsets.
    async fn write_letters(&self, refused: BTreeMap<i64, BadData>) -> Result<Records, Error> {
        let (source, span) = (self.piece.source.clone(), self.piece.ticket.span.clone());
        blocking(move || {
            let mut letters = Records::default();
            source.visit(&mut Reader::default(), span, |record| {
                if let Some(why) = refused.get(&record.offset) {
                    dead_letter::write(record, source.locate(record.offset), why, &mut letters);
                }
                ControlFlow::Continue(())
            })?;
            Ok(letters)
        })
        .await
    }

    /// Waits for `letters`, and sends a reference in place of each one that is refused.
    async fn follow_letters(
        &self,
        letters: &Records,
        deliveries: Option<Deliveries>,
    ) -> Result<usize, Problem> {
        let source = &self.piece.source;
        let mut references = Records::default();
        for (index, _) in outcome(deliveries).await? {
            let letter = letters.get(index);
            dead_letter::write_reference(&letter, source.locate(letter.offset), &mut references);
        }
        match outcome(self.sink.send_letters(&references).await?).await?.first() {
            None => Ok(letters.len()),
            Some((index, why)) => {
                let record = source.describe(references.get(*index).offset);
                let message = format_args!("{record}: cannot write its dead letter: {why}");
                Err(Error::new(ErrorKind::Kafka, message).into())
            }
        }
    }
}

async fn outcome(deliveries: Option<Deliveries>) -> Result<Refusals, client::Error> {
    match deliveries {
        Some(deliveries) => refusals(deliveries.await, |_| false),
        None => Ok(Vec::new()),
    }
}

/// A failure that says nothing about its record is an error. A missing topic is the record's fault
/// only if it was computed from the record.
fn refusals(
    outcome: Result<(), Failures>,
    is_routed: impl Fn(usize) -> bool,
) -> Result<Refusals, client::Error> {
    let Err(failures) = outcome else { return Ok(Vec::new()) };
    let refusal = |(index, failure): (usize, &DeliveryError)| {
        let cause = failure.cause();
        let is_misrouted = cause.kind() == client::ErrorKind::UnknownTopic && is_routed(index);
        match failure.is_refusal() || is_misrouted {
            true => Ok((index, BadData::new(format_args!("the output refused it: {cause}")))),
            false => Err(cause.clone()),
        }
    };
    failures.iter().map(refusal).collect()
}
