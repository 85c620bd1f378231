//! TLS to a broker.

use std::io;

use rustls::pki_types::ServerName;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

use super::{Stream, stream_error};
use crate::client::config::Settings;
use crate::client::{Error, ErrorKind};
use crate::net::tls::{Cause, Failure, Reloader};

const PLAINTEXT_HINT: &str =
    "during the TLS handshake: if this port is plaintext, check security.protocol";

pub(crate) struct Connector(Reloader);

impl Connector {
    pub(super) fn new(settings: &Settings) -> Result<Self, Error> {
        let connector = Self(Reloader::new(settings.tls_options()));
        connector.current()?;
        Ok(connector)
    }

    fn current(&self) -> Result<TlsConnector, Error> {
        self.0.config().map(Into::into).map_err(|cause| Error::new(ErrorKind::Config, cause))
    }

    pub(super) async fn connect(
        &self,
        tcp: TcpStream,
        host: &str,
    ) -> Result<(Box<dyn Stream>, Vec<Vec<u8>>), Error> {
        let name = ServerName::try_from(host.to_owned())
            .map_err(|_| Error::new(ErrorKind::Tls, "TLS cannot check this host name"))?;
        let stream = self.current()?.connect(name, tcp).await.map_err(|cause| {
            // Kafka's plaintext listeners take a ClientHello for an oversized request, and hang up.
            failure(&cause).unwrap_or_else(|| stream_error(cause).detail(Some(PLAINTEXT_HINT)))
        })?;
        let chain = stream.get_ref().1.peer_certificates().unwrap_or_default();
        let chain = chain.iter().map(|certificate| certificate.to_vec()).collect();
        Ok((Box::new(stream), chain))
    }
}

/// A TLS failure and what to do about it. Under TLS 1.3, the broker's verdict on our certificate
/// comes only after the handshake, in place of the first response.
pub(super) fn failure(cause: &io::Error) -> Option<Error> {
    let failure = Failure::of(cause.get_ref()?.downcast_ref()?);
    let hint = match failure.cause {
        Cause::Untrusted => Some(
            "the broker's certificate is not trusted: set ssl.ca.location or ssl.truststore.location",
        ),
        Cause::WrongHost => Some(
            "connect by one of those names, add this one to its subjectAltName, or see ssl.endpoint.identification.algorithm",
        ),
        Cause::ClientCertificate => Some(
            "the broker wants a client certificate that it trusts: check ssl.certificate.location or ssl.keystore.location",
        ),
        Cause::NotTls => Some(PLAINTEXT_HINT),
        Cause::Other => None,
    };
    Some(Error::new(ErrorKind::Tls, format_args!("TLS: {failure}")).detail(hint))
}
