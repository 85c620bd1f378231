//! The cryptography under rustls.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;

/// The provider that the program has installed for the process, or else Graviola.
pub(super) fn provider() -> Result<Arc<CryptoProvider>, String> {
    CryptoProvider::get_default().cloned().or_else(built_in_provider).ok_or_else(|| {
        String::from(
            "the built-in TLS needs an x86-64 CPU with AES, AVX2 and ADX, or an aarch64 one with \
             AES and SHA-2; a program can install another rustls provider as the process default",
        )
    })
}

/// Graviola panics on a CPU that lacks what it needs, so that is checked first.
fn built_in_provider() -> Option<Arc<CryptoProvider>> {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::is_x86_feature_detected as has;
        let vectors = has!("avx") && has!("avx2") && has!("aes") && has!("pclmulqdq");
        (vectors && has!("bmi1") && has!("bmi2") && has!("adx"))
            .then(|| Arc::new(rustls_graviola::default_provider()))
    }
    #[cfg(target_arch = "aarch64")]
    {
        use std::arch::is_aarch64_feature_detected as has;
        (has!("neon") && has!("aes") && has!("pmull") && has!("sha2"))
            .then(|| Arc::new(rustls_graviola::default_provider()))
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    None
}

/// A configuration for a library that demands one, but will open no TLS connection.
#[cfg(feature = "http")]
pub(crate) fn unused() -> Option<rustls::ClientConfig> {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    let provider = Some(Arc::new(rustls_graviola::default_provider()));
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let provider = CryptoProvider::get_default().cloned();
    let builder = rustls::ClientConfig::builder_with_provider(provider?);
    let builder = builder.with_safe_default_protocol_versions().ok()?;
    Some(builder.with_root_certificates(rustls::RootCertStore::empty()).with_no_client_auth())
}
