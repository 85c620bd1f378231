//! The membership state machines against models of Kafka's coordinator, in simulated time, under
//! seeded schedules of lost messages, outages, crashes, slow hooks and changing topics.
//!
//! Three things must hold. Two members of the group never hold one partition. A member that the
//! coordinator has dropped lets go in bounded time. Once the faults end, the group settles with
//! every partition owned.

mod classic_coordinator;
mod consumer_coordinator;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use kajaq_protocol::Uuid;

use self::classic_coordinator::ClassicCoordinator;
use self::consumer_coordinator::ConsumerCoordinator;
use super::assignor::partitions_of;
use super::classic::Classic;
use super::membership::MemberConfig;
use super::reconciler::Reconciler;
use super::{Action, Change, Membership, Request, Response, Topics};
use crate::client::config::Assignor;
use crate::client::{Error, ErrorKind, TopicPartition};

/// Time is counted in ticks of this length.
const TICK: Duration = Duration::from_millis(100);
type Ticks = u32;
const HEARTBEAT: Ticks = 5;
const SESSION: Ticks = 40;
const REBALANCE: Ticks = 60;
/// The longest that a message is under way, and that a lost one goes unnoticed.
const DELAY: Ticks = 2;
const TIMEOUT: Ticks = 8;
const FAULTY_TICKS: Ticks = 400;
const HEALTHY_TICKS: Ticks = 400;
const CLIENTS: usize = 4;

/// A request, by its sender and its number.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Call {
    client: usize,
    number: u32,
}

#[derive(Default)]
struct Outbox {
    replies: Vec<(Call, Response)>,
    /// The clients whose session ran out, and their member ids.
    expired: Vec<(usize, String)>,
}

trait Coordinator {
    fn handle(&mut self, now: Ticks, call: Call, request: Request, outbox: &mut Outbox);
    fn tick(&mut self, now: Ticks, topics: &Topics, outbox: &mut Outbox);
    fn knows(&self, member_id: &str) -> bool;
    /// Forgets the group, as when its records are lost.
    fn forget(&mut self, outbox: &mut Outbox);
}

struct Client {
    machine: Box<dyn Membership>,
    subscription: Option<BTreeSet<String>>,
    /// What the application works on, with the id of the topic that it meant.
    owned: BTreeMap<TopicPartition, Uuid>,
    /// The member id under which it was given them.
    member_id: String,
    hooks: VecDeque<(Ticks, Change)>,
    /// Its metadata, which lags.
    topics: Topics,
    awaited: Option<u32>,
    cut_off_until: Ticks,
    /// It must hold nothing by then.
    evicted_by: Option<Ticks>,
    has_input: bool,
}

struct World {
    seed: u64,
    random: fastrand::Rng,
    /// None stands for `group.protocol=consumer`.
    assignor: Option<Assignor>,
    start: Instant,
    now: Ticks,
    topics: Topics,
    coordinator: Box<dyn Coordinator>,
    clients: Vec<Client>,
    requests: Vec<(Ticks, Call, Request)>,
    responses: Vec<(Ticks, Call, Response)>,
    serial: u32,
    loss_percent: u32,
    last_change: Ticks,
}

impl World {
    fn new(seed: u64, assignor: Option<Assignor>) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut world = Self {
            seed,
            loss_percent: random.u32(0..25),
            random,
            assignor,
            start: Instant::now(),
            now: 0,
            topics: [("a".into(), (Uuid([1; 16]), 4)), ("b".into(), (Uuid([2; 16]), 2))].into(),
            coordinator: match assignor {
                Some(_) => Box::new(ClassicCoordinator::default()),
                None => Box::new(ConsumerCoordinator::default()),
            },
            clients: Vec::new(),
            requests: Vec::new(),
            responses: Vec::new(),
            serial: 0,
            last_change: 0,
        };
        for index in 0..CLIENTS {
            let client = world.new_client();
            world.clients.push(client);
            world.subscribe(index);
        }
        world
    }

    fn new_client(&mut self) -> Client {
        let config = MemberConfig {
            group_id: "group".into(),
            instance_id: None,
            rack: None,
            assignors: self.assignor.into_iter().collect(),
            remote_assignor: None,
            session_timeout: TICK * SESSION,
            rebalance_timeout: TICK * REBALANCE,
            heartbeat_interval: TICK * HEARTBEAT,
            retry_backoff: TICK,
            retry_backoff_max: TICK * 10,
        };
        self.serial += 1;
        Client {
            machine: match self.assignor {
                Some(_) => Box::new(Classic::new(config)),
                None => Box::new(Reconciler::new(config, self.serial.to_string())),
            },
            subscription: None,
            owned: BTreeMap::new(),
            member_id: String::new(),
            hooks: VecDeque::new(),
            topics: Topics::new(),
            awaited: None,
            cut_off_until: 0,
            evicted_by: None,
            has_input: true,
        }
    }

    fn subscribe(&mut self, index: usize) {
        let choices: [&[&str]; 5] = [&["a"], &["b"], &["a", "b"], &["a", "b"], &["a", "absent"]];
        let topics: BTreeSet<String> =
            choices[self.random.usize(..5)].iter().map(|name| name.to_string()).collect();
        self.clients[index].machine.subscribe(topics.clone());
        self.clients[index].subscription = Some(topics);
    }

    fn inject_fault(&mut self, outbox: &mut Outbox) {
        let index = self.random.usize(..CLIENTS);
        let client = &mut self.clients[index];
        client.has_input = true;
        match self.random.u32(..20) {
            0..6 => self.subscribe(index),
            kind @ 6..10 => {
                if kind < 9 {
                    client.machine.leave()
                } else {
                    client.machine.abandon()
                }
                client.subscription = None;
            }
            10..14 => client.cut_off_until = self.now + self.random.u32(..2 * SESSION),
            14..16 => {
                self.clients[index] = self.new_client();
                self.subscribe(index);
            }
            16..18 => self.topics.get_mut("a").unwrap().1 += 1,
            18 => drop(self.topics.insert(
                "b".into(),
                (Uuid(self.random.u128(..).to_be_bytes()), self.random.i32(2..4)),
            )),
            _ => self.coordinator.forget(outbox),
        }
    }

    fn is_lost(&mut self, client: usize) -> bool {
        let is_unlucky = self.random.u32(..100) < self.loss_percent;
        self.now < FAULTY_TICKS && (is_unlucky || self.now < self.clients[client].cut_off_until)
    }

    fn reply(&mut self, call: Call, response: Option<Response>) {
        let (delay, response) = match response.filter(|_| !self.is_lost(call.client)) {
            Some(response) => (0..=DELAY, response),
            None => (0..=TIMEOUT, Response::Failed(Error::new(ErrorKind::Connection, "lost"))),
        };
        self.responses.push((self.now + self.random.u32(delay), call, response));
    }

    fn step(&mut self) {
        self.now += 1;
        let (now, mut outbox) = (self.now, Outbox::default());
        if now < FAULTY_TICKS && self.random.u32(..15) == 0 {
            self.inject_fault(&mut outbox);
        }
        for (_, call, request) in self.requests.extract_if(.., |(at, _, _)| *at <= now) {
            match request {
                Request::Topics(_) => {
                    outbox.replies.push((call, Response::Topics(self.topics.clone())))
                }
                request => self.coordinator.handle(now, call, request, &mut outbox),
            }
        }
        self.coordinator.tick(now, &self.topics, &mut outbox);
        for (call, response) in outbox.replies {
            self.reply(call, Some(response));
        }
        for (index, member_id) in outbox.expired {
            let client = &mut self.clients[index];
            if client.member_id == member_id {
                // Only a join or sync that is under way excuses a member from noticing first.
                client.evicted_by =
                    Some(now + if self.assignor.is_some() { TIMEOUT + 2 * DELAY } else { 0 });
            }
        }
        (0..CLIENTS).for_each(|index| self.run_client(index));
        self.check_safety();
    }

    /// Polls a machine only after an input or at its deadline, as the real driver does.
    fn run_client(&mut self, index: usize) {
        let (now, instant) = (self.now, self.start + TICK * self.now);
        let client = &mut self.clients[index];
        for (_, call, response) in
            self.responses.extract_if(.., |(at, call, _)| *at <= now && call.client == index)
        {
            if client.awaited.take_if(|number| *number == call.number).is_some() {
                client.machine.handle_response(instant, response);
                client.has_input = true;
            }
        }
        while let Some((_, change)) = client.hooks.pop_front_if(|(at, _)| *at <= now) {
            if let Change::Revoke(partitions) = change {
                client.owned.retain(|partition, _| !partitions.contains(partition));
            }
            client.machine.handle_applied();
            client.has_input = true;
        }
        if self.random.u32(..20) == 0 {
            client.topics = self.topics.clone();
            client.machine.handle_topics(&client.topics);
            client.has_input = true;
        }
        if std::mem::take(&mut client.has_input)
            || client.machine.deadline().is_some_and(|at| at <= instant)
        {
            while let Some(action) = self.clients[index].machine.poll(instant) {
                self.act(index, action);
            }
            let deadline = self.clients[index].machine.deadline();
            assert!(
                deadline.is_none_or(|at| at > instant),
                "seed {}: the driver would spin",
                self.seed
            );
        }
    }

    fn act(&mut self, index: usize, action: Action) {
        let client = &mut self.clients[index];
        match action {
            Action::Fail(error) => panic!("seed {}: {error}", self.seed),
            Action::Send(request) => {
                self.serial += 1;
                client.awaited = Some(self.serial);
                let call = Call { client: index, number: self.serial };
                if self.is_lost(index) {
                    return self.reply(call, None);
                }
                // One client's requests arrive in order.
                let earlier = self
                    .requests
                    .iter()
                    .filter(|(_, call, _)| call.client == index)
                    .map(|(at, _, _)| *at);
                let at = earlier.fold(self.now + self.random.u32(..=DELAY), Ticks::max);
                self.requests.push((at, call, request));
            }
            Action::Change(change) => {
                self.last_change = self.now;
                match &change {
                    Change::Assign(partitions) => {
                        for partition in partitions {
                            let id = client
                                .topics
                                .get(partition.topic())
                                .filter(|_| self.assignor.is_none());
                            let old = client
                                .owned
                                .insert(partition.clone(), id.map_or(Uuid::ZERO, |topic| topic.0));
                            assert!(
                                old.is_none(),
                                "seed {}: {partition} was assigned twice",
                                self.seed
                            );
                        }
                        client.member_id = client.machine.metadata().expect("a member").member_id;
                    }
                    Change::Lose(partitions) => {
                        client.owned.retain(|partition, _| !partitions.contains(partition))
                    }
                    Change::Revoke(_) => assert!(
                        client.machine.metadata().is_some(),
                        "seed {}: cannot commit",
                        self.seed
                    ),
                }
                let is_slow = self.now < FAULTY_TICKS && self.random.u32(..12) == 0;
                client.hooks.push_back((
                    self.now + self.random.u32(..if is_slow { 2 * REBALANCE } else { 3 }),
                    change,
                ));
            }
        }
    }

    fn check_safety(&mut self) {
        let (seed, now) = (self.seed, self.now);
        let mut held = BTreeSet::new();
        for client in &mut self.clients {
            if client.owned.is_empty() {
                client.evicted_by = None;
            } else if self.coordinator.knows(&client.member_id) {
                client.evicted_by = None;
                for owned in &client.owned {
                    assert!(
                        held.insert(owned),
                        "seed {seed}, tick {now}: two members hold {owned:?}"
                    );
                }
            } else {
                let limit = *client.evicted_by.get_or_insert(now + SESSION + TIMEOUT + 2 * DELAY);
                assert!(
                    now <= limit,
                    "seed {seed}, tick {now}: a dropped member holds {:?}",
                    client.owned
                );
            }
        }
    }

    fn is_complete(&self) -> bool {
        let is_wanted = |topic: &str, client: &Client| {
            client.subscription.as_ref().is_some_and(|it| it.contains(topic))
        };
        let read = self
            .topics
            .iter()
            .filter(|(name, _)| self.clients.iter().any(|client| is_wanted(name, client)));
        let expected = read.flat_map(|(name, &(id, count))| {
            partitions_of(name, count)
                .map(move |each| (each, if self.assignor.is_none() { id } else { Uuid::ZERO }))
        });
        let mut owned: Vec<_> =
            self.clients.iter().flat_map(|client| client.owned.clone()).collect();
        owned.sort();
        expected.eq(owned)
            && self.clients.iter().all(|client| {
                client.owned.keys().all(|partition| is_wanted(partition.topic(), client))
                    && client.machine.has_left() == client.subscription.is_none()
            })
    }
}

fn simulate(seeds: std::ops::Range<u64>, assignor: Option<Assignor>) {
    for seed in seeds {
        let mut world = World::new(seed, assignor);
        while world.now < FAULTY_TICKS + SESSION
            || world.now < world.last_change + 2 * SESSION
            || !world.is_complete()
        {
            assert!(
                world.now < FAULTY_TICKS + HEALTHY_TICKS + 2 * REBALANCE,
                "seed {seed}: the group does not settle"
            );
            world.step();
        }
    }
}

#[test]
fn cooperative_members_survive_any_faults() {
    simulate(0..1000, Some(Assignor::CooperativeSticky));
}

#[test]
fn eager_members_survive_any_faults() {
    simulate(0..250, Some(Assignor::Range));
    simulate(250..500, Some(Assignor::RoundRobin));
}

#[test]
fn members_under_the_consumer_protocol_survive_any_faults() {
    simulate(0..1000, None);
}

#[test]
#[ignore = "long: run by .ci/full"]
fn long_members_survive_many_more_schedules() {
    for assignor in [Some(Assignor::CooperativeSticky), Some(Assignor::Range), None] {
        simulate(1000..6000, assignor);
    }
}
