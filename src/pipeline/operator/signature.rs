//! The settings that give stored state its meaning, hashed so that a commit can carry them.

use sha2::{Digest, Sha256};

/// Of the setting's name, and then of its name and value.
const NAME_BYTES: usize = 2;
const PART_BYTES: usize = 6;

/// Each setting in words, with its hash. They are in order of hash.
#[derive(Clone, Default)]
pub(crate) struct Signature(Vec<(String, [u8; PART_BYTES])>);

impl Signature {
    pub(crate) fn with(mut self, setting: &str, value: &str) -> Self {
        let mut part = [0; PART_BYTES];
        let (name, rest) = part.split_at_mut(NAME_BYTES);
        name.copy_from_slice(&Sha256::digest(setting)[..NAME_BYTES]);
        rest.copy_from_slice(&Sha256::digest(format!("{setting}\0{value}"))[..rest.len()]);
        self.0.push((setting.to_owned(), part));
        self.0.sort_by_key(|(_, part)| *part);
        self
    }

    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        self.0.iter().flat_map(|(_, part)| *part).collect()
    }

    /// Says how this differs from a stored one. An empty one is that of an operator with no state.
    pub(crate) fn changes_since(&self, stored: &[u8]) -> Option<String> {
        if stored.is_empty() || self.to_bytes() == stored {
            return None;
        }
        let old = || stored.chunks(PART_BYTES);
        let is_named =
            |one: &[u8], other: &[u8]| other.starts_with(&one[..one.len().min(NAME_BYTES)]);
        let changed = self.0.iter().filter(|(_, part)| old().all(|it| it != part));
        let mut changes: Vec<_> = changed
            .map(|(setting, part)| match old().any(|it| is_named(it, part)) {
                true => format!("{setting} has changed"),
                false => format!("{setting} is new"),
            })
            .collect();
        changes.sort();
        if old().any(|it| self.0.iter().all(|(_, part)| !is_named(it, part))) {
            changes.push("a field has been removed".to_owned());
        }
        Some(changes.join(", and "))
    }
}
