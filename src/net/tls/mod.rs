//! TLS, by rustls.

mod provider;

use std::path::Path;
use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};

#[cfg(feature = "http")]
pub(super) use self::provider::unused;
use super::{Material, Source, TlsOptions};

/// Reads the certificates, with blocking I/O. The error names the setting at fault.
pub(crate) fn client_config(options: &TlsOptions) -> Result<ClientConfig, String> {
    let provider = provider::provider()?;
    let roots = Arc::new(roots(options)?);
    let verifier = WebPkiServerVerifier::builder_with_provider(roots, Arc::clone(&provider))
        .build()
        .map_err(|cause| cause.to_string())?;
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|cause| cause.to_string())?;
    let builder = if options.skip_hostname_check {
        builder.dangerous().with_custom_certificate_verifier(Arc::new(AnyName(verifier)))
    } else {
        builder.with_webpki_verifier(verifier)
    };
    let Some((chain, key)) = options.certificate.as_ref().zip(options.key.as_ref()) else {
        return Ok(builder.with_no_client_auth());
    };
    // The parser's own message may quote the key.
    let private = PrivateKeyDer::from_pem_slice(&read(key)?)
        .map_err(|_| format!("{key}: it holds no unencrypted PEM private key"))?;
    builder
        .with_client_auth_cert(certificates(chain)?, private)
        .map_err(|cause| format!("{chain} and {key} cannot be used: {cause}"))
}

fn roots(options: &TlsOptions) -> Result<RootCertStore, String> {
    let mut roots = RootCertStore::empty();
    if let Some(ca) = &options.ca {
        if roots.add_parsable_certificates(certificates(ca)?).0 == 0 {
            return Err(format!("{ca}: no certificate in it can be used"));
        }
    } else if roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs).0 == 0
    {
        // A scratch image has no roots of its own.
        roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
    }
    Ok(roots)
}

fn certificates(material: &Material) -> Result<Vec<CertificateDer<'static>>, String> {
    let parsed: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&read(material)?).collect();
    let found = parsed.ok().filter(|certificates| !certificates.is_empty());
    found.ok_or_else(|| format!("{material}: it holds no valid PEM certificate"))
}

fn read(material: &Material) -> Result<Vec<u8>, String> {
    match &material.source {
        Source::Text(text) => Ok(text.expose().into()),
        Source::Path(path) if path.to_string_lossy().contains("-----BEGIN") => {
            Err(format!("{material} holds PEM text, and takes a path"))
        }
        Source::Path(path) => read_all(path).map_err(|cause| format!("{material}: {cause}")),
    }
}

/// A file without its byte order mark, or the files of a directory one after another.
fn read_all(path: &Path) -> std::io::Result<Vec<u8>> {
    if !path.is_dir() {
        let text = std::fs::read(path)?;
        return Ok(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text).to_vec());
    }
    let mut text = Vec::new();
    for entry in std::fs::read_dir(path)? {
        let file = entry?.path();
        if file.is_file() {
            text.extend(read_all(&file)?);
            text.push(b'\n');
        }
    }
    Ok(text)
}

/// Checks a certificate's chain, but not whom it names.
#[derive(Debug)]
struct AnyName(Arc<WebPkiServerVerifier>);

impl ServerCertVerifier for AnyName {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        // The name is checked last, so this error means that all else has passed.
        match self.0.verify_server_cert(certificate, intermediates, name, ocsp, now) {
            Err(rustls::Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            )) => Ok(ServerCertVerified::assertion()),
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.0.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.0.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_verify_schemes()
    }
}
