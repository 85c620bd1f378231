//! Kafka clients that kajaq did not write.

mod admin;
mod client;
mod driver;
mod kcat;
mod member;
mod properties;
mod record;

pub use admin::{Admin, Group, GroupMember, Listing, Partition};
pub use client::{Client, Transactor};
pub use kcat::Kcat;
pub use member::{Change, Event, Member};
pub use properties::{java_connects, java_properties, librdkafka_properties};
pub use record::Record;
