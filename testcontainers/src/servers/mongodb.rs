//! MongoDB, from conda-forge.

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use super::{launch, python};
use crate::ports::Port;
use crate::tools::conda_forge;
use crate::{Process, Scratch};

/// A single `mongod`, without authentication, that takes `configureFailPoint`.
#[derive(Debug)]
pub struct MongoDb {
    process: Option<Process>,
    program: PathBuf,
    port: Port,
    directory: Scratch,
}

impl MongoDb {
    /// Starts an empty server.
    pub fn start() -> Self {
        let program = conda_forge("mongodb-8", "mongodb=8", "MongoDB").join("bin/mongod");
        let (port, directory) = (Port::reserve(), Scratch::new("mongodb"));
        let mut server = Self { process: None, program, port, directory };
        server.resume();
        server
    }

    /// Its connection string.
    pub fn url(&self) -> String {
        format!("mongodb://{}", self.port.address())
    }

    /// Shuts it down in good order.
    pub fn stop(&mut self) {
        let mut process = self.process.take().expect("the server is running");
        process.signal("TERM");
        process.wait().expect("the child can be waited for");
    }

    /// Starts it again, on the same port and data.
    pub fn resume(&mut self) {
        let mut command = Command::new(&self.program);
        command.arg("--dbpath").arg(self.directory.path());
        command.args(["--bind_ip", "127.0.0.1", "--port", &self.port.address().port().to_string()]);
        command.args(["--nounixsocket", "--wiredTigerCacheSizeGB", "0.25"]);
        command.args(["--setParameter", "enableTestCommands=1"]);
        self.process =
            Some(launch("MongoDB", &mut command, &self.directory, "Waiting for connections"));
    }

    /// Every document of a collection in order of `_id`, as PyMongo reads it, in relaxed
    /// Extended JSON: integers and doubles are plain, and a decimal is `{"$numberDecimal": "…"}`.
    pub fn documents(&self, database: &str, collection: &str) -> Vec<Value> {
        let arguments = json!({"url": self.url(), "database": database, "collection": collection});
        serde_json::from_value(python("documents", &arguments)).expect("the answer is a list")
    }

    /// Runs a command, given as the text of a JSON object, and gives the reply.
    pub fn command(&self, database: &str, command: &str) -> Value {
        python("command", &json!({"url": self.url(), "database": database, "command": command}))
    }
}
