//! TLS, by rustls.

mod chain;
#[cfg(feature = "keystores")]
mod encrypted_key;
mod failure;
#[cfg(feature = "keystores")]
mod keystore;
mod material;
mod pem;
mod provider;
mod reloader;
mod verifier;

use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::sign::{CertifiedKey, SigningKey, SingleCertAndKey};
use rustls::{ClientConfig, SupportedCipherSuite, version};

#[cfg(feature = "cli")]
pub(crate) use self::chain::summary;
pub(crate) use self::failure::{Cause, Failure};
#[cfg(feature = "http")]
pub(super) use self::provider::unused;
pub(crate) use self::reloader::Reloader;
use self::verifier::Verifier;
use super::{Material, TlsOptions, TlsVersion};
use crate::secret::Secret;

/// Reads the certificates, with blocking I/O. The error names the setting at fault.
fn client_config(options: &TlsOptions) -> Result<ClientConfig, String> {
    let mut provider = Arc::unwrap_or_clone(provider::provider()?);
    provider.cipher_suites.retain(|suite| is_allowed(suite, &options.cipher_suites));
    let provider = Arc::new(provider);
    let versions: &[_] = match options.only_version {
        Some(TlsVersion::V1_2) => &[&version::TLS12],
        Some(TlsVersion::V1_3) => &[&version::TLS13],
        None => rustls::ALL_VERSIONS,
    };
    let builder = ClientConfig::builder_with_provider(Arc::clone(&provider))
        .with_protocol_versions(versions)
        .map_err(|_| "none of the cipher suites is supported: allow AES-GCM or ChaCha20")?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Verifier::new(options, &provider)?));
    let Some((certificate, key)) = options.certificate.as_ref().zip(options.key.as_ref()) else {
        return Ok(builder.with_no_client_auth());
    };
    let signer = load_key(&provider, key, options.key_password.as_ref())?;
    let mut chain = material::certificates(certificate)?;
    let Some(public_key) = signer.public_key() else {
        let identity = SingleCertAndKey::from(CertifiedKey::new(chain, signer));
        return Ok(builder.with_client_cert_resolver(Arc::new(identity)));
    };
    // rustls would make this check itself, but cannot read a version 1 certificate.
    chain = chain::for_key(&public_key, &chain)
        .ok_or_else(|| format!("{certificate} holds no certificate for the key in {key}"))?;
    let identity = SingleCertAndKey::from(CertifiedKey::new(chain, signer));
    Ok(builder.with_client_cert_resolver(Arc::new(identity)))
}

/// Reads a private key, with blocking I/O.
#[cfg(feature = "oidc")]
pub(super) fn signing_key(
    key: &Material,
    password: Option<&Secret>,
) -> Result<Arc<dyn SigningKey>, String> {
    load_key(&*provider::provider()?, key, password)
}

fn load_key(
    provider: &CryptoProvider,
    key: &Material,
    password: Option<&Secret>,
) -> Result<Arc<dyn SigningKey>, String> {
    provider.key_provider.load_private_key(material::private_key(key, password)?).map_err(|_| {
        format!("{key}: the key must be RSA of 2048 bits or more, P-256, P-384 or Ed25519")
    })
}

/// OpenSSL's list does not govern TLS 1.3. Its keywords, such as `HIGH:!aNULL`, are there to
/// exclude weak suites, and rustls has none.
fn is_allowed(suite: &SupportedCipherSuite, names: &[String]) -> bool {
    let is_iana = names.iter().any(|name| name.starts_with("TLS_"));
    let is_keyword = |name: &String| !name.contains('-') || name.starts_with(['!', '+', '-']);
    if !is_iana && (names.is_empty() || suite.tls13().is_some() || names.iter().any(is_keyword)) {
        return true;
    }
    let bare = |name: &str| {
        let words = name.split(['_', '-']).filter(|word| !["TLS", "TLS13", "WITH"].contains(word));
        words.collect::<String>().replace("POLY1305SHA256", "POLY1305")
    };
    let own = bare(suite.suite().as_str().unwrap_or_default());
    names.iter().any(|name| bare(name) == own)
}
