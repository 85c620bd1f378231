use kajaq_testcontainers::Scratch;

use super::Schema;
use crate::schema::{Compile, Reference};

fn check(schema: &Schema, json: &str) -> Result<(), String> {
    schema.validate(json.as_bytes()).map_err(|mismatch| mismatch.to_string())
}

#[test]
fn a_value_that_does_not_fit_is_named_by_its_field() {
    let text = r##"{"type":"object","required":["id"],"additionalProperties":false,"properties":{
        "id":{"type":"integer"},
        "e-mail":{"format":"email"},
        "next":{"$ref":"#"},
        "lines":{"items":{"oneOf":[{"type":"null"},{"type":"object","properties":{
            "price":{"type":"number","multipleOf":0.01,"minimum":0}}}]}}}}"##;
    let schema = Schema::compile(text, &[]).unwrap();
    for valid in
        [r#"{"id":1.0}"#, "\u{feff}{\"id\":1}", r#"{"id":1,"lines":[null,{"price":19.99}]}"#]
    {
        assert_eq!(check(&schema, valid), Ok(()));
    }
    for (json, message) in [
        ("[]", "want object, but got array"),
        ("{}", "field .id: it is required"),
        (r#"{"id":"1"}"#, "field .id: want integer, but got string"),
        (r#"{"id":1,"next":{"id":2,"x":3}}"#, "field .next.x: the schema has no such field"),
        (r#"{"id":1,"e-mail":"me"}"#, r#"field ["e-mail"]: 'me' is not valid email"#),
        (
            r#"{"id":1,"lines":[null,{"price":19.999}]}"#,
            "field .lines[1].price: 19.999 is not multipleOf",
        ),
        (r#"{"id":1,"lines":[{"price":-19.99}]}"#, "field .lines[0].price: must be >=0"),
        ("{", "it is not JSON"),
    ] {
        let error = check(&schema, json).unwrap_err();
        assert!(error.starts_with(message), "{error}");
    }
    let nested = |levels| {
        format!(r#"{}{{"id":1}}{}"#, r#"{"id":1,"next":"#.repeat(levels), "}".repeat(levels))
    };
    assert_eq!(check(&schema, &nested(126)), Ok(()));
    assert_eq!(check(&schema, &nested(127)).unwrap_err(), "it is nested deeper than 127 levels");
}

#[test]
fn references_come_from_the_registry_or_from_files_and_nowhere_else() {
    let (files, integer) = (Scratch::new("schemas"), r#"{"type":"integer"}"#);
    let refer = |name: &str| {
        format!(r#"{{"$id":"http://127.0.0.1:1/a/b.json","items":{{"$ref":"{name}"}}}}"#)
    };
    for name in ["cents.json", "../my%20cents.json", "http://127.0.0.1:1/c", "urn:shop:cents"] {
        let references = [Reference { name: name.into(), text: integer.into() }];
        let schema = Schema::compile(&refer(name), &references).unwrap();
        assert!(check(&schema, "[1]").is_ok() && check(&schema, "[1.5]").is_err(), "{name}");
    }
    let path = files.write("local.json", integer);
    let error = Schema::compile(&refer(&format!("file://{}", path.display())), &[]).err().unwrap();
    assert!(error.contains("not among the schema's references"), "{error}");

    let utf16: Vec<_> =
        "\u{feff}{\r\n\"type\":\"integer\"}".encode_utf16().flat_map(u16::to_le_bytes).collect();
    files.write("cents.json", utf16);
    let schema =
        Schema::load(&files.write("my #2%.json", r#"{"items":{"$ref":"cents.json"}}"#)).unwrap();
    assert_eq!(check(&schema, "[1.5]").unwrap_err(), "field [0]: want integer, but got number");
    for (text, words) in [
        (&*refer("cents.json"), "schemas are not fetched"),
        (r#"{"properties":{"a":{"minimum":"1"}}}"#, "field .properties.a.minimum: want number"),
        ("{", "not JSON"),
    ] {
        let error = Schema::load(&files.write("bad.json", text)).err().unwrap();
        assert!(
            error.contains("bad.json is not a JSON Schema") && error.contains(words),
            "{error}"
        );
    }
}
