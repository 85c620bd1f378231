//! Counts of days or of fractions of a second, as ISO 8601 text in the Gregorian calendar.

use crate::jq::calendar::{SECONDS_PER_DAY, date_from_days, days_from_date};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Temporal {
    pub(crate) clock: Clock,
    /// The decimal places of a second in one unit.
    pub(crate) digits: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Clock {
    Date,
    TimeOfDay,
    /// Debezium's times. In MySQL they may be negative, or longer than a day.
    Span,
    Utc,
    /// A date and time in no particular zone.
    Local,
}

impl Temporal {
    /// The type with this name in Avro, or else this one in Kafka Connect. Either may be empty.
    pub(crate) fn named([logical, connect]: [&str; 2], is_long: bool) -> Option<Self> {
        let time = if connect.starts_with("io.debezium.") { Clock::Span } else { Clock::TimeOfDay };
        let connect = (connect.strip_prefix("io.debezium.time."))
            .or(connect.strip_prefix("org.apache.kafka.connect.data."));
        let of = |name: &str| {
            let (clock, digits) = match (name, is_long) {
                ("date" | "Date", false) => (Clock::Date, 0),
                ("time-millis" | "Time", false) => (time, 3),
                ("time-micros" | "MicroTime", true) => (time, 6),
                ("NanoTime", true) => (time, 9),
                ("timestamp-millis", true) => (Clock::Utc, 3),
                ("timestamp-micros", true) => (Clock::Utc, 6),
                ("timestamp-nanos", true) => (Clock::Utc, 9),
                ("local-timestamp-millis" | "Timestamp", true) => (Clock::Local, 3),
                ("local-timestamp-micros" | "MicroTimestamp", true) => (Clock::Local, 6),
                ("local-timestamp-nanos" | "NanoTimestamp", true) => (Clock::Local, 9),
                _ => return None,
            };
            Some(Self { clock, digits })
        };
        of(logical).or_else(|| of(connect?))
    }

    /// Appends `count` as a JSON string. Every count has a text, and every text of a type has
    /// the same number of places, so that they sort.
    pub(crate) fn write(self, count: i64, json: &mut Vec<u8>) {
        let per_second = 10_i64.pow(self.digits);
        json.push(b'"');
        match self.clock {
            Clock::Date => write_date(count, json),
            Clock::TimeOfDay | Clock::Span => {
                json.extend((count < 0).then_some(b'-'));
                let (count, per_second) = (count.unsigned_abs(), per_second as u64);
                self.write_time(count / per_second, count % per_second, json);
            }
            Clock::Utc | Clock::Local => {
                let fraction = count.rem_euclid(per_second) as u64;
                self.write_instant(count.div_euclid(per_second), fraction, json);
            }
        }
        json.push(b'"');
    }

    /// Appends a date and a time, without quotes.
    #[inline]
    pub(crate) fn write_instant(self, seconds: i64, fraction: u64, json: &mut Vec<u8>) {
        write_date(seconds.div_euclid(SECONDS_PER_DAY), json);
        json.push(b'T');
        self.write_time(seconds.rem_euclid(SECONDS_PER_DAY) as u64, fraction, json);
        json.extend((self.clock == Clock::Utc).then_some(b'Z'));
    }

    fn write_time(self, seconds: u64, fraction: u64, json: &mut Vec<u8>) {
        write_padded(seconds / 3600, 2, json);
        let ([a, b], [c, d]) = (pair(seconds / 60 % 60), pair(seconds % 60));
        json.extend_from_slice(&[b':', a, b, b':', c, d]);
        if self.digits > 0 {
            json.push(b'.');
            write_padded(fraction, self.digits as usize, json);
        }
    }

    /// Whether the type has such a value. A time of day is less than 24 hours.
    pub(crate) fn holds(self, count: i64) -> bool {
        let day = SECONDS_PER_DAY * 10_i64.pow(self.digits);
        self.clock != Clock::TimeOfDay || (0..day).contains(&count)
    }

    /// The count that `text` stands for, if it is exact.
    pub(crate) fn parse(self, text: &str) -> Option<i64> {
        self.parse_wide(text)?.try_into().ok()
    }

    /// As [`parse`](Self::parse), for a count of any size.
    pub(crate) fn parse_wide(self, text: &str) -> Option<i128> {
        Some(match self.clock {
            Clock::Date => parse_date(text)?,
            Clock::TimeOfDay | Clock::Span => match text.strip_prefix('-') {
                Some(span) => -self.parse_time(span, i128::MAX)?,
                None => self.parse_time(text, i128::MAX)?,
            },
            Clock::Utc | Clock::Local => {
                let (date, time) = text.split_once(['T', 't', ' '])?;
                let (time, offset) = match self.clock {
                    Clock::Utc => split_zone(time)?,
                    _ => (time, 0),
                };
                let seconds = parse_date(date)? * i128::from(SECONDS_PER_DAY) - offset;
                seconds * 10_i128.pow(self.digits) + self.parse_time(time, 23)?
            }
        })
    }

    fn parse_time(self, text: &str, most_hours: i128) -> Option<i128> {
        let (whole, fraction) = text.split_once('.').unwrap_or((text, "0"));
        let (hours, rest) = whole.split_once(':')?;
        let (minutes, seconds) = rest.split_once(':')?;
        let seconds =
            number(hours, most_hours)? * 3600 + number(minutes, 59)? * 60 + number(seconds, 59)?;
        let significant = fraction.trim_end_matches('0');
        let spare = self.digits.checked_sub(significant.len().try_into().ok()?)?;
        let fraction = if significant.is_empty() { 0 } else { number(significant, i128::MAX)? };
        Some(seconds * 10_i128.pow(self.digits) + fraction * 10_i128.pow(spare))
    }

    /// What a text of this type looks like.
    pub(crate) fn example(self) -> String {
        let mut json = Vec::new();
        self.write(0, &mut json);
        String::from_utf8_lossy(&json).into_owned()
    }
}

fn write_date(days: i64, json: &mut Vec<u8>) {
    let (year, month, day) = date_from_days(days);
    if !(0..=9999).contains(&year) {
        json.push(if year < 0 { b'-' } else { b'+' });
    }
    write_padded(year.unsigned_abs(), 4, json);
    let ([a, b], [c, d]) = (pair(month as u64), pair(day as u64));
    json.extend_from_slice(&[b'-', a, b, b'-', c, d]);
}

fn parse_date(text: &str) -> Option<i128> {
    let (rest, day) = text.rsplit_once('-')?;
    let (year, month) = rest.rsplit_once('-')?;
    let magnitude = year.strip_prefix(['+', '-']).unwrap_or(year);
    let magnitude = number(magnitude, 1 << 40).filter(|_| magnitude.len() >= 4)? as i64;
    let year = if year.starts_with('-') { -magnitude } else { magnitude };
    let (month, day) = (number(month, 12)? as i64, number(day, 31)? as i64);
    let days = days_from_date(year, month, day);
    (date_from_days(days) == (year, month, day)).then_some(days.into())
}

/// The time before the zone, and the zone's distance from UTC in seconds.
fn split_zone(text: &str) -> Option<(&str, i128)> {
    if let Some(time) = text.strip_suffix(['Z', 'z']) {
        return Some((time, 0));
    }
    let (time, zone) = text.split_at(text.rfind(['+', '-'])?);
    let (hours, minutes) = zone[1..].split_once(':')?;
    let offset = number(hours, 23)? * 3600 + number(minutes, 59)? * 60;
    Some((time, if zone.starts_with('-') { -offset } else { offset }))
}

fn number(text: &str, most: i128) -> Option<i128> {
    let is_plain = text.len() <= 18 && text.bytes().all(|byte| byte.is_ascii_digit());
    text.parse().ok().filter(|number| is_plain && *number <= most)
}

fn pair(number: u64) -> [u8; 2] {
    [b'0' + (number / 10) as u8, b'0' + (number % 10) as u8]
}

fn write_padded(number: u64, width: usize, json: &mut Vec<u8>) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number);
    json.extend(std::iter::repeat_n(b'0', width.saturating_sub(digits.len())));
    json.extend_from_slice(digits.as_bytes());
}
