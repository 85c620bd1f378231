//! Deciding where records are repartitioned, and where each operator's time comes from.

use std::sync::Arc;

use super::{Cluster, Node, StateSettings, TimeOrigin, Topology};
use crate::client::internal::{TOPIC_NAME_RULE, is_topic_name};
use crate::pipeline::config::{Diagnostic, Site};
use crate::pipeline::operator::{
    CheckTime, Grouping, OperatorConfig, Processors, RecordLimit, Results, Step, TimeUse,
};
use crate::pipeline::processor::{ChainConfig, Effects, ProcessorConfig};
use crate::pipeline::source::{Input, Topics};

/// Each is named in every commit, whose metadata has room for 4096 bytes.
const MAX_OPERATORS: usize = 16;

/// Makes the chain of some processors. It is told the input if they are the first, and whether
/// they are the last.
pub(crate) type Ends<'a> = &'a dyn Fn(Option<&Input>, Processors, bool) -> ChainConfig;

pub(crate) struct Plan {
    /// For each input, up to the first operator.
    pub(crate) chains: Vec<ChainConfig>,
    pub(crate) topology: Option<Topology>,
}

/// What is true of the records at some point.
struct Stream {
    has_partitions: bool,
    /// Records with the same key are in the same partition.
    is_keyed: bool,
    /// The same for the key that they were read with.
    is_keyed_by_row: bool,
    /// Records replace each other.
    is_table: bool,
    /// Records no longer come in the order of their input partition.
    is_reordered: bool,
}

/// `shared` follows the steps of each input.
pub(crate) fn plan(
    inputs: &[Input],
    shared: &[Step],
    settings: StateSettings,
    ends: Ends<'_>,
    errors: &mut Vec<Diagnostic>,
) -> Plan {
    let paths: Vec<_> =
        inputs.iter().map(|input| cut(input.processors.iter().chain(shared))).collect();
    let Some((operators, segments)) =
        paths.first().filter(|_| paths.iter().any(|(it, _)| !it.is_empty()))
    else {
        let chains =
            inputs.iter().zip(paths).map(|(input, (_, all))| ends(Some(input), all.concat(), true));
        return Plan { chains: chains.collect(), topology: None };
    };
    if let Err(error) = check_inputs(inputs) {
        errors.push(error);
        return Plan { chains: Vec::new(), topology: None };
    }
    let firsts: Vec<Processors> = paths.iter().map(|(_, segments)| segments[0].clone()).collect();
    let mut segments = segments.clone();
    segments[0] = firsts.concat();

    let kafka = inputs[0].source.kafka();
    let is_one_topic = inputs.len() == 1
        && kafka.is_some_and(|it| matches!(&it.topics, Topics::Names(all) if all.len() == 1));
    let mut stream = Stream {
        has_partitions: kafka.is_some(),
        is_keyed: is_one_topic,
        is_keyed_by_row: is_one_topic,
        is_table: inputs[0].is_table,
        is_reordered: false,
    };
    let mut topology = Topology {
        nodes: Vec::new(),
        stages: vec![0..0; 1],
        inputs: inputs.len(),
        cluster: kafka.map(|kafka| Cluster {
            client: kafka.client.clone().with_override("isolation.level", "read_committed"),
            group: kafka.client.configured_group_id().unwrap_or_default().to_owned(),
        }),
        local_partitions: Default::default(),
        settings,
        limit: RecordLimit::default(),
    };
    // For each operator, the node that its records go to first.
    let mut entries = Vec::new();
    for (operator, before) in operators.iter().zip(&segments) {
        entries.push(topology.nodes.len());
        if let Err(error) = topology.add(operator, before, &mut stream) {
            errors.push(error);
            return Plan { chains: Vec::new(), topology: None };
        }
    }
    let mut needs_time = false;
    for node in topology.nodes.iter_mut().rev() {
        needs_time |= node.description().time != TimeUse::None;
        node.needs_time = needs_time;
    }
    errors.extend(topology.check_names());
    errors.extend(check_deletes(operators, &segments));

    for (index, after) in segments.iter().enumerate().skip(1) {
        let next = entries.get(index).copied();
        let last = next.unwrap_or(topology.nodes.len()) - 1;
        if topology.nodes[last].description().results == Results::Rows {
            continue;
        }
        let chain = match next {
            Some(next) => ends(None, topology.leading_to(next, after), false),
            None => ends(None, after.clone(), true),
        };
        topology.nodes[last].chain = Some(chain);
    }
    let first =
        |(input, own): (&Input, &Processors)| ends(Some(input), topology.leading_to(0, own), false);
    Plan { chains: inputs.iter().zip(&firsts).map(first).collect(), topology: Some(topology) }
}

/// The operators, and the processors before, between and after them.
fn cut<'a>(
    steps: impl Iterator<Item = &'a Step>,
) -> (Vec<Arc<dyn OperatorConfig>>, Vec<Processors>) {
    let (mut operators, mut segments) = (Vec::new(), vec![Vec::new()]);
    for step in steps {
        match step {
            Step::Stateless(processor) => segments[operators.len()].push(processor.clone()),
            Step::Keyed(operator) => {
                operators.push(operator.clone());
                segments.push(Vec::new());
            }
        }
    }
    (operators, segments)
}

fn any(processors: &[Arc<dyn ProcessorConfig>], has: impl Fn(Effects) -> bool) -> bool {
    processors.iter().any(|processor| has(processor.effects()))
}

fn refuse<T>(site: &Site, problem: &str, hint: &str) -> Result<T, Diagnostic> {
    Err(site.describe(problem).with_hint(hint))
}

fn check_inputs(inputs: &[Input]) -> Result<(), Diagnostic> {
    for (index, Input { site, source, processors, is_table, .. }) in inputs.iter().enumerate() {
        if inputs.len() > 1 && processors.iter().any(|step| matches!(step, Step::Keyed(_))) {
            let problem = "one of several inputs cannot have stateful processors of its own";
            return refuse(site, problem, "move them to pipeline.processors");
        }
        if *is_table != inputs[0].is_table {
            let problem = "stateful processors cannot read a table and events together";
            return refuse(site, problem, "set `table` alike on every input");
        }
        let is_together = match (source.kafka(), inputs[0].source.kafka()) {
            (Some(own), Some(first)) => own.client.is_same_cluster(&first.client),
            (own, first) => own.is_none() && first.is_none(),
        };
        if !is_together {
            let problem = "stateful processors need all inputs on one cluster, or all in files";
            return refuse(site, problem, "copy this input to that cluster with another pipeline");
        }
        let mut earlier = inputs[..index].iter().filter_map(|it| it.source.kafka());
        if source.kafka().is_some_and(|own| earlier.any(|it| it.topics.overlaps(&own.topics))) {
            let problem = "stateful processors cannot read a topic through two consumers";
            return refuse(site, problem, "remove `copies`, or name each topic once");
        }
    }
    Ok(())
}

/// `unwrap_cdc` deletes a changed key by running the later processors on the old row.
fn check_deletes(
    operators: &[Arc<dyn OperatorConfig>],
    segments: &[Processors],
) -> Option<Diagnostic> {
    let all = segments.concat();
    let passes_deletes = operators.iter().all(|it| it.description().results == Results::Unchanged);
    (passes_deletes && any(&all, |it| it.decodes_value.is_some()) && any(&all, |it| it.rekeys))
        .then(|| {
            let problem =
                "the deletes of unwrap_cdc would lose a computed key on their way through it";
            operators[0]
                .description()
                .site
                .describe(problem)
                .with_hint("compute the key in a pipeline before this one")
        })
}

impl Topology {
    fn add(
        &mut self,
        operator: &Arc<dyn OperatorConfig>,
        before: &[Arc<dyn ProcessorConfig>],
        stream: &mut Stream,
    ) -> Result<(), Diagnostic> {
        let previous = self.nodes.last().map(Node::description);
        let over_table = operator.over_table();
        if over_table.is_some() && previous.is_some_and(|it| it.results == Results::SessionUpdates)
        {
            let problem = "cannot aggregate the updates of sessions, since sessions merge";
            return refuse(
                &operator.description().site,
                problem,
                "set `emit: close` on the sessions",
            );
        }
        // A window's results are in order of their windows, not of their timestamps.
        let follows_windows = previous.is_some_and(|it| it.time == TimeUse::Windows);
        let time = match stream.is_reordered {
            false => TimeOrigin::Input,
            true if any(before, |it| it.sets_timestamp) && !follows_windows => TimeOrigin::Reset,
            true => TimeOrigin::Inherited,
        };
        let keeps_key = !any(before, |it| it.sets_key);
        stream.is_keyed &= keeps_key;
        match over_table.filter(|_| stream.is_table).transpose()? {
            Some([rows, groups]) => {
                stream.is_keyed |= !stream.is_keyed_by_row && keeps_key;
                self.place(rows, time, stream);
                self.place(groups, TimeOrigin::Inherited, stream);
            }
            None => self.place(operator.clone(), time, stream),
        }
        Ok(())
    }

    fn place(&mut self, config: Arc<dyn OperatorConfig>, time: TimeOrigin, stream: &mut Stream) {
        let description = config.description();
        let is_repartitioned = stream.has_partitions
            && !match description.grouping {
                Grouping::Key => stream.is_keyed,
                Grouping::RowKey => stream.is_keyed_by_row,
                Grouping::Other => description.topic.is_some(),
            };
        let index = self.nodes.len();
        match self.stages.last_mut() {
            Some(stage) if !is_repartitioned => stage.end += 1,
            _ => self.stages.push(index..index + 1),
        }
        stream.is_reordered |= is_repartitioned;
        stream.is_table = description.results == Results::Updates;
        match description.results {
            Results::Rows => {}
            Results::Unchanged => stream.is_keyed = description.grouping == Grouping::Key,
            Results::PerRecord => stream.is_keyed = true,
            Results::Pairs => stream.is_keyed = false,
            Results::Final | Results::Updates | Results::SessionUpdates => {
                (stream.is_keyed, stream.is_keyed_by_row, stream.is_reordered) = (true, true, true);
            }
        }
        let partitioning = "whether its records are repartitioned";
        let signature =
            description.signature.clone().with(partitioning, &is_repartitioned.to_string());
        self.nodes.push(Node { config, signature, chain: None, time, needs_time: false });
    }

    /// `processors`, with those that make the rows of `node`.
    fn leading_to(&self, node: usize, processors: &Processors) -> Processors {
        let node = &self.nodes[node];
        let check = CheckTime(self.settings.max_ahead.as_millis() as i64);
        let check = node.needs_time.then(|| Arc::new(check) as _);
        node.config.clone().chain(processors.iter().cloned().chain(check).collect(), &self.limit)
    }

    fn check_names(&self) -> Option<Diagnostic> {
        self.nodes.iter().enumerate().find_map(|(index, node)| {
            let (site, name) = (&node.description().site, node.name());
            if index == MAX_OPERATORS {
                let problem = format!("a pipeline may have {MAX_OPERATORS} stateful processors");
                return Some(
                    site.describe(&problem).with_hint("split it in two, with a topic between"),
                );
            }
            // Brokers take a dot and an underscore for the same.
            let fold = |name: &str| name.replace('.', "_");
            if self.nodes[..index].iter().any(|other| fold(other.name()) == fold(name)) {
                let problem = format!("the name {name:?} is already taken");
                return Some(
                    site.describe(&problem)
                        .with_hint("each needs its own, since it names the state"),
                );
            }
            let topic = self.cluster.as_ref()?.repartition_topic(node);
            (!is_topic_name(topic.as_bytes())).then(|| {
                let problem = format!(
                    "its topics begin with the consumer group, and {topic:?} cannot name one"
                );
                site.describe(&problem).with_hint(TOPIC_NAME_RULE)
            })
        })
    }
}
