//! That regular expressions match what they match in jq, and that steps bound their work.

use std::ops::Range;

use fastrand::Rng;
use kajaq::jq::{Filter, Limits, RunError, RunErrorKind};

use super::oracle::Tally;
use super::{compile, results};

fn run_within(steps: u64, filter: &str, subject: &str) -> Result<String, RunError> {
    let mut limits = Limits::default();
    limits.steps = steps;
    let filter = compile(&Filter::builder().limits(limits), filter);
    results(&filter, &serde_json::to_string(subject).unwrap()).map(|results| results.join(" "))
}

/// Each search of these would read to the end of the subject.
#[test]
fn all_matches_together_take_linear_steps() {
    let subject = "<".repeat(20_000);
    for (filter, expected) in [
        (r#"gsub("<[^>]*>|[<>]"; "")"#, r#""""#),
        (r#"[splits("<[^>]*>|<")] | length"#, "20001"),
        (r#"[scan("<([^>]*)>|<")] | length"#, "20000"),
        (r#"[match("<.*?>|<"; "g")] | length"#, "20000"),
        (r#"gsub("<(?![^>]*>)"; "")"#, r#""""#),
        (r#"test("(?=[^>]*>)<")"#, "false"),
        (r#""é" + . + "endless" | test(".*\\bend\\b")"#, "false"),
        (r#". + "\n" | test("(<+)+>$")"#, "false"),
        (r#". + "\n" | test("^(<*x?)*>$")"#, "false"),
    ] {
        let results = run_within(40 * subject.len() as u64, filter, &subject);
        assert_eq!(
            results.unwrap_or_else(|error| panic!("{filter}: {error}")),
            expected,
            "{filter}"
        );
    }
}

#[test]
fn a_search_that_is_not_linear_is_stopped_by_the_step_limit() {
    let subject = "<".repeat(200_000) + ">";
    for filter in [
        r#"gsub("<(?=[^>]*>)"; "")"#,
        r#"test("(?>[^>]*)x")"#,
        r#"test("(?<=x.*)<")"#,
        r#"test("(<*)\\1x")"#,
        r#"test("^(<*)\\1*x"; "i")"#,
        r#"test("<(?~x)y")"#,
        r#"test("(?=<{1,100000}x)")"#,
        r#"[match("<+|>"; "gl")]"#,
        r#"range(1e9) as $_ | select(test("[^<>]"))"#,
    ] {
        let error = run_within(500_000, filter, &subject).expect_err(filter);
        assert_eq!(error.kind(), RunErrorKind::Limit, "{filter}: {error}");
        assert!(error.message().contains("steps"), "{filter}: {error}");
    }
}

/// The default limit would allow each of these twenty times as much text: a megabyte.
#[test]
fn ordinary_work_on_a_long_page_takes_few_steps() {
    let paragraph = "<p class=\"note\">Zoë paid <b>4111111111111111</b> to a@example.org.</p>\n";
    let page = paragraph.repeat(750);
    for (filter, each) in [
        (r#"gsub("<[^>]*>|[<>]"; "") | length"#, 44),
        (r#"gsub("\\s+"; "") | length"#, paragraph.chars().count() - 6),
        (r#"[scan("\\b\\w+\\b")] | length"#, 13),
        (r#"[capture("(?<user>\\w+)@(?<host>[\\w.]+)"; "g")] | length"#, 1),
        (r#"[scan(".{0,200}\\bpaid\\b")] | length"#, 1),
        (r#"[scan(".{0,200}\\bpaid(?= <)")] | length"#, 1),
        (r#"[scan(".{0,200} to \\K\\w+")] | length"#, 1),
        (r#"[scan("\\d(?=\\d{4})")] | length"#, 12),
        (r#"[scan("(?<=<b>\\d*)1")] | length"#, 15),
        (r#"[scan("<(\\w+)[^>]*>.*?</\\1>")] | length"#, 1),
    ] {
        let results = run_within(Limits::default().steps / 20, filter, &page);
        let results = results.unwrap_or_else(|error| panic!("{filter}: {error}"));
        assert_eq!(results, (each * 750).to_string(), "{filter}");
    }
}

#[test]
fn a_repeated_choice_of_characters_takes_no_memory_for_each_turn() {
    let mut limits = Limits::default();
    limits.size = 1 << 20;
    let subject = serde_json::to_string(&("line\n".repeat(20_000) + "é")).unwrap();
    let filter = r#"[match("(.|\\n)*", "((?:.|\\n)+)(.)", "(\\s|\\S){2,}").captures[-1].string]"#;
    let results = results(&compile(&Filter::builder().limits(limits), filter), &subject);
    assert_eq!(results.unwrap(), [r#"["é","é","é"]"#]);
}

/// Checks each pattern on each subject, and on one that is long enough to go to the automaton.
fn assert_matches_as_in_jq(patterns: &[impl AsRef<str>], subjects: &[&str]) {
    let subjects: Vec<_> =
        subjects.iter().flat_map(|&text| [text.to_owned(), "-".repeat(300) + text]).collect();
    let cases: Vec<_> = patterns
        .iter()
        .flat_map(|pattern| subjects.iter().map(move |subject| [subject, pattern.as_ref()]))
        .map(|case| serde_json::to_string(&case).unwrap())
        .collect();
    let filter = r#". as [$text, $p] | $text
        | test($p), gsub($p; "_"), [match($p; "g") | [.offset, .length, (.captures[] | .string)]]"#;
    let mut tally = Tally::default();
    tally.compare_with_jq(&[Filter::builder()], &[filter], &cases);
    tally.assert_no_differences(1.0);
}

#[test]
fn a_turn_that_takes_nothing_ends_its_loop() {
    let patterns = [
        "(?:([ab])*?)*a",
        "([ab]*?)*a",
        "(?:[ab]??)*a",
        "(.*?,?)*x",
        "b(a|)*",
        "(a*)+b",
        "a(a|b*|,)*",
        r"b(\w*\s?)*$",
        "((a*|b)*,?)*x",
        r"\b(?:(a*?)*b?)+,",
    ];
    assert_matches_as_in_jq(&patterns, &["bbaba", "a,bxcx", "é aab, ba"]);
}

#[test]
fn the_ways_of_taking_nothing_are_not_tried_in_every_combination() {
    let filter = r#"match("(?:(?:a*|b*){40})*c|d").offset"#;
    assert_eq!(run_within(100_000, filter, "abd").unwrap(), "2");
}

#[test]
fn a_look_behind_may_refer_to_a_later_group() {
    let patterns = [r"(?<=\1)(a)", r"(?<!\1)(a)", r"(?:(?<=\1)b|(a))+", r"(?<=\g<1>)(a)"];
    assert_matches_as_in_jq(&patterns, &["aab", "bab"]);
}

/// jq refuses these.
#[test]
fn a_look_behind_of_varying_length_is_read_from_left_to_right() {
    for (pattern, subject, expected) in [
        (r"(?<=(a+)\1)b", "ab aab", "[5]"),
        (r"(?<=(\w)\1+)-", "ab- abbb-", "[8]"),
        (r#"(?<=(['"])\w*\1),"#, r#"'a", 'b',"#, "[8]"),
        (r"(?<=a(?>a*))b", "b aab", "[4]"),
        (r"(?<=(?(a)b|c))-", "ab- b- c-", "[2,8]"),
    ] {
        let filter = format!(r#"[match({}; "g").offset]"#, serde_json::json!(pattern));
        assert_eq!(run_within(1_000_000, &filter, subject).unwrap(), expected, "{pattern}");
    }
}

fn word(random: &mut Rng, letters: &[char], lengths: Range<usize>) -> String {
    (0..random.usize(lengths)).map(|_| letters[random.usize(..letters.len())]).collect()
}

#[test]
fn the_first_word_of_a_long_list_that_fits_is_the_match() {
    let mut random = Rng::with_seed(1);
    let letters = ['a', 'b', 'A', 'c', 'é', 'É', 'd'];
    let others = [".b", "a?c", "(a)b", "a(b|c)", r"\ba", r"\bab", "[ab]c", "(?i:a)d", "(?-i:b)"];
    let patterns: Vec<_> = (0..48)
        .map(|case| {
            let mut word = || match random.usize(..8) {
                0 => others[random.usize(..others.len())].into(),
                _ => word(&mut random, &letters, 1..4),
            };
            let list = (0..30).map(|_| word()).collect::<Vec<_>>().join("|");
            ["@", "(?i)@", r"(?i)\b(@)\b", "(?:@)+?d", "(?>@)a", "(?i)(?=(@)b)."][case % 6]
                .replace('@', &list)
        })
        .collect();
    let subject: Vec<_> = (0..60).map(|_| word(&mut random, &letters, 1..5)).collect();
    assert_matches_as_in_jq(&patterns, &[&subject.join(" ")]);
}

/// Each text has a quarter of a megabyte and gets a quarter of the default limit.
#[test]
fn a_list_of_thousands_of_words_takes_few_steps() {
    let mut random = Rng::with_seed(1);
    for (letters, lengths, form) in [
        ('a'..='z', 5..9, r"(?i)\b(@)\b"),
        ('а'..='я', 5..9, r"(?i)\b(@)\b"),
        ('一'..='俿', 2..4, r"(?:@)(?= )"),
    ] {
        let letters: Vec<_> = letters.collect();
        let mut word = || word(&mut random, &letters, lengths.clone());
        let list: Vec<_> = (0..2600).map(|_| word()).collect();
        let (mut text, mut count) = (String::from("é "), 0);
        while text.len() < 250_000 {
            // No word of the list has a digit.
            text += &format!("{}0 {} ", word(), list[count % list.len()].to_uppercase());
            count += 1;
        }
        let pattern = serde_json::json!(form.replace('@', &list.join("|")));
        let steps = Limits::default().steps;
        // This compiles the pattern, which the thread then keeps.
        run_within(steps, &format!("test({pattern})"), "").unwrap();
        let results = run_within(steps / 4, &format!("[scan({pattern})] | length"), &text);
        assert_eq!(results.unwrap_or_else(|error| panic!("{form}: {error}")), count.to_string());
    }
}

/// Nearly every byte takes the automaton to a state that it has not been in.
#[test]
fn a_pattern_with_too_many_states_goes_to_the_backtracker() {
    let subject = word(&mut Rng::with_seed(1), &['a', 'b'], 200_000..200_001);
    assert_eq!(run_within(5_000_000, r#"test("a[ab]{20}c")"#, &subject).unwrap(), "false");
}

/// jq refuses these.
#[test]
fn a_look_behind_may_vary_in_length() {
    let filter =
        r#"[scan("(?<=a\\d*)[bc]", "(?<!a\\d*)[bc]", "(?<=(\\d+)(\\d+))b", "(?<=(\\d)+)b")]"#;
    assert_eq!(run_within(1_000_000, filter, "a123b 4c").unwrap(), r#"["b","c",["12","3"],["3"]]"#);
}

/// A pattern that takes at least one character. Engines differ on loops whose turn takes none.
fn pattern(random: &mut Rng, depth: u32) -> String {
    let atoms = ["a", "b", "c", "é", " ", ".", "[ab]", "[^a]", r"\w", r"\s"];
    if depth == 0 {
        return atoms[random.usize(..atoms.len())].into();
    }
    let forms = r"1 12 12 12 (1) (1)2 (?:1|2) (1|2) (?:1)+ (1)+? (?:1)*2 (1)*?2 (?:1)?2 1(2)?? (?:1){2}
        (1){1,3} (?:1){1,2}? (?:1){2,} (?>1) (?:1)++ (?=1)2 1(?=2) (?!1)2 1(?!2) (?<=a)1 (?<![bé]c)1 \b1 1\b
        1\B ^1 1$";
    let forms: Vec<_> = forms.split_whitespace().collect();
    let (mut text, mut is_count) = (String::new(), false);
    for character in forms[random.usize(..forms.len())].chars() {
        is_count = character == '{' || (is_count && character != '}');
        match character {
            '1' | '2' if !is_count => text += &pattern(random, depth - 1),
            _ => text.push(character),
        }
    }
    text
}

#[test]
fn nested_patterns_give_the_matches_and_groups_that_jq_gives() {
    let mut random = Rng::with_seed(1);
    let cases: Vec<_> = (0..600)
        .map(|case| {
            let letters = ['a', 'a', 'b', 'c', ' ', '\n', 'é'];
            // A long subject goes to the automaton first, and one with `é` may come back from it.
            let (length, letters) = ([12, 300][case % 2], &letters[..6 + case / 2 % 2]);
            let subject: String =
                (0..length).map(|_| letters[random.usize(..letters.len())]).collect();
            let again = if case % 10 < 2 { r"(a|b)\1?" } else { "" };
            let pattern = again.to_owned() + &pattern(&mut random, 1 + case as u32 % 3);
            serde_json::to_string(&[subject, pattern]).unwrap()
        })
        .collect();
    let filter = r#". as [$text, $p] | $text
        | test($p), gsub($p; "-"), [match($p; "g") | [.offset, .length, (.captures[] | .string)]]"#;
    let mut tally = Tally::default();
    // jq gives up on a pattern that backtracks too much.
    tally.compare_where_jq_answers(filter, cases);
    tally.assert_no_differences(1.0);
}
