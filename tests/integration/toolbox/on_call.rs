//! What someone on call looks at: topics, the cluster, lag and `top`.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use kajaq::mock::{Api, Broker, Fault};
use kajaq_testcontainers::{Kafka, Record, Scratch, unique, wait_until};
use serde_json::{Value, json};

use super::{Running, command, feed, has_row_starting, kajaq, now_in_millis};

const HOUR: i64 = 3_600_000;

fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    list.as_array().unwrap().iter().find(|each| each["name"] == name).unwrap()
}

#[test]
fn a_topic_is_altered_wholly_or_not_at_all() {
    let (admin, topic) = (Kafka::shared().admin(), Kafka::shared().topic("altered", 2));
    let alter = |flags: &str| kajaq(&format!("topics alter {topic} {flags}"));
    let retention = || admin.topic_configs(&topic)["retention.ms"].clone().unwrap();
    let default = retention();
    alter("").fails(2, &["--partitions"]);
    alter("--partitions 4 --config retention.ms=soon").fails(1, &["retention.ms"]);
    alter("--partitions 1 --config retention.ms=5000000").fails(1, &["INVALID_PARTITIONS"]);
    alter("absent --partitions 4").fails(1, &["absent"]);
    assert_eq!((admin.partitions(&topic).len(), retention()), (2, default.clone()));

    for _ in 0..2 {
        alter("--partitions 3 --config retention.ms=6000000").bytes();
        wait_until("the change", || {
            admin.partitions(&topic).len() == 3 && retention() == "6000000"
        });
    }
    alter("--delete-config retention.ms").bytes();
    wait_until("the default", || retention() == default);
}

#[test]
fn describe_names_the_transaction_that_holds_readers_up() {
    let (kafka, id) = (Kafka::shared(), unique("holder"));
    let topic = kafka.topic("held", 2);
    kafka.java().produce(&topic, &[Record::new("before").partition(1)]);
    let writer = kafka.java().set("transaction.timeout.ms", 600_000).transactor(&id);
    let began = now_in_millis();
    writer.send(&topic, &["a", "b"].map(|value| Record::new(value).partition(1)));
    let describe = |flags: &str| kajaq(&format!("topics describe {topic} --sample 0 {flags}"));
    let described = describe("--json").json();
    assert_eq!(
        (&described["partitions"][1]["stable"], &described["partitions"][1]["end"]),
        (&json!(1), &json!(3))
    );
    let [open] = &described["open_transactions"].as_array().unwrap()[..] else {
        panic!("{described}")
    };
    let found =
        ["partition", "first_offset", "transactional_id", "timeout_ms"].map(|name| &open[name]);
    assert_eq!(json!(found), json!([1, 1, id, 600_000]));
    assert!((0..=now_in_millis() - began).contains(&open["open_ms"].as_i64().unwrap()));
    assert!(describe("").text().contains(&format!("10m  {id}\n")));

    writer.commit();
    wait_until("the marker", || kafka.admin().stable_offsets(&topic) == [0, 4]);
    assert_eq!(describe("--json").json()["open_transactions"], json!([]));
}

#[test]
fn lag_in_time_is_the_age_of_each_groups_next_record() {
    let (kafka, now) = (Kafka::shared(), now_in_millis());
    let topic = kafka.topic("aged", 2);
    let aged =
        |(partition, hours)| Record::new("x").partition(partition).timestamp(now - hours * HOUR);
    kafka.java().produce(&topic, &[(0, 9), (0, 7), (0, 5), (0, 2), (1, 3)].map(aged));
    let writer = kafka.java().transactor(&unique("writer"));
    writer.send(&topic, &[aged((1, 1))]);
    writer.commit();
    wait_until("the marker", || kafka.admin().stable_offsets(&topic) == [4, 3]);
    kafka.admin().delete_records(&topic, 0, 1);
    // The first has been passed by retention, and the last has only a marker left.
    let cases = [([0, 3], 4, 7), ([2, 0], 5, 5), ([3, 0], 4, 3), ([4, 3], 0, 0), ([4, 2], 1, 0)];
    let groups = cases.map(|(offsets, ..)| {
        let group = unique("aged");
        (0..).zip(offsets).for_each(|(index, at)| kafka.admin().commit(&group, &topic, index, at));
        group
    });

    let (listed, table) = (kajaq("groups list --json").json(), kajaq("groups list").text());
    for (group, (_, lag, hours)) in groups.iter().zip(cases) {
        let described = kajaq(&format!("groups describe {group} --json")).json();
        for found in [named(&listed, group), &described] {
            let most = if hours == 0 { 0 } else { hours * HOUR + now_in_millis() - now };
            assert_eq!(found["lag"], lag);
            assert!((hours * HOUR..=most).contains(&found["lag_ms"].as_i64().unwrap()), "{found}");
        }
        let behind = if hours == 0 { "0s".to_owned() } else { format!("{hours}h") };
        assert!(
            has_row_starting(&table, &format!("{group} Empty classic {lag} {behind}")),
            "{table}"
        );
    }
    kajaq(&format!("groups describe {} -X group.id={}", groups[1], groups[0])).bytes();
    assert_eq!(kafka.admin().committed(&groups[0], &topic), [Some(0), Some(3)]);
}

#[test]
fn rates_are_those_of_what_is_written_meanwhile() {
    let (kafka, family) = (Kafka::shared(), unique("rated"));
    let [idle, busy] = ["a", "b"].map(|name| kafka.topic(&format!("{family}-{name}"), 1));
    let (group, is_done) = (unique("reader"), AtomicBool::new(false));
    kafka.java().produce(&idle, &[Record::new("old")]);
    kafka.admin().commit(&group, &idle, 0, 0);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            wait_until("the rates to show", || {
                kafka.java().produce(&busy, &vec![Record::new("new"); 10]);
                is_done.load(SeqCst)
            });
        });
        wait_until("a rate in describe", || {
            let described = kajaq(&format!("topics describe {busy} --json --sample 300ms")).json();
            described["partitions"][0]["records_per_second"].as_f64().unwrap() > 0.0
        });
        wait_until("a rate in top", || {
            let top = kajaq(&format!("top {family} --json -c 1 --interval 300ms")).json();
            assert_eq!(named(&top["topics"], &idle)["records_per_second"], 0.0);
            assert_eq!(
                (&top["groups"][0]["name"], &top["groups"][0]["lag"]),
                (&json!(group), &json!(1))
            );
            assert_eq!(top["topics"].as_array().unwrap().len(), 2);
            top["topics"][0]["name"] == busy
        });
        is_done.store(true, SeqCst);
    });
}

#[test]
fn cluster_and_describe_show_a_broker_that_is_down() {
    let broker = Broker::builder().brokers(3).start().unwrap();
    let at = |line: &str| kajaq(&format!("{line} --bootstrap-server {}", broker.bootstrap()));
    at("topics create single -p 3 -r 1").bytes();
    at("topics create triple -p 1 -r 3").bytes();
    assert!(
        at("cluster")
            .text()
            .contains("3 of 3 brokers up\n2 topics, 4 partitions, 0 under-replicated, 0 offline")
    );

    let down = broker.leader("single", 1).unwrap().unwrap();
    broker.stop(down).unwrap();
    let cluster = at("cluster --json").json();
    assert_eq!(
        (&cluster["offline"], &cluster["under_replicated"]),
        (&json!(["single[1]"]), &json!(["triple[0]"]))
    );
    assert!(has_row_starting(&at("cluster").text(), &format!("{down} DOWN - 0 2 - -")));
    let single = at("topics describe single --sample 0").text();
    assert!(has_row_starting(&single, &format!("1 none [{down}] 0/1 [] - - - - -")), "{single}");
    assert!(at("topics describe triple --sample 0").text().contains(" 2/3 ["));
}

#[test]
fn cluster_agrees_with_java_on_real_kafka() {
    let kafka = Kafka::shared();
    let topic = kafka.topic("counted", 1);
    kafka.java().produce(&topic, &[Record::new("x")]);
    let found = &kajaq("cluster --json").json()["brokers"][0];
    assert_eq!(found["address"], kafka.bootstrap());
    assert_eq!(found["id"], kafka.admin().partitions(&topic)[0].leader.unwrap());
    assert!(["leaders", "bytes", "free_bytes"].iter().all(|name| found[name].as_u64() > Some(0)));
}

#[test]
fn a_watch_outlasts_failures_and_says_what_it_leaves_out() {
    let broker = Broker::start().unwrap();
    let (address, kafka) = (broker.bootstrap(), Kafka::external(&broker.bootstrap()));
    feed(&format!("produce -t orders -b {address}"), "a\nb\nc\n").bytes();
    kafka.admin().commit("billing", "orders", 0, 1);
    kajaq("groups list --interval 1s").fails(2, &["--watch"]);
    let deny =
        |api| broker.inject(Fault::error("TOPIC_AUTHORIZATION_FAILED").api(api).always()).unwrap();

    let unreadable = deny(Api::Fetch);
    let partial = kajaq(&format!("groups list -b {address}"));
    assert!(partial.stderr.contains("note: some lag times are left out"), "{}", partial.stderr);
    assert!(has_row_starting(&partial.text(), "billing Empty classic 2 -"));
    unreadable.lift();

    let line = format!("groups describe billing --watch --json --interval 100ms -b {address}");
    let mut watch = Running::start(&mut command(&line), Scratch::new("watch"));
    let shows = |lag: i64| watch.files.read("stdout").contains(&format!(r#""lag":{lag},"#));
    wait_until("the first lag", || shows(2));
    let outage = deny(Api::ListOffsets);
    wait_until("the failure", || watch.files.read("stderr").contains("an update failed"));
    outage.lift();
    kafka.admin().commit("billing", "orders", 0, 2);
    wait_until("the next lag", || shows(1));
    watch.process.signal("INT");
    watch.finish().bytes();
}
