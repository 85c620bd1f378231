//! The processor that gives each result to its cases. The number of the case is its address.

use std::fmt::Write;
use std::sync::Arc;

use super::Switch;
use crate::jq;
use crate::pipeline::codec::{Format, Formats, Plain};
use crate::pipeline::error::{BadData, ProcessError};
use crate::pipeline::processor::{
    Bindings, Chain, ChainConfig, Datum, Emitter, Message, Placement, Processor, ProcessorConfig,
    Reads,
};
use crate::pipeline::record_view::INPUT;
use crate::pipeline::records::{Record, Records};
use crate::pipeline::sink::{Output, address};

impl ProcessorConfig for Switch {
    fn instantiate(self: Arc<Self>, placement: &Placement<'_>) -> Option<Box<dyn Processor>> {
        let chains =
            self.outputs.iter().map(|it| ending(it, placement.input).instantiate()).collect();
        let reads = self.rules.iter().map(|rule| Reads::of(&rule.check)).collect();
        let (bindings, verdict, results, address) = Default::default();
        Some(Box::new(Router { switch: self, chains, reads, bindings, verdict, results, address }))
    }
}

/// All that would end the pipeline's chain if `output` were the only one.
pub(super) fn ending(output: &Output, input: &Formats) -> ChainConfig {
    ChainConfig {
        processors: output.sink.processors(),
        input: input.clone(),
        output: output.formats.clone(),
        encoders: output.encoders.clone(),
        rules: output.sink.rules(),
        meters: Default::default(),
        is_first: false,
        is_last: true,
    }
}

struct Router {
    switch: Arc<Switch>,
    /// These two are by case.
    chains: Vec<Chain>,
    reads: Vec<Reads>,
    bindings: Bindings,
    verdict: jq::Output,
    results: Records,
    address: String,
}

impl Processor for Router {
    fn process(
        &mut self,
        message: &Message<'_>,
        next: &mut Emitter<'_>,
    ) -> Result<(), ProcessError> {
        let Self { switch, chains, reads, bindings, verdict, results, address } = self;
        let mut is_taken = false;
        for (case, rule) in switch.rules.iter().enumerate() {
            if let Some(check) = &rule.check {
                let variables =
                    bindings.bind(message, next.origin, next.record.offset, reads[case], check)?;
                let verdict = check.run_for_one(variables[INPUT], &variables, verdict)?;
                if matches!(verdict, Datum::Json(b"null" | b"false")) {
                    continue;
                }
            }
            let Formats { key, value } = &switch.outputs[case].formats;
            let (key, value) = (fit(message.key, key)?, fit(message.value, value)?);
            results.clear();
            let message = Message { key, value, ..*message };
            chains[case].resume(&message, next.record, next.origin, results)?;
            for result in results.iter() {
                address.clear();
                // Writing to a string cannot fail.
                let _ = write!(address, "{case}");
                next.push_bounded(&Record {
                    topic: address::join(address, result.topic),
                    ..result
                })?;
            }
            is_taken = true;
            if !rule.continues {
                break;
            }
        }
        match is_taken {
            true => Ok(()),
            false => Err(BadData::new("no case of the switch takes the record")
                .hint("add a last case with no `check`, drop such records with `select`")
                .into()),
        }
    }
}

/// A codec takes JSON, which bytes that no filter has read may not be yet.
fn fit<'a>(datum: Datum<'a>, format: &Format) -> Result<Datum<'a>, BadData> {
    match datum {
        Datum::Wire(text, Plain::String) if format.has_codec() => match str::from_utf8(text) {
            Ok(_) => Ok(Datum::Text(text)),
            Err(_) => Err(BadData::new("the key or the value is not UTF-8")),
        },
        Datum::Wire(_, Plain::Base64) if format.has_codec() => {
            Err(BadData::new("a case cannot encode base64 that no filter has read")
                .hint("pass it through a jq processor"))
        }
        _ => Ok(datum),
    }
}
