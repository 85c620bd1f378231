//! The open files of one output. Every call blocks, and can be repeated after an outage.

use std::cell::RefCell;
use std::io::{self, ErrorKind};
use std::sync::Arc;
use std::time::Instant;

use kajaq_protocol::compression::Compressor;

use super::Settings;
use super::staging::{Directory, StagedFile, Trouble};
use crate::pipeline::error::BadData;
use crate::pipeline::records::Records;
use crate::pipeline::sink::line::LineFormat;
use crate::pipeline::sink::{Rejections, address};

/// Each takes two file descriptors and a buffer.
const MAX_OPEN: usize = 100;
/// Lines are compressed in pieces of this size, each a gzip member or a zstd frame of its own.
const PIECE_BYTES: usize = 256 << 10;

thread_local! {
    static COMPRESSOR: RefCell<Compressor> = RefCell::default();
}

pub(super) struct Writer {
    settings: Arc<Settings>,
    disk: Disk,
    /// By name.
    files: foldhash::HashMap<String, OpenFile>,
    format: LineFormat,
    line: Vec<u8>,
    /// Sets this writer's files apart from those of others.
    id: u64,
    files_created: u64,
    lines_written: u64,
}

struct Disk {
    settings: Arc<Settings>,
    directory: Directory,
    compressed: Vec<u8>,
}

struct OpenFile {
    staged: StagedFile,
    /// Lines that are not in `staged` yet.
    piece: Vec<u8>,
    /// Before compression.
    size: u64,
    created: Instant,
    /// The writer's count of lines when this had its last one.
    last_line: u64,
}

/// Records, and how far they are written.
pub(super) struct Write {
    pub(super) records: Records,
    pub(super) next: usize,
    pub(super) rejections: Rejections,
}

impl Writer {
    pub(super) fn open(settings: Arc<Settings>) -> io::Result<Self> {
        let directory = Directory::open(&settings.directory)?;
        Ok(Self {
            disk: Disk { settings: settings.clone(), directory, compressed: Vec::new() },
            files: Default::default(),
            format: LineFormat::new(settings.envelope),
            line: Vec::new(),
            id: getrandom::u64().unwrap_or_else(|_| fastrand::u64(..)),
            files_created: 0,
            lines_written: 0,
            settings,
        })
    }

    pub(super) fn write(&mut self, write: &mut Write) -> Result<(), Trouble> {
        while write.next < write.records.len() {
            let (name, record) = address::split(write.records.get(write.next));
            self.line.clear();
            self.format.write(&record, &mut self.line);
            if let Err(why) = self.write_line(name)? {
                write.rejections.push((write.next, why));
            }
            write.next += 1;
        }
        Ok(())
    }

    fn write_line(&mut self, name: &str) -> Result<Result<(), BadData>, Trouble> {
        let length = self.line.len() as u64;
        loop {
            match self.files.get_mut(name) {
                Some(file) if file.size == 0 || file.size + length <= self.settings.max_size => {
                    if file.piece.len() >= PIECE_BYTES {
                        self.disk.flush(file)?;
                    }
                    file.piece.extend_from_slice(&self.line);
                    self.lines_written += 1;
                    (file.size, file.last_line) = (file.size + length, self.lines_written);
                    return Ok(Ok(()));
                }
                Some(_) => self.publish(name)?,
                None => {
                    if let Err(why) = self.create(name)? {
                        return Ok(Err(why));
                    }
                }
            }
        }
    }

    fn create(&mut self, name: &str) -> Result<Result<(), BadData>, Trouble> {
        self.files_created += 1;
        let time = jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%3fZ");
        let id = format!("{time}-{:012x}-{:06}", self.id >> 16, self.files_created);
        let stem = if name.is_empty() { "part" } else { name };
        let path = format!("{stem}-{id}.{}", self.settings.extension);
        match self.disk.directory.make_way(&path) {
            Err(error) if is_fault_of_name(&error) => {
                return Ok(Err(BadData::new(format_args!("{name:?} cannot name a file: {error}"))));
            }
            made => made?,
        }
        if self.files.len() >= MAX_OPEN
            && let Some((idle, _)) = self.files.iter().min_by_key(|(_, file)| file.last_line)
        {
            self.publish(&idle.clone())?;
        }
        let (staged, created) = (self.disk.directory.create(id, path)?, Instant::now());
        let file = OpenFile { staged, piece: Vec::new(), size: 0, created, last_line: 0 };
        self.files.insert(name.to_owned(), file);
        Ok(Ok(()))
    }

    fn publish(&mut self, name: &str) -> Result<(), Trouble> {
        if let Some(file) = self.files.get_mut(name) {
            self.disk.flush(file)?;
            self.disk.directory.publish(&mut file.staged)?;
        }
        self.files.remove(name);
        Ok(())
    }

    /// Publishes the files that have reached `max_age`, or with `is_closing` all.
    pub(super) fn publish_due(&mut self, is_closing: bool) -> Result<(), Trouble> {
        let is_due =
            |file: &OpenFile| is_closing || file.created.elapsed() >= self.settings.max_age;
        let due = self.files.iter().filter(|(_, file)| is_due(file)).map(|(name, _)| name.clone());
        Vec::from_iter(due).iter().try_for_each(|name| self.publish(name))
    }

    pub(super) fn sync(&mut self) -> Result<(), Trouble> {
        self.files.values_mut().try_for_each(|file| {
            self.disk.flush(file)?;
            self.disk.directory.sync(&mut file.staged)
        })
    }

    pub(super) fn recover(&self) -> Result<(), Trouble> {
        self.disk.directory.recover()
    }
}

impl Disk {
    fn flush(&mut self, file: &mut OpenFile) -> io::Result<()> {
        if file.piece.is_empty() {
            return Ok(());
        }
        self.compressed.clear();
        let compressing = COMPRESSOR.with_borrow_mut(|compressor| {
            compressor.compress(self.settings.codec, &file.piece, &mut self.compressed)
        });
        compressing.map_err(io::Error::other)?;
        file.staged.append(&self.compressed)?;
        file.piece.clear();
        file.piece.shrink_to(2 * PIECE_BYTES);
        Ok(())
    }
}

/// A file is in the way, or a link leads out of the directory, which only cap-std objects to.
fn is_fault_of_name(error: &io::Error) -> bool {
    match error.kind() {
        ErrorKind::AlreadyExists | ErrorKind::NotADirectory | ErrorKind::InvalidFilename => true,
        ErrorKind::PermissionDenied => error.raw_os_error().is_none(),
        _ => false,
    }
}
