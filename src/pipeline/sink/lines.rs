//! The `file` and `stdout` outputs: a line per record.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::line::LineFormat;
use super::{Accepted, OpenOptions, Output, Sink, SinkConfig, answered, rolling};
use crate::client::internal::lock;
use crate::pipeline::blocking::blocking;
use crate::pipeline::codec::Formats;
use crate::pipeline::config::Field;
use crate::pipeline::coordinator::Failure;
use crate::pipeline::delivery::Delivery;
use crate::pipeline::error::{BoxFuture, Error, ErrorKind};
use crate::pipeline::processor::OutputRules;
use crate::pipeline::records::Records;

#[derive(Clone)]
struct LinesConfig {
    /// `None` is standard output.
    path: Option<PathBuf>,
    envelope: bool,
}

pub(crate) fn stdout(envelope: bool) -> Arc<dyn SinkConfig> {
    Arc::new(LinesConfig { path: None, envelope })
}

pub(super) fn read_stdout(block: &Field<'_>, _: Delivery) -> Option<Output> {
    block.map(|section| {
        let (envelope, formats) = (section.flag("envelope", false), Formats::read(section, false));
        Some(Output::new(block.site(), LinesConfig { path: None, envelope: envelope? }, formats?))
    })
}

pub(super) fn read_file(block: &Field<'_>, _: Delivery) -> Option<Output> {
    block.map(|section| {
        let envelope = section.flag("envelope", false);
        let (rolling, formats) = (rolling::Keys::read(section), Formats::read(section, false));
        if rolling.directory.is_some() && section.optional("path").is_none() {
            return rolling.finish(envelope?, formats?);
        }
        let field = section.required("path", "results.jsonl")?;
        rolling.refuse_all();
        let config = LinesConfig { path: Some(field.name()?.into()), envelope: envelope? };
        Some(Output::new(field.site(), config, formats?))
    })
}

impl SinkConfig for LinesConfig {
    fn open<'a>(&'a self, _: &'a OpenOptions) -> BoxFuture<'a, Result<Arc<dyn Sink>, Error>> {
        let config = self.clone();
        Box::pin(async {
            let writer = blocking(|| LineWriter::open(config)).await?;
            Ok(Arc::new(Lines(Arc::new(Mutex::new(writer)))) as _)
        })
    }

    fn rules(&self) -> OutputRules {
        OutputRules { single_line: !self.envelope, ..OutputRules::default() }
    }

    fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    fn is_stdout(&self) -> bool {
        self.path.is_none()
    }
}

struct Lines(Arc<Mutex<LineWriter>>);

impl Sink for Lines {
    fn write(&self, records: Records) -> BoxFuture<'_, Result<Accepted, Failure>> {
        let writer = self.0.clone();
        let written = blocking(move || lock(&writer).write(&records).map(|()| records));
        Box::pin(async { Ok((written.await?, answered(Vec::new()))) })
    }

    fn sync(&self) -> BoxFuture<'_, Result<(), Error>> {
        let writer = self.0.clone();
        Box::pin(blocking(move || lock(&writer).sync()))
    }
}

struct LineWriter {
    /// `None` is standard output.
    file: Option<File>,
    name: String,
    format: LineFormat,
    text: Vec<u8>,
}

impl LineWriter {
    fn open(LinesConfig { path, envelope }: LinesConfig) -> Result<Self, Error> {
        let name =
            path.as_ref().map_or("standard output".to_owned(), |it| it.display().to_string());
        let file = path.as_deref().map(open_at_line_start).transpose();
        let file = file.map_err(|error| Error::io(&name, error))?;
        Ok(Self { file, name, format: LineFormat::new(envelope), text: Vec::new() })
    }

    fn write(&mut self, records: &Records) -> Result<(), Error> {
        self.text.clear();
        records.iter().for_each(|record| self.format.write(&record, &mut self.text));
        let written = match &mut self.file {
            Some(file) => file.write_all(&self.text),
            None => io::stdout().write_all(&self.text).and_then(|()| io::stdout().flush()),
        };
        written.map_err(|error| match error.kind() {
            io::ErrorKind::BrokenPipe if self.file.is_none() => {
                Error::new(ErrorKind::OutputClosed, "standard output was closed")
            }
            _ => Error::io(&self.name, error),
        })
    }

    /// Waits until what is written would survive a power cut.
    fn sync(&mut self) -> Result<(), Error> {
        let is_regular = |file: &&File| file.metadata().is_ok_and(|metadata| metadata.is_file());
        let synced = self.file.as_ref().filter(is_regular).map_or(Ok(()), File::sync_data);
        synced.map_err(|error| Error::io(&self.name, error))
    }
}

/// Opens a file for appending. A last line that a crash or a full disk has torn is ended first.
/// Its record was never committed, so it comes again.
fn open_at_line_start(path: &Path) -> io::Result<File> {
    let mut file = File::options().create(true).append(true).open(path)?;
    let metadata = file.metadata()?;
    // A file that may only be written cannot be checked.
    if let Some(Ok(mut reader)) =
        (metadata.is_file() && metadata.len() > 0).then(|| File::open(path))
    {
        let mut last = [0];
        reader.seek(SeekFrom::End(-1))?;
        reader.read_exact(&mut last)?;
        if last != *b"\n" {
            tracing::warn!(
                "{} ends with an incomplete line; continuing on a new one",
                path.display()
            );
            file.write_all(b"\n")?;
        }
    }
    Ok(file)
}
