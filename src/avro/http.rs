//! One HTTP request to a registry. They are rare, so each has a connection of its own.

use std::fmt::{self, Write};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use hyper::{Request, StatusCode, Uri};
use hyper_util::rt::TokioIo;

use crate::client::config::{Address, Secret, Settings};
use crate::client::connection::dial;
use crate::client::security::Transport;

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_RESPONSE: usize = 32 << 20;
const MEDIA_TYPE: &str = "application/vnd.schemaregistry.v1+json";

/// Where a registry is, and how to be let in. `Display` leaves out the credentials.
#[derive(Clone)]
pub(crate) struct Endpoint {
    address: Address,
    authority: String,
    base_path: String,
    authorization: Option<Secret>,
    /// Only those for TLS count.
    settings: Settings,
}

pub(super) enum Failure {
    /// May pass by itself.
    Outage(String),
    Refusal(String),
}

impl Endpoint {
    /// Reads `url`, which may hold a user and password. For `https`, `tls` has the certificates.
    pub(crate) fn new(url: &str, tls: &Settings) -> Result<Self, &'static str> {
        const MALFORMED: &str = "is not a URL such as http://localhost:8081";
        let uri: Uri = url.parse().map_err(|_| MALFORMED)?;
        let mut settings = tls.clone();
        settings.security.tls = match uri.scheme_str() {
            Some("http") => false,
            Some("https") if cfg!(feature = "tls") => true,
            Some("https") => return Err("needs a build with the feature `tls`"),
            _ => return Err(MALFORMED),
        };
        let whole = uri.authority().filter(|_| uri.query().is_none()).ok_or(MALFORMED)?.as_str();
        let (login, authority) = whole.rsplit_once('@').unwrap_or(("", whole));
        let host = uri.host().filter(|host| !host.is_empty()).ok_or(MALFORMED)?;
        let default_port =
            (authority == host).then_some(if settings.security.tls { 443 } else { 80 });
        let port = uri.port_u16().or(default_port).ok_or(MALFORMED)?;
        let endpoint = Self {
            address: Address { host: host.trim_matches(['[', ']']).to_owned(), port },
            authority: authority.to_owned(),
            base_path: uri.path().trim_end_matches('/').to_owned(),
            authorization: None,
            settings,
        };
        Ok(match login.split_once(':') {
            Some((user, password)) => endpoint.login(&unescape(user), &unescape(password)),
            None => endpoint,
        })
    }

    /// Uses basic authentication.
    pub(crate) fn login(self, user: &str, password: &str) -> Self {
        let header = format!("Basic {}", STANDARD.encode(format!("{user}:{password}")));
        Self { authorization: Some(Secret::new(header)), ..self }
    }

    pub(crate) fn is_tls(&self) -> bool {
        self.settings.security.tls
    }

    /// A GET of `path`, or with a `body`, a POST. Cancel-safe.
    pub(super) async fn call(
        &self,
        path: &str,
        body: Option<&str>,
    ) -> Result<(StatusCode, Bytes), Failure> {
        let late = |_| Err(Failure::Outage(format!("no answer within {TIMEOUT:?}")));
        tokio::time::timeout(TIMEOUT, self.exchange(path, body)).await.unwrap_or_else(late)
    }

    async fn exchange(
        &self,
        path: &str,
        body: Option<&str>,
    ) -> Result<(StatusCode, Bytes), Failure> {
        let mut request = Request::builder()
            .method(if body.is_some() { "POST" } else { "GET" })
            .uri(format!("{}{path}", self.base_path))
            .header("host", &self.authority)
            .header("accept", format!("{MEDIA_TYPE}, application/json"))
            .header("content-type", MEDIA_TYPE);
        if let Some(authorization) = &self.authorization {
            request = request.header("authorization", authorization.expose());
        }
        let request = request.body(body.unwrap_or_default().to_owned()).map_err(refusal)?;
        let transport = Transport::new(&self.settings).map_err(refusal)?;
        let tcp = dial(&self.address).await.map_err(outage)?;
        let stream = transport.secure(tcp, &self.address.host).await.map_err(|error| {
            // The hint that follows is about brokers and their properties.
            let message = error.to_string();
            let cause = message.split(" (").next().unwrap_or_default();
            match error.is_retriable() {
                true => outage(cause),
                false => refusal(format_args!(
                    "{cause}; check the URL, and the authority that is trusted"
                )),
            }
        })?;
        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(TokioIo::new(stream)).await.map_err(broken)?;
        let answer = async move {
            let response = sender.send_request(request).await.map_err(broken)?;
            let status = response.status();
            let body = Limited::new(response.into_body(), MAX_RESPONSE).collect().await;
            let body = body
                .map_err(|error| error.downcast().map_or_else(refusal, |error| broken(*error)))?;
            Ok((status, body.to_bytes()))
        };
        // The connection ends once the sender is gone, and tells the sender of any failure.
        tokio::join!(answer, connection).0
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = if self.is_tls() { "https" } else { "http" };
        write!(formatter, "{scheme}://{}{}", self.authority, self.base_path)
    }
}

fn broken(error: hyper::Error) -> Failure {
    let cause =
        std::error::Error::source(&error).and_then(|cause| cause.downcast_ref::<std::io::Error>());
    match cause {
        // Under TLS 1.3, the verdict on our certificate comes in place of the response.
        Some(cause) if cause.kind() == std::io::ErrorKind::InvalidData => {
            refusal(format_args!("TLS: {cause}"))
        }
        Some(cause) => outage(cause),
        None if error.is_parse() => {
            refusal("the answer is not HTTP; check the URL's scheme and port")
        }
        None => outage(error),
    }
}

fn outage(cause: impl fmt::Display) -> Failure {
    Failure::Outage(cause.to_string())
}

fn refusal(cause: impl fmt::Display) -> Failure {
    Failure::Refusal(cause.to_string())
}

/// `text` as one segment of a path, whatever it holds.
pub(super) fn escape(text: &str) -> String {
    let is_dots = text.bytes().all(|byte| byte == b'.');
    text.bytes().fold(String::new(), |mut escaped, byte| {
        if byte.is_ascii_alphanumeric() || b"-_.".contains(&byte) && !is_dots {
            escaped.push(byte.into());
        } else {
            let _ = write!(escaped, "%{byte:02X}");
        }
        escaped
    })
}

fn unescape(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut bytes = pieces.next().unwrap_or_default().as_bytes().to_vec();
    for piece in pieces {
        let escaped = piece.split_at_checked(2);
        let escaped =
            escaped.and_then(|(hex, rest)| Some((u8::from_str_radix(hex, 16).ok()?, rest)));
        let (byte, rest) = escaped.unwrap_or((b'%', piece));
        bytes.push(byte);
        bytes.extend_from_slice(rest.as_bytes());
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
