//! No acknowledgement that failed is reported as done.

use kajaq_protocol::messages::share_fetch::ShareFetchRequest;
use kajaq_testcontainers::{Action, Fault, api};

use super::*;
use crate::edits::edit_response;

const SHORT_LOCK: [(&str, &str); 1] = [("share.record.lock.duration.ms", "2000")];

#[tokio::test(flavor = "multi_thread")]
async fn an_acknowledgement_fails_once_java_has_taken_the_record_over() {
    let (kafka, proxy) = (Kafka::shared(), Kafka::shared().proxy());
    let Some(queue) = Queue::new(kafka, 1, &SHORT_LOCK).await else { return };
    queue.fill(0..3);
    let consumer = queue.join(&proxy.bootstrap(), &[]).await;
    let [delayed, late] = [next(&consumer).await, next(&consumer).await];
    let hold = proxy.inject(Fault::request(api::SHARE_ACKNOWLEDGE), Action::Hold);
    let delayed = delayed.release();
    hold.await_hit();
    let mut java = kafka.java().share(&queue.group, &[&queue.topic]);
    wait_until("the locks to run out", || java.records().len() == 3);
    java.leave();

    // The group has passed these offsets, so the broker itself reports no error.
    drop(hold);
    assert_failed(soon(delayed).await, "offset 0: the record's lock has run out");
    assert_failed(late.accept().await, "offset 1: the record's lock has run out");
    assert!(consumer.try_recv().is_none(), "the third is no longer ours");
    consumer.close().await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_lost_connection_fails_its_acknowledgements_and_those_not_awaited_fail_the_close() {
    let (kafka, proxy) = (Kafka::shared(), Kafka::shared().proxy());
    let Some(queue) = Queue::new(kafka, 1, &[]).await else { return };
    queue.fill(0..3);
    let consumer = queue.join(&proxy.bootstrap(), &[]).await;
    let [lost, stale, unawaited] = expect(&consumer, [0, 1, 2], 1).await;
    let _cut = proxy.inject(Fault::request(api::SHARE_ACKNOWLEDGE), Action::Cut);
    assert_refused(lost.accept().await, ErrorKind::Connection, "offset 0");

    // The same member has the records again, and the older deliveries must not speak for these.
    let again = [next(&consumer).await, next(&consumer).await, next(&consumer).await];
    assert_refused(stale.reject().await, ErrorKind::NotAssigned, "lock was lost");
    drop(unawaited.accept());
    let [first, _second, _third] = again;
    first.accept().await.unwrap();
    assert_failed(consumer.close().await, "1 of the acknowledgements that were not awaited failed");
    assert_eq!(queue.left_for_java(), ["1", "2"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn closing_on_a_silent_cluster_ends_in_time_and_reports_what_is_unconfirmed() {
    let (kafka, proxy) = (Kafka::shared(), Kafka::shared().proxy());
    let Some(queue) = Queue::new(kafka, 1, &[]).await else { return };
    queue.fill(0..1);
    let consumer = queue.join(&proxy.bootstrap(), &[("request.timeout.ms", "1500")]).await;
    let message = next(&consumer).await;
    let _silence = proxy.inject(Fault::everything(), Action::Swallow);
    let pending = message.accept();
    assert_failed(soon(consumer.close()).await, "accepting");
    assert_failed(pending.await, "accepting");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_corrupt_batch_is_reported_and_delivered_again() {
    let (kafka, proxy) = (Kafka::shared(), Kafka::shared().proxy());
    let Some(queue) = Queue::new(kafka, 1, &[]).await else { return };
    queue.fill(0..2);
    let is_done = std::sync::atomic::AtomicBool::new(false);
    let corrupt = edit_response::<ShareFetchRequest>(move |response| {
        let partitions = response.responses.iter_mut().flat_map(|topic| &mut topic.partitions);
        for data in partitions.filter(|data| !data.records.is_empty()) {
            let mut bytes = data.records.to_vec();
            bytes[65] ^= u8::from(!is_done.swap(true, std::sync::atomic::Ordering::Relaxed));
            data.records = bytes.into();
        }
    });
    let _corrupt = proxy.inject(Fault::response(api::SHARE_FETCH).always(), corrupt);
    let consumer = queue.join(&proxy.bootstrap(), &[]).await;
    assert_refused(soon(consumer.recv()).await, ErrorKind::Protocol, &queue.topic);
    expect(&consumer, [0, 1], 2).await;
}

#[test]
fn a_consumer_whose_runtime_is_gone_fails_and_does_not_hang() {
    use kajaq::client::Blocking;
    let (kafka, runtime) = (Kafka::shared(), tokio::runtime::Runtime::new().unwrap());
    let Some(queue) = runtime.block_on(Queue::new(kafka, 1, &[])) else { return };
    queue.fill(0..1);
    let consumer = runtime.block_on(queue.join(&kafka.bootstrap(), &[]));
    let message = runtime.block_on(next(&consumer));
    drop(runtime);
    assert_refused(consumer.recv().wait(), ErrorKind::Closed, "runtime");
    assert_refused(message.accept().wait(), ErrorKind::Closed, "accepting");
    consumer.close().wait().unwrap();
}

#[test]
fn dropping_a_consumer_in_a_blocking_program_waits_for_its_acknowledgements() {
    use kajaq::client::Blocking;
    let kafka = Kafka::shared();
    let Some(queue) = Queue::new(kafka, 1, &[]).wait() else { return };
    queue.fill(0..1);
    let consumer = queue.join(&kafka.bootstrap(), &[]).wait();
    let acknowledgement = next(&consumer).wait().accept();
    drop(consumer);
    acknowledgement.wait_timeout(std::time::Duration::ZERO).expect("it is over").unwrap();
}

#[cfg(feature = "cli")]
#[tokio::test(flavor = "multi_thread")]
async fn records_that_lose_their_lock_before_they_are_returned_are_logged_once() {
    let (kafka, proxy) = (Kafka::shared(), Kafka::shared().proxy());
    let Some(queue) = Queue::new(kafka, 1, &[]).await else { return };
    queue.fill(0..3);
    let consumer = queue.join(&proxy.bootstrap(), &[]).await;
    let first = next(&consumer).await;
    let _cut = proxy.inject(Fault::request(api::SHARE_ACKNOWLEDGE), Action::Cut);
    soon(first.accept()).await.unwrap_err();

    let log = tempfile::NamedTempFile::new().unwrap();
    let writer = std::sync::Mutex::new(log.reopen().unwrap());
    let subscriber = tracing_subscriber::fmt().with_writer(writer).finish();
    assert!(tracing::subscriber::with_default(subscriber, || consumer.try_recv()).is_none());
    let log = std::fs::read_to_string(log.path()).unwrap();
    assert!(log.contains("offset 1 on were never returned") && log.lines().count() == 1, "{log}");
}
