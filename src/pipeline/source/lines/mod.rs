//! The `file` and `stdin` inputs: a record per line, whose number is its offset.

mod reader;
mod records;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use self::reader::LineReader;
use super::{Context, Input, Source, SourceConfig};
use crate::client::internal::Task;
use crate::pipeline::codec::Formats;
use crate::pipeline::config::{Field, Section};
use crate::pipeline::coordinator::SourceInfo;
use crate::pipeline::delivery::Delivery;
use crate::pipeline::error::{BoxFuture, Error};

/// How long a stop waits for the rest of a line that has begun.
const STOP_TIMEOUT: Duration = Duration::from_millis(500);

/// Files that are read in turn. With none, standard input.
struct LinesConfig(Vec<PathBuf>);

pub(super) fn read_stdin(block: &Field<'_>, _: Delivery) -> Option<Vec<Input>> {
    let formats = block.map(|section| Formats::read(section, false))?;
    Some(vec![Input::new(block.site(), LinesConfig(Vec::new()), formats)])
}

pub(super) fn read_file(block: &Field<'_>, _: Delivery) -> Option<Vec<Input>> {
    let (paths, formats) =
        block.map(|section| paths(section).zip(Formats::read(section, false)))?;
    Some(vec![Input::new(block.site(), LinesConfig(paths), formats)])
}

fn paths(section: &mut Section<'_>) -> Option<Vec<PathBuf>> {
    let field = match (section.optional("path"), section.optional("paths")) {
        (Some(_), Some(paths)) => paths.reject("means the same as `path`", "keep one of the two"),
        (Some(field), None) | (None, Some(field)) => Some(field),
        (None, None) => section.required("path", "records.jsonl"),
    }?;
    let paths: Vec<_> = field.items().iter().map(|path| path.name().map(PathBuf::from)).collect();
    if paths.is_empty() {
        return field.reject("is empty", "name a file");
    }
    paths.into_iter().collect()
}

impl SourceConfig for LinesConfig {
    fn info(&self) -> SourceInfo {
        // A path may also name a pipe, whose writer can be quiet.
        let is_bounded = !self.0.is_empty() && self.0.iter().all(|path| path.is_file());
        SourceInfo { is_bounded, ..SourceInfo::default() }
    }

    fn connect(&self, context: Context) -> BoxFuture<'_, Result<Box<dyn Source>, Error>> {
        Box::pin(async move {
            for path in &self.0 {
                std::fs::metadata(path).map_err(|error| Error::io(path.display(), error))?;
            }
            let reader = Arc::new(LineReader::new(context.memory_limit, context.reporter));
            Ok(Box::new(Lines { paths: self.0.clone(), reader, _stopping: None }) as _)
        })
    }

    fn paths(&self) -> Option<&[PathBuf]> {
        Some(&self.0)
    }
}

struct Lines {
    paths: Vec<PathBuf>,
    reader: Arc<LineReader>,
    _stopping: Option<Task>,
}

impl Source for Lines {
    /// A read cannot be interrupted, so it has a thread of its own, which nothing waits for.
    fn start(&mut self) -> Result<(), Error> {
        let (reader, paths) = (self.reader.clone(), std::mem::take(&mut self.paths));
        let thread = std::thread::Builder::new().name("kajaq-reader".into());
        let spawned = thread.spawn(move || reader.run(&paths));
        spawned.map(drop).map_err(|error| Error::io("cannot start a thread", error))
    }

    fn stop(&mut self) {
        self.reader.stop();
        let reader = self.reader.clone();
        self._stopping = Some(Task::spawn(async move {
            // A slow machine is not a quiet writer, so the wait goes on while bytes arrive.
            let mut seen = None;
            while seen.replace(reader.bytes_read()) != seen {
                tokio::time::sleep(STOP_TIMEOUT).await;
            }
            reader.end();
        }));
    }

    fn buffered(&self) -> usize {
        self.reader.buffered()
    }
}

impl Drop for Lines {
    fn drop(&mut self) {
        self.reader.stop();
    }
}
