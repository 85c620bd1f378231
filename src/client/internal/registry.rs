//! The schema registry that a configuration's properties name.

use crate::client::config::{CredentialsSource, Secret, TokenKind};
use crate::client::{Config, Error, ErrorKind};
use crate::net::oauth::{Grant, Issuer};
use crate::net::{Material, TlsOptions, http};

pub(crate) struct RegistryProperties {
    /// With commas between them. They may hold credentials.
    pub(crate) urls: Secret,
    pub(crate) options: http::Options,
    pub(crate) authentication: Option<RegistryAuthentication>,
    pub(crate) headers: Vec<(&'static str, String)>,
}

pub(crate) enum RegistryAuthentication {
    Basic(String, Secret),
    Token(Secret),
    Issuer(Box<Issuer>),
}

impl Config {
    /// `schema.registry.url` and the properties that go with it, if it is set.
    pub(crate) fn schema_registry(&self) -> Result<Option<RegistryProperties>, Error> {
        let settings = &self.settings;
        let Some(urls) = settings.registry_url.clone() else { return Ok(None) };
        let store = |setting, path: &Option<_>, password: &Option<Secret>| {
            Some(
                Material::file(setting, Option::<std::path::PathBuf>::clone(path)?)
                    .with_password(password.clone()),
            )
        };
        let keystore = store(
            "schema.registry.ssl.keystore.location",
            &settings.registry_keystore,
            &settings.registry_keystore_password,
        );
        let tls = TlsOptions {
            ca: store(
                "schema.registry.ssl.truststore.location",
                &settings.registry_truststore,
                &settings.registry_truststore_password,
            ),
            certificate: keystore.clone(),
            key: keystore,
            key_password: settings.registry_key_password.clone(),
            skip_hostname_check: !settings.registry_checks_hostname,
            ..Default::default()
        };
        let proxy = settings.registry_proxy_host.as_ref().map(|host| {
            http::parse_url(&format!("http://{host}:{}", settings.registry_proxy_port))
                .map_err(|_| misconfigured("proxy.host is not a host name"))
        });
        let options = http::Options { tls, proxy: proxy.transpose()?, ..Default::default() };
        let headers = [
            ("target-sr-cluster", &settings.registry_cluster),
            ("confluent-identity-pool-id", &settings.registry_pool),
        ];
        Ok(Some(RegistryProperties {
            urls,
            authentication: self.registry_authentication(&options)?,
            options,
            headers: headers
                .into_iter()
                .filter_map(|(name, value)| Some((name, value.clone()?)))
                .collect(),
        }))
    }

    fn registry_authentication(
        &self,
        options: &http::Options,
    ) -> Result<Option<RegistryAuthentication>, Error> {
        use RegistryAuthentication::{Basic, Token};
        let settings = &self.settings;
        let issued = |issuer| Ok(Some(RegistryAuthentication::Issuer(Box::new(issuer))));
        if settings.registry_token_source == CredentialsSource::Sasl {
            return match (settings.token_kind(), &settings.oauth_token) {
                (Some(TokenKind::Issuer), _) => issued(settings.issuer()?),
                (_, Some(token)) => Ok(Some(Token(token.clone()))),
                _ => Err(misconfigured(
                    "SASL_OAUTHBEARER_INHERIT needs sasl.oauthbearer.token.endpoint.url",
                )),
            };
        }
        if let Some(url) = &settings.registry_token_url {
            let client =
                settings.registry_client_id.clone().zip(settings.registry_client_secret.clone());
            let needs = "bearer.auth.issuer.endpoint.url needs bearer.auth.client.id and bearer.auth.client.secret";
            let (id, secret) = client.ok_or_else(|| misconfigured(needs))?;
            let (grant, scope) =
                (Grant::ClientSecret { id, secret }, settings.registry_scope.clone());
            return Issuer::new(url.expose(), grant, scope, options.clone())
                .map_err(|problem| {
                    misconfigured(format_args!("bearer.auth.issuer.endpoint.url {problem}"))
                })
                .and_then(issued);
        }
        if let Some(token) = &settings.registry_token {
            return Ok(Some(Token(token.clone())));
        }
        if settings.registry_login_source == CredentialsSource::Sasl {
            let login = settings.username.clone().zip(settings.password.clone());
            let (user, password) = login
                .ok_or_else(|| misconfigured("SASL_INHERIT needs a SASL user name and password"))?;
            return Ok(Some(Basic(user, password)));
        }
        let login =
            settings.registry_login.as_ref().and_then(|login| login.expose().split_once(':'));
        Ok(login.map(|(user, password)| Basic(user.to_owned(), Secret::new(password))))
    }
}

fn misconfigured(message: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Config, message)
}
