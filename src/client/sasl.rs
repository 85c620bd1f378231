//! The interface of a SASL mechanism.

use std::fmt;
use std::pin::Pin;

use super::Error;

/// A broker's words for valid credentials that name another principal than the connection has.
/// There is no error code for it. AWS credentials often get a new session name when they are renewed.
const PRINCIPAL_CHANGED: &str = "Cannot change principals during re-authentication";

/// What [`SaslMechanism::authenticate`] returns: write `Box::pin(async move { … })`.
pub type SaslFuture<'a> =
    Pin<Box<dyn Future<Output = Result<(), Box<dyn std::error::Error + Send + Sync>>> + Send + 'a>>;

/// The client's side of a SASL mechanism, for [`Config::sasl`](super::Config::sasl).
///
/// ```
/// use kajaq::client::{Config, SaslExchange, SaslFuture, SaslMechanism};
///
/// struct FromVault;
///
/// impl SaslMechanism for FromVault {
///     fn name(&self) -> &str {
///         "PLAIN"
///     }
///
///     fn authenticate<'a>(&'a self, mut broker: SaslExchange<'a>) -> SaslFuture<'a> {
///         Box::pin(async move {
///             let password = std::fs::read_to_string("/vault/kafka")?;
///             broker.send(format!("\0orders\0{}", password.trim())).await?;
///             Ok(())
///         })
///     }
/// }
///
/// let config = Config::new("localhost:9093").tls().sasl(FromVault);
/// ```
pub trait SaslMechanism: Send + Sync + 'static {
    /// The name that brokers list in `sasl.enabled.mechanisms`.
    fn name(&self) -> &str;

    /// Authenticates one connection, when it opens and before each session ends. Several calls
    /// may run at once, and one that outlasts `socket.connection.setup.timeout.ms` is dropped.
    ///
    /// An [`Error`] of this crate is passed on as it is. Any other counts as an outage, and is
    /// retried. Its text reaches the log, so keep secrets out of it.
    fn authenticate<'a>(&'a self, broker: SaslExchange<'a>) -> SaslFuture<'a>;
}

/// The connection that a [`SaslMechanism`] authenticates.
pub struct SaslExchange<'a> {
    pub(crate) host: &'a str,
    pub(crate) channel: &'a mut dyn Channel,
}

/// Carries SaslAuthenticate requests.
pub(crate) trait Channel: Send {
    fn send(&mut self, message: Vec<u8>) -> ChannelFuture<'_>;
}

pub(crate) type ChannelFuture<'a> =
    Pin<Box<dyn Future<Output = Result<Vec<u8>, Error>> + Send + 'a>>;

impl SaslExchange<'_> {
    /// The broker's host name or IP address, as configured or advertised.
    pub fn host(&self) -> &str {
        self.host
    }

    /// Sends one message, and returns the broker's response. Not cancel-safe: if this is dropped,
    /// fail the authentication.
    pub async fn send(&mut self, message: impl Into<Vec<u8>>) -> Result<Vec<u8>, Error> {
        self.channel.send(message.into()).await.map_err(|error| {
            // A new connection accepts the new principal.
            let is_retriable =
                error.is_retriable() || error.to_string().contains(PRINCIPAL_CHANGED);
            error.with_retriable(is_retriable)
        })
    }
}

impl fmt::Debug for SaslExchange<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("SaslExchange").field("host", &self.host).finish_non_exhaustive()
    }
}

impl fmt::Debug for dyn SaslMechanism {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}
