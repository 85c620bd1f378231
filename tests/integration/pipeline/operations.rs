//! Metrics, probes, logs, signals and `--until-end`.

use std::io::Read;
use std::process::{Command, Stdio};

use kajaq::client::Config;
use kajaq::pipeline::{Pipe, Pipeline};
use kajaq_testcontainers::{Action, Fault, Process, Record, api, unique, wait_until};
use serde_json::Value;

use super::harness::{Job, Kajaq};

#[test]
fn metrics_count_what_happened() {
    let job = Job::new(1).query("select(. != 2) | ., .").set("errors/policy", "skip");
    let job = job.set("input/kafka/consumer_group", unique("quoted\"group"));
    job.feed_values(&["1", "2", "oops", "44"]);
    let kajaq = job.start();
    wait_until("a commit", || {
        kajaq.metric("kajaq_output_records_total") == 4.0
            && kajaq.metric("kajaq_commits_total") > 0.0
    });
    for (name, value) in [
        ("input_records_total", 4.0),
        ("input_bytes_total", 8.0),
        ("output_bytes_total", 6.0),
        ("filtered_records_total", 1.0),
        ("failed_records_total", 1.0),
        ("rebalances_total", 1.0),
        ("buffer_limit_bytes", 16e6),
    ] {
        assert_eq!(kajaq.metric(&format!("kajaq_{name}")), value, "{name}");
    }
    assert!(kajaq.metric("kajaq_latency_seconds_count") > 0.0);
    let lag = format!(r#"",topic="{}",partition="0"}} 0"#, job.from);
    wait_until("no lag", || kajaq.get("/metrics").1.contains(&lag));
    assert!(kajaq.get("/metrics").1.contains(r#"kajaq_lag{group="quoted\"group"#));
    assert_eq!(
        [kajaq.get("/ready?x=1").0, kajaq.get("/ping").0, kajaq.get("/other").0],
        [200, 200, 404]
    );
    assert_eq!(
        [kajaq.ask("POST /ping HTTP/1.1\r\n\r\n").0, kajaq.ask("\0\0\0\r\n\r\n").0],
        [405, 400]
    );
}

#[test]
fn readiness_and_lag_follow_a_stalled_partition() {
    let job = Job::new(1).set("http/stall_timeout", "500ms");
    let proxy = job.kafka.proxy();
    let job = job.through(&proxy.bootstrap());
    let kajaq = job.start();
    wait_until("readiness", || kajaq.get("/ready").0 == 200);
    let blocked = proxy.inject(Fault::request(api::PRODUCE).always(), Action::Hold);
    job.feed_numbers(0..10);
    let stalled = (503, format!("{}[0] is stalled at offset 0\n", job.from));
    wait_until("the stall to show", || {
        kajaq.get("/ready") == stalled && kajaq.metric("kajaq_lag") == 10.0
    });
    assert!(kajaq.metric("kajaq_buffer_used_bytes") > 0.0);
    drop(blocked);
    wait_until("recovery", || kajaq.get("/ready").0 == 200 && kajaq.metric("kajaq_lag") == 0.0);
}

#[test]
fn a_signal_drains_and_commits_and_a_second_one_exits_at_once() {
    let job = Job::new(1).set("input/kafka/commit_period", "1h").set("shutdown_timeout", "1h");
    let proxy = job.kafka.proxy();
    let job = job.through(&proxy.bootstrap());
    job.feed_numbers(0..10);
    let interrupt = || {
        let blocked = proxy.inject(Fault::response(api::PRODUCE).always(), Action::Hold);
        let mut kajaq = job.start();
        blocked.await_hit();
        kajaq.process.signal("INT");
        kajaq.await_log("stopping");
        (kajaq, blocked)
    };
    let (kajaq, blocked) = interrupt();
    drop(blocked);
    kajaq.ends(0).assert_logged("10 records in, 10 out");
    assert_eq!(job.committed(), [Some(10)]);
    assert!(job.kafka.admin().group(&job.group).unwrap().members.is_empty());

    job.feed_numbers(10..20);
    let (mut kajaq, _blocked) = interrupt();
    kajaq.process.signal("TERM");
    kajaq.ends(1).assert_logged("second signal");
    assert_eq!(job.committed(), [Some(10)]);
}

#[test]
fn a_stop_gives_up_on_a_dead_output() {
    let job = Job::new(1).set("shutdown_timeout", "200ms");
    let proxy = job.kafka.proxy();
    let job = job.through(&proxy.bootstrap());
    job.feed_numbers(0..10);
    let blocked = proxy.inject(Fault::request(api::PRODUCE).always(), Action::Swallow);
    let mut kajaq = job.start();
    blocked.await_hit();
    kajaq.process.signal("TERM");
    kajaq.ends(1).assert_logged("gave up waiting for the output");
    assert_eq!(job.committed()[0].unwrap_or(0), 0);
}

#[test]
fn until_end_copes_with_empty_deleted_skipped_and_missing_input() {
    let job = Job::new(3);
    job.run(0);
    job.feed(&[Record::new("1").partition(0), Record::new("2").partition(1)]);
    job.kafka.admin().delete_records(&job.from, 1, 1);
    job.run(0);
    job.run(0).assert_logged("0 records in");
    let job = job
        .set("input/kafka/consumer_group", unique("late"))
        .set("input/kafka/start_from_oldest", false);
    job.run(0);
    assert_eq!(job.numbers(), [1]);
    job.set("input/kafka/topics", unique("missing")).run(1).assert_logged("missing");
}

#[test]
fn until_end_waits_for_the_partitions_of_other_members() {
    let job = Job::new(2);
    job.feed_numbers(0..100);
    let mut idler = job
        .kafka
        .java()
        .set("enable.auto.commit", false)
        .set(
            "partition.assignment.strategy",
            "org.apache.kafka.clients.consumer.CooperativeStickyAssignor",
        )
        .set("heartbeat.interval.ms", 200)
        .join(&job.group, &[&job.from]);
    wait_until("the other member", || !idler.assignment().is_empty());
    let mut kajaq = Kajaq::run(&job.config, &["--until-end"]);
    wait_until("its own share", || job.committed().iter().any(|offset| offset.unwrap_or(0) > 0));
    assert!(kajaq.process.try_wait().unwrap().is_none());
    idler.leave();
    kajaq.ends(0);
    assert_eq!(job.numbers(), (0..100).collect::<Vec<_>>());
}

#[test]
fn json_logs_are_one_object_a_line_to_the_last() {
    let job = Job::new(1);
    job.feed_values(&["1", "oops"]);
    let kajaq = Kajaq::spawn(job.pipe(".").args(["--until-end", "--log-format", "json"])).ends(1);
    let lines: Vec<Value> =
        kajaq.log().lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let [.., summary, error] = lines.as_slice() else { panic!("too few lines") };
    assert_eq!((&summary["records_out"], &error["level"]), (&1.into(), &"ERROR".into()));
    assert_eq!(kajaq.output(), "");
}

#[test]
fn a_terminal_shows_progress_rate_and_lag() {
    let job = Job::new(1);
    let proxy = job.kafka.proxy();
    job.feed_numbers(0..10);
    let blocked = proxy.inject(Fault::request(api::PRODUCE).always(), Action::Hold);
    let mut terminal = Command::new("python3");
    terminal.args(["-c", "import pty, sys; pty.spawn(sys.argv[1:])", env!("CARGO_BIN_EXE_kajaq")]);
    terminal.args([
        "pipe",
        "-b",
        &proxy.bootstrap(),
        "--from",
        &job.from,
        "--to",
        &job.to,
        "--group",
        &job.group,
    ]);
    terminal
        .args(["--until-end", "."])
        .env("TERM", "xterm")
        .stdin(Stdio::null())
        .stdout(Stdio::piped());
    let mut terminal = Process::spawn(&mut terminal);
    let (mut screen, mut shown) = (terminal.stdout.take().unwrap(), String::new());
    let mut watch_for = |text: &str| {
        wait_until(text, || {
            let mut buffer = [0; 4096];
            let length = screen.read(&mut buffer).unwrap();
            shown += &String::from_utf8_lossy(&buffer[..length]);
            shown.contains(text)
        });
    };
    watch_for("[                    ]   0%  0 records/s  10 read  lag 10");
    drop(blocked);
    watch_for("10 records in, 10 out");
}

#[test]
fn pipe_refuses_what_it_cannot_promise_before_it_connects() {
    let job = Job::new(1);
    for (filter, flags, expected) in [
        (".", ["-X", "acks=0"], "records can be lost"),
        (".", ["--threads", "0"], "1 to 1024 threads"),
        (".", ["--dead-letter", &job.to], "unprocessed records"),
        (".a | nonsense", ["--threads", "1"], "nonsense"),
    ] {
        Kajaq::spawn(job.pipe(filter).args(flags)).ends(2).assert_logged(expected);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn programs_run_pipelines_through_the_library() {
    let job = Job::new(1).query(". + 1");
    job.feed_numbers(0..5);
    let pipeline = Pipeline::from_yaml(&job.config.to_string()).unwrap().until_end(true);
    let status = tokio::spawn(pipeline.run()).await.unwrap().unwrap();
    assert_eq!((status.records_in, status.records_out, status.progress), (5, 5, Some((5, 5))));

    job.feed_numbers(5..10);
    let client = Config::new(&job.kafka.bootstrap());
    let pipeline =
        Pipe::new(&client, &job.from, &job.to, &job.group).filter(". + 1").build().unwrap();
    let (monitor, (stop, stopped)) = (pipeline.monitor(), tokio::sync::oneshot::channel::<()>());
    let running = tokio::spawn(pipeline.run_until(async { drop(stopped.await) }));
    wait_until("the results", || monitor.status().records_out == 5);
    drop(stop);
    running.await.unwrap().unwrap();
    assert_eq!((job.numbers(), job.committed()), ((1..=10).collect(), vec![Some(10)]));
}
