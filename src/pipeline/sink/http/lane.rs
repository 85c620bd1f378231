//! One request after another: gathering records into a batch, and finding those that are refused.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock};

use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, mpsc, watch};
use tokio::time::{Instant, sleep_until};

use super::{Batching, Framing};
use crate::client::internal::lock;
use crate::jq::Tape;
use crate::pipeline::error::{BadData, Error, ErrorKind};
use crate::pipeline::processor::http::{Refusal, Service};
use crate::pipeline::records::Records;
use crate::pipeline::sink::reply::Reply;
use crate::pipeline::sink::{Rejections, address};

/// Records that are spread over the lanes.
pub(super) struct Write {
    pub(super) records: Records,
    accepted: Instant,
    /// How many flushes came before it.
    flushes: u64,
    progress: Mutex<Progress>,
    _room: Option<OwnedSemaphorePermit>,
}

struct Progress {
    reply: Option<Reply>,
    is_delivered: Vec<bool>,
    /// How many records are delivered from the first on.
    front: usize,
    remaining: usize,
    rejections: Rejections,
}

impl Write {
    pub(super) fn new(
        records: Records,
        reply: Reply,
        flushes: u64,
        room: Option<OwnedSemaphorePermit>,
    ) -> Self {
        let progress = Mutex::new(Progress {
            reply: Some(reply),
            is_delivered: vec![false; records.len()],
            front: 0,
            remaining: records.len(),
            rejections: Vec::new(),
        });
        Self { records, accepted: Instant::now(), flushes, progress, _room: room }
    }
}

/// One record of a write.
pub(super) struct Item {
    write: Arc<Write>,
    index: usize,
}

impl Item {
    pub(super) fn new(write: &Arc<Write>, index: usize) -> Self {
        Self { write: write.clone(), index }
    }

    fn target(&self) -> &str {
        address::split(self.write.records.get(self.index)).0
    }

    fn value(&self) -> Option<&[u8]> {
        self.write.records.get(self.index).value
    }

    fn finish(&self, outcome: Result<(), BadData>) {
        let progress = &mut *lock(&self.write.progress);
        match outcome {
            Ok(()) => progress.is_delivered[self.index] = true,
            Err(why) => progress.rejections.push((self.index, why)),
        }
        progress.remaining -= 1;
        let delivered = progress.is_delivered[progress.front..].iter();
        progress.front += delivered.take_while(|is_delivered| **is_delivered).count();
        progress.reply.iter().for_each(|reply| reply.advance(progress.front));
        if let Some(reply) = progress.reply.take_if(|_| progress.remaining == 0) {
            reply.send(Ok(std::mem::take(&mut progress.rejections)));
        }
    }

    fn fail(&self, error: &Error) {
        if let Some(reply) = lock(&self.write.progress).reply.take() {
            reply.send(Err(error.clone()));
        }
    }
}

pub(super) struct Lane {
    pub(super) service: Arc<Service>,
    pub(super) batching: Batching,
    pub(super) flushes: watch::Receiver<u64>,
    /// Once it is set, no lane makes another request.
    pub(super) failure: Arc<OnceLock<Error>>,
}

impl Lane {
    pub(super) async fn run(mut self, mut items: mpsc::UnboundedReceiver<Item>) {
        let (mut next, mut tape) = (None, Tape::default());
        loop {
            let first = match next.take() {
                Some(item) => item,
                None => match items.recv().await {
                    Some(item) => item,
                    None => return,
                },
            };
            let mut batch;
            (batch, next) = self.gather(first, &mut items).await;
            // Anything but one JSON value would change what its neighbours mean.
            if self.batching.framing == Framing::Array {
                batch.retain(|item| {
                    let cause = item.value().and_then(|json| tape.read(json).err());
                    let why =
                        cause.map(|it| BadData::new(format_args!("the value is not JSON: {it}")));
                    why.map(|why| item.finish(Err(why))).is_none()
                });
            }
            self.deliver(&batch).await;
        }
    }

    /// Gives the batch that begins with `first`, and any item that did not fit it.
    async fn gather(
        &mut self,
        first: Item,
        items: &mut mpsc::UnboundedReceiver<Item>,
    ) -> (Vec<Item>, Option<Item>) {
        let size = |item: &Item| item.value().map_or(4, <[u8]>::len) + 1;
        let (deadline, flushes) =
            (first.write.accepted + self.batching.period, first.write.flushes);
        let (mut bytes, mut batch) = (size(&first) + 1, vec![first]);
        while batch.len() < self.batching.count {
            let item = tokio::select! {
                biased;
                Some(item) = items.recv() => item,
                _ = self.flushes.wait_for(|count| *count > flushes) => break,
                () = sleep_until(deadline) => break,
            };
            bytes += size(&item);
            if bytes > self.batching.bytes || item.target() != batch[0].target() {
                return (batch, Some(item));
            }
            batch.push(item);
        }
        (batch, None)
    }

    /// A batch that is refused is halved, until the records at fault are alone.
    async fn deliver(&self, batch: &[Item]) {
        let mut parts = VecDeque::from([batch]);
        while let Some(part) = parts.pop_front().filter(|part| !part.is_empty()) {
            let outcome = match self.failure.get() {
                Some(error) => return batch.iter().for_each(|item| item.fail(error)),
                None => self.service.send(part[0].target(), Some(self.body(part))).await,
            };
            match (outcome, part) {
                (Ok(_), _) => part.iter().for_each(|item| item.finish(Ok(()))),
                (Err(Refusal::OfRecord(why)), [item]) => item.finish(Err(why)),
                (Err(Refusal::OfRecord(_)), _) => {
                    let (front, back) = part.split_at(part.len() / 2);
                    parts.push_front(back);
                    parts.push_front(front);
                }
                (Err(Refusal::OfAll(cause)), _) => {
                    self.failure.get_or_init(|| Error::new(ErrorKind::Service, cause));
                    parts.push_front(part);
                }
            }
        }
    }

    fn body(&self, items: &[Item]) -> Bytes {
        let mut body = Vec::new();
        for (index, item) in items.iter().enumerate() {
            match (self.batching.framing, item.value()) {
                (Framing::Array, value) => {
                    body.push(if index == 0 { b'[' } else { b',' });
                    body.extend_from_slice(value.unwrap_or(b"null"));
                    body.extend((index + 1 == items.len()).then_some(b']'));
                }
                (framing, value) => {
                    body.extend_from_slice(value.unwrap_or_default());
                    body.extend((framing == Framing::Lines).then_some(b'\n'));
                }
            }
        }
        body.into()
    }
}
