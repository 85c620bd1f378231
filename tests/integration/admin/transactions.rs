//! Transactions and producers.

use kajaq::client::{ErrorKind, TopicPartition};
use kajaq_testcontainers::{Listing, Record, unique};

use super::{assert_refused, shared};

#[tokio::test(flavor = "multi_thread")]
async fn an_open_transaction_is_described_as_java_describes_it() {
    let (kafka, admin) = shared().await;
    let (topic, id) = (kafka.topic("open", 2), unique("open"));
    let partition = TopicPartition::new(&*topic, 1);
    let records = vec![Record::new("x").partition(1).timestamp(1234); 3];
    kafka.java().produce(&topic, &records[..2]);
    let writer = kafka.java().set("transaction.timeout.ms", 50_000).transactor(&id);
    writer.send(&topic, &records);

    let ours = admin.describe_transaction(&id).await.unwrap();
    let (producer, epoch) = (ours.producer_id, ours.producer_epoch);
    let line = format!(
        "{} {} {producer} {epoch} {} [{topic}-1]",
        ours.id,
        ours.state,
        ours.timeout.as_millis()
    );
    assert_eq!(kafka.admin().list(Listing::Transactions, &id), [line]);
    assert!(ours.start_time.is_some() && ours.partitions == [partition.clone()]);
    let listed =
        admin.list_transactions().await.unwrap().into_iter().find(|it| it.id == id).unwrap();
    assert_eq!((&*listed.state, listed.producer_id), ("Ongoing", producer));

    let producers = admin.describe_producers(&partition).await.unwrap();
    let mut lines = Vec::from_iter(producers.iter().map(|it| {
        let (sequence, start) = (it.last_sequence.unwrap(), it.transaction_start.unwrap_or(-1));
        format!("{topic}-1 {} {} {sequence} {start}", it.id, it.epoch)
    }));
    lines.sort();
    assert_eq!(lines, kafka.admin().list(Listing::Producers(&topic), ""));
    let open = producers.iter().find(|it| it.id == producer).unwrap();
    assert_eq!((open.transaction_start, open.last_timestamp), (Some(2), Some(1234)));

    let absent = admin.describe_transaction(&unique("absent")).await;
    assert_refused(absent, ErrorKind::Broker, "TRANSACTIONAL_ID_NOT_FOUND");
    let absent = admin.describe_producers(&TopicPartition::new(&*topic, 2)).await;
    assert_refused(absent, ErrorKind::UnknownTopic, &topic);
}
