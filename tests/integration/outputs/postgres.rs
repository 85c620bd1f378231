//! What arrives is read back with psql.

use std::sync::{Arc, Mutex, Weak};

use kajaq_testcontainers::{Certificates, Postgres, Record, unique, wait_until};
use serde_json::{Value, json};

use super::*;
use crate::pipeline::harness::{project_file, side_by_side};

/// One server for as long as any test has it.
pub(super) fn shared() -> Arc<Postgres> {
    static SERVER: Mutex<Weak<Postgres>> = Mutex::new(Weak::new());
    let mut server = SERVER.lock().unwrap();
    let postgres = server.upgrade().unwrap_or_else(|| Arc::new(Postgres::start()));
    *server = Arc::downgrade(&postgres);
    postgres
}

/// A job that writes to a new table with these columns, and that table's name.
fn writing(postgres: &Postgres, partitions: i32, columns: &str) -> (Job<'static>, String) {
    let table = unique("t").replace('-', "_");
    postgres.run(&format!("CREATE TABLE {table} ({columns})"));
    let output = json!({"postgres": {"url": postgres.url(), "table": table}});
    (job(partitions).set("output", output), table)
}

/// The events of a table that has `place serial` and `n`, as they were appended.
fn events(postgres: &Postgres, table: &str) -> Vec<u64> {
    let rows = postgres.run(&format!("SELECT n FROM {table} ORDER BY place"));
    rows.lines().map(|n| n.parse().unwrap()).collect()
}

#[track_caller]
fn assert_each_once(postgres: &Postgres, table: &str, count: u64) {
    let events = events(postgres, table);
    assert_eq!(events.len() as u64, count);
    assert_all_in_order(events, count);
}

fn forget_commits(job: &Job<'_>) {
    wait_until("the group to be empty", || {
        job.kafka.admin().group(&job.group).is_none_or(|it| it.members.is_empty())
    });
    job.kafka.admin().commit(&job.group, &job.from, 0, 0);
}

#[test]
fn fields_get_the_types_of_their_columns_and_stay_data() {
    let postgres = shared();
    let columns = r#"id bigint PRIMARY KEY, "a""; --" text, price numeric, whole int, paid boolean,
        at timestamptz, tags text[], grid int[], raw bytea, doc jsonb, short varchar(3),
        origin text DEFAULT 'none', twice bigint GENERATED ALWAYS AS (id * 2) STORED"#;
    let text = "'); DROP TABLE x; --\t\\N\n\\.\r\n\"é😀";
    let full = format!(
        r#"{{"id":1,"a\"; --":{},"price":12345678901234567890.10,"whole":2.0e1,"paid":true,
        "at":"2026-01-02T03:04:05+01:00","tags":["a,\"b\\",null,"NULL"],"grid":[[1,2],[3,4]],
        "raw":"AP8=","doc":"text","short":"abc","origin":null,"twice":0}}"#,
        json!(text)
    );
    side_by_side(&["append", "upsert"], |mode| {
        let (job, table) = writing(&postgres, 1, columns);
        let (dead, key) = (job.to.clone(), (mode == "upsert").then_some("id"));
        let job = job.set("output/postgres/primary_key", key).dead_letters(&dead);
        let bad = [
            (r#"{"id":3,"short":"abcd"}"#, "value too long"),
            (r#"{"id":4,"whole":1.5}"#, r#"1.5 is not an integer, as the column "whole" needs"#),
            (r#"{"id":5,"at":"never"}"#, "invalid input syntax"),
            (r#"{"id":6,"other":1}"#, r#"has no column "other""#),
            (r#"{"id":7,"short":"\u0000"}"#, "PostgreSQL refused it"),
            ("[8]", "is not an object"),
        ];
        job.feed_values(
            &[&[&*full][..], &bad.map(|it| it.0), &[r#"{"id":2,"doc":{"a":[1]}}"#]].concat(),
        );
        job.run(0);
        let query = format!(
            "SET TIME ZONE UTC; SELECT to_jsonb(t) || jsonb_build_object('price', price::text) FROM {table} t ORDER BY id"
        );
        let rows = postgres.run(&query);
        let rows: Vec<Value> = rows.lines().map(|row| serde_json::from_str(row).unwrap()).collect();
        let expected = json!({
            "id": 1, "a\"; --": text, "price": "12345678901234567890.10", "whole": 20, "paid": true,
            "at": "2026-01-02T02:04:05+00:00", "tags": ["a,\"b\\", null, "NULL"], "grid": [[1, 2], [3, 4]],
            "raw": "\\x00ff", "doc": "text", "short": "abc", "origin": null, "twice": 2,
        });
        assert_eq!((rows.len(), &rows[0]), (2, &expected));
        assert_eq!((&rows[1]["origin"], &rows[1]["doc"]), (&json!("none"), &json!({"a": [1]})));
        let letters = dead_letters(&job, &dead);
        assert_eq!(letters.len(), bad.len(), "{letters:?}");
        letters
            .iter()
            .zip(bad)
            .for_each(|((_, why), (_, cause))| assert!(why.contains(cause), "{why}"));
    });
}

#[test]
fn the_example_keeps_the_last_good_row_of_each_key() {
    let (postgres, job) = (shared(), job(1));
    let example = std::fs::read_to_string(project_file("examples/postgres.yaml")).unwrap();
    postgres.run(example.lines().find_map(|line| line.strip_prefix("#   ")).unwrap());
    let order = |id: &str, total: i32| Record::new(json!({"total": total}).to_string()).key(id);
    let delete = |id: &str| Record::tombstone().key(id);
    job.feed(&[
        order("1", 1),
        order("1", 2),
        order("2", 3),
        delete("02"),
        order("3", 4),
        delete("3"),
    ]);
    job.feed(&[order("3", 5), order("4", 6), order("4", -1), order("1", 7)]);
    let mut example = job.example("postgres");
    let kajaq =
        Kajaq::spawn(example.arg("--until-end").env("POSTGRES_URL", postgres.url())).ends(1);
    kajaq.assert_logged("offset 8: PostgreSQL refused it: new row");
    assert_eq!(postgres.run("SELECT id, total FROM orders ORDER BY id"), "1|2\n3|5\n4|6\n");
    postgres.run("ALTER TABLE orders DROP CONSTRAINT orders_total_check");
    Kajaq::spawn(&mut example).ends(0);
    assert_eq!(postgres.run("SELECT id, total FROM orders ORDER BY id"), "1|7\n3|5\n4|-1\n");
}

#[test]
fn a_whole_value_goes_to_one_column_under_a_key_of_several() {
    let postgres = shared();
    let (job, table) = writing(&postgres, 1, "day date, id int, body jsonb, PRIMARY KEY (day, id)");
    let job = job.set("output/postgres/primary_key", json!(["day", "id"]));
    let job = job.set("output/postgres/column", "body");
    let key = |id: u32| json!({"day": "2026-01-02", "id": id}).to_string();
    let row = |id, value: &str| Record::new(value).key(key(id));
    job.feed(&[row(1, "1"), row(2, "2"), row(1, r#"{"a": 1}"#), Record::tombstone().key(key(2))]);
    job.run(0);
    assert_eq!(postgres.run(&format!("TABLE {table}")), "2026-01-02|1|{\"a\": 1}\n");
}

#[test]
fn a_key_that_is_an_object_of_the_one_column_names_its_row() {
    let postgres = shared();
    let (job, table) = writing(&postgres, 1, "id text PRIMARY KEY, n int");
    let job = job.set("output/postgres/primary_key", "id");
    job.feed(&[
        Record::new(r#"{"id":"a","n":1}"#).key(r#"{"id":"a"}"#),
        Record::new(r#"{"n":2}"#).key(r#"{"id":"b"}"#),
        Record::new(r#"{"n":3}"#).key(r#"{"id":"b","part":1}"#),
        Record::tombstone().key(r#"{"id":"a"}"#),
    ]);
    job.run(0);
    let rows = postgres.run(&format!("TABLE {table} ORDER BY n"));
    assert_eq!(Vec::from_iter(rows.lines()), ["b|2", r#"{"id":"b","part":1}|3"#]);
}

#[test]
fn a_column_that_is_widened_while_it_runs_takes_the_wider_values() {
    let postgres = shared();
    let (job, table) = writing(&postgres, 1, "id int PRIMARY KEY, price numeric(4, 1)");
    let job = job.set("output/postgres/primary_key", "id");
    let kajaq = job.start();
    let write = || {
        job.feed_values(&[r#"{"id":1,"price":1.234}"#]);
        job.await_no_lag();
        postgres.run(&format!("SELECT price FROM {table}"))
    };
    assert_eq!(write(), "1.2\n");
    postgres.run(&format!("ALTER TABLE {table} ALTER price TYPE numeric(6, 3)"));
    wait_until("all places to be written", || write() == "1.234\n");
    kajaq.stop();
}

#[test]
fn an_unknown_field_needs_no_third_connection_and_is_not_rejected_during_an_outage() {
    let mut postgres = Postgres::start();
    let (job, table) = writing(&postgres, 1, "n int");
    postgres.run(&format!("CREATE USER app CONNECTION LIMIT 2; GRANT INSERT ON {table} TO app"));
    let (dead, url) = (job.to.clone(), postgres.url().replace("postgres@", "app@"));
    let job = job.set("output/postgres/url", url).dead_letters(&dead);
    let kajaq = job.start();
    wait_until("the table to be read again", || {
        job.feed_values(&[r#"{"n":0}"#]);
        job.await_no_lag();
        postgres.run("SELECT count(*) FROM pg_stat_activity WHERE usename = 'app'") == "2\n"
    });
    job.feed_values(&[r#"{"n":1,"other":true}"#]);
    job.await_no_lag();

    postgres.run(&format!("ALTER TABLE {table} ADD note text"));
    postgres.crash();
    job.feed_values(&[r#"{"n":2,"note":"new"}"#]);
    kajaq.await_log("cannot write to PostgreSQL, and will try again");
    postgres.resume();
    job.await_no_lag();
    kajaq.stop();
    assert_eq!(postgres.run(&format!("SELECT n, note FROM {table} WHERE n > 0")), "2|new\n");
    assert_eq!(dead_letters(&job, &dead).len(), 1);
}

#[test]
fn a_sequence_that_runs_out_stops_the_pipeline_whatever_the_policy() {
    let postgres = shared();
    let columns = "place int GENERATED BY DEFAULT AS IDENTITY (MAXVALUE 2), n int";
    let (job, table) = writing(&postgres, 1, columns);
    let job = job.set("errors/policy", "skip");
    feed_events(&job, 0..5);
    job.run(1).assert_logged("reached maximum value of sequence");
    assert!(committed(&job) <= events(&postgres, &table).len() as u64);
}

#[test]
fn an_append_happens_once_through_kills_and_a_crash_of_the_server() {
    let mut postgres = Postgres::start();
    let (job, table) = writing(&postgres, 3, "place serial, n int");
    let job = job.set("delivery", "exactly_once").set("input/kafka/commit_period", "1h");
    let job = job.set("input/kafka/max_batch_count", 10);
    for round in 0..3 {
        feed_events(&job, round * 1000..round * 1000 + 1000);
        let has_more = || events(&postgres, &table).len() as u64 > round * 1000;
        kill_when(job.start(), "more rows", has_more);
    }
    assert_eq!(committed(&job), 0);
    let job = job.set("input/kafka/commit_period", "100ms");
    let kajaq = job.start();
    job.await_no_lag();
    postgres.crash();
    feed_events(&job, 3000..4000);
    kajaq.await_log("cannot write to PostgreSQL, and will try again");
    assert_eq!(committed(&job), 3000);
    postgres.resume();
    job.await_no_lag();
    kajaq.stop();
    assert_each_once(&postgres, &table, 4000);
}

#[test]
fn a_process_that_was_frozen_in_a_transaction_adds_nothing_when_it_wakes() {
    let postgres = shared();
    let (job, table) = writing(&postgres, 1, "place serial, n int");
    // It holds up the first process alone, after its rows are sent and before its offset is.
    postgres.run(&format!(
        "CREATE TABLE {table}_gate ();
         CREATE FUNCTION {table}_wait() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             WHILE current_setting('application_name') = '{table}' AND NOT EXISTS (TABLE {table}_gate)
             LOOP PERFORM pg_sleep(0.02); END LOOP; RETURN NULL; END $$;
         CREATE TRIGGER wait AFTER INSERT ON {table} EXECUTE FUNCTION {table}_wait()"
    ));
    let sessions = |condition: &str| {
        let own =
            format!("SELECT count(*) FROM pg_stat_activity WHERE application_name = '{table}'");
        postgres.run(&format!("{own} AND {condition}"))
    };
    let job = job.set("delivery", "exactly_once");
    let mut config = job.config.clone();
    config["output"]["postgres"]["url"] =
        format!("{}?application_name={table}", postgres.url()).into();
    config["input"]["kafka"]["properties"]["heartbeat.interval.ms"] = 100_000.into();
    config["input"]["kafka"]["properties"]["session.timeout.ms"] = 300_000.into();
    config["input"]["kafka"]["commit_period"] = "1h".into();
    feed_events(&job, 0..100);
    let mut stale = Kajaq::run(config, &[]);
    wait_until("its rows to be sent", || sessions("wait_event = 'PgSleep'") == "1\n");
    stale.process.signal("STOP");
    job.run(0);
    postgres.run(&format!("INSERT INTO {table}_gate DEFAULT VALUES"));
    stale.process.signal("CONT");
    stale.await_log("was in the table up to offset 100");
    wait_until("its transaction to end", || sessions("state <> 'idle'") == "0\n");
    assert_each_once(&postgres, &table, 100);
}

#[test]
fn the_offsets_in_the_database_decide_what_is_written() {
    let postgres = shared();
    let (job, table) = writing(&postgres, 1, "place serial, n int CHECK (n <> 4)");
    let dead = job.to.clone();
    let job = job.set("delivery", "exactly_once").set("output/postgres/offsets_table", "offsets_1");
    let job = job.set("input/kafka/instance_id", Value::Null).dead_letters(&dead);
    let fixture = std::fs::read_to_string(project_file("tests/fixtures/postgres-offsets-1.sql"));
    let (group, topic, fixture) = (&job.group, &job.from, fixture.unwrap());
    postgres.run(&format!(
        "\\set group {group}\n\\set target public.{table}\n\\set topic {topic}\n{fixture}"
    ));
    feed_events(&job, 0..6);
    job.run(0);
    assert_eq!(events(&postgres, &table), [3, 5]);

    // A dead letter that a crash had kept from Kafka would be written now.
    forget_commits(&job);
    job.run(0);
    assert_eq!(events(&postgres, &table), [3, 5]);
    let offsets = Vec::from_iter(dead_letters(&job, &dead).into_iter().map(|(offset, _)| offset));
    assert!(offsets.starts_with(&[1]) && offsets.ends_with(&[4, 4]), "{offsets:?}");

    // As after a restore from a backup.
    postgres.run("UPDATE offsets_1 SET next_offset = 4");
    feed_events(&job, 6..7);
    job.run(1).assert_logged("up to offset 4, but the group");

    let admin = job.kafka.admin();
    admin.delete_topic(&job.from);
    admin.create_topic(&job.from, 1, None, &[]);
    feed_events(&job, 10..12);
    job.run(0);
    assert_eq!(events(&postgres, &table), [3, 5, 10, 11]);
}

#[test]
fn behind_state_it_upserts_at_least_once_and_finds_a_column_that_is_added() {
    let postgres = shared();
    let (job, table) = writing(&postgres, 2, "n int PRIMARY KEY");
    let job = job.set("output/postgres/primary_key", "n").set("delivery", "exactly_once");
    let job = job.set("pipeline/processors", Value::from([dedupe()]));
    assert!(
        refusal(&job.config).contains("cannot deliver exactly once behind a join or a stateful")
    );
    let job = job.set("delivery", "at_least_once");
    let totals = || postgres.run(&format!("SELECT count(*), sum(n) FROM {table}"));
    feed_events(&job, 0..50);
    kill_when(job.start(), "a commit", || committed(&job) == 50);
    let kajaq = job.start();
    feed_events(&job, 0..100);
    job.await_no_lag();
    assert_eq!(totals(), "100|4950\n");
    postgres.run(&format!("ALTER TABLE {table} ADD note text"));
    job.feed(&[Record::new(r#"{"n":100,"note":"new"}"#).key("0")]);
    job.await_no_lag();
    kajaq.stop();
    assert_eq!(postgres.run(&format!("SELECT note FROM {table} WHERE n = 100")), "new\n");
}

#[test]
fn tls_and_passwords_are_checked_and_what_is_missing_is_named() {
    let (mut postgres, certificates) = (Postgres::start(), Certificates::generate());
    postgres.run(
        "CREATE TABLE t (n int); CREATE USER app PASSWORD 'hunter2'; GRANT INSERT ON t TO app",
    );
    postgres.crash();
    postgres.write_file("server.crt", &certificates.read("broker.pem"));
    postgres.write_file("server.key", &certificates.read("broker.key"));
    postgres.write_file("postgresql.auto.conf", "ssl = on");
    let rules = "host all postgres 127.0.0.1/32 trust\nhostssl all app 127.0.0.1/32 scram-sha-256";
    postgres.write_file("pg_hba.conf", rules);
    postgres.resume();
    let input = certificates.path("input.jsonl");
    certificates.write("input.jsonl", r#"{"n":1}"#);
    for (password, authority, table, problem) in [
        ("hunter2", "ca.pem", "t", ""),
        ("hunter2", "other-ca.pem", "t", "PostgreSQL: TLS: "),
        ("hunter22", "ca.pem", "t", "password authentication failed"),
        ("hunter2", "ca.pem", r#""t; DROP TABLE t""#, "does not exist"),
    ] {
        let url = postgres.url().replace("postgres@", &format!("app:{password}@"));
        let url = url + "?sslmode=verify-full&channel_binding=require";
        let tls = json!({"root_cas_file": certificates.path(authority)});
        let output = json!({"postgres": {"url": url, "table": table, "tls": tls}});
        let config = json!({"input": {"file": {"path": input}}, "output": output});
        let log = Kajaq::run(config, &[]).ends(i32::from(!problem.is_empty())).log();
        assert!(log.contains(problem) && !log.contains("hunter2"), "{log}");
    }
    assert_eq!(postgres.run("TABLE t"), "1\n");

    certificates.write("password", "hunter2\r\n");
    let output = json!({"postgres": {
        "url": postgres.url().replace("postgres@", "app@"),
        "password_file": certificates.path("password"),
        "table": "t",
        "tls": {"root_cas_file": certificates.path("ca.pem")},
    }});
    Kajaq::run(json!({"input": {"file": {"path": input}}, "output": output}), &[]).ends(0);
    assert_eq!(postgres.run("TABLE t"), "1\n1\n");
}
