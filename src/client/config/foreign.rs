//! The properties of Java's client and of librdkafka that kajaq does not act on.

use super::PropertyError;

pub(super) struct Foreign {
    /// With spaces between them. A final `*` stands for any ending.
    pub(super) names: &'static str,
    /// `None` if no value can matter. Otherwise the values, with spaces between them, that are
    /// safe to ignore: any other is refused. The empty value always is safe.
    pub(super) harmless: Option<&'static str>,
    pub(super) reason: &'static str,
}

const fn ignored(names: &'static str, reason: &'static str) -> Foreign {
    Foreign { names, harmless: None, reason }
}

const fn refused(names: &'static str, unless: &'static str, reason: &'static str) -> Foreign {
    Foreign { names, harmless: Some(unless), reason }
}

pub(super) static FOREIGN: &[Foreign] = &[
    ignored("socket.blocking.max.ms", "async I/O never blocks on a socket"),
    ignored(
        "key.serializer value.serializer key.deserializer value.deserializer key.serializer.encoding \
         value.serializer.encoding key.deserializer.encoding value.deserializer.encoding specific.avro.reader \
         auto.register.schemas use.latest.version",
        "kajaq runs no serializer classes, and passes keys and values as bytes unless a format is set",
    ),
    ignored(
        "api.version.request api.version.request.timeout.ms api.version.fallback.ms broker.version.fallback",
        "versions are always negotiated with each broker",
    ),
    ignored(
        "bootstrap.resolve.timeout.ms broker.address.ttl coordinator.query.interval.ms \
         metadata.cluster.check.enable metadata.max.idle.ms metadata.recovery.strategy \
         metadata.recovery.rebootstrap.trigger.ms reconnect.backoff.jitter.ms socket.max.fails \
         socket.connection.setup.timeout.max.ms topic.metadata.refresh.fast.cnt \
         topic.metadata.refresh.fast.interval.ms topic.metadata.refresh.sparse",
        "names and metadata are looked up again whenever a connection fails",
    ),
    ignored(
        "buffer.memory.allocation.strategy consume.callback.max.messages fetch.queue.backoff.ms max.block.ms \
         message.copy.max.bytes queue.buffering.backpressure.threshold",
        "it tunes queues that kajaq does not have",
    ),
    ignored(
        "partitioner.adaptive.partitioning.enable partitioner.availability.timeout.ms partitioner.rack.aware \
         sticky.partitioning.linger.ms",
        "records with no key fill one partition's batch, then the next one's",
    ),
    ignored("compression.lz4.level", "kajaq's LZ4 has one level"),
    ignored(
        "auto.include.jmx.reporter debug enable.metrics.push log.connection.close log.queue log.thread.name \
         log_level metric.reporters metrics.* statistics.interval.ms",
        "kajaq has its own logs and metrics",
    ),
    ignored(
        "builtin.features delivery.report.only.error enable.partition.eof enable.random.seed enabled_events \
         internal.termination.signal produce.offset.report",
        "it belongs to librdkafka's programming interface",
    ),
    ignored(
        "auto.commit.enable enable.auto.offset.store offset.store.path offset.store.sync.interval.ms",
        "only offsets that are marked as done are committed, and always to the broker",
    ),
    ignored(
        "internal.throw.on.fetch.stable.offset.unsupported",
        "transactions always need Kafka 2.5",
    ),
    ignored("share.acknowledgement.mode", "a share consumer's records are acknowledged one by one"),
    ignored(
        "ssl.ca.certificate.stores ssl.curves.list ssl.engine.id ssl.keymanager.algorithm ssl.protocol \
         ssl.secure.random.implementation ssl.sigalgs.list ssl.trustmanager.algorithm",
        "rustls negotiates TLS 1.2 or 1.3, and has only strong algorithms",
    ),
    ignored(
        "sasl.kerberos.kinit.cmd sasl.kerberos.min.time.before.relogin sasl.kerberos.ticket.renew.jitter \
         sasl.kerberos.ticket.renew.window.factor",
        "tickets are fetched when a connection needs one, and kinit is never run",
    ),
    ignored(
        "sasl.login.connect.timeout.ms sasl.login.read.timeout.ms sasl.login.refresh.buffer.seconds \
         sasl.login.refresh.min.period.seconds sasl.login.refresh.window.jitter sasl.login.retry.backoff.ms \
         sasl.login.retry.backoff.max.ms",
        "tokens are fetched when a connection needs one, under its timeout and backoff",
    ),
    ignored(
        "sasl.oauthbearer.allow.unverified.audience sasl.oauthbearer.allow.unverified.issuer \
         sasl.oauthbearer.clock.skew.seconds sasl.oauthbearer.expected.audience sasl.oauthbearer.expected.issuer \
         sasl.oauthbearer.jwks.endpoint.* sasl.oauthbearer.jwt.validator.class sasl.oauthbearer.scope.claim.name \
         sasl.oauthbearer.sub.claim.name",
        "only the broker validates tokens",
    ),
    ignored("sasl.oauthbearer.assertion.algorithm", "the key decides between RS256 and ES256"),
    refused(
        "enable.ssl.certificate.verification",
        "true",
        "certificates are always checked: put the broker's certificate, or its CA's, in ssl.ca.location",
    ),
    refused(
        "security.providers ssl.engine.factory.class ssl.engine.location ssl.provider ssl.providers",
        "default default,legacy legacy,default SunJSSE org.apache.kafka.common.security.ssl.DefaultSslEngineFactory",
        "kajaq loads no cryptographic providers or engines",
    ),
    refused(
        "interceptor.classes plugin.library.paths sasl.login.class",
        "io.confluent.monitoring.clients.interceptor.MonitoringProducerInterceptor \
         io.confluent.monitoring.clients.interceptor.MonitoringConsumerInterceptor monitoring-interceptor",
        "kajaq runs no Java classes or C plugins",
    ),
    refused(
        "background_event_cb closesocket_cb connect_cb consume_cb default_topic_conf dr_cb dr_msg_cb error_cb \
         interceptors log_cb msg_order_cmp oauthbearer_token_refresh_cb offset_commit_cb opaque open_cb \
         partitioner_cb rebalance_cb resolve_cb socket_cb ssl.certificate.verify_cb ssl_ca ssl_certificate \
         ssl_engine_callback_data ssl_key stats_cb throttle_cb",
        "",
        "it is a pointer in librdkafka's programming interface, and cannot be text",
    ),
    refused(
        "sasl.oauthbearer.metadata.authentication.type",
        "none",
        "kajaq gets no OAuth tokens from a metadata service: set sasl.oauthbearer.token.endpoint.url to an issuer or a file",
    ),
    refused(
        "config.providers config.providers.*",
        "",
        "config providers work only in a properties file",
    ),
    refused("bootstrap.controllers", "", "kajaq connects to brokers: set bootstrap.servers"),
    refused("topic.blacklist", "", "kajaq hides no topics: subscribe to those that you want"),
    refused(
        "exclude.internal.topics",
        "true",
        "a pattern never matches an internal topic: name it",
    ),
    refused("offset.store.method", "broker", "offsets are stored only on the broker"),
    refused("group.protocol.type", "consumer", "kajaq joins only consumer groups"),
    refused("queuing.strategy", "fifo", "records are always sent in order"),
    refused(
        "enable.gapless.guarantee",
        "false",
        "a producer carries on after a failed record: use a transaction",
    ),
    refused("transaction.two.phase.commit.enable", "false", "kajaq has no two-phase commit"),
];

pub(super) fn find(name: &str) -> Option<&'static Foreign> {
    let is_match = |own: &str| {
        own == name || own.strip_suffix('*').is_some_and(|start| name.starts_with(start))
    };
    FOREIGN.iter().find(|foreign| foreign.names.split(' ').any(is_match))
}

impl Foreign {
    /// Logs one line, or refuses the value.
    pub(super) fn apply(&self, name: &str, value: &str) -> Result<(), PropertyError> {
        let value = value.trim();
        let is_listed = |list: &str| list.split(' ').any(|own| own.eq_ignore_ascii_case(value));
        if !value.is_empty() && !self.harmless.is_none_or(is_listed) {
            return Err(PropertyError::new(
                format!("this value of {name} is not supported"),
                self.reason,
            ));
        }
        tracing::warn!("{name} has no effect: {}", self.reason);
        Ok(())
    }
}
