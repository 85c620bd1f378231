//! When each record is due, and what becomes of those that are sent.

use std::ops::Range;
use std::time::{Duration, Instant};

use kajaq::client::{Deliveries, Failures};
use tokio::task::{JoinError, JoinSet, spawn_blocking, yield_now};

use crate::cli::Failure;
use crate::cli::session::hint;

/// The most records that are sent in one call.
const CHUNK: u64 = 512;

/// The send times. They do not slip when the producer is held up, so a stall counts against every
/// record that was due meanwhile: there is no coordinated omission.
#[derive(Clone, Copy)]
pub(super) struct Schedule {
    start: Instant,
    records: u64,
    /// Records per second; without it, each is due as soon as the one before has been taken.
    rate: Option<u64>,
}

impl Schedule {
    pub(super) fn starting_now(records: u64, rate: Option<u64>) -> Self {
        Self { start: Instant::now(), records, rate }
    }

    pub(super) fn due(&self, record: u64) -> Option<Instant> {
        let rate = self.rate.filter(|_| record < self.records)?;
        Some(self.start + Duration::from_secs_f64(record as f64 / rate as f64))
    }

    /// Waits until record `first` is due, and gives all that are due by then.
    pub(super) async fn next(&self, first: u64) -> Option<Range<u64>> {
        if first >= self.records {
            return None;
        }
        match self.due(first).filter(|due| *due > Instant::now()) {
            // The runtime's timers are a millisecond coarse, which would count as latency.
            Some(due) => {
                let sleep =
                    move || std::thread::sleep(due.saturating_duration_since(Instant::now()));
                spawn_blocking(sleep).await.ok();
            }
            None => yield_now().await,
        }
        let elapsed = self.start.elapsed().as_secs_f64();
        let reached = self.rate.map_or(u64::MAX, |rate| (elapsed * rate as f64) as u64 + 1);
        Some(first..reached.clamp(first + 1, first + CHUNK).min(self.records))
    }
}

/// Records of one call, and when the last of them was acknowledged.
pub(super) struct Acknowledged {
    pub(super) records: Range<u64>,
    pub(super) offered: Instant,
    pub(super) at: Instant,
}

/// The calls that await acknowledgement, each watched by a task so that none waits for another.
#[derive(Default)]
pub(super) struct InFlight(JoinSet<Result<Acknowledged, Failures>>);

impl InFlight {
    pub(super) fn add(&mut self, records: Range<u64>, offered: Instant, deliveries: Deliveries) {
        self.0.spawn(async move {
            deliveries.await.map(|()| Acknowledged { records, offered, at: Instant::now() })
        });
    }

    /// A call that is acknowledged already, if there is one.
    pub(super) fn try_next(&mut self) -> Result<Option<Acknowledged>, Failure> {
        self.0.try_join_next().map(check_delivery).transpose()
    }

    /// Waits for a call, if any is left.
    pub(super) async fn next(&mut self) -> Result<Option<Acknowledged>, Failure> {
        self.0.join_next().await.map(check_delivery).transpose()
    }
}

fn check_delivery(
    joined: Result<Result<Acknowledged, Failures>, JoinError>,
) -> Result<Acknowledged, Failure> {
    joined.map_err(Failure::running)?.map_err(|failures| match failures.iter().next() {
        Some((_, error)) => Failure::running(format_args!("{error}{}", hint(error.cause()))),
        None => Failure::running(&failures),
    })
}
