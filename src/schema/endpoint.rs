//! Where a schema registry is, and how to authenticate to it.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::client::Config;
use crate::client::internal::RegistryAuthentication;
use crate::net::http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use crate::net::http::{self, Client, Method, Request, Response, Url};
use crate::net::oauth::Issuer;
use crate::net::{Material, TlsOptions};

const MEDIA_TYPE: &str = "application/vnd.schemaregistry.v1+json";
const ACCEPTED: &str = "application/vnd.schemaregistry.v1+json, application/json";
const BAD_TOKEN: &str = "the bearer token has control characters";

/// `Display` gives the URL in use, without credentials.
#[derive(Clone)]
pub(crate) struct Endpoint {
    /// Never empty.
    servers: Vec<Server>,
    /// Moves on when a server fails.
    turn: Arc<AtomicUsize>,
    headers: HeaderMap,
    issuer: Option<Arc<Issuer>>,
}

#[derive(Clone)]
struct Server {
    url: Url,
    authorization: Option<HeaderValue>,
    client: Client,
}

impl Endpoint {
    /// Reads `url`, which may hold a user and password. The error continues a sentence about it.
    pub(crate) fn new(url: &str, options: http::Options) -> Result<Self, &'static str> {
        Self::among([url], &options)
    }

    /// For a command line or a program. `authorities` is a PEM file of certificates to trust.
    pub(crate) fn from_url(url: &str, authorities: Option<&Path>) -> Result<Self, String> {
        let ca = authorities.map(|path| Material::file("the registry's CA file", path));
        // Fetches may run on different runtimes, which a pooled connection would not outlive.
        let tls = TlsOptions { ca, ..Default::default() };
        let options = http::Options { tls, reuse_connections: false, ..Default::default() };
        Self::new(url, options).map_err(|problem| format!("the registry's address {problem}"))
    }

    /// The registry of `schema.registry.url`, if that is set.
    pub(crate) fn from_properties(
        config: &Config,
        reuse_connections: bool,
    ) -> Result<Option<Self>, String> {
        let Some(properties) = config.schema_registry().map_err(|error| error.to_string())? else {
            return Ok(None);
        };
        let options = http::Options { reuse_connections, ..properties.options };
        let mut endpoint =
            Self::among(properties.urls.expose().split(',').map(str::trim), &options)
                .map_err(|problem| format!("schema.registry.url {problem}"))?;
        for (name, value) in properties.headers {
            let value =
                value.parse().map_err(|_| format!("the header {name} has control characters"))?;
            endpoint.headers.insert(name, value);
        }
        Ok(Some(match properties.authentication {
            Some(RegistryAuthentication::Basic(user, password)) => {
                endpoint.login(&user, password.expose())
            }
            Some(RegistryAuthentication::Token(token)) => endpoint.bearer(token.expose())?,
            Some(RegistryAuthentication::Issuer(issuer)) => {
                Self { issuer: Some(issuer.into()), ..endpoint }
            }
            None => endpoint,
        }))
    }

    fn among<'a>(
        urls: impl IntoIterator<Item = &'a str>,
        options: &http::Options,
    ) -> Result<Self, &'static str> {
        let server = |url| {
            let mut url = http::parse_url(url)?;
            if url.query().is_some() {
                return Err("is not a URL such as http://localhost:8081");
            }
            url.set_fragment(None);
            let authorization = http::take_credentials(&mut url);
            Ok(Server { client: Client::new(&url, options.clone()), url, authorization })
        };
        let headers = [(ACCEPT, ACCEPTED), (CONTENT_TYPE, MEDIA_TYPE)];
        Ok(Self {
            servers: urls.into_iter().map(server).collect::<Result<_, _>>()?,
            turn: Arc::default(),
            headers: headers
                .into_iter()
                .map(|(name, value)| (name, HeaderValue::from_static(value)))
                .collect(),
            issuer: None,
        })
    }

    /// Uses basic authentication.
    pub(crate) fn login(mut self, user: &str, password: &str) -> Self {
        self.headers.insert(AUTHORIZATION, http::basic_auth(user, password));
        self
    }

    /// Uses a fixed bearer token.
    pub(crate) fn bearer(mut self, token: &str) -> Result<Self, &'static str> {
        self.headers.insert(AUTHORIZATION, bearer_header(token)?);
        Ok(self)
    }

    pub(crate) fn is_tls(&self) -> bool {
        self.server().url.scheme() == "https"
    }

    /// A GET of `path`, or with a `body`, a POST. Cancel-safe.
    pub(super) async fn call(
        &self,
        path: &str,
        body: Option<&str>,
    ) -> Result<Response, http::Error> {
        let server = self.server();
        // A URL cannot hold a segment of only dots, even escaped: it would name another path.
        let url = Url::parse(&format!("{}{path}", server.base()))
            .ok()
            .filter(|_| !path.split('/').any(|segment| matches!(segment, "." | "..")))
            .ok_or_else(|| http::Error::Fatal(format!("{path} cannot be part of a URL")))?;
        let mut request = Request::new(body.map_or(Method::GET, |_| Method::POST), url);
        *request.body_mut() = body.map(|body| body.to_owned().into());
        let headers = request.headers_mut();
        headers.extend(server.authorization.clone().map(|value| (AUTHORIZATION, value)));
        headers.extend(self.headers.clone());
        if let Some(issuer) = &self.issuer {
            let header = bearer_header(issuer.token().await?.expose());
            headers.insert(
                AUTHORIZATION,
                header.map_err(|problem| http::Error::Fatal(problem.into()))?,
            );
        }
        server.client.send(request).await
    }

    /// Turns to the next URL, if there are several.
    pub(super) fn fail_over(&self) {
        self.turn.fetch_add(1, Relaxed);
    }

    fn server(&self) -> &Server {
        &self.servers[self.turn.load(Relaxed) % self.servers.len()]
    }
}

impl Server {
    fn base(&self) -> &str {
        self.url.as_str().trim_end_matches('/')
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.server().base())
    }
}

fn bearer_header(token: &str) -> Result<HeaderValue, &'static str> {
    http::secret_header(&format!("Bearer {}", token.trim())).ok_or(BAD_TOKEN)
}

/// `text` as one segment of a path.
pub(super) fn escape(text: &str) -> impl fmt::Display {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, RESERVED)
}
