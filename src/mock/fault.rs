//! Faults that a test injects into requests.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use kajaq_protocol::ErrorCode;

use super::key::Api;

/// Something that goes wrong with a request, for [`Broker::inject`](super::Broker::inject).
///
/// Unless it is narrowed or repeated, it strikes the next request of any kind, once.
#[derive(Clone, Debug)]
#[must_use]
pub struct Fault {
    effect: Result<Effect, String>,
    api: Option<Api>,
    broker: Option<i32>,
    client_id: Option<String>,
    topic: Option<String>,
    partition: Option<i32>,
    times: usize,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Effect {
    Error(ErrorCode),
    Disconnect,
    LoseResponse,
    Delay(Duration),
    Throttle(Duration),
}

impl Fault {
    /// The request has no effect, and is answered with the error code of this name, such as
    /// `NOT_LEADER_OR_FOLLOWER`.
    pub fn error(name: &str) -> Self {
        let code = (-1..=i16::MAX).map(ErrorCode).find(|code| !code.is_ok() && code.name() == name);
        Self::new(
            code.map(Effect::Error).ok_or_else(|| format!("Kafka has no error code {name:?}")),
        )
    }

    /// The request has no effect, and its connection is closed.
    pub fn disconnect() -> Self {
        Self::new(Ok(Effect::Disconnect))
    }

    /// The request takes effect, and its connection is closed in place of a response.
    pub fn lose_response() -> Self {
        Self::new(Ok(Effect::LoseResponse))
    }

    /// The request takes effect at once, and its response is this late.
    pub fn delay(duration: Duration) -> Self {
        Self::new(Ok(Effect::Delay(duration)))
    }

    /// The response reports a throttle time, for which the broker then ignores the connection.
    pub fn throttle(duration: Duration) -> Self {
        Self::new(Ok(Effect::Throttle(duration)))
    }

    fn new(effect: Result<Effect, String>) -> Self {
        Self {
            effect,
            api: None,
            broker: None,
            client_id: None,
            topic: None,
            partition: None,
            times: 1,
        }
    }

    /// Only requests of this kind.
    pub fn api(self, api: Api) -> Self {
        Self { api: Some(api), ..self }
    }

    /// Only requests to this broker.
    pub fn broker(self, id: i32) -> Self {
        Self { broker: Some(id), ..self }
    }

    /// Only requests from clients with this `client.id`.
    pub fn client(self, client_id: &str) -> Self {
        Self { client_id: Some(client_id.to_owned()), ..self }
    }

    /// Only requests that name this topic. An error spares their other topics.
    pub fn topic(self, name: &str) -> Self {
        Self { topic: Some(name.to_owned()), partition: None, ..self }
    }

    /// Only requests that name this partition. An error spares their other partitions.
    pub fn partition(self, topic: &str, partition: i32) -> Self {
        Self { partition: Some(partition), ..self.topic(topic) }
    }

    /// Strikes this many requests.
    pub fn times(self, count: usize) -> Self {
        Self { times: count, ..self }
    }

    /// Strikes every request, until it is [lifted](Injection::lift).
    pub fn always(self) -> Self {
        self.times(usize::MAX)
    }
}

/// A [`Fault`] that was injected. Dropping this leaves the fault in force.
#[derive(Clone, Debug)]
pub struct Injection(Arc<Rule>);

#[derive(Debug)]
struct Rule {
    fault: Fault,
    effect: Effect,
    hits: AtomicUsize,
    is_lifted: AtomicBool,
}

impl Injection {
    pub(super) fn new(fault: Fault) -> io::Result<Self> {
        let effect =
            fault.effect.clone().map_err(|why| io::Error::new(io::ErrorKind::InvalidInput, why))?;
        Ok(Self(Arc::new(Rule { fault, effect, hits: 0.into(), is_lifted: false.into() })))
    }

    /// How many requests it has struck.
    pub fn hits(&self) -> usize {
        self.0.hits.load(Relaxed)
    }

    /// Lets it strike no more requests.
    pub fn lift(&self) {
        self.0.is_lifted.store(true, Relaxed);
    }

    pub(super) fn broker(&self) -> Option<i32> {
        self.0.fault.broker
    }

    pub(super) fn is_spent(&self) -> bool {
        self.0.is_lifted.load(Relaxed) || self.hits() >= self.0.fault.times
    }

    fn covers(&self, place: Place<'_>) -> bool {
        let Fault { topic, partition, .. } = &self.0.fault;
        (topic.is_none() || topic.as_deref() == place.topic)
            && (partition.is_none() || *partition == place.partition)
    }
}

/// The part of a request that is being handled. By default, the whole.
#[derive(Clone, Copy, Default)]
pub(super) struct Place<'a> {
    pub(super) topic: Option<&'a str>,
    pub(super) partition: Option<i32>,
}

/// The faults that have struck one request.
pub(super) struct Strikes {
    api: Api,
    broker: i32,
    client_id: String,
    struck: Vec<Injection>,
}

impl Strikes {
    pub(super) fn new(api: Api, broker: i32, client_id: &str) -> Self {
        Self { api, broker, client_id: client_id.to_owned(), struck: Vec::new() }
    }

    /// Lets `injections` strike a part of the request, and fails if that part is to have no effect.
    ///
    /// Of several that delay, that throttle or that fail it, only the oldest strikes, so a series
    /// of errors plays out in order.
    pub(super) fn check(
        &mut self,
        injections: &[Injection],
        place: Place<'_>,
    ) -> Result<(), ErrorCode> {
        let class = |injection: &Injection| match injection.0.effect {
            Effect::Error(_) | Effect::Disconnect | Effect::LoseResponse => 0,
            Effect::Delay(_) => 1,
            Effect::Throttle(_) => 2,
        };
        for injection in injections.iter().filter(|it| it.covers(place) && !it.is_spent()) {
            let Fault { api, broker, client_id, .. } = &injection.0.fault;
            if api.is_none_or(|api| api == self.api)
                && broker.is_none_or(|id| id == self.broker)
                && client_id.as_ref().is_none_or(|id| *id == self.client_id)
                && !self.struck.iter().any(|it| it.covers(place) && class(it) == class(injection))
            {
                injection.0.hits.fetch_add(1, Relaxed);
                self.struck.push(injection.clone());
            }
        }
        self.struck.iter().filter(|it| it.covers(place)).try_for_each(|it| match it.0.effect {
            Effect::Error(code) => Err(code),
            Effect::Disconnect => Err(ErrorCode::NETWORK_EXCEPTION),
            _ => Ok(()),
        })
    }

    pub(super) fn effects(&self) -> Vec<Effect> {
        self.struck.iter().map(|injection| injection.0.effect).collect()
    }
}
