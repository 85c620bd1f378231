//! TLS and SASL.

mod sasl;
#[cfg(feature = "tls")]
mod tls;

use std::io;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

pub(crate) use self::sasl::mechanism;
use super::config::Settings;
use super::{Error, ErrorKind};

/// A TCP stream, or TLS over one.
pub(crate) trait Stream: AsyncRead + AsyncWrite + Send + Unpin + 'static {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin + 'static> Stream for T {}

/// What goes between TCP and Kafka's frames.
pub(crate) enum Transport {
    Plain,
    #[cfg(feature = "tls")]
    Tls(Box<tls::Connector>),
}

#[cfg_attr(not(feature = "tls"), expect(unused_variables))]
impl Transport {
    /// Reads the certificates, which are read again whenever their files change.
    pub(crate) fn new(settings: &Settings) -> Result<Self, Error> {
        #[cfg(feature = "tls")]
        if settings.security.tls {
            return tls::Connector::new(settings).map(|tls| Self::Tls(Box::new(tls)));
        }
        Ok(Self::Plain)
    }

    /// Also returns the broker's certificate chain.
    pub(crate) async fn secure(
        &self,
        tcp: TcpStream,
        host: &str,
    ) -> Result<(Box<dyn Stream>, Vec<Vec<u8>>), Error> {
        match self {
            Self::Plain => Ok((Box::new(tcp), Vec::new())),
            #[cfg(feature = "tls")]
            Self::Tls(connector) => connector.connect(tcp, host).await,
        }
    }
}

pub(crate) fn stream_error(cause: io::Error) -> Error {
    #[cfg(feature = "tls")]
    if let Some(error) = tls::failure(&cause) {
        return error;
    }
    match cause.kind() {
        io::ErrorKind::UnexpectedEof => {
            Error::new(ErrorKind::Connection, "the broker closed the connection")
        }
        _ => Error::new(ErrorKind::Connection, cause),
    }
}
