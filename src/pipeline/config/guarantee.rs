//! The client settings that a pipeline's promises rest on, and the settings that would break them.

use std::time::Duration;

use crate::client::{Acks, Config, OffsetReset};
use crate::pipeline::definition::{Delivery, Input};
use crate::pipeline::input::kafka::KafkaInput;

/// What is wrong, and what to do about it.
pub(super) type Objection = (&'static str, &'static str);

/// Which side of the pipeline a client is on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Input,
    Output,
}

/// The first setting of `client` that contradicts `delivery`.
pub(super) fn objection(client: &Config, role: Role, delivery: Delivery) -> Option<Objection> {
    let settings = &client.settings;
    let exactly_once = delivery == Delivery::ExactlyOnce;
    let rules: &[(bool, Objection)] = match role {
        Role::Input => &[
            (
                client.is_set("enable.auto.commit") && settings.auto_commit,
                (
                    "enable.auto.commit would commit records that are not delivered yet",
                    "remove it: a pipeline commits what its output has acknowledged",
                ),
            ),
            (
                exactly_once && !settings.read_committed,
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
                exactly_once && !(settings.acks == Acks::All && settings.idempotent()),
                (
                    "exactly-once delivery needs idempotence and request.required.acks=all",
                    "remove this setting: both are the default",
                ),
            ),
            (
                !exactly_once && settings.transactional_id.is_some(),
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
pub(super) fn remarks(client: &Config) -> Vec<&'static str> {
    let gives_up = client.is_set("message.timeout.ms")
        && !client.settings.delivery_timeout.is_zero()
        || client.is_set("message.send.max.retries");
    let remarks = [
        (
            gives_up,
            "message.timeout.ms and retries have no effect: outages are retried without limit",
        ),
        (
            client.settings.acks == Acks::Leader,
            "only the leader acknowledges, so a record is lost if it fails before a replica has it",
        ),
    ];
    remarks.into_iter().filter_map(|(applies, remark)| applies.then_some(remark)).collect()
}

/// Fills in the defaults in which a pipeline's consumer differs from the client's.
pub(super) fn complete_input(client: &mut Config) {
    if !client.is_set("auto.offset.reset") {
        client.settings.offset_reset = OffsetReset::Earliest;
    }
    // The partitions of a process that has crashed stand still for as long as its session lasts.
    if !client.is_set("session.timeout.ms") && !client.is_set("heartbeat.interval.ms") {
        client.settings.session_timeout = Duration::from_secs(10);
    }
    if !client.is_set("heartbeat.interval.ms") {
        client.settings.heartbeat_interval =
            client.settings.session_timeout.min(Duration::from_secs(10)) / 10;
    }
    // A pattern should not need five minutes to notice a topic.
    if !client.is_set("topic.metadata.refresh.interval.ms") {
        client.settings.metadata_max_age = Duration::from_secs(30);
    }
}

/// Does the same for a producer, and keeps it from ever giving up on a record.
pub(super) fn complete_output(client: &mut Config) {
    client.settings.delivery_timeout = Duration::ZERO;
    client.settings.max_retries = usize::MAX;
    client.settings.extras.tolerate_refusals = true;
    // The open transaction of a process that has crashed holds up every reader for this long.
    if !client.is_set("transaction.timeout.ms") {
        client.settings.transaction_timeout = Duration::from_secs(10);
    }
    if !client.is_set("queue.buffering.max.kbytes") && !client.is_set("buffer.memory") {
        client.settings.buffer_bytes = 4 << 20;
    }
    // Results come in bursts, so larger batches vary in size, and their buffers are reused less.
    if !client.is_set("batch.size") {
        client.settings.batch_bytes = 256 << 10;
    }
}

/// A producer for dead letters on the cluster of `input`.
pub(super) fn dead_letter_client(input: &KafkaInput) -> Config {
    let mut client = input.client.clone();
    client.settings.acks = Acks::All;
    client.settings.transactional_id = None;
    complete_output(&mut client);
    client
}

/// Whether two clients name a broker in common.
pub(super) fn same_cluster(one: &Config, other: &Config) -> bool {
    one.settings.bootstrap.iter().any(|address| other.settings.bootstrap.contains(address))
}

/// Objects if what `client` writes to `topic` would come in again.
pub(super) fn feedback(inputs: &[Input], client: &Config, topic: &str) -> Option<Objection> {
    let mut inputs = inputs.iter().filter_map(Input::kafka);
    inputs
        .any(|input| same_cluster(&input.client, client) && input.topics.contains(topic))
        .then_some((
            "the pipeline also reads this topic, so its records would go round for ever",
            "write to another topic",
        ))
}

pub(super) const DEAD_LETTERS_IN_OUTPUT: Objection = (
    "dead letters would put unprocessed records in the output topic",
    "give them a topic of their own",
);

/// Objects if a transaction would time out before it is due to be committed.
pub(super) fn late_commit(period: Duration, output: &Config) -> Option<Objection> {
    (period * 2 > output.settings.transaction_timeout).then_some((
        "transaction.timeout.ms must be at least twice the commit period",
        "shorten commit_period, or raise transaction.timeout.ms on the output",
    ))
}
