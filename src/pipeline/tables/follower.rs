//! Loading a lookup table from its topic, and then following it.

use std::collections::HashMap;

use super::TableConfig;
use crate::client::internal::Run;
use crate::client::{Config, TopicPartition, Watermarks};
use crate::jq::Tape;
use crate::pipeline::blocking::blocking;
use crate::pipeline::codec::{Decoder, Encoded, Part};
use crate::pipeline::debezium::{
    Change, Placeholder, RowWriter, complete_row, may_hold_placeholder,
};
use crate::pipeline::error::{BadData, Error, ErrorKind, ProcessError};
use crate::pipeline::records::Record;
use crate::pipeline::retry::retry;
use crate::pipeline::source::{Interruption, Replay, Replayed, for_each_record};
use crate::plural::quantity;
use crate::table::{Full, Problem};

pub(super) struct Follower {
    replay: Replay,
    loader: Box<Loader>,
}

pub(crate) struct Loader {
    config: TableConfig,
    skips_bad_rows: bool,
    /// For keys and values.
    decoders: [Box<dyn Decoder>; 2],
    /// Set if the values are Debezium's events.
    rows: Option<RowWriter>,
    tape: Tape,
    key: Vec<u8>,
    bare_key: Vec<u8>,
    value: Vec<u8>,
}

impl Follower {
    /// Reads all that the topic holds now, waiting for the topic if need be. Cancel-safe.
    pub(super) async fn load(
        config: TableConfig,
        client: &Config,
        skips_bad_rows: bool,
    ) -> Result<Self, Error> {
        let (table, mut replay) = (config.table.clone(), Replay::connect(client).await?);
        replay.start(end_offsets(watermarks(&replay, &config).await?))?;
        let loader = Box::new(Loader::new(config, skips_bad_rows));
        let mut follower = Self { replay, loader };
        while !follower.replay.is_caught_up() {
            follower = follower.step().await?;
        }
        tracing::info!("loaded the table {:?}: {}", table.name, quantity(table.len(), "row"));
        Ok(follower)
    }

    /// Applies changes as they come, until that fails. Cancel-safe.
    pub(super) async fn follow(mut self) -> Error {
        loop {
            match self.step().await {
                Ok(follower) => self = follower,
                Err(error) => return error,
            }
        }
    }

    async fn step(mut self) -> Result<Self, Error> {
        match self.replay.advance().await? {
            Replayed::Run(run) => self.apply(run).await,
            Replayed::Restarted(partition) => self.restart(partition).await,
            Replayed::Nothing => Ok(self),
        }
    }

    /// Drops the rows of a partition that is read again. If the topic now has another number of
    /// partitions, all of it is read again.
    async fn restart(mut self, partition: TopicPartition) -> Result<Self, Error> {
        let watermarks = watermarks(&self.replay, &self.loader.config).await?;
        let mut stale = self.replay.consumer.assignment();
        match watermarks.get(&partition).filter(|_| watermarks.len() == stale.len()) {
            Some(marks) => {
                stale = vec![partition.clone()];
                self.replay.set_end(partition, (marks.low < marks.high).then_some(marks.high));
            }
            None => self.replay.start(end_offsets(watermarks))?,
        }
        let table = self.loader.config.table.clone();
        blocking(move || {
            stale.iter().for_each(|each| table.clear_partition(each.partition()));
            Ok(())
        })
        .await?;
        Ok(self)
    }

    async fn apply(self, whole: Run) -> Result<Self, Error> {
        let Self { replay, mut loader } = self;
        let (mut from, mut failure) = (whole.start_offset(), None);
        loop {
            let run = whole.clone();
            let outcome;
            (outcome, loader) =
                blocking(move || Ok((loader.apply(&run, from, failure), loader))).await?;
            match outcome {
                Ok(()) => return Ok(Self { replay, loader }),
                Err(Interruption::Failed(error)) => return Err(error),
                Err(Interruption::Pending(offset, wait)) => {
                    (from, failure) = (offset, wait.await.err())
                }
            }
        }
    }
}

async fn watermarks(
    replay: &Replay,
    config: &TableConfig,
) -> Result<HashMap<TopicPartition, Watermarks>, Error> {
    let find = || async {
        let partitions = replay.consumer.partitions(&config.topic).await?;
        let watermarks = replay.consumer.watermarks(&partitions).await?;
        Ok(partitions.into_iter().zip(watermarks).collect())
    };
    Ok(retry(&format!("load the table {:?}", config.table.name), find).await?)
}

fn end_offsets(watermarks: HashMap<TopicPartition, Watermarks>) -> HashMap<TopicPartition, i64> {
    watermarks.into_iter().map(|(partition, marks)| (partition, marks.high)).collect()
}

impl Loader {
    pub(crate) fn new(config: TableConfig, skips_bad_rows: bool) -> Self {
        let decoders = [config.formats.key.decoder(), config.formats.value.decoder()];
        let rows = config.unwraps.as_ref().map(|it| it.writer(&config.formats.value));
        let (tape, key, bare_key, value) = Default::default();
        Self { config, skips_bad_rows, decoders, rows, tape, key, bare_key, value }
    }

    /// Applies the records from the offset `from` on. The first has failed if there is a `failure`.
    fn apply(
        &mut self,
        run: &Run,
        from: i64,
        mut failure: Option<BadData>,
    ) -> Result<(), Interruption> {
        let (mut skipped, mut first) = (0, None);
        let outcome = for_each_record(run, from..i64::MAX, |record| {
            let why = match failure.take().map_or_else(
                || self.store(run.partition().partition(), record),
                |bad| Err(bad.into()),
            ) {
                Ok(()) => return Ok(()),
                Err(ProcessError::Pending(wait)) => {
                    return Err(Interruption::Pending(record.offset, wait));
                }
                Err(ProcessError::Failed(why)) => why,
            };
            let name = &self.config.table.name;
            let place = format!("table {name:?}: {} offset {}", run.partition(), record.offset);
            if why.is_fatal() || !self.skips_bad_rows {
                return Err(why.stop(place).into());
            }
            skipped += 1;
            first.get_or_insert_with(|| format!("{place}: {why}"));
            Ok(())
        });
        if let Some(first) = first {
            tracing::warn!("skipped {}, starting with {first}", quantity(skipped, "bad row"));
        }
        outcome
    }

    pub(crate) fn store(
        &mut self,
        partition: i32,
        record: &Record<'_>,
    ) -> Result<(), ProcessError> {
        let Self { config, decoders, rows, tape, key, bare_key, value, .. } = self;
        let TableConfig { table, topic, formats, .. } = config;
        let mut read = |part: Part, bytes, json: &mut Vec<u8>| {
            json.clear();
            decoders[part as usize]
                .decode(Encoded { part, topic, bytes, headers: record.headers }, json)
        };
        let mut has_row = record.value.is_some();
        if let Some(bytes) = record.value {
            read(Part::Value, bytes, value)?;
        }
        if let Some(rows) = rows.as_mut().filter(|_| has_row) {
            let Some(change) = Change::read(tape.read(value).map_err(BadData::new)?)? else {
                return Ok(());
            };
            match change.after()? {
                Some(row) => rows.write(row, value)?,
                None => has_row = false,
            }
        }
        read(Part::Key, record.key.ok_or_else(|| BadData::new("the row has no key"))?, key)?;
        let key = match rows.as_mut().filter(|_| formats.key.is_json()) {
            Some(rows) => rows.key(key, bare_key)?,
            None => key,
        };
        if has_row && may_hold_placeholder(value) {
            if let Some(earlier) = table.get(key) {
                *value = complete_row(&earlier, value).into_owned();
            }
            // Filters may never read that column, so it is their results that are checked.
            if Placeholder::find(value).is_some() {
                table.expect_placeholders();
            }
        }
        let stored = table.put(partition, key, has_row.then_some(value));
        Ok(stored.map_err(|problem| match problem {
            Problem::NotJson(problem) => BadData::new(problem),
            Problem::Full(Full(limit)) => BadData::new(format_args!(
                "the table does not fit its limit of {limit} bytes; raise tables.{}.memory_limit",
                table.name
            ))
            .fatal(ErrorKind::Memory),
        })?)
    }
}
