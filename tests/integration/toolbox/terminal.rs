//! What commands show on a terminal, which Python's `pty` gives them.

use std::io::Write;
use std::process::{Command, Stdio};

use kajaq::mock::{Api, Broker, Fault};
use kajaq_testcontainers::{Scratch, wait_until};

use super::{KAJAQ, Running, feed, kajaq};

const ON_A_TERMINAL: &str =
    "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";

/// On a terminal of 60 columns and 12 lines. Both of its streams arrive as standard output.
fn start(line: &str, no_color: &str) -> Running {
    let mut command = Command::new("python3");
    command.args([
        "-c",
        ON_A_TERMINAL,
        "sh",
        "-c",
        r#"stty cols 60 rows 12; exec "$0" "$@""#,
        KAJAQ,
    ]);
    command.args(line.split_whitespace()).env("TERM", "xterm").env("NO_COLOR", no_color);
    Running::start(command.env_remove("COLUMNS").stdin(Stdio::piped()), Scratch::new("terminal"))
}

fn shown(line: &str, no_color: &str) -> String {
    String::from_utf8(start(line, no_color).finish().stdout).unwrap()
}

#[test]
fn errors_and_json_have_colour_unless_it_is_declined() {
    let broker = Broker::start().unwrap();
    let address = broker.bootstrap();
    feed(&format!("produce -t orders -b {address}"), "{\"id\": \"a\"}\n{oops\n").bytes();
    let [key, error, hint] = ["\x1b[1;34m\"id\"", "\x1b[1;31merror:", "\x1b[1;36mhint:"];
    for (line, parts) in [
        ("jq -n {id:1}".to_owned(), &[key][..]),
        ("jq -n .a[]".to_owned(), &[error, hint]),
        ("lint /dev/null".to_owned(), &[error, hint]),
        (format!("consume -t orders -e -b {address}"), &[key, "\n{oops\r\n"]),
        (format!("topics list --json -b {address}"), &["\x1b[1;34m\"name\""]),
    ] {
        let coloured = shown(&line, "");
        assert!(parts.iter().all(|part| coloured.contains(part)), "{line}: {coloured:?}");
        assert!(!shown(&line, "1").contains('\x1b'), "{line}");
    }
}

#[test]
fn help_is_wrapped_to_the_terminal_between_words() {
    let words = |text: &str| Vec::from_iter(text.split_whitespace().map(str::to_owned));
    let narrow = shown("consume --help", "1");
    assert!(narrow.lines().all(|line| line.trim_end().chars().count() <= 60), "{narrow}");
    assert_eq!(words(&narrow), words(&kajaq("consume --help").text()));
}

#[test]
fn no_example_is_cut_in_two_on_80_columns() {
    for command in ["run", "pipe", "lint", "test", "jq", "produce", "consume", "topics", "groups"] {
        let help = kajaq(&format!("{command} --help")).text();
        let (_, examples) = help.split_once("Examples:").unwrap();
        assert!(examples.lines().all(|line| line.chars().count() <= 80), "{examples}");
    }
}

#[test]
fn top_fits_its_tables_to_the_screen_scrolls_and_gives_the_terminal_back() {
    let broker = Broker::start().unwrap();
    (10..30).for_each(|number| broker.create_topic(&format!("topic-{number}"), 1).unwrap());
    let mut top = start(&format!("top --interval 100ms -b {}", broker.bootstrap()), "");
    let mut keyboard = top.process.stdin.take().unwrap();
    let await_text = |text: &str| wait_until(text, || top.files.read("stdout").contains(text));
    await_text("q: quit");
    let first = top.files.read("stdout");
    assert!(
        first.contains("(1 to 5 of 20)")
            && first.contains("LAG TREND")
            && !first.contains("topic-15"),
        "{first}"
    );
    keyboard.write_all(b"\x1b[F").unwrap();
    await_text("topic-29");
    broker
        .inject(Fault::error("TOPIC_AUTHORIZATION_FAILED").api(Api::ListOffsets).always())
        .unwrap();
    await_text("error:");
    keyboard.write_all(b"q").unwrap();
    assert!(top.finish().text().ends_with("\x1b[?25h\x1b[?1049l"));
}

#[test]
fn a_long_scan_shows_its_progress_and_clears_it() {
    let broker = Broker::start().unwrap();
    let at = format!("-t orders -b {}", broker.bootstrap());
    let numbers = String::from_iter((0..400).map(|number| format!("{number}\n")));
    feed(&format!("produce {at} -X batch.num.messages=100"), numbers).bytes();
    broker
        .inject(Fault::delay(std::time::Duration::from_millis(500)).api(Api::Fetch).always())
        .unwrap();
    let screen =
        shown(&format!("consume {at} -e -X max.partition.fetch.bytes=1 select(.==399)"), "1");
    assert!(screen.contains("00 left  ") && screen.ends_with("\x1b[2K399\r\n"), "{screen:?}");
}

#[test]
fn the_echo_of_ctrl_c_lands_on_the_progress_line_and_is_cleared_with_it() {
    let broker = Broker::start().unwrap();
    broker.create_topic("from", 1).unwrap();
    broker.create_topic("to", 1).unwrap();
    let mut pipe =
        start(&format!("pipe --from from --to to -G g -b {} .", broker.bootstrap()), "1");
    let mut keyboard = pipe.process.stdin.take().unwrap();
    wait_until("the progress line, with the cursor at its start", || {
        let screen = pipe.files.read("stdout");
        screen.contains("records/s") && screen.ends_with(" \r")
    });
    keyboard.write_all(b"\x03").unwrap();
    let screen = pipe.finish().text();
    let (_, last) = screen.rsplit_once("\x1b[2K").unwrap();
    assert!(screen.contains("0 records in") && !last.contains(" read  lag"), "{screen:?}");
}
