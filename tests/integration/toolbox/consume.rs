use std::io::Read;
use std::process::{Command, Stdio};

use kajaq_testcontainers::{
    Kafka, Process, Record, Scratch, jq, social, unique, wait_for, wait_until,
};
use serde_json::Value;

use super::{Running, command, kajaq, kajaq_with, numbered, run};

fn kcat(topic: &str, flags: &str) -> Vec<u8> {
    let mut kcat = Command::new("kcat");
    kcat.args(["-b", &Kafka::shared().bootstrap(), "-X", "fetch.wait.max.ms=20", "-t", topic]);
    run(kcat.args(["-C", "-e", "-q"]).args(flags.split_whitespace()), b"").bytes()
}

fn topic_of(records: &[Record]) -> String {
    let topic = Kafka::shared().topic("consumed", 1);
    Kafka::shared().java().produce(&topic, records);
    topic
}

#[test]
fn the_same_flags_print_the_same_bytes_as_kcat() {
    let topic = topic_of(&[
        Record::new("\"é\"\n")
            .key("k")
            .header("a", "1")
            .header("a", "2")
            .null_header("b")
            .header("c", ""),
        Record::tombstone().key("gone"),
        Record::new("no key"),
    ]);
    let every_token = r"-f %t/%p/%o/%T|%k|%K|%s|%S|%R|%h|%%\t\x41\r\n";
    for flags in ["", "-K : -D ;;", r"-Z -K \t", every_token, "-c 2 -p 0"] {
        let ours = kajaq(&format!("consume -e -t {topic} {flags}")).bytes();
        assert_eq!(ours.escape_ascii().to_string(), kcat(&topic, flags).escape_ascii().to_string());
    }
    let objects = |bytes: Vec<u8>| -> Vec<Value> {
        serde_json::Deserializer::from_slice(&bytes).into_iter().map(Result::unwrap).collect()
    };
    let mut theirs = objects(kcat(&topic, "-J"));
    for object in &mut theirs {
        object.as_object_mut().unwrap().retain(|name, _| name != "tstype" && name != "broker");
    }
    assert_eq!(objects(kajaq(&format!("consume -e -J -t {topic}")).bytes()), theirs);
}

#[test]
fn it_starts_and_stops_where_kcat_does() {
    let topic = numbered(6);
    for (flags, expected) in [
        ("-o beginning", "012345"),
        ("-o end", ""),
        ("-o 4", "45"),
        ("-o 99", ""),
        ("-o -3", "345"),
        ("-o s@2500", "2345"),
        ("-o s@2000 -o e@4000", "12"),
    ] {
        assert_eq!(
            kajaq(&format!("consume -e -t {topic} -f %s {flags}")).text(),
            expected,
            "{flags}"
        );
        assert_eq!(kcat(&topic, &format!("-f %s {flags}")), expected.as_bytes(), "{flags}");
    }
    let from = |place| kajaq(&format!("consume -e -t {topic} -f %s -o {place}")).text();
    assert_eq!(from("s@1970-01-01T01:00:05+01:00"), "45");
    assert_eq!(from("s@-2d"), "");
    assert_eq!(from("-99"), "012345");
}

#[test]
fn it_ends_despite_markers_open_transactions_and_empty_partitions() {
    let (kafka, topic) = (Kafka::shared(), Kafka::shared().topic("ends", 3));
    let writer = kafka.java().transactor(&unique("writer"));
    writer.send(&topic, &[Record::new("kept").partition(0)]);
    writer.commit();
    writer.send(&topic, &[Record::new("aborted").partition(0)]);
    writer.abort();
    writer.send(&topic, &[Record::new("open").partition(1)]);
    wait_until("the markers are written", || kafka.admin().stable_offsets(&topic) == [4, 0, 0]);
    assert_eq!(kajaq(&format!("consume -e -t {topic}")).text(), "kept\n");
    let all = kajaq(&format!("consume -e -t {topic} -p 1 -X isolation.level=read_uncommitted"));
    assert_eq!(all.text(), "open\n");
    writer.abort();
}

#[test]
fn a_filter_gives_what_jq_gives() {
    let (posts, topic): (Vec<_>, _) =
        (social::Posts::new(5).take(3000).collect(), Kafka::shared().topic("posts", 1));
    Kafka::shared().kcat().produce(&topic, posts.iter().map(|post| Record::new(post.as_str())));
    let theirs = run(Command::new(jq()).args(["-c", social::FILTER]), posts.join("\n").as_bytes());
    assert!(kajaq_with(&format!("consume -e -t {topic}"), social::FILTER).text() == theirs.text());

    let mut command = command(&format!("consume -t {topic}"));
    let mut process = Process::spawn(command.stdin(Stdio::null()).stdout(Stdio::piped()));
    process.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    assert!(wait_for("a closed pipe ends it", || process.try_wait().unwrap()).success());
}

#[test]
fn a_filter_sees_the_whole_record() {
    let first =
        Record::new(r#"{"n":1}"#).key("k").timestamp(7).header("h", "old").header("h", "new");
    let topic =
        topic_of(&[first.header("raw", *b"\xff"), Record::tombstone().key("t").timestamp(8)]);
    let line = format!("consume -e -t {topic} --arg a x --argjson b 2");
    let filter =
        r#"[.n, $input.n, $key, header("h"), $partition, $offset, $timestamp, $tombstone, $a, $b]"#;
    let expected =
        "[1,1,\"k\",\"new\",0,0,7,false,\"x\",2]\n[null,null,\"t\",null,0,1,8,true,\"x\",2]\n";
    assert_eq!(kajaq_with(&line, filter).text(), expected);
    let binary = r#"{"key":"raw","value":"/w==","encoding":"base64"}"#;
    let printed = kajaq_with(&format!("{line} -c 1 -r -K = -D ;"), "$topic, $headers[2]");
    assert_eq!(printed.text(), format!("k={topic};k={binary};"));
}

#[test]
fn a_bad_record_stops_a_group_just_before_it() {
    let (topic, group) = (topic_of(&["1", "2", "oops", "4"].map(Record::new)), unique("group"));
    let line = format!("consume -e -t {topic} -G {group}");
    let printed =
        kajaq_with(&line, ". * 10").fails(1, &[&format!("{topic}[0] offset 2"), "not committed"]);
    assert_eq!(printed, "10\n20\n");
    assert_eq!(Kafka::shared().admin().committed(&group, &topic), [Some(2)]);
    let skipping = kajaq_with(&format!("{line} --skip-errors"), ". * 10");
    assert!(skipping.stderr.contains("offset 2"), "{}", skipping.stderr);
    assert_eq!(skipping.text(), "40\n");
}

#[test]
fn a_group_commits_just_what_was_printed() {
    let (topic, group) = (numbered(6), unique("group"));
    let read = |flags: &str| kajaq(&format!("consume -t {topic} -f %s {flags}")).text();
    let committed = || Kafka::shared().admin().committed(&group, &topic)[0];
    assert_eq!((read(&format!("-G {group} -c 2")), committed()), ("01".into(), Some(2)));
    assert_eq!((read(&format!("-X group.id={group} -e")), committed()), ("012345".into(), Some(2)));
    assert_eq!(
        (read(&format!("-X group.id={group} -o stored -c 1")), committed()),
        ("2".into(), Some(3))
    );
    assert_eq!((read(&format!("-G {group} -o e@5000")), committed()), ("3".into(), Some(4)));
    assert_eq!((read(&format!("-G {group} -e -o 1")), committed()), ("12345".into(), Some(6)));
    assert_eq!(read(&format!("-G {group} -e")), "");
}

#[test]
fn it_follows_a_topic_and_commits_on_a_signal() {
    let (kafka, topic, group) = (Kafka::shared(), numbered(1), unique("group"));
    let mut command =
        command(&format!("consume -t {topic} -G {group} -X auto.commit.interval.ms=3600000"));
    let mut running = Running::start(command.stdin(Stdio::null()), Scratch::new("follow"));
    wait_until("the old record is printed", || running.files.read("stdout") == "0\n");
    kafka.java().produce(&topic, &[Record::new("new")]);
    wait_until("the new record is printed", || running.files.read("stdout") == "0\nnew\n");
    running.process.signal("TERM");
    running.finish().bytes();
    assert_eq!(kafka.admin().committed(&group, &topic), [Some(2)]);
    assert!(kafka.admin().group(&group).unwrap().members.is_empty());
}
