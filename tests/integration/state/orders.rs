//! A seeded stream of orders for 8 unevenly filled partitions: out of order, with some late
//! records and some duplicates.

use std::collections::VecDeque;

use kajaq_testcontainers::Record;
use serde_json::json;

pub const PARTITIONS: i32 = 8;
/// Each partition's percentage of the records.
const SHARES: [usize; PARTITIONS as usize] = [38, 24, 14, 10, 6, 4, 2, 2];
/// How far each partition's clock runs behind, in milliseconds. Judged by another partition's
/// time, its records would be late.
const SKEWS: [i64; PARTITIONS as usize] = [0, 4000, 300, 0, 9000, 1500, 0, 2500];
const REGIONS: [&str; 5] = ["north", "south", "east", "west", "centre"];
/// Times are multiples of this many milliseconds, so that ties and boundaries are common.
const TICK: i64 = 10;
/// The user of the records that close every window, and whose own windows stay open.
pub const CLOSER: &str = "closer";

#[derive(Clone, Copy)]
struct Order {
    id: u64,
    partition: usize,
    at: i64,
}

pub struct Orders {
    random: fastrand::Rng,
    clock: i64,
    next_id: u64,
    /// What a duplicate may repeat: far less than dedupe remembers.
    recent: VecDeque<Order>,
}

impl Orders {
    pub fn new(seed: u64) -> Self {
        let random = fastrand::Rng::with_seed(seed);
        Self { random, clock: 1_700_000_000_000, next_id: 0, recent: VecDeque::new() }
    }

    /// The next records, of which 100 span about a second.
    pub fn take(&mut self, count: usize) -> Vec<Record> {
        let record = |_| {
            self.clock += TICK * self.random.i64(0..3);
            let is_duplicate = !self.recent.is_empty() && self.random.u8(..8) == 0;
            let order = if is_duplicate { self.duplicate() } else { self.fresh() };
            // Low numbers are much the busiest.
            let bound = self.random.choice([5, 40, 1000]).unwrap();
            let user = format!("user-{}", self.random.u32(..bound));
            self.record(order, &user)
        };
        (0..count).map(record).collect()
    }

    /// One record per partition that is later than all others.
    pub fn closers(mut self) -> Vec<Record> {
        let at = self.clock + 600_000;
        let closer = |partition: usize| {
            self.record(Order { id: self.next_id + partition as u64, partition, at }, CLOSER)
        };
        (0..SHARES.len()).map(closer).collect()
    }

    fn fresh(&mut self) -> Order {
        let mut shares = (0..).zip(SHARES).flat_map(|(partition, share)| vec![partition; share]);
        let partition = shares.nth(self.random.usize(..100)).unwrap();
        let age = match self.random.u8(..20) {
            0..10 => 0,
            10..17 => self.random.i64(0..60),
            _ => self.random.i64(0..400),
        };
        let at = self.clock - SKEWS[partition] - TICK * age;
        let order = Order { id: self.next_id, partition, at };
        self.next_id += 1;
        self.recent.push_front(order);
        self.recent.truncate(200);
        order
    }

    /// An earlier id, in the same partition, at the same time or up to 1.5 s to either side. The
    /// other fields are new, so the results show which copy passed.
    fn duplicate(&mut self) -> Order {
        let original = self.recent[self.random.usize(..self.recent.len())];
        let shift = if self.random.bool() { 0 } else { 100 * self.random.i64(-15..=15) };
        Order { at: original.at + shift, ..original }
    }

    fn record(&mut self, Order { id, partition, at }: Order, user: &str) -> Record {
        let amount =
            (self.random.u8(..20) > 0).then(|| f64::from(self.random.i32(-500..9999)) / 100.0);
        let region = self.random.choice(REGIONS).unwrap();
        let value = json!({"id": id, "at": at, "user": user, "region": region, "amount": amount});
        Record::new(value.to_string()).key(format!("till-{partition}")).partition(partition as i32)
    }
}
