//! Reading a time, as glibc's `strptime` does in the C locale.

use std::ops::RangeInclusive;

use super::moment::{MONTHS, Moment, WEEKDAYS, shorthand};
use crate::jq::calendar::SECONDS_PER_DAY;

/// What a text said, and what was left of it.
#[derive(Default)]
pub(super) struct Reading<'a> {
    pub(super) moment: Moment,
    pub(super) weekday: Option<i64>,
    pub(super) day_of_year: Option<i64>,
    pub(super) rest: &'a str,
    has_date: bool,
    has_month: bool,
    century: Option<i64>,
    short_year: Option<i64>,
    /// The week's number, and the weekday on which weeks start.
    week: Option<(i64, i64)>,
    twelve_hour: bool,
    afternoon: bool,
}

fn is_space(character: char) -> bool {
    matches!(character, ' ' | '\t'..='\r')
}

impl<'a> Reading<'a> {
    /// What is left of `text` is empty or starts with white space.
    pub(super) fn new(text: &'a str, format: &str) -> Option<Self> {
        let moment = Moment { year: 1900, ..Moment::default() };
        let mut reading = Self { moment, rest: text, ..Self::default() };
        reading.read(format)?;
        reading.complete();
        reading.rest.chars().next().is_none_or(is_space).then_some(reading)
    }

    fn read(&mut self, format: &str) -> Option<()> {
        let mut format = format.chars();
        while let Some(character) = format.next() {
            match character {
                '%' => {
                    let is_modifier =
                        |it: &char| matches!(it, '_' | '-' | '^' | '#' | 'E' | 'O' | '0'..='9');
                    self.convert(format.find(|character| !is_modifier(character))?)?;
                }
                _ if is_space(character) => self.skip_spaces(),
                _ => self.rest = self.rest.strip_prefix(|next| next == character)?,
            }
        }
        Some(())
    }

    fn convert(&mut self, conversion: char) -> Option<()> {
        self.has_date |=
            matches!(conversion, 'b' | 'B' | 'h' | 'C' | 'd' | 'e' | 'm' | 's' | 'y' | 'Y');
        self.has_month |= matches!(conversion, 'b' | 'B' | 'h' | 'm' | 's');
        match conversion {
            'a' | 'A' => self.weekday = Some(self.name(&WEEKDAYS)?),
            'b' | 'B' | 'h' => self.moment.month = self.name(&MONTHS)?,
            'C' => self.century = Some(self.number(0..=99)?),
            'd' | 'e' => self.moment.day = self.number(1..=31)?,
            'H' | 'k' => (self.moment.hour, self.twelve_hour) = (self.number(0..=23)?, false),
            'I' | 'l' => (self.moment.hour, self.twelve_hour) = (self.number(1..=12)? % 12, true),
            'j' => self.day_of_year = Some(self.number(1..=366)? - 1),
            'm' => self.moment.month = self.number(1..=12)? - 1,
            'M' => self.moment.minute = self.number(0..=59)?,
            'n' | 't' => self.skip_spaces(),
            'p' => self.afternoon = self.name(&["AM", "PM"])? == 1,
            's' => self.moment = Moment::from_seconds(self.digits().parse().ok()?)?,
            'S' => self.moment.second = self.number(0..=61)?,
            'u' => self.weekday = Some(self.number(1..=7)? % 7),
            'w' => self.weekday = Some(self.number(0..=6)?),
            'U' | 'W' => self.week = Some((self.number(0..=53)?, (conversion == 'W').into())),
            'V' => _ = self.number(0..=53)?,
            'g' => _ = self.number(0..=99)?,
            'G' => _ = self.digits().bytes().next()?,
            'y' => self.short_year = Some(self.number(0..=99)?),
            'Y' => (self.moment.year, self.short_year) = (self.number(0..=9999)?, None),
            'Z' => {
                self.skip_spaces();
                self.rest = self.rest.trim_start_matches(|character| !is_space(character));
            }
            'z' => self.skip_offset()?,
            '%' => self.rest = self.rest.strip_prefix('%')?,
            _ => self.read(shorthand(conversion)?)?,
        }
        Some(())
    }

    #[inline]
    fn skip_spaces(&mut self) {
        self.rest =
            &self.rest[self.rest.bytes().take_while(|&byte| is_space(byte.into())).count()..];
    }

    fn digits(&mut self) -> &'a str {
        let digits;
        (digits, self.rest) =
            self.rest.split_at(self.rest.bytes().take_while(u8::is_ascii_digit).count());
        digits
    }

    /// Reads no more digits than could be in `range`.
    #[inline(always)]
    fn number(&mut self, range: RangeInclusive<i64>) -> Option<i64> {
        self.skip_spaces();
        let (mut number, mut length) = (0, 0);
        for digit in self.rest.bytes().take(range.end().ilog10() as usize + 1) {
            if !digit.is_ascii_digit() || number * 10 > *range.end() {
                break;
            }
            (number, length) = (number * 10 + i64::from(digit - b'0'), length + 1);
        }
        self.rest = &self.rest[length..];
        (length > 0 && range.contains(&number)).then_some(number)
    }

    /// The position of the name that comes next, in full or as its first three letters.
    fn name(&mut self, names: &[&str]) -> Option<i64> {
        let (position, length) = (0..).zip(names).find_map(|(position, name)| {
            let comes_next = |it: &&str| {
                self.rest.get(..it.len()).is_some_and(|next| next.eq_ignore_ascii_case(it))
            };
            Some((position, [name, &name[..name.len().min(3)]].into_iter().find(comes_next)?.len()))
        })?;
        self.rest = &self.rest[length..];
        Some(position)
    }

    /// jq reads an offset from UTC, but does not apply it.
    fn skip_offset(&mut self) -> Option<()> {
        self.skip_spaces();
        if let Some(rest) = self.rest.strip_prefix('Z') {
            self.rest = rest;
            return Some(());
        }
        let rest = self.rest.strip_prefix(['+', '-'])?;
        let length = match rest.as_bytes() {
            [b'0'..=b'9', b'0'..=b'9', b':', b'0'..=b'5', b'0'..=b'9', ..] => 5,
            [b'0'..=b'9', b'0'..=b'9', b'0'..=b'5', b'0'..=b'9', ..] => 4,
            [b'0'..=b'9', b'0'..=b'9', b'0'..=b'9', ..] => return None,
            [b'0'..=b'9', b'0'..=b'9', ..] => 2,
            _ => return None,
        };
        self.rest = &rest[length..];
        Some(())
    }

    /// Works out the fields that follow from those that were read.
    fn complete(&mut self) {
        let moment = &mut self.moment;
        moment.hour += if self.twelve_hour && self.afternoon { 12 } else { 0 };
        moment.year = match (self.century, self.short_year) {
            (Some(century), year) => century * 100 + year.unwrap_or(0),
            (None, Some(year)) => year + if year < 69 { 2000 } else { 1900 },
            (None, None) => moment.year,
        };
        let new_year = Moment { year: moment.year, day: 1, ..Moment::default() };
        if let (Some((week, first)), Some(weekday), None) =
            (self.week, self.weekday, self.day_of_year)
        {
            let first_week = (7 + first - new_year.weekday()) % 7;
            self.day_of_year = Some(first_week + (week - 1) * 7 + (7 + weekday - first) % 7);
        }
        if let Some(day) = self.day_of_year.filter(|_| self.has_date)
            && let Some(date) = Moment::from_seconds(new_year.seconds() + day * SECONDS_PER_DAY)
        {
            moment.month = if self.has_month { moment.month } else { date.month };
            moment.day = if moment.day > 0 { moment.day } else { date.day };
        }
        if self.has_date {
            self.weekday.get_or_insert(moment.weekday());
            self.day_of_year.get_or_insert(moment.day_of_year());
        }
    }
}
