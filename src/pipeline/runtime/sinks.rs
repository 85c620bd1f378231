//! The open sinks of a pipeline.

use std::sync::Arc;

use crate::pipeline::definition::Definition;
use crate::pipeline::error::Error;
use crate::pipeline::sink::{OpenOptions, Sink};

#[derive(Clone)]
pub(super) struct Sinks {
    pub(super) results: Arc<dyn Sink>,
    /// The same as `results`, unless dead letters have a sink of their own.
    pub(super) dead_letters: Arc<dyn Sink>,
}

impl Sinks {
    /// Connects, however long that takes. Cancel-safe.
    pub(super) async fn open(
        definition: Arc<Definition>,
        options: OpenOptions,
    ) -> Result<Self, Error> {
        let results = definition.sink.open(&options).await?;
        let dead_letters = match &definition.dead_letter_sink {
            Some(sink) => sink.open(&options).await?,
            None => results.clone(),
        };
        Ok(Self { results, dead_letters })
    }

    pub(super) async fn flush(self) {
        if Arc::ptr_eq(&self.results, &self.dead_letters) {
            return self.results.flush().await;
        }
        tokio::join!(self.results.flush(), self.dead_letters.flush());
    }
}
