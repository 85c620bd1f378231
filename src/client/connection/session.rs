//! Opening a connection: TCP, TLS, version negotiation and SASL.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use kajaq_protocol::messages::api_versions::{ApiVersionsRequest, ApiVersionsResponse};
use kajaq_protocol::messages::sasl_authenticate::SaslAuthenticateRequest;
use kajaq_protocol::messages::sasl_handshake::SaslHandshakeRequest;
use kajaq_protocol::{ErrorCode, Request};
use tokio::time::Instant;

use super::wire::{self, Reader, Writer};
use super::{Environment, decode, dial, encode, negotiate};
use crate::client::config::Address;
use crate::client::sasl::{Channel, ChannelFuture};
use crate::client::security::{Stream, stream_error};
use crate::client::{Error, ErrorKind, SaslExchange};

/// The largest response before the peer has shown that it speaks Kafka.
const HANDSHAKE_LIMIT: usize = 1 << 20;

/// A stream that is ready for requests.
pub(super) struct Session {
    pub(super) reader: Reader,
    pub(super) writer: Writer,
    pub(super) versions: Arc<ApiVersionsResponse>,
    /// When the SASL session is close to its end (KIP-368).
    pub(super) renew_at: Option<Instant>,
    pub(super) environment: Arc<Environment>,
    host: String,
}

impl Session {
    pub(super) async fn open(
        address: &Address,
        environment: Arc<Environment>,
    ) -> Result<Self, Error> {
        let settings = &environment.settings;
        let targets = dial::resolve(address, settings).await.map_err(stream_error)?;
        let tcp = dial::connect(&targets, settings).await.map_err(stream_error)?;
        let host = dial::host_name(address, &tcp, settings).await;
        let (stream, _) = environment.transport.secure(tcp, &host).await?;
        let mut session = Self::start(stream, host, environment).await?;
        session.authenticate().await?;
        Ok(session)
    }

    /// Negotiates versions. It is ready for requests after [`Session::authenticate`].
    pub(super) async fn start(
        stream: Box<dyn Stream>,
        host: String,
        environment: Arc<Environment>,
    ) -> Result<Self, Error> {
        let settings = Arc::clone(&environment.settings);
        let (reader, writer) = wire::split(stream, environment.pool.clone(), HANDSHAKE_LIMIT);
        let mut session =
            Self { reader, writer, versions: Arc::default(), renew_at: None, environment, host };
        session.versions = Arc::new(session.ask_versions().await.map_err(|error| {
            let plain = !settings.security.tls && error.kind() == ErrorKind::Connection;
            error.detail(plain.then_some("if this port expects TLS, set security.protocol=ssl"))
        })?);
        Ok(session)
    }

    async fn ask_versions(&mut self) -> Result<ApiVersionsResponse, Error> {
        let request = ApiVersionsRequest {
            client_software_name: "kajaq".to_owned(),
            client_software_version: env!("CARGO_PKG_VERSION").to_owned(),
            ..Default::default()
        };
        let mut response = self.exchange(&request, *ApiVersionsRequest::VERSIONS.end()).await?;
        if response.error_code == ErrorCode::UNSUPPORTED_VERSION {
            // The refusal lists the versions that this broker takes, since Kafka 2.4.
            let version = response.negotiate::<ApiVersionsRequest>(i16::MAX).unwrap_or(0);
            response = self.exchange(&request, version).await?;
        }
        Error::check(response.error_code, "asking for API versions")?;
        Ok(response)
    }

    /// Runs SASL, if it is configured. Nothing else may be in flight.
    pub(super) async fn authenticate(&mut self) -> Result<(), Error> {
        let environment = Arc::clone(&self.environment);
        if let Some(mechanism) = &environment.sasl {
            let (name, host) = (mechanism.name(), self.host.clone());
            let mut channel = SaslChannel { session: self, mechanism: name, is_chosen: false };
            let outcome =
                mechanism.authenticate(SaslExchange { host: &host, channel: &mut channel }).await;
            outcome.map_err(|cause| match cause.downcast::<Error>() {
                Ok(error) => *error,
                Err(cause) => {
                    Error::new(ErrorKind::Authentication, format_args!("SASL {name}: {cause}"))
                        .with_retriable(true)
                }
            })?;
            if !channel.is_chosen {
                return Err(Error::new(
                    ErrorKind::Usage,
                    format_args!("SASL {name} sent no message"),
                ));
            }
        }
        self.reader.limit = environment.settings.max_response_bytes;
        Ok(())
    }

    async fn sasl_step(&mut self, mechanism: &str, message: Vec<u8>) -> Result<Vec<u8>, Error> {
        let version = negotiate::<SaslAuthenticateRequest>(&self.versions, i16::MAX)?;
        let sent = Instant::now();
        let request = SaslAuthenticateRequest { auth_bytes: Bytes::from(message) };
        let response = self.exchange(&request, version).await?;
        Error::check(response.error_code, format_args!("SASL {mechanism}"))
            .map_err(|error| error.detail(response.error_message.as_ref()))?;
        // The margin lets requests that are under way finish within the old session.
        let lifetime = u64::try_from(response.session_lifetime_ms).unwrap_or(0);
        let renew_after = Duration::from_millis(lifetime).mul_f64(0.75);
        self.renew_at = sent.checked_add(renew_after).filter(|_| lifetime > 0);
        Ok(response.auth_bytes.into())
    }

    async fn choose(&mut self, mechanism: &str) -> Result<(), Error> {
        let request = SaslHandshakeRequest { mechanism: mechanism.to_owned() };
        let version = negotiate::<SaslHandshakeRequest>(&self.versions, i16::MAX)?;
        let response = self.exchange(&request, version).await?;
        Error::check(response.error_code, format_args!("SASL {mechanism}")).map_err(|error| {
            error.detail(Some(match &response.mechanisms[..] {
                [] => "this listener does not use SASL: check security.protocol".to_owned(),
                offered => format!("this listener offers {}", offered.join(", ")),
            }))
        })
    }

    pub(super) async fn exchange<R: Request>(
        &mut self,
        request: &R,
        version: i16,
    ) -> Result<R::Response, Error> {
        self.writer.push(encode(request, version, 0, &self.environment)?);
        let written = self.writer.flush().await;
        // A broker that has hung up may have sent its reason first, as a TLS alert.
        let frame = self.reader.next().await?;
        written.and_then(|()| decode::<R>(frame, version))
    }
}

/// Sends the handshake only with the first message, so that the broker does not wait while a
/// mechanism fetches its credentials.
struct SaslChannel<'a> {
    session: &'a mut Session,
    mechanism: &'a str,
    is_chosen: bool,
}

impl Channel for SaslChannel<'_> {
    fn send(&mut self, message: Vec<u8>) -> ChannelFuture<'_> {
        Box::pin(async move {
            if !std::mem::replace(&mut self.is_chosen, true) {
                self.session.choose(self.mechanism).await?;
            }
            self.session.sasl_step(self.mechanism, message).await
        })
    }
}
