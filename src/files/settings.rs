//! Properties files that also say what to move, and the client properties that suit files.

use std::path::{Path, PathBuf};

use super::Error;
use crate::client::Config;
use crate::client::internal::read_properties;

/// A file of client properties that may also hold `topic`, `watchdir` and `outdir`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// The client properties.
    pub config: Config,
    /// The value of `topic`.
    pub topic: Option<String>,
    /// The value of `watchdir`.
    pub watch_directory: Option<PathBuf>,
    /// The value of `outdir`.
    pub out_directory: Option<PathBuf>,
}

impl Settings {
    /// Reads the file at `path`, with blocking I/O, and lays its client properties over `config`.
    /// Backslashes in it are literal.
    pub fn load(config: Config, path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let mut settings = Self { config, topic: None, watch_directory: None, out_directory: None };
        let lines = read_properties(path)?;
        for line in &lines {
            settings.apply(&line.name, &line.value).map_err(|error| {
                Error::usage(format_args!("{}: line {}: {error}", path.display(), line.number))
            })?;
        }
        settings.config.follow_credentials(path, &lines);
        Ok(settings)
    }

    fn apply(&mut self, name: &str, value: &str) -> Result<(), String> {
        // Explorer's "Copy as path" adds the quotes.
        let unquoted = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
        let text = || match unquoted.unwrap_or(value) {
            "" => Err(format!("{name} is empty")),
            text => Ok(text),
        };
        match &*name.to_ascii_lowercase() {
            "topic" => self.topic = Some(text()?.into()),
            "watchdir" => self.watch_directory = Some(text()?.into()),
            "outdir" => self.out_directory = Some(text()?.into()),
            other => {
                let is_near = |own: &&str| strsim::levenshtein(own, other) <= 2;
                if let Some(own) = ["topic", "watchdir", "outdir"].into_iter().find(is_near) {
                    return Err(format!("unknown property {name:?}; did you mean {own}?"));
                }
                self.config.apply(name, value).map_err(|error| error.to_string())?;
            }
        }
        Ok(())
    }
}

/// `config` with each of `defaults` that the user has not set.
pub(super) fn with_defaults(config: &Config, defaults: &[(&str, &str)]) -> Result<Config, Error> {
    let mut unset = defaults.iter().filter(|(name, _)| !config.is_set(name));
    Ok(unset.try_fold(config.clone(), |config, (name, value)| config.set(name, value))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn load(bytes: impl AsRef<[u8]>) -> Result<Settings, Error> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        Settings::load(Config::default(), &file)
    }

    #[test]
    fn a_file_from_windows_keeps_its_backslashes() {
        let text = "\u{feff}topic = scans\r\nwatchdir=C:\\new\\temp\\\r\n\
                    outdir=\"\\\\host\\my share\"\r\ngroup.id=x\r\n";
        let wide: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for settings in [load(text).unwrap(), load(wide).unwrap()] {
            assert_eq!(settings.topic.unwrap(), "scans");
            assert_eq!(settings.watch_directory.unwrap().as_os_str(), r"C:\new\temp\");
            assert_eq!(settings.out_directory.unwrap().as_os_str(), r"\\host\my share");
            assert_eq!(settings.config.configured_group_id(), Some("x"));
        }
    }

    #[test]
    fn errors_name_their_line() {
        for (text, expected) in [
            (
                "topic=a\nwatch.dir=b",
                "line 2: unknown property \"watch.dir\"; did you mean watchdir?",
            ),
            ("outdir=", "line 1: outdir is empty"),
            ("\nacks=7", "line 2: acks cannot be"),
        ] {
            let error = load(text).unwrap_err();
            assert!(error.is_usage() && error.to_string().contains(expected), "{error}");
        }
    }
}
