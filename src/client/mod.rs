//! The Kafka client: [`Producer`], [`Consumer`], [`ShareConsumer`], [`TransactionalSession`] and
//! [`Admin`], each connected from a [`Config`].

mod admin;
mod backoff;
mod blocking;
mod cluster;
mod config;
mod connection;
mod consumer;
mod error;
mod group;
mod group_metadata;
mod headers;
#[allow(dead_code, unused_imports, reason = "each feature of the crate uses a part of it")]
pub(crate) mod internal;
mod offsets;
mod partition;
mod pool;
mod producer;
mod sasl;
mod security;
mod session;
mod share;
mod statistics;
mod sync;
mod topic_name;

pub use admin::{
    Acl, AclFilter, AclOperation, AclResource, Admin, BrokerDescription, ClusterDescription,
    ConfigChange, ConfigEntry, Election, GroupDescription, GroupListing, LogDir, MemberDescription,
    NewTopic, OffsetAt, PartitionDescription, ProducerDescription, QuotaEntity, Reassignment,
    Replica, Resource, ScramCredential, ScramMechanism, TopicDescription, TransactionDescription,
    TransactionListing, ValidateOnly,
};
pub use blocking::Blocking;
pub use config::{Acks, Compression, Config, Login, OffsetReset};
#[cfg(feature = "cli")]
pub use connection::Check;
pub use consumer::{
    Batch, BatchIntoIter, BatchIter, Concurrency, Consumer, Message, MessageRef, MessageStream,
    Position, RebalanceHooks, Watermarks,
};
pub use error::{Error, ErrorKind};
pub use group_metadata::GroupMetadata;
pub use headers::{Header, Headers, HeadersIter};
pub use partition::{Commit, TopicPartition};
pub use producer::{
    Deliveries, Delivery, DeliveryError, Failures, OwnedRecord, Producer, Receipt, Record,
};
pub use sasl::{SaslExchange, SaslFuture, SaslMechanism};
pub use session::{Transaction, TransactionalSession};
pub use share::{Acknowledgement, ShareConsumer, ShareMessage};
pub use statistics::{BrokerState, BrokerStatistics, Statistics};
pub use topic_name::IntoTopicName;
