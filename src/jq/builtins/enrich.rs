//! The builtins that jq itself lacks: `geo_distance`, and the `lookup` of a pipeline.

use std::cell::RefCell;

use super::{Native, define};
use crate::jq::limits;
use crate::jq::value::{self, Outcome, Stop, Value};

/// `_lookup($table; $field; $key)`, where a `$field` of null asks for the row of a key.
pub(crate) const LOOKUP: &str = "_lookup";

pub(super) static NATIVES: &[Native] = &[
    define("_central_angle", 3, |first, rest| {
        central_angle([&first, &rest[0], &rest[1], &rest[2]])
    }),
    define("_earth_radius", 0, |unit, _| earth_radius(&unit)),
    define(LOOKUP, 3, |_, arguments| lookup(&arguments[0], &arguments[1], &arguments[2])),
];

/// Where `lookup` finds its rows.
pub(crate) trait Lookup {
    /// Appends, as JSON, the row of `key`, or else the array of rows whose `field` is `key`.
    fn find(
        &self,
        table: &str,
        field: Option<&str>,
        key: &str,
        answer: &mut Vec<u8>,
    ) -> Result<(), String>;
}

struct Source {
    tables: Box<dyn Lookup>,
    key: String,
    answer: Vec<u8>,
}

thread_local! {
    static SOURCE: RefCell<Option<Source>> = const { RefCell::new(None) };
}

/// Gives every filter that runs on this thread from now on its tables.
#[cfg(feature = "pipeline")]
pub(crate) fn attach_tables(tables: Box<dyn Lookup>) {
    SOURCE.set(Some(Source { tables, key: String::new(), answer: Vec::new() }));
}

fn lookup(table: &Value, field: &Value, wanted: &Value) -> Outcome {
    let table = table.as_str().ok_or_else(|| Stop::about(table, "cannot name a table"))?;
    let field = match field {
        Value::Null => None,
        _ => Some(field.as_str().ok_or_else(|| Stop::about(field, "cannot name a field"))?),
    };
    SOURCE.with_borrow_mut(|source| {
        let Source { tables, key, answer } =
            source.as_mut().ok_or_else(|| Stop::message("there are no tables"))?;
        key.clear();
        answer.clear();
        value::write(wanted, 0, key);
        tables.find(table, field, key, answer).map_err(Stop::message)?;
        limits::spend_on_text(answer.len());
        limits::admit(answer.len());
        Value::parse(answer, limits::max_depth())
            .map_err(|error| Stop::message(error.describe(answer)))
    })
}

/// The haversine formula, on two pairs of latitude and longitude in degrees.
fn central_angle(coordinates: [&Value; 4]) -> Outcome {
    let radians = |index: usize| {
        let (name, most) =
            if index.is_multiple_of(2) { ("latitude", 90.0) } else { ("longitude", 180.0) };
        let degrees = coordinates[index].as_float().filter(|degrees| degrees.abs() <= most);
        let wrong = || {
            Stop::about(coordinates[index], format_args!("is not a {name} from -{most} to {most}"))
        };
        degrees.map(f64::to_radians).ok_or_else(wrong)
    };
    let (from, to) = ((radians(0)?, radians(1)?), (radians(2)?, radians(3)?));
    let haversine = |angle: f64| libm::sin(angle / 2.0).powi(2);
    let sum =
        haversine(to.0 - from.0) + libm::cos(from.0) * libm::cos(to.0) * haversine(to.1 - from.1);
    Ok(Value::Float(2.0 * libm::asin(sum.min(1.0).sqrt())))
}

fn earth_radius(unit: &Value) -> Outcome {
    let is_any = |names: &[&str]| {
        unit.as_str().is_some_and(|unit| names.iter().any(|name| unit.eq_ignore_ascii_case(name)))
    };
    if is_any(&["km", "kilometer", "kilometers", "kilometre", "kilometres"]) {
        Ok(Value::Integer(6371))
    } else if is_any(&["mi", "mile", "miles"]) {
        Ok(Value::Integer(3959))
    } else {
        Err(Stop::about(unit, "is not a unit of distance: use \"km\" or \"mi\""))
    }
}
