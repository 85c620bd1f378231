//! Lookup tables, and `geo_distance`.

use kajaq::jq::{Filter, Output};
use kajaq_testcontainers::{Kafka, Record, wait_until};
use serde_json::json;

use super::row;
use crate::pipeline::harness::Job;

fn table(partitions: i32, rows: impl IntoIterator<Item = Record>) -> String {
    let topic = Kafka::shared().topic_with("table", partitions, &[("cleanup.policy", "compact")]);
    Kafka::shared().java().produce(&topic, &rows.into_iter().collect::<Vec<_>>());
    topic
}

#[test]
fn the_first_event_sees_the_last_row_of_a_large_table_and_a_null_key_sees_null() {
    let topic = Kafka::shared().topic_with("table", 3, &[("cleanup.policy", "compact")]);
    Kafka::shared()
        .kcat()
        .produce(&topic, (1..=100_000).map(|number| row(format!("k{number}"), number.to_string())));
    let job = Job::new(1).set("tables/big/topic", topic).query(r#"{found: lookup("big"; .key)}"#);
    job.feed_values(&[r#"{"key":"k100000"}"#, r#"{"key":null}"#, r#"{"key":"k0"}"#]);
    job.run(0).assert_logged("100000 rows");
    assert_eq!(job.values(), [r#"{"found":100000}"#, r#"{"found":null}"#, r#"{"found":null}"#]);

    job.set("tables/big/memory_limit", "1MB").run(1).assert_logged("raise tables.big.memory_limit");
}

#[test]
fn a_table_and_its_index_follow_their_topic() {
    let shop = |id: i32, state: &str| {
        row(format!(r#"{{"id": {id}}}"#), format!(r#"{{"n":{id},"state":"{state}"}}"#))
    };
    let topic = table(1, [shop(2, "VIC"), shop(1, "VIC"), shop(3, "NSW")]);
    let job = Job::new(1)
        .set("tables/shops", json!({"topic": topic, "key_format": "json", "indexes": ["state"]}))
        .query(r#"[lookup("shops"; {id: 1.0}).n, (lookup("shops"; "state"; "VIC") | map(.n))]"#);
    let running = job.start();
    job.feed_values(&["0"]);
    job.await_no_lag();
    assert_eq!(job.values(), ["[1,[1,2]]"]);

    job.kafka.java().produce(&topic, &[row(r#"{"id":1}"#, ""), shop(3, "VIC")]);
    wait_until("the changes to be seen", || {
        job.feed_values(&["0"]);
        job.values().pop().unwrap() == "[null,[2,3]]"
    });
    job.kafka.java().produce(&topic, &[row(r#"{"id":4}"#, "{")]);
    running.ends(1).assert_logged("offset 5: the value is not JSON");

    let job = job.set("errors/policy", "skip");
    job.run(0).assert_logged("skipped 1 bad row,");
}

#[test]
fn a_recreated_table_topic_replaces_the_rows_whatever_its_partition_count() {
    let rows = |round: i32| {
        (0..20).map(move |n| row(format!("{round}-{n}"), format!(r#"{{"all":1,"round":{round}}}"#)))
    };
    let topic = table(3, rows(0));
    let job = Job::new(1)
        .set("tables/t", json!({"topic": topic, "indexes": ["all"]}))
        .query(r#"lookup("t"; "all"; 1) | [length, (map(.round) | unique)]"#);
    let running = job.start();
    running.await_log("20 rows");
    for (round, partitions) in [(1, 3), (2, 1), (3, 4)] {
        job.kafka.admin().delete_topic(&topic);
        job.kafka.admin().create_topic(&topic, partitions, None, &[]);
        job.kafka.java().produce(&topic, &rows(round).collect::<Vec<_>>());
        wait_until("the table to hold only the new rows", || {
            job.feed_values(&["0"]);
            job.values().pop() == Some(format!("[20,[{round}]]"))
        });
    }
    running.stop();
}

#[test]
fn geo_distance_is_the_haversine_and_runs_on_the_plan() {
    let filter = Filter::compile("geo_distance(.[0]; .[1]; .[2]; .[3]; .[4])").unwrap();
    assert!(filter.explain().lines().all(|line| line.starts_with("plan ")));
    let distance = |arguments: &str| {
        let mut output = Output::new();
        filter
            .run(format!("[{arguments}]").as_bytes(), &mut output)
            .map_err(|error| error.to_string())?;
        Ok::<f64, String>(str::from_utf8(output.get(0).unwrap()).unwrap().parse().unwrap())
    };
    let between_cities =
        |unit| distance(&format!("-33.8688, 151.2093, -37.8136, 144.9631, {unit:?}"));
    assert!((between_cities("Kilometres").unwrap() - 713.42748).abs() < 1e-5);
    assert!((between_cities("MI").unwrap() - 713.42748 / 6371.0 * 3959.0).abs() < 1e-5);
    assert!(
        (distance(r#"90, 0, -90, 180, "km""#).unwrap() - 6371.0 * std::f64::consts::PI).abs()
            < 1e-6
    );
    assert!(between_cities("m").unwrap_err().contains("is not a unit of distance"));
    assert!(distance(r#"91, 0, 0, 0, "km""#).unwrap_err().contains("(91) is not a latitude"));
    assert!(distance(r#"0, 0, 0, null, "km""#).unwrap_err().contains("(null) is not a longitude"));
}
