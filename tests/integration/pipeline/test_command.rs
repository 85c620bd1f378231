//! `kajaq test`. Every server that these configurations name is a listener that must stay unused.

use std::net::TcpListener;

use kajaq_testcontainers::Scratch;

use super::configurations::documented;
use super::harness::{Kajaq, command};

const ENDS: &str = "
input: {kafka: {addresses: SERVER, topics: [in], consumer_group: g}}
output: {kafka: {addresses: SERVER, topic: out}}
";

#[track_caller]
fn test(config: &str, status: i32) -> String {
    let (files, server) = (Scratch::new("test"), TcpListener::bind("127.0.0.1:0").unwrap());
    files.write("p.yaml", config.replace("SERVER", &server.local_addr().unwrap().to_string()));
    let mut kajaq = Kajaq::spawn(command().args(["test", "p.yaml"]).current_dir(files.path()));
    let ended = kajaq_testcontainers::wait_for("kajaq test", || kajaq.process.try_wait().unwrap());
    let said = kajaq.output() + &kajaq.log();
    assert_eq!(ended.code(), Some(status), "{said}");
    server.set_nonblocking(true).unwrap();
    assert!(server.accept().is_err(), "it has connected to a server");
    assert_eq!(std::fs::read_dir(files.path()).unwrap().count(), 1, "it has written a file");
    said
}

#[test]
fn the_documented_tests_pass() {
    let files = Scratch::new("docs");
    let has_tests =
        |path: &std::path::PathBuf| std::fs::read_to_string(path).unwrap().contains("\ntests:");
    let paths = Vec::from_iter(documented(&files).into_iter().filter(has_tests));
    assert!(paths.len() >= 3);
    Kajaq::spawn(command().arg("test").args(paths)).ends(0);
}

#[test]
fn a_failure_shows_the_difference_in_the_parts_that_are_named() {
    let said = test(
        &(ENDS.to_owned()
            + r#"
pipeline: {processors: [jq: {query: 'select(.n > 1) | .n *= 10'}]}
tests:
  - name: right
    input: [{key: a, value: {n: 1}}, {key: b, value: {n: 2, z: 9007199254740993}}]
    expect: [{value: {z: 9007199254740993, n: 20.0}}]
  - name: wrong
    input: [{key: a, value: {n: 2}}, {key: b, value: {n: 3}}, {key: c, value: {n: 4}}]
    expect: [{key: a, value: {n: 20}}, {key: b, value: {n: 31}}]
  - name: out of order
    input: [{key: a, value: {n: 2}}, {key: b, value: {n: 3}}]
    expect: [{key: b}, {key: a}]
  - name: rounded
    input: [{value: {n: 2, z: 9007199254740993}}]
    expect: [{value: {n: 20, z: 9007199254740992}}]
  - {name: missing, input: [], expect: [{}]}
  - {name: surplus, input: [{value: {n: 2}}], expect: []}
  - {name: stops, input: [{value: 1}], expect: []}
  - {name: stops on purpose, input: [{value: 1}], error: 'in[0] offset 0'}
  - {name: does not stop, input: [], error: anything}
  - {name: lost, input: [{topic: other}], expect: []}
"#),
        1,
    );
    let wrong = r#"  ok      right
  FAILED  wrong (p.yaml:10)
    the results differ (- expected, + actual):
      {key: "a", value: {"n":20}}
    - {key: "b", value: {"n":31}}
    + {key: "b", value: {"n":30}}
    + {key: "c", value: {"n":40}}
"#;
    for expected in [
        wrong,
        r#"+ {topic: "out", value: {"n":20}}"#,
        "the pipeline stopped: in[0] offset 0: ",
        "ok      stops on purpose",
        "tests[9].input[0]: no input or table reads the topic other",
        "error: 8 of 10 tests failed",
    ] {
        assert!(said.contains(expected), "{expected} is not in\n{said}");
    }
    assert!(test(ENDS, 2).contains("there are no tests"));
    let benthos = ENDS.to_owned() + "tests: [{name: a, input_batch: []}]";
    assert!(test(&benthos, 2).contains("a test has `name`, `input` and `expect`"));
}

#[test]
fn routing_headers_tombstones_dead_letters_and_schemas_need_no_server_and_no_secret() {
    test(
        r#"
delivery: exactly_once
http: {address: SERVER}
schema_registry: {url: 'http://SERVER', token_file: absent}
input:
  kafka:
    addresses: SERVER
    topics: ['in\..*']
    regexp_topics: true
    consumer_group: g
    value_format: avro
    sasl: {user: me, password: '${NO_SUCH_PASSWORD}'}
pipeline:
  processors:
    - jq:
        query: .
        topic: .to
        partition: $partition
        headers: '{from: $topic, trace: header("trace")}'
        tombstone: .gone
output: {kafka: {addresses: SERVER, topic: out, value_format: avro, subject: out-value}}
errors: {policy: dead_letter, topic: dead}
tests:
  - name: all
    input:
      - {topic: in.a, value_raw: '{', headers: [{key: a, value: b}]}
      - {topic: in.a, key: 1, value: {to: other, text: '${KEPT}'}, headers: {trace: t}}
      - {topic: in.b, partition: 2, timestamp: 1970-01-01T00:00:07Z, key: k, value: {gone: true}}
    expect:
      - {topic: out, partition: 2, timestamp: 7000, key: k, value: null}
      - {topic: other, key: 1, value: {to: other, text: '${KEPT}'}, headers: {from: in.a, trace: t, a: null}}
      - {topic: dead, value_raw: '{', headers: {a: b, kajaq.dead_letter.offset: 0}}
"#,
        0,
    );
    let dead = "pipeline: {processors: [jq: {query: .a}]}
errors: {policy: dead_letter, topic: dead}
tests: [{name: a dead letter is no result, input: [{value: 1}], expect: [{value: 1}]}]";
    assert!(test(&(ENDS.to_owned() + dead), 1).contains("kajaq.dead_letter.error"));
}

#[test]
fn state_starts_empty_and_each_partition_has_its_own_time() {
    test(
        &(ENDS.to_owned()
            + r#"
state: {directory: state}
pipeline:
  processors:
    - aggregate: {name: a, by: .k, window: {size: 10s, grace: 0s}, fields: {n: count}}
    - jq: {query: '[.window.start, .n]'}
tests:
  - name: late
    input: [{timestamp: 1, value: {k: a}}, {timestamp: 20000, value: {k: a}}, {timestamp: 2, value: {k: a}}]
    expect: [{value: [0, 1]}, {value: [20000, 1]}]
  - name: not late in another partition
    input: [{timestamp: 1, value: {k: a}}, {timestamp: 20000, value: {k: a}}, {timestamp: 2, partition: 1, value: {k: a}}]
    expect: [{value: [0, 2]}, {value: [20000, 1]}]
  - {name: keys in one order, input: &two [{value: {k: a}}, {value: {k: b}}], expect: [{key: a}, {key: b}]}
  - {name: and in the other, input: *two, expect: [{key: b}, {key: a}]}
  - {name: nothing, input: [], expect: []}
"#),
        0,
    );
    let counts = Vec::from_iter((1..=200).map(|n| format!("{{value: {{key: a, n: {n}}}}}")));
    let updates = format!(
        "pipeline: {{processors: [aggregate: {{name: a, fields: {{n: count}}}}]}}
tests: [{{name: an update for each record, input: [{}], expect: [{}]}}]",
        ["{key: a, value: 0}"; 200].join(","),
        counts.join(","),
    );
    test(&(ENDS.to_owned() + &updates), 0);
}

#[test]
fn tables_change_in_the_order_of_the_input() {
    let config = r#"
tables: {names: {topic: names}}
pipeline: {processors: [jq: {query: '[lookup("names"; $key)]'}]}
tests:
  - name: rows come and go
    input:
      - {key: a, value: 0}
      - {topic: names, key: a, value: Ann}
      - {key: a, value: 0}
      - {topic: names, key: a, value: null}
      - {key: a, value: 0}
    expect: [{value: [null]}, {value: [Ann]}, {value: [null]}]
"#;
    test(&(ENDS.to_owned() + config), 0);
}

#[test]
fn http_processors_get_canned_answers() {
    let config = r#"
pipeline:
  processors:
    - http: {url: 'http://SERVER/score', body: '{id}', result: '.score = $response.score'}
errors: {policy: dead_letter, topic: dead}
tests:
  - name: answered
    http:
      - {url: /score, request: {id: 1}, body: {score: 7}}
      - {url: /score, verb: post, status: 400}
    input: [{value: {id: 1}}, {value: {id: 2}}]
    expect: [{value: {id: 1, score: 7}}, {topic: dead, value: {id: 2}}]
  - {name: unanswered, input: [{value: {id: 3}}], expect: []}
"#;
    let said = test(&(ENDS.to_owned() + config), 1);
    assert!(said.contains("ok      answered"), "{said}");
    assert!(said.contains(r#"no answer for POST /score with {"id":3}"#), "{said}");
}

#[test]
fn every_kind_of_join_gives_its_results_record_by_record() {
    let join = |keys: &str, test_keys: &str| {
        let config = format!(
            "input: {{join: {{addresses: SERVER, consumer_group: g, {keys}}}}}
pipeline: {{processors: [jq: {{query: '[.left, .right]'}}]}}
output: {{kafka: {{addresses: SERVER, topic: out}}}}
tests: [{{name: joins, {test_keys}}}]"
        );
        test(&config, 0);
    };
    join(
        "type: left, left: {topic: l}, right: {topic: r}, memory_limit: 1MB",
        "input: [{topic: l, key: a, value: 1}, {topic: r, key: a, value: 2},
    {topic: r, key: a, value: null}, {topic: l, key: a, value: null}],
  expect: [{key: a, value: [1, null]}, {value: [1, 2]}, {value: [1, null]}, {key: a, value: null}]",
    );
    join(
        "left: {topic: orders, by: .p}, right: {topic: products, key_format: json, by: .id}",
        "input: [{topic: products, key: {id: 1}, value: {id: 1}}, {topic: products, key: two, value: {id: 2}},
    {topic: orders, key: o, value: {p: 1}}, {topic: orders, key: o, value: {p: 2}},
    {topic: products, key: {id: 1}, value: null}, {topic: products, key: two, value: null}],
  expect: [{key: o, value: [{p: 1}, [{id: 1}]]}, {value: [{p: 2}, [{id: 2}]]}, {key: o, value: null}]",
    );
    join(
        "type: left, within: 10s, left: {topic: l}, right: {topic: r}",
        "input: [{topic: l, key: a, value: 1, timestamp: 1000}, {topic: l, key: a, value: 2, timestamp: 90000},
    {topic: r, key: a, value: 3, timestamp: 5000}],
  expect: [{value: [1, 3]}, {value: [2, null]}]",
    );
}

#[test]
fn a_switch_routes_to_outputs_that_are_never_opened() {
    let config = r#"
input: {kafka: {addresses: SERVER, topics: [in], consumer_group: g}}
output:
  switch:
    cases:
      - {check: .n == 1, continue: true, output: {label: archive, file: {directory: archive}}}
      - {check: .n == 1, output: {label: hook, http_client: {url: 'http://SERVER/'}}}
      - check: .n == 2
        output: {label: rows, postgres: {url: 'postgres://me:${NO_SUCH_PASSWORD}@SERVER/d', table: t}}
      - {check: .n == 3, output: {kafka: {addresses: SERVER, topic: out}}}
errors: {policy: dead_letter, topic: dead}
tests:
  - name: routes
    input: [{value: {n: 1}}, {value: {n: 2}}, {value: {n: 3}}, {value: {n: 4}}]
    expect:
      - {topic: archive, value: {n: 1}}
      - {topic: hook, value: {n: 1}}
      - {topic: rows, value: {n: 2}}
      - {topic: out, value: {n: 3}}
      - {topic: dead, value: {n: 4}}
"#;
    test(config, 0);
}
