//! The Kafka client.

mod admin;
pub(crate) mod backoff;
pub(crate) mod cluster;
pub(crate) mod config;
pub(crate) mod connection;
#[cfg_attr(
    not(feature = "pipeline"),
    allow(dead_code, unused_imports, reason = "its raw access serves pipelines and files")
)]
pub(crate) mod consumer;
mod error;
mod group;
mod headers;
#[allow(dead_code, unused_imports, reason = "each feature of the crate uses a part of it")]
pub(crate) mod internal;
pub(crate) mod partition;
mod pool;
mod producer;
pub(crate) mod security;
mod statistics;
pub(crate) mod sync;
mod topic_name;

pub use admin::{
    Admin, BrokerDescription, ClusterDescription, ConfigChange, ConfigEntry, GroupDescription,
    GroupListing, MemberDescription, NewTopic, OffsetAt, PartitionDescription, Resource,
    TopicDescription,
};
pub use config::{Acks, Compression, Config, Login, OffsetReset};
pub use consumer::{
    Batch, BatchIntoIter, BatchIter, Consumer, Message, MessageRef, MessageStream, Position,
    RebalanceHooks, Watermarks,
};
pub use error::{Error, ErrorKind};
pub use headers::{Header, Headers};
pub use partition::{Commit, GroupMetadata, TopicPartition};
pub use producer::{Deliveries, Delivery, DeliveryError, Failures, Producer, Receipt, Record};
pub use statistics::Statistics;
