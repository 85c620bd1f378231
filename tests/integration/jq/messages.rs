//! What people are told about a bad filter or a failed record.

use kajaq::jq::Filter;

use super::run;

#[test]
fn a_compile_error_points_into_the_filter_and_suggests_a_name() {
    let error = Filter::compile(".items\n| map(\"é\" | lenght)").unwrap_err();
    let expected = "lenght/0 is not defined (line 2, column 13 of the filter)
  | map(\"é\" | lenght)
              ^^^^^^
  hint: did you mean length?";
    assert!(error.to_string().starts_with(expected), "{error}");
}

#[test]
fn each_mistake_gets_its_own_advice() {
    for (filter, advice) in [
        (". as $name | $nmae", "did you mean $name?"),
        ("sub(\"a\", \"b\")", "there is sub/2 and sub/3, with `;` between arguments"),
        ("{id: user}", "write .user"),
        ("test(\"\\d\")", "write a backslash twice"),
        ("{.a: 1}", "needs parentheses"),
        ("if . then 1", "expected `end`, but the filter ends"),
        (". |\u{a0}.a", "found the character U+00A0"),
        ("\"open", "no closing quote"),
        ("@base32", "@base32 is not a format"),
        (".headers.x-trace-id | length", r#"needs quotes: ."x-trace-id""#),
        ("env.HOME", "cannot read the environment"),
        ("$ENV.HOME", "cannot read the environment"),
        ("[inputs]", "one record at a time"),
        ("halt", "use empty to drop the record"),
        ("import \"data\" as $data; $data", "modules are not supported"),
        ("include \"a\"; .", "modules are not supported"),
    ] {
        let error = Filter::compile(filter).unwrap_err().to_string();
        assert!(error.contains(advice) && !error.contains("looks like JMESPath"), "{error}");
    }
}

#[test]
fn jmespath_is_recognised() {
    for query in [
        "reservations[].instances[].[tags[?Key=='Name'].Values[] | [0], type, state.name]",
        "{content: content, language: max_by(language, &confidence).code}",
        "sentiment[?confidence > `0.3`]",
        "people[*].name",
        "user.address.city",
        "items[0]",
        "length(@)",
        "@",
    ] {
        let error = Filter::compile(query).unwrap_err();
        assert!(error.hint().is_some_and(|hint| hint.contains("looks like JMESPath")), "{error}");
    }
}

#[test]
fn a_run_time_error_names_the_operation_the_types_and_the_place() {
    for (filter, message, at) in [
        ("{all: [.items[]]}", "Cannot iterate over null (null)", ".items[]"),
        ("[.n + .s]", "number (1) and string (\"x\") cannot be added", ".n + .s"),
        ("[.s, .n.a.b]", "Cannot index number with string (\"a\")", ".n.a.b"),
        (".s | map(. + 1)", "Cannot iterate over string (\"x\")", "map(. + 1)"),
        ("error({code: .n})", "{\"code\":1} (not a string)", "error({code: .n})"),
        ("error(\"two\\nlines\")", "two\\nlines", "error(\"two\\nlines\")"),
    ] {
        let error = run(filter, r#"{"n": 1, "s": "x"}"#).unwrap_err();
        assert_eq!((error.message(), error.at()), (message, Some(at)));
    }
    let error = run(".items[]", "{}").unwrap_err();
    assert_eq!(error.hint(), Some("write .items[]? to allow a missing field"));
}
