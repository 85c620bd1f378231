//! Opening a connection: TCP, TLS, version negotiation and SASL.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use kajaq_protocol::messages::api_versions::{ApiVersionsRequest, ApiVersionsResponse};
use kajaq_protocol::messages::sasl_authenticate::SaslAuthenticateRequest;
use kajaq_protocol::messages::sasl_handshake::SaslHandshakeRequest;
use kajaq_protocol::{ErrorCode, Request};
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout};

use super::wire::{self, Reader, Writer};
use super::{Environment, decode, encode, negotiate};
use crate::client::config::{Address, Mechanism};
use crate::client::security::{Conversation, Stream, stream_error};
use crate::client::{Error, ErrorKind};

/// The largest response before the peer has shown that it speaks Kafka.
const HANDSHAKE_LIMIT: usize = 1 << 20;

/// How long one of a name's several addresses may take, before the next is tried.
const ADDRESS_PATIENCE: Duration = Duration::from_secs(2);

/// A stream that is ready for requests.
pub(super) struct Session {
    pub(super) reader: Reader,
    pub(super) writer: Writer,
    pub(super) versions: Arc<ApiVersionsResponse>,
    /// When the SASL session is close to its end (KIP-368).
    pub(super) renew_at: Option<Instant>,
    pub(super) environment: Arc<Environment>,
}

impl Session {
    pub(super) async fn open(
        address: &Address,
        environment: Arc<Environment>,
    ) -> Result<Self, Error> {
        let tcp = dial(address).await.map_err(stream_error)?;
        let stream = environment.transport.secure(tcp, &address.host).await?;
        Self::start(stream, environment).await
    }

    pub(super) async fn start(
        stream: Box<dyn Stream>,
        environment: Arc<Environment>,
    ) -> Result<Self, Error> {
        let settings = Arc::clone(&environment.settings);
        let (reader, writer) = wire::split(stream, environment.pool.clone(), HANDSHAKE_LIMIT);
        let mut session =
            Self { reader, writer, versions: Arc::default(), renew_at: None, environment };
        session.versions = Arc::new(session.ask_versions().await.map_err(|error| {
            let plain = !settings.security.tls && error.kind() == ErrorKind::Connection;
            error.detail(plain.then_some("if this port expects TLS, set security.protocol=ssl"))
        })?);
        session.authenticate().await?;
        session.reader.limit = settings.max_response_bytes;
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
        let Some(mechanism) = environment.settings.mechanism else { return Ok(()) };
        let (mut conversation, mut message) =
            Conversation::start(mechanism, &environment.settings).await?;
        self.choose(mechanism).await?;
        let version = negotiate::<SaslAuthenticateRequest>(&self.versions, i16::MAX)?;
        loop {
            let sent = Instant::now();
            let request = SaslAuthenticateRequest { auth_bytes: Bytes::from(message) };
            let response = self.exchange(&request, version).await?;
            Error::check(response.error_code, format_args!("SASL {}", mechanism.name()))
                .map_err(|error| error.detail(response.error_message.as_ref()))?;
            let Some(next) = conversation.answer(&response.auth_bytes).await? else {
                // The margin lets requests that are under way finish within the old session.
                let lifetime = u64::try_from(response.session_lifetime_ms).unwrap_or(0);
                let renew_after = Duration::from_millis(lifetime).mul_f64(0.75);
                self.renew_at = sent.checked_add(renew_after).filter(|_| lifetime > 0);
                return Ok(());
            };
            message = next;
        }
    }

    async fn choose(&mut self, mechanism: Mechanism) -> Result<(), Error> {
        let request = SaslHandshakeRequest { mechanism: mechanism.name().to_owned() };
        let version = negotiate::<SaslHandshakeRequest>(&self.versions, i16::MAX)?;
        let response = self.exchange(&request, version).await?;
        Error::check(response.error_code, format_args!("SASL {}", mechanism.name())).map_err(
            |error| {
                error.detail(Some(match &response.mechanisms[..] {
                    [] => "this listener does not use SASL: check security.protocol".to_owned(),
                    offered => format!("this listener offers {}", offered.join(", ")),
                }))
            },
        )
    }

    async fn exchange<R: Request>(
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

/// Resolves the name anew each time, since brokers move.
pub(crate) async fn dial(address: &Address) -> std::io::Result<TcpStream> {
    let targets: Vec<SocketAddr> = if address.host.eq_ignore_ascii_case("localhost") {
        // musl knows this name only from /etc/hosts, which a scratch image lacks.
        vec![(Ipv4Addr::LOCALHOST, address.port).into(), (Ipv6Addr::LOCALHOST, address.port).into()]
    } else {
        tokio::net::lookup_host((address.host.as_str(), address.port)).await?.collect()
    };
    let mut first_failure = None;
    for (index, target) in targets.iter().enumerate() {
        let patience = if index + 1 < targets.len() { ADDRESS_PATIENCE } else { Duration::MAX };
        match timeout(patience, TcpStream::connect(target)).await.unwrap_or_else(|e| Err(e.into()))
        {
            Ok(stream) => return stream.set_nodelay(true).map(|()| stream),
            Err(failure) => first_failure.get_or_insert(failure),
        };
    }
    Err(first_failure.unwrap_or_else(|| std::io::Error::other("the name has no address")))
}
