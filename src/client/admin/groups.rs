//! Groups and their members.

use kajaq_protocol::ErrorCode;
use kajaq_protocol::messages::consumer_group_describe::{self, ConsumerGroupDescribeRequest};
use kajaq_protocol::messages::consumer_protocol::ConsumerProtocolAssignment;
use kajaq_protocol::messages::delete_groups::DeleteGroupsRequest;
use kajaq_protocol::messages::describe_groups::{self, DescribeGroupsRequest};
use kajaq_protocol::messages::list_groups::ListGroupsRequest;
use kajaq_protocol::messages::offset_delete::{
    OffsetDeleteRequest, OffsetDeleteRequestPartition, OffsetDeleteRequestTopic,
};

use super::each::partition_key;
use super::{Admin, check, only};
use crate::client::partition::by_topic;
use crate::client::{Error, ErrorKind, TopicPartition};

const CLASSIC: &str = "classic";
const CONSUMER: &str = "consumer";

/// A group in a list of groups.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GroupListing {
    /// Its `group.id`.
    pub id: String,
    /// Its state as the broker names it, such as `Stable` or `Empty`. Kafka before 2.6 gives none.
    pub state: String,
    /// `classic`, `consumer` (KIP-848), or a kind that is not of consumers, such as `share`.
    pub protocol: String,
}

/// A group and its members.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GroupDescription {
    /// Its `group.id`.
    pub id: String,
    /// Its state as the broker names it, such as `Stable`, `Empty` or `Reconciling`.
    pub state: String,
    /// `classic` or `consumer`, as in `group.protocol`.
    pub protocol: String,
    /// The assignor in use; empty while none is chosen.
    pub assignor: String,
    /// Its members, in order of id.
    pub members: Vec<MemberDescription>,
}

/// A member of a group.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemberDescription {
    /// Its member id.
    pub id: String,
    /// Its `group.instance.id`.
    pub instance_id: Option<String>,
    /// Its `client.id`.
    pub client_id: String,
    /// The address that it connects from.
    pub host: String,
    /// The partitions that it owns, in order. A member that is not a consumer has none.
    pub assignment: Vec<TopicPartition>,
}

impl Admin {
    /// Lists the groups of every broker, in order of id.
    pub async fn list_groups(&self) -> Result<Vec<GroupListing>, Error> {
        let attempt = || async {
            let mut groups = Vec::new();
            for &id in self.cluster.fetch_metadata().await?.brokers.keys() {
                let response = self.broker(id).await?.call(&ListGroupsRequest::default()).await?;
                check(response.error_code, None, format_args!("listing the groups of {id}"))?;
                groups.extend(response.groups);
            }
            Ok(groups)
        };
        let listings = self.cluster.retry(attempt).await?.into_iter().map(|group| GroupListing {
            id: group.group_id,
            state: group.group_state,
            protocol: match group.group_type.as_str() {
                "" => CLASSIC.to_owned(),
                named => named.to_lowercase(),
            },
        });
        let mut listings: Vec<_> = listings.collect();
        listings.sort_by(|a, b| a.id.cmp(&b.id));
        // A group shows twice if its coordinator moves meanwhile.
        listings.dedup_by(|a, b| a.id == b.id);
        Ok(listings)
    }

    /// Describes a group of either protocol. A missing one is an [`ErrorKind::UnknownGroup`], and
    /// one of another type, such as a share group, is [`ErrorKind::Unsupported`].
    pub async fn describe_group(&self, group: &str) -> Result<GroupDescription, Error> {
        let mut description = self.cluster.retry(|| self.describe_group_once(group)).await?;
        description.members.sort_by(|a, b| a.id.cmp(&b.id));
        description.members.iter_mut().for_each(|member| member.assignment.sort());
        Ok(description)
    }

    /// Deletes a group and its offsets. One that has members is an
    /// [`ErrorKind::GroupInUse`].
    pub async fn delete_group(&self, group: &str) -> Result<(), Error> {
        let what = format!("deleting group {group:?}");
        let request = DeleteGroupsRequest { groups_names: vec![group.to_owned()] };
        let attempt = || async {
            let result = only(self.coordinator(group).await?.call(&request).await?.results, &what)?;
            check(result.error_code, result.error_message.as_deref(), &what)
        };
        self.delete(attempt).await
    }

    /// Deletes a group's committed offsets in some partitions. For a topic to which a member
    /// subscribes, the error is an [`ErrorKind::GroupInUse`].
    #[must_use]
    pub async fn delete_group_offsets(
        &self,
        group: &str,
        partitions: &[TopicPartition],
    ) -> Vec<Result<(), Error>> {
        let attempt = |open: Vec<&TopicPartition>| {
            let entries = open
                .into_iter()
                .map(|it| (it, OffsetDeleteRequestPartition { partition_index: it.partition }));
            let topics = by_topic(entries).map(|(name, partitions)| OffsetDeleteRequestTopic {
                name: name.to_owned(),
                partitions,
            });
            let request =
                OffsetDeleteRequest { group_id: group.to_owned(), topics: topics.collect() };
            async move {
                let what = format!("deleting offsets of group {group:?}");
                let response = self.coordinator(group).await?.call(&request).await?;
                check(response.error_code, None, &what)?;
                let mut outcomes = Vec::new();
                for topic in response.topics {
                    for result in topic.partitions {
                        let partition = TopicPartition::new(&*topic.name, result.partition_index);
                        let outcome =
                            check(result.error_code, None, format_args!("{what} in {partition}"));
                        outcomes.push((
                            partition,
                            outcome.map_err(|error| match result.error_code {
                                ErrorCode::GROUP_SUBSCRIBED_TO_TOPIC => {
                                    error.with_kind(ErrorKind::GroupInUse)
                                }
                                _ => error,
                            }),
                        ));
                    }
                }
                Ok(outcomes)
            }
        };
        self.each(partitions, partition_key, attempt, Err).await
    }

    /// Each protocol has its own request, which denies knowing the groups of the other.
    async fn describe_group_once(&self, group: &str) -> Result<GroupDescription, Error> {
        let what = format!("describing group {group:?}");
        let coordinator = self.coordinator(group).await?;
        if coordinator.version::<ConsumerGroupDescribeRequest>().is_ok() {
            let request = ConsumerGroupDescribeRequest {
                group_ids: vec![group.to_owned()],
                ..Default::default()
            };
            let found = only(coordinator.call(&request).await?.groups, &what)?;
            if ![ErrorCode::GROUP_ID_NOT_FOUND, ErrorCode::UNSUPPORTED_VERSION]
                .contains(&found.error_code)
            {
                check(found.error_code, found.error_message.as_deref(), &what)?;
                return Ok(from_consumer(found));
            }
        }
        let request =
            DescribeGroupsRequest { groups: vec![group.to_owned()], ..Default::default() };
        let found = only(coordinator.call(&request).await?.groups, &what)?;
        // Before version 6, a missing group is described as dead.
        let missing = found.error_code.is_ok() && found.group_state == "Dead";
        let code = if missing { ErrorCode::GROUP_ID_NOT_FOUND } else { found.error_code };
        if code == ErrorCode::GROUP_ID_NOT_FOUND {
            // Both requests give the same code for a group of a third type.
            let listed = coordinator.call(&ListGroupsRequest::default()).await?.groups;
            let other = listed.into_iter().find(|it| it.group_id == group).unwrap_or_default();
            let kind = other.group_type.to_lowercase();
            if !["", CLASSIC, CONSUMER].contains(&kind.as_str()) {
                let message = format!(
                    "{group:?} is a {kind} group, in the state {}: kajaq does not read or change \
                     its members and offsets, but Kafka's kafka-{kind}-groups.sh does",
                    other.group_state
                );
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
        }
        check(code, found.error_message.as_deref(), &what)?;
        Ok(from_classic(found))
    }
}

fn from_consumer(group: consumer_group_describe::DescribedGroup) -> GroupDescription {
    let members = group.members.into_iter().map(|member| {
        let topics = member.assignment.topic_partitions.into_iter();
        MemberDescription {
            id: member.member_id,
            instance_id: member.instance_id,
            client_id: member.client_id,
            host: host(&member.client_host),
            assignment: topics
                .flat_map(|each| topic_partitions(each.topic_name, each.partitions))
                .collect(),
        }
    });
    GroupDescription {
        id: group.group_id,
        state: group.group_state,
        protocol: CONSUMER.to_owned(),
        assignor: group.assignor_name,
        members: members.collect(),
    }
}

fn from_classic(group: describe_groups::DescribedGroup) -> GroupDescription {
    let members = group.members.into_iter().map(|member| {
        // The bytes are whatever the group's leader wrote: Connect's, for one, are not partitions.
        let decoded = (group.protocol_type == CONSUMER)
            .then(|| ConsumerProtocolAssignment::from_bytes(member.member_assignment));
        let topics = decoded.into_iter().flatten().flat_map(|each| each.assigned_partitions);
        MemberDescription {
            assignment: topics
                .flat_map(|each| topic_partitions(each.topic, each.partitions))
                .collect(),
            id: member.member_id,
            instance_id: member.group_instance_id,
            host: host(&member.client_host),
            client_id: member.client_id,
        }
    });
    GroupDescription {
        members: members.collect(),
        id: group.group_id,
        state: group.group_state,
        protocol: CLASSIC.to_owned(),
        assignor: group.protocol_data,
    }
}

/// Brokers write an address as Java does, after a slash.
fn host(address: &str) -> String {
    address.trim_start_matches('/').to_owned()
}

pub(super) fn topic_partitions(
    topic: String,
    partitions: Vec<i32>,
) -> impl Iterator<Item = TopicPartition> {
    let topic: std::sync::Arc<str> = topic.into();
    partitions.into_iter().map(move |partition| TopicPartition::new(topic.clone(), partition))
}
