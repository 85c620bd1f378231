//! What version 1 has stored in Kafka: changelogs, repartitioned records and commits.
//!
//! The fixture has each job after its first two records, with two more on their way through its
//! first repartition topic.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kajaq::client::{Admin, Commit, Config, TopicPartition};
use kajaq::mock::{Api, Broker, Fault};
use kajaq_testcontainers::{Kafka, Record};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::pipeline::harness::{Job, project_file, side_by_side};

const FIXTURE: &str = "tests/fixtures/state-1.json";
const JOBS: [&str; 7] = ["dedupe", "foreach", "windows", "sessions", "table", "tables", "streams"];

#[derive(Default, Deserialize, Serialize)]
struct Stored {
    /// By topic and offset, the key and the value in base64. Transaction markers leave gaps.
    topics: BTreeMap<String, BTreeMap<i64, [Option<String>; 2]>>,
    /// By group: the topic, offset and metadata of its commit.
    commits: BTreeMap<String, (String, i64, String)>,
}

fn input(phase: usize) -> [Record; 2] {
    let all = [
        [("a", "x", 1.0, 1000), ("b", "y", 2.0, 1200)],
        [("c", "x", 0.5, 1400), ("a", "y", 4.0, 1600)],
        [("d", "y", 8.0, 1700), ("z", "z", 0.0, 900_000)],
    ];
    let record =
        |(key, k, n, at)| Record::new(format!(r#"{{"k":"{k}","n":{n}}}"#)).key(key).timestamp(at);
    all[phase].map(record)
}

/// The job, and the last result of each key that the records after the first two must give.
fn job<'a>(kafka: &'a Kafka, name: &str) -> (Job<'a>, Value) {
    let job = Job::between(kafka, "in".into(), "out".into()).set("input/kafka/consumer_group", "g");
    let job = job.set("input/kafka/commit_period", "50ms").set("time/idle", "1h");
    let with = |job: Job<'a>, kind: &str, mut keys: Value, query: &str| {
        (keys["name"], keys["by"]) = ("s".into(), ".k".into());
        job.set("pipeline/processors", json!([{kind: keys}, {"jq": {"query": query}}]))
    };
    let join = |job: Job<'a>, mut keys: Value, query: &str| {
        for side in ["left", "right"] {
            (keys[side]["topic"], keys[side]["by"]) = ("in".into(), ".k".into());
        }
        (keys["addresses"], keys["consumer_group"]) = (kafka.bootstrap().into(), "g".into());
        (keys["name"], keys["commit_period"], keys["type"]) =
            ("s".into(), "50ms".into(), "left".into());
        job.set("input", json!({"join": keys})).query(query)
    };
    let fields = json!({
        "a": "count", "b": {"sum": ".n"}, "c": {"max": ".n"}, "d": {"first": ".n"},
        "e": {"list": ".n"}, "f": {"distinct": ".n"},
    });
    let all = "[.a, .b, .c, .d, .e, .f]";
    let only = |query: &str| json!({"processors": [{"jq": {"query": query}}]});
    match name {
        "dedupe" => (with(job, "dedupe", json!({"within": "1m"}), ".n"), json!({"z": 0})),
        "foreach" => (
            with(job, "foreach", json!({"update": "$state + .n", "ttl": "1h"}), "."),
            json!({"x": 1.5, "y": 14, "z": 0}),
        ),
        "windows" => (
            with(job, "aggregate", json!({"window": {"size": "10s"}, "fields": fields}), all),
            json!({"x": [2, 1.5, 1, 1, [1, 0.5], [0.5, 1]], "y": [3, 14, 8, 2, [2, 4, 8], [2, 4, 8]]}),
        ),
        "sessions" => (
            with(
                job,
                "aggregate",
                json!({"window": {"gap": "1s"}, "fields": fields}),
                "[.window[], .b]",
            ),
            json!({"x": [1000, 1400, 1.5], "y": [1200, 1700, 14]}),
        ),
        "table" => (
            with(
                job.set("input/kafka/table", true),
                "aggregate",
                json!({"fields": fields}),
                "[.b, .c, .f]",
            ),
            json!({"x": [0.5, 0.5, [0.5]], "y": [14, 8, [2, 4, 8]], "z": [0, 0, [0]]}),
        ),
        "tables" => (
            join(job, json!({}), "[.right[].n]"),
            json!({"a": [4, 2, 8], "b": [4, 2, 8], "c": [0.5], "d": [4, 2, 8], "z": [0]}),
        ),
        _ => {
            let (left, right) = (only("select(.n == (0, 1, 2))"), only("select(.n == 4)"));
            let keys = json!({"within": "500ms", "left": left, "right": right});
            (join(job, keys, "[.left.n, .right.n]"), json!({"a": [1, null], "b": [2, 4]}))
        }
    }
}

fn start() -> (Broker, Kafka) {
    let broker = Broker::start().unwrap();
    ["in", "out"].into_iter().for_each(|topic| broker.create_topic(topic, 1).unwrap());
    let kafka = Kafka::external(&broker.bootstrap());
    (broker, kafka)
}

#[tokio::main(flavor = "current_thread")]
async fn with_admin<T>(broker: &Broker, work: impl AsyncFnOnce(Admin) -> T) -> T {
    work(Admin::connect(&Config::new(&broker.bootstrap())).await.unwrap()).await
}

#[test]
fn a_pipeline_goes_on_from_what_version_1_has_stored() {
    let fixture: BTreeMap<String, Stored> =
        serde_json::from_slice(&std::fs::read(project_file(FIXTURE)).unwrap()).unwrap();
    side_by_side(&JOBS, |name| {
        let ((broker, kafka), stored) = (start(), &fixture[name]);
        let decode = |text: &Option<String>| text.as_ref().map(|it| STANDARD.decode(it).unwrap());
        for (topic, records) in &stored.topics {
            let is_changelog = topic.ends_with("changelog");
            let configs = match is_changelog {
                true => &[("cleanup.policy", "compact")][..],
                false => &[("retention.ms", "-1")],
            };
            let new = configs
                .iter()
                .fold(kajaq::client::NewTopic::new(topic).partitions(1), |new, it| {
                    new.config(it.0, it.1)
                });
            with_admin(&broker, async |admin| admin.create_topic(&new).await.unwrap());
            // In place of a marker goes something that changes nothing: a repeat, or an empty frame.
            let record = |offset: i64| {
                let (at, [key, value]) = records.range(..=offset).next_back().unwrap();
                let value =
                    if *at == offset || is_changelog { decode(value) } else { Some(vec![1]) };
                Record { key: decode(key), value, ..Record::tombstone() }
            };
            let end = records.keys().last().unwrap() + 1;
            kafka.java().produce(topic, &Vec::from_iter((0..=end).map(record)));
        }
        for (group, (topic, offset, metadata)) in &stored.commits {
            let commit =
                Commit::new(TopicPartition::new(&**topic, 0), *offset).with_metadata(metadata);
            with_admin(&broker, async |admin| {
                admin.set_group_offsets(group, &[commit]).await.unwrap()
            });
        }
        let (job, expected) = job(&kafka, name);
        job.feed(&[0, 1, 2].map(input).concat());
        job.run(0);
        let result =
            |it: Record| (it.key_text().to_owned(), serde_json::from_str(it.text()).unwrap());
        assert_eq!(Value::Object(job.results().into_iter().map(result).collect()), expected);
    });
}

fn capture(broker: &Broker, kafka: &Kafka) -> Stored {
    let mut stored = Stored::default();
    for topic in kafka.admin().topics().into_iter().filter(|topic| topic.starts_with("g-")) {
        let record = |it: Record| {
            (it.offset, [it.key, it.value].map(|part| part.map(|it| STANDARD.encode(it))))
        };
        stored
            .topics
            .insert(topic.clone(), kafka.kcat().consume(&topic).into_iter().map(record).collect());
    }
    for group in ["g", "g-s", "g-s-results"] {
        for it in with_admin(broker, async |admin| admin.group_offsets(group).await.unwrap()) {
            let commit = (it.partition().topic().to_owned(), it.offset(), it.metadata().to_owned());
            stored.commits.insert(group.to_owned(), commit);
        }
    }
    stored
}

#[test]
#[ignore = "writes the fixture of a new version, and refuses to replace one"]
fn write_the_fixture() {
    let fixture = JOBS.map(|name| {
        let (broker, kafka) = start();
        let _untrimmed =
            broker.inject(Fault::error("POLICY_VIOLATION").api(Api::DeleteRecords).always());
        let [mut stored, later] = [0, 1].map(|phase| {
            let (job, _) = job(&kafka, name);
            job.feed(&input(phase));
            job.run(0);
            capture(&broker, &kafka)
        });
        let is_first_stage = |name: &String| {
            ["g", "g-s-repartition", "g-s-rows-changelog", "g-s-left-changelog"].contains(&&**name)
        };
        stored.topics.extend(later.topics.into_iter().filter(|(name, _)| is_first_stage(name)));
        stored.commits.extend(later.commits.into_iter().filter(|(name, _)| is_first_stage(name)));
        (name, stored)
    });
    let file = std::fs::File::create_new(project_file(FIXTURE)).unwrap();
    serde_json::to_writer_pretty(file, &BTreeMap::from(fixture)).unwrap();
}
