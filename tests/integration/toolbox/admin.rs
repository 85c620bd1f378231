use kajaq_testcontainers::{Kafka, Listing, Record, unique, wait_for, wait_until};
use serde_json::json;

use super::{has_row, has_row_starting, kajaq, numbered};

#[test]
fn a_topic_is_created_shown_and_deleted() {
    let (admin, name) = (Kafka::shared().admin(), unique("managed"));
    let create = format!("topics create {name} --partitions 2 --config retention.ms=86400000");
    assert_eq!(kajaq(&create).text(), "");
    kajaq(&create).fails(1, &["TOPIC_ALREADY_EXISTS"]);
    kajaq(&format!("{create} --if-not-exists")).bytes();
    assert_eq!(admin.topic_configs(&name)["retention.ms"].as_deref(), Some("86400000"));
    Kafka::shared()
        .kcat()
        .produce(&name, ["a", "b", "c"].map(|value| Record::new(value).partition(1)));
    admin.delete_records(&name, 1, 1);

    let id = admin.partitions(&name)[1].leader.unwrap();
    let described = kajaq(&format!("topics describe {name} --json --sample 0")).json();
    let size = admin.list(Listing::LogDirs, &format!("{name}-1")).remove(0);
    let size: u64 = size.rsplit(' ').next().unwrap().parse().unwrap();
    let second = json!({
        "partition": 1, "leader": id, "replicas": [id], "in_sync": [id], "start": 1, "end": 3,
        "stable": 3, "bytes": size, "records_per_second": null,
    });
    assert_eq!(described["partitions"][1], second);
    assert_eq!(described["configs"], json!({"retention.ms": "86400000"}));
    let (table, id) = (kajaq(&format!("topics describe {name}")).text(), &id.to_string());
    assert!(
        has_row(
            &table,
            &["1", id, &format!("[{id}]"), "1/1", "1", "3", "3", &size.to_string(), "B", "0"]
        ) && has_row(&table, &["retention.ms=86400000"])
    );

    let listed = json!({"name": name, "partitions": 2, "replicas": 1, "internal": false});
    assert!(kajaq("topics list --json").json().as_array().unwrap().contains(&listed));
    let table = kajaq("topics list").text();
    assert!(table.starts_with("TOPIC ") && has_row(&table, &[&name, "2", "1"]), "{table}");

    kajaq(&format!("topics delete {name}")).bytes();
    assert!(!admin.topics().contains(&name));
    kajaq(&format!("topics delete {name}")).fails(1, &[&name, "topics list"]);
    kajaq(&format!("topics delete {name} --if-exists")).bytes();
}

#[test]
fn a_live_group_shows_its_members_and_lag_and_cannot_be_changed() {
    let (kafka, topic, group) = (Kafka::shared(), numbered(6), unique("live"));
    kafka.admin().commit(&group, &topic, 0, 2);
    let client = kafka.java().set("enable.auto.commit", false).set("client.id", "red\x1b[31m");
    let mut member = client.join(&group, &[&topic]);
    let id = wait_for("the member owns the partition", || {
        let member = kafka.admin().group(&group)?.members.pop()?;
        (member.assignment.len() == 1).then_some(member.id)
    });
    let described = kajaq(&format!("groups describe {group} --json")).json();
    let row = json!({
        "topic": topic, "partition": 0, "committed": 2, "end": 6, "lag": 4, "member": id,
        "lag_ms": described["partitions"][0]["lag_ms"].as_i64().unwrap(),
    });
    assert_eq!((&described["lag"], &described["partitions"]), (&json!(4), &json!([row])));
    assert_eq!(described["members"][0]["client_id"], "red\x1b[31m");
    let table = kajaq(&format!("groups describe {group}")).text();
    let shown = id.replace('\x1b', r"\u{1b}");
    assert!(
        has_row_starting(&table, &format!("{topic} 0 2 6 4"))
            && table.ends_with(&format!("{shown}\n"))
            && !table.contains('\x1b'),
        "{table}"
    );
    assert!(has_row_starting(&kajaq("groups list").text(), &format!("{group} Stable classic 4")));

    kajaq(&format!("groups reset {group} --to end --execute")).fails(1, &["stop its members"]);
    kajaq(&format!("groups delete {group}")).fails(1, &["stop its members"]);
    assert_eq!(kafka.admin().committed(&group, &topic), [Some(2)]);
    member.leave();
    wait_until("the member has left", || kafka.admin().group(&group).unwrap().members.is_empty());
    kajaq(&format!("groups delete {group}")).bytes();
    kajaq(&format!("groups describe {group}")).fails(1, &["groups list"]);
}

#[test]
fn a_reset_is_a_preview_until_it_is_executed() {
    let (admin, topic, group) = (Kafka::shared().admin(), numbered(6), unique("reset"));
    admin.delete_records(&topic, 0, 1);
    kajaq(&format!("groups reset {group} --to end")).fails(1, &["has no offsets", "-t"]);
    kajaq(&format!("groups reset {group} -t {topic} --shift 1")).fails(1, &["no committed offset"]);
    admin.commit(&group, &topic, 0, 3);
    let mut from = 3;
    for (target, to) in [
        ("--to beginning", 1),
        ("--to end", 6),
        ("--to -2", 4),
        ("--shift -1", 3),
        ("--to 99", 6),
        ("--to s@2500", 2),
        ("--shift -99", 1),
    ] {
        let line = format!("groups reset {group} {target} --json");
        let moves =
            json!([{"topic": topic, "partition": 0, "from": from, "to": to, "lag": 6 - to}]);
        assert_eq!(
            kajaq(&line).json(),
            json!({"group": group, "executed": false, "partitions": moves})
        );
        assert_eq!(admin.committed(&group, &topic), [Some(from)]);
        assert_eq!(kajaq(&format!("{line} --execute")).json()["executed"], true);
        assert_eq!(admin.committed(&group, &topic), [Some(to)]);
        from = to;
    }
}
