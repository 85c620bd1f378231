//! The Gregorian calendar, for any year.
//!
//! jiff covers the years -9999 to 9999, while C's `struct tm` and Avro's timestamps go far beyond.
//! Dates and weekdays repeat every 400 years, so whole cycles are set aside and jiff does the rest.

use jiff::Timestamp;
use jiff::tz::Offset;

pub(crate) const SECONDS_PER_DAY: i64 = 86_400;
const YEARS_PER_CYCLE: i64 = 400;
const DAYS_PER_CYCLE: i64 = 146_097;
/// To the start of 1970.
const DAYS_FROM_MARCH_OF_YEAR_0: i64 = 719_468;

/// The year, month and day, the last two from 1, at a number of days since 1970.
pub(crate) fn date_from_days(days: i64) -> (i64, i64, i64) {
    let (cycles, days) = (days.div_euclid(DAYS_PER_CYCLE), days.rem_euclid(DAYS_PER_CYCLE));
    let midnight = Timestamp::from_second(days * SECONDS_PER_DAY).expect("one cycle is in range");
    let date = Offset::UTC.to_datetime(midnight).date();
    (i64::from(date.year()) + cycles * YEARS_PER_CYCLE, date.month().into(), date.day().into())
}

/// Days since 1970. The month and day count from 1, and may overflow into the next year or month.
pub(crate) fn days_from_date(year: i64, month: i64, day: i64) -> i64 {
    // Years that start in March have their leap day last, and months that repeat every 153 days.
    let (year, month) = (year + (month - 3).div_euclid(12), (month - 3).rem_euclid(12));
    let (cycles, year) = (year.div_euclid(YEARS_PER_CYCLE), year.rem_euclid(YEARS_PER_CYCLE));
    let in_cycle = year * 365 + year / 4 - year / 100 + (month * 153 + 2) / 5;
    cycles * DAYS_PER_CYCLE + in_cycle + day - 1 - DAYS_FROM_MARCH_OF_YEAR_0
}

/// The instant at `seconds` since 1970, or else the same date and time in the outermost cycle that
/// jiff covers, where a time zone has the same offset.
pub(super) fn timestamp_in_range(seconds: i64) -> Timestamp {
    const CYCLE: i64 = DAYS_PER_CYCLE * SECONDS_PER_DAY;
    Timestamp::from_second(seconds).unwrap_or_else(|_| {
        let cycle = if seconds < 0 { -29 } else { 19 };
        Timestamp::from_second(cycle * CYCLE + seconds.rem_euclid(CYCLE))
            .expect("the cycles that start in -9630 and 9570 are in range")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The dates are those of GNU `date -u -d @SECONDS`.
    #[test]
    fn dates_inside_and_outside_the_range_of_jiff() {
        for (days, date) in [
            (0, (1970, 1, 1)),
            (-1, (1969, 12, 31)),
            (11_016, (2000, 2, 29)),
            (47_541, (2100, 3, 1)),
            (-719_529, (-1, 12, 31)),
            (2_932_897, (10_000, 1, 1)),
            (2_147_483_647, (5_881_580, 7, 11)),
            (-2_147_483_648, (-5_877_641, 6, 23)),
        ] {
            assert_eq!(date_from_days(days), date);
            assert_eq!(days_from_date(date.0, date.1, date.2), days);
        }
    }

    #[test]
    fn every_day_of_a_cycle_has_the_date_that_jiff_gives_it() {
        for days in 0..DAYS_PER_CYCLE {
            let (year, month, day) = date_from_days(days);
            assert_eq!(days_from_date(year, month, day), days);
        }
    }

    #[test]
    fn every_instant_has_one_in_range_with_the_same_time_and_weekday() {
        const WEEK: i64 = 7 * SECONDS_PER_DAY;
        let cycle = DAYS_PER_CYCLE * SECONDS_PER_DAY;
        for seconds in [i64::MIN, -100 * cycle, -1, 100 * cycle - 1, i64::MAX] {
            let moved = timestamp_in_range(seconds).as_second();
            assert_eq!(moved.rem_euclid(WEEK), seconds.rem_euclid(WEEK));
        }
    }
}
