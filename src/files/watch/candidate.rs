//! When a file that has yet to be sent counts as complete.

use std::time::{Duration, Instant};

use super::events::FileEvent;
use crate::files::send::source::FileVersion;

/// Time for a program that has closed a file to rename it, or to open it again.
const AFTER_CLOSE: Duration = Duration::from_millis(200);

/// How long a close is waited for. Some changes, such as `truncate(2)`, are not followed by one.
const WITHOUT_CLOSE: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, Debug)]
pub(super) struct Candidate {
    pub version: FileVersion,
    hint: FileEvent,
    since: Instant,
}

impl Candidate {
    pub fn new(version: FileVersion, hint: FileEvent, now: Instant) -> Self {
        Self { version, hint, since: now }
    }

    pub fn observe(&mut self, version: FileVersion, hint: FileEvent, now: Instant) {
        let hint = match (hint, self.hint) {
            (FileEvent::Touched, _) if version == self.version => return,
            (FileEvent::Touched, FileEvent::Written) => FileEvent::Written,
            _ => hint,
        };
        *self = Self::new(version, hint, now);
    }

    /// Restarts the wait for the file to settle, whatever its last event was.
    pub fn reset(&mut self, now: Instant) {
        *self = Self::new(self.version, FileEvent::Touched, now);
    }

    pub fn is_due(&self, settle: Duration, now: Instant) -> bool {
        let wait = match self.hint {
            FileEvent::Complete => AFTER_CLOSE.min(settle),
            FileEvent::Touched => settle,
            FileEvent::Created if self.version.size > 0 => settle,
            FileEvent::Created | FileEvent::Written => WITHOUT_CLOSE.max(settle),
        };
        now.saturating_duration_since(self.since) >= wait
    }
}

#[cfg(test)]
mod tests {
    use super::FileEvent::*;
    use super::*;

    /// The first whole second at which a file is due, after these sizes and hints a second apart.
    fn due(history: &[(u64, FileEvent)]) -> u64 {
        let start = Instant::now();
        let at = |second| start + Duration::from_secs(second);
        let version = |size| FileVersion { size, modified: 0, changed: 0, inode: 0 };
        let mut candidate = Candidate::new(version(history[0].0), history[0].1, start);
        for (second, (size, hint)) in (1..).zip(&history[1..]) {
            candidate.observe(version(*size), *hint, at(second));
        }
        (0..).find(|second| candidate.is_due(Duration::from_secs(5), at(*second))).unwrap()
    }

    #[test]
    fn a_close_is_waited_for_and_other_files_settle() {
        assert_eq!(due(&[(0, Created), (1, Written), (1, Complete)]), 3);
        assert_eq!(due(&[(0, Created)]), 600);
        assert_eq!(due(&[(1, Written), (2, Touched)]), 601);
        assert_eq!(due(&[(9, Created)]), 5);
        assert_eq!(due(&[(1, Touched), (1, Touched)]), 5);
        assert_eq!(due(&[(1, Touched), (2, Touched)]), 6);
        assert_eq!(due(&[(1, Complete), (2, Touched)]), 6);
    }
}
