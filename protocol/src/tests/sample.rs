//! Messages with every field filled in, and a check that another implementation sees the same
//! values under the same names. Equal bytes alone would miss two fields that have changed places.

use std::fmt::Debug;

use bytes::Bytes;
use fastrand::Rng;

use crate::{ErrorCode, Uuid};

pub(crate) trait Sample: Sized + Debug {
    fn sample(random: &mut Rng) -> Self;

    /// The ways in which the other implementations print this value.
    fn spellings(&self) -> Vec<String> {
        vec![format!("{self:?}")]
    }

    /// Panics unless each field inside this value is in `printed`.
    fn assert_fields(&self, _printed: &Printed) {}
}

/// Another implementation's printout of a message, in one spelling.
pub(crate) struct Printed {
    text: String,
    pub(crate) version: i16,
}

impl Printed {
    pub(crate) fn new(text: &str, version: i16) -> Self {
        Self { text: normalise(text), version }
    }

    pub(crate) fn assert_field(&self, name: &str, value: &impl Sample, in_version: bool) {
        let mut name = normalise(name) + "=";
        if name == "generationidormemberepoch=" && !self.text.contains(&name) {
            name = "generationid=".to_owned(); // Its name in TxnOffsetCommit before Kafka 4.4.
        }
        // Fields outside the version are compared too, which checks their defaults.
        if !in_version && !self.text.contains(&name) {
            return;
        }
        let is_at = |spelling: &str, at: usize| {
            let rest = self.text[at + name.len()..].strip_prefix(&normalise(spelling));
            rest.is_some_and(|rest| spelling.ends_with('(') || rest.starts_with(['(', ',', '{']))
        };
        let spellings = value.spellings();
        let mut places = self.text.match_indices(&name);
        let found = places.any(|(at, _)| spellings.iter().any(|spelling| is_at(spelling, at)));
        assert!(found, "version {}: no {name}{spellings:?} in {}", self.version, self.text);
        if in_version {
            value.assert_fields(self);
        }
    }
}

fn normalise(text: &str) -> String {
    let text = text.to_lowercase().replace("some(", "").replace("b\"", "");
    text.replace(['_', ' ', '"', '\''], "").replace(':', "=").replace([')', '}'], ",")
}

macro_rules! structure {
    ($name:ident: $($field:ident [$($versions:expr)?])*) => {
        impl $crate::tests::sample::Sample for $name {
            fn sample(random: &mut fastrand::Rng) -> Self {
                Self { $($field: $crate::tests::sample::Sample::sample(random),)* }
            }

            fn spellings(&self) -> Vec<String> {
                vec![stringify!($name).to_owned()]
            }

            fn assert_fields(&self, printed: &$crate::tests::sample::Printed) {
                $(
                    let in_version = true $(&& ($versions).contains(&printed.version))?;
                    printed.assert_field(stringify!($field), &self.$field, in_version);
                )*
            }
        }
    };
}
pub(crate) use structure;

macro_rules! scalars {
    ($($type:ident $(($range:tt))?)*) => {$(
        impl Sample for $type {
            fn sample(random: &mut Rng) -> Self {
                random.$type($($range)?)
            }
        }
    )*};
}
scalars!(bool i8(..) i16(..) i32(..) i64(..));

impl Sample for f64 {
    fn sample(random: &mut Rng) -> Self {
        // Java and Rust print these alike.
        f64::from(random.i16(..)) / 4.0
    }
}

impl Sample for ErrorCode {
    fn sample(random: &mut Rng) -> Self {
        Self(random.i16(..))
    }

    fn spellings(&self) -> Vec<String> {
        self.0.spellings()
    }
}

impl Sample for Uuid {
    fn sample(random: &mut Rng) -> Self {
        Self(random.u128(..).to_be_bytes())
    }

    fn spellings(&self) -> Vec<String> {
        let mut hex = format!("{:032x}", u128::from_be_bytes(self.0));
        [20, 16, 12, 8].into_iter().for_each(|at| hex.insert(at, '-'));
        vec![self.to_string(), hex]
    }
}

impl Sample for String {
    fn sample(random: &mut Rng) -> Self {
        // The long ones need two bytes for a compact length.
        format!("é{}", random.u32(..)).repeat(if random.u8(..8) == 0 { 20 } else { 1 })
    }
}

impl Sample for Bytes {
    fn sample(random: &mut Rng) -> Self {
        // The long ones become chunks of their own.
        random.u32(..).to_string().repeat(if random.u8(..8) == 0 { 600 } else { 1 }).into()
    }

    fn spellings(&self) -> Vec<String> {
        let length = self.len();
        vec![
            format!("{self:?}"),
            format!("{:?}", &self[..]),
            format!("MemoryRecords(size={length}"),
            format!("java.nio.HeapByteBuffer[pos=0 lim={length} cap={length}]"),
        ]
    }
}

impl<T: Sample> Sample for Vec<T> {
    fn sample(random: &mut Rng) -> Self {
        (0..random.usize(..4)).map(|_| T::sample(random)).collect()
    }

    fn spellings(&self) -> Vec<String> {
        match self.first().map(Sample::spellings) {
            Some(first) if first[0].starts_with(char::is_uppercase) => {
                // Structures are compared field by field, and some have two names.
                vec![format!("[{}", first[0]), format!("[{}s", first[0])]
            }
            _ => vec![format!("{self:?}")],
        }
    }

    fn assert_fields(&self, printed: &Printed) {
        self.iter().for_each(|item| item.assert_fields(printed));
    }
}

impl<T: Sample + Default> Sample for Option<T> {
    fn sample(random: &mut Rng) -> Self {
        (random.u8(..4) > 0).then(|| T::sample(random))
    }

    fn spellings(&self) -> Vec<String> {
        match self {
            Some(value) => value.spellings(),
            // Outside its versions an `Option` is `None` here, and may be empty there.
            None => [vec!["null".into(), "None".into()], T::default().spellings()].concat(),
        }
    }

    fn assert_fields(&self, printed: &Printed) {
        self.iter().for_each(|value| value.assert_fields(printed));
    }
}
