//! Builtins on dates and times.

use std::sync::LazyLock;
use std::time::SystemTime;

use jiff::tz::TimeZone;

use super::moment::Moment;
use super::strftime::{self, Zone};
use super::strings::text_of;
use super::strptime::Reading;
use super::{Native, define};
use crate::jq::value::{Array, Kind, Number, Outcome, Stop, Value};
use crate::jq::{calendar, limits};

pub(super) static NATIVES: &[Native] = &[
    define("now", 0, |_, _| {
        Ok((SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as f64 / 1e6).into())
    }),
    define("gmtime", 0, |input, _| break_down(&input, utc, "gmtime")),
    define("localtime", 0, |input, _| break_down(&input, local, "localtime")),
    define("mktime", 0, |input, _| {
        if input.kind() != Kind::Array {
            return Err(Stop::message("mktime requires array inputs"));
        }
        let moment = moment_of(&input)
            .ok_or_else(|| Stop::message("mktime requires parsed datetime inputs"))?;
        Ok(Value::Integer(moment.seconds()))
    }),
    define("strftime", 1, |input, format| write(&input, &format[0], utc, "strftime")),
    define("strflocaltime", 1, |input, format| write(&input, &format[0], local, "strflocaltime")),
    define("strptime", 1, |input, format| {
        let reading = read(&input, text_of(&format[0], NOT_STRINGS)?)?;
        // These are jq's marks for fields that the text did not settle.
        let (weekday, day_of_year) =
            (reading.weekday.unwrap_or(8), reading.day_of_year.unwrap_or(367));
        let mut fields = fields(&reading.moment, 0.0, weekday, day_of_year);
        if !reading.rest.is_empty() {
            fields.push(reading.rest.into());
        }
        Ok(Value::Array(fields))
    }),
    define("fromdate", 0, |input, _| match input.as_str().and_then(read_rfc_3339) {
        Some(seconds) => Ok(seconds),
        None => Ok(Value::Integer(read(&input, "%Y-%m-%dT%H:%M:%SZ")?.moment.seconds())),
    }),
];

const NOT_STRINGS: &str = "strptime/1 requires string inputs and arguments";

/// The zone that holds at a number of seconds since 1970.
type Zones = fn(i64) -> Zone;

fn utc(_: i64) -> Zone {
    Zone::Utc("GMT")
}

fn local(seconds: i64) -> Zone {
    static LOCAL: LazyLock<Option<TimeZone>> = LazyLock::new(|| TimeZone::try_system().ok());
    match &*LOCAL {
        Some(zone) => Zone::Local(zone.to_offset_info(calendar::timestamp_in_range(seconds))),
        None => Zone::Utc("UTC"),
    }
}

fn moment_at(seconds: f64, zones: Zones) -> Outcome<(Moment, Zone)> {
    let zone = zones(seconds as i64);
    let moment = Moment::from_seconds((seconds as i64).saturating_add(zone.offset()));
    match moment.filter(|_| !seconds.is_nan()) {
        Some(moment) => Ok((moment, zone)),
        None => Err(Stop::message("error converting number of seconds since epoch to datetime")),
    }
}

fn break_down(input: &Value, zones: Zones, name: &str) -> Outcome {
    let seconds = input
        .as_float()
        .ok_or_else(|| Stop::message(format_args!("{name}() requires numeric inputs")))?;
    let (moment, _) = moment_at(seconds, zones)?;
    let fraction = seconds - seconds.floor();
    Ok(Value::Array(fields(&moment, fraction, moment.weekday(), moment.day_of_year())))
}

/// jq's "broken down time".
fn fields(moment: &Moment, fraction: f64, weekday: i64, day_of_year: i64) -> Array {
    let &Moment { year, month, day, hour, minute, second } = moment;
    let second = Number::whole(second as f64 + fraction).into();
    limits::spend(8);
    Array::build(|fields| {
        fields.extend([year, month, day, hour, minute].into_iter().map(Value::Integer));
        fields.extend([second, Value::Integer(weekday), Value::Integer(day_of_year)]);
    })
}

/// Reads a "broken down time", which may stop short.
fn moment_of(array: &Value) -> Option<Moment> {
    let mut fields = [1900, 0, 0, 0, 0, 0, 0, 0];
    let read = |element: &Value| match element {
        Value::Integer(integer) => Some((*integer).clamp(i32::MIN.into(), i32::MAX.into())),
        _ => Some((element.as_float().filter(|number| !number.is_nan())? as i32).into()),
    };
    for (field, element) in fields.iter_mut().zip(array.clone().into_array().iter()) {
        *field = read(element)?;
    }
    let [year, month, day, hour, minute, second, ..] = fields;
    Some(Moment { year, month, day, hour, minute, second })
}

fn write(input: &Value, format: &Value, zones: Zones, name: &str) -> Outcome {
    let requires = |what| Stop::message(format_args!("{name}/1 requires {what}"));
    if !matches!(input.kind(), Kind::Number | Kind::Array) {
        return Err(requires("parsed datetime inputs"));
    }
    let format = format.as_str().ok_or_else(|| requires("a string format"))?;
    let (moment, zone) = match input.as_float() {
        Some(seconds) => moment_at(seconds, zones)?,
        None => {
            let moment = moment_of(input).and_then(|moment| Moment::from_seconds(moment.seconds()));
            let moment = moment.ok_or_else(|| requires("parsed datetime inputs"))?;
            (moment, zones(moment.seconds() - zones(moment.seconds()).offset()))
        }
    };

    Ok(Value::text(|text| strftime::write(format, &moment, &zone, text)))
}

fn read<'a>(input: &'a Value, format: &str) -> Outcome<Reading<'a>> {
    let text = text_of(input, NOT_STRINGS)?;
    limits::spend((text.len() + format.len()) / 8);
    Reading::new(text, format).ok_or_else(|| {
        Stop::message(format_args!("date \"{text}\" does not match format \"{format}\""))
    })
}

/// Seconds since 1970 of a time such as `2024-01-15T10:00:00.123+02:00`.
fn read_rfc_3339(text: &str) -> Option<Value> {
    let number = |text: &str, at: usize, length: usize, most: i64| {
        let append = |number: i64, digit: &u8| {
            digit.is_ascii_digit().then(|| number * 10 + i64::from(digit - b'0'))
        };
        text.as_bytes().get(at..at + length)?.iter().try_fold(0, append).filter(|&it| it <= most)
    };
    let [_, _, _, _, b'-', _, _, b'-', _, _, b'T' | b't' | b' ', _, _, b':', _, _, b':', ..] =
        text.as_bytes()
    else {
        return None;
    };
    let moment = Moment {
        year: number(text, 0, 4, 9999)?,
        month: number(text, 5, 2, 12).filter(|&month| month > 0)? - 1,
        day: number(text, 8, 2, 31).filter(|&day| day > 0)?,
        hour: number(text, 11, 2, 23)?,
        minute: number(text, 14, 2, 59)?,
        second: number(text, 17, 2, 60)?,
    };
    let rest = &text[19..];
    limits::spend_on_text(rest.len());
    let zone = rest
        .strip_prefix('.')
        .map_or(rest, |it| it.trim_start_matches(|digit: char| digit.is_ascii_digit()));
    let offset = match zone.as_bytes() {
        [b'Z' | b'z'] => 0,
        [sign @ (b'+' | b'-'), _, _, b':', _, _] => {
            let seconds = number(zone, 1, 2, 23)? * 3600 + number(zone, 4, 2, 59)? * 60;
            if *sign == b'-' { -seconds } else { seconds }
        }
        _ => return None,
    };
    let seconds = moment.seconds() - offset;
    Some(match &rest[..rest.len() - zone.len()] {
        "" => Value::Integer(seconds),
        fraction => Number::whole(seconds as f64 + fraction.parse::<f64>().ok()?).into(),
    })
}
