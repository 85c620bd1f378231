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
    pub(crate) skip_hostname_check: bool,
}

/// Certificates or a key. `Display` names the setting and the file.
#[derive(Clone, Debug)]
pub(crate) struct Material {
    /// The setting that gave it.
    pub(crate) setting: &'static str,
    pub(crate) source: Source,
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
