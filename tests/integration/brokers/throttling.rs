//! Quotas.

use std::time::Duration;

use kajaq::client::{Acks, Config, Producer, Record};
use kajaq_testcontainers::{Kafka, unique};

/// Writes under a quota with `acks=1`, where a request that is sent again is written twice.
async fn nothing_repeats(bytes_per_second: f64, records: usize, request_timeout: Duration) {
    let kafka = Kafka::shared();
    let (topic, client) = (kafka.topic("throttled", 12), unique("throttled"));
    kafka.admin().set_quota(&client, "producer_byte_rate", bytes_per_second);
    let config = Config::new(&kafka.bootstrap()).client_id(&client).acks(Acks::Leader);
    let config = config.request_timeout(request_timeout).delivery_timeout(Duration::ZERO);
    let producer = Producer::connect(&config).await.unwrap();
    for number in 0..records {
        drop(producer.send(Record::new(&topic).value(&format!("{number:0300}"))).await.unwrap());
    }
    producer.flush().await.unwrap();
    let statistics = producer.statistics();
    assert!(Duration::from_millis(statistics.throttled_ms) > request_timeout, "{statistics:?}");
    assert_eq!((kafka.kcat().consume(&topic).len(), statistics.produce_retries), (records, 0));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_throttle_longer_than_the_request_timeout_repeats_no_record() {
    nothing_repeats(100_000.0, 8000, Duration::from_secs(4)).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "long: run by .ci/full"]
async fn long_throttles_of_minutes_repeat_no_record() {
    nothing_repeats(20_000.0, 12_000, Duration::from_secs(30)).await;
}
