//! Starts real Apache Kafka for tests and benchmarks, and drives clients that kajaq did not write.
//!
//! ```no_run
//! use kajaq_testcontainers::{Kafka, Record};
//!
//! let kafka = Kafka::shared();
//! let topic = kafka.topic("orders", 3);
//! kafka.java().produce(&topic, &[Record::new("pear").key("7")]);
//! assert_eq!(kafka.kcat().consume(&topic)[0].text(), "pear");
//! ```
//!
//! Every call blocks, and panics with the reason when it fails. An async test whose tasks must run
//! meanwhile needs `#[tokio::test(flavor = "multi_thread")]`.

mod cache;
mod clients;
mod cluster;
mod oracles;
mod ports;
mod process;
mod proxy;
mod scratch;
mod servers;
#[path = "../../src/cli/demo/social.rs"]
pub mod social;
mod tools;
mod wait;

pub use clients::{
    Admin, Change, Client, Event, Group, GroupMember, Kcat, Listing, Member, Partition, Record,
    Transactor, java_connects, java_properties, librdkafka_properties,
};
pub use cluster::{Builder, Certificates, Kafka, Listener, Node, PASSWORD, USER};
pub use oracles::{sqlite, streams_windows};
pub use process::Process;
pub use proxy::{Action, Fault, Injection, Proxy, Request, api};
pub use scratch::{Scratch, unique};
pub use servers::{
    Connector, Debezium, Issuer, Kdc, MongoDb, Postgres, Registry, WebRequest, WebServer,
    aws_signer, hex, python, python_formats, unhex,
};
pub use tools::{java, jq};
pub use wait::{DEADLINE, wait_for, wait_until};
