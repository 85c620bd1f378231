//! Opening the components, in an order that takes no partition before it can be served.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::failure_log::FailureLog;
use super::sinks::Sinks;
use super::{Message, Output, Runtime};
use crate::client::internal::Budget;
use crate::pipeline::coordinator::{Coordinator, Settings};
use crate::pipeline::definition::{Definition, Policy};
use crate::pipeline::delivery::Delivery;
use crate::pipeline::error::Error;
use crate::pipeline::monitor::Monitor;
use crate::pipeline::sink::OpenOptions;
use crate::pipeline::source::{Context, Reporter};
use crate::pipeline::tables;
use crate::pipeline::worker::Pool;

impl Runtime {
    pub(super) async fn start(
        definition: Arc<Definition>,
        monitor: Monitor,
        until_end: bool,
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
        let pool = Pool::start(&definition, {
            let sender = sender.clone();
            move |outcome| drop(sender.send(Message::Worker(outcome)))
        })?;
        let memory_limit = definition.memory / definition.inputs.len();
        let members = definition.inputs.iter().filter(|input| input.source.kafka().is_some());
        let budget = Budget::new(memory_limit * members.count());
        let mut sources = Vec::new();
        for (index, input) in definition.inputs.iter().enumerate() {
            let sender = sender.clone();
            let reporter =
                Reporter(Arc::new(move |report| drop(sender.send(Message::Source(index, report)))));
            let context = Context { reporter, budget: budget.clone(), memory_limit, until_end };
            sources.push(input.source.connect(context).await?);
        }
        sources.iter_mut().try_for_each(|source| source.start())?;

        Ok(Self {
            monitor,
            coordinator: Coordinator::new(Instant::now(), settings(&definition)),
            messages,
            sender,
            sources,
            budget,
            revocations: BTreeMap::new(),
            table_followers,
            pool,
            waits: JoinSet::new(),
            open_options,
            output: Output { sinks: Some(sinks), ..Output::default() },
            failure_log: FailureLog::new(&definition.policy, Instant::now()),
            definition,
        })
    }
}

fn settings(definition: &Definition) -> Settings {
    let kafka = definition.sink.kafka();
    Settings {
        sources: definition.inputs.iter().map(|input| input.source.info()).collect(),
        delivery: definition.delivery,
        commit_period: definition.commit_period,
        transaction_timeout: kafka
            .map_or(Duration::ZERO, |it| it.client.guarantees().transaction_timeout),
        shutdown_timeout: definition.shutdown_timeout,
        stall_timeout: definition.stall_timeout,
        threads: definition.threads,
        sink_overwrites: definition.sink.overwrites(),
    }
}

fn open_options(definition: &Definition) -> OpenOptions {
    let dead_letter_topic = match &definition.policy {
        Policy::DeadLetter { topic } => Some(topic.clone()),
        Policy::Stop | Policy::Skip => None,
    };
    OpenOptions { transactional_id: transactional_id(definition), dead_letter_topic }
}

/// One per process. It is the group's generation that fences a stale process, not this id.
fn transactional_id(definition: &Definition) -> Option<String> {
    let output =
        definition.sink.kafka().filter(|_| definition.delivery == Delivery::ExactlyOnce)?;
    let prefix = match output.client.configured_transactional_id() {
        Some(prefix) => prefix.to_owned(),
        None => format!("kajaq-{}", definition.inputs.first()?.source.info().group?),
    };
    let unique = getrandom::u64().unwrap_or_else(|_| fastrand::u64(..));
    Some(format!("{prefix}-{unique:016x}"))
}
