//! Writing records to standard output, and marking them as done only once they are written.

use std::io::{self, IsTerminal};

use kajaq::client::{Config, MessageRef};

use super::Arguments;
use super::decoding::{DecodedRecord, Decoding};
use super::error::RecordError;
use super::filter::RecordFilter;
use super::format::Layout;
use crate::cli::scan::ScanProgress;
use crate::cli::session::deliver;
use crate::cli::{Failure, stdout};

const WRITE_SIZE: usize = 64 << 10;

pub(super) struct Printer {
    layout: Layout,
    decoding: Decoding,
    filter: Option<RecordFilter>,
    /// The only key that is wanted.
    key: Option<String>,
    pub(super) has_seen_key: bool,
    skips_errors: bool,
    /// Whether a record that is skipped is not read again.
    commits: bool,
    pub(super) progress: ScanProgress,
    /// Whether what is written may end up on the screen that has the progress line.
    shares_screen: bool,
    /// How many more records are wanted. None are, once no one reads the output.
    remaining: u64,
    buffer: Vec<u8>,
    /// How many of the records of the last call are written or skipped.
    pub(super) done: usize,
    /// The indexes of those that were skipped.
    pub(super) skipped: Vec<usize>,
}

impl Printer {
    pub(super) fn new(
        arguments: &Arguments,
        config: &Config,
        commits: bool,
    ) -> Result<Self, Failure> {
        let compile = |text| RecordFilter::compile(text, &arguments.options);
        let filter = arguments.filter.as_deref().map(compile).transpose()?;
        let decoding = Decoding::new(&arguments.formats, config)?;
        let reads_value = filter.as_ref().is_none_or(RecordFilter::reads_value);
        Ok(Self {
            layout: Layout::new(arguments),
            decoding: if reads_value { decoding } else { decoding.without_values() },
            filter,
            key: arguments.key.clone(),
            has_seen_key: false,
            commits,
            progress: ScanProgress::new(),
            shares_screen: io::stdout().is_terminal() || stdout::is_pipe() && !arguments.dump,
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
                    let hint = match self.commits {
                        true => {
                            "hint: it is not committed: fix the filter or the format, and run again"
                        }
                        false => "hint: --skip-errors reads on past such records",
                    };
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
        let is_wanted = |record: DecodedRecord<'_>| {
            if self.key.as_ref().is_some_and(|key| record.key != Some(key.as_bytes())) {
                return Ok(false);
            }
            self.has_seen_key = true;
            self.filter.as_mut().map_or(Ok(true), |filter| filter.may_select(record))
        };
        let Some(record) = self.decoding.decode(message, is_wanted)? else { return Ok(()) };
        let mut has_result = false;
        let mut emit = |value: Option<&[u8]>| {
            self.layout.write(DecodedRecord { value, ..record }, &mut self.buffer);
            has_result = true;
        };
        match &mut self.filter {
            Some(filter) => filter.run(record, emit)?,
            None => emit(record.value),
        }
        self.remaining -= u64::from(has_result);
        Ok(())
    }

    /// Empties the buffer, which ends with the record `last`, given with its index.
    fn write(&mut self, last: Option<(usize, MessageRef<'_>)>) -> Result<(), Failure> {
        if self.shares_screen && !self.buffer.is_empty() {
            self.progress.hide();
        }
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
