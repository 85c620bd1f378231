//! What is wrong with a configuration, and where.

use std::fmt;

/// A place in a configuration's text. Both numbers count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    pub(crate) line: usize,
    pub(crate) column: usize,
}

impl Place {
    pub(crate) const START: Self = Self { line: 1, column: 1 };
}

/// One error in a configuration, or one remark on it.
///
/// It quotes no secret, so it is safe to log.
#[derive(Clone, Debug)]
pub struct Diagnostic {
    pub(crate) file: Option<String>,
    pub(crate) place: Option<Place>,
    pub(crate) message: String,
    pub(crate) excerpt: Option<Box<str>>,
    pub(crate) hint: Option<String>,
    pub(crate) is_warning: bool,
}

impl Diagnostic {
    pub(crate) fn new(place: impl Into<Option<Place>>, message: impl Into<String>) -> Self {
        let (place, message) = (place.into(), message.into());
        Self { file: None, place, message, excerpt: None, hint: None, is_warning: false }
    }

    pub(crate) fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// The line, counting from 1, if the configuration came from text.
    pub fn line(&self) -> Option<usize> {
        self.place.map(|place| place.line)
    }

    /// The column in characters, counting from 1, if the configuration came from text.
    pub fn column(&self) -> Option<usize> {
        self.place.map(|place| place.column)
    }

    /// What is wrong.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// Whether this is a remark on something that probably does not do what was meant.
    pub fn is_warning(&self) -> bool {
        self.is_warning
    }

    /// What to do about it.
    pub fn hint(&self) -> Option<&str> {
        self.hint.as_deref()
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.place) {
            (Some(file), Some(Place { line, column })) => {
                write!(formatter, "{file}:{line}:{column}: ")?;
            }
            (Some(file), None) => write!(formatter, "{file}: ")?,
            (None, Some(Place { line, column })) => {
                write!(formatter, "line {line}, column {column}: ")?;
            }
            (None, None) => {}
        }
        formatter.write_str(&self.message)?;
        for line in self.excerpt.iter().flat_map(|excerpt| excerpt.lines()) {
            write!(formatter, "\n  | {line}")?;
        }
        match &self.hint {
            Some(hint) => write!(formatter, "\n  hint: {hint}"),
            None => Ok(()),
        }
    }
}

/// Every error that keeps a configuration from running.
#[derive(Clone, Debug)]
pub struct ConfigError {
    pub(crate) errors: Vec<Diagnostic>,
}

impl ConfigError {
    pub(crate) fn one(error: Diagnostic) -> Self {
        Self { errors: vec![error] }
    }

    /// The errors, in the order of the text. There is at least one.
    pub fn mistakes(&self) -> &[Diagnostic] {
        &self.errors
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, error) in self.errors.iter().enumerate() {
            write!(formatter, "{}{error}", if index == 0 { "" } else { "\n" })?;
        }
        Ok(())
    }
}

impl std::error::Error for ConfigError {}

/// Where a setting was made: in a file, or in code.
#[derive(Clone, Default, PartialEq, Eq)]
pub(crate) struct Site {
    place: Option<Place>,
    /// The path of keys, or another name for messages.
    name: String,
}

impl Site {
    pub(crate) fn new(place: impl Into<Option<Place>>, name: &str) -> Self {
        Self { place: place.into(), name: name.to_owned() }
    }

    pub(crate) fn describe(&self, problem: &str) -> Diagnostic {
        match self.name.as_str() {
            "" => Diagnostic::new(self.place, problem),
            name => Diagnostic::new(self.place, format!("{name}: {problem}")),
        }
    }
}
