//! A commit that has been sent is retried until the coordinator gives its verdict.
//!
//! A coordinator that crashes and restarts at once can complete a commit that its successor never
//! heard of. If the client has the successor abort meanwhile, the transaction is torn in two.

use std::sync::{Arc, Mutex};
use std::thread::sleep;
use std::time::{Duration, Instant};

use kajaq_protocol::messages::end_txn::EndTxnRequest;
use kajaq_protocol::messages::init_producer_id::InitProducerIdRequest;
use kajaq_protocol::messages::join_group::JoinGroupRequest;
use kajaq_protocol::{Request, frame};
use kajaq_testcontainers::{
    Action, Fault, Injection, Kafka, Proxy, Record, api, unique, wait_until,
};
use serde_json::json;

use super::harness::{Job, Kajaq};

const COUNT: u32 = 20;

/// Keeps every request of one kind that reaches the proxy from now on.
struct Recorder<R> {
    requests: Arc<Mutex<Vec<R>>>,
    _injection: Injection,
}

impl<R: Request + Send + 'static> Recorder<R> {
    fn new(proxy: &Proxy) -> Self {
        let requests = Arc::new(Mutex::new(Vec::new()));
        let kept = Arc::clone(&requests);
        let record = Action::edit(move |_, bytes| {
            let (header, body) = frame::decode_request_header(bytes.clone().into()).unwrap();
            kept.lock().unwrap().push(frame::decode_request(body, header.version).unwrap());
        });
        Self { requests, _injection: proxy.inject(Fault::request(R::KEY).always(), record) }
    }

    fn map<T>(&self, field: impl Fn(&R) -> T) -> Vec<T> {
        self.requests.lock().unwrap().iter().map(field).collect()
    }
}

/// Feeds the input as one batch, so that one transaction holds all of it.
fn feed(job: &Job<'_>) {
    let records = (0..COUNT).map(|number| Record::new(number.to_string()).partition(0));
    job.kafka.java().set("linger.ms", 10_000).produce(&job.from, &records.collect::<Vec<_>>());
}

#[track_caller]
fn assert_each_result_once(job: &Job<'_>) {
    job.await_no_lag();
    assert_eq!(job.numbers(), (0..COUNT).collect::<Vec<_>>());
}

/// A commit of which every attempt is lost, until this is dropped.
struct Unanswered {
    ends: Recorder<EndTxnRequest>,
    inits: Recorder<InitProducerIdRequest>,
    loss: Injection,
}

impl Unanswered {
    fn begin(job: &Job<'_>, proxy: &Proxy) -> (Kajaq, Self) {
        let kajaq = job.start();
        job.await_first_commit();
        let (ends, inits) = (Recorder::new(proxy), Recorder::new(proxy));
        let loss = proxy.inject(Fault::request(api::END_TXN).always(), Action::Cut);
        feed(job);
        loss.await_hit();
        (kajaq, Self { ends, inits, loss })
    }

    #[track_caller]
    fn assert_not_aborted(&self) {
        assert_eq!(self.inits.map(|_| ()).len(), 0, "InitProducerId came before the verdict");
        let is_commit = self.ends.map(|end| end.committed);
        assert!(!is_commit.contains(&false), "an abort came before the verdict");
    }

    /// Waits for further attempts, which show that the commit has not been given up.
    #[track_caller]
    fn await_retries(&self) {
        let before = self.loss.hits();
        wait_until("the commit to be retried", || {
            self.assert_not_aborted();
            self.loss.hits() >= before + 2
        });
        self.assert_not_aborted();
    }
}

/// Only kajaq can end a transaction of this job: it does not time out.
fn job(partitions: i32) -> (Job<'static>, Proxy) {
    Job::new(partitions)
        .set("delivery", "exactly_once")
        .set("output/kafka/properties/transaction.timeout.ms", 600_000)
        .proxied()
}

#[test]
fn a_commit_is_retried_after_the_session_has_expired() {
    let (job, proxy) = job(1);
    let job = job.set("input/kafka/properties/session.timeout.ms", 2000);
    let (_kajaq, commit) = Unanswered::begin(&job, &proxy);
    let silence = [api::HEARTBEAT, api::JOIN_GROUP]
        .map(|api| proxy.inject(Fault::request(api).always(), Action::Cut));
    job.await_members(0);
    commit.await_retries();
    drop(silence);
    commit.await_retries();
    drop(commit);
    assert_each_result_once(&job);
}

#[test]
fn a_commit_is_retried_for_longer_than_the_api_timeout() {
    const TIMEOUT_MILLIS: u64 = 1000;
    let (job, proxy) = job(1);
    let job = job.set("output/kafka/properties/default.api.timeout.ms", TIMEOUT_MILLIS);
    let (_kajaq, commit) = Unanswered::begin(&job, &proxy);
    let began = Instant::now();
    while began.elapsed() < Duration::from_millis(2 * TIMEOUT_MILLIS) {
        commit.await_retries();
    }
    drop(commit);
    assert_each_result_once(&job);
}

#[test]
#[ignore = "long: run by .ci/full"]
fn long_a_commit_is_retried_through_a_rebalance() {
    let (job, proxy) = job(2);
    let job = job.set("input/kafka/properties/partition.assignment.strategy", "range");
    let (_kajaq, commit) = Unanswered::begin(&job, &proxy);
    let job = job.through(&Kafka::shared().bootstrap());
    let _second = job.start();
    job.await_members(2);
    commit.await_retries();
    drop(commit);
    assert_each_result_once(&job);
}

#[test]
fn a_stop_waits_for_the_verdict_on_a_commit() {
    let (job, proxy) = job(1);
    let job = job.set("shutdown_timeout", "2m");
    let (mut kajaq, commit) = Unanswered::begin(&job, &proxy);
    kajaq.process.signal("TERM");
    kajaq.await_log("stopping");
    commit.await_retries();
    drop(commit);
    kajaq.ends(0);
    assert_each_result_once(&job);
}

#[test]
fn a_stop_that_gives_up_on_a_commit_does_not_abort_it() {
    let (job, proxy) = job(1);
    let job = job.set("shutdown_timeout", "500ms");
    let (mut kajaq, commit) = Unanswered::begin(&job, &proxy);
    kajaq.process.signal("TERM");
    kajaq.ends(1).assert_logged("gave up waiting");
    commit.assert_not_aborted();
}

#[test]
fn the_default_timeouts_of_exactly_once_outlast_a_failover() {
    let (job, proxy) = Job::new(1).set("delivery", "exactly_once").proxied();
    let job = job.set("input/kafka/properties", json!({}));
    let joins = Recorder::<JoinGroupRequest>::new(&proxy);
    let inits = Recorder::<InitProducerIdRequest>::new(&proxy);
    feed(&job);
    job.run(0);
    let session = joins.map(|join| join.session_timeout_ms)[0];
    let transaction = inits.map(|init| init.transaction_timeout_ms)[0];
    assert_eq!((session, transaction), (30_000, 60_000));
}

#[test]
#[ignore = "long: run by .ci/full"]
fn long_a_coordinator_that_crashes_in_a_commit_and_restarts_at_once_tears_nothing() {
    const COORDINATOR: i32 = 0;
    const FOLLOWER: i32 = 1;
    let kafka = Kafka::builder()
        .brokers(2)
        .property("broker.session.timeout.ms", 18_000)
        .property("offsets.topic.num.partitions", 1)
        .property("transaction.state.log.num.partitions", 1)
        .property("replica.fetch.wait.max.ms", 100)
        .start();
    let (job, proxy) = Job::on(&kafka, 1).set("delivery", "exactly_once").proxied();
    let job = job.set("input/kafka/properties", json!({}));

    // Kafka creates its own topics at their first use.
    let admin = kafka.admin();
    admin.commit(&unique("first"), &job.from, 0, 0);
    drop(kafka.java().transactor(&unique("first")));
    // The restarted coordinator can then reach the results with its marker, but not the offsets.
    for topic in ["__transaction_state", "__consumer_offsets"] {
        admin.reassign(topic, 0, &[COORDINATOR, FOLLOWER]);
        admin.await_in_sync(topic);
    }
    for topic in [&job.from, &job.to] {
        admin.reassign(topic, 0, &[FOLLOWER, COORDINATOR]);
    }

    let kajaq = job.start();
    job.await_first_commit();
    let held = proxy.inject(Fault::request(api::END_TXN), Action::Hold);
    feed(&job);
    held.await_hit();
    assert_eq!(admin.end_offsets(&job.to), [i64::from(COUNT)]);

    // No client can see either of the two things that these pauses wait for. The follower's last
    // fetch has to return empty, and then the commit has to reach the coordinator's own log.
    kafka.node(FOLLOWER).freeze();
    sleep(Duration::from_secs(1));
    drop(held);
    sleep(Duration::from_secs(1));
    kafka.node(COORDINATOR).kill();
    kafka.node(FOLLOWER).thaw();
    kafka.node(COORDINATOR).start();

    assert_each_result_once(&job);
    kajaq.stop();
}
