//! SCRAM users.

use std::ops::RangeInclusive;

use kajaq_protocol::ErrorCode;
use kajaq_protocol::messages::alter_user_scram_credentials::{
    AlterUserScramCredentialsRequest, ScramCredentialDeletion, ScramCredentialUpsertion,
};
use kajaq_protocol::messages::describe_user_scram_credentials::DescribeUserScramCredentialsRequest;
use sha2::{Sha256, Sha512};

use super::{Admin, check, only};
use crate::client::{Error, ErrorKind};

/// What Kafka accepts.
const ITERATIONS: RangeInclusive<u32> = 4096..=16384;

/// A SCRAM mechanism. A user has a credential for each one that it may log in with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum ScramMechanism {
    /// `SCRAM-SHA-256`.
    Sha256,
    /// `SCRAM-SHA-512`.
    Sha512,
}

impl ScramMechanism {
    fn code(self) -> i8 {
        match self {
            Self::Sha256 => 1,
            Self::Sha512 => 2,
        }
    }

    fn salted(self, password: &str, salt: &[u8], iterations: u32) -> Vec<u8> {
        let password = password.as_bytes();
        match self {
            Self::Sha256 => {
                pbkdf2::pbkdf2_hmac_array::<Sha256, 32>(password, salt, iterations).into()
            }
            Self::Sha512 => {
                pbkdf2::pbkdf2_hmac_array::<Sha512, 64>(password, salt, iterations).into()
            }
        }
    }
}

/// What a broker tells of a user's credential.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct ScramCredential {
    /// The user's name.
    pub user: String,
    /// The mechanism.
    pub mechanism: ScramMechanism,
    /// How many times the password was hashed.
    pub iterations: u32,
}

impl Admin {
    /// Lists every user's credentials for the mechanisms that this client knows, in order.
    pub async fn list_scram_credentials(&self) -> Result<Vec<ScramCredential>, Error> {
        let what = "listing SCRAM credentials";
        let attempt = || async {
            let request = DescribeUserScramCredentialsRequest::default();
            let response = self.cluster.any().await?.call(&request).await?;
            check(response.error_code, response.error_message.as_deref(), what)?;
            let mut credentials = Vec::new();
            // A user may be deleted while the list is made.
            for user in
                response.results.iter().filter(|it| it.error_code != ErrorCode::RESOURCE_NOT_FOUND)
            {
                check(
                    user.error_code,
                    user.error_message.as_deref(),
                    format_args!("{what} of {:?}", user.user),
                )?;
                credentials.extend(user.credential_infos.iter().filter_map(|info| {
                    let mut known = [ScramMechanism::Sha256, ScramMechanism::Sha512].into_iter();
                    let mechanism = known.find(|known| known.code() == info.mechanism)?;
                    Some(ScramCredential {
                        user: user.user.clone(),
                        mechanism,
                        iterations: info.iterations as u32,
                    })
                }));
            }
            credentials.sort();
            Ok(credentials)
        };
        self.cluster.retry(attempt).await
    }

    /// Adds or replaces a user's credential. `iterations` is from 4096 to 16384.
    ///
    /// The password itself is not sent, but what is sent is enough to log in with: use TLS.
    pub async fn set_scram_credential(
        &self,
        user: &str,
        mechanism: ScramMechanism,
        password: &str,
        iterations: u32,
    ) -> Result<(), Error> {
        let what = format!("setting a SCRAM credential of {user:?}");
        let refuse = |why: String| Error::new(ErrorKind::Usage, why).context(&what);
        if password.is_empty() || !ITERATIONS.contains(&iterations) {
            return Err(refuse(format!("it needs a password, and iterations in {ITERATIONS:?}")));
        }
        let mut salt = vec![0; 32];
        getrandom::fill(&mut salt)
            .map_err(|cause| refuse(format!("the salt needs random numbers: {cause}")))?;
        let upsertions = vec![ScramCredentialUpsertion {
            name: user.to_owned(),
            mechanism: mechanism.code(),
            iterations: iterations as i32,
            salted_password: mechanism.salted(password, &salt, iterations).into(),
            salt: salt.into(),
        }];
        let request = AlterUserScramCredentialsRequest { upsertions, deletions: Vec::new() };
        self.cluster.retry(|| self.alter_scram(&request, &what)).await
    }

    /// Removes a user's credential. One that does not exist is an error.
    pub async fn delete_scram_credential(
        &self,
        user: &str,
        mechanism: ScramMechanism,
    ) -> Result<(), Error> {
        let what = format!("deleting a SCRAM credential of {user:?}");
        let deletions =
            vec![ScramCredentialDeletion { name: user.to_owned(), mechanism: mechanism.code() }];
        let request = AlterUserScramCredentialsRequest { deletions, upsertions: Vec::new() };
        self.delete(|| self.alter_scram(&request, &what)).await
    }

    async fn alter_scram(
        &self,
        request: &AlterUserScramCredentialsRequest,
        what: &str,
    ) -> Result<(), Error> {
        let result = only(self.call_controller(request).await?.results, what)?;
        check(result.error_code, result.error_message.as_deref(), what)
    }
}
