//! `kajaq acls`, as Java's admin client sees it.

use kajaq_testcontainers::{Listing, unique, wait_until};
use serde_json::json;

use super::{has_row, kajaq};
use crate::security::secure_kafka;

#[test]
fn entries_are_created_found_by_what_they_apply_to_and_deleted() {
    let (kafka, name) = (secure_kafka(), unique("listed"));
    let acls = |line: &str| kajaq(&format!("acls {line} -b {}", kafka.bootstrap()));
    let await_entries = |expected: &[String]| {
        wait_until("the entries", || {
            let mut found = kafka.admin().list(Listing::Acls, &name);
            found.sort();
            found == expected
        })
    };
    let user = format!("User:{name}");
    let allow = format!("--allow {user} --operation read,describe-configs -t {name}. --prefix");
    let deny = format!("--deny {user} --operation Read -G {name} --host 10.0.0.1");
    acls(&format!("create {allow}")).bytes();
    acls(&format!("create {deny}")).bytes();
    let entries = [
        format!("GROUP LITERAL {name} {user} 10.0.0.1 READ DENY"),
        format!("TOPIC PREFIXED {name}. {user} * DESCRIBE_CONFIGS ALLOW"),
        format!("TOPIC PREFIXED {name}. {user} * READ ALLOW"),
    ];
    await_entries(&entries);

    let table = acls(&format!("list --principal {user} -t {name}.eu")).text();
    let row = [&*user, "allow", "describe-configs", "topic", "prefixed", &format!("{name}."), "*"];
    assert!(has_row(&table, &row) && !table.contains("10.0.0.1"), "{table}");
    let denial = json!({
        "principal": user, "permission": "deny", "operation": "read", "resource": "group",
        "pattern": "literal", "name": name, "host": "10.0.0.1",
    });
    assert!(acls("list --json").json().as_array().unwrap().contains(&denial));
    assert!(!acls("list --principal User:other").text().contains(&name));

    acls(&format!("create --allow {name} --operation read -t t")).fails(2, &["User:billing"]);
    acls(&format!("create --allow {user} --operation read")).fails(2, &["--topic"]);
    acls(&format!("delete {allow} --host 10.0.0.2")).fails(1, &["no such entry", &user]);
    acls(&format!("delete {allow}")).bytes();
    await_entries(&entries[..1]);
    acls(&format!("delete {deny}")).bytes();
    await_entries(&[]);
}
