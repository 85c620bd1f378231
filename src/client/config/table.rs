//! The property table, which also generates `docs/reference/properties.md`.

use std::path::PathBuf;
use std::time::Duration;

use super::parsers::*;
use super::property::{Property, properties};
use super::values::*;
use super::{Jaas, oauth};
use crate::net::TlsVersion;

properties! {
    "All clients" {
        bootstrap: Vec<Address> = "", ["bootstrap.servers", "metadata.broker.list"], List(ADDRESS),
            "The bootstrap servers, from which the client discovers the rest of the cluster. The port defaults to 9092.";
        client_id: String = "kajaq", ["client.id"], NAME,
            "The client id, which brokers use in their logs and for quotas.";
        request_timeout: Duration = "30000", ["request.timeout.ms", "socket.timeout.ms"], Clamped(10, MAX),
            "How long to wait for a broker's response before closing the connection.";
        api_timeout: Duration = "60000", ["default.api.timeout.ms"], Clamped(10, MAX),
            "How long to retry a call such as an offset commit or an admin request.";
        connect_timeout: Duration = "10000", ["socket.connection.setup.timeout.ms"], Clamped(10, MAX),
            "The timeout for establishing a connection, including the TLS and SASL handshakes.";
        idle_timeout: Duration = "540000", ["connections.max.idle.ms"], MinusOne(Clamped(0, MAX), Duration::ZERO),
            "An idle connection is closed after this time. 0 and -1 disable this.";
        reconnect_backoff: Duration = "100", ["reconnect.backoff.ms"], Clamped(0, 3_600_000),
            "The initial backoff after a failed connection attempt. It doubles with each failure.";
        reconnect_backoff_max: Duration = "1000", ["reconnect.backoff.max.ms"], Clamped(0, 3_600_000),
            "The maximum backoff between connection attempts.";
        retry_backoff: Duration = "100", ["retry.backoff.ms"], Clamped(1, MAX),
            "The initial backoff before a request is retried. It doubles with each retry.";
        retry_backoff_max: Duration = "1000", ["retry.backoff.max.ms"], Clamped(1, MAX),
            "The maximum backoff between retries.";
        metadata_max_age: Duration = "300000", ["topic.metadata.refresh.interval.ms", "metadata.max.age.ms"], MinusOne(Clamped(10, 86_400_000), Duration::from_secs(86_400)),
            "How often metadata is refreshed when there are no errors. A refresh discovers new partitions and topics.";
        max_response_bytes: usize = "134217728", ["receive.message.max.bytes"], count(1000, MAX),
            "The maximum size of a response.";
        auto_create_topics: Option<bool> = "", ["allow.auto.create.topics"], Optional(FLAG),
            "Lets the broker create a missing topic, if it has automatic topic creation enabled. By default, this is on for producers and off for other clients.";
        keepalive: bool = "true", ["socket.keepalive.enable"], FLAG,
            "Enables TCP keepalive, with the operating system's intervals.";
        no_delay: bool = "true", ["socket.nagle.disable"], FLAG,
            "Sets `TCP_NODELAY`.";
        send_buffer: Option<u32> = "0", ["socket.send.buffer.bytes", "send.buffer.bytes"], BUFFER_SIZE,
            "The size of the socket's send buffer. 0 and -1 use the operating system's default.";
        receive_buffer: Option<u32> = "0", ["socket.receive.buffer.bytes", "receive.buffer.bytes"], BUFFER_SIZE,
            "The size of the socket's receive buffer. 0 and -1 use the operating system's default.";
        address_family: AddressFamily = "any", ["broker.address.family"], Choice(&[("any", AddressFamily::Any), ("v4", AddressFamily::V4), ("v6", AddressFamily::V6)]),
            "Whether to use a host's IPv4 addresses, its IPv6 addresses, or both.";
        canonical_bootstrap: bool = "use_all_dns_ips", ["client.dns.lookup"], Choice(&[("use_all_dns_ips", false), ("default", false), ("resolve_canonical_bootstrap_servers_only", true)]),
            "All IP addresses of a host are always tried. With `resolve_canonical_bootstrap_servers_only`, TLS and Kerberos also use a bootstrap server's canonical name.";
    }

    "TLS" {
        security: SecurityProtocol = "plaintext", ["security.protocol"], Choice(&[
            ("plaintext", SecurityProtocol { tls: false, sasl: false }),
            ("ssl", SecurityProtocol { tls: true, sasl: false }),
            ("sasl_plaintext", SecurityProtocol { tls: false, sasl: true }),
            ("sasl_ssl", SecurityProtocol { tls: true, sasl: true }),
        ]), "Whether connections use TLS, SASL, both or neither.";
        ca_location: Option<PathBuf> = "", ["ssl.ca.location"], Optional(PATH),
            "A file or directory of CA certificates. If this is unset or `probe`, the system's are used, or Mozilla's if the system has none.";
        ca_pem: Option<Secret> = "", ["ssl.ca.pem", "ssl.truststore.certificates"], Optional(SECRET),
            "The CA certificates, as PEM text.";
        certificate_location: Option<PathBuf> = "", ["ssl.certificate.location"], Optional(PATH),
            "A PEM file with the client's certificate chain, for mutual TLS.";
        certificate_pem: Option<Secret> = "", ["ssl.certificate.pem", "ssl.keystore.certificate.chain"], Optional(SECRET),
            "The client's certificate chain, as PEM text.";
        key_location: Option<PathBuf> = "", ["ssl.key.location"], Optional(PATH),
            "A PEM file with the client's private key.";
        key_pem: Option<Secret> = "", ["ssl.key.pem", "ssl.keystore.key"], Optional(SECRET),
            "The client's private key, as PEM text.";
        key_password: Option<Secret> = "", ["ssl.key.password"], Optional(SECRET),
            "The password of an encrypted private key, or of a JKS key whose password differs from the keystore's.";
        keystore_password: Option<Secret> = "", ["ssl.keystore.password"], Optional(SECRET),
            "The keystore's password.";
        truststore_password: Option<Secret> = "", ["ssl.truststore.password"], Optional(SECRET),
            "The truststore's password. A JKS truststore can be read without it.";
        crl_location: Option<PathBuf> = "", ["ssl.crl.location"], Optional(PATH),
            "A PEM certificate revocation list (CRL), against which the broker's certificate is checked.";
        check_hostname: bool = "https", ["ssl.endpoint.identification.algorithm"], Choice(&[("https", true), ("none", false), ("", false)]),
            "Whether to verify the host name in a broker's certificate. The certificate chain is always verified.";
        only_tls_version: Option<TlsVersion> = "", ["ssl.enabled.protocols"], TLS_VERSIONS,
            "The TLS versions to offer. Older versions in the list are ignored.";
        cipher_suites: Vec<String> = "", ["ssl.cipher.suites"], CIPHER_SUITES,
            "The cipher suites to offer. An OpenSSL list with keywords, such as `HIGH:!aNULL`, allows all of rustls's suites.";
    } then {
        ["ssl.truststore.location"], Optional(PATH),
            |settings, path| (settings.ca_location, settings.extras.truststore) = (path.clone(), path),
            "A JKS, PKCS#12 or PEM file of CA certificates.";
        ["ssl.keystore.location"], Optional(PATH),
            |settings, path| (settings.certificate_location, settings.key_location, settings.extras.keystore) = (path.clone(), path.clone(), path),
            "A JKS, PKCS#12 or PEM file with the client's certificate chain and private key.";
        ["ssl.truststore.type"], STORE_TYPE, |_, ()| (),
            "Accepted for compatibility. The type is detected from the file's content.";
        ["ssl.keystore.type"], STORE_TYPE, |_, ()| (),
            "Accepted for compatibility. The type is detected from the file's content.";
    }

    "SASL" {
        mechanism: Option<Mechanism> = "", ["sasl.mechanisms", "sasl.mechanism"], Optional(Choice(&[
            ("PLAIN", Mechanism::Login(Login::Plain)),
            ("SCRAM-SHA-256", Mechanism::Login(Login::ScramSha256)),
            ("SCRAM-SHA-512", Mechanism::Login(Login::ScramSha512)),
            ("OAUTHBEARER", Mechanism::OAuthBearer),
            ("GSSAPI", Mechanism::Gssapi),
            ("AWS_MSK_IAM", Mechanism::AwsMskIam),
        ])), "The SASL mechanism. The default is GSSAPI, unless credentials for another mechanism are set.";
        username: Option<String> = "", ["sasl.username"], Optional(TEXT),
            "The user name for PLAIN and SCRAM.";
        password: Option<Secret> = "", ["sasl.password"], Optional(SECRET),
            "The password for PLAIN and SCRAM.";
        kerberos_service: String = "kafka", ["sasl.kerberos.service.name"], TEXT,
            "The service name, which is the first part of the brokers' Kerberos principal.";
        kerberos_principal: Option<String> = "", ["sasl.kerberos.principal"], Optional(TEXT),
            "The client's Kerberos principal. The default is the ticket cache's principal, or the first one in the keytab.";
        kerberos_keytab: Option<PathBuf> = "", ["sasl.kerberos.keytab"], Optional(PATH),
            "The Kerberos keytab. By default, the ticket cache is used instead.";
        login_handler: Option<LoginHandler> = "", ["sasl.login.callback.handler.class"], Optional(Class(&[
            ("OAuthBearerLoginCallbackHandler", LoginHandler::Default), ("OAuthBearerUnsecuredLoginCallbackHandler", LoginHandler::Default),
            ("IAMOAuthBearerLoginCallbackHandler", LoginHandler::Aws),
        ])), "`IAMOAuthBearerLoginCallbackHandler` selects Amazon MSK IAM over OAUTHBEARER.";
        client_handler: Option<LoginHandler> = "", ["sasl.client.callback.handler.class"], Optional(Class(&[
            ("SaslClientCallbackHandler", LoginHandler::Default), ("OAuthBearerSaslClientCallbackHandler", LoginHandler::Default),
            ("KerberosClientCallbackHandler", LoginHandler::Default), ("IAMClientCallbackHandler", LoginHandler::Aws),
            ("IAMOAuthBearerLoginCallbackHandler", LoginHandler::Aws),
        ])), "As with `sasl.login.callback.handler.class`, an IAM handler selects Amazon MSK IAM over OAUTHBEARER.";
    } then {
        ["sasl.jaas.config"], Optional(Form("a login module with username=\"…\" and password=\"…\", or the one for OAUTHBEARER, Kerberos or MSK IAM", Jaas::parse)),
            |settings, jaas| {
                settings.extras.jaas = jaas.unwrap_or_default();
                if let Some((username, password)) = settings.extras.jaas.take_login() {
                    (settings.username, settings.password) = (Some(username), Some(password));
                }
            },
            "Credentials in the Java client's JAAS syntax. [TLS and SASL][security] lists the supported options.";
    }

    "OAUTHBEARER" {
        oauth_token: Option<Secret> = "", ["sasl.oauthbearer.token"], Optional(SECRET),
            "A static token. A Rust program can supply a callback instead, with `Config::oauth`.";
        oauth_extensions: Vec<String> = "", ["sasl.oauthbearer.extensions"], List(Form("name=value", |text| oauth::is_extension(text).then(|| text.to_owned()))),
            "SASL extensions to send with the token.";
        token_url: Option<Secret> = "", ["sasl.oauthbearer.token.endpoint.url"], Optional(SECRET),
            "The OIDC issuer's token endpoint, or `file:PATH` for a token that another program refreshes.";
        oauth_client_id: Option<String> = "", ["sasl.oauthbearer.client.id", "sasl.oauthbearer.client.credentials.client.id"], Optional(TEXT),
            "The OAuth client id.";
        oauth_client_secret: Option<Secret> = "", ["sasl.oauthbearer.client.secret", "sasl.oauthbearer.client.credentials.client.secret"], Optional(SECRET),
            "The OAuth client secret.";
        oauth_scope: Option<String> = "", ["sasl.oauthbearer.scope"], Optional(TEXT),
            "The OAuth scope to request. With the client credentials grant, `+` and `%XX` in it are decoded, unless `sasl.oauthbearer.header.urlencode` is true.";
        encode_credentials: bool = "false", ["sasl.oauthbearer.header.urlencode"], FLAG,
            "URL-encodes the client id and secret, as RFC 6749 specifies and some issuers require.";
        refresh_factor: f64 = "0.8", ["sasl.login.refresh.window.factor"], Form("0.5 to 1", |text| text.trim().parse().ok().filter(|factor| (0.5..=1.0).contains(factor))),
            "The fraction of a token's lifetime after which it is refreshed.";
        https_ca_location: Option<PathBuf> = "", ["https.ca.location"], Optional(PATH),
            "The CA certificates for connecting to the issuer. By default, the system's are used.";
        https_ca_pem: Option<Secret> = "", ["https.ca.pem"], Optional(SECRET),
            "The CA certificates for connecting to the issuer, as PEM text.";
        jwt_bearer: bool = "client_credentials", ["sasl.oauthbearer.grant.type"], Choice(&[("client_credentials", false), ("urn:ietf:params:oauth:grant-type:jwt-bearer", true)]),
            "The OAuth grant type. With `client_credentials`, an assertion replaces the client secret.";
        assertion_file: Option<PathBuf> = "", ["sasl.oauthbearer.assertion.file"], Optional(PATH),
            "A file with a signed JWT assertion.";
        assertion_key_file: Option<PathBuf> = "", ["sasl.oauthbearer.assertion.private.key.file"], Optional(PATH),
            "An RSA or P-256 private key for signing assertions.";
        assertion_key_pem: Option<Secret> = "", ["sasl.oauthbearer.assertion.private.key.pem"], Optional(SECRET),
            "The private key for signing assertions, as PEM text.";
        assertion_key_password: Option<Secret> = "", ["sasl.oauthbearer.assertion.private.key.passphrase"], Optional(SECRET),
            "The password of the private key for signing assertions.";
        assertion_template: Option<PathBuf> = "", ["sasl.oauthbearer.assertion.jwt.template.file", "sasl.oauthbearer.assertion.template.file"], Optional(PATH),
            "A JSON file whose `header` and `payload` are added to each assertion.";
        assertion_audience: Option<String> = "", ["sasl.oauthbearer.assertion.claim.aud"], Optional(TEXT),
            "The assertion's audience claim, `aud`.";
        assertion_issuer: Option<String> = "", ["sasl.oauthbearer.assertion.claim.iss"], Optional(TEXT),
            "The assertion's issuer claim, `iss`.";
        assertion_subject: Option<String> = "", ["sasl.oauthbearer.assertion.claim.sub"], Optional(TEXT),
            "The assertion's subject claim, `sub`.";
        assertion_lifetime: Duration = "300", ["sasl.oauthbearer.assertion.claim.exp.seconds"], seconds(),
            "The number of seconds until the assertion expires.";
        assertion_backdating: Duration = "60", ["sasl.oauthbearer.assertion.claim.nbf.seconds"], seconds(),
            "How many seconds in the past the assertion's validity starts.";
        assertion_has_id: bool = "false", ["sasl.oauthbearer.assertion.claim.jti.include"], FLAG,
            "Adds a random `jti` claim to the assertion.";
        unsecured_jwt: bool = "false", ["enable.sasl.oauthbearer.unsecure.jwt"], FLAG,
            "Generates unsigned tokens, for development.";
        oauth_config: Option<Secret> = "", ["sasl.oauthbearer.config"], Optional(SECRET),
            "The claims of unsigned tokens, such as `principal=admin scope=a,b lifeSeconds=600`.";
    } then {
        ["sasl.oauthbearer.method"], Choice(&[("default", ()), ("oidc", ())]), |_, ()| (),
            "Accepted for compatibility. OIDC is used whenever a token endpoint URL is set.";
        ["sasl.oauthbearer.jwt.retriever.class"], Class(&[("DefaultJwtRetriever", false), ("ClientCredentialsJwtRetriever", false), ("FileJwtRetriever", false), ("JwtBearerJwtRetriever", true)]),
            |settings, jwt_bearer| settings.jwt_bearer = jwt_bearer,
            "The Java client's way to select the grant type.";
    }

    "Schema Registry" {
        registry_url: Option<Secret> = "", ["schema.registry.url"], Optional(SECRET),
            "The Schema Registry's URL, unless a pipeline's `schema_registry` or a flag sets one. Comma-separated URLs are tried in turn.";
        registry_login: Option<Secret> = "", ["basic.auth.user.info", "schema.registry.basic.auth.user.info"], Optional(Form("user:password", |text| text.contains(':').then(|| Secret::new(text)))),
            "The credentials for HTTP basic authentication.";
        registry_login_source: CredentialsSource = "URL", ["basic.auth.credentials.source", "schema.registry.basic.auth.credentials.source"],
            Choice(&[("URL", CredentialsSource::Own), ("USER_INFO", CredentialsSource::Own), ("SASL_INHERIT", CredentialsSource::Sasl)]),
            "`SASL_INHERIT` reuses the SASL user name and password of the Kafka connection.";
        registry_token: Option<Secret> = "", ["bearer.auth.token", "schema.registry.bearer.auth.token"], Optional(SECRET),
            "A static bearer token.";
        registry_token_source: CredentialsSource = "STATIC_TOKEN", ["bearer.auth.credentials.source", "schema.registry.bearer.auth.credentials.source"],
            Choice(&[("STATIC_TOKEN", CredentialsSource::Own), ("OAUTHBEARER", CredentialsSource::Own), ("SASL_OAUTHBEARER_INHERIT", CredentialsSource::Sasl)]),
            "`SASL_OAUTHBEARER_INHERIT` reuses the OIDC issuer and client of the Kafka connection.";
        registry_token_url: Option<Secret> = "", ["bearer.auth.issuer.endpoint.url", "schema.registry.bearer.auth.issuer.endpoint.url"], Optional(SECRET),
            "The token endpoint of the registry's OIDC issuer.";
        registry_client_id: Option<String> = "", ["bearer.auth.client.id", "schema.registry.bearer.auth.client.id"], Optional(TEXT),
            "The OAuth client id for the registry.";
        registry_client_secret: Option<Secret> = "", ["bearer.auth.client.secret", "schema.registry.bearer.auth.client.secret"], Optional(SECRET),
            "The OAuth client secret for the registry.";
        registry_scope: Option<String> = "", ["bearer.auth.scope", "schema.registry.bearer.auth.scope"], Optional(TEXT),
            "The OAuth scope to request for the registry.";
        registry_cluster: Option<String> = "", ["bearer.auth.logical.cluster", "schema.registry.bearer.auth.logical.cluster"], Optional(TEXT),
            "The registry's logical cluster id in Confluent Cloud.";
        registry_pool: Option<String> = "", ["bearer.auth.identity.pool.id", "schema.registry.bearer.auth.identity.pool.id"], Optional(TEXT),
            "The identity pool id in Confluent Cloud.";
        registry_proxy_host: Option<String> = "", ["proxy.host", "schema.registry.proxy.host"], Optional(TEXT),
            "The host of an HTTP proxy for the registry. By default, `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` apply.";
        registry_proxy_port: usize = "80", ["proxy.port", "schema.registry.proxy.port"], count(1, 65_535),
            "The port of the HTTP proxy.";
        registry_truststore: Option<PathBuf> = "", ["schema.registry.ssl.truststore.location", "schema.registry.ssl.ca.location"], Optional(PATH),
            "The CA certificates for connecting to the registry. By default, the system's are used.";
        registry_truststore_password: Option<Secret> = "", ["schema.registry.ssl.truststore.password"], Optional(SECRET),
            "The password of the registry's truststore.";
        registry_keystore: Option<PathBuf> = "", ["schema.registry.ssl.keystore.location"], Optional(PATH),
            "The client certificate and private key for connecting to the registry.";
        registry_keystore_password: Option<Secret> = "", ["schema.registry.ssl.keystore.password"], Optional(SECRET),
            "The password of the registry's keystore.";
        registry_key_password: Option<Secret> = "", ["schema.registry.ssl.key.password"], Optional(SECRET),
            "The password of the private key in the registry's keystore.";
        registry_checks_hostname: bool = "https", ["schema.registry.ssl.endpoint.identification.algorithm"], Choice(&[("https", true), ("none", false), ("", false)]),
            "Whether to verify the host name in the registry's certificate.";
    } then {
        ["schema.registry.ssl.truststore.type"], STORE_TYPE, |_, ()| (),
            "Accepted for compatibility. The type is detected from the file's content.";
        ["schema.registry.ssl.keystore.type"], STORE_TYPE, |_, ()| (),
            "Accepted for compatibility. The type is detected from the file's content.";
    }

    "Producer" {
        acks: Acks = "all", ["request.required.acks", "acks"], Choice(&[("all", Acks::All), ("-1", Acks::All), ("1", Acks::Leader), ("0", Acks::None)]),
            "Which replicas must have a record before it is acknowledged: all in-sync replicas (all or -1), the leader (1) or none (0). 0 and 1 disable idempotence.";
        idempotence: Option<bool> = "", ["enable.idempotence"], Optional(FLAG),
            "Lets brokers discard the duplicates that retries cause. By default, it is on whenever `request.required.acks` is all.";
        transactional_id: Option<String> = "", ["transactional.id"], Optional(NAME),
            "Enables transactions. A new producer with the same id fences the old one.";
        transaction_timeout: Duration = "60000", ["transaction.timeout.ms"], Millis(1000, MAX),
            "The broker aborts a transaction that stays open for longer than this.";
        compression: Compression = "none", ["compression.codec", "compression.type"], Choice(&[
            ("none", Compression::None), ("gzip", Compression::Gzip), ("snappy", Compression::Snappy),
            ("lz4", Compression::Lz4), ("zstd", Compression::Zstd),
        ]), "The compression codec for record batches.";
        any_level: Option<i32> = "", ["compression.level"], Optional(level(-1, 22)),
            "The compression level for gzip (up to 9) or zstd. -1 is the codec's default. LZ4 and Snappy have only one level.";
        gzip_level: Option<i32> = "", ["compression.gzip.level"], Optional(level(-1, 9)),
            "The Java client's property for the gzip level.";
        zstd_level: Option<i32> = "", ["compression.zstd.level"], Optional(level(-131_072, 22)),
            "The Java client's property for the zstd level.";
        linger: Duration = "5", ["queue.buffering.max.ms", "linger.ms"], Millis(0, 900_000),
            "The linger time: how long a batch waits for more records before it is sent.";
        batch_records: usize = "10000", ["batch.num.messages"], count(1, 1_000_000),
            "The maximum number of records in a batch. A full batch is sent immediately.";
        batch_bytes: usize = "1000000", ["batch.size"], count(0, MAX),
            "The maximum size of a batch in bytes, before compression. A full batch is sent immediately, and a larger record gets its own batch.";
        max_record_bytes: usize = "67108864", ["message.max.bytes", "max.request.size"], count(1000, MAX),
            "The maximum size of a record, batch or request, before compression. The broker also enforces the topic's `max.message.bytes`, which is usually lower.";
        buffer_records: usize = "100000", ["queue.buffering.max.messages"], count(0, MAX),
            "The maximum number of unacknowledged records. At the limit, sends wait, which applies backpressure. 0 means no limit.";
        buffer_bytes: usize = "32768", ["queue.buffering.max.kbytes"], kilobytes(1, MAX),
            "The maximum size of unacknowledged records, in kilobytes. At the limit, sends wait, which applies backpressure.";
        delivery_timeout: Duration = "300000", ["message.timeout.ms", "delivery.timeout.ms"], Millis(0, MAX),
            "The delivery timeout: how long a record is retried. 0 means no limit.";
        max_retries: usize = "2147483647", ["message.send.max.retries", "retries"], count(0, MAX),
            "The maximum number of retries for a batch.";
        max_in_flight: usize = "5", ["max.in.flight.requests.per.connection", "max.in.flight"], count(1, 1_000_000),
            "The maximum number of in-flight produce requests per broker. A partition has at most five in flight, or one without idempotence, which preserves its order.";
        topic_wait: Duration = "5000", ["topic.metadata.propagation.max.ms"], Millis(0, 3_600_000),
            "How long a send waits for a missing topic or partition to appear before it fails.";
        partitioner: Partitioner = "murmur2_random", ["partitioner"], Choice(&[
            ("murmur2_random", Partitioner::Murmur2), ("consistent_random", Partitioner::Crc32),
            ("fnv1a_random", Partitioner::Fnv1a), ("random", Partitioner::Random),
            ("murmur2", Partitioner::Murmur2Always), ("consistent", Partitioner::Crc32Always), ("fnv1a", Partitioner::Fnv1aAlways),
        ]), "How keys map to partitions: as in Java (murmur2), librdkafka (consistent, which is CRC32) or Sarama (fnv1a). `random` ignores keys. Records without a key fill one partition's batch and then move to the next. Without `_random`, they all go to one partition.";
        ignore_keys: bool = "false", ["partitioner.ignore.keys"], FLAG,
            "The Java client's equivalent of `partitioner=random`.";
    } then {
        ["partitioner.class"], Optional(Class(&[("DefaultPartitioner", Partitioner::Murmur2), ("RoundRobinPartitioner", Partitioner::Random), ("UniformStickyPartitioner", Partitioner::Random)])),
            |settings, class| settings.partitioner = class.unwrap_or(settings.partitioner),
            "The Java client's equivalent of `partitioner`. The round-robin and uniform sticky classes ignore keys, and distribute whole batches.";
        ["buffer.memory"], count(1024, i64::MAX), |settings, bytes| settings.buffer_bytes = bytes,
            "The Java client's equivalent of `queue.buffering.max.kbytes`, in bytes.";
    }

    "Consumer" {
        offset_reset: OffsetReset = "latest", ["auto.offset.reset"], Choice(&[
            ("earliest", OffsetReset::Earliest), ("smallest", OffsetReset::Earliest), ("beginning", OffsetReset::Earliest),
            ("latest", OffsetReset::Latest), ("largest", OffsetReset::Latest), ("end", OffsetReset::Latest),
            ("error", OffsetReset::Error), ("none", OffsetReset::Error),
        ]), "Where to start if there is no committed offset, or if the offset is out of range.";
        read_committed: bool = "read_committed", ["isolation.level"], Choice(&[("read_committed", true), ("read_uncommitted", false)]),
            "`read_committed` hides the records of aborted and open transactions.";
        check_crcs: bool = "true", ["check.crcs"], FLAG,
            "Verifies the CRC of each record batch.";
        max_poll_records: usize = "500", ["max.poll.records"], count(1, MAX),
            "The maximum number of records in one batch from the library's `Consumer`, one transaction of a `TransactionalSession`, or one fetch of a `ShareConsumer`.";
        queued_records: usize = "100000", ["queued.min.messages"], count(1, 10_000_000),
            "Prefetching pauses while this many records are waiting for the application.";
        queued_bytes: usize = "32768", ["queued.max.messages.kbytes"], kilobytes(1, 2_097_151),
            "Prefetching pauses while this many kilobytes of fetched data are buffered.";
        fetch_wait: Duration = "500", ["fetch.wait.max.ms", "fetch.max.wait.ms"], Millis(0, MAX),
            "The maximum time that a broker waits for `fetch.min.bytes` of data.";
        fetch_min_bytes: usize = "1", ["fetch.min.bytes"], count(0, MAX),
            "The amount of data that a broker waits for before it responds to a fetch.";
        fetch_max_bytes: usize = "52428800", ["fetch.max.bytes"], count(0, MAX),
            "The maximum amount of data that one fetch requests. A larger first batch is still returned.";
        fetch_partition_bytes: usize = "1048576", ["fetch.message.max.bytes", "max.partition.fetch.bytes"], count(0, MAX),
            "The maximum amount of data that one fetch requests from one partition. If it is not set, a fetch from a distant broker can request more while there is a backlog.";
        fetch_error_backoff: Duration = "500", ["fetch.error.backoff.ms"], Millis(0, 300_000),
            "The backoff before a partition is fetched again after an error.";
        rack: Option<String> = "", ["client.rack"], Optional(NAME),
            "The consumer's rack, which lets it fetch from a follower replica in the same rack.";
    }

    "Consumer groups" {
        group_id: Option<String> = "", ["group.id"], Optional(NAME),
            "The consumer group, which divides the partitions between its members and stores their committed offsets.";
        instance_id: Option<String> = "", ["group.instance.id"], Optional(NAME),
            "Enables static membership, so that the consumer keeps its partitions across a restart.";
        group_protocol: GroupProtocol = "classic", ["group.protocol"], Choice(&[("classic", GroupProtocol::Classic), ("consumer", GroupProtocol::Consumer)]),
            "The rebalance protocol. `consumer` is the protocol of KIP-848, which needs Kafka 4.";
        assignors: Vec<Assignor> = "cooperative-sticky", ["partition.assignment.strategy"], List(Choice(&[
            ("cooperative-sticky", Assignor::CooperativeSticky), ("range", Assignor::Range), ("roundrobin", Assignor::RoundRobin),
            ("org.apache.kafka.clients.consumer.CooperativeStickyAssignor", Assignor::CooperativeSticky),
            ("org.apache.kafka.clients.consumer.RangeAssignor", Assignor::Range),
            ("org.apache.kafka.clients.consumer.RoundRobinAssignor", Assignor::RoundRobin),
        ])), "The assignors for the classic protocol, in order of preference.";
        remote_assignor: Option<String> = "", ["group.remote.assignor"], Optional(NAME),
            "The broker-side assignor, for `group.protocol=consumer`.";
        session_timeout: Duration = "45000", ["session.timeout.ms"], Millis(1, MAX),
            "A member of a classic group loses its partitions if it sends no heartbeat for this long.";
        heartbeat_interval: Duration = "3000", ["heartbeat.interval.ms"], Millis(1, 3_600_000),
            "The time between heartbeats in a classic group.";
        max_poll_interval: Duration = "300000", ["max.poll.interval.ms"], Millis(1, MAX),
            "A member leaves the group if the application neither asks for records nor marks any as done for this long.";
        auto_commit: bool = "true", ["enable.auto.commit"], FLAG,
            "Commits the offsets that the application has marked as done: periodically, on a rebalance and on close.";
        auto_commit_interval: Duration = "5000", ["auto.commit.interval.ms"], Clamped(1, MAX),
            "The time between periodic auto-commits.";
        share_record_limit: bool = "batch_optimized", ["share.acquire.mode"], Choice(&[("batch_optimized", false), ("record_limit", true)]),
            "Whether a share consumer acquires whole batches, or keeps strictly to `max.poll.records`. Kafka 4.1 does not support `record_limit`.";
    }
}
