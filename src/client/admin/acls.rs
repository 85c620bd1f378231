//! Access control lists.

use kajaq_protocol::ErrorCode;
use kajaq_protocol::messages::create_acls::{AclCreation, CreateAclsRequest};
use kajaq_protocol::messages::delete_acls::{
    DeleteAclsFilter, DeleteAclsFilterResult, DeleteAclsRequest,
};
use kajaq_protocol::messages::describe_acls::DescribeAclsRequest;

use super::each::gone_is_done;
use super::{Admin, check};
use crate::client::Error;

/// In a filter, for any of the four codes.
const ANY: i8 = 1;
// Pattern types.
const MATCH: i8 = 2;
const LITERAL: i8 = 3;
const PREFIXED: i8 = 4;
// Permissions.
const DENY: i8 = 2;
const ALLOW: i8 = 3;

macro_rules! coded {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $code:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$variant_doc])* $variant,)*
            /// One that is newer than this client, with Kafka's code. Only a broker gives it.
            #[non_exhaustive]
            Other(i8),
        }

        impl $name {
            fn code(self) -> i8 {
                match self {
                    $(Self::$variant => $code,)*
                    Self::Other(code) => code,
                }
            }

            fn from_code(code: i8) -> Self {
                match code {
                    $($code => Self::$variant,)*
                    _ => Self::Other(code),
                }
            }
        }
    };
}

coded! {
    /// The type of resource that an [`Acl`] is about.
    AclResource {
        /// A topic.
        Topic = 2,
        /// A group.
        Group = 3,
        /// The cluster, whose name is `kafka-cluster`.
        Cluster = 4,
        /// A transactional id.
        TransactionalId = 5,
        /// A delegation token.
        DelegationToken = 6,
        /// A user, as the owner of delegation tokens.
        User = 7,
    }
}

coded! {
    /// What an [`Acl`] allows or denies.
    AclOperation {
        /// Every operation.
        All = 2,
        /// Fetching, joining a group and committing offsets.
        Read = 3,
        /// Producing, and using a transactional id.
        Write = 4,
        /// Creating a topic.
        Create = 5,
        /// Deleting a topic, records or a group.
        Delete = 6,
        /// Adding partitions, or on the cluster, changing ACLs and replicas.
        Alter = 7,
        /// Reading metadata and offsets.
        Describe = 8,
        /// What brokers ask of each other.
        ClusterAction = 9,
        /// Reading a configuration.
        DescribeConfigs = 10,
        /// Changing a configuration.
        AlterConfigs = 11,
        /// Producing with idempotence, which Kafka before 2.8 asks for on the cluster.
        IdempotentWrite = 12,
        /// Creating delegation tokens for a user.
        CreateTokens = 13,
        /// Listing a user's delegation tokens.
        DescribeTokens = 14,
        /// Taking part in a two-phase commit.
        TwoPhaseCommit = 15,
    }
}

/// An access control entry: a principal may, or may not, do something to some resources.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
#[must_use]
pub struct Acl {
    /// The type of the resources.
    pub resource: AclResource,
    /// Their name, a prefix of it, or `*` for all.
    pub name: String,
    /// Whether `name` is a prefix.
    pub is_prefix: bool,
    /// Such as `User:alice`, or `User:*` for all.
    pub principal: String,
    /// The address that the principal connects from, or `*` for all.
    pub host: String,
    /// The operation.
    pub operation: AclOperation,
    /// Whether it is allowed or denied. A denial overrides whatever allows it.
    pub is_allowed: bool,
}

impl Acl {
    /// Lets `principal` do something to the resource of this name, from any host.
    pub fn allow(
        principal: &str,
        operation: AclOperation,
        resource: AclResource,
        name: &str,
    ) -> Self {
        let (name, principal, host) = (name.to_owned(), principal.to_owned(), "*".to_owned());
        Self { resource, name, is_prefix: false, principal, host, operation, is_allowed: true }
    }

    /// Forbids the same.
    pub fn deny(
        principal: &str,
        operation: AclOperation,
        resource: AclResource,
        name: &str,
    ) -> Self {
        Self { is_allowed: false, ..Self::allow(principal, operation, resource, name) }
    }

    /// Applies to every resource whose name starts with this one's.
    pub fn prefixed(self) -> Self {
        Self { is_prefix: true, ..self }
    }

    /// Applies only to connections from this address.
    pub fn from_host(self, host: &str) -> Self {
        Self { host: host.to_owned(), ..self }
    }

    fn description(&self) -> String {
        let Self { resource, name, principal, host, operation, .. } = self;
        let verb = if self.is_allowed { "allows" } else { "denies" };
        let prefix = if self.is_prefix { " prefix" } else { "" };
        format!(
            "the ACL that {verb} {principal:?} from {host:?} {operation:?} on {resource:?}{prefix} {name:?}"
        )
    }

    fn creation(&self) -> AclCreation {
        AclCreation {
            resource_type: self.resource.code(),
            resource_name: self.name.clone(),
            resource_pattern_type: if self.is_prefix { PREFIXED } else { LITERAL },
            principal: self.principal.clone(),
            host: self.host.clone(),
            operation: self.operation.code(),
            permission_type: if self.is_allowed { ALLOW } else { DENY },
        }
    }

    /// The filter that matches this entry and no other.
    fn filter(&self) -> DeleteAclsFilter {
        let exact = self.creation();
        DeleteAclsFilter {
            resource_type_filter: exact.resource_type,
            resource_name_filter: Some(exact.resource_name),
            pattern_type_filter: exact.resource_pattern_type,
            principal_filter: Some(exact.principal),
            host_filter: Some(exact.host),
            operation: exact.operation,
            permission_type: exact.permission_type,
        }
    }
}

/// Which entries to list. By default, all.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct AclFilter {
    resource: Option<(AclResource, String)>,
    principal: Option<String>,
}

impl AclFilter {
    /// Only those that apply to this resource: by its name, by a prefix or by `*`.
    pub fn resource(self, resource: AclResource, name: &str) -> Self {
        Self { resource: Some((resource, name.to_owned())), ..self }
    }

    /// Only those that name exactly this principal.
    pub fn principal(self, principal: &str) -> Self {
        Self { principal: Some(principal.to_owned()), ..self }
    }
}

impl Admin {
    /// Lists access control entries, in order.
    pub async fn list_acls(&self, filter: &AclFilter) -> Result<Vec<Acl>, Error> {
        let resource = filter.resource.as_ref();
        let request = DescribeAclsRequest {
            resource_type_filter: resource.map_or(ANY, |(resource, _)| resource.code()),
            resource_name_filter: resource.map(|(_, name)| name.clone()),
            pattern_type_filter: resource.map_or(ANY, |_| MATCH),
            principal_filter: filter.principal.clone(),
            host_filter: None,
            operation: ANY,
            permission_type: ANY,
        };
        let attempt = || async {
            let response = self.cluster.any().await?.call(&request).await?;
            check(response.error_code, response.error_message.as_deref(), "listing ACLs")?;
            Ok(response.resources)
        };
        let mut acls = Vec::new();
        for pattern in self.cluster.retry(attempt).await? {
            acls.extend(pattern.acls.into_iter().map(|entry| Acl {
                resource: AclResource::from_code(pattern.resource_type),
                name: pattern.resource_name.clone(),
                is_prefix: pattern.pattern_type == PREFIXED,
                principal: entry.principal,
                host: entry.host,
                operation: AclOperation::from_code(entry.operation),
                is_allowed: entry.permission_type == ALLOW,
            }));
        }
        acls.sort();
        Ok(acls)
    }

    /// Adds access control entries. One that exists already is no error.
    #[must_use]
    pub async fn create_acls(&self, acls: &[Acl]) -> Vec<Result<(), Error>> {
        let attempt = |open: Vec<&Acl>| {
            let open = Vec::from_iter(open.into_iter().cloned());
            async move {
                let request =
                    CreateAclsRequest { creations: open.iter().map(Acl::creation).collect() };
                let results = open.into_iter().zip(self.call_controller(&request).await?.results);
                let outcomes = results.map(|(acl, result)| {
                    let outcome = check(
                        result.error_code,
                        result.error_message.as_deref(),
                        format_args!("creating {}", acl.description()),
                    );
                    (acl, outcome)
                });
                Ok(outcomes.collect())
            }
        };
        self.each(acls, |acl| (acl.clone(), Ok(())), attempt, Err).await
    }

    /// Removes exactly these entries. One that does not exist is an error, since whatever it was
    /// meant to name is still in force.
    #[must_use]
    pub async fn delete_acls(&self, acls: &[Acl]) -> Vec<Result<(), Error>> {
        let attempt = |open: Vec<&Acl>| {
            let open = Vec::from_iter(open.into_iter().cloned());
            async move {
                let request = DeleteAclsRequest { filters: open.iter().map(Acl::filter).collect() };
                let results =
                    open.into_iter().zip(self.call_controller(&request).await?.filter_results);
                Ok(results.map(|(acl, result)| (acl.clone(), deletion(&acl, &result))).collect())
            }
        };
        self.each(acls, |acl| (acl.clone(), Ok(())), attempt, gone_is_done).await
    }
}

fn deletion(acl: &Acl, result: &DeleteAclsFilterResult) -> Result<(), Error> {
    let what = format!("deleting {}", acl.description());
    check(result.error_code, result.error_message.as_deref(), &what)?;
    match result.matching_acls.first() {
        Some(matched) => check(matched.error_code, matched.error_message.as_deref(), &what),
        None => check(ErrorCode::RESOURCE_NOT_FOUND, Some("there is no such entry"), &what),
    }
}
