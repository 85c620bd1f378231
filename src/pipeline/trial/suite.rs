//! Running the `tests` of a configuration.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use kajaq_protocol::batch::WireHeaders;

use super::compare::{self, Expectations, to_wire};
use super::detach;
use super::feed::{Feed, Progress};
use crate::client::TopicPartition;
use crate::client::internal::lock;
use crate::pipeline::builder::Builder;
use crate::pipeline::codec::Formats;
use crate::pipeline::config::{ConfigError, Purpose};
use crate::pipeline::coordinator::Failure;
use crate::pipeline::definition::Policy;
use crate::pipeline::error::{BoxFuture, Error, ProcessError};
use crate::pipeline::load::cases::{Answer, Case, Parts};
use crate::pipeline::load::{self, Loaded};
use crate::pipeline::processor::http::Responder;
use crate::pipeline::records::{Record, Records};
use crate::pipeline::sink::{Accepted, OpenOptions, Sink, SinkConfig, StandIn, answered};
use crate::pipeline::source::{Input, Topics};
use crate::pipeline::tables::Loader;
use crate::pipeline::{Pipeline, environment};

/// The clock never moves a test's time.
const NEVER_IDLE: Duration = Duration::from_secs(365 * 24 * 3600);

/// The tests of one configuration.
pub struct Suite {
    text: String,
    cases: Vec<Case>,
}

/// One of them.
pub struct Test<'a> {
    text: &'a str,
    case: &'a Case,
}

impl Suite {
    /// Reads and checks a configuration file, with blocking I/O.
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        let Loaded { text, cases, .. } = load::load(path, &environment, Purpose::Test)?;
        Ok(Self { text, cases })
    }

    /// In the order of the file.
    pub fn tests(&self) -> impl ExactSizeIterator<Item = Test<'_>> {
        self.cases.iter().map(|case| Test { text: &self.text, case })
    }
}

impl Test<'_> {
    /// Its `name`.
    pub fn name(&self) -> &str {
        &self.case.name
    }

    /// The line on which it begins.
    pub fn line(&self) -> usize {
        self.case.line
    }

    /// Runs it on a pipeline of its own. A failure is lines for people, where those of a
    /// difference begin with `-`, `+` or a space.
    pub async fn run(&self) -> Result<(), String> {
        let text = |error: ConfigError| error.to_string();
        let (results, progress) = (Collector::default(), Arc::<Progress>::default());
        let stand_in = StandIn::new(Arc::new(results.clone()));
        let mut builder =
            load::for_trial(self.text, &environment, Purpose::Test, &stand_in).map_err(text)?;
        let records = prepare(&self.case.input, &builder)?;
        builder.tables.iter_mut().for_each(|table| table.is_filled_by_test = true);
        (builder.state.idle, builder.threads) = (NEVER_IDLE, Some(1));
        let (formats, mut feeds) = (builder.output.formats.clone(), Vec::new());
        let definition = detach(builder, |input| {
            let feed = Feed::new(feeds.len(), partitions(input, &records), progress.clone());
            feeds.push(feed.clone());
            Arc::new(feed)
        });
        let mut definition = definition.map_err(text)?;
        definition.commit_period = Duration::ZERO;
        definition.dead_letter_sink = Some(Arc::new(results.clone()));
        let responder = responder(self.case.answers.clone());
        stand_in.processors.take().iter().for_each(|processor| processor.answer_with(&responder));
        let pipeline = Pipeline::new(definition, Vec::new());
        let (definition, monitor) = (pipeline.definition.clone(), pipeline.monitor());
        progress.monitor.get_or_init(|| monitor.clone());

        let is_stateful = definition.topology.is_some();
        let feed = async {
            monitor.started().await;
            let (mut given, mut committed) = (0, progress.committed.subscribe());
            for (partition, records) in &records {
                for (table, _) in
                    definition.tables.iter().filter(|it| it.0.topic == partition.topic())
                {
                    let stored = Loader::new(table.clone(), false)
                        .store(partition.partition(), &records.get(0));
                    if let Err(ProcessError::Failed(why)) = stored {
                        return format!("table {:?}: {why}", table.table.name);
                    }
                }
                for feed in &feeds {
                    given += u64::from(feed.give(partition, records).await);
                    // This holds the sender.
                    let _ =
                        committed.wait_for(|committed| !is_stateful || *committed >= given).await;
                }
                results.begin_step();
            }
            feeds.iter().for_each(Feed::end);
            std::future::pending().await
        };
        let outcome = tokio::select! {
            biased;
            outcome = pipeline.run() => outcome,
            problem = feed => return Err(problem),
        };
        match (outcome, &self.case.error) {
            (Ok(_), None) => {}
            (Err(error), Some(wanted)) if error.to_string().contains(wanted) => {}
            (Err(error), _) => return Err(format!("the pipeline stopped: {error}")),
            (Ok(_), Some(wanted)) => {
                return Err(format!("the pipeline did not stop with {wanted:?}"));
            }
        }
        let dead_letter_topic = match &definition.policy {
            Policy::DeadLetter { topic } => Some(topic.as_str()),
            Policy::Stop | Policy::Skip => None,
        };
        let expectations = Expectations { formats: &formats, dead_letter_topic, is_stateful };
        expectations.check(&self.case.expect, &lock(&results.0))
    }
}

/// The topics that `input` names. A file's path stands for its topic.
fn named_topics(input: &Input) -> Vec<String> {
    match (input.source.kafka().map(|kafka| &kafka.topics), input.source.paths()) {
        (Some(Topics::Names(names)), _) => names.clone(),
        (Some(Topics::Pattern { .. }), _) => Vec::new(),
        (None, Some([first, ..])) => vec![first.display().to_string()],
        (None, _) => vec!["stdin".to_owned()],
    }
}

fn reads(input: &Input, topic: &str) -> bool {
    match input.source.kafka() {
        Some(kafka) => kafka.topics.contains(topic),
        None => named_topics(input) == [topic],
    }
}

/// Those that `records` are in, and one of each other topic, which holds time back as it would in Kafka.
fn partitions(input: &Input, records: &[(TopicPartition, Records)]) -> Vec<TopicPartition> {
    let used = records.iter().map(|(name, _)| name).filter(|name| reads(input, name.topic()));
    let mut all = BTreeSet::from_iter(used.cloned());
    for topic in named_topics(input) {
        if all.iter().all(|name| name.topic() != topic) {
            all.insert(TopicPartition::new(topic.as_str(), 0));
        }
    }
    all.into_iter().collect()
}

/// Each record as it would be read, with its partition.
fn prepare(input: &[Parts], builder: &Builder) -> Result<Vec<(TopicPartition, Records)>, String> {
    let named = BTreeSet::from_iter(builder.inputs.iter().flat_map(named_topics));
    let only = named.first().filter(|_| named.len() == 1);
    let (mut timestamp, mut offsets) = (0, HashMap::new());
    let each = |parts: &Parts| {
        let problem = |problem: &str| parts.site.describe(problem).to_string();
        let topic = parts.topic.as_ref().or(only);
        let topic = topic.ok_or_else(|| problem("needs a `topic`, since the input has several"))?;
        let formats = formats_of(topic, builder)
            .ok_or_else(|| problem(&format!("no input or table reads the topic {topic}")))?;
        let key = to_wire(parts.key.as_ref(), "key", &formats.key).map_err(|it| problem(&it))?;
        let value =
            to_wire(parts.value.as_ref(), "value", &formats.value).map_err(|it| problem(&it))?;
        let partition = TopicPartition::new(topic.as_str(), parts.partition.unwrap_or(0));
        let offset = *offsets.entry(partition.clone()).and_modify(|last| *last += 1).or_insert(0);
        timestamp = parts.timestamp.unwrap_or(timestamp);
        let headers = parts.headers.iter();
        let headers = headers.map(|(name, it)| (name.as_bytes(), it.as_deref().map(str::as_bytes)));
        let mut records = Records::default();
        records.push(&Record {
            offset,
            timestamp,
            key: key.as_deref(),
            value: value.as_deref(),
            headers: WireHeaders::encode(headers, &mut Vec::new()),
            topic: None,
            partition: None,
        });
        Ok((partition, records))
    };
    input.iter().map(each).collect()
}

fn formats_of<'b>(topic: &str, builder: &'b Builder) -> Option<&'b Formats> {
    let Some(input) = builder.inputs.iter().find(|input| reads(input, topic)) else {
        return builder.tables.iter().find(|table| table.topic == topic).map(|it| &it.formats);
    };
    let side = input.sides.iter().find(|(each, _)| each == topic);
    Some(side.map_or(&input.formats, |(_, formats)| formats))
}

/// Gives each request the first of `answers` that fits it.
fn responder(answers: Vec<Answer>) -> Responder {
    Arc::new(move |verb, url, body| {
        let fits = |answer: &&Answer| {
            url.ends_with(&answer.url)
                && answer.verb.as_ref().is_none_or(|own| own.eq_ignore_ascii_case(verb))
                && answer.request.as_deref().is_none_or(|own| {
                    body.is_some_and(|body| compare::as_json(body) == compare::as_json(own))
                })
        };
        let answer = answers.iter().find(fits).map(|answer| (answer.status, answer.body.clone()));
        answer.ok_or_else(|| {
            // The host may have come with a password.
            let path = url.splitn(4, '/').nth(3).unwrap_or_default();
            let body = body.map(|it| format!(" with {}", compare::as_json(it))).unwrap_or_default();
            format!("the test's `http` has no answer for {verb} /{path}{body}")
        })
    })
}

/// All that is written: for each input record in turn, and then for the end of the input.
#[derive(Clone)]
struct Collector(Arc<Mutex<Vec<Records>>>);

impl Default for Collector {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(vec![Records::default()])))
    }
}

impl Collector {
    fn begin_step(&self) {
        lock(&self.0).push(Records::default());
    }
}

impl SinkConfig for Collector {
    fn open<'a>(&'a self, _: &'a OpenOptions) -> BoxFuture<'a, Result<Arc<dyn Sink>, Error>> {
        Box::pin(async { Ok(Arc::new(self.clone()) as _) })
    }
}

impl Sink for Collector {
    fn write(&self, records: Records) -> BoxFuture<'_, Result<Accepted, Failure>> {
        if let Some(step) = lock(&self.0).last_mut() {
            records.iter().for_each(|record| step.push(&record));
        }
        Box::pin(async { Ok((records, answered(Vec::new()))) })
    }
}
