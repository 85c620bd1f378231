//! The keys of the `http_client` output.

use std::sync::Arc;
use std::time::Duration;

use super::{Batching, Framing, HttpConfig};
use crate::net::http::Method;
use crate::pipeline::codec::{Formats, Plain};
use crate::pipeline::config::{Field, Section};
use crate::pipeline::delivery::Delivery;
use crate::pipeline::processor::Filter;
use crate::pipeline::processor::http::{Defaults, Service, Target, content_type};
use crate::pipeline::sink::{Output, address};

pub(crate) fn read(block: &Field<'_>, _: Delivery) -> Option<Output> {
    block.map(|section| {
        let formats = Formats::read(section, false);
        let format = formats.as_ref().map_or(Plain::Json, |formats| formats.value.plain);
        let batch = section.optional("batch").and_then(|it| it.map(|it| batching(it, format)));
        let batching = batch.unwrap_or(Batching::NONE);
        let defaults = Defaults {
            verb: Method::POST,
            // Records are spread over this many batches.
            max_in_flight: if batch.is_some() { 4 } else { 64 },
            content_type: Some(match (batching.framing, format) {
                (Framing::Lines, Plain::Json) => "application/x-ndjson",
                _ => content_type(format),
            }),
        };
        let (service, builder) = (Service::read(section, defaults), Filter::read_builder(section));
        let target = Target::read(section, &builder, service.as_ref());
        let filters: Vec<_> = target.filters().cloned().collect();
        let addressing = address::processor(
            &filters,
            Box::new(move |variables, buffers, address| target.write(variables, buffers, address)),
        );
        let config = HttpConfig { service: Arc::new(service?), batching, addressing };
        Some(Output::new(block.site(), config, formats?))
    })
}

fn batching(section: &mut Section<'_>, format: Plain) -> Option<Batching> {
    let count = section.optional("count").map_or(Some(100), |it| it.integer(1..=100_000));
    let bytes = section.optional("byte_size").map_or(Some(1_000_000), |field| field.size());
    let period = section.optional("period").map_or(Some(Duration::ZERO), |it| it.duration());
    let framings = [("array", Framing::Array), ("lines", Framing::Lines)];
    let framing =
        section.optional("format").map_or(Some(Framing::Array), |it| it.choice(&framings));
    if framing? == Framing::Array && format != Plain::Json {
        return section.field.reject("an array can only hold JSON", "add `format: lines`");
    }
    Some(Batching { framing: framing?, count: count? as usize, bytes: bytes?, period: period? })
}
