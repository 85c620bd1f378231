//! Finding the cluster, losing it, and finding it again.

use kajaq::client::ErrorKind;
use kajaq_protocol::ErrorCode;
use kajaq_protocol::messages::api_versions::ApiVersionsRequest;
use kajaq_protocol::messages::metadata::MetadataRequest;
use kajaq_testcontainers::{Action, Fault, api, wait_until};

use super::*;
use crate::edits::edit_response;

#[tokio::test(flavor = "multi_thread")]
async fn a_dead_bootstrap_address_is_passed_over_or_else_named() {
    let kafka = Kafka::shared();
    let dead = kafka.proxy();
    let _refuse = dead.inject(Fault::everything(), Action::Cut);
    let error = Producer::connect(&Config::new(&dead.bootstrap())).await.unwrap_err();
    assert!(error.is_retriable() && error.to_string().contains(&dead.bootstrap()), "{error}");

    let producer = connect(&format!("{},{}", dead.bootstrap(), kafka.bootstrap()), &[]).await;
    assert_eq!(write(&producer, &kafka.topic("second", 1), 0..1).await, [0]);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_unreachable_advertised_listener_is_named_with_its_setting() {
    let proxy = Kafka::shared().proxy();
    connect(&proxy.bootstrap(), &[]).await;
    let advertised = proxy.advertised();
    proxy.close_advertised();
    let error = Producer::connect(&Config::new(&proxy.bootstrap())).await.unwrap_err().to_string();
    assert!(
        error.contains(&proxy.bootstrap()) && error.contains("advertised.listeners"),
        "{error}"
    );
    assert!(advertised.iter().any(|address| error.contains(&address.to_string())), "{error}");
}

#[tokio::test(flavor = "multi_thread")]
async fn when_every_broker_moves_the_bootstrap_address_is_used_again() {
    let kafka = Kafka::shared();
    let (proxy, topic) = (kafka.proxy(), kafka.topic("moved", 1));
    let producer = connect(&proxy.bootstrap(), &[]).await;
    for round in 0..3 {
        write(&producer, &topic, round..round + 1).await;
        proxy.move_brokers();
    }
    assert_eq!(numbers(kafka, &topic), [0, 1, 2]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_demand_to_bootstrap_again_closes_every_connection() {
    let kafka = Kafka::shared();
    let (proxy, topic) = (kafka.proxy(), kafka.topic("rebootstrap", 1));
    let producer = connect(&proxy.bootstrap(), &[("metadata.max.age.ms", "200")]).await;
    write(&producer, &topic, 0..1).await;
    let connections = |key| {
        let requests = proxy.requests().into_iter().filter(|request| request.api == key);
        std::collections::BTreeSet::from_iter(requests.map(|request| request.connection)).len()
    };
    let demand = edit_response::<MetadataRequest>(|response| {
        response.error_code = ErrorCode::REBOOTSTRAP_REQUIRED;
        // Before version 13 there is no such code, and an empty cluster is all that can be said.
        response.brokers.clear();
    });
    let _demand = proxy.inject(Fault::response(api::METADATA), demand);
    wait_until("metadata on a new connection", || connections(api::METADATA) == 2);
    write(&producer, &topic, 1..2).await;
    let has_code =
        proxy.requests().iter().any(|each| each.api == api::METADATA && each.version >= 13);
    assert_eq!(connections(api::PRODUCE), if has_code { 2 } else { 1 });
}

#[tokio::test(flavor = "multi_thread")]
async fn every_version_that_a_broker_may_stop_at_works() {
    let kafka = Kafka::shared();
    let topic = kafka.topic("versions", 1);
    for cap in 3..=13 {
        let proxy = kafka.proxy();
        let older = edit_response::<ApiVersionsRequest>(move |response| {
            let keys = response.api_keys.iter_mut().filter(|key| key.api_key != api::API_VERSIONS);
            keys.for_each(|key| key.max_version = key.max_version.min(cap));
        });
        let _older = proxy.inject(Fault::response(api::API_VERSIONS).always(), older);
        let producer = connect(&proxy.bootstrap(), &[]).await;
        write(&producer, &topic, cap as u32..cap as u32 + 1).await;
        let requests = proxy.requests();
        assert!(requests.iter().all(|each| each.api == api::API_VERSIONS || each.version <= cap));
    }
    assert_eq!(numbers(kafka, &topic), Vec::from_iter(3..=13));
}

#[tokio::test(flavor = "multi_thread")]
async fn topics_go_by_name_where_a_broker_gives_no_ids() {
    let kafka = Kafka::shared();
    let (proxy, topic) = (kafka.proxy(), kafka.topic("no-ids", 1));
    let no_ids = edit_response::<MetadataRequest>(|response| {
        response.topics.iter_mut().for_each(|topic| topic.topic_id = Default::default());
    });
    let _no_ids = proxy.inject(Fault::response(api::METADATA).always(), no_ids);
    assert_eq!(write(&connect(&proxy.bootstrap(), &[]).await, &topic, 0..1).await, [0]);
    assert!(proxy.requests().iter().all(|each| each.api != api::PRODUCE || each.version <= 12));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_silent_connection_is_replaced_and_closing_never_hangs() {
    let kafka = Kafka::shared();
    let (proxy, topic) = (kafka.proxy(), kafka.topic("silent", 1));
    let properties = [("request.timeout.ms", "2000"), ("default.api.timeout.ms", "500")];
    let producer = connect(&proxy.bootstrap(), &properties).await;
    let once = proxy.inject(Fault::response(api::PRODUCE), Action::Swallow);
    assert_eq!(write(&producer, &topic, 0..2).await, [0, 1]);
    assert_eq!((once.hits(), numbers(kafka, &topic)), (1, vec![0, 1]));

    let _for_good = proxy.inject(Fault::everything(), Action::Swallow);
    let stuck = queue(&producer, &topic, 2..3).await.remove(0);
    assert_eq!(soon(producer.close()).await.unwrap_err().cause().kind(), ErrorKind::Closed);
    assert!(soon(stuck).await.unwrap_err().may_be_written());
}

#[tokio::test(flavor = "multi_thread")]
async fn a_quota_slows_the_producer_and_loses_nothing() {
    let kafka = Kafka::shared();
    let (topic, client) = (kafka.topic("quota", 1), kajaq_testcontainers::unique("throttled"));
    kafka.admin().set_quota(&client, "producer_byte_rate", 20_000.0);
    let producer = connect(&kafka.bootstrap(), &[("client.id", &client), ("linger.ms", "0")]).await;
    let mut sent = 0;
    let mut send = async || {
        sent += 1;
        soon(producer.send(Record::new(&topic).value(&[0; 20_000])).await.unwrap()).await.unwrap()
    };
    soon(async {
        while producer.statistics().throttled_ms == 0 {
            send().await;
        }
    })
    .await;
    send().await;
    assert_eq!(kafka.admin().end_offsets(&topic), [sent]);
}
