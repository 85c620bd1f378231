//! The task that gets partitions ready to be fetched: it follows their leaders, finds their
//! offsets, and keeps a fetcher for each broker that has any.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::task::JoinSet;
use tokio::time::Instant;

use super::Position;
use super::fetcher::Fetcher;
use super::offsets::{self, EARLIEST, LATEST, Query};
use super::outage::Outage;
use super::partition::{Finding, Inquiry, Question};
use super::shared::{Shared, sleep_until};
use crate::client::Error;
use crate::client::cluster::BrokerId;
use crate::client::sync::Task;

/// Which request answers a question. Each gets a task, so that a stuck broker holds up no others.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Errand {
    Committed,
    Offsets(BrokerId),
    EpochEnds(BrokerId),
}

type Findings = Vec<Result<Finding, Error>>;

pub(super) async fn run(shared: Arc<Shared>) {
    let mut revisions = shared.revisions();
    let mut metadata = shared.cluster.watch();
    let mut fetchers: BTreeMap<BrokerId, Task> = BTreeMap::new();
    let mut errands = JoinSet::new();
    let mut next_refresh = Instant::now().into_std();
    let (mut lookups, mut leaders) = (Outage::default(), Outage::default());
    loop {
        revisions.mark_unchanged();
        let current = metadata.borrow_and_update().clone();
        let mut inquiries: BTreeMap<Errand, Vec<Inquiry>> = BTreeMap::new();
        let (mut deadline, mut leaderless) = (None, None);
        shared.update(|table| {
            table.change_all(|partition, context| partition.observe(&current, context));
            for (name, partition) in &mut table.partitions {
                if let Some(inquiry) = partition.poll_inquiry() {
                    inquiries.entry(errand_for(&inquiry)).or_default().push(inquiry);
                }
                if let Some((broker, _)) = partition.want() {
                    fetchers
                        .entry(broker)
                        .or_insert_with(|| Task::spawn(Fetcher::new(shared.clone(), broker).run()));
                }
                if partition.leader.is_none() {
                    leaderless = Some(name.clone());
                }
                deadline = deadline.into_iter().chain(partition.deadline()).min();
            }
        });
        for (errand, inquiries) in inquiries {
            let shared = shared.clone();
            errands
                .spawn(async move { (investigate(&shared, errand, &inquiries).await, inquiries) });
        }
        if let Some(name) = leaderless {
            let now = Instant::now().into_std();
            if next_refresh <= now {
                leaders.note("finding a leader", &offsets::no_leader(&current, &name));
                shared.cluster.refresh();
                next_refresh =
                    now + shared.settings.fetch_error_backoff.max(shared.settings.retry_backoff);
            }
            deadline = deadline.into_iter().chain([next_refresh]).min();
        } else {
            leaders.end("finding a leader");
        }

        tokio::select! {
            _ = revisions.changed() => {}
            _ = metadata.changed() => {}
            () = sleep_until(deadline) => {}
            Some(Ok((findings, inquiries))) = errands.join_next() => {
                conclude(&shared, &inquiries, findings, &mut lookups);
            }
        }
    }
}

fn errand_for(inquiry: &Inquiry) -> Errand {
    match inquiry.question {
        Question::Offset(Position::Committed) => Errand::Committed,
        Question::Offset(_) => Errand::Offsets(inquiry.leader.broker),
        Question::EpochEnd(_) => Errand::EpochEnds(inquiry.leader.broker),
    }
}

fn conclude(
    shared: &Shared,
    inquiries: &[Inquiry],
    findings: Result<Findings, Error>,
    outage: &mut Outage,
) {
    let findings =
        findings.unwrap_or_else(|error| inquiries.iter().map(|_| Err(error.clone())).collect());
    match findings.iter().find_map(|finding| finding.as_ref().err()) {
        Some(error) => {
            outage.note("finding where to read", error);
            shared.cluster.refresh();
        }
        None => outage.end("finding where to read"),
    }
    shared.update(|table| {
        for (inquiry, finding) in inquiries.iter().zip(findings) {
            table.change(&inquiry.partition, |partition, context| {
                partition.handle_finding(inquiry, finding, context)
            });
        }
    });
}

async fn investigate(
    shared: &Shared,
    errand: Errand,
    inquiries: &[Inquiry],
) -> Result<Findings, Error> {
    match errand {
        Errand::Committed if shared.settings.group_id.is_none() => {
            Ok(inquiries.iter().map(|_| Ok(Finding::Committed(None))).collect())
        }
        Errand::Committed => {
            let names: Vec<_> = inquiries.iter().map(|inquiry| inquiry.partition.clone()).collect();
            let found = shared.read_committed_offsets(&names).await?;
            Ok(found.into_iter().map(|commit| commit.map(Finding::Committed)).collect())
        }
        Errand::Offsets(broker) => find_offsets(shared, broker, inquiries).await,
        Errand::EpochEnds(broker) => {
            let epoch =
                |question| if let Question::EpochEnd(epoch) = question { epoch } else { -1 };
            let ends =
                offsets::epoch_ends(&shared.cluster, broker, &queries(inquiries, epoch)).await?;
            Ok(ends.into_iter().map(|end| end.map(Finding::EpochEnd)).collect())
        }
    }
}

/// The end is read first: a record written between the two requests is then never skipped.
async fn find_offsets(
    shared: &Shared,
    broker: BrokerId,
    inquiries: &[Inquiry],
) -> Result<Findings, Error> {
    let (cluster, stable) = (&shared.cluster, shared.settings.read_committed);
    let ends = offsets::list(cluster, broker, &queries(inquiries, |_| LATEST), stable).await?;
    let time = |question| {
        if let Question::Offset(Position::Time(time)) = question { time.max(0) } else { EARLIEST }
    };
    let starts = offsets::list(cluster, broker, &queries(inquiries, time), stable).await?;
    let findings = inquiries.iter().zip(starts).zip(ends).map(|((inquiry, start), end)| {
        Ok(Finding::Offset(match inquiry.question {
            Question::Offset(Position::End) => end?,
            Question::Offset(Position::BeforeEnd(count)) => {
                end?.saturating_sub_unsigned(count).max(start?)
            }
            _ => Some(start?).filter(|start| *start >= 0).map_or(end, Ok)?,
        }))
    });
    Ok(findings.collect())
}

fn queries<T>(inquiries: &[Inquiry], key: impl Fn(Question) -> T) -> Vec<Query<'_, T>> {
    let queries = inquiries.iter().map(|inquiry| Query {
        partition: &inquiry.partition,
        leader_epoch: inquiry.leader.epoch,
        key: key(inquiry.question),
    });
    queries.collect()
}
