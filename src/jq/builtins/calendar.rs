//! Dates in the Gregorian calendar, held as C's `struct tm` holds them.

pub(super) const DAY: i64 = 86_400;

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
        let (days, time) = (seconds.div_euclid(DAY), seconds.rem_euclid(DAY));
        // 400 years have 146,097 days, so this is at most one year out.
        let estimate = 1970 + (days * 400).div_euclid(146_097);
        let year = (estimate - 1..=estimate + 1).rfind(|&year| first_day(year, 0) <= days)?;
        i32::try_from(year - 1900).ok()?;
        let estimate = (days - first_day(year, 0)) / 31;
        let month = (estimate..=estimate + 1).rfind(|&month| first_day(year, month) <= days)?;
        let day = days - first_day(year, month) + 1;
        Some(Self {
            year,
            month,
            day,
            hour: time / 3600,
            minute: time / 60 % 60,
            second: time % 60,
        })
    }

    pub(super) fn days(&self) -> i64 {
        first_day(self.year, self.month) + self.day - 1
    }

    pub(super) fn seconds(&self) -> i64 {
        self.days() * DAY + self.hour * 3600 + self.minute * 60 + self.second
    }

    /// From 0, for Sunday.
    pub(super) fn weekday(&self) -> i64 {
        (self.days() + 4).rem_euclid(7)
    }

    /// From 0.
    pub(super) fn day_of_year(&self) -> i64 {
        self.days() - first_day(self.year, 0)
    }

    /// The year and the week by ISO 8601, in which a week belongs to the year of its Thursday.
    pub(super) fn iso_week(&self) -> (i64, i64) {
        let thursday = self.days() + 3 - (self.weekday() + 6) % 7;
        let year = (self.year - 1..=self.year + 1).rfind(|&year| first_day(year, 0) <= thursday);
        let year = year.unwrap_or(self.year);
        (year, (thursday - first_day(year, 0)) / 7 + 1)
    }
}

/// Days from 1970 to the first of a month.
fn first_day(year: i64, month: i64) -> i64 {
    // With years that start in March, the leap day comes last.
    let months = year * 12 + month - 2;
    let (year, month) = (months.div_euclid(12), months.rem_euclid(12));
    let leap_days = year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
    year * 365 + leap_days + (153 * month + 2) / 5 - 719_468
}
