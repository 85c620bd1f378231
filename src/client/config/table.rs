//! The property table, which also generates `docs/reference/properties.md`.

use std::path::PathBuf;
use std::time::Duration;

use super::parsers::*;
use super::property::{Property, properties};
use super::values::*;
use super::{Jaas, oauth};
use crate::net::TlsVersion;

properties! {
    "Every client" {
        bootstrap: Vec<Address> = "", ["bootstrap.servers", "metadata.broker.list"], List(ADDRESS),
            "Brokers to ask for the rest of the cluster. The port defaults to 9092.";
        client_id: String = "kajaq", ["client.id"], NAME,
            "The name that brokers log and apply quotas to.";
        request_timeout: Duration = "30000", ["request.timeout.ms", "socket.timeout.ms"], Clamped(10, MAX),
            "How long a broker may take to answer before its connection is closed.";
        api_timeout: Duration = "60000", ["default.api.timeout.ms"], Clamped(10, MAX),
            "How long a call such as a commit or an admin request is retried.";
        connect_timeout: Duration = "10000", ["socket.connection.setup.timeout.ms"], Clamped(10, MAX),
            "How long connecting may take, with TLS and SASL.";
        idle_timeout: Duration = "540000", ["connections.max.idle.ms"], MinusOne(Clamped(0, MAX), Duration::ZERO),
            "An unused connection is closed after this long; 0 and -1 are never.";
        reconnect_backoff: Duration = "100", ["reconnect.backoff.ms"], Clamped(0, 3_600_000),
            "The first pause after a failure to connect. It doubles each time.";
        reconnect_backoff_max: Duration = "1000", ["reconnect.backoff.max.ms"], Clamped(0, 3_600_000),
            "The longest such pause.";
        retry_backoff: Duration = "100", ["retry.backoff.ms"], Clamped(1, MAX),
            "The first pause before a request is repeated. It doubles each time.";
        retry_backoff_max: Duration = "1000", ["retry.backoff.max.ms"], Clamped(1, MAX),
            "The longest such pause.";
        metadata_max_age: Duration = "300000", ["topic.metadata.refresh.interval.ms", "metadata.max.age.ms"], MinusOne(Clamped(10, 86_400_000), Duration::from_secs(86_400)),
            "How often metadata is read when nothing fails, which is how new partitions and topics are noticed.";
        max_response_bytes: usize = "134217728", ["receive.message.max.bytes"], count(1000, MAX),
            "The largest response that is read.";
        auto_create_topics: Option<bool> = "", ["allow.auto.create.topics"], Optional(FLAG),
            "Lets a broker that is set up for it create a missing topic. Unset, producers allow it and other clients do not.";
        keepalive: bool = "true", ["socket.keepalive.enable"], FLAG,
            "Switches on TCP keepalive, with the system's intervals.";
        no_delay: bool = "true", ["socket.nagle.disable"], FLAG,
            "Sets `TCP_NODELAY`.";
        send_buffer: Option<u32> = "0", ["socket.send.buffer.bytes", "send.buffer.bytes"], BUFFER_SIZE,
            "The socket's send buffer; 0 and -1 leave it to the system.";
        receive_buffer: Option<u32> = "0", ["socket.receive.buffer.bytes", "receive.buffer.bytes"], BUFFER_SIZE,
            "The socket's receive buffer, likewise.";
        address_family: AddressFamily = "any", ["broker.address.family"], Choice(&[("any", AddressFamily::Any), ("v4", AddressFamily::V4), ("v6", AddressFamily::V6)]),
            "Which of a name's IP addresses are used.";
        canonical_bootstrap: bool = "use_all_dns_ips", ["client.dns.lookup"], Choice(&[("use_all_dns_ips", false), ("default", false), ("resolve_canonical_bootstrap_servers_only", true)]),
            "Every address of a name is tried. The last value also gives TLS and Kerberos the canonical name of a bootstrap address.";
    }

    "TLS" {
        security: SecurityProtocol = "plaintext", ["security.protocol"], Choice(&[
            ("plaintext", SecurityProtocol { tls: false, sasl: false }),
            ("ssl", SecurityProtocol { tls: true, sasl: false }),
            ("sasl_plaintext", SecurityProtocol { tls: false, sasl: true }),
            ("sasl_ssl", SecurityProtocol { tls: true, sasl: true }),
        ]), "Whether connections use TLS, SASL, both or neither.";
        ca_location: Option<PathBuf> = "", ["ssl.ca.location"], Optional(PATH),
            "A file of CA certificates, or a directory of them. Unset or `probe`, the system's are used, or else Mozilla's.";
        ca_pem: Option<Secret> = "", ["ssl.ca.pem", "ssl.truststore.certificates"], Optional(SECRET),
            "The same as PEM text.";
        certificate_location: Option<PathBuf> = "", ["ssl.certificate.location"], Optional(PATH),
            "A PEM file with this client's certificate chain, for mutual TLS.";
        certificate_pem: Option<Secret> = "", ["ssl.certificate.pem", "ssl.keystore.certificate.chain"], Optional(SECRET),
            "The same as PEM text.";
        key_location: Option<PathBuf> = "", ["ssl.key.location"], Optional(PATH),
            "A PEM file with this client's private key.";
        key_pem: Option<Secret> = "", ["ssl.key.pem", "ssl.keystore.key"], Optional(SECRET),
            "The same as PEM text.";
        key_password: Option<Secret> = "", ["ssl.key.password"], Optional(SECRET),
            "The password of an encrypted key, or of a JKS key whose password is not the store's.";
        keystore_password: Option<Secret> = "", ["ssl.keystore.password"], Optional(SECRET),
            "The keystore's password.";
        truststore_password: Option<Secret> = "", ["ssl.truststore.password"], Optional(SECRET),
            "The truststore's password. JKS can be read without it.";
        crl_location: Option<PathBuf> = "", ["ssl.crl.location"], Optional(PATH),
            "A PEM revocation list, against which the broker's certificate is checked.";
        check_hostname: bool = "https", ["ssl.endpoint.identification.algorithm"], Choice(&[("https", true), ("none", false), ("", false)]),
            "Whether a broker's certificate must name the host. Its chain is always checked.";
        only_tls_version: Option<TlsVersion> = "", ["ssl.enabled.protocols"], TLS_VERSIONS,
            "The TLS versions to offer. Older ones in the list are left out.";
        cipher_suites: Vec<String> = "", ["ssl.cipher.suites"], CIPHER_SUITES,
            "The cipher suites to offer. An OpenSSL list with keywords, such as `HIGH:!aNULL`, allows all that rustls has.";
    } then {
        ["ssl.truststore.location"], Optional(PATH),
            |settings, path| (settings.ca_location, settings.extras.truststore) = (path.clone(), path),
            "A JKS, PKCS#12 or PEM file of CA certificates.";
        ["ssl.keystore.location"], Optional(PATH),
            |settings, path| (settings.certificate_location, settings.key_location, settings.extras.keystore) = (path.clone(), path.clone(), path),
            "A JKS, PKCS#12 or PEM file with both the certificate chain and the key.";
        ["ssl.truststore.type"], STORE_TYPE, |_, ()| (),
            "The file's content decides.";
        ["ssl.keystore.type"], STORE_TYPE, |_, ()| (),
            "The file's content decides.";
    }

    "SASL" {
        mechanism: Option<Mechanism> = "", ["sasl.mechanisms", "sasl.mechanism"], Optional(Choice(&[
            ("PLAIN", Mechanism::Login(Login::Plain)),
            ("SCRAM-SHA-256", Mechanism::Login(Login::ScramSha256)),
            ("SCRAM-SHA-512", Mechanism::Login(Login::ScramSha512)),
            ("OAUTHBEARER", Mechanism::OAuthBearer),
            ("GSSAPI", Mechanism::Gssapi),
            ("AWS_MSK_IAM", Mechanism::AwsMskIam),
        ])), "The SASL mechanism. Unset, it is GSSAPI, unless there are credentials for another.";
        username: Option<String> = "", ["sasl.username"], Optional(TEXT),
            "The user name for PLAIN and SCRAM.";
        password: Option<Secret> = "", ["sasl.password"], Optional(SECRET),
            "The password for PLAIN and SCRAM.";
        kerberos_service: String = "kafka", ["sasl.kerberos.service.name"], TEXT,
            "The first part of the brokers' Kerberos principal.";
        kerberos_principal: Option<String> = "", ["sasl.kerberos.principal"], Optional(TEXT),
            "This client's principal. Unset, it is the ticket cache's, or the first in the keytab.";
        kerberos_keytab: Option<PathBuf> = "", ["sasl.kerberos.keytab"], Optional(PATH),
            "A keytab. Unset, the ticket cache is used.";
        login_handler: Option<LoginHandler> = "", ["sasl.login.callback.handler.class"], Optional(Class(&[
            ("OAuthBearerLoginCallbackHandler", LoginHandler::Default), ("OAuthBearerUnsecuredLoginCallbackHandler", LoginHandler::Default),
            ("IAMOAuthBearerLoginCallbackHandler", LoginHandler::Aws),
        ])), "AWS's handler selects MSK IAM over OAUTHBEARER.";
        client_handler: Option<LoginHandler> = "", ["sasl.client.callback.handler.class"], Optional(Class(&[
            ("SaslClientCallbackHandler", LoginHandler::Default), ("OAuthBearerSaslClientCallbackHandler", LoginHandler::Default),
            ("KerberosClientCallbackHandler", LoginHandler::Default), ("IAMClientCallbackHandler", LoginHandler::Aws),
            ("IAMOAuthBearerLoginCallbackHandler", LoginHandler::Aws),
        ])), "Likewise.";
    } then {
        ["sasl.jaas.config"], Optional(Form("a login module with username=\"…\" and password=\"…\", or the one for OAUTHBEARER, Kerberos or MSK IAM", Jaas::parse)),
            |settings, jaas| {
                settings.extras.jaas = jaas.unwrap_or_default();
                if let Some((username, password)) = settings.extras.jaas.take_login() {
                    (settings.username, settings.password) = (Some(username), Some(password));
                }
            },
            "Java's way to give credentials. `docs/guides/security.md` lists the options.";
    }

    "OAUTHBEARER" {
        oauth_token: Option<Secret> = "", ["sasl.oauthbearer.token"], Optional(SECRET),
            "A fixed token. Programs can give a callback instead, with `Config::oauth`.";
        oauth_extensions: Vec<String> = "", ["sasl.oauthbearer.extensions"], List(Form("name=value", |text| oauth::is_extension(text).then(|| text.to_owned()))),
            "SASL extensions to send with the token.";
        token_url: Option<Secret> = "", ["sasl.oauthbearer.token.endpoint.url"], Optional(SECRET),
            "The issuer's token endpoint, or `file:PATH` for a token that another program renews.";
        oauth_client_id: Option<String> = "", ["sasl.oauthbearer.client.id", "sasl.oauthbearer.client.credentials.client.id"], Optional(TEXT),
            "The client's id at the issuer.";
        oauth_client_secret: Option<Secret> = "", ["sasl.oauthbearer.client.secret", "sasl.oauthbearer.client.credentials.client.secret"], Optional(SECRET),
            "Its secret.";
        oauth_scope: Option<String> = "", ["sasl.oauthbearer.scope"], Optional(TEXT),
            "The scope to ask for.";
        encode_credentials: bool = "false", ["sasl.oauthbearer.header.urlencode"], FLAG,
            "URL-encodes the id and secret, as RFC 6749 has it and some issuers need.";
        refresh_factor: f64 = "0.8", ["sasl.login.refresh.window.factor"], Form("0.5 to 1", |text| text.trim().parse().ok().filter(|factor| (0.5..=1.0).contains(factor))),
            "The share of a token's lifetime after which a new one is fetched.";
        https_ca_location: Option<PathBuf> = "", ["https.ca.location"], Optional(PATH),
            "The CA certificates for the issuer. Unset, the system's are used.";
        https_ca_pem: Option<Secret> = "", ["https.ca.pem"], Optional(SECRET),
            "The same as PEM text.";
        jwt_bearer: bool = "client_credentials", ["sasl.oauthbearer.grant.type"], Choice(&[("client_credentials", false), ("urn:ietf:params:oauth:grant-type:jwt-bearer", true)]),
            "The grant. Under `client_credentials`, an assertion takes the place of the secret.";
        assertion_file: Option<PathBuf> = "", ["sasl.oauthbearer.assertion.file"], Optional(PATH),
            "A file with a signed assertion.";
        assertion_key_file: Option<PathBuf> = "", ["sasl.oauthbearer.assertion.private.key.file"], Optional(PATH),
            "An RSA or P-256 key with which to sign assertions.";
        assertion_key_pem: Option<Secret> = "", ["sasl.oauthbearer.assertion.private.key.pem"], Optional(SECRET),
            "The same as PEM text.";
        assertion_key_password: Option<Secret> = "", ["sasl.oauthbearer.assertion.private.key.passphrase"], Optional(SECRET),
            "That key's password.";
        assertion_template: Option<PathBuf> = "", ["sasl.oauthbearer.assertion.jwt.template.file", "sasl.oauthbearer.assertion.template.file"], Optional(PATH),
            "A JSON file whose `header` and `payload` are added to each assertion.";
        assertion_audience: Option<String> = "", ["sasl.oauthbearer.assertion.claim.aud"], Optional(TEXT),
            "The assertion's `aud`.";
        assertion_issuer: Option<String> = "", ["sasl.oauthbearer.assertion.claim.iss"], Optional(TEXT),
            "Its `iss`.";
        assertion_subject: Option<String> = "", ["sasl.oauthbearer.assertion.claim.sub"], Optional(TEXT),
            "Its `sub`.";
        assertion_lifetime: Duration = "300", ["sasl.oauthbearer.assertion.claim.exp.seconds"], seconds(),
            "How long it is valid.";
        assertion_backdating: Duration = "60", ["sasl.oauthbearer.assertion.claim.nbf.seconds"], seconds(),
            "How far back its validity starts.";
        assertion_has_id: bool = "false", ["sasl.oauthbearer.assertion.claim.jti.include"], FLAG,
            "Gives it a random `jti`.";
        unsecured_jwt: bool = "false", ["enable.sasl.oauthbearer.unsecure.jwt"], FLAG,
            "Makes unsigned tokens, for development.";
        oauth_config: Option<Secret> = "", ["sasl.oauthbearer.config"], Optional(SECRET),
            "Their claims, as in `principal=admin scope=a,b lifeSeconds=600`.";
    } then {
        ["sasl.oauthbearer.method"], Choice(&[("default", ()), ("oidc", ())]), |_, ()| (),
            "An issuer is used whenever its URL is set.";
        ["sasl.oauthbearer.jwt.retriever.class"], Class(&[("DefaultJwtRetriever", false), ("ClientCredentialsJwtRetriever", false), ("FileJwtRetriever", false), ("JwtBearerJwtRetriever", true)]),
            |settings, jwt_bearer| settings.jwt_bearer = jwt_bearer,
            "Java's way to give the grant.";
    }

    "Schema registry" {
        registry_url: Option<Secret> = "", ["schema.registry.url"], Optional(SECRET),
            "The schema registry, unless `schema_registry` or a flag names one. Several URLs, with commas between them, are tried in turn.";
        registry_login: Option<Secret> = "", ["basic.auth.user.info", "schema.registry.basic.auth.user.info"], Optional(Form("user:password", |text| text.contains(':').then(|| Secret::new(text)))),
            "Credentials for basic authentication.";
        registry_login_source: CredentialsSource = "URL", ["basic.auth.credentials.source", "schema.registry.basic.auth.credentials.source"],
            Choice(&[("URL", CredentialsSource::Own), ("USER_INFO", CredentialsSource::Own), ("SASL_INHERIT", CredentialsSource::Sasl)]),
            "`SASL_INHERIT` uses the brokers' user name and password.";
        registry_token: Option<Secret> = "", ["bearer.auth.token", "schema.registry.bearer.auth.token"], Optional(SECRET),
            "A fixed bearer token.";
        registry_token_source: CredentialsSource = "STATIC_TOKEN", ["bearer.auth.credentials.source", "schema.registry.bearer.auth.credentials.source"],
            Choice(&[("STATIC_TOKEN", CredentialsSource::Own), ("OAUTHBEARER", CredentialsSource::Own), ("SASL_OAUTHBEARER_INHERIT", CredentialsSource::Sasl)]),
            "`SASL_OAUTHBEARER_INHERIT` uses the brokers' issuer and client.";
        registry_token_url: Option<Secret> = "", ["bearer.auth.issuer.endpoint.url", "schema.registry.bearer.auth.issuer.endpoint.url"], Optional(SECRET),
            "The token endpoint of the registry's issuer.";
        registry_client_id: Option<String> = "", ["bearer.auth.client.id", "schema.registry.bearer.auth.client.id"], Optional(TEXT),
            "The client's id there.";
        registry_client_secret: Option<Secret> = "", ["bearer.auth.client.secret", "schema.registry.bearer.auth.client.secret"], Optional(SECRET),
            "Its secret.";
        registry_scope: Option<String> = "", ["bearer.auth.scope", "schema.registry.bearer.auth.scope"], Optional(TEXT),
            "The scope to ask for.";
        registry_cluster: Option<String> = "", ["bearer.auth.logical.cluster", "schema.registry.bearer.auth.logical.cluster"], Optional(TEXT),
            "Confluent Cloud's id of the registry.";
        registry_pool: Option<String> = "", ["bearer.auth.identity.pool.id", "schema.registry.bearer.auth.identity.pool.id"], Optional(TEXT),
            "Confluent Cloud's identity pool.";
        registry_proxy_host: Option<String> = "", ["proxy.host", "schema.registry.proxy.host"], Optional(TEXT),
            "An HTTP proxy for the registry. Unset, `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` apply.";
        registry_proxy_port: usize = "80", ["proxy.port", "schema.registry.proxy.port"], count(1, 65_535),
            "Its port.";
        registry_truststore: Option<PathBuf> = "", ["schema.registry.ssl.truststore.location", "schema.registry.ssl.ca.location"], Optional(PATH),
            "The CA certificates for the registry. Unset, the system's are used.";
        registry_truststore_password: Option<Secret> = "", ["schema.registry.ssl.truststore.password"], Optional(SECRET),
            "That store's password.";
        registry_keystore: Option<PathBuf> = "", ["schema.registry.ssl.keystore.location"], Optional(PATH),
            "The client's certificate and key for the registry.";
        registry_keystore_password: Option<Secret> = "", ["schema.registry.ssl.keystore.password"], Optional(SECRET),
            "That store's password.";
        registry_key_password: Option<Secret> = "", ["schema.registry.ssl.key.password"], Optional(SECRET),
            "That key's password.";
        registry_checks_hostname: bool = "https", ["schema.registry.ssl.endpoint.identification.algorithm"], Choice(&[("https", true), ("none", false), ("", false)]),
            "Whether the registry's certificate must name the host.";
    } then {
        ["schema.registry.ssl.truststore.type"], STORE_TYPE, |_, ()| (),
            "The file's content decides.";
        ["schema.registry.ssl.keystore.type"], STORE_TYPE, |_, ()| (),
            "The file's content decides.";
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
        any_level: Option<i32> = "", ["compression.level"], Optional(level(-1, 22)),
            "The level for gzip (up to 9) or zstd; -1 is the codec's default. LZ4 and Snappy have one level.";
        gzip_level: Option<i32> = "", ["compression.gzip.level"], Optional(level(-1, 9)),
            "Java's way to give it for gzip.";
        zstd_level: Option<i32> = "", ["compression.zstd.level"], Optional(level(-131_072, 22)),
            "Java's way to give it for zstd.";
        linger: Duration = "5", ["queue.buffering.max.ms", "linger.ms"], Millis(0, 900_000),
            "How long a batch waits for more records.";
        batch_records: usize = "10000", ["batch.num.messages"], count(1, 1_000_000),
            "A batch with this many records is sent at once.";
        batch_bytes: usize = "1000000", ["batch.size"], count(0, MAX),
            "A batch of this many bytes, before compression, is sent at once. A larger record gets a batch of its own.";
        max_record_bytes: usize = "67108864", ["message.max.bytes", "max.request.size"], count(1000, MAX),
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
            ("murmur2", Partitioner::Murmur2Always), ("consistent", Partitioner::Crc32Always), ("fnv1a", Partitioner::Fnv1aAlways),
        ]), "How a key picks its partition: as in Java, librdkafka (CRC32) or Sarama, or not at all. Records with no key fill one partition's batch, then the next one's; without `_random`, they all go to one partition.";
        ignore_keys: bool = "false", ["partitioner.ignore.keys"], FLAG,
            "Java's way to give `partitioner=random`.";
    } then {
        ["partitioner.class"], Optional(Class(&[("DefaultPartitioner", Partitioner::Murmur2), ("RoundRobinPartitioner", Partitioner::Random), ("UniformStickyPartitioner", Partitioner::Random)])),
            |settings, class| settings.partitioner = class.unwrap_or(settings.partitioner),
            "Java's way to give `partitioner`. The two that ignore keys spread whole batches.";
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
        max_poll_records: usize = "500", ["max.poll.records"], count(1, MAX),
            "The most records in one batch that the library's consumer returns, in one transaction of a session, or in one fetch of a share consumer.";
        queued_records: usize = "100000", ["queued.min.messages"], count(1, 10_000_000),
            "Prefetching pauses while this many records wait for the application.";
        queued_bytes: usize = "32768", ["queued.max.messages.kbytes"], kilobytes(1, 2_097_151),
            "Prefetching pauses while this many kilobytes of fetched data are held.";
        fetch_wait: Duration = "500", ["fetch.wait.max.ms", "fetch.max.wait.ms"], Millis(0, MAX),
            "How long a broker may wait for `fetch.min.bytes`.";
        fetch_min_bytes: usize = "1", ["fetch.min.bytes"], count(0, MAX),
            "How much data a broker waits for before it answers.";
        fetch_max_bytes: usize = "52428800", ["fetch.max.bytes"], count(0, MAX),
            "The most that one fetch asks for. A larger first batch still arrives.";
        fetch_partition_bytes: usize = "1048576", ["fetch.message.max.bytes", "max.partition.fetch.bytes"], count(0, MAX),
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
        session_timeout: Duration = "45000", ["session.timeout.ms"], Millis(1, MAX),
            "A classic member that is silent for this long loses its partitions.";
        heartbeat_interval: Duration = "3000", ["heartbeat.interval.ms"], Millis(1, 3_600_000),
            "How often a classic member reports.";
        max_poll_interval: Duration = "300000", ["max.poll.interval.ms"], Millis(1, MAX),
            "A member whose application neither asks for records nor marks any for this long leaves the group.";
        auto_commit: bool = "true", ["enable.auto.commit"], FLAG,
            "Commits what the application has marked as done, periodically, on a rebalance and on close.";
        auto_commit_interval: Duration = "5000", ["auto.commit.interval.ms"], Clamped(1, MAX),
            "How often that happens.";
        share_record_limit: bool = "batch_optimized", ["share.acquire.mode"], Choice(&[("batch_optimized", false), ("record_limit", true)]),
            "Whether a share consumer acquires whole batches, or keeps to `max.poll.records` exactly, which Kafka 4.1 cannot.";
    }
}
