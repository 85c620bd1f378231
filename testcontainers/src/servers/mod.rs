//! The servers around Kafka.

mod debezium;
mod issuer;
mod kdc;
mod mongodb;
mod postgres;
mod python;
mod registry;
mod web;

use std::fs::File;
use std::process::{Command, Stdio};

pub use self::debezium::{Connector, Debezium};
pub use self::issuer::Issuer;
pub use self::kdc::Kdc;
pub use self::mongodb::MongoDb;
pub use self::postgres::Postgres;
pub use self::python::{aws_signer, hex, python, python_formats, unhex};
pub use self::registry::Registry;
pub use self::web::{WebRequest, WebServer};
use crate::{Process, Scratch, wait_until};

const LOG: &str = "server.log";

/// Starts `command` with its output in `directory`, and waits until it logs `ready`.
pub(crate) fn launch(
    name: &str,
    command: &mut Command,
    directory: &Scratch,
    ready: &str,
) -> Process {
    let log = directory.create(LOG);
    let copy: File = log.try_clone().expect("a file can be shared");
    let mut process = Process::spawn(command.stdin(Stdio::null()).stdout(copy).stderr(log));
    wait_until(&format!("{name} to start"), || {
        if let Ok(Some(status)) = process.try_wait() {
            panic!("{name} ended, {status}:\n{}", directory.tail(LOG));
        }
        directory.read(LOG).contains(ready)
    });
    process
}

/// Runs `command` on `input`, and gives its output. Panics if it fails.
pub(crate) fn converse(command: &mut Command, input: &str) -> String {
    let directory = Scratch::new("call");
    let input = File::open(directory.write("input", input)).expect("the file was just written");
    command.stdin(input).stdout(directory.create("output")).stderr(directory.create(LOG));
    let status = Process::spawn(command).wait().expect("the child can be waited for");
    assert!(status.success(), "{:?} failed:\n{}", command.get_program(), directory.tail(LOG));
    directory.read("output")
}
