//! A client of Confluent's Schema Registry API that asks for each schema once and retries through outages.

use std::any::Any;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::sync::watch;

use super::endpoint::{Endpoint, escape};
use super::{Error, Part, SchemaId};
use crate::client::internal::{Backoff, in_any_runtime, lock};
use crate::net::http;

/// How long a 404 is retried before it is believed. A follower may lag, or a proxy restart.
const NOT_FOUND_TIMEOUT: Duration = Duration::from_secs(3);
/// How long an id that gave no usable schema is not asked for again.
const FAILURE_LIFETIME: Duration = Duration::from_secs(1);
/// How long such an id is remembered, so that another 404 for it is believed at once.
const FAILURE_MEMORY: Duration = Duration::from_secs(60);
/// So many bad ids in that time are the data's fault, and waiting for each would stall the topic.
const MANY_FAILURES: usize = 16;
const MAX_FAILURES: usize = 10_000;
const MAX_REFERENCES: usize = 1000;
/// That of a schema with no `schemaType`.
const DEFAULT_TYPE: &str = "AVRO";

/// A compiled schema of one of the registry's formats.
pub(crate) trait Compile: Sized + Send + Sync + 'static {
    /// The name for messages, such as `Avro`.
    const NAME: &str;
    /// The registry's `schemaType`.
    const TYPE: &str;

    /// Each of `references` comes after those that it needs.
    fn compile(text: &str, references: &[Reference]) -> Result<Self, String>;
}

/// A schema that another one refers to.
pub(crate) struct Reference {
    /// What the other one calls it.
    pub(crate) name: String,
    pub(crate) text: String,
}

/// A record's schema. Each context of a registry has ids of its own, and the subject says which.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Lookup {
    pub(super) id: SchemaId,
    pub(super) part: Part,
    /// Empty if it is not known.
    pub(super) topic: Arc<str>,
}

/// With [`Compile::TYPE`].
type Key = (Lookup, &'static str);

pub(crate) struct Registry {
    endpoint: Endpoint,
    schemas: Mutex<HashMap<Key, Arc<dyn Any + Send + Sync>>>,
    failures: Mutex<HashMap<Key, (Instant, Error)>>,
    /// Held while fetching, so that threads which meet a new schema together ask once.
    versions: tokio::sync::Mutex<Versions>,
    is_closed: watch::Sender<bool>,
}

type Versions = HashMap<Version, Arc<Document>>;

/// A schema as the registry gives it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Document {
    schema: String,
    id: Option<u32>,
    subject: Option<String>,
    schema_type: Option<String>,
    references: Option<Vec<Version>>,
}

/// A reference as the registry gives it.
#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
struct Version {
    #[serde(default)]
    name: String,
    subject: String,
    version: i64,
}

impl Document {
    /// Its references, last first, each in the context of this schema unless it names its own.
    /// `subject` is the one that was asked for, which an older registry does not repeat.
    fn references(&self, subject: &str) -> Vec<Version> {
        let own = self.subject.as_deref().and_then(context).or(context(subject)).unwrap_or("");
        let qualify = |listed: &Version| match context(&listed.subject) {
            Some(_) => listed.clone(),
            None => Version { subject: format!("{own}{}", listed.subject), ..listed.clone() },
        };
        self.references.iter().flatten().rev().map(qualify).collect()
    }
}

/// The `:.name:` at the front of a qualified subject.
fn context(subject: &str) -> Option<&str> {
    let length = subject.strip_prefix(":.")?.find(':')?;
    Some(&subject[..length + 3])
}

/// What to ask the registry.
#[derive(Clone, Copy)]
struct Request<'a> {
    /// What it is for, to begin a message.
    what: &'a str,
    /// Never empty. If the registry has nothing to show for one, the next is tried.
    paths: &'a [String],
    /// With one, it is a POST.
    body: Option<&'a str>,
    not_found_timeout: Duration,
}

impl<'a> Request<'a> {
    fn get(what: &'a str, paths: &'a [String]) -> Self {
        Self { what, paths, body: None, not_found_timeout: NOT_FOUND_TIMEOUT }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ErrorResponse {
    error_code: i64,
    message: String,
}

impl Registry {
    /// Contacts nobody yet.
    pub(crate) fn new(endpoint: Endpoint) -> Self {
        let is_closed = watch::Sender::new(false);
        Self {
            endpoint,
            schemas: Mutex::default(),
            failures: Mutex::default(),
            versions: Default::default(),
            is_closed,
        }
    }

    /// Makes every request fail, now and later, so that no thread is left waiting out an outage.
    pub(crate) fn close(&self) {
        self.is_closed.send_replace(true);
    }

    /// What [`schema`](Self::schema) would give without asking the registry.
    pub(super) fn cached<S: Compile>(&self, lookup: &Lookup) -> Option<Result<Arc<S>, Error>> {
        let key = (lookup.clone(), S::TYPE);
        if let Some(schema) = lock(&self.schemas).get(&key) {
            return schema.clone().downcast().ok().map(Ok);
        }
        let failures = lock(&self.failures);
        let (_, error) = failures.get(&key).filter(|(at, _)| at.elapsed() < FAILURE_LIFETIME)?;
        Some(Err(error.clone()))
    }

    /// Cancel-safe.
    pub(crate) async fn schema<S: Compile>(&self, lookup: Lookup) -> Result<Arc<S>, Error> {
        if let Some(outcome) = self.cached(&lookup) {
            return outcome;
        }
        let mut versions = self.versions.lock().await;
        if let Some(outcome) = self.cached(&lookup) {
            return outcome;
        }
        let key = (lookup, S::TYPE);
        let is_suspect = {
            let mut failures = lock(&self.failures);
            let is_full = failures.len() >= MAX_FAILURES;
            failures.retain(|_, (at, _)| !is_full && at.elapsed() < FAILURE_MEMORY);
            is_full || failures.len() >= MANY_FAILURES || failures.contains_key(&key)
        };
        let timeout = if is_suspect { Duration::ZERO } else { NOT_FOUND_TIMEOUT };
        let outcome = self.fetch::<S>(&key.0, timeout, &mut versions).await;
        match &outcome {
            Ok(schema) => drop(lock(&self.schemas).insert(key, schema.clone())),
            Err(error) => drop(lock(&self.failures).insert(key, (Instant::now(), error.clone()))),
        }
        outcome
    }

    /// The latest version of `subject`, and its id. Cancel-safe.
    pub(crate) async fn latest<S: Compile>(&self, subject: &str) -> Result<(Arc<S>, u32), Error> {
        let what = format!("the latest schema of subject {subject:?}");
        let paths = [format!("/subjects/{}/versions/latest", escape(subject))];
        let request = Request::get(&what, &paths);
        let document: Document = self.ask(request).await?;
        let id = document.id.ok_or_else(|| Error::Registry(format!("{what} came with no id")))?;
        let versions = &mut *self.versions.lock().await;
        Ok((self.compile(request, &document, subject, versions).await?, id))
    }

    /// The id of `text` under `subject`. It is registered only if it is not there, so that reading
    /// rights are enough otherwise. If cancelled, it may still take effect.
    pub(crate) async fn register<S: Compile>(
        &self,
        subject: &str,
        text: &str,
    ) -> Result<u32, Error> {
        #[derive(Deserialize)]
        struct Registered {
            id: u32,
        }
        let what = format!("registering a schema under subject {subject:?}");
        let body = match S::TYPE {
            DEFAULT_TYPE => serde_json::json!({"schema": text}),
            other => serde_json::json!({"schema": text, "schemaType": other}),
        };
        let (body, path) = (body.to_string(), format!("/subjects/{}", escape(subject)));
        let (look_up, add) = ([path.clone()], [path + "/versions"]);
        let post = |paths| Request {
            what: &what,
            paths,
            body: Some(&body),
            not_found_timeout: Duration::ZERO,
        };
        let Registered { id } = match self.ask(post(&look_up)).await {
            Ok(found) => found,
            Err(_) => {
                self.ask(Request { not_found_timeout: NOT_FOUND_TIMEOUT, ..post(&add) }).await?
            }
        };
        Ok(id)
    }

    async fn fetch<S: Compile>(
        &self,
        Lookup { id, part, topic }: &Lookup,
        not_found_timeout: Duration,
        versions: &mut Versions,
    ) -> Result<Arc<S>, Error> {
        let (what, subject) = (format!("schema {id}"), part.subject(topic));
        let paths = match id {
            SchemaId::Guid(_) => vec![format!("/schemas/guids/{id}")],
            SchemaId::Number(_) if topic.is_empty() => vec![format!("/schemas/ids/{id}")],
            // The id may be under a subject that is not named after the topic.
            SchemaId::Number(_) => vec![
                format!("/schemas/ids/{id}?subject={}", escape(&subject)),
                format!("/schemas/ids/{id}"),
            ],
        };
        let request = Request { not_found_timeout, ..Request::get(&what, &paths) };
        self.compile(request, &self.ask(request).await?, &subject, versions).await
    }

    /// `document` is the answer to `request`, about `subject`.
    async fn compile<S: Compile>(
        &self,
        request: Request<'_>,
        document: &Document,
        subject: &str,
        versions: &mut Versions,
    ) -> Result<Arc<S>, Error> {
        let (what, kind) = (request.what, document.schema_type.as_deref().unwrap_or(DEFAULT_TYPE));
        if kind != S::TYPE {
            return Err(Error::Data(format!("{what} is {}, not {}", kind.escape_debug(), S::NAME)));
        }
        // Depth first, so that each text follows those that it needs. `true` marks the way back up.
        let entering = |version| (version, false);
        let mut stack: Vec<_> = document.references(subject).into_iter().map(entering).collect();
        let (mut seen, mut references) = (HashSet::new(), Vec::new());
        while let Some((version, is_leaving)) = stack.pop() {
            let referred = self.version(&version, request.not_found_timeout, versions).await?;
            if is_leaving {
                references.push(Reference { name: version.name, text: referred.schema.clone() });
            } else if seen.insert(version.clone()) {
                let next = referred.references(&version.subject);
                stack.push((version, true));
                stack.extend(next.into_iter().map(entering));
            }
            if seen.len() > MAX_REFERENCES {
                return Err(Error::Data(format!(
                    "{what} has more than {MAX_REFERENCES} references"
                )));
            }
        }
        S::compile(&document.schema, &references)
            .map(Arc::new)
            .map_err(|problem| Error::Data(format!("{what} is not valid {}: {problem}", S::NAME)))
    }

    async fn version(
        &self,
        wanted: &Version,
        not_found_timeout: Duration,
        versions: &mut Versions,
    ) -> Result<Arc<Document>, Error> {
        if let Some(document) = versions.get(wanted) {
            return Ok(document.clone());
        }
        let Version { subject, version, .. } = wanted;
        let what = format!("version {version} of subject {subject:?}");
        // A version that was deleted softly still serves the schemas that refer to it.
        let paths = [format!("/subjects/{}/versions/{version}?deleted=true", escape(subject))];
        let request = Request { not_found_timeout, ..Request::get(&what, &paths) };
        let document: Arc<Document> = Arc::new(self.ask(request).await?);
        versions.insert(wanted.clone(), document.clone());
        Ok(document)
    }

    async fn ask<T: DeserializeOwned>(&self, request: Request<'_>) -> Result<T, Error> {
        let Request { what, paths, body, not_found_timeout } = request;
        let place = || format!("{what}: the schema registry at {}", self.endpoint);
        let persist = async {
            let backoff = |most| Backoff::new(Duration::from_millis(100), most);
            let (mut outage, mut lag) =
                (backoff(Duration::from_secs(5)), backoff(NOT_FOUND_TIMEOUT / 6));
            let mut first_not_found = None;
            loop {
                let place = place();
                let cause = match self.call(paths, body).await {
                    Ok(response) if response.is_retriable() => response.status.to_string(),
                    Ok(response)
                        if response.status == http::StatusCode::NOT_FOUND
                            && first_not_found.get_or_insert_with(Instant::now).elapsed()
                                < not_found_timeout =>
                    {
                        self.endpoint.fail_over();
                        lag.wait().await;
                        continue;
                    }
                    Ok(response) => return interpret(response.status, &response.body, &place),
                    Err(http::Error::Retriable(cause)) => cause,
                    Err(http::Error::Fatal(cause)) => {
                        return Err(Error::Registry(format!("{place}: {cause}")));
                    }
                };
                tracing::warn!("{place} failed, and will be asked again: {cause}");
                first_not_found = None;
                self.endpoint.fail_over();
                outage.wait().await;
            }
        };
        let mut is_closed = self.is_closed.subscribe();
        tokio::select! {
            outcome = in_any_runtime(persist) => outcome,
            _ = is_closed.wait_for(|is_closed| *is_closed) => Err(Error::Registry(format!("{} was closed", place()))),
        }
    }

    /// The first answer to `paths` that is not a 404 or a 403, or else the last.
    async fn call(
        &self,
        paths: &[String],
        body: Option<&str>,
    ) -> Result<http::Response, http::Error> {
        let mut response = self.endpoint.call(&paths[0], body).await?;
        for path in &paths[1..] {
            if matches!(response.status.as_u16(), 403 | 404) {
                response = self.endpoint.call(path, body).await?;
            }
        }
        Ok(response)
    }
}

fn interpret<T: DeserializeOwned>(
    status: http::StatusCode,
    answer: &[u8],
    place: &str,
) -> Result<T, Error> {
    if status.is_success() {
        return serde_json::from_slice(answer).map_err(|error| {
            Error::Registry(format!(
                "{place} gave an answer that is not a registry's ({error}); check the URL"
            ))
        });
    }
    let ErrorResponse { error_code, message } = serde_json::from_slice(answer).unwrap_or_default();
    let words: String = message.chars().filter(|each| !each.is_control()).take(500).collect();
    let said =
        format!("{place} answered {status}{}{words}", if words.is_empty() { "" } else { ": " });
    Err(match (status.as_u16(), error_code) {
        (404, 40401..=40499) => Error::Data(said),
        (401 | 403, _) => {
            Error::Registry(format!("{said}; check the user and password, or the token"))
        }
        (300..=399 | 404 | 405, _) => Error::Registry(format!("{said}; check the URL")),
        _ => Error::Registry(said),
    })
}
