//! SIGHUP, and a signal in the middle of `produce`.

use std::io::Write;
use std::process::{Command, Stdio};

use kajaq_testcontainers::{Action, Fault, Kafka, Record, Scratch, api, unique, wait_until};

use super::{KAJAQ, Running, numbered, values};

/// `env` sets how SIGHUP is inherited, whatever this process does with it.
fn start(disposition: &str, line: &str) -> Running {
    let mut command = Command::new("env");
    command.arg(format!("--{disposition}-signal=HUP")).arg(KAJAQ).args(line.split_whitespace());
    command.env("KAJAQ_BROKERS", Kafka::shared().bootstrap()).stdin(Stdio::piped());
    Running::start(&mut command, Scratch::new("signals"))
}

#[test]
fn sighup_is_a_clean_and_logged_stop() {
    let (kafka, from) = (Kafka::shared(), numbered(3));
    let (to, [piped, consumed]) = (kafka.topic("out", 1), ["piped", "consumed"].map(unique));
    let pipe = start("default", &format!("pipe --from {from} --to {to} -G {piped} ."));
    let consume = start("default", &format!("consume -t {from} -G {consumed}"));
    wait_until("the output", || {
        values(&to).len() == 3 && consume.files.read("stdout") == "0\n1\n2\n"
    });
    for (mut running, group) in [(pipe, piped), (consume, consumed)] {
        running.process.signal("HUP");
        let outcome = running.finish();
        assert!(outcome.stderr.contains("received SIGHUP"), "{}", outcome.stderr);
        outcome.bytes();
        assert_eq!(kafka.admin().committed(&group, &from), [Some(3)]);
    }
}

#[test]
fn sighup_stays_ignored_under_nohup() {
    let topic = numbered(1);
    let mut consume = start("ignore", &format!("consume -t {topic} -c 2"));
    wait_until("the first record", || consume.files.read("stdout") == "0\n");
    consume.process.signal("HUP");
    Kafka::shared().java().produce(&topic, &[Record::new("later")]);
    assert_eq!(consume.finish().text(), "0\nlater\n");
}

#[test]
fn produce_delivers_what_it_has_read_before_a_signal_stops_it() {
    let kafka = Kafka::shared();
    let (topic, proxy) = (kafka.topic("stopped", 1), kafka.proxy());
    let outage = proxy.inject(Fault::request(api::PRODUCE).always(), Action::Swallow);
    let line = format!("produce -t {topic} -b {} --log-level info", proxy.bootstrap());
    let mut produce = start("default", &line);
    produce.process.stdin.as_mut().unwrap().write_all(b"a\nb\nunfinished").unwrap();
    outage.await_hit();
    produce.process.signal("TERM");
    wait_until("the signal", || produce.files.read("stderr").contains("received SIGTERM"));
    drop(outage);
    proxy.cut_all();
    produce.finish().fails(1, &["stopped by a signal", "2 records were acknowledged"]);
    assert_eq!(values(&topic), ["a", "b"]);
}
