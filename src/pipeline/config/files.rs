//! Values that come from other files: filters and secrets.

use std::io::{self, Read};
use std::path::Path;

use super::diagnostic::Diagnostic;
use super::reader::{Field, Purpose, Section};
use super::variables::NO_SECRET;
use super::yaml;

/// The text of a file that people write, such as a configuration.
pub(crate) fn read_text(path: &Path) -> io::Result<Result<String, Diagnostic>> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(yaml::MAX_SIZE as u64 + 1).read_to_end(&mut bytes)?;
    Ok(yaml::decode(&bytes))
}

/// A secret, and the key that gives it.
pub(crate) struct SecretField<'a> {
    pub(crate) field: Field<'a>,
    /// `None` after an error.
    pub(crate) text: Option<String>,
}

impl<'a> Field<'a> {
    /// The path that this names, and the text of that file.
    pub(crate) fn file(&self) -> Option<(String, String)> {
        let path = self.name()?;
        let text = self.contents(&path, read_text(path.as_ref()))?;
        // As a filter it would pass every record, and a file that is being replaced looks so.
        if text.trim().is_empty() {
            return self.reject(format!("{path} is empty"), "write to it, or remove this key");
        }
        Some((path, text))
    }

    /// The text of the file that this names, less the line break at its end.
    pub(crate) fn secret_file(&self) -> Option<String> {
        let path = self.name()?;
        match (self.reader.purpose, read_text(path.as_ref())) {
            (Purpose::Lint | Purpose::Test, Err(error)) => {
                self.note(&format!("not checked, since {path} cannot be read: {error}"));
                Some(NO_SECRET.to_owned())
            }
            (_, read) => match self.contents(&path, read)?.trim_end_matches('\n') {
                "" => self.reject(format!("{path} is empty"), "put the secret in it"),
                secret => {
                    if secret.trim() != secret {
                        self.warn(
                            format!("the secret in {path} starts or ends with white space"),
                            "remove it, unless it is part of the secret",
                        );
                    }
                    Some(secret.to_owned())
                }
            },
        }
    }

    fn contents(&self, path: &str, read: io::Result<Result<String, Diagnostic>>) -> Option<String> {
        match read {
            Ok(Ok(text)) => Some(text),
            Ok(Err(error)) => {
                let line = error.line().map(|line| format!(" on line {line}")).unwrap_or_default();
                self.reject(
                    format!("cannot read {path}: {}{line}", error.message),
                    "save at most 4 MiB of text, as UTF-8",
                )
            }
            Err(error) => self.reject(
                format!("cannot read {path}: {error}"),
                "a relative path starts at the working directory",
            ),
        }
    }
}

impl<'a> Section<'a> {
    /// The secret under `key`, or in the file that `file_key` names.
    pub(crate) fn secret(
        &mut self,
        key: &'static str,
        file_key: &'static str,
    ) -> Option<SecretField<'a>> {
        let (text, field) = match (self.optional(key), self.optional(file_key)) {
            (Some(_), Some(file)) => {
                (file.reject(format!("contradicts `{key}`"), "keep one of the two"), file)
            }
            (None, Some(file)) => (file.secret_file(), file),
            (Some(field), None) => (field.text(), field),
            (None, None) => return None,
        };
        Some(SecretField { field, text })
    }
}
