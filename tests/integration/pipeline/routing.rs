//! A record that is routed to where it cannot be written is bad data.

use kajaq_testcontainers::unique;
use serde_json::{Value, json};

use super::harness::{Job, header, in_both_modes, side_by_side};

/// Feeds the numbers below `count` under each policy. `route` must misdirect those that are `bad`.
fn meets_each_policy(job: impl Fn() -> Job<'static> + Sync, route: Value, count: u32, bad: &[u32]) {
    let good: Vec<_> = (0..count).filter(|number| !bad.contains(number)).collect();
    side_by_side(&["stop", "skip", "dead_letter"], |policy| {
        let job = job().jq(route.clone()).set("errors/policy", policy);
        let dead = (policy == "dead_letter").then(|| job.kafka.topic("dead", 1));
        let job = job.set("errors/topic", dead.clone());
        job.feed_numbers(0..count);
        let kajaq = job.run(i32::from(policy == "stop"));
        let first = format!("{}[0] offset {}: ", job.from, bad[0]);

        if policy == "stop" {
            kajaq.assert_logged(&format!("error: {first}"));
            assert!(!kajaq.log().contains("skip"), "a hint must not lose records");
            if route.get("partition").is_some() {
                kajaq.assert_logged("kajaq topics alter");
            }
            assert_eq!(job.committed()[0].unwrap_or(0), i64::from(bad[0]));
            let mut numbers = job.numbers();
            if job.config["delivery"] == "at_least_once" {
                // Later results may be written before a refusal is known.
                numbers.retain(|number| *number < bad[0]);
            }
            return assert_eq!(numbers, (0..bad[0]).collect::<Vec<_>>());
        }
        kajaq.assert_logged(&first);
        assert_eq!((job.committed(), &job.numbers()), (vec![Some(count.into())], &good));
        if let Some(dead) = dead {
            let letters = job.kafka.kcat().consume(&dead);
            let offsets = letters.iter().map(|letter| header(letter, "kajaq.dead_letter.offset"));
            let mut offsets: Vec<u32> = offsets.map(|at| at.unwrap().parse().unwrap()).collect();
            offsets.sort_unstable();
            assert_eq!(offsets, bad);
        }
    });
}

/// Waiting for fifteen missing destinations takes this job three times its transaction timeout.
fn hurried() -> Job<'static> {
    let properties =
        json!({"transaction.timeout.ms": 2000, "topic.metadata.propagation.max.ms": 2500});
    Job::new(1).set("delivery", "exactly_once").set("output/kafka/properties", properties)
}

/// The thirty odd numbers below 60.
fn odd() -> Vec<u32> {
    (1..60).step_by(2).collect()
}

#[test]
fn many_missing_topics_among_good_records_meet_the_policy() {
    let topic = format!(r#"if . % 2 == 1 then "{}-\(. % 15)" else null end"#, unique("missing"));
    meets_each_policy(hurried, json!({"topic": topic}), 60, &odd());
}

#[test]
fn many_missing_topics_and_no_good_record_meet_the_policy() {
    let topic = format!(r#""{}-\(. % 15)""#, unique("missing"));
    meets_each_policy(hurried, json!({"topic": topic}), 30, &Vec::from_iter(0..30));
}

#[test]
fn many_missing_partitions_meet_the_policy() {
    let partition = "if . % 2 == 1 then 1 + . % 15 else 0 end";
    meets_each_policy(hurried, json!({"partition": partition}), 60, &odd());
}

fn is_bad_data(topic: &str) {
    in_both_modes(|mode| {
        let route = json!({"topic": format!("if . == 2 then {topic:?} else null end")});
        meets_each_policy(|| Job::new(1).set("delivery", mode), route, 5, &[2]);
    });
}

#[test]
fn a_record_routed_to_the_offsets_topic_is_bad_data() {
    is_bad_data("__consumer_offsets");
}

#[test]
fn a_record_routed_to_the_transaction_log_is_bad_data() {
    is_bad_data("__transaction_state");
}

#[test]
fn a_record_routed_to_an_illegal_name_is_bad_data() {
    is_bad_data("no such name!");
}
