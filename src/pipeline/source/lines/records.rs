//! Whole lines, read together.

use std::ops::{ControlFlow, Range};

use kajaq_protocol::batch::WireHeaders;

use crate::client::TopicPartition;
use crate::client::internal::{BatchReader, Permit};
use crate::pipeline::error::Error;
use crate::pipeline::records::{Origin, Record};
use crate::pipeline::source::Fetched;

pub(super) struct LineRecords {
    /// The file's path stands for the topic.
    pub(super) name: TopicPartition,
    pub(super) text: Vec<u8>,
    pub(super) first_line: i64,
    pub(super) timestamp: i64,
    pub(super) _memory: Option<Permit>,
}

impl Fetched for LineRecords {
    /// Empty lines are left out, and so are line endings.
    fn visit(
        &self,
        _: &mut BatchReader,
        offsets: Range<i64>,
        visit: &mut dyn FnMut(&Record<'_>) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        let mut rest = self.text.as_slice();
        for offset in self.first_line..offsets.end {
            let end = memchr::memchr(b'\n', rest).unwrap_or(rest.len());
            let line = &rest[..end];
            rest = rest.get(end + 1..).unwrap_or_default();
            let line = line.strip_prefix(b"\xef\xbb\xbf").filter(|_| offset == 1).unwrap_or(line);
            let line = line.strip_suffix(b"\r").unwrap_or(line);
            let record = Record {
                offset,
                timestamp: self.timestamp,
                key: None,
                value: Some(line),
                headers: WireHeaders::EMPTY,
                topic: None,
                partition: None,
            };
            if offset >= offsets.start && !line.is_empty() && visit(&record).is_break() {
                break;
            }
        }
        Ok(())
    }

    fn origin(&self) -> Origin<'_> {
        Origin { topic: self.name.topic(), partition: 0, attachment: None }
    }

    fn describe(&self, offset: i64) -> String {
        format!("{} line {offset}", self.name.topic())
    }
}
