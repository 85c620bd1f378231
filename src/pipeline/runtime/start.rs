//! Opening the output and the inputs.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use tokio::sync::mpsc;
use tokio::task::JoinSet;

use super::commit::Commits;
use super::health::FailureLog;
use super::intake::{Feed, Tap};
use super::{Driver, Message};
use crate::client::internal::Budget;
use crate::pipeline::definition::{Definition, Delivery, Input, Origin, Output, Policy};
use crate::pipeline::error::Error;
use crate::pipeline::input::kafka::Applicant;
use crate::pipeline::input::lines::{self, Allowance};
use crate::pipeline::input::news::Reporter;
use crate::pipeline::monitor::Monitor;
use crate::pipeline::output::Sink;
use crate::pipeline::schedule::Schedule;
use crate::pipeline::worker::Pool;

/// The bytes of results that may wait for the output, per worker thread and two more.
const WINDOW_PER_THREAD: usize = 1 << 20;

impl Driver {
    pub(super) async fn start(
        definition: Arc<Definition>,
        monitor: Monitor,
        until_end: bool,
    ) -> Result<Self, Error> {
        let (sender, messages) = mpsc::unbounded_channel();
        let transactional_id = transactional_id(&definition);
        let skips_bad_rows = !matches!(definition.policy, Policy::Stop);
        // With the driver gone, nobody needs to know, so failures to send are dropped.
        let reporter = |input| {
            let sender = sender.clone();
            Reporter(Arc::new(move |news| drop(sender.send(Message::Input(input, news)))))
        };
        let catalog = definition.catalog.open(skips_bad_rows, &reporter(0)).await?;
        let sink = Sink::open(definition.clone(), transactional_id.clone()).await?;
        let pool = Pool::start(&definition, {
            let sender = sender.clone();
            move |outcome| drop(sender.send(Message::Processed(outcome)))
        })?;

        let share = definition.memory / definition.inputs.len();
        let members = definition.inputs.iter().filter_map(Input::kafka).count();
        let budget = Budget::new(share * members);
        let mut applicants = Vec::new();
        for (index, input) in definition.inputs.iter().enumerate() {
            applicants.push(match input.kafka() {
                Some(kafka) => {
                    Some(Applicant::connect(kafka, &budget, until_end, reporter(index)).await?)
                }
                None => None,
            });
        }

        // Joining comes last, so that no partition is taken from a member that could serve it.
        let mut feeds = Vec::new();
        for (index, (input, applicant)) in definition.inputs.iter().zip(applicants).enumerate() {
            let read = |paths| {
                let allowance = Allowance::new(share);
                lines::start(paths, allowance.clone(), reporter(index))
                    .map(|()| Tap::Lines { allowance, lane: None })
            };
            feeds.push(Feed::new(match (&input.origin, applicant) {
                (Origin::Kafka(kafka), Some(applicant)) => Tap::Kafka {
                    member: applicant.join(kafka)?,
                    group: kafka.client.settings.group_id.as_deref().unwrap_or_default().into(),
                },
                (Origin::Files(paths), _) => read(paths.clone())?,
                _ => read(Vec::new())?,
            }));
        }

        let threads = definition.threads();
        Ok(Self {
            monitor,
            messages,
            sender,
            schedule: Schedule::new(2 * threads, (threads + 2) * WINDOW_PER_THREAD),
            pool,
            _catalog: catalog,
            feeds,
            budget,
            revocations: Vec::new(),
            targets: (until_end && members > 0).then(BTreeMap::new),
            sink: Some(sink),
            transactional_id,
            reopening: None,
            writing: None,
            writing_lane: None,
            unsettled: JoinSet::new(),
            failure_log: FailureLog::new(&definition.policy, Instant::now()),
            commits: Commits::new(definition.commit_period(), Instant::now()),
            halt: None,
            stopping: None,
            is_over: false,
            definition,
        })
    }
}

/// One per process. It is the group's generation that fences a stale process, not this id.
fn transactional_id(definition: &Definition) -> Option<String> {
    let (Delivery::ExactlyOnce, Output::Kafka { client, .. }) =
        (definition.delivery, &definition.output)
    else {
        return None;
    };
    let group = definition.inputs.first()?.kafka()?.client.settings.group_id.as_deref()?;
    let unique = getrandom::u64().unwrap_or_else(|_| fastrand::u64(..));
    let prefix =
        client.settings.transactional_id.clone().unwrap_or_else(|| format!("kajaq-{group}"));
    Some(format!("{prefix}-{unique:016x}"))
}
