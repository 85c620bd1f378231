//! Pipelines over [`orders`](super::orders), each beside the SQL that must give the same results.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use kajaq_testcontainers::{Record, sqlite};
use serde_json::{Value, json};

use super::orders::CLOSER;

// In milliseconds.
const GRACE: i64 = 500;
const GAP: i64 = 400;
const WITHIN: i64 = 1000;

/// Windows by user, and then larger ones by region. Each step repartitions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Query {
    /// Tumbling windows in tumbling windows.
    Tumbling,
    /// Dedupe, and then hopping windows in tumbling windows.
    Deduped,
    /// Sessions in hopping windows.
    Sessions,
}

impl Query {
    pub const ALL: [Self; 3] = [Self::Tumbling, Self::Deduped, Self::Sessions];

    /// The names of its stateful processors.
    pub fn names(self) -> &'static [&'static str] {
        &["seen", "per-user", "per-region"][usize::from(self != Self::Deduped)..]
    }

    /// The size and advance of a user's windows, unless they are sessions.
    fn inner(self) -> Option<(i64, i64)> {
        match self {
            Self::Tumbling => Some((1000, 1000)),
            Self::Deduped => Some((1500, 600)),
            Self::Sessions => None,
        }
    }

    /// The size and advance of a region's windows.
    fn outer(self) -> (i64, i64) {
        if self == Self::Sessions { (4000, 2000) } else { (3000, 3000) }
    }

    pub fn processors(self) -> Value {
        let millis = |count: i64| format!("{count}ms");
        let fixed = |(size, every): (i64, i64)| {
            let every = (every != size).then(|| millis(every));
            json!({"size": millis(size), "every": every, "grace": millis(GRACE)})
        };
        let sessions = json!({"gap": millis(GAP), "grace": millis(GRACE)});
        let per_user = json!({
            "name": "per-user", "by": ".user", "window": self.inner().map_or(sessions, fixed),
            "fields": {"orders": "count", "total": {"sum": ".amount"}, "region": {"first": ".region"}},
        });
        let per_region = json!({
            "name": "per-region", "by": ".region", "window": fixed(self.outer()),
            "fields": {
                "users": {"count_distinct": ".key"}, "orders": {"sum": ".orders"},
                "total": {"sum": ".total"}, "largest": {"max": ".total"},
                "parts": {"list": "[.key, .window.start, .window.end, .orders]"},
            },
        });
        let mut all = vec![json!({"jq": {"timestamp": ".at"}})];
        if self == Self::Deduped {
            all.push(json!({"dedupe": {"name": "seen", "by": ".id", "within": millis(WITHIN)}}));
        }
        all.extend([per_user, per_region].map(|aggregate| json!({"aggregate": aggregate})));
        all.into()
    }

    fn script(self) -> String {
        let parts = [
            include_str!("queries/orders.sql"),
            if self == Self::Deduped { include_str!("queries/dedupe.sql") } else { "" },
            match self.inner() {
                Some(_) => include_str!("queries/fixed.sql"),
                None => include_str!("queries/sessions.sql"),
            },
            include_str!("queries/regions.sql"),
        ];
        let ((size, every), (outer_size, outer_every)) =
            (self.inner().unwrap_or_default(), self.outer());
        let numbers = [
            (":size", size),
            (":every", every),
            (":outer_size", outer_size),
            (":outer_every", outer_every),
            (":grace", GRACE),
            (":gap", GAP),
            (":within", WITHIN),
        ];
        let script = parts.concat().replace(":closer", &format!("'{CLOSER}'"));
        numbers.iter().fold(script, |text, (name, number)| text.replace(name, &number.to_string()))
    }

    /// What SQLite makes of `inputs`, as they were read from their topic.
    pub fn expect(self, inputs: &[Record]) -> Expected {
        let row = |input: &Record| json!({"partition": input.partition, "offset": input.offset, "value": parse(input)});
        let mut rows = sqlite(&self.script(), &inputs.iter().map(row).collect::<Vec<_>>());
        let tallies: BTreeMap<String, u64> = serde_json::from_value(rows.pop().unwrap()).unwrap();
        assert!(!rows.is_empty(), "the query has no rows");
        assert!(tallies.values().all(|count| *count > 0), "the input is too tame: {tallies:?}");
        Expected(rows.into_iter().map(canonical).collect())
    }
}

fn parse(record: &Record) -> Value {
    serde_json::from_str(record.text()).unwrap()
}

/// Gives equal results the same text, and leads it with their window.
fn canonical(mut result: Value) -> String {
    let value = &mut result["value"];
    // SQL's aggregates have no order. A sum that is off in its last bit still differs.
    value["parts"].as_array_mut().unwrap().sort_by_cached_key(Value::to_string);
    for name in ["total", "largest"] {
        value[name] = value[name].as_f64().into();
    }
    result.sort_all_objects();
    format!("{} {result}", result["value"]["window"]["start"])
}

pub struct Expected(BTreeSet<String>);

pub struct Verdict {
    pub expected: usize,
    pub lost: usize,
    pub wrong: usize,
    pub repeated: usize,
    /// The earliest results that were lost and wrong.
    examples: Vec<String>,
}

impl Verdict {
    pub fn keeps(&self, mode: &str) -> bool {
        let repeats = if mode == "exactly_once" { self.repeated } else { 0 };
        self.expected > 0 && self.lost + self.wrong + repeats == 0
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { expected, lost, wrong, repeated, examples } = self;
        write!(formatter, "{expected} expected, {lost} lost, {wrong} wrong, {repeated} repeated")?;
        examples.iter().try_for_each(|example| write!(formatter, "\n{example}"))
    }
}

impl Expected {
    pub fn check(&self, results: &[Record]) -> Verdict {
        let text = |result: &Record| {
            let key = result.key_text();
            canonical(json!({"key": key, "timestamp": result.timestamp, "value": parse(result)}))
        };
        let actual: BTreeSet<_> = results.iter().map(text).collect();
        let (lost, wrong) = (&self.0 - &actual, &actual - &self.0);
        let examples = [("lost", &lost), ("wrong", &wrong)].map(|(kind, all)| {
            all.iter().take(2).map(|each| format!("{kind}: {}", each.replace('"', ""))).collect()
        });
        Verdict {
            expected: self.0.len(),
            lost: lost.len(),
            wrong: wrong.len(),
            repeated: results.len() - actual.len(),
            examples: <[Vec<_>]>::concat(&examples),
        }
    }
}

#[test]
fn the_checker_notices_each_kind_of_violation() {
    let mut inputs = super::orders::Orders::new(0).take(1000);
    (0..).zip(&mut inputs).for_each(|(offset, input)| input.offset = offset);
    let results = |expected: &Expected| -> Vec<Record> {
        let record = |text: &String| {
            let row: Value = serde_json::from_str(text.split_once(' ').unwrap().1).unwrap();
            let record = Record::new(row["value"].to_string()).key(row["key"].as_str().unwrap());
            record.timestamp(row["timestamp"].as_i64().unwrap())
        };
        expected.0.iter().map(record).collect()
    };
    for query in Query::ALL {
        let expected = query.expect(&inputs);
        let judge = |results: &[Record]| {
            ["at_least_once", "exactly_once"].map(|mode| expected.check(results).keeps(mode))
        };
        let right = results(&expected);
        assert_eq!(judge(&right), [true, true]);
        assert_eq!(judge(&[&right[..], &right[..1]].concat()), [true, false]);
        assert_eq!(judge(&right[1..]), [false, false]);
        // As if one input had been lost.
        assert_eq!(judge(&results(&query.expect(&inputs[1..]))), [false, false]);
    }
}
