//! ShareFetch and ShareAcknowledge.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use kajaq_protocol::messages::share_acknowledge::{
    self, ShareAcknowledgeRequest, ShareAcknowledgeResponse, ShareAcknowledgeTopicResponse,
};
use kajaq_protocol::messages::share_fetch::{
    PartitionData, ShareFetchRequest, ShareFetchResponse, ShareFetchableTopicResponse,
};
use kajaq_protocol::{ErrorCode, Uuid};

use super::RequestContext;
use crate::mock::config::{Config, ShareSettings};
use crate::mock::error::code;
use crate::mock::log::Log;
use crate::mock::share::{Lock, Room, Session, SessionKey, SharePartition};
use crate::mock::state::State;
use crate::mock::topics::PartitionId;

const OPEN: i32 = 0;
const CLOSE: i32 = -1;
const RECORD_LIMIT: i8 = 1;
/// A waiting fetch looks this often for records whose lock has ended, which nothing signals.
const RECHECK: Duration = Duration::from_millis(20);

/// The member that a request is from.
struct Member<'a> {
    context: &'a RequestContext<'a>,
    key: SessionKey,
    settings: ShareSettings,
}

impl<'a> Member<'a> {
    /// Checks the request's place in its session, and counts it.
    fn enter(
        context: &'a RequestContext<'a>,
        group: Option<String>,
        member: Option<String>,
        epoch: i32,
    ) -> Result<Self, ErrorCode> {
        context.check()?;
        let (group, member) = group.zip(member).ok_or(ErrorCode::INVALID_REQUEST)?;
        let State { shares, group_configs, .. } = &mut *context.core.lock();
        let settings = group_configs.get(&group).unwrap_or(&Config::group()).share();
        let key = SessionKey { broker: context.origin.broker, group, member: member.into() };
        if epoch == OPEN {
            let (partitions, connection) = (Default::default(), context.origin.connection);
            shares.sessions.insert(key.clone(), Session { epoch, partitions, connection });
        }
        let session = shares.sessions.get_mut(&key).ok_or(ErrorCode::SHARE_SESSION_NOT_FOUND)?;
        if epoch != CLOSE && epoch != session.epoch {
            return Err(ErrorCode::INVALID_SHARE_SESSION_EPOCH);
        }
        session.epoch = session.epoch.checked_add(1).unwrap_or(1);
        Ok(Self { context, key, settings })
    }

    /// Acts on the group's state of a partition that this broker leads.
    fn with<T>(
        &self,
        id: PartitionId,
        act: impl FnOnce(&mut SharePartition, &Log, &Lock) -> Result<T, ErrorCode>,
    ) -> Result<T, ErrorCode> {
        let State { shares, topics, .. } = &mut *self.context.core.lock();
        let log = &self.context.led(topics, ("", id.0), id.1, -1)?.partition.log;
        let partition = shares.partitions.entry((self.key.group.clone(), id));
        let partition = partition.or_insert_with(|| SharePartition::new(log, self.settings));
        let now = Instant::now();
        partition.update(log, self.settings, now);
        let (broker, member) = (self.key.broker, self.key.member.clone());
        act(partition, log, &Lock { broker, member, until: now + self.settings.lock_duration })
    }

    fn close(&self) {
        self.context.core.lock().shares.close(|key, _| *key == self.key);
    }

    fn lock_timeout_ms(&self) -> i32 {
        self.settings.lock_duration.as_millis() as i32
    }
}

pub(super) async fn fetch(
    context: &RequestContext<'_>,
    request: ShareFetchRequest,
) -> ShareFetchResponse {
    let epoch = request.share_session_epoch;
    let named = || {
        request.topics.iter().flat_map(|it| {
            it.partitions.iter().map(|each| ((it.topic_id, each.partition_index), each))
        })
    };
    let acknowledged =
        || named().filter(|(_, partition)| !partition.acknowledgement_batches.is_empty());
    let member = match epoch == OPEN && acknowledged().next().is_some() {
        true => Err(ErrorCode::INVALID_REQUEST),
        false => Member::enter(context, request.group_id.clone(), request.member_id.clone(), epoch),
    };
    let member = match member {
        Ok(member) => member,
        Err(error_code) => return ShareFetchResponse { error_code, ..Default::default() },
    };
    let mut results = BTreeMap::<PartitionId, PartitionData>::new();
    for (id, wanted) in acknowledged() {
        let outcome =
            member.with(id, |it, _, lock| it.acknowledge(&wanted.acknowledgement_batches, lock));
        results.entry(id).or_default().acknowledge_error_code = code(outcome);
    }
    let partitions = context.core.lock().shares.sessions.get_mut(&member.key).map(|session| {
        session.partitions.extend(named().map(|(id, _)| id));
        for topic in &request.forgotten_topics_data {
            session
                .partitions
                .retain(|id| id.0 != topic.topic_id || !topic.partitions.contains(&id.1));
        }
        Vec::from_iter(session.partitions.iter().copied())
    });
    if epoch == CLOSE {
        member.close();
    } else if !request.is_renew_ack {
        acquire(&member, &request, partitions.unwrap_or_default(), &mut results).await;
    }

    let mut topics = BTreeMap::<Uuid, Vec<_>>::new();
    for ((topic_id, partition_index), data) in results {
        topics.entry(topic_id).or_default().push(PartitionData { partition_index, ..data });
    }
    let topics = topics.into_iter();
    ShareFetchResponse {
        acquisition_lock_timeout_ms: member.lock_timeout_ms(),
        responses: topics
            .map(|(topic_id, partitions)| ShareFetchableTopicResponse { topic_id, partitions })
            .collect(),
        ..Default::default()
    }
}

/// Waits until there are records to acquire, a partition fails, or the time is up.
async fn acquire(
    member: &Member<'_>,
    request: &ShareFetchRequest,
    mut partitions: Vec<PartitionId>,
    results: &mut BTreeMap<PartitionId, PartitionData>,
) {
    let deadline = Instant::now() + Duration::from_millis(request.max_wait_ms.max(0) as u64);
    let mut room = Room {
        records: request.max_records.max(0) as usize,
        bytes: request.max_bytes.max(1) as usize,
        is_strict: request.share_acquire_mode == RECORD_LIMIT,
    };
    // The first partition may take all the room.
    fastrand::shuffle(&mut partitions);
    loop {
        let (changed, mut is_done) = (member.context.core.logs_changed.notified(), false);
        for &id in &partitions {
            match member
                .with(id, |it, log, lock| Ok(it.acquire(log, member.settings, lock, &mut room)))
            {
                Ok((_, acquired)) if acquired.is_empty() => continue,
                Ok((records, acquired)) => {
                    let data = results.entry(id).or_default();
                    (data.records, data.acquired_records) = (records.into(), acquired);
                }
                Err(code) => results.entry(id).or_default().error_code = code,
            }
            is_done = true;
        }
        let left = deadline.saturating_duration_since(Instant::now());
        if is_done || left.is_zero() {
            return;
        }
        let _ = tokio::time::timeout(left.min(RECHECK), changed).await;
    }
}

pub(super) fn acknowledge(
    context: &RequestContext<'_>,
    request: ShareAcknowledgeRequest,
) -> ShareAcknowledgeResponse {
    let member = match request.share_session_epoch {
        OPEN => Err(ErrorCode::INVALID_SHARE_SESSION_EPOCH),
        epoch => Member::enter(context, request.group_id, request.member_id, epoch),
    };
    let member = match member {
        Ok(member) => member,
        Err(error_code) => return ShareAcknowledgeResponse { error_code, ..Default::default() },
    };
    let responses = request.topics.into_iter().map(|topic| {
        let partitions = topic.partitions.into_iter().map(|wanted| {
            let (partition_index, batches) =
                (wanted.partition_index, wanted.acknowledgement_batches);
            let outcome = member.with((topic.topic_id, partition_index), |it, _, lock| {
                it.acknowledge(&batches, lock)
            });
            share_acknowledge::PartitionData {
                partition_index,
                error_code: code(outcome),
                ..Default::default()
            }
        });
        ShareAcknowledgeTopicResponse { topic_id: topic.topic_id, partitions: partitions.collect() }
    });
    let responses = responses.collect();
    if request.share_session_epoch == CLOSE {
        member.close();
    }
    ShareAcknowledgeResponse {
        acquisition_lock_timeout_ms: member.lock_timeout_ms(),
        responses,
        ..Default::default()
    }
}
