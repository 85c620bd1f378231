//! Managing topics, configurations, groups, replicas and access.

mod acls;
mod configs;
mod each;
mod groups;
mod offsets;
mod quotas;
mod replicas;
mod scram;
mod topics;
mod transactions;
mod validate;

use std::fmt;
use std::time::Duration;

pub use acls::{Acl, AclFilter, AclOperation, AclResource};
pub use configs::{ConfigChange, ConfigEntry, Resource};
pub use groups::{GroupDescription, GroupListing, MemberDescription};
use kajaq_protocol::{ErrorCode, Request};
pub use offsets::OffsetAt;
pub use quotas::QuotaEntity;
pub use replicas::{Election, LogDir, Reassignment, Replica};
pub use scram::{ScramCredential, ScramMechanism};
pub use topics::{
    BrokerDescription, ClusterDescription, NewTopic, PartitionDescription, TopicDescription,
};
pub use transactions::{ProducerDescription, TransactionDescription, TransactionListing};
pub use validate::ValidateOnly;

use super::cluster::{BrokerId, Cluster, ConnectionKind, Coordinator};
use super::connection::Connection;
use super::{Config, Error, ErrorKind};

/// Lets a broker's own report of a timeout arrive before the connection is given up.
const RESPONSE_MARGIN: Duration = Duration::from_secs(5);

/// Manages topics, configurations, groups, replicas and access. Cheap to clone.
///
/// A call is repeated through outages for `default.api.timeout.ms`. No call creates a topic
/// unless that is its purpose. A call about several things gives a result for each, in their order,
/// and repeats only those that have none yet.
///
/// # Cancel safety
///
/// Every method may be cancelled, and leaves the handle usable. A change that was cancelled, or
/// that failed with a [retriable](Error::is_retriable) error, may still take effect.
///
/// ```no_run
/// use kajaq::client::{Admin, Config, NewTopic};
///
/// # async fn example() -> Result<(), kajaq::client::Error> {
/// let admin = Admin::connect(&Config::new("localhost:9092")).await?;
/// admin.create_topic(&NewTopic::new("orders").partitions(8)).await?;
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Admin {
    cluster: Cluster,
}

impl Admin {
    /// Connects, trying each bootstrap address once.
    pub async fn connect(config: &Config) -> Result<Self, Error> {
        Ok(Self { cluster: Cluster::connect(config.resolve()?).await? })
    }

    /// Closes the connections of every clone, as dropping the last one does. Calls under way fail.
    pub fn close(&self) {
        self.cluster.close();
    }

    async fn broker(&self, id: BrokerId) -> Result<Connection, Error> {
        self.cluster.connection(id, ConnectionKind::Control).await
    }

    /// A broker that the caller has named.
    async fn named_broker(&self, id: i32) -> Result<Connection, Error> {
        if !self.cluster.fetch_metadata().await?.brokers.contains_key(&BrokerId(id)) {
            let message = format_args!("broker {id} is not in the cluster, or is down");
            return Err(Error::new(ErrorKind::Usage, message));
        }
        self.broker(BrokerId(id)).await
    }

    async fn coordinator(&self, group: &str) -> Result<Connection, Error> {
        self.broker(self.cluster.coordinator(Coordinator::Group, group).await?).await
    }

    /// Under KRaft, the broker that metadata names is one that forwards to the controller.
    async fn call_controller<R: Request>(&self, request: &R) -> Result<R::Response, Error> {
        let connection = match self.cluster.fetch_metadata().await?.controller {
            Some(controller) => self.broker(controller).await?,
            None => self.cluster.any().await?,
        };
        connection.request(request).extra_time(RESPONSE_MARGIN).send()?.response().await
    }

    /// How long a broker may work on a change.
    fn timeout_ms(&self) -> i32 {
        i32::try_from(self.cluster.settings().request_timeout.as_millis()).unwrap_or(i32::MAX)
    }
}

impl fmt::Debug for Admin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Admin").finish_non_exhaustive()
    }
}

/// Checks a response's error code. A missing topic is final here, where no one is about to create it.
fn check(code: ErrorCode, message: Option<&str>, what: impl fmt::Display) -> Result<(), Error> {
    Error::check(code, what).map_err(|error| {
        let retriable = error.is_retriable() && error.kind() != ErrorKind::UnknownTopic;
        error.with_retriable(retriable).detail(message.filter(|message| !message.is_empty()))
    })
}

/// The result in a response to a request for one thing.
fn only<T>(results: Vec<T>, what: impl fmt::Display) -> Result<T, Error> {
    results.into_iter().next().ok_or_else(|| missing_from_response(what))
}

fn missing_from_response(what: impl fmt::Display) -> Error {
    Error::new(ErrorKind::Protocol, format_args!("{what}: the response leaves it out"))
}
