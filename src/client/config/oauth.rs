//! What the OAUTHBEARER properties of both clients come to.

use std::path::PathBuf;

use super::{LoginHandler, Settings, TokenCallback};
#[cfg(feature = "oidc")]
use {
    super::Secret,
    crate::client::{Error, ErrorKind},
    crate::net::oauth::{AssertionSource, Grant, Issuer},
    crate::net::{Material, TlsOptions, http},
};

/// Where tokens come from.
pub(crate) enum TokenKind {
    Callback(TokenCallback),
    Fixed,
    File(PathBuf),
    Issuer,
    Unsecured,
    Aws,
}

impl Settings {
    pub(crate) fn token_kind(&self) -> Option<TokenKind> {
        let handlers = [self.login_handler, self.client_handler];
        Some(if let Some(callback) = &self.extras.token_callback {
            TokenKind::Callback(callback.clone())
        } else if self.oauth_token.is_some() {
            TokenKind::Fixed
        } else if handlers.contains(&Some(LoginHandler::Aws)) {
            TokenKind::Aws
        } else if let Some(url) = &self.token_url {
            let file = url
                .expose()
                .strip_prefix("file:")
                .map(|path| path.strip_prefix("//").unwrap_or(path));
            file.map_or(TokenKind::Issuer, |path| TokenKind::File(path.into()))
        } else if self.unsecured_jwt
            || self.extras.jaas.with_prefix("unsecuredLogin").next().is_some()
        {
            TokenKind::Unsecured
        } else {
            return None;
        })
    }

    /// The pairs of `sasl.oauthbearer.config`.
    pub(crate) fn oauth_config(&self) -> impl Iterator<Item = (&str, &str)> {
        let words = self.oauth_config.iter().flat_map(|text| text.expose().split_whitespace());
        words.filter_map(|word| word.split_once('='))
    }

    /// The SASL extensions, each as `name=value`, from the four places that can hold them.
    pub(crate) fn sasl_extensions(&self) -> Vec<String> {
        let jaas = &self.extras.jaas;
        let librdkafka = self
            .oauth_config()
            .filter_map(|(name, value)| Some((name.strip_prefix("extension_")?, value)));
        let pairs = jaas
            .with_prefix("extension_")
            .chain(jaas.with_prefix("unsecuredLoginExtension_"))
            .chain(librdkafka);
        self.oauth_extensions
            .iter()
            .cloned()
            .chain(pairs.map(|(name, value)| format!("{name}={value}")))
            .collect()
    }
}

#[cfg(feature = "oidc")]
impl Settings {
    /// The issuer of `sasl.oauthbearer.token.endpoint.url`.
    pub(crate) fn issuer(&self) -> Result<Issuer, Error> {
        let (tls, scope) = (self.issuer_tls(), self.scope());
        // A silent issuer is named before the connection's own timeout can blame the broker.
        let options =
            http::Options { tls, timeout: self.connect_timeout.mul_f64(0.7), ..Default::default() };
        let url = self.token_url.as_ref().map_or("", Secret::expose);
        let issuer = Issuer::new(url, self.grant()?, scope, options).map_err(|problem| {
            misconfigured(format_args!("sasl.oauthbearer.token.endpoint.url {problem}"))
        })?;
        Ok(issuer.with_refresh_factor(self.refresh_factor))
    }

    pub(super) fn issuer_tls(&self) -> TlsOptions {
        let jaas = &self.extras.jaas;
        let truststore = jaas.get("ssl.truststore.location").map(|path| {
            Material::file("the JAAS option ssl.truststore.location", path)
                .with_password(jaas.get("ssl.truststore.password").map(Secret::new))
        });
        let text = self
            .https_ca_pem
            .clone()
            .or_else(|| jaas.get("ssl.truststore.certificates").map(Secret::new));
        let file = self.https_ca_location.as_ref().filter(|path| *path != "probe");
        let ca = text.map(|text| Material::text("https.ca.pem", text));
        let ca = ca.or_else(|| Some(Material::file("https.ca.location", file?))).or(truststore);
        let keystore = jaas.get("ssl.keystore.location").map(|path| {
            Material::file("the JAAS option ssl.keystore.location", path)
                .with_password(jaas.get("ssl.keystore.password").map(Secret::new))
        });
        let key_password = jaas.get("ssl.key.password").map(Secret::new);
        let pem = |name: &'static str| Some(Material::text(name, Secret::new(jaas.get(name)?)));
        TlsOptions {
            ca,
            certificate: pem("ssl.keystore.certificate.chain").or_else(|| keystore.clone()),
            key: pem("ssl.keystore.key").or(keystore),
            key_password,
            ..Default::default()
        }
    }

    /// The scope as the issuer is to read it. For client credentials, librdkafka and Java 4.1 put
    /// the text into the form as it is, so a file for them may hold it URL-encoded.
    pub(super) fn scope(&self) -> Option<String> {
        let text = self.oauth_scope.as_deref().or(self.extras.jaas.get("scope"));
        let text = text.map(str::trim).filter(|text| !text.is_empty())?;
        if self.encode_credentials || self.jwt_bearer {
            return Some(text.to_owned());
        }
        let text = text.replace('+', " ");
        Some(percent_encoding::percent_decode_str(&text).decode_utf8_lossy().into_owned())
    }

    fn grant(&self) -> Result<Grant, Error> {
        let jaas = &self.extras.jaas;
        let id = self.oauth_client_id.as_deref().or(jaas.get("clientId"));
        let secret =
            self.oauth_client_secret.as_ref().map(Secret::expose).or(jaas.get("clientSecret"));
        let encode = |text: &str| match self.encode_credentials {
            true => form_urlencoded::byte_serialize(text.trim().as_bytes()).collect(),
            false => text.trim().to_owned(),
        };
        match (self.assertion(), id.zip(secret)) {
            (Some(assertion), _) if self.jwt_bearer => Ok(Grant::JwtBearer(assertion)),
            (Some(assertion), _) => {
                Ok(Grant::ClientAssertion { id: id.map(str::to_owned), assertion })
            }
            (None, _) if self.jwt_bearer => Err(misconfigured(
                "the jwt-bearer grant needs sasl.oauthbearer.assertion.file or .assertion.private.key.file",
            )),
            (None, Some((id, secret))) => {
                Ok(Grant::ClientSecret { id: encode(id), secret: Secret::new(encode(secret)) })
            }
            (None, None) => Err(misconfigured(
                "sasl.oauthbearer.token.endpoint.url needs sasl.oauthbearer.client.id and .client.secret",
            )),
        }
    }

    fn assertion(&self) -> Option<AssertionSource> {
        #[cfg(feature = "tls")]
        if self.assertion_file.is_none() {
            let text = self
                .assertion_key_pem
                .clone()
                .map(|text| Material::text("the assertion's key", text));
            let claims = [
                ("aud", &self.assertion_audience),
                ("iss", &self.assertion_issuer),
                ("sub", &self.assertion_subject),
            ];
            return Some(AssertionSource::Signed(Box::new(crate::net::oauth::Assertion {
                key: text.or_else(|| {
                    Some(Material::file("the assertion's key", self.assertion_key_file.as_ref()?))
                })?,
                key_password: self.assertion_key_password.clone(),
                template: self.assertion_template.clone(),
                claims: claims
                    .into_iter()
                    .filter_map(|(name, value)| Some((name, value.clone()?)))
                    .collect(),
                lifetime: self.assertion_lifetime,
                backdating: self.assertion_backdating,
                has_id: self.assertion_has_id,
            })));
        }
        self.assertion_file.clone().map(AssertionSource::File)
    }
}

#[cfg(feature = "oidc")]
fn misconfigured(message: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Config, message)
}

/// Whether RFC 7628 allows an extension.
pub(super) fn is_extension(text: &str) -> bool {
    text.split_once('=').is_some_and(|(name, value)| {
        let is_name = !name.is_empty()
            && name != "auth"
            && name.bytes().all(|byte| byte.is_ascii_alphabetic());
        is_name && !value.contains(char::is_control)
    })
}
