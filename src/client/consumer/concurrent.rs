//! Handling many records at once.

use std::collections::HashMap;

use tokio::task::JoinSet;

use super::schedule::Schedule;
use super::table::Table;
use super::{Consumer, Message};
use crate::client::{Error, ErrorKind};

/// By default, this many records are read ahead for each that may run.
const READ_AHEAD_FACTOR: usize = 16;

/// How [`Consumer::for_each_concurrent`] runs its handler.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Concurrency {
    limit: usize,
    read_ahead: usize,
    is_ordered_by_key: bool,
}

impl Concurrency {
    /// Up to `limit` records at once, which finish in any order.
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
            read_ahead: limit.saturating_mul(READ_AHEAD_FACTOR),
            is_ordered_by_key: false,
        }
    }

    /// Has the records of a partition that share a key run one at a time, in their order. Records
    /// with a null key still run in any order.
    pub fn ordered_by_key(self) -> Self {
        Self { is_ordered_by_key: true, ..self }
    }

    /// Bounds the records that are waiting, running, or finished behind one that is not. That
    /// bounds memory, and how far the others get past a slow record. It defaults to 16 times the
    /// limit.
    pub fn read_ahead(self, records: usize) -> Self {
        Self { read_ahead: records, ..self }
    }
}

impl Consumer {
    /// Runs `handler` on every record, each in a task of its own, and marks a record as done once
    /// it and every earlier one of its partition have succeeded. The handler's own marks have no
    /// effect, and `recv` fails while this runs.
    ///
    /// A revocation waits for the records that have started, and for earlier ones that are still
    /// waiting for their key. So does [`close`](Self::close), for half of `request.timeout.ms`;
    /// this then returns what `close` does. A handler must therefore not wait for `close`, and
    /// needs a timeout of its own: one that never ends holds back its partition's commits.
    ///
    /// After the first error or panic of a handler, or error from `recv`, it starts no more
    /// records, waits for those that are running and returns that error. Cancelling it aborts them.
    /// Either way each partition goes back to its first unfinished record.
    ///
    /// ```no_run
    /// # use kajaq::client::{Concurrency, Consumer, Error};
    /// # async fn charge(order: &[u8]) -> std::io::Result<()> { Ok(()) }
    /// # async fn example(consumer: Consumer) -> Result<(), Error> {
    /// let concurrency = Concurrency::new(64).ordered_by_key();
    /// consumer
    ///     .for_each_concurrent(concurrency, |order| async move {
    ///         charge(order.value().unwrap_or_default()).await
    ///     })
    ///     .await
    /// # }
    /// ```
    pub async fn for_each_concurrent<F, E>(
        &self,
        concurrency: Concurrency,
        handler: impl FnMut(Message) -> F,
    ) -> Result<(), Error>
    where
        F: Future<Output = Result<(), E>> + Send + 'static,
        E: Into<Box<dyn std::error::Error + Send + Sync>> + Send + 'static,
    {
        if concurrency.limit == 0 || concurrency.read_ahead == 0 {
            return Err(Error::new(ErrorKind::Usage, "the limit and the read-ahead cannot be 0"));
        }
        if self.core.activity.set_dispatching(true) {
            return Err(already_dispatching());
        }
        let schedule = Schedule::new(concurrency.is_ordered_by_key);
        Dispatcher { consumer: self, schedule }.run(concurrency, handler).await?;
        self.close().await
    }
}

pub(super) fn already_dispatching() -> Error {
    Error::new(ErrorKind::Usage, "for_each_concurrent is taking this consumer's records")
}

struct Dispatcher<'a> {
    consumer: &'a Consumer,
    schedule: Schedule,
}

impl Dispatcher<'_> {
    /// Succeeds once the consumer is closing and the last handler has ended.
    async fn run<F, E>(
        mut self,
        concurrency: Concurrency,
        mut handler: impl FnMut(Message) -> F,
    ) -> Result<(), Error>
    where
        F: Future<Output = Result<(), E>> + Send + 'static,
        E: Into<Box<dyn std::error::Error + Send + Sync>> + Send + 'static,
    {
        let (consumer, core) = (self.consumer, &self.consumer.core);
        let mut revisions = core.revisions();
        let (mut tasks, mut jobs) = (JoinSet::new(), HashMap::new());
        let (mut is_closing, mut failure) = (false, None);
        loop {
            while failure.is_none()
                && tasks.len() < concurrency.limit
                && let Some((job, message)) = self.schedule.start()
            {
                let task = tasks.spawn_on(handler(message.clone()), core.cluster.runtime());
                jobs.insert(task.id(), (job, message));
            }
            let is_ending = is_closing || failure.is_some();
            if is_ending && tasks.is_empty() {
                return failure.map_or(Ok(()), Err);
            }
            let room = concurrency.read_ahead.saturating_sub(self.schedule.len());
            let take = || {
                core.activity.note_poll();
                consumer.take_batch(room.min(core.settings.max_poll_records))
            };
            tokio::select! {
                biased;
                _ = revisions.changed() => self.follow_assignment(),
                Some(ended) = tasks.join_next_with_id() => {
                    core.activity.touch();
                    let (task, outcome) = match ended {
                        Ok((task, outcome)) => (task, outcome.map_err(Into::into)),
                        Err(panic) => (panic.id(), Err(panic.into())),
                    };
                    let Some((job, message)) = jobs.remove(&task) else { continue };
                    match outcome {
                        Ok(()) => self.schedule.finish(job),
                        Err(cause) => {
                            let (partition, offset) = (message.topic_partition(), message.offset());
                            let what = format!("{partition} offset {offset}: the handler");
                            failure.get_or_insert(Error::application(what, cause));
                        }
                    }
                }
                received = core.next_with(take), if !is_ending && room > 0 => match received {
                    Ok(batch) => self.schedule.push(batch),
                    Err(error) if error.kind() == ErrorKind::Closed => is_closing = true,
                    Err(error) => failure = Some(error),
                },
            }
        }
    }

    fn follow_assignment(&mut self) {
        self.consumer.core.update(|table| {
            let is_current =
                |it: &Message| table.is_current(it.topic_partition(), it.contents.assignment);
            let removed = self.schedule.remove_unwanted(is_current);
            return_unread(table, removed);
        });
    }
}

impl Drop for Dispatcher<'_> {
    fn drop(&mut self) {
        let core = &self.consumer.core;
        core.update(|table| return_unread(table, self.schedule.remove_all()));
        core.activity.set_dispatching(false);
    }
}

fn return_unread(table: &mut Table, firsts: Vec<Message>) {
    for first in firsts {
        table.return_unread(first.topic_partition(), first.contents.assignment, first.offset());
    }
}
