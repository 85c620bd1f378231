//! A client of Confluent's Schema Registry API that asks for each schema once and retries through outages.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::sync::watch;

use super::endpoint::{Endpoint, escape};
use super::{Encoder, Error, Schema, SchemaId};
use crate::client::internal::{Backoff, in_any_runtime, lock};
use crate::net::http;

/// How long an id that gave no usable schema is not asked for again. A follower may only lag.
const FAILURE_LIFETIME: Duration = Duration::from_secs(5);
const MAX_FAILURES: usize = 10_000;
const MAX_REFERENCES: usize = 1000;

pub(crate) struct Registry {
    endpoint: Endpoint,
    schemas: Mutex<HashMap<SchemaId, Arc<Schema>>>,
    failures: Mutex<HashMap<SchemaId, (Instant, Error)>>,
    /// Held while fetching, so that threads which meet a new schema together ask once.
    fetches: tokio::sync::Mutex<Fetches>,
    is_closed: watch::Sender<bool>,
}

#[derive(Default)]
struct Fetches {
    references: HashMap<Reference, Arc<Document>>,
}

/// A schema as the registry gives it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Document {
    schema: String,
    id: Option<u32>,
    schema_type: Option<String>,
    references: Option<Vec<Reference>>,
}

#[derive(Clone, PartialEq, Eq, Hash, Deserialize)]
struct Reference {
    subject: String,
    version: i64,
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
            fetches: Default::default(),
            is_closed,
        }
    }

    /// Makes every request fail, now and later, so that no thread is left waiting out an outage.
    pub(crate) fn close(&self) {
        self.is_closed.send_replace(true);
    }

    /// What [`schema`](Self::schema) would give without asking the registry.
    pub(super) fn cached(&self, id: SchemaId) -> Option<Result<Arc<Schema>, Error>> {
        if let Some(schema) = lock(&self.schemas).get(&id) {
            return Some(Ok(schema.clone()));
        }
        let failures = lock(&self.failures);
        let (_, error) = failures.get(&id).filter(|(at, _)| at.elapsed() < FAILURE_LIFETIME)?;
        Some(Err(error.clone()))
    }

    /// Cancel-safe.
    pub(crate) async fn schema(&self, id: SchemaId) -> Result<Arc<Schema>, Error> {
        let mut fetches = self.fetches.lock().await;
        if let Some(outcome) = self.cached(id) {
            return outcome;
        }
        let kind = if matches!(id, SchemaId::Guid(_)) { "guids" } else { "ids" };
        let what = format!("schema {id}");
        let outcome = match self.ask(&what, &format!("/schemas/{kind}/{id}"), None).await {
            Ok(document) => self.compile(&what, &document, &mut fetches).await,
            Err(error) => Err(error),
        };
        match &outcome {
            Ok(schema) => drop(lock(&self.schemas).insert(id, schema.clone())),
            Err(error) => {
                let mut failures = lock(&self.failures);
                if failures.len() >= MAX_FAILURES {
                    failures.clear();
                }
                failures.insert(id, (Instant::now(), error.clone()));
            }
        }
        outcome
    }

    /// An encoder for the latest version of `subject`. Cancel-safe.
    pub(crate) async fn latest(&self, subject: &str) -> Result<Encoder, Error> {
        let what = format!("the latest schema of subject {subject:?}");
        let path = format!("/subjects/{}/versions/latest", escape(subject));
        let document: Document = self.ask(&what, &path, None).await?;
        let id = document.id.ok_or_else(|| Error::Registry(format!("{what} came with no id")))?;
        let schema = self.compile(&what, &document, &mut *self.fetches.lock().await).await?;
        lock(&self.schemas).insert(SchemaId::Number(id), schema.clone());
        Ok(Encoder::new(schema, id))
    }

    /// Registers `text`, which compiles to `schema`, unless `subject` has it already.
    /// If cancelled, it may still take effect.
    pub(crate) async fn register(
        &self,
        subject: &str,
        text: &str,
        schema: Arc<Schema>,
    ) -> Result<Encoder, Error> {
        #[derive(Deserialize)]
        struct Registered {
            id: u32,
        }
        let what = format!("registering a schema under subject {subject:?}");
        let body = serde_json::json!({"schema": text}).to_string();
        let path = format!("/subjects/{}/versions", escape(subject));
        let Registered { id } = self.ask(&what, &path, Some(&body)).await?;
        Ok(Encoder::new(schema, id))
    }

    async fn compile(
        &self,
        what: &str,
        document: &Document,
        fetches: &mut Fetches,
    ) -> Result<Arc<Schema>, Error> {
        if let Some(kind) = document.schema_type.as_deref().filter(|kind| *kind != "AVRO") {
            return Err(Error::Data(format!("{what} is {}, not Avro", kind.escape_debug())));
        }
        // Depth first, so that each text follows those that it needs. `true` marks the way back up.
        let listed =
            |document: &Document| document.references.clone().unwrap_or_default().into_iter().rev();
        let mut stack: Vec<_> = listed(document).map(|reference| (reference, false)).collect();
        let (mut seen, mut texts) = (HashSet::new(), Vec::new());
        while let Some((reference, is_leaving)) = stack.pop() {
            let referred = self.referred(&reference, fetches).await?;
            if is_leaving {
                texts.push(referred.schema.clone());
            } else if seen.insert(reference.clone()) {
                stack.push((reference, true));
                stack.extend(listed(&referred).map(|reference| (reference, false)));
            }
            if seen.len() > MAX_REFERENCES {
                return Err(Error::Data(format!(
                    "{what} has more than {MAX_REFERENCES} references"
                )));
            }
        }
        let schema = Schema::parse(&document.schema, &texts);
        schema
            .map(Arc::new)
            .map_err(|problem| Error::Data(format!("{what} is not valid Avro: {problem}")))
    }

    async fn referred(
        &self,
        reference: &Reference,
        fetches: &mut Fetches,
    ) -> Result<Arc<Document>, Error> {
        if let Some(document) = fetches.references.get(reference) {
            return Ok(document.clone());
        }
        let Reference { subject, version } = reference;
        let what = format!("version {version} of subject {subject:?}");
        // A version that was deleted softly still serves the schemas that refer to it.
        let path = format!("/subjects/{}/versions/{version}?deleted=true", escape(subject));
        let document: Arc<Document> = Arc::new(self.ask(&what, &path, None).await?);
        fetches.references.insert(reference.clone(), document.clone());
        Ok(document)
    }

    async fn ask<T: DeserializeOwned>(
        &self,
        what: &str,
        path: &str,
        body: Option<&str>,
    ) -> Result<T, Error> {
        let place = || format!("{what}: the schema registry at {}", self.endpoint);
        let persist = async {
            let mut backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(5));
            loop {
                let place = place();
                let cause = match self.endpoint.call(path, body).await {
                    Ok(response) if response.is_retriable() => response.status.to_string(),
                    Ok(response) => return interpret(response.status, &response.body, &place),
                    Err(http::Error::Retriable(cause)) => cause,
                    Err(http::Error::Fatal(cause)) => {
                        return Err(Error::Registry(format!("{place}: {cause}")));
                    }
                };
                tracing::warn!("{place} failed, and will be asked again: {cause}");
                self.endpoint.fail_over();
                backoff.wait().await;
            }
        };
        let mut is_closed = self.is_closed.subscribe();
        tokio::select! {
            outcome = in_any_runtime(persist) => outcome,
            _ = is_closed.wait_for(|is_closed| *is_closed) => Err(Error::Registry(format!("{} was closed", place()))),
        }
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
