//! The MongoDB output, on a real server, as PyMongo sees it.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use kajaq_testcontainers::{MongoDb, Record, unique, wait_until};
use serde_json::{Value, json};

use super::row;
use crate::pipeline::harness::{Job, header};

static SHARED: LazyLock<MongoDb> = LazyLock::new(MongoDb::start);

/// A job whose `to` names its collection.
fn job(server: &MongoDb) -> Job<'static> {
    let job = Job { to: unique("rows"), ..Job::new(1) };
    let output = json!({"mongodb": {"url": server.url(), "database": "test", "collection": job.to, "key_format": "json"}});
    job.set("output", output)
}

fn stored(server: &MongoDb, job: &Job<'_>) -> Value {
    server.documents("test", &job.to).into()
}

fn add_unique_index(server: &MongoDb, job: &Job<'_>) {
    let index = r#"{"name":"email","key":{"email":1},"unique":true}"#;
    server.command("test", &format!(r#"{{"createIndexes":"{}","indexes":[{index}]}}"#, job.to));
}

fn user(key: usize, email: impl Into<Value>) -> Record {
    row(key.to_string(), json!({"email": email.into()}).to_string())
}

/// Changes that pass a few addresses from key to key, and are valid only in their order.
fn handovers(
    emails: &mut [Option<u8>; 8],
    random: &mut fastrand::Rng,
    count: usize,
) -> Vec<Record> {
    let change = |_| {
        let (key, email) = (random.usize(..emails.len()), random.u8(..10));
        let free = (email..).find(|it| !emails.contains(&Some(*it)));
        emails[key] = free.filter(|_| random.u8(..200) > 0);
        emails[key].map_or_else(|| row(key.to_string(), ""), |email| user(key, email))
    };
    (0..count).map(change).collect()
}

fn users(emails: &[Option<u8>]) -> Value {
    let user = |(key, email): (usize, &Option<u8>)| Some(json!({"_id": key, "email": (*email)?}));
    emails.iter().enumerate().filter_map(user).collect()
}

#[test]
#[ignore = "long: run by .ci/cdc"]
fn long_what_a_unique_index_takes_in_order_is_stored_even_twice() {
    let mut job = job(&SHARED);
    add_unique_index(&SHARED, &job);
    job.feed(&[user(1, "x"), user(2, "y")]);
    job.run(0);
    for (changes, [one, two]) in [
        ([user(1, "z"), user(2, "x"), user(1, "z")], ["z", "x"]),
        ([user(1, "spare"), user(2, "z"), user(1, "x")], ["x", "z"]),
    ] {
        job.feed(&changes);
        job.run(0);
        assert_eq!(
            stored(&SHARED, &job),
            json!([{"_id": 1, "email": one}, {"_id": 2, "email": two}])
        );
    }
    // All of it again, over its own results.
    job = job.set("input/kafka/consumer_group", unique("again"));
    job.run(0);
    job.feed(&[user(3, "x"), user(4, "w")]);
    job.run(1).assert_logged("offset 8: MongoDB refused it");
    let emails =
        json!([{"_id": 1, "email": "x"}, {"_id": 2, "email": "z"}, {"_id": 4, "email": "w"}]);
    assert_eq!(stored(&SHARED, &job), emails);
}

#[test]
#[ignore = "long: run by .ci/cdc"]
fn long_a_shutdown_during_a_login_is_an_outage_and_a_wrong_password_is_not() {
    let server = MongoDb::start();
    server.command("admin", r#"{"createUser":"me","pwd":"right","roles":["root"]}"#);
    let url = |password: &str| format!("mongodb://me:{password}@{}", server.address());
    let job = job(&server).set("output/mongodb/url", url("right"));
    for code in [91, 189, 11600] {
        let data = json!({"failCommands": ["saslContinue"], "errorCode": code});
        let fail =
            format!(r#"{{"configureFailPoint":"failCommand","mode":{{"times":2}},"data":{data}}}"#);
        server.command("admin", &fail);
        job.feed(&[row(code.to_string(), "{}")]);
        job.run(0).assert_logged(&format!("(code {code})"));
    }
    assert_eq!(stored(&server, &job), json!([{"_id": 91}, {"_id": 189}, {"_id": 11600}]));
    let refused = job.set("output/mongodb/url", url("hunter2")).run(1);
    refused.assert_logged("Authentication failed");
    assert!(!refused.log().contains("hunter2"));
}

#[test]
#[ignore = "long: run by .ci/cdc"]
fn long_a_failover_loses_nothing_and_refuses_nothing() {
    let mut members = MongoDb::replica_set(3);
    let hosts: Vec<_> = members.iter().map(MongoDb::address).collect();
    let url = format!("mongodb://me:right@{}/?replicaSet=set", hosts.join(","));
    let job = job(&members[0]).set("output/mongodb/url", url);
    let first = &members[MongoDb::primary(&members)];
    first.command("admin", r#"{"createUser":"me","pwd":"right","roles":["root"]}"#);
    add_unique_index(first, &job);
    let (mut emails, mut random) = ([None; 8], fastrand::Rng::with_seed(7));
    let running = job.start();
    for is_crash in [true, false] {
        job.feed(&handovers(&mut emails, &mut random, 500));
        job.await_no_lag();
        // The primary applies a command and then waits for a majority, which it never gets.
        let primary = MongoDb::primary(&members);
        let hold = |members: &[MongoDb], mode: &str| {
            let command = format!(r#"{{"configureFailPoint":"stopReplProducer","mode":"{mode}"}}"#);
            for other in (0..3).filter(|other| *other != primary) {
                members[other].command("admin", &command);
            }
        };
        hold(&members, "alwaysOn");
        let (before, committed) = (stored(&members[primary], &job), job.committed());
        job.feed(&handovers(&mut emails, &mut random, 500));
        wait_until("a write to reach the primary", || stored(&members[primary], &job) != before);
        assert_eq!(job.committed(), committed);
        if is_crash {
            members[primary].kill();
        } else {
            members[primary].command("admin", r#"{"replSetStepDown":30,"force":true}"#);
        }
        hold(&members, "off");
        job.await_no_lag();
        assert_eq!(stored(&members[MongoDb::primary(&members)], &job), users(&emails));
        if is_crash {
            members[primary].resume();
            wait_until("the old primary to rejoin", || {
                members[primary].command("admin", r#"{"hello":1}"#)["secondary"] == true
            });
        }
    }
    running.stop().assert_logged("cannot write to MongoDB, and will try again");
}

#[test]
#[ignore = "long: run by .ci/cdc"]
fn long_a_key_written_twice_is_one_document_and_a_tombstone_removes_it() {
    let job = job(&SHARED);
    job.feed(&[row(r#"{"_id":28}"#, r#"{"a":1}"#), row(r#"{"_id":28}"#, r#"{"b":2}"#)]);
    job.run(0);
    assert_eq!(stored(&SHARED, &job), json!([{"_id": 28, "b": 2}]));
    job.feed(&[row("28.0", r#"{"c":3}"#), row(r#"{"_id":28}"#, "")]);
    job.run(0);
    assert_eq!(stored(&SHARED, &job), json!([]));
}

#[test]
#[ignore = "long: run by .ci/cdc"]
fn long_order_per_key_holds_across_pieces_and_threads() {
    let job = job(&SHARED).set("pipeline/threads", 4).set("input/kafka/max_batch_count", 170);
    let (mut random, mut expected) =
        (fastrand::Rng::with_seed(6), std::collections::BTreeMap::new());
    let changes = (0..10_000).map(|step| {
        let (key, is_delete) = (random.u8(..100), random.u8(..3) == 0);
        expected.insert(key, (!is_delete).then(|| json!({"_id": key, "step": step})));
        row(
            key.to_string(),
            if is_delete { String::new() } else { json!({"step": step}).to_string() },
        )
    });
    job.feed(&changes.collect::<Vec<_>>());
    job.run(0);
    assert_eq!(stored(&SHARED, &job), expected.into_values().flatten().collect::<Value>());
}

#[test]
#[ignore = "long: run by .ci/cdc"]
fn long_keys_and_values_are_data_and_numbers_keep_their_digits() {
    let job = job(&SHARED).set("errors/policy", "skip");
    let numbers = r#"{"long":9223372036854775807,"huge":9223372036854775808,"double":0.1,"exact":0.12345678901234567890}"#;
    let operators = r#"{"$set":{"admin":true},"a.b":"$a","n":{"$inc":1}}"#;
    job.feed(&[row("1", numbers), row("2", r#"{"kept":true}"#), row("3", operators)]);
    job.run(0);
    job.feed(&[row(r#"{"$ne":null}"#, ""), row(r#"{"_id":{"$gt":0}}"#, r#"{"stolen":true}"#)]);
    job.feed(&[row(r#"{"a":[{"$b":1}]}"#, "{}")]);
    job.run(0).assert_logged("3 failed");
    let expected = json!([
        {"_id": 1, "long": i64::MAX, "huge": {"$numberDecimal": "9223372036854775808"}, "double": 0.1,
         "exact": {"$numberDecimal": "0.12345678901234567890"}},
        {"_id": 2, "kept": true},
        {"_id": 3, "$set": {"admin": true}, "a.b": "$a", "n": {"$inc": 1}},
    ]);
    assert_eq!(stored(&SHARED, &job), expected);
}

#[test]
#[ignore = "long: run by .ci/cdc"]
fn long_a_refused_document_meets_the_policy_and_the_one_before_it_stands() {
    let job = job(&SHARED);
    SHARED
        .command("test", &format!(r#"{{"create":"{}","validator":{{"n":{{"$gt":0}}}}}}"#, job.to));
    let deep = format!("{}1{}", r#"{"n":"#.repeat(200), "}".repeat(200));
    let values = [r#"{"n":1}"#, r#"{"n":-1}"#, "[]", r#"{"_id":2,"n":1}"#, &deep];
    job.feed(&values.map(|value| row("1", value)));
    job.run(1).assert_logged("offset 1: MongoDB refused it");
    assert_eq!(job.committed(), [Some(1)]);

    let letters = job.kafka.topic("letters", 1);
    let job = job.dead_letters(&letters);
    job.run(0);
    assert_eq!(stored(&SHARED, &job), json!([{"_id": 1, "n": 1}]));
    let letters = job.kafka.kcat().consume(&letters);
    assert_eq!(letters.len(), 4);
    for (letter, words) in
        letters.iter().zip(["validation", "not an object", "not the record's key", "nested deeper"])
    {
        assert!(header(letter, "kajaq.dead_letter.error").unwrap().contains(words), "{letter:?}");
    }
}

#[test]
#[ignore = "long: run by .ci/cdc"]
fn long_a_document_that_an_index_cannot_take_is_bad_data() {
    let job = job(&SHARED).set("errors/policy", "skip");
    let keys = [
        r#"{"by":1,"text":"text"}"#,
        r#"{"hash":"hashed"}"#,
        r#"{"flat":"2d"}"#,
        r#"{"round":"2dsphere"}"#,
        r#"{"left":1,"right":1}"#,
        r#"{"list.0":1}"#,
        r#"{"kind":1,"wild.$**":1}"#,
    ];
    for (name, key) in keys.iter().enumerate() {
        let index = format!(r#"{{"name":"{name}","key":{key}}}"#);
        SHARED.command("test", &format!(r#"{{"createIndexes":"{}","indexes":[{index}]}}"#, job.to));
    }
    let refused = [
        r#"{"text":"a","language":"xx"}"#,
        r#"{"text":"a","language":null}"#,
        r#"{"text":"a","by":[1,2]}"#,
        r#"{"hash":[1]}"#,
        r#"{"flat":[1]}"#,
        r#"{"flat":[1,"b"]}"#,
        r#"{"flat":[500,500]}"#,
        r#"{"flat":[[1,2],5]}"#,
        r#"{"round":"a"}"#,
        r#"{"left":[1],"right":[1]}"#,
        r#"{"list":[{"0":1}]}"#,
        r#"{"kind":[],"wild":[]}"#,
    ];
    let values = refused.iter().chain(&["{}"]).enumerate();
    job.feed(&Vec::from_iter(values.map(|(key, value)| row(key.to_string(), *value))));
    job.run(0).assert_logged("12 failed");
    assert_eq!(stored(&SHARED, &job), json!([{"_id": 12}]));
}

#[test]
#[ignore = "long: run by .ci/cdc"]
fn long_an_overloaded_server_is_waited_for() {
    let server = MongoDb::start();
    let job = job(&server);
    for code in [365, 402, 462] {
        let data = json!({"failCommands": ["update"], "errorCode": code});
        let fail =
            format!(r#"{{"configureFailPoint":"failCommand","mode":{{"times":4}},"data":{data}}}"#);
        server.command("admin", &fail);
        job.feed(&[row(code.to_string(), "{}")]);
        job.run(0).assert_logged(&format!("(code {code})"));
    }
    assert_eq!(stored(&server, &job), json!([{"_id": 365}, {"_id": 402}, {"_id": 462}]));
}

#[test]
#[ignore = "long: run by .ci/cdc"]
fn long_a_minute_without_the_server_commits_nothing_and_loses_nothing() {
    let mut server = MongoDb::start();
    let job = job(&server);
    let letters = job.kafka.topic("letters", 1);
    let job = job.dead_letters(&letters);
    let running = job.start();
    job.feed(&[row("1", "{}")]);
    job.await_no_lag();

    server.stop();
    let stopped = Instant::now();
    job.feed(&[row("2", "{}"), row("1", "")]);
    running.await_log("cannot write to MongoDB, and will try again");
    wait_until("a minute to pass", || stopped.elapsed() > Duration::from_secs(60));
    assert_eq!(job.committed(), [Some(1)]);
    server.resume();
    job.await_no_lag();
    running.stop();
    assert_eq!(stored(&server, &job), json!([{"_id": 2}]));
    assert_eq!(job.kafka.admin().end_offsets(&letters), [0]);
}
