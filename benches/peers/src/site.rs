//! A cluster, and the way that contenders reach it. The harness itself always goes straight there.

use kajaq_testcontainers::{Builder, Kafka, Listener};

use crate::link::Link;

#[derive(Clone)]
pub struct Site<'a> {
    pub kafka: &'a Kafka,
    pub brokers: String,
    /// The path of the CA certificate, if the way is by TLS.
    pub ca_file: Option<String>,
}

impl<'a> Site<'a> {
    pub fn plaintext(kafka: &'a Kafka) -> Self {
        Self { kafka, brokers: kafka.bootstrap(), ca_file: None }
    }

    pub fn tls(kafka: &'a Kafka) -> Self {
        let ca_file = Some(kafka.certificates().path("ca.pem"));
        Self { kafka, brokers: kafka.bootstrap_for(Listener::Tls), ca_file }
    }
}

pub fn cluster() -> Builder {
    // Deleted topics are removed at once, so that the disk is not kept busy with writing them.
    Kafka::builder().full_speed().property("log.segment.delete.delay.ms", 0)
}

/// Starts three brokers, and gives the addresses of the links that lead to them.
pub fn distant_cluster() -> (Kafka, String) {
    const LISTENER: &str = "DISTANT";
    let links = [Link::bind(), Link::bind(), Link::bind()];
    let kafka = cluster()
        .brokers(3)
        .listener(LISTENER, "PLAINTEXT")
        .advertise(LISTENER, &links.each_ref().map(Link::port))
        // On the clients' own cores, replication would be the limit, and make all clients look alike.
        .property("default.replication.factor", 1)
        .property("min.insync.replicas", 1)
        // No broker is fenced for a heartbeat that a busy machine makes late.
        .property("broker.session.timeout.ms", 30_000)
        .start();
    let servers = kafka.listener(LISTENER);
    let addresses = links.into_iter().zip(servers.split(',')).map(|(link, to)| link.lead_to(to));
    let brokers = Vec::from_iter(addresses).join(",");
    (kafka, brokers)
}
