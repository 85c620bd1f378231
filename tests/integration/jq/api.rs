//! The library's interface.

use kajaq::jq::{Filter, Input, Output, RunErrorKind};

use super::{compile, results};

#[test]
fn a_failure_takes_back_that_records_results_only() {
    let filter = Filter::compile(".[] | {next: (. + 1)}").unwrap();
    let mut output = Output::new();
    filter.run(b"[1]", &mut output).unwrap();
    filter.run(b"[2, \"x\"]", &mut output).unwrap_err();
    filter.run(b"[3]", &mut output).unwrap();
    assert_eq!(output.iter().collect::<Vec<_>>(), [b"{\"next\":2}", b"{\"next\":4}"]);
    assert_eq!(output.as_bytes(), b"{\"next\":2}{\"next\":4}");
}

#[test]
fn only_what_a_filter_reads_is_parsed() {
    let builder = Filter::builder()
        .variable("key")
        .variable("headers")
        .argument("prefix", Input::String("id-"))
        .definitions("def header($name): $headers[$name];");
    let (broken, mut output) = (Input::Json(b"{"), Output::new());

    let key = compile(&builder, "$prefix + $key");
    assert_eq!(
        (key.reads_input(), key.reads_variable(0), key.reads_variable(1)),
        (false, true, false)
    );
    key.run_with(broken, &[Input::String("7"), broken], &mut output).unwrap();
    key.run_with(broken, &[], &mut output).unwrap();
    assert_eq!(output.as_bytes(), br#""id-7""id-""#);

    let header = compile(&builder, "header(\"a\")");
    let error = header.run_with(Input::Null, &[Input::Null, broken], &mut output).unwrap_err();
    assert_eq!(error.kind(), RunErrorKind::Input);
    assert!(error.message().starts_with("$headers is not JSON"), "{error}");
}

#[test]
fn raw_output_tells_a_string_from_the_value_that_it_spells() {
    let filter = compile(&Filter::builder().raw_output(true), ".[]");
    let mut output = Output::new();
    filter.run(br#"["null", null, "a\n"]"#, &mut output).unwrap();
    assert_eq!(output.as_bytes(), b"nullnulla\n");
    assert_eq!([0, 1, 2].map(|index| output.is_raw(index)), [true, false, true]);
}

#[test]
fn threads_share_a_filter_and_no_record_changes_its_constants() {
    let filter = Filter::compile(
        ". as $n | {seen: [0]} | .seen += [$n] | .even = (\"\\($n)\" | test(\"[02468]$\"))",
    )
    .unwrap();
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| {
                for number in 0..100 {
                    let expected =
                        format!("{{\"seen\":[0,{number}],\"even\":{}}}", number % 2 == 0);
                    assert_eq!(results(&filter, &number.to_string()).unwrap(), [expected]);
                }
            });
        }
    });
}

#[test]
fn only_the_recursive_part_of_a_filter_is_interpreted() {
    let explain = |filter| Filter::compile(filter).unwrap().explain();
    assert_eq!(
        explain("def twice(f): f | f; twice(.a += 1)"),
        "plan         def twice(f): f | f; twice(.a += 1)\n"
    );
    assert_eq!(
        explain("{id, firsts: [combinations[0]]}"),
        "plan         {id, firsts: [<1>[0]]}\ninterpreter  <1> combinations\n"
    );
    for filter in
        ["recurse(.children[]?)", "until(. > 9; . * 2)", "while(. < 9; . * 2)", "repeat(1, 2)"]
    {
        assert_eq!(explain(filter), format!("plan         {filter}\n"));
    }
}
