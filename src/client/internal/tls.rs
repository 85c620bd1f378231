//! The TLS settings of a configuration, for servers that are not Kafka.

use crate::client::Config;
use crate::net::TlsOptions;

impl Config {
    /// What its `ssl.*` properties say, whether or not `security.protocol` asks for TLS.
    pub(crate) fn tls_options(&self) -> TlsOptions {
        self.settings.tls_options()
    }
}
