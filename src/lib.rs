//! An async Kafka client in pure Rust, and the jq pipelines built on it.
//!
//! ```no_run
//! use kajaq::client::{Config, Consumer, OffsetReset, Producer, Record};
//!
//! #[tokio::main]
//! async fn main() -> Result<(), Box<dyn std::error::Error>> {
//!     let config = Config::new("localhost:9092");
//!     let producer = Producer::connect(&config).await?;
//!     // The first await queues the record, and the second waits for the broker.
//!     producer.send(Record::new("orders").key("7").value("paid")).await?.await?;
//!
//!     let config = config.group_id("billing").offset_reset(OffsetReset::Earliest);
//!     let consumer = Consumer::connect(&config).await?;
//!     consumer.subscribe(["orders"])?;
//!     let batch = consumer.recv().await?;
//!     for order in &batch {
//!         println!("{}: {:?}", order.offset(), order.value());
//!     }
//!     // Only what is marked as done is committed.
//!     batch.mark_done();
//!     Ok(consumer.close().await?)
//! }
//! ```
//!
//! | To | Use | Guide |
//! |---|---|---|
//! | Install and connect | [`client::Config`] | [Client](guide::client), [properties](guide::properties), [TLS and SASL](guide::security) |
//! | Write records | [`client::Producer`] | [Producer](guide::producer) |
//! | Read records, one batch at a time or many records at once | [`client::Consumer`] | [Consumer](guide::consumer) |
//! | Take records from a topic as from a queue | [`client::ShareConsumer`] | [Share groups](guide::share_groups) |
//! | Read, process and write exactly once | [`client::TransactionalSession`] | [Transactions](guide::producer#transactions) |
//! | Manage topics, groups, replicas and access | [`client::Admin`] | [Admin](guide::admin) |
//! | Do any of these without async code | [`client::Blocking`] | [Runtimes](guide::client#runtimes) |
//! | Port a program from rust-rdkafka | | [From rust-rdkafka](guide::rust_rdkafka) |
//!
//! # Features
//!
//! With `default-features = false` the crate is the client alone. Only `mongodb` compiles C.
//!
//! | Feature | Adds | Default |
//! |---|---|---|
//! | `tls`, `keystores` | TLS; JKS and PKCS#12 stores | Yes |
//! | `oidc`, `kerberos` | Those SASL mechanisms | Yes |
//! | `zstd` | That codec; gzip, snappy and lz4 are always there | Yes |
//! | `serde` | `Serialize` for [`client::Statistics`] | Yes |
//! | `avro` | The module `avro`: Avro to and from JSON, with a schema registry | Yes |
//! | `mock` | The module `mock`: a broker in memory, for tests | Yes |
//! | `jq`, `pipeline`, `files` | The modules of those names | Yes |
//! | `cli` | The `kajaq` binary | Yes |
//! | `aws-msk-iam` | Amazon MSK's IAM | No |
//! | `mongodb` | The pipelines' MongoDB output | No |

pub mod client;
#[cfg(any(doc, doctest))]
pub mod guide;
mod net;
mod plural;
mod secret;
mod text;

#[cfg(feature = "jq")]
pub mod jq;

#[cfg(feature = "pipeline")]
pub mod pipeline;

#[cfg(feature = "files")]
pub mod files;

#[cfg(feature = "avro")]
#[cfg_attr(
    not(feature = "pipeline"),
    allow(dead_code, unused_imports, reason = "pipelines use more of it")
)]
pub mod avro;

#[cfg(feature = "avro")]
#[cfg_attr(
    not(feature = "pipeline"),
    allow(dead_code, unused_imports, reason = "pipelines use more of it")
)]
mod schema;

#[cfg(feature = "pipeline")]
mod json_schema;

#[cfg(feature = "pipeline")]
mod protobuf;

#[cfg(feature = "pipeline")]
mod state;

#[cfg(feature = "pipeline")]
mod table;

#[cfg(feature = "pipeline")]
mod units;

#[cfg(feature = "mock")]
pub mod mock;
