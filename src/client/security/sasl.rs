//! The messages of each SASL mechanism.

use super::scram::{self, Hash};
use crate::client::config::{Login, Mechanism, Secret, Settings};
use crate::client::{Error, ErrorKind};

/// The client's side of one authentication, by what it expects next.
pub(crate) enum Conversation {
    Acceptance,
    TokenVerdict,
    ScramChallenge(scram::Opening),
    ScramProof(scram::ServerProof),
}

impl Conversation {
    /// Begins, and gives the first message.
    pub(crate) async fn start(
        mechanism: Mechanism,
        settings: &Settings,
    ) -> Result<(Self, Vec<u8>), Error> {
        let username = settings.username.as_deref().unwrap_or_default();
        let password = settings.password.as_ref().map_or("", Secret::expose);
        let hash = match mechanism {
            Mechanism::Login(Login::ScramSha256) => Hash::Sha256,
            Mechanism::Login(Login::ScramSha512) => Hash::Sha512,
            Mechanism::Login(Login::Plain)
                if username.contains('\0') || password.contains('\0') =>
            {
                return Err(refused("SASL PLAIN cannot carry a NUL in a name or password"));
            }
            Mechanism::Login(Login::Plain) => {
                return Ok((Self::Acceptance, format!("\0{username}\0{password}").into()));
            }
            Mechanism::OAuthBearer => return Ok((Self::TokenVerdict, bearer(settings).await?)),
        };
        let (opening, message) = scram::Opening::new(hash, username, password, &scram::nonce()?);
        Ok((Self::ScramChallenge(opening), message.into()))
    }

    /// The reply to the broker's message, or `None` when both sides are satisfied.
    pub(crate) async fn answer(&mut self, message: &[u8]) -> Result<Option<Vec<u8>>, Error> {
        let message = String::from_utf8_lossy(message).into_owned();
        match std::mem::replace(self, Self::Acceptance) {
            Self::Acceptance => Ok(None),
            Self::TokenVerdict if message.is_empty() => Ok(None),
            Self::TokenVerdict => {
                Err(refused(format_args!("SASL OAUTHBEARER: the token was refused: {message}")))
            }
            Self::ScramChallenge(opening) => {
                // Key stretching is meant to be slow, so it stays off the I/O threads.
                let stretching = tokio::task::spawn_blocking(move || opening.answer(&message));
                let (proof, reply) = stretching.await.map_err(|_| Error::closed())??;
                *self = Self::ScramProof(proof);
                Ok(Some(reply.into()))
            }
            Self::ScramProof(proof) => proof.verify(&message).map(|()| None),
        }
    }
}

/// The first message of RFC 7628.
async fn bearer(settings: &Settings) -> Result<Vec<u8>, Error> {
    let token = match &settings.extras.token_source {
        Some(source) => source.0().await.map_err(|cause| {
            refused(format_args!("the OAuth token callback failed: {cause}")).with_retriable(true)
        })?,
        None => settings.oauth_token.as_ref().map_or("", Secret::expose).to_owned(),
    };
    let token = token.trim();
    if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(refused("the OAuth token is empty, or has spaces or control characters"));
    }
    let mut message = format!("n,,\x01auth=Bearer {token}\x01");
    for extension in &settings.oauth_extensions {
        message.extend([extension, "\x01"]);
    }
    message.push('\x01');
    Ok(message.into())
}

pub(super) fn refused(message: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Authentication, message)
}
