//! Reading the headers of a dead letter, which `docs/reference/guarantees.md` defines.

use std::str::FromStr;

use kajaq::client::{Header, MessageRef, OwnedRecord, Record};

use crate::cli::Failure;

const PREFIX: &str = "kajaq.dead_letter.";
/// A replay adds it to the record, and so a pipeline keeps it in any later letter.
const ATTEMPTS: &str = "kajaq.dead_letter.attempts";

pub(super) struct Letter<'a> {
    message: MessageRef<'a>,
    pub(super) topic: &'a str,
    pub(super) error: &'a str,
    /// How often the record has been replayed before.
    pub(super) attempts: u32,
    /// Whether it only says where a record is that was too large to keep.
    pub(super) is_reference: bool,
    partition: i32,
    timestamp: i64,
}

impl<'a> Letter<'a> {
    /// `None` for a record that is no dead letter.
    pub(super) fn read(message: MessageRef<'a>) -> Result<Option<Self>, Failure> {
        let text = |name: &str| {
            str::from_utf8(message.headers().get(format!("{PREFIX}{name}"))?.value()?).ok()
        };
        let broken =
            |problem: String| Failure::running(format_args!("{}: {problem}", place(message)));
        let bad = |name: &str| broken(format!("the header {PREFIX}{name} is missing or not valid"));
        fn number<T: FromStr>(text: Option<&str>) -> Option<T> {
            text?.parse().ok()
        }
        match text("version") {
            None => return Ok(None),
            Some("1") => {}
            Some(other) => {
                return Err(broken(format!(
                    "the letter has version {other:?}, and this kajaq reads 1"
                )));
            }
        }
        Ok(Some(Self {
            message,
            topic: text("topic").ok_or_else(|| bad("topic"))?,
            error: text("error").unwrap_or_default(),
            attempts: number(text("attempts").or(Some("0"))).ok_or_else(|| bad("attempts"))?,
            is_reference: text("reference") == Some("true"),
            partition: number(text("partition")).ok_or_else(|| bad("partition"))?,
            timestamp: number(text("timestamp")).ok_or_else(|| bad("timestamp"))?,
        }))
    }

    /// The record as it was read, with one more attempt: for its own partition, or else for `to`.
    pub(super) fn original(&self, to: Option<&str>) -> OwnedRecord {
        let Self { message, attempts, partition, timestamp, .. } = *self;
        let attempts = attempts.saturating_add(1).to_string();
        let own = message.headers().iter().filter(|it| !it.key().starts_with(PREFIX.as_bytes()));
        let headers = Vec::from_iter(own.chain([Header::new(ATTEMPTS, &attempts)]));
        let record = to.map_or(Record::new(self.topic).partition(partition), Record::new);
        let record = record.key_and_value(message.key(), message.value()).headers(&headers);
        if timestamp < 0 { record } else { record.timestamp(timestamp) }.into()
    }
}

pub(super) fn place(message: MessageRef<'_>) -> String {
    format!("{} offset {}", message.topic_partition(), message.offset())
}
