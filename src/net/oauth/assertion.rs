//! JWT assertions that the client signs itself (RFC 7523, KIP-1139).

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use rustls::SignatureScheme;
use serde_json::{Map, Value, json};
use x509_parser::der_parser::parse_der;

use crate::net::{Material, tls};
use crate::secret::Secret;
use crate::text;

pub(crate) struct Assertion {
    /// An RSA key signs with RS256, and a P-256 key with ES256.
    pub(crate) key: Material,
    pub(crate) key_password: Option<Secret>,
    /// A JSON file whose `header` and `payload` objects are added.
    pub(crate) template: Option<PathBuf>,
    pub(crate) claims: Vec<(&'static str, String)>,
    pub(crate) lifetime: Duration,
    pub(crate) backdating: Duration,
    pub(crate) has_id: bool,
}

impl Assertion {
    /// Reads the files anew, with blocking I/O.
    pub(super) fn sign(&self) -> Result<String, String> {
        let schemes = [SignatureScheme::RSA_PKCS1_SHA256, SignatureScheme::ECDSA_NISTP256_SHA256];
        let signer = tls::signing_key(&self.key, self.key_password.as_ref())?
            .choose_scheme(&schemes)
            .ok_or_else(|| format!("{}: the key must be RSA or P-256", self.key))?;
        let is_rsa = signer.scheme() == schemes[0];

        let template = self.read_template()?;
        let part = |name: &str| template[name].as_object().cloned().unwrap_or_default();
        let mut header = part("header");
        header.insert("alg".into(), json!(if is_rsa { "RS256" } else { "ES256" }));
        header.insert("typ".into(), json!("JWT"));
        let mut claims: Map<_, _> =
            self.claims.iter().map(|(name, value)| (name.to_string(), json!(value))).collect();
        claims.extend(part("payload"));
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let times = [
            ("iat", now),
            ("exp", now + self.lifetime),
            ("nbf", now.saturating_sub(self.backdating)),
        ];
        claims.extend(times.map(|(name, time)| (name.to_owned(), json!(time.as_secs()))));
        if self.has_id {
            claims.insert("jti".into(), json!(format!("{:032x}", fastrand::u128(..))));
        }

        let input = super::signing_input(&header.into(), &claims.into());
        let signature = signer.sign(input.as_bytes()).ok();
        let signature =
            signature.and_then(|der| if is_rsa { Some(der) } else { fixed_width(&der) });
        let signature = signature.ok_or_else(|| format!("{}: signing failed", self.key))?;
        Ok(format!("{input}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
    }

    fn read_template(&self) -> Result<Value, String> {
        let Some(path) = &self.template else { return Ok(Value::Null) };
        let located = |cause: &dyn std::fmt::Display| format!("{}: {cause}", path.display());
        let json = text::read(path).map_err(|cause| located(&cause))?;
        serde_json::from_str(&json).map_err(|cause| located(&cause))
    }
}

/// TLS writes ECDSA's two numbers in ASN.1, and a JWT as 32 bytes each.
fn fixed_width(der: &[u8]) -> Option<Vec<u8>> {
    let (_, sequence) = parse_der(der).ok()?;
    let mut signature = Vec::new();
    for number in sequence.as_sequence().ok()? {
        let padded = [&[0; 32], number.as_slice().ok()?].concat();
        signature.extend(padded.last_chunk::<32>()?);
    }
    Some(signature)
}

#[test]
fn a_template_may_come_from_windows() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("template.json");
    std::fs::write(&path, "\u{feff}{\"payload\": {\"sub\": \"orders\"}}\r\n").unwrap();
    let assertion = Assertion {
        key: Material::file("key", "unused.pem"),
        key_password: None,
        template: Some(path),
        claims: Vec::new(),
        lifetime: Duration::ZERO,
        backdating: Duration::ZERO,
        has_id: false,
    };
    assert_eq!(assertion.read_template().unwrap(), json!({"payload": {"sub": "orders"}}));
}
