//! The open sinks of a pipeline.

use std::sync::Arc;

use crate::pipeline::definition::Definition;
use crate::pipeline::delivery::Delivery;
use crate::pipeline::error::Error;
use crate::pipeline::sink::{KafkaSink, OpenOptions, Sink};

#[derive(Clone)]
pub(super) struct Sinks {
    pub(super) results: Arc<dyn Sink>,
    /// The same as `results`, unless dead letters have a sink of their own.
    pub(super) dead_letters: Arc<dyn Sink>,
    /// For the internal topics, if there are any. Under exactly-once it is `results` too.
    pub(super) state: Option<Arc<KafkaSink>>,
}

impl Sinks {
    /// Connects, however long that takes. Cancel-safe.
    pub(super) async fn open(
        definition: Arc<Definition>,
        options: OpenOptions,
    ) -> Result<Self, Error> {
        let has_changelog = definition.topology.as_ref().is_some_and(|it| it.cluster.is_some());
        let is_exactly_once = definition.delivery == Delivery::ExactlyOnce;
        let state = match (&definition.state_sink, definition.sink.kafka()) {
            (Some(own), _) => Some(
                own.connect(&OpenOptions { dead_letter_topic: None, ..options.clone() }).await?,
            ),
            (None, Some(output)) if has_changelog => Some(output.connect(&options).await?),
            (None, _) => None,
        };
        let state = state.map(Arc::new);
        let options = OpenOptions {
            transactional_id: options.transactional_id.filter(|_| is_exactly_once),
            ..options
        };
        let results: Arc<dyn Sink> = match state.clone().filter(|_| is_exactly_once) {
            Some(shared) => shared,
            None => definition.sink.open(&options).await?,
        };
        let dead_letters = match &definition.dead_letter_sink {
            Some(sink) => sink.open(&options).await?,
            None => results.clone(),
        };
        Ok(Self { results, dead_letters, state })
    }

    /// The sink that commits transactions.
    pub(super) fn transactional(&self) -> &dyn Sink {
        self.state.as_deref().map_or(&*self.results, |state| state)
    }

    pub(super) async fn flush(self) {
        let other = async |sink: &dyn Sink| {
            if !std::ptr::addr_eq(sink, &*self.results) {
                sink.flush().await;
            }
        };
        tokio::join!(self.results.flush(), other(&*self.dead_letters), other(self.transactional()));
    }
}
