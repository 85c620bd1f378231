//! The commonest pipeline, with no YAML.

use super::Pipeline;
use super::builder::{Builder, Findings, MAX_THREADS};
use super::codec::Formats;
use super::config::{self, ConfigError, Diagnostic, Role, Site};
use super::definition::Policy;
use super::delivery::Delivery;
use super::meter::Meters;
use super::operator::Step;
use super::processor;
use super::sink::{KafkaSinkConfig, Output};
use super::source::{Input, KafkaConfig, Topics};
use crate::client::Config;
use crate::client::internal::{TOPIC_NAME_RULE, is_topic_name};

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
    processors: Option<String>,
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
            processors: None,
            threads: None,
            delivery: Delivery::AtLeastOnce,
            dead_letter: None,
        }
    }

    /// Runs a jq filter on each value. Each of its results is one record.
    pub fn filter(self, filter: &str) -> Self {
        Self { filter: Some(filter.to_owned()), ..self }
    }

    /// Runs processors after the filter. `yaml` is a list, as under `pipeline.processors`.
    pub fn processors(self, yaml: &str) -> Self {
        Self { processors: Some(yaml.to_owned()), ..self }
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
        let remarks = config::remarks(&self.client).into_iter();
        let notes = remarks.map(|remark| Diagnostic::new(None, remark)).collect();
        let mut findings = Findings { notes, ..Findings::default() };
        let later = self.processors.as_deref().map(super::load::processors).transpose()?;
        let mut builder = self.builder().map_err(ConfigError::one)?;
        builder.processors.extend(later.into_iter().flatten());
        let definition = builder.build(&mut findings);
        match findings.errors.is_empty() {
            true => Ok(Pipeline::new(definition, findings.notes)),
            false => Err(ConfigError { errors: findings.errors }),
        }
    }

    fn builder(self) -> Result<Builder, Diagnostic> {
        self.check_names()?;
        let filter = self.filter.as_deref().map(|text| processor::from_query(text, "the filter"));
        let (filter, mut meters) = (filter.transpose()?, Meters::default());
        filter.iter().for_each(|it| meters.add_stateless(it, "the filter", Some("filter".into())));
        let processors = Vec::from_iter(filter.map(Step::Stateless));
        let client = self.client_for(Role::Input, self.client.clone().group_id(&self.group))?;
        let source = KafkaConfig {
            client,
            topics: Topics::Names(vec![self.from.clone()]),
            commit_period: None,
        };
        let sink = KafkaSinkConfig::new(
            self.client_for(Role::Output, self.client.clone())?,
            Some(self.to.clone()),
        );
        let input = Input::new(Site::new(None, &self.from), source, Formats::DEFAULT);
        let output = Output::new(Site::new(None, &self.to), sink, Formats::DEFAULT);
        let dead_letters =
            |topic: String| (Policy::DeadLetter { topic: topic.clone() }, Site::new(None, &topic));
        Ok(Builder {
            processors,
            meters,
            threads: self.threads,
            // The limit is what the property bounds in a plain consumer.
            memory: self
                .client
                .is_set("queued.max.messages.kbytes")
                .then(|| self.client.queued_bytes()),
            delivery: self.delivery,
            policy: self.dead_letter.map(dead_letters).unwrap_or_default(),
            ..Builder::new(vec![input], output)
        })
    }

    fn client_for(&self, role: Role, client: Config) -> Result<Config, Diagnostic> {
        if let Some((problem, hint)) = config::objection(&client, role, self.delivery) {
            return Err(Diagnostic::new(None, problem).with_hint(hint));
        }
        let client = config::complete(client, role, self.delivery);
        client.validate().map_err(|error| Diagnostic::new(None, error.to_string()))?;
        Ok(client)
    }

    fn check_names(&self) -> Result<(), Diagnostic> {
        let mut topics = [&self.from, &self.to].into_iter().chain(&self.dead_letter);
        if let Some(topic) = topics.find(|topic| !is_topic_name(topic.as_bytes())) {
            let problem = format!("{topic:?} cannot name a topic");
            return Err(Diagnostic::new(None, problem).with_hint(TOPIC_NAME_RULE));
        }
        if self.client.configured_group_id().is_some_and(|group| *group != self.group) {
            return Err(Diagnostic::new(None, "group.id contradicts the pipe's group")
                .with_hint("remove it"));
        }
        if self.threads.is_some_and(|threads| !(1..=MAX_THREADS).contains(&threads)) {
            return Err(Diagnostic::new(None, format!("there must be 1 to {MAX_THREADS} threads")));
        }
        Ok(())
    }
}
