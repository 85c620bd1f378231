//! That no filter and no record takes the process down.

use kajaq::jq::{Filter, Limits, RunErrorKind};

use super::{compile, results, run, tiers};

/// Filters that would never end or would exhaust something, each with the limit that stops it.
pub const RUNAWAYS: [(&str, &str); 24] = [
    ("def f: 1 + f; f", "stack"),
    ("def f: [f]; f", "stack"),
    ("def f(g): f(g | g); f(.)", "stack"),
    ("path(def f: .a | f; f)", "stack"),
    ("def f: f; f", "steps"),
    ("def f: (1, 2) | f; f", "size"),
    ("repeat(1)", "results"),
    ("last(repeat(1))", "steps"),
    ("range(0; infinite; 1) | empty", "steps"),
    ("[range(1e9)]", "steps|size"),
    ("[range(1e9)] | length", "steps|size"),
    ("\"x\" * 10000000000", "size"),
    ("reduce range(64) as $_ (\"x\"; . + .)", "size"),
    ("[range(1e5) | \"x\" * 100000] | length", "size"),
    (".[500000000] = 1", "size"),
    ("reduce range(64) as $_ (0; [., .])", "steps|size"),
    ("reduce range(64) as $_ (0; [., .]) | tojson", "steps|size"),
    ("reduce range(100000) as $_ (0; [.])", "depth"),
    ("reduce range(100000) as $_ (0; {a: .}) | [., {a: .}] | sort", "depth"),
    ("setpath([range(100000) | 0]; 1)", "depth"),
    ("\"[\" * 100000 | fromjson", "depth"),
    ("0 | strftime(\"%99999999999Y\")", "size"),
    ("jn(2e9; 1e10)", "steps"),
    ("\"a\" * 40 | test(\"^(a|a?)+\\\\1(?!a)b\")", "steps"),
];

/// Runs `test` on a thread with Rust's default stack.
fn on_a_small_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(2 << 20).spawn(test).unwrap().join().unwrap();
}

#[test]
fn a_runaway_fails_with_a_limit_that_try_cannot_swallow() {
    on_a_small_stack(|| {
        let mut limits = Limits::default();
        (limits.steps, limits.size, limits.results) = (2_000_000, 16 << 20, 1000);
        for (tier, builder) in tiers().into_iter().enumerate() {
            for (filter, names) in RUNAWAYS {
                let guarded = format!("if . then 1 else try ({filter}) catch 0 end");
                let filter = compile(&builder.clone().limits(limits), &guarded);
                let error = results(&filter, "null").expect_err(&guarded);
                assert_eq!(error.kind(), RunErrorKind::Limit, "{filter:?}: {error}");
                // The interpreter spends more of everything, so it may meet another limit first.
                let is_named = names.split('|').any(|name| error.message().contains(name));
                assert!(
                    is_named || (tier == 1 && error.message().contains("limit")),
                    "{filter:?}: {error}"
                );
                assert_eq!(results(&filter, "true").unwrap(), ["1"]);
            }
        }
    });
}

#[test]
fn a_pattern_of_many_large_parts_is_compiled_small_or_refused() {
    let run = |part: &str, count| {
        let filter = format!(r#"test([range({count}) | "(?>{part}\(.))?"] | add)"#);
        results(&compile(&Filter::builder(), &filter), r#""a""#)
    };
    assert_eq!(run(r"\\w{1,150}", 100).unwrap(), ["true"]);
    assert_eq!(run(r"\\w+\\w", 3000).unwrap(), ["true"]);
    let error = run(r"(?:\\w+,){1000}", 1000).unwrap_err();
    assert!(error.message().contains("more than 32 MiB"), "{error}");
}

#[test]
fn a_slice_does_not_cost_its_length_nor_keep_a_much_longer_array_alive() {
    let mut limits = Limits::default();
    (limits.steps, limits.size) = (4_000_000, 16 << 20);
    for (filter, expected) in [
        ("[range(7000)] | until(length == 0; .[1:])", "[]"),
        ("[range(7000)] | until(length == 2; .[1:-1])", "[3499,3500]"),
        ("[range(100)] | .[10:][10:-30] | [length, first, last, .[1], add]", "[50,20,69,21,2225]"),
        ("[range(40)] as $all | $all[1:] | .[0] = -1 | [.[:2], $all[:2]]", "[[-1,2],[0,1]]"),
        ("[range(40)] | .[1:] | [. == [range(1; 40)], . == (tojson | fromjson)]", "[true,true]"),
        ("[range(200) | [] | .[9999] = 1 | .[:40]] | length", "200"),
    ] {
        for builder in tiers() {
            let results = results(&compile(&builder.limits(limits), filter), "null");
            assert_eq!(results.unwrap(), [expected], "{filter}");
        }
    }
}

#[test]
fn each_limit_allows_its_value_and_no_more() {
    let check = |set: fn(&mut Limits), filter: &str, within: &str, beyond: &str| {
        let mut limits = Limits::default();
        set(&mut limits);
        let filter = compile(&Filter::builder().limits(limits), filter);
        // Nothing carries over from one record to the next.
        for _ in 0..3 {
            assert_eq!(results(&filter, beyond).unwrap_err().kind(), RunErrorKind::Limit);
            results(&filter, within).unwrap();
        }
    };
    check(|limits| limits.depth = 2, ".", "[[1]]", "[[[1]]]");
    check(|limits| limits.results = 2, ".[]", "[1,2]", "[1,2,3]");
    check(|limits| limits.size = 4, ".", "1234", "12345");
    check(|limits| limits.size = 10_000, "\"x\" * . | length", "9000", "10001");
    check(|limits| limits.steps = 10_000, "add(range(.))", "1000", "10000");
}

#[test]
fn the_deepest_allowed_record_can_be_worked_on_with_a_small_stack() {
    on_a_small_stack(|| {
        let nested = |depth| format!("{}1{}", "[ ".repeat(depth), "]".repeat(depth));
        let filter = "[walk(.) == ., ([..] | length), flatten, ((.. | numbers) += 1 | tojson | length), contains(.)]";
        assert_eq!(run(filter, &nested(512)).unwrap(), "[true,513,[1],1025,true]");
        assert_eq!(run(".", &nested(1_000_000)).unwrap_err().kind(), RunErrorKind::Limit);
        assert_eq!(run("reduce range(200000) as $_ (0; [{a: .}]) | length", "0").unwrap(), "1");
    });
}

#[test]
fn a_deep_filter_runs_or_is_refused_on_a_small_stack() {
    on_a_small_stack(|| {
        let shapes = [
            ("(", ")"),
            ("[", "]"),
            ("{a: ", "}"),
            ("-", ""),
            ("1 + ", ""),
            (". // ", ""),
            ("(., empty) | ", ""),
            ("", "?"),
            ("", "[0]"),
            ("try ", ""),
            ("\"\\(", ")\""),
            ("if . then 1 else ", " end"),
            (". as [$a] | ", ""),
            ("def f: ", "; f"),
            ("[null] | map(", ")"),
        ];
        for (open, close) in shapes {
            for depth in [100, 500, 750, 30_000] {
                for tier in tiers() {
                    let filter = format!("{}(.){}", open.repeat(depth), close.repeat(depth));
                    match tier.compile(&filter) {
                        Ok(filter) => {
                            let message =
                                results(&filter, "null").err().map(|error| error.to_string());
                            assert!(message.as_ref().is_none_or(|it| it.contains("stack") || it.contains("negated")), "{message:?}");
                        }
                        Err(error) => assert!(
                            depth > 100 && error.message().contains("limit"),
                            "{open}: {error}"
                        ),
                    }
                }
            }
        }
    });
}

#[test]
fn a_filter_that_doubles_with_each_definition_is_refused() {
    let filter = format!("def f: .; {} f", "def g: f | f; def f: g | g; ".repeat(30));
    let error = Filter::compile(&filter).unwrap_err();
    assert!(error.message().contains("operations"), "{error}");
}
