//! Producer properties that files for other clients bring.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use kajaq::client::Record;
use kajaq_testcontainers::{Action, Fault, Kafka, api};

use super::{connect, soon};

#[tokio::test(flavor = "multi_thread")]
async fn null_and_empty_keys_land_where_librdkafka_puts_them() {
    let kafka = Kafka::shared();
    let topic = kafka.topic("keys", 15);
    let keys = [None, Some(""), Some("pear")];
    let theirs = keys.map(|key| {
        let record = kajaq_testcontainers::Record::new("");
        key.into_iter().fold(record, |record, key| record.key(key))
    });
    for name in ["murmur2", "consistent", "fnv1a"] {
        let producer = connect(&kafka.bootstrap(), &[("partitioner", name)]).await;
        let expected = kafka.librdkafka().set("partitioner", name).produce(&topic, &theirs);
        for (key, (partition, _)) in keys.into_iter().zip(expected) {
            let record = key.into_iter().fold(Record::new(&topic), |record, key| record.key(key));
            let delivery = producer.send(record).await.unwrap();
            assert_eq!(soon(delivery).await.unwrap().partition, partition, "{name} {key:?}");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_higher_compression_level_sends_fewer_bytes() {
    let kafka = Kafka::shared();
    let topic = kafka.topic("levels", 1);
    let mut random = fastrand::Rng::with_seed(1);
    let value: String = (0..9000).map(|_| format!("word{} ", random.u8(..))).collect();
    let mut codecs = vec![("gzip", [("compression.level", "1"), ("compression.gzip.level", "9")])];
    if cfg!(feature = "zstd") {
        codecs.push(("zstd", [("compression.zstd.level", "-5"), ("compression.level", "12")]));
    }
    for (codec, levels) in &codecs {
        let mut sent = Vec::new();
        for level in *levels {
            let producer = connect(&kafka.bootstrap(), &[("compression.type", codec), level]).await;
            soon(producer.send(Record::new(&topic).value(&value)).await.unwrap()).await.unwrap();
            sent.push(producer.statistics().bytes_sent);
        }
        assert!(sent[1] < sent[0] * 9 / 10, "{codec}: {sent:?}");
    }
    let read = kafka.java().consume(&topic);
    assert!(read.len() == 2 * codecs.len() && read.iter().all(|record| record.text() == value));
}

#[tokio::test(flavor = "multi_thread")]
async fn no_request_is_larger_than_max_request_size() {
    let kafka = Kafka::shared();
    let (topic, proxy, largest) =
        (kafka.topic("sized", 40), kafka.proxy(), Arc::new(AtomicUsize::new(0)));
    let noted = Arc::clone(&largest);
    let measure = Action::edit(move |_, body| _ = noted.fetch_max(body.len(), Relaxed));
    let _measuring = proxy.inject(Fault::request(api::PRODUCE).always(), measure);
    let producer =
        connect(&proxy.bootstrap(), &[("max.request.size", "20000"), ("linger.ms", "100")]).await;
    let value = "x".repeat(200);
    let records = (0..2000).map(|number| Record::new(&topic).partition(number % 40).value(&value));
    soon(producer.send_many(records).await.unwrap()).await.unwrap();
    assert!((10_000..=20_000).contains(&largest.load(Relaxed)), "{largest:?}");
}
