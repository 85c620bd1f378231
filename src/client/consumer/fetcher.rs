//! The task that fetches from one broker.

use std::sync::Arc;
use std::time::Duration;

use kajaq_protocol::ErrorCode;
use kajaq_protocol::messages::fetch::{FetchRequest, FetchResponse};
use tokio::time::{Instant, sleep};

use super::budget::Permit;
use super::core::ConsumerCore;
use super::outage::Outage;
use super::run::Fetched;
use super::session::{PartitionResponse, Session};
use crate::client::Error;
use crate::client::cluster::{BrokerId, ConnectionKind};
use crate::client::group::millis;

/// The most that a long poll asks for. It reserves no budget, or idle partitions would take it all.
const LONG_POLL_BYTES: usize = 512 * 1024;
/// One fetch takes at most this fraction of the budget, so that others overlap with its processing.
const BUDGET_SHARES: usize = 4;
/// A partition gets one fetch per round trip, so from this time on its size limits the throughput.
const SLOW_FETCH: Duration = Duration::from_millis(10);

pub(super) struct Fetcher {
    core: Arc<ConsumerCore>,
    broker: BrokerId,
    session: Session,
    /// Whether the last response left records behind.
    has_backlog: bool,
    /// Whether it took long to come.
    was_slow: bool,
}

impl Fetcher {
    pub fn new(core: Arc<ConsumerCore>, broker: BrokerId) -> Self {
        Self { core, broker, session: Session::new(broker), has_backlog: false, was_slow: false }
    }

    pub async fn run(mut self) {
        let mut revisions = self.core.revisions();
        let mut outage = Outage::default();
        // A failure shows again at the first fetch.
        let _ = self.core.cluster.connection(self.broker, ConnectionKind::Fetch).await;
        loop {
            revisions.mark_unchanged();
            self.session.follow(&self.core.table());
            if self.session.len() == 0 {
                let _ = revisions.changed().await;
                continue;
            }
            let Err(error) = self.fetch().await else {
                outage.end(format_args!("fetching from {}", self.broker));
                continue;
            };
            outage.note(format_args!("fetching from {}", self.broker), &error);
            self.session.reset();
            self.has_backlog = false;
            self.core.cluster.refresh();
            self.core.update(|table| {
                table.change_all(|partition, context| {
                    partition.handle_broker_failure(self.broker, context)
                });
                if !error.is_retriable() {
                    table.queue.report(
                        None,
                        error.context(format_args!("cannot fetch from {}", self.broker)),
                    );
                }
            });
            sleep(self.core.settings.fetch_error_backoff).await;
        }
    }

    async fn fetch(&mut self) -> Result<(), Error> {
        let Self { core, session, .. } = self;
        let settings = &core.settings;
        let connection = core.cluster.connection(self.broker, ConnectionKind::Fetch).await?;
        core.room_in_queue().await;

        let most = (core.budget.limit() / BUDGET_SHARES).min(settings.fetch_max_bytes);
        let widens = self.has_backlog && self.was_slow && settings.extras.may_widen_fetches;
        let widened = if widens { most / session.len().max(1) } else { 0 };
        let partition_bytes = in_whole_batches(widened, settings.fetch_partition_bytes);
        let share = most.min(partition_bytes.saturating_mul(session.len()));
        let (reserved, max_bytes, wait) = if self.has_backlog {
            (share, share, Duration::ZERO)
        } else {
            (0, share.min(LONG_POLL_BYTES).max(settings.fetch_min_bytes), settings.fetch_wait)
        };
        let permit = core.budget.admit(reserved).await;

        session.follow(&core.table());
        if session.len() == 0 {
            return Ok(());
        }
        let request = FetchRequest {
            max_wait_ms: millis(wait),
            min_bytes: size(settings.fetch_min_bytes),
            max_bytes: size(max_bytes.max(1)),
            isolation_level: settings.read_committed.into(),
            rack_id: settings.rack.clone().unwrap_or_default(),
            ..session.request(size(partition_bytes))
        };
        core.cluster.counters().fetch_requests.add(1);
        let call = connection.request(&request).max_version(session.max_version()).extra_time(wait);
        let sent = Instant::now();
        let response = call.send()?.response().await?;
        self.was_slow = sent.elapsed() >= SLOW_FETCH;
        match response.error_code {
            ErrorCode::NONE => self.accept(response, permit, max_bytes),
            // The broker evicts sessions when it has too many.
            ErrorCode::FETCH_SESSION_ID_NOT_FOUND if request.session_epoch > 0 => session.forget(),
            code => return Err(Error::broker(code, "the fetch was refused")),
        }
        Ok(())
    }

    fn accept(&mut self, response: FetchResponse, mut permit: Permit, max_bytes: usize) {
        let Self { core, session, broker, .. } = self;
        let answered = session.handle_response(response);
        let bytes = answered
            .iter()
            .filter_map(|(_, _, data)| data.records.as_ref())
            .map(|bytes| bytes.len())
            .sum();
        permit.resize(bytes);
        core.cluster.counters().bytes_fetched.add(bytes);
        let fetched = Arc::new(Fetched {
            _permit: permit,
            read_committed: core.settings.read_committed,
            check_crcs: core.settings.check_crcs,
            expansion_limit: core.settings.max_response_bytes,
        });
        let scan = |(name, position, data)| {
            let response = PartitionResponse::new(&name, position, &data, &fetched);
            (name, response)
        };
        let responses: Vec<_> = answered.into_iter().map(scan).collect();
        // A partition that did not fit in a full response goes unmentioned.
        self.has_backlog =
            bytes > max_bytes / 2 || responses.iter().any(|(_, response)| response.has_backlog());
        if responses.iter().any(|(_, response)| response.run.is_err()) {
            core.cluster.refresh();
        }
        core.update(|table| {
            for (name, response) in responses {
                table.change(&name, |partition, context| {
                    partition.handle_fetch(*broker, response, context)
                });
            }
        });
    }
}

/// `bytes`, but at least one full batch. The part of a batch that ends an answer is fetched again,
/// so room for most of one becomes room for all of it.
fn in_whole_batches(bytes: usize, batch: usize) -> usize {
    let nearest = (bytes + batch / 2).checked_div(batch).unwrap_or(0);
    bytes.max(nearest.max(1) * batch)
}

fn size(bytes: usize) -> i32 {
    bytes.try_into().unwrap_or(i32::MAX)
}

#[test]
fn a_fetch_is_widened_to_a_batch_that_nearly_fits() {
    let widened = [0, 40, 130, 200, 270].map(|bytes| in_whole_batches(bytes, 100));
    assert_eq!((widened, in_whole_batches(0, 0)), ([100, 100, 130, 200, 300], 0));
}
