//! Dates and times as C's `struct tm` holds them.

use crate::jq::calendar::{SECONDS_PER_DAY, date_from_days, days_from_date};

pub(super) const WEEKDAYS: [&str; 7] =
    ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];

pub(super) const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

/// The conversions of `strftime` and `strptime` that stand for several others.
pub(super) fn shorthand(conversion: char) -> Option<&'static str> {
    Some(match conversion {
        'c' => "%a %b %e %H:%M:%S %Y",
        'D' | 'x' => "%m/%d/%y",
        'F' => "%Y-%m-%d",
        'r' => "%I:%M:%S %p",
        'R' => "%H:%M",
        'T' | 'X' => "%H:%M:%S",
        _ => return None,
    })
}

/// A date and time whose fields may be out of range, as in the 32nd of a month.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Moment {
    pub(super) year: i64,
    /// From 0.
    pub(super) month: i64,
    /// From 1.
    pub(super) day: i64,
    pub(super) hour: i64,
    pub(super) minute: i64,
    pub(super) second: i64,
}

impl Moment {
    /// None if the year does not fit C's `int`.
    pub(super) fn from_seconds(seconds: i64) -> Option<Self> {
        let (days, time) =
            (seconds.div_euclid(SECONDS_PER_DAY), seconds.rem_euclid(SECONDS_PER_DAY));
        let (year, month, day) = date_from_days(days);
        i32::try_from(year - 1900).ok()?;
        Some(Self {
            year,
            month: month - 1,
            day,
            hour: time / 3600,
            minute: time / 60 % 60,
            second: time % 60,
        })
    }

    pub(super) fn days(&self) -> i64 {
        days_from_date(self.year, self.month + 1, self.day)
    }

    pub(super) fn seconds(&self) -> i64 {
        self.days() * SECONDS_PER_DAY + self.hour * 3600 + self.minute * 60 + self.second
    }

    /// From 0, for Sunday.
    pub(super) fn weekday(&self) -> i64 {
        (self.days() + 4).rem_euclid(7)
    }

    /// From 0.
    pub(super) fn day_of_year(&self) -> i64 {
        self.days() - days_from_date(self.year, 1, 1)
    }

    /// The year and the week by ISO 8601, in which a week belongs to the year of its Thursday.
    pub(super) fn iso_week(&self) -> (i64, i64) {
        let thursday = self.days() + 3 - (self.weekday() + 6) % 7;
        let (year, ..) = date_from_days(thursday);
        (year, (thursday - days_from_date(year, 1, 1)) / 7 + 1)
    }
}
