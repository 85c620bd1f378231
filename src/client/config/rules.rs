//! What follows from several settings together, and which combinations contradict each other.

use std::path::PathBuf;

use super::{Acks, Compression, Mechanism, Secret, Settings};
use crate::net::{Material, Source, TlsOptions};

impl Settings {
    pub(crate) fn idempotent(&self) -> bool {
        self.idempotence.unwrap_or(self.acks == Acks::All)
    }

    pub(crate) fn tls_options(&self) -> TlsOptions {
        let material = |(setting, text): (_, Option<Secret>),
                        (location, path): (_, &Option<PathBuf>)| {
            let inline = text.map(|text| Material { setting, source: Source::Text(text) });
            inline.or_else(|| {
                Some(Material { setting: location, source: Source::Path(path.clone()?) })
            })
        };
        TlsOptions {
            ca: material(
                ("ssl.ca.pem", self.ca_pem.as_ref().map(Secret::new)),
                ("ssl.ca.location", &self.ca_location),
            ),
            certificate: material(
                ("ssl.certificate.pem", self.certificate_pem.clone()),
                ("ssl.certificate.location", &self.certificate_location),
            ),
            key: material(
                ("ssl.key.pem", self.key_pem.clone()),
                ("ssl.key.location", &self.key_location),
            ),
            skip_hostname_check: !self.check_hostname,
        }
    }

    /// The first contradiction, if there is one.
    pub(super) fn contradiction(&self) -> Option<&'static str> {
        let certificate = self.certificate_location.is_some() || self.certificate_pem.is_some();
        let key = self.key_location.is_some() || self.key_pem.is_some();
        let authority = self.ca_location.is_some() || self.ca_pem.is_some();
        let login = self.username.is_some() && self.password.is_some();
        let token = self.oauth_token.is_some() || self.extras.token_source.is_some();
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
                !self.security.tls && (authority || certificate || key),
                "ssl.* properties are set, but security.protocol is not ssl or sasl_ssl",
            ),
            (certificate != key, "mutual TLS needs both ssl.certificate.* and ssl.key.*"),
            (
                !self.security.sasl && (self.mechanism.is_some() || self.password.is_some()),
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
                self.mechanism == Some(Mechanism::OAuthBearer) && !token,
                "OAUTHBEARER needs sasl.oauthbearer.token or a token callback",
            ),
        ];
        rules.into_iter().find_map(|(broken, message)| broken.then_some(message))
    }
}
