//! Access tokens from an OAuth 2 issuer, cached and refreshed.

#[cfg(feature = "tls")]
mod assertion;

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::Value;
use tokio::sync::Mutex;

#[cfg(feature = "tls")]
pub(crate) use self::assertion::Assertion;
use super::http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use super::http::{self, Client, Error, Method, Request, Url};
use crate::secret::Secret;
use crate::text;

/// How long a token is used when neither it nor its issuer says.
const ASSUMED_LIFETIME: Duration = Duration::from_secs(60);
const JWT_BEARER: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";
const JWT_CLIENT_ASSERTION: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";

/// How the client proves who it is.
pub(crate) enum Grant {
    /// RFC 6749, section 4.4.
    ClientSecret { id: String, secret: Secret },
    /// Client credentials, with an assertion in place of a secret: RFC 7523, section 2.2.
    ClientAssertion { id: Option<String>, assertion: AssertionSource },
    /// RFC 7523, section 2.1.
    JwtBearer(AssertionSource),
}

pub(crate) enum AssertionSource {
    /// Read for each request, since another program renews it.
    File(PathBuf),
    #[cfg(feature = "tls")]
    Signed(Box<Assertion>),
}

pub(crate) struct Issuer {
    url: Url,
    client: Client,
    grant: Grant,
    scope: Option<String>,
    /// The share of a token's lifetime after which it is replaced.
    refresh_factor: f64,
    /// Held while fetching, so that connections which open together share one request.
    cached: Mutex<Option<Token>>,
}

/// Its times are the wall clock's, which runs on while a machine is suspended.
struct Token {
    value: Secret,
    refresh_at: SystemTime,
    expires_at: SystemTime,
}

impl Issuer {
    /// Contacts nobody yet. The error continues a sentence about the URL.
    pub(crate) fn new(
        url: &str,
        grant: Grant,
        scope: Option<String>,
        options: http::Options,
    ) -> Result<Self, &'static str> {
        let mut url = http::parse_url(url)?;
        http::take_credentials(&mut url);
        // Requests are rare and hold a secret, which only this URL may see.
        let options =
            http::Options { reuse_connections: false, follow_redirects: false, ..options };
        let client = Client::new(&url, options);
        Ok(Self { url, client, grant, scope, refresh_factor: 0.8, cached: Mutex::default() })
    }

    pub(crate) fn with_refresh_factor(self, refresh_factor: f64) -> Self {
        Self { refresh_factor, ..self }
    }

    /// A valid token. While the issuer is down, the last one serves until it expires. Cancel-safe.
    pub(crate) async fn token(&self) -> Result<Secret, Error> {
        let mut cached = self.cached.lock().await;
        if let Some(token) = cached.as_mut().filter(|token| SystemTime::now() < token.expires_at) {
            if SystemTime::now() < token.refresh_at {
                return Ok(token.value.clone());
            }
            // Set first, so that callers who give up on a silent issuer do not all wait for it.
            token.refresh_at = SystemTime::now() + Duration::from_secs(1);
        }
        match self.fetch().await {
            Ok(token) => Ok(cached.insert(token).value.clone()),
            Err(error) => {
                let place = format!(
                    "the token endpoint {}{}",
                    self.url.origin().ascii_serialization(),
                    self.url.path()
                );
                if let Some(token) =
                    cached.as_ref().filter(|token| SystemTime::now() < token.expires_at)
                {
                    tracing::warn!("the OAuth token could not be refreshed: {place}: {error}");
                    return Ok(token.value.clone());
                }
                Err(match error {
                    Error::Retriable(cause) => Error::Retriable(format!("{place}: {cause}")),
                    Error::Fatal(cause) => Error::Fatal(format!("{place}: {cause}")),
                })
            }
        }
    }

    /// Drops the cached token, which a server has refused.
    pub(crate) async fn forget(&self) {
        *self.cached.lock().await = None;
    }

    async fn fetch(&self) -> Result<Token, Error> {
        let asked = SystemTime::now();
        let response = self.client.send(self.request()?).await?;
        let body: Value = serde_json::from_slice(&response.body).unwrap_or_default();
        if !response.status.is_success() {
            // Only the code is shown: a description may repeat the request.
            let is_code = |code: &&str| {
                code.len() < 40
                    && code.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_')
            };
            let code = body["error"].as_str().filter(is_code).map(|code| format!(" ({code})"));
            let said = format!("it answered {}{}", response.status, code.unwrap_or_default());
            return Err(match response.is_retriable() {
                true => Error::Retriable(said),
                false => {
                    Error::Fatal(format!("{said}; check the URL, client id, secret and scope"))
                }
            });
        }
        let value = ["access_token", "id_token"]
            .into_iter()
            .find_map(|field| body[field].as_str().map(str::trim).filter(|token| !token.is_empty()))
            .ok_or_else(|| {
                Error::Fatal("its response has no access_token; check the URL".into())
            })?;
        let stated = &body["expires_in"];
        let stated = stated.as_f64().or_else(|| stated.as_str()?.parse().ok());
        let stated = stated.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let lifetime = [stated, time_left(value, asked)].into_iter().flatten().min();
        let lifetime =
            lifetime.unwrap_or(ASSUMED_LIFETIME).min(Duration::from_secs(u32::MAX.into()));
        Ok(Token {
            value: Secret::new(value),
            refresh_at: asked + lifetime.mul_f64(self.refresh_factor),
            expires_at: asked + lifetime,
        })
    }

    fn request(&self) -> Result<Request, Error> {
        let mut request = Request::new(Method::POST, self.url.clone());
        let mut form = form_urlencoded::Serializer::new(String::new());
        match &self.grant {
            Grant::ClientSecret { id, secret } => {
                request.headers_mut().insert(AUTHORIZATION, http::basic_auth(id, secret.expose()));
                form.append_pair("grant_type", "client_credentials")
            }
            Grant::ClientAssertion { id, assertion } => form
                .append_pair("grant_type", "client_credentials")
                .append_pair("client_assertion_type", JWT_CLIENT_ASSERTION)
                .append_pair("client_assertion", &assertion.get()?)
                .extend_pairs(id.iter().map(|id| ("client_id", id))),
            Grant::JwtBearer(assertion) => form
                .append_pair("grant_type", JWT_BEARER)
                .append_pair("assertion", &assertion.get()?),
        };
        form.extend_pairs(self.scope.iter().map(|scope| ("scope", scope)));
        *request.body_mut() = Some(form.finish().into());
        let headers = request.headers_mut();
        headers.insert(ACCEPT, HeaderValue::from_static("application/json"));
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/x-www-form-urlencoded"));
        Ok(request)
    }
}

impl AssertionSource {
    fn get(&self) -> Result<String, Error> {
        match self {
            Self::File(path) => match text::read(path).as_deref().map(str::trim) {
                Ok("") => Err(Error::Fatal(format!("{} is empty", path.display()))),
                Ok(assertion) => Ok(assertion.to_owned()),
                Err(cause) => Err(Error::Fatal(format!("{}: {cause}", path.display()))),
            },
            #[cfg(feature = "tls")]
            Self::Signed(assertion) => assertion.sign().map_err(Error::Fatal),
        }
    }
}

/// The time until a JWT's `exp` claim.
fn time_left(token: &str, now: SystemTime) -> Option<Duration> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    let expiry = serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()?;
    let expiry = SystemTime::UNIX_EPOCH.checked_add(Duration::try_from_secs_f64(expiry).ok()?)?;
    expiry.duration_since(now).ok()
}

/// The part of a JWT that its signature covers.
pub(crate) fn signing_input(header: &Value, claims: &Value) -> String {
    [header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".")
}

#[test]
fn an_assertion_file_may_come_from_windows_but_not_be_empty() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("assertion");
    let source = AssertionSource::File(path.clone());
    std::fs::write(&path, "\u{feff}a.b.c\r\n").unwrap();
    assert_eq!(source.get().unwrap(), "a.b.c");
    std::fs::write(&path, "\r\n").unwrap();
    assert!(matches!(source.get(), Err(Error::Fatal(cause)) if cause.ends_with(" is empty")));
}
