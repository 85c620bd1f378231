//! Every message in every version, and the error table, against the classes of Kafka's own client.

use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdout, Stdio};

use bytes::Bytes;
use fastrand::Rng;
use kajaq_testcontainers::Process;

use super::sample::{Printed, Sample};
use crate::{ErrorCode, Message, Reader, Request, Writer};

struct Java {
    process: Process,
    answers: BufReader<ChildStdout>,
}

impl Java {
    fn start() -> Self {
        let mut command = kajaq_testcontainers::java();
        command.arg("-Dorg.slf4j.simpleLogger.defaultLogLevel=error");
        command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/src/tests/Echo.java"));
        let mut process = Process::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()));
        Self { answers: BufReader::new(process.stdout.take().unwrap()), process }
    }

    fn ask(&mut self, question: String) -> String {
        self.process.stdin.as_mut().unwrap().write_all(format!("{question}\n").as_bytes()).unwrap();
        let mut answer = String::new();
        self.answers.read_line(&mut answer).unwrap();
        assert!(!answer.is_empty(), "Java failed on {question}");
        answer.trim_end().to_owned()
    }

    fn agree<R: Request<Response: Sample> + Sample>(&mut self) {
        let versions = if R::NAME == "AddPartitionsToTxn" { 0..=5 } else { R::VERSIONS };
        assert_eq!(self.ask(format!("api {}", R::KEY)), format!("{} {versions:?}", R::NAME));
        let random = &mut Rng::with_seed(3);
        for version in R::VERSIONS.flat_map(|version| [version; 10]) {
            self.echo::<R, _>("request", R::sample(random), version);
            self.echo::<R, _>("response", R::Response::sample(random), version);
        }
    }

    fn echo<R: Request, M: Message + Sample>(&mut self, kind: &str, message: M, version: i16) {
        let flexible = version >= R::FIRST_FLEXIBLE;
        let mut writer = Writer::new(flexible);
        message.encode(&mut writer, version);
        let sent = Bytes::from(writer.finish().unwrap().concat());
        let answer = self.ask(format!("{kind} {} {version} {sent:x}", R::KEY));
        let (back, printed) = answer.split_once(' ').unwrap();
        assert_eq!(back, format!("{sent:x}"), "{} {kind}, version {version}", R::NAME);

        let read = M::decode(&mut Reader::new(sent, flexible), version).unwrap();
        read.assert_fields(&Printed::new(printed, version));
    }
}

#[test]
fn messages_versions_and_error_codes_are_those_of_the_java_client() {
    let mut java = Java::start();
    macro_rules! agree {
        ($($module:ident::$request:ident)*) => {
            $(java.agree::<crate::messages::$module::$request>();)*
        };
    }
    crate::every_api!(agree);

    for code in (-2..200).map(ErrorCode) {
        let ours = format!("{} {}", code.name(), code.is_retriable());
        assert_eq!(ours, java.ask(format!("error {}", code.0)));
    }
}
