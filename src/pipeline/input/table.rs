//! Loading a lookup table from its topic, and then following it.

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;

use super::replay::{self, Replay};
use crate::avro::{Part, Registry};
use crate::client::internal::Run;
use crate::client::{Config, TopicPartition, Watermarks};
use crate::jq::Tape;
use crate::pipeline::debezium::{self, Change};
use crate::pipeline::decoder::{Decoder, Encoded};
use crate::pipeline::error::{BadData, Error, ErrorKind};
use crate::pipeline::format::{Format, Formats};
use crate::pipeline::outage::outlast;
use crate::pipeline::records::Record;
use crate::table::{Full, Problem, Table};

#[derive(Clone)]
pub(crate) struct TableSource {
    pub(crate) table: Arc<Table>,
    pub(crate) topic: String,
    pub(crate) client: Config,
    pub(crate) formats: Formats,
    /// Whether the values are Debezium's events rather than rows.
    pub(crate) unwraps: bool,
}

pub(crate) struct Follower {
    replay: Replay,
    loader: Box<Loader>,
}

struct Loader {
    source: TableSource,
    registry: Option<Arc<Registry>>,
    skips_bad_rows: bool,
    decoder: Decoder,
    tape: Tape,
    key: Vec<u8>,
    value: Vec<u8>,
}

impl Follower {
    /// Reads all that the topic holds now, waiting for the topic if need be. Cancel-safe.
    pub(crate) async fn load(
        source: TableSource,
        registry: Option<Arc<Registry>>,
        skips_bad_rows: bool,
    ) -> Result<Self, Error> {
        let (table, mut replay) = (source.table.clone(), Replay::connect(&source.client).await?);
        let watermarks = watermarks(&replay, &source).await?;
        replay.start(end_offsets(watermarks))?;
        let (decoder, tape, key, value) = Default::default();
        let loader =
            Box::new(Loader { source, registry, skips_bad_rows, decoder, tape, key, value });
        let mut follower = Self { replay, loader };
        while !follower.replay.is_through() {
            follower = follower.step().await?;
        }
        tracing::info!("loaded the table {:?}: {} rows", table.name, table.len());
        Ok(follower)
    }

    /// Applies changes as they come. Cancel-safe.
    pub(crate) async fn follow(mut self) -> Result<Infallible, Error> {
        loop {
            self = self.step().await?;
        }
    }

    async fn step(mut self) -> Result<Self, Error> {
        if let Some(run) = self.replay.advance().await? {
            (self.loader, ()) =
                replay::blocking(self.loader, move |loader| loader.apply(&run)).await?;
        }
        match self.replay.take_restarted() {
            Some(partition) => self.restart(partition).await,
            None => Ok(self),
        }
    }

    /// Drops the rows of a partition that is read again. If the topic now has another number of
    /// partitions, all of it is read again.
    async fn restart(mut self, partition: TopicPartition) -> Result<Self, Error> {
        let watermarks = watermarks(&self.replay, &self.loader.source).await?;
        let mut stale = self.replay.consumer.assignment();
        match watermarks.get(&partition).filter(|_| watermarks.len() == stale.len()) {
            Some(marks) => {
                stale = vec![partition.clone()];
                self.replay.set_goal(partition, (marks.low < marks.high).then_some(marks.high));
            }
            None => self.replay.start(end_offsets(watermarks))?,
        }
        (self.loader, ()) = replay::blocking(self.loader, move |loader| {
            stale.iter().for_each(|each| loader.source.table.clear_partition(each.partition()));
            Ok(())
        })
        .await?;
        Ok(self)
    }
}

async fn watermarks(
    replay: &Replay,
    source: &TableSource,
) -> Result<HashMap<TopicPartition, Watermarks>, Error> {
    outlast(&format!("load the table {:?}", source.table.name), || async {
        let partitions = replay.consumer.partitions(&source.topic).await?;
        let watermarks = replay.consumer.watermarks(&partitions).await?;
        Ok(partitions.into_iter().zip(watermarks).collect())
    })
    .await
}

fn end_offsets(watermarks: HashMap<TopicPartition, Watermarks>) -> HashMap<TopicPartition, i64> {
    watermarks.into_iter().map(|(partition, marks)| (partition, marks.high)).collect()
}

impl Loader {
    fn apply(&mut self, run: &Run) -> Result<(), Error> {
        let (mut skipped, mut first) = (0, None);
        replay::for_each(run, i64::MAX, |record| {
            let Err(why) = self.store(run.partition().partition(), record) else { return Ok(()) };
            let place = format!(
                "table {:?}: {} offset {}",
                self.source.table.name,
                run.partition(),
                record.offset
            );
            if why.is_fatal() || !self.skips_bad_rows {
                return Err(why.stop(place));
            }
            skipped += 1;
            first.get_or_insert_with(|| format!("{place}: {why}"));
            Ok(())
        })?;
        first.inspect(|first| {
            tracing::warn!("skipped {skipped} bad rows, the first of them in {first}")
        });
        Ok(())
    }

    fn store(&mut self, partition: i32, record: &Record<'_>) -> Result<(), BadData> {
        let Self {
            source: TableSource { table, formats, unwraps, .. },
            registry,
            decoder,
            tape,
            key,
            value,
            ..
        } = self;
        let mut read = |part: Part, format, bytes, json: &mut Vec<u8>| {
            json.clear();
            decoder.append(
                registry,
                Encoded { part, format, header: part.find(record.headers), bytes },
                json,
            )
        };
        let mut has_row = record.value.is_some();
        if let Some(bytes) = record.value {
            read(Part::Value, formats.value, bytes, value)?;
        }
        if has_row && *unwraps {
            let Some(change) = Change::read(tape.read(value).map_err(BadData::new)?)? else {
                return Ok(());
            };
            has_row = change.after.is_some();
            value.clear();
            change.after.inspect(|row| row.write(value));
        }
        read(
            Part::Key,
            formats.key,
            record.key.ok_or_else(|| BadData::new("the row has no key"))?,
            key,
        )?;
        if *unwraps
            && formats.key == Format::Json
            && let Some(payload) = tape.read(key).ok().and_then(debezium::payload)
        {
            key.clear();
            payload.write(key);
        }
        table.put(partition, key, has_row.then_some(value)).map_err(|problem| match problem {
            Problem::NotJson(problem) => BadData::new(problem),
            Problem::Full(Full(limit)) => BadData::new(format_args!(
                "the table does not fit its limit of {limit} bytes; raise tables.{}.memory_limit",
                table.name
            ))
            .fatal(ErrorKind::Memory),
        })
    }
}
