//! Opening the components, in an order that takes no partition before it can be served.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;

use super::failure_log::FailureLog;
use super::sinks::Sinks;
use super::state::Tasks;
use super::{Message, Output, Runtime};
use crate::client::internal::Budget;
use crate::pipeline::coordinator::{Coordinator, Settings};
use crate::pipeline::definition::{Definition, Policy};
use crate::pipeline::error::Error;
use crate::pipeline::monitor::Monitor;
use crate::pipeline::sink::OpenOptions;
use crate::pipeline::source::{Context, Reporter, Stateful};
use crate::pipeline::tables;
use crate::pipeline::task::Metadata;
use crate::pipeline::topology::Topology;
use crate::pipeline::worker::{Pool, Threads};

impl Runtime {
    pub(super) async fn start(
        definition: Arc<Definition>,
        monitor: Monitor,
        until_end: bool,
        threads: Option<Threads>,
    ) -> Result<Self, Error> {
        for encoder in definition.encoders.iter().flatten() {
            encoder.open().await?;
        }
        let skips_bad_rows = !matches!(definition.policy, Policy::Stop);
        let table_followers = tables::load(&definition.tables, skips_bad_rows).await?;
        let open_options = open_options(&definition);
        let sinks = Sinks::open(definition.clone(), open_options.clone()).await?;

        // With the runtime gone, nobody needs to know, so failures to send are dropped.
        let (sender, messages) = mpsc::unbounded_channel();
        let pool = Pool::start(&definition, threads.unwrap_or_default(), {
            let sender = sender.clone();
            move |outcome| drop(sender.send(Message::Worker(outcome)))
        })?;
        let memory_limit = definition.memory / definition.inputs.len();
        let members = definition.inputs.iter().filter(|input| input.source.kafka().is_some());
        let budget = Budget::new(memory_limit * members.count());
        let mut sources = Vec::new();
        let stages = definition.topology.as_ref().map_or(1, |topology| topology.stages.len());
        let stage_ends: Vec<_> = (0..stages).map(|_| watch::Sender::new(false)).collect();
        for (index, input) in definition.inputs.iter().enumerate() {
            let sender = sender.clone();
            let reporter =
                Reporter(Arc::new(move |report| drop(sender.send(Message::Source(index, report)))));
            let stateful = definition.topology.as_ref().map(|it| stateful(it, index, &stage_ends));
            let context =
                Context { reporter, budget: budget.clone(), memory_limit, until_end, stateful };
            sources.push(input.source.connect(context).await?);
        }
        let tasks = match &definition.topology {
            Some(topology) => Some(
                Tasks::start(&definition, topology, (&mut sources, until_end), &monitor).await?,
            ),
            None => None,
        };
        sources.iter_mut().try_for_each(|source| source.start())?;

        Ok(Self {
            monitor,
            coordinator: Coordinator::new(Instant::now(), settings(&definition)),
            messages,
            sender,
            ended_sources: vec![false; sources.len()],
            sources,
            stage_ends,
            tasks,
            inputs_checked: Instant::now(),
            late_log: FailureLog::of_late_records(Instant::now()),
            budget,
            revocations: BTreeMap::new(),
            table_followers,
            pool,
            waits: JoinSet::new(),
            request_turn: Arc::default(),
            open_options,
            input_partitions: Default::default(),
            output: Output { sinks: Some(sinks), ..Output::default() },
            failure_log: FailureLog::new(&definition.policy, Instant::now()),
            definition,
        })
    }
}

fn stateful(topology: &Topology, input: usize, stage_ends: &[watch::Sender<bool>]) -> Stateful {
    let upstream = topology.stage_of_input(input).checked_sub(1);
    Stateful {
        probe_period: (topology.settings.idle / 2)
            .clamp(Duration::from_millis(100), Duration::from_secs(1)),
        upstream_ended: upstream.map(|stage| stage_ends[stage].subscribe()),
        is_due: |metadata| Metadata::decode(metadata).is_ok_and(|it| it.is_due),
    }
}

fn settings(definition: &Definition) -> Settings {
    let client = definition.transactional_client();
    Settings {
        sources: definition.inputs.iter().map(|input| input.source.info()).collect(),
        delivery: definition.delivery,
        commit_period: definition.commit_period,
        transaction_timeout: client
            .map_or(Duration::MAX / 4, |it| it.guarantees().transaction_timeout),
        shutdown_timeout: definition.shutdown_timeout,
        stall_timeout: definition.stall_timeout,
        threads: definition.threads,
        sink_overwrites: definition.sink.overwrites(),
        is_stateful: definition.topology.is_some(),
    }
}

fn open_options(definition: &Definition) -> OpenOptions {
    let dead_letter_topic = match &definition.policy {
        Policy::DeadLetter { topic } => Some(topic.clone()),
        Policy::Stop | Policy::Skip => None,
    };
    let stops_at_bad_data = matches!(definition.policy, Policy::Stop);
    OpenOptions {
        transactional_id: transactional_id(definition),
        dead_letter_topic,
        stops_at_bad_data,
    }
}

/// One per process. It is the group's generation that fences a stale process, not this id.
fn transactional_id(definition: &Definition) -> Option<String> {
    let prefix = match definition.transactional_client()?.configured_transactional_id() {
        Some(prefix) => prefix.to_owned(),
        None => format!("kajaq-{}", definition.inputs.first()?.source.info().group?),
    };
    // A static member gets its partitions back at once, so its open transaction should end at once too.
    let cluster = definition.topology.as_ref().and_then(|topology| topology.cluster.as_ref());
    if let Some(instance) = cluster.and_then(|it| it.client.configured_instance_id()) {
        return Some(format!("{prefix}-{instance}"));
    }
    let unique = getrandom::u64().unwrap_or_else(|_| fastrand::u64(..));
    Some(format!("{prefix}-{unique:016x}"))
}
