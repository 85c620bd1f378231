//! Both tiers beside each other, and beside jq 1.8 itself. Results are compared as text.

use std::fmt::Write;
use std::process::Command;

use kajaq::jq::Builder;

use super::generator::Generator;
use super::{compile, results, tiers};

/// jq limits the size of a program.
const FILTERS_PER_PROCESS: usize = 100;
const DOCUMENTS: usize = 6;

/// For each document, the results as an array, or the message of the error.
type Answers = Vec<Result<String, String>>;

fn our_answers(builder: &Builder, filter: &str, documents: &[String]) -> Answers {
    let filter = compile(builder, filter);
    let answer = |document: &String| match results(&filter, document) {
        Ok(results) => Ok(format!("[{}]", results.join(","))),
        Err(error) => Err(error.to_string()),
    };
    documents.iter().map(answer).collect()
}

/// The answers to each filter, from one process.
fn jq_answers(filters: &[&str], documents: &[String]) -> Vec<Answers> {
    let mut program = String::new();
    for (number, filter) in filters.iter().enumerate() {
        writeln!(program, "def case{number}: .[] | try [{filter}] catch tostring;").unwrap();
    }
    program +=
        &(0..filters.len()).map(|number| format!("case{number}")).collect::<Vec<_>>().join(",");
    let directory = tempfile::tempdir().unwrap();
    std::fs::write(directory.path().join("program"), program).unwrap();
    std::fs::write(directory.path().join("input"), format!("[{}]", documents.join(","))).unwrap();
    let mut jq = Command::new("sh");
    jq.args(["-c", r#"ulimit -t 3 && exec "$0" -c -f program input"#]);
    let output = jq.arg(kajaq_testcontainers::jq()).current_dir(directory.path()).output().unwrap();
    if output.status.code().is_none() {
        // jq crashes or never ends on a few filters, which then have no answer to compare.
        return match filters {
            [_] => vec![Vec::new()],
            _ => filters
                .chunks(filters.len().div_ceil(2))
                .flat_map(|half| jq_answers(half, documents))
                .collect(),
        };
    }
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let answer =
        |line: &str| if line.starts_with('[') { Ok(line.into()) } else { Err(line.into()) };
    let answers: Answers = String::from_utf8(output.stdout).unwrap().lines().map(answer).collect();
    assert_eq!(answers.len(), filters.len() * documents.len());
    answers.chunks(documents.len()).map(<[_]>::to_vec).collect()
}

#[derive(Default)]
pub struct Tally {
    compared: usize,
    with_results: usize,
    differences: Vec<String>,
}

impl Tally {
    fn compare(
        &mut self,
        filter: &str,
        documents: &[String],
        expected: &Answers,
        actual: &Answers,
    ) {
        self.compared += expected.len();
        self.with_results += expected.iter().flatten().filter(|results| *results != "[]").count();
        let mut cases = documents.iter().zip(expected.iter().zip(actual));
        let differ = |(_, (one, other)): &(_, (&Result<_, _>, &Result<_, _>))| {
            one.as_ref().ok() != other.as_ref().ok()
        };
        if let Some((document, (expected, actual))) = cases.find(differ) {
            let show = |answer: &Result<String, String>| {
                answer.clone().unwrap_or_else(|error| format!("error: {error}"))
            };
            let (expected, actual) = (show(expected), show(actual));
            self.differences.push(format!(
                "{filter}\n  on {document}\n  expected {expected}\n  got      {actual}"
            ));
        }
    }

    pub fn compare_with_jq(
        &mut self,
        builders: &[Builder],
        filters: &[&str],
        documents: &[String],
    ) {
        for filters in filters.chunks(FILTERS_PER_PROCESS) {
            for (filter, expected) in filters.iter().zip(jq_answers(filters, documents)) {
                for builder in builders {
                    self.compare(
                        filter,
                        documents,
                        &expected,
                        &our_answers(builder, filter, documents),
                    );
                }
            }
        }
    }

    /// Leaves out the documents on which jq fails.
    pub fn compare_where_jq_answers(&mut self, filter: &str, documents: Vec<String>) {
        let answers = jq_answers(&[filter], &documents).remove(0);
        let answered = documents.into_iter().zip(answers).filter(|(_, answer)| answer.is_ok());
        let (documents, expected): (Vec<_>, Answers) = answered.unzip();
        let actual = our_answers(&Builder::default(), filter, &documents);
        self.compare(filter, &documents, &expected, &actual);
    }

    /// Fails also if most cases ended in errors, since those prove little.
    pub fn assert_no_differences(mut self, least_share_with_results: f64) {
        let Self { compared, with_results, .. } = self;
        println!("{compared} cases, {with_results} with results");
        self.differences.sort_by_key(|difference| difference.find('\n'));
        let shortest = &self.differences[..self.differences.len().min(30)];
        assert!(
            shortest.is_empty(),
            "{} differences:\n{}",
            self.differences.len(),
            shortest.join("\n")
        );
        assert!(with_results as f64 >= compared as f64 * least_share_with_results && compared > 0);
    }
}

/// Gives `check` one batch of filters and documents for each seed.
fn generate(seeds: std::ops::Range<u64>, check: impl Fn(&mut Tally, &[&str], &[String])) {
    let mut tally = Tally::default();
    for seed in seeds {
        let mut generator = Generator::new(seed);
        let documents: Vec<_> = (0..DOCUMENTS).map(|_| generator.document()).collect();
        let filters: Vec<_> = (0..FILTERS_PER_PROCESS).map(|_| generator.filter()).collect();
        check(&mut tally, &filters.iter().map(String::as_str).collect::<Vec<_>>(), &documents);
    }
    tally.assert_no_differences(0.5);
}

fn compare_tiers(tally: &mut Tally, filters: &[&str], documents: &[String]) {
    for filter in filters {
        let [plan, interpreter] = tiers().map(|tier| our_answers(&tier, filter, documents));
        tally.compare(filter, documents, &plan, &interpreter);
    }
}

fn compare_with_jq(tally: &mut Tally, filters: &[&str], documents: &[String]) {
    tally.compare_with_jq(&[Builder::default()], filters, documents);
}

/// `KAJAQ_TEST_SEEDS=1000..2000` picks other seeds.
fn long_seeds() -> std::ops::Range<u64> {
    let seeds = std::env::var("KAJAQ_TEST_SEEDS").unwrap_or_else(|_| "0..500".into());
    let (start, end) = seeds.split_once("..").expect("a range such as 0..500");
    start.parse().unwrap()..end.parse().unwrap()
}

#[test]
fn the_tiers_agree_on_generated_filters() {
    generate(0..10, compare_tiers);
}

#[test]
fn generated_filters_give_what_jq_gives() {
    generate(0..20, compare_with_jq);
}

#[test]
fn generated_patterns_that_jq_accepts_match_what_they_match_in_jq() {
    let filter = r#". as $p | "aab-5 é.A{2}", "ba\n", "-" | [match($p) | [.offset, .length]]"#;
    let mut generator = Generator::new(0);
    let patterns: Vec<_> = (0..4000).map(|_| generator.pattern()).collect();
    let mut tally = Tally::default();
    tally.compare_where_jq_answers(filter, patterns);
    tally.assert_no_differences(1.0);
}

#[test]
#[ignore = "long: run by .ci/full"]
fn long_the_tiers_agree_on_generated_filters() {
    generate(long_seeds(), compare_tiers);
}

#[test]
#[ignore = "long: run by .ci/full"]
fn long_generated_filters_give_what_jq_gives() {
    generate(long_seeds(), compare_with_jq);
}
