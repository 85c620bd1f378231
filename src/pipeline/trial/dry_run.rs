//! Printing what a pipeline would write.

use std::path::Path;
use std::sync::Arc;

use super::detach;
use crate::pipeline::config::{ConfigError, Diagnostic, Purpose};
use crate::pipeline::definition::Policy;
use crate::pipeline::load::{self, Loaded};
use crate::pipeline::operator::Step;
use crate::pipeline::sink::StandIn;
use crate::pipeline::source::Preview;
use crate::pipeline::{Pipeline, environment, sink};

/// A run that joins no group, creates no topic, and writes and commits nothing.
#[derive(Clone, Copy, Debug)]
pub struct DryRun {
    /// Whether to read from the start, and not from the group's offsets.
    pub from_beginning: bool,
    /// Whether to print whole records, and not only values.
    pub envelope: bool,
    /// Whether `http` processors may send requests that can change something.
    pub allows_http_writes: bool,
}

impl DryRun {
    /// Reads a configuration file, with blocking I/O.
    pub fn load(self, path: &Path) -> Result<Pipeline, ConfigError> {
        let Loaded { mut notes, text, .. } = load::load(path, &environment, Purpose::Run)?;
        let stand_in = StandIn::new(sink::stdout(self.envelope));
        let mut builder = load::for_trial(&text, &environment, Purpose::Run, &stand_in)?;
        let mut steps =
            builder.inputs.iter().flat_map(|it| &it.processors).chain(&builder.processors);
        let may_write = stand_in.processors.take().iter().any(|it| it.effects().may_write);
        if may_write && !self.allows_http_writes {
            let problem = "an http processor sends requests other than GET, which may write";
            let hint = "pass --allow-http-writes if they are harmless, or use `kajaq test`";
            return Err(ConfigError::one(Diagnostic::new(None, problem).with_hint(hint)));
        }
        let mut remark = |remark: String| notes.push(Diagnostic::new(None, remark));
        remark("this is a dry run: nothing is written or committed".to_owned());
        let is_stateful = steps.any(|step| matches!(step, Step::Keyed(_)));
        if is_stateful {
            remark("the state starts empty, and a stop closes every window".to_owned());
        }
        if let Policy::DeadLetter { topic } = &builder.policy.0 {
            remark(format!("the records that would go to {topic} are logged as skipped"));
            builder.policy.0 = Policy::Skip;
        }
        let definition = detach(builder, |input| match input.source.kafka() {
            Some(kafka) => {
                // The rows of a table are only right if all of it is read.
                let is_table = is_stateful && input.is_table || !input.sides.is_empty();
                let from_beginning = self.from_beginning || is_table;
                Arc::new(Preview { kafka: kafka.clone(), from_beginning })
            }
            None => input.source.clone(),
        })?;
        Ok(Pipeline::new(definition, notes))
    }
}
