//! `kajaq consume --share`

use std::sync::Arc;
use std::time::Duration;

use kajaq::client::{
    Admin, Batch, Config, ConfigChange, Error, Position, Record, Resource, ShareConsumer,
    ShareMessage,
};
use tokio::sync::Mutex;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use super::printer::Printer;
use super::{Arguments, Bound, LAST_WRITE_TIMEOUT};
use crate::cli::Failure;
use crate::cli::signals::Signals;

const START: &str = "share.auto.offset.reset";
/// How long a broker may take to learn of the group's new setting.
const PROPAGATION_TIMEOUT: Duration = Duration::from_secs(10);

/// Each acquisition counts towards a record's limit of deliveries, so no more are taken than wanted.
pub(super) fn defaults(config: Config, count: Option<u64>) -> Result<Config, Error> {
    let Some(count) = count else { return Ok(config) };
    config
        .set("share.acquire.mode", "record_limit")?
        .set("max.poll.records", &count.clamp(1, 500).to_string())
}

pub(super) async fn run(
    arguments: &Arguments,
    config: Config,
    group: &str,
    printer: &Arc<Mutex<Printer>>,
) -> Result<(), Failure> {
    let start = match arguments.offsets[..] {
        [] => arguments.from_beginning.then_some("earliest"),
        [Bound::Start(Position::Beginning)] => Some("earliest"),
        [Bound::Start(Position::End)] => Some("latest"),
        _ => return Err(Failure::usage("with --share, -o takes only beginning or end")),
    };
    let config = config.set("allow.auto.create.topics", "false")?;
    let (consumer, admin) =
        (ShareConsumer::connect(&config).await?, Admin::connect(&config).await?);
    for topic in &arguments.topics {
        admin.describe_topic(topic).await?;
    }
    if let Some(start) = start {
        let late = |_| Failure::running(format_args!("{START} was set, and does not show"));
        timeout(PROPAGATION_TIMEOUT, set_start(&admin, group, start)).await.map_err(late)??;
    }
    admin.close();

    let mut signals = Signals::listen().map_err(Failure::running)?;
    consumer.subscribe(&arguments.topics)?;
    let outcome = tokio::select! {
        outcome = copy(&consumer, printer) => outcome,
        () = signals.next() => Ok(()),
    };
    drop(timeout(LAST_WRITE_TIMEOUT, printer.lock()).await);
    tokio::select! {
        closed = consumer.close() => outcome.and(closed.map_err(Failure::running)),
        () = signals.next() => Err(Failure::running("stopped before the last acknowledgement")),
    }
}

async fn set_start(admin: &Admin, group: &str, start: &str) -> Result<(), Error> {
    let group = Resource::Group(group);
    admin.alter_configs(group, &[ConfigChange::set(START, start)]).await?;
    while !admin
        .describe_configs(group)
        .await?
        .iter()
        .any(|it| it.name == START && it.value.as_deref() == Some(start))
    {
        sleep(Duration::from_millis(20)).await;
    }
    Ok(())
}

async fn copy(consumer: &ShareConsumer, printer: &Arc<Mutex<Printer>>) -> Result<(), Failure> {
    while printer.lock().await.wants_more() {
        let mut messages = vec![consumer.recv().await?];
        messages.extend(std::iter::from_fn(|| consumer.try_recv()));
        let mut printer = Arc::clone(printer).lock_owned().await;
        spawn_blocking(move || print(&mut printer, messages)).await.map_err(Failure::running)??;
    }
    Ok(())
}

/// Accepts the records that are written, rejects those that are skipped, and releases the rest.
fn print(printer: &mut Printer, messages: Vec<ShareMessage>) -> Result<(), Failure> {
    let copies = Vec::from_iter(messages.iter().filter_map(|it| {
        let record = Record::new(it.topic()).key_and_value(it.key(), it.value());
        let record = record.headers(it.headers()).timestamp(it.timestamp());
        Batch::from_records(it.topic_partition().clone(), it.offset(), [record])
    }));
    let outcome = printer.print(copies.iter().flatten());
    for (index, message) in messages.into_iter().take(printer.done).enumerate() {
        // A failure is logged, and fails the closing of the consumer.
        drop(if printer.skipped.contains(&index) { message.reject() } else { message.accept() });
    }
    outcome
}
