//! The task that gets partitions ready to be fetched: it follows their leaders, finds their
//! offsets, and keeps a fetcher for each broker that has any.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::task::JoinSet;
use tokio::time::Instant;

use super::Position;
use super::core::{ConsumerCore, sleep_until};
use super::fetcher::Fetcher;
use super::outage::Outage;
use super::partition::{LookupKind, LookupResult, OffsetLookup};
use crate::client::Error;
use crate::client::cluster::BrokerId;
use crate::client::offsets::{self, CANNOT_FIND, EARLIEST, LATEST, Query};
use crate::client::sync::Task;

/// Which request serves a lookup. Each gets a task, so that a stuck broker holds up no others.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum LookupRequest {
    Committed,
    Offsets(BrokerId),
    EpochEnds(BrokerId),
}

type LookupResults = Vec<Result<LookupResult, Error>>;

pub(super) async fn run(core: Arc<ConsumerCore>) {
    let mut revisions = core.revisions();
    let mut metadata = core.cluster.watch();
    let mut fetchers: BTreeMap<BrokerId, Task> = BTreeMap::new();
    let mut requests = JoinSet::new();
    let mut next_refresh = Instant::now().into_std();
    let (mut lookup_outage, mut leader_outage) = (Outage::default(), Outage::default());
    loop {
        revisions.mark_unchanged();
        let current = metadata.borrow_and_update().clone();
        let mut lookups: BTreeMap<LookupRequest, Vec<OffsetLookup>> = BTreeMap::new();
        let (mut deadline, mut leaderless) = (None, None);
        core.update(|table| {
            table.change_all(|partition, context| partition.observe(&current, context));
            for (name, partition) in &mut table.partitions {
                let mut broker = partition.fetch_position().map(|(broker, _)| broker);
                if let Some(lookup) = partition.poll_lookup() {
                    // The leader's fetcher connects while the offset is looked up.
                    broker = broker.or(Some(lookup.leader.broker));
                    lookups.entry(request_for(&lookup)).or_default().push(lookup);
                }
                if let Some(broker) = broker {
                    fetchers
                        .entry(broker)
                        .or_insert_with(|| Task::spawn(Fetcher::new(core.clone(), broker).run()));
                }
                if partition.leader.is_none() {
                    leaderless = Some(name.clone());
                }
                deadline = deadline.into_iter().chain(partition.deadline()).min();
            }
        });
        for (request, lookups) in lookups {
            let core = core.clone();
            requests.spawn(async move { (send_lookups(&core, request, &lookups).await, lookups) });
        }
        if let Some(name) = leaderless {
            let now = Instant::now().into_std();
            if next_refresh <= now {
                leader_outage.note("finding a leader", &offsets::no_leader(&current, &name));
                core.cluster.refresh();
                next_refresh =
                    now + core.settings.fetch_error_backoff.max(core.settings.retry_backoff);
            }
            deadline = deadline.into_iter().chain([next_refresh]).min();
        } else {
            leader_outage.end("finding a leader");
        }

        tokio::select! {
            _ = revisions.changed() => {}
            _ = metadata.changed() => {}
            () = sleep_until(deadline) => {}
            Some(Ok((results, lookups))) = requests.join_next() => {
                apply_results(&core, &lookups, results, &mut lookup_outage);
            }
        }
    }
}

fn request_for(lookup: &OffsetLookup) -> LookupRequest {
    match lookup.kind {
        LookupKind::Offset(Position::Committed) => LookupRequest::Committed,
        LookupKind::Offset(_) => LookupRequest::Offsets(lookup.leader.broker),
        LookupKind::EpochEnd(_) => LookupRequest::EpochEnds(lookup.leader.broker),
    }
}

fn apply_results(
    core: &ConsumerCore,
    lookups: &[OffsetLookup],
    results: Result<LookupResults, Error>,
    outage: &mut Outage,
) {
    let results =
        results.unwrap_or_else(|error| lookups.iter().map(|_| Err(error.clone())).collect());
    match results.iter().find_map(|result| result.as_ref().err()) {
        Some(error) => {
            outage.note("looking up offsets", error);
            core.cluster.refresh();
        }
        None => outage.end("looking up offsets"),
    }
    core.update(|table| {
        for (lookup, result) in lookups.iter().zip(results) {
            table.change(&lookup.partition, |partition, context| {
                partition.handle_lookup(lookup, result, context)
            });
        }
    });
}

async fn send_lookups(
    core: &ConsumerCore,
    request: LookupRequest,
    lookups: &[OffsetLookup],
) -> Result<LookupResults, Error> {
    match request {
        LookupRequest::Committed if core.settings.group_id.is_none() => {
            Ok(lookups.iter().map(|_| Ok(LookupResult::Committed(None))).collect())
        }
        LookupRequest::Committed => {
            let names: Vec<_> = lookups.iter().map(|lookup| lookup.partition.clone()).collect();
            let found = core.read_committed_offsets(&names).await?;
            Ok(found.into_iter().map(|commit| commit.map(LookupResult::Committed)).collect())
        }
        LookupRequest::Offsets(broker) => find_offsets(core, broker, lookups).await,
        LookupRequest::EpochEnds(broker) => {
            let epoch = |kind| if let LookupKind::EpochEnd(epoch) = kind { epoch } else { -1 };
            let ends = offsets::epoch_ends(&core.cluster, broker, &queries(lookups, epoch)).await?;
            Ok(ends.into_iter().map(|end| end.map(LookupResult::EpochEnd)).collect())
        }
    }
}

/// The end is read first: a record written between the two requests is then never skipped.
async fn find_offsets(
    core: &ConsumerCore,
    broker: BrokerId,
    lookups: &[OffsetLookup],
) -> Result<LookupResults, Error> {
    let (cluster, stable) = (&core.cluster, core.settings.read_committed);
    let ends =
        offsets::list(cluster, CANNOT_FIND, broker, &queries(lookups, |_| LATEST), stable).await?;
    let time = |kind| {
        if let LookupKind::Offset(Position::Time(time)) = kind { time.max(0) } else { EARLIEST }
    };
    let starts =
        offsets::list(cluster, CANNOT_FIND, broker, &queries(lookups, time), stable).await?;
    let results = lookups.iter().zip(starts).zip(ends).map(|((lookup, start), end)| {
        Ok(LookupResult::Offset(match lookup.kind {
            LookupKind::Offset(Position::End) => end?,
            LookupKind::Offset(Position::BeforeEnd(count)) => {
                end?.saturating_sub_unsigned(count).max(start?)
            }
            _ => Some(start?).filter(|start| *start >= 0).map_or(end, Ok)?,
        }))
    });
    Ok(results.collect())
}

fn queries<T>(lookups: &[OffsetLookup], key: impl Fn(LookupKind) -> T) -> Vec<Query<'_, T>> {
    let queries = lookups.iter().map(|lookup| Query {
        partition: &lookup.partition,
        leader_epoch: lookup.leader.epoch,
        key: key(lookup.kind),
    });
    queries.collect()
}
