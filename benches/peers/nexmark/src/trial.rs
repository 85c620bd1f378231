//! One query on one input: runs a contender, and checks its results.

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};

use kajaq_testcontainers::{Kafka, unique};
use serde_json::Value;

use crate::contenders::{Contender, Contenders, Run, Store};
use crate::input::{CLOSER, Input};
use crate::measure::Usage;
use crate::query::Query;
use crate::{expected, kcat};

pub struct Trial<'a> {
    kafka: &'a Kafka,
    pub query: Query,
    pub input: &'a Input,
    /// How often each result must come, by its digest.
    expected: HashMap<u64, usize>,
    /// For q4, the last result of each category.
    averages: BTreeMap<String, Value>,
}

impl<'a> Trial<'a> {
    pub fn new(kafka: &'a Kafka, query: Query, input: &'a Input) -> Self {
        let (mut expected, mut averages) = (HashMap::new(), BTreeMap::new());
        for result in expected::results(query, input) {
            *expected.entry(digest(&result)).or_default() += 1;
            if query == Query::Q4 {
                averages.insert(result["id"].to_string(), result["final"].clone());
            }
        }
        assert!(!expected.is_empty(), "{query} has no results to check");
        Self { kafka, query, input, expected, averages }
    }

    /// Panics if the contender fails, or gives other results.
    pub fn run(&self, contenders: &mut Contenders, who: Contender, store: Store) -> Usage {
        let Self { kafka, query, input, .. } = *self;
        let run = Run {
            query: query.to_string(),
            store,
            brokers: kafka.bootstrap(),
            group: unique("application"),
            input: input.topic.clone(),
            output: kafka.topic("results", 1),
            count: self.expected.values().sum(),
            averages: self.averages.clone(),
        };
        eprint!("{query}, {} events, {}, {store:?}: ", input.count, who.name());
        let usage = contenders.run(who, &run);
        eprintln!("{usage}");
        self.check(&run.output);
        let topics = kafka.admin().topics().into_iter();
        let own = topics.filter(|name| *name == run.output || name.starts_with(&run.group));
        own.for_each(|topic| kafka.admin().delete_topic(&topic));
        usage
    }

    fn check(&self, topic: &str) {
        let mut missing = self.expected.clone();
        let mut take = |result: &Value| match missing.get_mut(&digest(result)) {
            Some(count @ 1..) => *count -= 1,
            _ => panic!("a wrong or repeated result: {result}"),
        };
        let mut latest = BTreeMap::new();
        kcat::for_each_line(self.kafka, topic, |line| {
            let result: Value = serde_json::from_slice(line).expect("a result is JSON");
            let is_of_closers = result["auction"] == CLOSER || result["bidder"] == CLOSER;
            match self.query {
                Query::Q4 => drop(latest.insert(result["id"].as_u64(), result)),
                // Contenders differ in whether the last windows of all are closed.
                Query::Q5 | Query::Q7 | Query::Q11 if is_of_closers => {}
                _ => take(&result),
            }
        });
        latest.values().for_each(take);
        assert_eq!(missing.values().sum::<usize>(), 0, "results are missing");
    }
}

/// The same for any order of fields and any spelling of a number.
fn digest(result: &Value) -> u64 {
    let fields = result.as_object().expect("a result is an object").iter();
    let of_field = |(name, value): (&String, &Value)| {
        let mut hasher = DefaultHasher::new();
        (name, value.as_f64().map(f64::to_bits), value.as_str()).hash(&mut hasher);
        hasher.finish()
    };
    fields.map(of_field).fold(0, u64::wrapping_add)
}
