//! A small Kafka broker in memory, for tests and demonstrations.
//!
//! It listens on loopback and speaks the real protocol, so any client can use it: topics,
//! idempotent producing, transactions, fetching, offsets and classic consumer groups. It has no
//! security or replication.
//!
//! ```
//! let broker = kajaq::mock::Broker::start()?;
//! broker.create_topic("orders", 3)?;
//! println!("bootstrap.servers={}", broker.bootstrap());
//! # Ok::<(), std::io::Error>(())
//! ```

mod api;
mod error;
mod group;
mod log;
mod server;
mod state;
mod topic_config;
mod topics;
mod transaction;

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::{fmt, io};

use kajaq_protocol::ErrorCode;
use tokio::sync::oneshot;

use state::BrokerCore;
use topic_config::TopicConfig;

/// A running broker. Dropping it closes its connections and frees its records.
///
/// It has a thread of its own, so it works with any async runtime or none.
pub struct Broker {
    core: Arc<BrokerCore>,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Broker {
    /// Starts a broker on a free port. It accepts connections as soon as this returns.
    pub fn start() -> io::Result<Self> {
        Self::builder().start()
    }

    /// Describes a broker with other settings.
    pub fn builder() -> Builder {
        Builder { port: 0, auto_create_topics: true, memory_limit: 1 << 30 }
    }

    /// The address to give clients as `bootstrap.servers`.
    pub fn bootstrap(&self) -> String {
        self.core.address.to_string()
    }

    /// Creates a topic. Fails with [`io::ErrorKind::AlreadyExists`] if there is one of that name,
    /// and with [`io::ErrorKind::InvalidInput`] if Kafka would refuse the name or the count.
    pub fn create_topic(&self, name: &str, partitions: i32) -> io::Result<()> {
        let created = self.core.lock().topics.create(name, partitions, TopicConfig::default());
        created.map(drop).map_err(|error| {
            let kind = match error.code {
                ErrorCode::TOPIC_ALREADY_EXISTS => io::ErrorKind::AlreadyExists,
                _ => io::ErrorKind::InvalidInput,
            };
            io::Error::new(kind, error.message)
        })
    }
}

impl fmt::Debug for Broker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Broker").field("address", &self.core.address).finish_non_exhaustive()
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            // Waiting frees the port for a broker that the caller starts next.
            let _ = thread.join();
        }
    }
}

/// The settings of a [`Broker`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    port: u16,
    auto_create_topics: bool,
    memory_limit: usize,
}

impl Builder {
    /// The port on 127.0.0.1. The default, 0, takes a free one.
    pub fn port(self, port: u16) -> Self {
        Self { port, ..self }
    }

    /// Whether a client may create a topic of one partition by naming it. As in Kafka, it may by
    /// default.
    pub fn auto_create_topics(self, auto_create_topics: bool) -> Self {
        Self { auto_create_topics, ..self }
    }

    /// How many bytes of batches the broker keeps, 1 GiB by default. Beyond that it refuses writes.
    pub fn memory_limit(self, bytes: usize) -> Self {
        Self { memory_limit: bytes, ..self }
    }

    /// Starts the broker. It accepts connections as soon as this returns.
    pub fn start(self) -> io::Result<Broker> {
        let listener = TcpListener::bind(SocketAddr::from((Ipv4Addr::LOCALHOST, self.port)))?;
        listener.set_nonblocking(true)?;
        let core = Arc::new(BrokerCore::new(listener.local_addr()?, &self));
        let (stop, stopped) = oneshot::channel();
        let thread = server::spawn(listener, Arc::clone(&core), stopped)?;
        Ok(Broker { core, running: Some((stop, thread)) })
    }
}
