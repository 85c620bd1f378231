//! Tapes that are handed on, judged by filters that scan the same text.

use fastrand::Rng;

use super::*;
use crate::jq::RunErrorKind;
use crate::jq::samples::value;

/// Filters of the fast path that give an array or object, or now and then something else.
const STAGES: [&str; 14] = [
    ".",
    ".a",
    ".b // .",
    "select(.a != null)",
    "{a, b, c}",
    "{b: .a, a: {a: .b, b: [.c, .a]}, c: $extra}",
    r#"{a: ., "é": 1.50, b: "x\ny", c: {a: [], b: {}}}"#,
    r#"{"a\"b": .a, a: .b}"#,
    r#"{a: "\(.c)!", b: length, c: (.a == .b)}"#,
    "{a: [.[]? | select(. != null)], b: (.a | select(. != 1))}",
    "{a: [.[]? | {a: ., b: select(. != true)}], b: [], c: null}",
    "[.[]?]",
    "[.a, empty, {a: .b}]",
    "{a: (.c * 2), b: .}",
];

/// It reads every part of a tape. Each field is read twice, since the second goes by the first's hint.
const PROBE: &str = "[., [paths], [.. | type, (strings, arrays, objects | length)],
    [.. | objects | .a, .b, .c, .[\"é\"], .a, .b], [.. | numbers | . + 0], [.. | strings | . + \"\"]]";

fn compile(text: &str, limits: Limits) -> Filter {
    Filter::builder().variable("extra").limits(limits).compile(text).unwrap()
}

type Results = Result<Vec<String>, String>;

fn results(outcome: Result<(), RunError>, output: &Output) -> Results {
    outcome.map_err(|error| error.to_string())?;
    Ok(output.iter().map(|json| String::from_utf8(json.to_vec()).unwrap()).collect())
}

/// Runs `stages` in a row both ways, and counts the tapes that were handed on.
fn compare(stages: &[&Filter], probe: &Filter, json: &[u8], variables: &[Input<'_>]) -> usize {
    let (mut scanned, mut reused) = (Output::new(), Output::new());
    let (input, text) = (Input::Json(json), String::from_utf8_lossy(json));
    assert_eq!(
        results(probe.run_reusing(input, &[], &mut reused), &reused),
        results(probe.run_with(input, &[], &mut scanned), &scanned),
        "{text}"
    );
    let [stage, later @ ..] = stages else { return 0 };
    scanned.clear();
    reused.clear();
    let expected = results(stage.run_with(input, variables, &mut scanned), &scanned);
    match stage.run_handing_on(input, variables, true, &mut reused) {
        Ok(Some(result)) => {
            let own = String::from_utf8(result.json().to_vec()).unwrap();
            assert_eq!((Ok(vec![own]), reused.len()), (expected, 0), "{stage:?} on {text}");
            1 + compare(later, probe, result.json(), variables)
        }
        other => {
            assert_eq!(results(other.map(drop), &reused), expected, "{stage:?} on {text}");
            reused.iter().map(|json| compare(later, probe, json, variables)).sum()
        }
    }
}

#[test]
fn a_tape_that_is_handed_on_reads_like_its_text() {
    let (mut random, mut handed_on) = (Rng::with_seed(1), 0);
    for limits in [Limits::default(), Limits { depth: 5, ..Limits::default() }] {
        let (stages, probe) =
            (STAGES.map(|it| compile(it, limits)), compile(PROBE, Limits::default()));
        for round in 0..1500 {
            let space = if round % 4 == 0 { " " } else { "" };
            let [json, extra] = [0, 1].map(|depth| value(&mut random, space, depth));
            let chain = [(); 3].map(|()| random.choice(&stages).unwrap());
            handed_on += compare(&chain, &probe, json.as_bytes(), &[Input::Json(extra.as_bytes())]);
        }
    }
    assert!(handed_on > 2000, "{handed_on}");
}

#[test]
fn a_result_is_not_scanned_again() {
    let (first, second) =
        (compile("{b: [.a]}", Limits::default()), compile(".b", Limits::default()));
    let (input, mut output) = (br#"{"a":1}"#, Output::new());
    let result = first.run_handing_on(Input::Json(input), &[], true, &mut output).unwrap().unwrap();
    second.run_reusing(Input::Json(result.json()), &[], &mut output).unwrap();
    assert_eq!(output.as_bytes(), b"[1]");
    assert!(RECENT.with_borrow(|recent| recent.scanned.source() == input));
    assert!(Scanned::recall(br#"{"b":[1]}"#).is_some() && Scanned::recall(input).is_none());
}

#[test]
fn a_result_that_is_handed_on_meets_the_same_limits() {
    let long = format!(r#"{{"a":"{}"}}"#, "x".repeat(Outline::LONGEST / 2));
    let run = |text, limits, json: &str| {
        let (input, mut output) = (Input::Json(json.as_bytes()), Output::new());
        let outcome = compile(text, limits).run_handing_on(input, &[], true, &mut output);
        outcome.map(|it| (it.is_some(), output.as_bytes().len())).map_err(|error| error.kind())
    };
    assert_eq!(run("[.a]", Limits::default(), &long), Ok((true, 0)));
    assert_eq!(run("[.a, .a]", Limits::default(), &long), Ok((false, Outline::LONGEST + 7)));
    for limits in
        [Limits { size: 6, ..Limits::default() }, Limits { results: 0, ..Limits::default() }]
    {
        for text in [".", "{a}"] {
            assert_eq!(run(text, limits, r#"{"a":1}"#), Err(RunErrorKind::Limit), "{text}");
        }
    }
}

#[test]
fn handing_on_takes_no_further_steps() {
    let (objects, text) = (vec![r#"{"a":1}"#; 1000].join(","), r"\n".repeat(10_000));
    for (filter, json, steps) in [
        (r#"{r: [.[] | {a}], "q\"": 1}"#, format!("[{objects}]"), 2000),
        ("type", format!(r#" "{text}""#), 100),
    ] {
        let filter = compile(filter, Limits { steps, ..Limits::default() });
        let (input, mut output) = (Input::Json(json.as_bytes()), Output::new());
        filter.run_handing_on(input, &[], true, &mut output).unwrap();
        assert_eq!(output.len(), 1);
    }
}
