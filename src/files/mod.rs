//! Moves files of any size through Kafka, verified, in constant memory.
//!
//! A [`Sender`] cuts files into chunks, a [`Watcher`] does so for each file that appears in a
//! directory, and a [`Receiver`] puts them together again.
//!
//! ```no_run
//! use kajaq::client::Config;
//! use kajaq::files::{Receiver, Sender};
//!
//! # async fn example() -> Result<(), kajaq::files::Error> {
//! let config = Config::new("localhost:9092");
//! let sent = Sender::new(config.clone(), "scans").send(["today"]).await?;
//!
//! let receiver = Receiver::new(config.group_id("archive"), "scans", "/srv/scans");
//! let received = receiver.until_end(true).run().await?;
//! assert!(sent.is_complete() && received.is_complete());
//! # Ok(()) }
//! ```

mod chunk;
mod error;
mod name;
mod receive;
mod report;
mod send;
mod settings;
mod tasks;
mod watch;

pub use error::Error;
pub use receive::Receiver;
pub use report::{Event, Summary};
pub use send::{Layout, Sender};
pub use settings::Settings;
pub use watch::{AfterSending, Watcher};
