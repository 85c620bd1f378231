//! Deciding whether to trust a server: by webpki wherever it can read the certificate.

use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use x509_parser::prelude::{X509Certificate, X509Version};

use super::{Cause, Failure, chain, material};
use crate::net::TlsOptions;

#[derive(Debug)]
pub(super) struct Verifier {
    /// `None` if no trusted certificate is a CA's.
    webpki: Option<Arc<WebPkiServerVerifier>>,
    trusted: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
    checks_host: bool,
    checks_revocation: bool,
}

impl Verifier {
    pub(super) fn new(
        options: &TlsOptions,
        provider: &Arc<CryptoProvider>,
    ) -> Result<Self, String> {
        let trusted = match &options.ca {
            Some(ca) => material::trusted(ca)?,
            None => rustls_native_certs::load_native_certs().certs,
        };
        // webpki would let any trusted certificate sign others, and Java lets only a CA's.
        let is_anchor =
            |der: &&CertificateDer<'_>| chain::parse(der).is_some_and(|c| chain::can_be_anchor(&c));
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(trusted.iter().filter(is_anchor).cloned());
        match &options.ca {
            Some(ca) if trusted.iter().all(|der| chain::parse(der).is_none()) => {
                return Err(format!("{ca}: no certificate in it can be used"));
            }
            // A scratch image has no roots of its own.
            None if roots.is_empty() => {
                roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned())
            }
            _ => {}
        }
        let lists = options.crl.as_ref().map(material::revocation_lists).transpose()?;
        let webpki = (!roots.is_empty()).then(|| {
            WebPkiServerVerifier::builder_with_provider(roots.into(), Arc::clone(provider))
                .with_crls(lists.unwrap_or_default())
                .only_check_end_entity_revocation()
                .enforce_revocation_expiration()
                .build()
                .map_err(
                    |_| "a revocation list cannot be read: it must be version 2, with a CRL number",
                )
        });
        Ok(Self {
            webpki: webpki.transpose()?,
            trusted,
            algorithms: provider.signature_verification_algorithms,
            checks_host: !options.skip_hostname_check,
            checks_revocation: options.crl.is_some(),
        })
    }

    fn is_beyond_webpki(&self, leaf: &X509Certificate<'_>, host: &ServerName<'_>) -> bool {
        let needs_common_name = self.checks_host
            && matches!(host, ServerName::DnsName(_))
            && !chain::has_dns_name(leaf);
        leaf.version() != X509Version::V3
            || leaf.is_ca()
            || needs_common_name
            || self.trusted.iter().any(|der| **der == *leaf.as_raw())
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let leaf = parse(certificate)?;
        let Some(webpki) = self.webpki.as_ref().filter(|_| !self.is_beyond_webpki(&leaf, host))
        else {
            if self.checks_revocation {
                let needs = "revocation is checked only for a version 3 certificate from a CA, with a subjectAltName";
                return Err(Failure::certificate(
                    Cause::Other,
                    format!("{}: {needs}", chain::identify(&leaf)),
                )
                .into());
            }
            chain::verify(&leaf, intermediates, &self.trusted, &self.algorithms, now)?;
            if self.checks_host {
                chain::check_host(&leaf, host)?;
            }
            return Ok(ServerCertVerified::assertion());
        };
        match webpki.verify_server_cert(certificate, intermediates, host, ocsp, now) {
            // The name is checked last, so this error means that all else has passed.
            Err(Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            )) => match self.checks_host {
                true => Err(chain::wrong_host(&leaf, host).into()),
                false => Ok(ServerCertVerified::assertion()),
            },
            Err(error) => {
                let by_us =
                    chain::verify(&leaf, intermediates, &self.trusted, &self.algorithms, now);
                Err(explain(&error, &leaf, by_us.err()).into())
            }
            verified => verified,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let scheme = self.algorithms.mapping.iter().find(|(scheme, _)| *scheme == signed.scheme);
        let algorithms = scheme.map_or(&[][..], |(_, algorithms)| algorithms);
        match chain::is_signed_by(&parse(certificate)?, algorithms, message, signed.signature()) {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => Err(CertificateError::BadSignature.into()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let leaf = parse(certificate)?;
        let public_key = leaf.public_key().raw.into();
        crypto::verify_tls13_signature_with_raw_key(message, &public_key, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn parse<'a>(der: &'a CertificateDer<'_>) -> Result<X509Certificate<'a>, Failure> {
    chain::parse(der).ok_or_else(|| Failure::certificate(Cause::Other, "it is not valid X.509"))
}

/// webpki does not say which certificate of a chain is at fault, so our own check is preferred.
fn explain(error: &Error, leaf: &X509Certificate<'_>, by_us: Option<Failure>) -> Failure {
    use CertificateError::*;
    let problem = match (error, by_us) {
        (Error::InvalidCertificate(Revoked), _) => "has been revoked",
        (Error::InvalidCertificate(UnknownRevocationStatus), _) => {
            "has no revocation list from its issuer"
        }
        (
            Error::InvalidCertificate(ExpiredRevocationList | ExpiredRevocationListContext { .. }),
            _,
        )
        | (Error::InvalidCertRevocationList(_), _) => {
            "has a revocation list that is expired or invalid"
        }
        (_, Some(failure)) => return failure,
        (Error::InvalidCertificate(UnknownIssuer | BadSignature), None) => {
            return chain::untrusted(leaf);
        }
        _ => "or one of its issuers breaks RFC 5280; `openssl verify -x509_strict` shows how",
    };
    Failure::certificate(Cause::Other, format!("{} {problem}", chain::identify(leaf)))
}
