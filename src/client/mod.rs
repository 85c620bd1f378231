//! The Kafka client.

mod admin;
mod backoff;
mod cluster;
mod config;
mod connection;
mod consumer;
mod error;
mod group;
mod headers;
#[allow(dead_code, unused_imports, reason = "each feature of the crate uses a part of it")]
pub(crate) mod internal;
mod partition;
mod pool;
mod producer;
mod sasl;
mod security;
mod statistics;
mod sync;
mod topic_name;

pub use admin::{
    Admin, BrokerDescription, ClusterDescription, ConfigChange, ConfigEntry, GroupDescription,
    GroupListing, MemberDescription, NewTopic, OffsetAt, PartitionDescription, Resource,
    TopicDescription,
};
pub use config::{Acks, Compression, Config, Login, OffsetReset};
#[cfg(feature = "cli")]
pub use connection::Check;
pub use consumer::{
    Batch, BatchIntoIter, BatchIter, Consumer, Message, MessageRef, MessageStream, Position,
    RebalanceHooks, Watermarks,
};
pub use error::{Error, ErrorKind};
pub use headers::{Header, Headers};
pub use partition::{Commit, GroupMetadata, TopicPartition};
pub use producer::{Deliveries, Delivery, DeliveryError, Failures, Producer, Receipt, Record};
pub use sasl::{SaslExchange, SaslFuture, SaslMechanism};
pub use statistics::Statistics;
