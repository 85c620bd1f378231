//! Checking the certificates that Java and OpenSSL accept and webpki does not: version 1, a CA's
//! own, one that is trusted directly, and one that names its host only in the common name.
//!
//! Whatever this code does not understand, name constraints included, it refuses.

use std::net::IpAddr;

use rustls::crypto::WebPkiSupportedAlgorithms;
use rustls::pki_types::{CertificateDer, ServerName, SignatureVerificationAlgorithm, UnixTime};
use x509_parser::certificate::X509Certificate;
use x509_parser::extensions::{GeneralName, ParsedExtension};
use x509_parser::oid_registry::{
    OID_PKCS1_MD5WITHRSAENC, OID_PKCS1_SHA1WITHRSA, OID_SIG_ECDSA_WITH_SHA224,
};
use x509_parser::prelude::{FromDer, X509Version};

use super::{Cause, Failure};

const MAX_INTERMEDIATES: usize = 6;

pub(super) fn parse(der: &[u8]) -> Option<X509Certificate<'_>> {
    X509Certificate::from_der(der)
        .ok()
        .filter(|(rest, _)| rest.is_empty())
        .map(|(_, parsed)| parsed)
}

/// The certificate of a public key, followed by those of its issuers.
pub(super) fn for_key(
    public_key: &[u8],
    certificates: &[CertificateDer<'static>],
) -> Option<Vec<CertificateDer<'static>>> {
    let mut rest: Vec<_> = certificates.iter().filter_map(|der| Some((der, parse(der)?))).collect();
    let leaf = rest.iter().position(|(_, parsed)| parsed.public_key().raw == public_key)?;
    let mut chain = vec![rest.remove(leaf)];
    while let Some(next) = chain.last().and_then(|(_, last)| {
        let is_root = last.issuer() == last.subject();
        rest.iter().position(|(_, other)| !is_root && other.subject() == last.issuer())
    }) {
        chain.push(rest.remove(next));
    }
    Some(chain.into_iter().map(|(der, _)| der.clone()).collect())
}

/// One line about a certificate, and the seconds until it expires.
#[cfg(feature = "cli")]
pub(crate) fn summary(der: &[u8]) -> Option<(String, i64)> {
    let certificate = parse(der)?;
    let (expiry, names) = (certificate.validity().not_after, host_names(&certificate));
    let names =
        if certificate.is_ca() { String::new() } else { format!(", for {}", names.join(", ")) };
    let left = expiry.timestamp() - UnixTime::now().as_secs().cast_signed();
    let line =
        format!("{}{names}, valid until {}", identify(&certificate), expiry.to_datetime().date());
    Some((line, left))
}

pub(super) fn identify(certificate: &X509Certificate<'_>) -> String {
    let text = format!("\"{}\" (issued by \"{}\")", certificate.subject(), certificate.issuer());
    text.replace(char::is_control, " ")
}

/// Whether a trusted certificate may vouch for others. Version 1 has no way to say.
pub(super) fn can_be_anchor(certificate: &X509Certificate<'_>) -> bool {
    match certificate.basic_constraints() {
        Ok(Some(constraints)) => constraints.value.ca,
        Ok(None) if certificate.version() == X509Version::V1 => {
            certificate.subject() == certificate.issuer()
        }
        Ok(None) => {
            certificate.key_usage().ok().flatten().is_some_and(|usage| usage.value.key_cert_sign())
        }
        Err(_) => false,
    }
}

/// Checks that `leaf` is trusted itself, or leads to a trusted certificate.
pub(super) fn verify(
    leaf: &X509Certificate<'_>,
    intermediates: &[CertificateDer<'_>],
    trusted: &[CertificateDer<'_>],
    algorithms: &WebPkiSupportedAlgorithms,
    now: UnixTime,
) -> Result<(), Failure> {
    check_validity(leaf, now)?;
    // As in Java, a certificate that is trusted directly is trusted for any use.
    if trusted.iter().any(|der| **der == *leaf.as_raw()) {
        return Ok(());
    }
    check_extensions(leaf, None)?;
    let anchors: Vec<_> =
        trusted.iter().filter_map(|der| parse(der)).filter(can_be_anchor).collect();
    let offered: Vec<_> =
        intermediates.iter().take(MAX_INTERMEDIATES).filter_map(|der| parse(der)).collect();
    let mut current = leaf;
    for below in 0..=offered.len() {
        let is_issuer = |issuer: &&X509Certificate<'_>| {
            let (signed, signature) =
                (current.tbs_certificate.as_ref(), &current.signature_value.data);
            issuer.subject() == current.issuer()
                && is_signed_by(issuer, algorithms.all, signed, signature)
        };
        if let Some(anchor) = anchors.iter().find(is_issuer) {
            check_validity(anchor, now)?;
            return check_extensions(anchor, Some(below));
        }
        let Some(issuer) = offered.iter().filter(|issuer| issuer.is_ca()).find(is_issuer) else {
            break;
        };
        check_validity(issuer, now)?;
        check_extensions(issuer, Some(below))?;
        current = issuer;
    }
    Err(untrusted(current))
}

pub(super) fn untrusted(certificate: &X509Certificate<'_>) -> Failure {
    let name = identify(certificate);
    let weak = [OID_PKCS1_MD5WITHRSAENC, OID_PKCS1_SHA1WITHRSA, OID_SIG_ECDSA_WITH_SHA224];
    let algorithm = &certificate.signature_algorithm.algorithm;
    let is_self_signed = certificate.subject() == certificate.issuer();
    // The second is ECDSA with SHA-1.
    if !is_self_signed
        && (weak.contains(algorithm) || algorithm.to_id_string() == "1.2.840.10045.4.1")
    {
        let fix = "issue it again with `openssl x509 -req -sha256`";
        return Failure::certificate(
            Cause::Other,
            format!("{name} is signed with a weak hash; {fix}"),
        );
    }
    Failure::certificate(Cause::Untrusted, format!("no trusted CA has signed {name}"))
}

/// The algorithm that the message declares does not matter: each of these is strong.
pub(super) fn is_signed_by(
    signer: &X509Certificate<'_>,
    algorithms: &[&dyn SignatureVerificationAlgorithm],
    message: &[u8],
    signature: &[u8],
) -> bool {
    let public_key = signer.public_key().raw.into();
    webpki::RawPublicKeyEntity::try_from(&public_key).is_ok_and(|key| {
        algorithms
            .iter()
            .any(|algorithm| key.verify_signature(*algorithm, message, signature).is_ok())
    })
}

pub(super) fn check_validity(
    certificate: &X509Certificate<'_>,
    now: UnixTime,
) -> Result<(), Failure> {
    let (validity, now) = (certificate.validity(), now.as_secs().cast_signed());
    let problem = if now > validity.not_after.timestamp() {
        format!("expired on {}; renew it", validity.not_after)
    } else if now < validity.not_before.timestamp() {
        format!("is not valid before {}; check the clocks", validity.not_before)
    } else {
        return Ok(());
    };
    Err(Failure::certificate(Cause::Other, format!("{} {problem}", identify(certificate))))
}

/// `below` is `None` for the server's certificate, and for a CA's, the number of CAs under it.
fn check_extensions(
    certificate: &X509Certificate<'_>,
    below: Option<usize>,
) -> Result<(), Failure> {
    let is_issuer = below.is_some();
    for extension in certificate.extensions() {
        let problem = match extension.parsed_extension() {
            ParsedExtension::KeyUsage(usage) if is_issuer && !usage.key_cert_sign() => {
                "may not sign certificates; issue it again with keyUsage=keyCertSign"
            }
            ParsedExtension::KeyUsage(usage) if !is_issuer && !usage.digital_signature() => {
                "may not sign a handshake; issue it again with keyUsage=digitalSignature"
            }
            ParsedExtension::ExtendedKeyUsage(usage) if !usage.server_auth && !usage.any => {
                "is not meant for servers; issue it again with extendedKeyUsage=serverAuth"
            }
            ParsedExtension::BasicConstraints(constraints)
                if below
                    .zip(constraints.path_len_constraint)
                    .is_some_and(|(below, most)| below > most as usize) =>
            {
                "allows fewer intermediate CAs than the chain has"
            }
            ParsedExtension::NameConstraints(_) if is_issuer => {
                "has name constraints, so the server needs a version 3 certificate with \
                 basicConstraints=CA:FALSE and a subjectAltName"
            }
            ParsedExtension::ParseError { .. } => {
                "has an extension that cannot be read; issue it again"
            }
            ParsedExtension::KeyUsage(_)
            | ParsedExtension::ExtendedKeyUsage(_)
            | ParsedExtension::BasicConstraints(_)
            | ParsedExtension::SubjectAlternativeName(_) => continue,
            _ if extension.critical => {
                "has a critical extension that is not supported; issue it again without"
            }
            _ => continue,
        };
        return Err(Failure::certificate(
            Cause::Other,
            format!("{} {problem}", identify(certificate)),
        ));
    }
    Ok(())
}

/// As in Java, the common name counts only for a host name, and only with no DNS name beside it.
pub(super) fn check_host(
    certificate: &X509Certificate<'_>,
    host: &ServerName<'_>,
) -> Result<(), Failure> {
    let is_named = match host {
        ServerName::IpAddress(address) => {
            addresses(certificate).any(|own| own == IpAddr::from(*address))
        }
        ServerName::DnsName(name) => {
            dns_names(certificate).iter().any(|pattern| is_match(pattern, name.as_ref()))
        }
        _ => false,
    };
    if is_named { Ok(()) } else { Err(wrong_host(certificate, host)) }
}

pub(super) fn wrong_host(certificate: &X509Certificate<'_>, host: &ServerName<'_>) -> Failure {
    let (name, names) = (identify(certificate), host_names(certificate).join(", "));
    let names = if names.is_empty() { "no host" } else { &names };
    Failure::certificate(
        Cause::WrongHost,
        format!("{name} is valid for {names}, not for {}", host.to_str()),
    )
}

pub(super) fn has_dns_name(certificate: &X509Certificate<'_>) -> bool {
    alternative_names(certificate).any(|name| matches!(name, GeneralName::DNSName(_)))
}

fn is_match(pattern: &str, host: &str) -> bool {
    let host = host.trim_end_matches('.');
    match pattern.strip_prefix("*.") {
        Some(domain) if domain.contains('.') => {
            host.split_once('.').is_some_and(|(_, rest)| rest.eq_ignore_ascii_case(domain))
        }
        _ => pattern.eq_ignore_ascii_case(host),
    }
}

fn host_names(certificate: &X509Certificate<'_>) -> Vec<String> {
    let names = dns_names(certificate).into_iter().map(|name| name.escape_debug().to_string());
    names.chain(addresses(certificate).map(|address| address.to_string())).collect()
}

fn dns_names<'a>(certificate: &'a X509Certificate<'_>) -> Vec<&'a str> {
    if !has_dns_name(certificate) {
        let common = certificate.subject().iter_common_name().last();
        let common = common.and_then(|name| name.as_str().ok());
        return Vec::from_iter(common.filter(|name| name.parse::<IpAddr>().is_err()));
    }
    let dns = |name: &GeneralName<'a>| {
        if let GeneralName::DNSName(name) = name { Some(*name) } else { None }
    };
    alternative_names(certificate).filter_map(dns).collect()
}

fn addresses(certificate: &X509Certificate<'_>) -> impl Iterator<Item = IpAddr> {
    alternative_names(certificate).filter_map(|name| {
        let GeneralName::IPAddress(bytes) = *name else { return None };
        let v4 = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
        v4.or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok()
    })
}

fn alternative_names<'a>(
    certificate: &'a X509Certificate<'a>,
) -> impl Iterator<Item = &'a GeneralName<'a>> {
    let extension = certificate.subject_alternative_name().ok().flatten();
    extension.into_iter().flat_map(|extension| &extension.value.general_names)
}
