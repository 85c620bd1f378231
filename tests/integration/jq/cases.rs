//! Files of cases, one a line: `filter`, `input`, and either `outputs` or `"error": true`.

use kajaq::jq::{Builder, Output};
use serde_json::Value;

#[derive(serde::Deserialize)]
pub struct Case {
    pub filter: String,
    input: String,
    /// None if the case must fail.
    outputs: Option<Vec<String>>,
}

pub fn parse(lines: &str) -> Result<Vec<Case>, serde_json::Error> {
    serde_json::Deserializer::from_str(lines).into_iter().collect()
}

impl Case {
    /// Says what happened instead, if the results are not the expected values.
    pub fn check(&self, builder: &Builder) -> Result<(), String> {
        let mut output = Output::new();
        let outcome = match builder.compile(&self.filter) {
            Ok(filter) => {
                filter.run(self.input.as_bytes(), &mut output).map_err(|error| error.to_string())
            }
            Err(error) => Err(error.message().to_owned()),
        };
        let actual: Vec<_> = output.iter().map(String::from_utf8_lossy).collect();
        let passed = match (&self.outputs, &outcome) {
            (Some(expected), Ok(())) => {
                expected.len() == actual.len()
                    && expected.iter().zip(&actual).all(|(one, other)| same_text(one, other))
            }
            (None, Err(_)) => true,
            _ => false,
        };
        let Self { filter, input, outputs } = self;
        let report = || {
            format!(
                "{filter}\n  on {input}\n  expected {outputs:?}\n  got {:?}",
                outcome.map(|()| actual)
            )
        };
        passed.then_some(()).ok_or_else(report)
    }
}

fn same_text(one: &str, other: &str) -> bool {
    let parse = |text| serde_json::from_str::<Value>(text).ok();
    one == other || parse(one).zip(parse(other)).is_some_and(|(one, other)| same(&one, &other))
}

fn same(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Number(one), Value::Number(other)) if one.is_f64() || other.is_f64() => {
            one.as_f64() == other.as_f64()
        }
        (Value::Array(one), Value::Array(other)) => {
            one.len() == other.len() && one.iter().zip(other).all(|(one, other)| same(one, other))
        }
        (Value::Object(one), Value::Object(other)) => {
            one.len() == other.len()
                && one.iter().all(|(key, one)| other.get(key).is_some_and(|other| same(one, other)))
        }
        _ => one == other,
    }
}
