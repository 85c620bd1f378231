//! The chaos test's workload, and the checker that compares what came out with what went in.

use std::collections::{HashMap, HashSet};

use kajaq_testcontainers::Record;

use super::harness::header;

/// Gives a number no result, one or two, each of which says where it came from.
pub const FILTER: &str = r#"range(. % 3) as $copy | "\($partition) \($offset) \($copy)""#;

/// One in fifty is not JSON.
pub fn input(number: u64) -> Record {
    let value = if number.is_multiple_of(50) { "bad".to_owned() } else { number.to_string() };
    Record::new(value).key(number.to_string())
}

/// Input partition, input offset, and which of its results this is.
type Origin = (i32, i64, u64);
/// Stands for a dead letter where a result has its number.
const LETTER: u64 = u64::MAX;

#[derive(Debug, Default, PartialEq)]
pub struct Verdict {
    pub expected: usize,
    pub lost: usize,
    pub invented: usize,
    pub repeated: usize,
    /// First deliveries that came after that of a later record of the same input partition.
    pub disordered: usize,
}

impl Verdict {
    pub fn keeps(&self, mode: &str) -> bool {
        let repeats = if mode == "exactly_once" { self.repeated } else { 0 };
        self.expected > 0 && self.lost + self.invented + self.disordered + repeats == 0
    }
}

/// Each list is in the order of its log.
pub fn check(inputs: &[Record], results: &[Record], letters: &[Record]) -> Verdict {
    let expected: HashSet<Origin> = inputs
        .iter()
        .flat_map(|input| {
            let copies: Vec<u64> = input
                .text()
                .parse::<u64>()
                .map_or(vec![LETTER], |number| (0..number % 3).collect());
            copies.into_iter().map(|copy| (input.partition, input.offset, copy))
        })
        .collect();
    let of_result = |result: &Record| {
        let words: Vec<_> = result.text().trim_matches('"').split(' ').collect();
        (words[0].parse().unwrap(), words[1].parse().unwrap(), words[2].parse().unwrap())
    };
    let of_letter = |letter: &Record| {
        let field = |name| header(letter, name).unwrap().parse::<i64>().unwrap();
        (field("kajaq.dead_letter.partition") as i32, field("kajaq.dead_letter.offset"), LETTER)
    };
    let results = results.iter().map(|result| (result, of_result(result)));
    let letters = letters.iter().map(|letter| (letter, of_letter(letter)));

    let mut verdict = Verdict { expected: expected.len(), ..Verdict::default() };
    let (mut seen, mut latest) = (HashSet::new(), HashMap::new());
    for (record, origin) in results.chain(letters) {
        if !expected.contains(&origin) {
            verdict.invented += 1;
        } else if !seen.insert(origin) {
            verdict.repeated += 1;
        } else if latest.insert((&record.topic, record.partition, origin.0), origin) > Some(origin)
        {
            verdict.disordered += 1;
        }
    }
    verdict.lost = expected.len() - seen.len();
    verdict
}

#[test]
fn the_checker_notices_each_kind_of_violation() {
    let inputs: Vec<_> =
        (0..3).map(|offset| Record { partition: 0, offset, ..Record::new("1") }).collect();
    let judge = |offsets: &[i64]| {
        let results: Vec<_> =
            offsets.iter().map(|offset| Record::new(format!("\"0 {offset} 0\""))).collect();
        let verdict = check(&inputs, &results, &[]);
        [verdict.keeps("at_least_once"), verdict.keeps("exactly_once")]
    };
    assert_eq!(judge(&[0, 1, 2]), [true, true]);
    assert_eq!(judge(&[0, 1, 0, 1, 2]), [true, false]);
    for wrong in [&[0, 2][..], &[0, 2, 1], &[0, 1, 2, 3], &[]] {
        assert_eq!(judge(wrong), [false, false], "{wrong:?}");
    }
}
