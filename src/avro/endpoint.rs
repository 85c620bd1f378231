//! Where a schema registry is, and how to authenticate to it.

use std::fmt;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::net::http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use crate::net::http::{self, Client, Method, Request, Response, Url};

const MEDIA_TYPE: &str = "application/vnd.schemaregistry.v1+json";
const ACCEPTED: &str = "application/vnd.schemaregistry.v1+json, application/json";

/// `Display` leaves out the credentials.
#[derive(Clone)]
pub(crate) struct Endpoint {
    url: Url,
    authorization: Option<HeaderValue>,
    client: Client,
}

impl Endpoint {
    /// Reads `url`, which may hold a user and password. The error continues a sentence about it.
    pub(crate) fn new(url: &str, options: http::Options) -> Result<Self, &'static str> {
        let mut url = http::parse_url(url)?;
        if url.query().is_some() {
            return Err("is not a URL such as http://localhost:8081");
        }
        url.set_fragment(None);
        let authorization = http::take_credentials(&mut url);
        Ok(Self { client: Client::new(&url, options), url, authorization })
    }

    /// Uses basic authentication.
    pub(crate) fn login(self, user: &str, password: &str) -> Self {
        Self { authorization: Some(http::basic_auth(user, password)), ..self }
    }

    pub(crate) fn is_tls(&self) -> bool {
        self.url.scheme() == "https"
    }

    /// A GET of `path`, or with a `body`, a POST. Cancel-safe.
    pub(super) async fn call(
        &self,
        path: &str,
        body: Option<&str>,
    ) -> Result<Response, http::Error> {
        // A URL cannot hold a segment of only dots, even escaped: it would name another path.
        let url = Url::parse(&format!("{self}{path}"))
            .ok()
            .filter(|_| !path.split('/').any(|segment| matches!(segment, "." | "..")))
            .ok_or_else(|| http::Error::Fatal(format!("{path} cannot be part of a URL")))?;
        let mut request = Request::new(body.map_or(Method::GET, |_| Method::POST), url);
        *request.body_mut() = body.map(|body| body.to_owned().into());
        let headers = request.headers_mut();
        headers.insert(ACCEPT, HeaderValue::from_static(ACCEPTED));
        headers.insert(CONTENT_TYPE, HeaderValue::from_static(MEDIA_TYPE));
        headers.extend(self.authorization.clone().map(|value| (AUTHORIZATION, value)));
        self.client.send(request).await
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.url.as_str().trim_end_matches('/'))
    }
}

/// `text` as one segment of a path.
pub(super) fn escape(text: &str) -> impl fmt::Display {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, RESERVED)
}
