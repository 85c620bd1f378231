//! Picking up renewed certificates.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use rustls::ClientConfig;

use super::{client_config, material};
use crate::net::TlsOptions;

/// A TLS configuration that is read again when one of its files has changed.
pub(crate) struct Reloader {
    options: TlsOptions,
    loaded: Mutex<Option<Loaded>>,
}

struct Loaded {
    config: Arc<ClientConfig>,
    versions: Vec<FileVersion>,
}

type FileVersion = Option<(SystemTime, u64)>;

impl Reloader {
    /// Reads nothing yet.
    pub(crate) fn new(options: TlsOptions) -> Self {
        Self { options, loaded: Mutex::default() }
    }

    /// Fails only if it has never succeeded: a renewal may be caught between two of its files.
    pub(crate) fn config(&self) -> Result<Arc<ClientConfig>, String> {
        let versions = self.versions();
        let mut loaded = self.loaded();
        let config = match loaded.as_ref() {
            Some(old) if old.versions == versions => return Ok(Arc::clone(&old.config)),
            Some(old) => client_config(&self.options).map(Arc::new).unwrap_or_else(|cause| {
                tracing::warn!("keeping the previous TLS certificates: {cause}");
                Arc::clone(&old.config)
            }),
            None => Arc::new(client_config(&self.options)?),
        };
        *loaded = Some(Loaded { config: Arc::clone(&config), versions });
        Ok(config)
    }

    #[cfg(feature = "http")]
    pub(in crate::net) fn is_stale(&self) -> bool {
        self.loaded().as_ref().is_none_or(|loaded| loaded.versions != self.versions())
    }

    fn versions(&self) -> Vec<FileVersion> {
        let TlsOptions { ca, certificate, key, crl, .. } = &self.options;
        let files = [ca, certificate, key, crl].into_iter().flatten().flat_map(material::files);
        files
            .map(|file| {
                // A pipe cannot be read twice.
                let metadata = file.metadata().ok().filter(|metadata| metadata.is_file())?;
                Some((metadata.modified().ok()?, metadata.len()))
            })
            .collect()
    }

    fn loaded(&self) -> MutexGuard<'_, Option<Loaded>> {
        self.loaded.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
