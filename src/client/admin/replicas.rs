//! Where replicas are: reassignments, leader elections and log directories.

use kajaq_protocol::ErrorCode;
use kajaq_protocol::messages::alter_partition_reassignments::{
    AlterPartitionReassignmentsRequest, ReassignablePartition, ReassignableTopic,
};
use kajaq_protocol::messages::describe_log_dirs::{DescribeLogDirsRequest, DescribeLogDirsResult};
use kajaq_protocol::messages::elect_leaders::{ElectLeadersRequest, TopicPartitions};
use kajaq_protocol::messages::list_partition_reassignments::ListPartitionReassignmentsRequest;

use super::each::{Outcomes, partition_key};
use super::{Admin, check};
use crate::client::partition::by_topic;
use crate::client::{Error, TopicPartition};

/// A partition whose replicas are on the move.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reassignment {
    /// The partition.
    pub partition: TopicPartition,
    /// Its replicas meanwhile: the old and the new together.
    pub replicas: Vec<i32>,
    /// Those that are being added.
    pub adding: Vec<i32>,
    /// Those that go once the others are in sync.
    pub removing: Vec<i32>,
}

/// A kind of leader election.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Election {
    /// The first replica leads, if it is in sync.
    Preferred,
    /// A partition without a leader gets any live replica, and loses the records which that one lacks.
    Unclean,
}

/// One of a broker's `log.dirs`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LogDir {
    /// Its path on the broker.
    pub path: String,
    /// Why it is offline, if it is.
    pub error: Option<Error>,
    /// The size of its volume. Kafka before 3.3 gives none.
    pub total_bytes: Option<u64>,
    /// The free space of its volume. Kafka before 3.3 gives none.
    pub usable_bytes: Option<u64>,
    /// The replicas in it, in order of partition.
    pub replicas: Vec<Replica>,
}

/// A replica in a [`LogDir`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Replica {
    /// Its partition.
    pub partition: TopicPartition,
    /// The size of its log.
    pub bytes: u64,
    /// How many offsets it is behind the high watermark, or as a copy, behind its original.
    pub lag: i64,
    /// Whether it is a copy that will replace the replica in another directory.
    pub is_future: bool,
}

impl Admin {
    /// Starts to move partitions to other brokers, of which the first is the preferred leader.
    ///
    /// A move is over once [`list_reassignments`](Self::list_reassignments) no longer has it.
    #[must_use]
    pub async fn reassign_partitions(
        &self,
        moves: &[(TopicPartition, Vec<i32>)],
    ) -> Vec<Result<(), Error>> {
        let attempt = |open: Vec<&(TopicPartition, Vec<i32>)>| {
            self.reassign(open.into_iter().map(|(it, to)| (it.clone(), Some(to.clone()))).collect())
        };
        self.each(moves, |(partition, _)| partition_key(partition), attempt, Err).await
    }

    /// Returns partitions that are on the move to their former replicas.
    #[must_use]
    pub async fn cancel_reassignments(
        &self,
        partitions: &[TopicPartition],
    ) -> Vec<Result<(), Error>> {
        let attempt = |open: Vec<&TopicPartition>| {
            self.reassign(open.into_iter().map(|it| (it.clone(), None)).collect())
        };
        // The move may also have finished meanwhile, so the caller has to look.
        let repeated = |error: Error| {
            let hint = "perhaps ended by an earlier attempt of this call, whose answer was lost";
            let is_over = error.is(ErrorCode::NO_REASSIGNMENT_IN_PROGRESS);
            Err(error.detail(is_over.then_some(hint)))
        };
        self.each(partitions, partition_key, attempt, repeated).await
    }

    async fn reassign(
        &self,
        moves: Vec<(TopicPartition, Option<Vec<i32>>)>,
    ) -> Result<Outcomes<TopicPartition, ()>, Error> {
        let entries = moves.iter().map(|(it, to)| {
            (it, ReassignablePartition { partition_index: it.partition, replicas: to.clone() })
        });
        let topics = by_topic(entries)
            .map(|(name, partitions)| ReassignableTopic { name: name.to_owned(), partitions });
        let request = AlterPartitionReassignmentsRequest {
            topics: topics.collect(),
            timeout_ms: self.timeout_ms(),
            ..Default::default()
        };
        let response = self.call_controller(&request).await?;
        check(response.error_code, response.error_message.as_deref(), "reassigning partitions")?;
        let mut outcomes = Vec::new();
        for topic in response.responses {
            for result in topic.partitions {
                let partition = TopicPartition::new(&*topic.name, result.partition_index);
                let outcome = check(
                    result.error_code,
                    result.error_message.as_deref(),
                    format_args!("reassigning {partition}"),
                );
                outcomes.push((partition, outcome));
            }
        }
        Ok(outcomes)
    }

    /// The reassignments that are under way, in order of partition.
    pub async fn list_reassignments(&self) -> Result<Vec<Reassignment>, Error> {
        let request =
            ListPartitionReassignmentsRequest { timeout_ms: self.timeout_ms(), topics: None };
        let attempt = || async {
            let response = self.call_controller(&request).await?;
            check(response.error_code, response.error_message.as_deref(), "listing reassignments")?;
            Ok(response.topics)
        };
        let mut moves = Vec::new();
        for topic in self.cluster.retry(attempt).await? {
            moves.extend(topic.partitions.into_iter().map(|each| Reassignment {
                partition: TopicPartition::new(&*topic.name, each.partition_index),
                replicas: each.replicas,
                adding: each.adding_replicas,
                removing: each.removing_replicas,
            }));
        }
        moves.sort_by(|a, b| a.partition.cmp(&b.partition));
        Ok(moves)
    }

    /// Elects leaders. A partition that has such a leader already is no error, and one that has no
    /// replica fit to lead fails at once.
    #[must_use]
    pub async fn elect_leaders(
        &self,
        election: Election,
        partitions: &[TopicPartition],
    ) -> Vec<Result<(), Error>> {
        let attempt = |open: Vec<&TopicPartition>| {
            let topics = by_topic(open.into_iter().map(|it| (it, it.partition)));
            let topics = topics
                .map(|(name, partitions)| TopicPartitions { topic: name.to_owned(), partitions });
            let request = ElectLeadersRequest {
                election_type: (election == Election::Unclean).into(),
                topic_partitions: Some(topics.collect()),
                timeout_ms: self.timeout_ms(),
            };
            async move {
                let response = self.call_controller(&request).await?;
                check(response.error_code, None, "electing leaders")?;
                let mut outcomes = Vec::new();
                for topic in response.replica_election_results {
                    for result in topic.partition_result {
                        let partition = TopicPartition::new(&*topic.topic, result.partition_id);
                        let what = format_args!("electing a leader of {partition}");
                        let outcome =
                            check(result.error_code, result.error_message.as_deref(), what);
                        outcomes.push((partition, outcome.or_else(election_error)));
                    }
                }
                Ok(outcomes)
            }
        };
        self.each(partitions, partition_key, attempt, Err).await
    }

    /// A broker's log directories and the replicas in them, in order of path.
    pub async fn describe_log_dirs(&self, broker: i32) -> Result<Vec<LogDir>, Error> {
        let what = format!("describing the log directories of broker {broker}");
        let attempt = || async {
            let response =
                self.named_broker(broker).await?.call(&DescribeLogDirsRequest::default()).await?;
            // Before version 3, this is how a broker denies access.
            let is_denied = response.error_code.is_ok() && response.results.is_empty();
            let code = if is_denied {
                ErrorCode::CLUSTER_AUTHORIZATION_FAILED
            } else {
                response.error_code
            };
            check(code, None, &what).map(|()| response.results)
        };
        let mut directories =
            Vec::from_iter(self.cluster.retry(attempt).await?.into_iter().map(log_dir));
        directories.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(directories)
    }
}

fn election_error(error: Error) -> Result<(), Error> {
    let no_candidate =
        [ErrorCode::PREFERRED_LEADER_NOT_AVAILABLE, ErrorCode::ELIGIBLE_LEADERS_NOT_AVAILABLE];
    match error {
        error if error.is(ErrorCode::ELECTION_NOT_NEEDED) => Ok(()),
        error if no_candidate.iter().any(|code| error.is(*code)) => {
            Err(error.with_retriable(false))
        }
        error => Err(error),
    }
}

fn log_dir(found: DescribeLogDirsResult) -> LogDir {
    let mut replicas = Vec::new();
    for topic in found.topics {
        replicas.extend(topic.partitions.into_iter().map(|each| Replica {
            partition: TopicPartition::new(&*topic.name, each.partition_index),
            bytes: each.partition_size.try_into().unwrap_or(0),
            lag: each.offset_lag,
            is_future: each.is_future_key,
        }));
    }
    replicas.sort_by(|a, b| a.partition.cmp(&b.partition));
    LogDir {
        error: Error::check(found.error_code, &found.log_dir).err(),
        path: found.log_dir,
        total_bytes: found.total_bytes.try_into().ok(),
        usable_bytes: found.usable_bytes.try_into().ok(),
        replicas,
    }
}
