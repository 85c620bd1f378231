//! Which windows a record belongs to, and when they close. All times are in milliseconds.

use crate::state::NEVER;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Window {
    /// One group for all time.
    None,
    /// Tumbling if `every` equals `size`, and otherwise hopping.
    Fixed {
        size: i64,
        every: i64,
        grace: i64,
    },
    Session {
        gap: i64,
        grace: i64,
    },
}

impl Window {
    /// The starts of the first and the last fixed window that hold `timestamp` and are open at
    /// `time`, and the step between them. With no window, that is one start of 0.
    #[inline]
    pub(super) fn open_starts(self, timestamp: i64, time: i64) -> (i64, i64, i64) {
        let Self::Fixed { every, .. } = self else { return (0, 0, 1) };
        let first = self.first_ending_after(timestamp.max(self.before_grace(time)));
        (first.max(0), timestamp - timestamp.rem_euclid(every), every)
    }

    /// Whether a record enters no window, when its source partition has reached `time`.
    #[inline]
    pub(super) fn is_late(self, timestamp: i64, time: i64) -> bool {
        match self {
            Self::None => false,
            Self::Fixed { every, .. } => {
                time >= self.closes(timestamp - timestamp.rem_euclid(every))
            }
            Self::Session { .. } => self.before_grace(time) > timestamp,
        }
    }

    /// The time that closes the fixed window with this start, or the session with this last record.
    #[inline]
    pub(super) fn closes(self, bound: i64) -> i64 {
        match self {
            Self::None => NEVER,
            Self::Fixed { size, grace, .. } => bound.saturating_add(size + grace),
            Self::Session { gap, grace } => bound.saturating_add(gap + grace + 1),
        }
    }

    /// The earliest timestamp that a window which is open at `time` can give its result.
    pub(super) fn result_time(self, time: i64) -> i64 {
        match self {
            _ if time == i64::MIN || time == i64::MAX => time,
            Self::None => time,
            Self::Fixed { .. } => self.first_ending_after(self.before_grace(time)),
            Self::Session { gap, .. } => self.before_grace(time).saturating_sub(gap),
        }
    }

    #[inline]
    fn before_grace(self, time: i64) -> i64 {
        match self {
            Self::None => time,
            Self::Fixed { grace, .. } | Self::Session { grace, .. } => time.saturating_sub(grace),
        }
    }

    #[inline]
    fn first_ending_after(self, time: i64) -> i64 {
        let Self::Fixed { size, every, .. } = self else { return 0 };
        let before = time.saturating_sub(size);
        before.saturating_add(every - before.rem_euclid(every))
    }
}

/// Each start that [`Window::open_starts`] spans.
#[inline]
pub(super) fn each_start((first, last, every): (i64, i64, i64)) -> impl Iterator<Item = i64> {
    let starts = std::iter::successors(Some(first), move |start| start.checked_add(every));
    starts.take_while(move |start| *start <= last)
}
