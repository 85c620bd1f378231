//! One pipelined connection to one broker.

mod dial;
#[cfg(feature = "cli")]
mod doctor;
mod driver;
mod session;
#[cfg(test)]
mod tests;
mod wire;

use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use kajaq_protocol::messages::api_versions::ApiVersionsResponse;
use kajaq_protocol::{Request, Requirement, frame};
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

#[cfg(feature = "cli")]
pub use self::doctor::Check;
use self::driver::{Driver, Outgoing, Waiter};
use self::session::Session;
use super::config::{Address, Settings};
use super::pool::Pool;
use super::security::{self, Transport};
use super::statistics::{BrokerMonitors, Counters};
use super::sync::Task;
use super::{Error, ErrorKind, SaslMechanism};

/// The most that a client keeps in idle buffers.
const POOL_BYTES: usize = 16 << 20;

/// What all the connections of one client share.
pub(crate) struct Environment {
    pub(crate) settings: Arc<Settings>,
    pub(crate) counters: Counters,
    pub(crate) brokers: BrokerMonitors,
    pub(crate) pool: Pool,
    transport: Transport,
    sasl: Option<Arc<dyn SaslMechanism>>,
}

impl Environment {
    pub(crate) fn new(settings: Arc<Settings>) -> Result<Arc<Self>, Error> {
        let transport = Transport::new(&settings)?;
        let sasl = security::mechanism(&settings)?;
        let (counters, pool) = (Counters::default(), Pool::new(POOL_BYTES));
        let brokers = BrokerMonitors::default();
        Ok(Arc::new(Self { settings, counters, brokers, pool, transport, sasl }))
    }
}

/// A handle to a connection, which closes when the last handle is dropped.
///
/// Requests go out in the order of the calls. Once one fails for the connection's sake, all do.
#[derive(Clone)]
pub(crate) struct Connection(Arc<Inner>);

struct Inner {
    address: Address,
    environment: Arc<Environment>,
    versions: Arc<ApiVersionsResponse>,
    requests: mpsc::UnboundedSender<Outgoing>,
    next_id: AtomicI32,
    /// Why the connection ended.
    end: Arc<OnceLock<Error>>,
    task: Task,
}

impl Connection {
    /// Connects and authenticates. Errors do not name the address: the caller knows its role.
    pub(crate) async fn open(
        address: &Address,
        environment: &Arc<Environment>,
    ) -> Result<Self, Error> {
        let limit = environment.settings.connect_timeout;
        let silent = |_| Error::new(ErrorKind::Timeout, format_args!("no answer within {limit:?}"));
        let opening = Session::open(address, Arc::clone(environment));
        let session = timeout(limit, opening).await.map_err(silent).flatten();
        let session =
            session.inspect_err(|error| environment.brokers.get(address).note_failure(error))?;
        Ok(Self::drive(address.clone(), session))
    }

    fn drive(address: Address, session: Session) -> Self {
        let environment = Arc::clone(&session.environment);
        let versions = Arc::clone(&session.versions);
        environment.counters.connections.add(1);
        tracing::debug!(%address, "connected");
        let (requests, receiver) = mpsc::unbounded_channel();
        let end = Arc::new(OnceLock::new());
        let task = Task::spawn({
            let (end, address) = (Arc::clone(&end), address.clone());
            let mut driver = Driver::new(session, receiver, environment.brokers.get(&address));
            async move {
                let reason = driver.run().await;
                tracing::debug!(%address, %reason, "disconnected");
                let _ = end.set(reason);
            }
        });
        let next_id = AtomicI32::new(1);
        Self(Arc::new(Inner { address, environment, versions, requests, next_id, end, task }))
    }

    pub(crate) fn address(&self) -> &Address {
        &self.0.address
    }

    pub(crate) fn is_open(&self) -> bool {
        self.0.end.get().is_none() && !self.0.requests.is_closed()
    }

    /// Ends the connection for every handle. Requests under way fail with a retriable error.
    pub(crate) fn close(&self) {
        let _ = self.0.end.set(Error::new(ErrorKind::Connection, "the connection was closed"));
        self.0.task.abort();
    }

    /// The highest version of `R` that both sides know.
    pub(crate) fn version<R: Request>(&self) -> Result<i16, Error> {
        negotiate::<R>(&self.0.versions, i16::MAX)
    }

    /// The level at which the cluster has finalized a feature, or zero.
    pub(crate) fn feature_level(&self, name: &str) -> i16 {
        self.0.versions.feature_level(name)
    }

    /// Sends `request` and waits for its response. If cancelled, the request may still take effect.
    pub(crate) async fn call<R: Request>(&self, request: &R) -> Result<R::Response, Error> {
        self.request(request).send()?.response().await
    }

    /// Starts a request that needs more than [`Connection::call`] offers.
    pub(crate) fn request<'a, R: Request>(&'a self, request: &'a R) -> Call<'a, R> {
        let timeout = self.0.environment.settings.request_timeout;
        Call { connection: self, request, max_version: i16::MAX, timeout }
    }

    fn failure(&self) -> Error {
        // A call on another runtime than the client's may have opened it.
        let gone = || Error::new(ErrorKind::Connection, "the connection's runtime has shut down");
        self.0.end.get().cloned().unwrap_or_else(gone).context(&self.0.address)
    }
}

/// A request that has not been sent yet.
#[must_use]
pub(crate) struct Call<'a, R> {
    connection: &'a Connection,
    request: &'a R,
    max_version: i16,
    timeout: Duration,
}

impl<R: Request> Call<'_, R> {
    pub(crate) fn max_version(self, max_version: i16) -> Self {
        Self { max_version, ..self }
    }

    /// Allows for time that the broker is meant to hold the request, on top of the request timeout.
    pub(crate) fn extra_time(self, extra: Duration) -> Self {
        Self { timeout: self.timeout.saturating_add(extra), ..self }
    }

    /// Queues the request at once, behind those queued before.
    pub(crate) fn send(self) -> Result<Pending<R>, Error> {
        self.queue(true)
    }

    /// Queues a request that the broker does not answer. Await it with [`Pending::written`].
    pub(crate) fn send_unanswered(self) -> Result<Pending<R>, Error> {
        self.queue(false)
    }

    fn queue(self, expects_response: bool) -> Result<Pending<R>, Error> {
        let inner = &self.connection.0;
        let version = negotiate::<R>(&inner.versions, self.max_version)?;
        if let Some(Requirement { release, feature, .. }) =
            self.request.requirement().filter(|needed| version < needed.version)
        {
            let message =
                format!("{feature} needs Kafka {release} or later, and this broker is older");
            return Err(Error::new(ErrorKind::Unsupported, message).context(&inner.address));
        }
        let correlation_id = inner.next_id.fetch_add(1, Ordering::Relaxed) & i32::MAX;
        let chunks = encode(self.request, version, correlation_id, &inner.environment)?;
        let (reply, receiver) = oneshot::channel();
        let complete = move |frame: Option<Bytes>| {
            let response = frame.map(|frame| decode::<R>(frame, version));
            let throttle = response.iter().flatten().map(R::throttle_ms).next();
            // The caller may have stopped waiting.
            let _ = reply.send(response);
            throttle.unwrap_or(0)
        };
        let waiter = Waiter {
            api: R::NAME,
            correlation_id,
            timeout: self.timeout,
            complete: Box::new(complete),
        };
        let outgoing = Outgoing { chunks, expects_response, waiter };
        inner.requests.send(outgoing).map_err(|_| self.connection.failure())?;
        Ok(Pending { connection: self.connection.clone(), receiver })
    }
}

/// A request under way, which keeps its connection open.
#[must_use]
pub(crate) struct Pending<R: Request> {
    connection: Connection,
    /// `None` for a request that has no response.
    receiver: oneshot::Receiver<Option<Result<R::Response, Error>>>,
}

impl<R: Request> Pending<R> {
    pub(crate) async fn response(self) -> Result<R::Response, Error> {
        let response =
            self.receiver.await.ok().flatten().ok_or_else(|| self.connection.failure())?;
        response.map_err(|error| error.context(&self.connection.0.address))
    }

    pub(crate) async fn written(self) -> Result<(), Error> {
        self.receiver.await.map(drop).map_err(|_| self.connection.failure())
    }
}

fn negotiate<R: Request>(versions: &ApiVersionsResponse, cap: i16) -> Result<i16, Error> {
    versions.negotiate::<R>(cap).ok_or_else(|| {
        let (name, low, high) = (R::NAME, R::VERSIONS.start(), cap.min(*R::VERSIONS.end()));
        let message = format!("the broker does not support {name} in versions {low} to {high}");
        Error::new(ErrorKind::Unsupported, message)
    })
}

fn encode<R: Request>(
    request: &R,
    version: i16,
    correlation_id: i32,
    environment: &Environment,
) -> Result<Vec<Bytes>, Error> {
    let chunks =
        frame::encode_request(request, version, correlation_id, &environment.settings.client_id)
            .map_err(|cause| Error::new(ErrorKind::Usage, cause).context(R::NAME))?;
    environment.counters.requests.add(1);
    environment.counters.bytes_sent.add(chunks.iter().map(Bytes::len).sum());
    Ok(chunks)
}

fn decode<R: Request>(frame: Bytes, version: i16) -> Result<R::Response, Error> {
    frame::decode_response::<R>(frame, version).map_err(|cause| {
        Error::new(ErrorKind::Protocol, format_args!("{} v{version} response: {cause}", R::NAME))
    })
}
