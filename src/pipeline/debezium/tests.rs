use serde_json::{Value, json};

use super::{Change, Placeholder, RowSettings, complete_row};
use crate::jq::Tape;
use crate::pipeline::codec::Format;

const PLACEHOLDER: &str = "__debezium_unavailable_value";

fn complete(earlier: &Value, row: &Value) -> Value {
    let (earlier, row) = (earlier.to_string(), row.to_string());
    serde_json::from_slice(&complete_row(earlier.as_bytes(), row.as_bytes())).unwrap()
}

fn after(event: &Value) -> Result<String, String> {
    let (mut tape, mut json) = (Tape::default(), Vec::new());
    let change = Change::read(tape.read(event.to_string().as_bytes())?).unwrap().unwrap();
    let mut writer = RowSettings::new(true).writer(&Format::JSON);
    let written = change.after().and_then(|row| writer.write(row.unwrap(), &mut json));
    written.map(|()| String::from_utf8(json).unwrap()).map_err(|bad| bad.to_string())
}

#[test]
fn each_form_of_the_placeholder_is_found_and_takes_the_earlier_value() {
    let base64 = "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==";
    for form in [
        json!(PLACEHOLDER),
        json!(base64),
        json!([PLACEHOLDER]),
        json!([base64]),
        json!(PLACEHOLDER.as_bytes()),
        json!(["b68a35a7-17ad-35b3-af2a-ae46edb4545a"]),
        json!({PLACEHOLDER: PLACEHOLDER}),
        json!(json!({PLACEHOLDER: PLACEHOLDER}).to_string()),
    ] {
        let row = json!({"n": 2, "in": {"big": form}});
        let earlier = json!({"n": 1, "in": {"big": [7], "gone": 1}});
        assert_eq!(complete(&earlier, &row), json!({"n": 2, "in": {"big": [7]}}), "{form}");
        for unknown in [json!({"n": 1}), json!({"in": {"big": null}}), json!(null)] {
            assert_eq!(complete(&unknown, &row), row);
        }
        let error = Placeholder::find(row.to_string().as_bytes()).unwrap().error(None);
        assert!(error.to_string().contains("value of .in.big,"), "{error}");
    }
}

#[test]
fn text_that_only_mentions_the_placeholder_is_data() {
    let row = json!({"body": format!("about {PLACEHOLDER}")});
    assert_eq!(complete(&json!({"body": "old"}), &row), row);
    assert!(Placeholder::find(row.to_string().as_bytes()).is_none());
}

#[test]
fn a_decimal_that_cannot_be_read_names_its_column() {
    let event = |price: Value| {
        let decimal = json!({"type": "bytes", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}});
        let prices = json!({"field": "prices", "type": "map", "values": decimal});
        let schema = json!({"fields": [{"field": "after", "fields": [prices]}]});
        json!({"schema": schema, "payload": {"op": "c", "after": {"prices": {"a": price}}}})
    };
    assert_eq!(after(&event(json!("/gw="))).unwrap(), r#"{"prices":{"a":-5.00}}"#);
    // As with the converter's decimal.format=NUMERIC.
    assert_eq!(after(&event(json!(1.5))).unwrap(), r#"{"prices":{"a":1.5}}"#);
    let error = after(&event(json!("1.5"))).unwrap_err();
    assert!(error.ends_with("field .prices.a: a decimal is not base64"), "{error}");
    let bare = after(&event(json!("/gw="))["payload"]).unwrap_err();
    assert_eq!(bare, "logical_types needs the schema, and the event has none");
}

#[test]
fn extended_json_is_unwrapped_in_each_serialization_mode() {
    let time = r#""1970-01-01T00:00:01.500Z""#;
    for (extended, plain) in [
        (r#"{"$numberLong": "-9007199254740993"}"#, "-9007199254740993"),
        (r#"{"$numberDecimal": "1.50"}"#, "1.50"),
        (r#"{"$numberDouble": "-Infinity"}"#, r#""-Infinity""#),
        (r#"[{"$numberInt": "1"}, {"$oid": "ab"}]"#, r#"[1,"ab"]"#),
        (r#"{"$date": 1500}"#, time),
        (r#"{"$date": {"$numberLong": "1500"}}"#, time),
        (r#"{"$date": "1970-01-01T00:00:01.5Z"}"#, time),
        (r#"{"$binary": "AQ==", "$type": "00"}"#, r#""AQ==""#),
        (r#"{"$binary": {"base64": "AQ==", "subType": "00"}}"#, r#""AQ==""#),
        (r#"{"$numberInt": "1,\"b\":2"}"#, r#""1,\"b\":2""#),
        (r#"{"$minKey": 1}"#, r#"{"$minKey":1}"#),
    ] {
        let event = json!({"op": "c", "after": format!(r#"{{"a": {extended}}}"#)});
        assert_eq!(after(&event).unwrap(), format!(r#"{{"a":{plain}}}"#));
    }
}
