//! The typed builder. Each method sets the property that its documentation names.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::partitioner::CustomPartitioner;
use super::token::TokenCallback;
use super::{Acks, Compression, Config, Login, Mechanism, OffsetReset, Secret};
use crate::client::SaslMechanism;

impl Config {
    /// Sets `client.id`.
    pub fn client_id(self, id: &str) -> Self {
        self.checked_later("client.id", id)
    }

    /// Sets `group.id`.
    pub fn group_id(self, id: &str) -> Self {
        self.checked_later("group.id", id)
    }

    /// Sets `transactional.id`.
    pub fn transactional_id(self, id: &str) -> Self {
        self.checked_later("transactional.id", id)
    }

    /// Whether it has a `transactional.id`, so that a producer sends only in transactions.
    pub fn is_transactional(&self) -> bool {
        self.settings.transactional_id.is_some()
    }

    /// Sets `auto.offset.reset`.
    pub fn offset_reset(mut self, reset: OffsetReset) -> Self {
        self.settings.offset_reset = reset;
        self.given.push("auto.offset.reset");
        self
    }

    /// Sets `enable.auto.commit`.
    pub fn auto_commit(mut self, enabled: bool) -> Self {
        self.settings.auto_commit = enabled;
        self
    }

    /// Sets `request.required.acks`.
    pub fn acks(mut self, acks: Acks) -> Self {
        self.settings.acks = acks;
        self
    }

    /// Sets `compression.codec`.
    pub fn compression(mut self, compression: Compression) -> Self {
        self.settings.compression = compression;
        self
    }

    /// Sets `batch.size`.
    pub fn batch_size(self, bytes: usize) -> Self {
        self.checked_later("batch.size", &bytes.to_string())
    }

    /// Has `choose` pick the partition of each record that names none, from its topic, its key and
    /// the topic's partition count. Where it returns `None`, the property `partitioner` decides.
    ///
    /// It runs under the producer's lock, so it must be quick and must not call the producer.
    pub fn partitioner(
        mut self,
        choose: impl Fn(&str, Option<&[u8]>, i32) -> Option<i32> + Send + Sync + 'static,
    ) -> Self {
        self.settings.extras.partitioner = Some(CustomPartitioner(Arc::new(choose)));
        self
    }

    /// Sets `queue.buffering.max.ms`.
    pub fn linger(self, linger: Duration) -> Self {
        self.duration("queue.buffering.max.ms", linger)
    }

    /// Sets `message.timeout.ms`.
    pub fn delivery_timeout(self, timeout: Duration) -> Self {
        self.duration("message.timeout.ms", timeout)
    }

    /// Sets `request.timeout.ms`.
    pub fn request_timeout(self, timeout: Duration) -> Self {
        self.duration("request.timeout.ms", timeout)
    }

    /// Sets `session.timeout.ms`.
    pub fn session_timeout(self, timeout: Duration) -> Self {
        self.duration("session.timeout.ms", timeout)
    }

    /// Switches TLS on in `security.protocol`.
    pub fn tls(mut self) -> Self {
        self.settings.security.tls = true;
        self
    }

    /// Switches TLS on, and sets `ssl.ca.location`.
    pub fn tls_authority(mut self, pem_file: impl AsRef<Path>) -> Self {
        self.settings.ca_location = Some(pem_file.as_ref().to_owned());
        self.tls()
    }

    /// Switches TLS on, and sets `ssl.certificate.location` and `ssl.key.location`.
    pub fn tls_identity(mut self, certificate: impl AsRef<Path>, key: impl AsRef<Path>) -> Self {
        self.settings.certificate_location = Some(certificate.as_ref().to_owned());
        self.settings.key_location = Some(key.as_ref().to_owned());
        self.tls()
    }

    /// Switches SASL on, and sets `sasl.mechanisms`, `sasl.username` and `sasl.password`.
    pub fn login(mut self, mechanism: Login, username: &str, password: &str) -> Self {
        self.settings.security.sasl = true;
        self.settings.mechanism = Some(Mechanism::Login(mechanism));
        self.settings.username = Some(username.to_owned());
        self.settings.password = Some(Secret::new(password));
        self
    }

    /// Switches SASL on with OAUTHBEARER.
    ///
    /// `token` is called for each new connection and each reauthentication, so it should cache a
    /// token for as long as that is valid. Its failure counts as an outage, and is retried.
    pub fn oauth<F, E>(mut self, token: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<String, E>> + Send + 'static,
        E: std::fmt::Display,
    {
        self.settings.security.sasl = true;
        self.settings.mechanism = Some(Mechanism::OAuthBearer);
        self.settings.extras.token_callback = Some(TokenCallback::new(token));
        self
    }

    /// Switches SASL on with a mechanism of the program's own.
    pub fn sasl(mut self, mechanism: impl SaslMechanism) -> Self {
        self.settings.security.sasl = true;
        self.settings.mechanism = Some(Mechanism::Custom);
        self.settings.extras.sasl = Some(Arc::new(mechanism));
        self
    }

    fn duration(self, name: &str, value: Duration) -> Self {
        self.checked_later(name, &(value.as_micros() as f64 / 1000.0).to_string())
    }
}
