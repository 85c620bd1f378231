//! The `http_client` output.
//!
//! There are `max_in_flight` lanes, and each makes one request at a time. A key always takes the
//! same lane, which keeps its records in order.

mod config;
mod lane;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tokio::sync::{Semaphore, mpsc, watch};

pub(super) use self::config::read;
use self::lane::{Item, Lane, Write};
use super::reply::Reply;
use super::{Accepted, OpenOptions, Sink, SinkConfig};
use crate::client::internal::{Task, murmur2};
use crate::pipeline::coordinator::Failure;
use crate::pipeline::error::{BoxFuture, Error};
use crate::pipeline::processor::http::Service;
use crate::pipeline::processor::{OutputRules, ProcessorConfig, Split};
use crate::pipeline::records::Records;

/// The most that the lanes hold together.
const MAX_QUEUED_BYTES: usize = 8 << 20;

struct HttpConfig {
    service: Arc<Service>,
    batching: Batching,
    addressing: Option<Arc<dyn ProcessorConfig>>,
}

#[derive(Clone, Copy)]
struct Batching {
    framing: Framing,
    count: usize,
    bytes: usize,
    /// How long a batch that is not full waits for more.
    period: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Framing {
    /// The body is one value.
    None,
    Array,
    Lines,
}

impl Batching {
    const NONE: Self = Self { framing: Framing::None, count: 1, bytes: 0, period: Duration::ZERO };
}

impl HttpConfig {
    /// The records of one write: enough to keep the lanes busy, and few enough that a stop or a
    /// rebalance can wait for them.
    fn write_size(&self) -> usize {
        let per_second = Duration::from_secs(1).div_duration_f64(self.service.spacing) as usize;
        (8 * self.service.max_in_flight).min(per_second.max(1)) * self.batching.count
    }
}

impl SinkConfig for HttpConfig {
    fn open<'a>(&'a self, _: &'a OpenOptions) -> BoxFuture<'a, Result<Arc<dyn Sink>, Error>> {
        let (flushes, failure) = (watch::Sender::new(0), Arc::new(OnceLock::new()));
        let start = |_| {
            let (sender, items) = mpsc::unbounded_channel();
            let (service, flushes) = (self.service.clone(), flushes.subscribe());
            let lane = Lane { service, batching: self.batching, flushes, failure: failure.clone() };
            (sender, Task::spawn(lane.run(items)))
        };
        let sink = HttpSink {
            lanes: (0..self.service.max_in_flight).map(start).collect(),
            room: Arc::new(Semaphore::new(MAX_QUEUED_BYTES)),
            record_weight: MAX_QUEUED_BYTES.div_ceil(2 * self.write_size()),
            keyless: AtomicUsize::new(0),
            batch_count: self.batching.count,
            flushes,
        };
        Box::pin(async { Ok(Arc::new(sink) as _) })
    }

    fn processors(&self) -> Vec<Arc<dyn ProcessorConfig>> {
        let split = Arc::new(Split { records: self.write_size(), ..Split::NONE });
        self.addressing.iter().cloned().chain([split as _]).collect()
    }

    fn rules(&self) -> OutputRules {
        let single_line = self.batching.framing == Framing::Lines;
        OutputRules { single_line, ..OutputRules::default() }
    }

    fn overwrites(&self) -> bool {
        true
    }
}

struct HttpSink {
    lanes: Vec<(mpsc::UnboundedSender<Item>, Task)>,
    /// In bytes. A record takes at least `record_weight`, which bounds their number too.
    room: Arc<Semaphore>,
    record_weight: usize,
    /// How many records have had no key. They go to each lane in turn, a batch at a time.
    keyless: AtomicUsize,
    batch_count: usize,
    /// How many there have been.
    flushes: watch::Sender<u64>,
}

impl Sink for HttpSink {
    fn write(&self, records: Records) -> BoxFuture<'_, Result<Accepted, Failure>> {
        Box::pin(async move {
            let weight = records.size().max(records.len().saturating_mul(self.record_weight));
            let room = self.room.clone().acquire_many_owned(weight.min(MAX_QUEUED_BYTES) as u32);
            let (room, (reply, ack)) = (room.await.ok(), Reply::new());
            let write = Arc::new(Write::new(records, reply, *self.flushes.borrow(), room));
            for (index, record) in write.records.iter().enumerate() {
                let lane = match record.key {
                    Some(key) => murmur2(key) as usize,
                    None => self.keyless.fetch_add(1, Ordering::Relaxed) / self.batch_count,
                };
                // If the lane is gone, the write is dropped unanswered, and so fails.
                let _ = self.lanes[lane % self.lanes.len()].0.send(Item::new(&write, index));
            }
            Ok((Records::default(), ack))
        })
    }

    fn flush(&self) -> BoxFuture<'_, ()> {
        self.flushes.send_modify(|count| *count += 1);
        Box::pin(async {})
    }
}
