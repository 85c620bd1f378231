//! TLS and SASL.

mod sasl;
mod scram;
#[cfg(feature = "tls")]
mod tls;

use std::io;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

pub(crate) use self::sasl::Conversation;
#[cfg(feature = "tls")]
pub(crate) use self::tls::hint;
use super::config::Settings;
use super::{Error, ErrorKind};

/// A TCP stream, or TLS over one.
pub(crate) trait Stream: AsyncRead + AsyncWrite + Send + Unpin + 'static {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin + 'static> Stream for T {}

/// What goes between TCP and Kafka's frames.
pub(crate) enum Transport {
    Plain,
    #[cfg(feature = "tls")]
    Tls(tls::Connector),
}

#[cfg_attr(not(feature = "tls"), expect(unused_variables))]
impl Transport {
    /// Reads the certificates, once for the life of the client.
    pub(crate) fn new(settings: &Settings) -> Result<Self, Error> {
        #[cfg(feature = "tls")]
        if settings.security.tls {
            return tls::Connector::new(settings).map(Self::Tls);
        }
        Ok(Self::Plain)
    }

    pub(crate) async fn secure(
        &self,
        tcp: TcpStream,
        host: &str,
    ) -> Result<Box<dyn Stream>, Error> {
        match self {
            Self::Plain => Ok(Box::new(tcp)),
            #[cfg(feature = "tls")]
            Self::Tls(connector) => connector.connect(tcp, host).await,
        }
    }
}

#[cfg(not(feature = "tls"))]
pub(crate) fn hint(_: &io::Error) -> Option<&'static str> {
    None
}

pub(crate) fn stream_error(cause: io::Error) -> Error {
    match cause.kind() {
        // This is how the TLS layer reports a refused certificate or an alert.
        io::ErrorKind::InvalidData => {
            Error::new(ErrorKind::Tls, format_args!("TLS: {cause}")).detail(hint(&cause))
        }
        io::ErrorKind::UnexpectedEof => {
            Error::new(ErrorKind::Connection, "the broker closed the connection")
        }
        _ => Error::new(ErrorKind::Connection, cause),
    }
}
