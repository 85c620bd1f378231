//! What follows from several settings together, and which combinations contradict each other.

use super::{Acks, Compression, Mechanism, Partitioner, Settings, oauth};

impl Settings {
    pub(crate) fn idempotent(&self) -> bool {
        self.idempotence.unwrap_or(self.acks == Acks::All)
    }

    /// Fills in what Java and librdkafka take for granted, and drops what they would ignore.
    pub(super) fn infer(&mut self, is_protocol_explicit: bool) {
        let has_kerberos = self.extras.jaas.is_module("Krb5LoginModule")
            || self.kerberos_keytab.is_some()
            || self.kerberos_principal.is_some();
        if self.security.sasl
            && self.mechanism.is_none()
            && (has_kerberos || self.password.is_none() && self.extras.jaas.is_empty())
        {
            self.mechanism = Some(Mechanism::Gssapi);
        }
        if self.ignore_keys {
            self.partitioner = Partitioner::Random;
        }
        // With no protocol given, these would rather show that it was forgotten.
        if is_protocol_explicit && !self.security.tls && self.has_certificates() {
            tracing::warn!("ssl.* properties have no effect: security.protocol does not use TLS");
            (self.ca_location, self.certificate_location, self.key_location) = (None, None, None);
            (self.ca_pem, self.certificate_pem, self.key_pem) = (None, None, None);
        }
        if is_protocol_explicit && !self.security.sasl && self.has_sasl() {
            tracing::warn!("sasl.* properties have no effect: security.protocol does not use SASL");
            (self.mechanism, self.password, self.extras.jaas) = Default::default();
        }
    }

    /// The level for the codec in use, or `None` for its default.
    pub(crate) fn compression_level(&self) -> Option<i32> {
        let own = match self.compression {
            Compression::Gzip => self.gzip_level.filter(|level| *level != -1),
            Compression::Zstd => self.zstd_level,
            _ => None,
        };
        own.or(self.any_level.filter(|level| *level != -1))
    }

    fn has_certificates(&self) -> bool {
        let options = self.tls_options();
        options.ca.is_some() || options.certificate.is_some() || options.key.is_some()
    }

    fn has_sasl(&self) -> bool {
        self.mechanism.is_some() || self.password.is_some() || !self.extras.jaas.is_empty()
    }

    /// The first contradiction, if there is one.
    pub(super) fn contradiction(&self) -> Option<&'static str> {
        let certificate = self.certificate_location.is_some() || self.certificate_pem.is_some();
        let key = self.key_location.is_some() || self.key_pem.is_some();
        let login = self.username.is_some() && self.password.is_some();
        let rules = [
            (
                self.bootstrap.is_empty(),
                "no broker is given: set bootstrap.servers (-b on the command line)",
            ),
            (
                self.idempotence == Some(true) && self.acks != Acks::All,
                "enable.idempotence=true needs request.required.acks=all",
            ),
            (
                self.transactional_id.is_some() && !self.idempotent(),
                "transactional.id needs idempotence and request.required.acks=all",
            ),
            (
                !self.delivery_timeout.is_zero() && self.delivery_timeout <= self.linger,
                "message.timeout.ms must be greater than queue.buffering.max.ms",
            ),
            (
                self.compression == Compression::Zstd && !cfg!(feature = "zstd"),
                "compression.codec=zstd needs kajaq's `zstd` feature",
            ),
            (self.assignors.is_empty(), "partition.assignment.strategy names no assignor"),
            (
                self.security.tls && !cfg!(feature = "tls"),
                "security.protocol asks for TLS, which needs kajaq's `tls` feature",
            ),
            (
                !self.security.tls && self.has_certificates(),
                "ssl.* properties are set, but security.protocol is not ssl or sasl_ssl",
            ),
            (certificate != key, "mutual TLS needs both ssl.certificate.* and ssl.key.*"),
            (
                !self.security.sasl && self.has_sasl(),
                "sasl.* properties are set, but security.protocol is not sasl_ssl or sasl_plaintext",
            ),
            (
                self.security.sasl && self.mechanism.is_none(),
                "security.protocol asks for SASL, so sasl.mechanisms must be set",
            ),
            (
                matches!(self.mechanism, Some(Mechanism::Login(_))) && !login,
                "PLAIN and SCRAM need sasl.username and sasl.password",
            ),
            (
                self.mechanism == Some(Mechanism::OAuthBearer) && self.token_kind().is_none(),
                "OAUTHBEARER needs sasl.oauthbearer.token.endpoint.url, sasl.oauthbearer.token or a token callback",
            ),
            (
                !self.sasl_extensions().iter().all(|extension| oauth::is_extension(extension)),
                "a SASL extension's name may hold only letters, and its value no control characters",
            ),
        ];
        rules.into_iter().find_map(|(broken, message)| broken.then_some(message))
    }
}
