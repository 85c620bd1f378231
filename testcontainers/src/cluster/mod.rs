//! Kafka clusters: the one that tests share, and those that a test starts for itself.

mod builder;
mod node;
mod security;
mod zookeeper;

use std::env;
use std::sync::LazyLock;

pub use builder::Builder;
pub use node::Node;
pub use security::{Certificates, Listener, PASSWORD, USER};

use crate::{Admin, Client, Kcat, Proxy, unique};

/// A running cluster. Dropping it kills its nodes and removes their data.
#[derive(Debug)]
pub struct Kafka {
    nodes: Vec<Node>,
    /// The addresses of a cluster that someone else runs.
    external: Option<String>,
    /// Whether the cluster outlives this process.
    lasting: bool,
    certificates: Option<Certificates>,
    _zookeeper: Option<zookeeper::ZooKeeper>,
}

impl Kafka {
    /// The cluster in `KAJAQ_TEST_BROKERS`, or else one broker that starts on first use.
    ///
    /// Tests run on it side by side, so they use unique names and leave its settings alone.
    pub fn shared() -> &'static Self {
        // The failure is kept, so that every test reports its cause.
        static SHARED: LazyLock<Result<Kafka, String>> = LazyLock::new(|| {
            match env::var("KAJAQ_TEST_BROKERS").ok().filter(|brokers| !brokers.is_empty()) {
                Some(brokers) => {
                    let mut kafka = Kafka::external(&brokers);
                    kafka.lasting = true;
                    Ok(kafka)
                }
                None => crate::wait::catch(|| Kafka::builder().start()),
            }
        });
        SHARED.as_ref().unwrap_or_else(|cause| panic!("the shared broker did not start: {cause}"))
    }

    /// The helpers for a cluster that the caller runs in some other way.
    pub fn external(bootstrap: &str) -> Self {
        Self {
            nodes: Vec::new(),
            external: Some(bootstrap.to_owned()),
            lasting: false,
            certificates: None,
            _zookeeper: None,
        }
    }

    /// Describes a cluster of the caller's own.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// The plaintext addresses, separated by commas.
    pub fn bootstrap(&self) -> String {
        self.external.clone().unwrap_or_else(|| self.addresses(Node::address))
    }

    /// The addresses of a secure listener, separated by commas.
    pub fn bootstrap_for(&self, listener: Listener) -> String {
        self.listener(&listener.name())
    }

    /// The addresses of a listener from [`Builder::listener`], separated by commas.
    pub fn listener(&self, name: &str) -> String {
        self.addresses(|node| node.listener_address(name))
    }

    /// The files for the TLS listeners.
    pub fn certificates(&self) -> &Certificates {
        self.certificates.as_ref().expect("the cluster was built with secure()")
    }

    /// Starts a proxy before the brokers, all of which must be up.
    pub fn proxy(&self) -> Proxy {
        Proxy::new(self.admin().brokers(self.nodes.len()))
    }

    fn addresses(&self, address: impl Fn(&Node) -> String) -> String {
        self.nodes.iter().map(address).collect::<Vec<_>>().join(",")
    }

    /// The addresses for the clients that set up and judge a test.
    fn direct(&self) -> String {
        self.external.clone().unwrap_or_else(|| self.addresses(Node::direct_address))
    }

    /// The node with this broker id. Ids count from 0.
    pub fn node(&self, id: i32) -> &Node {
        assert!(self.external.is_none(), "only a cluster from Kafka::builder() has nodes");
        &self.nodes[usize::try_from(id).expect("a broker id is not negative")]
    }

    /// Creates a topic whose unique name starts with `prefix`, and waits for its leaders.
    pub fn topic(&self, prefix: &str, partitions: i32) -> String {
        self.topic_with(prefix, partitions, &[])
    }

    /// As [`topic`](Self::topic), with topic configuration such as `("cleanup.policy", "compact")`.
    pub fn topic_with(&self, prefix: &str, partitions: i32, configs: &[(&str, &str)]) -> String {
        let name = unique(prefix);
        self.admin().create_topic(&name, partitions, None, configs);
        name
    }

    /// Whether the cluster has the KIP-848 group protocol, which came with Kafka 4.0.
    pub fn has_consumer_protocol(&self) -> bool {
        self.admin().feature("group.version") >= 1
    }

    /// Whether the cluster has share groups (KIP-932).
    pub fn has_share_groups(&self) -> bool {
        self.admin().feature("share.version") >= 1
    }

    /// Java's admin client.
    pub fn admin(&self) -> Admin {
        Admin::new(self.direct(), self.lasting)
    }

    /// Java's producer and consumer.
    pub fn java(&self) -> Client {
        Client::java(&self.direct())
    }

    /// librdkafka's producer and consumer, by way of Python's confluent-kafka.
    pub fn librdkafka(&self) -> Client {
        Client::librdkafka(&self.direct())
    }

    /// kcat, which is the quickest way to write or read many records.
    pub fn kcat(&self) -> Kcat {
        Kcat::new(&self.direct())
    }
}

impl Drop for Kafka {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.admin().disconnect();
        }
    }
}
