//! The built-in SASL mechanisms.

#[cfg(feature = "aws-msk-iam")]
mod aws;
#[cfg(feature = "kerberos")]
mod kerberos;
mod oauthbearer;
mod password;
mod scram;
#[cfg(feature = "oidc")]
mod unsecured;

use std::sync::Arc;

use self::oauthbearer::OAuthBearer;
use self::password::Password;
use crate::client::config::{Mechanism, Settings};
use crate::client::{Error, ErrorKind, SaslMechanism};

/// The mechanism that the settings ask for. It contacts nobody yet.
pub(crate) fn mechanism(settings: &Arc<Settings>) -> Result<Option<Arc<dyn SaslMechanism>>, Error> {
    Ok(match settings.mechanism {
        None => None,
        Some(Mechanism::Custom) => settings.extras.sasl.clone(),
        Some(Mechanism::Login(login)) => Some(Arc::new(Password::new(login, settings))),
        Some(Mechanism::OAuthBearer) => Some(Arc::new(OAuthBearer::new(settings)?)),
        #[cfg(feature = "kerberos")]
        Some(Mechanism::Gssapi) => Some(Arc::new(kerberos::Gssapi::new(settings))),
        #[cfg(not(feature = "kerberos"))]
        Some(Mechanism::Gssapi) => return Err(needs_feature("GSSAPI", "kerberos")),
        #[cfg(feature = "aws-msk-iam")]
        Some(Mechanism::AwsMskIam) => Some(Arc::new(aws::MskIam::new(settings))),
        #[cfg(not(feature = "aws-msk-iam"))]
        Some(Mechanism::AwsMskIam) => return Err(needs_feature("MSK IAM", "aws-msk-iam")),
    })
}

#[cfg(not(all(feature = "aws-msk-iam", feature = "kerberos", feature = "oidc")))]
fn needs_feature(what: &str, feature: &str) -> Error {
    let message = format!("{what} needs kajaq's `{feature}` feature, which the static binary has");
    Error::new(ErrorKind::Config, message)
}

fn refused(message: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Authentication, message)
}
