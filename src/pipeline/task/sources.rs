//! The times that have come through a repartition topic, and what they add up to.
//!
//! A source that is idle holds nothing back, which is only safe while that is still true. So it
//! says so again and again, and its word does not count once it is old, as when its process has
//! died. Nor does it count from the moment that the first source wakes after all were idle, since
//! records usually come to all partitions at once.

use std::collections::BTreeMap;

use super::clock::Time;
use crate::client::TopicPartition;
use crate::state::{Malformed, Put, Reader};

#[derive(Default)]
pub(super) struct Sources {
    times: BTreeMap<TopicPartition, Time>,
    /// By the senders' clocks: when the latest time was sent, and when the first source last woke.
    latest: i64,
    woken: i64,
}

impl Sources {
    /// Notes the time of `source`, which was sent at `sent` by its clock.
    pub(super) fn hear(&mut self, source: TopicPartition, time: Time, sent: i64) {
        let was_idle = self.times.get(&source).is_some_and(|before| before.idle.is_some());
        if was_idle && time.idle.is_none() && self.times.values().all(|it| it.idle.is_some()) {
            self.woken = sent;
        }
        self.latest = self.latest.max(sent);
        self.times.insert(source, time);
    }

    /// The time of `all` together. One that has not been heard yet holds the others back.
    pub(super) fn time(&self, all: &[TopicPartition], caught_up: Option<i64>, lease: i64) -> Time {
        let oldest = self.woken.max(self.latest.max(caught_up.unwrap_or(0)) - lease);
        let times = all.iter().map(|source| match self.times.get(source) {
            Some(time) if time.idle.is_none_or(|since| since >= oldest) => *time,
            _ => Time::START,
        });
        let both = |one: Time, other: Time| Time {
            at: one.at.min(other.at),
            idle: one.idle.zip(other.idle).map(|(one, other)| one.min(other)),
        };
        times.reduce(both).unwrap_or(Time::START)
    }

    pub(super) fn write(&self, bytes: &mut Vec<u8>) {
        bytes.put_signed(self.latest);
        bytes.put_signed(self.woken);
        let mut topic = "";
        for (source, time) in &self.times {
            // An empty name stands for the one before.
            let is_same = std::mem::replace(&mut topic, source.topic()) == source.topic();
            bytes.put_bytes(if is_same { b"" } else { topic.as_bytes() });
            bytes.put_signed(source.partition().into());
            time.write(bytes);
        }
    }

    pub(super) fn read(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        let (latest, woken) = (reader.signed()?, reader.signed()?);
        let (mut times, mut topic) = (BTreeMap::new(), "");
        while !reader.is_empty() {
            topic = Some(reader.text()?).filter(|name| !name.is_empty()).unwrap_or(topic);
            times.insert(TopicPartition::new(topic, reader.signed()? as i32), Time::read(reader)?);
        }
        Ok(Self { times, latest, woken })
    }
}

impl Time {
    pub(super) fn write(self, bytes: &mut Vec<u8>) {
        bytes.put_signed(self.at);
        bytes.put_signed(self.idle.unwrap_or(-1));
    }

    pub(super) fn read(reader: &mut Reader<'_>) -> Result<Self, Malformed> {
        Ok(Self { at: reader.signed()?, idle: Some(reader.signed()?).filter(|since| *since >= 0) })
    }
}
