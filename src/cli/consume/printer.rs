//! Writing records to standard output, and marking them as done only once they are written.

use kajaq::client::{Config, MessageRef};

use super::Arguments;
use super::decoding::{DecodedRecord, Decoding};
use super::error::RecordError;
use super::filter::RecordFilter;
use super::format::Layout;
use crate::cli::Failure;
use crate::cli::session::deliver;

const WRITE_SIZE: usize = 64 << 10;

pub(super) struct Printer {
    layout: Layout,
    decoding: Decoding,
    filter: Option<RecordFilter>,
    skips_errors: bool,
    /// How many more records are wanted. None are, once no one reads the output.
    remaining: u64,
    buffer: Vec<u8>,
    /// How many of the records of the last call are written or skipped.
    pub(super) done: usize,
    /// The indexes of those that were skipped.
    pub(super) skipped: Vec<usize>,
}

impl Printer {
    pub(super) fn new(arguments: &Arguments, config: &Config) -> Result<Self, Failure> {
        let compile = |text| RecordFilter::compile(text, &arguments.options);
        Ok(Self {
            layout: Layout::new(arguments),
            decoding: Decoding::new(&arguments.formats, config)?,
            filter: arguments.filter.as_deref().map(compile).transpose()?,
            skips_errors: arguments.options.skip_errors,
            remaining: arguments.count.unwrap_or(u64::MAX),
            buffer: Vec::new(),
            done: 0,
            skipped: Vec::new(),
        })
    }

    pub(super) fn wants_more(&self) -> bool {
        self.remaining > 0
    }

    /// Blocks until the records are written. Those before one that fails are written too.
    pub(super) fn print<'a>(
        &mut self,
        messages: impl Iterator<Item = MessageRef<'a>>,
    ) -> Result<(), Failure> {
        let mut last = None;
        (self.done, self.skipped) = (0, Vec::new());
        for (index, message) in messages.enumerate() {
            if let Err(RecordError { message: why, is_bad_data }) = self.render(message) {
                let place = format!("{} offset {}", message.topic_partition(), message.offset());
                if !is_bad_data {
                    self.write(last)?;
                    return Err(Failure::running(format_args!("{place}: {why}")));
                }
                if !self.skips_errors {
                    self.write(last)?;
                    let hint = "hint: --skip-errors skips such records";
                    return Err(Failure::running(format_args!("{place}: {why}\n  {hint}")));
                }
                tracing::warn!("skipped {place}: {}", why.lines().next().unwrap_or_default());
                self.skipped.push(index);
            }
            last = Some((index, message));
            if self.buffer.len() >= WRITE_SIZE {
                self.write(last.take())?;
            }
            if !self.wants_more() {
                break;
            }
        }
        self.write(last)
    }

    fn render(&mut self, message: MessageRef<'_>) -> Result<(), RecordError> {
        let record = self.decoding.decode(message)?;
        let Some(filter) = &mut self.filter else {
            self.layout.write(record, &mut self.buffer);
            self.remaining -= 1;
            return Ok(());
        };
        let results = filter.run(record)?;
        results.iter().for_each(|result| {
            self.layout.write(DecodedRecord { value: Some(result), ..record }, &mut self.buffer)
        });
        self.remaining -= u64::from(!results.is_empty());
        Ok(())
    }

    /// Empties the buffer, which ends with the record `last`, given with its index.
    fn write(&mut self, last: Option<(usize, MessageRef<'_>)>) -> Result<(), Failure> {
        match (deliver(&self.buffer)?, last) {
            (true, Some((index, message))) => {
                message.mark_done();
                self.done = index + 1;
            }
            (true, None) => {}
            (false, _) => self.remaining = 0,
        }
        self.buffer.clear();
        Ok(())
    }
}
