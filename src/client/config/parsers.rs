//! The forms that a property's value can take.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use super::{Address, Secret};
use crate::net::TlsVersion;

/// Reads one form of value, and describes it for errors and the reference page.
pub(super) trait Parser {
    type Value;

    fn parse(&self, text: &str) -> Option<Self::Value>;

    fn describe(&self) -> String;
}

/// A whole number between two bounds, in a unit.
pub(super) struct Bounded<T> {
    low: i64,
    high: i64,
    convert: fn(i64) -> T,
}

pub(super) const MAX: i64 = i32::MAX as i64;

pub(super) fn count(low: i64, high: i64) -> Bounded<usize> {
    Bounded { low, high, convert: |number| usize::try_from(number).unwrap_or(usize::MAX) }
}

/// Kilobytes, as bytes.
pub(super) fn kilobytes(low: i64, high: i64) -> Bounded<usize> {
    Bounded { low, high, convert: |number| usize::try_from(number * 1024).unwrap_or(usize::MAX) }
}

pub(super) fn level(low: i64, high: i64) -> Bounded<i32> {
    Bounded { low, high, convert: |number| number as i32 }
}

pub(super) fn seconds() -> Bounded<Duration> {
    Bounded { low: 0, high: MAX, convert: |number| Duration::from_secs(number.unsigned_abs()) }
}

/// A socket buffer's size. Java writes the system's default as -1, and librdkafka as 0.
pub(super) const BUFFER_SIZE: Bounded<Option<u32>> = Bounded {
    low: -1,
    high: MAX,
    convert: |number| u32::try_from(number).ok().filter(|size| *size > 0),
};

/// Milliseconds in a range as wide as Java's. A value outside the two bounds counts as the nearer.
pub(super) struct Clamped(pub(super) i64, pub(super) i64);

impl Parser for Clamped {
    type Value = Duration;

    fn parse(&self, text: &str) -> Option<Duration> {
        let millis = Millis(0, i64::MAX).parse(text)?;
        let bound = |millis: i64| Duration::from_millis(millis.unsigned_abs());
        Some(millis.clamp(bound(self.0), bound(self.1)))
    }

    fn describe(&self) -> String {
        "0 or more".to_owned()
    }
}

/// A duration for which -1 stands for another.
pub(super) struct MinusOne<P>(pub(super) P, pub(super) Duration);

impl<P: Parser<Value = Duration>> Parser for MinusOne<P> {
    type Value = Duration;

    fn parse(&self, text: &str) -> Option<Duration> {
        if text.trim() == "-1" { Some(self.1) } else { self.0.parse(text) }
    }

    fn describe(&self) -> String {
        format!("{}, or -1", self.0.describe())
    }
}

/// One of Kafka's or AWS's own Java classes.
pub(super) struct Class<T: 'static>(pub(super) &'static [(&'static str, T)]);

impl<T: Clone> Parser for Class<T> {
    type Value = T;

    fn parse(&self, text: &str) -> Option<T> {
        let packages = ["org.apache.kafka.", "software.amazon.msk."];
        let is_standard = packages.iter().any(|package| text.trim().starts_with(package));
        Choice(self.0).parse(text.rsplit('.').next().filter(|_| is_standard)?)
    }

    fn describe(&self) -> String {
        format!("the full name of {}, since kajaq runs no Java classes", Choice(self.0).describe())
    }
}

impl<T> Parser for Bounded<T> {
    type Value = T;

    fn parse(&self, text: &str) -> Option<T> {
        let number = text.trim().parse().ok()?;
        (self.low..=self.high).contains(&number).then(|| (self.convert)(number))
    }

    fn describe(&self) -> String {
        format!("{} to {}", self.low, self.high)
    }
}

/// Milliseconds between two bounds. Fractions are allowed, as in librdkafka.
pub(super) struct Millis(pub(super) i64, pub(super) i64);

impl Parser for Millis {
    type Value = Duration;

    fn parse(&self, text: &str) -> Option<Duration> {
        let millis: f64 = text.trim().parse().ok()?;
        (self.0 as f64..=self.1 as f64)
            .contains(&millis)
            .then(|| Duration::from_micros((millis * 1000.0).round() as u64))
    }

    fn describe(&self) -> String {
        format!("{} to {}", self.0, self.1)
    }
}

/// One of some words, in any case.
pub(super) struct Choice<T: 'static>(pub(super) &'static [(&'static str, T)]);

/// librdkafka also takes `t`, `f`, `1` and `0`.
pub(super) const FLAG: Form<bool> = Form("true, false", |text| {
    Choice(&[
        ("true", true),
        ("t", true),
        ("1", true),
        ("false", false),
        ("f", false),
        ("0", false),
    ])
    .parse(text)
});

impl<T: Clone> Parser for Choice<T> {
    type Value = T;

    fn parse(&self, text: &str) -> Option<T> {
        let (_, value) = self.0.iter().find(|(word, _)| word.eq_ignore_ascii_case(text.trim()))?;
        Some(value.clone())
    }

    fn describe(&self) -> String {
        self.0.iter().map(|(word, _)| *word).collect::<Vec<_>>().join(", ")
    }
}

/// A value of any other form, with its description and the function that reads it.
pub(super) struct Form<T>(pub(super) &'static str, pub(super) fn(&str) -> Option<T>);

/// A name that fits the protocol's 16-bit length.
pub(super) const NAME: Form<String> =
    Form("text of up to 32767 bytes", |text| (text.len() <= 32767).then(|| text.to_owned()));
pub(super) const TEXT: Form<String> = Form("text", |text| Some(text.to_owned()));
pub(super) const SECRET: Form<Secret> = Form("text", |text| Some(Secret::new(text)));
pub(super) const PATH: Form<PathBuf> = Form("a path", |text| Some(text.into()));
pub(super) const TLS_VERSIONS: Form<Option<TlsVersion>> =
    Form("a list with TLSv1.2, TLSv1.3 or both", |text| {
        match (text.contains("TLSv1.2"), text.contains("TLSv1.3")) {
            (true, false) => Some(Some(TlsVersion::V1_2)),
            (false, true) => Some(Some(TlsVersion::V1_3)),
            (both, _) => (both || text.trim().is_empty()).then_some(None),
        }
    });
pub(super) const CIPHER_SUITES: Form<Vec<String>> =
    Form("a list of IANA's or OpenSSL's names", |text| {
        Some(
            text.split([',', ':', ' '])
                .filter(|name| !name.is_empty())
                .map(str::to_owned)
                .collect(),
        )
    });
pub(super) const STORE_TYPE: Choice<()> =
    Choice(&[("JKS", ()), ("PKCS12", ()), ("PEM", ()), ("", ())]);
pub(super) const ADDRESS: Form<Address> = Form("host:port", Address::parse);

impl<T> Parser for Form<T> {
    type Value = T;

    fn parse(&self, text: &str) -> Option<T> {
        self.1(text)
    }

    fn describe(&self) -> String {
        self.0.to_owned()
    }
}

/// A value that the empty text unsets.
pub(super) struct Optional<P>(pub(super) P);

impl<P: Parser> Parser for Optional<P> {
    type Value = Option<P::Value>;

    fn parse(&self, text: &str) -> Option<Self::Value> {
        if text.is_empty() { Some(None) } else { self.0.parse(text).map(Some) }
    }

    fn describe(&self) -> String {
        self.0.describe()
    }
}

/// Values with commas between them.
pub(super) struct List<P>(pub(super) P);

impl<P: Parser> Parser for List<P> {
    type Value = Vec<P::Value>;

    fn parse(&self, text: &str) -> Option<Self::Value> {
        let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
        items.map(|item| self.0.parse(item)).collect()
    }

    fn describe(&self) -> String {
        format!("a comma-separated list of: {}", self.0.describe())
    }
}

/// Reads `text`, or says what was expected.
pub(super) fn read<P: Parser>(parser: P, text: &str) -> Result<P::Value, impl fmt::Display> {
    parser.parse(text).ok_or_else(|| parser.describe())
}
