use std::path::{Path, PathBuf};

use kajaq_testcontainers::{Scratch, hex, python_formats, unhex};
use prost_reflect::prost::Message;
use prost_reflect::prost_types::{DescriptorProto, FileDescriptorProto};
use serde_json::{Value, json};

use super::{MessageId, Schema, common};
use crate::jq::Tape;
use crate::schema::{Compile, Reference};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/protobuf");

/// One message, for us and for Google's library.
struct Subject(Schema, MessageId, Value);

impl Subject {
    fn new(file: &str, message: &str) -> Self {
        let schema = Schema::load(&Path::new(FIXTURES).join(file), &[]).unwrap();
        let id = schema.find(Some(message)).unwrap();
        Self(schema, id, json!({"directory": FIXTURES, "file": file, "message": message}))
    }

    fn all() -> Self {
        Self::new("all.proto", "test.All")
    }

    fn decode(&self, bytes: &[u8]) -> Result<String, String> {
        let mut json = Vec::new();
        self.0.decode(self.1, bytes, &mut json).map_err(|mismatch| mismatch.to_string())?;
        Ok(String::from_utf8(json).unwrap())
    }

    fn encode(&self, json: &str) -> Result<Vec<u8>, String> {
        let (mut tape, mut bytes) = (Tape::default(), Vec::new());
        let written = self.0.encode(self.1, tape.read(json.as_bytes())?, &mut bytes);
        written.map(|()| bytes).map_err(|mismatch| mismatch.to_string())
    }

    fn google_encode(&self, documents: &[&str]) -> Vec<Option<Vec<u8>>> {
        let all =
            python_formats("google_encode", &json!({"schema": self.2, "documents": documents}));
        all.as_array().unwrap().iter().map(|it| it.as_str().map(unhex)).collect()
    }

    /// Null where it refuses.
    fn google_decode(&self, messages: &[Vec<u8>]) -> Vec<Value> {
        let messages: Vec<_> = messages.iter().map(|bytes| hex(bytes)).collect();
        let all = python_formats("google_decode", &json!({"schema": self.2, "messages": messages}));
        serde_json::from_value(all).unwrap()
    }

    /// Checks the bytes of `documents`, and the JSON of each pair of them in a row, which merge.
    fn agrees_with_google(&self, documents: &[&str]) {
        let theirs: Vec<_> = self.google_encode(documents);
        let mut messages = vec![Vec::new()];
        for (document, theirs) in documents.iter().zip(theirs) {
            let theirs = theirs.unwrap_or_else(|| panic!("Google refuses {document}"));
            assert_eq!(self.encode(document).map(|it| hex(&it)), Ok(hex(&theirs)), "{document}");
            messages.push(theirs);
        }
        let pairs: Vec<_> = (messages.iter())
            .flat_map(|one| messages.iter().map(|other| [&one[..], other].concat()))
            .collect();
        for (bytes, theirs) in pairs.iter().zip(self.google_decode(&pairs)) {
            let ours = self.decode(bytes).ok();
            assert_eq!(
                ours.as_deref().map_or(Value::Null, parse),
                floats(theirs),
                "{}",
                hex(bytes)
            );
            // Reading it again as a `Value` would hide a key that comes twice.
            let mut again = Vec::new();
            ours.iter()
                .for_each(|it| Tape::default().read(it.as_bytes()).unwrap().write(&mut again));
            assert_eq!(again, ours.unwrap_or_default().as_bytes());
        }
    }
}

fn parse(json: &str) -> Value {
    floats(serde_json::from_str(json).unwrap())
}

/// Python prints the double 1 of a `Value` as `1`. No other number has more than 32 bits.
fn floats(value: Value) -> Value {
    match value {
        Value::Number(number) => number.as_f64().into(),
        Value::Array(items) => items.into_iter().map(floats).collect(),
        Value::Object(fields) => {
            let field = |(key, value): (String, Value)| match value.as_f64() {
                // Python prints more digits than a tiny `float` needs.
                Some(number) if key.ends_with("_float") => (key, (number as f32).into()),
                _ => (key, floats(value)),
            };
            fields.into_iter().map(field).collect()
        }
        other => other,
    }
}

/// How many entries the maps and structs of an `All` have.
fn entries(all: &Value) -> usize {
    fn keys(value: &Value) -> usize {
        match value {
            Value::Object(fields) => fields.values().map(|it| 1 + keys(it)).sum(),
            Value::Array(items) => items.iter().map(keys).sum(),
            _ => 0,
        }
    }
    let maps = ["counts", "by_number", "by_flag", "by_id", "object", "value", "list"];
    let inner = ["child", "nested"].into_iter().filter_map(|name| all.get(name)).map(entries);
    maps.into_iter().map(|name| keys(&all[name])).chain(inner).sum()
}

/// Each map has one entry, because Google's order of entries is not defined.
const DOCUMENTS: &[&str] = &[
    r#"{"a_double":-0.1,"a_float":0.1,"an_int32":-2147483648,"an_int64":"-9223372036854775808",
        "a_uint32":4294967295,"a_uint64":"18446744073709551615","a_sint32":-2147483648,
        "a_sint64":"9223372036854775807","a_fixed32":4294967295,"a_fixed64":18446744073709551615,
        "an_sfixed32":-1,"an_sfixed64":"-2","flag":true,"text":"é\"\n\u0000😀","data":"/wA=",
        "color":"CRIMSON","far":1}"#,
    r#"{"a_double":0,"an_int64":"0","flag":false,"text":"","data":"","color":"NONE","maybe":0,
        "child":{},"name":"","packed":[],"counts":{},"texts":null,"time":null}"#,
    r#"{"aDouble":"NaN","aFloat":"-Infinity","anInt32":"1e3","a_uint32":2.0,"words":"w","data":"-_8","color":7}"#,
    r#"{"a_double":"1.5","a_float":-0.0,"color":-1,"number":0,"name":null}"#,
    r#"{"nested":{"flag":true,"packed":[1]},"child":{"text":"a","child":{"maybe":1}}}"#,
    r#"{"nested":{"text":"b","packed":[2]},"child":{"flag":true,"child":{"name":"n"}}}"#,
    r#"{"packed":[0,-1,300],"unpacked":[0,1e300],"texts":["","a"],"colors":["RED",0,9],"children":[{},{"far":2}]}"#,
    r#"{"counts":{"a":"1"},"by_number":{"-1":{"flag":true}},"by_flag":{"true":"RED"},"by_id":{"7":"AA=="}}"#,
    r#"{"counts":{"a":0},"by_number":{"0":{}},"by_flag":{"false":"NONE"}}"#,
    r#"{"counts":{"":5}}"#,
    r#"{"time":"0001-01-01T00:00:00Z","span":"-315576000000.999999999s","mask":"a.bC,d"}"#,
    r#"{"time":"9999-12-31T23:59:59.999999999Z","span":"0s","mask":""}"#,
    r#"{"time":"1970-01-01T00:59:59.5+01:00","span":"-0.000001s"}"#,
    r#"{"time":"2024-02-29T12:00:00.000120Z","span":"1.5s"}"#,
    r#"{"object":{"a":[1.5,null,"NaN",true,{"b":{}},[]]},"value":null,"list":[]}"#,
    r#"{"object":{},"value":{"a":false},"list":[0,""]}"#,
    r#"{"value":0,"empty":{},"boxed_long":"0","boxed_text":"","boxed_flag":false,"boxed_float":0,"boxed_numbers":[0,1]}"#,
    r#"{"boxed_long":5,"boxed_text":"t","boxed_flag":true,"boxed_float":"NaN"}"#,
    r#"{"any":[{},{"@type":"type.googleapis.com/test.All"},{"flag":true,"@type":"x/y/test.All"},
        {"@type":"type.googleapis.com/google.protobuf.Duration","value":"1s"},
        {"@type":"type.googleapis.com/google.protobuf.Empty"},
        {"@type":"t/google.protobuf.Any","value":{"@type":"t/google.protobuf.Value","value":null}}]}"#,
];

#[test]
fn every_type_has_the_bytes_and_the_json_that_google_gives_it() {
    // Lengths of one, two and three bytes.
    let long =
        [120, 200, 20_000].map(|size| json!({"child": {"text": "x".repeat(size)}}).to_string());
    let documents: Vec<_> = DOCUMENTS.iter().copied().chain(long.iter().map(|it| &**it)).collect();
    Subject::all().agrees_with_google(&documents);
}

#[test]
fn proto2_has_groups_extensions_and_required_fields() {
    let legacy = Subject::new("legacy.proto", "test.Legacy");
    legacy.agrees_with_google(&[
        r#"{"id":0,"note":"none","numbers":[1,2],"dense":[3,4]}"#,
        r#"{"id":1,"part":[{},{"size":"LARGE","inner":{"flag":false}}],"[test.extra]":"5"}"#,
    ]);
    assert_eq!(legacy.encode("{}").unwrap_err(), "field .id: it is required");
    assert_eq!(
        legacy.encode(r#"{"id":1,"part":[{"size":3}]}"#).unwrap_err(),
        "field .part[0].size: expected a value of test.Legacy.Size, found 3"
    );
}

#[test]
fn damaged_bytes_give_an_error_or_what_google_reads() {
    let (all, mut random) = (Subject::all(), fastrand::Rng::with_seed(5));
    let whole: Vec<_> = DOCUMENTS.iter().map(|json| all.encode(json).unwrap()).collect();
    let damage = |_| {
        let mut bytes = random.choice(&whole).unwrap().clone();
        let place = random.usize(..bytes.len());
        match random.u8(..4) {
            0 => bytes.truncate(place),
            1 => bytes[place] ^= 1 << random.u8(..8),
            _ => bytes[place] = random.u8(..),
        }
        bytes
    };
    let damaged: Vec<_> = (0..3000).map(damage).collect();
    let (mut outcomes, mut kept) = ([0, 0], 0);
    for (bytes, theirs) in damaged.iter().zip(all.google_decode(&damaged)) {
        let ours = all.decode(bytes);
        outcomes[usize::from(ours.is_ok())] += 1;
        match ours {
            // Google's Python drops an entry of a map that has an unknown field, and we keep it.
            Ok(json) if entries(&theirs) < entries(&parse(&json)) && !theirs.is_null() => kept += 1,
            Ok(json) => assert_eq!(parse(&json), floats(theirs), "{}", hex(bytes)),
            // Google passes over a wrong wire type, and the bits of a varint after the 64th.
            Err(error) => {
                assert!(
                    theirs.is_null() || error.contains("expected") || error.contains("64 bits"),
                    "{error}: {theirs}"
                )
            }
        }
    }
    assert!(outcomes.iter().all(|count| *count > 500) && kept < 100, "{outcomes:?} {kept}");
}

#[test]
fn json_that_does_not_fit_is_named_by_its_field() {
    let cases = [
        (r#"{"an_int32":2147483648}"#, "field .an_int32: expected an int32, found 2147483648"),
        (r#"{"a_uint64":-1}"#, "field .a_uint64: expected a uint64, found -1"),
        (r#"{"an_int64":"1.5"}"#, r#"field .an_int64: expected an int64, found "1.5""#),
        (r#"{"an_int64":""}"#, r#"field .an_int64: expected an int64, found """#),
        (r#"{"a_float":1e39}"#, "field .a_float: expected a float, found 1e39"),
        (r#"{"color":"BLUE"}"#, r#"field .color: expected a value of test.Color, found "BLUE""#),
        (r#"{"children":[{"x":1}]}"#, "field .children[0].x: test.All has no such field"),
        (r#"{"texts":[null]}"#, "field .texts[0]: expected a string, found null"),
        (r#"{"texts":"a"}"#, r#"field .texts: expected an array, found "a""#),
        (r#"{"by_number":{"a":{}}}"#, r#"field .by_number["a"]: the key is not an int32"#),
        (
            r#"{"name":"","number":1}"#,
            "field .number: it is in a oneof with name, which is set too",
        ),
        (r#"{"span":"1m"}"#, r#"field .span: expected a duration such as "1.5s", found "1m""#),
        (r#"{"mask":"a_b"}"#, r#"field .mask: expected paths such as "a.bC,d", found "a_b""#),
        (r#"{"any":[{"flag":true}]}"#, r#"field .any[0]: an Any needs a string in "@type""#),
        (
            r#"{"time":"2023-02-29T00:00:00Z"}"#,
            r#"field .time: expected a time such as "1970-01-01T00:00:00Z", found "2023-02-29T00:00:00Z""#,
        ),
    ];
    let all = Subject::all();
    for ((json, message), theirs) in cases.iter().zip(all.google_encode(&cases.map(|it| it.0))) {
        assert_eq!((&*all.encode(json).unwrap_err(), theirs), (*message, None));
    }
    let twice = all.encode(r#"{"text":"a","words":"b"}"#);
    assert_eq!(twice.unwrap_err(), "field .words: it is also given as text");
}

#[test]
fn bytes_that_do_not_fit_are_named_by_their_field() {
    let all = Subject::all();
    for (bytes, message) in [
        ("720561", "field .text: the data ends too soon"),
        ("d201037201ff", "field .children[0].text: a string is not UTF-8"),
        ("7001", "field .text: expected bytes with a length, found a varint"),
        ("00", "0 is not the tag of a field"),
    ] {
        assert_eq!(all.decode(&unhex(bytes)).unwrap_err(), message);
    }
    let nested = |levels| format!("{}{{}}{}", r#"{"child":"#.repeat(levels), "}".repeat(levels));
    let deepest = all.encode(&nested(99)).unwrap();
    assert_eq!(all.decode(&deepest), Ok(nested(99)));
    let length = [deepest.len() as u8 | 0x80, (deepest.len() >> 7) as u8];
    let too_deep = [&[0x8a, 1], &length[..], &deepest].concat();
    let unknown_groups = [0xa3, 0x06].repeat(100_000);
    for error in [
        all.encode(&nested(100)).map(drop),
        all.decode(&too_deep).map(drop),
        all.decode(&unknown_groups).map(drop),
    ] {
        assert!(error.unwrap_err().ends_with("nested deeper than 100 levels"));
    }
}

#[test]
fn a_large_map_keeps_the_last_value_of_a_key() {
    let all = Subject::all();
    let counts = |value: &str| json!({"counts": (0..40).map(|key| (key.to_string(), value)).collect::<Value>()});
    let twice = ["1", "2"].map(|value| all.encode(&counts(value).to_string()).unwrap()).concat();
    assert_eq!(all.decode(&twice), Ok(counts("2").to_string()));
}

#[test]
fn indexes_count_the_messages_that_the_text_declares() {
    let text = "syntax = 'proto3'; message A {} message B { map<string, int32> m = 1; message C {} message D {} }";
    let schema = Schema::compile(text, &[]).unwrap();
    let name = |mut bytes: &[u8]| schema.split_indexes(&mut bytes).ok().map(|id| schema.name(id));
    for (message, indexes) in
        [("A", &[0][..]), ("B", &[2, 2]), ("B.C", &[4, 2, 0]), ("B.D", &[4, 2, 2])]
    {
        let mut written = Vec::new();
        schema.write_indexes(schema.find(Some(message)).unwrap(), &mut written).unwrap();
        assert_eq!((&written[..], name(indexes)), (indexes, Some(message)));
    }
    // Python counts the map's entry too.
    assert_eq!(name(&[4, 2, 4]), Some("B.D"));
    assert_eq!([name(&[2, 4]), name(&[1]), name(&[4, 2]), name(&[])], [None; 4]);

    // A registry prints a map that came as a descriptor with its entry spelled out.
    let text = "syntax = 'proto3'; message B { repeated MEntry m = 1;
        message MEntry { option map_entry = true; string key = 1; int32 value = 2; } message C {} }";
    let schema = Schema::compile(text, &[]).unwrap();
    assert_eq!(schema.name(schema.split_indexes(&mut &[4, 0, 2][..]).unwrap()), "B.C");
    let (first, unused) = (schema.first().unwrap(), Value::Null);
    let spelled = Subject(schema, first, unused);
    assert_eq!(spelled.decode(&unhex("0a050a01611002")).unwrap(), r#"{"m":{"a":2}}"#);
}

#[test]
fn built_in_imports_declare_what_confluents_client_has() {
    let google = "calendar_period color date datetime dayofweek decimal expr fraction interval latlng \
                  money month phone_number postal_address quaternion timeofday";
    let confluent =
        ["meta", "type/decimal", "type/variant"].map(|it| format!("confluent/{it}.proto"));
    let names: Vec<_> =
        google.split(' ').map(|it| format!("google/type/{it}.proto")).chain(confluent).collect();
    let theirs = python_formats("built_in_files", &json!({"names": names}));
    fn outline(message: &DescriptorProto) -> String {
        let mut nested: Vec<_> = message.nested_type.iter().map(outline).collect();
        nested.sort();
        let fields = message.field.iter();
        let fields = fields.map(|it| {
            (it.name(), it.number(), it.label(), it.r#type(), it.type_name(), it.oneof_index)
        });
        format!("{} {:?} {nested:?}", message.name(), fields.collect::<Vec<_>>())
    }
    for (index, name) in names.iter().enumerate() {
        let (files, file) = (Scratch::new("protos"), unhex(theirs[index].as_str().unwrap()));
        let path = files.write("own.proto", common::source(name).unwrap());
        let ours = protox::compile([path], [files.path()]).unwrap().file.pop().unwrap();
        let [ours, theirs] = [ours, FileDescriptorProto::decode(&*file).unwrap()].map(|file| {
            let extensions =
                file.extension.iter().map(|it| (it.name(), it.number(), it.extendee()));
            let messages: Vec<_> = file.message_type.iter().map(outline).collect();
            format!(
                "{} {messages:?} {:?} {:?}",
                file.package(),
                file.enum_type,
                extensions.collect::<Vec<_>>()
            )
        });
        assert_eq!(ours, theirs);
    }
    let text = r#"syntax = "proto3"; import "confluent/meta.proto"; import "google/type/date.proto";
        message M { google.type.Date day = 1 [(confluent.field_meta) = {
            doc: "d", params: [{ key: "connect.type", value: "int8" }] }]; }"#;
    Schema::compile(text, &[]).unwrap();
}

#[test]
fn a_file_is_read_however_it_was_saved_or_says_what_is_wrong() {
    let files = Scratch::new("protos");
    let load = |path: &Path| {
        Schema::load(path, &[PathBuf::from(FIXTURES)]).map(|it| it.find(Some("Order")).is_ok())
    };
    let text = std::fs::read_to_string(format!("{FIXTURES}/shop/order.proto")).unwrap();
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let utf16: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let set = python_formats(
        "descriptor_set",
        &json!({"directory": FIXTURES, "file": "shop/order.proto"}),
    );
    assert_eq!(load(&files.write("bom.proto", windows)), Ok(true));
    assert_eq!(load(&files.write("wide.proto", utf16)), Ok(true));
    assert_eq!(load(&files.write("order.txt", format!("\n{text}"))), Ok(true));
    assert_eq!(load(&files.write("order.desc", unhex(set.as_str().unwrap()))), Ok(true));
    for (text, words) in [
        (
            "syntax = 'proto3';\nmessage A { strin a = 1; }",
            "bad.proto:2:13: name 'strin' is not defined",
        ),
        ("syntax = 'proto3';\nimport 'x/y.proto';", "bad.proto:2:1: import 'x/y.proto' not found"),
        ("edition = \"2023\";", "editions are not supported"),
        ("syntax = “proto3”;", "bad.proto:1:10: invalid token; look for a curly quote"),
    ] {
        let error = load(&files.write("bad.proto", text)).unwrap_err();
        assert!(error.contains(words), "{error}");
    }
    let import = |name: &str| format!("syntax = 'proto3'; import '{name}';");
    let cycle = [Reference { name: "a.proto".into(), text: import("a.proto") }];
    assert!(Schema::compile(&import("a.proto"), &cycle).err().unwrap().contains("cycle"));
}
