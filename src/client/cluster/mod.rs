//! One client's view of the cluster, and its connections to it.

mod bootstrap;
mod connections;
mod metadata;
mod refresh;

use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, Mutex, OnceLock};

use kajaq_protocol::messages::find_coordinator::FindCoordinatorRequest;
use tokio::runtime::Handle;
use tokio::sync::{Notify, watch};

use self::bootstrap::connect_to_any;
pub(crate) use self::connections::ConnectionKind;
use self::connections::Connections;
#[cfg(test)]
pub(crate) use self::metadata::Partition;
pub(crate) use self::metadata::{BrokerId, Metadata, Topic};
use self::refresh::{LastRead, Tracked};
use super::backoff::Backoff;
use super::config::{Address, Settings};
use super::connection::{Connection, Environment};
use super::statistics::Counters;
use super::sync::{OnDrop, Task, lock};
use super::{Error, ErrorKind, Statistics};

/// What a coordinator is in charge of.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Coordinator {
    Group = 0,
    Transaction = 1,
}

/// A handle to the cluster. Dropping the last one closes the connections.
///
/// Its async methods are cancel-safe, and make one attempt unless they say otherwise.
#[derive(Clone)]
pub(crate) struct Cluster {
    core: Arc<ClusterCore>,
    /// Absent only in the refreshing task's own handle, which must not keep itself alive.
    refresher: Option<Arc<Task>>,
}

struct ClusterCore {
    environment: Arc<Environment>,
    connections: Connections,
    /// The connection for requests that any broker can answer.
    any: Mutex<Option<Connection>>,
    metadata: watch::Sender<Arc<Metadata>>,
    tracked: Mutex<Tracked>,
    stale: Notify,
    last_read: tokio::sync::Mutex<LastRead>,
    /// The runtime that it was connected on.
    runtime: Handle,
    /// Why it was closed.
    closed: OnceLock<Error>,
}

impl Cluster {
    /// Tries each bootstrap address once, and checks that the cluster's own addresses work.
    pub(crate) async fn connect(settings: Arc<Settings>) -> Result<Self, Error> {
        let runtime = Handle::try_current().map_err(|_| {
            let message = "connecting needs a tokio runtime; without one, use Blocking::wait";
            Error::new(ErrorKind::Usage, message)
        })?;
        let core = Arc::new(ClusterCore {
            environment: Environment::new(settings)?,
            connections: Connections::default(),
            any: Mutex::default(),
            metadata: watch::Sender::default(),
            tracked: Mutex::default(),
            stale: Notify::new(),
            last_read: Default::default(),
            runtime,
            closed: OnceLock::new(),
        });
        let cluster = Self { core, refresher: None };
        let entry = cluster.any().await?;
        let metadata = cluster.fetch_metadata().await.map_err(|error| {
            // A SASL listener tells its versions to anyone, and hangs up on the next request.
            let may_need_sasl =
                error.kind() == ErrorKind::Connection && !cluster.settings().security.sasl;
            error
                .detail(may_need_sasl.then_some("if this port expects SASL, set security.protocol"))
        })?;
        cluster.check_advertised(entry.address(), &metadata).await?;
        let (refreshing, closing) = (cluster.clone(), cluster.clone());
        let close = OnDrop(move || closing.close_because(Error::runtime_gone()));
        let refresher = Task::spawn(async move {
            let _close = close;
            refreshing.refresh_forever().await;
        });
        Ok(Self { refresher: Some(Arc::new(refresher)), ..cluster })
    }

    async fn check_advertised(&self, entry: &Address, metadata: &Metadata) -> Result<(), Error> {
        let advertised: Vec<_> = metadata.brokers.values().map(|b| b.address.clone()).collect();
        if advertised.contains(entry) {
            return Ok(());
        }
        let reached = connect_to_any(advertised, &self.core.environment).await;
        reached.map(drop).map_err(|error| {
            error.context(format_args!(
                "{entry} answers, but sends clients to addresses that do not work from here; \
                 check the brokers' advertised.listeners"
            ))
        })
    }

    pub(crate) fn environment(&self) -> &Arc<Environment> {
        &self.core.environment
    }

    pub(crate) fn settings(&self) -> &Arc<Settings> {
        &self.core.environment.settings
    }

    pub(crate) fn counters(&self) -> &Counters {
        &self.core.environment.counters
    }

    pub(crate) fn statistics(&self) -> Statistics {
        let Environment { counters, brokers, .. } = &*self.core.environment;
        let metadata = self.metadata();
        let known = metadata.brokers.iter();
        let brokers = known.map(|(id, broker)| brokers.get(&broker.address).snapshot(id.0));
        Statistics { brokers: brokers.collect(), ..counters.snapshot() }
    }

    pub(crate) fn runtime(&self) -> &Handle {
        &self.core.runtime
    }

    /// Runs `future`, which may use timers, sockets and tasks. Outside tokio, where those would
    /// panic, it gets them from the client's own runtime.
    pub(crate) async fn in_runtime<T>(
        &self,
        future: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let mut future = pin!(future);
        poll_fn(|context| {
            let _context = match Handle::try_current() {
                Ok(_) => None,
                // The timers of a runtime that has shut down panic too.
                Err(_) => Some(self.check_open().map(|()| self.runtime().enter())?),
            };
            future.as_mut().poll(context)
        })
        .await
    }

    pub(crate) fn metadata(&self) -> Arc<Metadata> {
        Arc::clone(&self.core.metadata.borrow())
    }

    /// Signals after each read of the metadata, whether or not anything changed.
    pub(crate) fn watch(&self) -> watch::Receiver<Arc<Metadata>> {
        self.core.metadata.subscribe()
    }

    /// The connection to `broker` for this kind of traffic, opened if need be.
    pub(crate) async fn connection(
        &self,
        broker: BrokerId,
        kind: ConnectionKind,
    ) -> Result<Connection, Error> {
        self.check_open()?;
        let opened = self.core.connections.get(broker, kind, &self.core.environment).await;
        opened.inspect_err(|_| self.refresh())
    }

    /// A connection to some broker. When none that is known answers, the bootstrap names are
    /// resolved again.
    pub(crate) async fn any(&self) -> Result<Connection, Error> {
        self.check_open()?;
        if let Some(connection) = lock(&self.core.any).clone().filter(Connection::is_open) {
            return Ok(connection);
        }
        let mut addresses: Vec<_> =
            self.metadata().brokers.values().map(|broker| broker.address.clone()).collect();
        fastrand::shuffle(&mut addresses);
        let mut bootstrap = self.settings().bootstrap.clone();
        bootstrap.retain(|address| !addresses.contains(address));
        fastrand::shuffle(&mut bootstrap);
        addresses.append(&mut bootstrap);
        let connection = connect_to_any(addresses, &self.core.environment).await?;
        *lock(&self.core.any) = Some(connection.clone());
        Ok(connection)
    }

    /// Asks which broker is in charge of a group or transactional id. Nothing is cached.
    pub(crate) async fn coordinator(
        &self,
        kind: Coordinator,
        key: &str,
    ) -> Result<BrokerId, Error> {
        let request = FindCoordinatorRequest {
            key: key.to_owned(),
            key_type: kind as i8,
            coordinator_keys: vec![key.to_owned()],
        };
        let mut response = self.any().await?.call(&request).await?;
        let (code, id, host, port) = match response.coordinators.pop() {
            Some(found) => (found.error_code, found.node_id, found.host, found.port),
            None => (response.error_code, response.node_id, response.host, response.port),
        };
        Error::check(code, format_args!("finding the coordinator of {key:?}"))?;
        self.core.connections.set_address(BrokerId(id), &Address::advertised(host, port));
        Ok(BrokerId(id))
    }

    /// Repeats `attempt` while it fails in a retriable way, for `default.api.timeout.ms` at most.
    pub(crate) async fn retry<T, F: Future<Output = Result<T, Error>>>(
        &self,
        attempt: impl FnMut() -> F,
    ) -> Result<T, Error> {
        let backoff = Backoff::for_retries(self.settings());
        self.in_runtime(backoff.retry(self.settings().api_timeout, attempt)).await
    }

    /// Ends every connection, for every handle, and opens no more.
    pub(crate) fn close(&self) {
        self.close_because(Error::closed());
    }

    /// The same. Calls fail with the first `reason` that was given.
    pub(crate) fn close_because(&self, reason: Error) {
        self.core.closed.get_or_init(|| reason);
        if let Some(refresher) = &self.refresher {
            refresher.abort();
        }
        self.disconnect();
    }

    fn disconnect(&self) {
        self.core.connections.close_all();
        if let Some(connection) = lock(&self.core.any).take() {
            connection.close();
        }
    }

    pub(crate) fn check_open(&self) -> Result<(), Error> {
        self.core.closed.get().cloned().map_or(Ok(()), Err)
    }
}
