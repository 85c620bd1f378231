//! Confluent's serializers, fastavro, Google's Protobuf, PyMongo and AWS's signers.

use std::process::Command;

use serde_json::Value;

use super::converse;
use crate::cache;
use crate::process::run;

const PACKAGES: [&str; 3] = ["confluent-kafka[avro]==2.16.2", "fastavro==1.*", "pymongo==4.*"];

/// Calls the function `name` of `clients/cdc.py` with the fields of `arguments`.
pub fn python(name: &str, arguments: &Value) -> Value {
    let mut command = with_packages("python-cdc-1", &PACKAGES);
    command.args(["-c", include_str!("../../clients/cdc.py"), name]).env("no_proxy", "127.0.0.1");
    serde_json::from_str(&converse(&mut command, &arguments.to_string())).expect("it prints JSON")
}

/// As [`python`], for `clients/formats.py`.
pub fn python_formats(name: &str, arguments: &Value) -> Value {
    let packages = ["confluent-kafka[json,protobuf]==2.16.2", "grpcio-tools==1.*"];
    let mut command = with_packages("python-formats-1", &packages);
    command
        .args(["-c", include_str!("../../clients/formats.py"), name])
        .env("no_proxy", "127.0.0.1");
    serde_json::from_str(&converse(&mut command, &arguments.to_string())).expect("it prints JSON")
}

/// The `host` and query of the request that AWS's own libraries presign for MSK. `arguments` has
/// `id`, `secret`, `token`, `region`, `date` and `host`, which is null for OAUTHBEARER's token.
pub fn aws_signer(arguments: &Value) -> Value {
    let packages = ["aws-msk-iam-sasl-signer-python==1.0.2", "freezegun==1.*"];
    let mut command = with_packages("python-msk-1", &packages);
    command
        .args(["-c", include_str!("../../clients/msk.py")])
        .env("AWS_EC2_METADATA_DISABLED", "true");
    serde_json::from_str(&converse(&mut command, &arguments.to_string())).expect("it prints JSON")
}

fn with_packages(name: &str, packages: &[&str]) -> Command {
    let environment = cache::entry(name, |directory| {
        run(Command::new("python3").args(["-m", "venv"]).arg(directory));
        run(Command::new(directory.join("bin/pip"))
            .args(["install", "--quiet", "--only-binary", ":all:"])
            .args(packages));
        Ok(())
    });
    Command::new(environment.join("bin/python"))
}

/// `bytes` as they travel to the Python functions.
pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// The inverse of [`hex`].
pub fn unhex(hex: &str) -> Vec<u8> {
    let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).expect("it is hex");
    (0..hex.len()).step_by(2).map(byte).collect()
}
