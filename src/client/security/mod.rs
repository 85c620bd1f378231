//! TLS and SASL.

mod sasl;
mod scram;
#[cfg(feature = "tls")]
mod tls;

use tokio::net::TcpStream;

pub(crate) use self::sasl::{Conversation, TokenSource};
#[cfg(feature = "tls")]
pub(crate) use self::tls::hint;
use super::Error;
use super::config::Settings;
use super::connection::Stream;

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
pub(crate) fn hint(_: &std::io::Error) -> Option<&'static str> {
    None
}
