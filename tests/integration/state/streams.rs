//! Windows on one partition, judged by Kafka Streams' `TopologyTestDriver`.

use std::collections::BTreeMap;
use std::ops::Range;

use kajaq_testcontainers::{Scratch, streams_windows};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::pipeline::harness::Kajaq;

/// In milliseconds, and so small that many records fall on a boundary.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(untagged)]
enum Window {
    Fixed { size: i64, every: i64, grace: i64 },
    Session { gap: i64, grace: i64 },
}

impl Window {
    fn tumbling(random: &mut fastrand::Rng) -> Self {
        let size = random.i64(1..20);
        Self::Fixed { size, every: size, grace: grace(random) }
    }

    /// `every` need not divide `size`.
    fn hopping(random: &mut fastrand::Rng) -> Self {
        let size = random.i64(2..20);
        Self::Fixed { size, every: random.i64(1..size), grace: grace(random) }
    }

    fn session(random: &mut fastrand::Rng) -> Self {
        Self::Session { gap: random.i64(1..20), grace: grace(random) }
    }

    /// The age beyond which a record can open no window in Streams.
    fn reach(self) -> i64 {
        let (Self::Fixed { size: length, grace, .. } | Self::Session { gap: length, grace }) = self;
        length + grace
    }

    fn config(self) -> Value {
        let millis = |count: i64| format!("{count}ms");
        match self {
            Self::Fixed { size, every, grace } if size == every => {
                json!({"size": millis(size), "grace": millis(grace)})
            }
            Self::Fixed { size, every, grace } => {
                json!({"size": millis(size), "every": millis(every), "grace": millis(grace)})
            }
            Self::Session { gap, grace } => json!({"gap": millis(gap), "grace": millis(grace)}),
        }
    }
}

fn grace(random: &mut fastrand::Rng) -> i64 {
    if random.u8(..4) == 0 { 0 } else { random.i64(1..25) }
}

#[derive(Serialize)]
struct Event {
    /// Its place in the input.
    id: usize,
    key: String,
    at: i64,
}

struct Case {
    seed: u64,
    window: Window,
    events: Vec<Event>,
    /// The most records that kajaq takes at once; 0 is no bound.
    batch: usize,
}

/// A window's key, start and end.
type Place = (String, i64, i64);

#[derive(Debug, PartialEq)]
struct Contents {
    timestamp: i64,
    count: usize,
    /// By timestamp, then by place in the input.
    ids: Vec<usize>,
}

#[derive(Deserialize)]
struct Answer {
    windows: Vec<StreamsWindow>,
    dropped: usize,
}

#[derive(Deserialize)]
struct StreamsWindow {
    key: String,
    start: i64,
    end: i64,
    timestamp: i64,
    ids: Vec<usize>,
}

impl Case {
    fn new(seed: u64, window: fn(&mut fastrand::Rng) -> Window) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let (window, keys) = (window(&mut random), random.u8(1..5));
        let reach = window.reach();
        // Some start at the epoch, before which no window starts.
        let mut clock = if seed.is_multiple_of(5) { 0 } else { 1_700_000_000_000 };
        let event = |id| {
            clock +=
                if random.u8(..40) == 0 { random.i64(0..10 * reach) } else { random.i64(0..4) };
            let age = match random.u8(..10) {
                0..5 => 0,
                5..8 => random.i64(0..=reach),
                _ => random.i64(0..3 * reach),
            };
            let is_lone = random.u8(..8) == 0;
            let key =
                if is_lone { format!("lone-{id}") } else { format!("k{}", random.u8(..keys)) };
            Event { id, key, at: (clock - age).max(0) }
        };
        let events = (0..200).map(event).collect();
        Self { seed, window, events, batch: random.choice([0, 1, 7]).unwrap() }
    }

    /// The input without what only Streams would let into a session: records over `grace` old. It
    /// is still given those that it must drop itself, being too old and alone under their key.
    fn for_streams(&self) -> Vec<&Event> {
        let Window::Session { grace, .. } = self.window else {
            return self.events.iter().collect();
        };
        let mut time = 0;
        let is_given = |event: &&Event| {
            time = event.at.max(time);
            let age = time - event.at;
            age <= grace || (age > self.window.reach() && event.key.starts_with("lone"))
        };
        self.events.iter().filter(is_given).collect()
    }

    fn expected(&self, answer: Answer) -> BTreeMap<Place, Contents> {
        let entry = |StreamsWindow { key, start, end, timestamp, mut ids }| {
            ids.sort_by_key(|id: &usize| (self.events[*id].at, *id));
            ((key, start, end), Contents { timestamp, count: ids.len(), ids })
        };
        answer.windows.into_iter().map(entry).collect()
    }

    /// The last result of each window.
    fn run(&self, emit: &str) -> BTreeMap<Place, Contents> {
        let files = Scratch::new("windows");
        let lines: String = self.events.iter().map(|event| format!("{}\n", json!(event))).collect();
        let aggregate = json!({
            "name": "windows", "by": ".key", "window": self.window.config(), "emit": emit,
            "fields": {"count": "count", "ids": {"list": ".id"}},
        });
        let processors = json!([
            {"split": {"size": self.batch}}, {"jq": {"timestamp": ".at"}}, {"aggregate": aggregate},
        ]);
        let config = json!({
            "input": {"file": {"path": files.write("in", lines)}},
            "pipeline": {"processors": processors},
            "output": {"stdout": {"envelope": true}},
        });
        let mut windows = BTreeMap::new();
        for line in Kajaq::run(config, &[]).ends(0).output().lines() {
            let record: Value = serde_json::from_str(line).unwrap();
            let value: Value = serde_json::from_str(record["value"].as_str().unwrap()).unwrap();
            assert_eq!(record["key"], value["key"]);
            let bound = |name: &str| value["window"][name].as_i64().unwrap();
            let place = (value["key"].as_str().unwrap().to_owned(), bound("start"), bound("end"));
            let contents = Contents {
                timestamp: record["timestamp"].as_i64().unwrap(),
                count: Deserialize::deserialize(&value["count"]).unwrap(),
                ids: Deserialize::deserialize(&value["ids"]).unwrap(),
            };
            let is_first = windows.insert(place, contents).is_none();
            assert!(is_first || emit == "update", "seed {}: {line} came twice", self.seed);
        }
        windows
    }
}

fn compare(seeds: Range<u64>) {
    let kinds = [Window::tumbling, Window::hopping, Window::session];
    let cases: Vec<_> = seeds.map(|seed| Case::new(seed, kinds[seed as usize % 3])).collect();
    let question = |case: &Case| json!({"window": case.window, "records": case.for_streams()});
    let answers = streams_windows(&cases.iter().map(question).collect::<Vec<_>>());
    assert_eq!(answers.len(), cases.len());

    let mut dropped = [0; 3];
    for (case, answer) in cases.iter().zip(answers) {
        let Case { seed, window, .. } = case;
        let answer: Answer = serde_json::from_value(answer).unwrap();
        dropped[*seed as usize % 3] += answer.dropped;
        let expected = case.expected(answer);
        assert!(expected.len() > 1, "seed {seed}: Streams has no windows");
        let is_updating = matches!(window, Window::Fixed { .. }) && seed % 4 == 0;
        for emit in ["close"].into_iter().chain(is_updating.then_some("update")) {
            let actual = case.run(emit);
            for place in expected.keys().chain(actual.keys()) {
                let (ours, theirs) = (actual.get(place), expected.get(place));
                let records = case.events.iter().map(|it| (it.key == place.0).then_some(it.at));
                assert_eq!(
                    ours,
                    theirs,
                    "seed {seed}, {window:?}, emit: {emit}, {place:?}, of {:?} among {:?}",
                    Vec::from_iter(records.flatten()),
                    Vec::from_iter(actual.keys().filter(|other| other.0 == place.0)),
                );
            }
        }
    }
    assert!(dropped.iter().all(|count| *count > 0), "a kind had no late record: {dropped:?}");
}

#[test]
fn windows_hold_the_same_records_as_in_kafka_streams() {
    compare(0..90);
}

#[test]
#[ignore = "long: run by .ci/full"]
fn long_windows_hold_the_same_records_as_in_kafka_streams() {
    compare(90..1500);
}
