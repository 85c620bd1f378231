//! Runs a file of jq cases on both tiers, and prints those that fail.
//!
//! `cargo run --example jq_cases -- tests/integration/jq/everyday.jsonl`

#[path = "../tests/integration/jq/cases.rs"]
mod cases;

use std::process::ExitCode;

use kajaq::jq::Filter;

fn main() -> Result<ExitCode, Box<dyn std::error::Error>> {
    let path = std::env::args_os().nth(1).ok_or("give the path of a file of cases")?;
    let cases = cases::parse(&std::fs::read_to_string(path)?)?;
    let mut status = ExitCode::SUCCESS;
    let mut shown = Vec::new();
    for (tier, interpret_only) in [("as planned", false), ("interpreter only", true)] {
        let builder = Filter::builder().interpret_only(interpret_only);
        let mut passed = cases.len();
        for case in &cases {
            let Err(report) = case.check(&builder) else { continue };
            (passed, status) = (passed - 1, ExitCode::FAILURE);
            if !interpret_only || !shown.contains(&&case.filter) {
                println!("{report}");
                shown.push(&case.filter);
            }
        }
        println!("{tier}: {passed} of {} pass\n", cases.len());
    }
    Ok(status)
}
