//! Where certificates and keys come from. It is plain data, which builds without TLS have too.

use std::fmt;
use std::path::PathBuf;

use crate::secret::Secret;

/// By default: the system's CA certificates, the host name checked, and no client certificate.
#[derive(Clone, Debug, Default)]
pub(crate) struct TlsOptions {
    pub(crate) ca: Option<Material>,
    pub(crate) certificate: Option<Material>,
    pub(crate) key: Option<Material>,
    /// Certificate revocation lists.
    pub(crate) crl: Option<Material>,
    pub(crate) skip_hostname_check: bool,
    /// Unset, both are allowed.
    pub(crate) only_version: Option<TlsVersion>,
    /// IANA's names or OpenSSL's. Empty allows all.
    pub(crate) cipher_suites: Vec<String>,
    pub(crate) key_password: Option<Secret>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TlsVersion {
    V1_2,
    V1_3,
}

/// Certificates or a key. `Display` names the setting and the file.
#[derive(Clone, Debug)]
pub(crate) struct Material {
    /// The setting that gave it.
    pub(crate) setting: &'static str,
    pub(crate) source: Source,
    /// The password of a JKS or PKCS#12 store.
    pub(crate) password: Option<Secret>,
}

impl Material {
    pub(crate) fn file(setting: &'static str, path: impl Into<PathBuf>) -> Self {
        Self { setting, source: Source::Path(path.into()), password: None }
    }

    pub(crate) fn text(setting: &'static str, text: Secret) -> Self {
        Self { setting, source: Source::Text(text), password: None }
    }

    pub(crate) fn with_password(self, password: Option<Secret>) -> Self {
        Self { password, ..self }
    }

    /// Fails if its file is missing or may not be read. A pipe is left unopened, for its one reader.
    #[cfg(feature = "pipeline")]
    pub(crate) fn check_access(&self) -> std::io::Result<()> {
        if let Source::Path(path) = &self.source
            && path.metadata()?.is_file()
        {
            std::fs::File::open(path)?;
        }
        Ok(())
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Source {
    /// A file, or a directory of them.
    Path(PathBuf),
    Text(Secret),
}

impl fmt::Display for Material {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.source {
            // A key may have been pasted in place of its path.
            Source::Path(path) if !path.to_string_lossy().contains("-----BEGIN") => {
                write!(formatter, "{} {}", self.setting, path.display())
            }
            _ => formatter.write_str(self.setting),
        }
    }
}
