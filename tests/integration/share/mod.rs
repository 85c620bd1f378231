//! Share groups, beside Java's share consumer.

#[cfg(feature = "mock")]
mod cluster;
mod failures;
mod queueing;

use kajaq::client::{
    Admin, Config, ConfigChange, Error, ErrorKind, Resource, ShareConsumer, ShareMessage,
};
use kajaq_testcontainers::{DEADLINE, Kafka, Listing, Record, unique, wait_until};

use crate::admin::assert_refused;

/// A topic, and a share group that reads it from the beginning.
pub(crate) struct Queue<'a> {
    kafka: &'a Kafka,
    pub(crate) topic: String,
    pub(crate) group: String,
}

impl<'a> Queue<'a> {
    /// On a cluster without share groups, checks that connecting says so.
    pub(crate) async fn new(
        kafka: &'a Kafka,
        partitions: i32,
        settings: &[(&str, &str)],
    ) -> Option<Self> {
        let group = unique("workers");
        let config = Config::new(&kafka.bootstrap()).group_id(&group);
        if !kafka.has_share_groups() {
            assert_refused(
                ShareConsumer::connect(&config).await,
                ErrorKind::Unsupported,
                "share.version",
            );
            return None;
        }
        let settings = [&[("share.auto.offset.reset", "earliest")], settings].concat();
        let changes =
            Vec::from_iter(settings.iter().map(|(name, value)| ConfigChange::set(name, value)));
        Admin::connect(&config)
            .await
            .unwrap()
            .alter_configs(Resource::Group(&group), &changes)
            .await
            .unwrap();
        let is_set = || {
            kafka
                .admin()
                .list(Listing::GroupConfigs(&group), "share.auto.offset.reset earliest")
                .len()
                == 1
        };
        wait_until("the group's settings", is_set);
        Some(Self { kafka, topic: kafka.topic("jobs", partitions), group })
    }

    /// Writes the numbers as one batch to partition 0.
    pub(crate) fn fill(&self, numbers: std::ops::Range<i32>) {
        let records =
            Vec::from_iter(numbers.map(|number| Record::new(number.to_string()).partition(0)));
        self.kafka.java().set("linger.ms", 1000).produce(&self.topic, &records);
    }

    async fn join(&self, bootstrap: &str, properties: &[(&str, &str)]) -> ShareConsumer {
        let config = Config::new(bootstrap)
            .group_id(&self.group)
            .set("fetch.error.backoff.ms", "20")
            .unwrap();
        let config = properties
            .iter()
            .fold(config, |config, (name, value)| config.set(name, value).unwrap());
        let consumer = ShareConsumer::connect(&config).await.unwrap();
        consumer.subscribe([&self.topic]).unwrap();
        consumer
    }

    /// What Java is given of partition 0, before a record that is written now.
    pub(crate) fn left_for_java(&self) -> Vec<String> {
        self.kafka.java().produce(&self.topic, &[Record::new("end").partition(0)]);
        let mut java = self.kafka.java().share(&self.group, &[&self.topic]);
        wait_until("the last record", || {
            java.records().iter().any(|record| record.text() == "end")
        });
        java.leave();
        java.records()
            .iter()
            .map(|record| record.text().to_owned())
            .filter(|text| text != "end")
            .collect()
    }
}

async fn soon<T>(future: impl Future<Output = T>) -> T {
    tokio::time::timeout(DEADLINE, future).await.expect("it ends before the deadline")
}

async fn next(consumer: &ShareConsumer) -> ShareMessage {
    soon(consumer.recv()).await.unwrap()
}

/// The next records, which must have these offsets and this delivery count.
async fn expect<const N: usize>(
    consumer: &ShareConsumer,
    offsets: [i64; N],
    delivery: u16,
) -> [ShareMessage; N] {
    let mut messages = Vec::new();
    for offset in offsets {
        let message = next(consumer).await;
        assert_eq!((message.offset(), message.delivery_count()), (offset, delivery));
        messages.push(message);
    }
    messages.try_into().unwrap()
}

#[track_caller]
fn assert_failed(outcome: Result<(), Error>, words: &str) {
    let error = outcome.unwrap_err();
    assert!(
        error.to_string().contains(words) && !error.is_retriable(),
        "{words:?} is not in: {error}"
    );
}
