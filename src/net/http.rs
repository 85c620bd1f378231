//! The HTTP client for every server that is not Kafka: pooled, with proxies and redirects.

use std::error::Error as _;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use std::{fmt, io};

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use percent_encoding::percent_decode_str;
use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::redirect::Policy;
pub(crate) use reqwest::{Method, Request, StatusCode, Url, header};

use super::TlsOptions;

#[derive(Clone)]
pub(crate) struct Options {
    pub(crate) tls: TlsOptions,
    /// Unset, `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` apply unless the server is loopback or link-local.
    pub(crate) proxy: Option<Url>,
    /// For a whole request, with its response.
    pub(crate) timeout: Duration,
    pub(crate) max_response_bytes: usize,
    /// A connection lives on the runtime that opened it. Switch this off if runtimes come and go.
    pub(crate) reuse_connections: bool,
    /// They never lead from `https` to `http`, and `Authorization` never goes to another origin.
    pub(crate) follow_redirects: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            tls: TlsOptions::default(),
            proxy: None,
            timeout: Duration::from_secs(30),
            max_response_bytes: 32 << 20,
            reuse_connections: true,
            follow_redirects: true,
        }
    }
}

/// A client for one server. Clones share their connections.
#[derive(Clone)]
pub(crate) struct Client(Arc<Inner>);

struct Inner {
    options: Options,
    is_https: bool,
    is_local: bool,
    #[cfg(feature = "tls")]
    tls: super::tls::Reloader,
    built: Mutex<Option<reqwest::Client>>,
}

#[derive(Debug)]
pub(crate) struct Response {
    pub(crate) status: StatusCode,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
}

/// Why no response came. The text holds neither the URL nor credentials.
#[derive(Clone, Debug)]
pub(crate) enum Error {
    Retriable(String),
    Fatal(String),
}

impl Client {
    /// A client for the server of `url`. This contacts nobody, and reads no file yet.
    pub(crate) fn new(url: &Url, options: Options) -> Self {
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let is_local = host == "localhost"
            || host.parse().is_ok_and(|address| match address {
                IpAddr::V4(address) => address.is_loopback() || address.is_link_local(),
                IpAddr::V6(address) => address.is_loopback(),
            });
        let is_https = url.scheme() == "https";
        Self(Arc::new(Inner {
            #[cfg(feature = "tls")]
            tls: super::tls::Reloader::new(options.tls.clone()),
            options,
            is_https,
            is_local,
            built: Mutex::default(),
        }))
    }

    /// Makes one attempt. Any status is a response. If cancelled, the request may still take effect.
    pub(crate) async fn send(&self, request: Request) -> Result<Response, Error> {
        let options = &self.0.options;
        let failed = |error| classify(error, options);
        let mut response = self.0.client()?.execute(request).await.map_err(failed)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            if chunk.len() > options.max_response_bytes - body.len() {
                let limit = options.max_response_bytes;
                return Err(Error::Fatal(format!("the response is larger than {limit} bytes")));
            }
            body.extend_from_slice(&chunk);
        }
        let headers = std::mem::take(response.headers_mut());
        Ok(Response { status: response.status(), headers, body: body.into() })
    }
}

impl Inner {
    fn client(&self) -> Result<reqwest::Client, Error> {
        let mut built = self.built.lock().unwrap_or_else(PoisonError::into_inner);
        #[cfg(feature = "tls")]
        if self.is_https && self.tls.is_stale() {
            *built = None;
        }
        match &*built {
            Some(client) => Ok(client.clone()),
            None => Ok(built.insert(self.build()?).clone()),
        }
    }

    fn build(&self) -> Result<reqwest::Client, Error> {
        let options = &self.options;
        let failed = |error| classify(error, options);
        let loopback = [(Ipv4Addr::LOCALHOST, 0).into(), (Ipv6Addr::LOCALHOST, 0).into()];
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("kajaq/", env!("CARGO_PKG_VERSION")))
            .timeout(options.timeout)
            .https_only(self.is_https)
            .referer(false)
            .redirect(if options.follow_redirects { Policy::default() } else { Policy::none() })
            .pool_max_idle_per_host(if options.reuse_connections { usize::MAX } else { 0 })
            // musl knows this name only from /etc/hosts, which a scratch image lacks.
            .resolve_to_addrs("localhost", &loopback);
        if let Some(proxy) = &options.proxy {
            builder = builder.proxy(reqwest::Proxy::all(proxy.clone()).map_err(failed)?);
        } else if self.is_local {
            builder = builder.no_proxy();
        }
        #[cfg(feature = "tls")]
        {
            builder = match self.tls.config() {
                Ok(config) => builder.tls_backend_preconfigured(Arc::unwrap_or_clone(config)),
                Err(cause) if self.is_https => return Err(Error::Fatal(cause)),
                // Plain HTTP must work on a CPU that TLS cannot run on.
                Err(cause) => builder
                    .tls_backend_preconfigured(super::tls::unused().ok_or(Error::Fatal(cause))?)
                    .redirect(Policy::none())
                    .no_proxy(),
            };
        }
        builder.build().map_err(failed)
    }
}

impl Response {
    /// Whether the status asks for another attempt.
    pub(crate) fn is_retriable(&self) -> bool {
        self.status.is_server_error() || matches!(self.status.as_u16(), 408 | 429)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Retriable(message) | Self::Fatal(message)) = self;
        formatter.write_str(message)
    }
}

/// Reads an `http` or `https` URL. The error continues a sentence about it.
pub(crate) fn parse_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).ok().filter(|url| url.has_host() && text.contains("://"));
    match url.as_ref().map(Url::scheme) {
        Some("https") if !cfg!(feature = "tls") => Err("needs a build with the feature `tls`"),
        Some("http" | "https") => url.ok_or(""),
        _ => Err("is not a URL that starts with http:// or https://"),
    }
}

/// Removes the user and password from `url`, and returns their `Authorization` header.
pub(crate) fn take_credentials(url: &mut Url) -> Option<HeaderValue> {
    let decode = |text| percent_decode_str(text).decode_utf8_lossy();
    let header = (!url.username().is_empty() || url.password().is_some())
        .then(|| basic_auth(&decode(url.username()), &decode(url.password().unwrap_or_default())));
    // These fail only for a URL with no host.
    let _ = (url.set_username(""), url.set_password(None));
    header
}

pub(crate) fn basic_auth(user: &str, password: &str) -> HeaderValue {
    let text = format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}")));
    secret_header(&text).expect("base64 is valid in a header")
}

/// A header value that `Debug` hides, or `None` if `text` has control characters.
pub(crate) fn secret_header(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(text).ok()?;
    value.set_sensitive(true);
    Some(value)
}

fn classify(error: reqwest::Error, options: &Options) -> Error {
    if error.is_timeout() {
        return Error::Retriable(format!("no response within {:?}", options.timeout));
    }
    let error = error.without_url();
    let mut innermost: &(dyn std::error::Error + 'static) = &error;
    let mut next = error.source();
    while let Some(cause) = next {
        #[cfg(feature = "tls")]
        if let Some(cause) = cause.downcast_ref::<rustls::Error>() {
            let cause = super::tls::Failure::of(cause);
            return Error::Fatal(format!("TLS: {cause}; check the URL and the CA certificates"));
        }
        if cause.downcast_ref().is_some_and(hyper::Error::is_parse) {
            return Error::Fatal(
                "the response is not HTTP; check the URL's scheme and port".into(),
            );
        }
        innermost = cause;
        // An I/O error's `source` skips the error that it wraps.
        next = match cause.downcast_ref().and_then(io::Error::get_ref) {
            Some(wrapped) => Some(wrapped),
            None => cause.source(),
        };
    }
    match (error.is_redirect(), error.is_builder()) {
        (true, _) => Error::Fatal(format!("a redirect cannot be followed: {innermost}")),
        (_, true) => Error::Fatal(innermost.to_string()),
        _ => Error::Retriable(innermost.to_string()),
    }
}
