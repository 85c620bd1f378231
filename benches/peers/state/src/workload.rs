//! The input of dedupe and the windows, and the results that it must give.

use std::collections::HashMap;

use kajaq_testcontainers::Kafka;

use crate::contenders::Kajaq;
use crate::event::{CLOSER, Event};
use crate::results::{self, Aggregate};
use crate::{Job, PARTITIONS, kcat};

const USERS: u32 = 100_000;

// In milliseconds.
pub const SIZE: i64 = 60_000;
pub const EVERY: i64 = 15_000;
pub const GAP: i64 = 20_000;
pub const WITHIN: i64 = 60_000;
/// Longer than any input. Behind a repartition topic, Streams drops the records of a partition that
/// falls further behind the others than this.
pub const GRACE: i64 = 600_000;

/// A topic that is keyed by event id.
pub struct Workload {
    pub topic: String,
    pub events: Vec<Event>,
}

/// Sorted results.
pub enum Expected {
    Lines(Vec<Vec<u8>>),
    Windows(Vec<Aggregate>),
}

impl Workload {
    /// One record in ten repeats a recent one.
    pub fn write(kajaq: &Kajaq<'_>, records: u32) -> Self {
        let (mut random, mut events) = (fastrand::Rng::with_seed(1), Vec::<Event>::new());
        for index in 0..records as usize {
            events.push(if index % 10 == 9 {
                events[random.usize(index.saturating_sub(10_000)..index)]
            } else {
                Event::new(index, random.u32(..USERS), &mut random)
            });
        }
        let at = events.iter().map(|event| event.at).max().expect("there are events") + 2 * GRACE;
        let closer = |cents| Event { id: random.u64(..), user: CLOSER, at, cents };
        events.extend((0..PARTITIONS as u32).map(closer));
        let topic = kajaq.kafka.topic("events", PARTITIONS);
        kajaq.load(&topic, ".event_id", events.iter().copied());
        Self { topic, events }
    }

    /// No record is late, so the order of arrival does not matter.
    pub fn expect(&self, job: Job) -> Expected {
        let events = self.events.iter().filter(|event| event.user != CLOSER);
        let mut windows = match job {
            Job::Dedupe => return Expected::Lines(self.distinct_lines()),
            Job::Tumbling => fixed_windows(events, SIZE, true),
            Job::Hopping => fixed_windows(events, EVERY, false),
            Job::Sessions => sessions(events),
            Job::Restore | Job::Keys => unreachable!("it has another input"),
        };
        windows.sort_unstable();
        Expected::Windows(windows)
    }

    fn distinct_lines(&self) -> Vec<Vec<u8>> {
        let line = |event: &Event| {
            let mut line = Vec::new();
            event.write_line(&mut line).expect("memory can be written");
            line
        };
        let mut lines: Vec<_> = self.events.iter().map(line).collect();
        lines.sort_unstable();
        lines.dedup();
        lines
    }
}

fn fixed_windows<'a>(
    events: impl Iterator<Item = &'a Event>,
    every: i64,
    has_sum: bool,
) -> Vec<Aggregate> {
    let mut totals = HashMap::<_, (u64, u64)>::new();
    for event in events {
        for hop in 0..SIZE / every {
            let total = totals.entry((event.user, (event.at / every - hop) * every)).or_default();
            *total = (total.0 + 1, total.1 + u64::from(event.cents));
        }
    }
    let window = |((user, start), (count, cents))| Aggregate {
        user,
        window: Some((start, start + SIZE)),
        count,
        cents: has_sum.then_some(cents),
    };
    totals.into_iter().map(window).collect()
}

fn sessions<'a>(events: impl Iterator<Item = &'a Event>) -> Vec<Aggregate> {
    let mut visits: Vec<_> = events.map(|event| (event.user, event.at)).collect();
    visits.sort_unstable();
    let session = |visits: &[(u32, i64)]| Aggregate {
        user: visits[0].0,
        window: Some((visits[0].1, visits[visits.len() - 1].1)),
        count: visits.len() as u64,
        cents: None,
    };
    visits.chunk_by(|one, next| one.0 == next.0 && next.1 - one.1 <= GAP).map(session).collect()
}

impl Expected {
    pub fn count(&self) -> usize {
        match self {
            Self::Lines(lines) => lines.len(),
            Self::Windows(windows) => windows.len(),
        }
    }

    /// Panics unless `topic` has each result once, and nothing else.
    pub fn check(&self, kafka: &Kafka, topic: &str) {
        match self {
            Self::Lines(expected) => {
                let mut lines = Vec::new();
                kcat::for_each_line(kafka, topic, |line| lines.push(line.to_vec()));
                results::assert_same(lines, expected);
            }
            Self::Windows(expected) => {
                results::assert_same(results::aggregates(kafka, topic), expected);
            }
        }
    }
}
