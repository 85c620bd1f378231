use std::sync::Arc;

use kajaq_testcontainers::{hex, python, unhex};
use serde_json::json;

use super::{Encoder, Original, Schema, Unions};
use crate::jq::{Filter, Output, Tape};
use crate::schema::Compile;

fn decode(schema: &str, body: &[u8]) -> Result<String, String> {
    let mut json = Vec::new();
    Schema::compile(schema, &[])?
        .decode(body, Unions::Plain, &mut json)
        .map_err(|mismatch| mismatch.to_string())?;
    Ok(String::from_utf8(json).unwrap())
}

fn encode(schema: &str, json: &str) -> Result<Vec<u8>, String> {
    let (encoder, mut avro) =
        (Encoder::new(Arc::new(Schema::compile(schema, &[])?), 7), Vec::new());
    encoder
        .encode(Tape::default().read(json.as_bytes())?, None, &mut avro)
        .map_err(|mismatch| mismatch.to_string())?;
    assert_eq!(avro[..5], [0, 0, 0, 0, 7]);
    Ok(avro.split_off(5))
}

fn record(field_type: &str) -> String {
    format!(r#"{{"type":"record","name":"R","fields":[{{"name":"f","type":{field_type}}}]}}"#)
}

/// A type, and values of it as Python writes them and as we do.
#[rustfmt::skip]
const CASES: &[(&str, &[(&str, &str)])] = &[
    (r#""boolean""#, &[("True", "true"), ("False", "false")]),
    (r#""int""#, &[("-2147483648", "-2147483648"), ("64", "64")]),
    (r#""long""#, &[("2**63-1", "9223372036854775807"), ("-2**63", "-9223372036854775808")]),
    (r#""float""#, &[("0.1", "0.1"), ("float('-inf')", r#""-Infinity""#)]),
    (r#""double""#, &[("-0.1", "-0.1"), ("float('nan')", r#""NaN""#), ("5e-324", "5e-324")]),
    (r#""string""#, &[("''", r#""""#), (r#"'é"\n\0😀'"#, r#""é\"\n\u0000😀""#)]),
    (r#""bytes""#, &[(r"b'\xff\0'", r#""/wA=""#)]),
    (r#"{"type":"fixed","name":"F","size":2}"#, &[("b'ab'", r#""YWI=""#)]),
    (r#"{"type":"enum","name":"E","symbols":["A","B"]}"#, &[("'B'", r#""B""#)]),
    (r#"{"type":"array","items":"int"}"#, &[("[]", "[]"), ("[1,2]", "[1,2]")]),
    (r#"{"type":"map","values":["null","long"]}"#, &[("{}", "{}"), ("{'a':1,'b':None}", r#"{"a":1,"b":null}"#)]),
    (r#"["null","int","long","double","string"]"#, &[("1", "1"), ("2**40", "1099511627776"), ("1.5", "1.5"), ("'1'", r#""1""#)]),
    (r#"{"type":"record","name":"n.List","fields":[{"name":"next","type":["null","List"]}]}"#,
        &[("{'next':{'next':None}}", r#"{"next":{"next":null}}"#)]),
    (r#"[{"type":"record","name":"A","fields":[{"name":"a","type":"int"}]},
         {"type":"record","name":"B","fields":[{"name":"b","type":"int"}]}]"#, &[("{'b':1}", r#"{"b":1}"#)]),
    (r#"{"type":"bytes","logicalType":"decimal","precision":28,"scale":3}"#, &[
        ("Decimal('0.000')", "0.000"), ("Decimal('-0.001')", "-0.001"), ("Decimal('0.128')", "0.128"),
        ("Decimal('-1234567890123456789012345.670')", "-1234567890123456789012345.670"),
        ("Decimal('10000000000000000000000.000')", "10000000000000000000000.000")]),
    (r#"{"type":"fixed","name":"D","size":12,"logicalType":"decimal","precision":9}"#, &[("Decimal(-300)", "-300"), ("Decimal(0)", "0")]),
    (r#"{"type":"string","logicalType":"uuid"}"#, &[("UUID(int=1)", r#""00000000-0000-0000-0000-000000000001""#)]),
    (r#"{"type":"int","logicalType":"date"}"#, &[
        ("datetime.date(2024,2,29)", r#""2024-02-29""#), ("datetime.date(1,1,1)", r#""0001-01-01""#),
        ("datetime.date(1900,3,1)", r#""1900-03-01""#), ("datetime.date(9999,12,31)", r#""9999-12-31""#)]),
    (r#"{"type":"int","logicalType":"time-millis"}"#, &[("datetime.time(23,59,58,7000)", r#""23:59:58.007""#)]),
    (r#"{"type":"long","logicalType":"time-micros"}"#, &[("datetime.time(1,2,3,40)", r#""01:02:03.000040""#)]),
    (r#"{"type":"long","logicalType":"timestamp-millis"}"#,
        &[("datetime.datetime(1969,12,31,23,59,59,999000,datetime.timezone.utc)", r#""1969-12-31T23:59:59.999Z""#)]),
    (r#"{"type":"long","logicalType":"local-timestamp-micros"}"#,
        &[("datetime.datetime(2026,1,2,3,4,5,6)", r#""2026-01-02T03:04:05.000006""#)]),
    (r#"{"type":"long","connect.name":"io.debezium.time.NanoTimestamp"}"#, &[("10**18+1", r#""2001-09-09T01:46:40.000000001""#)]),
    (r#"{"type":"int","connect.name":"io.debezium.time.Date"}"#, &[("20812", r#""2026-12-25""#)]),
    (r#"{"type":"record","name":"io.debezium.data.VariableScaleDecimal","fields":[
        {"name":"scale","type":"int"},{"name":"value","type":"bytes"}]}"#, &[(r"{'scale':3,'value':b'\x10\x1d'}", "4.125")]),
    (r#"{"type":"fixed","name":"P","size":12,"logicalType":"duration"}"#,
        &[(r"b'\1\0\0\0\2\0\0\0\3\1\0\0'", r#"{"months":1,"days":2,"milliseconds":259}"#)]),
    (r#"{"type":"int","logicalType":"no-such"}"#, &[("5", "5")]),
];

/// One record with a field for each case, and as many rows as the longest case has values.
fn every_type() -> (String, Vec<[String; 2]>) {
    let join =
        |each: &dyn Fn(usize) -> String| (0..CASES.len()).map(each).collect::<Vec<_>>().join(",");
    let fields = join(&|index| format!(r#"{{"name":"f{index}","type":{}}}"#, CASES[index].0));
    let row = |row: usize| {
        [0, 1].map(|language| {
            let field = |index: usize| {
                let (python, json) = CASES[index].1[row % CASES[index].1.len()];
                format!(r#""f{index}":{}"#, [python, json][language])
            };
            format!("{{{}}}", join(&field))
        })
    };
    (format!(r#"{{"type":"record","name":"All","fields":[{fields}]}}"#), (0..5).map(row).collect())
}

#[test]
fn every_type_has_the_bytes_that_fastavro_gives_it() {
    let (schema, rows) = every_type();
    let data: Vec<_> = rows.iter().map(|[python, _]| python).collect();
    let bodies = python("fastavro_encode", &json!({"schema": schema, "data": data}));
    for (index, [_, json]) in rows.iter().enumerate() {
        let body = unhex(bodies[index].as_str().unwrap());
        assert_eq!(&decode(&schema, &body).unwrap(), json);
        assert_eq!(encode(&schema, json).unwrap(), body, "{json}");
    }
}

#[test]
fn damaged_bytes_give_an_error_or_valid_json() {
    let (text, rows) = every_type();
    let (schema, mut random) = (Schema::compile(&text, &[]).unwrap(), fastrand::Rng::with_seed(3));
    let bodies: Vec<_> = rows.iter().map(|[_, json]| encode(&text, json).unwrap()).collect();
    let mut outcomes = [0, 0];
    for _ in 0..5000 {
        let (mut body, mut json, mut picked) =
            (random.choice(&bodies).unwrap().clone(), Vec::new(), Vec::new());
        let place = random.usize(..body.len());
        match random.u8(..4) {
            0 => body.truncate(place),
            _ => body[place] = random.u8(..),
        }
        let is_decoded = schema.decode(&body, Unions::Plain, &mut json).is_ok();
        let places = schema.pick(&body, ["f26"], Unions::Plain, &mut picked, None);
        outcomes[usize::from(is_decoded)] += 1;
        if is_decoded {
            serde_json::from_slice::<serde::de::IgnoredAny>(&json).unwrap();
            let [last] = places.unwrap();
            assert!(json.ends_with(&[b":", &picked[last], b"}"].concat()));
        }
    }
    assert!(outcomes.iter().all(|count| *count > 500), "{outcomes:?}");
}

#[cfg(feature = "pipeline")]
#[test]
fn an_outline_reads_like_the_json_that_it_describes() {
    use crate::jq::{Input, Outline, Scanned};

    let probe = Filter::compile("[., [paths], [.. | type, (strings | explode)], .f, .f]").unwrap();
    let (mut outline, mut outlined) = (Outline::default(), 0);
    for (field_type, values) in CASES {
        let text = record(field_type);
        let schema = Schema::compile(&text, &[]).unwrap();
        for ((_, value), is_tagged) in values.iter().flat_map(|it| [(it, false), (it, true)]) {
            let (body, mut json) =
                (encode(&text, &format!(r#"{{"f":{value}}}"#)).unwrap(), Vec::new());
            let unions = if is_tagged { Unions::Tagged } else { Unions::Plain };
            schema.decode_outlining(&body, unions, &mut json, Some(&mut outline)).unwrap();
            let Some(scanned) = Scanned::outlined(&json, 0, &mut outline) else {
                let needs_scan =
                    ["map", "duration", "\\u"].map(|it| text.contains(it) || value.contains(it));
                assert!(needs_scan.contains(&true), "{text}");
                continue;
            };
            let (mut own, mut expected) = (Output::new(), Output::new());
            probe.run_reusing(Input::Json(scanned.json()), &[], &mut own).unwrap();
            probe.run(&json, &mut expected).unwrap();
            assert_eq!(str::from_utf8(own.as_bytes()), str::from_utf8(expected.as_bytes()));
            outlined += 1;
        }
    }
    assert!(outlined > 50, "{outlined}");
}

#[test]
fn a_flat_record_is_stepped_over_to_where_decoding_it_ends() {
    let types = [r#""long""#, r#"["null","string"]"#, r#"["double","null"]"#, r#""bytes""#];
    let fields = (0..).zip(types).map(|(at, own)| format!(r#"{{"name":"f{at}","type":{own}}}"#));
    let flat = format!(
        r#"{{"type":"record","name":"F","fields":[{}]}}"#,
        Vec::from_iter(fields).join(",")
    );
    let text = format!(
        r#"{{"type":"record","name":"R","fields":[{{"name":"flat","type":{flat}}},{{"name":"last","type":"string"}}]}}"#
    );
    let schema = Schema::compile(&text, &[]).unwrap();
    assert_eq!(schema.strides.iter().flatten().count(), 1);
    let last = |body: &[u8]| {
        let mut json = Vec::new();
        schema.pick(body, ["last"], Unions::Plain, &mut json, None).map(|_| json)
    };
    for shift in 0..63 {
        let (string, double) = [("null", "0.5"), (r#""é""#, "null")][shift % 2];
        let flat =
            format!(r#"{{"f0":{},"f1":{string},"f2":{double},"f3":"AAEC"}}"#, 1_i64 << shift);
        let json = format!(r#"{{"flat":{flat},"last":"the end"}}"#);
        let body = encode(&text, &json).unwrap();
        assert_eq!((decode(&text, &body), last(&body)), (Ok(json), Some(br#""the end""#.to_vec())));
        assert!((0..body.len()).all(|length| last(&body[..length]).is_none()));
    }
}

#[test]
fn every_count_of_time_comes_back_from_its_text() {
    let mut random = fastrand::Rng::with_seed(4);
    let span = "io.debezium.time.MicroTime";
    for name in [span, "timestamp-millis", "timestamp-nanos", "local-timestamp-micros"] {
        let key = if name == span { "connect.name" } else { "logicalType" };
        let schema = record(&format!(r#"{{"type":"long","{key}":"{name}"}}"#));
        let counts = (0..200).map(|_| random.i64(..) >> random.u8(..64));
        for count in counts.chain([i64::MIN, i64::MAX]) {
            let body = encode(&schema, &format!(r#"{{"f":{count}}}"#)).unwrap();
            assert_eq!(
                encode(&schema, &decode(&schema, &body).unwrap()),
                Ok(body),
                "{name} {count}"
            );
        }
    }
    let schema = r#"{"type":"long","logicalType":"timestamp-millis"}"#;
    assert_eq!(encode(schema, r#""1970-01-01T10:00:01+10:00""#), encode(schema, "1000"));
}

#[test]
fn a_nullable_decimal_keeps_its_digits_and_its_bytes() {
    let schema = r#"["null",{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}]"#;
    assert_eq!(decode(schema, &unhex("020404d2")).unwrap(), "12.34");
    for spelling in ["12.34", "12.3400", "1234e-2"] {
        assert_eq!(encode(schema, spelling).unwrap(), unhex("020404d2"));
    }
}

#[test]
fn only_a_missing_field_takes_its_default() {
    let schema = r#"{"type":"record","name":"R","fields":[
        {"name":"name","type":["string","null"],"default":"x"},
        {"name":"raw","type":"bytes","default":"\u00ff"}]}"#;
    let through = |json| decode(schema, &encode(schema, json).unwrap()).unwrap();
    assert_eq!(through(r#"{"name":null}"#), r#"{"name":null,"raw":"/w=="}"#);
    assert_eq!(through("{}"), r#"{"name":"x","raw":"/w=="}"#);
}

#[test]
fn a_value_that_does_not_fit_is_named_by_its_field() {
    let decimal = r#"{"type":"bytes","logicalType":"decimal","precision":4,"scale":2}"#;
    for (field_type, json, message) in [
        (r#""int""#, r#"{"f":2147483648}"#, "field .f: expected an int, found 2147483648"),
        (r#""long""#, r#"{"f":1.5}"#, "field .f: expected a long, found 1.5"),
        (r#""float""#, r#"{"f":1e39}"#, "field .f: expected a float, found 1e39"),
        (r#""int""#, "{}", "field .f: it is missing, and has no default"),
        (r#""int""#, r#"{"f":1,"g":2}"#, "field .g: the schema has no such field"),
        (r#"["null","int"]"#, r#"{"f":"1"}"#, r#"field .f: expected null or an int, found "1""#),
        (
            r#"{"type":"array","items":["null","R"]}"#,
            r#"{"f":[null,{"f":1}]}"#,
            "field .f[1].f: expected an array, found 1",
        ),
        (decimal, r#"{"f":1.234}"#, "field .f: 1.234 has more than 2 decimal places"),
        (decimal, r#"{"f":100}"#, "field .f: 100 has more than the 4 digits allowed"),
        (
            r#"{"type":"int","logicalType":"date"}"#,
            r#"{"f":"2023-02-29"}"#,
            r#"field .f: expected a time such as "1970-01-01", found "2023-02-29""#,
        ),
    ] {
        assert_eq!(encode(&record(field_type), json).unwrap_err(), message);
    }
}

#[test]
fn bytes_that_do_not_fit_are_named_by_their_field() {
    for (field_type, hex, message) in [
        (r#""string""#, "0661", "field .f: the data ends too soon"),
        (r#""string""#, "02ff", "field .f: a string is not UTF-8"),
        (r#"["null","int"]"#, "04", "field .f: 2 is not a branch of the union"),
        (r#""int""#, "0000", "the last field is followed by 1 byte"),
        (
            r#"{"type":"array","items":"null"}"#,
            "feffffffff0f",
            "field .f: it takes more than 128 MiB as JSON",
        ),
    ] {
        assert_eq!(decode(&record(field_type), &unhex(hex)).unwrap_err(), message);
    }
    assert!(decode(&record(r#""R""#), &[]).unwrap_err().ends_with("nested deeper than 256 levels"));
}

#[test]
fn blocks_may_state_their_size_and_bare_bytes_have_no_length() {
    assert_eq!(
        decode(r#"{"type":"array","items":"int"}"#, &unhex("03040204020600")).unwrap(),
        "[1,2,3]"
    );
    assert_eq!(decode(r#""bytes""#, b"ab").unwrap(), r#""YWI=""#);
    assert_eq!(encode(r#""bytes""#, r#""YWI=""#).unwrap(), b"ab");
}

const EVENT: &str = r#"[{"type":"record","name":"shop.Created","fields":[{"name":"id","type":"long"}]},
    {"type":"record","name":"shop.Deleted","fields":[{"name":"id","type":"long"}]}]"#;

/// From Avro to Avro of the same schema, through a filter.
fn transcode(schema: &str, body: &str, filter: &str, is_tagged: bool) -> Result<String, String> {
    let (schema, body) = (Arc::new(Schema::compile(schema, &[])?), unhex(body));
    let (mut json, mut output, mut avro) = (Vec::new(), Output::new(), Vec::new());
    let unions = if is_tagged { Unions::Tagged } else { Unions::Plain };
    schema.decode(&body, unions, &mut json).unwrap();
    Filter::compile(filter).unwrap().run(&json, &mut output).unwrap();
    let (mut original, mut tape) = (Original::default(), Tape::default());
    original.read(&schema, &body).unwrap();
    let encoder = Encoder::new(schema, 7).tagged(is_tagged);
    let branches = original.branches().filter(|_| encoder.has_overlap());
    let written = encoder.encode(tape.read(output.as_bytes())?, branches.as_ref(), &mut avro);
    written.map(|()| hex(&avro[5..])).map_err(|mismatch| mismatch.to_string())
}

#[test]
fn a_value_that_no_filter_changed_keeps_its_branch() {
    let names = r#"{"type":"enum","name":"E","symbols":["A"]}"#;
    let date = r#"{"type":"int","logicalType":"date"}"#;
    for (schema, body) in [
        (EVENT, "020e"),
        (r#"["long","double"]"#, "020000000000003440"),
        (r#"["double","long"]"#, "0228"),
        (r#"["null","int","long"]"#, "0402"),
        (r#"["double","float"]"#, "02cdcccc3d"),
        (r#"["string","double"]"#, "02000000000000f07f"),
        (r#"["string","bytes"]"#, "020261"),
        (&format!(r#"["string",{names}]"#), "0200"),
        (&format!(r#"["string",{date}]"#), "0202"),
        (r#"[{"type":"map","values":"int"},{"type":"record","name":"P","fields":[]}]"#, "02"),
        (&format!(r#"{{"type":"array","items":{EVENT}}}"#), "06020e000e020e00"),
        (&format!(r#"{{"type":"map","values":{EVENT}}}"#), "040261020e0262000e00"),
    ] {
        for is_tagged in [false, true] {
            assert_eq!(
                transcode(&record(schema), body, "{f}", is_tagged).as_deref(),
                Ok(body),
                "{schema}"
            );
        }
    }
    let both = r#"["shop.Created","shop.Deleted"]"#;
    let schema = format!(
        r#"{{"type":"record","name":"R","fields":[{{"name":"a","type":{EVENT}}},{{"name":"b","type":{both}}},
            {{"name":"n","type":"int"}},{{"name":"list","type":{{"type":"array","items":{both}}}}}]}}"#
    );
    let run = |body, filter| transcode(&schema, body, filter, false);
    assert_eq!(run("020e000e0000", ".n += 1").unwrap(), "020e000e0200");
    assert_eq!(run("020200040000", "{a: .b, b: .a, n, list: [.a]}").unwrap(), "000402020002020200");
    // Of two equal values, nothing says which one is left.
    let error = run("000200020004000e020e00", ".list |= .[1:]").unwrap_err();
    assert!(error.starts_with("field .list[0]: it fits both"), "{error}");
}

#[test]
fn a_tag_chooses_the_branch_and_a_tie_is_an_error() {
    let tagged = |filter| transcode(EVENT, "020e", filter, true);
    assert_eq!(tagged(r#"{Created: .["shop.Deleted"]}"#).unwrap(), "000e");
    assert_eq!(tagged(r#"{"shop.Deleted": {id: 1}}"#).unwrap(), "0202");
    assert_eq!(
        tagged("{Deleted: {}}").unwrap_err(),
        "field .Deleted.id: it is missing, and has no default"
    );
    assert_eq!(
        transcode(EVENT, "020e", ".id += 1", false).unwrap_err(),
        r#"it fits both shop.Created and shop.Deleted; set `avro_unions: tagged`, and write {"shop.Deleted": …}"#
    );
    assert!(
        encode(EVENT, r#"{"Deleted":{"id":1}}"#)
            .unwrap_err()
            .contains("needs `avro_unions: tagged`")
    );

    let wider = EVENT.replacen("}]}", r#"},{"name":"note","type":"string","default":""}]}"#, 1);
    assert_eq!(encode(&wider, r#"{"id":7}"#).unwrap(), [2, 14]);
    assert_eq!(hex(&encode(r#"["long","double"]"#, "20.0").unwrap()), "020000000000003440");
    assert_eq!(encode(r#"["null","long"]"#, "20.0").unwrap(), [2, 40]);
}

#[test]
fn a_top_level_decimal_has_no_length() {
    let schema = r#"{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}"#;
    assert_eq!(decode(schema, &[0x04, 0xd2]).unwrap(), "12.34");
    assert_eq!(encode(schema, "12.34").unwrap(), [0x04, 0xd2]);
}

#[test]
fn a_uuid_and_a_time_of_day_have_to_be_one() {
    let uuid = r#"{"type":"string","logicalType":"uuid"}"#;
    assert_eq!(encode(uuid, r#""7""#).unwrap_err(), r#"expected a UUID, found "7""#);
    assert_eq!(decode(uuid, b"\x027").unwrap(), r#""7""#);
    let millis = r#"{"type":"int","logicalType":"time-millis"}"#;
    let span = r#"{"type":"int","connect.name":"io.debezium.time.Time"}"#;
    for json in [r#""25:00:00""#, r#""24:00:00""#, r#""-00:00:01""#, "86400000"] {
        assert!(encode(millis, json).is_err() && encode(span, json).is_ok(), "{json}");
    }
}
