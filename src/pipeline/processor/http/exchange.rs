//! A request with its answer, and the cache of those.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use tokio::sync::OnceCell;

use super::service::{Refusal, Service, positive_duration};
use crate::net::http::Response;
use crate::pipeline::config::Section;
use crate::pipeline::error::{BadData, ErrorKind};

/// About what an entry of the cache takes beside its bytes.
const ENTRY_BYTES: usize = 256;

/// All in which one request differs from another.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Request {
    pub(super) target: String,
    pub(super) body: Option<Bytes>,
}

/// All records that share one get the same answer, for which one request is made.
pub(super) struct Exchange {
    pub(super) request: Request,
    outcome: OnceCell<Result<Answer, BadData>>,
}

pub(super) struct Answer {
    pub(super) status: u16,
    /// Empty unless the status is 2xx.
    pub(super) body: Bytes,
    received: Instant,
}

impl Answer {
    pub(super) fn of(outcome: Result<Response, Refusal>) -> Result<Self, BadData> {
        match outcome {
            Ok(Response { status, body, .. }) => {
                let body = if status.is_success() { body } else { Bytes::new() };
                Ok(Self { status: status.as_u16(), body, received: Instant::now() })
            }
            Err(Refusal::OfRecord(bad)) => {
                Err(bad.hint("list the status in `successful_on` and test $status"))
            }
            Err(Refusal::OfAll(cause)) => Err(BadData::new(cause).fatal(ErrorKind::Service)),
        }
    }
}

impl Exchange {
    pub(super) fn new(request: Request) -> Arc<Self> {
        Arc::new(Self { request, outcome: OnceCell::new() })
    }

    pub(super) fn outcome(&self) -> Option<&Result<Answer, BadData>> {
        self.outcome.get()
    }

    /// Ends once there is an outcome. Cancel-safe.
    pub(super) async fn complete(&self, service: &Service) {
        let Request { target, body } = &self.request;
        let send = || async { Answer::of(service.send(target, body.clone()).await) };
        self.outcome.get_or_init(send).await;
    }
}

pub(super) struct Cache {
    lifetime: Duration,
    exchanges: quick_cache::sync::Cache<Request, (Arc<Exchange>, usize), ByBytes>,
}

#[derive(Clone)]
struct ByBytes;

impl quick_cache::Weighter<Request, (Arc<Exchange>, usize)> for ByBytes {
    fn weight(&self, _: &Request, (_, bytes): &(Arc<Exchange>, usize)) -> u64 {
        *bytes as u64
    }
}

impl Cache {
    pub(super) fn read(section: &mut Section<'_>) -> Option<Self> {
        let lifetime = section.required("ttl", "5m").and_then(|field| positive_duration(&field));
        let bytes = section.optional("max_size").map_or(Some(32_000_000), |field| field.size())?;
        let entries = (bytes / (4 * ENTRY_BYTES)).clamp(1, 1 << 20);
        let exchanges = quick_cache::sync::Cache::with_weighter(entries, bytes as u64, ByBytes);
        Some(Self { lifetime: lifetime?, exchanges })
    }

    /// One that is answered and still fresh, or under way, or else new. A failure is not reused.
    pub(super) fn exchange(&self, request: Request) -> Arc<Exchange> {
        let is_usable = |exchange: &Arc<Exchange>| match exchange.outcome() {
            Some(Ok(answer)) => answer.received.elapsed() < self.lifetime,
            Some(Err(_)) => false,
            None => true,
        };
        self.exchanges.get(&request).map(|(it, _)| it).filter(is_usable).unwrap_or_else(|| {
            let exchange = Exchange::new(request);
            self.store(&exchange);
            exchange
        })
    }

    /// Must be called again once `exchange` has its answer, which then counts too.
    pub(super) fn store(&self, exchange: &Arc<Exchange>) {
        let Request { target, body } = &exchange.request;
        let answer = exchange.outcome().and_then(|outcome| outcome.as_ref().ok());
        let bodies = body.iter().chain(answer.map(|answer| &answer.body));
        let bytes = ENTRY_BYTES + 2 * target.len() + bodies.map(Bytes::len).sum::<usize>();
        self.exchanges.insert(exchange.request.clone(), (exchange.clone(), bytes));
    }
}
