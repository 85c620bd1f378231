//! The decimals and times of Kafka Connect's JSON, read by their schema as Avro's are.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::avro::write_decimal;
use crate::jq::{Content, View};
use crate::schema::SchemaMismatch;
use crate::schema::time::Temporal;

const DECIMAL: &str = "org.apache.kafka.connect.data.Decimal";
const VARIABLE_DECIMAL: &str = "io.debezium.data.VariableScaleDecimal";

/// The schema of a field of a struct.
pub(super) fn field<'a>(schema: View<'a>, name: &str) -> Option<View<'a>> {
    schema.get("fields")?.elements().find(|field| has(*field, "field", name))
}

fn has(schema: View<'_>, key: &str, value: &str) -> bool {
    schema.get(key).and_then(View::text).is_some_and(|text| text == value)
}

/// The name of a column of `row` that holds a decimal as base64.
pub(super) fn encoded_decimal<'a>(row: View<'a>, schema: View<'_>) -> Option<&'a str> {
    let is_encoded = |value: View<'_>| value.is_object() || value.text().is_some();
    let is_decimal = |it: View<'_>| has(it, "name", DECIMAL) || has(it, "name", VARIABLE_DECIMAL);
    let mut columns = row.fields().zip(schema.get("fields")?.elements());
    let found = columns.find(|((_, value), schema)| match schema.get("items") {
        Some(items) => is_decimal(items) && value.elements().any(is_encoded),
        None => is_decimal(*schema) && is_encoded(*value),
    });
    Some(found?.0.0)
}

/// Appends `value`, with its decimals as numbers and its times as text.
pub(super) fn write(
    value: View<'_>,
    schema: View<'_>,
    json: &mut Vec<u8>,
) -> Result<(), SchemaMismatch> {
    let name = schema.get("name").and_then(View::text).unwrap_or_default();
    match (value.content(), &*name) {
        (Content::String(_), DECIMAL) => {
            decimal(Some(value), schema.get("parameters").and_then(|it| it.get("scale")), json)
        }
        (Content::Object, VARIABLE_DECIMAL) => {
            decimal(value.get("value"), value.get("scale"), json)
        }
        (Content::Number(literal), _) => {
            // The one name to which the Avro converters add a logical type of another meaning.
            let is_utc = name == "org.apache.kafka.connect.data.Timestamp";
            let names = [if is_utc { "timestamp-millis" } else { "" }, &name];
            match Temporal::named(names, has(schema, "type", "int64")).zip(literal.parse().ok()) {
                Some((temporal, count)) => temporal.write(count, json),
                None => value.write(json),
            }
            Ok(())
        }
        _ => {
            // The converter writes the fields in the order of their schemas.
            let mut in_order = schema.get("fields").into_iter().flat_map(View::elements);
            value.rewrite(json, |name, child, json| {
                let own = name.map_or_else(
                    || schema.get("items"),
                    |name| {
                        let next = in_order.next().filter(|it| has(*it, "field", name));
                        next.or_else(|| field(schema, name)).or_else(|| schema.get("values"))
                    },
                );
                let Some(own) = own else {
                    child.write(json);
                    return Ok(());
                };
                write(child, own, json).map_err(|mismatch| match name {
                    Some(name) => mismatch.within(format_args!(".{}", name.escape_debug())),
                    None => mismatch.within(format_args!("[]")),
                })
            })
        }
    }
}

fn decimal(
    base64: Option<View<'_>>,
    scale: Option<View<'_>>,
    json: &mut Vec<u8>,
) -> Result<(), SchemaMismatch> {
    let scale = match scale.map(View::content) {
        Some(Content::Number(literal)) => literal.parse().ok(),
        Some(Content::String(text)) => text.parse().ok(),
        _ => None,
    };
    let scale = scale.ok_or_else(|| SchemaMismatch::new("a decimal has no scale"))?;
    let unscaled = base64.and_then(View::text).and_then(|text| STANDARD.decode(&*text).ok());
    let unscaled = unscaled.ok_or_else(|| SchemaMismatch::new("a decimal is not base64"))?;
    write_decimal(&unscaled, scale, json)
}
