//! Fetched record batches, still compressed.

use std::any::Any;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use crate::client::internal::{BatchReader, Run};
use crate::pipeline::error::Error;
use crate::pipeline::records::{Origin, Record};
use crate::pipeline::source::Fetched;

pub(crate) struct KafkaRecords {
    pub(crate) run: Run,
    pub(crate) attachment: Option<Arc<dyn Any + Send + Sync>>,
}

impl Fetched for KafkaRecords {
    fn visit(
        &self,
        reader: &mut BatchReader,
        offsets: Range<i64>,
        visit: &mut dyn FnMut(&Record<'_>) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        let mut run = self.run.clone();
        run.split_before(offsets.start);
        let run = run.split_before(offsets.end).unwrap_or(run);
        for batch in run.batches() {
            for read in reader.records(batch)? {
                let read = read?;
                let record = Record {
                    offset: read.offset,
                    timestamp: read.timestamp,
                    key: read.key,
                    value: read.value,
                    headers: read.headers,
                    topic: None,
                    partition: None,
                };
                if visit(&record).is_break() {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    fn origin(&self) -> Origin<'_> {
        let (name, attachment) = (self.run.partition(), self.attachment.as_deref());
        Origin {
            topic: name.topic(),
            partition: name.partition(),
            attachment: attachment.map(|it| it as _),
        }
    }

    fn describe(&self, offset: i64) -> String {
        format!("{} offset {offset}", self.run.partition())
    }
}
