//! `kajaq jq`, as a process.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use super::bounds::RUNAWAYS;

const KAJAQ: &str = env!("CARGO_BIN_EXE_kajaq");

pub(super) fn start(command: &mut Command) -> Child {
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// The exit status, standard output and standard error.
pub(super) fn finish(mut child: Child, input: &[u8]) -> (Option<i32>, String, String) {
    // A command that fails early does not read its input.
    let _ = child.stdin.take().unwrap().write_all(input);
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code(), text(output.stdout), text(output.stderr))
}

pub(super) fn jq(arguments: &[&str], input: &[u8]) -> (Option<i32>, String, String) {
    finish(start(Command::new(KAJAQ).arg("jq").args(arguments)), input)
}

#[test]
fn every_layout_of_the_same_records_gives_the_same_output() {
    for input in [
        "{\"a\":1}\n{\"a\":2}\n",
        "\u{feff}{\"a\":1}\r\n\r\n{\"a\":2}",
        "{\"a\":1}{\"a\":2}",
        "\n{\n  \"a\": 1\n}\n{\n\t\"a\": 2\n}\n\n",
    ] {
        assert_eq!(
            jq(&["."], input.as_bytes()),
            (Some(0), "{\"a\":1}\n{\"a\":2}\n".into(), "".into())
        );
    }
}

#[test]
fn arguments_and_raw_output_work_as_in_jq() {
    let arguments = ["-rc", "--arg", "s", "-a\"", "--argjson", "j", "{\"b\": -1}", "$s, $j, -."];
    assert_eq!(jq(&arguments, b"2").1, "-a\"\n{\"b\":-1}\n-2\n");
    assert_eq!(jq(&["-n", "-1 + 3"], b"").1, "2\n");
    assert_eq!(jq(&["-nr", "-r", "--arg", "a", "1", "--arg", "a", "2", "$a"], b"").1, "1\n");
}

#[test]
fn a_bad_record_is_named_by_file_and_line_after_the_results_before_it() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("orders.json");
    let path = path.to_str().unwrap();
    for (content, expected) in [
        (
            "{\"a\":[1]}\n\n{\n \"a\": oops\n}\n",
            "4: not JSON: expected a value, found 'o'\n  in the value that starts on line 3\n",
        ),
        (
            "{\"a\":[1]}\n{\"a\":[2]\n{\"a\":[3]}\n",
            "2: not JSON: expected ',' or '}', but the text ends\n",
        ),
        (
            "{\"a\":[1]}\n{}\n",
            "2: Cannot iterate over null (null)\n  at .a[]\n  hint: write .a[]? to allow a missing field\n",
        ),
    ] {
        std::fs::write(path, content).unwrap();
        let expected = (Some(1), "0\n1\n".into(), format!("error: {path}:{expected}"));
        assert_eq!(jq(&[".a[]", "-", path], b"{\"a\":[0]}"), expected);
    }
}

#[test]
fn bad_usage_and_unreadable_input_have_their_own_statuses() {
    for (arguments, input, status, message) in [
        (&[".a |"][..], &b""[..], 2, "expected a filter"),
        (&["--argjson", "a", "{", "."], b"", 2, "$a is not JSON"),
        (&["--stream", "."], b"", 2, "there is no option --stream"),
        (&["-a", ".a"], b"", 2, "there is no option -a"),
        (&["-f", "no-such-file"], b"", 2, "cannot read no-such-file"),
        (&["--slurpfile", "a", "no-such-file", "."], b"", 2, "cannot read no-such-file"),
        (&["-s", "."], b"1\n2,3", 1, "<stdin>:2: not JSON"),
        (&["--raw-output0", "."], br#""\u0000""#, 1, "NUL"),
        (&[".", "no-such-file"], b"", 1, "cannot read no-such-file"),
        (&["."], b"\xff\xfe1\0", 1, "UTF-16"),
        (&["--max-results", "1", "1, 2"], b"0", 1, "limit of 1 results"),
    ] {
        let (code, _, error) = jq(arguments, input);
        assert!(code == Some(status) && error.contains(message), "{code:?}: {error}");
    }
}

#[test]
fn results_come_while_the_input_is_open_and_a_closed_pipe_ends_it_quietly() {
    let mut child = start(Command::new(KAJAQ).args(["jq", ".a"]));
    child.stdin.as_mut().unwrap().write_all(b"{\"a\":1}\n").unwrap();
    let mut line = String::new();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut line).unwrap();
    assert_eq!(line, "1\n");
    assert_eq!(finish(child, b"{\"a\":2}\n"), (Some(0), "".into(), "".into()));
}

#[test]
fn local_time_follows_the_time_zone() {
    let mut command = Command::new(KAJAQ);
    command
        .env("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        .args(["jq", "strflocaltime(\"%H %z %Z\"), localtime[3]"]);
    assert_eq!(
        finish(start(&mut command), b"0 15724800 1262278080000 1262293804800").1,
        "\"01 +0100 CET\"\n1\n\"02 +0200 CEST\"\n2\n".repeat(2)
    );
}

/// Runs each runaway with 512 MiB of address space.
fn run_away_under_a_memory_cap(limits: &[&str]) {
    for (filter, names) in RUNAWAYS {
        let mut command = Command::new("sh");
        command.args(["-c", "ulimit -v 524288 && exec \"$@\"", "sh", KAJAQ, "jq"]).args(limits);
        let (code, _, error) =
            finish(start(command.arg(format!("try ({filter}) catch 0"))), b"null");
        let is_named = names.split('|').any(|name| error.contains(name));
        assert!(
            code == Some(1) && is_named && error.lines().count() == 1,
            "{filter}: {code:?} {error}"
        );
    }
}

#[test]
#[cfg(target_os = "linux")]
fn runaways_fail_cleanly_under_a_memory_cap() {
    run_away_under_a_memory_cap(&["--max-steps=2000000", "--max-size=16MiB", "--max-results=1000"]);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "long: run by .ci/full"]
fn long_runaways_fail_cleanly_at_the_default_limits() {
    run_away_under_a_memory_cap(&[]);
}
