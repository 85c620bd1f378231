//! The commonest pipeline, with no YAML.

use std::sync::Arc;

use super::diagnostic::{ConfigError, Diagnostic};
use super::guarantee::{self, Role};
use super::processors;
use crate::client::Config;
use crate::pipeline::Pipeline;
use crate::pipeline::definition::{
    DEFAULT_MEMORY, DEFAULT_SHUTDOWN_TIMEOUT, Definition, Delivery, Input, MAX_THREADS, Origin,
    Output, Policy, Split,
};
use crate::pipeline::format::Formats;
use crate::pipeline::input::kafka::{KafkaInput, Topics};
use crate::pipeline::processor::{Chain, Parts, Stage, Step, Tombstones};
use crate::pipeline::records::{TOPIC_NAME_RULE, is_topic_name};

/// Builds a pipeline from one topic to another on the same cluster, as `kajaq pipe` does.
///
/// ```
/// use kajaq::client::Config;
/// use kajaq::pipeline::Pipe;
///
/// let config = Config::new("localhost:9092");
/// let pipeline = Pipe::new(&config, "posts", "titles", "titler").filter("{title}").build()?;
/// # Ok::<(), kajaq::pipeline::ConfigError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Pipe {
    client: Config,
    from: String,
    to: String,
    group: String,
    filter: Option<String>,
    threads: Option<usize>,
    delivery: Delivery,
    dead_letter: Option<String>,
}

impl Pipe {
    /// Copies `from` to `to` as a member of `group`. `client` serves both consumer and producer.
    pub fn new(client: &Config, from: &str, to: &str, group: &str) -> Self {
        Self {
            client: client.clone(),
            from: from.to_owned(),
            to: to.to_owned(),
            group: group.to_owned(),
            filter: None,
            threads: None,
            delivery: Delivery::AtLeastOnce,
            dead_letter: None,
        }
    }

    /// Runs a jq filter on each value. Each of its results is one record.
    pub fn filter(self, filter: &str) -> Self {
        Self { filter: Some(filter.to_owned()), ..self }
    }

    /// Sets the number of worker threads. The default is one per CPU.
    pub fn threads(self, threads: usize) -> Self {
        Self { threads: Some(threads), ..self }
    }

    /// Writes results and offsets in Kafka transactions.
    pub fn exactly_once(self) -> Self {
        Self { delivery: Delivery::ExactlyOnce, ..self }
    }

    /// Sends bad records to `topic`, where they would otherwise stop the pipeline.
    pub fn dead_letter(self, topic: &str) -> Self {
        Self { dead_letter: Some(topic.to_owned()), ..self }
    }

    /// Checks the settings and compiles the filter, without contacting a broker.
    pub fn build(self) -> Result<Pipeline, ConfigError> {
        let notes = guarantee::remarks(&self.client);
        let notes = notes.into_iter().map(|remark| Diagnostic::new(None, remark)).collect();
        Ok(Pipeline::new(self.define().map_err(ConfigError::one)?, notes))
    }

    fn define(self) -> Result<Definition, Diagnostic> {
        let object = |objection: Option<guarantee::Objection>| {
            objection.map_or(Ok(()), |(problem, hint)| {
                Err(Diagnostic::new(None, problem).with_hint(hint))
            })
        };
        self.check_names()?;
        let inputs = vec![self.input()?];
        let mut client = self.client;
        for role in [Role::Input, Role::Output] {
            object(guarantee::objection(&client, role, self.delivery))?;
        }
        for topic in std::iter::once(&self.to).chain(&self.dead_letter) {
            object(guarantee::feedback(&inputs, &client, topic)).map_err(|mistake| Diagnostic {
                message: format!("{topic}: {}", mistake.message),
                ..mistake
            })?;
        }
        let is_mixed = self.dead_letter.as_ref() == Some(&self.to);
        object(is_mixed.then_some(guarantee::DEAD_LETTERS_IN_OUTPUT))?;
        guarantee::complete_output(&mut client);
        client.resolve().map_err(|error| Diagnostic::new(None, error.to_string()))?;
        Ok(Definition {
            inputs,
            // The budget is what the property bounds in a plain consumer.
            memory: match client.is_set("queued.max.messages.kbytes") {
                true => client.settings.queued_bytes,
                false => DEFAULT_MEMORY,
            },
            output: Output::Kafka { client: Box::new(client), topic: Some(self.to) },
            catalog: Default::default(),
            threads: self.threads,
            delivery: self.delivery,
            policy: self
                .dead_letter
                .map_or(Policy::Stop, |topic| Policy::DeadLetter { topic, client: None }),
            http: None,
            shutdown_timeout: DEFAULT_SHUTDOWN_TIMEOUT,
        })
    }

    fn check_names(&self) -> Result<(), Diagnostic> {
        let mut topics = [&self.from, &self.to].into_iter().chain(&self.dead_letter);
        if let Some(topic) = topics.find(|topic| !is_topic_name(topic.as_bytes())) {
            let problem = format!("{topic:?} cannot name a topic");
            return Err(Diagnostic::new(None, problem).with_hint(TOPIC_NAME_RULE));
        }
        if self.client.settings.group_id.as_ref().is_some_and(|group| *group != self.group) {
            return Err(Diagnostic::new(None, "group.id contradicts the pipe's group")
                .with_hint("remove it"));
        }
        if self.threads.is_some_and(|threads| !(1..=MAX_THREADS).contains(&threads)) {
            return Err(Diagnostic::new(None, format!("there must be 1 to {MAX_THREADS} threads")));
        }
        Ok(())
    }

    fn input(&self) -> Result<Input, Diagnostic> {
        let mut stages = Vec::new();
        if let Some(text) = &self.filter {
            let path = "the filter";
            let filter = Step::builder().compile(text);
            let query = Step::new(
                filter.map_err(|error| processors::describe(&error, text, path))?,
                path.to_owned(),
            );
            stages.push(Arc::new(Stage::new(
                query,
                false,
                Parts::default(),
                Tombstones::Keep,
                false,
            )));
        }
        let client = self.client.clone().set("group.id", &self.group);
        let mut client = client.map_err(|error| Diagnostic::new(None, error.to_string()))?;
        guarantee::complete_input(&mut client);
        let topics = Topics::Names(vec![self.from.clone()]);
        Ok(Input {
            origin: Origin::Kafka(Box::new(KafkaInput {
                client,
                topics,
                commit_period: None,
                join: None,
            })),
            chain: Arc::new(Chain {
                stages,
                input: Formats::DEFAULT,
                output: Formats::DEFAULT,
                needs_topic: false,
                adapter: None,
            }),
            split: Split::NONE,
        })
    }
}
