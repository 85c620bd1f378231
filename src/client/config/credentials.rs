//! SASL credentials that are read again from their properties file, so that they can be rotated.

use std::path::{Path, PathBuf};

use super::file::{self, Line};
use super::{Secret, Settings, property};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Credentials {
    pub(crate) username: Option<String>,
    pub(crate) password: Option<Secret>,
    pub(crate) token: Option<Secret>,
}

/// A properties file, and the credentials that it held when it was loaded.
#[derive(Clone, Debug)]
pub(crate) struct CredentialsFile {
    path: PathBuf,
    loaded: Credentials,
}

impl CredentialsFile {
    /// `None` if the file has no credentials, or is a pipe, which cannot be read twice.
    pub(super) fn new(path: &Path, lines: &[Line]) -> Option<Self> {
        let (path, loaded) = (std::path::absolute(path).ok()?, Credentials::among(lines));
        (path.is_file() && loaded != Credentials::default()).then_some(Self { path, loaded })
    }
}

impl Credentials {
    fn of(settings: &Settings) -> Self {
        let Settings { username, password, oauth_token, .. } = settings;
        Self { username: username.clone(), password: password.clone(), token: oauth_token.clone() }
    }

    fn among(lines: &[Line]) -> Self {
        let names =
            ["sasl.username", "sasl.password", "sasl.jaas.config", "sasl.oauthbearer.token"];
        let mut settings = Settings::default();
        for line in lines.iter().filter(|line| names.contains(&&*line.name)) {
            // A value that cannot be read leaves the loaded one in use.
            let _ = property::find(&line.name)
                .map(|property| (property.apply)(&mut settings, &line.value));
        }
        Self::of(&settings)
    }
}

impl Settings {
    /// The credentials as they are now. What was set over the file's value stays.
    pub(crate) fn credentials(&self) -> Credentials {
        fn renewed<T: PartialEq>(set: Option<T>, loaded: &Option<T>, now: Option<T>) -> Option<T> {
            if set == *loaded { now.or(set) } else { set }
        }
        let set = Credentials::of(self);
        let Some(CredentialsFile { path, loaded }) = &self.extras.credentials_file else {
            return set;
        };
        let now = Credentials::among(&file::read(path).unwrap_or_default());
        Credentials {
            username: renewed(set.username, &loaded.username, now.username),
            password: renewed(set.password, &loaded.password, now.password),
            token: renewed(set.token, &loaded.token, now.token),
        }
    }
}
