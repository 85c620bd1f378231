//! The manual's examples, which `tests/manual/run.py` runs.

use std::path::PathBuf;
use std::process::Command;

use kajaq_testcontainers::Scratch;

/// Whether the pages passed, and the report. With no pages, it runs the whole manual.
fn run(pages: &[PathBuf]) -> (bool, String) {
    let runner = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/manual/run.py");
    let output = Command::new("python3")
        .args(["-B", runner, env!("CARGO_BIN_EXE_kajaq")])
        .args(pages)
        .output()
        .expect("the tests need python3 on the PATH");
    let report = [output.stdout, output.stderr].concat();
    (output.status.success(), String::from_utf8_lossy(&report).into_owned())
}

#[test]
fn every_example_works_as_shown() {
    let (passed, report) = run(&[]);
    assert!(passed, "{report}");
}

#[test]
fn a_wrong_or_unchecked_example_fails_its_page() {
    let cases = [
        ("```console\n$ kajaq jq -n 1\n2\n```", "the page shows other output"),
        ("```console\n$ kajaq jq -n 1,2\n1\n```", "the page shows other output"),
        ("```sh\nkajaq jq -n 'error(1)' | cat\n```", "exited with status"),
        ("```yaml\npipeline: {procesors: []}\n```", "unknown key `procesors`"),
        ("```yaml\ntests: [{name: a, input: [{value: 1}], expect: []}]\n```", "1 test failed"),
        ("```sh\ncargo --version\n```", "cargo needs `<!-- not run"),
        ("```json\n{}\n```", "nothing checks this block"),
        ("```text\n$ kajaq demo\n```", "nothing checks this block"),
        ("<!-- file: a.json -->\n```json\n{}\n```", "no example on this page uses a.json"),
        ("```rust\nlet a = 1;\n```", "add this page to src/guide.rs"),
        ("<!-- not run: -->\n```sh\ntrue\n```", "needs a name or a reason"),
        ("<!-- not run: a reason -->\n```sh\nkajaq top --colour\n```", "refuses these arguments"),
    ];
    let scratch = Scratch::new("manual");
    for (page, expected) in cases {
        let (passed, report) = run(&[scratch.write("page.md", page)]);
        assert!(!passed && report.contains(expected), "{page}\n{report}");
    }
}
