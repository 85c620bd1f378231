//! Writing a time, as glibc's `strftime` does in the C locale.

use std::fmt::Write;

use jiff::tz::TimeZoneOffsetInfo;

use super::moment::{MONTHS, Moment, WEEKDAYS, shorthand};
use crate::jq::limits;

/// A time zone at one instant.
pub(super) enum Zone {
    /// UTC, under this name.
    Utc(&'static str),
    Local(TimeZoneOffsetInfo<'static>),
}

impl Zone {
    /// Seconds east of UTC.
    pub(super) fn offset(&self) -> i64 {
        match self {
            Self::Utc(_) => 0,
            Self::Local(info) => info.offset().seconds().into(),
        }
    }

    fn name(&self) -> &str {
        match self {
            Self::Utc(name) => name,
            Self::Local(info) => info.abbreviation(),
        }
    }
}

enum Field<'a> {
    /// The number, its width and its padding.
    Number(i64, usize, char),
    Text(&'a str),
}

pub(super) fn write(format: &str, moment: &Moment, zone: &Zone, text: &mut String) {
    let mut rest = format;
    while let Some(percent) = rest.bytes().position(|byte| byte == b'%') {
        limits::spend(1);
        text.push_str(&rest[..percent]);
        let after = &rest[percent + 1..];
        if after.bytes().next().is_some_and(|next| write_usual(next.into(), moment, zone, text)) {
            rest = &after[1..];
            continue;
        }
        let after_flags = after.trim_start_matches(['_', '-', '0', '^', '#']);
        let after_width = after_flags.trim_start_matches(|digit: char| digit.is_ascii_digit());
        let flags = &after[..after.len() - after_flags.len()];
        let width: usize =
            after_flags[..after_flags.len() - after_width.len()].parse().unwrap_or(0);
        limits::admit(text.len().saturating_add(width));
        let mut characters = after_width.strip_prefix(['E', 'O']).unwrap_or(after_width).chars();
        let conversion = characters.next().unwrap_or_default();
        rest = characters.as_str();
        let start = text.len();
        let mut padding = (width, ' ');
        if let Some(expansion) = shorthand(conversion) {
            write(expansion, moment, zone, text);
        } else if conversion == 'z' {
            let (sign, minutes) =
                (if zone.offset() < 0 { '-' } else { '+' }, zone.offset().abs() / 60);
            // Writing to a string cannot fail.
            let _ = write!(text, "{sign}{:02}{:02}", minutes / 60, minutes % 60);
        } else {
            match field(conversion, moment, zone) {
                Some(Field::Number(number, usual, with)) => {
                    text.push_str(itoa::Buffer::new().format(number));
                    padding = (width.max(usual), with);
                }
                Some(Field::Text(word)) => text.push_str(word),
                None => text.extend(["%", &after[..after.len() - rest.len()]]),
            }
        }
        match flags.chars().rfind(|flag| !matches!(flag, '^' | '#')) {
            Some('-') => padding = (width, ' '),
            Some('_') => padding.1 = ' ',
            Some('0') => padding.1 = '0',
            _ => {}
        }
        if flags.contains('#') && matches!(conversion, 'p' | 'Z') {
            text[start..].make_ascii_lowercase();
        } else if flags.contains('^') || (flags.contains('#') && "aAbBh".contains(conversion)) {
            text[start..].make_ascii_uppercase();
        }
        match padding.0.saturating_sub(text.len() - start) {
            0 => {}
            1 => text.insert(start, padding.1),
            missing => text.insert_str(start, &padding.1.to_string().repeat(missing)),
        }
    }
    text.push_str(rest);
}

/// Writes a number that has no flags or width, and says whether `conversion` is one.
#[inline(always)]
fn write_usual(conversion: char, moment: &Moment, zone: &Zone, text: &mut String) -> bool {
    let digit = |number: i64| char::from(b'0' + (number % 10) as u8);
    match field(conversion, moment, zone) {
        Some(Field::Number(number @ 0..100, 2, padding)) => {
            text.push(if number < 10 { padding } else { digit(number / 10) });
            text.push(digit(number));
        }
        Some(Field::Number(number, 1, _)) => text.push_str(itoa::Buffer::new().format(number)),
        _ => return false,
    }
    true
}

#[inline]
fn field<'a>(conversion: char, moment: &Moment, zone: &'a Zone) -> Option<Field<'a>> {
    let two_digits = |number| Field::Number(number, 2, '0');
    let weekday = || WEEKDAYS[moment.weekday() as usize];
    let month = MONTHS[moment.month as usize];
    let on_the_clock = (moment.hour + 11) % 12 + 1;
    Some(match conversion {
        'a' => Field::Text(&weekday()[..3]),
        'A' => Field::Text(weekday()),
        'b' | 'h' => Field::Text(&month[..3]),
        'B' => Field::Text(month),
        'C' => two_digits(moment.year.div_euclid(100)),
        'd' => two_digits(moment.day),
        'e' => Field::Number(moment.day, 2, ' '),
        'g' => two_digits(moment.iso_week().0.rem_euclid(100)),
        'G' => Field::Number(moment.iso_week().0, 1, '0'),
        'H' => two_digits(moment.hour),
        'I' => two_digits(on_the_clock),
        'j' => Field::Number(moment.day_of_year() + 1, 3, '0'),
        'k' => Field::Number(moment.hour, 2, ' '),
        'l' => Field::Number(on_the_clock, 2, ' '),
        'm' => two_digits(moment.month + 1),
        'M' => two_digits(moment.minute),
        'n' => Field::Text("\n"),
        'p' => Field::Text(if moment.hour < 12 { "AM" } else { "PM" }),
        'P' => Field::Text(if moment.hour < 12 { "am" } else { "pm" }),
        's' => Field::Number(moment.seconds() - zone.offset(), 1, ' '),
        'S' => two_digits(moment.second),
        't' => Field::Text("\t"),
        'u' => Field::Number((moment.weekday() + 6) % 7 + 1, 1, '0'),
        'U' => two_digits((moment.day_of_year() + 7 - moment.weekday()) / 7),
        'V' => two_digits(moment.iso_week().1),
        'w' => Field::Number(moment.weekday(), 1, '0'),
        'W' => two_digits((moment.day_of_year() + 7 - (moment.weekday() + 6) % 7) / 7),
        'y' => two_digits(moment.year.rem_euclid(100)),
        'Y' => Field::Number(moment.year, 1, '0'),
        'Z' => Field::Text(zone.name()),
        '%' => Field::Text("%"),
        _ => return None,
    })
}
