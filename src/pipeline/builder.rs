//! Assembling a pipeline from its components. YAML, `kajaq pipe` and Rust all end here.
//!
//! A component checks its own configuration. This checks that they fit together.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::codec::{Formats, Plain};
use super::config::{self, Diagnostic, Site};
use super::definition::{ChainedInput, Definition, Policy};
use super::delivery::Delivery;
use super::meter::Meters;
use super::operator::Step;
use super::processor::{ChainConfig, Effects, ProcessorConfig};
use super::sink::{KafkaSinkConfig, Output, SinkConfig};
use super::source::{Input, KafkaConfig, Topics};
use super::tables::TableConfig;
use super::topology::{self, Plan, StateSettings, Topology};
use crate::client::{Config, OffsetReset};

pub(crate) const MAX_THREADS: usize = 1024;

const SHORT_TRANSACTIONS: &str = "transaction.timeout.ms must be at least twice the commit period";

pub(crate) struct Builder {
    pub(crate) inputs: Vec<Input>,
    /// For the records of every input, after that input's own.
    pub(crate) processors: Vec<Step>,
    pub(crate) state: StateSettings,
    pub(crate) output: Output,
    pub(crate) tables: Vec<TableConfig>,
    pub(crate) meters: Meters,
    pub(crate) delivery: Delivery,
    /// With the place of its topic.
    pub(crate) policy: (Policy, Site),
    // For each of these, `None` is the default.
    pub(crate) threads: Option<usize>,
    pub(crate) memory: Option<usize>,
    pub(crate) http_address: Option<SocketAddr>,
    pub(crate) stall_timeout: Option<Duration>,
    pub(crate) shutdown_timeout: Option<Duration>,
}

/// What is found in a configuration.
#[derive(Default)]
pub(crate) struct Findings {
    pub(crate) errors: Vec<Diagnostic>,
    /// Remarks on settings that work, but not as their author may hope.
    pub(crate) notes: Vec<Diagnostic>,
}

impl Findings {
    fn error(&mut self, site: &Site, problem: &str, hint: &str) {
        self.errors.push(site.describe(problem).with_hint(hint));
    }
}

impl Builder {
    pub(crate) fn new(inputs: Vec<Input>, output: Output) -> Self {
        Self {
            inputs,
            processors: Vec::new(),
            state: StateSettings::default(),
            output,
            tables: Vec::new(),
            meters: Meters::default(),
            delivery: Delivery::default(),
            policy: Default::default(),
            threads: None,
            memory: None,
            http_address: None,
            stall_timeout: None,
            shutdown_timeout: None,
        }
    }

    /// The result must not run if this has added errors to `findings`.
    pub(crate) fn build(mut self, findings: &mut Findings) -> Definition {
        self.check_files(findings);
        for Output { site, sink, .. } in self.output.destinations() {
            if let Some(KafkaSinkConfig { client, topic: Some(topic), .. }) = sink.kafka() {
                self.check_feedback(client, topic, site, findings);
            }
        }
        if self.output.sink.stores_offsets() {
            self.check_stored_offsets(findings);
            self.delivery = Delivery::AtLeastOnce;
        } else if self.delivery == Delivery::ExactlyOnce {
            self.check_exactly_once(findings);
        }
        let cpus = || std::thread::available_parallelism().map_or(1, usize::from);
        self.inputs.iter().for_each(|input| self.check_processors(input, findings));
        let chain =
            |input: Option<&Input>, processors, is_last| self.chain(input, processors, is_last);
        let Plan { chains, topology } = topology::plan(
            &self.inputs,
            &self.processors,
            self.state.clone(),
            &chain,
            &mut findings.errors,
        );
        let chained =
            |(input, chain): (&Input, _)| ChainedInput { source: input.source.clone(), chain };
        let mut inputs: Vec<_> = self.inputs.iter().zip(chains).map(chained).collect();
        inputs
            .extend(topology.iter().flat_map(|topology| self.internal_inputs(topology, findings)));
        Definition {
            inputs,
            state_sink: topology.as_ref().and_then(|topology| self.state_sink(topology, findings)),
            topology: topology.map(Arc::new),
            dead_letter_sink: self.dead_letter_sink(findings),
            tables: self
                .tables
                .iter()
                .filter_map(|table| self.place_table(table, findings))
                .collect(),
            commit_period: self.commit_period(),
            meters: self.meters,
            fingerprint: [0; 32],
            sink: self.output.sink,
            encoders: self.output.encoders,
            threads: self.threads.unwrap_or_else(cpus),
            memory: self.memory.unwrap_or(16_000_000),
            delivery: self.delivery,
            policy: self.policy.0,
            http_address: self.http_address,
            stall_timeout: self.stall_timeout.unwrap_or(Duration::from_secs(60)),
            shutdown_timeout: self.shutdown_timeout.unwrap_or(Duration::from_secs(20)),
        }
    }

    fn kafka_inputs(&self) -> impl Iterator<Item = &KafkaConfig> {
        self.inputs.iter().filter_map(|input| input.source.kafka())
    }

    fn commit_period(&self) -> Duration {
        let configured = self.kafka_inputs().filter_map(|input| input.commit_period).min();
        // Readers see nothing until a commit, and nothing is written during one.
        let transactional = |client: &Config| {
            Duration::from_millis(500).min(client.guarantees().transaction_timeout / 2)
        };
        let mut steps =
            self.inputs.iter().flat_map(|input| &input.processors).chain(&self.processors);
        let is_stateful = steps.any(|step| matches!(step, Step::Keyed(_)));
        configured.unwrap_or_else(|| {
            match (self.delivery, self.output.sink.kafka(), self.kafka_inputs().next()) {
                (Delivery::ExactlyOnce, Some(output), _) => transactional(&output.client),
                (_, _, Some(input)) if is_stateful => transactional(&input.client),
                _ => Duration::from_secs(1),
            }
        })
    }

    /// The chain of `processors`, which are the first if there is an `input`.
    fn chain(
        &self,
        input: Option<&Input>,
        processors: Vec<Arc<dyn ProcessorConfig>>,
        is_last: bool,
    ) -> ChainConfig {
        let Output { sink, formats, encoders, .. } = &self.output;
        let own = if is_last { sink.processors() } else { Vec::new() };
        ChainConfig {
            processors: [processors, own].concat(),
            input: input.map_or(Formats::DEFAULT, |input| input.formats.clone()),
            output: formats.clone(),
            encoders: if is_last { encoders.clone() } else { Default::default() },
            rules: if is_last { sink.rules() } else { Default::default() },
            meters: self.meters.clone(),
            is_first: input.is_some(),
            is_last,
        }
    }

    fn internal_inputs(&self, topology: &Topology, findings: &mut Findings) -> Vec<ChainedInput> {
        let Some(cluster) = &topology.cluster else { return Vec::new() };
        for node in &topology.nodes {
            let topics = [cluster.changelog(node), cluster.repartition_topic(node)];
            if let Some(topic) =
                topics.iter().find(|it| self.kafka_inputs().any(|input| input.topics.contains(it)))
            {
                let problem = format!("the pipeline would read its own internal topic {topic}");
                findings.error(&node.description().site, &problem, "narrow the input's pattern");
            }
        }
        let input = |node| {
            let client = cluster.client.clone().with_override("group.id", cluster.group_of(node));
            let (client, commit_period) = (client.offset_reset(OffsetReset::Earliest), None);
            let topics = Topics::Names(vec![cluster.repartition_topic(node)]);
            let source = Arc::new(KafkaConfig { client, topics, commit_period });
            ChainedInput { source, chain: self.chain(None, Vec::new(), false) }
        };
        topology.receivers().map(input).collect()
    }

    /// Under at-least-once, state still commits in transactions, with a producer of its own.
    fn state_sink(&self, topology: &Topology, findings: &mut Findings) -> Option<KafkaSinkConfig> {
        let cluster =
            topology.cluster.as_ref().filter(|_| self.delivery == Delivery::AtLeastOnce)?;
        if self.commit_period() * 2 > cluster.client.guarantees().transaction_timeout {
            let hint = "shorten commit_period, or raise transaction.timeout.ms on the input";
            findings.error(&self.inputs[0].site, SHORT_TRANSACTIONS, hint);
        }
        Some(KafkaSinkConfig::new(config::producer_on(&cluster.client), None))
    }

    fn check_processors(&self, input: &Input, findings: &mut Findings) {
        let Output { site, formats, .. } = &self.output;
        let (mut effects, mut is_routed) = (Vec::new(), false);
        for step in input.processors.iter().chain(&self.processors) {
            let each = match step {
                Step::Stateless(processor) => processor.effects(),
                Step::Keyed(operator) => {
                    is_routed &= operator.description().carries_records;
                    Effects::default()
                }
            };
            is_routed |= each.routes;
            effects.extend(each.split.is_none().then_some(each));
        }
        if let Some(name) = effects.iter().skip(1).find_map(|effects| effects.decodes_value) {
            let problem = format!(
                "{name} must be the first processor of its records, and cannot follow a join"
            );
            findings.error(
                &input.site,
                &problem,
                "move it to the front, or into a pipeline before this one",
            );
        }
        let steps = input.processors.iter().chain(&self.processors);
        let mut after_state = steps.skip_while(|step| matches!(step, Step::Stateless(_)));
        if after_state.any(|step| matches!(step, Step::Stateless(it) if it.effects().calls)) {
            let problem = "an http processor cannot follow a stateful one, whose steps never wait";
            let hint = "move it before the stateful processors, or into a pipeline after this one";
            findings.error(&input.site, problem, hint);
        }
        if effects.iter().any(|it| it.deletes_by_key) && effects.iter().any(|it| it.rekeys) {
            let remark = "a key that is computed from the value is not known for a delete: compute it from $key";
            findings.notes.push(input.site.describe(remark));
        }
        for Output { site, sink, .. } in self.output.destinations() {
            if sink.rules().needs_topic && !is_routed {
                let hint = "add `topic: NAME`, or set `topic` in a jq processor";
                findings.error(site, "`topic` is missing", hint);
            }
        }
        if effects.last().is_some_and(|it| it.writes_raw) && formats.value.plain == Plain::Base64 {
            findings.error(
                site,
                "`value_format: base64` contradicts `output_raw`",
                "keep one of the two",
            );
        }
    }

    fn place_table(
        &self,
        table: &TableConfig,
        findings: &mut Findings,
    ) -> Option<(TableConfig, Config)> {
        let client =
            table.client.as_ref().or(self.kafka_inputs().next().map(|input| &input.client));
        if client.is_none() {
            let problem = "has no cluster, since the input is not Kafka";
            findings.error(&table.site, problem, "add `kafka: {addresses: [HOST:PORT]}`");
        }
        Some((table.clone(), client?.clone()))
    }

    /// Dead letters go to the output's cluster, or else to the first Kafka input's.
    fn dead_letter_sink(&self, findings: &mut Findings) -> Option<Arc<dyn SinkConfig>> {
        let (Policy::DeadLetter { topic }, site) = &self.policy else { return None };
        let mut outputs = self.output.destinations().into_iter().filter_map(|it| it.sink.kafka());
        let is_shared = outputs.any(|output| output.topic.as_ref() == Some(topic));
        match (self.output.sink.kafka(), self.kafka_inputs().next()) {
            _ if is_shared => {
                let problem = "dead letters would put unprocessed records in the output topic";
                findings.error(site, problem, "give them a topic of their own");
            }
            (Some(output), _) => self.check_feedback(&output.client, topic, site, findings),
            (None, Some(input)) => {
                self.check_feedback(&input.client, topic, site, findings);
                let client = config::producer_on(&input.client);
                return Some(Arc::new(KafkaSinkConfig::new(client, None)));
            }
            (None, None) => {
                findings.error(
                    site,
                    "dead letters need a Kafka input or output",
                    "use `policy: stop`, or write the results to Kafka",
                );
            }
        }
        None
    }

    /// Objects if what `client` writes to `topic` would come in again.
    fn check_feedback(&self, client: &Config, topic: &str, site: &Site, findings: &mut Findings) {
        if self
            .kafka_inputs()
            .any(|it| it.client.is_same_cluster(client) && it.topics.contains(topic))
        {
            let problem = "the pipeline also reads this topic, which makes an infinite loop";
            findings.error(site, problem, "write to another topic");
        }
    }

    fn check_files(&self, findings: &mut Findings) {
        let is_stdin = |input: &&Input| input.source.paths().is_some_and(<[_]>::is_empty);
        for second in self.inputs.iter().filter(is_stdin).skip(1) {
            findings.error(
                &second.site,
                "standard input is already being read",
                "remove this input",
            );
        }
        let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let read = self.inputs.iter().filter_map(|input| input.source.paths()).flatten();
        for Output { site, sink, .. } in self.output.destinations() {
            if sink.path().is_some_and(|written| read.clone().any(|it| real(it) == real(written))) {
                findings.error(site, "the pipeline also reads this file", "write to another one");
            }
        }
    }

    /// The output knows a result by the offset of its record, so each must come from one record alone.
    fn check_stored_offsets(&self, findings: &mut Findings) {
        let instead = "use `delivery: at_least_once` with a `primary_key`, or write to a topic \
                       exactly once and copy that in a second pipeline";
        for Input { site, source, processors, .. } in &self.inputs {
            let mut steps = processors.iter().chain(&self.processors);
            if source.kafka().is_none() {
                let problem = "exactly-once delivery needs a Kafka input";
                findings.error(site, problem, "use `delivery: at_least_once`");
            } else if source.combines_records() || steps.any(|it| matches!(it, Step::Keyed(_))) {
                let problem = "cannot deliver exactly once behind a join or a stateful processor, \
                               since their state cannot commit in the database's transaction";
                findings.error(&self.output.site, problem, instead);
            }
        }
    }

    fn check_exactly_once(&self, findings: &mut Findings) {
        let (site, instead) =
            (&self.output.site, "use Kafka on both sides, or `delivery: at_least_once`");
        let Some(output) = self.output.sink.kafka() else {
            return findings.error(
                site,
                "exactly-once delivery needs a Kafka output, or a postgres one",
                instead,
            );
        };
        for Input { site, source, .. } in &self.inputs {
            match source.kafka() {
                Some(input) if input.client.is_same_cluster(&output.client) => {}
                Some(_) => findings.error(
                    site,
                    "exactly-once delivery needs the input and the output on one cluster",
                    "give both the same `addresses`, or use `delivery: at_least_once`",
                ),
                None => findings.error(site, "exactly-once delivery needs a Kafka input", instead),
            }
        }
        if self.commit_period() * 2 > output.client.guarantees().transaction_timeout {
            let hint = "shorten commit_period, or raise transaction.timeout.ms on the output";
            findings.error(site, SHORT_TRANSACTIONS, hint);
        }
    }
}
