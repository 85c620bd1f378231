//! The `http` processor, and what it shares with the `http_client` output.

mod calls;
mod exchange;
mod service;
mod target;
#[cfg(test)]
mod tests;

use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use tokio::sync::Semaphore;

use self::calls::{Call, OwnedMessage};
pub(crate) use self::calls::{Calls, QueuedRequest};
use self::exchange::{Answer, Cache, Exchange, Request};
pub(crate) use self::service::{Defaults, Refusal, Service, content_type, positive_duration};
pub(crate) use self::target::{FilterBuffers, Target};
use super::{
    Bindings, Datum, Effects, Emitter, Filter, Message, Placement, Processor, ProcessorConfig,
    Reads,
};
use crate::jq::{self, Tape};
use crate::net::http::{Method, Response, StatusCode};
use crate::pipeline::codec::Plain;
use crate::pipeline::config::{Field, Section};
use crate::pipeline::error::{BadData, ErrorKind, ProcessError};
use crate::pipeline::record_view::{INPUT, VARIABLES};

/// How many times `max_in_flight` a unit of work asks for at once, so that the service stays busy.
const WINDOW_ROUNDS: usize = 4;

const FORMATS: [(&str, Plain); 3] =
    [("json", Plain::Json), ("string", Plain::String), ("base64", Plain::Base64)];

/// Answers in place of the service. Given the verb, the whole URL and the body of a request, it
/// returns a status and a body, or else a message that stops the pipeline. Nothing is retried.
pub(crate) type Responder =
    Arc<dyn Fn(&str, &str, Option<&[u8]>) -> Result<(u16, Vec<u8>), String> + Send + Sync>;

struct Http {
    service: Service,
    target: Target,
    body: Option<Filter>,
    body_format: Plain,
    result: Filter,
    response_format: Plain,
    /// By the filters that make the request, and by `result`.
    reads: [Reads; 2],
    cache: Option<Cache>,
    in_flight: Arc<Semaphore>,
    responder: OnceLock<Responder>,
}

pub(super) fn read(block: &Field<'_>) -> Option<Arc<dyn ProcessorConfig>> {
    Some(Arc::new(block.map(keys)?))
}

fn keys(section: &mut Section<'_>) -> Option<Http> {
    let builder = Filter::read_builder(section);
    let mut format =
        |key| section.optional(key).and_then(|it| it.choice(&FORMATS)).unwrap_or(Plain::Json);
    let (body_format, response_format) = (format("body_format"), format("response_format"));
    let body = section.optional("body").and_then(|field| Filter::read(&field, &builder));
    let defaults = Defaults {
        verb: if body.is_some() { Method::POST } else { Method::GET },
        max_in_flight: 64,
        content_type: body.as_ref().map(|_| content_type(body_format)),
    };
    let service = Service::read(section, defaults);
    let target = Target::read(section, &builder, service.as_ref());
    let cache = section.optional("cache").and_then(|field| field.map(Cache::read));
    let builder = builder.variable("response").variable("status");
    let result = match section.optional("result") {
        Some(field) => Filter::read(&field, &builder)?,
        None => Filter::new(builder.compile("$response").ok()?, section.field.path.clone()),
    };
    let reads = [Reads::of(target.filters().chain(&body)), Reads::of([&result])];
    let service = service?;
    Some(Http {
        in_flight: Arc::new(Semaphore::new(service.max_in_flight)),
        service,
        target,
        body,
        body_format,
        result,
        response_format,
        reads,
        cache,
        responder: OnceLock::new(),
    })
}

impl ProcessorConfig for Http {
    fn effects(&self) -> Effects {
        Effects { calls: true, may_write: !self.service.verb.is_safe(), ..Effects::default() }
    }

    fn instantiate(self: Arc<Self>, _: &Placement<'_>) -> Option<Box<dyn Processor>> {
        let (bindings, buffers, bytes, text, tape) = Default::default();
        Some(Box::new(Instance { config: self, bindings, buffers, bytes, text, tape }))
    }

    fn answer_with(&self, responder: &Responder) {
        self.responder.get_or_init(|| responder.clone());
    }
}

impl Http {
    fn queue(self: &Arc<Self>, exchange: Arc<Exchange>) -> QueuedRequest {
        let http = self.clone();
        let make = Box::pin(async move {
            exchange.complete(&http.service).await;
            http.cache.iter().for_each(|cache| cache.store(&exchange));
        });
        QueuedRequest { in_flight: self.in_flight.clone(), make }
    }

    fn ask(&self, responder: &Responder, request: &Request) -> Result<Answer, BadData> {
        let (verb, url) = (self.service.verb.as_str(), self.service.url_of(&request.target));
        let response = responder(verb, url.as_str(), request.body.as_deref()).and_then(|answer| {
            let status = StatusCode::from_u16(answer.0).map_err(|error| error.to_string())?;
            Ok(Response { status, headers: Default::default(), body: answer.1.into() })
        });
        Answer::of(response.map_err(Refusal::OfAll).and_then(|it| self.service.judge(it)))
    }
}

struct Instance {
    config: Arc<Http>,
    bindings: Bindings,
    buffers: FilterBuffers,
    bytes: Vec<u8>,
    text: String,
    tape: Tape,
}

impl Processor for Instance {
    fn process(
        &mut self,
        message: &Message<'_>,
        next: &mut Emitter<'_>,
    ) -> Result<(), ProcessError> {
        if let Some(responder) = self.config.responder.get().cloned() {
            let Some(request) = self.request(message, next)? else { return next.emit(message) };
            let answer = self.config.ask(&responder, &request)?;
            return self.emit_results(message, &answer, next);
        }
        let processor = Arc::as_ptr(&self.config).addr();
        let (number, earlier) = calls(next)?.next(processor);
        let is_held_back = calls(next)?.holds_back(processor);
        if is_held_back && calls(next)?.is_full() {
            return Ok(());
        }
        let exchange = match &earlier {
            Some(call) => call.exchange.clone(),
            None => match (self.request(message, next)?, &self.config.cache) {
                (None, _) if is_held_back => return Ok(()),
                (None, _) => return next.emit(message),
                (Some(request), Some(cache)) => cache.exchange(request),
                (Some(request), None) => Exchange::new(request),
            },
        };
        match exchange.outcome() {
            Some(_) if is_held_back => Ok(()),
            Some(Err(bad)) => Err(bad.clone().into()),
            Some(Ok(answer)) => {
                let message = earlier.as_ref().map_or(*message, |call| call.message.get());
                self.emit_results(&message, answer, next)
            }
            None => {
                let window = WINDOW_ROUNDS * self.config.service.max_in_flight;
                calls(next)?.wait_for(processor, self.config.queue(exchange.clone()), window);
                if earlier.is_none() {
                    let call = Call { message: OwnedMessage::new(message), exchange };
                    calls(next)?.keep(processor, number, call);
                }
                Ok(())
            }
        }
    }
}

fn calls<'a>(next: &'a mut Emitter<'_>) -> Result<&'a mut Calls, BadData> {
    let misplaced =
        || BadData::new("an http processor cannot wait here").fatal(ErrorKind::Internal);
    next.calls.as_deref_mut().ok_or_else(misplaced)
}

impl Instance {
    /// A tombstone needs none.
    fn request(
        &mut self,
        message: &Message<'_>,
        next: &Emitter<'_>,
    ) -> Result<Option<Request>, BadData> {
        let Self { config, bindings, buffers, bytes, .. } = self;
        if matches!(message.value, Datum::Absent) {
            return Ok(None);
        }
        let first = config.target.filters().chain(&config.body).next().unwrap_or(&config.result);
        let variables =
            bindings.bind(message, next.origin, next.record.offset, config.reads[0], first)?;
        let mut request = Request { target: String::new(), body: None };
        config.target.write(&variables, buffers, &mut request.target)?;
        if let Some(filter) = &config.body {
            let body = filter.run_for_one(variables[INPUT], &variables, &mut buffers.output)?;
            let body = body.write("body", config.body_format, bytes);
            request.body = body.map_err(|bad| filter.blame(bad))?.map(Bytes::copy_from_slice);
        }
        Ok(Some(request))
    }

    fn emit_results(
        &mut self,
        message: &Message<'_>,
        answer: &Answer,
        next: &mut Emitter<'_>,
    ) -> Result<(), ProcessError> {
        let Self { config, bindings, buffers: FilterBuffers { output, .. }, text, tape, .. } = self;
        let Http { result, response_format, reads, .. } = &**config;
        let unreadable = |problem: &str| {
            BadData::new(format_args!("the response of {} is not {problem}", config.service.name()))
                .hint("set `response_format` to string or base64")
        };
        let response = match (&*answer.body, response_format) {
            _ if !result.reads_variable(VARIABLES.len()) => jq::Input::Null,
            ([], _) => jq::Input::Null,
            (body, Plain::Json) => {
                let json = body.strip_prefix(b"\xef\xbb\xbf").unwrap_or(body);
                tape.read(json).map_err(|cause| unreadable(&format!("JSON: {cause}")))?;
                jq::Input::Json(json)
            }
            (body, format) => Datum::Wire(body, *format)
                .read("response", text)
                .map_err(|_| unreadable("UTF-8"))?,
        };
        let record = bindings.bind(message, next.origin, next.record.offset, reads[1], result)?;
        let mut variables = [response; VARIABLES.len() + 2];
        variables[..VARIABLES.len()].copy_from_slice(&record);
        variables[VARIABLES.len() + 1] = jq::Input::Integer(answer.status.into());
        result.run(record[INPUT], &variables, output)?;
        (0..output.len()).try_for_each(|index| {
            next.emit(&Message { value: Datum::from_result(output, index), ..*message })
        })
    }
}
