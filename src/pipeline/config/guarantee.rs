//! The client settings that a pipeline's promises rest on, and the settings that would break them.

use std::time::Duration;

use crate::client::{Acks, Config};
use crate::pipeline::delivery::Delivery;

/// What is wrong, and what to do about it.
pub(crate) type Objection = (&'static str, &'static str);

/// Which side of the pipeline a client is on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Input,
    Output,
}

/// The first setting of `client` that contradicts `delivery`.
pub(crate) fn objection(client: &Config, role: Role, delivery: Delivery) -> Option<Objection> {
    let settings = client.guarantees();
    let exactly_once = delivery == Delivery::ExactlyOnce;
    let rules: &[(bool, Objection)] = match role {
        Role::Input => &[
            (
                client.is_set("enable.auto.commit") && settings.is_auto_commit,
                (
                    "enable.auto.commit would commit records that are not delivered yet",
                    "remove it: a pipeline commits what its output has acknowledged",
                ),
            ),
            (
                exactly_once && !settings.is_read_committed,
                (
                    "isolation.level=read_uncommitted contradicts exactly-once delivery",
                    "remove it, or aborted records would be processed",
                ),
            ),
        ],
        Role::Output => &[
            (
                settings.acks == Acks::None,
                (
                    "with request.required.acks=0 nothing is acknowledged, so records can be lost",
                    "remove it, or set it to all",
                ),
            ),
            (
                exactly_once && !(settings.acks == Acks::All && settings.is_idempotent),
                (
                    "exactly-once delivery needs idempotence and request.required.acks=all",
                    "remove this setting: both are the default",
                ),
            ),
            (
                !exactly_once && client.configured_transactional_id().is_some(),
                (
                    "transactional.id contradicts at-least-once delivery",
                    "remove it, or ask for exactly-once delivery",
                ),
            ),
        ],
    };
    rules.iter().find_map(|(broken, objection)| broken.then_some(*objection))
}

/// Remarks on the settings of an output that work, but not as their author may hope.
pub(crate) fn remarks(client: &Config) -> Vec<&'static str> {
    let gives_up = client.is_set("message.timeout.ms")
        && !client.guarantees().delivery_timeout.is_zero()
        || client.is_set("message.send.max.retries");
    let remarks = [
        (
            gives_up,
            "message.timeout.ms and retries have no effect: outages are retried without limit",
        ),
        (
            client.guarantees().acks == Acks::Leader,
            "only the leader acknowledges, so a record is lost if it fails before a replica has it",
        ),
    ];
    remarks.into_iter().filter_map(|(applies, remark)| applies.then_some(remark)).collect()
}

/// Fills in the defaults in which a pipeline's client differs from the library's.
pub(crate) fn complete(client: Config, role: Role, delivery: Delivery) -> Config {
    match role {
        Role::Input => complete_consumer(client, delivery),
        // Results come in bursts, so larger batches vary in size, and their buffers are reused less.
        Role::Output => complete_producer(client.with_default("batch.size", 256 << 10)),
    }
}

fn complete_consumer(mut client: Config, delivery: Delivery) -> Config {
    // The partitions of a process that has crashed stand still for as long as its session lasts.
    // But a session that ends while a coordinator fails over aborts the open transaction.
    if !client.is_set("heartbeat.interval.ms") {
        let session = if delivery == Delivery::ExactlyOnce { 30_000 } else { 10_000 };
        client = client.with_default("session.timeout.ms", session);
    }
    let heartbeat = client.guarantees().session_timeout.min(Duration::from_secs(10)) / 10;
    client
        .with_default("heartbeat.interval.ms", heartbeat.as_millis().max(1))
        .with_default("auto.offset.reset", "earliest")
        // A pattern should not need five minutes to notice a topic.
        .with_default("topic.metadata.refresh.interval.ms", 30_000)
}

fn complete_producer(client: Config) -> Config {
    let client = match client.is_set("buffer.memory") {
        true => client,
        false => client.with_default("queue.buffering.max.kbytes", 4096),
    };
    client.with_unlimited_retries().with_rejections_handled()
}

/// A producer for dead letters or internal topics, on the cluster of `input`.
pub(crate) fn producer_on(input: &Config) -> Config {
    complete(input.clone().acks(Acks::All), Role::Output, Delivery::AtLeastOnce)
}
