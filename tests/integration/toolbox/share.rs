//! `kajaq consume --share`.

use kajaq_testcontainers::{Action, Fault, Kafka, api, unique};

use super::{kajaq, kajaq_with, numbered};
use crate::share::Queue;

#[tokio::test(flavor = "multi_thread")]
async fn what_is_printed_is_accepted_and_the_rest_is_left_for_java() {
    let Some(queue) = Queue::new(Kafka::shared(), 1, &[]).await else { return };
    queue.fill(0..10);
    let consume =
        |flags: &str| format!("consume -t {} --share {} {flags}", queue.topic, queue.group);
    // More runs than a record has deliveries.
    for number in 0..6 {
        assert_eq!(kajaq(&consume(r"-c 1 -f %o=%s\n")).text(), format!("{number}={number}\n"));
    }
    let filter = r#"if . == 7 then error("bad") else . end"#;
    assert_eq!(kajaq_with(&consume(""), filter).fails(1, &["offset 7", "bad"]), "6\n");
    assert_eq!(kajaq_with(&consume("-c 1 --skip-errors"), filter).text(), "8\n");

    let proxy = Kafka::shared().proxy();
    let _cut = proxy.inject(Fault::request(api::SHARE_ACKNOWLEDGE), Action::Cut);
    let unconfirmed = kajaq(&consume(&format!("-c 1 -b {}", proxy.bootstrap())));
    assert_eq!(unconfirmed.fails(1, &["accepting", "offset 9"]), "9\n");
    assert_eq!(queue.left_for_java(), ["9"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn describe_and_reset_say_that_it_is_a_share_group_and_not_that_it_is_missing() {
    let Some(queue) = Queue::new(Kafka::shared(), 1, &[]).await else { return };
    let (topic, group) = (&queue.topic, &queue.group);
    queue.fill(0..1);
    assert_eq!(kajaq(&format!("consume -t {topic} --share {group} -c 1")).text(), "0\n");
    let reset = format!("groups reset {group} -t {topic} --to end");
    for line in [format!("groups describe {group}"), format!("{reset} --execute"), reset] {
        assert_eq!(kajaq(&line).fails(1, &["is a share group", "kafka-share-groups.sh"]), "");
    }
}

#[test]
fn a_new_group_can_start_at_the_beginning_and_other_places_are_refused() {
    let consume = format!("consume -t {} --share {}", numbered(2), unique("workers"));
    kajaq(&format!("{consume} -o 1")).fails(2, &["beginning or end"]);
    let from_the_start = kajaq(&format!("{consume} -o beginning -c 2"));
    if Kafka::shared().has_share_groups() {
        assert_eq!(from_the_start.text(), "0\n1\n");
        kajaq(&format!("{consume} -t absent")).fails(1, &["absent", "kajaq topics"]);
    } else {
        from_the_start.fails(1, &["share.version"]);
    }
}
