//! Client configuration.

mod credentials;
mod error;
pub(crate) mod file;
mod foreign;
mod jaas;
mod oauth;
mod parsers;
mod partitioner;
mod property;
mod providers;
#[cfg(test)]
mod reference;
mod rules;
mod table;
#[cfg(test)]
mod tests;
mod tls;
mod token;
mod typed;
mod values;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use error::PropertyError;
pub(crate) use jaas::Jaas;
pub(crate) use oauth::TokenKind;
pub(crate) use table::Settings;
pub(crate) use token::TokenCallback;
#[cfg(feature = "oidc")]
pub(crate) use values::CredentialsSource;
pub use values::{Acks, Compression, Login, OffsetReset};
pub(crate) use values::{
    Address, AddressFamily, Assignor, GroupProtocol, LoginHandler, Mechanism, Partitioner, Secret,
};

use self::credentials::CredentialsFile;
use self::partitioner::CustomPartitioner;
use super::{Error, ErrorKind, SaslMechanism};

/// How a producer, consumer or admin client connects and behaves.
///
/// The common settings have typed methods, whose values are checked on connecting. [`set`] reaches
/// every setting by its librdkafka or Java name. `Debug` hides secrets.
///
/// ```
/// # use kajaq::client::{Compression, Config};
/// let config = Config::new("localhost:9092")
///     .compression(Compression::Lz4)
///     .set("batch.num.messages", "5000")?;
/// # Ok::<(), kajaq::client::Error>(())
/// ```
///
/// [`set`]: Config::set
#[derive(Clone, Debug, Default)]
pub struct Config {
    pub(super) settings: Settings,
    /// The first value that a typed method could not take.
    deferred_error: Option<Error>,
    /// The properties that were set rather than left at their defaults, by librdkafka's names.
    given: Vec<&'static str>,
}

/// Settings that no property names.
#[derive(Clone, Debug, Default)]
pub(crate) struct Extras {
    pub(crate) token_callback: Option<TokenCallback>,
    pub(crate) partitioner: Option<CustomPartitioner>,
    pub(crate) sasl: Option<Arc<dyn SaslMechanism>>,
    /// `sasl.jaas.config`, less its user name and password.
    pub(crate) jaas: Jaas,
    pub(crate) credentials_file: Option<CredentialsFile>,
    /// The paths that were given under Java's names, which errors then use.
    pub(crate) truststore: Option<PathBuf>,
    pub(crate) keystore: Option<PathBuf>,
    /// Lets a transaction commit although a record of it was refused for its size or content,
    /// for a caller that deals with each such record itself.
    pub(crate) tolerate_refusals: bool,
    /// Whether `max.partition.fetch.bytes` was left alone, so that a fetch may ask for more.
    pub(crate) may_widen_fetches: bool,
}

impl Config {
    /// The defaults, with `bootstrap.servers` set to `brokers`: `HOST:PORT[,…]`.
    pub fn new(brokers: &str) -> Self {
        Self::default().checked_later("bootstrap.servers", brokers)
    }

    /// Sets a property. An unknown name is an error that suggests the nearest one.
    pub fn set(mut self, name: &str, value: &str) -> Result<Self, Error> {
        self.apply(name, value)?;
        Ok(self)
    }

    /// Sets the properties in a file for Java's client or librdkafka. This reads it with blocking I/O.
    ///
    /// A SASL password or token in it is read again for each authentication, so it can be rotated.
    pub fn load(mut self, path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let lines = file::read(path)?;
        for line in &lines {
            self.apply(&line.name, &line.value).map_err(|error| {
                Error::from(error).context(format_args!("{}: line {}", path.display(), line.number))
            })?;
        }
        self.follow_credentials(path, &lines);
        Ok(self)
    }

    /// Has the credentials among `lines` read again from `path` for each authentication.
    pub(crate) fn follow_credentials(&mut self, path: &Path, lines: &[file::Line]) {
        if let Some(file) = CredentialsFile::new(path, lines) {
            self.settings.extras.credentials_file = Some(file);
        }
    }

    pub(crate) fn apply(&mut self, name: &str, value: &str) -> Result<(), PropertyError> {
        if let Some(foreign) = property::find_foreign(name) {
            return foreign.apply(name, value);
        }
        let property = property::find(name)?;
        (property.apply)(&mut self.settings, value).map_err(|allowed| {
            // An address may have been pasted with a password in it.
            let secret =
                ["sasl.", "auth.", "password", "key"].iter().any(|part| name.contains(part))
                    || value.contains('@')
                    || value.len() > 200;
            let shown = if secret { "this value".to_owned() } else { format!("{value:?}") };
            PropertyError::bad_value(name, &shown, &allowed)
        })?;
        self.given.push(property.names[0]);
        Ok(())
    }

    /// Whether the property was set, under `name` or an alias.
    pub(crate) fn is_set(&self, name: &str) -> bool {
        property::find(name).is_ok_and(|property| self.given.contains(&property.names[0]))
    }

    /// The settings, once they are known not to contradict each other.
    pub(crate) fn resolve(&self) -> Result<Arc<Settings>, Error> {
        if let Some(error) = &self.deferred_error {
            return Err(error.clone());
        }
        let mut settings = self.settings.clone();
        settings.infer(self.is_set("security.protocol"));
        settings.extras.may_widen_fetches = !self.is_set("max.partition.fetch.bytes");
        match settings.contradiction() {
            Some(message) => Err(Error::new(ErrorKind::Config, message)),
            None => Ok(Arc::new(settings)),
        }
    }

    pub(super) fn checked_later(mut self, name: &str, value: &str) -> Self {
        self.apply_or_defer(name, value);
        self
    }

    fn apply_or_defer(&mut self, name: &str, value: &str) {
        if let Err(error) = self.apply(name, value) {
            self.deferred_error.get_or_insert(error.into());
        }
    }
}

/// Sets each property in turn. A bad name or value fails the connection.
impl<K: AsRef<str>, V: AsRef<str>> Extend<(K, V)> for Config {
    fn extend<I: IntoIterator<Item = (K, V)>>(&mut self, properties: I) {
        for (name, value) in properties {
            self.apply_or_defer(name.as_ref(), value.as_ref());
        }
    }
}

/// The defaults, with these properties. A bad name or value fails the connection.
impl<K: AsRef<str>, V: AsRef<str>> FromIterator<(K, V)> for Config {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(properties: I) -> Self {
        let mut config = Self::default();
        config.extend(properties);
        config
    }
}
