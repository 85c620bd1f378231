//! What the `ssl.*` properties of both clients come to.

use std::path::PathBuf;

use super::{Secret, Settings};
use crate::net::{Material, TlsOptions};

impl Settings {
    pub(crate) fn tls_options(&self) -> TlsOptions {
        let text = |setting, text: &Option<Secret>| Some(Material::text(setting, text.clone()?));
        // Java's names and librdkafka's share a field, so that the later one wins.
        let file = |setting, path: &Option<PathBuf>, store, store_path: &Option<PathBuf>| {
            Some(Material::file(if path == store_path { store } else { setting }, path.as_ref()?))
        };
        let identity = |setting, path| {
            let material = file(setting, path, "ssl.keystore.location", &self.extras.keystore)?;
            Some(material.with_password(self.keystore_password.clone()))
        };
        // librdkafka's word for the system's CA certificates.
        let ca_location = self.ca_location.clone().filter(|path| path != "probe");
        let ca = file(
            "ssl.ca.location",
            &ca_location,
            "ssl.truststore.location",
            &self.extras.truststore,
        );
        TlsOptions {
            ca: text("ssl.ca.pem", &self.ca_pem)
                .or(ca.map(|ca| ca.with_password(self.truststore_password.clone()))),
            certificate: text("ssl.certificate.pem", &self.certificate_pem)
                .or_else(|| identity("ssl.certificate.location", &self.certificate_location)),
            key: text("ssl.key.pem", &self.key_pem)
                .or_else(|| identity("ssl.key.location", &self.key_location)),
            crl: self.crl_location.as_ref().map(|path| Material::file("ssl.crl.location", path)),
            skip_hostname_check: !self.check_hostname,
            only_version: self.only_tls_version,
            cipher_suites: self.cipher_suites.clone(),
            key_password: self.key_password.clone(),
        }
    }
}
