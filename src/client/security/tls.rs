//! TLS, by rustls.

use std::sync::Arc;

use rustls::CertificateError;
use rustls::pki_types::ServerName;
use tokio::net::TcpStream;

use super::{Stream, stream_error};
use crate::client::config::Settings;
use crate::client::{Error, ErrorKind};

const PLAINTEXT_HINT: &str =
    "during the TLS handshake: if this port is plaintext, check security.protocol";

pub(crate) struct Connector(tokio_rustls::TlsConnector);

impl Connector {
    pub(super) fn new(settings: &Settings) -> Result<Self, Error> {
        let config = crate::net::tls::client_config(&settings.tls_options())
            .map_err(|cause| Error::new(ErrorKind::Config, cause))?;
        Ok(Self(Arc::new(config).into()))
    }

    pub(super) async fn connect(
        &self,
        tcp: TcpStream,
        host: &str,
    ) -> Result<Box<dyn Stream>, Error> {
        let name = ServerName::try_from(host.to_owned())
            .map_err(|_| Error::new(ErrorKind::Tls, "TLS cannot check this host name"))?;
        let stream = self.0.connect(name, tcp).await.map_err(|cause| {
            // Kafka's plaintext listeners take a TLS greeting for an oversized request, and hang up.
            let hung_up = cause.kind() != std::io::ErrorKind::InvalidData;
            stream_error(cause).detail(hung_up.then_some(PLAINTEXT_HINT))
        })?;
        Ok(Box::new(stream))
    }
}

/// What to do about a TLS failure. Under TLS 1.3, the broker's verdict on our certificate comes
/// only after the handshake, in place of the first response.
pub(crate) fn hint(cause: &std::io::Error) -> Option<&'static str> {
    use rustls::AlertDescription as Alert;
    match cause.get_ref()?.downcast_ref()? {
        rustls::Error::InvalidCertificate(
            CertificateError::UnknownIssuer | CertificateError::BadSignature,
        ) => Some("the broker's certificate is not trusted: set ssl.ca.location"),
        rustls::Error::InvalidCertificate(
            CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
        ) => Some(
            "connect by a name in its subjectAltName, or see ssl.endpoint.identification.algorithm",
        ),
        rustls::Error::AlertReceived(
            Alert::BadCertificate
            | Alert::CertificateRequired
            | Alert::CertificateUnknown
            | Alert::CertificateExpired
            | Alert::UnknownCA,
        ) => Some(
            "the broker wants a client certificate that it trusts: check ssl.certificate.location",
        ),
        rustls::Error::InvalidMessage(_) => Some(PLAINTEXT_HINT),
        _ => None,
    }
}
