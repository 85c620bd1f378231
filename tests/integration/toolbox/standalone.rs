//! The musl binary, with nothing around it.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::process::{Command, Stdio};

use kajaq_testcontainers::{Kafka, Listener, PASSWORD, Record, Scratch, USER, jq, social};

use super::run;

#[test]
#[ignore = "needs a release build for musl: run by .ci/static"]
fn the_static_binary_runs_a_secure_pipeline_in_an_empty_root() {
    let binary = std::env::var("KAJAQ_TEST_STATIC_BINARY").unwrap_or_else(|_| build());
    let kafka = Kafka::builder().secure().start();
    let (input, output) = (kafka.topic("posts", 1), kafka.topic("reshaped", 1));
    let posts: Vec<_> = social::Posts::new(2).take(10_000).collect();
    kafka.kcat().produce(&input, posts.iter().map(|post| Record::new(post.as_str())));

    let root = Scratch::new("root");
    fs::copy(binary, root.path().join("kajaq")).unwrap();
    // By name, because there is no /etc/hosts to look it up in.
    let brokers = kafka.bootstrap_for(Listener::SaslTls).replace("127.0.0.1", "localhost");
    let authority = fs::read_to_string(kafka.certificates().path("ca.pem")).unwrap();
    let pipe = |password: &str| {
        let mut command = confined(&root);
        command.args(["pipe", "-b", &brokers, "--from", &input, "--to", &output]);
        command.args(["--group", "static", "--until-end", social::FILTER]);
        for (name, value) in [
            ("security.protocol", "sasl_ssl"),
            ("ssl.ca.pem", &authority),
            ("sasl.mechanisms", "SCRAM-SHA-512"),
            ("sasl.username", USER),
            ("sasl.password", password),
            ("compression.codec", "zstd"),
        ] {
            command.arg("-X").arg(format!("{name}={value}"));
        }
        run(&mut command, b"")
    };
    pipe("wrong").fails(1, &["SASL_AUTHENTICATION_FAILED"]);
    pipe(PASSWORD).bytes();
    let expected =
        run(Command::new(jq()).args(["-c", social::FILTER]), posts.join("\n").as_bytes());
    assert!(kafka.kcat().consume(&output).iter().map(Record::text).eq(expected.text().lines()));

    // A limit of jq's unwinds the stack, which takes a working unwinder in the binary.
    run(confined(&root).args(["jq", "def f: [f]; f"]), b"1").fails(1, &["<stdin>:1"]);
    assert!(run(confined(&root).arg("demo"), b"").text().contains("Verified"));
    assert_eq!(fs::read_dir(root.path()).unwrap().count(), 1);
}

fn build() -> String {
    let mut script = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/build-musl"));
    let built = script.stderr(Stdio::inherit()).output().unwrap();
    assert!(built.status.success());
    String::from_utf8(built.stdout).unwrap().trim_end().to_owned()
}

/// The binary in `root`, which is all that it can see. Only root may do that without a namespace.
fn confined(root: &Scratch) -> Command {
    let is_root = fs::metadata(root.path()).unwrap().uid() == 0;
    let mut command = Command::new("unshare");
    command.args((!is_root).then_some("--map-root-user")).arg("--root").arg(root.path());
    command.arg("/kajaq");
    command
}
