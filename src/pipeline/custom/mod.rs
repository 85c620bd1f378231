//! Processors and outputs of your own.
//!
//! Implement [`Processor`] or [`Sink`], give it a name in [`Components`], and use that name in a
//! configuration. `examples/custom.rs` has one of each.
//!
//! ```
//! use kajaq::pipeline::Pipeline;
//! use kajaq::pipeline::custom::{Components, Emitter, Failure, Processor, Record};
//!
//! #[derive(serde::Deserialize)]
//! struct Repeat {
//!     times: usize,
//! }
//!
//! impl Processor for Repeat {
//!     fn process(&self, record: Record<'_>, results: &mut Emitter<'_>) -> Result<(), Failure> {
//!         (0..self.times).for_each(|_| results.emit(record));
//!         Ok(())
//!     }
//! }
//!
//! let components = Components::new().processor("repeat", |repeat: Repeat| Ok(repeat));
//! let yaml = "{input: {stdin: {}}, pipeline: {processors: [repeat: {times: 2}]}, output: {stdout: {}}}";
//! let pipeline = Pipeline::from_yaml_with_components(yaml, &components)?;
//! # Ok::<(), kajaq::pipeline::ConfigError>(())
//! ```

mod processor;
mod record;
mod sink;

use std::fmt;
use std::sync::Arc;

use serde::de::DeserializeOwned;

pub use self::processor::{Emitter, Processor};
pub use self::record::Record;
pub use self::sink::Sink;
use super::codec::Formats;
use super::config::{CustomKinds, Field, Value};
use super::operator::Step;
use super::sink::Output;

/// Processors and outputs by name. One that has the name of a built-in kind takes its place, so a
/// later release cannot take a name away.
#[derive(Clone, Default)]
pub struct Components(pub(super) CustomKinds);

impl Components {
    /// None yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a kind of processor. `create` is called for each block of that name, as a configuration
    /// is read. It gets the block with its variables expanded, and its error is shown at the block.
    #[must_use]
    pub fn processor<Config: DeserializeOwned, P: Processor>(
        mut self,
        name: &'static str,
        create: impl Fn(Config) -> Result<P, Failure> + Send + Sync + 'static,
    ) -> Self {
        let read = move |block: &Field<'_>| {
            let adapter = processor::Adapter::new(&block.path, read(block, &create)?);
            Some(Step::Stateless(Arc::new(adapter)))
        };
        self.0.add(name, Box::new(read));
        self
    }

    /// Adds a kind of output, in the same way. `create` should contact nobody: connect in
    /// [`Sink::write`], where an outage is waited out.
    #[must_use]
    pub fn sink<Config: DeserializeOwned, S: Sink>(
        mut self,
        name: &'static str,
        create: impl Fn(Config) -> Result<S, Failure> + Send + Sync + 'static,
    ) -> Self {
        let read = move |block: &Field<'_>| {
            let adapter = sink::Adapter::new(name, read(block, &create)?);
            Some(Output::new(block.site(), adapter, Formats::DEFAULT))
        };
        self.0.add(name, Box::new(read));
        self
    }
}

fn read<Config: DeserializeOwned, T>(
    block: &Field<'_>,
    create: impl Fn(Config) -> Result<T, Failure>,
) -> Option<T> {
    let (errors, hint) = (block.reader.errors.borrow().len(), "see the keys of this component");
    let json = if matches!(block.node.value, Value::Null) { b"{}".to_vec() } else { block.json() };
    if block.reader.errors.borrow().len() > errors {
        return None;
    }
    match serde_json::from_slice(&json) {
        Ok(config) => create(config).map_or_else(|why| block.reject(why.message, hint), Some),
        // Its line and column are not those of the file.
        Err(error) => {
            let message = error.to_string();
            block.reject(message.rsplit_once(" at line ").map_or(&*message, |it| it.0), hint)
        }
    }
}

impl fmt::Debug for Components {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.0.names()).finish()
    }
}

/// Why a component has failed, which decides what the pipeline does. The message is logged.
#[derive(Clone, Debug)]
pub struct Failure {
    kind: FailureKind,
    message: String,
}

#[derive(Clone, Copy, Debug)]
enum FailureKind {
    BadData,
    Outage,
    Fatal,
}

impl Failure {
    /// A record is at fault, so `errors.policy` applies.
    pub fn bad_data(message: impl fmt::Display) -> Self {
        Self { kind: FailureKind::BadData, message: message.to_string() }
    }

    /// The same call may succeed later, and is repeated without limit.
    pub fn outage(message: impl fmt::Display) -> Self {
        Self { kind: FailureKind::Outage, message: message.to_string() }
    }

    /// The pipeline stops, whatever its policy.
    pub fn fatal(message: impl fmt::Display) -> Self {
        Self { kind: FailureKind::Fatal, message: message.to_string() }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}
