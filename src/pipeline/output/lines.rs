//! A file or standard output: a line per record.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use crate::jq;
use crate::pipeline::error::{Error, ErrorKind};
use crate::pipeline::format::write_base64;
use crate::pipeline::processor::headers_to_json;
use crate::pipeline::records::{Record, Records};

pub(super) struct LineWriter {
    /// `None` is standard output.
    file: Option<File>,
    name: String,
    envelope: bool,
    text: Vec<u8>,
    headers: Vec<u8>,
}

impl LineWriter {
    pub(super) fn open(path: Option<&Path>, envelope: bool) -> Result<Self, Error> {
        let name = path.map_or("standard output".to_owned(), |path| path.display().to_string());
        let file = path.map(|path| File::options().create(true).append(true).open(path));
        let file = file.transpose().map_err(|error| Error::io(&name, error))?;
        Ok(Self { file, name, envelope, text: Vec::new(), headers: Vec::new() })
    }

    pub(super) fn write(&mut self, records: &Records) -> Result<(), Error> {
        self.text.clear();
        for record in records.iter() {
            match self.envelope {
                true => self.describe(&record),
                false => self.text.extend_from_slice(record.value.unwrap_or_default()),
            }
            self.text.push(b'\n');
        }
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
    pub(super) fn sync(&mut self) -> Result<(), Error> {
        let is_regular = |file: &&File| file.metadata().is_ok_and(|metadata| metadata.is_file());
        let synced = self.file.as_ref().filter(is_regular).map_or(Ok(()), File::sync_data);
        synced.map_err(|error| Error::io(&self.name, error))
    }

    /// Writes all of `record` as one JSON object.
    fn describe(&mut self, record: &Record<'_>) {
        let text = &mut self.text;
        // Writing to a vector cannot fail.
        let _ = write!(text, "{{\"timestamp\":{}", record.timestamp);
        if let Some(partition) = record.partition {
            let _ = write!(text, ",\"partition\":{partition}");
        }
        if let Some(topic) = record.topic {
            write_field("topic", Some(topic.as_bytes()), text);
        }
        write_field("key", record.key, text);
        match headers_to_json(record.headers, &mut self.headers) {
            Ok(()) => {
                text.extend_from_slice(b",\"headers\":");
                text.extend_from_slice(&self.headers);
            }
            Err(_) => text.extend_from_slice(b",\"headers\":null"),
        }
        write_field("value", record.value, text);
        text.push(b'}');
    }
}

fn write_field(name: &str, bytes: Option<&[u8]>, json: &mut Vec<u8>) {
    let text = bytes.map(|bytes| std::str::from_utf8(bytes).map_err(|_| bytes));
    let suffix = if matches!(text, Some(Err(_))) { "_base64" } else { "" };
    let _ = write!(json, ",\"{name}{suffix}\":");
    match text {
        None => json.extend_from_slice(b"null"),
        Some(Ok(text)) => jq::write_string(text, json),
        Some(Err(bytes)) => write_base64(bytes, json),
    }
}
