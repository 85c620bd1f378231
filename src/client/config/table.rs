//! The property table, which also generates `docs/properties.md`.

use std::path::PathBuf;
use std::time::Duration;

use super::parsers::*;
use super::property::{Property, properties};
use super::values::*;

properties! {
    "Every client" {
        bootstrap: Vec<Address> = "", ["bootstrap.servers", "metadata.broker.list"], List(ADDRESS),
            "Brokers to ask for the rest of the cluster. The port defaults to 9092.";
        client_id: String = "kajaq", ["client.id"], NAME,
            "The name that brokers log and apply quotas to.";
        request_timeout: Duration = "30000", ["request.timeout.ms", "socket.timeout.ms"], Millis(10, 900_000),
            "How long a broker may take to answer before its connection is closed.";
        api_timeout: Duration = "60000", ["default.api.timeout.ms"], Millis(10, MAX),
            "How long a call such as a commit or an admin request is retried.";
        connect_timeout: Duration = "10000", ["socket.connection.setup.timeout.ms"], Millis(10, MAX),
            "How long connecting may take, with TLS and SASL.";
        idle_timeout: Duration = "540000", ["connections.max.idle.ms"], Millis(0, MAX),
            "An unused connection is closed after this long; 0 is never.";
        reconnect_backoff: Duration = "100", ["reconnect.backoff.ms"], Millis(0, 3_600_000),
            "The first pause after a failure to connect. It doubles each time.";
        reconnect_backoff_max: Duration = "1000", ["reconnect.backoff.max.ms"], Millis(0, 3_600_000),
            "The longest such pause.";
        retry_backoff: Duration = "100", ["retry.backoff.ms"], Millis(1, 300_000),
            "The first pause before a request is repeated. It doubles each time.";
        retry_backoff_max: Duration = "1000", ["retry.backoff.max.ms"], Millis(1, 300_000),
            "The longest such pause.";
        metadata_max_age: Duration = "300000", ["topic.metadata.refresh.interval.ms", "metadata.max.age.ms"], Millis(10, 86_400_000),
            "How often metadata is read when nothing fails, which is how new partitions and topics are noticed.";
        max_response_bytes: usize = "134217728", ["receive.message.max.bytes"], count(1000, MAX),
            "The largest response that is read.";
        auto_create_topics: Option<bool> = "", ["allow.auto.create.topics"], Optional(FLAG),
            "Lets a broker that is set up for it create a missing topic. Unset, producers allow it and other clients do not.";
    } then {
        ["socket.blocking.max.ms"], TEXT, |_, _| tracing::warn!("socket.blocking.max.ms has no effect: async I/O never blocks on a socket"),
            "Accepted, with a note in the log: async I/O has no use for it.";
    }

    "Security" {
        security: SecurityProtocol = "plaintext", ["security.protocol"], Choice(&[
            ("plaintext", SecurityProtocol { tls: false, sasl: false }),
            ("ssl", SecurityProtocol { tls: true, sasl: false }),
            ("sasl_plaintext", SecurityProtocol { tls: false, sasl: true }),
            ("sasl_ssl", SecurityProtocol { tls: true, sasl: true }),
        ]), "Whether connections use TLS, SASL, both or neither.";
        ca_location: Option<PathBuf> = "", ["ssl.ca.location", "ssl.truststore.location"], Optional(PATH),
            "A PEM file, or a directory of them, with the authorities to trust. Unset, the system's are used, or else Mozilla's.";
        ca_pem: Option<String> = "", ["ssl.ca.pem", "ssl.truststore.certificates"], Optional(TEXT),
            "The same as PEM text.";
        certificate_location: Option<PathBuf> = "", ["ssl.certificate.location"], Optional(PATH),
            "A PEM file with this client's certificate chain, for mutual TLS.";
        certificate_pem: Option<Secret> = "", ["ssl.certificate.pem", "ssl.keystore.certificate.chain"], Optional(SECRET),
            "The same as PEM text.";
        key_location: Option<PathBuf> = "", ["ssl.key.location"], Optional(PATH),
            "A PEM file with this client's private key, unencrypted.";
        key_pem: Option<Secret> = "", ["ssl.key.pem", "ssl.keystore.key"], Optional(SECRET),
            "The same as PEM text.";
        check_hostname: bool = "https", ["ssl.endpoint.identification.algorithm"], Choice(&[("https", true), ("none", false), ("", false)]),
            "Whether a broker's certificate must name the host. Its chain is always checked.";
        mechanism: Option<Mechanism> = "", ["sasl.mechanisms", "sasl.mechanism"], Optional(Choice(&[
            ("PLAIN", Mechanism::Login(Login::Plain)),
            ("SCRAM-SHA-256", Mechanism::Login(Login::ScramSha256)),
            ("SCRAM-SHA-512", Mechanism::Login(Login::ScramSha512)),
            ("OAUTHBEARER", Mechanism::OAuthBearer),
        ])), "The SASL mechanism.";
        username: Option<String> = "", ["sasl.username"], Optional(TEXT),
            "The user name for PLAIN and SCRAM.";
        password: Option<Secret> = "", ["sasl.password"], Optional(SECRET),
            "The password for PLAIN and SCRAM.";
        oauth_token: Option<Secret> = "", ["sasl.oauthbearer.token"], Optional(SECRET),
            "A fixed token for OAUTHBEARER. Programs can give a callback instead, with `Config::oauth`.";
        oauth_extensions: Vec<String> = "", ["sasl.oauthbearer.extensions"], List(Form("name=value", super::login::extension)),
            "SASL extensions to send with the token.";
    } then {
        ["sasl.jaas.config"], Form("a login module with username=\"…\" and password=\"…\"", super::login::jaas),
            |settings, (username, password)| (settings.username, settings.password) = (Some(username), Some(password)),
            "Java's way to give `sasl.username` and `sasl.password`.";
        ["ssl.keystore.location"], Optional(PATH),
            |settings, path| (settings.certificate_location, settings.key_location) = (path.clone(), path),
            "One PEM file with both the certificate chain and the key.";
        ["ssl.keystore.type", "ssl.truststore.type"], Choice(&[("PEM", ())]), |_, ()| (),
            "Only PEM is read.";
    }

    "Producer" {
        acks: Acks = "all", ["request.required.acks", "acks"], Choice(&[("all", Acks::All), ("-1", Acks::All), ("1", Acks::Leader), ("0", Acks::None)]),
            "Which replicas must have a record before it is acknowledged. 0 and 1 switch idempotence off.";
        idempotence: Option<bool> = "", ["enable.idempotence"], Optional(FLAG),
            "Lets brokers discard the duplicates that retries cause. Unset, it is on whenever `request.required.acks` is all.";
        transactional_id: Option<String> = "", ["transactional.id"], Optional(NAME),
            "Switches transactions on. A new producer with the same id fences the old one.";
        transaction_timeout: Duration = "60000", ["transaction.timeout.ms"], Millis(1000, MAX),
            "The broker aborts a transaction that stays open for longer.";
        compression: Compression = "none", ["compression.codec", "compression.type"], Choice(&[
            ("none", Compression::None), ("gzip", Compression::Gzip), ("snappy", Compression::Snappy),
            ("lz4", Compression::Lz4), ("zstd", Compression::Zstd),
        ]), "How batches are compressed.";
        linger: Duration = "5", ["queue.buffering.max.ms", "linger.ms"], Millis(0, 900_000),
            "How long a batch waits for more records.";
        batch_records: usize = "10000", ["batch.num.messages"], count(1, 1_000_000),
            "A batch with this many records is sent at once.";
        batch_bytes: usize = "1000000", ["batch.size"], count(1, MAX),
            "A batch of this many bytes, before compression, is sent at once. A larger record gets a batch of its own.";
        max_record_bytes: usize = "67108864", ["message.max.bytes", "max.request.size"], count(1000, 1_000_000_000),
            "The largest record, batch and request, before compression. A topic's own `max.message.bytes` is usually lower, and the broker enforces it.";
        buffer_records: usize = "100000", ["queue.buffering.max.messages"], count(0, MAX),
            "Senders wait while this many records are unacknowledged; 0 is no limit.";
        buffer_bytes: usize = "32768", ["queue.buffering.max.kbytes"], kilobytes(1, MAX),
            "Senders wait while this many kilobytes are unacknowledged.";
        delivery_timeout: Duration = "300000", ["message.timeout.ms", "delivery.timeout.ms"], Millis(0, MAX),
            "How long a record is retried; 0 is without limit.";
        max_retries: usize = "2147483647", ["message.send.max.retries", "retries"], count(0, MAX),
            "How often a batch is sent again.";
        max_in_flight: usize = "5", ["max.in.flight.requests.per.connection", "max.in.flight"], count(1, 1_000_000),
            "Produce requests that one broker may have unanswered. One partition has at most five of them, or one without idempotence, which keeps its order.";
        topic_wait: Duration = "5000", ["topic.metadata.propagation.max.ms"], Millis(0, 3_600_000),
            "How long a send waits for a missing topic or partition to appear before it fails.";
        partitioner: Partitioner = "murmur2_random", ["partitioner"], Choice(&[
            ("murmur2_random", Partitioner::Murmur2), ("consistent_random", Partitioner::Crc32),
            ("fnv1a_random", Partitioner::Fnv1a), ("random", Partitioner::Random),
        ]), "How a key picks its partition: as in Java, librdkafka (CRC32) or Sarama, or not at all. Records with no key fill one partition's batch, then the next one's.";
    } then {
        ["buffer.memory"], count(1024, i64::MAX), |settings, bytes| settings.buffer_bytes = bytes,
            "Java's way to give `queue.buffering.max.kbytes`, in bytes.";
    }

    "Consumer" {
        offset_reset: OffsetReset = "latest", ["auto.offset.reset"], Choice(&[
            ("earliest", OffsetReset::Earliest), ("smallest", OffsetReset::Earliest), ("beginning", OffsetReset::Earliest),
            ("latest", OffsetReset::Latest), ("largest", OffsetReset::Latest), ("end", OffsetReset::Latest),
            ("error", OffsetReset::Error), ("none", OffsetReset::Error),
        ]), "Where to start with no committed offset, or with one that is out of range.";
        read_committed: bool = "read_committed", ["isolation.level"], Choice(&[("read_committed", true), ("read_uncommitted", false)]),
            "Whether records of aborted and open transactions are hidden.";
        check_crcs: bool = "true", ["check.crcs"], FLAG,
            "Checks each batch against its checksum.";
        queued_records: usize = "100000", ["queued.min.messages"], count(1, 10_000_000),
            "Prefetching pauses while this many records wait for the application.";
        queued_bytes: usize = "32768", ["queued.max.messages.kbytes"], kilobytes(1, 2_097_151),
            "Prefetching pauses while this many kilobytes of fetched data are held.";
        fetch_wait: Duration = "500", ["fetch.wait.max.ms", "fetch.max.wait.ms"], Millis(0, 300_000),
            "How long a broker may wait for `fetch.min.bytes`.";
        fetch_min_bytes: usize = "1", ["fetch.min.bytes"], count(0, 100_000_000),
            "How much data a broker waits for before it answers.";
        fetch_max_bytes: usize = "52428800", ["fetch.max.bytes"], count(0, MAX),
            "The most that one fetch asks for. A larger first batch still arrives.";
        fetch_partition_bytes: usize = "1048576", ["fetch.message.max.bytes", "max.partition.fetch.bytes"], count(1, 1_000_000_000),
            "The most that one fetch asks of one partition.";
        fetch_error_backoff: Duration = "500", ["fetch.error.backoff.ms"], Millis(0, 300_000),
            "The pause before a partition is fetched again after an error.";
        rack: Option<String> = "", ["client.rack"], Optional(NAME),
            "Lets brokers send this consumer to a replica in its own rack.";
    }

    "Groups" {
        group_id: Option<String> = "", ["group.id"], Optional(NAME),
            "The group that shares the partitions and keeps the offsets.";
        instance_id: Option<String> = "", ["group.instance.id"], Optional(NAME),
            "Makes this a static member, which keeps its partitions over a restart.";
        group_protocol: GroupProtocol = "classic", ["group.protocol"], Choice(&[("classic", GroupProtocol::Classic), ("consumer", GroupProtocol::Consumer)]),
            "`consumer` is the protocol of KIP-848, which needs Kafka 4.";
        assignors: Vec<Assignor> = "cooperative-sticky", ["partition.assignment.strategy"], List(Choice(&[
            ("cooperative-sticky", Assignor::CooperativeSticky), ("range", Assignor::Range), ("roundrobin", Assignor::RoundRobin),
            ("org.apache.kafka.clients.consumer.CooperativeStickyAssignor", Assignor::CooperativeSticky),
            ("org.apache.kafka.clients.consumer.RangeAssignor", Assignor::Range),
            ("org.apache.kafka.clients.consumer.RoundRobinAssignor", Assignor::RoundRobin),
        ])), "The assignors of the classic protocol, the preferred one first.";
        remote_assignor: Option<String> = "", ["group.remote.assignor"], Optional(NAME),
            "The broker's assignor, with `group.protocol=consumer`.";
        session_timeout: Duration = "45000", ["session.timeout.ms"], Millis(1, 3_600_000),
            "A classic member that is silent for this long loses its partitions.";
        heartbeat_interval: Duration = "3000", ["heartbeat.interval.ms"], Millis(1, 3_600_000),
            "How often a classic member reports.";
        max_poll_interval: Duration = "300000", ["max.poll.interval.ms"], Millis(1, MAX),
            "A member whose application does not ask for records for this long leaves the group.";
        auto_commit: bool = "true", ["enable.auto.commit"], FLAG,
            "Commits what the application has marked as done, periodically, on a rebalance and on close.";
        auto_commit_interval: Duration = "5000", ["auto.commit.interval.ms"], Millis(1, 86_400_000),
            "How often that happens.";
    }
}
