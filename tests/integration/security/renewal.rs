//! Reauthentication. The broker closes a connection that is used after its session has ended.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use kajaq::client::{Admin, Config, Consumer, ErrorKind, OffsetReset, Producer, Record};
use kajaq_testcontainers::{DEADLINE, Listener, PASSWORD, USER, unique};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::sasl::{LOGINS, token};
use super::{SESSION, config, secure_kafka};
use crate::admin::assert_refused;

/// Keeps requests in flight until the producer has outlived two sessions.
async fn traffic_outlives_its_sessions(config: Config) {
    let topic = secure_kafka().topic("renewed", 1);
    let producer = Producer::connect(&config.clone().linger(Duration::ZERO)).await.unwrap();
    let member = config.group_id(&unique("group")).offset_reset(OffsetReset::Earliest);
    let consumer = Consumer::connect(&member).await.unwrap();
    consumer.subscribe([&topic]).unwrap();
    producer.send(Record::new(&topic).value("0")).await.unwrap().await.unwrap();
    let connections = producer.statistics().connections;

    let mut sent = 1;
    while producer.statistics().reauthentications < 3 {
        drop(producer.send(Record::new(&topic).value(&sent.to_string())).await.unwrap());
        sent += 1;
        sleep(Duration::from_millis(20)).await;
    }
    producer.flush().await.unwrap();
    let after = producer.statistics();
    assert_eq!((after.connections, after.produce_retries), (connections, 0));

    let mut received = Vec::new();
    while received.len() < sent {
        let batch = consumer.recv().await.unwrap();
        received.extend(batch.iter().map(|message| message.value().unwrap().to_vec()));
    }
    let expected: Vec<_> = (0..sent).map(|number| number.to_string().into_bytes()).collect();
    assert_eq!(received, expected);
    assert!(consumer.statistics().reauthentications > 0);
    let by_java = secure_kafka().java().consume(&topic).into_iter().flat_map(|record| record.value);
    assert_eq!(Vec::from_iter(by_java), expected);
}

#[tokio::test(flavor = "multi_thread")]
async fn every_mechanism_renews_its_session_under_load_on_the_same_connection() {
    let mut configs =
        LOGINS.map(|login| config(Listener::Sasl).login(login, USER, PASSWORD)).to_vec();
    // Each token ends with its session, so only a new one can renew it.
    let fresh = || async { Ok::<_, Infallible>(token("renewing", SESSION.as_secs_f64() + 1.0)) };
    configs.push(config(Listener::Sasl).oauth(fresh));
    #[cfg(feature = "tls")]
    configs.push(super::tls::trusting(Listener::SaslTls).oauth(fresh));
    let runs: JoinSet<_> = configs.into_iter().map(traffic_outlives_its_sessions).collect();
    timeout(DEADLINE, runs.join_all()).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn after_idling_past_a_session_it_is_renewed_or_the_refusal_is_reported() {
    let revoked = Arc::new(AtomicBool::new(false));
    let source = {
        let revoked = Arc::clone(&revoked);
        move || {
            let seconds_left = if revoked.load(Ordering::Relaxed) { -60.0 } else { 600.0 };
            std::future::ready(Ok::<_, Infallible>(token("idler", seconds_left)))
        }
    };
    let admin = Admin::connect(&config(Listener::Sasl).oauth(source)).await.unwrap();
    let producer = config(Listener::Sasl).login(LOGINS[1], USER, PASSWORD);
    let producer = Producer::connect(&producer).await.unwrap();
    let topic = secure_kafka().topic("idle", 1);
    let send = async || producer.send(Record::new(&topic).value("x")).await.unwrap().await.unwrap();
    send().await;
    let connections = producer.statistics().connections;

    revoked.store(true, Ordering::Relaxed);
    // What is tested is the passing of time itself.
    sleep(SESSION + Duration::from_millis(500)).await;
    send().await;
    let after = producer.statistics();
    assert!(after.connections == connections && after.reauthentications > 0, "{after:?}");
    assert_refused(admin.list_topics().await, ErrorKind::Authentication, "invalid_token");

    revoked.store(false, Ordering::Relaxed);
    admin.list_topics().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn credentials_for_a_new_principal_move_to_a_new_connection() {
    let sessions = AtomicUsize::new(0);
    let source = move || {
        let principal = format!("session-{}", sessions.fetch_add(1, Ordering::Relaxed));
        std::future::ready(Ok::<_, Infallible>(token(&principal, 600.0)))
    };
    let changing = config(Listener::Sasl).oauth(source);
    let admin = Admin::connect(&changing).await.unwrap();
    let producer = Producer::connect(&changing).await.unwrap();
    let topic = secure_kafka().topic("renamed", 1);
    let send = async || producer.send(Record::new(&topic).value("x")).await.unwrap().await.unwrap();
    send().await;

    // What is tested is the passing of time itself.
    sleep(SESSION).await;
    send().await;
    admin.list_topics().await.unwrap();
    assert_eq!(secure_kafka().java().consume(&topic).len(), 2);
}
