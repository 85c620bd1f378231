//! PLAIN and SCRAM.

use std::sync::Arc;

use super::refused;
use super::scram::{self, ClientFirst, Hash};
use crate::client::config::{Login, Secret, Settings};
use crate::client::{Error, SaslExchange, SaslFuture, SaslMechanism};

pub(super) struct Password {
    login: Login,
    settings: Arc<Settings>,
}

impl Password {
    pub(super) fn new(login: Login, settings: &Arc<Settings>) -> Self {
        Self { login, settings: Arc::clone(settings) }
    }

    async fn run(&self, mut broker: SaslExchange<'_>) -> Result<(), Error> {
        let credentials = self.settings.credentials();
        let username = credentials.username.as_deref().unwrap_or_default();
        let password = credentials.password.as_ref().map_or("", Secret::expose);
        let hash = match self.login {
            Login::ScramSha256 => Hash::Sha256,
            Login::ScramSha512 => Hash::Sha512,
            Login::Plain if username.contains('\0') || password.contains('\0') => {
                return Err(refused("SASL PLAIN cannot carry a NUL in a name or password"));
            }
            Login::Plain => {
                return broker.send(format!("\0{username}\0{password}")).await.map(drop);
            }
        };
        // A delegation token is a SCRAM credential with this extension (KIP-48).
        let extensions =
            if self.settings.extras.jaas.is_on("tokenauth") { ",tokenauth=true" } else { "" };
        let (first, message) =
            ClientFirst::new(hash, username, password, &scram::nonce()?, extensions);
        let challenge = broker.send(message).await?;
        // Key stretching is meant to be slow, so it stays off the I/O threads.
        let stretching =
            tokio::task::spawn_blocking(move || first.answer(&String::from_utf8_lossy(&challenge)));
        let (proof, message) = stretching.await.map_err(|_| Error::closed())??;
        proof.verify(&String::from_utf8_lossy(&broker.send(message).await?))
    }
}

impl SaslMechanism for Password {
    fn name(&self) -> &str {
        match self.login {
            Login::Plain => "PLAIN",
            Login::ScramSha256 => "SCRAM-SHA-256",
            Login::ScramSha512 => "SCRAM-SHA-512",
        }
    }

    fn authenticate<'a>(&'a self, broker: SaslExchange<'a>) -> SaslFuture<'a> {
        Box::pin(async { Ok(self.run(broker).await?) })
    }
}
