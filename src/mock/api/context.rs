//! One request, and the checks that every handler makes before it acts. They are also where
//! injected errors come in.

use std::io;
use std::sync::Mutex;
use std::time::Duration;

use bytes::Bytes;
use kajaq_protocol::frame::{self, RequestHeader};
use kajaq_protocol::{ErrorCode, Request, Uuid};

use super::invalid;
use crate::mock::cluster::Cluster;
use crate::mock::error::ApiError;
use crate::mock::fault::{Effect, Place, Strikes};
use crate::mock::key::Api;
use crate::mock::state::{BrokerCore, lock};
use crate::mock::topics::{Found, Topic, Topics};

/// Where a request has arrived.
#[derive(Clone, Copy)]
pub(in crate::mock) struct Origin {
    pub(in crate::mock) broker: i32,
    pub(in crate::mock) connection: u64,
}

pub(super) struct RequestContext<'a> {
    pub(super) core: &'a BrokerCore,
    pub(super) origin: Origin,
    pub(super) header: RequestHeader,
    strikes: Mutex<Strikes>,
}

impl<'a> RequestContext<'a> {
    pub(super) fn new(
        core: &'a BrokerCore,
        origin: Origin,
        api: Api,
        header: RequestHeader,
    ) -> Self {
        let strikes = Strikes::new(api, origin.broker, &header.client_id).into();
        Self { core, origin, header, strikes }
    }

    pub(super) fn decode<R: Request>(&self, rest: Bytes) -> io::Result<R> {
        frame::decode_request(rest, self.header.version).map_err(invalid)
    }

    pub(super) fn respond<R: Request>(&self, response: &R::Response) -> io::Result<Vec<Bytes>> {
        let RequestHeader { version, correlation_id, .. } = self.header;
        frame::encode_response::<R>(response, version, correlation_id).map_err(invalid)
    }

    /// Fails if an error was injected for the whole request.
    pub(super) fn check(&self) -> Result<(), ApiError> {
        self.check_place(Place::default())
    }

    pub(super) fn check_topic(&self, name: &str) -> Result<(), ApiError> {
        self.check_place(Place { topic: Some(name), partition: None })
    }

    pub(super) fn check_partition(&self, topic: &str, index: i32) -> Result<(), ApiError> {
        self.check_place(Place { topic: Some(topic), partition: Some(index) })
    }

    fn check_place(&self, place: Place<'_>) -> Result<(), ApiError> {
        let checked = lock(&self.strikes).check(&lock(&self.core.injections), place);
        checked.map_err(|code| ApiError::new(code, "an injected fault"))
    }

    pub(super) fn check_coordinator(&self, cluster: &Cluster, key: &str) -> Result<(), ApiError> {
        self.check()?;
        let is_here = cluster.coordinator(key) == Some(self.origin.broker);
        Ok(is_here.then_some(()).ok_or(ErrorCode::NOT_COORDINATOR)?)
    }

    pub(super) fn topic<'t>(
        &self,
        topics: &'t mut Topics,
        name: &str,
        id: Uuid,
    ) -> Result<&'t mut Topic, ApiError> {
        let topic = topics.find(name, id);
        self.check_topic(topic.as_ref().map_or(name, |topic| &topic.name))?;
        topic
    }

    pub(super) fn partition<'t>(
        &self,
        topics: &'t mut Topics,
        (name, id): (&str, Uuid),
        index: i32,
    ) -> Result<Found<'t>, ApiError> {
        let topic = topics.find(name, id);
        self.check_partition(topic.as_ref().map_or(name, |topic| &topic.name), index)?;
        topic?.partition(index)
    }

    /// A partition that this broker leads, in the epoch that the client knows, or -1.
    pub(super) fn led<'t>(
        &self,
        topics: &'t mut Topics,
        topic: (&str, Uuid),
        index: i32,
        known_epoch: i32,
    ) -> Result<Found<'t>, ApiError> {
        let found = self.partition(topics, topic, index)?;
        found.partition.check_leader(self.origin.broker, known_epoch).map(|()| found)
    }

    pub(super) fn effects(&self) -> Vec<Effect> {
        lock(&self.strikes).effects()
    }

    pub(super) fn throttle(&self) -> Option<Duration> {
        self.effects().into_iter().find_map(|effect| match effect {
            Effect::Throttle(duration) => Some(duration),
            _ => None,
        })
    }

    pub(super) fn throttle_ms(&self) -> i32 {
        self.throttle().map_or(0, |duration| duration.as_millis().try_into().unwrap_or(i32::MAX))
    }
}
