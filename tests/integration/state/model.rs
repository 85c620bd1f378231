//! Seeded records through each stateful processor, against a model that keeps every record.

use std::collections::BTreeMap;

use fastrand::Rng;
use kajaq::client::{Admin, Config, NewTopic, Producer, Record};
use kajaq::mock::Broker;
use kajaq::pipeline::{Pipeline, Status};
use kajaq_testcontainers::{Kcat, Scratch};
use serde_json::{Value, json};

const PARTITIONS: usize = 3;
const END: i64 = 1_000_000_000;

#[derive(Clone)]
struct Event {
    partition: usize,
    offset: usize,
    at: i64,
    user: u32,
    id: u32,
    cents: Option<i64>,
    tags: Vec<u8>,
}

#[derive(Clone, Copy, Debug)]
enum Window {
    None,
    Fixed { size: i64, every: i64, grace: i64 },
    Session { gap: i64, grace: i64 },
}

/// By user and window.
type Results = BTreeMap<(u64, Option<i64>), Value>;

impl Event {
    fn json(&self) -> String {
        let Self { at, user, id, cents, tags, .. } = self;
        json!({"at": at, "user": user, "id": id, "price": cents.map(price), "tags": tags})
            .to_string()
    }
}

/// The double that is nearest, which is written with the same digits.
fn price(cents: i64) -> Value {
    if cents % 100 == 0 { json!(cents / 100) } else { json!(cents as f64 / 100.0) }
}

fn events(random: &mut Rng, count: usize, partitions: usize) -> Vec<Event> {
    let (users, disorder) = (random.u32(1..60), random.i64(1..120));
    let (mut clocks, mut offsets) = (vec![200; partitions], vec![0; partitions]);
    let event = |_| {
        let partition = random.usize(..partitions).min(random.usize(..partitions));
        clocks[partition] += if random.u8(..100) == 0 { 300 } else { random.i64(0..6) };
        offsets[partition] += 1;
        Event {
            partition,
            offset: offsets[partition],
            at: clocks[partition] - if random.bool() { random.i64(0..disorder) } else { 0 },
            user: random.u32(..users),
            id: random.u32(..200),
            cents: (random.u8(..5) > 0).then(|| random.i64(-500..5000)),
            tags: (0..random.u8(..3)).map(|_| random.u8(..6)).collect(),
        }
    };
    (0..count).map(event).collect()
}

impl Window {
    fn random(random: &mut Rng, seed: u64) -> Self {
        let (size, grace) = (random.i64(5..200), random.i64(0..60));
        match seed % 4 {
            0 => Self::None,
            1 => Self::Fixed { size, every: size, grace },
            2 => Self::Fixed { size, every: random.i64(size / 5..=size), grace },
            _ => Self::Session { gap: size, grace },
        }
    }

    /// With `collects`, it has every function, and otherwise those that can be combined early.
    fn aggregate(self, emit: Option<&str>, collects: bool) -> Value {
        let millis = |millis| format!("{millis}ms");
        let window = match self {
            Self::None => Value::Null,
            Self::Fixed { size, every, grace } => {
                json!({"size": millis(size), "every": millis(every), "grace": millis(grace)})
            }
            Self::Session { gap, grace } => json!({"gap": millis(gap), "grace": millis(grace)}),
        };
        let mut fields = json!({
            "count": "count", "priced": {"count": ".price"}, "sum": {"sum": ".price"}, "avg": {"avg": ".price"},
            "min": {"min": ".price"}, "max": {"max": "[.price, .id]"}, "first": {"first": ".price"}, "last": {"last": ".tags[]"},
        });
        for function in ["list", "distinct", "count_distinct"].into_iter().filter(|_| collects) {
            fields[function] = json!({function: ".tags[]"});
        }
        json!({"aggregate": {"name": "totals", "by": ".user", "window": window, "emit": emit, "fields": fields}})
    }

    /// The results, and the number of late records.
    fn expect(self, events: &[Event], collects: bool) -> (Results, u64) {
        let (mut times, mut late) = ([i64::MIN; PARTITIONS], 0);
        let mut groups = BTreeMap::<_, Vec<&Event>>::new();
        for event in events {
            let time = times[event.partition];
            times[event.partition] = time.max(event.at);
            let windows: Vec<_> = match self {
                Self::None => vec![None],
                Self::Fixed { size, every, grace } => {
                    let starts = ((event.at - size + 1).max(0)..=event.at)
                        .filter(|start| start % every == 0);
                    starts
                        .filter(|start| time < start + size + grace)
                        .map(|it| Some((it, it + size)))
                        .collect()
                }
                Self::Session { grace, .. } => {
                    Vec::from_iter((time <= event.at + grace).then_some(None))
                }
            };
            late += u64::from(windows.is_empty());
            windows
                .into_iter()
                .for_each(|window| groups.entry((event.user, window)).or_default().push(event));
        }
        let mut results = Results::new();
        for ((user, window), mut members) in groups {
            members.sort_by_key(|event| (event.at, event.partition, event.offset));
            let gap = if let Self::Session { gap, .. } = self { Some(gap) } else { None };
            for members in
                members.chunk_by(|one, next| gap.is_none_or(|gap| next.at - one.at <= gap))
            {
                let window = gap.map(|_| (members[0].at, members[members.len() - 1].at)).or(window);
                let mut result = totals(members, collects);
                result["key"] = user.into();
                window.iter().for_each(|(start, end)| {
                    result["window"] = json!({"start": start, "end": end})
                });
                results.insert((user.into(), window.map(|(start, _)| start)), result);
            }
        }
        (results, late)
    }
}

fn totals(members: &[&Event], collects: bool) -> Value {
    let cents: Vec<_> = members.iter().filter_map(|event| event.cents).collect();
    let tags: Vec<_> = members.iter().flat_map(|event| event.tags.clone()).collect();
    let sum = cents.iter().copied().reduce(|sum, more| sum + more);
    let mean = |sum: i64| match 100 * cents.len() as i64 {
        divisor if sum % divisor == 0 => json!(sum / divisor),
        divisor => json!(sum as f64 / divisor as f64),
    };
    let (dearest, id) = members.iter().map(|event| (event.cents, event.id)).max().unwrap();
    let mut totals = json!({
        "count": members.len(), "priced": cents.len(), "sum": sum.map(price), "avg": sum.map(mean),
        "min": cents.iter().copied().min().map(price), "max": [dearest.map(price), id],
        "first": cents.first().copied().map(price), "last": tags.last(),
    });
    if collects {
        let distinct = std::collections::BTreeSet::from_iter(&tags);
        (totals["count_distinct"], totals["distinct"]) = (distinct.len().into(), json!(distinct));
        totals["list"] = json!(tags);
    }
    // Both sides are read from text, which does not always give the same double back.
    serde_json::from_str(&totals.to_string()).unwrap()
}

fn identity(result: &Value) -> (u64, Option<i64>) {
    (result["key"].as_u64().unwrap(), result["window"]["start"].as_i64())
}

fn once_each(results: Vec<Value>) -> Results {
    let all = Results::from_iter(results.iter().map(|result| (identity(result), result.clone())));
    assert_eq!(all.len(), results.len(), "a window is repeated");
    all
}

#[track_caller]
fn assert_same(found: &Results, expected: &Results, case: impl std::fmt::Debug) {
    assert!(!expected.is_empty());
    for key in expected.keys().chain(found.keys()) {
        assert_eq!(found.get(key), expected.get(key), "{case:?}");
    }
}

/// Some seeds have so little memory that most of the state is on disk.
fn state(seed: u64, files: &Scratch) -> Value {
    match seed % 3 {
        0 => json!({"directory": files.path().join("state"), "memory": "64KiB"}),
        _ => Value::Null,
    }
}

async fn from_file(seed: u64, events: &[Event], processors: &[Value]) -> (Vec<Value>, Status) {
    let files = Scratch::new("model");
    let input =
        files.write("in", String::from_iter(events.iter().map(|event| event.json() + "\n")));
    let first = [json!({"split": {"size": 150}}), json!({"jq": {"timestamp": ".at"}})];
    let config = json!({
        "state": state(seed, &files),
        "input": {"file": {"path": input}},
        "pipeline": {"processors": ([&first, processors].concat())},
        "output": {"file": {"path": files.path().join("out")}},
    });
    let status = Pipeline::from_yaml(&config.to_string()).unwrap().run().await.unwrap();
    (files.read("out").lines().map(|line| serde_json::from_str(line).unwrap()).collect(), status)
}

#[tokio::test]
async fn every_function_and_window_from_a_file() {
    let mut all_late = 0;
    for seed in 0..24 {
        let random = &mut Rng::with_seed(seed);
        let (window, events) = (Window::random(random, seed), events(random, 900, 1));
        let emit = (seed >= 16 && seed % 4 != 3).then_some("update");
        let (results, status) = from_file(seed, &events, &[window.aggregate(emit, true)]).await;
        let (expected, late) = window.expect(&events, true);
        let found = match (emit, window) {
            (None, Window::Fixed { .. } | Window::Session { .. }) => once_each(results),
            _ => results.into_iter().map(|result| (identity(&result), result)).collect(),
        };
        assert_same(&found, &expected, (seed, window));
        assert_eq!(status.late, late, "seed {seed}");
        all_late += late;
    }
    assert!(all_late > 100);
}

#[tokio::test]
async fn dedupe_foreach_and_aggregate_in_a_row() {
    for seed in 0..12 {
        let random = &mut Rng::with_seed(seed);
        let (window, events) = (Window::random(random, 1 + seed % 3), events(random, 900, 1));
        let (within, ttl) = (random.i64(0..600), random.i64(1..300));
        let processors = [
            json!({"dedupe": {"name": "seen", "by": ".id", "within": format!("{within}ms")}}),
            // A user's third record clears their count, and is dropped.
            json!({"foreach": {
                "name": "counts", "by": ".user", "init": "0", "ttl": format!("{ttl}ms"),
                "update": "if $state < 2 then $state + 1 else null end",
                "extract": "select($state) | .id = $state",
            }}),
            window.aggregate(None, true),
        ];
        let (mut passed, mut counts, mut kept) =
            (Vec::<&Event>::new(), BTreeMap::<_, (_, i64)>::new(), Vec::new());
        let mut time = i64::MIN;
        for event in &events {
            if passed.iter().any(|it| it.id == event.id && (it.at - event.at).abs() <= within) {
                continue;
            }
            passed.push(event);
            time = time.max(event.at);
            let live = counts.remove(&event.user).filter(|(_, touched)| time < touched + ttl);
            let count = live.map_or(0, |(count, _)| count) + 1;
            if count < 3 {
                counts.insert(event.user, (count, time));
                kept.push(Event { id: count, ..event.clone() });
            }
        }
        let (results, _) = from_file(seed, &events, &processors).await;
        assert_same(&once_each(results), &window.expect(&kept, true).0, (seed, window));
    }
}

/// A pipeline on an embedded broker of its own, which runs to the end of each instalment.
struct Embedded {
    broker: Broker,
    producer: Producer,
    config: Value,
    _files: Scratch,
}

impl Embedded {
    async fn new(seed: u64, is_table: bool, processors: &[Value]) -> Self {
        let (broker, files) = (Broker::start().unwrap(), Scratch::new("model"));
        let (addresses, client) = (broker.bootstrap(), Config::new(&broker.bootstrap()));
        let admin = Admin::connect(&client).await.unwrap();
        admin.create_topic(&NewTopic::new("in").partitions(PARTITIONS as i32)).await.unwrap();
        admin.create_topic(&NewTopic::new("out").partitions(1)).await.unwrap();
        let config = json!({
            "state": state(seed, &files),
            "time": {"idle": "1h"},
            "delivery": if seed % 5 < 3 { "exactly_once" } else { "at_least_once" },
            "input": {"kafka": {
                "addresses": addresses, "topics": "in", "consumer_group": "g", "table": is_table,
                "commit_period": "20ms", "max_batch_count": 40, "properties": {"fetch.wait.max.ms": 20},
            }},
            "pipeline": {"processors": processors},
            "output": {"kafka": {"addresses": addresses, "topic": "out"}},
        });
        Self { broker, producer: Producer::connect(&client).await.unwrap(), config, _files: files }
    }

    /// Feeds each event under the key of its `id`, or else a tombstone.
    async fn run(&self, events: impl Iterator<Item = (&Event, bool)>) -> Status {
        for (event, is_deleted) in events {
            let (key, value) = (event.id.to_string(), event.json());
            let record =
                Record::new("in").partition(event.partition as i32).timestamp(event.at).key(&key);
            drop(
                self.producer
                    .send(if is_deleted { record } else { record.value(&value) })
                    .await
                    .unwrap(),
            );
        }
        self.producer.flush().await.unwrap();
        Pipeline::from_yaml(&self.config.to_string()).unwrap().until_end(true).run().await.unwrap()
    }

    fn results(&self) -> Vec<kajaq_testcontainers::Record> {
        Kcat::new(&self.broker.bootstrap()).consume("out")
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn windows_do_not_depend_on_how_partitions_interleave_or_where_runs_end() {
    for seed in [1, 2, 3, 5, 6, 7] {
        let random = &mut Rng::with_seed(seed);
        let (window, mut events) = (Window::random(random, seed), events(random, 900, PARTITIONS));
        let embedded = Embedded::new(seed, false, &[window.aggregate(None, seed < 4)]).await;
        let (expected, late) = window.expect(&events, seed < 4);
        let last = |partition| Event { partition, at: END, ..events[0].clone() };
        events.extend(Vec::from_iter((0..PARTITIONS).map(last)));
        // One partition comes whole, before the others have begun.
        let is_early = |event: &&Event| {
            event.partition == 0 || event.partition == 1 && event.offset < 50 && event.at < END
        };
        let (early, rest): (Vec<_>, Vec<_>) = events.iter().partition(is_early);
        let mut counted = 0;
        for instalment in [early, rest] {
            counted += embedded.run(instalment.into_iter().map(|event| (event, false))).await.late;
        }
        let results = embedded.results();
        let found =
            results.iter().map(|record| serde_json::from_str::<Value>(record.text()).unwrap());
        assert!(
            results
                .iter()
                .zip(found.clone())
                .all(|(it, result)| result["key"] == it.key_text().parse::<Value>().unwrap())
        );
        assert_same(&once_each(found.collect()), &expected, (seed, window));
        assert_eq!(counted, late, "seed {seed}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_totals_of_a_table_are_those_of_its_present_rows() {
    for seed in 0..3 {
        let random = &mut Rng::with_seed(seed);
        let mut events = events(random, 900, 1);
        for event in &mut events {
            (event.id, event.partition) = (event.id % 70, event.id as usize % 70 % PARTITIONS);
        }
        let deleted: Vec<_> = events.iter().map(|_| random.u8(..5) == 0).collect();
        let processors = [
            json!({"jq": {"query": "select(.price > -2 or .price == null)"}}),
            Window::None.aggregate(None, true),
        ];
        let (embedded, mut rows) = (Embedded::new(seed, true, &processors).await, BTreeMap::new());
        for (events, deleted) in events.chunks(300).zip(deleted.chunks(300)) {
            embedded.run(events.iter().zip(deleted.iter().copied())).await;
            for (event, is_deleted) in events.iter().zip(deleted) {
                let stays = !is_deleted && event.cents.is_none_or(|cents| cents > -200);
                rows.insert(event.id, stays.then(|| event.clone()));
            }
            let latest =
                BTreeMap::from_iter(embedded.results().into_iter().map(|it| (it.key, it.value)));
            let found =
                latest.into_values().flatten().map(|json| serde_json::from_slice(&json).unwrap());
            let present: Vec<_> = rows.values().flatten().cloned().collect();
            assert_same(&once_each(found.collect()), &Window::None.expect(&present, true).0, seed);
        }
    }
}
