//! TLS, by rustls.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{CertificateError, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio::net::TcpStream;

use super::{Stream, stream_error};
use crate::client::config::{Secret, Settings};
use crate::client::{Error, ErrorKind};

const PLAINTEXT_HINT: &str =
    "during the TLS handshake: if this port is plaintext, check security.protocol";

pub(crate) struct Connector(tokio_rustls::TlsConnector);

impl Connector {
    pub(super) fn new(settings: &Settings) -> Result<Self, Error> {
        let provider = provider()?;
        let roots = Arc::new(roots(settings)?);
        let verifier = WebPkiServerVerifier::builder_with_provider(roots, Arc::clone(&provider))
            .build()
            .map_err(misconfigured)?;
        let builder = rustls::ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(misconfigured)?;
        let builder = if settings.check_hostname {
            builder.with_webpki_verifier(verifier)
        } else {
            builder.dangerous().with_custom_certificate_verifier(Arc::new(AnyName(verifier)))
        };
        let config = match identity(settings)? {
            Some((chain, key)) => builder.with_client_auth_cert(chain, key).map_err(|cause| {
                misconfigured(cause).context("ssl.certificate.* and ssl.key.* cannot be used")
            })?,
            None => builder.with_no_client_auth(),
        };
        Ok(Self(Arc::new(config).into()))
    }

    pub(super) async fn connect(
        &self,
        tcp: TcpStream,
        host: &str,
    ) -> Result<Box<dyn Stream>, Error> {
        let name = ServerName::try_from(host.to_owned())
            .map_err(|_| Error::new(ErrorKind::Tls, "TLS cannot check this host name"))?;
        let stream = self.0.connect(name, tcp).await.map_err(|cause| {
            // Kafka's plaintext listeners take a TLS greeting for an oversized request, and hang up.
            let hung_up = cause.kind() != std::io::ErrorKind::InvalidData;
            stream_error(cause).detail(hung_up.then_some(PLAINTEXT_HINT))
        })?;
        Ok(Box::new(stream))
    }
}

/// What to do about a TLS failure. Under TLS 1.3, the broker's verdict on our certificate comes
/// only after the handshake, in place of the first response.
pub(crate) fn hint(cause: &std::io::Error) -> Option<&'static str> {
    use rustls::AlertDescription as Alert;
    match cause.get_ref()?.downcast_ref()? {
        rustls::Error::InvalidCertificate(
            CertificateError::UnknownIssuer | CertificateError::BadSignature,
        ) => Some("the broker's certificate is not trusted: set ssl.ca.location"),
        rustls::Error::InvalidCertificate(
            CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
        ) => Some(
            "connect by a name in its subjectAltName, or see ssl.endpoint.identification.algorithm",
        ),
        rustls::Error::AlertReceived(
            Alert::BadCertificate
            | Alert::CertificateRequired
            | Alert::CertificateUnknown
            | Alert::CertificateExpired
            | Alert::UnknownCA,
        ) => Some(
            "the broker wants a client certificate that it trusts: check ssl.certificate.location",
        ),
        rustls::Error::InvalidMessage(_) => Some(PLAINTEXT_HINT),
        _ => None,
    }
}

/// The provider that the program has installed for the process, or else Graviola.
fn provider() -> Result<Arc<CryptoProvider>, Error> {
    CryptoProvider::get_default().cloned().or_else(built_in_provider).ok_or_else(|| {
        misconfigured(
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

fn roots(settings: &Settings) -> Result<RootCertStore, Error> {
    let mut roots = RootCertStore::empty();
    if let Some(pem) = source("ssl.ca", settings.ca_pem.as_deref(), &settings.ca_location)? {
        if roots.add_parsable_certificates(pem.certificates()?).0 == 0 {
            return Err(misconfigured("no certificate in it can be used").context(pem.origin));
        }
    } else if roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs).0 == 0
    {
        // A scratch image has no roots of its own.
        roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
    }
    Ok(roots)
}

type Identity = (Vec<CertificateDer<'static>>, PrivateKeyDer<'static>);

fn identity(settings: &Settings) -> Result<Option<Identity>, Error> {
    let inline_chain = settings.certificate_pem.as_ref().map(Secret::expose);
    let chain = source("ssl.certificate", inline_chain, &settings.certificate_location)?;
    let inline_key = settings.key_pem.as_ref().map(Secret::expose);
    let key = source("ssl.key", inline_key, &settings.key_location)?;
    let Some((chain, key)) = chain.zip(key) else { return Ok(None) };
    // The parser's own message may quote the key.
    let private = PrivateKeyDer::from_pem_slice(&key.text).map_err(|_| {
        misconfigured("it holds no unencrypted PEM private key").context(key.origin)
    })?;
    Ok(Some((chain.certificates()?, private)))
}

/// PEM text, and the property that it came from.
struct Pem {
    text: Vec<u8>,
    origin: String,
}

impl Pem {
    fn certificates(&self) -> Result<Vec<CertificateDer<'static>>, Error> {
        let parsed: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(&self.text).collect();
        parsed.ok().filter(|certificates| !certificates.is_empty()).ok_or_else(|| {
            misconfigured("it holds no valid PEM certificate (JKS and PKCS#12 are not read)")
                .context(&self.origin)
        })
    }
}

fn source(stem: &str, inline: Option<&str>, path: &Option<PathBuf>) -> Result<Option<Pem>, Error> {
    if let Some(text) = inline {
        return Ok(Some(Pem { text: text.into(), origin: format!("{stem}.pem") }));
    }
    let Some(path) = path else { return Ok(None) };
    if path.to_string_lossy().contains("-----BEGIN") {
        return Err(misconfigured(format_args!("{stem}.location holds PEM text: use {stem}.pem")));
    }
    let origin = format!("{stem}.location {}", path.display());
    let text = read_all(path).map_err(|cause| misconfigured(cause).context(&origin))?;
    Ok(Some(Pem { text, origin }))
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

fn misconfigured(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Config, cause)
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
