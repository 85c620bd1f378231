//! The task that joins one partition of the left topic with the same one of the right.

use std::ops::Range;
use std::sync::Arc;

use tokio::sync::RwLock;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::decoder::RowDecoder;
use super::processor::Joined;
use super::{JoinContext, join_error};
use crate::client::TopicPartition;
use crate::client::internal::{Run, Task};
use crate::pipeline::blocking::blocking;
use crate::pipeline::codec::{Format, Part, Plain};
use crate::pipeline::debezium::may_hold_placeholder;
use crate::pipeline::error::{BadData, Error, ErrorKind, ProcessError};
use crate::pipeline::records::Record;
use crate::pipeline::source::kafka::forward_run;
use crate::pipeline::source::{Interruption, Replay, Replayed, Report, for_each_record};
use crate::schema::SchemaId;
use crate::table::{Full, History, JoinState, Outcome, Side};

/// Dropping it ends the task, and frees its state.
pub(super) struct Pair {
    /// The runs in it count against the pipeline's memory limit, which bounds it.
    items: UnboundedSender<(Side, Item)>,
    _task: Task,
}

enum Item {
    /// Until the next restart, the side's partition is not ours.
    Suspend,
    Restart(TopicPartition, i64),
    Run(Run),
}

impl Pair {
    pub(super) fn spawn(context: Arc<JoinContext>) -> Self {
        let (items, receiver) = unbounded_channel();
        let task = Task::spawn(async move {
            if let Err(error) = serve(&context, receiver).await {
                context.reporter.report(Report::Failed(error));
            }
        });
        Self { items, _task: task }
    }

    /// Says that the runs of `side` now begin at `offset`.
    pub(super) fn restart(&self, side: Side, partition: TopicPartition, offset: i64) {
        // A task that has ended has reported why.
        let _ = self.items.send((side, Item::Restart(partition, offset)));
    }

    /// Keeps the rows, in case the partition comes back.
    pub(super) fn suspend(&self, side: Side) {
        let _ = self.items.send((side, Item::Suspend));
    }

    pub(super) fn add(&self, side: Side, run: Run) {
        let _ = self.items.send((side, Item::Run(run)));
    }
}

async fn serve(
    context: &Arc<JoinContext>,
    mut receiver: UnboundedReceiver<(Side, Item)>,
) -> Result<(), Error> {
    let mut rows = Rows {
        state: JoinState::new(context.join.kind, &context.memory),
        histories: [None, None],
        decoders: RowDecoder::both(&context.join),
        context: context.clone(),
    };
    // `None` until that side's state is rebuilt.
    let mut waiting: [Option<Vec<Run>>; 2] = [None, None];
    let (turn, mut current) = (Arc::new(RwLock::new(())), Side::Right);
    let mut items = Vec::new();
    while receiver.recv_many(&mut items, usize::MAX).await > 0 {
        for (side, item) in items.drain(..) {
            match item {
                Item::Run(run) => {
                    waiting[side as usize].iter_mut().for_each(|runs| runs.push(run.clone()))
                }
                Item::Suspend => waiting[side as usize] = None,
                Item::Restart(partition, offset) => {
                    if !rows.undo(side, offset) {
                        rows = rows.rebuild(side, partition, offset).await?;
                    }
                    rows.histories[side as usize] = Some(History::new(offset, &context.history));
                    waiting[side as usize] = Some(Vec::new());
                }
            }
        }
        let [Some(left), Some(right)] = &mut waiting else { continue };
        for side in [current, current.other()] {
            for run in std::mem::take(if side == Side::Left { &mut *left } else { &mut *right }) {
                // The coordinator keeps order only within a topic's partition. Results of the two sides
                // could overtake each other, and leave an old pair as the last word on a key.
                if std::mem::replace(&mut current, side) != side {
                    drop(turn.write().await);
                }
                let outcomes;
                (rows, outcomes) = rows.apply(side, &run, None).await?;
                if let Some(history) = &mut rows.histories[side as usize] {
                    history.advance(run.next_offset(), context.commits.settled(run.partition()));
                }
                let joined = Joined { outcomes, _turn: turn.clone().read_owned().await };
                forward_run(&context.reporter, run, Some(Arc::new(joined)));
            }
        }
    }
    Ok(())
}

struct Rows {
    state: JoinState,
    /// `None` until that side's rows are built.
    histories: [Option<History>; 2],
    decoders: [RowDecoder; 2],
    context: Arc<JoinContext>,
}

impl Rows {
    /// Takes a side back to `offset`, if its history allows.
    fn undo(&mut self, side: Side, offset: i64) -> bool {
        let replaced = self.histories[side as usize].take().and_then(|it| it.undo(offset));
        replaced
            .is_some_and(|mut all| all.all(|it| self.state.apply(side, &it.key, it.row).is_ok()))
    }

    /// Reads `partition` up to `end`, and emits nothing.
    async fn rebuild(
        mut self,
        side: Side,
        partition: TopicPartition,
        end: i64,
    ) -> Result<Self, Error> {
        self.state.clear(side);
        if end == 0 {
            return Ok(self);
        }
        tracing::info!("reading {partition} up to offset {end}, for the rows of the join");
        let context = self.context.clone();
        let _permit = context.rebuilds.acquire().await;
        let mut replay = Replay::connect(&context.client).await?;
        replay.start([(partition, end)].into())?;
        while !replay.is_caught_up() {
            if let Replayed::Run(run) = replay.advance().await?
                && run.start_offset() < end
            {
                (self, _) = self.apply(side, &run, Some(end)).await?;
            }
        }
        Ok(self)
    }

    /// Gives the outcome at each offset, or with `rebuilt_end`, stops there and gives none.
    async fn apply(
        mut self,
        side: Side,
        run: &Run,
        rebuilt_end: Option<i64>,
    ) -> Result<(Self, Vec<(i64, Outcome)>), Error> {
        let (mut from, mut failure, mut outcomes) = (run.start_offset(), None, Vec::new());
        loop {
            let (run, offsets) = (run.clone(), from..rebuilt_end.unwrap_or(i64::MAX));
            let applied;
            (applied, self, outcomes) = blocking(move || {
                let emit = |at, it| outcomes.extend(rebuilt_end.is_none().then_some((at, it)));
                Ok((self.apply_part(side, &run, offsets, failure, emit), self, outcomes))
            })
            .await?;
            match applied {
                Ok(()) => return Ok((self, outcomes)),
                Err(Interruption::Failed(error)) => return Err(error),
                Err(Interruption::Pending(offset, wait)) => {
                    (from, failure) = (offset, wait.await.err());
                }
            }
        }
    }

    /// With a `failure`, the schema that the first record has waited for did not come.
    fn apply_part(
        &mut self,
        side: Side,
        run: &Run,
        offsets: Range<i64>,
        mut failure: Option<BadData>,
        mut emit: impl FnMut(i64, Outcome),
    ) -> Result<(), Interruption> {
        let is_framed = self.context.join.value_formats[side as usize].is_framed();
        for_each_record(run, offsets, |record| {
            let Some(key) = record.key else { return Ok(()) };
            self.check_key_schema(side, key, record)?;
            // A row outlives its record's headers, so it takes its schema's id in front.
            let mut row = record.value.map(|value| {
                match Part::Value.find(record.headers).filter(|_| is_framed) {
                    Some(id) => id.iter().chain(value).copied().collect(),
                    None => Arc::from(value),
                }
            });
            let place = format_args!("{} offset {}", run.partition(), record.offset);
            if let Some(new) = row.as_deref().filter(|row| may_hold_placeholder(row))
                && let Some(earlier) = self.state.get(side, key)
            {
                let complete = || self.decoders[side as usize].complete(&earlier, new);
                match failure.take().map_or_else(complete, |bad| Err(bad.into())) {
                    Ok(completed) => row = Some(completed.into()),
                    Err(ProcessError::Pending(wait)) => {
                        return Err(Interruption::Pending(record.offset, wait));
                    }
                    Err(ProcessError::Failed(bad)) if bad.is_fatal() => {
                        return Err(bad.stop(place).into());
                    }
                    // It is held as it came, and its results meet the error policy.
                    Err(ProcessError::Failed(_)) => {}
                }
            }
            if let Some(history) = &mut self.histories[side as usize] {
                history.push(record.offset, key, self.state.get(side, key));
            }
            let outcome = self.state.apply(side, key, row).map_err(|Full(limit)| {
                let message = format_args!(
                    "{place}: the rows of the join do not fit their limit of {limit} bytes\n  \
                     hint: raise the join's memory_limit, or share its partitions among more processes"
                );
                Error::new(ErrorKind::Memory, message)
            })?;
            emit(record.offset, outcome);
            Ok(())
        })
    }

    /// Keys that begin with different schema ids never match, and nothing else would show it.
    fn check_key_schema(&self, side: Side, key: &[u8], record: &Record<'_>) -> Result<(), Error> {
        let join = &self.context.join;
        let framed = SchemaId::split(key).map(|(id, _)| id).filter(|id| match join.key_format {
            Format { codec: Some(_), .. } => {
                join.key_format.is_framed() && Part::Key.find(record.headers).is_none()
            }
            // No text begins with a zero byte, and no registry gives out the id 0.
            Format { plain: Plain::String, .. } => {
                matches!(id, SchemaId::Number(1..))
                    && join.value_formats.iter().any(Format::is_framed)
            }
            Format { plain: Plain::Json | Plain::Base64, .. } => false,
        });
        let Some(id) = framed else { return Ok(()) };
        let (first, first_side) = *self.context.key_schema.get_or_init(|| (id, side));
        if first == id {
            return Ok(());
        }
        let [one, other] = [first_side, side].map(|side| &join.topics[side as usize]);
        Err(join_error(format_args!(
            "keys of {one} have schema {first} and keys of {other} have schema {id}, so their bytes \
             never match\n  hint: rekey both topics with a pipeline that sets `key`, and join its outputs"
        )))
    }
}
