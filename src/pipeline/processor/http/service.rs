//! One HTTP service, as the `http` processor and the `http_client` output call it: its keys, its
//! rate limit, and what each status means.

use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use tokio::time::{Instant, sleep_until};

use crate::client::internal::{Backoff, lock};
use crate::net::http::header::{self, HeaderMap, HeaderName, HeaderValue};
use crate::net::http::{self, Method, Request, Response, Url};
use crate::pipeline::codec::Plain;
use crate::pipeline::config::{Client, Field, Section};
use crate::pipeline::error::BadData;
use crate::pipeline::retry::OutageLog;

/// The longest that a `Retry-After` is obeyed.
const MAX_PAUSE: Duration = Duration::from_secs(3600);

const VERBS: [(&str, &Method); 5] = [
    ("GET", &Method::GET),
    ("POST", &Method::POST),
    ("PUT", &Method::PUT),
    ("PATCH", &Method::PATCH),
    ("DELETE", &Method::DELETE),
];

pub(crate) struct Service {
    /// Without its credentials.
    pub(super) url: Url,
    pub(super) verb: Method,
    pub(crate) max_in_flight: usize,
    /// The least time from one request to the next.
    pub(crate) spacing: Duration,
    headers: HeaderMap,
    successful_on: Vec<u16>,
    client: http::Client,
    pace: Mutex<Pace>,
    outages: OutageLog,
}

/// What applies where a key is left out.
pub(crate) struct Defaults {
    pub(crate) verb: Method,
    pub(crate) max_in_flight: usize,
    /// `None` if requests have no body.
    pub(crate) content_type: Option<&'static str>,
}

#[derive(Default)]
struct Pace {
    next_request: Option<Instant>,
    paused_until: Option<Instant>,
}

/// A failure that another attempt would not change.
#[derive(Clone)]
pub(crate) enum Refusal {
    OfRecord(BadData),
    /// Every other request would fare the same.
    OfAll(String),
}

pub(crate) fn content_type(format: Plain) -> &'static str {
    match format {
        Plain::Json => "application/json",
        Plain::String => "text/plain; charset=utf-8",
        Plain::Base64 => "application/octet-stream",
    }
}

impl Service {
    pub(crate) fn read(section: &mut Section<'_>, defaults: Defaults) -> Option<Self> {
        let url = section.required("url", "http://localhost:8080").and_then(|it| read_url(&it));
        let verb = section.optional("verb").map_or(Some(&defaults.verb), |it| it.choice(&VERBS));
        let headers = section.optional("headers").map(|field| read_headers(&field));
        let max_in_flight = section.optional("max_in_flight").and_then(|it| it.integer(1..=4096));
        let timeout = section.optional("timeout").and_then(|field| positive_duration(&field));
        let spacing = section.optional("rate_limit").and_then(|field| field.map(read_spacing));
        let statuses = section.optional("successful_on").map(|field| field.items());
        let statuses = statuses.iter().flatten().filter_map(|it| it.integer(200..=599));
        let successful_on = statuses.map(|status| status as u16).collect();
        let proxy = section.optional("proxy").and_then(|field| read_url(&field));
        let tls = section.optional("tls").and_then(|it| Some((Client::tls_only(&it)??, it)));

        let (mut url, mut headers) = (url?, headers.unwrap_or_default());
        if let Some((_, field)) = tls.as_ref().filter(|_| url.scheme() != "https") {
            field.refuse("the URL is not https", "change the URL, or remove this");
        }
        if let Some(credentials) = http::take_credentials(&mut url)
            && headers.insert(header::AUTHORIZATION, credentials).is_some()
        {
            let problem = "has both a user in its URL and an Authorization header";
            section.field.refuse(problem, "keep one of the two");
        }
        if let Some(content_type) = defaults.content_type {
            headers.entry(header::CONTENT_TYPE).or_insert(HeaderValue::from_static(content_type));
        }
        let standard = http::Options::default();
        let options = http::Options {
            tls: tls.map(|(options, _)| options).unwrap_or_default(),
            proxy,
            timeout: timeout.unwrap_or(standard.timeout),
            // A redirect could lead to another host, or turn a POST into a GET.
            follow_redirects: false,
            ..standard
        };
        Some(Self {
            client: http::Client::new(&url, options),
            url,
            verb: verb?.clone(),
            max_in_flight: max_in_flight.map_or(defaults.max_in_flight, |most| most as usize),
            spacing: spacing.unwrap_or_default(),
            headers,
            successful_on,
            pace: Mutex::default(),
            outages: OutageLog::default(),
        })
    }

    /// For messages. The path and the query may hold secrets.
    pub(super) fn name(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    /// The URL of what [`Target::write`](super::Target::write) has given.
    pub(super) fn url_of(&self, target: &str) -> Url {
        let (mut url, (path, query)) =
            (self.url.clone(), target.split_once('?').unwrap_or((target, "")));
        if !path.is_empty() {
            url.set_path(&format!("{}{path}", self.url.path().trim_end_matches('/')));
        }
        match self.url.query() {
            _ if query.is_empty() => {}
            None | Some("") => url.set_query(Some(query)),
            Some(fixed) => url.set_query(Some(&format!("{fixed}&{query}"))),
        }
        url
    }

    /// Sends a request until it is answered, however long an outage lasts. If this is cancelled,
    /// the request may still take effect.
    pub(crate) async fn send(
        &self,
        target: &str,
        body: Option<Bytes>,
    ) -> Result<Response, Refusal> {
        let mut backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(5));
        // hyper gives an empty body no length, and some servers answer such a POST with 411.
        let needs_length = body.as_ref().is_none_or(Bytes::is_empty)
            && [Method::POST, Method::PUT, Method::PATCH].contains(&self.verb);
        loop {
            self.wait_for_turn().await;
            let mut request = Request::new(self.verb.clone(), self.url_of(target));
            *request.headers_mut() = self.headers.clone();
            if needs_length {
                request.headers_mut().insert(header::CONTENT_LENGTH, HeaderValue::from_static("0"));
            }
            *request.body_mut() = body.clone().map(Into::into);
            let cause = match self.client.send(request).await {
                Ok(response) if response.is_retriable() && !self.accepts(&response) => {
                    self.pause_for(&response);
                    format!("it answered {}", response.status)
                }
                Ok(response) => return self.judge(response),
                Err(http::Error::Retriable(cause)) => cause,
                Err(http::Error::Fatal(cause)) => {
                    return Err(Refusal::OfAll(format!("{}: {cause}", self.name())));
                }
            };
            self.outages.note(format_args!("call {}", self.name()), cause);
            backoff.wait().await;
        }
    }

    fn accepts(&self, response: &Response) -> bool {
        response.status.is_success() || self.successful_on.contains(&response.status.as_u16())
    }

    /// For a response that is final.
    pub(super) fn judge(&self, response: Response) -> Result<Response, Refusal> {
        if self.accepts(&response) {
            return Ok(response);
        }
        let answer = format!("{} answered {}", self.name(), response.status);
        let hint = match response.status.as_u16() {
            401 | 403 | 407 => "check the credentials in `url` and `headers`",
            300..400 => "redirects are not followed: give `url` the final address",
            400..500 if !response.is_retriable() => {
                let start = String::from_utf8_lossy(&response.body[..response.body.len().min(200)]);
                return Err(Refusal::OfRecord(match start.trim() {
                    "" => BadData::new(answer),
                    start => BadData::new(format_args!("{answer}: {start:?}")),
                }));
            }
            _ => "list the status in `successful_on` if it is no failure",
        };
        Err(Refusal::OfAll(format!("{answer}\n  hint: {hint}")))
    }

    async fn wait_for_turn(&self) {
        loop {
            let now = Instant::now();
            let turn = {
                let mut pace = lock(&self.pace);
                let turn = pace.next_request.max(pace.paused_until).map_or(now, |at| at.max(now));
                pace.next_request = Some(turn + self.spacing);
                turn
            };
            if turn == now {
                return;
            }
            sleep_until(turn).await;
            if lock(&self.pace).paused_until.is_none_or(|until| until <= Instant::now()) {
                return;
            }
        }
    }

    /// Holds every request back for as long as the response asks.
    fn pause_for(&self, response: &Response) {
        let header = response.headers.get(header::RETRY_AFTER).and_then(|it| it.to_str().ok());
        let pause = header.and_then(|text| match text.parse() {
            Ok(seconds) => Some(Duration::from_secs(seconds)),
            Err(_) => httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).ok(),
        });
        let mut pace = lock(&self.pace);
        let until = pause.map(|pause| Instant::now() + pause.min(MAX_PAUSE));
        pace.paused_until = pace.paused_until.max(until);
    }
}

/// No message repeats the URL, which may hold a secret.
fn read_url(field: &Field<'_>) -> Option<Url> {
    let hint = "write it as https://HOST/PATH";
    http::parse_url(&field.name()?).map_or_else(|problem| field.reject(problem, hint), Some)
}

fn read_headers(field: &Field<'_>) -> HeaderMap {
    let framing = [header::CONTENT_LENGTH, header::TRANSFER_ENCODING];
    let mut headers = HeaderMap::new();
    for (name, value) in field.section().iter().flat_map(Section::all) {
        let (name, is_in_file) = name.strip_suffix("_file").map_or((name, false), |it| (it, true));
        // A name with no space after its colon holds its value, which may be a secret.
        let Ok(name) = HeaderName::try_from(name) else {
            field.refuse("has a name that no header can have", "write each as `Name: value`");
            continue;
        };
        if framing.contains(&name) {
            value.refuse("is set by kajaq", "remove it");
        } else if let Some(text) = if is_in_file { value.secret_file() } else { value.text() } {
            match http::secret_header(text.trim()) {
                Some(text) if headers.try_append(name, text.clone()).is_ok() => {}
                _ => value.refuse("cannot be sent as a header", "give it on one line"),
            }
        }
    }
    headers
}

fn read_spacing(section: &mut Section<'_>) -> Option<Duration> {
    let count = section.required("count", "100").and_then(|it| it.integer(1..=1_000_000_000));
    let interval = section.optional("interval").and_then(|field| positive_duration(&field));
    Some(interval.unwrap_or(Duration::from_secs(1)) / count? as u32)
}

pub(crate) fn positive_duration(field: &Field<'_>) -> Option<Duration> {
    match field.duration()? {
        Duration::ZERO => field.reject("cannot be zero", "write a duration such as 30s"),
        duration => Some(duration),
    }
}
