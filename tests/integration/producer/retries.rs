//! Lost, late and failed produce requests.

use std::time::Duration;

use kajaq::client::ErrorKind;
use kajaq_testcontainers::{Action, Fault, Proxy, api, wait_until};

use super::*;

/// A producer behind a proxy that has written the number 0, and so pipelines its batches.
async fn warmed_up(properties: &[(&str, &str)]) -> (Proxy, Producer, String) {
    let kafka = Kafka::shared();
    let (proxy, topic) = (kafka.proxy(), kafka.topic("retries", 1));
    let properties = [&[("batch.num.messages", "2")], properties].concat();
    let producer = connect(&proxy.bootstrap(), &properties).await;
    write(&producer, &topic, 0..1).await;
    (proxy, producer, topic)
}

/// The epoch of each batch that passes from now on.
fn watch_epochs(proxy: &Proxy) -> (impl Sized + use<>, std::sync::mpsc::Receiver<i16>) {
    use kajaq_protocol::messages::produce::ProduceRequest;
    use kajaq_protocol::{batch::Batches, frame};

    let (seen, epochs) = std::sync::mpsc::channel();
    let watch = Action::edit(move |request, bytes| {
        let (_, rest) = frame::decode_request_header(bytes.clone().into()).unwrap();
        let produce: ProduceRequest = frame::decode_request(rest, request.version).unwrap();
        let batch = produce.topic_data[0].partition_data[0].records.as_ref().unwrap();
        seen.send(Batches::new(batch).next().unwrap().unwrap().producer_epoch()).unwrap();
    });
    (proxy.inject(Fault::request(api::PRODUCE).always(), watch), epochs)
}

#[tokio::test(flavor = "multi_thread")]
async fn lost_requests_and_responses_cause_no_duplicate_and_no_reordering() {
    let (proxy, producer, topic) = warmed_up(&[]).await;
    let faults = [
        proxy.inject(Fault::response(api::PRODUCE).skip(2).times(3), Action::Cut),
        proxy.inject(Fault::request(api::PRODUCE).skip(30).times(2), Action::Cut),
    ];
    assert_eq!(write(&producer, &topic, 1..100).await, Vec::from_iter(1..100));
    assert_eq!(faults.map(|fault| fault.hits()), [3, 2]);
    assert_eq!(numbers(Kafka::shared(), &topic), Vec::from_iter(0..100));
}

#[tokio::test(flavor = "multi_thread")]
async fn five_batches_are_in_flight_with_idempotence_and_one_without() {
    for (idempotence, window) in [("true", 5), ("false", 1)] {
        let (proxy, producer, topic) = warmed_up(&[("enable.idempotence", idempotence)]).await;
        let before = producer.statistics().produce_requests;
        let held = proxy.inject(Fault::response(api::PRODUCE), Action::Hold);
        let deliveries = queue(&producer, &topic, 1..41).await;
        held.await_hit();
        let sent = || producer.statistics().produce_requests - before;
        wait_until("the window to fill", || sent() >= window);
        // A round trip to the broker leaves time for one request too many.
        Kafka::shared().admin().end_offsets(&topic);
        assert_eq!(sent(), window);

        let _lost = proxy.inject(Fault::request(api::PRODUCE).skip(6), Action::Cut);
        drop(held);
        assert_eq!(offsets(deliveries).await, Vec::from_iter(1..41));
        assert_eq!(numbers(Kafka::shared(), &topic), Vec::from_iter(0..41));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn batches_behind_a_failed_one_are_sent_again_in_the_same_epoch() {
    let (proxy, producer, topic) = warmed_up(&[("linger.ms", "2000")]).await;
    let before = producer.statistics().produce_requests;
    // The broker finds the first batch corrupt, and so the four behind it out of order.
    let (release, released) = std::sync::mpsc::channel::<()>();
    let released = std::sync::Mutex::new(released);
    let corrupt = Action::edit(move |_, bytes| {
        released.lock().unwrap().recv().unwrap();
        let in_last_record = bytes.len() - 6;
        bytes[in_last_record] ^= 1;
    });
    let _corrupt = proxy.inject(Fault::request(api::PRODUCE), corrupt);
    let (_watch, epochs) = watch_epochs(&proxy);
    let deliveries = queue(&producer, &topic, 1..11).await;
    wait_until("five requests", || producer.statistics().produce_requests == before + 5);
    release.send(()).unwrap();

    assert_eq!(offsets(deliveries).await, Vec::from_iter(1..11));
    assert!(producer.statistics().produce_retries >= 5);
    assert_eq!(epochs.try_iter().max(), Some(0));
    assert_eq!(numbers(Kafka::shared(), &topic), Vec::from_iter(0..11));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_batch_that_times_out_leaves_no_gap_and_its_late_copy_is_shut_out() {
    let kafka = Kafka::shared();
    let (proxy, producer, topic) = warmed_up(&[("message.timeout.ms", "6000")]).await;
    let late = proxy.inject(Fault::request(api::PRODUCE), Action::Hold);
    let error = soon(queue(&producer, &topic, 1..2).await.remove(0)).await.unwrap_err();
    assert_eq!((error.cause().kind(), error.may_be_written()), (ErrorKind::Timeout, true));

    let (_watch, epochs) = watch_epochs(&proxy);
    // Sent behind the lost batch, this one could neither be numbered anew nor be accepted.
    let next = queue(&producer, &topic, 2..4).await;
    tokio::time::sleep(Duration::from_millis(200)).await;
    proxy.cut_all();
    assert_eq!(offsets(next).await, [1, 2]);
    drop(late);
    assert_eq!(write(&producer, &topic, 4..5).await, [3]);
    assert_eq!(epochs.try_iter().last(), Some(1));
    assert_eq!(numbers(kafka, &topic), [0, 2, 3, 4]);
}

#[tokio::test(flavor = "multi_thread")]
async fn retries_can_be_limited() {
    let (proxy, producer, topic) = warmed_up(&[("retries", "2")]).await;
    let lost = proxy.inject(Fault::request(api::PRODUCE).always(), Action::Cut);
    let error = soon(queue(&producer, &topic, 1..2).await.remove(0)).await.unwrap_err();
    assert!(error.cause().is_retriable() && error.may_be_written(), "{error}");
    assert_eq!(lost.hits(), 3);
}
