//! What the short-lived commands share: a runtime, short timeouts, and hints for errors.

use std::io::{self, Write};

use kajaq::client::{Config, Error, ErrorKind, TopicPartition};

use super::Failure;
use crate::plural::quantity;

/// Runs `work` with all of its I/O on this thread.
pub(crate) fn block_on<T>(work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(Failure::running)?;
    let outcome = runtime.block_on(work);
    // A read of standard input or a name lookup cannot be cancelled, and must not be waited for.
    runtime.shutdown_background();
    outcome
}

/// Someone is waiting at a terminal, so failures are reported sooner than a service would.
pub(crate) fn defaults() -> Result<Config, Error> {
    Config::default()
        .set("socket.connection.setup.timeout.ms", "5000")?
        .set("default.api.timeout.ms", "10000")?
        .set("topic.metadata.propagation.max.ms", "3000")?
        .set("message.timeout.ms", "30000")
}

/// Writes to standard output. A reader that has gone, as `head` does, is not a failure.
pub(crate) fn print(text: impl std::fmt::Display) -> Result<(), Failure> {
    deliver(text.to_string().as_bytes()).map(drop)
}

/// As [`print`], and tells whether anyone is still reading.
pub(crate) fn deliver(bytes: &[u8]) -> Result<bool, Failure> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        Err(error) => Err(Failure::running(format_args!("cannot write the output: {error}"))),
    }
}

/// Tells the user something on standard error.
pub(crate) fn notify(text: impl std::fmt::Display) {
    if super::logging::is_json() {
        return tracing::info!("{text}");
    }
    super::logging::write_line(text);
}

/// A line to put after an error of this kind, or nothing.
pub(crate) fn hint(error: &Error) -> &'static str {
    match error.kind() {
        ErrorKind::Connection => {
            "\n  hint: check that Kafka runs there and whether it needs -X security.protocol; \
             `kajaq broker` starts one to try things on"
        }
        ErrorKind::Timeout => {
            "\n  hint: check the address, any firewall, and the broker's advertised.listeners"
        }
        ErrorKind::UnknownTopic => {
            "\n  hint: `kajaq topics list` shows the topics, and `kajaq topics create` makes one"
        }
        ErrorKind::UnknownGroup => "\n  hint: `kajaq groups list` shows the groups",
        ErrorKind::GroupInUse => {
            "\n  hint: stop its members first; `kajaq groups describe` shows them"
        }
        _ => "",
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error.kind() {
            ErrorKind::Config | ErrorKind::Usage => Self::usage(error),
            _ => Self::running(format_args!("{error}{}", hint(&error))),
        }
    }
}

/// Those of a topic's partitions that `-p` names, or all of them without it.
pub(crate) fn chosen(
    mut all: Vec<TopicPartition>,
    numbers: &[i32],
) -> Result<Vec<TopicPartition>, Failure> {
    let count = all.len();
    if let Some(number) = numbers.iter().find(|number| !(0..count as i32).contains(number)) {
        let topic = all.first().map_or("", TopicPartition::topic);
        let partitions = quantity(count, "partition");
        return Err(Failure::running(format_args!(
            "{topic}[{number}] does not exist: the topic has {partitions}"
        )));
    }
    all.retain(|each| numbers.is_empty() || numbers.contains(&each.partition()));
    Ok(all)
}
