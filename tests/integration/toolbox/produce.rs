use std::io::Write;
use std::process::Stdio;

use kajaq_testcontainers::{Action, Fault, Kafka, Record, Scratch, api, social, wait_until};

use super::{Running, command, feed, kajaq, run, values};

fn topic() -> String {
    Kafka::shared().topic("produced", 1)
}

fn contents(topic: &str) -> Vec<Record> {
    let strip = |record| Record { topic: String::new(), offset: -1, timestamp: -1, ..record };
    Kafka::shared().kcat().consume(topic).into_iter().map(strip).collect()
}

#[test]
fn the_same_flags_write_the_same_records_as_kcat() {
    let input = b"a:1|b:|:3|no key||x:y:z|\xff:two\nlines|last:unended";
    for flags in
        ["-D | -K : -H a=1 -H a=2 -H b -H c=", "-D | -K : -Z -z lz4", r"-D \x3a -k fixed -p 2"]
    {
        let [ours, theirs] = [(); 2].map(|()| Kafka::shared().topic("flags", 3));
        // Records with no key go where each client likes.
        let flags = if flags.contains("-p") { flags.to_owned() } else { format!("{flags} -p 1") };
        feed(&format!("produce -t {ours} {flags}"), input).bytes();
        let mut kcat = std::process::Command::new("kcat");
        kcat.args(["-P", "-b", &Kafka::shared().bootstrap(), "-t", &theirs]).args(flags.split(' '));
        run(&mut kcat, input).bytes();
        assert!(contents(&ours).len() >= 7);
        assert_eq!(contents(&ours), contents(&theirs), "{flags}");
    }
}

#[test]
fn files_arrive_whole_and_in_order() {
    let (topic, files) = (topic(), Scratch::new("inputs"));
    let posts: Vec<_> = social::Posts::new(3).take(6000).collect();
    let first = files.write("first", posts[..3000].join("\n"));
    let line = format!("produce -t {topic} -z snappy {} -", first.display());
    feed(&line, posts[3000..].join("\n") + "\n").bytes();
    assert!(values(&topic) == posts);
}

#[test]
fn a_delimiter_is_found_across_two_reads() {
    let topic = topic();
    let long = "x".repeat((256 << 10) - 2);
    feed(&format!("produce -t {topic} -D <-->"), format!("{long}<-->short<-->")).bytes();
    assert!(values(&topic) == [&*long, "short"]);
}

#[test]
fn what_editors_add_is_left_out_unless_the_delimiter_is_given() {
    let (input, topic) = ("\u{feff}a\r\n\r\n \n b \r\n", topic());
    feed(&format!("produce -t {topic}"), input).bytes();
    feed(&format!(r"produce -t {topic} -D \n"), input).bytes();
    feed(&format!("produce -t {topic} --whole"), input).bytes();
    feed(&format!("produce -t {topic} -c 1"), input).bytes();
    assert_eq!(values(&topic), ["a", " b ", "\u{feff}a\r", "\r", " ", " b \r", input, "a"]);
}

#[test]
fn input_that_is_not_lines_of_text_is_refused() {
    let topic = topic();
    for (input, words) in [
        (&b"\xff\xfe1\0\n\0"[..], "UTF-16"),
        (b"\x1f\x8b\x08\0\0", "gzip"),
        (b"\n{\n  \"a\": 1\n}\n", "--json"),
        (b"a\rb\r", r"-D '\r'"),
        (include_bytes!("version-1.dump"), "--dump"),
    ] {
        feed(&format!("produce -t {topic}"), input).fails(1, &["<stdin>:", words]);
    }
    feed(&format!("produce -t {topic} - absent.jsonl"), "a\n").fails(2, &["absent.jsonl"]);
    assert_eq!(values(&topic), [""; 0]);
}

#[test]
fn json_is_sent_compact_up_to_the_first_mistake() {
    let (topic, input) = (topic(), "{\n  \"a\": 1.10\n}[2]\n{\"b\":}\n4\n");
    feed(&format!("produce -t {topic} --json"), input).fails(1, &["<stdin>:4:", "2 records were"]);
    assert_eq!(values(&topic), [r#"{"a":1.10}"#, "[2]"]);
}

#[test]
fn a_refused_record_is_named_and_fails_the_command() {
    let topic = Kafka::shared().topic_with("small", 1, &[("max.message.bytes", "2000")]);
    let outcome = feed(&format!("produce -t {topic}"), format!("a\n{}\nc\n", "x".repeat(5000)));
    outcome.fails(
        1,
        &["<stdin>:2:", "MESSAGE_TOO_LARGE", "2 records were acknowledged, and 1 failed"],
    );
    assert_eq!(values(&topic), ["a", "c"]);
}

#[test]
fn a_record_that_is_never_acknowledged_fails_the_command() {
    let (topic, proxy) = (topic(), Kafka::shared().proxy());
    let _lost = proxy.inject(Fault::response(api::PRODUCE).always(), Action::Cut);
    let line = format!("produce -t {topic} -b {} -X message.timeout.ms=1500", proxy.bootstrap());
    feed(&line, "a\n").fails(1, &["<stdin>:1:", "0 records were acknowledged, and 1 failed"]);
}

#[test]
fn a_line_is_sent_while_the_input_stays_open() {
    let topic = topic();
    let mut command = command(&format!("produce -t {topic}"));
    let mut running = Running::start(command.stdin(Stdio::piped()), Scratch::new("open"));
    let mut input = running.process.stdin.take().unwrap();
    input.write_all(b"first\nsec").unwrap();
    wait_until("the line arrives", || Kafka::shared().admin().end_offsets(&topic) == [1]);
    input.write_all(b"ond").unwrap();
    drop(input);
    running.finish().bytes();
    assert_eq!(values(&topic), ["first", "second"]);
    kajaq(&format!("produce -t {topic}")).bytes();
}
