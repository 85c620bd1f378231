//! OAUTHBEARER (RFC 7628), and where its tokens come from.

use std::sync::Arc;

use super::refused;
use crate::client::config::{Secret, Settings, TokenCallback, TokenKind};
use crate::client::{Error, SaslExchange, SaslFuture, SaslMechanism};
#[cfg(feature = "oidc")]
use crate::net::{http, oauth::Issuer};
use crate::text;

pub(super) struct OAuthBearer {
    source: Source,
    settings: Arc<Settings>,
}

enum Source {
    Callback(TokenCallback),
    Fixed,
    File(std::path::PathBuf),
    #[cfg(feature = "oidc")]
    Issuer(Box<Issuer>),
    #[cfg(feature = "oidc")]
    Unsecured,
    #[cfg(feature = "aws-msk-iam")]
    Aws(Box<super::aws::MskIam>),
}

impl OAuthBearer {
    pub(super) fn new(settings: &Arc<Settings>) -> Result<Self, Error> {
        let source = match settings.token_kind() {
            Some(TokenKind::Callback(callback)) => Source::Callback(callback),
            Some(TokenKind::Fixed) | None => Source::Fixed,
            Some(TokenKind::File(path)) => Source::File(path),
            #[cfg(feature = "oidc")]
            Some(TokenKind::Issuer) => Source::Issuer(Box::new(settings.issuer()?)),
            #[cfg(feature = "oidc")]
            Some(TokenKind::Unsecured) => Source::Unsecured,
            #[cfg(not(feature = "oidc"))]
            Some(TokenKind::Issuer | TokenKind::Unsecured) => {
                return Err(super::needs_feature("getting OAuth tokens", "oidc"));
            }
            #[cfg(feature = "aws-msk-iam")]
            Some(TokenKind::Aws) => Source::Aws(Box::new(super::aws::MskIam::new(settings))),
            #[cfg(not(feature = "aws-msk-iam"))]
            Some(TokenKind::Aws) => return Err(super::needs_feature("MSK IAM", "aws-msk-iam")),
        };
        Ok(Self { source, settings: Arc::clone(settings) })
    }

    #[cfg_attr(not(feature = "aws-msk-iam"), expect(unused_variables))]
    async fn token(&self, host: &str) -> Result<Secret, Error> {
        match &self.source {
            Source::Callback(callback) => callback.0().await.map(Secret::new).map_err(|cause| {
                refused(format_args!("the OAuth token callback failed: {cause}"))
                    .with_retriable(true)
            }),
            Source::Fixed => Ok(self.settings.credentials().token.unwrap_or(Secret::new(""))),
            Source::File(path) => text::read(path).map(Secret::new).map_err(|cause| {
                refused(format_args!("the token file {}: {cause}", path.display()))
            }),
            #[cfg(feature = "oidc")]
            Source::Issuer(issuer) => issuer.token().await.map_err(|error| {
                refused(&error).with_retriable(matches!(error, http::Error::Retriable(_)))
            }),
            #[cfg(feature = "oidc")]
            Source::Unsecured => Ok(super::unsecured::token(&self.settings)),
            #[cfg(feature = "aws-msk-iam")]
            Source::Aws(iam) => iam.token(host).await,
        }
    }

    async fn run(&self, mut broker: SaslExchange<'_>) -> Result<(), Error> {
        let token = self.token(broker.host()).await?;
        let token = token.expose().trim();
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(refused("the OAuth token is empty, or has spaces or control characters"));
        }
        let mut message = format!("n,,\x01auth=Bearer {token}\x01");
        for extension in self.settings.sasl_extensions() {
            message.extend([&extension, "\x01"]);
        }
        message.push('\x01');
        let response = broker.send(message).await?;
        if response.is_empty() {
            return Ok(());
        }
        #[cfg(feature = "oidc")]
        if let Source::Issuer(issuer) = &self.source {
            issuer.forget().await;
        }
        let reason = String::from_utf8_lossy(&response);
        Err(refused(format_args!("SASL OAUTHBEARER: the token was refused: {reason}")))
    }
}

impl SaslMechanism for OAuthBearer {
    fn name(&self) -> &str {
        "OAUTHBEARER"
    }

    fn authenticate<'a>(&'a self, broker: SaslExchange<'a>) -> SaslFuture<'a> {
        Box::pin(async { Ok(self.run(broker).await?) })
    }
}

#[cfg(test)]
#[tokio::test]
async fn a_token_file_may_come_from_windows() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("token");
    let wide = "\u{feff}a.b.c".encode_utf16().flat_map(u16::to_le_bytes);
    std::fs::write(&path, Vec::from_iter(wide)).unwrap();
    let settings = Arc::new(Settings::default());
    let mechanism = OAuthBearer { source: Source::File(path), settings };
    assert_eq!(mechanism.token("broker").await.unwrap().expose(), "a.b.c");
}
