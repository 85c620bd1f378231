//! Processors: what happens to one record between input and output.
//!
//! A format only applies to what a filter reads or writes. Every other byte passes as it is.

mod chain;
mod datum;
mod headers;
pub(crate) mod http;
mod jq;
mod keep_deletes;
mod placeholders;
mod split;
#[cfg(test)]
mod tests;
mod transcode;
mod unwrap_cdc;
mod validate;

use std::sync::Arc;

use kajaq_protocol::batch::WireHeaders;

pub(crate) use self::chain::{Chain, ChainConfig, Emitter, OutputRules};
pub(crate) use self::datum::Datum;
pub(crate) use self::headers::to_json as headers_to_json;
use self::http::Responder;
pub(crate) use self::jq::{Bindings, Filter, Reads, from_query};
pub(crate) use self::keep_deletes::{KeepDeletes, emit_or_delete};
pub(crate) use self::placeholders::PlaceholderCheck;
pub(crate) use self::split::{SMALL_UNITS, Split};
pub(crate) use self::transcode::without_header;
use super::codec::Formats;
use super::config::Field;
use super::error::ProcessError;
use super::meter::Meters;

type ReadProcessor = fn(&Field<'_>) -> Option<Arc<dyn ProcessorConfig>>;

/// Every kind of stateless processor, by its name in a configuration.
pub(crate) const PROCESSORS: &[(&str, ReadProcessor)] = &[
    ("jq", jq::read),
    ("http", http::read),
    ("split", split::read_split),
    ("batch", split::read_batch),
    ("unwrap_cdc", unwrap_cdc::read),
    ("validate", validate::read),
];

/// A processor as it is configured, which all threads share.
pub(crate) trait ProcessorConfig: Send + Sync {
    fn effects(&self) -> Effects {
        Effects::default()
    }

    /// One thread's processor for one input, unless it changes no record.
    fn instantiate(self: Arc<Self>, placement: &Placement<'_>) -> Option<Box<dyn Processor>>;

    /// Makes it ask `responder` from now on, if it calls an HTTP service.
    fn answer_with(&self, _responder: &Responder) {}
}

/// Records reach a processor in any order, and on any of the worker threads.
pub(crate) trait Processor {
    /// Gives each result of `message` to `next`. After an error, they are all taken back.
    fn process(
        &mut self,
        message: &Message<'_>,
        next: &mut Emitter<'_>,
    ) -> Result<(), ProcessError>;

    /// Calls [`Chain::report`] on any chains of its own.
    fn report(&mut self) {}
}

/// What the rest of the pipeline must know about a processor.
#[derive(Clone, Copy, Default)]
pub(crate) struct Effects {
    /// It chooses topics.
    pub(crate) routes: bool,
    /// It may change keys, or timestamps.
    pub(crate) sets_key: bool,
    pub(crate) sets_timestamp: bool,
    /// It computes keys from values, which a tombstone does not have.
    pub(crate) rekeys: bool,
    /// It makes tombstones that have only their key to go by.
    pub(crate) deletes_by_key: bool,
    /// Its results go to state that fills in Debezium's placeholders, with `complete_row`.
    pub(crate) completes_rows: bool,
    /// It writes strings without their quotes.
    pub(crate) writes_raw: bool,
    /// It calls a service, and its records wait for the answers.
    pub(crate) calls: bool,
    /// Those calls can change something.
    pub(crate) may_write: bool,
    /// Set, to its name, if it takes the value as it was read, and so has to be the first.
    pub(crate) decodes_value: Option<&'static str>,
    /// Set if it only bounds the units of work.
    pub(crate) split: Option<Split>,
}

/// Where in a chain a processor runs.
pub(crate) struct Placement<'a> {
    pub(crate) input: &'a Formats,
    pub(crate) output: &'a Formats,
    /// Whether the chain gives keys that are computed from values to the output.
    pub(crate) rekeys: bool,
    pub(crate) meters: &'a Meters,
    /// As [`Effects::completes_rows`], for any processor of the chain.
    pub(crate) completes_rows: bool,
    /// Likewise for [`Effects::calls`].
    pub(crate) calls: bool,
    /// Whether another processor, or an encoder, reads its results.
    pub(crate) is_followed: bool,
}

/// A record between two processors.
#[derive(Clone, Copy)]
pub(crate) struct Message<'a> {
    pub(crate) key: Datum<'a>,
    pub(crate) value: Datum<'a>,
    pub(crate) headers: WireHeaders<'a>,
    pub(crate) timestamp: i64,
    pub(crate) topic: Option<&'a str>,
    pub(crate) partition: Option<i32>,
}
