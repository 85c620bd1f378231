//! That filters mean what they mean in jq 1.8, and differ only as documented.

use kajaq::jq::Filter;

use super::oracle::Tally;
use super::{cases, compile, results, run, tiers};

#[test]
fn everyday_cases_pass_on_both_tiers() {
    let cases = cases::parse(include_str!("everyday.jsonl")).unwrap();
    assert_eq!(cases.len(), 134);
    for tier in tiers() {
        for case in &cases {
            // jq gives no results here by halting; kajaq gives none by refusing the filter.
            if case.filter.contains("then halt ") {
                assert_eq!(
                    tier.compile(&case.filter).unwrap_err().message(),
                    "halt is not supported"
                );
            } else if let Err(report) = case.check(&tier) {
                panic!("{report}");
            }
        }
    }
}

#[test]
fn corners_of_the_language_give_what_jq_gives() {
    let filters: Vec<_> =
        include_str!("like_jq.txt").lines().filter(|line| !line.starts_with('#')).collect();
    let mut tally = Tally::default();
    tally.compare_with_jq(&tiers(), &filters, &["null".into()]);
    tally.assert_no_differences(1.0);
}

/// The builtins of jq itself, as `name/arity`.
fn builtins_of_jq() -> Vec<String> {
    let mut jq = std::process::Command::new(kajaq_testcontainers::jq());
    serde_json::from_slice(&jq.args(["-n", "builtins"]).output().unwrap().stdout).unwrap()
}

fn call(builtin: &str, arguments: &[&str]) -> String {
    let (name, arity) = builtin.split_once('/').unwrap();
    match arity.parse().unwrap() {
        0 => name.into(),
        arity => format!("{name}({})", arguments.repeat(4)[..arity].join("; ")),
    }
}

#[test]
fn every_builtin_of_jq_exists_or_is_refused_by_name() {
    let ours: Vec<String> = serde_json::from_str(&run("builtins", "null").unwrap()).unwrap();
    let theirs = builtins_of_jq();
    assert!(theirs.len() > 200);
    let added: Vec<_> = ours.iter().filter(|builtin| !theirs.contains(builtin)).collect();
    assert_eq!(added, ["sha256/0", "sha1/0", "md5/0", "hmac_sha256/1", "uuid/0", "geo_distance/5"]);
    for builtin in theirs.iter().filter(|builtin| !ours.contains(builtin)) {
        let error = Filter::compile(&call(builtin, &["."])).unwrap_err();
        assert!(error.message().ends_with("is not supported"), "{error}");
    }
}

#[test]
fn every_builtin_treats_every_type_as_jq_does() {
    const VALUES: [&str; 11] =
        ["null", "true", "0", "-1", "1", "\"\"", "\"a\"", "[]", "[1,\"a\",[0]]", "{}", "{\"a\":1}"];
    // These never end, depend on the clock or the C library, print, or are kajaq's own.
    const UNCOMPARED: &str = "repeat recurse while until range now debug stderr builtins fromjson \
                              geo_distance sha256 sha1 md5 hmac_sha256 uuid";
    let ours: Vec<String> = serde_json::from_str(&run("builtins", "null").unwrap()).unwrap();
    let mut filters = Vec::new();
    for builtin in ours
        .iter()
        .filter(|it| !UNCOMPARED.split(' ').any(|name| it.starts_with(&format!("{name}/"))))
    {
        let rounded = "if type == \"number\" then . * 1e9 | round else . end";
        let attempt = format!("try [{} | {rounded}] catch .", call(builtin, &["$a", "$b"]));
        let values = VALUES.join(",");
        filters.push(match builtin.rsplit('/').next() {
            Some("0") => attempt,
            Some("1") => format!("({values}) as $a | {attempt}"),
            _ => format!("({values}) as $a | (null, 1, \"g\", []) as $b | {attempt}"),
        });
    }
    let mut tally = Tally::default();
    let filters: Vec<_> = filters.iter().map(String::as_str).collect();
    tally.compare_with_jq(&tiers()[..1], &filters, &VALUES.map(String::from));
    tally.assert_no_differences(1.0);
}

#[test]
fn the_deliberate_differences_hold_on_both_tiers() {
    for (filter, input, expected) in [
        (
            ". + 1, . * 2, . - 1, . / 3, . % 10, -.",
            "9007199254740993",
            "9007199254740994 18014398509481986 9007199254740992 3002399751580331 3 -9007199254740993",
        ),
        (
            ". - 1, . + 1, floor",
            "18446744073709551615",
            "18446744073709551614 18446744073709552000 18446744073709551615",
        ),
        (". - 1, -.", "-9223372036854775808", "-9223372036854776000 9223372036854775808"),
        (
            "., sort, map(tostring)",
            "[1e3,-0,1.0E-2]",
            r#"[1e3,-0,1.0E-2] [-0,1.0E-2,1e3] ["1e3","-0","1.0E-2"]"#,
        ),
        (
            ".[] | fromdate",
            r#"["2024-01-15t10:00:00.5z", "2024-01-15 10:00:00-01:30"]"#,
            "1705312800.5 1705318200",
        ),
    ] {
        for tier in tiers() {
            assert_eq!(
                results(&compile(&tier, filter), input).unwrap().join(" "),
                expected,
                "{filter}"
            );
        }
    }
}

#[test]
fn work_grows_in_proportion_to_the_keys_of_an_object() {
    let members: Vec<_> = (0..10_000).map(|number| format!("\"key{number}\":{number}")).collect();
    let input = format!("{{{}}}", members.join(","));
    let mut limits = kajaq::jq::Limits::default();
    limits.steps = 100 * members.len() as u64;
    for filter in [
        "with_entries(.key |= ascii_upcase)",
        "map_values(. + 1)",
        ". * . + .",
        "[keys[] as $key | .[$key]]",
        "to_entries | [range(length) as $at | .[$at]]",
        "reduce to_entries[] as $entry ({}; .[$entry.key] = $entry.value)",
        "reduce to_entries[] as $entry ({}; . + {($entry.key): 1})",
        "reduce .[] as $value ({}; .all += [$value]) | .all",
        "reduce keys[] as $key (.; .[$key + \"!\"] = .[$key] | del(.[$key]))",
        "pick(.[])",
        "del(.[] | select(. < 0))",
        "select(. == map_values(.))",
        "fromstream(tostream)",
    ] {
        let filter = compile(&Filter::builder().limits(limits), &format!("{filter} | length"));
        assert_eq!(
            results(&filter, &input).map_err(|error| error.to_string()),
            Ok(vec!["10000".into()]),
            "{filter:?}"
        );
    }
}
