//! Confluent's Avro serializers, fastavro and PyMongo.

use std::process::Command;

use serde_json::Value;

use super::converse;
use crate::cache;
use crate::process::run;

const PACKAGES: [&str; 3] = ["confluent-kafka[avro]==2.16.2", "fastavro==1.*", "pymongo==4.*"];

/// Calls the function `name` of `clients/cdc.py` with the fields of `arguments`.
pub fn python(name: &str, arguments: &Value) -> Value {
    let environment = cache::entry("python-cdc-1", |directory| {
        run(Command::new("python3").args(["-m", "venv"]).arg(directory));
        run(Command::new(directory.join("bin/pip"))
            .args(["install", "--quiet", "--only-binary", ":all:"])
            .args(PACKAGES));
        Ok(())
    });
    let mut command = Command::new(environment.join("bin/python"));
    command.args(["-c", include_str!("../../clients/cdc.py"), name]).env("no_proxy", "127.0.0.1");
    serde_json::from_str(&converse(&mut command, &arguments.to_string())).expect("it prints JSON")
}
