//! The offsets of partitions.

use kajaq::client::{ErrorKind, OffsetAt, TopicPartition};
use kajaq_testcontainers::{Record, unique};

use super::{assert_refused, shared};

#[tokio::test(flavor = "multi_thread")]
async fn offsets_are_found_by_place_and_time_in_the_order_asked() {
    let (kafka, admin) = shared().await;
    let topic = kafka.topic("offsets", 2);
    let at = |millis| Record::new("x").partition(1).timestamp(millis);
    kafka.java().produce(&topic, &[at(1000), at(2000), at(3000)]);
    let open = kafka.java().transactor(&unique("open"));
    open.send(&topic, &[at(4000)]);

    let partitions = [1, 0, 1].map(|index| TopicPartition::new(&*topic, index));
    for (place, offset) in [
        (OffsetAt::Beginning, 0),
        (OffsetAt::End, 4),
        (OffsetAt::Stable, 3),
        (OffsetAt::Time(-1), 0),
        (OffsetAt::Time(2000), 1),
        (OffsetAt::Time(2001), 2),
        (OffsetAt::Time(i64::MAX), 4),
    ] {
        let found = admin.list_offsets(&partitions, place).await.unwrap();
        assert_eq!(found, [offset, 0, offset], "{place:?}");
    }
    assert!(admin.list_offsets(&[], OffsetAt::End).await.unwrap().is_empty());
    let beyond = admin.list_offsets(&[TopicPartition::new(&*topic, 2)], OffsetAt::End).await;
    assert_refused(beyond, ErrorKind::UnknownTopic, "[2] does not exist");
}

#[tokio::test(flavor = "multi_thread")]
async fn only_records_before_a_valid_offset_are_deleted() {
    let (kafka, admin) = shared().await;
    let topic = kafka.topic("cut", 2);
    let records: Vec<_> = (0..10).map(|n| Record::new(n.to_string()).partition(n % 2)).collect();
    kafka.java().produce(&topic, &records);
    let cut = |index, offset| (TopicPartition::new(&*topic, index), offset);

    assert_refused(admin.delete_records(&[cut(0, -1)]).await, ErrorKind::Usage, "negative");
    assert_refused(admin.delete_records(&[cut(0, 1), cut(0, 2)]).await, ErrorKind::Usage, "twice");
    assert_refused(admin.delete_records(&[cut(0, 6)]).await, ErrorKind::OffsetOutOfRange, "[0]");
    assert_eq!(kafka.admin().start_offsets(&topic), [0, 0]);

    assert_eq!(admin.delete_records(&[cut(1, 5), cut(0, 3)]).await.unwrap(), [5, 3]);
    assert_eq!(admin.list_offsets(&[cut(0, 0).0], OffsetAt::Beginning).await.unwrap(), [3]);
    assert_eq!(Vec::from_iter(kafka.java().consume(&topic).iter().map(Record::text)), ["6", "8"]);
}
