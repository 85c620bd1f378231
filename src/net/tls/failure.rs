//! TLS failures in plain words.

use std::fmt;
use std::sync::Arc;

use rustls::{AlertDescription as Alert, CertificateError, OtherError};

#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub(crate) cause: Cause,
    message: String,
}

/// Which setting could fix it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    Untrusted,
    WrongHost,
    ClientCertificate,
    NotTls,
    Other,
}

impl Failure {
    /// The server's certificate is refused.
    pub(super) fn certificate(cause: Cause, message: impl fmt::Display) -> Self {
        Self { cause, message: format!("invalid peer certificate: {message}") }
    }

    pub(crate) fn of(error: &rustls::Error) -> Self {
        use rustls::Error::*;
        if let InvalidCertificate(CertificateError::Other(other)) = error
            && let Some(own) = other.0.downcast_ref::<Self>()
        {
            return own.clone();
        }
        let (cause, message) = match error {
            AlertReceived(
                Alert::BadCertificate
                | Alert::CertificateRequired
                | Alert::CertificateUnknown
                | Alert::CertificateExpired
                | Alert::CertificateRevoked
                | Alert::UnsupportedCertificate
                | Alert::UnknownCA,
            ) => (
                Cause::ClientCertificate,
                "the server wants a client certificate, and got none that it trusts",
            ),
            AlertReceived(
                Alert::ProtocolVersion | Alert::HandshakeFailure | Alert::InsufficientSecurity,
            )
            | PeerIncompatible(_) => (
                Cause::Other,
                "the two sides have no TLS version, cipher suite or key type in common; the server \
                 must offer TLS 1.2 or 1.3 with an RSA, P-256, P-384 or Ed25519 key",
            ),
            InvalidMessage(_) => (Cause::NotTls, "the server's response is not TLS"),
            InvalidCertificate(_) => (
                Cause::Other,
                "the server's signature does not match its certificate, or its key is RSA of fewer \
                 than 2048 bits; give the server a new key and certificate",
            ),
            other => return Self { cause: Cause::Other, message: other.to_string() },
        };
        Self { cause, message: message.to_owned() }
    }
}

impl From<Failure> for rustls::Error {
    fn from(failure: Failure) -> Self {
        CertificateError::Other(OtherError(Arc::new(failure))).into()
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}
