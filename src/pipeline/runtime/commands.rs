//! Carrying out each command.

use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::timeout;

use super::acknowledge::Written;
use super::sinks::Sinks;
use super::state::Tasks;
use super::{Command, Event, Output, Runtime};
use crate::client::internal::Task;
use crate::pipeline::coordinator::{Failure, Offset, Stepped};
use crate::pipeline::error::{Error, ErrorKind};
use crate::pipeline::worker::Processed;

/// How long an exit waits for the abort and for leaving the groups. The brokers do both by
/// themselves in time.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(3);
/// The same for saving state, which the next start can otherwise read from the changelog.
const SAVE_TIMEOUT: Duration = Duration::from_secs(8);

impl Runtime {
    /// Returns the parts of [`Command::Exit`], and `None` for any other.
    pub(super) fn execute(&mut self, command: Command) -> Option<(Result<(), Error>, bool)> {
        match (command, self.output.sinks.clone()) {
            (Command::Exit { outcome, abort }, _) => return Some((outcome, abort)),
            (Command::Process { unit, max_bytes }, _) => self.pool.submit(unit, max_bytes),
            (Command::Restore { id, source, partition, commit }, _) => {
                self.tasks
                    .iter_mut()
                    .for_each(|it| it.restore(id, (source, partition.clone()), commit.clone()));
            }
            (Command::Step { id, step, max_bytes }, _) => {
                match self.tasks.as_ref().and_then(|it| it.job(id, step)) {
                    Some(job) => self.pool.submit_step(job, max_bytes),
                    None => self.handle(Event::Stepped(Stepped::empty(id))),
                }
            }
            (Command::Release(id), _) => {
                self.tasks.iter_mut().for_each(|tasks| tasks.released(id));
                self.revocations.remove(&id);
            }
            (Command::StopSources, _) => self.sources.iter_mut().for_each(|source| source.stop()),
            (Command::Rewind { delay }, _) => self.rewind(delay),
            (Command::CancelWrite, _) => self.output.writing = None,
            (Command::Flush, sinks) => {
                self.output.flushing = sinks.map(|sinks| Task::spawn(sinks.flush()));
            }
            (Command::Write(processed), Some(sinks)) => self.write(sinks, processed),
            (Command::CommitOffsets { source, offsets }, Some(sinks)) => {
                let commit = self.sources[source].commit(offsets);
                self.output.commits.spawn(async move {
                    let outcome = async {
                        sinks.results.sync().await?;
                        commit.await
                    }
                    .await;
                    Event::OffsetsCommitted { source, outcome }
                });
            }
            (Command::CommitTransaction(offsets), Some(sinks)) => {
                self.commit_transaction(sinks, offsets)
            }
            (
                Command::Write(_) | Command::CommitOffsets { .. } | Command::CommitTransaction(_),
                None,
            ) => {
                self.handle(Event::Crashed(Error::new(
                    ErrorKind::Internal,
                    "the output is not open",
                )));
            }
        }
        None
    }

    fn write(&mut self, sinks: Sinks, processed: Box<Processed>) {
        let (counters, counts) = (self.monitor.counters(), &processed.counts);
        counters.records_in.inc_by(counts.records as u64);
        counters.bytes_in.inc_by(counts.bytes as u64);
        counters.filtered.inc_by(counts.filtered as u64);
        counters.failed.inc_by(counts.failed as u64);
        self.monitor.count_errors(&counts.causes);
        let position = self.position(&processed.range);
        self.output.writing =
            Some(Box::pin(Written::write(self.definition.clone(), sinks, processed, position)));
    }

    fn commit_transaction(&mut self, sinks: Sinks, offsets: Vec<Vec<Offset>>) {
        self.output.committing.clone_from(&offsets);
        if self.tasks.as_ref().is_some_and(|tasks| !tasks.has_changelog()) {
            return self.committed(Event::TransactionEnded(Ok(())));
        }
        let by_source = self.sources.iter().zip(offsets).filter(|(_, offsets)| !offsets.is_empty());
        let offsets = by_source.map(|(source, offsets)| {
            let ids: Vec<_> = offsets.iter().map(|offset| offset.id).collect();
            let (commits, group) = source.group_offsets(offsets)?;
            let Some(tasks) = &mut self.tasks else { return Some((commits, group)) };
            let completed = ids.into_iter().zip(commits).map(|(id, it)| tasks.complete(id, it));
            Some((completed.collect::<Option<_>>()?, group))
        });
        let offsets: Option<Vec<_>> = offsets.collect();
        self.output.commits.spawn(async move {
            Event::TransactionEnded(match offsets {
                Some(offsets) => match sinks.results.sync().await {
                    Ok(()) => sinks.transactional().commit_transaction(offsets).await,
                    Err(error) => Err(error.into()),
                },
                None => Err(Failure::Abortable(Error::new(
                    ErrorKind::Kafka,
                    "the group took partitions away",
                ))),
            })
        });
    }

    fn rewind(&mut self, delay: Duration) {
        self.monitor.counters().rewinds.inc();
        let open = Sinks::open(self.definition.clone(), self.open_options.clone());
        let opening = Box::pin(async move {
            tokio::time::sleep(delay).await;
            open.await
        });
        self.tasks.iter_mut().for_each(Tasks::rewind);
        self.output = Output { opening: Some(opening), ..Output::default() };
        self.sources.iter().for_each(|source| source.rewind());
    }

    /// Closes the output, and leaves the groups. With `abort`, it spares readers the wait for a
    /// transaction to time out.
    pub(super) async fn close(mut self, abort: bool) -> Result<(), Error> {
        let sinks = std::mem::take(&mut self.output).sinks;
        let results = sinks.as_ref().map(|sinks| sinks.results.clone());
        let limit = self.definition.shutdown_timeout;
        let output_closed = async {
            let Some(sink) = results else { return Ok(()) };
            timeout(limit, sink.close()).await.unwrap_or_else(|_| {
                let message = format_args!("gave up closing the output after {limit:?}");
                Err(Error::new(ErrorKind::Unfinished, message))
            })
        };
        self.publish();
        self.failure_log.flush();
        self.late_log.flush();
        self.revocations.clear();
        self.messages.close();
        while self.messages.try_recv().is_ok() {}
        let mut closing = JoinSet::new();
        match sinks {
            _ if !abort => {}
            Some(sinks) => {
                _ = closing.spawn(async move { sinks.transactional().abort_transaction().await })
            }
            None => {
                let open = Sinks::open(self.definition, self.open_options);
                closing.spawn(async { drop(open.await) });
            }
        }
        for source in self.sources {
            closing.spawn(source.close());
        }
        let all_closed = async { while closing.join_next().await.is_some() {} };
        let saved = async {
            if let Some(tasks) = self.tasks {
                tasks.shut_down().await;
            }
        };
        tokio::join!(
            output_closed,
            timeout(CLOSE_TIMEOUT, all_closed),
            timeout(SAVE_TIMEOUT, saved)
        )
        .0
    }
}
