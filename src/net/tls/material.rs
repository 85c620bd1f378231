//! Reading certificates and keys. The content shows the format, whatever a setting calls it.

use std::io::Read;
use std::path::{Path, PathBuf};

use rustls::pki_types::{CertificateDer, CertificateRevocationListDer, PrivateKeyDer};

use super::chain;
use super::pem::{self, Section};
#[cfg(feature = "keystores")]
use super::{encrypted_key, keystore};
use crate::net::Material;
use crate::net::tls_options::Source;
use crate::secret::Secret;

const MAX_FILE_BYTES: u64 = 16 << 20;

pub(super) fn certificates(material: &Material) -> Result<Vec<CertificateDer<'static>>, String> {
    let found = read(material, |bytes| certificates_in(bytes, material, false))?;
    non_empty(found, material)
}

/// Of a store's key entry, only its own certificate is trusted, as in Java.
pub(super) fn trusted(material: &Material) -> Result<Vec<CertificateDer<'static>>, String> {
    let found = read(material, |bytes| certificates_in(bytes, material, true))?;
    non_empty(found, material)
}

fn non_empty(
    found: Vec<Vec<u8>>,
    material: &Material,
) -> Result<Vec<CertificateDer<'static>>, String> {
    if found.is_empty() {
        return Err(format!("{material}: it holds no valid PEM certificate, nor a store of them"));
    }
    Ok(found.into_iter().map(CertificateDer::from).collect())
}

#[cfg_attr(not(feature = "keystores"), expect(unused_variables))]
fn certificates_in(
    bytes: &[u8],
    material: &Material,
    is_truststore: bool,
) -> Result<Vec<Vec<u8>>, String> {
    if is_store(bytes) {
        #[cfg(feature = "keystores")]
        return keystore::read(bytes, material.password.as_ref())
            .map(|store| store.certificates(is_truststore));
        #[cfg(not(feature = "keystores"))]
        return Err(NEEDS_FEATURE.into());
    }
    if chain::parse(bytes).is_some() {
        return Ok(vec![bytes.to_vec()]);
    }
    labelled(bytes, &["CERTIFICATE", "X509 CERTIFICATE"])
}

pub(super) fn revocation_lists(
    material: &Material,
) -> Result<Vec<CertificateRevocationListDer<'static>>, String> {
    let found = read(material, |bytes| labelled(bytes, &["X509 CRL"]))?;
    if found.is_empty() {
        return Err(format!("{material}: it holds no PEM revocation list"));
    }
    Ok(found.into_iter().map(Into::into).collect())
}

/// A store's key has the store's password unless it is given one of its own.
#[cfg_attr(not(feature = "keystores"), expect(unused_variables))]
pub(super) fn private_key(
    material: &Material,
    password: Option<&Secret>,
) -> Result<PrivateKeyDer<'static>, String> {
    let keys = read(material, |bytes| {
        if is_store(bytes) {
            #[cfg(feature = "keystores")]
            return keystore::read(bytes, material.password.as_ref())?
                .key(password.or(material.password.as_ref()));
            #[cfg(not(feature = "keystores"))]
            return Err(NEEDS_FEATURE.into());
        }
        let is_key = |section: &Section| section.label.ends_with("PRIVATE KEY");
        let Some(section) = pem::sections(bytes).into_iter().find(is_key) else {
            return Ok(None);
        };
        let der = section.der.ok_or(DAMAGED)?;
        if section.dek_info.is_none() && section.label != "ENCRYPTED PRIVATE KEY" {
            return Ok(Some(der));
        }
        #[cfg(feature = "keystores")]
        return encrypted_key::decrypt(&der, section.dek_info.as_deref(), password).map(Some);
        #[cfg(not(feature = "keystores"))]
        Err(NEEDS_FEATURE.into())
    })?;
    let key = keys.into_iter().find_map(|der| PrivateKeyDer::try_from(der).ok());
    key.ok_or_else(|| format!("{material}: it holds no private key"))
}

const DAMAGED: &str = "its PEM text is damaged";
#[cfg(not(feature = "keystores"))]
const NEEDS_FEATURE: &str = "JKS, PKCS#12 and encrypted keys need kajaq's `keystores` feature";

fn labelled(bytes: &[u8], labels: &[&str]) -> Result<Vec<Vec<u8>>, String> {
    let sections = pem::sections(bytes).into_iter();
    let wanted = sections.filter(|section| labels.contains(&&*section.label));
    wanted.map(|section| section.der.ok_or_else(|| DAMAGED.to_owned())).collect()
}

/// JKS and JCEKS have magic numbers. PKCS#12 is an ASN.1 sequence that starts with version 3.
fn is_store(bytes: &[u8]) -> bool {
    match bytes {
        [0xfe, 0xed, 0xfe, 0xed, ..] | [0xce, 0xce, 0xce, 0xce, ..] => true,
        [0x30, length, rest @ ..] => {
            let skipped = usize::from(length.saturating_sub(0x80));
            rest.get(skipped..).is_some_and(|content| content.starts_with(&[2, 1, 3]))
        }
        _ => false,
    }
}

/// The file, or the files of the directory.
pub(super) fn files(material: &Material) -> Vec<PathBuf> {
    let Source::Path(path) = &material.source else { return Vec::new() };
    let Ok(entries) = path.read_dir() else { return vec![path.clone()] };
    let mut files: Vec<_> =
        entries.flatten().map(|entry| entry.path()).filter(|file| file.is_file()).collect();
    files.sort();
    files
}

fn read<I: IntoIterator<Item = Vec<u8>>>(
    material: &Material,
    parse: impl Fn(&[u8]) -> Result<I, String>,
) -> Result<Vec<Vec<u8>>, String> {
    let located = |cause| format!("{material}: {cause}");
    let path = match &material.source {
        Source::Text(text) => {
            return parse(text.expose().as_bytes()).map(Vec::from_iter).map_err(located);
        }
        Source::Path(path) if path.to_string_lossy().contains("-----BEGIN") => {
            return Err(format!("{material} holds PEM text, and takes a path"));
        }
        Source::Path(path) => path,
    };
    let mut found = Vec::new();
    for file in files(material) {
        let bytes = read_file(&file).map_err(|cause| located(cause.to_string()))?;
        // A directory of CA certificates may hold a store for some other program.
        if file == *path || !is_store(&bytes) {
            found.extend(parse(&bytes).map_err(located)?);
        }
    }
    Ok(found)
}

fn read_file(path: &Path) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}
