//! One pipelined connection to one broker.

mod driver;
mod session;
#[cfg(test)]
mod tests;
mod wire;

use std::marker::PhantomData;
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use kajaq_protocol::messages::api_versions::ApiVersionsResponse;
use kajaq_protocol::{Request, frame};
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout};

use self::driver::{Command, Driver, Outgoing, Waiter};
use self::session::Session;
use super::config::{Address, Settings};
use super::pool::Pool;
use super::security::Transport;
use super::statistics::Counters;
use super::sync::Task;
use super::{Error, ErrorKind};

/// The most that a client keeps in idle buffers.
const POOL_BYTES: usize = 16 << 20;

/// The longest throttle that is obeyed at once. A broker that wants more asks again.
const MAX_THROTTLE: Duration = Duration::from_secs(60);

/// What all the connections of one client share.
pub(crate) struct Environment {
    pub(crate) settings: Arc<Settings>,
    pub(crate) counters: Counters,
    pub(crate) pool: Pool,
    transport: Transport,
}

impl Environment {
    pub(crate) fn new(settings: Arc<Settings>) -> Result<Arc<Self>, Error> {
        let transport = Transport::new(&settings)?;
        let (counters, pool) = (Counters::default(), Pool::new(POOL_BYTES));
        Ok(Arc::new(Self { settings, counters, pool, transport }))
    }
}

/// A handle to a connection, which closes when the last handle is dropped.
///
/// Requests go out in the order of the calls. Once one fails for the connection's sake, all do.
#[derive(Clone)]
pub(crate) struct Connection(Arc<Link>);

struct Link {
    address: Address,
    environment: Arc<Environment>,
    versions: Arc<ApiVersionsResponse>,
    commands: mpsc::UnboundedSender<Command>,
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
        Ok(Self::drive(address.clone(), timeout(limit, opening).await.map_err(silent)??))
    }

    fn drive(address: Address, session: Session) -> Self {
        let environment = Arc::clone(&session.environment);
        let versions = Arc::clone(&session.versions);
        environment.counters.connections.add(1);
        tracing::debug!(%address, "connected");
        let (commands, receiver) = mpsc::unbounded_channel();
        let end = Arc::new(OnceLock::new());
        let task = Task::spawn({
            let (end, address) = (Arc::clone(&end), address.clone());
            let mut driver = Driver::new(session, receiver);
            async move {
                let reason = driver.run().await;
                tracing::debug!(%address, %reason, "disconnected");
                let _ = end.set(reason);
            }
        });
        let next_id = AtomicI32::new(1);
        Self(Arc::new(Link { address, environment, versions, commands, next_id, end, task }))
    }

    pub(crate) fn address(&self) -> &Address {
        &self.0.address
    }

    pub(crate) fn is_open(&self) -> bool {
        self.0.end.get().is_none()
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
        let patience = self.0.environment.settings.request_timeout;
        Call { connection: self, request, max_version: i16::MAX, patience }
    }

    fn failure(&self) -> Error {
        self.0.end.get().cloned().unwrap_or_else(Error::closed).context(&self.0.address)
    }
}

/// A request that has not been sent yet.
#[must_use]
pub(crate) struct Call<'a, R> {
    connection: &'a Connection,
    request: &'a R,
    max_version: i16,
    patience: Duration,
}

impl<R: Request> Call<'_, R> {
    pub(crate) fn max_version(self, max_version: i16) -> Self {
        Self { max_version, ..self }
    }

    /// Allows for time that the broker is meant to hold the request, on top of the request timeout.
    pub(crate) fn extra_time(self, extra: Duration) -> Self {
        Self { patience: self.patience.saturating_add(extra), ..self }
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
        let link = &self.connection.0;
        let version = negotiate::<R>(&link.versions, self.max_version)?;
        let correlation_id = link.next_id.fetch_add(1, Ordering::Relaxed) & i32::MAX;
        let chunks = encode(self.request, version, correlation_id, &link.environment)?;
        let (reply, receiver) = oneshot::channel();
        let waiter = Waiter { api: R::NAME, correlation_id, patience: self.patience, reply };
        let command = Command::Send(Outgoing { chunks, expects_response, waiter });
        link.commands.send(command).map_err(|_| self.connection.failure())?;
        Ok(Pending { connection: self.connection.clone(), receiver, version, api: PhantomData })
    }
}

/// A request under way, which keeps its connection open.
#[must_use]
pub(crate) struct Pending<R> {
    connection: Connection,
    receiver: oneshot::Receiver<Bytes>,
    version: i16,
    api: PhantomData<fn() -> R>,
}

impl<R: Request> Pending<R> {
    pub(crate) async fn response(self) -> Result<R::Response, Error> {
        let link = &self.connection.0;
        let frame = self.receiver.await.map_err(|_| self.connection.failure())?;
        let response = decode::<R>(frame, self.version).map_err(|e| e.context(&link.address))?;
        if let Ok(millis @ 1..) = usize::try_from(R::throttle_ms(&response)) {
            tracing::debug!(address = %link.address, api = R::NAME, millis, "throttled");
            link.environment.counters.throttled_ms.add(millis);
            let pause = Duration::from_millis(millis as u64).min(MAX_THROTTLE);
            // A connection that has ended needs no pause.
            let _ = link.commands.send(Command::HoldUntil(Instant::now() + pause));
        }
        Ok(response)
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
