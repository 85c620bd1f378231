//! The open connections: one per broker and kind of traffic.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::time::{Instant, sleep_until};

use super::BrokerId;
use crate::client::backoff::Backoff;
use crate::client::config::Address;
use crate::client::connection::{Connection, Environment};
use crate::client::sync::lock;
use crate::client::{Error, ErrorKind};

/// A broker answers one request of a connection at a time, so traffic that it may hold up gets a
/// connection of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ConnectionKind {
    /// Requests that are answered promptly: offsets, commits, transactions and admin.
    Control,
    Produce,
    Fetch,
    /// Joining and heartbeats.
    Group,
}

#[derive(Default)]
pub(super) struct Connections(Mutex<State>);

#[derive(Default)]
struct State {
    /// From metadata, and from answers that name a coordinator.
    addresses: HashMap<BrokerId, Address>,
    open: HashMap<(BrokerId, ConnectionKind), Connection>,
    connectors: HashMap<(BrokerId, ConnectionKind), Arc<tokio::sync::Mutex<Connector>>>,
}

/// Held while connecting, so that concurrent callers share one attempt.
struct Connector {
    backoff: Backoff,
    failure: Option<Failure>,
}

struct Failure {
    error: Error,
    at: Instant,
    retry_at: Instant,
}

impl Connections {
    /// Notes where a broker is, and closes connections to where it was.
    pub(super) fn set_address(&self, broker: BrokerId, address: &Address) {
        let mut state = lock(&self.0);
        if state.addresses.insert(broker, address.clone()).is_some_and(|old| old != *address) {
            state.open.extract_if(|key, _| key.0 == broker).for_each(|(_, open)| open.close());
        }
    }

    pub(super) fn close_all(&self) {
        lock(&self.0).open.drain().for_each(|(_, connection)| connection.close());
    }

    pub(super) async fn get(
        &self,
        broker: BrokerId,
        kind: ConnectionKind,
        environment: &Arc<Environment>,
    ) -> Result<Connection, Error> {
        let key = (broker, kind);
        if let Some(connection) = self.open(key) {
            return Ok(connection);
        }
        let settings = &environment.settings;
        let requested_at = Instant::now();
        let connector = Arc::clone(lock(&self.0).connectors.entry(key).or_insert_with(|| {
            let backoff = Backoff::new(settings.reconnect_backoff, settings.reconnect_backoff_max);
            Arc::new(Connector { backoff, failure: None }.into())
        }));
        let mut connector = connector.lock().await;
        if let Some(connection) = self.open(key) {
            return Ok(connection);
        }
        match &connector.failure {
            Some(failure) if failure.at > requested_at => return Err(failure.error.clone()),
            Some(failure) => sleep_until(failure.retry_at).await,
            None => {}
        }
        let address = lock(&self.0).addresses.get(&broker).cloned().ok_or_else(|| {
            Error::new(ErrorKind::Connection, format_args!("{broker} is not in the cluster"))
        })?;
        match Connection::open(&address, environment).await {
            Ok(connection) => {
                connector.backoff.reset();
                connector.failure = None;
                lock(&self.0).open.insert(key, connection.clone());
                Ok(connection)
            }
            Err(error) => {
                let error = error.context(format_args!("{broker}, advertised at {address}"));
                if connector.failure.is_none() {
                    tracing::warn!("cannot connect to {error}");
                }
                let at = Instant::now();
                let retry_at = at + connector.backoff.next();
                connector.failure = Some(Failure { error: error.clone(), at, retry_at });
                Err(error)
            }
        }
    }

    fn open(&self, key: (BrokerId, ConnectionKind)) -> Option<Connection> {
        lock(&self.0).open.get(&key).filter(|connection| connection.is_open()).cloned()
    }
}
