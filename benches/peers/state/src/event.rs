//! The JSON events of every job: page views and purchases of about 200 bytes.

use std::io::{self, Write};

/// The user of the records that close all windows, one in each partition.
pub const CLOSER: u32 = u32::MAX;
/// A whole hour in November 2023.
const START: i64 = 1_700_002_800_000;
const EVENTS_PER_MILLISECOND: i64 = 10;
/// Timestamps are out of order by less than this many milliseconds.
const DISORDER: i64 = 2000;

const KINDS: [&str; 4] = ["view", "add_to_cart", "checkout", "purchase"];
const SHELVES: [&str; 4] = ["kitchen", "garden-furniture", "books", "outdoor/camping"];
const COUNTRIES: [&str; 5] = ["AU", "DE", "US", "BR", "JP"];
const DEVICES: [&str; 3] = [
    r#"{"os":"iOS","app":"7.12.0"}"#,
    r#"{"os":"Android","app":"7.11.3"}"#,
    r#"{"os":"Windows","browser":"Firefox"}"#,
];

#[derive(Clone, Copy)]
pub struct Event {
    pub id: u64,
    pub user: u32,
    pub at: i64,
    /// For a closing record, its partition.
    pub cents: u32,
}

impl Event {
    /// The event at `index` in its topic.
    pub fn new(index: usize, user: u32, random: &mut fastrand::Rng) -> Self {
        let at = START + index as i64 / EVENTS_PER_MILLISECOND - random.i64(0..DISORDER);
        Self { id: random.u64(..), user, at, cents: random.u32(99..50_000) }
    }

    pub fn write_line(&self, out: &mut impl Write) -> io::Result<()> {
        let Self { id, user, at, cents } = *self;
        let pick = |shift: u32, words: &[&'static str]| words[(id >> shift) as usize % words.len()];
        write!(out, r#"{{"event_id":"{id:016x}","at":{at},"kind":"{}","#, pick(0, &KINDS))?;
        match user {
            CLOSER => write!(out, r#""user":"closer","#)?,
            _ => write!(out, r#""user":"user-{user:08}","#)?,
        }
        writeln!(
            out,
            r#""page":"/shop/{}/item-{}","cents":{cents},"country":"{}","device":{}}}"#,
            pick(8, &SHELVES),
            id >> 47,
            pick(16, &COUNTRIES),
            pick(24, &DEVICES),
        )
    }
}
