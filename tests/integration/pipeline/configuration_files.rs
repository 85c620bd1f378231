//! Filters and secrets in files of their own, and the warnings of `kajaq lint`.

use kajaq_testcontainers::Scratch;
use serde_json::Value;

use super::harness::{Kajaq, command};

fn kajaq(files: &Scratch, line: &str) -> Kajaq {
    Kajaq::spawn(command().args(line.split(' ')).current_dir(files.path()))
}

#[test]
fn filters_come_from_files_and_share_definitions() {
    let files = Scratch::new("filters");
    files.write("in", "{\"n\":1}\n{\"n\":2}\n{\"n\":3}\n");
    files.write("shared.jq", "\u{feff}def double: . * 2; # no line break follows");
    let query = "# From Windows.\r\n.n |= double\r\n".encode_utf16().flat_map(u16::to_le_bytes);
    files.write("query.jq", Vec::from_iter(query));
    files.write(
        "p.yaml",
        "\
definitions_file: shared.jq
definitions: 'def parity: (.n | double) % 8;'
input: {file: {path: in}}
pipeline:
  processors:
    - jq: {query_file: query.jq}
    - dedupe: {name: d, by: parity, within: 1h}
output: {stdout: {}}
",
    );
    assert_eq!(kajaq(&files, "run p.yaml").ends(0).output(), "{\"n\":2}\n{\"n\":4}\n");

    files.write("query.jq", ".n\n  | tripple");
    kajaq(&files, "lint p.yaml").ends(2).assert_logged("query.jq:2:5: pipeline.processors[0].jq");
    files.write("shared.jq", "def a: 1;\ndef double: . * ;");
    kajaq(&files, "lint p.yaml").ends(2).assert_logged("shared.jq:2:17: definitions_file");
    files.write("query.jq", "\n");
    kajaq(&files, "lint p.yaml").ends(2).assert_logged("query.jq is empty");
    files.write("query.jq", b".n\n# caf\xe9");
    kajaq(&files, "lint p.yaml").ends(2).assert_logged("is not valid UTF-8 on line 2");
    std::fs::remove_file(files.path().join("query.jq")).unwrap();
    kajaq(&files, "lint p.yaml").ends(2).assert_logged("cannot read query.jq");
}

#[test]
fn lint_needs_no_secret_and_run_does() {
    let files = Scratch::new("secrets");
    files.write(
        "p.yaml",
        "\
schema_registry: {url: 'http://127.0.0.1:1', token_file: token}
input: {stdin: {}}
output:
  kafka:
    addresses: 127.0.0.1:1
    topic: t
    sasl: {user: me, password_file: password}
    properties: {ssl.key.password_file: passphrase}
",
    );
    let lint = kajaq(&files, "lint --deny-warnings p.yaml").ends(0);
    let run = kajaq(&files, "run p.yaml").ends(2);
    for name in ["token", "password", "passphrase"] {
        lint.assert_logged(&format!("not checked, since {name} cannot be read"));
        run.assert_logged(&format!("cannot read {name}: "));
    }
    files.write("password", "\r\n");
    kajaq(&files, "lint p.yaml").ends(2).assert_logged("password is empty");
    files.write("password", "sesame \r\n");
    let lint = kajaq(&files, "lint --deny-warnings p.yaml").ends(2);
    lint.assert_logged("the secret in password starts or ends with white space");
}

#[cfg(feature = "tls")]
#[test]
fn the_tls_files_of_an_http_block_are_checked_at_the_start_under_their_own_keys() {
    let files = Scratch::new("tls-files");
    let configure = |tls: &str| {
        let output = format!("{{http_client: {{url: 'https://127.0.0.1:1', tls: {tls}}}}}");
        files.write("p.yaml", format!("input: {{file: {{path: in}}}}\noutput: {output}"));
    };
    files.write("in", "1\n");
    configure("{root_cas_file: ca.pem}");
    let lint = kajaq(&files, "lint --deny-warnings p.yaml").ends(0);
    lint.assert_logged("not checked, since root_cas_file ca.pem cannot be read");
    let run = kajaq(&files, "run p.yaml").ends(2);
    run.assert_logged("output.http_client.tls: cannot read root_cas_file ca.pem: ");
    files.write("ca.pem", "no certificate");
    kajaq(&files, "run p.yaml").ends(1).assert_logged("root_cas_file ca.pem: it holds no valid");

    configure("{client_certs: [{cert_file: ca.pem}]}");
    let lint = kajaq(&files, "lint --deny-warnings p.yaml").ends(2);
    lint.assert_logged("without both a certificate and a key");
}

#[test]
fn lint_fails_on_warnings_only_if_asked_to() {
    let files = Scratch::new("warnings");
    let input = "{addresses: a, topics: t, consumer_group: '${NO_SUCH_GROUP:-billing}'}";
    files.write("p.yaml", format!("input: {{kafka: {input}}}\noutput: {{stdout: {{}}}}"));
    files.write("noted.yml", "input: {stdin: {}}\noutput: {stdout: {}}\nlogger: {level: INFO}");
    files.write(".hidden.yaml", "[");
    let lint = kajaq(&files, "lint .").ends(0);
    lint.assert_logged("warning: ./p.yaml:1:42: input.kafka.consumer_group: ");
    lint.assert_logged("is \"-billing\", with the `-`\n  hint: write ${NO_SUCH_GROUP:billing}");
    let denied = kajaq(&files, "lint --deny-warnings .").ends(2);
    assert_eq!(denied.log().matches(": ok").count(), 1);
    denied.assert_logged("error: 1 warning");
}

#[test]
fn in_json_each_finding_of_lint_is_one_object_at_any_log_level() {
    let files = Scratch::new("json");
    let input = "{addresses: a, topics: t, consumer_group: '${NO_SUCH_GROUP:-billing}'}";
    files.write("a.yaml", format!("input: {{kafka: {input}}}\noutput: {{stdout: {{}}}}"));
    files.write("b.yaml", "input: {stdn: {}}\noutput: {stdout: {}}\npipeline: {threads: 1.5}");
    let log = kajaq(&files, "lint a.yaml b.yaml --log-format json --log-level off").ends(2).log();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let field = |name: &str| Vec::from_iter(lines.iter().filter_map(|line| line[name].as_str()));
    assert_eq!(field("level"), ["WARN", "INFO", "ERROR", "ERROR", "ERROR"], "{log}");
    assert_eq!(field("config"), ["a.yaml", "a.yaml", "b.yaml", "b.yaml"]);
    assert!(field("message")[2].starts_with("b.yaml:1:9: input: unknown key `stdn`"), "{log}");
}
