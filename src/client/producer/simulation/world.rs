//! An accumulator, a model broker, and a bad network between them.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use fastrand::Rng;
use kajaq_protocol::messages::produce::PartitionProduceResponse;
use kajaq_protocol::{ErrorCode, Uuid};
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::super::accumulator::{Accumulator, Now};
use super::super::completions::Origin;
use super::super::dispatch::PlannedRequest;
use super::super::failure_log::SenderId;
use super::super::outcome::Outcome;
use super::super::sequence::ProducerIdAndEpoch;
use super::super::{DeliveryError, Receipt, Record};
use super::broker::Broker;
use crate::client::cluster::{BrokerId, Partition, Topic};
use crate::client::connection::Environment;
use crate::client::{Config, Error, ErrorKind};

pub(super) const PARTITIONS: usize = 2;

pub(super) struct World {
    pub(super) random: Rng,
    pub(super) state: Accumulator,
    pub(super) broker: Broker,
    /// Out of 100.
    pub(super) fault_rate: u8,
    /// Whether producer ids start close to their last epoch.
    pub(super) epochs_run_out: bool,
    /// By record number, less one.
    pub(super) replies: Vec<oneshot::Receiver<Result<Receipt, DeliveryError>>>,
    /// Requests of broken connections, which may yet arrive.
    pub(super) delayed_requests: VecDeque<DelayedRequest>,
    now: Instant,
    wire: VecDeque<Exchange>,
    next_producer_id: i64,
}

pub(super) enum DelayedRequest {
    Produce(Vec<(usize, Bytes)>),
    End { epoch: i16, commit: bool },
}

struct Exchange {
    planned: PlannedRequest,
    encoded: Vec<(usize, Bytes)>,
    answer: Option<Vec<Outcome>>,
}

impl World {
    pub(super) fn new(seed: u64, config: Config) -> Self {
        let mut random = Rng::with_seed(seed);
        let config = config.set("batch.num.messages", &random.u8(1..6).to_string()).unwrap();
        let mut state = Accumulator::new(Environment::new(config.resolve().unwrap()).unwrap());
        let partitions = vec![Partition { leader: Some(BrokerId(0)), leader_epoch: 0 }; PARTITIONS];
        state.add_topic(Arc::new(Topic {
            name: "t".into(),
            id: Uuid::ZERO,
            internal: false,
            partitions,
        }));
        // The jitter of retries comes from the thread's generator.
        fastrand::seed(seed);
        Self {
            fault_rate: random.u8(..30),
            epochs_run_out: false,
            random,
            state,
            broker: Broker::default(),
            replies: Vec::new(),
            delayed_requests: VecDeque::new(),
            now: Instant::now(),
            wire: VecDeque::new(),
            next_producer_id: 0,
        }
    }

    pub(super) fn send(&mut self) {
        let value = (self.replies.len() as u32 + 1).to_be_bytes();
        let record =
            Record::new("t").value(&value).partition(self.random.i32(0..PARTITIONS as i32));
        let (reply, receiver) = oneshot::channel();
        let now = Now { instant: self.now, unix_millis: 0 };
        self.state.append(&record, Origin::Single(SenderId::NONE, &mut Some(reply)), now).unwrap();
        self.replies.push(receiver);
    }

    pub(super) fn is_faulty(&mut self) -> bool {
        self.random.u8(..100) < self.fault_rate
    }

    /// Lets one random thing happen.
    pub(super) fn step(&mut self) {
        match self.random.u8(..10) {
            0..3 => self.dispatch(),
            3..5 => self.serve(),
            5..7 => self.answer(),
            7 => self.now += Duration::from_millis(self.random.u64(..150)),
            8 if self.is_faulty() => self.cut(),
            9 if self.random.u8(..4) == 0 => self.deliver_delayed_request(),
            _ => {}
        }
    }

    /// Runs until every sender has been told, and no request is under way.
    pub(super) fn settle(&mut self) {
        for _ in 0..200_000 {
            if self.state.buffered_records == 0 && self.state.is_idle() {
                return;
            }
            self.step();
        }
        panic!("the producer is stuck");
    }

    /// Idles for so long that the broker forgets the producer.
    pub(super) fn idle(&mut self) {
        self.settle();
        while !self.delayed_requests.is_empty() {
            self.deliver_delayed_request();
        }
        self.now += Duration::from_secs(86_400);
        self.broker.forget_producers();
    }

    fn dispatch(&mut self) {
        let plan = self.state.dispatch(self.now);
        if plan.needs_producer_id {
            self.next_producer_id += 1;
            let epoch = if self.epochs_run_out { i16::MAX - 2 } else { 0 };
            self.state.id_and_epoch = Some(ProducerIdAndEpoch { id: self.next_producer_id, epoch });
        }
        if let Some(transaction) =
            self.state.transaction.as_mut().filter(|_| !plan.add_to_transaction.is_empty())
        {
            self.broker
                .coordinator
                .added_partitions
                .extend(plan.add_to_transaction.iter().map(|partition_id| partition_id.partition));
            transaction.finish_adding_partitions(plan.add_to_transaction, Ok(()));
        }
        let environment = Arc::clone(&self.state.environment);
        for mut planned in plan.requests {
            let sealed = planned.batches.iter_mut().map(|batch| {
                let (in_flight, codec) = (&mut batch.in_flight, environment.settings.compression);
                (
                    batch.partition_id.partition,
                    in_flight
                        .payload
                        .seal(in_flight.stamp, (codec, None), &environment.pool)
                        .unwrap(),
                )
            });
            let encoded = sealed.collect();
            if self.is_faulty() && self.random.u8(..4) == 0 {
                self.fail(planned, Outcome::NotWritten);
            } else {
                self.wire.push_back(Exchange { planned, encoded, answer: None });
            }
        }
    }

    fn serve(&mut self) {
        let Some(index) = self.wire.iter().position(|each| each.answer.is_none()) else { return };
        let answers = self.wire[index].encoded.clone().into_iter().map(|(partition, bytes)| {
            let result = match (self.is_faulty(), self.random.bool()) {
                (true, true) => Err(ErrorCode::NOT_ENOUGH_REPLICAS),
                (true, false) => self
                    .broker
                    .append(partition, &bytes)
                    .and(Err(ErrorCode::NOT_LEADER_OR_FOLLOWER)),
                (false, _) => self.broker.append(partition, &bytes),
            };
            Outcome::of(&PartitionProduceResponse {
                error_code: result.err().unwrap_or(ErrorCode::NONE),
                base_offset: result.unwrap_or(-1),
                ..Default::default()
            })
        });
        let answers = answers.collect();
        self.wire[index].answer = Some(answers);
    }

    /// Answers are read by separate tasks, so they may be reported out of order.
    fn answer(&mut self) {
        let ready = self.wire.iter().take_while(|each| each.answer.is_some()).count();
        let index = if self.is_faulty() { self.random.usize(..ready.max(1)) } else { 0 };
        if ready > 0 {
            let Exchange { planned, answer, .. } = self.wire.remove(index).unwrap();
            let batches = planned.batches.into_iter().zip(answer.unwrap());
            self.state.complete_send(planned.broker, batches, self.now);
        }
    }

    fn cut(&mut self) {
        while let Some(exchange) = self.wire.pop_front() {
            if exchange.answer.is_none() && self.random.u8(..4) > 0 {
                self.delayed_requests.push_back(DelayedRequest::Produce(exchange.encoded));
            }
            self.fail(exchange.planned, Outcome::Unknown);
        }
    }

    fn fail(&mut self, planned: PlannedRequest, outcome: fn(Error) -> Outcome) {
        let outcome = outcome(Error::new(ErrorKind::Connection, "cut"));
        let batches = planned.batches.into_iter().map(|batch| (batch, outcome.clone()));
        self.state.complete_send(planned.broker, batches, self.now);
    }

    pub(super) fn deliver_delayed_request(&mut self) {
        match self.delayed_requests.pop_front() {
            Some(DelayedRequest::Produce(encoded)) => {
                for (partition, bytes) in encoded {
                    // Nobody waits for the answer.
                    let _ = self.broker.append(partition, &bytes);
                }
            }
            Some(DelayedRequest::End { epoch, commit }) => {
                self.broker.coordinator.end(epoch, commit)
            }
            None => {}
        }
    }
}
