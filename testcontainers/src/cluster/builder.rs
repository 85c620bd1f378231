//! Describes and starts a cluster.

use std::collections::BTreeMap;

use super::node::Launch;
use super::zookeeper::ZooKeeper;
use super::{Certificates, Kafka, Listener, Node};
use crate::ports::Port;
use crate::tools::{KAFKA_VERSION, LIGHT_JVM, is_before, kafka_class_path};

/// The description of a cluster. By default it is one plaintext broker.
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    brokers: i32,
    version: String,
    properties: BTreeMap<String, String>,
    listeners: Vec<(String, String)>,
    advertised: BTreeMap<String, Vec<u16>>,
    system_properties: BTreeMap<String, String>,
    racks: bool,
    secure: bool,
    full_speed: bool,
}

impl Default for Builder {
    fn default() -> Self {
        let version = std::env::var("KAJAQ_TEST_KAFKA_VERSION").ok().filter(|v| !v.is_empty());
        Self {
            brokers: 1,
            version: version.unwrap_or_else(|| KAFKA_VERSION.to_owned()),
            properties: BTreeMap::new(),
            listeners: Vec::new(),
            advertised: BTreeMap::new(),
            system_properties: BTreeMap::new(),
            racks: false,
            secure: false,
            full_speed: false,
        }
    }
}

impl Builder {
    /// The number of nodes, each both broker and controller. With three, topics have three
    /// replicas, two of which must be in sync, and any one node may be down.
    pub fn brokers(mut self, count: i32) -> Self {
        self.brokers = count;
        self
    }

    /// The version of Apache Kafka, in place of `KAJAQ_TEST_KAFKA_VERSION` or 4.4.0. One before
    /// 3.3 gets a ZooKeeper, and cannot be [`secure`](Self::secure).
    pub fn version(mut self, version: &str) -> Self {
        self.version = version.to_owned();
        self
    }

    /// Sets a server property on every node.
    pub fn property(mut self, name: &str, value: impl ToString) -> Self {
        self.properties.insert(name.to_owned(), value.to_string());
        self
    }

    /// Adds a listener with an upper-case name, which is advertised at `localhost`. Configure it
    /// with properties that start with `listener.name.`.
    pub fn listener(mut self, name: &str, protocol: &str) -> Self {
        self.listeners.push((name.to_owned(), protocol.to_owned()));
        self
    }

    /// Makes node N advertise a [`listener`](Self::listener) at the loopback port `ports[N]`, where
    /// the caller has a relay. [`Kafka::listener`] still gives the addresses that the nodes listen on.
    pub fn advertise(mut self, listener: &str, ports: &[u16]) -> Self {
        self.advertised.insert(listener.to_owned(), ports.to_vec());
        self
    }

    /// Sets a system property of every node's JVM.
    pub fn system_property(mut self, name: &str, value: &str) -> Self {
        self.system_properties.insert(name.to_owned(), value.to_owned());
        self
    }

    /// Lets a metadata request create a topic, as Kafka does by default.
    pub fn auto_create_topics(self) -> Self {
        self.property("auto.create.topics.enable", true)
    }

    /// Puts node N in the rack `rack-N`, and lets consumers read from a follower in their rack.
    pub fn racks(mut self) -> Self {
        self.racks = true;
        let selector = "org.apache.kafka.common.replica.RackAwareReplicaSelector";
        self.property("replica.selector.class", selector)
    }

    /// Adds every [`Listener`](crate::Listener) beside the plaintext one.
    pub fn secure(mut self) -> Self {
        self.secure = true;
        self
    }

    /// Checks access, so that [`Admin::deny`](crate::Admin::deny) has effect. With several nodes
    /// it has none on plaintext clients, whose user is also that of the nodes themselves.
    pub fn authorizer(self) -> Self {
        self.property(
            "authorizer.class.name",
            "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        )
        .property("allow.everyone.if.no.acl.found", true)
    }

    /// Gives each JVM its optimising compiler and 1 GB, as a benchmark needs.
    pub fn full_speed(mut self) -> Self {
        self.full_speed = true;
        self
    }

    /// Starts every node, and waits until all of them serve.
    pub fn start(self) -> Kafka {
        let class_path = kafka_class_path(&self.version);
        let flags: &[_] =
            if self.full_speed { &["-Xmx1g", "-XX:-UsePerfData"] } else { &LIGHT_JVM };
        let cluster_id = format!("kajaq{:016x}A", fastrand::u64(..));
        let controllers: Vec<_> = (0..self.brokers).map(|_| Port::reserve()).collect();
        let voters: Vec<_> =
            (0..).zip(&controllers).map(|(id, port)| format!("{id}@{}", port.address())).collect();
        let certificates = self.secure.then(Certificates::generate);
        let zookeeper = is_before(&self.version, [3, 3]).then(|| ZooKeeper::start(&class_path));
        let secure = Listener::ALL.into_iter().filter(|_| self.secure);
        let secure = secure.map(|listener| (listener.name(), listener.protocol().to_owned()));
        let listeners: Vec<_> = secure.chain(self.listeners.clone()).collect();
        let defines =
            self.system_properties.iter().map(|(name, value)| format!("-D{name}={value}"));
        let flags: Vec<_> = flags.iter().map(|flag| flag.to_string()).chain(defines).collect();
        let node = |(id, controller): (i32, Port)| {
            let mut properties = self.server_properties();
            properties.insert("controller.quorum.voters".into(), voters.join(","));
            properties.extend(certificates.iter().flat_map(Certificates::server_properties));
            if self.racks {
                properties.insert("broker.rack".into(), format!("rack-{id}"));
            }
            if let Some(zookeeper) = &zookeeper {
                properties
                    .retain(|name, _| name != "process.roles" && !name.starts_with("controller."));
                properties.insert("zookeeper.connect".into(), zookeeper.port.address().to_string());
                properties.insert("zookeeper.connection.timeout.ms".into(), "60000".into());
                properties.insert("zookeeper.session.timeout.ms".into(), "30000".into());
            }
            let launch = Launch { class_path: class_path.clone(), flags: flags.clone() };
            let controller = Some(controller).filter(|_| zookeeper.is_none());
            let port = |(name, ports): (&String, &Vec<u16>)| (name.clone(), ports[id as usize]);
            let advertised = self.advertised.iter().map(port).collect();
            Node::new(id, controller, properties, launch, &listeners, advertised)
        };
        let nodes: Vec<_> = (0..).zip(controllers).map(node).collect();
        // No node serves before a majority is up, so they start side by side.
        std::thread::scope(|scope| {
            let start = |node| {
                Node::format(node, &cluster_id, self.secure);
                Node::start(node);
            };
            let threads: Vec<_> = nodes.iter().map(|n| scope.spawn(move || start(n))).collect();
            for thread in threads {
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            }
        });
        Kafka { nodes, external: None, lasting: false, certificates, _zookeeper: zookeeper }
    }

    fn server_properties(&self) -> BTreeMap<String, String> {
        let replicas = self.brokers.min(3).to_string();
        let in_sync = if self.brokers >= 3 { "2" } else { "1" };
        let sized = [
            ("default.replication.factor", &*replicas),
            ("min.insync.replicas", in_sync),
            ("offsets.topic.num.partitions", &replicas),
            ("offsets.topic.replication.factor", &replicas),
            ("transaction.state.log.num.partitions", &replicas),
            ("transaction.state.log.replication.factor", &replicas),
            ("transaction.state.log.min.isr", in_sync),
            ("share.coordinator.state.topic.num.partitions", &replicas),
            ("share.coordinator.state.topic.replication.factor", &replicas),
            ("share.coordinator.state.topic.min.isr", in_sync),
            // A lone broker that is fenced for a late heartbeat only makes tests flaky.
            ("broker.session.timeout.ms", if self.brokers > 1 { "4000" } else { "30000" }),
            // Until a quorum exists, an authorizer lets only these users in.
            ("super.users", if self.brokers > 1 { "User:ANONYMOUS" } else { "" }),
        ];
        let common = include_str!("../../server.properties").lines();
        let common = common.filter(|line| !line.starts_with('#')).filter_map(|l| l.split_once('='));
        let owned = common.chain(sized).map(|(name, value)| (name.to_owned(), value.to_owned()));
        owned.chain(self.properties.clone()).collect()
    }
}
