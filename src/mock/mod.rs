//! A Kafka cluster in memory, for tests and demonstrations.
//!
//! It listens on loopback and speaks the real protocol, so any client can use it: topics,
//! transactions, and groups of every kind. A test can stop its brokers, move leaders and
//! coordinators, and inject faults. It has no security. [The guide](crate::guide::mock) lists
//! every fault, and what is supported.
//!
//! ```
//! use kajaq::mock::{Api, Broker, Fault};
//!
//! let broker = Broker::builder().brokers(3).start()?;
//! broker.create_topic("orders", 3)?;
//! println!("bootstrap.servers={}", broker.bootstrap());
//!
//! broker.inject(Fault::error("NOT_ENOUGH_REPLICAS").api(Api::Produce).times(2))?;
//! broker.stop(0)?;
//! assert_eq!(broker.leader("orders", 0)?, Some(1));
//! # Ok::<(), std::io::Error>(())
//! ```

mod api;
mod cluster;
mod config;
mod error;
mod fault;
mod group;
mod key;
mod log;
mod partition;
mod server;
mod share;
mod state;
mod topics;
mod transaction;

use std::collections::HashMap;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use cluster::Cluster;
pub use fault::{Fault, Injection};
use group::Timeouts;
pub use key::Api;
use server::Server;
use state::{BrokerCore, Settings, State, lock};

const MAX_BROKERS: u16 = 100;

/// A running cluster, by default of one broker. Dropping it closes its connections and frees its
/// records.
///
/// It has a thread of its own, so it works with any async runtime or none. Broker ids count from 0.
/// A method that is given an unknown id fails with [`io::ErrorKind::InvalidInput`], and one that
/// is given an unknown topic or partition with [`io::ErrorKind::NotFound`].
pub struct Broker {
    core: Arc<BrokerCore>,
    bootstrap: String,
    server: Server,
}

impl Broker {
    /// Starts a broker on a free port. It accepts connections as soon as this returns.
    pub fn start() -> io::Result<Self> {
        Self::builder().start()
    }

    /// Describes a broker with other settings.
    pub fn builder() -> Builder {
        let (heartbeat_interval, session) = (Duration::from_millis(500), Duration::from_secs(45));
        let settings = Settings {
            auto_create_topics: true,
            memory_limit: 1 << 30,
            group_timeouts: Timeouts { heartbeat_interval, session },
            max_versions: HashMap::new(),
        };
        Builder { port: 0, brokers: 1, settings }
    }

    /// What to give clients as `bootstrap.servers`: each broker's address, in order of id and
    /// separated by commas.
    pub fn bootstrap(&self) -> String {
        self.bootstrap.clone()
    }

    /// Creates a topic. Fails with [`io::ErrorKind::AlreadyExists`] if there is one of that name,
    /// and with [`io::ErrorKind::InvalidInput`] if Kafka would refuse the name or the count.
    ///
    /// Each partition has up to three replicas. While all brokers are up, partition 0 is led by
    /// broker 0, the next by broker 1, and so on in turn.
    pub fn create_topic(&self, name: &str, partitions: i32) -> io::Result<()> {
        let State { topics, cluster, .. } = &mut *self.core.lock();
        Ok(topics.create(name, partitions, cluster)?)
    }

    /// Closes a broker's connections, and refuses new ones. Other replicas take over its
    /// partitions, and other brokers its groups and transactions. No data is lost.
    pub fn stop(&self, broker: i32) -> io::Result<()> {
        self.server.switch(broker, false)
    }

    /// Brings a stopped broker back at its old address. It leads those of its partitions that
    /// have no leader, and coordinates what it did before.
    pub fn restart(&self, broker: i32) -> io::Result<()> {
        self.server.switch(broker, true)
    }

    /// The broker that leads a partition, if any does.
    pub fn leader(&self, topic: &str, partition: i32) -> io::Result<Option<i32>> {
        Ok(self.core.lock().topics.partition(topic, partition)?.leader())
    }

    /// Makes a broker that is up the leader of a partition, and one of its replicas if it was
    /// none. `None` leaves the partition without a leader.
    pub fn set_leader(&self, topic: &str, partition: i32, broker: Option<i32>) -> io::Result<()> {
        let State { topics, cluster, .. } = &mut *self.core.lock();
        let partition = topics.partition(topic, partition)?;
        if let Some(broker) = broker {
            cluster.check_up(broker)?;
            if !partition.replicas.contains(&broker) {
                partition.replicas.push(broker);
            }
        }
        partition.set_leader(broker);
        self.core.logs_changed.notify_waiters();
        Ok(())
    }

    /// The broker that coordinates a group or a transactional id, unless all are stopped.
    pub fn coordinator(&self, id: &str) -> Option<i32> {
        self.core.lock().cluster.coordinator(id)
    }

    /// Moves a group or a transactional id, with its state, to a broker that is up.
    pub fn set_coordinator(&self, id: &str, broker: i32) -> io::Result<()> {
        let cluster = &mut self.core.lock().cluster;
        cluster.check_up(broker)?;
        cluster.set_coordinator(id, broker);
        Ok(())
    }

    /// Puts a fault in force, behind those that are already. Fails with
    /// [`io::ErrorKind::InvalidInput`] if it names an unknown error code.
    pub fn inject(&self, fault: Fault) -> io::Result<Injection> {
        let injection = Injection::new(fault)?;
        injection.broker().map(|id| self.core.lock().cluster.address(id)).transpose()?;
        let mut injections = lock(&self.core.injections);
        injections.retain(|earlier| !earlier.is_spent());
        injections.push(injection.clone());
        Ok(injection)
    }

    /// How many requests of this kind have arrived, at all brokers together.
    pub fn requests(&self, api: Api) -> usize {
        self.core.lock().requests.get(&api).copied().unwrap_or(0)
    }

    /// Compacts every topic whose `cleanup.policy` has `compact`, up to its last stable offsets.
    /// Tombstones stay.
    pub fn compact(&self) {
        let State { topics, decoder, .. } = &mut *self.core.lock();
        for topic in topics.iter_mut().filter(|topic| topic.config.is_compacted()) {
            topic.partitions.iter_mut().for_each(|partition| partition.log.compact(decoder));
        }
    }
}

impl fmt::Debug for Broker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Broker").field("address", &self.bootstrap).finish_non_exhaustive()
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        self.server.shut_down();
    }
}

/// The settings of a [`Broker`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    port: u16,
    brokers: u16,
    settings: Settings,
}

impl Builder {
    /// The port on 127.0.0.1. Further brokers take the ports after it. With the default, 0, each
    /// takes a free one.
    pub fn port(self, port: u16) -> Self {
        Self { port, ..self }
    }

    /// The number of brokers, from 1 to 100. If there are several, broker N is in the rack `rack-N`.
    pub fn brokers(self, count: u16) -> Self {
        Self { brokers: count, ..self }
    }

    /// Whether a client may create a topic of one partition by naming it. As in Kafka, it may by
    /// default.
    pub fn auto_create_topics(mut self, auto_create_topics: bool) -> Self {
        self.settings.auto_create_topics = auto_create_topics;
        self
    }

    /// How many bytes of batches the broker keeps, 1 GiB by default. Beyond that it refuses writes.
    pub fn memory_limit(mut self, bytes: usize) -> Self {
        self.settings.memory_limit = bytes;
        self
    }

    /// The heartbeat interval and session timeout of the groups for which the broker sets them:
    /// consumer groups (KIP-848) and share groups. The defaults are 500 ms and 45 s.
    pub fn group_timeouts(mut self, heartbeat_interval: Duration, session: Duration) -> Self {
        let session = session.min(Duration::from_millis(i32::MAX as u64));
        self.settings.group_timeouts = Timeouts { heartbeat_interval, session };
        self
    }

    /// Speaks an API only up to this version, as an older Kafka does. With -1 it is not offered.
    pub fn max_version(mut self, api: Api, version: i16) -> Self {
        self.settings.max_versions.insert(api, version);
        self
    }

    /// Starts the broker. It accepts connections as soon as this returns.
    pub fn start(self) -> io::Result<Broker> {
        let Self { port, brokers, settings } = self;
        if !(1..=MAX_BROKERS).contains(&brokers) || port.checked_add(brokers - 1).is_none() {
            let message = format!("there may be 1 to {MAX_BROKERS} brokers, on ports up to 65535");
            return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
        }
        let bind =
            |id| TcpListener::bind((Ipv4Addr::LOCALHOST, if port == 0 { 0 } else { port + id }));
        let listeners = (0..brokers).map(bind).collect::<io::Result<Vec<_>>>()?;
        let addresses =
            listeners.iter().map(TcpListener::local_addr).collect::<io::Result<Vec<_>>>()?;
        let bootstrap = Vec::from_iter(addresses.iter().map(SocketAddr::to_string)).join(",");
        let core = Arc::new(BrokerCore::new(Cluster::new(addresses), settings));
        let server = Server::start(listeners, Arc::clone(&core))?;
        Ok(Broker { core, bootstrap, server })
    }
}
