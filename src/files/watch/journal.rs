//! The file in which a watcher notes what Kafka has acknowledged.
//!
//! After a line with the version and the topic, each line is a file's version and its name. A later line about
//! a name replaces an earlier one. Losing a line costs a duplicate, never a file.

use std::collections::HashMap;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use crate::files::send::source::FileVersion;

const HEADER: &str = "kajaq-files-sent/1";

/// The file is rewritten when it has this many more lines than twice its names.
const SLACK_LINES: usize = 1000;

pub(super) struct Journal {
    path: PathBuf,
    header: String,
    sent: HashMap<Vec<u8>, FileVersion>,
    file: File,
    lines: usize,
    unwritten: Vec<u8>,
    _lock: File,
}

impl Journal {
    pub fn open(path: &Path, topic: &str) -> io::Result<Self> {
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        let lock = File::create(path.with_added_extension("lock"))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => io::Error::other("another watcher is using it"),
            TryLockError::Error(cause) => cause,
        })?;
        let header = format!("{HEADER} {topic}\n");
        let sent = match fs::read(path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => HashMap::new(),
            bytes => parse(&bytes?, &header)?,
        };
        let (file, lines) = (rewrite(path, &header, &sent)?, sent.len());
        Ok(Self {
            path: path.into(),
            header,
            sent,
            file,
            lines,
            unwritten: Vec::new(),
            _lock: lock,
        })
    }

    pub fn has(&self, name: &[u8], version: FileVersion) -> bool {
        self.sent.get(name) == Some(&version)
    }

    /// Takes effect on disk with the next [`save`](Self::save).
    pub fn note(&mut self, name: &[u8], version: FileVersion) {
        write_line(&mut self.unwritten, name, version);
        self.lines += 1;
        self.sent.insert(name.to_vec(), version);
    }

    pub fn forget(&mut self, name: &[u8]) {
        self.sent.remove(name);
    }

    pub fn retain(&mut self, exists: impl Fn(&[u8]) -> bool) {
        self.sent.retain(|name, _| exists(name));
    }

    pub fn save(&mut self) -> io::Result<()> {
        let unwritten = std::mem::take(&mut self.unwritten);
        if self.lines > 2 * self.sent.len() + SLACK_LINES {
            self.file = rewrite(&self.path, &self.header, &self.sent)?;
            self.lines = self.sent.len();
        } else if !unwritten.is_empty() {
            self.file.write_all(&unwritten)?;
            self.file.sync_data()?;
        }
        Ok(())
    }
}

fn rewrite(path: &Path, header: &str, sent: &HashMap<Vec<u8>, FileVersion>) -> io::Result<File> {
    let mut bytes = header.as_bytes().to_vec();
    sent.iter().for_each(|(name, version)| write_line(&mut bytes, name, *version));
    let temporary = path.with_added_extension("new");
    let mut file = File::create(&temporary)?;
    file.write_all(&bytes)?;
    file.sync_all()?;
    fs::rename(temporary, path)?;
    Ok(file)
}

/// A name that was sent is UTF-8 and has no backslash, so `\n` in it can only be a line feed.
fn write_line(out: &mut Vec<u8>, name: &[u8], version: FileVersion) {
    let FileVersion { size, modified, changed, inode } = version;
    let name = String::from_utf8_lossy(name).replace('\n', "\\n");
    out.extend(format!("{size}:{modified}:{changed}:{inode} {name}\n").into_bytes());
}

fn parse(bytes: &[u8], header: &str) -> io::Result<HashMap<Vec<u8>, FileVersion>> {
    match String::from_utf8_lossy(bytes).strip_prefix(header) {
        Some(lines) => Ok(lines.split_inclusive('\n').filter_map(parse_line).collect()),
        None if bytes.is_empty() => Ok(HashMap::new()),
        None => Err(io::Error::other(format!(
            "it does not begin with {:?}, so it is another topic's, a newer kajaq's, or not a state file",
            header.trim_end()
        ))),
    }
}

/// A crash can tear the last line, which then has no line feed.
fn parse_line(line: &str) -> Option<(Vec<u8>, FileVersion)> {
    let (version, name) = line.strip_suffix('\n')?.split_once(' ')?;
    let mut fields = version.split(':');
    let version = FileVersion {
        size: fields.next()?.parse().ok()?,
        modified: fields.next()?.parse().ok()?,
        changed: fields.next()?.parse().ok()?,
        inode: fields.next()?.parse().ok()?,
    };
    Some((name.replace("\\n", "\n").into_bytes(), version))
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIXTURE: &str = include_str!("../fixtures/sent-v1.txt");
    const TIME: i128 = 1_700_000_000_000_000_000;
    const ENTRIES: [(&str, FileVersion); 2] = [
        (
            "a b/two\nlines.txt",
            FileVersion { size: 5, modified: TIME + 1, changed: TIME + 2, inode: 42 },
        ),
        ("報告.pdf", FileVersion { size: 0, modified: -1, changed: 7, inode: 43 }),
    ];

    fn saved(
        path: &Path,
        entries: impl IntoIterator<Item = (&'static str, FileVersion)>,
    ) -> Journal {
        let mut journal = Journal::open(path, "scans").unwrap();
        entries.into_iter().for_each(|(name, version)| journal.note(name.as_bytes(), version));
        journal.save().unwrap();
        journal
    }

    #[test]
    fn version_1_is_written_as_in_its_fixture_and_read_from_any_torn_copy() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("sent");
        saved(&path, ENTRIES);
        assert_eq!(fs::read_to_string(&path).unwrap(), FIXTURE);
        let header = FIXTURE.split_inclusive('\n').next().unwrap();
        for length in header.len()..=FIXTURE.len() {
            let kept = &FIXTURE.as_bytes()[..length];
            let whole = kept.iter().filter(|byte| **byte == b'\n').count() - 1;
            let expected =
                ENTRIES[..whole].iter().map(|(name, version)| ((*name).into(), *version));
            assert_eq!(parse(kept, header).unwrap(), expected.collect());
        }
    }

    #[test]
    fn it_stays_small_and_serves_one_watcher_of_one_topic() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("sent");
        let journal = saved(&path, ENTRIES.repeat(SLACK_LINES));
        assert_eq!(fs::read(&path).unwrap().len(), FIXTURE.len());
        let error_for = |topic| Journal::open(&path, topic).err().unwrap().to_string();
        assert!(error_for("scans").contains("another watcher"));
        drop(journal);
        assert!(error_for("other").contains("another topic's"));
        assert!(saved(&path, []).has(ENTRIES[0].0.as_bytes(), ENTRIES[0].1));
    }
}
